#include "recovery/migrate/in_place.h"

#include "db/heap/handle.h"
#include "recovery/migrate/queued.h"

/* A Transient column has no stream, but takes room in a queued command. A singleton's row must be
 * the first, and the stored registers may not count its id. */
static bool keeps_columns(const migration *plan, const schema_archetype *to) {
    const archetype_plan *planned = &plan->archetypes[to->number];
    bool keeps = planned->from->column_count == to->column_count &&
                 planned->from->is_singleton == to->is_singleton;
    for (uint32_t i = 0; keeps && i < to->column_count; i++) {
        const schema_component *component = to->columns[i].component;
        const component_plan *values = &plan->components[component->number];
        keeps = planned->from_column[i] == i && is_stored(values->from) == is_stored(component) &&
                (is_stored(component) ? values->is_same : values->from->size == component->size);
    }
    return keeps;
}

/* Whether every archetype that could carry a side table's component still can. */
static bool keeps_hosts(const migration *plan, const schema_archetype *side) {
    const uint64_t *before =
        schema_holders(plan->from, plan->archetypes[side->number].from->attached->number);
    for (uint32_t i = 0; i < plan->from->archetype_count; i++) {
        if (bits_have(before, i) &&
            (i >= plan->to.archetype_count ||
             !bits_have(schema_holders(&plan->to, side->attached->number), i))) {
            return false;
        }
    }
    return true;
}

/* The heap's free slots are not known before the world is loaded. */
static bool starts_without_contents(const migration *plan, const schema_component *singleton) {
    const component_plan *planned = &plan->components[singleton->number];
    for (uint32_t i = 0; i < singleton->field_count; i++) {
        const schema_field *field = &singleton->fields[i];
        if (field->is_unbounded && (planned->from != NULL || planned->fields[i].convert != NULL ||
                                    handle_at(planned->blank + field->offset).count > 0)) {
            return false;
        }
    }
    return true;
}

static bool keeps_tables(const migration *plan) {
    uint32_t kept_count = 0;
    for (uint32_t i = 0; i < plan->to.archetype_count; i++) {
        const schema_archetype *to = &plan->to.archetypes[i];
        const bool is_kept = plan->archetypes[i].from != NULL;
        if (is_kept
                ? !keeps_columns(plan, to) || (to->attached != NULL && !keeps_hosts(plan, to))
                : to->is_singleton && !starts_without_contents(plan, to->columns[0].component)) {
            return false;
        }
        kept_count += is_kept;
    }
    return kept_count == plan->from->name_count + plan->from->attachable_count;
}

pawl_status migration_fits_in_place(const migration *plan, world_source *source, bool *fits) {
    db_agenda agenda = {.os = plan->os};
    *fits = keeps_tables(plan);
    const pawl_status status = *fits ? source_read_agenda(source, &agenda) : PAWL_OK;
    *fits &= status == PAWL_OK && !transitions_are_affected(plan, &agenda);
    agenda_release(&agenda);
    return image_blame(&source->image, status);
}
