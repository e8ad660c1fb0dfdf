#include "db/schema/packed.h"

size_t packed_value_room(const schema_component *component, const uint8_t *value) {
    size_t room = 0;
    for (uint32_t i = 0; i < component->unbounded_count; i++) {
        room += packed_room(contents_size(component->unbounded[i], value));
    }
    return room;
}

size_t packed_row_room(const schema_archetype *archetype, const uint8_t *row) {
    size_t room = 0;
    for (uint64_t columns = archetype->unbounded_columns; columns != 0;) {
        const schema_column *column = &archetype->columns[take_bit(&columns)];
        room += packed_value_room(column->component, row + column->offset);
    }
    return room;
}

uint8_t *packed_put(const schema_field *field, uint8_t *value, const void *contents, size_t size,
                    uint8_t *at) {
    uint8_t *member = value + field->offset;
    handle_put(member, (value_handle){.place = (uint64_t)(at - member),
                                      .count = (uint32_t)(size / field->element_size),
                                      .owner = HANDLE_PACKED});
    if (size > 0) {
        memcpy(at, contents, size);
        memset(at + size, 0, packed_room(size) - size);
    }
    return at + packed_room(size);
}

bool packed_value_is_sound(const schema_component *component, const uint8_t *value,
                           const uint8_t **at, const uint8_t *end) {
    for (uint32_t i = 0; i < component->unbounded_count; i++) {
        const schema_field *field = component->unbounded[i];
        const value_handle handle = handle_at(value + field->offset);
        const size_t size = contents_size(field, value);
        if (handle_is_zero(handle)) {
            continue;
        }
        if (size == 0 || handle.owner != HANDLE_PACKED ||
            handle.place != (uint64_t)(*at - (value + field->offset)) ||
            packed_room(size) > (size_t)(end - *at) || (*at)[size] != 0 ||
            contents_check(component, field, *at, size) != PAWL_OK) {
            return false;
        }
        *at += packed_room(size);
    }
    return true;
}
