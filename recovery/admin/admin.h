/* The calls of pawl/admin.h on a given table of system calls, for tests that replace it. */
#ifndef PAWL_RECOVERY_ADMIN_ADMIN_H
#define PAWL_RECOVERY_ADMIN_ADMIN_H

#include "os/base/os.h"

#include <pawl/admin.h>

/* `options` and `report` must not be null. `report` is written only on success. */
pawl_status db_check(const os_table *os, const char *path, const pawl_options *options,
                     pawl_check_report *report);
pawl_status db_backup(const os_table *os, const char *path, const char *destination,
                      const pawl_options *options, pawl_backup_report *report);
pawl_status db_salvage(const os_table *os, const char *path, const char *destination,
                       const pawl_options *options, pawl_salvage_report *report);

#endif
