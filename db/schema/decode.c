/* Reads a schema from its stored form, whose bytes cannot be trusted. */
#include "db/schema/codec.h"
#include "db/schema/schema.h"
#include "os/base/error.h"

typedef struct decoder {
    const os_table *os;
    stored_declaration *into;
    const uint8_t *at;
    size_t left;
    size_t items_left; /* that arrays may yet be made for; each takes at least a byte */
    bool broken;
    bool lacks_memory;
} decoder;

static const uint8_t *take(decoder *from, size_t size) {
    if (size > from->left) {
        from->broken = true;
        return NULL;
    }
    from->at += size;
    from->left -= size;
    return from->at - size;
}

static uint32_t take_number(decoder *from) {
    uint32_t number = 0;
    const uint8_t *bytes = take(from, sizeof number);
    if (bytes != NULL) {
        memcpy(&number, bytes, sizeof number);
    }
    return number;
}

static const char *take_text(decoder *from) {
    return (const char *)take(from, strnlen((const char *)from->at, from->left) + 1);
}

static const char *take_text_or_null(decoder *from) {
    const char *text = take_text(from);
    return text != NULL && text[0] != '\0' ? text : NULL;
}

/* Returns a zeroed array, or null if the decoder is broken afterwards. */
static void *make_array(decoder *from, size_t count, size_t element_size) {
    from->broken |= count > from->items_left;
    if (from->broken) {
        return NULL;
    }
    void *array = allocations_add(&from->into->arrays, from->os, count * element_size);
    if (array == NULL) {
        from->broken = from->lacks_memory = true;
        return NULL;
    }
    from->items_left -= count;
    return array;
}

static void take_values(decoder *from, pawl_shape *shape) {
    shape->value_count = take_number(from);
    pawl_enum_value *values = make_array(from, shape->value_count, sizeof *values);
    shape->values = values;
    for (size_t i = 0; !from->broken && i < shape->value_count; i++) {
        values[i].name = take_text(from);
        const uint64_t low = take_number(from);
        values[i].value = (int64_t)(low | (uint64_t)take_number(from) << 32);
    }
}

static const pawl_field *take_fields(decoder *from, size_t count, uint32_t depth) {
    from->broken |= depth > PAWL_MAX_NESTING;
    pawl_field *fields = make_array(from, count, sizeof *fields);
    for (size_t i = 0; !from->broken && i < count; i++) {
        pawl_field *field = &fields[i];
        field->name = take_text(from);
        field->type = (pawl_type)take_number(from);
        field->offset = take_number(from);
        field->size = take_number(from);
        const uint32_t flags = take_number(from);
        pawl_shape *shape = (flags & STORED_SHAPE) != 0 ? make_array(from, 1, sizeof *shape) : NULL;
        field->flags = flags & ~(uint32_t)STORED_SHAPE;
        field->shape = shape;
        if (shape != NULL && field->type == PAWL_STRUCT) {
            shape->size = take_number(from);
            shape->field_count = take_number(from);
            shape->fields = take_fields(from, shape->field_count, depth + 1);
        } else if (shape != NULL) {
            take_values(from, shape);
        }
    }
    return fields;
}

static void take_indexes(decoder *from, pawl_component *component) {
    component->index_count = take_number(from);
    pawl_index *indexes = make_array(from, component->index_count, sizeof *indexes);
    component->indexes = indexes;
    for (size_t i = 0; !from->broken && i < component->index_count; i++) {
        indexes[i].fields = take_text(from);
        indexes[i].unique = take_number(from) != 0;
    }
}

static uint32_t take_table_number(decoder *from) {
    const uint32_t number = take_number(from);
    from->broken |= number == ANY_NUMBER;
    return number;
}

