/* Allocation through an os_table. A function that returns a pointer returns null when memory runs
 * out, and leaves it to the caller to set the thread's message. */
#ifndef PAWL_OS_BASE_MEMORY_H
#define PAWL_OS_BASE_MEMORY_H

#include "os/base/bits.h"
#include "os/base/bytes.h"
#include "os/base/error.h"
#include "os/base/os.h"

static inline void *memory_allocate(const os_table *os, size_t size) {
    return os->allocate(os, size, _Alignof(max_align_t));
}

/* Frees memory from any function here but memory_allocate_large. Ignores null. */
static inline void memory_release(const os_table *os, void *memory) {
    if (memory != NULL) {
        os->release(os, memory);
    }
}

/* Returns zeroed memory that is aligned to a cache line. */
void *memory_zeroed(const os_table *os, size_t size);

char *memory_copy_text(const os_table *os, const char *text);

/* Reallocates the array whose pointer is at `array_pointer` to hold at least `needed` elements, and
 * updates `*capacity`. The old elements are kept, and the new ones are not initialised. On failure
 * the array is unchanged, and the thread's message is set. */
pawl_status memory_grow(const os_table *os, void *array_pointer, size_t *capacity, size_t needed,
                        size_t element_size);

/* Calls memory_grow if `needed` is over `capacity`. Evaluates its arguments more than once. */
#define MEMORY_RESERVE(os, array, capacity, needed) \
    ((needed) <= (capacity)                         \
         ? PAWL_OK                                  \
         : memory_grow(os, (void *)&(array), &(capacity), needed, sizeof(__typeof__(*(array)))))

/* Returns zeroed memory for an array that may be large, on huge pages if it is large enough. Free
 * it with memory_release_large and the same size. */
void *memory_allocate_large(const os_table *os, size_t size);
void memory_release_large(const os_table *os, void *memory, size_t size);

#endif
