#include "db/storage/transitions.h"

#include "db/storage/storage.h"

pawl_status transition_put_arrival(const os_table *os, pawl_entity entity, byte_buffer *bytes) {
    return buffer_append(os, bytes, &(transition_header){entity, 1, false},
                         sizeof(transition_header));
}

pawl_status transition_put_departure(const os_table *os, const schema_component *component,
                                     pawl_entity entity, const uint8_t *value, byte_buffer *bytes,
                                     uint8_t **copy, uint8_t **contents) {
    const size_t value_room = round_up(component->size, PACKED_UNIT);
    const size_t size = sizeof(transition_header) + value_room +
                        (value != NULL ? packed_value_room(component, value) : 0);
    uint8_t *at = buffer_extend(os, bytes, size);
    if (at == NULL) {
        return PAWL_NO_MEMORY;
    }
    memcpy(at, &(transition_header){entity, (uint32_t)(size / PACKED_UNIT), true},
           sizeof(transition_header));
    *copy = memset(at + sizeof(transition_header), 0, value_room);
    *contents = *copy + value_room;
    if (value != NULL) {
        memcpy(*copy, value, component->size);
    }
    return PAWL_OK;
}

pawl_status transitions_append(const os_table *os, event_queue *queue, const byte_buffer *bytes) {
    const uint64_t needed = queue->end - event_queue_oldest(queue) + bytes->size / PACKED_UNIT;
    if (needed > MAX_QUEUE_BYTES / PACKED_UNIT) {
        return FAIL(PAWL_LIMIT,
                    "over 1 GiB of arrivals and departures of \"%s\" would wait for system \"%s\"",
                    queue->name, queue->consumers[0].name);
    }
    if (needed > queue->capacity) {
        PAWL_TRY(event_queue_reserve(os, queue, max_u64(needed, 2 * queue->capacity)));
    }
    event_queue_append(queue, bytes->data, bytes->size / PACKED_UNIT);
    return PAWL_OK;
}

static bool is_sound(const schema_component *component, const uint8_t *start, uint64_t units_left) {
    const transition_header header = transition_at(start);
    const size_t size = (size_t)header.units * PACKED_UNIT;
    const size_t contents_offset = sizeof header + round_up(component->size, PACKED_UNIT);
    if (header.is_departure == 0) {
        return header.units == 1;
    }
    if (header.is_departure != 1 || header.units > units_left || size < contents_offset) {
        return false;
    }
    const uint8_t *at = start + contents_offset;
    return packed_value_is_sound(component, start + sizeof header, &at, start + size) &&
           at == start + size;
}

pawl_status transitions_check(const db_schema *schema, const event_queue *queue,
                              const schema_component **component) {
    bool is_right = schema_find_component(schema, name_of(queue->name), component) == PAWL_OK;
    for (uint64_t at = event_queue_oldest(queue); is_right && at < queue->end;
         at += transition_at(event_queue_at(queue, at)).units) {
        is_right = is_sound(*component, event_queue_at(queue, at), queue->end - at);
    }
    return is_right ? PAWL_OK
                    : FAIL(PAWL_CORRUPT,
                           "the stored arrivals and departures of \"%s\" do not fit the schema",
                           queue->name);
}

void transitions_connect(db_storage *storage, db_agenda *agenda) {
    const db_schema *schema = storage->schema;
    for (uint32_t i = 0; i < schema->archetype_count; i++) {
        storage->tables[i].reported_columns = 0;
    }
    agenda->reporting = NULL;
    for (size_t k = 0; k < agenda->queue_count; k++) {
        event_queue *queue = agenda->queues[k];
        if (queue->is_set_aside || !queue_has_transitions(queue) ||
            schema_find_component(schema, name_of(queue->name), &queue->component) != PAWL_OK) {
            continue;
        }
        queue->next_reporting = agenda->reporting;
        agenda->reporting = queue;
        for (uint32_t i = 0; i < schema->archetype_count; i++) {
            const uint32_t column = storage->tables[i].column_of[queue->component->number];
            storage->tables[i].reported_columns |= column != NO_COLUMN ? bit(column) : 0;
        }
    }
    storage->has_transitions = agenda->reporting != NULL;
}
