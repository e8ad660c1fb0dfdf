/* Checks a system's declaration, and makes its plan. */
#include "ecs/schedule/catalog.h"

#include "ecs/schedule/access.h"
#include "ecs/schedule/timer_plan.h"

#include <xxhash.h>

enum { MAX_KERNELS = 1024 };

/* Returns what is wrong with the way the declaration's members are combined, or null. */
static const char *body_fault(const pawl_system *declared, bool has_db) {
    const bool is_pipeline = declared->kernels != NULL;
    const bool takes_query = declared->each != NULL || is_pipeline;
    if (declared->timers != NULL && declared->fire == NULL) {
        return "`timers` and `fire` go together, unless the timers have `ends_component`";
    }
    if ((declared->run != NULL) + (declared->each != NULL) + is_pipeline +
            (declared->fire != NULL) + (declared->handle != NULL) !=
        1) {
        return "give exactly one of `run`, `each`, `kernels`, `fire` and `handle`";
    }
    if (!takes_query &&
        (declared->query != NULL || declared->changed != NULL || declared->parallel)) {
        return "`query`, `changed` and `parallel` need `each` or `kernels`; a callback runs in "
               "parallel through `chunks`";
    }
    if ((declared->tiers != 0 || declared->amortize > 1) &&
        (!takes_query || declared->changed != NULL)) {
        return "`tiers` and `amortize` need a query, and would lose what `changed` finds";
    }
    if (declared->tiers >> PAWL_TIERS != 0) {
        return "`tiers` is a set of PAWL_TIER(0) to PAWL_TIER(3)";
    }
    if (takes_query && declared->query == NULL) {
        return "`each` and `kernels` need a `query`";
    }
    if (declared->timers == NULL && declared->fire != NULL) {
        return "`timers` and `fire` go together";
    }
    if ((declared->request != NULL) != (declared->handle != NULL)) {
        return "`request` and `handle` go together; use PAWL_HANDLER";
    }
    if (declared->handle != NULL && declared->divisor > 1) {
        return "a request system with a divisor would miss requests";
    }
    if (declared->transitions != NULL && (declared->run == NULL || !has_db)) {
        return "`transitions` is for a callback system, and needs a database";
    }
    if (declared->run == NULL && !has_db) {
        return "queries, timers and requests need a database";
    }
    if ((declared->chunks > 0) + (declared->prepare != NULL) > (declared->run != NULL)) {
        return "a callback system may have `chunks` or `prepare`, and no other system may";
    }
    if (is_pipeline != (declared->kernel_count > 0)) {
        return "`kernels` and `kernel_count` go together";
    }
    return (uint32_t)declared->priority > PAWL_ELASTIC ? "the priority is not a valid one" : NULL;
}

static pawl_status plan_changes(const os_table *os, const db_schema *schema, system_plan *plan) {
    plan->watched = memory_zeroed(os, schema->archetype_count * sizeof *plan->watched);
    plan->watchers = memory_zeroed(os, schema->archetype_count);
    if (plan->watched == NULL || plan->watchers == NULL) {
        return FAIL_MEMORY();
    }
    const char *list = plan->declared.changed;
    PAWL_TRY(query_add_terms(schema, plan->query, list, TERM_ENABLED));
    PAWL_TRY(query_check_archetype(plan->query));
    bool is_empty = true;
    for (name_view name; name_list_next(&list, &name); is_empty = false) {
        const schema_component *component = NULL;
        PAWL_TRY(schema_find_component(schema, name, &component));
        for (uint32_t i = 0; i < schema->archetype_count; i++) {
            const uint32_t column = schema->archetypes[i].column_of[component->number];
            if (column != NO_COLUMN &&
                (component->is_attachable || query_takes(plan->query, &schema->archetypes[i]))) {
                plan->watched[i] |= bit(column);
            }
        }
    }
    return is_empty ? FAIL(PAWL_INVALID, "`changed` names no component") : PAWL_OK;
}

static pawl_status plan_space(const db_schema *schema, system_plan *plan) {
    const pawl_system *declared = &plan->declared;
    const bool looks_at_cells = declared->tiers != 0 || declared->amortize > 1;
    if (looks_at_cells) {
        query_need_position(plan->query);
    }
    PAWL_TRY(query_check_archetype(plan->query));
    for (uint32_t i = 0; i < schema->archetype_count; i++) {
        if (query_takes(plan->query, &schema->archetypes[i]) &&
            (looks_at_cells || schema->archetypes[i].space.realm_column != NO_COLUMN)) {
            plan->is_partitioned = true;
            bits_add(plan->grant.chooses_by_location, i);
        }
    }
    if (looks_at_cells && !plan->is_partitioned) {
        return FAIL(PAWL_INVALID,
                    "`tiers` and `amortize` need a query that takes an archetype with a position");
    }
    return query_add_location_terms(schema, plan->query, looks_at_cells);
}

