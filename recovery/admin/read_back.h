/* Reads a copy back from the disk, before its folder becomes a database. */
#ifndef PAWL_RECOVERY_ADMIN_READ_BACK_H
#define PAWL_RECOVERY_ADMIN_READ_BACK_H

#include "recovery/migrate/draft.h"
#include "recovery/open/files.h"

/* Closes a finished draft in the folder of `copy`, opens `copy->source` on it as an open would,
 * and verifies every piece. Returns PAWL_IO unless it all reads as it was written. It never returns
 * PAWL_CORRUPT, which would blame the world that was copied. */
pawl_status read_back(db_files *copy, draft *written);

#endif
