/* The part of a system's plan that concerns timers. */
#ifndef PAWL_ECS_SCHEDULE_TIMER_PLAN_H
#define PAWL_ECS_SCHEDULE_TIMER_PLAN_H

#include "ecs/schedule/system.h"

/* Checks the system's `timers`, resolves their names, and adds the access that firing needs. */
pawl_status timers_plan(const db_schema *schema, system_plan *plan);

#endif
