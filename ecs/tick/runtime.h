/* A runtime puts the parts of ecs/ together, and steps them. Only one thread uses it at a time,
 * apart from `stopping` and the profile's readers.
 *
 * 1. Systems, queues and the hub are added only before `is_built` is set.
 * 2. Ticks and hooks run only while `is_stepping` is set, which keeps them from nesting. */
#ifndef PAWL_ECS_TICK_RUNTIME_H
#define PAWL_ECS_TICK_RUNTIME_H

#include "ecs/profile/profile.h"
#include "ecs/run/dispatch.h"

struct pawl_runtime {
    system_runner runner;
    tick_dispatcher dispatcher;
    profile_ring profile;

    /* The copies that the runner's options point to. */
    char *tracks;
    char *trace_path;

    bool is_built; /* also after a build that failed */
    bool is_stepping;
    bool has_ticked;
    bool fence_has_failed; /* the last one, whose step has returned that failure */

    atomic_bool stopping;
    saved_error build_failure;
    system_plan hook;     /* the plan that hooks run under */
    system_clock *clocks; /* by system, as the database has them */
    turn_record *turns;   /* by system; null once the database has taken them over */
    bool notes_times; /* whether a step may span several turns, and so needs past ticks' times */

    db_progress progress;           /* at the last fence */
    uint64_t written_bytes;         /* to the log, at the end of the last tick */
    uint64_t dropped_spawns_before; /* under earlier runtimes */
    int64_t period_ns;              /* of the loop that is running, or 0 */
    int64_t disk_wait_ns;           /* in the last tick, by the stepping thread and the systems */
    int64_t quiet_until_ns;         /* about the disk */
};

/* Builds the schedule if need be, and sets `is_stepping`, until runtime_leave. */
pawl_status runtime_enter(pawl_runtime *runtime);
void runtime_leave(pawl_runtime *runtime);

/* Reports that ticks wait for the disk, at most once in ten seconds. */
void runtime_warn_of_disk(pawl_runtime *runtime, int64_t waited_ns);

/* Runs `on_first_tick` if `first` is set, and otherwise `on_shutdown`, outside any tick. */
pawl_status runtime_run_hook(pawl_runtime *runtime, bool first);

/* Finishes the tick that was cut, if there is one, and otherwise runs a tick of `delta_ns`. The
 * caller has set `is_stepping`. `is_in_loop` says that pawl_runtime_run calls it. */
pawl_status runtime_tick(pawl_runtime *runtime, int64_t delta_ns, bool is_in_loop);

#endif
