/* The slab pool: an allocator for items of one size, which are given back in reverse order or all
 * at once. One thread at a time uses a pool, and a zeroed one is empty.
 *
 * Items are cut in order from slabs, and each new slab is about as large as all before it, up to 8
 * MiB. So a large column is contiguous and on huge pages, while a small one stays small. Every call
 * on one pool passes the same `item_bytes`.
 *
 * 1. `total_bytes` is the size of all slabs.
 * 2. Items are cut only from the newest slab. Its last `left_bytes` are free, and start at `next`.
 * 3. A pool without slabs is all zeroes. */
#ifndef PAWL_OS_BASE_SLAB_H
#define PAWL_OS_BASE_SLAB_H

#include "os/base/memory.h"

typedef struct slab_pool {
    struct slab *slabs; /* the newest first */
    uint8_t *next;
    size_t left_bytes;
    size_t total_bytes;
} slab_pool;

/* Returns an item that is aligned to a cache line, or null if memory runs out. The item is zeroed,
 * unless its memory was taken and given back before. */
void *slab_take(slab_pool *pool, const os_table *os, size_t item_bytes);
/* Gives back the newest item that is still taken. Frees its slab if that leaves the slab empty. */
void slab_give_back(slab_pool *pool, const os_table *os, size_t item_bytes);
/* Frees every item, and leaves the pool empty. */
void slab_release_all(slab_pool *pool, const os_table *os);

/* Returns the size of the slabs, less the free end of the newest. */
static inline size_t slab_used_bytes(const slab_pool *pool) {
    return pool->total_bytes - pool->left_bytes;
}

/* Asserts invariants 1 to 3. */
void slab_check_invariants(const slab_pool *pool);

/* A hint that an item which was taken holds nothing that matters, so that its memory can go. */
void slab_discard(const slab_pool *pool, const os_table *os, void *item, size_t item_bytes);

#endif
