#include "ecs/system.h"

#include "db/abi.h"

enum { DEFAULT_TIMERS_PER_TICK = 1 << 16 };

static pawl_status check_body(const pawl_system *declared) {
    if ((declared->run != NULL) + (declared->each != NULL) + (declared->fire != NULL) != 1) {
        return FAIL(PAWL_INVALID, "give exactly one of `run`, `each` and `fire`");
    }
    if ((declared->query != NULL) != (declared->each != NULL)) {
        return FAIL(PAWL_INVALID, "`query` and `each` go together");
    }
    if ((declared->timers != NULL) != (declared->fire != NULL)) {
        return FAIL(PAWL_INVALID, "`timers` and `fire` go together");
    }
    if (declared->timers != NULL && declared->discipline == PAWL_TICK_FENCE) {
        return FAIL(PAWL_INVALID, "timers fire under PAWL_COMMIT, so that each takes effect once");
    }
    return PAWL_OK;
}

static pawl_status declare_components(const schema *in, owner *holder, const char *list,
                                      bool write) {
    for (name_view name; name_list_next(&list, &name);) {
        const schema_component *component = NULL;
        PAWL_TRY(schema_find_component(in, name, &component));
        rights_add_component(&holder->rights, in, component, write);
    }
    return PAWL_OK;
}

static void allow_destroy(const schema *in, owner *holder, const schema_archetype *archetype) {
    bits_add(holder->destroys, archetype->number);
    rights_add_destroy(&holder->rights, in, archetype);
}

static pawl_status declare_archetypes(const schema *in, owner *holder, const char *list,
                                      bool spawning) {
    for (name_view name; name_list_next(&list, &name);) {
        const schema_archetype *archetype = NULL;
        PAWL_TRY(schema_find_archetype(in, name, &archetype));
        if (spawning) {
            bits_add(holder->spawns, archetype->number);
            rights_add_spawn(&holder->rights, in, archetype);
        } else {
            allow_destroy(in, holder, archetype);
        }
    }
    return PAWL_OK;
}

static pawl_status declare_access(const schema *in, const pawl_system *declared, owner *holder) {
    rights_clear(&holder->rights, in);
    if (declared->query == NULL && declared->reads == NULL && declared->writes == NULL &&
        declared->spawns == NULL && declared->destroys == NULL) {
        rights_add_all(&holder->rights, true);
        memset(holder->spawns, 0xff, sizeof holder->spawns);
        memset(holder->destroys, 0xff, sizeof holder->destroys);
    }
    PAWL_TRY(declare_components(in, holder, declared->reads, false));
    PAWL_TRY(declare_components(in, holder, declared->writes, true));
    PAWL_TRY(declare_archetypes(in, holder, declared->spawns, true));
    return declare_archetypes(in, holder, declared->destroys, false);
}

static pawl_status plan_query(const pawl_db *db, system_plan *plan, system_sizes sizes) {
    pawl_query declared;
    PAWL_TRY(abi_read(&declared, sizeof declared, plan->declared.query, sizes.query));
    plan->query = memory_zeroed(db->os, sizeof *plan->query);
    if (plan->query == NULL) {
        return FAIL_MEMORY();
    }
    PAWL_TRY(query_compile(db, &declared, sizes.filter, plan->query));
    query_add_rights(plan->query, &db->schema, &plan->owner.rights);
    return PAWL_OK;
}

static pawl_status find_timer_field(const schema *in, const char *name,
                                    const schema_component **component,
                                    const schema_field **field) {
    PAWL_TRY(schema_find_field(in, name, component, field));
    if ((*field)->type != PAWL_I64 || !field_is_comparable(*field) || !is_stored(*component)) {
        return FAIL(PAWL_INVALID, "timer field \"%s\" must be an int64_t, and not Transient", name);
    }
    return PAWL_OK;
}

