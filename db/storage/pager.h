/* Keeps the pages of stored components within a budget, by dropping those that the store has too.
 *
 * 1. A transaction touches a page's bytes only while it holds the page. It holds one at a time, by
 *    naming it in its slot and then seeing that it is resident; the pager clears `is_resident` and
 *    then looks at the slots. So one of them always sees the other.
 * 2. A held page can be kept for longer. It is not dropped while it is pinned, has versions, is
 *    dirty, or has been written since the last checkpoint.
 * 3. New pages wait in a short queue, and only those that a second transaction asks for join the
 *    long one. So a scan displaces nothing but itself. */
#ifndef PAWL_DB_STORAGE_PAGER_H
#define PAWL_DB_STORAGE_PAGER_H

#include "db/mvcc/snapshots.h"
#include "db/storage/table.h"

/* How far the store has come: 0, and from the log's end at open on, 1 + the bytes appended. */
enum { STORED_AT_OPEN = 1 };

typedef struct page_queue {
    db_page *first;
    db_page *last;
    uint64_t bytes;
    uint64_t count;
} page_queue;

typedef struct db_pager {
    uint64_t budget_bytes; /* 0: no page is paged */
    _Atomic uint64_t stored;
    atomic_bool is_congested; /* writers should wait for a checkpoint */

    os_mutex mutex; /* guards all below, and is taken after the database's */
    page_queue trial;
    page_queue proven;
    uint64_t floor_bytes; /* what the last checkpoint could not bring down, or the budget */
    /* The same for one that a writer waited for. Others leave what is not yet in the log's file. */
    uint64_t firm_floor_bytes;
    bool has_asked; /* for a checkpoint */
    uint64_t dropped_bytes;
    uint64_t pages_read;
    uint64_t pages_dropped;
} db_pager;

void pager_open(db_pager *pager, uint64_t budget_bytes);
void pager_close(pawl_db *db);

/* Holds a page that is paged, and reads it back if need be. */
pawl_status pager_hold(pawl_db *db, snapshot_entry *entry, db_page *wanted);

/* Gives a page memory, which the loader fills. It stays until the first checkpoint. */
pawl_status pager_adopt(pawl_db *db, db_page *loaded);

/* Keeps a held page until the store has what the log is given next. Under the database's mutex. */
void pager_note_write(const pawl_db *db, db_page *written);

/* For the checkpointer. */
void pager_note_checkpoint(pawl_db *db, uint64_t stored);

/* Waits for a checkpoint if written pages are far over the budget. Call it with no lock held. */
void pager_wait_for_room(pawl_db *db);

void pager_measure(db_pager *pager, pawl_db_stats *stats);

#endif