/* `numbers` gets those of the side tables. */
static void take_components(decoder *from, pawl_component *components, size_t count,
                            uint32_t *numbers) {
    for (size_t i = 0; !from->broken && i < count; i++) {
        pawl_component *component = &components[i];
        component->name = take_text(from);
        component->size = take_number(from);
        const uint32_t kind = take_number(from);
        component->storage = (pawl_storage)(kind & ~(uint32_t)(STORED_ATTACHABLE |
                                                               STORED_SINGLETON | STORED_INDEXES));
        component->attachable = (kind & STORED_ATTACHABLE) != 0;
        component->singleton = (kind & STORED_SINGLETON) != 0;
        component->field_count = take_number(from);
        component->fields = take_fields(from, component->field_count, 0);
        if ((kind & STORED_INDEXES) != 0) {
            take_indexes(from, component);
        }
        if (component->attachable) {
            component->attaches_to = take_text_or_null(from);
            *numbers++ = take_table_number(from);
        }
        from->broken =
            from->broken || (i > 0 && strcmp(components[i - 1].name, component->name) >= 0);
    }
}

static void take_archetypes(decoder *from, pawl_archetype *archetypes, size_t count,
                            uint32_t *numbers) {
    for (size_t i = 0; !from->broken && i < count; i++) {
        archetypes[i].name = take_text(from);
        numbers[i] = take_table_number(from);
        archetypes[i].components = take_text(from);
        archetypes[i].position = take_text_or_null(from);
        archetypes[i].realm = take_text_or_null(from);
        archetypes[i].observes = take_number(from) != 0;
        from->broken =
            from->broken || (i > 0 && strcmp(archetypes[i - 1].name, archetypes[i].name) >= 0);
    }
}

pawl_status declaration_decode(const os_table *os, const uint8_t *bytes, size_t size,
                               stored_declaration *decoded) {
    *decoded = (stored_declaration){0};
    decoder from = {.os = os, .into = decoded, .at = bytes, .left = size, .items_left = size};
    pawl_options *options = &decoded->options;
    options->component_count = take_number(&from);
    size_t fields_left = take_number(&from);
    options->archetype_count = take_number(&from);
    pawl_component *components = make_array(&from, options->component_count, sizeof *components);
    pawl_archetype *archetypes = make_array(&from, options->archetype_count, sizeof *archetypes);
    decoded->numbers =
        make_array(&from, options->archetype_count + options->component_count, sizeof(uint32_t));
    if (!from.broken) {
        take_components(&from, components, options->component_count,
                        decoded->numbers + options->archetype_count);
        take_archetypes(&from, archetypes, options->archetype_count, decoded->numbers);
    }
    for (size_t i = 0; !from.broken && i < options->component_count; i++) {
        fields_left -= components[i].field_count;
    }
    options->components = components;
    options->archetypes = archetypes;
    options->schema_version = take_number(&from);
    decoded->former_count = take_number(&from);
    decoded->former = from.at;
    if (from.lacks_memory) {
        return FAIL_MEMORY();
    }
    return from.broken || fields_left != 0 || decoded->former_count > MAX_FORMER_SCHEMAS ||
                   from.left != decoded->former_count * sizeof(uint64_t)
               ? FAIL(PAWL_INVALID, "its bytes do not add up")
               : PAWL_OK;
}

void declaration_release(const os_table *os, stored_declaration *released) {
    allocations_release(&released->arrays, os);
}

static pawl_status build_stored(const os_table *os, const stored_declaration *stored,
                                db_schema *decoded) {
    PAWL_TRY(schema_build(os, &stored->options, decoded));
    if (decoded->name_count != stored->options.archetype_count) {
        return FAIL(PAWL_INVALID, "a singleton lacks its archetype");
    }
    decoded->former_count = stored->former_count;
    memcpy(decoded->former, stored->former, stored->former_count * sizeof(uint64_t));
    return schema_renumber(os, decoded, stored->numbers);
}

pawl_status schema_decode(const os_table *os, const uint8_t *bytes, size_t size,
                          db_schema *decoded) {
    *decoded = (db_schema){0};
    stored_declaration stored;
    pawl_status status = declaration_decode(os, bytes, size, &stored);
    if (status == PAWL_OK) {
        status = build_stored(os, &stored, decoded);
    }
    declaration_release(os, &stored);
    return status == PAWL_OK || status == PAWL_NO_MEMORY
               ? status
               : FAIL(PAWL_CORRUPT, "the stored schema is malformed: %s", pawl_last_error());
}
