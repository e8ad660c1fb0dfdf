/* Allocation through the table. Every function returns null when memory runs out. */
#ifndef PAWL_OS_BASE_MEMORY_H
#define PAWL_OS_BASE_MEMORY_H

#include "os/base/bits.h"
#include "os/base/bytes.h"
#include "os/base/error.h"
#include "os/base/os.h"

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

/* Zeroed memory for a large array, on huge pages where it is large enough. Release it with the same
 * size. */
void *memory_allocate_large(const os_table *os, size_t size);
void memory_release_large(const os_table *os, void *memory, size_t size);

#endif
