/* Finds a query's rows, block by block. A stretch of adjacent rows can be handed out as it lies.
 * The rows of a block with many gaps are given at once, and their columns are then packed into
 * copies. */
#ifndef PAWL_DB_QUERY_SCAN_H
#define PAWL_DB_QUERY_SCAN_H

#include "db/query/match.h"

typedef struct table_scan {
    const db_query *query;
    pawl_txn *txn;
    const uint8_t *watchers;   /* by archetype: keep only the rows that this watcher has not seen */
    const query_filter *bound; /* or null: rows that fail it may be left out */
    uint64_t row_cost;         /* see scan_should_pack */
    const db_table *needed_side; /* of an attachable component that a match must have; or null */
    bool needs_only_side; /* it must be enabled, and no other attachable one or watcher has a say */
    uint32_t next_archetype;

    db_table *table;
    uint64_t enabled_columns; /* which must be so */
    uint64_t disabled_columns;
    uint32_t slot; /* the next to look at */
    uint32_t end_slot;

    db_block *block;
    uint32_t selected_clusters; /* a bit for each word below that is up to date */
    bool goes_by_stretches;     /* for the rest of the block */
    uint64_t selected[BLOCK_CLUSTERS];
    uint64_t packed[BLOCK_CLUSTERS]; /* the rows of the last step, if they have gaps */
} table_scan;

/* A null `range` means everything. */
void scan_open(table_scan *scan, const db_query *query, pawl_txn *txn, const cluster_range *range,
               const uint8_t *watchers);

/* Whether a slot is left. If so, `table` is then the one that has it. */
bool scan_has_more(table_scan *scan);

/* The same, without leaving `table`. Both pass over the blocks that have no carriers' bits. When a
 * block loses those depends on other snapshots, so nothing may follow from where they stop: call
 * them only right before the slot is looked at. */
bool scan_has_more_in_table(table_scan *scan);

/* Finds the next rows, in the rest of one block, so there may be none. They are adjacent unless
 * `max_rows` allows a whole block. scan_has_more must have returned true, and the write set's
 * clusters must be mapped. */
pawl_status scan_step(table_scan *scan, uint64_t max_rows, row_selection *rows);

enum { SPARSE_BLOCK_ROWS = 32 };

/* Takes the next block, if the scan is at its start and at most SPARSE_BLOCK_ROWS of it match.
 * Their slots go to `slots`, which has room for one more. Otherwise it gives NO_SLOT for a count,
 * and stays where it is. The caller has done what scan_step asks for. */
pawl_status scan_take_sparse_block(table_scan *scan, uint32_t *slots, uint32_t *count);

/* A run of its own costs about as much as copying so many bytes. */
enum { RUN_COST_BYTES = 3000 };

/* Whether one copy of `count` rows is cheaper than a run for each of their stretches. */
static inline bool scan_should_pack(const table_scan *scan, uint32_t count, uint32_t stretches) {
    return stretches > 1 && (uint64_t)(stretches - 1) * RUN_COST_BYTES >= count * scan->row_cost;
}

/* Describes the rows of a block whose bits are set, and counts their stretches. `clusters` is as
 * for scan_select. */
static inline row_selection select_rows(db_block *block, const uint64_t *bits, uint64_t clusters,
                                        uint32_t *stretches) {
    row_selection rows = {.block = block};
    *stretches = 0;
    while (clusters != 0) {
        const uint32_t cluster = take_bit(&clusters);
        const uint32_t start = cluster * CLUSTER_ROWS;
        const uint64_t word = bits[cluster];
        if (word != 0) {
            const bool is_whole = word == UINT64_MAX;
            const uint64_t carry = rows.count > 0 && rows.end == start;
            rows.first = rows.count > 0 ? rows.first : start + (uint32_t)__builtin_ctzll(word);
            rows.end = start + CLUSTER_ROWS - (uint32_t)__builtin_clzll(word);
            rows.count += is_whole ? CLUSTER_ROWS : count_bits(word);
            *stretches += is_whole ? carry == 0 : count_bits(word & ~(word << 1 | carry));
        }
    }
    rows.bits = *stretches > 1 ? bits : NULL;
    return rows;
}

/* For a caller that takes whole blocks, in place of scan_step. Makes `block` the one with the next
 * slot, and sets `words` to the rows from there to the end of the block or the range. */
void scan_enter_block(table_scan *scan, uint64_t *words);
/* Keeps those of the block's rows that match. `clusters` has a bit for each word that may not be 0.
 */
pawl_status scan_select(table_scan *scan, uint64_t *words, uint64_t clusters);

static inline void scan_leave_block(table_scan *scan) {
    scan->slot = (scan->block->number + 1) * BLOCK_ROWS;
}

/* Call it when rows that lie ahead may have changed. */
static inline void scan_forget(table_scan *scan) {
    scan->selected_clusters = 0;
}

/* Gives the last `count` rows of the last step back. */
static inline void scan_rewind(table_scan *scan, uint32_t count) {
    scan->slot -= count;
}

#endif
