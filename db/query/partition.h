/* Cuts a system's scan into runs of one realm and one tier, and leaves out the rows that are not
 * due. A block's rows of one kind are packed into one run, or go by stretches, as scan.h decides.
 */
#ifndef PAWL_DB_QUERY_PARTITION_H
#define PAWL_DB_QUERY_PARTITION_H

#include "db/query/scan.h"
#include "db/space/due_rows.h"

/* Whether a table's rows must be partitioned for a turn, which may be null. */
static inline bool partition_is_needed(const system_turn *turn, const db_table *table) {
    return turn != NULL && table->grid != NULL &&
           (turn_looks_at_cells(turn) || table->archetype->space.realm_column != NO_COLUMN);
}

/* What the rows of a run share. */
typedef struct run_kind {
    uint32_t realm; /* its number */
    uint32_t tier;
} run_kind;

/* Gives the kind of a row that was found without a scan. Returns false if the row is not due. */
bool partition_takes(const system_turn *turn, const realm_registry *realms, const row_ref *ref,
                     run_kind *kind);

typedef struct block_partition {
    bool has_block;
    bool goes_by_stretches; /* through `group` */
    run_kind kind;
    uint32_t piece_count;
    uint32_t next_piece;            /* those before it have been taken */
    uint32_t group_clusters;        /* a bit for each word of `group` that may not be 0 */
    uint64_t group[BLOCK_CLUSTERS]; /* the rows of this kind that are left */
    due_piece pieces[BLOCK_ROWS];   /* chained by kind, and emptied when they are taken */
} block_partition;

/* Gives the next run of the scan's block, or enters the next block. The run may be empty. */
pawl_status partition_next(block_partition *state, const system_turn *turn, table_scan *scan,
                           row_selection *run);

#endif
