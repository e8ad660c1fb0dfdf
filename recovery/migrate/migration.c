#include "recovery/migrate/migration.h"

#include "recovery/migrate/convert.h"

#include <stdio.h>

typedef struct phrase {
    char text[4 * NAME_BYTES];
} phrase;

static phrase phrase_of(subject about) {
    phrase named;
    if (about.field != NULL) {
        (void)snprintf(named.text, sizeof named.text, "component \"%s\": field \"%s\"",
                       about.component, about.field);
    } else if (about.archetype != NULL && about.component != NULL) {
        (void)snprintf(named.text, sizeof named.text, "archetype \"%s\": component \"%s\"",
                       about.archetype, about.component);
    } else {
        (void)snprintf(named.text, sizeof named.text, "%s \"%s\"",
                       about.component != NULL ? "component" : "archetype",
                       about.component != NULL ? about.component : about.archetype);
    }
    return named;
}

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

/* Adds a step for something that `happens` to the subject. Unless it `is_harmless` it loses
 * data, and is refused without a change with `discard`. */
static void note_loss(migration *plan, subject about, const char *happens, bool is_harmless) {
    if (is_harmless) {
        migration_step(plan, PAWL_AUTOMATIC, "%s %s", phrase_of(about).text, happens);
    } else if (changes_about(&plan->rules.changes, about).discard) {
        migration_step(plan, PAWL_DISCARDED, "%s %s, and its data is discarded",
                       phrase_of(about).text, happens);
    } else {
        migration_step(plan, PAWL_REFUSED,
                       "%s %s, which would discard its data; that needs a change with `discard`, "
                       "or a `former_name` if it was renamed",
                       phrase_of(about).text, happens);
    }
}

static void note_origin(migration *plan, subject about, const char *name, const char *stored_name) {
    if (stored_name == NULL) {
        migration_step(plan, PAWL_AUTOMATIC, "%s is added", phrase_of(about).text);
    } else if (strcmp(name, stored_name) != 0) {
        migration_step(plan, PAWL_AUTOMATIC, "%s is renamed from \"%s\"", phrase_of(about).text,
                       stored_name);
    }
}

static void plan_type(migration *plan, subject about, const schema_field *to, field_plan *planned,
                      bool has_data) {
    const pawl_change change = changes_about(&plan->rules.changes, about);
    const schema_field *from = planned->from;
    const bool differs = from == NULL || from->type != to->type || from->size != to->size;
    if (!changes_function(&plan->rules.changes, about, differs, &planned->convert)) {
        migration_step(plan, PAWL_REFUSED,
                       "%s has several functions that count for schema_version %u; give one, which "
                       "can tell the worlds apart by `stored_version`",
                       phrase_of(about).text, plan->from->version);
        return;
    }
    if (planned->convert != NULL) {
        migration_step(plan, PAWL_CONVERTED, "%s gets its %s from a function",
                       phrase_of(about).text, type_of(to).text);
        return;
    }
    planned->keeps_values = from != NULL && has_data && field_widens(from, to);
    if (from == NULL || !differs) {
        return;
    }
    pawl_verdict verdict = PAWL_AUTOMATIC;
    const char *outcome = "";
    if (has_data && !planned->keeps_values) {
        verdict = change.discard ? PAWL_DISCARDED : PAWL_REFUSED;
        outcome = change.discard
                      ? ", and starts afresh"
                      : "; that may lose data, so it needs a change with `convert` or `discard`";
    }
    migration_step(plan, verdict, "%s is stored as %s and declared as %s%s", phrase_of(about).text,
                   type_of(from).text, type_of(to).text, outcome);
}

static void plan_field(migration *plan, const schema_component *component, uint32_t number) {
    component_plan *whole = &plan->components[component->number];
    const schema_component *stored = whole->from;
    const schema_field *to = &component->fields[number];
    const subject about = {NULL, component->name, to->name};
    field_plan *planned = &whole->fields[number];
    if (stored != NULL) {
        planned->from =
            changes_find_stored(&plan->rules.changes, about,
                                (name_table){stored->fields, stored->field_count, sizeof *to});
        note_origin(plan, about, to->name, planned->from != NULL ? planned->from->name : NULL);
    }
    const schema_field *from = planned->from;
    plan_type(plan, about, to, planned,
              stored != NULL && is_stored(stored) && is_stored(component));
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
    const pawl_change change = changes_about(&plan->rules.changes, about);
    if (change.default_value != NULL) {
        memset(whole->blank + to->offset, 0, to->size);
        memcpy(whole->blank + to->offset, change.default_value, change.default_size);
    }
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
            note_loss(plan, (subject){NULL, to->name, stored->name}, "is no longer declared",
                      !is_stored(from) || !is_stored(to));
        }
    }
}

