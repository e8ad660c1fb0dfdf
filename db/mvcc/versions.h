/* Row versions: what commits have changed and some open snapshot may not see yet.
 *
 * Versions are born in TSN order and folded into their pages in TSN order, so they live in one
 * queue of chunks, with no allocation of their own. Work that must wait for the same moment,
 * dropping an old index entry, waits in the same queue. All changes happen under the commit lock.
 *
 * 1. A row's versions of one page form a chain, newest first. A snapshot sees the first that is
 *    not newer than itself, and otherwise the page.
 * 2. A version is folded only when every snapshot sees it, and unlinked only after that. So a
 *    reader that finds no version for a row may read the row in the page, and it will not
 *    change.
 * 3. A page's heads go to another page as soon as they are empty. A reader that finds another
 *    page's version there therefore knows that its own row has none. */
#ifndef PAWL_DB_MVCC_VERSIONS_H
#define PAWL_DB_MVCC_VERSIONS_H

#include "db/storage/table.h"

typedef enum version_kind {
    VERSION_VALUE,     /* of a Versioned component */
    VERSION_STAMP,     /* a commit wrote a SingleVersion value: for conflicts, and without data */
    VERSION_STATE,     /* a row_state; one of spawns may stand for several adjacent rows */
    VERSION_DROP_LIVE, /* an index_drop with the key of the row's live value; in no chain */
    VERSION_DROP_KEY,  /* an index_drop; the kinds from here on do not need their page either */
    VERSION_DROP_LOCATION, /* an entry of the table's grid */
    VERSION_DROP_CONTENTS, /* a contents_drop of db/storage/heap_pager.h */
    VERSION_PAGE /* stands for a page version of db/storage/images.h, and holds its size */
} version_kind;

typedef struct row_version {
    uint64_t tsn;
    db_page *page;
    _Atomic(struct row_version *) older;
    struct row_version *newer;
    uint32_t bytes; /* with this header */
    uint16_t row;
    uint8_t rows; /* from `row` on, all in one cluster; with more than one, `newer` is not kept */
    uint8_t kind;
    uint64_t data[];
} row_version;

typedef struct row_state {
    uint64_t enabled; /* by column */
    uint64_t changed; /* what this commit enabled or disabled; all for a spawn or destroy */
    bool live;
    bool moved; /* the row came from `other_slot` if it lives, and went there if not */
    uint32_t other_slot;
} row_state;

typedef struct index_drop {
    uint64_t index;
    uint64_t entry[];
} index_drop;

typedef struct version_heads {
    garbage garbage;
    uint32_t count;
    _Atomic uint64_t rows[BLOCK_CLUSTERS]; /* those with a chain */
    _Atomic(row_version *) newest[BLOCK_ROWS];
} version_heads;

typedef struct version_chunk {
    garbage garbage;
    struct version_chunk *next;
    size_t capacity;
    size_t used;
    _Alignas(uint64_t) uint8_t data[];
} version_chunk;

typedef struct version_position {
    version_chunk *chunk;
    size_t offset;
} version_position;

typedef struct version_queue {
    garbage_queue *garbage;
    version_position oldest;
    version_position unlinked; /* those from here on belong to the commit in progress */
    version_chunk *last;
    /* So many of the oldest, up to `unretired`, have been passed with versions_pass. */
    uint64_t passed_count;
    uint64_t passed_bytes;
    version_position unretired;
    uint64_t linked_bytes; /* of the versions alone */
    uint64_t bytes;        /* of the linked ones, and their heads */
    spare_list spare_chunks;
    spare_list spare_heads;
} version_queue;

pawl_status versions_open(version_queue *queue, garbage_queue *unlinked);
/* Every version must have been folded, and the garbage collected. */
void versions_close(version_queue *queue);

/* Adds a version that no reader can reach yet, for the caller to fill. Null when
 * memory runs out. */
row_version *versions_add(version_queue *queue, version_kind kind, uint64_t tsn, db_page *page,
                          uint32_t row, size_t data_bytes);
/* Makes the added versions reachable by readers, and returns their bytes. */
uint64_t versions_link(version_queue *queue);
/* Takes back the versions that were added and not linked. */
void versions_discard(version_queue *queue);

/* The oldest linked version, or null. */
row_version *versions_oldest(version_queue *queue);
/* Unlinks the oldest version, once it has been folded. */
void versions_pop(version_queue *queue, row_version *oldest);

/* The oldest linked version that has not been passed, or null. */
const row_version *versions_next_to_pass(version_queue *queue);

/* Passes that version. Only the reclaimer knows what that means. */
void versions_pass(version_queue *queue, const row_version *next);

/* The row's newest version in this page, or null. This and the rest take no lock. */
static inline const row_version *version_newest(const db_page *page, uint32_t row) {
    const version_heads *heads = atomic_load_explicit(&page->heads, memory_order_acquire);
    const row_version *newest =
        heads != NULL ? atomic_load_explicit(&heads->newest[row], memory_order_acquire) : NULL;
    return newest != NULL && newest->page == page ? newest : NULL;
}

static inline void version_prefetch(const db_page *page, uint32_t row) {
    const version_heads *heads = atomic_load_explicit(&page->heads, memory_order_acquire);
    if (heads != NULL) {
        __builtin_prefetch(atomic_load_explicit(&heads->newest[row], memory_order_relaxed));
    }
}

static inline const row_version *version_older(const row_version *newer) {
    return atomic_load_explicit(&newer->older, memory_order_acquire);
}

/* The version of the row that a snapshot sees, or null if it sees the page. */
static inline const row_version *version_visible(const db_page *page, uint32_t row,
                                                 uint64_t snapshot) {
    const row_version *found = version_newest(page, row);
    while (found != NULL && found->tsn > snapshot) {
        found = version_older(found);
    }
    return found;
}

/* A bit for each row of the cluster that has versions, and perhaps for some that have none. */
static inline uint64_t versioned_rows(const db_page *page, uint32_t cluster) {
    const version_heads *heads = atomic_load_explicit(&page->heads, memory_order_acquire);
    return heads != NULL ? atomic_load_explicit(&heads->rows[cluster], memory_order_acquire) : 0;
}

static inline bool page_has_versions(const db_page *page) {
    return atomic_load_explicit(&page->heads, memory_order_acquire) != NULL;
}

/* The rows that a version stands for, as bits of its cluster. */
static inline uint64_t version_rows(const row_version *version) {
    return low_bits(version->rows) << version->row % CLUSTER_ROWS;
}

static inline const row_state *version_state(const row_version *version) {
    return (const row_state *)version->data;
}

/* Asserts that the queue and the chains are in the order of their TSNs, and that every version is
 * linked. No commit may be in progress. */
void versions_check_invariants(const version_queue *queue);

/* The memory that a version holds back. */
static inline uint64_t version_weight(const row_version *version) {
    return version->bytes +
           (UNLIKELY(version->kind >= VERSION_DROP_CONTENTS) ? version->data[0] : 0);
}

#endif
