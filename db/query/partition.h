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

enum { REALM_CHAINS = 256 };

typedef struct block_partition {
    bool has_block;
    run_kind kind;
    bool goes_by_stretches; /* for the rest of the group */
    tiered_rows left;
    uint64_t group[BLOCK_CLUSTERS];  /* the rows of this kind that are left */
    uint64_t packed[BLOCK_CLUSTERS]; /* those of the last run, if they have gaps */

    /* The due rows of clusters with several realms, chained by realm modulo REALM_CHAINS, so that
     * finding one realm's does not take a look at all. A link is a row + 1. */
    uint32_t chained_clusters;
    uint16_t heads[REALM_CHAINS];
    uint16_t links[BLOCK_ROWS];
} block_partition;

/* Gives the next run of the scan's block, or enters the next block. The run may be empty.
 * `is_stale` says that rows may have changed since the last call. */
pawl_status partition_next(block_partition *state, const system_turn *turn, table_scan *scan,
                           bool is_stale, row_selection *run);

#endif
