#include "recovery/migrate/migration.h"

#include "recovery/migrate/convert.h"
#include "recovery/migrate/plan.h"

static void plan_version(migration *plan) {
    const db_schema *from = plan->from;
    db_schema *to = &plan->to;
    bool is_former = false;
    to->former_count = 0;
    for (uint32_t i = from->digest != to->digest && from->former_count == MAX_FORMER_SCHEMAS;
         i < from->former_count; i++) {
        is_former |= from->former[i] == to->digest;
        to->former[to->former_count] = from->former[i];
        to->former_count += from->former[i] != to->digest;
    }
    if (from->digest != to->digest) {
        to->former[to->former_count++] = from->digest;
    }
    if (to->version < from->version) {
        migration_step(
            plan, PAWL_REFUSED,
            "the world has schema_version %u, and this program the older %u; run a newer one",
            from->version, to->version);
    } else if (to->version > from->version) {
        migration_step(plan, PAWL_AUTOMATIC, "schema_version goes from %u to %u", from->version,
                       to->version);
    } else if (is_former) {
        migration_step(
            plan, PAWL_REFUSED,
            "the world has migrated away from this schema, so the program is an older one; run a "
            "newer one, or raise schema_version above %u to go back on purpose",
            from->version);
    }
}

/* Returns whether every change that counts has a subject. */
static bool plan_subjects(migration *plan) {
    const change_list *list = &plan->rules.changes;
    for (size_t i = 0; i < list->count; i++) {
        if (list->changes[i].has_lost_subject && change_counts(list, &list->changes[i])) {
            migration_step(plan, PAWL_REFUSED,
                           "names have been used again since version %u, so it is not clear what "
                           "changes[%zu] means; migrate the world to that version first",
                           list->changes[i].given.version, i);
            return false;
        }
    }
    return true;
}

/* The singletons' defaults are not part of the stored form. */
static pawl_status copy_defaults(migration *plan, const db_schema *declared) {
    for (uint32_t i = 0; i < declared->component_count; i++) {
        schema_component *component = &plan->to.components[i];
        if (declared->components[i].default_value == NULL) {
            continue;
        }
        if ((component->default_value = memory_allocate(plan->os, component->size)) == NULL) {
            return FAIL_MEMORY();
        }
        memcpy(component->default_value, declared->components[i].default_value, component->size);
    }
    return PAWL_OK;
}

pawl_status migration_open(migration *plan, const os_table *os, const db_schema *stored,
                           const db_schema *declared, const migration_rules *rules) {
    *plan = (migration){.os = os, .from = stored, .rules = *rules};
    plan->rules.changes.stored_version = stored->version;
    PAWL_TRY(schema_encode(os, declared, &plan->to_bytes));
    PAWL_TRY(schema_decode(os, plan->to_bytes.data, plan->to_bytes.size, &plan->to));
    PAWL_TRY(copy_defaults(plan, declared));
    plan->components =
        migration_allocate(plan, plan->to.component_count * sizeof *plan->components);
    if (plan->components == NULL) {
        return FAIL_MEMORY();
    }
    plan_version(plan);
    /* An older program gets no further steps, which would only tempt its operator to discard the
     * newer data. */
    if (plan->to.version < stored->version || !plan_subjects(plan)) {
        return migration_verdict(plan);
    }
    PAWL_TRY(plan_components(plan));
    PAWL_TRY(plan_archetypes(plan));
    plan->to_bytes.size = 0;
    PAWL_TRY(schema_encode(os, &plan->to, &plan->to_bytes));
    if (HAS_ASSERTIONS) {
        migration_check_invariants(plan);
    }
    return migration_verdict(plan);
}

void migration_close(migration *closed) {
    allocations_release(&closed->parts, closed->os);
    allocations_release(&closed->scratch, closed->os);
    buffer_release(closed->os, &closed->to_bytes);
    schema_release(closed->os, &closed->to);
}

static void check_component_plan(const component_plan *planned, const schema_component *to) {
    ASSERT(!planned->is_same || (planned->from != NULL && planned->from->size == to->size));
    for (uint32_t i = 0; i < to->field_count; i++) {
        const field_plan *field = &planned->fields[i];
        ASSERT(!field->keeps_values || (field->from != NULL && field->convert == NULL &&
                                        field_widens(field->from, &to->fields[i])));
        ASSERT(!planned->is_same ||
               (field->keeps_values && field->from->offset == to->fields[i].offset));
    }
}

void migration_check_invariants(const migration *plan) {
    for (uint32_t i = 0; i < plan->to.component_count; i++) {
        check_component_plan(&plan->components[i], &plan->to.components[i]);
    }
    for (uint32_t i = 0; i < plan->to.archetype_count; i++) {
        const archetype_plan *planned = &plan->archetypes[i];
        if (planned->from == NULL) {
            continue;
        }
        ASSERT(planned->from->number == i);
        for (uint32_t column = 0; column < plan->to.archetypes[i].column_count; column++) {
            ASSERT(planned->blanks[column] != NULL);
            ASSERT(planned->from_column[column] == NO_COLUMN ||
                   (planned->from_column[column] < planned->from->column_count &&
                    (planned->gained_enabled & bit(column)) == 0));
        }
    }
}
