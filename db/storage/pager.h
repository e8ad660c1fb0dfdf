/* Keeps the pages of stored components within a budget, by dropping those that the store has too.
 *
 * 1. A transaction touches a page's bytes only while it holds the page, and it holds one at a
 *    time. It names the page in its page_holder and then sees that it is resident; the pager
 *    clears `is_resident` and then looks at the holders. So one of them always sees the other.
 * 2. A page is not dropped while it is held or pinned, has versions, is dirty, or has been
 *    written since the last checkpoint. Only a thread that holds a page gives it one of the
 *    other reasons.
 * 3. Each resident page is in one of two queues. New pages wait in the short `trial` queue, and
 *    only those that a second transaction asks for join `proven`. So a scan displaces nothing
 *    but itself. */
#ifndef PAWL_DB_STORAGE_PAGER_H
#define PAWL_DB_STORAGE_PAGER_H

#include "db/storage/table.h"

/* The pager measures progress in bytes of the log. 0 is anything before the log's end at open. That
 * end is STORED_AT_OPEN, and each byte that is appended adds one. The records that the log's coder
 * makes of attachments add nothing: they are in the store once the append that carried them is. */
enum { STORED_AT_OPEN = 1 };

/* The store, as the pager needs it. recovery/ fills this in. */
typedef struct page_source {
    void *context;
    /* Reads bytes that have not changed since the last checkpoint. Under the pager's mutex. */
    pawl_status (*read)(void *context, uint32_t stream, uint64_t offset, uint8_t *bytes,
                        size_t size);
    /* Asks for a checkpoint of all that is sealed, and perhaps waits for it. A failure stops the
     * log, which is how writers learn of it. */
    void (*checkpoint)(void *context, bool waits);
} page_source;

/* Names the page that one transaction holds. */
typedef struct page_holder {
    _Atomic(const db_page *) held;
    struct page_holder *next;
    uint16_t user; /* changes with each transaction, so that the pager can count a page's users */
} page_holder;

typedef struct page_queue {
    db_page *first;
    db_page *last;
    uint64_t bytes;
    uint64_t count;
} page_queue;

typedef struct db_pager {
    page_source source;
    uint64_t budget_bytes;   /* 0: no page is paged */
    _Atomic uint64_t stored; /* how far the store has come */
    _Atomic(page_holder *) holders;
    atomic_bool is_congested; /* writers should wait for a checkpoint */

    os_mutex mutex; /* guards all below, and is taken after the commit lock */
    page_queue trial;
    page_queue proven;
    uint64_t floor_bytes; /* what was resident after the last checkpoint, and at least the budget */
    /* The same after the last checkpoint that a writer waited for. Only such a one is sure to take
     * in all that was sealed. */
    uint64_t firm_floor_bytes;
    bool has_asked; /* for a checkpoint */
    uint64_t dropped_bytes;
    uint64_t pages_read;
    uint64_t pages_dropped;
} db_pager;

void pager_open(db_pager *pager, uint64_t budget_bytes);
void pager_close(db_pager *pager);

/* Makes a zeroed holder known. It must stay valid for as long as the pager may drop a page. */
void pager_add_holder(db_pager *pager, page_holder *holder);

/* Holds a page that is paged, in place of the holder's last one, and reads it back if need be. */
pawl_status pager_hold(db_pager *pager, page_holder *holder, db_page *page);

static inline void pager_let_go(page_holder *holder) {
    atomic_store_explicit(&holder->held, NULL, memory_order_release);
}

/* Gives a page memory, which the loader fills. The page stays until the first checkpoint. */
pawl_status pager_adopt(db_pager *pager, db_page *page);

/* Keeps a resident page until the store has the next bytes of the log, which has `appended_bytes`
 * so far. The caller holds the commit lock. */
void pager_note_write(db_page *page, uint64_t appended_bytes);

/* Tells the pager how far a checkpoint has brought the store, and drops what that allows. */
void pager_note_checkpoint(db_pager *pager, uint64_t stored);

/* Waits for a checkpoint if written pages are far over the budget. The caller holds no lock. */
void pager_wait_for_room(db_pager *pager);

void pager_measure(db_pager *pager, pawl_db_stats *stats);

/* Asserts that the queues hold resident pages, and that their totals are right. */
void pager_check_invariants(db_pager *pager);

#endif
