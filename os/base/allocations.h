#ifndef PAWL_OS_BASE_ALLOCATIONS_H
#define PAWL_OS_BASE_ALLOCATIONS_H

/* Allocations that are freed together. A zeroed list is empty. */

#include "os/base/memory.h"

typedef struct allocation {
    struct allocation *older;
    max_align_t data[];
} allocation;

typedef struct allocation_list {
    allocation *newest;
} allocation_list;

/* Returns zeroed memory, or null when memory runs out. */
static inline void *allocations_add(allocation_list *list, const os_table *os, size_t size) {
    allocation *added = memory_zeroed(os, sizeof *added + size);
    if (added == NULL) {
        return NULL;
    }
    added->older = list->newest;
    list->newest = added;
    return added->data;
}

static inline void allocations_release(allocation_list *list, const os_table *os) {
    while (list->newest != NULL) {
        allocation *released = list->newest;
        list->newest = released->older;
        memory_release(os, released);
    }
}

#endif
