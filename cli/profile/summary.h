/* What a trace's ticks add up to. */
#ifndef CLI_PROFILE_SUMMARY_H
#define CLI_PROFILE_SUMMARY_H

#include "cli/figures.h"
#include "cli/profile/walk.h"

typedef struct {
    int64_t *values_ns; /* sorted, once the trace is read */
    size_t count;
} Times;

typedef struct {
    Times runs;
    uint64_t skips[SKIP_REASONS];
    uint64_t failures;
    uint64_t critical_runs;
    uint64_t entities;
    /* These count only the runs that were split into slices. */
    uint64_t parallel_runs;
    double workers;
    double busy_ns;
    double held_ns; /* each run's duration times its workers */
} SystemSummary;

typedef struct {
    uint64_t tick;
    int64_t duration_ns;
    int64_t fence_ns;
    int64_t disk_wait_ns;
} TickTimes;

typedef struct {
    TraceRange range; /* narrowed to what was read, since a live trace goes on growing */
    Schedule schedule;
    SystemSummary *systems;
    TickTimes *ticks; /* range.tick_count of them */
    size_t *by_time;  /* their indexes, slowest first */
    Times whole, fence, disk_wait;
    uint64_t overloaded_ticks;
    uint64_t log_bytes;
    size_t span_count;
} Summary;

/* The caller frees `summary`, also after a failure. */
pawl_status summarize(TraceRange range, Summary *summary);
void summary_free(Summary *summary);

/* The functions below need a summary with at least one tick. */

/* Visits the same ticks again. */
pawl_status summary_walk(const Summary *summary, TickVisitor *visit, void *user);
/* Writes one sentence, which has no character that needs escaping in HTML. */
void summary_write_headline(const Summary *summary, FILE *file);
FigureTable summary_table(const Summary *summary);

#endif
