/* Joins what the units of a parallel system staged into the one transaction that commits. */
#ifndef PAWL_DB_TXN_MERGE_H
#define PAWL_DB_TXN_MERGE_H

#include "db/txn/txn.h"

/* Moves the staged rows to the end of `aside`, where the transaction's next unit does not see them.
 * After a failure they are dropped. */
pawl_status txn_set_rows_aside(pawl_txn *txn, byte_buffer *aside);

/* Stages the rows that `from` set aside. `from` must stay open until `txn` has ended. PAWL_CONFLICT
 * where two units changed the same component of one entity. */
pawl_status txn_adopt_rows(pawl_txn *txn, const pawl_txn *from, const byte_buffer *aside);

#endif
