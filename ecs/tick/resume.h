/* What lets systems go on after a restart: their clocks, and their turns in a tick that was cut. */
#ifndef PAWL_ECS_TICK_RESUME_H
#define PAWL_ECS_TICK_RESUME_H

#include "ecs/tick/runtime.h"

/* While the schedule is built, on a database: finds the time that each system was stepped to, and
 * its part in the finish if a tick was cut. */
pawl_status resume_open(pawl_runtime *runtime);

/* Before a tick that is not a finish: has seals record this schedule's turns, unless they do. */
void resume_install_turns(pawl_runtime *runtime);

/* Before a fence: hands the database the clocks, as of the game time `time_ns`. */
void resume_store_clocks(pawl_runtime *runtime, int64_t time_ns);

#endif
