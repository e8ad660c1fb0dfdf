/* Writes a schema in its stored form. */
#include "db/schema/schema.h"

#include "os/base/error.h"

#include "db/schema/codec.h"
#include <xxhash.h>

static pawl_status put_numbers(const os_table *os, byte_buffer *bytes, const char *name,
                               const uint32_t *numbers, size_t count) {
    if (name != NULL) {
        PAWL_TRY(buffer_append(os, bytes, name, strlen(name) + 1));
    }
    return buffer_append(os, bytes, numbers, count * sizeof *numbers);
}

/* Appends one name of a list. */
static pawl_status put_listed(const os_table *os, byte_buffer *bytes, size_t list_start,
                              const char *name) {
    if (bytes->size > list_start) {
        PAWL_TRY(buffer_append(os, bytes, ",", 1));
    }
    return buffer_append(os, bytes, name, strlen(name));
}

/* The fields' names are written without their first `skipped` bytes. */
static pawl_status put_fields(const os_table *os, const schema_component *owner, size_t skipped,
                              byte_buffer *bytes) {
    for (uint32_t i = 0; i < owner->field_count; i++) {
        const schema_field *field = &owner->fields[i];
        const schema_component *element = field->element;
        const uint32_t flags = field->flags | (field->is_caseless ? PAWL_CASELESS : 0) |
                               (field->is_unbounded ? PAWL_UNBOUNDED : 0) |
                               (element != NULL || field->values != NULL ? STORED_SHAPE : 0);
        PAWL_TRY(put_numbers(os, bytes, field->name + skipped,
                             (uint32_t[]){field->type, field->offset, field->size, flags}, 4));
        if (element != NULL) {
            PAWL_TRY(
                put_numbers(os, bytes, NULL, (uint32_t[]){element->size, element->field_count}, 2));
            PAWL_TRY(put_fields(os, element, strlen(field->name) + 1, bytes));
        }
        PAWL_TRY(put_numbers(os, bytes, NULL, &field->value_count, field->values != NULL));
        for (uint32_t k = 0; field->values != NULL && k < field->value_count; k++) {
            PAWL_TRY(put_numbers(os, bytes, field->values[k].name, NULL, 0));
            PAWL_TRY(buffer_append(os, bytes, &field->values[k].value, sizeof(int64_t)));
        }
    }
    return PAWL_OK;
}

static pawl_status put_indexes(const os_table *os, const schema_component *component,
                               byte_buffer *bytes) {
    PAWL_TRY(
        put_numbers(os, bytes, NULL, &component->compound_count, component->compound_count > 0));
    for (uint32_t i = 0; i < component->compound_count; i++) {
        const schema_field *compound = &component->compounds[i];
        const size_t start = bytes->size;
        for (uint32_t k = 0; k < compound->part_count; k++) {
            PAWL_TRY(put_listed(os, bytes, start, compound->parts[k]->name));
        }
        PAWL_TRY(put_numbers(os, bytes, "", &(uint32_t){(compound->flags & PAWL_UNIQUE) != 0}, 1));
    }
    return PAWL_OK;
}

static pawl_status put_component(const os_table *os, const db_schema *schema,
                                 const schema_component *component, byte_buffer *bytes) {
    const uint32_t kind = component->storage | (component->is_attachable ? STORED_ATTACHABLE : 0) |
                          (component->is_singleton ? STORED_SINGLETON : 0) |
                          (component->compound_count > 0 ? STORED_INDEXES : 0);
    PAWL_TRY(put_numbers(os, bytes, component->name,
                         (uint32_t[]){declared_size(component), kind, component->field_count}, 3));
    PAWL_TRY(put_fields(os, component, 0, bytes));
    PAWL_TRY(put_indexes(os, component, bytes));
    const size_t start = bytes->size;
    for (uint32_t i = 0; component->attaches_to != NULL && i < schema->name_count; i++) {
        if (archetype_may_have(schema, &schema->archetypes[schema->names[i].number], component)) {
            PAWL_TRY(put_listed(os, bytes, start, schema->names[i].text));
        }
    }
    return component->is_attachable ? put_numbers(os, bytes, "", &component->table, 1) : PAWL_OK;
}

static pawl_status put_declaration(const os_table *os, const db_schema *encoded,
                                   byte_buffer *bytes) {
    uint32_t counts[] = {encoded->component_count, 0, encoded->name_count};
    for (uint32_t i = 0; i < encoded->component_count; i++) {
        counts[1] += encoded->components[i].field_count;
    }
    PAWL_TRY(put_numbers(os, bytes, NULL, counts, PAWL_COUNT(counts)));
    for (uint32_t i = 0; i < encoded->component_count; i++) {
        PAWL_TRY(put_component(os, encoded, &encoded->components[i], bytes));
    }
    for (uint32_t i = 0; i < encoded->name_count; i++) {
        const schema_archetype *archetype = &encoded->archetypes[encoded->names[i].number];
        PAWL_TRY(put_numbers(os, bytes, archetype->name, &archetype->number, 1));
        const size_t start = bytes->size;
        for (uint32_t k = 0; k < archetype->column_count; k++) {
            PAWL_TRY(put_listed(os, bytes, start, archetype->columns[k].component->name));
        }
        PAWL_TRY(put_numbers(os, bytes, "", NULL, 0));
        PAWL_TRY(put_numbers(os, bytes, name_of(archetype->space.position).text, NULL, 0));
        PAWL_TRY(put_numbers(os, bytes, name_of(archetype->space.realm).text,
                             &(uint32_t){archetype->space.observes}, 1));
    }
    return PAWL_OK;
}

pawl_status schema_sum_up(const os_table *os, db_schema *summed) {
    byte_buffer bytes = {0};
    const pawl_status status = put_declaration(os, summed, &bytes);
    summed->digest = status == PAWL_OK ? XXH3_64bits(bytes.data, bytes.size) : 0;
    buffer_release(os, &bytes);
    return status;
}

pawl_status schema_encode(const os_table *os, const db_schema *encoded, byte_buffer *bytes) {
    PAWL_TRY(put_declaration(os, encoded, bytes));
    PAWL_TRY(
        put_numbers(os, bytes, NULL, (uint32_t[]){encoded->version, encoded->former_count}, 2));
    return buffer_append(os, bytes, encoded->former,
                         encoded->former_count * sizeof *encoded->former);
}
