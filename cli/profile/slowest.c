/* The slowest ticks, each with its critical path. */
#include "cli/memory.h"
#include "cli/profile/outputs.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LINE_COLUMNS = 100 };

typedef struct {
    uint32_t system;
    int64_t duration_ns;
} Step;

typedef struct {
    Step *steps;
    uint32_t step_count;
} Path;

typedef struct {
    size_t *ranks; /* by tick index: its rank among the slowest, from 1; or 0 */
    Path *paths;
} Search;

static void keep_path(void *user, const Schedule *schedule, const Tick *tick) {
    (void)schedule;
    const Search *search = user;
    if (search->ranks[tick->index] == 0) {
        return;
    }
    Path *path = &search->paths[search->ranks[tick->index] - 1];
    *path = (Path){must_allocate(tick->path_length, sizeof(Step)), tick->path_length};
    for (uint32_t i = 0; i < tick->path_length; i++) {
        path->steps[i] = (Step){tick->path[i], tick->rows[tick->path[i]].duration_ns};
    }
}

static void print_tick(const Schedule *schedule, const TickTimes *tick, const Path *path) {
    double path_ns = 0;
    for (uint32_t i = 0; i < path->step_count; i++) {
        path_ns += (double)path->steps[i].duration_ns;
    }
    const double rest_ns =
        (double)tick->duration_ns - (double)tick->fence_ns - (double)tick->disk_wait_ns - path_ns;
    printf("tick %" PRIu64 ": %s = critical path %s + off the path %s + fence %s + disk wait %s\n",
           tick->tick, time_figure((double)tick->duration_ns).text, time_figure(path_ns).text,
           time_figure(rest_ns).text, time_figure((double)tick->fence_ns).text,
           time_figure((double)tick->disk_wait_ns).text);
    int column = printf("   %s", path->step_count == 0 ? " no system ran" : "");
    for (uint32_t i = 0; i < path->step_count; i++) {
        char step[sizeof(Figure) + PAWL_MAX_NAME_BYTES + 8];
        const int length = snprintf(step, sizeof step, " %s%s %s", i > 0 ? "> " : "",
                                    schedule->systems[path->steps[i].system].name,
                                    time_figure((double)path->steps[i].duration_ns).text);
        if (column + length > LINE_COLUMNS) {
            column = printf("\n   ") - 1;
        }
        column += printf("%s", step);
    }
    putchar('\n');
}

pawl_status print_slowest_ticks(const Summary *summary, size_t count) {
    count = count < summary->range.tick_count ? count : summary->range.tick_count;
    if (count == 0) {
        return PAWL_OK;
    }
    Search search = {must_allocate(summary->range.tick_count, sizeof *search.ranks),
                     must_allocate(count, sizeof *search.paths)};
    for (size_t i = 0; i < count; i++) {
        search.ranks[summary->by_time[i]] = i + 1;
    }
    const pawl_status status = summary_walk(summary, keep_path, &search);
    fputs(status == PAWL_OK ? "\nSlowest ticks\n" : "", stdout);
    for (size_t i = 0; i < count; i++) {
        if (status == PAWL_OK) {
            print_tick(&summary->schedule, &summary->ticks[summary->by_time[i]], &search.paths[i]);
        }
        free(search.paths[i].steps);
    }
    free(search.ranks);
    free(search.paths);
    return status;
}
