/* Checks the rules that every commit keeps, and that an open therefore takes on trust. */
#ifndef PAWL_RECOVERY_ADMIN_AUDIT_H
#define PAWL_RECOVERY_ADMIN_AUDIT_H

#include "recovery/admin/files.h"

#include <pawl/admin.h>

/* Loads the source, and on success fills in the pawl_check_report. For files_use. */
pawl_status audit_files(db_files *files, void *report);

#endif
