/* Copies a world into a draft, a block at a time, and converts it on the way. Rows keep their
 * slots, so the copy goes on as the original would; what dead rows held is left out. */
#ifndef PAWL_RECOVERY_MIGRATE_COPY_H
#define PAWL_RECOVERY_MIGRATE_COPY_H

#include "recovery/load/source.h"
#include "recovery/migrate/draft.h"
#include "recovery/migrate/migration.h"

/* Copies the source as the plan says, and finishes the draft. With a null draft it converts and
 * checks, but writes nothing. Returns
 * PAWL_SCHEMA_MISMATCH if a value or a rule refuses the migration. */
pawl_status copy_world(world_source *source, migration *plan, draft *into, progress *meter);

/* Writes only the new singletons, for a migration in place that has been rehearsed, and finishes
 * the draft. */
pawl_status copy_new_singletons(world_source *source, migration *plan, draft *into);

#endif
