/* Commit. Under the commit lock, it takes three steps:
 *
 * 1. Validate: no other commit has changed what the transaction depends on.
 * 2. Prepare everything that can fail, where no reader sees it: slots, versions, index entries
 *    and room in the log. A failure undoes all of that.
 * 3. Apply, which cannot fail: link the versions, append the records, and publish the TSN. */
#ifndef PAWL_DB_COMMIT_COMMIT_H
#define PAWL_DB_COMMIT_COMMIT_H

#include "db/commit/page_coder.h"
#include "db/commit/reclaim.h"
#include "db/commit/seal.h"
#include "db/txn/txn.h"

/* The commit lock guards all of it. */
typedef struct db_committer {
    db_world *world;
    uint64_t commits;
    uint64_t conflicts;
    byte_buffer index_changes;    /* of the commit in progress */
    byte_buffer location_changes; /* likewise */
    byte_buffer content_changes;  /* likewise */
    byte_buffer transition;       /* the one that is being written */
    bool has_reported;            /* the commit in progress has added transitions */
    uint64_t full_queue_bytes;    /* of transitions, with which a queue holds commits up */
    db_reclaimer reclaimer;
    db_sealer sealer;
    page_coder coder;          /* the log's, apart from its preparation */
    uint64_t check_credits[2]; /* rows to check, earned by commits and by fences */
} db_committer;

/* Opens a committer in zeroed memory. On failure, too, the caller closes it. */
pawl_status committer_open(db_committer *committer, db_world *world, notifier notices);

/* Folds the last versions. No snapshot may be open. */
void committer_close(db_committer *committer);

/* Closes the transaction's cursors, takes the commit lock, and validates and publishes the writes.
 * The caller must then end the transaction, and wait for the disk if it is Immediate. `point` is
 * set only if something was logged. `commands` and `effects` may be null. */
pawl_status commit_txn(db_committer *committer, pawl_txn *txn, const queued_commands *commands,
                       const run_effects *effects, wal_point *point);

/* Applies the effects of a run that has no transaction. */
void commit_effects(db_world *world, const run_effects *effects);

/* The next two are for the fence, which holds the commit lock and has access to everything. */

/* Begins a transaction. */
pawl_status commit_begin_for_fence(db_world *world, pawl_txn **txn);

/* Calls `stage` in such a transaction, and commits it. The caller is the fence. */
pawl_status commit_for_fence(db_committer *committer,
                             pawl_status (*stage)(pawl_txn *txn, void *user), void *user);

#endif
