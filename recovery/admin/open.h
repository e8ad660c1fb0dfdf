/* Opening and closing on a given table, for tests that replace it. */
#ifndef PAWL_RECOVERY_ADMIN_OPEN_H
#define PAWL_RECOVERY_ADMIN_OPEN_H

#include "os/base/os.h"

/* `os` must outlive the database. */
pawl_status db_open(const os_table *os, const char *path, const pawl_options *options,
                    pawl_db **db);

/* Frees the database and writes nothing more, as a crash would. */
void db_abandon(pawl_db *db);

/* One round of a background thread's work, for a table without threads. */
void db_pump_log(pawl_db *db);
void db_pump_checkpoints(pawl_db *db);

/* For such a table too: makes a small world's checkpoints take many commits, as a large one's do.
 */
void db_limit_checkpoint_cache(pawl_db *db, size_t pieces);

/* Makes the fences of a small world move rows, as those of a large one do. */
void db_tolerate_holes(pawl_db *db, uint32_t holes);

#endif
