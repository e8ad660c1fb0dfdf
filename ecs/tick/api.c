/* The public calls that check the runtime's state, and hand the work to one of its parts. */
#include "ecs/clients/hub.h"
#include "ecs/run/events.h"
#include "ecs/tick/runtime.h"

pawl_status pawl_runtime_add(pawl_runtime *runtime, const pawl_system *declared) {
    REQUIRE(runtime);
    REQUIRE(declared);
    if (runtime->is_built) {
        return FAIL(PAWL_MISUSE,
                    "systems are added before the schedule is built by the first step");
    }
    return catalog_add_system(&runtime->runner.catalog, declared);
}

pawl_status pawl_runtime_add_queue(pawl_runtime *runtime, const pawl_queue_options *options,
                                   pawl_queue **queue) {
    REQUIRE(queue);
    *queue = NULL;
    REQUIRE(runtime);
    if (runtime->is_built) {
        return FAIL(PAWL_MISUSE, "queues are added before the schedule is built");
    }
    return queues_add(&runtime->runner, options, queue);
}

pawl_status pawl_runtime_open_hub(pawl_runtime *runtime, const pawl_hub_options *options,
                                  pawl_hub **hub) {
    REQUIRE(hub);
    *hub = NULL;
    REQUIRE(runtime);
    if (runtime->runner.db == NULL || runtime->is_built || runtime->runner.hub != NULL) {
        return FAIL(PAWL_MISUSE, "a hub is opened once, on a runtime with a database, before the "
                                 "schedule is built by the first step");
    }
    PAWL_TRY(hub_open(runtime->runner.db, options, hub));
    runtime->runner.hub = *hub;
    return PAWL_OK;
}

pawl_status pawl_runtime_profile(pawl_runtime *runtime, uint64_t tick, pawl_tick_profile *copy,
                                 pawl_system_profile *systems, size_t capacity) {
    REQUIRE(runtime);
    REQUIRE(copy);
    if (capacity > 0) {
        REQUIRE(systems);
    }
    return profile_read_tick(&runtime->profile, &runtime->runner, tick, copy, systems, capacity);
}

pawl_status pawl_runtime_get_stats(pawl_runtime *runtime, pawl_runtime_stats *stats) {
    REQUIRE(runtime);
    REQUIRE(stats);
    profile_read_stats(&runtime->profile, stats);
    return PAWL_OK;
}
