/* Connects an open database to its files, for the pager and the statistics. */
#ifndef PAWL_RECOVERY_OPEN_CONNECT_H
#define PAWL_RECOVERY_OPEN_CONNECT_H

#include "db/api/db.h"

/* Sets the pager's page_source and `db->measure_files`. A writer reads pages from its store, and
 * a reader from its image. `db->files` must be set. */
void connect_files(pawl_db *db);

#endif
