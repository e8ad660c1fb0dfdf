/* A draft: a system's own copy of a page that it writes. The system's commit publishes the copy,
 * and its failure drops it.
 *
 * After the commit, the draft goes to the log as an attachment, which codes `after` against
 * `before`. The log's thread then brings `before` up to date and leaves it with the page as
 * its spare. So the next draft of a page that is written in every tick costs the tick no copy
 * and no allocation.
 *
 * 1. `before` is the page as the system saw it when the draft was opened. The draft's reference
 *    keeps it from changing.
 * 2. `after` equals `before` in the first `rows` rows, apart from those in `touched`. That holds
 *    for the clusters in `filled`, and for all once the commit has begun.
 * 3. A page has one draft at most, because one system at a time has access to write it.
 * 4. A spare has no `before`. Its `after` equals the page's latest image if their
 *    editions are equal.
 * 5. A page with a draft, a spare or a page version is warm, and is in the storage's list. */
#ifndef PAWL_DB_STORAGE_DRAFT_H
#define PAWL_DB_STORAGE_DRAFT_H

#include "db/storage/images.h"
#include "wal/attachment.h"

typedef struct page_draft {
    _Alignas(CACHE_LINE_BYTES) wal_attachment attachment; /* first, so that it leads back here */
    db_page *page;
    page_image *before;      /* in the log, null if every touched row counts as changed */
    page_image *after;       /* null until the system asks to write */
    struct page_draft *next; /* among its transaction's */
    uint64_t edition;
    uint32_t rows;
    _Atomic uint32_t filled;
    bool has_records;     /* row records in the log have put some of its bytes there */
    bool is_prefilled;    /* `after` came as a spare that was up to date */
    uint32_t coded_bytes; /* how far the log has come in it */
    /* For a page of positions under a parallel system: the rows' cells when it was opened. */
    uint64_t *cells;
    uint64_t touched[BLOCK_CLUSTERS]; /* the rows that may have been written */
    uint64_t strays[BLOCK_CLUSTERS];  /* of positions: those that have left their cells */
    uint64_t merged[BLOCK_CLUSTERS];  /* at the commit: those taken over from side-transactions */
} page_draft;

/* Gives the page a draft of `before`, and takes over a reference to that. `edition` is the page's
 * if `before` is its latest image, and otherwise 0. A paged page must be held, and is pinned. */
pawl_status page_draft_open(db_storage *storage, db_page *page, page_image *before,
                            uint64_t edition, page_draft **opened);

/* Makes sure that the draft has memory for `after`. */
pawl_status draft_allocate(page_draft *draft);

/* Gives both images of a filled draft the room that its block has by now. The caller holds the
 * commit lock. */
pawl_status draft_make_room(page_draft *draft);

/* Fills some clusters of `after`, a bit for each. Threads may fill different ones at once. */
void draft_fill(page_draft *draft, uint32_t clusters);

/* The bytes that a system sees of the cluster with this row. */
static inline uint8_t *draft_bytes(const page_draft *draft, uint32_t row) {
    const uint32_t filled = atomic_load_explicit(&draft->filled, memory_order_relaxed);
    return (filled >> row / CLUSTER_ROWS & 1) != 0 ? draft->after->bytes : draft->before->bytes;
}

/* These three look only at touched rows, which are always in filled clusters. */

bool draft_has_changed(const page_draft *draft, uint32_t row);
bool draft_has_changes(const page_draft *draft);
/* Leaves in `touched` only the rows that have changed. */
void draft_narrow(page_draft *draft);

/* Takes the draft from its page, and unpins that. */
void page_draft_close(page_draft *draft);

/* Keeps a closed draft that has no `before` as its page's spare, or frees it. `edition` is that of
 * the image that `after` equals, or 0. Any thread may call it. */
void draft_make_spare(page_draft *draft, uint64_t edition);

/* Frees a closed draft, and releases its images. `draft` may be null. */
void draft_free(page_draft *draft);

/* Frees the spares of the pages that have had no draft since the last call, or with `all` of every
 * page. The caller holds the commit lock, and no system is running. */
void drafts_sweep(db_storage *storage, bool all);

#endif
