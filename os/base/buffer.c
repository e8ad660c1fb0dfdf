/* The growing array of bytes. */
#include "os/base/buffer.h"

uint8_t *buffer_extend(const os_table *os, byte_buffer *buffer, size_t size) {
    if (MEMORY_RESERVE(os, buffer->data, buffer->capacity, buffer->size + size + 1) != PAWL_OK) {
        return NULL;
    }
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

pawl_status buffer_append(const os_table *os, byte_buffer *buffer, const void *data, size_t size) {
    if (size == 0) {
        return PAWL_OK;
    }
    uint8_t *end = buffer_extend(os, buffer, size);
    if (end == NULL) {
        return PAWL_NO_MEMORY;
    }
    memcpy(end, data, size);
    return PAWL_OK;
}

void buffer_release(const os_table *os, byte_buffer *buffer) {
    memory_release(os, buffer->data);
    *buffer = (byte_buffer){0};
}

void buffer_clear(const os_table *os, byte_buffer *buffer) {
    enum { KEEP_BYTES = 1 << 20 };
    buffer->size = 0;
    if (buffer->capacity > KEEP_BYTES) {
        buffer_release(os, buffer);
    }
}
