#include "recovery/migrate/changes.h"

#include "os/base/error.h"

static pawl_status find_subject(const pawl_change *change, const db_schema *declared,
                                const schema_component **component, const schema_field **field) {
    const schema_archetype *archetype = NULL;
    if (change->archetype != NULL) {
        PAWL_TRY(schema_find_archetype(declared, name_of(change->archetype), &archetype));
    }
    if (change->component != NULL) {
        PAWL_TRY(schema_find_component(declared, name_of(change->component), component));
    }
    if (archetype != NULL && *component != NULL &&
        archetype->column_of[(*component)->number] == NO_COLUMN) {
        return FAIL(PAWL_INVALID, "archetype \"%s\" has no component \"%s\"", archetype->name,
                    (*component)->name);
    }
    if (change->field == NULL || *component == NULL) {
        return PAWL_OK;
    }
    *field = name_search(name_of(change->field), (*component)->fields, (*component)->field_count,
                         sizeof **field);
    return *field != NULL ? PAWL_OK
                          : FAIL(PAWL_INVALID, "component \"%s\" has no field \"%.200s\"",
                                 (*component)->name, change->field);
}

static const char *shape_fault(const pawl_change *change) {
    if (change->field != NULL ? change->component == NULL || change->archetype != NULL
                              : change->component == NULL && change->archetype == NULL) {
        return "name an archetype, a component, both, or a component and a field";
    }
    if (change->former_name != NULL && change->archetype != NULL && change->component != NULL) {
        return "a component is renamed for all archetypes at once";
    }
    if (change->convert != NULL && change->field == NULL) {
        return "`convert` is for a field";
    }
    return (change->default_value != NULL) != (change->default_size > 0) ||
                   (change->default_value != NULL && change->component == NULL)
               ? "a default is for a component or a field, and needs its size"
               : NULL;
}

static pawl_status check_change(const pawl_change *change, const db_schema *declared) {
    const char *fault = shape_fault(change);
    if (fault != NULL) {
        return FAIL(PAWL_INVALID, "%s", fault);
    }
    if (change->former_name == NULL && change->default_value == NULL && change->convert == NULL) {
        return change->discard ? PAWL_OK : FAIL(PAWL_INVALID, "it says nothing");
    }
    const schema_component *component = NULL;
    const schema_field *field = NULL;
    PAWL_TRY(find_subject(change, declared, &component, &field));
    if (change->default_value == NULL || component == NULL) {
        return PAWL_OK;
    }
    const size_t size = field != NULL ? field->size : component->size;
    return change->default_size == size ||
                   (field != NULL && field->type == PAWL_TEXT && change->default_size < size)
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "its default has %zu bytes, and needs %zu",
                      change->default_size, size);
}

pawl_status changes_read(const os_table *os, const pawl_options *options, const db_schema *declared,
                         change_list *list) {
    enum { MAX_CHANGES = 1 << 16 };
    *list = (change_list){0};
    if (options->change_count == 0) {
        return PAWL_OK;
    }
    REQUIRE(options->changes);
    if (options->change_count > MAX_CHANGES) {
        return FAIL(PAWL_LIMIT, "a schema has at most %d changes", MAX_CHANGES);
    }
    list->changes = memory_allocate(os, options->change_count * sizeof *list->changes);
    if (list->changes == NULL) {
        return FAIL_MEMORY();
    }
    for (; list->count < options->change_count; list->count++) {
        pawl_change *change = &list->changes[list->count];
        *change = options->changes[list->count];
        const pawl_status status =
            change->version > declared->version
                ? FAIL(PAWL_INVALID,
                       "its version lies past schema_version, so it would count again and again")
                : check_change(change, declared);
        if (status != PAWL_OK) {
            return FAIL(status, "changes[%zu]: %s", list->count, pawl_last_error());
        }
    }
    return PAWL_OK;
}

static bool is_same_name(const char *a, const char *b) {
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static bool counts_for(const change_list *list, const pawl_change *change, subject about) {
    return (change->version == 0 || change->version > list->stored_version) &&
           is_same_name(change->archetype, about.archetype) &&
           is_same_name(change->component, about.component) &&
           is_same_name(change->field, about.field);
}

pawl_change changes_about(const change_list *list, subject about) {
    pawl_change merged = {0};
    for (size_t i = 0; i < list->count; i++) {
        const pawl_change *change = &list->changes[i];
        if (!counts_for(list, change, about)) {
            continue;
        }
        merged.discard |= change->discard;
        if (change->default_value != NULL && merged.default_value == NULL) {
            merged.default_value = change->default_value;
            merged.default_size = change->default_size;
        }
    }
    return merged;
}

bool changes_function(const change_list *list, subject about, bool differs,
                      field_function **convert) {
    bool is_alone = true;
    *convert = NULL;
    for (size_t i = 0; i < list->count; i++) {
        const pawl_change *change = &list->changes[i];
        if (change->convert != NULL && (differs || change->version > 0) &&
            counts_for(list, change, about)) {
            is_alone &= *convert == NULL || *convert == change->convert;
            *convert = change->convert;
        }
    }
    return is_alone;
}

static const char **own_name(subject *about) {
    if (about->field != NULL) {
        return &about->field;
    }
    return about->component != NULL ? &about->component : &about->archetype;
}

static const void *search(name_table stored, const char *name) {
    return name_search(name_of(name), stored.array, stored.count, stored.element_size);
}

/* Returns whether the stored element with the subject's name is renamed by a change, which
 * leaves that name to something new. */
static bool is_renamed(const change_list *list, subject about, name_table stored) {
    const char *name = *own_name(&about);
    for (size_t i = 0; i < list->count; i++) {
        const pawl_change *change = &list->changes[i];
        *own_name(&about) =
            *own_name(&(subject){change->archetype, change->component, change->field});
        if (is_same_name(change->former_name, name) && counts_for(list, change, about) &&
            search(stored, *own_name(&about)) == NULL) {
            return true;
        }
    }
    return false;
}

const void *changes_find_stored(const change_list *list, subject about, name_table stored) {
    const void *found = search(stored, *own_name(&about));
    if (found != NULL) {
        return is_renamed(list, about, stored) ? NULL : found;
    }
    for (size_t i = 0; i < list->count && found == NULL; i++) {
        found = counts_for(list, &list->changes[i], about)
                    ? search(stored, list->changes[i].former_name)
                    : NULL;
    }
    return found;
}
