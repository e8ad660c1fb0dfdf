/* Empties closing realms, a budget at each fence, and then destroys them. */
#ifndef PAWL_DB_TICK_CLOSING_H
#define PAWL_DB_TICK_CLOSING_H

#include "db/api/db.h"

/* One commit, for a caller that holds the mutex and owns everything. */
pawl_status closing_proceed(pawl_db *db);

#endif
