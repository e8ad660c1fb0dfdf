/* Reading a trace a whole tick at a time, each with its critical path. */
#ifndef CLI_PROFILE_WALK_H
#define CLI_PROFILE_WALK_H

#include <pawl/pawl.h>

enum { SKIP_REASONS = PAWL_SKIP_CUT + 1 };

extern const char *const skip_names[SKIP_REASONS];

/* The trace's reader accepts only identifiers as names, so they need no escaping. */
typedef struct {
    char name[PAWL_MAX_NAME_BYTES + 1];
    char track[PAWL_MAX_NAME_BYTES + 1];
    char dag[PAWL_MAX_NAME_BYTES + 1];
    uint32_t *successors;
    uint32_t successor_count;
    uint32_t track_number;
    uint32_t depth; /* the length of the longest chain before it in its track */
} System;

typedef struct {
    System *systems;
    uint32_t *order; /* by track, and each after its predecessors */
    uint32_t system_count;
    uint32_t worker_count;
} Schedule;

typedef struct {
    pawl_tick_profile profile;
    size_t index; /* among the ticks that are visited */
    pawl_system_profile *rows;
    pawl_trace_span *spans;
    size_t span_count;
    /* The critical path: in each track, the chain of dependent systems that took longest. Skipped
     * systems are left out. */
    uint32_t *path;
    uint32_t path_length;
} Tick;

typedef struct {
    const char *path;
    uint64_t first_tick;
    uint64_t last_tick;
    size_t tick_count; /* for the progress line; 0 while it is unknown */
} TraceRange;

/* The schedule is the same in every call. */
typedef void TickVisitor(void *user, const Schedule *schedule, const Tick *tick);

/* The caller frees `schedule`, also after a failure. */
pawl_status walk_trace(const TraceRange *range, Schedule *schedule, TickVisitor *visit, void *user);
void schedule_free(Schedule *schedule);

#endif
