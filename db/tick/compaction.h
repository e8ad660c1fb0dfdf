/* What a logged fence does to keep tables dense: it moves their last rows into their first holes,
 * reorders rows by location, and takes off empty blocks. Which rows move follows from the stored
 * state, unless another thread has a snapshot open.
 *
 * A move is a commit that changes nothing. The row dies in one slot and is born in the other, with
 * its latest values, and each state names the other slot. An older snapshot goes on reading its
 * Versioned values in the first; live values, and commits, follow to the second. */
#ifndef PAWL_DB_TICK_COMPACTION_H
#define PAWL_DB_TICK_COMPACTION_H

#include "db/commit/commit.h"

/* The commit lock guards all of it. */
typedef struct db_compactor {
    db_committer *committer;
    uint64_t budget_bytes;    /* for each fence */
    uint32_t tolerated_holes; /* in a table, beyond a share of its rows */
    byte_buffer moves;        /* of the fence in progress */
    uint64_t rows_moved;
} db_compactor;

/* The caller of these three holds the commit lock, and has access to everything. */

/* Chooses and prepares the moves of the fence that completes so many ticks. Adds the most that
 * compaction_apply will write to `record_bytes`. After a success the caller applies or undoes the
 * moves, and after a failure it undoes them. */
pawl_status compaction_prepare(db_compactor *compactor, uint64_t ticks, size_t *record_bytes);

void compaction_undo(db_compactor *compactor);

/* Writes the records, and returns their end. Raises `tsn` if rows moved; the
 * caller publishes it. */
uint8_t *compaction_apply(db_compactor *compactor, uint8_t *at, uint64_t *tsn);

/* Starts the tables' counts of spawns afresh. */
void compaction_begin_tick(const db_compactor *compactor);

#endif
