/* A system's change filter: which rows its watchers have not seen. See db/storage/watch.h. */
#ifndef PAWL_DB_QUERY_CHANGES_H
#define PAWL_DB_QUERY_CHANGES_H

#include "db/query/query.h"
#include "db/txn/txn.h"

/* Tells whether the system's query matches any row that it has not seen. */
pawl_status changes_exist(pawl_txn *txn, const db_query *query, bool *has_changes);

/* Counts the rows of the system's snapshot as seen, and lists them in `seen`. Those that were
 * spawned since stay unseen. */
pawl_status changes_forget(pawl_txn *txn, byte_buffer *seen);

/* Makes those rows unseen again, after the run that saw them has failed. */
void changes_restore(const byte_buffer *seen);

#endif
