/* Checks the invariants of the whole world, for builds with assertions. The caller holds the commit
 * lock, with no commit in progress. `owns_values` says that no other thread can write in place
 * either, so that the indexes and the grids can be compared with the values. */
#ifndef PAWL_DB_COMMIT_INVARIANTS_H
#define PAWL_DB_COMMIT_INVARIANTS_H

#include "db/commit/commit.h"

void invariants_check(db_committer *committer, bool owns_values);

/* Checks a small world at most calls, and a larger one so much more seldom that a call's average
 * cost stays the same. */
void invariants_check_sometimes(db_committer *committer, bool owns_values);

#endif
