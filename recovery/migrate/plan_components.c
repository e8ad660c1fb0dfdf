/* Plans components. plan_fields.c plans their fields. */
#include "recovery/migrate/plan.h"

#include <stdio.h>

static const char *storage_of(const schema_component *component) {
    static const char *const names[] = {"Versioned", "SingleVersion", "Transient", "Commit-only"};
    return names[component->storage];
}

/* A discard may have dropped a component or only made it Transient, and its entities' enabled bits
 * differ between the two. So nothing but `is_new` tells that it has started afresh. */
static void plan_lifetime(migration *plan, const schema_component *to, component_plan *planned) {
    const subject about = {.component = to->name};
    const lifetime life = lineage_lifetime(&plan->rules.changes, about);
    planned->since = life.added;
    if (life.discarded != 0 && plan_skips_versions(plan) && is_stored(to) &&
        ((planned->from != NULL && is_stored(planned->from)) ||
         lineage_fills_before(&plan->rules.changes, to->name, life.discarded))) {
        plan_refuse_revival(plan, about, life.discarded);
    }
}

static const char *kind_of(const schema_component *component) {
    if (component->is_singleton) {
        return "a singleton";
    }
    return component->is_attachable ? "attachable" : "part of archetypes";
}

/* The name of an index may be cut short, so this compares those of its fields. */
static bool is_same_index(const schema_field *one, const schema_field *other) {
    bool is_same = one->flags == other->flags && one->part_count == other->part_count;
    for (uint32_t i = 0; is_same && i < one->part_count; i++) {
        is_same = strcmp(one->parts[i]->name, other->parts[i]->name) == 0;
    }
    return is_same;
}

/* Adds a step for each index on several fields that `one` has and `other` lacks. */
static void note_indexes(migration *plan, subject about, const schema_component *one,
                         const schema_component *other, const char *happens) {
    for (uint32_t k = 0; k < one->compound_count; k++) {
        const schema_field *index = &one->compounds[k];
        bool is_shared = false;
        for (uint32_t i = 0; i < other->compound_count; i++) {
            is_shared |= is_same_index(index, &other->compounds[i]);
        }
        if (!is_shared) {
            migration_step(plan, PAWL_AUTOMATIC, "%s %s the %sindex \"%s\"", phrase_of(about).text,
                           happens, (index->flags & PAWL_UNIQUE) != 0 ? "unique " : "",
                           index->name);
        }
    }
}

static pawl_status plan_component(migration *plan, const schema_component *to) {
    component_plan *planned = &plan->components[to->number];
    const subject about = {.component = to->name};
    const schema_component *from = plan_origin(
        plan, about, (name_table){plan->from->components, plan->from->component_count, sizeof *to});
    planned->from = from;
    plan_lifetime(plan, to, planned);
    PAWL_TRY(plan_fields(plan, planned, to, false));
    if (from == NULL) {
        return PAWL_OK;
    }
    note_indexes(plan, about, from, to, "loses");
    note_indexes(plan, about, to, from, "gains");
    if (strcmp(kind_of(from), kind_of(to)) != 0) {
        migration_step(plan, PAWL_AUTOMATIC, "%s was %s, and becomes %s", phrase_of(about).text,
                       kind_of(from), kind_of(to));
    }
    if (from->size != to->size) {
        migration_step(plan, PAWL_AUTOMATIC, "%s had %u bytes, and gets %u", phrase_of(about).text,
                       from->size, to->size);
    }
    if (from->storage != to->storage) {
        phrase happens;
        (void)snprintf(happens.text, sizeof happens.text, "was %s, and becomes %s",
                       storage_of(from), storage_of(to));
        plan_loss(plan, about, happens.text, is_stored(to));
    }
    return PAWL_OK;
}

const schema_component *plan_heir(const migration *plan, const schema_component *stored) {
    for (uint32_t i = 0; i < plan->to.component_count; i++) {
        if (plan->components[i].from == stored) {
            return &plan->to.components[i];
        }
    }
    return NULL;
}

pawl_status plan_components(migration *plan) {
    const db_schema *stored = plan->from;
    for (uint32_t i = 0; i < plan->to.component_count; i++) {
        PAWL_TRY(plan_component(plan, &plan->to.components[i]));
    }
    for (const schema_component *left = stored->components;
         left < stored->components + stored->component_count; left++) {
        if (plan_heir(plan, left) == NULL) {
            plan_loss(plan, (subject){.component = left->name}, "is no longer declared",
                      !is_stored(left));
        }
    }
    return PAWL_OK;
}
