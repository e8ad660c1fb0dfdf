#include "cli/profile/walk.h"

#include "cli/command.h"
#include "cli/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const uint32_t no_system = UINT32_MAX;

const char *const skip_names[SKIP_REASONS] = {[PAWL_RAN] = "ran",
                                              [PAWL_SKIP_DIVISOR] = "divisor",
                                              [PAWL_SKIP_GATE] = "gate",
                                              [PAWL_SKIP_NO_CHANGES] = "no changes",
                                              [PAWL_SKIP_DEPENDENCY_FAILED] = "dependency failed",
                                              [PAWL_SKIP_CANCELLED] = "cancelled",
                                              [PAWL_SKIP_THROTTLED] = "throttled",
                                              [PAWL_SKIP_SHED] = "shed",
                                              [PAWL_SKIP_CUT] = "cut"};

/* The longest chain that ends in a system. */
typedef struct {
    double length_ns;
    uint32_t previous;
} Chain;

typedef struct {
    const TraceRange *range;
    Schedule *schedule;
    TickVisitor *visit;
    void *user;
    Tick tick;
    Chain *chains;
    bool gathering;  /* the current tick is in the range */
    bool past_range; /* the walk itself stopped the reader, with a failure */
} Walk;

static pawl_status take_system(void *user, const pawl_trace_system *from) {
    Schedule *schedule = ((Walk *)user)->schedule;
    schedule->systems = must_extend(schedule->systems, schedule->system_count, sizeof(System));
    System *system = &schedule->systems[schedule->system_count++];
    *system = (System){.successors = must_allocate(from->successor_count, sizeof(uint32_t)),
                       .successor_count = from->successor_count,
                       .track_number = from->track_number};
    memcpy(system->successors, from->successors, from->successor_count * sizeof(uint32_t));
    snprintf(system->name, sizeof system->name, "%s", from->name);
    snprintf(system->track, sizeof system->track, "%s", from->track);
    snprintf(system->dag, sizeof system->dag, "%s", from->dag);
    schedule->worker_count = from->worker_count;
    return PAWL_OK;
}

/* Sets each system's depth, and leaves `order` sorted by it. False if the schedule has a cycle, or
 * an edge between tracks. */
static bool measure_depths(Schedule *schedule) {
    uint32_t *waiting_for = must_allocate(schedule->system_count, sizeof *waiting_for);
    for (uint32_t i = 0; i < schedule->system_count; i++) {
        for (uint32_t k = 0; k < schedule->systems[i].successor_count; k++) {
            waiting_for[schedule->systems[i].successors[k]]++;
        }
    }
    uint32_t ready = 0;
    for (uint32_t i = 0; i < schedule->system_count; i++) {
        if (waiting_for[i] == 0) {
            schedule->order[ready++] = i;
        }
    }
    for (uint32_t i = 0; i < ready; i++) {
        const System *system = &schedule->systems[schedule->order[i]];
        for (uint32_t k = 0; k < system->successor_count; k++) {
            const uint32_t number = system->successors[k];
            System *next = &schedule->systems[number];
            if (next->track_number == system->track_number && --waiting_for[number] == 0) {
                next->depth = system->depth + 1;
                schedule->order[ready++] = number;
            }
        }
    }
    free(waiting_for);
    return ready == schedule->system_count;
}

static int compare_systems(const void *first, const void *second, void *systems) {
    const System *one = (const System *)systems + *(const uint32_t *)first;
    const System *other = (const System *)systems + *(const uint32_t *)second;
    if (one->track_number != other->track_number) {
        return one->track_number < other->track_number ? -1 : 1;
    }
    if (one->depth != other->depth) {
        return one->depth < other->depth ? -1 : 1;
    }
    return (one > other) - (one < other);
}

static pawl_status prepare(Walk *walk) {
    Schedule *schedule = walk->schedule;
    const uint32_t count = schedule->system_count;
    schedule->order = must_allocate(count, sizeof *schedule->order);
    walk->chains = must_allocate(count, sizeof *walk->chains);
    walk->tick.rows = must_allocate(count, sizeof *walk->tick.rows);
    walk->tick.path = must_allocate(count, sizeof *walk->tick.path);
    if (!measure_depths(schedule)) {
        return pawl_fail(PAWL_CORRUPT, "the trace is damaged: its systems have no order");
    }
    qsort_r(schedule->order, count, sizeof *schedule->order, compare_systems, schedule->systems);
    return PAWL_OK;
}

