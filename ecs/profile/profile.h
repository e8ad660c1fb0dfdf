/* The profile of the recent ticks: a ring, whose rows the running systems fill in directly.
 *
 * Tick N is at position N % capacity of `ticks`, and has a row for each system at the same position
 * of `rows`.
 *
 * 1. Readers see the ticks from `oldest` up to, but without, `end`. These are fewer than
 *    `capacity`, so the tick in progress has a position of its own, and is written
 *    without the mutex. */
#ifndef PAWL_ECS_PROFILE_PROFILE_H
#define PAWL_ECS_PROFILE_PROFILE_H

#include "ecs/profile/trace.h"

typedef struct profile_ring {
    pawl_tick_profile *ticks;
    pawl_system_profile *rows;
    uint32_t capacity;   /* ticks, the one in progress included */
    trace_writer *trace; /* or null */

    os_mutex mutex; /* guards all below, and the ticks from `oldest` to `end` */
    uint64_t oldest;
    uint64_t end;
    pawl_runtime_stats stats; /* a copy of the runner's, for other threads */
} profile_ring;

/* Allocates the ring, and opens the trace if the options name one. The mutex must be ready. */
pawl_status profile_open(profile_ring *profile, const system_runner *runner);

/* Releases the profile, opened or not. Returns the trace's failure, if it had one. */
pawl_status profile_close(profile_ring *profile, const system_runner *runner);

/* Gives each execution an empty row, and returns the tick's own. */
pawl_tick_profile *profile_begin_tick(profile_ring *profile, const system_runner *runner);

/* Adds the tick to the trace, and lets other threads read it and the statistics. */
void profile_end_tick(profile_ring *profile, system_runner *runner, const pawl_tick_profile *tick);

/* Lets other threads read the runner's statistics as they are now. */
void profile_publish_stats(profile_ring *profile, const system_runner *runner);

/* Copies a tick and up to `capacity` of its rows, on any thread. Returns PAWL_NOT_FOUND if the ring
 * does not hold the tick. */
pawl_status profile_read_tick(profile_ring *profile, const system_runner *runner, uint64_t tick,
                              pawl_tick_profile *copy, pawl_system_profile *systems,
                              size_t capacity);

/* Copies the statistics that were last published, on any thread. */
void profile_read_stats(profile_ring *profile, pawl_runtime_stats *stats);

#endif
