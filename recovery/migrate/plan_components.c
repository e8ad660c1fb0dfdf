/* Plans components and their fields. */
#include "recovery/migrate/plan.h"

#include "recovery/migrate/convert.h"
#include "recovery/migrate/gaps.h"

#include <stdio.h>

static phrase type_of(const schema_field *field) {
    phrase type;
    (void)snprintf(type.text, sizeof type.text,
                   field->size == type_size(field->type) && field->type < PAWL_TEXT ? "%s"
                                                                                    : "%s[%u]",
                   type_name(field->type), field->size / type_size(field->type));
    return type;
}

static const char *index_of(const schema_field *field) {
    static const char *const kinds[] = {"indexed", "unique", "cascading", "unique and cascading"};
    return field->flags == 0 ? "not indexed" : kinds[field->flags / PAWL_UNIQUE];
}

static const char *storage_of(const schema_component *component) {
    static const char *const names[] = {"Versioned", "SingleVersion", "Transient", "Commit-only"};
    return names[component->storage];
}

static void note_type(migration *plan, subject about, const schema_field *to,
                      const field_plan *planned, bool has_data) {
    const schema_field *from = planned->from;
    pawl_verdict verdict = PAWL_AUTOMATIC;
    const char *outcome = "";
    if (has_data && !planned->keeps_values && lineage_discards(&plan->rules.changes, about)) {
        verdict = PAWL_DISCARDED;
        outcome = ", and starts afresh";
    } else if (has_data && !planned->keeps_values) {
        verdict = PAWL_REFUSED;
        outcome = from->type == PAWL_BYTES && to->type == PAWL_BYTES
                      ? "; what the bytes hold may have another layout now, so it needs a change "
                        "with `convert` or `discard`"
                      : "; that may lose data, so it needs a change with `convert` or `discard`";
    }
    migration_step(plan, verdict, "%s is stored as %s and declared as %s%s", phrase_of(about).text,
                   type_of(from).text, type_of(to).text, outcome);
}

/* Decides where a field's values come from. `has_data` says that both components are stored. */
static void plan_values(migration *plan, subject about, const schema_field *to, field_plan *planned,
                        bool has_data) {
    const change_list *list = &plan->rules.changes;
    const lifetime life = lineage_lifetime(list, about);
    const schema_field *from = planned->from;
    const bool differs = from == NULL || from->type != to->type || from->size != to->size;
    const pawl_change *function = NULL;
    planned->since = (uint32_t)max_u64(planned->since, max_u64(life.added, life.discarded));
    if (!lineage_function(list, about, planned->since, differs, &function)) {
        migration_step(plan, PAWL_REFUSED,
                       "%s has several functions that count for schema_version %u; give one, which "
                       "can tell the worlds apart by `stored_version`",
                       phrase_of(about).text, plan->from->version);
        return;
    }
    has_data &= from != NULL;
    planned->convert = function != NULL ? function->convert : NULL;
    planned->convert_version =
        function != NULL && function->version != 0 ? function->version : UINT32_MAX;
    planned->keeps_values =
        has_data && function == NULL && !life.has_restarted && field_widens(from, to);
    const bool uses_stored =
        function != NULL ? has_data && (function->version > life.discarded || life.has_restarted)
                         : planned->keeps_values;
    if (uses_stored && life.discarded != 0 && plan_skips_versions(plan)) {
        plan_refuse_revival(plan, about, life.discarded);
    } else if (function != NULL) {
        migration_step(plan, PAWL_CONVERTED, "%s gets its %s from a function",
                       phrase_of(about).text, type_of(to).text);
    } else if (from != NULL && (differs || life.has_restarted)) {
        note_type(plan, about, to, planned, has_data);
    }
}

