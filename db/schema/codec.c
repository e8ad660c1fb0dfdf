/* The stored schema. A number is a little-endian u32, and a text ends in a zero byte.
 *
 *     the counts of components, of all their fields, and of archetypes
 *     each component:  name, size, storage, field count
 *       each field:    name, type, offset, size, flags
 *     each archetype:  name, number, its components' names as one text with commas, its
 *                      position's fields likewise, its realm's field, whether it observes
 *     the version, the count of former schemas, and the digest of each as a u64
 *
 * It is valid if it has no spare bytes, passes the checks of a declaration, and lists its
 * archetypes in the order of their names, each with a number of its own. A digest is XXH3 of a
 * schema's bytes before the version, with its archetypes numbered in order. */
#include "db/schema/schema.h"

#include "os/base/error.h"

#include <xxhash.h>

static pawl_status put_numbers(const os_table *os, byte_buffer *bytes, const char *name,
                               const uint32_t *numbers, size_t count) {
    if (name != NULL) {
        PAWL_TRY(buffer_append(os, bytes, name, strlen(name) + 1));
    }
    return buffer_append(os, bytes, numbers, count * sizeof *numbers);
}

pawl_status archetype_put_list(const os_table *os, const schema_archetype *archetype,
                               byte_buffer *bytes) {
    for (uint32_t i = 0; i < archetype->column_count; i++) {
        const char *name = archetype->columns[i].component->name;
        PAWL_TRY(buffer_append(os, bytes, name, strlen(name)));
        PAWL_TRY(buffer_append(os, bytes, i + 1 < archetype->column_count ? "," : "", 1));
    }
    return PAWL_OK;
}

static pawl_status put_declaration(const os_table *os, const db_schema *encoded,
                                   byte_buffer *bytes) {
    uint32_t counts[] = {encoded->component_count, 0, encoded->name_count};
    for (uint32_t i = 0; i < encoded->component_count; i++) {
        counts[1] += encoded->components[i].field_count;
    }
    PAWL_TRY(put_numbers(os, bytes, NULL, counts, PAWL_COUNT(counts)));
    for (uint32_t i = 0; i < encoded->component_count; i++) {
        const schema_component *component = &encoded->components[i];
        const uint32_t head[] = {component->size, component->storage, component->field_count};
        PAWL_TRY(put_numbers(os, bytes, component->name, head, PAWL_COUNT(head)));
        for (uint32_t k = 0; k < component->field_count; k++) {
            const schema_field *field = &component->fields[k];
            const uint32_t numbers[] = {field->type, field->offset, field->size, field->flags};
            PAWL_TRY(put_numbers(os, bytes, field->name, numbers, PAWL_COUNT(numbers)));
        }
    }
    for (uint32_t i = 0; i < encoded->name_count; i++) {
        const schema_archetype *archetype = &encoded->archetypes[encoded->names[i].number];
        PAWL_TRY(put_numbers(os, bytes, archetype->name, &archetype->number, 1));
        PAWL_TRY(archetype_put_list(os, archetype, bytes));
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

typedef struct decoder {
    const uint8_t *at;
    size_t left;
    bool broken;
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

static void take_components(decoder *from, pawl_component *components, size_t count,
                            pawl_field *fields, size_t fields_left) {
    for (size_t i = 0; i < count && !from->broken; i++) {
        pawl_component *component = &components[i];
        component->name = take_text(from);
        component->size = take_number(from);
        component->storage = (pawl_storage)take_number(from);
        component->field_count = take_number(from);
        component->fields = fields;
        from->broken |= component->field_count > fields_left;
        for (size_t k = 0; k < component->field_count && !from->broken; k++) {
            fields->name = take_text(from);
            fields->type = (pawl_type)take_number(from);
            fields->offset = take_number(from);
            fields->size = take_number(from);
            fields->flags = take_number(from);
            fields++;
            fields_left--;
        }
    }
}

static void take_archetypes(decoder *from, pawl_archetype *archetypes, uint32_t *numbers,
                            size_t count) {
    for (size_t i = 0; i < count && !from->broken; i++) {
        archetypes[i].name = take_text(from);
        numbers[i] = take_number(from);
        from->broken |= numbers[i] == ANY_NUMBER;
        archetypes[i].components = take_text(from);
        archetypes[i].position = take_text(from);
        archetypes[i].realm = take_text(from);
        archetypes[i].observes = take_number(from) != 0;
        from->broken =
            from->broken || (i > 0 && strcmp(archetypes[i - 1].name, archetypes[i].name) >= 0);
    }
}

pawl_status schema_decode(const os_table *os, const uint8_t *bytes, size_t size,
                          db_schema *decoded) {
    *decoded = (db_schema){0};
    decoder from = {bytes, size, false};
    const size_t component_count = take_number(&from);
    const size_t field_count = take_number(&from);
    const size_t archetype_count = take_number(&from);
    if (from.broken || component_count + field_count + archetype_count > size ||
        archetype_count > PAWL_MAX_ARCHETYPES) {
        return FAIL(PAWL_CORRUPT, "the stored schema is malformed");
    }
    pawl_component *components = memory_zeroed(os, component_count * sizeof *components);
    pawl_field *fields = memory_zeroed(os, field_count * sizeof *fields);
    pawl_archetype *archetypes = memory_zeroed(os, archetype_count * sizeof *archetypes);
    pawl_status status = PAWL_OK;
    if (components == NULL || fields == NULL || archetypes == NULL) {
        status = FAIL_MEMORY();
    } else {
        take_components(&from, components, component_count, fields, field_count);
        uint32_t numbers[PAWL_MAX_ARCHETYPES];
        take_archetypes(&from, archetypes, numbers, archetype_count);
        const pawl_options options = {.components = components,
                                      .component_count = component_count,
                                      .archetypes = archetypes,
                                      .archetype_count = archetype_count,
                                      .schema_version = take_number(&from)};
        const uint32_t former_count = take_number(&from);
        status = from.broken || former_count > MAX_FORMER_SCHEMAS ||
                         from.left != former_count * sizeof(uint64_t)
                     ? FAIL(PAWL_INVALID, "its bytes do not add up")
                     : schema_build(os, &options, decoded);
        if (status == PAWL_OK) {
            decoded->former_count = former_count;
            memcpy(decoded->former, from.at, from.left);
            status = schema_renumber(os, decoded, numbers);
        }
    }
    memory_release(os, components);
    memory_release(os, fields);
    memory_release(os, archetypes);
    return status == PAWL_OK || status == PAWL_NO_MEMORY
               ? status
               : FAIL(PAWL_CORRUPT, "the stored schema is malformed: %s", pawl_last_error());
}
