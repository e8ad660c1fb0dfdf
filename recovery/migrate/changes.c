#include "recovery/migrate/changes.h"

#include "os/base/error.h"
#include "recovery/migrate/renames.h"

static pawl_status find_subject(const subject *about, const db_schema *declared,
                                const schema_component **component, const schema_field **field) {
    const schema_archetype *archetype = NULL;
    if (about->archetype != NULL) {
        PAWL_TRY(schema_find_archetype(declared, name_of(about->archetype), &archetype));
    }
    if (about->component != NULL) {
        PAWL_TRY(schema_find_component(declared, name_of(about->component), component));
    }
    if (archetype != NULL && *component != NULL &&
        archetype->column_of[(*component)->number] == NO_COLUMN) {
        return FAIL(PAWL_INVALID, "archetype \"%s\" has no component \"%s\"", archetype->name,
                    (*component)->name);
    }
    if (about->field == NULL || *component == NULL) {
        return PAWL_OK;
    }
    *field = name_search(name_of(about->field), (*component)->fields, (*component)->field_count,
                         sizeof **field);
    return *field != NULL ? PAWL_OK
                          : FAIL(PAWL_INVALID, "component \"%s\" has no field \"%.200s\"",
                                 (*component)->name, about->field);
}

static const char *shape_fault(const pawl_change *change) {
    if (change->field != NULL ? change->component == NULL || change->archetype != NULL
                              : change->component == NULL && change->archetype == NULL) {
        return "name an archetype, a component, both, or a component and a field";
    }
    if (change->former_name != NULL && change->archetype != NULL && change->component != NULL) {
        return "a component is renamed for all archetypes at once";
    }
    if (change->is_new && change->version == 0) {
        return "`is_new` needs a version";
    }
    if (change->former_name == NULL && change->default_value == NULL && change->convert == NULL &&
        !change->discard && !change->is_new) {
        return "it says nothing";
    }
    if (change->convert != NULL && change->field == NULL) {
        return "`convert` is for a field";
    }
    return (change->default_value != NULL) != (change->default_size > 0) ||
                   (change->default_value != NULL && change->component == NULL)
               ? "a default is for a component or a field, and needs its size"
               : NULL;
}

/* Whether the change discards the subject, or what holds it. */
static bool discards(const listed_change *change, subject about) {
    const subject *gone = &change->about;
    return change->given.discard &&
           (gone->archetype == NULL || is_same_name(gone->archetype, about.archetype)) &&
           (gone->component == NULL || is_same_name(gone->component, about.component)) &&
           (gone->field == NULL || is_same_name(gone->field, about.field));
}

static bool is_discarded(const change_list *list, subject about) {
    for (size_t i = 0; i < list->count; i++) {
        if (discards(&list->changes[i], about)) {
            return true;
        }
    }
    return false;
}

/* Whether a change may be about an earlier holder of its names, which a later version has freed. */
static bool is_in_doubt(const change_list *list, const listed_change *listed) {
    for (size_t i = 0; i < list->count && listed->given.version != 0; i++) {
        const pawl_change *later = &list->changes[i].given;
        if (later->version > listed->given.version &&
            (later->discard || later->former_name != NULL)) {
            return true;
        }
    }
    return false;
}

static pawl_status check_change(const change_list *list, const listed_change *listed,
                                const db_schema *declared) {
    const pawl_change *change = &listed->given;
    const schema_component *component = NULL;
    const schema_field *field = NULL;
    if (change->former_name == NULL && change->default_value == NULL && change->convert == NULL &&
        !change->is_new) {
        return PAWL_OK;
    }
    const pawl_status status = find_subject(&listed->about, declared, &component, &field);
    if (status != PAWL_OK) {
        return is_discarded(list, listed->about) ? PAWL_OK : status;
    }
    if (renames_swap_for_ever(list, listed, declared)) {
        return FAIL(PAWL_INVALID,
                    "\"%s\" swaps its name with another, and nothing tells whether a world has "
                    "done so already; give these changes a version",
                    subject_name(listed->about));
    }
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
        const pawl_change *given = &options->changes[list->count];
        const char *fault =
            given->version > declared->version
                ? "its version lies past schema_version, so it would count again and again"
                : shape_fault(given);
        if (fault != NULL) {
            return FAIL(PAWL_INVALID, "changes[%zu]: %s", list->count, fault);
        }
        list->changes[list->count] = (listed_change){
            .given = *given, .about = {given->archetype, given->component, given->field}};
    }
    PAWL_TRY(renames_resolve(os, list, declared));
    for (size_t i = 0; i < list->count; i++) {
        listed_change *listed = &list->changes[i];
        const pawl_status status = check_change(list, listed, declared);
        listed->has_lost_subject = status != PAWL_OK && is_in_doubt(list, listed);
        if (status != PAWL_OK && !listed->has_lost_subject) {
            return FAIL(status, "changes[%zu]: %s", i, pawl_last_error());
        }
    }
    return PAWL_OK;
}
