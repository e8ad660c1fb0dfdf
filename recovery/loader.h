/* Builds the world in memory: its pages, and all that follows from them. */
#ifndef PAWL_RECOVERY_LOADER_H
#define PAWL_RECOVERY_LOADER_H

#include "db/db.h"
#include "recovery/source.h"

/* The database has no log yet. The caller destroys it, if there is one, in any case. */
pawl_status load_world(world_source *from, progress *meter, pawl_db **db);

#endif
