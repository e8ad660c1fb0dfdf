/* The profile: where each tick's time went. Any thread may call these functions. Points in time are
 * nanoseconds from the tick's start, except for `wall_ns`. */
#ifndef PAWL_PROFILE_H
#define PAWL_PROFILE_H

#include <pawl/runtime.h>

/* Why a system did not run in a tick. */
typedef enum pawl_skip {
    PAWL_RAN = 0,
    PAWL_SKIP_DIVISOR = 1,           /* the tick is not a multiple of its `divisor` */
    PAWL_SKIP_GATE = 2,              /* its `should_run` returned false */
    PAWL_SKIP_NO_CHANGES = 3,        /* its `changed` found no entity */
    PAWL_SKIP_DEPENDENCY_FAILED = 4, /* a system before it in its DAG failed */
    PAWL_SKIP_CANCELLED = 5,         /* another system failed, under `strict` */
    PAWL_SKIP_THROTTLED = 6,         /* by overload; see pawl_load */
    PAWL_SKIP_SHED = 7,              /* by overload too */
    PAWL_SKIP_CUT = 8 /* it has no turn left in the finish of a cut tick; see pawl_runtime_step */
} pawl_skip;

/* One system in one tick. */
typedef struct pawl_system_profile {
    uint64_t tick;
    const char *system; /* lives as long as the runtime */
    int64_t ready_ns;   /* when the systems before it were done */
    int64_t start_ns;   /* when a worker took it; it may then wait for another thread's commit */
    int64_t end_ns;
    int64_t duration_ns;
    int64_t cpu_ns;    /* the time that workers spent on it, summed */
    uint64_t entities; /* the rows or requests that it was handed, or the timers that it fired */
    uint32_t chunks;
    uint32_t workers; /* how many different workers ran it */
    pawl_skip skip;
    pawl_status status;
} pawl_system_profile;

/* One tick. */
typedef struct pawl_tick_profile {
    uint64_t tick;
    int64_t wall_ns;     /* when it began, since 1970 */
    int64_t duration_ns; /* the systems, the fence and the wait for the disk */
    int64_t fence_start_ns;
    int64_t fence_ns; /* how long the fence took */
    int64_t disk_wait_ns;
    /* Written to the log since the previous tick ended, for any thread. A tick's own changes may
     * count in a later one, unless it waits for its fence. */
    uint64_t log_bytes;
    uint32_t system_count;
    pawl_load load;
} pawl_tick_profile;

/* Copies out a recent tick's profile, and those of its first `capacity` systems, in the order they
 * were added. `systems` may be null if `capacity` is 0. PAWL_NOT_FOUND if the tick is not complete,
 * or is older than `profile_ticks`. */
PAWL_API pawl_status pawl_runtime_profile(pawl_runtime *runtime, uint64_t tick,
                                          pawl_tick_profile *profile, pawl_system_profile *systems,
                                          size_t capacity);

/* As of the last complete tick. The counts are since the runtime was created. */
typedef struct pawl_runtime_stats {
    uint64_t ticks; /* completed in the world's life */
    uint64_t system_failures;
    uint64_t commands_queued;
    uint64_t commands_refused;
    uint64_t spawns_dropped; /* because the target of their cascading link died before the fence */
    uint64_t events_overflowed;   /* lost by a consumer of a queue with `drops_oldest` */
    uint64_t ticks_given_up;      /* by a loop that was late; see `max_catch_up` */
    uint64_t trace_ticks_dropped; /* past the trace's limit, or while its disk was too slow */
    pawl_load load;
    uint64_t events_set_aside;   /* because their consumer kept failing; see pawl_queue_options */
    uint64_t events_unclaimed;   /* stored ones that this runtime has no queue or consumer for */
    uint64_t timer_failures;     /* firings that were rolled back */
    uint64_t requests_failed;    /* refused because their handler or its commit failed */
    uint64_t requests_unhandled; /* dropped because no system that took them has committed */
} pawl_runtime_stats;

/* Copies out the runtime's statistics. */
PAWL_API pawl_status pawl_runtime_get_stats(pawl_runtime *runtime, pawl_runtime_stats *stats);

/* A trace is the profile, streamed to the file `trace_path`. This is one system of the schedule
 * that it records. Systems are numbered in the order they were added. */
typedef struct pawl_trace_system {
    const char *name;
    const char *track;
    const char *dag;
    const uint32_t *successors; /* the numbers of the systems in its track that wait for it */
    uint32_t successor_count;
    uint32_t number;
    uint32_t track_number;
    uint32_t worker_count; /* the runtime's */
} pawl_trace_system;

/* A stretch of time that one worker spent on one system. */
typedef struct pawl_trace_span {
    int64_t start_ns;
    int64_t end_ns;
    uint32_t system;
    uint32_t worker;
} pawl_trace_span;

/* Gets the contents of a trace: first each `system`, and then each `tick`, followed by a `row` for
 * each of its systems and by its spans. A function may be null. Its argument is valid until it
 * returns, and its failure ends the reading. */
typedef struct pawl_trace_visitor {
    void *user;
    pawl_status (*system)(void *user, const pawl_trace_system *system);
    pawl_status (*tick)(void *user, const pawl_tick_profile *tick);
    pawl_status (*row)(void *user, uint32_t system, const pawl_system_profile *row);
    pawl_status (*span)(void *user, const pawl_trace_span *span);
} pawl_trace_visitor;

/* Reads a trace file up to its last whole tick, so the file may still be written, or have been cut
 * short by a crash. PAWL_FOREIGN if it is not a trace, and PAWL_CORRUPT if it is damaged. */
PAWL_API pawl_status pawl_trace_read(const char *path, const pawl_trace_visitor *visitor);

#endif