static pawl_status plan_timers(const pawl_db *db, system_plan *plan, system_sizes sizes) {
    const schema *in = &db->schema;
    timer_plan *timers = &plan->timers;
    pawl_timers declared;
    const schema_component *component = NULL;
    const schema_field *expiry = NULL;
    PAWL_TRY(abi_read(&declared, sizeof declared, plan->declared.timers, sizes.timers));
    PAWL_TRY(find_timer_field(in, declared.expiry, &component, &expiry));
    if (expiry->flags == 0) {
        return FAIL(PAWL_INVALID, "expiry \"%s\" needs PAWL_INDEXED", declared.expiry);
    }
    if ((uint32_t)declared.clock > PAWL_WALL_TIME) {
        return FAIL(PAWL_INVALID, "the timers' clock is not a valid one");
    }
    *timers = (timer_plan){.index = &db->indexes[expiry->index],
                           .clock = declared.clock,
                           .max_per_tick = declared.max_per_tick > 0 ? declared.max_per_tick
                                                                     : DEFAULT_TIMERS_PER_TICK,
                           .skip_missed = declared.skip_missed};
    if (declared.period != NULL) {
        const schema_component *other = NULL;
        PAWL_TRY(find_timer_field(in, declared.period, &other, &timers->period));
        if (other != component || timers->period == expiry) {
            return FAIL(PAWL_INVALID, "period \"%s\" must be another field of component \"%s\"",
                        declared.period, component->name);
        }
    }
    if (declared.archetype != NULL) {
        PAWL_TRY(schema_find_archetype(in, name_of(declared.archetype), &timers->archetype));
        if (timers->archetype->column_of[component->number] == NO_COLUMN) {
            return FAIL(PAWL_INVALID, "archetype \"%s\" has no component \"%s\"",
                        declared.archetype, component->name);
        }
    }
    rights_add_component(&plan->owner.rights, in, component, true);
    for (uint32_t i = 0; i < in->archetype_count; i++) {
        const schema_archetype *archetype = &in->archetypes[i];
        if (archetype->column_of[component->number] != NO_COLUMN &&
            (timers->archetype == NULL || timers->archetype == archetype)) {
            allow_destroy(in, &plan->owner, archetype);
        }
    }
    plan->txn_options.discipline = PAWL_COMMIT;
    return PAWL_OK;
}

static pawl_status resolve(const pawl_db *db, system_plan *plan, system_sizes sizes) {
    const pawl_system *declared = &plan->declared;
    PAWL_TRY(check_body(declared));
    plan->txn_options = (pawl_txn_options){declared->durability, declared->discipline, false};
    PAWL_TRY(txn_check_options(&plan->txn_options));
    PAWL_TRY(declare_access(&db->schema, declared, &plan->owner));
    PAWL_TRY(declared->query != NULL ? plan_query(db, plan, sizes) : PAWL_OK);
    PAWL_TRY(declared->timers != NULL ? plan_timers(db, plan, sizes) : PAWL_OK);
    plan->owner.name = plan->name;
    plan->owner.writes_in_place = plan->txn_options.discipline != PAWL_COMMIT;
    return PAWL_OK;
}

static pawl_status build(const pawl_db *db, const pawl_system *declared, system_sizes sizes,
                         system_plan *plan) {
    PAWL_TRY(abi_read(&plan->declared, sizeof plan->declared, declared, sizes.system));
    PAWL_TRY(name_adopt(plan->name, plan->declared.name, "system"));
    const pawl_status status = resolve(db, plan, sizes);
    return status == PAWL_OK ? status
                             : FAIL(status, "system \"%s\": %s", plan->name, pawl_last_error());
}

pawl_status system_create(const os_table *os, const pawl_db *db, const pawl_system *declared,
                          system_sizes sizes, system_plan **created) {
    system_plan *plan = memory_zeroed(os, sizeof *plan);
    const pawl_status status = plan != NULL ? build(db, declared, sizes, plan) : FAIL_MEMORY();
    if (status == PAWL_OK) {
        *created = plan;
    } else if (plan != NULL) {
        system_destroy(os, plan);
    }
    return status;
}

void system_destroy(const os_table *os, system_plan *destroyed) {
    if (destroyed->query != NULL) {
        buffer_release(os, &destroyed->query->texts);
        memory_release(os, destroyed->query);
    }
    memory_release(os, destroyed);
}
