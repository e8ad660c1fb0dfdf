/* A query in progress. Its rows come from a scan, as spans of pages; or from a list, as copies. An
 * index or a sort makes a list before the first run, so changes cannot bring a row round twice. */
#ifndef PAWL_DB_QUERY_CURSOR_H
#define PAWL_DB_QUERY_CURSOR_H

#include "db/query/partition.h"

enum { MAX_LISTED_RUN_ROWS = 256 };

/* One term's column of the run in hand. */
typedef struct held_column {
    uint8_t *view; /* null until it is fetched */
    bool is_copy;
    bool is_written;
    db_page *pinned;  /* if the view lies in a page that is paged */
    byte_buffer copy; /* the values; for writing, followed by what they were */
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
    bool packs;
    bool is_scanning;
    bool is_seeking; /* the list is refilled from `seek` */
    bool is_cut;     /* the limit ended the list, so rows that drop out can be replaced */
    uint64_t rows_left;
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
    const row_picker *picker;
    block_partition picking;
    pawl_entity entities[BLOCK_ROWS];
    db_query compiled;
    access_set wanted;
    saved_error failure;
};

/* How the runtime narrows a system's query. */
typedef struct cursor_scope {
    const cluster_range *range; /* a parallel chunk's own rows, or null */
    const uint8_t *watchers;    /* see scan */
    bool packs;                 /* short spans are gathered into longer runs, out of order */
    const row_picker *picker;   /* or null */
} cursor_scope;

/* For a system's own query, whose rights the system has. `query` must outlive the cursor. */
pawl_status cursor_open(pawl_txn *txn, const db_query *query, cursor_scope scope,
                        pawl_cursor **cursor);
pawl_run *cursor_next(pawl_cursor *cursor);
pawl_status cursor_close(pawl_cursor *cursor);
/* Closes it without letting its run go. */
void cursor_discard(pawl_cursor *cursor);
void cursor_free_spares(pawl_txn *txn);

/* Keeps the first failure, and empties the run. */
void cursor_fail(pawl_cursor *cursor, pawl_status status);

/* Whether a column is fetched as soon as its run is chosen: it needs the mutex, which is held only
 * then, or a filter has read values that the commit must know of. */
bool column_is_early(const pawl_txn *txn, const query_term *term);
pawl_status columns_fetch_early(pawl_cursor *cursor);
/* Writes back what changed in copied columns, and forgets them all. */
void columns_let_go(pawl_cursor *cursor);
void columns_trim(pawl_cursor *cursor, size_t keep_bytes);

#endif
