/* Fills the profile's ring, and copies from it for other threads. */
#include "ecs/profile/profile.h"

#include <inttypes.h>

pawl_status profile_open(profile_ring *profile, const system_runner *runner) {
    profile->capacity = runner->options.profile_ticks + 1;
    profile->ticks = memory_zeroed(runner->os, profile->capacity * sizeof *profile->ticks);
    profile->rows = memory_zeroed(runner->os, profile->capacity * runner->catalog.system_count *
                                                  sizeof *profile->rows);
    if (profile->ticks == NULL || profile->rows == NULL) {
        return FAIL_MEMORY();
    }
    return runner->options.trace_path != NULL ? trace_open(runner, &profile->trace) : PAWL_OK;
}

pawl_status profile_close(profile_ring *profile, const system_runner *runner) {
    memory_release(runner->os, profile->ticks);
    memory_release(runner->os, profile->rows);
    mutex_destroy(&profile->mutex);
    return profile->trace != NULL ? trace_close(profile->trace) : PAWL_OK;
}

static pawl_system_profile *rows_of(const profile_ring *profile, const system_runner *runner,
                                    uint64_t tick) {
    return &profile->rows[tick % profile->capacity * runner->catalog.system_count];
}

pawl_tick_profile *profile_begin_tick(profile_ring *profile, const system_runner *runner) {
    const uint64_t tick = runner->tick.tick;
    pawl_system_profile *rows = rows_of(profile, runner, tick);
    for (size_t i = 0; i < runner->catalog.system_count; i++) {
        rows[i] = (pawl_system_profile){.tick = tick, .system = runner->catalog.plans[i]->name};
        runner->executions[i].row = &rows[i];
    }
    pawl_tick_profile *begun = &profile->ticks[tick % profile->capacity];
    *begun = (pawl_tick_profile){.tick = tick,
                                 .wall_ns = runner->tick.wall_ns,
                                 .system_count = (uint32_t)runner->catalog.system_count,
                                 .load = runner->stats.load};
    return begun;
}

void profile_publish_stats(profile_ring *profile, const system_runner *runner) {
    mutex_lock(&profile->mutex);
    profile->stats = runner->stats;
    mutex_unlock(&profile->mutex);
}

void profile_end_tick(profile_ring *profile, system_runner *runner, const pawl_tick_profile *tick) {
    if (profile->trace != NULL && !trace_add_tick(profile->trace, runner, tick)) {
        runner->stats.trace_ticks_dropped++;
    }
    mutex_lock(&profile->mutex);
    profile->oldest = profile->oldest == profile->end ? tick->tick : profile->oldest;
    profile->end = tick->tick + 1;
    profile->oldest +=
        profile->end - profile->oldest == profile->capacity; /* the next tick overwrites it */
    ASSERT(profile->end - profile->oldest < profile->capacity);
    profile->stats = runner->stats;
    mutex_unlock(&profile->mutex);
}

pawl_status profile_read_tick(profile_ring *profile, const system_runner *runner, uint64_t tick,
                              pawl_tick_profile *copy, pawl_system_profile *systems,
                              size_t capacity) {

    mutex_lock(&profile->mutex);
    const bool is_held = tick >= profile->oldest && tick < profile->end;
    if (is_held) {
        *copy = profile->ticks[tick % profile->capacity];
        for (size_t i = 0; i < min_u64(capacity, runner->catalog.system_count); i++) {
            systems[i] = rows_of(profile, runner, tick)[i];
        }
    }
    mutex_unlock(&profile->mutex);
    return is_held ? PAWL_OK
                   : FAIL(PAWL_NOT_FOUND, "the profile does not hold tick %" PRIu64, tick);
}

void profile_read_stats(profile_ring *profile, pawl_runtime_stats *stats) {
    mutex_lock(&profile->mutex);
    *stats = profile->stats;
    mutex_unlock(&profile->mutex);
}
