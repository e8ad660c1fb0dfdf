/* Takes checkpoints on request, and closes a database. The caller holds no lock. */
#ifndef PAWL_RECOVERY_OPEN_CLOSE_H
#define PAWL_RECOVERY_OPEN_CLOSE_H

#include "os/base/os.h"

/* Returns PAWL_MISUSE if a runtime is attached or a transaction is open. */
pawl_status db_check_unused(const pawl_db *db);

/* Stops the threads, closes the files and frees the database, but leaves its allocator open. */
void db_shut_down(pawl_db *db);

/* Frees the database and its allocator without a last fence or checkpoint, as a crash would. */
void db_abandon(pawl_db *db);

#endif
