/* Memory for pages, and memory that readers may still be looking at. Under the database's mutex. */
#ifndef PAWL_DB_POOL_H
#define PAWL_DB_POOL_H

#include "os/memory.h"

#include <stdatomic.h>

struct spare_list;

/* The start of any allocation that lock-free readers reach. They never read this part. */
typedef struct garbage {
    struct garbage *next;
    struct spare_list *home; /* where it goes back to; null for the allocator */
    uint64_t tsn;
    size_t bytes;
} garbage;

/* Allocations of one size that wait to be used again. */
typedef struct spare_list {
    garbage *first;
    size_t count;
    size_t limit; /* more go back to the allocator */
} spare_list;

/* What was unlinked, in order. A reader could have reached it only if its snapshot is no newer than
 * the last commit at that time. */
typedef struct garbage_queue {
    const os_table *os;
    const _Atomic uint64_t *tsn;
    garbage *first;
    garbage *last;
    uint64_t bytes;
} garbage_queue;

static inline void *spare_take(spare_list *spares) {
    garbage *item = spares->first;
    if (item != NULL) {
        spares->first = item->next;
        spares->count--;
    }
    return item;
}

static inline void spare_put(spare_list *spares, garbage *item) {
    item->next = spares->first;
    spares->first = item;
    spares->count++;
}

void spare_release_all(spare_list *spares, const os_table *os);

void garbage_retire(garbage_queue *queue, garbage *item, size_t bytes, spare_list *home);
/* Frees what was unlinked before `oldest_snapshot` was taken. */
void garbage_collect(garbage_queue *queue, uint64_t oldest_snapshot);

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
