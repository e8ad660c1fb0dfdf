/* Delays the freeing of memory that lock-free readers may still be looking at, and keeps some of it
 * for reuse. The caller of each function holds the commit lock, unless it is closing the database.
 *
 * 1. The queue is in the order of its items' TSNs.
 * 2. An item is freed only when every open snapshot is newer than its TSN. */
#ifndef PAWL_DB_STORAGE_GARBAGE_H
#define PAWL_DB_STORAGE_GARBAGE_H

#include "os/base/memory.h"
#include "os/base/slab.h"
#include "os/thread.h"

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
    const _Atomic uint64_t *tsn; /* the last commit's */
    const os_mutex *lock; /* the commit lock, for the assertions of all that share this queue */
    garbage *first;
    garbage *last;
    uint64_t bytes;
} garbage_queue;

/* Returns a spare allocation, or null if there is none. */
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

/* Queues an allocation that new readers can no longer reach. It will go to `home` if that has
 * room, and otherwise, or if `home` is null, to the allocator. */
void garbage_retire(garbage_queue *queue, garbage *item, size_t bytes, spare_list *home);
/* Frees what was unlinked before `oldest_snapshot` was taken. */
void garbage_collect(garbage_queue *queue, uint64_t oldest_snapshot);

/* Asserts that the queue is in the order of its TSNs, and that its total is right. */
void garbage_check_invariants(const garbage_queue *queue);

#endif
