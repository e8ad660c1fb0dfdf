/* The accessors of a transaction, which keeps their memory for its successors. */
#ifndef PAWL_DB_TXN_ACCESSOR_H
#define PAWL_DB_TXN_ACCESSOR_H

#include "db/txn/txn.h"

/* Ends the open ones, and drops their loans. */
void accessors_close(pawl_txn *txn);

void accessors_free(pawl_txn *txn);

#endif
