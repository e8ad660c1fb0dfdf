/* Hands a system the arrivals and departures that wait for it; see db/storage/transitions.h. A run
 * gets those that wait as it starts, and takes them with its commit if it has asked for them. Every
 * system that can add one collides with it, so a run's share follows from the schedule, and sorting
 * by id removes the order of their commits. */
#ifndef PAWL_ECS_RUN_TRANSITIONS_H
#define PAWL_ECS_RUN_TRANSITIONS_H

#include "ecs/run/context.h"

/* Gives the readers of all systems their queues, when the schedule is built. */
pawl_status transitions_open(system_runner *runner);
void transitions_close(system_execution *closed);

/* Fixes the share of a system whose access has been granted. */
void transitions_begin_run(system_execution *running);

/* Forgets that the gate has asked, since it only looks. A parallel system that `runs` gets its copy
 * here, and any other when it asks. */
pawl_status transitions_pass_gate(system_execution *running, bool runs);

/* Whether the run has asked, and has been given any. */
bool transitions_are_held(const system_execution *running);

/* These two are for run_effects, with the commit lock held. The second sets them aside after too
 * many failures. */
void transitions_take(system_execution *running);
void transitions_count_failure(system_execution *failed);

/* Forgets the run's copy. */
void transitions_end_run(system_execution *ran);

#endif
