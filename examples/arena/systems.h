/* The arena's systems. Those that collide run in the order they are added, so call these in order.
 * `world` must outlive the runtime. */
#ifndef ARENA_SYSTEMS_H
#define ARENA_SYSTEMS_H

#include "world.h"

#include <pawl/clients.h>

/* Only with --listen: opens the hub, and adds host, tell and look. */
pawl_status guests_add_systems(pawl_runtime *runtime, World *world, pawl_hub **hub);

/* watch, roam, walk, prowl_near and prowl_far. */
pawl_status movement_add_systems(pawl_runtime *runtime, World *world);

/* strike, scorch, burn_out, slay, score, pick_up, decay and respawn. */
pawl_status combat_add_systems(pawl_runtime *runtime, World *world);

/* welcome and post. */
pawl_status mail_add_systems(pawl_runtime *runtime, World *world);

/* trade. */
pawl_status trade_add_systems(pawl_runtime *runtime, World *world);

#endif
