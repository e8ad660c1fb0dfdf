/* The runtime's parts. */
#ifndef PAWL_ECS_RUN_STATE_H
#define PAWL_ECS_RUN_STATE_H

#include "ecs/profile/profile.h"
#include "ecs/run/dispatch.h"
#include "ecs/schedule/schedule.h"

typedef struct resource_name {
    char text[NAME_BYTES];
} resource_name;

struct pawl_runtime {
    const os_table *os;
    pawl_db *db;             /* may be null */
    const db_schema *schema; /* null without a database */
    pawl_runtime_options
        options; /* with the defaults filled in, and its strings the runtime's own */

    char *tracks;
    char *trace_path;

    system_plan **plans;
    size_t system_count;
    size_t plan_capacity;
    pawl_queue *queues[PAWL_MAX_QUEUES];
    uint32_t queue_count;
    resource_name *resources; /* what systems declare where there is no schema */
    size_t resource_count;
    size_t resource_capacity;

    bool is_built;
    bool is_stepping;
    bool has_ticked;
    atomic_bool stopping;
    saved_error build_failure;
    schedule schedule;
    execution *executions; /* by system, and then the hooks' */
    system_plan hook;
    system_clock *clocks; /* of the systems that have a divisor */
    size_t clock_count;

    /* The tick in progress; only the stepping thread writes these, and only between ticks. */
    pawl_context tick;
    int64_t tick_start_ns;
    db_progress progress; /* at the last fence */
    uint64_t dropped_spawns_before;
    pawl_runtime_stats stats;
    int64_t period_ns; /* of the loop that is running, or 0 */
    pawl_tier_costs tier_costs;

    struct pawl_hub *hub; /* or null */
    tier_board tiers;
    bool notes_times; /* for steps of several turns */

    dispatcher dispatcher;
    profile profile;
};

/* Runs a hook outside any tick. */
pawl_status runtime_run_hook(pawl_runtime *runtime, bool first);

/* One tick, for a caller that has set `is_stepping`. */
pawl_status runtime_tick(pawl_runtime *runtime, int64_t delta_ns);

/* Builds the schedule if need be, and sets `is_stepping`. */
pawl_status runtime_enter(pawl_runtime *runtime);

#endif
