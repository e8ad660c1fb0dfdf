/* Empties closing realms, a budget of entities at each fence, and then destroys the realms. */
#ifndef PAWL_DB_TICK_CLOSING_H
#define PAWL_DB_TICK_CLOSING_H

#include "db/commit/commit.h"

/* Destroys up to `budget` entities, as one commit. The caller holds the commit lock, and has access
 * to everything. */
pawl_status closing_proceed(db_committer *committer, uint32_t budget);

#endif
