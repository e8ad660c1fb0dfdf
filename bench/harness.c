#include "harness.h"

#include "world.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define QUIET_NS (20 * MILLISECOND_NS)
#define SETTLE_LIMIT_NS (5 * SECOND_NS)
#define ROUND_LIMIT_NS (5 * SECOND_NS)

enum { EXTENSION_MS = 20 };

void *size_open(bench_venue *venue) {
    return venue;
}

lap size_step(void *state) {
    const bench_venue *venue = state;
    return (lap){1, venue->setting};
}

void size_close(void *state) {
    (void)state;
}

/* Whether the thread is running or waiting for the disk. */
static bool thread_is_busy(const char *stat_path) {
    FILE *file = fopen(stat_path, "r");
    if (file == NULL) {
        return false;
    }
    char line[128];
    const char *name_end = fgets(line, sizeof line, file) != NULL ? strrchr(line, ')') : NULL;
    fclose(file);
    return name_end != NULL && (name_end[2] == 'R' || name_end[2] == 'D');
}

static bool other_threads_are_busy(void) {
    glob_t threads;
    check_system(glob("/proc/self/task/*/stat", GLOB_NOSORT, NULL, &threads) == 0, "list threads");
    size_t busy = 0;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        busy += thread_is_busy(threads.gl_pathv[i]);
    }
    globfree(&threads);
    return busy > 1;
}

/* Waits for background work, which would slow the next contender, and returns how long it went on.
 * Forcing a checkpoint instead would keep the natural ones out of the rounds. */
static int64_t settle(void) {
    const int64_t start = now_ns();
    int64_t last_busy = start;
    while (now_ns() - last_busy < QUIET_NS && last_busy - start < SETTLE_LIMIT_NS) {
        sleep_until(now_ns() + MILLISECOND_NS);
        if (other_threads_are_busy()) {
            last_busy = now_ns();
        }
    }
    return last_busy - start;
}

/* Syncs the loaded data, so that the kernel does not write it back during the timed rounds. */
static void sync_file_system(const char *folder) {
    const int descriptor = open(folder, O_RDONLY | O_DIRECTORY);
    check_system(descriptor >= 0 && syncfs(descriptor) == 0, "sync the file system");
    close(descriptor);
}

static void run_steps(const bench_contender *contender, void *state, uint32_t duration_ms,
                      lap *total) {
    const int64_t end = now_ns() + duration_ms * MILLISECOND_NS;
    do {
        const lap done = contender->step(state);
        total->operations += done.operations;
        total->ns += done.ns;
    } while (now_ns() < end);
}

/* A round's figure is its mean time for an operation, so that stalls count. */
static double mean_ns(lap total) {
    return (double)total.ns / (double)total.operations;
}

static double run_round(const bench_contender *contender, void *state, uint32_t round_ms) {
    lap total = {0};
    run_steps(contender, state, round_ms, &total);
    return mean_ns(total);
}

static uint64_t checkpoints_of(const bench_venue *venue) {
    return venue->db != NULL ? world_stats(venue->db).checkpoints : 0;
}

/* Runs one of Pawl's rounds. With `pawl_round_ms`, the round is extended until it includes a
 * checkpoint, because the median would hide a cost that only some rounds bear. */
static double run_pawl_round(const bench_workload *workload, void *state,
                             const bench_venue *venue) {
    const bench_contender *pawl = &workload->contenders[0];
    if (workload->pawl_round_ms == 0) {
        return run_round(pawl, state, workload->round_ms);
    }
    const uint64_t before = checkpoints_of(venue);
    lap total = {0};
    run_steps(pawl, state, workload->pawl_round_ms, &total);
    while (checkpoints_of(venue) == before && total.ns < ROUND_LIMIT_NS) {
        run_steps(pawl, state, EXTENSION_MS, &total);
    }
    return mean_ns(total);
}

static void run_timed_rounds(const bench_workload *workload, void *const *states,
                             const bench_venue *pawl, bench_result *result) {
    double figures[MAX_CONTENDERS][ROUNDS];
    double overhangs[ROUNDS];
    for (uint32_t round = 0; round < ROUNDS; round++) {
        const uint64_t before = checkpoints_of(pawl);
        figures[0][round] = run_pawl_round(workload, states[0], pawl);
        result->checkpoints += checkpoints_of(pawl) - before;
        overhangs[round] = (double)settle();
        for (size_t i = 1; i < result->contender_count; i++) {
            figures[i][round] = run_round(&workload->contenders[i], states[i], workload->round_ms);
            settle();
        }
    }
    for (size_t i = 0; i < result->contender_count; i++) {
        result->median_ns[i] = percentile(figures[i], ROUNDS, 50);
    }
    result->overhang_ns = (int64_t)percentile(overhangs, ROUNDS, 50);
}

bench_result measure(const bench_workload *workload, const char *folder) {
    const bench_contender *contenders = workload->contenders;
    bench_venue venues[MAX_CONTENDERS] = {0};
    void *states[MAX_CONTENDERS] = {0};
    size_t count = 0;
    for (; count < MAX_CONTENDERS && contenders[count].name != NULL; count++) {
        bench_venue *next = &venues[count];
        if (snprintf(next->path, PATH_MAX, "%s/%zu", folder, count) >= PATH_MAX) {
            fail("the path of %s is too long", folder);
        }
        next->setting = contenders[count].setting;
        next->pawl = &venues[0];
        states[count] = contenders[count].open(next);
    }
    settle();
    sync_file_system(folder);
    for (size_t i = 0; i < count; i++) {
        run_round(&contenders[i], states[i], workload->round_ms); /* the warm-up */
        settle();
    }
    bench_result result = {.contender_count = count};
    run_timed_rounds(workload, states, &venues[0], &result);
    for (size_t i = 0; i < count; i++) {
        contenders[i].close(states[i]);
    }
    return result;
}
