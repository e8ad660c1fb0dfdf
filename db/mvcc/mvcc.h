/* Multi-version concurrency control: the order of commits, the snapshots that are open, and the row
 * versions that keep those snapshots right. */
#ifndef PAWL_DB_MVCC_MVCC_H
#define PAWL_DB_MVCC_MVCC_H

#include "db/mvcc/snapshots.h"
#include "db/mvcc/versions.h"

typedef struct db_mvcc {
    snapshot_set snapshots;
    uint64_t version_limit_bytes;

    /* The last commit's number. Storing the next one, under the commit lock,
     * publishes that commit. */
    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t tsn;
    /* The last commit that a reader of live values could see by half: it wrote a Commit-only value,
     * and changed another such value or anything that has snapshots. */
    _Atomic uint64_t divisible_tsn;

    _Alignas(CACHE_LINE_BYTES) version_queue versions;
} db_mvcc;

#endif
