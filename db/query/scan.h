/* Finds a query's runs of adjacent rows, block by block. */
#ifndef PAWL_DB_QUERY_SCAN_H
#define PAWL_DB_QUERY_SCAN_H

#include "db/query/match.h"

typedef struct table_scan {
    const db_query *query;
    pawl_txn *txn;
    const uint8_t *watchers; /* by archetype: keep only the rows that this watcher has not seen */
    uint32_t next_archetype;
    uint32_t end_archetype;

    db_table *table;
    uint64_t enabled_columns; /* which must be so */
    uint64_t disabled_columns;
    uint32_t slot; /* the next to look at */
    uint32_t end_slot;

    db_block *block;
    uint32_t selected_clusters; /* a bit for each word below that is up to date */
    uint64_t selected[BLOCK_CLUSTERS];
} table_scan;

typedef struct row_span {
    db_block *block;
    uint32_t first;
    uint32_t count;
} row_span;

/* A null `range` means everything. */
void scan_open(table_scan *scan, const db_query *query, pawl_txn *txn, const cluster_range *range,
               const uint8_t *watchers);

/* Whether a slot is left. If so, `table` is then the one that has it. */
bool scan_has_more(table_scan *scan);

/* Finds the next span, in the rest of one block, so the span may be empty. scan_has_more must have
 * returned true, and the write set's clusters must be mapped. */
pawl_status scan_step(table_scan *scan, uint64_t max_rows, row_span *span);

/* For a caller that takes whole blocks, in place of scan_step. Makes `block` the one with the next
 * slot, and sets `words` to the rows from there to the end of the block or the range. */
void scan_enter_block(table_scan *scan, uint64_t *words);
/* Keeps those of the block's rows that match. */
pawl_status scan_select(table_scan *scan, uint64_t *words);

static inline void scan_leave_block(table_scan *scan) {
    scan->slot = (scan->block->number + 1) * BLOCK_ROWS;
}

/* Call it when rows that lie ahead may have changed. */
static inline void scan_forget(table_scan *scan) {
    scan->selected_clusters = 0;
}

/* Gives the last `count` rows of the latest span back. */
static inline void scan_rewind(table_scan *scan, uint32_t count) {
    scan->slot -= count;
}

#endif