static pawl_status plan_query(const os_table *os, const db_schema *schema, system_plan *plan) {
    const bool has_changed = plan->declared.changed != NULL;
    pawl_query declared = *plan->declared.query;
    if (plan->is_parallel &&
        (declared.order_by != NULL || declared.nearest_first || declared.limit > 0)) {
        return FAIL(PAWL_INVALID, "a parallel query has no order and no limit");
    }
    if (has_changed && declared.limit > 0) {
        return FAIL(PAWL_INVALID, "a change filter would lose the changes past a limit");
    }
    declared.no_index |= plan->is_parallel || has_changed;
    plan->query = memory_zeroed(os, sizeof *plan->query);
    if (plan->query == NULL) {
        return FAIL_MEMORY();
    }
    PAWL_TRY(query_compile(os, schema, &declared, plan->query));
    if (has_changed) {
        PAWL_TRY(plan_changes(os, schema, plan));
    }
    PAWL_TRY(plan_space(schema, plan));
    query_add_access(plan->query, schema, &plan->grant.declared);
    return PAWL_OK;
}

static pawl_status plan_transitions(const os_table *os, const db_schema *schema,
                                    system_plan *plan) {
    const char *list = plan->declared.transitions;
    size_t capacity = 0;
    for (name_view name; name_list_next(&list, &name);) {
        const schema_component *component = NULL;
        PAWL_TRY(schema_find_component(schema, name, &component));
        for (uint32_t i = 0; i < plan->transition_count; i++) {
            if (plan->transitions[i] == component) {
                return FAIL(PAWL_INVALID, "`transitions` has component \"%s\" twice",
                            component->name);
            }
        }
        PAWL_TRY(MEMORY_RESERVE(os, plan->transitions, capacity, plan->transition_count + 1U));
        plan->transitions[plan->transition_count++] = component;
        access_add_component(&plan->grant.declared, schema, component, false);
    }
    return PAWL_OK;
}

static pawl_status copy_kernels(const os_table *os, system_plan *plan) {
    const size_t count = plan->declared.kernel_count;
    if (count > MAX_KERNELS) {
        return FAIL(PAWL_LIMIT, "a pipeline has at most %d kernels", MAX_KERNELS);
    }
    plan->kernels = memory_allocate(os, count * sizeof(pawl_kernel *));
    if (plan->kernels == NULL) {
        return FAIL_MEMORY();
    }
    for (size_t i = 0; i < count; i++) {
        REQUIRE(plan->declared.kernels[i]);
        plan->kernels[i] = plan->declared.kernels[i];
    }
    return PAWL_OK;
}

static pawl_status plan_order(const system_catalog *catalog, system_plan *plan) {
    const pawl_system *declared = &plan->declared;
    const char *tracks = catalog->tracks;
    for (name_view name; declared->track != NULL; plan->track++) {
        if (!name_list_next(&tracks, &name)) {
            return FAIL(PAWL_INVALID, "track \"%.200s\" is not among the runtime's `tracks`",
                        declared->track);
        }
        if (name_equals(name, declared->track)) {
            break;
        }
    }
    if (declared->dag != NULL) {
        PAWL_TRY(name_adopt(plan->dag, declared->dag, "DAG"));
    }
    plan->after = memory_copy_text(catalog->os, name_of(declared->after).text);
    plan->before = memory_copy_text(catalog->os, name_of(declared->before).text);
    return plan->after != NULL && plan->before != NULL ? PAWL_OK : FAIL_MEMORY();
}

static pawl_status check_rivals(const system_catalog *catalog, const system_plan *plan) {
    for (size_t i = 0; plan->declared.handle != NULL && i < catalog->system_count; i++) {
        const system_plan *other = catalog->plans[i];
        if (strcmp(plan->request, other->request) == 0) {
            return FAIL(PAWL_INVALID, "system \"%s\" handles requests of type \"%s\" already",
                        other->name, plan->request);
        }
    }
    return PAWL_OK;
}

