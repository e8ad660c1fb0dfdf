#include "cli/profile/summary.h"

#include "cli/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void add_time(Times *times, int64_t value_ns) {
    times->values_ns = must_extend(times->values_ns, times->count, sizeof value_ns);
    times->values_ns[times->count++] = value_ns;
}

static int compare_times(const void *first, const void *second) {
    const int64_t one = *(const int64_t *)first;
    const int64_t other = *(const int64_t *)second;
    return (one > other) - (one < other);
}

static void sort_times(Times *times) {
    if (times->count > 0) {
        qsort(times->values_ns, times->count, sizeof *times->values_ns, compare_times);
    }
}

/* Uses the nearest rank, so that the result is always a time that was measured. */
static Figure percentile(const Times *times, size_t percent) {
    const size_t rank = (times->count * percent + 99) / 100;
    return rank > 0 ? time_figure((double)times->values_ns[rank - 1]) : (Figure){"-"};
}

static void add_row(SystemSummary *system, const pawl_system_profile *row) {
    system->skips[row->skip]++;
    system->failures += row->status != PAWL_OK;
    if (row->skip != PAWL_RAN) {
        return;
    }
    add_time(&system->runs, row->duration_ns);
    system->entities += row->entities;
    if (row->chunks > 1) {
        system->parallel_runs++;
        system->workers += row->workers;
        system->busy_ns += (double)row->cpu_ns;
        system->held_ns += (double)row->duration_ns * row->workers;
    }
}

static void add_tick(void *user, const Schedule *schedule, const Tick *tick) {
    Summary *summary = user;
    const pawl_tick_profile *profile = &tick->profile;
    if (summary->systems == NULL) {
        summary->systems = must_allocate(schedule->system_count, sizeof *summary->systems);
    }
    summary->ticks = must_extend(summary->ticks, tick->index, sizeof *summary->ticks);
    summary->ticks[tick->index] =
        (TickTimes){profile->tick, profile->duration_ns, profile->fence_ns, profile->disk_wait_ns};
    add_time(&summary->whole, profile->duration_ns);
    add_time(&summary->fence, profile->fence_ns);
    add_time(&summary->disk_wait, profile->disk_wait_ns);
    summary->overloaded_ticks += profile->load != PAWL_LOAD_NORMAL;
    summary->log_bytes += profile->log_bytes;
    summary->span_count += tick->span_count;
    for (uint32_t i = 0; i < schedule->system_count; i++) {
        add_row(&summary->systems[i], &tick->rows[i]);
    }
    for (uint32_t i = 0; i < tick->path_length; i++) {
        summary->systems[tick->path[i]].critical_runs++;
    }
}

static int compare_slowness(const void *first, const void *second, void *ticks) {
    const TickTimes *one = (const TickTimes *)ticks + *(const size_t *)first;
    const TickTimes *other = (const TickTimes *)ticks + *(const size_t *)second;
    const int order = compare_times(&other->duration_ns, &one->duration_ns);
    return order != 0 ? order : (one > other) - (one < other);
}

pawl_status summarize(TraceRange range, Summary *summary) {
    *summary = (Summary){0};
    PAWL_TRY(walk_trace(&range, &summary->schedule, add_tick, summary));
    const size_t count = summary->whole.count;
    if (count == 0) {
        return PAWL_OK;
    }
    summary->range =
        (TraceRange){range.path, summary->ticks[0].tick, summary->ticks[count - 1].tick, count};
    for (uint32_t i = 0; i < summary->schedule.system_count; i++) {
        sort_times(&summary->systems[i].runs);
    }
    sort_times(&summary->whole);
    sort_times(&summary->fence);
    sort_times(&summary->disk_wait);
    summary->by_time = must_allocate(count, sizeof *summary->by_time);
    for (size_t i = 0; i < count; i++) {
        summary->by_time[i] = i;
    }
    qsort_r(summary->by_time, count, sizeof *summary->by_time, compare_slowness, summary->ticks);
    return PAWL_OK;
}

void summary_free(Summary *summary) {
    for (uint32_t i = 0; summary->systems != NULL && i < summary->schedule.system_count; i++) {
        free(summary->systems[i].runs.values_ns);
    }
    free(summary->systems);
    free(summary->ticks);
    free(summary->by_time);
    free(summary->whole.values_ns);
    free(summary->fence.values_ns);
    free(summary->disk_wait.values_ns);
    schedule_free(&summary->schedule);
}

typedef struct {
    const Summary *summary;
    TickVisitor *visit;
    void *user;
    size_t matched;
    bool differs;
} Revisit;

