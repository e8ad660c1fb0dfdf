/* Single row moves, for compaction.c and reorder.c. */
#ifndef PAWL_DB_TICK_MOVES_H
#define PAWL_DB_TICK_MOVES_H

#include "db/commit/steps.h"
#include "db/tick/compaction.h"

/* An element of the compactor's `moves`. */
typedef struct row_move {
    staged_row from;
    staged_row to;
} row_move;

/* The planning of one fence's moves. */
typedef struct mover {
    db_compactor *compactor;
    pawl_txn *txn;
    uint64_t spent_bytes; /* of the budget */
    size_t record_bytes;
} mover;

static inline bool mover_has_budget(const mover *moving) {
    return moving->spent_bytes < moving->compactor->budget_bytes;
}

/* The highest slot below `end` whose row lives in every snapshot, or NO_SLOT. */
uint32_t moves_last_row(const db_table *table, uint32_t end);

/* Prepares to move a row that lives in every snapshot to a free slot. */
pawl_status moves_add(mover *moving, db_table *table, uint32_t from, uint32_t to);

#endif
