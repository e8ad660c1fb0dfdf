/* Entry points for tests, which pass db_open a table of system calls of their own. */
#ifndef PAWL_RECOVERY_OPEN_TESTING_H
#define PAWL_RECOVERY_OPEN_TESTING_H

#include "recovery/open/close.h"
#include "recovery/open/open.h"

/* Each does one round of a background thread's work. For an os_table without threads. */
void db_pump_log(pawl_db *db);
void db_pump_checkpoints(pawl_db *db);

/* Shrinks the checkpointer's cache, so that a small world's checkpoints take many LMDB commits,
 * as a large one's do. For an os_table without threads. */
void db_limit_checkpoint_cache(pawl_db *db, size_t pieces);

/* Sets how many holes compaction tolerates, so that the fences of a small world move rows too. */
void db_tolerate_holes(pawl_db *db, uint32_t holes);

#endif
