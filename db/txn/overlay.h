/* What a transaction keeps for one index, so that a seek does not get slower with what it has
 * written.
 *
 * 1. `own` has an entry for each row that the transaction has given a key, or has brought back with
 *    a rollback. It may keep entries that a row has left, so a seek checks each.
 * 2. A blind range is a stretch of the index's entries of which the transaction sees none, unless
 *    `own` has it too. Seeks jump over it. They have noted it as read, if the transaction notes
 * reads.
 * 3. A live key can change without the transaction. That ends the blind ranges, and the entries of
 *    rows that it has only enabled are made again.
 * 4. When memory runs out all overlays are forgotten, and the next seek makes its own again. */
#ifndef PAWL_DB_TXN_OVERLAY_H
#define PAWL_DB_TXN_OVERLAY_H

#include "db/txn/rows.h"

typedef struct index_overlay {
    split_tree own;
    size_t touched;   /* how many of the transaction's touched rows are in `own` */
    uint64_t edition; /* the index's, for invariant 3 */
    bool has_live_keys;
    /* The last entry of each blind range. Its references are the range's number in `blind_starts`,
     * which has the first entries, + 1. Null until there is one. */
    btree *blind_ends;
    byte_buffer blind_starts;
} index_overlay;

/* Writes the row's entry. It has none if its archetype lacks the component, or that is disabled. */
pawl_status overlay_entry_of(pawl_txn *txn, const db_index *index, const row_ref *ref,
                             uint64_t *entry, bool *has_one);

/* The index's overlay if it has one, which may be out of date; or null. */
static inline index_overlay *overlay_of(const pawl_txn *txn, const db_index *index) {
    index_overlay *found = txn->overlays != NULL ? &txn->overlays[index->field->index] : NULL;
    return found != NULL && found->own.present != NULL ? found : NULL;
}

/* Gives the index's overlay, up to date. The caller has access to the component. */
pawl_status overlay_update(pawl_txn *txn, const db_index *index, index_overlay **overlay);

/* If `entry` lies in a blind range, replaces it by that range's last entry in the direction of the
 * seek, and returns true. */
bool overlay_skip_blind(const index_overlay *overlay, uint64_t *entry, bool descending);

/* Adds a blind range, and joins it with those that it meets. Without memory it does nothing. */
void overlay_add_blind(index_overlay *overlay, const uint64_t *low, const uint64_t *high);

/* Call it after a change to an entity's keys that txn_touch does not cover. */
void overlays_follow(pawl_txn *txn, pawl_entity entity);

/* Call it when the transaction gets another snapshot. */
void overlays_forget_blind(pawl_txn *txn);

void overlays_forget(pawl_txn *txn);

#endif
