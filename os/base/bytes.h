/* Copying, comparing and prefetching short stretches of bytes. */
#ifndef PAWL_OS_BASE_BYTES_H
#define PAWL_OS_BASE_BYTES_H

#include "os/base/compiler.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* A memcpy that is inlined for the sizes that most components have. */
static inline void bytes_copy(void *to, const void *from, size_t size) {
    uint8_t *target = to;
    const uint8_t *source = from;
    if (size >= 8 && size <= 16) {
        memcpy(target, source, 8);
        memcpy(target + size - 8, source + size - 8, 8);
    } else if (size >= 4 && size < 8) {
        memcpy(target, source, 4);
        memcpy(target + size - 4, source + size - 4, 4);
    } else if (size > 16 && size <= 32) {
        memcpy(target, source, 16);
        memcpy(target + size - 16, source + size - 16, 16);
    } else if (size >= 2 && size < 4) {
        memcpy(target, source, 2);
        memcpy(target + size - 2, source + size - 2, 2);
    } else {
        memcpy(target, source, size);
    }
}

static inline bool bytes_equal(const uint8_t *a, const uint8_t *b, size_t size) {
    if (size >= 8 && size <= 16) {
        /* The compiler may leave even so short a memcmp as a call. */
        uint64_t words[4];
        memcpy(&words[0], a, 8);
        memcpy(&words[1], b, 8);
        memcpy(&words[2], a + size - 8, 8);
        memcpy(&words[3], b + size - 8, 8);
        return ((words[0] ^ words[1]) | (words[2] ^ words[3])) == 0;
    }
    return size == 4 ? memcmp(a, b, 4) == 0 : memcmp(a, b, size) == 0;
}

/* `start` may be null. */
static inline void prefetch_bytes(const void *start, size_t bytes) {
    for (size_t at = 0; start != NULL && at < bytes; at += CACHE_LINE_BYTES) {
        __builtin_prefetch((const uint8_t *)start + at);
    }
}

/* Returns the offset of the first byte that differs, from `from` on, or `size` if there is none. */
static inline size_t bytes_find_difference(const uint8_t *a, const uint8_t *b, size_t from,
                                           size_t size) {
    for (uint64_t left[4], right[4]; from + sizeof left <= size; from += sizeof left) {
        memcpy(left, a + from, sizeof left);
        memcpy(right, b + from, sizeof right);
        if (((left[0] ^ right[0]) | (left[1] ^ right[1]) | (left[2] ^ right[2]) |
             (left[3] ^ right[3])) != 0) {
            break;
        }
    }
    while (from < size && a[from] == b[from]) {
        from++;
    }
    return from;
}

/* The bytes differ at `from`. Returns where that difference ends: before the first `gap` equal
 * bytes in a row, or after the last byte that differs. */
static inline size_t bytes_find_agreement(const uint8_t *a, const uint8_t *b, size_t from,
                                          size_t size, size_t gap) {
    size_t end = from + 1;
    for (size_t at = end; at < size && at - end < gap; at++) {
        end = a[at] != b[at] ? at + 1 : end;
    }
    return end;
}

#endif
