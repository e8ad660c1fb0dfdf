/* Lists how a declared schema differs from the stored one. */
#include "db/schema.h"

#include "os/error.h"

#include <stdio.h>

#define DIFFER(count, format, ...) \
    error_set("%s%s" format, pawl_last_error(), (*(count))++ > 0 ? "; " : "", __VA_ARGS__)

static const char *storage_name(pawl_storage storage) {
    static const char *const names[] = {"Versioned", "SingleVersion", "Transient", "Commit-only"};
    return names[storage];
}

typedef struct field_text {
    char text[96];
} field_text;

static field_text describe(const schema_field *field) {
    field_text described;
    char count[16] = "";
    if (field->size != type_size(field->type)) {
        (void)snprintf(count, sizeof count, "[%u]", field->size / type_size(field->type));
    }
    (void)snprintf(described.text, sizeof described.text, "%s%s%s%s%s at offset %u",
                   (field->flags & PAWL_UNIQUE) != 0 ? "unique " : "",
                   (field->flags & PAWL_CASCADE) != 0 ? "cascading " : "",
                   field->flags == PAWL_INDEXED ? "indexed " : "", type_name(field->type), count,
                   field->offset);
    return described;
}

static const schema_field *field_named(const schema_component *component, const char *name) {
    return name_search(name_of(name), component->fields, component->field_count,
                       sizeof(schema_field));
}

static void compare_components(const schema_component *stored, const schema_component *declared,
                               uint32_t *count) {
    const uint32_t before = *count;
    if (stored->storage != declared->storage) {
        DIFFER(count, "component \"%s\" is stored as %s but declared as %s", stored->name,
               storage_name(stored->storage), storage_name(declared->storage));
    }
    for (uint32_t i = 0; i < stored->field_count; i++) {
        const schema_field *field = &stored->fields[i];
        const schema_field *other = field_named(declared, field->name);
        if (other == NULL) {
            DIFFER(count, "component \"%s\": field \"%s\" is stored but not declared", stored->name,
                   field->name);
            continue;
        }
        const field_text was = describe(field);
        const field_text is = describe(other);
        if (strcmp(was.text, is.text) != 0) {
            DIFFER(count, "component \"%s\": field \"%s\" is stored as %s but declared as %s",
                   stored->name, field->name, was.text, is.text);
        }
    }
    for (uint32_t i = 0; i < declared->field_count; i++) {
        if (field_named(stored, declared->fields[i].name) == NULL) {
            DIFFER(count, "component \"%s\": field \"%s\" is declared but not stored", stored->name,
                   declared->fields[i].name);
        }
    }
    if (*count == before && stored->size != declared->size) {
        DIFFER(count, "component \"%s\" is stored with %u bytes but declared with %u", stored->name,
               stored->size, declared->size);
    }
}

static bool has_column(const schema_archetype *archetype, const char *name) {
    for (uint32_t i = 0; i < archetype->column_count; i++) {
        if (strcmp(archetype->columns[i].component->name, name) == 0) {
            return true;
        }
    }
    return false;
}

static const schema_component *component_named(const schema *in, const char *name) {
    return name_search(name_of(name), in->components, in->component_count, sizeof *in->components);
}

/* Lists what `one` has and `other` lacks. */
static void list_missing(const schema *one, const schema *other, const char *how, uint32_t *count) {
    for (uint32_t i = 0; i < one->component_count; i++) {
        if (component_named(other, one->components[i].name) == NULL) {
            DIFFER(count, "component \"%s\" is %s", one->components[i].name, how);
        }
    }
    for (uint32_t i = 0; i < one->name_count; i++) {
        const schema_archetype *archetype = &one->archetypes[one->names[i].number];
        const archetype_name *named =
            name_search(name_of(archetype->name), other->names, other->name_count, sizeof *named);
        const schema_archetype *match = named != NULL ? &other->archetypes[named->number] : NULL;
        if (match == NULL) {
            DIFFER(count, "archetype \"%s\" is %s", archetype->name, how);
        }
        for (uint32_t k = 0; match != NULL && k < archetype->column_count; k++) {
            const char *name = archetype->columns[k].component->name;
            if (!has_column(match, name)) {
                DIFFER(count, "archetype \"%s\": component \"%s\" is %s", match->name, name, how);
            }
        }
    }
}

pawl_status schema_compare(const schema *stored, const schema *declared) {
    uint32_t count = 0;
    error_clear();
    for (uint32_t i = 0; i < stored->component_count; i++) {
        const schema_component *match = component_named(declared, stored->components[i].name);
        if (match != NULL) {
            compare_components(&stored->components[i], match, &count);
        }
    }
    list_missing(stored, declared, "stored but not declared", &count);
    list_missing(declared, stored, "declared but not stored", &count);
    return count == 0 ? PAWL_OK
                      : FAIL(PAWL_SCHEMA_MISMATCH,
                             "open with the schema that this world was created with: %s",
                             pawl_last_error());
}
