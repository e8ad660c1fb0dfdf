/* timers: the cost of the due timers must hardly depend on how many others wait. */
#include "workloads.h"
#include "world.h"

#include <stdlib.h>

enum { DUE_PER_TICK = 10 };

typedef struct Timer {
    int64_t expiry;
    int64_t period;
} Timer;

/* The venue's setting is the number of timers. */
typedef struct schedule {
    bench_venue *venue;
    pawl_runtime *runtime;
    pawl_entity *entities;
    Timer *timers; /* as they were spawned */
    int64_t ticks;
    int64_t firings;
    int64_t system_ns;
} schedule;

static pawl_status count_firing(pawl_context *context, const pawl_firing *firing) {
    schedule *self = context->user;
    self->firings++;
    return firing->due == self->ticks ? PAWL_OK
                                      : pawl_fail(PAWL_ABORTED, "a timer fired in the wrong tick");
}

/* Times the system alone, because the step's wait for the disk would hide any difference. */
static lap step_timers(void *state) {
    schedule *self = state;
    check_pawl(pawl_runtime_step(self->runtime, MILLISECOND_NS));
    self->ticks++;
    verify_equal("the count of firings", self->firings, self->ticks * DUE_PER_TICK);
    return (lap){1, self->system_ns};
}

static void *open_timers(bench_venue *venue) {
    static const pawl_field fields[] = {PAWL_FIELD_WITH(Timer, expiry, PAWL_INDEXED),
                                        PAWL_FIELD(Timer, period)};
    static const pawl_component component = PAWL_COMPONENT(Timer, PAWL_VERSIONED, fields);
    const uint32_t count = venue->setting;
    schedule *self = allocate(1, sizeof *self);
    self->venue = venue;
    self->entities = allocate(count, sizeof *self->entities);
    self->timers = allocate(count, sizeof *self->timers);
    /* Shuffled, so that the timers of one tick are far apart in memory. */
    uint32_t *order = shuffled(count);
    for (uint32_t i = 0; i < count; i++) {
        self->timers[i] = (Timer){order[i] / DUE_PER_TICK, count / DUE_PER_TICK};
    }
    free(order);
    world_create(venue, &component, 1);
    world_load(venue->db, &(pawl_initial)PAWL_INITIAL(Timer, self->timers), 1, count,
               self->entities);

    const pawl_timers timers = {
        .expiry = "Timer.expiry", .period = "Timer.period", .clock = PAWL_TICK_NUMBER};
    const pawl_system system = {
        .name = "fire", .fire = count_firing, .timers = &timers, .user = self};
    self->runtime = world_attach(venue->db, &system, &self->system_ns);
    return self;
}

static void close_timers(void *state) {
    schedule *self = state;
    const uint32_t count = self->venue->setting;
    check_pawl(pawl_runtime_destroy(self->runtime));
    world_reopen(self->venue, count);
    pawl_txn *txn = world_begin_reading(self->venue->db);
    for (uint32_t i = 0; i < count; i++) {
        Timer expected = self->timers[i];
        while (expected.expiry < self->ticks) {
            expected.expiry += expected.period;
        }
        Timer found;
        check_pawl(PAWL_READ(txn, self->entities[i], Timer, &found));
        verify_equal("a timer's expiry", found.expiry, expected.expiry);
    }
    check_pawl(pawl_txn_rollback(txn));
    world_close(self->venue);
    free(self->timers);
    free(self->entities);
    free(self);
}

const bench_workload timers_workload = {
    .name = "timers",
    .summary = "fire and re-arm 10 due timers among 1,000,000",
    .operation = "10 firings",
    .round_ms = 500,
    .contenders = {{"pawl", NULL, open_timers, step_timers, close_timers, 1000000},
                   {"small", NULL, open_timers, step_timers, close_timers, 1000}},
    .targets = {{"small", 0.5}},
};
