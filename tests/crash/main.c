/* pawl-crash: the crash-recovery suite. docs/internals/crash-suite.md describes it. */
#include "modes.h"
#include "verdict.h"

#include "os/base/os.h"

#include <ctype.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { VARIED_GAME_SEEDS = 8 };

static const struct {
    const char *name;
    void (*run)(const file_path *folder, uint64_t seed);
    const char *summary;
    uint64_t varied_seeds; /* so many in a row must migrate, move rows and drop pages; 0: none */
} modes[] = {
    {"power", mode_power, "simulated power losses, checked against a model", 32},
    {"points", mode_points, "a crash, EIO, ENOSPC or no memory at every operation", 24},
    {"kills", mode_kills, "SIGKILL for a process with several threads, on both back ends", 2},
    {"full", mode_full, "a disk that is really full", 32},
    {"market", mode_market, "power losses for a game with clients, claims and failing timers"},
    {"camp", mode_camp, "power losses for unbounded values, attached components and transitions"},
    {"editions", mode_editions, "a fault at every operation of a migration of that world"},
    {"stall", mode_stall, "a committer stalls while another goes on, and the power fails"},
    {"syncs", mode_syncs, "the real back ends ask the kernel to sync"},
};

static struct {
    const char *name;
    uint64_t amount;
} figures[32];

static uint64_t *figure_named(const char *name) {
    size_t at = 0;
    while (figures[at].name != NULL && strcmp(figures[at].name, name) != 0) {
        DEMAND_SYSTEM(++at < PAWL_COUNT(figures));
    }
    figures[at].name = name;
    return &figures[at].amount;
}

void tally(const char *name, uint64_t amount) {
    *figure_named(name) += amount;
}

typedef struct limits {
    uint64_t seed;
    uint64_t seeds;
    uint64_t count;
    uint64_t seconds;
} limits;

static int usage(void) {
    fputs("Usage: pawl-crash MODE [--seed FIRST] [--seeds N] [--count N] [--seconds N]\n\n"
          "Runs one seed after another, from 1 or FIRST, until the first limit is reached: that\n"
          "many seeds, crashes or seconds. Without a limit it runs one. Files go under $TMPDIR,\n"
          "or else /dev/shm or /tmp, and stay there after a failure.\n\n",
          stderr);
    for (size_t i = 0; i < PAWL_COUNT(modes); i++) {
        fprintf(stderr, "  %-8s %s\n", modes[i].name, modes[i].summary);
    }
    return 2;
}

static bool parse_limits(char **arguments, limits *parsed) {
    for (; arguments[0] != NULL; arguments += 2) {
        uint64_t *value = strcmp(arguments[0], "--seed") == 0      ? &parsed->seed
                          : strcmp(arguments[0], "--seeds") == 0   ? &parsed->seeds
                          : strcmp(arguments[0], "--count") == 0   ? &parsed->count
                          : strcmp(arguments[0], "--seconds") == 0 ? &parsed->seconds
                                                                   : NULL;
        if (value == NULL || arguments[1] == NULL || !isdigit((unsigned char)arguments[1][0])) {
            return false;
        }
        char *end = NULL;
        *value = strtoull(arguments[1], &end, 10);
        if (*end != '\0') {
            return false;
        }
    }
    parsed->seeds += parsed->seeds == 0 && parsed->count == 0 && parsed->seconds == 0;
    return true;
}

static bool reaches(uint64_t amount, uint64_t limit) {
    return limit > 0 && amount >= limit;
}

int main(int count, char **arguments) {
    size_t mode = 0;
    while (count > 1 && mode < PAWL_COUNT(modes) && strcmp(modes[mode].name, arguments[1]) != 0) {
        mode++;
    }
    limits limit = {.seed = 1};
    if (count < 2 || mode == PAWL_COUNT(modes) || !parse_limits(arguments + 2, &limit)) {
        return usage();
    }
    /* Every case frees all that it allocated, and fresh pages would take a third of the time. */
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    prefer_folders_in_memory();
    const file_path folder = make_temporary_folder();
    const int64_t start_ns = os_linux.monotonic_ns(&os_linux);
    uint64_t seeds = 0;
    double seconds = 0;
    do {
        verdict_begin(modes[mode].name, limit.seed + seeds);
        modes[mode].run(&folder, limit.seed + seeds++);
        seconds = (double)(os_linux.monotonic_ns(&os_linux) - start_ns) / OS_SECOND_NS;
    } while (!reaches(seeds, limit.seeds) && !reaches(figures[0].amount, limit.count) &&
             !reaches((uint64_t)seconds, limit.seconds));
    remove_path(&folder);
    if (reaches(seeds, modes[mode].varied_seeds)) {
        DEMAND(*figure_named(MIGRATIONS) > 0 && *figure_named(ROWS_MOVED) > 0 &&
                   *figure_named(PAGES_DROPPED) > 0,
               "the workload has not migrated, moved rows and dropped pages");
        DEMAND(*figure_named(EVENTS_TAKEN) > 0 &&
                   (modes[mode].run == mode_kills || *figure_named(CUT_TICKS_FINISHED) > 0),
               "the workload has not taken events and finished cut ticks");
        DEMAND(modes[mode].run == mode_kills || *figure_named(SAVEPOINT_ROLLBACKS) > 0,
               "the workload has not rolled back to a savepoint");
    }
    if (modes[mode].run == mode_market && reaches(seeds, VARIED_GAME_SEEDS)) {
        DEMAND(*figure_named(CUT_TICKS_FOUND) > 0 && *figure_named(REQUESTS_SETTLED) > 0 &&
                   *figure_named(CLAIMS) > 0 && *figure_named(TIMERS_RETRIED) > 0,
               "the market has not cut ticks, settled requests, claimed and tried timers again");
    }
    if (modes[mode].run == mode_camp && reaches(seeds, VARIED_GAME_SEEDS)) {
        DEMAND(*figure_named(CUT_TICKS_FOUND) > 0 && *figure_named(MIGRATIONS) > 0 &&
                   *figure_named(MIGRATIONS_IN_PLACE) > 0 && *figure_named(TRANSITIONS_HEARD) > 0 &&
                   *figure_named(COMPONENTS_ENDED) > 0,
               "the camp has not cut ticks, migrated in both ways, heard transitions and ended "
               "components");
    }
    printf("%s: seeds %" PRIu64 " to %" PRIu64 " passed in %.1f s\n", modes[mode].name, limit.seed,
           limit.seed + seeds - 1, seconds);
    for (size_t i = 0; i < PAWL_COUNT(figures) && figures[i].name != NULL; i++) {
        printf("%12" PRIu64 " %s\n", figures[i].amount, figures[i].name);
    }
    return 0;
}
