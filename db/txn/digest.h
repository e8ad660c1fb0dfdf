/* Digests: 64-bit hashes of what a read finds among the committed rows. Two moments with the same
 * digest would give the read the same result, whatever happened between them.
 *
 * A moment is a commit that is not older than the transaction's snapshot, which keeps its versions.
 * Values that have no snapshots are taken as they are now. */
#ifndef PAWL_DB_TXN_DIGEST_H
#define PAWL_DB_TXN_DIGEST_H

#include "db/txn/txn.h"

/* Finds the row that a read looked for, among those of a moment. */
bool entity_read_locate(const pawl_txn *txn, entity_read read, uint64_t moment, row_ref *ref);

/* Whether a commit after the snapshot can have changed what the read found. This is much cheaper
 * than two digests. */
bool entity_may_have_changed(const pawl_txn *txn, entity_read read);

/* Of the values, it takes only those that have snapshots. */
pawl_status entity_digest(pawl_txn *txn, entity_read read, uint64_t moment, uint64_t *digest);

pawl_status range_digest(pawl_txn *txn, const range_read *range, uint64_t moment, uint64_t *digest);

#endif
