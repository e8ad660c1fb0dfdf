/* Stages the destruction of entities. The caller has checked its access. */
#ifndef PAWL_DB_TXN_DESTROY_H
#define PAWL_DB_TXN_DESTROY_H

#include "db/txn/rows.h"

/* Destroys the row and all that cascades from it, or after a failure nothing. A realm is not
 * destroyed, but begins to close. */
pawl_status row_destroy(pawl_txn *txn, row_ref *ref);

/* Does what row_destroy does, but destroys a realm too. */
pawl_status row_destroy_now(pawl_txn *txn, row_ref *ref);

#endif
