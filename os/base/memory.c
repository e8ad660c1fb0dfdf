/* Zeroed, growing and large allocations. */
#include "os/base/memory.h"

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
    ASSERT(element_size > 0);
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

/* An allocation of this size or more gets its own mapping, whose untouched pages cost nothing. */
enum { MAPPED_BYTES = 64 << 10 };

static size_t mapped_size(size_t size) {
    return round_up(size, size >= OS_HUGE_PAGE_BYTES ? OS_HUGE_PAGE_BYTES : MAPPED_BYTES);
}

void *memory_allocate_large(const os_table *os, size_t size) {
    return size < MAPPED_BYTES ? memory_zeroed(os, size) : os->map(os, mapped_size(size), false);
}

void memory_release_large(const os_table *os, void *memory, size_t size) {
    if (size < MAPPED_BYTES) {
        memory_release(os, memory);
    } else {
        os->unmap(os, memory, mapped_size(size), false);
    }
}
