/* Runs one job of pawl/admin.h on a folder, without opening it as a database. */
#ifndef PAWL_RECOVERY_ADMIN_JOB_H
#define PAWL_RECOVERY_ADMIN_JOB_H

#include "recovery/open/files.h"

/* Opens the options' allocator and the folder, calls `use` as files_use does, and closes both. */
pawl_status job_run(const os_table *os, const char *path, const pawl_options *options,
                    folder_purpose purpose, pawl_status (*use)(db_files *files, void *user),
                    void *user);

#endif
