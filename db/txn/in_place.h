/* Writes that go straight to the page: those of Transient components, and of SingleVersion ones
 * under the TickFence discipline. They belong to no commit, and the next fence logs the stored
 * ones. */
#ifndef PAWL_DB_TXN_IN_PLACE_H
#define PAWL_DB_TXN_IN_PLACE_H

#include "db/txn/rows.h"

/* Overwrites a living row's value, and brings the indexes and the grid up to date. The caller has
 * checked the access and the value. It takes the commit lock if it needs that. */
pawl_status row_write_in_place(pawl_txn *txn, const row_ref *ref, uint32_t column,
                               const schema_component *component, const void *value);

/* PAWL_CONFLICT if a system would write in place over what its side-transaction has committed. */
pawl_status row_check_not_overtaken(const pawl_txn *txn, const db_page *written, uint32_t row);

#endif
