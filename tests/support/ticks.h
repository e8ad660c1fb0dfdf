/* Shorthand for tests of the runtime, and a clock that they control. */
#ifndef PAWL_TESTS_SUPPORT_TICKS_H
#define PAWL_TESTS_SUPPORT_TICKS_H

#include "fixture.h"

/* Loops over 1, 2 and 8. */
#define FOR_EACH_WORKER_COUNT(workers) \
    for (uint32_t workers = 1; (workers) <= 8; (workers) *= 2 * (workers))

/* Replaces the fixture's runtime. With the database closed, it has none. */
void start_runtime(fixture *test, pawl_runtime_options options);
pawl_queue *add_queue(const fixture *test, pawl_queue_options options);

pawl_runtime_stats runtime_stats_of(const fixture *test);
/* A system's row of the last tick. */
pawl_system_profile row_of(const fixture *test, const char *system);
/* The tick is fenced all the same, and the message has both words. */
void assert_step_fails(const fixture *test, const char *system, const char *cause);

pawl_status do_nothing(pawl_context *context);
/* Fails with PAWL_ABORTED, "out of luck". */
pawl_status always_fail(pawl_context *context);

/* Opens the database on a monotonic clock that starts at 0, and moves only by sleeping, by
 * pass_time, and by `reading_ns` whenever it is read. */
void open_on_fake_clock(fixture *test, int64_t reading_ns);
/* Returns the time afterwards. */
int64_t pass_time(int64_t duration_ns);
/* On a clock by which every parallel query is worth as many slices as it can have. */
void open_for_slicing(fixture *test);

#endif
