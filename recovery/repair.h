/* pawl_check and pawl_salvage on a given table, for tests that replace it. */
#ifndef PAWL_RECOVERY_REPAIR_H
#define PAWL_RECOVERY_REPAIR_H

#include "os/os.h"

#include <pawl/admin.h>

/* These write to `report` only on success. */
pawl_status db_check(const os_table *os, const char *path, pawl_check_report *report);
pawl_status db_salvage(const os_table *os, const char *path, const char *destination,
                       pawl_salvage_report *report);

#endif
