/* Checks what a declaration says about realms and positions. */
#include "db/schema/schema.h"

#include "os/base/error.h"

#include <pawl/space.h>

#include <stdio.h>

static const pawl_field realm_fields[] = {
    PAWL_FIELD(pawl_realm, low),           PAWL_FIELD(pawl_realm, high),
    PAWL_FIELD(pawl_realm, cell_size),     PAWL_FIELD(pawl_realm, divisor),
    PAWL_FIELD(pawl_realm, pinned),        PAWL_FIELD(pawl_realm, closing),
    PAWL_BYTES_FIELD(pawl_realm, reserved)};
static const pawl_component realm_component =
    PAWL_COMPONENT(pawl_realm, PAWL_VERSIONED, realm_fields);

const pawl_component *schema_missing_realm(const pawl_options *options) {
    for (size_t i = 0; i < options->component_count; i++) {
        if (name_equals(name_of(options->components[i].name), realm_component.name)) {
            return NULL;
        }
    }
    for (size_t i = 0; i < options->archetype_count; i++) {
        const char *components = options->archetypes[i].components;
        for (name_view name; name_list_next(&components, &name);) {
            if (name_equals(name, realm_component.name)) {
                return &realm_component;
            }
        }
    }
    return NULL;
}

pawl_status schema_find_realm(db_schema *built) {
    const schema_component *found = name_search(name_of(realm_component.name), built->components,
                                                built->component_count, sizeof *found);
    built->realm_component = found;
    if (found == NULL) {
        return PAWL_OK;
    }
    bool is_same = found->storage == PAWL_VERSIONED && !found->is_attachable &&
                   !found->is_singleton && found->size == realm_component.size &&
                   found->field_count == PAWL_COUNT(realm_fields);
    for (const pawl_field *own = realm_fields;
         is_same && own < realm_fields + PAWL_COUNT(realm_fields); own++) {
        const schema_field *field =
            name_search(name_of(own->name), found->fields, found->field_count, sizeof *field);
        is_same = field != NULL && field->type == own->type && field->offset == own->offset &&
                  field->size == own->size && field->flags == 0;
    }
    return is_same ? PAWL_OK
                   : FAIL(PAWL_INVALID,
                          "component \"pawl_realm\" is built in; leave its declaration out");
}

typedef struct column_field {
    const schema_component *component;
    const schema_field *field;
    uint32_t column;
} column_field;

/* Finds a field among the archetype's components, and appends its full name to the list in
 * `text`, which has room for it. */
static pawl_status find_own_field(const db_schema *built, const schema_archetype *archetype,
                                  name_view name, char *text, column_field *found) {
    char *own = text + strlen(text);
    if (own > text) {
        *own++ = ',';
    }
    (void)snprintf(own, (size_t)2 * NAME_BYTES + 1, "%.*s", NAME_ARGUMENTS(name));
    PAWL_TRY(schema_find_field(built, name_of(own), &found->component, &found->field));
    found->column = archetype->column_of[found->component->number];
    return found->column != NO_COLUMN
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "it has no component \"%s\"", found->component->name);
}

static pawl_status build_position(const os_table *os, const db_schema *built, const char *list,
                                  schema_archetype *archetype) {
    space_layout *layout = &archetype->space;
    char text[3 * (2 * NAME_BYTES + 2)] = "";
    bool fits = true;
    for (name_view name; fits && name_list_next(&list, &name);) {
        column_field found;
        if (layout->axis_count == 3) {
            fits = false;
            break;
        }
        PAWL_TRY(find_own_field(built, archetype, name, text, &found));
        const pawl_type type = found.field->type;
        fits = type <= PAWL_F64 && !found.field->is_unbounded && is_stored(found.component) &&
               found.field->size / type_size(type) <= 3 - layout->axis_count &&
               (layout->axis_count == 0 || layout->position_column == found.column);
        layout->position_column = found.column;
        for (uint32_t at = 0; fits && at < found.field->size; at += type_size(type)) {
            layout->types[layout->axis_count] = type;
            layout->offsets[layout->axis_count++] = found.field->offset + at;
        }
    }
    if (!fits || layout->axis_count < 2) {
        return FAIL(
            PAWL_INVALID,
            "its position must be two or three numbers of one component that is not Transient");
    }
    layout->position = memory_copy_text(os, text);
    return layout->position != NULL ? PAWL_OK : FAIL_MEMORY();
}

static pawl_status build_realm_link(const os_table *os, const db_schema *built, const char *name,
                                    schema_archetype *archetype) {
    space_layout *layout = &archetype->space;
    char text[2 * NAME_BYTES + 2] = "";
    column_field found;
    PAWL_TRY(find_own_field(built, archetype, name_of(name), text, &found));
    if (found.field->type != PAWL_LINK || !field_is_comparable(found.field) ||
        built->realm_component == NULL) {
        return FAIL(PAWL_INVALID,
                    "its realm must be a link, to an archetype with the component pawl_realm");
    }
    /* The link and the position must become visible and durable together, or a snapshot or a
     * crash could see half of a teleport. */
    const bool is_live = is_single(archetype->columns[layout->position_column].component);
    if (found.component->storage != (is_live ? PAWL_COMMIT_ONLY : PAWL_VERSIONED)) {
        return FAIL(PAWL_INVALID,
                    "component \"%s\" names its realm, so beside this position it must be %s",
                    found.component->name, is_live ? "PAWL_COMMIT_ONLY" : "PAWL_VERSIONED");
    }
    layout->realm_column = found.column;
    layout->realm_offset = found.field->offset;
    layout->realm = memory_copy_text(os, text);
    return layout->realm != NULL ? PAWL_OK : FAIL_MEMORY();
}

static pawl_status build_layout(const os_table *os, db_schema *built,
                                const pawl_archetype *declared, schema_archetype *archetype) {
    const bool has_position = name_of(declared->position).length > 0;
    const bool has_realm = name_of(declared->realm).length > 0;
    archetype->own_realm_column = built->realm_component != NULL
                                      ? archetype->column_of[built->realm_component->number]
                                      : NO_COLUMN;
    for (uint32_t i = 0; archetype->own_realm_column != NO_COLUMN && i < archetype->column_count;
         i++) {
        if (has_position || archetype->columns[i].component->has_cascade) {
            return FAIL(PAWL_INVALID, "a realm has no position and no cascading link");
        }
    }
    if (archetype->is_singleton && has_position) {
        return FAIL(PAWL_INVALID, "a singleton has no position");
    }
    if (has_realm ? !has_position : declared->observes) {
        return FAIL(PAWL_INVALID, "`observes` needs a `realm`, and that a `position`");
    }
    archetype->space.observes = declared->observes;
    if (has_position) {
        PAWL_TRY(build_position(os, built, declared->position, archetype));
    }
    built->axis_count = (uint32_t)max_u64(built->axis_count, archetype->space.axis_count);
    return has_realm ? build_realm_link(os, built, declared->realm, archetype) : PAWL_OK;
}

pawl_status schema_build_space_layout(const os_table *os, db_schema *built,
                                      const pawl_archetype *declared, schema_archetype *archetype) {
    const pawl_status status = build_layout(os, built, declared, archetype);
    return status == PAWL_INVALID
               ? FAIL(status, "archetype \"%s\": %s", archetype->name, pawl_last_error())
               : status;
}
