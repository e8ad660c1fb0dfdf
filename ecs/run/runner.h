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

    pawl_context tick; /* what each system's context starts from */
    int64_t tick_start_ns;
    pawl_runtime_stats stats;
    pawl_tier_costs tier_costs; /* of the last tick */
    tier_board tiers;
};

#endif
