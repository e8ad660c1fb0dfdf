/* systems and parallel: what the scheduler costs, and what a second worker gains. */
#include "workloads.h"
#include "world.h"

#include <stdio.h>
#include <stdlib.h>

enum { CHAIN = 100, GENERATORS = 32768, DRAWS_PER_TICK = 256 };

typedef struct Generator {
    uint64_t state;
} Generator;

static const pawl_field fields[] = {PAWL_FIELD(Generator, state)};
static const pawl_component component = PAWL_COMPONENT(Generator, PAWL_SINGLE_VERSION, fields);

typedef pawl_status system_body(pawl_context *context);

/* One contender. Each uses the members of its own workload. */
typedef struct scheduler {
    bench_venue *venue;
    pawl_runtime *runtime;
    int64_t ticks;

    int64_t calls;
    system_body *volatile bodies[CHAIN]; /* volatile, so that the calls stay indirect */
    pawl_system_profile rows[CHAIN];

    pawl_entity *entities;
} scheduler;

static scheduler *create_scheduler(bench_venue *venue, uint32_t workers) {
    scheduler *self = allocate(1, sizeof *self);
    self->venue = venue;
    world_create(venue, &component, 1);
    check_pawl(pawl_runtime_create(venue->db, &(pawl_runtime_options){.workers = workers},
                                   &self->runtime));
    return self;
}

static lap step_systems(void *state) {
    scheduler *self = state;
    const tick_time time = world_step(self->runtime, (uint64_t)self->ticks++);
    return (lap){1, time.systems_ns};
}

/* systems */

/* The smallest system body whose calls can still be verified. */
static pawl_status count_call(pawl_context *context) {
    ++*(int64_t *)context->user;
    return PAWL_OK;
}

/* Checks the order of the calls. The chain runs backwards, so row 0 is its last system. */
static lap verify_chain(const scheduler *self, int64_t ns) {
    verify_equal("the count of calls", self->calls, self->ticks * CHAIN);
    for (uint32_t i = 1; i < CHAIN; i++) {
        if (self->rows[i - 1].start_ns < self->rows[i].end_ns) {
            fail("wrong result: the chain ran out of order");
        }
    }
    return (lap){CHAIN, ns};
}

static lap step_chain(void *state) {
    scheduler *self = state;
    const lap done = step_systems(self);
    pawl_tick_profile tick;
    check_pawl(
        pawl_runtime_profile(self->runtime, (uint64_t)self->ticks - 1, &tick, self->rows, CHAIN));
    return verify_chain(self, done.ns);
}

/* Each system is after the one added next, so only `after` can give the right order. */
static void *open_chain(bench_venue *venue) {
    scheduler *self = create_scheduler(venue, 1);
    for (int32_t i = 0; i < CHAIN; i++) {
        char name[24];
        char next[24];
        snprintf(name, sizeof name, "link%d", i);
        snprintf(next, sizeof next, "link%d", i + 1);
        const pawl_system system = {.name = name,
                                    .user = &self->calls,
                                    .run = count_call,
                                    .after = i + 1 < CHAIN ? next : NULL};
        check_pawl(pawl_runtime_add(self->runtime, &system));
    }
    return self;
}

static void close_chain(void *state) {
    scheduler *self = state;
    check_pawl(pawl_runtime_destroy(self->runtime));
    world_reopen(self->venue, 0);
    verify_equal("the count of ticks", (int64_t)world_stats(self->venue->db).ticks, self->ticks);
    world_close(self->venue);
    free(self);
}

static lap step_calls(void *state) {
    scheduler *self = state;
    pawl_context context = {.user = &self->calls};
    const int64_t start = now_ns();
    for (uint32_t i = CHAIN; i-- > 0;) {
        self->rows[i].start_ns = now_ns();
        self->rows[i].status = self->bodies[i](&context);
        self->rows[i].end_ns = now_ns();
    }
    const int64_t ns = now_ns() - start;
    self->ticks++;
    return verify_chain(self, ns);
}

static void *open_calls(bench_venue *venue) {
    (void)venue;
    scheduler *self = allocate(1, sizeof *self);
    for (uint32_t i = 0; i < CHAIN; i++) {
        self->bodies[i] = count_call;
    }
    return self;
}

/* parallel */

static uint64_t draw(uint64_t state) {
    return state * UINT64_C(6364136223846793005) + 1;
}

static pawl_status draw_run(pawl_context *context, pawl_run *run) {
    (void)context;
    Generator *generators = PAWL_COLUMN_MUT(run, Generator);
    for (uint32_t i = 0; i < run->count; i++) {
        uint64_t state = generators[i].state;
        for (uint32_t drawn = 0; drawn < DRAWS_PER_TICK; drawn++) {
            state = draw(state);
            __asm__("" : "+r"(state)); /* or a compiler folds several draws into one */
        }
        generators[i].state = state;
    }
    return PAWL_OK;
}

/* The setting is the number of workers. */
static void *open_generators(bench_venue *venue) {
    scheduler *self = create_scheduler(venue, venue->setting);
    self->entities = allocate(GENERATORS, sizeof *self->entities);
    Generator *generators = allocate(GENERATORS, sizeof *generators);
    for (uint32_t i = 0; i < GENERATORS; i++) {
        generators[i].state = scramble(i);
    }
    world_load(venue->db, &(pawl_initial)PAWL_INITIAL(Generator, generators), 1, GENERATORS,
               self->entities);
    free(generators);
    const pawl_query query = {.writes = "Generator"};
    const pawl_system system = {
        .name = "draw", .each = draw_run, .query = &query, .parallel = true};
    check_pawl(pawl_runtime_add(self->runtime, &system));
    return self;
}

static void close_generators(void *state) {
    scheduler *self = state;
    check_pawl(pawl_runtime_destroy(self->runtime));
    world_reopen(self->venue, GENERATORS);
    /* Any number of draws is a linear function of the state, so the results for 0 and 1 give the
     * result for every state. */
    uint64_t from_zero = 0;
    uint64_t from_one = 1;
    for (int64_t drawn = 0; drawn < self->ticks * DRAWS_PER_TICK; drawn++) {
        from_zero = draw(from_zero);
        from_one = draw(from_one);
    }
    pawl_txn *txn = world_begin_reading(self->venue->db);
    for (uint32_t i = 0; i < GENERATORS; i++) {
        Generator found;
        check_pawl(PAWL_READ(txn, self->entities[i], Generator, &found));
        verify_equal("a generator's state", (int64_t)found.state,
                     (int64_t)(from_zero + (from_one - from_zero) * scramble(i)));
    }
    check_pawl(pawl_txn_rollback(txn));
    world_close(self->venue);
    free(self->entities);
    free(self);
}

const bench_workload systems_workload = {
    .name = "systems",
    .summary = "run a chain of 100 empty systems",
    .operation = "system",
    .round_ms = 300,
    .contenders = {{"pawl", NULL, open_chain, step_chain, close_chain, 0},
                   {"calls", NULL, open_calls, step_calls, free, 0}},
    .targets = {{"calls", 0.33}},
};

const bench_workload parallel_workload = {
    .name = "parallel",
    .summary = "run a compute-bound system on two workers",
    .operation = "tick",
    .round_ms = 400,
    .contenders = {{"pawl", NULL, open_generators, step_systems, close_generators, 2},
                   {"one-worker", NULL, open_generators, step_systems, close_generators, 1}},
    .targets = {{"one-worker", 1.7}},
};