static void extend_chain(Chain *chains, uint32_t from, uint32_t to) {
    if (chains[to].previous == no_system || chains[from].length_ns > chains[to].length_ns) {
        chains[to] = (Chain){chains[from].length_ns, from};
    }
}

/* Finds the chain of dependent systems with the greatest total duration. Working back from the
 * system that ended last would be wrong: with few workers, that may be a short one that had to
 * wait. */
static void find_critical_path(const Schedule *schedule, Chain *chains, Tick *tick) {
    for (uint32_t i = 0; i < schedule->system_count; i++) {
        chains[i] = (Chain){0, no_system};
    }
    uint32_t longest = no_system;
    uint32_t track_before = no_system; /* where the earlier tracks' longest chain ends */
    for (uint32_t i = 0; i < schedule->system_count; i++) {
        const uint32_t number = schedule->order[i];
        const System *system = &schedule->systems[number];
        if (i > 0 &&
            system->track_number != schedule->systems[schedule->order[i - 1]].track_number) {
            track_before = longest;
        }
        if (track_before != no_system) {
            extend_chain(chains, track_before, number);
        }
        chains[number].length_ns += (double)tick->rows[number].duration_ns;
        if (longest == no_system || chains[number].length_ns >= chains[longest].length_ns) {
            longest = number;
        }
        for (uint32_t k = 0; k < system->successor_count; k++) {
            extend_chain(chains, number, system->successors[k]);
        }
    }
    uint32_t start = schedule->system_count;
    for (uint32_t at = longest; at != no_system; at = chains[at].previous) {
        if (tick->rows[at].skip == PAWL_RAN) {
            tick->path[--start] = at;
        }
    }
    tick->path_length = schedule->system_count - start;
    memmove(tick->path, tick->path + start, tick->path_length * sizeof *tick->path);
}

/* Passes the gathered tick to the visitor. The trace does not mark the end of a tick's spans, so
 * this is called at the next tick and at the end of the trace. */
static void finish_tick(Walk *walk) {
    if (walk->gathering) {
        find_critical_path(walk->schedule, walk->chains, &walk->tick);
        walk->visit(walk->user, walk->schedule, &walk->tick);
        walk->tick.index++;
        progress_show(walk->range->tick_count == 0 ? "reading ticks" : "writing", walk->tick.index,
                      walk->range->tick_count);
    }
    walk->gathering = false;
    walk->tick.span_count = 0;
}

static pawl_status take_tick(void *user, const pawl_tick_profile *profile) {
    Walk *walk = user;
    PAWL_TRY(walk->chains == NULL ? prepare(walk) : PAWL_OK);
    finish_tick(walk);
    walk->tick.profile = *profile;
    walk->past_range = profile->tick > walk->range->last_tick;
    walk->gathering = !walk->past_range && profile->tick >= walk->range->first_tick;
    return walk->past_range ? PAWL_ABORTED : PAWL_OK;
}

static pawl_status take_row(void *user, uint32_t system, const pawl_system_profile *row) {
    ((Walk *)user)->tick.rows[system] = *row;
    return PAWL_OK;
}

static pawl_status take_span(void *user, const pawl_trace_span *span) {
    Tick *tick = &((Walk *)user)->tick;
    tick->spans = must_extend(tick->spans, tick->span_count, sizeof *span);
    tick->spans[tick->span_count++] = *span;
    return PAWL_OK;
}

pawl_status walk_trace(const TraceRange *range, Schedule *schedule, TickVisitor *visit,
                       void *user) {
    *schedule = (Schedule){0};
    Walk walk = {.range = range, .schedule = schedule, .visit = visit, .user = user};
    const pawl_status status = pawl_trace_read(
        range->path, &(pawl_trace_visitor){&walk, take_system, take_tick, take_row, take_span});
    if (status == PAWL_OK) {
        finish_tick(&walk);
    }
    progress_end();
    free(walk.chains);
    free(walk.tick.rows);
    free(walk.tick.spans);
    free(walk.tick.path);
    return walk.past_range ? PAWL_OK : status;
}

void schedule_free(Schedule *schedule) {
    for (uint32_t i = 0; i < schedule->system_count; i++) {
        free(schedule->systems[i].successors);
    }
    free(schedule->systems);
    free(schedule->order);
}
