/* Copies a world into a draft, a block at a time. Rows keep their slots, so the copy goes on as the
 * original would; what dead rows held is left out. */
#ifndef PAWL_RECOVERY_COPY_H
#define PAWL_RECOVERY_COPY_H

#include "recovery/draft.h"
#include "recovery/source.h"

pawl_status copy_world(world_source *from, draft *into, progress *meter);

#endif
