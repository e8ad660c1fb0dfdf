/* The heap's dealings with the log and the store: clearing the large slots that were freed, and
 * keeping contents within a page budget.
 *
 * A blob's `stored_at` says how far the store must come to have it, as a page's does; see pager.h.
 * While the heap takes more than its share of the budget, it pages out the blobs that the store
 * has. Those are read back for the one transaction that asks, and never kept. Keys always stay.
 *
 * The caller holds the commit lock, except for heap_read_back. */
#ifndef PAWL_DB_STORAGE_HEAP_PAGER_H
#define PAWL_DB_STORAGE_HEAP_PAGER_H

#include "db/heap/heap.h"
#include "db/storage/garbage.h"
#include "os/base/buffer.h"

#define NEVER_PAGED_OUT UINT64_MAX

typedef struct heap_pager {
    byte_buffer freed;    /* large slots that wait for a seal to clear them */
    size_t cleared_count; /* of those, how many the seal in progress has room for */
    spare_list retired;   /* batches of blobs that no reader can reach any more */
    /* The sweep over the slots. There is one for each checkpoint. */
    bool is_sweeping;
    bool has_asked; /* for the next checkpoint */
    uint32_t size_class;
    size_t chunk;
    uint64_t swept_at;
    uint64_t floor_bytes; /* what stayed after the last one */
} heap_pager;

/* An edition that is to go once no snapshot sees it. */
typedef struct contents_drop {
    uint64_t weight; /* first, for version_weight */
    uint64_t place;
    uint64_t size;
    heap_blob *successor; /* in the same slot, or null */
} contents_drop;

struct db_storage;

void heap_drop(struct db_storage *storage, const contents_drop *drop);

/* Returns the size of the records that heap_put_clearings will write, which frees their slots. */
size_t heap_prepare_clearings(struct db_storage *storage);
uint8_t *heap_put_clearings(struct db_storage *storage, uint8_t *at);

/* Reads a slot from the store. A patch may have overtaken it, unless heap_find gives null
 * afterwards. */
pawl_status heap_read_back(struct db_storage *storage, uint64_t place, uint8_t *bytes, size_t size);

/* Pages out some blobs, or asks for a checkpoint, if the heap is over its share of a budget. */
void heap_page_out(struct db_storage *storage);

/* Releases the blobs that were paged out, once garbage_collect has let them go. */
void heap_release_retired(struct db_storage *storage);

#endif
