/* What a workload is, and how one is measured. docs/internals/benchmark-method.md has more. */
#ifndef PAWL_BENCH_HARNESS_H
#define PAWL_BENCH_HARNESS_H

#include "support.h"

#include <limits.h>
#include <pawl/pawl.h>

enum { ROUNDS = 5, MAX_CONTENDERS = 6 };

/* Pawl's default distance between checkpoints, which SQLite is given too. */
#define CHECKPOINT_BYTES (64 * MEBIBYTE)
/* Once this much has been written, a log reuses its space and no longer grows. */
#define AGED_LOG_BYTES (CHECKPOINT_BYTES * 5 / 2)

/* Some work and the time it took. A step times itself, to leave out its own checks. */
typedef struct lap {
    uint64_t operations;
    int64_t ns;
} lap;

static inline lap lap_since(int64_t start_ns, uint64_t operations) {
    return (lap){operations, now_ns() - start_ns};
}

/* One contender's files and world, from its open to its close. */
typedef struct bench_venue {
    char path[PATH_MAX];            /* its own, for a file or a folder; nothing is there at first */
    uint32_t setting;               /* the contender's */
    pawl_db *db;                    /* its world, while it has one */
    const struct bench_venue *pawl; /* the first contender's, which is opened first */
} bench_venue;

typedef lap step_function(void *state);

/* Pawl or a baseline. Its functions call fail() on an error or a wrong result. */
typedef struct bench_contender {
    const char *name;
    /* Distinguishes contenders that share a name. The fastest of them counts as that baseline. */
    const char *variant;
    void *(*open)(bench_venue *venue); /* loads the data, and returns the state */
    step_function *step;               /* called until the round is over */
    void (*close)(void *state);        /* verifies what the steps left, and frees the state */
    uint32_t setting;
} bench_contender;

/* A baseline that is a known number of bytes for each operation. It allocates and writes nothing,
 * so it adds nothing to what is measured of the process. */
/* clang-format off */
#define SIZE_CONTENDER(name, bytes) {name, NULL, size_open, size_step, size_close, bytes}
/* clang-format on */

void *size_open(bench_venue *venue);
lap size_step(void *state);
void size_close(void *state);

/* The least acceptable value of baseline / Pawl. */
typedef struct bench_target {
    const char *baseline;
    double ratio;
} bench_target;

typedef struct bench_workload {
    const char *name;
    const char *summary;
    const char *operation;  /* what a figure is the time of */
    bool counts_bytes;      /* a lap's `ns` holds bytes, not time */
    uint32_t round_ms;      /* 0: a round is one step */
    uint32_t pawl_round_ms; /* for timed rounds that must span checkpoints; 0: round_ms */
    bench_contender contenders[MAX_CONTENDERS]; /* Pawl first */
    bench_target targets[MAX_CONTENDERS];       /* one for each name among the others */
    /* Replaces the contenders, for a workload that prints its own report and runs only when
     * named. */
    void (*show)(const char *folder, bool json);
} bench_workload;

typedef struct bench_result {
    size_t contender_count;
    double median_ns[MAX_CONTENDERS]; /* per operation */
    uint64_t checkpoints;             /* that Pawl completed within its timed rounds */
    int64_t overhang_ns; /* the median time for which its threads worked on after a round */
} bench_result;

/* Runs the contenders in turn, with their files in the empty `folder`. */
bench_result measure(const bench_workload *workload, const char *folder);

#endif
