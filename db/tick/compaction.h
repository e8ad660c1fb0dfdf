/* What a logged fence does to keep tables dense: it moves their last rows into their first holes,
 * gathers neighbours, and takes off empty blocks. Which rows move follows from the stored state,
 * unless another thread has a snapshot open.
 *
 * A move is a commit that changes nothing. The row dies in one slot and is born in the other, with
 * its latest values, and each state names the other slot. An older snapshot goes on reading its
 * Versioned values in the first; live values, and commits, follow to the second. */
#ifndef PAWL_DB_TICK_COMPACTION_H
#define PAWL_DB_TICK_COMPACTION_H

#include "db/txn/txn.h"

typedef struct mover {
    pawl_txn *txn;
    uint64_t spent_bytes; /* of the budget */
    size_t record_bytes;
} mover;

/* The highest slot below `end` with a row that lives in every snapshot, or NO_SLOT. */
uint32_t moves_last_row(const db_table *table, uint32_t end);

/* Prepares to move such a row to a free slot. */
pawl_status moves_add(mover *moving, db_table *table, uint32_t from, uint32_t to);

/* These three are for a caller that holds the mutex and owns everything. This one adds the most
 * that moves_apply will write to `record_bytes`. One of the next two must follow, and after a
 * failure the first. */
pawl_status moves_prepare(pawl_db *db, size_t *record_bytes);
void moves_undo(pawl_db *db);
/* Writes the records and returns their end. Raises `tsn` if rows moved. */
uint8_t *moves_apply(pawl_db *db, uint8_t *at, uint64_t *tsn);

#endif
