/* Runs one system, in steps that any workers may take: its start, each slice, and its finish. */
#ifndef PAWL_ECS_RUN_EXECUTE_H
#define PAWL_ECS_RUN_EXECUTE_H

#include "ecs/run/context.h"

pawl_status execution_open(system_execution *opened, system_runner *runner,
                           const system_plan *plan);
void execution_close(system_execution *closed);

/* `skip` is the dispatcher's own reason to pass it over, if any. Returns true if the system has
 * slices to run and must then be finished; otherwise it is done. Either way its row says how it
 * went, and its lead's `failure` why. */
bool execution_start(system_execution *running, pawl_skip skip, int32_t worker);
void execution_run_slice(system_execution *running, uint32_t number, int32_t worker);
void execution_finish(system_execution *running);

/* Takes and gives back the system's rights. */
void execution_acquire(system_execution *running);
pawl_status execution_release(system_execution *running, pawl_status status);

/* Cuts a parallel query into units. */
void units_plan(system_execution *running);
cluster_range units_range(const system_execution *running, uint32_t unit);
/* How many slices the units are worth. */
uint32_t units_slice_count(const system_execution *running);
uint32_t units_max_slices(const system_runner *runner);

#endif
