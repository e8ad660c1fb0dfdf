/* The inside of a cursor, for the files that make it up. A cursor's rows come from a scan, a block
 * at a time, or from a list. An index or a sort makes its list before the first run, so that
 * changes cannot bring a row round twice. */
#ifndef PAWL_DB_QUERY_CURSOR_STATE_H
#define PAWL_DB_QUERY_CURSOR_STATE_H

#include "db/query/cursor.h"
#include "db/query/partition.h"
#include "os/base/pack.h"

enum {
    MAX_LISTED_RUN_ROWS = 256,
    SHORT_RUN_ROWS = 32 /* a run with gaps and no more rows is copied by their numbers */
};

/* One term's column of the run in hand. */
typedef struct held_column {
    uint8_t *view; /* null until it is fetched */
    bool is_copy;
    bool is_written;
    /* In a block without patches: the page whose image `source` is, and its draft. The next runs of
     * the block are taken from there. */
    const db_page *source_page;
    const uint8_t *source;
    page_draft *source_draft;
    bool is_patched;    /* the copy has values that are not those of one image */
    db_page *pinned;    /* if a system's view lies in a page that is paged */
    page_image *shared; /* in which an application's view lies */
    page_draft *draft;  /* that the run's rows are written to, or null */
    bool has_before;    /* the view is no copy, and `copy` has what its values were */
    byte_buffer has;    /* of an optional column with a view: a bool for each row */
    byte_buffer copy;   /* the values; for writing, what they were, and room to compare */
} held_column;

struct pawl_cursor {
    pawl_run run;   /* first, so that a run leads back here */
    uint32_t count; /* the run's, which a failure does not zero */
    pawl_txn *txn;
    const db_query *query;
    pawl_cursor *next;
    bool is_open;
    bool locks;   /* it reads in-place data that it does not own */
    bool fetches; /* false when it only counts */
    bool fetches_early;
    bool has_row_numbers;
    bool has_sources; /* some column may have one */
    bool is_unit;     /* it takes the own rows of a parallel system's unit */
    bool is_scanning;
    bool is_seeking;       /* the list is refilled from `seek` */
    bool is_cut;           /* the limit ended the list, so rows that drop out can be replaced */
    bool reads_live;       /* stored values that have no snapshots */
    bool lacks_note;       /* the transaction notes its reads, and not all of these are noted yet */
    bool is_noted_whole;   /* as a scan, which covers every value of its columns */
    bool is_undone;        /* by a rollback to an earlier savepoint */
    uint64_t opened_after; /* the transaction's last savepoint id then */
    uint64_t rows_left;
    uint64_t batch_rows; /* how many the list was last asked to hold */

    uint64_t changes;       /* the transaction's, when the scan or the list was last right */
    size_t staged_at_start; /* spawns from here on are not visited */

    db_table *table;
    run_kind kind;
    row_selection span; /* of a scanned run */
    row_ref *listed;    /* of a listed one; else null */
    row_list list;
    size_t list_position;
    hash_map passed; /* ids that a replacement must not bring */

    table_scan scan;
    held_column columns[MAX_QUERY_TERMS];
    index_seek seek;
    const system_turn *turn; /* or null */
    block_partition partition;
    page_image *shared_ids; /* of an application's run, if its ids lie there */
    pawl_entity entities[BLOCK_ROWS];
    uint16_t row_numbers[BLOCK_ROWS]; /* of a scanned run with gaps; see run_row */
    db_query compiled;
    access_set wanted;
    saved_error failure;
};

/* ---- cursor.c: a cursor's life, and its runs ---- */

/* Gives an open cursor that has no query yet. */
pawl_status cursor_take(pawl_txn *txn, pawl_cursor **taken);
/* Gives a taken cursor its query, and lists the matches if they are not scanned run by run. */
pawl_status cursor_start(pawl_cursor *cursor, const db_query *query, cursor_scope scope);
/* Closes a cursor without writing its run back. */
void cursor_discard(pawl_cursor *cursor);
/* Keeps the first failure, and empties the run. */
void cursor_fail(pawl_cursor *cursor, pawl_status status);

/* These two take and release the commit lock, if the cursor needs it. The second also
 * returns `status`. */
static inline pawl_status cursor_lock(pawl_cursor *cursor) {
    return cursor->locks ? txn_lock(cursor->txn, &cursor->wanted) : PAWL_OK;
}

static inline pawl_status cursor_unlock(const pawl_cursor *cursor, pawl_status status) {
    if (cursor->locks) {
        mutex_unlock(&cursor->txn->world->lock);
    }
    return status;
}

/* The flags of the terms whose values the cursor reads. */
static inline uint32_t cursor_value_uses(const pawl_cursor *cursor) {
    return (cursor->fetches ? TERM_COLUMN : 0) | TERM_COMPARED |
           (cursor->query->area.kind != PAWL_ANYWHERE ? TERM_LOCATES : 0);
}

