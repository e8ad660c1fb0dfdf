#ifndef PAWL_RECOVERY_MIGRATE_IN_PLACE_H
#define PAWL_RECOVERY_MIGRATE_IN_PLACE_H

/* Tells whether a migration can leave the store's streams and the log as they are. */

#include "recovery/load/source.h"
#include "recovery/migrate/migration.h"

pawl_status migration_fits_in_place(const migration *plan, world_source *source, bool *fits);

#endif
