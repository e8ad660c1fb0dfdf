/* Connects an open database to its files, for the pager and the statistics. */
#ifndef PAWL_RECOVERY_ADMIN_STORAGE_H
#define PAWL_RECOVERY_ADMIN_STORAGE_H

#include "db/api/db.h"

/* `db->files` must be set. */
void storage_connect(pawl_db *db);

#endif
