#include "ecs/run/state.h"

#include <inttypes.h>

pawl_status profile_open(pawl_runtime *runtime) {
    profile *in = &runtime->profile;
    in->capacity = runtime->options.profile_ticks + 1;
    in->ticks = memory_zeroed(runtime->os, in->capacity * sizeof *in->ticks);
    in->rows = memory_zeroed(runtime->os, in->capacity * runtime->system_count * sizeof *in->rows);
    if (in->ticks == NULL || in->rows == NULL) {
        return FAIL_MEMORY();
    }
    return runtime->options.trace_path != NULL ? trace_open(runtime, &in->trace) : PAWL_OK;
}

pawl_status profile_close(pawl_runtime *runtime) {
    profile *in = &runtime->profile;
    memory_release(runtime->os, in->ticks);
    memory_release(runtime->os, in->rows);
    mutex_destroy(&in->mutex);
    return in->trace != NULL ? trace_close(in->trace) : PAWL_OK;
}

static pawl_system_profile *rows_of(const pawl_runtime *runtime, uint64_t tick) {
    return &runtime->profile.rows[tick % runtime->profile.capacity * runtime->system_count];
}

pawl_tick_profile *profile_begin_tick(pawl_runtime *runtime) {
    const uint64_t tick = runtime->tick.tick;
    pawl_system_profile *rows = rows_of(runtime, tick);
    for (size_t i = 0; i < runtime->system_count; i++) {
        rows[i] = (pawl_system_profile){.tick = tick, .system = runtime->plans[i]->name};
        runtime->executions[i].row = &rows[i];
    }
    pawl_tick_profile *begun = &runtime->profile.ticks[tick % runtime->profile.capacity];
    *begun = (pawl_tick_profile){.tick = tick,
                                 .wall_ns = runtime->tick.wall_ns,
                                 .system_count = (uint32_t)runtime->system_count,
                                 .load = runtime->stats.load};
    return begun;
}

void profile_publish_stats(pawl_runtime *runtime) {
    mutex_lock(&runtime->profile.mutex);
    runtime->profile.stats = runtime->stats;
    mutex_unlock(&runtime->profile.mutex);
}

void profile_end_tick(pawl_runtime *runtime, const pawl_tick_profile *tick) {
    profile *in = &runtime->profile;
    if (in->trace != NULL && !trace_add_tick(in->trace, runtime, tick)) {
        runtime->stats.trace_ticks_dropped++;
    }
    mutex_lock(&in->mutex);
    in->oldest = in->oldest == in->end ? tick->tick : in->oldest;
    in->end = tick->tick + 1;
    in->oldest += in->end - in->oldest == in->capacity; /* the next tick takes its place */
    in->stats = runtime->stats;
    mutex_unlock(&in->mutex);
}

pawl_status pawl_runtime_profile(pawl_runtime *runtime, uint64_t tick, pawl_tick_profile *copy,
                                 pawl_system_profile *systems, size_t capacity) {
    REQUIRE(runtime);
    REQUIRE(copy);
    if (capacity > 0) {
        REQUIRE(systems);
    }
    profile *in = &runtime->profile;
    mutex_lock(&in->mutex);
    const bool is_held = tick >= in->oldest && tick < in->end;
    if (is_held) {
        *copy = in->ticks[tick % in->capacity];
        for (size_t i = 0; i < min_u64(capacity, runtime->system_count); i++) {
            systems[i] = rows_of(runtime, tick)[i];
        }
    }
    mutex_unlock(&in->mutex);
    return is_held ? PAWL_OK
                   : FAIL(PAWL_NOT_FOUND, "the profile does not hold tick %" PRIu64, tick);
}

pawl_status pawl_runtime_get_stats(pawl_runtime *runtime, pawl_runtime_stats *stats) {
    REQUIRE(runtime);
    REQUIRE(stats);
    mutex_lock(&runtime->profile.mutex);
    *stats = runtime->profile.stats;
    mutex_unlock(&runtime->profile.mutex);
    return PAWL_OK;
}
