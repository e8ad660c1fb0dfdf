/* Cuts a system's scan into runs of one realm and one tier, and leaves out the rows that are not
 * due. Long stretches of a block are handed out as they lie, and the rest of each kind as one run.
 */
#ifndef PAWL_DB_QUERY_PARTITION_H
#define PAWL_DB_QUERY_PARTITION_H

#include "db/query/scan.h"
#include "db/space/spatial_index.h"

typedef struct tiered_rows {
    uint64_t words[PAWL_TIERS][BLOCK_CLUSTERS];
} tiered_rows;

/* The runtime's say. */
typedef struct row_picker {
    bool takes_all_realms;
    bool looks_at_cells;
    /* Adds those of the `rows` that are due to their tiers. Some of them may be dead. */
    void (*sort)(const struct row_picker *picker, const db_block *in, const uint64_t *rows,
                 tiered_rows *due);
} row_picker;

static inline bool picker_minds(const row_picker *picker, const db_table *table) {
    return picker != NULL && table->grid != NULL &&
           (picker->looks_at_cells || table->archetype->space.realm_column != NO_COLUMN);
}

/* What the rows of a run share. */
typedef struct run_kind {
    uint32_t realm; /* its number */
    uint32_t tier;
} run_kind;

/* For a row that was found in another way. False if it is not due. */
bool picker_takes(const row_picker *picker, const row_ref *ref, run_kind *kind);

enum { REALM_CHAINS = 256 };

typedef struct block_partition {
    bool has_block;
    run_kind kind;
    uint32_t position; /* in the group */
    tiered_rows left;
    uint64_t group[BLOCK_CLUSTERS]; /* the rows of this kind that are left */
    uint16_t listed[BLOCK_ROWS];

    /* The due rows of clusters with several realms, chained by realm modulo REALM_CHAINS, so that
     * finding one realm's does not take a look at all. A link is a row + 1. */
    uint32_t chained_clusters;
    uint16_t heads[REALM_CHAINS];
    uint16_t links[BLOCK_ROWS];
} block_partition;

/* Goes on in the scan's block, or enters the next. The choice may be empty. `is_stale` if rows may
 * have changed since the last call. */
row_selection partition_next(block_partition *state, const row_picker *picker, table_scan *scan,
                             bool is_stale);

#endif
