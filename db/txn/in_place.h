/* Writes that go straight to the page, and belong to no commit. They are those of Transient
 * components, and those of SingleVersion ones by an application's or a side-transaction under the
 * TickFence discipline. The next seal logs the stored ones. */
#ifndef PAWL_DB_TXN_IN_PLACE_H
#define PAWL_DB_TXN_IN_PLACE_H

#include "db/txn/rows.h"

/* Overwrites a living row's value, and brings the indexes and the grid up to date. The caller has
 * checked the access and the value. It takes the commit lock if it needs that. */
pawl_status row_write_in_place(pawl_txn *txn, const row_ref *ref, uint32_t column,
                               const schema_component *component, const void *value);

#endif
