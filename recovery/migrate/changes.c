#include "recovery/migrate/changes.h"

#include "db/schema/values.h"
#include "os/base/error.h"
#include "recovery/migrate/paths.h"
#include "recovery/migrate/renames.h"

#include <stdio.h>

static pawl_status find_subject(const subject *about, const db_schema *declared,
                                const schema_component **component, found_path *path) {
    const schema_archetype *archetype = NULL;
    if (about->archetype != NULL) {
        PAWL_TRY(schema_find_archetype(declared, name_of(about->archetype), &archetype));
    }
    if (about->component != NULL) {
        PAWL_TRY(schema_find_component(declared, name_of(about->component), component));
    }
    if (archetype != NULL && *component != NULL &&
        !archetype_may_have(declared, archetype, *component)) {
        return FAIL(PAWL_INVALID, "archetype \"%s\" has no component \"%s\"", archetype->name,
                    (*component)->name);
    }
    if (about->field == NULL || *component == NULL) {
        return PAWL_OK;
    }
    *path = path_find(*component, about->field);
    return path->kind != PATH_UNKNOWN
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "component \"%s\" has no field \"%.200s\"", (*component)->name,
                      about->field);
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
           (gone->field == NULL || is_same_name(gone->field, about.field) ||
            name_is_within(name_of(about.field).text, gone->field));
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

/* The offset of a single struct, and the end of its last member. */
static uint32_t struct_start(found_path path, uint32_t *end) {
    uint32_t start = UINT32_MAX;
    *end = 0;
    for (const schema_field *member = path.field; member < path.field + path.count; member++) {
        start = (uint32_t)min_u64(start, member->offset);
        *end = (uint32_t)max_u64(*end, member->offset + member->size);
    }
    return start;
}

/* Checks the default of a whole component or struct, which starts at offset `start`. */
static pawl_status check_handles(const pawl_change *change, found_path members, uint32_t start) {
    for (uint32_t i = 0; i < members.count; i++) {
        const schema_field *member = &members.field[i];
        if (member->is_unbounded &&
            !handle_is_zero(
                handle_at((const uint8_t *)change->default_value + member->offset - start))) {
            return FAIL(PAWL_INVALID,
                        "its default must have zeroes for the unbounded field \"%s\", which takes "
                        "a default of its own",
                        member->name);
        }
    }
    return PAWL_OK;
}

static bool is_float(pawl_type type) {
    return type == PAWL_F32 || type == PAWL_F64;
}

static pawl_status check_default(const pawl_change *change, const schema_component *component,
                                 found_path path) {
    const schema_field *field = path.kind == PATH_FIELD ? path.field : NULL;
    const size_t given = change->default_size;
    if (given == SIZE_MAX) {
        return FAIL(PAWL_INVALID, "its default is a `char *`, which has no size; give a string "
                                  "literal or an array, or set `default_size`");
    }
    if (field != NULL && change->default_type != 0 && field->type != PAWL_BYTES &&
        field->type != PAWL_STRUCT && is_float(change->default_type) != is_float(field->type)) {
        return FAIL(PAWL_INVALID, "its default is %s, and the field is not",
                    is_float(change->default_type) ? "a float" : "an integer");
    }
    if (field != NULL && field->is_unbounded) {
        return contents_check(component, field, change->default_value,
                              default_contents_size(change, field));
    }
    uint32_t end = field != NULL ? field->size : component->size;
    const uint32_t start = path.kind == PATH_STRUCT ? struct_start(path, &end) : 0;
    const size_t size = end - start;
    if (given != size && !(field != NULL && field->type == PAWL_TEXT && given < size) &&
        !(path.kind == PATH_STRUCT && given - size < CACHE_LINE_BYTES)) {
        return FAIL(PAWL_INVALID, "its default has %zu bytes, and needs %zu", given, size);
    }
    return field != NULL ? PAWL_OK
                         : check_handles(change,
                                         path.kind == PATH_STRUCT
                                             ? path
                                             : (found_path){.field = component->fields,
                                                            .count = component->field_count},
                                         start);
}