/* ---- listing.c: the list. The caller holds the commit lock if `locks` is set. ---- */

/* Tests a living row against the query, the turn and `passed`. `user` is the cursor. */
pawl_status listing_accepts(const void *user, const row_ref *ref, bool *is_accepted);
/* Lists the matches, in their order, for a query that is not scanned run by run. */
pawl_status list_matches(pawl_cursor *cursor);
/* Makes the list one run of the matches in the scan's next blocks, for as long as each has few. It
 * may list none. */
pawl_status list_sparse_blocks(pawl_cursor *cursor);

/* Ends the scan, and lists what the transaction had spawned when the cursor started. */
pawl_status list_own_spawns(pawl_cursor *cursor);
/* Lists rows afresh in place of those that dropped out of a list which the limit had cut. */
pawl_status list_replacements(pawl_cursor *cursor);

/* ---- columns.c: the columns of the run in hand ---- */

/* Whether a column is fetched as soon as its run is chosen: it needs the commit lock, which is
 * held only then, or a filter has read values that the commit must validate. */
bool column_is_early(const pawl_cursor *cursor, const query_term *term);
pawl_status columns_fetch_early(pawl_cursor *cursor);
/* Writes back what changed in copied columns, and forgets them all, and the run. */
void columns_let_go(pawl_cursor *cursor);
/* Does the same, but keeps the run in hand. */
void columns_flush(pawl_cursor *cursor);
/* Copies the values of the run in hand again, into the columns that are copies. */
pawl_status columns_refresh(pawl_cursor *cursor);
/* Forgets the columns, and frees each copy's buffer that is larger than `keep_bytes`. */
void columns_trim(pawl_cursor *cursor, size_t keep_bytes);

/* Lists the rows of a scanned run with gaps in `row_numbers`. */
void run_number_rows(pawl_cursor *cursor);

/* Call it when values that lie ahead may have changed. */
void columns_forget_sources(pawl_cursor *cursor);

/* Row `number` of the run in hand, which the transaction may have staged or destroyed since. */
row_ref run_row(pawl_cursor *cursor, uint32_t number);

/* The page of a term's column, if the run in hand was scanned and its table has that; else null. */
static inline db_page *run_page(const pawl_cursor *cursor, uint32_t term) {
    const uint32_t column = cursor->table->column_of[cursor->query->terms[term].component->number];
    return cursor->listed == NULL && column != NO_COLUMN ? &cursor->span.block->pages[column]
                                                         : NULL;
}

/* ---- gather.c: columns that are copied row by row ---- */

/* Copies a term's values for the run in hand, with zeroes for the rows that lack it. For an
 * optional term it also fills `has`. */
pawl_status column_gather(pawl_cursor *cursor, uint32_t term, uint8_t *to);

/* Gives an optional term's `has` its room. `is_whole` says whether its page has every row enabled,
 * and then `has` is filled too. `page` may be null. */
pawl_status column_prepare_optional(pawl_cursor *cursor, uint32_t term, const db_page *page,
                                    bool *is_whole);

/* Whether a run may write Transient values in their page. Indexes and text need each write looked
 * at. */
static inline bool may_write_in_page(const schema_component *component) {
    return !is_stored(component) && component->index_count == 0 && !component->has_text;
}

void column_forget(held_column *held);

/* Copies the selected values of a page's bytes into a dense array. The selection has gaps. */
static inline bool run_is_short(const pawl_cursor *cursor) {
    return cursor->span.count <= SHORT_RUN_ROWS;
}

SPECIALISED void gather_rows(uint8_t *dense, const uint8_t *bytes, size_t size,
                             const uint16_t *numbers, uint32_t count) {
    for (size_t i = 0; i < count; i++) {
        bytes_copy(dense + i * size, bytes + numbers[i] * size, size);
    }
}

/* Copies the run's values from a page's bytes into a dense array. The run was scanned, and has
 * gaps. */
static inline void run_pack(const pawl_cursor *cursor, uint8_t *dense, const uint8_t *bytes,
                            size_t size) {
    const row_selection *rows = &cursor->span;
    if (!run_is_short(cursor)) {
        const uint32_t first = rows->first / CLUSTER_ROWS;
        (void)pack_rows(dense, bytes + (size_t)first * CLUSTER_ROWS * size, size,
                        rows->bits + first, (rows->end - 1) / CLUSTER_ROWS + 1 - first);
    } else if (size == sizeof(uint64_t)) {
        gather_rows(dense, bytes, sizeof(uint64_t), cursor->row_numbers, rows->count);
    } else if (size == sizeof(uint32_t)) {
        gather_rows(dense, bytes, sizeof(uint32_t), cursor->row_numbers, rows->count);
    } else {
        gather_rows(dense, bytes, size, cursor->row_numbers, rows->count);
    }
}

#endif
