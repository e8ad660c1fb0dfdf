/* Opens a database. Every open is a recovery: it reads the store, lays the log after it on top,
 * and builds the world in memory. Nothing is written to an existing database before all of that
 * has succeeded, except the second store of a migration (new_store.h). */
#ifndef PAWL_RECOVERY_OPEN_OPEN_H
#define PAWL_RECOVERY_OPEN_OPEN_H

#include "os/base/os.h"

/* Does what pawl_db_open does, on the given table of system calls, which must outlive `db`. */
pawl_status db_open(const os_table *os, const char *path, const pawl_options *options,
                    pawl_db **db);

/* Opens the folder of a read-only database again, with the same options and allocator. Sets
 * `*db` only on success. The caller then frees `old` with db_shut_down. */
pawl_status db_open_again(const pawl_db *old, pawl_db **db);

#endif