static pawl_status resolve(system_catalog *catalog, system_plan *plan) {
    pawl_system *declared = &plan->declared;
    const char *fault = body_fault(declared, catalog->schema != NULL);
    if (fault != NULL) {
        return FAIL(PAWL_INVALID, "%s", fault);
    }
    if (declared->chunks > PAWL_MAX_CHUNKS) {
        return FAIL(PAWL_LIMIT, "a system has at most %d chunks", PAWL_MAX_CHUNKS);
    }
    if (declared->amortize > PAWL_MAX_STRIDE) {
        return FAIL(PAWL_LIMIT, "a system amortises over at most %d turns", PAWL_MAX_STRIDE);
    }
    declared->divisor = declared->divisor > 0 ? declared->divisor : 1;
    plan->is_parallel = declared->parallel || declared->chunks > 0 || declared->prepare != NULL;
    PAWL_TRY(txn_check_options(&(pawl_txn_options){.durability = declared->durability,
                                                   .discipline = declared->discipline}));
    PAWL_TRY(plan_order(catalog, plan));
    PAWL_TRY(system_declare_access(catalog, plan));
    if (declared->query != NULL) {
        PAWL_TRY(plan_query(catalog->os, catalog->schema, plan));
    }
    if (declared->kernels != NULL) {
        PAWL_TRY(copy_kernels(catalog->os, plan));
    }
    if (declared->timers != NULL) {
        PAWL_TRY(timers_plan(catalog->schema, plan));
    }
    PAWL_TRY(plan_transitions(catalog->os, catalog->schema, plan));
    if (declared->request != NULL) {
        PAWL_TRY(name_adopt(plan->request, declared->request, "request type"));
    }
    PAWL_TRY(check_rivals(catalog, plan));
    access_merge(&plan->grant.implied, &plan->grant.declared);
    plan->grant.name = plan->name;
    plan->grant.watchers = plan->watchers;

    plan->chunk_grant = plan->grant;
    plan->chunk_grant.is_parallel = true;
    plan->grant.has_chunks = plan->is_parallel;
    plan->grant.has_handler = system_has_handler(plan);
    return PAWL_OK;
}

static pawl_status let_end(pawl_context *context, const pawl_firing *firing) {
    (void)context;
    (void)firing;
    return PAWL_OK;
}

static pawl_status build(system_catalog *catalog, const pawl_system *declared, system_plan *plan) {
    plan->declared = *declared;
    if (declared->fire == NULL && declared->timers != NULL && declared->timers->ends_component) {
        plan->declared.fire = let_end;
    }
    if (name_adopt(plan->name, plan->declared.name, "system") != PAWL_OK) {
        const bool is_long = name_of(plan->declared.name).length > PAWL_MAX_NAME_BYTES;
        return FAIL(is_long ? PAWL_LIMIT : PAWL_INVALID, "system number %zu: %s",
                    catalog->system_count + 1, pawl_last_error());
    }
    for (size_t i = 0; i < catalog->system_count; i++) {
        if (strcmp(catalog->plans[i]->name, plan->name) == 0) {
            return FAIL(PAWL_INVALID, "system \"%s\" is added twice", plan->name);
        }
    }
    plan->number = (uint32_t)catalog->system_count;
    plan->key = XXH3_64bits(plan->name, strlen(plan->name)) | 1;
    const pawl_status status = resolve(catalog, plan);
    return status == PAWL_OK ? status
                             : FAIL(status, "system \"%s\": %s", plan->name, pawl_last_error());
}

static void system_destroy(const os_table *os, system_plan *destroyed) {
    if (destroyed->query != NULL) {
        buffer_release(os, &destroyed->query->texts);
        memory_release(os, destroyed->query);
    }
    memory_release(os, destroyed->after);
    memory_release(os, destroyed->before);
    memory_release(os, (void *)destroyed->kernels);
    memory_release(os, (void *)destroyed->transitions);
    memory_release(os, destroyed->watched);
    memory_release(os, destroyed->watchers);
    memory_release(os, destroyed);
}

pawl_status catalog_add_system(system_catalog *catalog, const pawl_system *declared) {
    if (catalog->system_count == PAWL_MAX_SYSTEMS) {
        return FAIL(PAWL_LIMIT, "a runtime has at most %d systems", PAWL_MAX_SYSTEMS);
    }
    PAWL_TRY(MEMORY_RESERVE(catalog->os, catalog->plans, catalog->plan_capacity,
                            catalog->system_count + 1));
    system_plan *plan = memory_zeroed(catalog->os, sizeof *plan);
    if (plan == NULL) {
        return FAIL_MEMORY();
    }
    const pawl_status status = build(catalog, declared, plan);
    if (status != PAWL_OK) {
        system_destroy(catalog->os, plan);
        return status;
    }
    catalog->plans[catalog->system_count++] = plan;
    return PAWL_OK;
}

void catalog_release(system_catalog *catalog) {
    for (size_t i = 0; i < catalog->system_count; i++) {
        system_destroy(catalog->os, catalog->plans[i]);
    }
    memory_release(catalog->os, (void *)catalog->plans);
    memory_release(catalog->os, catalog->resources);
}
