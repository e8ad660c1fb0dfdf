#include "bytes.h"

#include <stdlib.h>

uint8_t *buffer_room(buffer *held, size_t size) {
    if (held->start > 0 && (held->start == held->end || held->capacity - held->end < size)) {
        memmove(held->bytes, held->bytes + held->start, buffer_size(held));
        held->end -= held->start;
        held->start = 0;
    }
    if (held->bytes == NULL || held->capacity - held->end < size) {
        const size_t needed = held->end + size + 1;
        const size_t capacity = needed > 2 * held->capacity ? needed : 2 * held->capacity;
        uint8_t *bytes = realloc(held->bytes, capacity);
        if (bytes == NULL) {
            return NULL;
        }
        held->bytes = bytes;
        held->capacity = capacity;
    }
    return held->bytes + held->end;
}

bool buffer_add(buffer *held, const void *bytes, size_t size) {
    uint8_t *room = buffer_room(held, size);
    if (room != NULL) {
        memcpy(room, bytes, size);
        held->end += size;
    }
    return room != NULL;
}

void buffer_free(buffer *held) {
    free(held->bytes);
    *held = (buffer){0};
}

pawl_status buffer_next_message(buffer *held, size_t limit, reader *message) {
    uint32_t size = 0;
    if (buffer_size(held) < sizeof size) {
        return PAWL_NOT_FOUND;
    }
    memcpy(&size, held->bytes + held->start, sizeof size);
    if (size < PAWL_MESSAGE_HEADER_BYTES || size > limit) {
        return PAWL_CORRUPT;
    }
    if (buffer_size(held) < size) {
        return PAWL_NOT_FOUND;
    }
    *message = (reader){held->bytes + held->start, size, false};
    held->start += size;
    return PAWL_OK;
}
