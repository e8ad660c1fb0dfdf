/* Checks the rules that every commit keeps, and that an open therefore takes on trust. */
#ifndef PAWL_RECOVERY_ADMIN_AUDIT_H
#define PAWL_RECOVERY_ADMIN_AUDIT_H

#include "recovery/open/files.h"

#include <pawl/admin.h>

/* For files_use. Loads the source read-only, and checks its values, unique keys and cascading
 * links. Returns PAWL_CORRUPT for the first fault. On success it fills in `report`, a
 * pawl_check_report. */
pawl_status audit_files(db_files *files, void *report);

#endif