static pawl_status check_change(const change_list *list, const listed_change *listed,
                                const db_schema *declared) {
    const pawl_change *change = &listed->given;
    const schema_component *component = NULL;
    found_path path = {0};
    if (change->former_name == NULL && change->default_value == NULL && change->convert == NULL &&
        !change->is_new) {
        return PAWL_OK;
    }
    const pawl_status status = find_subject(&listed->about, declared, &component, &path);
    if (status != PAWL_OK) {
        return is_discarded(list, listed->about) ? PAWL_OK : status;
    }
    if (renames_swap_for_ever(list, listed, declared)) {
        return FAIL(PAWL_INVALID,
                    "\"%s\" swaps its name with another, and nothing tells whether a world has "
                    "done so already; give these changes a version",
                    subject_name(listed->about));
    }
    if (path.kind == PATH_STRUCT && change->convert != NULL) {
        return FAIL(PAWL_INVALID,
                    "\"%s\" is a struct; give `convert` for each member that needs it",
                    listed->about.field);
    }
    if (path.kind == PATH_ENUM_VALUE &&
        (change->convert != NULL || change->default_value != NULL)) {
        return FAIL(PAWL_INVALID,
                    "\"%s\" is a value of an enum, which takes no function or default",
                    listed->about.field);
    }
    return change->default_value != NULL && component != NULL
               ? check_default(change, component, path)
               : PAWL_OK;
}

/* Appends a member's name, with its dot, to one that is not null. */
static pawl_status extend_name(const os_table *os, change_list *list, const char **name,
                               const char *member) {
    if (*name == NULL) {
        return PAWL_OK;
    }
    const size_t size = strlen(*name) + strlen(member) + 1;
    char *extended = allocations_add(&list->names, os, size);
    if (extended == NULL) {
        return FAIL_MEMORY();
    }
    (void)snprintf(extended, size, "%s%s", *name, member);
    *name = extended;
    return PAWL_OK;
}

/* Repeats a change for each member of its subject, if that is a single struct. */
static pawl_status add_members(const os_table *os, change_list *list, listed_change whole,
                               const db_schema *declared) {
    const schema_component *component =
        name_search(name_of(whole.about.component), declared->components, declared->component_count,
                    sizeof *component);
    const found_path path =
        component != NULL && whole.about.field != NULL && !whole.has_lost_subject
            ? path_find(component, whole.about.field)
            : (found_path){0};
    for (uint32_t i = 0; path.kind == PATH_STRUCT && i < path.count; i++) {
        const schema_field *member = &path.field[i];
        const char *rest = member->name + strlen(whole.about.field);
        listed_change added = whole;
        if (whole.given.default_value != NULL) {
            uint32_t end = 0;
            added.given.default_value = member->is_unbounded
                                            ? NULL
                                            : (const uint8_t *)whole.given.default_value +
                                                  member->offset - struct_start(path, &end);
            added.given.default_size = member->is_unbounded ? 0 : member->size;
        }
        PAWL_TRY(extend_name(os, list, &added.given.field, rest));
        PAWL_TRY(extend_name(os, list, &added.given.former_name, rest));
        PAWL_TRY(extend_name(os, list, &added.about.field, rest));
        PAWL_TRY(extend_name(os, list, &added.ambiguous.field, rest));
        PAWL_TRY(MEMORY_RESERVE(os, list->changes, list->capacity, list->count + 1));
        list->changes[list->count++] = added;
    }
    return PAWL_OK;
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
    PAWL_TRY(MEMORY_RESERVE(os, list->changes, list->capacity, options->change_count));
    for (; list->count < options->change_count; list->count++) {
        const pawl_change *given = &options->changes[list->count];
        const char *fault =
            given->version > declared->version
                ? "its version lies past schema_version, so it would count again and again"
                : shape_fault(given);
        if (fault != NULL) {
            return FAIL(PAWL_INVALID, "changes[%zu]: %s", list->count, fault);
        }
        list->changes[list->count] =
            (listed_change){.given = *given,
                            .about = {given->archetype, given->component, given->field},
                            .number = list->count};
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
    for (size_t i = 0; i < options->change_count; i++) {
        PAWL_TRY(add_members(os, list, list->changes[i], declared));
    }
    return PAWL_OK;
}

void changes_release(const os_table *os, change_list *list) {
    memory_release(os, list->changes);
    allocations_release(&list->names, os);
}
