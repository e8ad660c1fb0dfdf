/* Applies the commands that wait for the fence. db/storage/commands.h has their format. */
#ifndef PAWL_DB_TICK_COMMANDS_H
#define PAWL_DB_TICK_COMMANDS_H

#include "db/commit/commit.h"

/* Checks a queue that was read from the disk, and adds the entities that it names to `count`. */
pawl_status commands_check(const db_world *world, const byte_buffer *queue, uint64_t *count);

/* Applies the queue as one commit, and empties it. A spawn whose cascading link's target has died
 * goes with it, and is added to `dropped_spawns`. So is one that would break a unique index, which
 * only a queue of format 1, or one from before a migration, can hold. The caller holds the commit
 * lock, and has access to everything. */
pawl_status commands_apply(db_committer *committer, uint64_t *dropped_spawns);

#endif
