#include "db/storage/commands.h"
#include "db/schema/packed.h"

static size_t row_room(const schema_archetype *archetype, const command_header *header) {
    return command_has_row(header) ? round_up(archetype->row_bytes, sizeof(uint64_t)) : 0;
}

pawl_entity *commands_add(const os_table *os, byte_buffer *queue, const schema_archetype *archetype,
                          command_header header, size_t packed_bytes, uint8_t **row) {
    const size_t room = row_room(archetype, &header);
    uint8_t *at = buffer_extend(
        os, queue, sizeof header + room + packed_bytes + header.count * sizeof(pawl_entity));
    if (at == NULL) {
        return NULL;
    }
    memcpy(at, &header, sizeof header);
    *row = at + sizeof header;
    if (room > 0) {
        memset(*row + room - sizeof(uint64_t), 0, sizeof(uint64_t));
    }
    return (pawl_entity *)(*row + room + packed_bytes);
}

command command_at(const db_schema *schema, const byte_buffer *queue, size_t offset) {
    command found;
    memcpy(&found.header, queue->data + offset, sizeof found.header);
    found.archetype = &schema->archetypes[found.header.archetype];
    found.row = queue->data + offset + sizeof found.header;
    size_t room = row_room(found.archetype, &found.header);
    if (UNLIKELY(found.archetype->unbounded_columns != 0) && room > 0) {
        room += packed_row_room(found.archetype, found.row);
    }
    found.entities = (const pawl_entity *)(found.row + room);
    found.bytes = sizeof found.header + room + found.header.count * sizeof(pawl_entity);
    return found;
}

static bool suits_archetype(const command_header *header, const schema_archetype *archetype) {
    if (archetype->column_count == 0 || archetype->is_singleton ||
        (header->enabled & ~low_bits(archetype->column_count)) != 0) {
        return false;
    }
    return archetype->attached != NULL
               ? header->kind == COMMAND_ATTACH || header->kind == COMMAND_DETACH
               : header->kind == COMMAND_SPAWN ||
                     (header->kind == COMMAND_DESTROY && header->count == 1);
}

static bool has_sound_contents(const schema_archetype *archetype, uint8_t *row,
                               const uint8_t *end) {
    const uint8_t *at = command_contents(archetype, row);
    for (uint64_t columns = archetype->unbounded_columns; columns != 0;) {
        const schema_column *column = &archetype->columns[take_bit(&columns)];
        if (!packed_value_is_sound(column->component, row + column->offset, &at, end)) {
            return false;
        }
    }
    return true;
}

bool command_parse(const db_schema *schema, const byte_buffer *queue, size_t offset,
                   command *found) {
    command_header header = {0};
    if (sizeof header <= queue->size - offset) {
        memcpy(&header, queue->data + offset, sizeof header);
    }
    if (header.archetype >= schema->archetype_count) {
        return false;
    }
    const schema_archetype *archetype = &schema->archetypes[header.archetype];
    if (!suits_archetype(&header, archetype) ||
        sizeof header + row_room(archetype, &header) > queue->size - offset ||
        (command_has_row(&header) &&
         !has_sound_contents(archetype, queue->data + offset + sizeof header,
                             queue->data + queue->size))) {
        return false;
    }
    *found = command_at(schema, queue, offset);
    return found->bytes <= queue->size - offset;
}

OUT_OF_LINE uint8_t *commands_put_records(const db_schema *schema, const byte_buffer *queue,
                                          size_t offset, uint8_t *at) {
    while (offset < queue->size) {
        const command next = command_at(schema, queue, offset);
        at = record_put(at, STREAM_COMMANDS, offset, next.bytes, 1, queue->data + offset);
        if (command_has_row(&next.header)) {
            const schema_archetype *archetype = next.archetype;
            memset(at - next.bytes + sizeof next.header + archetype->stored_row_bytes, 0,
                   archetype->row_bytes - archetype->stored_row_bytes);
        }
        offset += next.bytes;
    }
    return at;
}
