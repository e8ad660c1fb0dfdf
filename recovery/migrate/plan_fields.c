/* Plans the fields of a component, and the members of its arrays and lists of structs. */

#include "recovery/migrate/plan.h"

#include "db/heap/handle.h"
#include "recovery/migrate/convert.h"
#include "recovery/migrate/gaps.h"

#include <stdio.h>

static phrase type_of(const schema_field *field) {
    phrase type;
    const char *name = type_name(field->type);
    const bool is_sized = field->type == PAWL_TEXT || field->type == PAWL_BYTES;
    if (field->is_unbounded) {
        (void)snprintf(type.text, sizeof type.text, "%s %s", is_sized ? "unbounded" : "list of",
                       name);
    } else {
        (void)snprintf(type.text, sizeof type.text,
                       field->size == field->element_size && !is_sized ? "%s" : "%s[%u]", name,
                       field->size / field->element_size);
    }
    return type;
}

static const char *index_of(const schema_field *field) {
    static const char *const kinds[] = {"indexed", "unique", "cascading", "unique and cascading"};
    return field->flags == 0 ? "not indexed" : kinds[field->flags / PAWL_UNIQUE];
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
    const bool differs = from == NULL || from->type != to->type || from->size != to->size ||
                         from->is_unbounded != to->is_unbounded ||
                         from->element_size != to->element_size;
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

/* Copies a stored element, so that its members' names start with the declared name of its field. */
static pawl_status rename_element(migration *plan, size_t stored_length, const char *name,
                                  schema_component **element) {
    schema_component *copy = migration_allocate(plan, sizeof *copy);
    schema_field *fields = migration_allocate(plan, (*element)->field_count * sizeof *fields);
    if (copy == NULL || fields == NULL) {
        return FAIL_MEMORY();
    }
    *copy = **element;
    for (uint32_t i = 0; i < copy->field_count; i++) {
        fields[i] = copy->fields[i];
        memset(fields[i].name, 0, NAME_BYTES);
        (void)snprintf(fields[i].name, NAME_BYTES, "%s%s", name,
                       copy->fields[i].name + stored_length);
        if (fields[i].element != NULL) {
            PAWL_TRY(rename_element(plan, stored_length, name, &fields[i].element));
        }
    }
    copy->fields = fields;
    *element = copy;
    return PAWL_OK;
}

static pawl_status plan_element(migration *plan, const schema_field *to, field_plan *planned) {
    schema_component *stored =
        planned->from != NULL && (planned->keeps_values || !is_stored(to->element))
            ? planned->from->element
            : NULL;
    if (stored != NULL) {
        PAWL_TRY(rename_element(plan, strlen(planned->from->name), to->name, &stored));
    }
    if ((planned->element = migration_allocate(plan, sizeof *planned->element)) == NULL) {
        return FAIL_MEMORY();
    }
    *planned->element = (component_plan){.from = stored, .since = planned->since};
    return plan_fields(plan, planned->element, to->element, true);
}

static bool has_same_names(const schema_field *from, const schema_field *to) {
    bool is_same = from->value_count == to->value_count;
    for (uint32_t i = 0; is_same && i < to->value_count; i++) {
        is_same = from->values[i].value == to->values[i].value &&
                  strcmp(from->values[i].name, to->values[i].name) == 0;
    }
    return is_same;
}

static void note_placing(migration *plan, subject about, const schema_field *from,
                         const schema_field *to) {
    if (from->flags != to->flags) {
        migration_step(plan, PAWL_AUTOMATIC, "%s was %s, and becomes %s", phrase_of(about).text,
                       index_of(from), index_of(to));
    }
    if (from->is_caseless != to->is_caseless) {
        migration_step(plan, PAWL_AUTOMATIC, "%s %s caseless", phrase_of(about).text,
                       to->is_caseless ? "becomes" : "is no longer");
    }
    if (!has_same_names(from, to)) {
        migration_step(plan, PAWL_AUTOMATIC, "%s gets other named values", phrase_of(about).text);
    }
    if (from->offset != to->offset) {
        migration_step(plan, PAWL_AUTOMATIC, "%s moves from offset %u to %u", phrase_of(about).text,
                       from->offset, to->offset);
    }
}

static pawl_status plan_field(migration *plan, component_plan *whole,
                              const schema_component *component, uint32_t number) {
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
    if (to->element != NULL) {
        PAWL_TRY(plan_element(plan, to, planned));
    }
    if (from == NULL) {
        whole->is_same = false;
        return PAWL_OK;
    }
    if (planned->keeps_values) {
        PAWL_TRY(plan_enum(plan, about, to, planned));
    }
    note_placing(plan, about, from, to);
    whole->is_same &= planned->keeps_values && field_keeps_bytes(planned, to) &&
                      from->is_unbounded == to->is_unbounded && from->size == to->size &&
                      from->offset == to->offset;
    whole->needs_check |= from->type != to->type || from->is_caseless != to->is_caseless ||
                          (to->is_unbounded && to->is_keyed &&
                           (!from->is_keyed || from->key_words > to->key_words)) ||
                          (planned->element != NULL && planned->element->needs_check);
    return PAWL_OK;
}

static void plan_dropped_fields(migration *plan, component_plan *planned,
                                const schema_component *to) {
    const schema_component *from = planned->from;
    for (uint32_t k = 0; k < from->field_count; k++) {
        const schema_field *stored = &from->fields[k];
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

/* Writes the defaults that fields have of their own. `whole` is the component's default or null. */
static void put_field_defaults(const migration *plan, const component_plan *planned,
                               const schema_component *component, const pawl_change *whole,
                               uint32_t since, uint8_t *blank) {
    for (uint32_t i = 0; i < component->field_count; i++) {
        const schema_field *field = &component->fields[i];
        uint8_t *member = blank + field->offset;
        const uint32_t first = (uint32_t)max_u64(since, planned->fields[i].since);
        const pawl_change *own =
            lineage_default(&plan->rules.changes, (subject){NULL, component->name, field->name},
                            (version_range){first, UINT32_MAX});
        const bool is_newer = whole != NULL && whole->version != 0 && whole->version < first;
        if (own != NULL || is_newer) {
            memset(member, 0, field->size);
        }
        if (own != NULL && field->is_unbounded) {
            handle_put(member, handle_of_pointer(
                                   own->default_value,
                                   default_contents_size(own, field) / field->element_size, 0));
        } else if (own != NULL) {
            memcpy(member, own->default_value, own->default_size);
        }
        for (uint32_t at = 0; field->element != NULL && !field->is_unbounded && at < field->size;
             at += field->element_size) {
            put_field_defaults(plan, planned->fields[i].element, field->element,
                               own != NULL ? own : whole, first, member + at);
        }
    }
}

void plan_blank(const migration *plan, const schema_component *component, uint32_t since,
                uint8_t *blank) {
    const pawl_change *whole =
        lineage_default(&plan->rules.changes, (subject){.component = component->name},
                        (version_range){since, UINT32_MAX});
    const void *value = whole != NULL ? whole->default_value : component->default_value;
    if (value != NULL && !component->is_tag) {
        memcpy(blank, value, component->size);
    }
    put_field_defaults(plan, &plan->components[component->number], component, whole, since, blank);
}

pawl_status plan_fields(migration *plan, component_plan *planned, const schema_component *to,
                        bool is_element) {
    planned->fields = migration_allocate(plan, to->field_count * sizeof *planned->fields);
    planned->blank = migration_allocate(plan, to->size);
    planned->is_same = planned->from != NULL && planned->from->size == to->size;
    if (planned->fields == NULL || planned->blank == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < to->field_count; i++) {
        PAWL_TRY(plan_field(plan, planned, to, i));
    }
    if (is_element) {
        put_field_defaults(plan, planned, to, NULL, planned->since, planned->blank);
    } else {
        plan_blank(plan, to, planned->since, planned->blank);
    }
    if (planned->from == NULL) {
        return PAWL_OK;
    }
    plan_dropped_fields(plan, planned, to);
    return gaps_plan(plan, planned, to);
}
