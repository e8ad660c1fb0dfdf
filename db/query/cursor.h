/* Runs a compiled query in a transaction, a run of rows at a time. */
#ifndef PAWL_DB_QUERY_CURSOR_H
#define PAWL_DB_QUERY_CURSOR_H

#include "db/query/query.h"
#include "db/space/turn.h"
#include "db/storage/geometry.h"

/* How the runtime narrows a system's query. A zeroed one narrows nothing. */
typedef struct cursor_scope {
    const cluster_range *range; /* a parallel unit's own rows, or null */
    const uint8_t *watchers; /* by archetype: take only the rows that this watcher has not seen */
    const system_turn *turn; /* take only the rows that are due in it; or null */
} cursor_scope;

/* Opens a cursor without checking the transaction's access. `query` must outlive the cursor. */
pawl_status cursor_open(pawl_txn *txn, const db_query *query, cursor_scope scope,
                        pawl_cursor **cursor);

/* Writes the last run back, and returns the next. Null at the end, or after a failure. */
pawl_run *cursor_next(pawl_cursor *cursor);

/* The realm of the run in hand, for a cursor whose scope has a turn. */
const realm_entry *cursor_realm(const pawl_cursor *cursor);

/* Writes the last run back, and returns the cursor's first failure. */
pawl_status cursor_close(pawl_cursor *cursor);

/* Closes the transaction's cursors and ends its loans. Returns the failure that forbids its commit,
 * if any. */
pawl_status txn_close_cursors(pawl_txn *txn);

/* Closes the cursors before a rollback, so that in-place writes stay even if they went through a
 * copy. It leaves the thread's message alone. */
void txn_abandon_cursors(pawl_txn *txn);

/* Frees the closed cursors that the transaction keeps for reuse. */
void txn_free_cursors(pawl_txn *txn);

#endif
