/* Writes a component's value. The caller has found the row, and checked its access. */
#ifndef PAWL_DB_TXN_WRITE_H
#define PAWL_DB_TXN_WRITE_H

#include "db/txn/rows.h"

/* Checks the value, and stages it, or writes it in place or to a draft, as modes.h and drafts.h
 * decide. */
pawl_status row_write(pawl_txn *txn, row_ref *ref, uint32_t column, const void *value);

/* Stages a value whatever its storage mode, and leaves its unbounded members as they are.
 * The caller has checked it,
 * and raised `txn->changes`. */
pawl_status row_stage_value(pawl_txn *txn, row_ref *ref, uint32_t column, const void *value);

pawl_status row_set_enabled(pawl_txn *txn, row_ref *ref, uint32_t column, bool enabled);

#endif
