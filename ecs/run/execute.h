/* Runs one system, in steps that any workers may take: its start, each slice, and its finish. */
#ifndef PAWL_ECS_RUN_EXECUTE_H
#define PAWL_ECS_RUN_EXECUTE_H

#include "ecs/run/context.h"

pawl_status execution_open(execution *opened, pawl_runtime *runtime, const system_plan *plan);
void execution_close(execution *closed);

/* `skip` is the dispatcher's own reason to pass it over, if any. Returns true if the system has
 * slices to run and must then be finished; otherwise it is done. Either way its row says how it
 * went, and its lead's `failure` why. */
bool execution_start(execution *running, pawl_skip skip, int32_t worker);
void execution_run_slice(execution *running, uint32_t number, int32_t worker);
void execution_finish(execution *running);

/* Takes and gives back the system's rights. */
void execution_acquire(execution *running);
pawl_status execution_release(execution *running, pawl_status status);

/* Cuts a parallel query into units. */
void units_plan(execution *running);
cluster_range units_range(const execution *running, uint32_t unit);
/* How many slices the units are worth. */
uint32_t units_slice_count(const execution *running);
uint32_t units_max_slices(const pawl_runtime *runtime);

#endif
