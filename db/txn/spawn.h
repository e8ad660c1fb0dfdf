/* Stages new entities. They get their slots only when the transaction commits. */
#ifndef PAWL_DB_TXN_SPAWN_H
#define PAWL_DB_TXN_SPAWN_H

#include "db/txn/rows.h"

/* Stages a spawn whose id has been handed out. `values` is its whole row, and must outlive the
 * transaction. With null, the staged row gets room for its values, which the caller fills. */
pawl_status spawn_stage(pawl_txn *txn, db_table *table, pawl_entity entity, uint64_t enabled,
                        uint8_t *values, staged_row **staged);

#endif
