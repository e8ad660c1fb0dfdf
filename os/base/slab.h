/* An allocator for items of one size, which are given back in the reverse order or all at once. */
#ifndef PAWL_OS_BASE_SLAB_H
#define PAWL_OS_BASE_SLAB_H

#include "os/base/memory.h"

/* Items of one size, cut in order from slabs that double, so that a large column is contiguous and
 * on huge pages while a small one stays small. */
typedef struct slab_pool {
    struct slab *slabs;
    uint8_t *next;
    size_t left_bytes;
    size_t total_bytes;
} slab_pool;

/* Aligned to a cache line, and zeroed unless it was given back. Null when memory runs out. */
void *slab_take(slab_pool *pool, const os_table *os, size_t item_bytes);
/* Gives back the last item that was taken. */
void slab_give_back(slab_pool *pool, const os_table *os, size_t item_bytes);
void slab_release_all(slab_pool *pool, const os_table *os);

static inline size_t slab_used_bytes(const slab_pool *pool) {
    return pool->total_bytes - pool->left_bytes;
}

#endif
