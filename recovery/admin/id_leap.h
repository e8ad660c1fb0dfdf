/* Copies a salvaged world with its ids moved past all that its lost commits can have issued.
 *
 * Nothing says how many those were: the log may be gone, a loss can look like a torn tail, and a
 * transaction that rolls back takes ids without logging them. So every salvage leaps, and by far
 * more than a world issues between two checkpoints. A leap's length is random, so that two salvages
 * of one folder are unlikely to go on with the same ids either. */
#ifndef PAWL_RECOVERY_ADMIN_ID_LEAP_H
#define PAWL_RECOVERY_ADMIN_ID_LEAP_H

#include "recovery/migrate/copy.h"

/* Does as copy_world, for a plan that converts nothing. It changes the source's registers. */
pawl_status copy_world_with_id_leap(world_source *source, migration *plan, draft *into,
                                    progress *meter);

#endif
