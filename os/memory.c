#include "os/memory.h"

#include "os/error.h"

#include <string.h>

OUT_OF_LINE void *memory_zeroed(const os_table *os, size_t size) {
    void *memory = os->allocate(os, size, CACHE_LINE_BYTES);
    if (memory != NULL) {
        memset(memory, 0, size);
    }
    return memory;
}

char *memory_copy_text(const os_table *os, const char *text) {
    const size_t size = strlen(text) + 1;
    char *copy = memory_allocate(os, size);
    if (copy != NULL) {
        memcpy(copy, text, size);
    }
    return copy;
}

OUT_OF_LINE pawl_status memory_grow(const os_table *os, void *array_pointer, size_t *capacity,
                                    size_t needed, size_t element_size) {
    const size_t grown_capacity = max_u64(max_u64(needed, *capacity * 2), 8);
    if (grown_capacity > SIZE_MAX / 2 / element_size) {
        return FAIL_MEMORY();
    }
    void *grown = os->allocate(os, grown_capacity * element_size, CACHE_LINE_BYTES);
    if (grown == NULL) {
        return FAIL_MEMORY();
    }
    void *old = NULL;
    memcpy(&old, array_pointer, sizeof old);
    if (old != NULL) {
        memcpy(grown, old, *capacity * element_size);
        os->release(os, old);
    }
    memcpy(array_pointer, &grown, sizeof grown);
    *capacity = grown_capacity;
    return PAWL_OK;
}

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

void buffer_empty(const os_table *os, byte_buffer *buffer) {
    enum { KEEP_BYTES = 1 << 20 };
    buffer->size = 0;
    if (buffer->capacity > KEEP_BYTES) {
        buffer_release(os, buffer);
    }
}
