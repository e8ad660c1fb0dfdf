/* Runs one system, in steps that any workers may take: its start, each slice, and its finish. */
#ifndef PAWL_ECS_RUN_EXECUTE_H
#define PAWL_ECS_RUN_EXECUTE_H

#include "ecs/run/context.h"

/* Prepares a zeroed execution. The caller closes it after a failure too. */
pawl_status execution_open(system_execution *opened, system_runner *runner,
                           const system_plan *plan);
void execution_close(system_execution *closed);

/* Starts the system's run, unless it is to be skipped. `skip` is the dispatcher's reason to skip
 * it, or PAWL_RAN. Returns true if the caller must now run each slice, and then finish. Once the
 * run is over, `row` has its status and `lead.failure` its message. `start_ns` is the time in the
 * tick if the caller knows it, and otherwise 0. */
bool execution_start(system_execution *running, pawl_skip skip, int32_t worker, int64_t start_ns);

/* Runs the units of one slice. Different slices may run at the same time. */
void execution_run_slice(system_execution *running, uint32_t number, int32_t worker);

/* Commits a parallel run, after all its slices have returned. Any worker may call it. */
void execution_finish(system_execution *running);

/* Waits until the database grants the system's access set. */
void execution_acquire(system_execution *running);

/* Releases the access set. After a successful run of an Immediate or Group system it also seals
 * the log. Returns `status`, or the seal's failure. */
pawl_status execution_release(system_execution *running, pawl_status status);

/* Cuts a parallel query into units, by the lead's snapshot. */
void units_plan(system_execution *running);

/* Returns the clusters that a unit covers. */
cluster_range units_range(const system_execution *running, uint32_t unit);

/* Returns how many slices to cut the units into. A query that has been cheap gets fewer. */
uint32_t units_slice_count(const system_execution *running);

/* Returns the most slices that any system of the runner can have. */
uint32_t units_max_slices(const system_runner *runner);

#endif
