/* The state that running systems share: the schedule, an execution for each system, the queues, and
 * the tick in progress. ecs/tick/ builds it and moves it from tick to tick.
 *
 * It has no lock. While systems run they change only their own executions, and the queues and tiers
 * that the schedule reserves for them. The stepping thread writes the rest while none runs. */
#ifndef PAWL_ECS_RUN_RUNNER_H
#define PAWL_ECS_RUN_RUNNER_H

#include "ecs/run/context.h"
#include "ecs/schedule/catalog.h"
#include "ecs/schedule/schedule.h"

/* What a running system needs of the hub, which lies above it. */
typedef struct hub_calls {
    /* Runs a request system. */
    pawl_status (*serve)(context *lead);
    /* Does what can fail before a commit that reaches a turn's state, and says whether `commit`
     * needs the commit lock. */
    pawl_status (*prepare)(system_execution *running, turn_state reached, bool *needs_lock);
    /* One of the commit's effects. */
    void (*commit)(system_execution *running, turn_state reached);
    /* Called instead of those two, before the contexts forget what they did. */
    void (*fail)(system_execution *failed);
} hub_calls;

struct system_runner {
    const os_table *os;
    pawl_db *db;                  /* may be null */
    const db_schema *schema;      /* null without a database */
    pawl_runtime_options options; /* with the defaults filled in */

    /* Fixed once the schedule is built. */
    system_catalog catalog;
    system_schedule schedule;
    pawl_queue *queues[PAWL_MAX_QUEUES];
    system_execution *executions; /* by system, and then one for the hooks */
    pawl_hub *hub;                /* or null; only ecs/clients/ and ecs/tick/ look inside */
    const hub_calls *hub_calls;   /* with a hub */
    system_execution *first_with_timers;
    uint64_t command_limit_bytes;

    pawl_context tick; /* what each system's context starts from */
    int64_t tick_start_ns;
    pawl_runtime_stats stats;
    pawl_tier_costs tier_costs; /* of the last tick */
    tier_board tiers;
};

/* The execution of the system with a key, or null. */
static inline system_execution *runner_find_execution(const system_runner *runner, uint64_t key) {
    for (size_t i = 0; i < runner->catalog.system_count; i++) {
        if (runner->catalog.plans[i]->key == key) {
            return &runner->executions[i];
        }
    }
    return NULL;
}

#endif