static pawl_status plan_component(migration *plan, const schema_component *to) {
    component_plan *planned = &plan->components[to->number];
    const subject about = {.component = to->name};
    const schema_component *from = changes_find_stored(
        &plan->rules.changes, about,
        (name_table){plan->from->components, plan->from->component_count, sizeof *to});
    const void *default_value = changes_about(&plan->rules.changes, about).default_value;
    *planned =
        (component_plan){.from = from,
                         .fields = memory_zeroed(plan->os, to->field_count * sizeof(field_plan)),
                         .blank = memory_zeroed(plan->os, to->size),
                         .has_default = default_value != NULL,
                         .is_same = from != NULL && from->size == to->size};
    if (planned->fields == NULL || planned->blank == NULL) {
        return FAIL_MEMORY();
    }
    if (default_value != NULL) {
        memcpy(planned->blank, default_value, to->size);
    }
    note_origin(plan, about, to->name, from != NULL ? from->name : NULL);
    for (uint32_t i = 0; i < to->field_count; i++) {
        plan_field(plan, to, i);
    }
    if (from == NULL) {
        return PAWL_OK;
    }
    plan_dropped_fields(plan, to);
    if (from->size != to->size) {
        migration_step(plan, PAWL_AUTOMATIC, "%s had %u bytes, and gets %u", phrase_of(about).text,
                       from->size, to->size);
    }
    if (from->storage != to->storage) {
        phrase happens;
        (void)snprintf(happens.text, sizeof happens.text, "was %s, and becomes %s",
                       storage_of(from), storage_of(to));
        note_loss(plan, about, happens.text, is_stored(to));
    }
    return PAWL_OK;
}

/* Returns the first declared component that continues a stored one, or null. */
static const schema_component *heir_of(const migration *plan, const schema_component *stored) {
    for (uint32_t i = 0; i < plan->to.component_count; i++) {
        if (plan->components[i].from == stored) {
            return &plan->to.components[i];
        }
    }
    return NULL;
}

static void plan_columns(migration *plan, const schema_archetype *to, archetype_plan *planned) {
    const schema_archetype *from = planned->from;
    uint64_t dropped = low_bits(from->column_count);
    for (uint32_t i = 0; i < to->column_count; i++) {
        const schema_component *component = to->columns[i].component;
        const subject about = {to->name, component->name, NULL};
        component_plan *values = &plan->components[component->number];
        planned->from_column[i] =
            values->from != NULL ? from->column_of[values->from->number] : NO_COLUMN;
        planned->blanks[i] = values->blank;
        if (planned->from_column[i] != NO_COLUMN) {
            dropped &= ~bit(planned->from_column[i]);
            continue;
        }
        const uint8_t *own_default = changes_about(&plan->rules.changes, about).default_value;
        const bool enables = own_default != NULL || values->has_default;
        planned->blanks[i] = own_default != NULL ? own_default : values->blank;
        planned->gained_enabled |= enables ? bit(i) : 0;
        values->gains_entities |= enables;
        migration_step(plan, PAWL_AUTOMATIC, "%s is added, %s", phrase_of(about).text,
                       enables ? "with its default" : "disabled");
    }
    while (dropped != 0) {
        const schema_component *stored = from->columns[take_bit(&dropped)].component;
        const schema_component *heir = heir_of(plan, stored);
        if (heir != NULL) {
            note_loss(plan, (subject){to->name, heir->name, NULL}, "is no longer listed",
                      !is_stored(stored));
        }
    }
}