static void plan_field(migration *plan, const schema_component *component, uint32_t number) {
    component_plan *whole = &plan->components[component->number];
    const schema_component *stored = whole->from;
    const schema_field *to = &component->fields[number];
    const subject about = {NULL, component->name, to->name};
    field_plan *planned = &whole->fields[number];
    planned->since = whole->since;
    name_table fields = {0};
    if (stored != NULL) {
        fields = (name_table){stored->fields, stored->field_count, sizeof *to};
        planned->from = plan_origin(plan, about, fields);
    } else {
        (void)plan_is_clear(plan, about, fields);
    }
    const schema_field *from = planned->from;
    plan_values(plan, about, to, planned,
                stored != NULL && is_stored(stored) && is_stored(component));
    const change_list *list = &plan->rules.changes;
    const uint32_t discarded = lineage_spare_discard(list, about, fields);
    if (discarded != 0 && plan_skips_versions(plan) &&
        (planned->keeps_values || planned->convert != NULL ||
         lineage_default(list, about, (version_range){1, discarded - 1}) != NULL)) {
        plan_refuse_revival(plan, about, discarded);
    }
    if (from != NULL && from->flags != to->flags) {
        migration_step(plan, PAWL_AUTOMATIC, "%s was %s, and becomes %s", phrase_of(about).text,
                       index_of(from), index_of(to));
    }
    if (from != NULL && from->offset != to->offset) {
        migration_step(plan, PAWL_AUTOMATIC, "%s moves from offset %u to %u", phrase_of(about).text,
                       from->offset, to->offset);
    }
    whole->is_same &= from != NULL && planned->keeps_values && from->type == to->type &&
                      from->size == to->size && from->offset == to->offset;
}

static void plan_dropped_fields(migration *plan, const schema_component *to) {
    component_plan *planned = &plan->components[to->number];
    const schema_component *from = planned->from;
    for (const schema_field *stored = from->fields; stored < from->fields + from->field_count;
         stored++) {
        bool is_kept = false;
        for (uint32_t i = 0; i < to->field_count && !is_kept; i++) {
            is_kept = planned->fields[i].from == stored;
        }
        if (!is_kept) {
            planned->is_same = false;
            plan_loss(plan, (subject){NULL, to->name, stored->name}, "is no longer declared",
                      !is_stored(from) || !is_stored(to));
        }
    }
}

void plan_blank(const migration *plan, const schema_component *component, uint32_t since,
                uint8_t *blank) {
    const change_list *list = &plan->rules.changes;
    const pawl_change *whole = lineage_default(list, (subject){.component = component->name},
                                               (version_range){since, UINT32_MAX});
    if (whole != NULL) {
        memcpy(blank, whole->default_value, component->size);
    }
    for (uint32_t i = 0; i < component->field_count; i++) {
        const schema_field *field = &component->fields[i];
        const uint32_t first =
            (uint32_t)max_u64(since, plan->components[component->number].fields[i].since);
        const pawl_change *own =
            lineage_default(list, (subject){NULL, component->name, field->name},
                            (version_range){first, UINT32_MAX});
        const bool is_newer = whole != NULL && whole->version != 0 && whole->version < first;
        if (own != NULL || is_newer) {
            memset(blank + field->offset, 0, field->size);
        }
        if (own != NULL) {
            memcpy(blank + field->offset, own->default_value, own->default_size);
        }
    }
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

static pawl_status plan_component(migration *plan, const schema_component *to) {
    component_plan *planned = &plan->components[to->number];
    const subject about = {.component = to->name};
    const schema_component *from = plan_origin(
        plan, about, (name_table){plan->from->components, plan->from->component_count, sizeof *to});
    *planned =
        (component_plan){.from = from,
                         .fields = memory_zeroed(plan->os, to->field_count * sizeof(field_plan)),
                         .blank = memory_zeroed(plan->os, to->size),
                         .is_same = from != NULL && from->size == to->size};
    if (planned->fields == NULL || planned->blank == NULL) {
        return FAIL_MEMORY();
    }
    plan_lifetime(plan, to, planned);
    for (uint32_t i = 0; i < to->field_count; i++) {
        plan_field(plan, to, i);
    }
    plan_blank(plan, to, planned->since, planned->blank);
    if (from == NULL) {
        return PAWL_OK;
    }
    plan_dropped_fields(plan, to);
    PAWL_TRY(gaps_plan(plan, to));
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
