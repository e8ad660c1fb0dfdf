/* A transaction's own grid. It has the rows that the transaction has spawned, or whose position or
 * realm it has staged, and those that have strayed in its drafts. The tables' grids have the
 * others.
 *
 * 1. It is filled by the first search. From then on, each write adds the row's new entry.
 * 2. It may keep entries that a row has left, so a search compares each with the row's own.
 * 3. A location that depends on a live value needs access, and can change without the transaction.
 *    So such a row waits for a search of its table, and is placed again after any change there.
 * 4. When memory runs out it is forgotten, and the next search fills it again. */
#ifndef PAWL_DB_TXN_OWN_GRID_H
#define PAWL_DB_TXN_OWN_GRID_H

#include "db/txn/rows.h"

/* Whether a living row of a table that has a grid is found through the transaction's own. */
static inline bool own_grid_has_row(const pawl_txn *txn, const row_ref *ref) {
    return ref->block == NULL ||
           (ref->staged != NULL && (ref->staged->written & locating_columns(ref->table)) != 0) ||
           drafts_have_stray(txn, &ref->block->pages[ref->table->archetype->space.position_column],
                             ref->row);
}

/* How the own grid files a realm. One that the snapshot lacks has the null realm's shape. */
typedef struct own_realm {
    uint64_t key;
    const grid_shape *shape;
} own_realm;

own_realm own_grid_realm(const pawl_txn *txn, pawl_entity realm);

/* Writes the entry for a row's location as the transaction sees it. */
pawl_status own_grid_entry(pawl_txn *txn, const row_ref *ref, uint64_t *entry);

/* Call it before searching a table, with access to its positions and realms. Gives null if the own
 * grid has none of its rows. */
pawl_status own_grid_prepare(pawl_txn *txn, const db_table *table, const split_tree **tree);

/* Call it after a change that may have moved an entity, once the grid is mapped. */
void own_grid_follow(pawl_txn *txn, pawl_entity entity);

void own_grid_forget(pawl_txn *txn);

#endif
