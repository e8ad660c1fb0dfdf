/* Where the ticks went. Any thread may call these. Times are from the tick's start. */
#ifndef PAWL_PROFILE_H
#define PAWL_PROFILE_H

#include <pawl/runtime.h>

typedef enum pawl_skip {
    PAWL_RAN = 0,
    PAWL_SKIP_DIVISOR = 1,
    PAWL_SKIP_GATE = 2,
    PAWL_SKIP_NO_CHANGES = 3,
    PAWL_SKIP_DEPENDENCY_FAILED = 4,
    PAWL_SKIP_CANCELLED = 5, /* by the strict policy */
    PAWL_SKIP_THROTTLED = 6,
    PAWL_SKIP_SHED = 7
} pawl_skip;

typedef struct pawl_system_profile {
    uint64_t tick;
    const char *system; /* lives as long as the runtime */
    int64_t ready_ns;   /* the systems before it were done */
    int64_t start_ns;   /* a worker took it; it may then wait for another thread's commit */
    int64_t end_ns;
    int64_t duration_ns;
    int64_t cpu_ns;    /* the time that workers spent on it, summed */
    uint64_t entities; /* handed to it, or timers fired */
    uint32_t chunks;
    uint32_t workers; /* distinct ones */
    pawl_skip skip;
    pawl_status status;
} pawl_system_profile;

typedef struct pawl_tick_profile {
    uint64_t tick;
    int64_t wall_ns;     /* when it began, since 1970 */
    int64_t duration_ns; /* the systems, the fence and the wait */
    int64_t fence_start_ns;
    int64_t fence_ns;
    int64_t disk_wait_ns;
    uint64_t log_bytes; /* appended since the fence before, by anyone */
    uint32_t system_count;
    pawl_load load;
} pawl_tick_profile;

/* Copies a recent tick's row, and the first `capacity` of its systems' rows, in the order they were
 * added. PAWL_NOT_FOUND if the tick is not complete, or older than `profile_ticks`. */
PAWL_API pawl_status pawl_runtime_profile(pawl_runtime *runtime, uint64_t tick,
                                          pawl_tick_profile *profile, pawl_system_profile *systems,
                                          size_t capacity);

/* As of the last complete tick. The counts are since the runtime was created. */
typedef struct pawl_runtime_stats {
    uint64_t ticks; /* in the world's life */
    uint64_t system_failures;
    uint64_t commands_queued;
    uint64_t commands_refused;
    uint64_t spawns_dropped; /* by the fence */
    uint64_t events_overflowed;
    uint64_t ticks_given_up;      /* by a late loop */
    uint64_t trace_ticks_dropped; /* past the trace's limit, or while its disk was too slow */
    pawl_load load;
} pawl_runtime_stats;

PAWL_API pawl_status pawl_runtime_get_stats(pawl_runtime *runtime, pawl_runtime_stats *stats);

/* A system of a trace's schedule. Systems are numbered in the order they were added. */
typedef struct pawl_trace_system {
    const char *name;
    const char *track;
    const char *dag;
    const uint32_t *successors; /* within its track */
    uint32_t successor_count;
    uint32_t number;
    uint32_t track_number;
    uint32_t worker_count; /* the runtime's */
} pawl_trace_system;

/* A stretch of one worker's time. */
typedef struct pawl_trace_span {
    int64_t start_ns;
    int64_t end_ns;
    uint32_t system;
    uint32_t worker;
} pawl_trace_span;

/* The schedule comes first, and then each tick followed by its rows and spans. A function may be
 * null, and its failure ends the reading. What it is given is valid until it returns. */
typedef struct pawl_trace_visitor {
    void *user;
    pawl_status (*system)(void *user, const pawl_trace_system *system);
    pawl_status (*tick)(void *user, const pawl_tick_profile *tick);
    pawl_status (*row)(void *user, uint32_t system, const pawl_system_profile *row);
    pawl_status (*span)(void *user, const pawl_trace_span *span);
} pawl_trace_visitor;

/* Reads a trace file, also one that is being written or was cut short by a crash, up to its last
 * whole tick. PAWL_FOREIGN if it is no trace, PAWL_CORRUPT if it is damaged. */
PAWL_API pawl_status pawl_trace_read(const char *path, const pawl_trace_visitor *visitor);

#endif