static void plan_order(migration *plan, const schema_archetype *from, const schema_archetype *to) {
    const space_layout *stored = &from->space;
    const space_layout *declared = &to->space;
    if (!name_equals(name_of(stored->position), name_of(declared->position).text) ||
        !name_equals(name_of(stored->realm), name_of(declared->realm).text) ||
        stored->observes != declared->observes) {
        migration_step(plan, PAWL_AUTOMATIC,
                       "archetype \"%s\" gets the position \"%s\" and the realm \"%s\", and %s",
                       to->name, name_of(declared->position).text, name_of(declared->realm).text,
                       declared->observes ? "observes" : "does not observe");
    }
}

static pawl_status plan_archetypes(migration *plan) {
    const db_schema *from = plan->from;
    uint32_t numbers[PAWL_MAX_ARCHETYPES];
    bool is_kept[PAWL_MAX_ARCHETYPES] = {false};
    for (uint32_t i = 0; i < plan->to.name_count; i++) {
        const subject about = {.archetype = plan->to.names[i].text};
        const archetype_name *stored =
            changes_find_stored(&plan->rules.changes, about,
                                (name_table){from->names, from->name_count, sizeof *stored});
        note_origin(plan, about, about.archetype, stored != NULL ? stored->text : NULL);
        numbers[i] = ANY_NUMBER;
        if (stored != NULL && is_kept[stored->number]) {
            migration_step(plan, PAWL_REFUSED, "archetype \"%s\" is the former name of several",
                           stored->text);
        } else if (stored != NULL) {
            numbers[i] = stored->number;
            is_kept[stored->number] = true;
        }
    }
    for (uint32_t i = 0; i < from->name_count; i++) {
        if (!is_kept[from->names[i].number]) {
            plan->drops_archetypes = true;
            note_loss(plan, (subject){.archetype = from->names[i].text}, "is no longer declared",
                      false);
        }
    }
    /* A dropped archetype's number may pass to a new one. Its sequences go on counting, so no id
     * comes twice. */
    PAWL_TRY(schema_renumber(plan->os, &plan->to, numbers));
    plan->archetypes = memory_zeroed(plan->os, plan->to.archetype_count * sizeof *plan->archetypes);
    if (plan->archetypes == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < plan->to.archetype_count; i++) {
        if (is_kept[i]) {
            plan->archetypes[i].from = &from->archetypes[i];
            plan_columns(plan, &plan->to.archetypes[i], &plan->archetypes[i]);
            plan_order(plan, &from->archetypes[i], &plan->to.archetypes[i]);
        }
    }
    return PAWL_OK;
}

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

pawl_status migration_open(migration *plan, const os_table *os, const db_schema *stored,
                           const db_schema *declared, const migration_rules *rules) {
    *plan = (migration){.os = os, .from = stored, .rules = *rules};
    plan->rules.changes.stored_version = stored->version;
    PAWL_TRY(schema_encode(os, declared, &plan->to_bytes));
    PAWL_TRY(schema_decode(os, plan->to_bytes.data, plan->to_bytes.size, &plan->to));
    plan->components = memory_zeroed(os, plan->to.component_count * sizeof *plan->components);
    if (plan->components == NULL) {
        return FAIL_MEMORY();
    }
    plan_version(plan);
    /* An older program gets no further steps, which would only tempt its operator to discard the
     * newer data. */
    if (plan->to.version < stored->version) {
        return migration_verdict(plan);
    }
    for (uint32_t i = 0; i < plan->to.component_count; i++) {
        PAWL_TRY(plan_component(plan, &plan->to.components[i]));
    }
    for (const schema_component *left = stored->components;
         left < stored->components + stored->component_count; left++) {
        if (heir_of(plan, left) == NULL) {
            note_loss(plan, (subject){.component = left->name}, "is no longer declared",
                      !is_stored(left));
        }
    }
    PAWL_TRY(plan_archetypes(plan));
    plan->to_bytes.size = 0;
    PAWL_TRY(schema_encode(os, &plan->to, &plan->to_bytes));
    if (HAS_ASSERTIONS) {
        migration_check_invariants(plan);
    }
    return migration_verdict(plan);
}

void migration_close(migration *closed) {
    for (uint32_t i = 0; closed->components != NULL && i < closed->to.component_count; i++) {
        memory_release(closed->os, closed->components[i].fields);
        memory_release(closed->os, closed->components[i].blank);
    }
    memory_release(closed->os, closed->components);
    memory_release(closed->os, closed->archetypes);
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
