/* Allocation through the table. Every function returns null when memory runs out. */
#ifndef PAWL_OS_MEMORY_H
#define PAWL_OS_MEMORY_H

#include "os/os.h"

enum { CACHE_LINE_BYTES = 64 };

static inline size_t round_up(size_t size, size_t unit) {
    return (size + unit - 1) / unit * unit;
}

static inline uint64_t min_u64(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

/* In a descriptor, zero means the default. */
static inline uint64_t or_default(uint64_t value, uint64_t usual) {
    return value != 0 ? value : usual;
}

static inline void prefetch_bytes(const void *start, size_t bytes) {
    for (size_t at = 0; at < bytes; at += CACHE_LINE_BYTES) {
        __builtin_prefetch((const uint8_t *)start + at);
    }
}

static inline void *memory_allocate(const os_table *os, size_t size) {
    return os->allocate(os, size, _Alignof(max_align_t));
}

static inline void memory_release(const os_table *os, void *memory) {
    if (memory != NULL) {
        os->release(os, memory);
    }
}

/* Zeroed, and aligned to a cache line. */
void *memory_zeroed(const os_table *os, size_t size);

char *memory_copy_text(const os_table *os, const char *text);

/* Makes room for `needed` elements in the array that `array_pointer` points to, and keeps those it
 * has. On failure the array is as it was. */
pawl_status memory_grow(const os_table *os, void *array_pointer, size_t *capacity, size_t needed,
                        size_t element_size);

#define MEMORY_RESERVE(os, array, capacity, needed) \
    ((needed) <= (capacity)                         \
         ? PAWL_OK                                  \
         : memory_grow(os, (void *)&(array), &(capacity), needed, sizeof(__typeof__(*(array)))))

/* Bytes that grow at the end. */
typedef struct byte_buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
} byte_buffer;

/* Adds `size` bytes that are not initialised, and returns them. */
uint8_t *buffer_extend(const os_table *os, byte_buffer *buffer, size_t size);
pawl_status buffer_append(const os_table *os, byte_buffer *buffer, const void *data, size_t size);
void buffer_release(const os_table *os, byte_buffer *buffer);

/* Keeps its memory for the next use, unless that is a lot. */
void buffer_empty(const os_table *os, byte_buffer *buffer);

#endif