/* Visits a tick only while the trace still matches the summary. A game that restarts replaces its
 * trace, and visitors use the tick to index the summary's arrays. */
static void visit_if_same(void *user, const Schedule *schedule, const Tick *tick) {
    Revisit *again = user;
    const Summary *summary = again->summary;
    again->differs = again->differs || tick->index >= summary->range.tick_count ||
                     schedule->system_count != summary->schedule.system_count ||
                     tick->profile.duration_ns != summary->ticks[tick->index].duration_ns;
    if (!again->differs) {
        again->matched++;
        again->visit(again->user, schedule, tick);
    }
}

pawl_status summary_walk(const Summary *summary, TickVisitor *visit, void *user) {
    Revisit again = {.summary = summary, .visit = visit, .user = user};
    Schedule schedule;
    const pawl_status status = walk_trace(&summary->range, &schedule, visit_if_same, &again);
    schedule_free(&schedule);
    return status != PAWL_OK || again.matched == summary->range.tick_count
               ? status
               : pawl_fail(PAWL_CONFLICT, "the trace was replaced while it was read; try again");
}

void summary_write_headline(const Summary *summary, FILE *file) {
    const TraceRange *range = &summary->range;
    fprintf(file, "%s, from %" PRIu64 " to %" PRIu64 ", on %s; %s of log a tick",
            counted(range->tick_count, "tick", "ticks").text, range->first_tick, range->last_tick,
            counted(summary->schedule.worker_count, "worker", "workers").text,
            bytes_figure(summary->log_bytes / range->tick_count).text);
    const uint64_t missing = range->last_tick - range->first_tick + 1 - range->tick_count;
    if (missing > 0) {
        fprintf(file, "; %s not recorded", count_figure(missing).text);
    }
    if (summary->overloaded_ticks > 0) {
        fprintf(file, "; %s overloaded", count_figure(summary->overloaded_ticks).text);
    }
    fputs(".\n", file);
}

static void add_time_cells(FigureTable *table, const char *name, const Times *times) {
    figures_add(table, "%s\t%s\t%s\t%s\t%s", name, count_figure(times->count).text,
                percentile(times, 50).text, percentile(times, 99).text,
                percentile(times, 100).text);
}

static void add_skips_cell(FigureTable *table, const SystemSummary *system) {
    char text[SKIP_REASONS * (sizeof(Figure) + 2)] = "";
    for (size_t reason = PAWL_RAN + 1; reason < SKIP_REASONS; reason++) {
        const size_t length = strlen(text);
        if (system->skips[reason] > 0) {
            snprintf(text + length, sizeof text - length, "%s%s", length > 0 ? "; " : "",
                     counted(system->skips[reason], skip_names[reason], skip_names[reason]).text);
        }
    }
    figures_add(table, "%s", text[0] != '\0' ? text : "0");
}

static void add_system_row(FigureTable *table, const Summary *summary, uint32_t number) {
    const SystemSummary *system = &summary->systems[number];
    const uint64_t runs = system->runs.count > 0 ? system->runs.count : 1;
    add_time_cells(table, summary->schedule.systems[number].name, &system->runs);
    figures_add(table, "%s\t%.0f%%", count_figure((system->entities + runs / 2) / runs).text,
                100 * (double)system->critical_runs / (double)summary->range.tick_count);
    if (system->held_ns > 0) {
        figures_add(table, "%.1f\t%.0f%%", system->workers / (double)system->parallel_runs,
                    100 * system->busy_ns / system->held_ns);
    } else {
        figures_add(table, "-\t-");
    }
    figures_add(table, "%s", count_figure(system->failures).text);
    add_skips_cell(table, system);
}

FigureTable summary_table(const Summary *summary) {
    FigureTable table = {.alignments = "lrrrrrrrrrl"};
    figures_add(&table, "system\truns\tmedian\tp99\tmax\tentities\tcritical\tworkers\tefficiency\t"
                        "failed\tskips");
    for (uint32_t i = 0; i < summary->schedule.system_count; i++) {
        add_system_row(&table, summary, summary->schedule.order[i]);
    }
    const struct {
        const char *name;
        const Times *times;
    } parts[] = {{"(fence)", &summary->fence},
                 {"(disk wait)", &summary->disk_wait},
                 {"(whole tick)", &summary->whole}};
    for (size_t i = 0; i < PAWL_COUNT(parts); i++) {
        add_time_cells(&table, parts[i].name, parts[i].times);
        figures_add(&table, "\t\t\t\t\t");
    }
    return table;
}
