/* Folds versions into their pages once every snapshot sees them, and frees what no reader can hold.
 * All of it happens under the commit lock.
 *
 * While an old snapshot holds many versions back, it also retires the entries that those will drop:
 * it moves them to the past of their index or grid, where newer readers do not meet them. */
#ifndef PAWL_DB_COMMIT_RECLAIM_H
#define PAWL_DB_COMMIT_RECLAIM_H

#include "db/txn/world.h"

typedef struct db_reclaimer {
    db_world *world;
    notifier notices;
    uint64_t bytes_since_fence; /* of the versions that have been linked since then */
    uint64_t undone_bytes;      /* of the garbage, what failed commits left */
    uint64_t expired_snapshots;
    uint64_t retired_tsn; /* of the last version that was retired */
} db_reclaimer;

/* Folds up to `budget_bytes` of versions, and expires the oldest snapshots if they hold back more
 * than the limit. Returns true if calling it again would do more. */
bool reclaim_versions(db_reclaimer *reclaimer, uint64_t budget_bytes);

/* Does the same, a little faster, straight after a sequentially consistent store to the TSN. */
bool reclaim_after_commit(db_reclaimer *reclaimer, uint64_t budget_bytes);

#endif
