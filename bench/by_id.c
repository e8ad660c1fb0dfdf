/* get, get-large, set and churn: a system that reaches entities one call at a time, at 60 Hz. */
#include "bodies.h"
#include "peer_entt.h"
#include "workloads.h"
#include "world.h"

#include <stdlib.h>

enum { CALLS = 10000 };

/* The setting is the work, and for EnTT perhaps RESOLVES. */
typedef enum work { GET, GET_LARGE, SET, CHURN } work;
enum { WORK_MASK = 3, RESOLVES = 4 };

static const uint32_t populations[] = {
    [GET] = 10000, [GET_LARGE] = 1000000, [SET] = 10000, [CHURN] = 100000};

/* One contender. Each uses the members of its own store. */
typedef struct population {
    bench_venue *venue;
    work kind;
    uint32_t count;
    float *expected; /* each entity's x */
    uint32_t *order; /* of which the first CALLS are this tick's entities */
    random_stream stream;
    body newborn;
    int64_t sum;
    int64_t body_ns;

    pawl_runtime *runtime;
    pawl_entity *entities;
    pawl_entity chosen[CALLS];

    entt_world *world;
    uint32_t *handles;
    uint32_t chosen_handles[CALLS];
} population;

static population *open_population(bench_venue *venue) {
    population *self = allocate(1, sizeof *self);
    self->venue = venue;
    self->kind = (work)(venue->setting & WORK_MASK);
    self->count = populations[self->kind];
    self->order = shuffled(self->count);
    self->expected = allocate(self->count, sizeof *self->expected);
    for (uint32_t i = 0; i < self->count; i++) {
        self->expected[i] = body_at(i, 0).position.x;
    }
    return self;
}

static void free_population(population *self) {
    free(self->order);
    free(self->expected);
    free(self->entities);
    free(self->handles);
    free(self);
}

/* Draws the next tick's entities, none of them twice. */
static void draw(population *self) {
    for (uint32_t i = 0; i < CALLS; i++) {
        const uint32_t other = i + random_below(&self->stream, self->count - i);
        const uint32_t drawn = self->order[other];
        self->order[other] = self->order[i];
        self->order[i] = drawn;
    }
    self->newborn = body_at(random_below(&self->stream, self->count), 0);
}

/* Checks what a tick has read, or notes what it should have written. */
static void account(population *self) {
    int64_t sum = 0;
    for (uint32_t i = 0; i < CALLS; i++) {
        float *x = &self->expected[self->order[i]];
        sum += self->kind <= GET_LARGE ? (int64_t)*x : 0;
        *x = self->kind == CHURN ? self->newborn.position.x : *x + (float)(self->kind == SET);
    }
    verify_equal("the sum of what was read", self->sum, sum);
}

/* Pawl */

static pawl_status read_chosen(pawl_context *context) {
    population *self = context->user;
    const int64_t start = now_ns();
    pawl_accessor *positions = NULL;
    int64_t sum = 0;
    PAWL_TRY(PAWL_ACCESSOR(pawl_context_txn(context), Position, &positions));
    for (uint32_t i = 0; i < CALLS; i++) {
        const Position *position = NULL;
        PAWL_TRY(PAWL_GET(positions, self->chosen[i], &position));
        sum += (int64_t)position->x;
    }
    self->sum = sum;
    self->body_ns = now_ns() - start;
    return PAWL_OK;
}

static pawl_status nudge_chosen(pawl_context *context) {
    const population *self = context->user;
    pawl_accessor *positions = NULL;
    PAWL_TRY(PAWL_ACCESSOR(pawl_context_txn(context), Position, &positions));
    for (uint32_t i = 0; i < CALLS; i++) {
        Position *position = NULL;
        PAWL_TRY(PAWL_GET_MUT(positions, self->chosen[i], &position));
        position->x += 1;
    }
    return PAWL_OK;
}

static pawl_status replace_chosen(pawl_context *context) {
    population *self = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    const pawl_initial values[] = {PAWL_INITIAL(Position, &self->newborn.position),
                                   PAWL_INITIAL(Velocity, &self->newborn.velocity)};
    for (uint32_t i = 0; i < CALLS; i++) {
        PAWL_TRY(pawl_txn_destroy(txn, self->chosen[i]));
        PAWL_TRY(
            pawl_txn_spawn(txn, WORLD_ARCHETYPE, values, PAWL_COUNT(values), 1, &self->chosen[i]));
    }
    return PAWL_OK;
}

static lap tick_pawl(void *state) {
    population *self = state;
    draw(self);
    for (uint32_t i = 0; i < CALLS; i++) {
        self->chosen[i] = self->entities[self->order[i]];
    }
    wait_for_frame();
    const int64_t start = now_ns();
    check_pawl(pawl_runtime_step(self->runtime, STEP_NS));
    const lap whole = lap_since(start, CALLS);
    for (uint32_t i = 0; i < CALLS; i++) {
        self->entities[self->order[i]] = self->chosen[i];
    }
    account(self);
    return self->kind <= GET_LARGE ? (lap){CALLS, self->body_ns} : whole;
}

static void *open_pawl(bench_venue *venue) {
    population *self = open_population(venue);
    body_columns columns = body_columns_make(self->count);
    self->entities = allocate(self->count, sizeof *self->entities);
    bodies_create_world(venue);
    bodies_load_world(venue->db, &columns, self->entities);
    body_columns_free(&columns);
    pawl_system system = {.name = "visit", .user = self};
    if (self->kind == CHURN) {
        system.run = replace_chosen;
        system.spawns = system.destroys = WORLD_ARCHETYPE;
    } else if (self->kind == SET) {
        system.run = nudge_chosen;
        system.writes = "Position";
    } else {
        system.run = read_chosen;
        system.reads = "Position";
    }
    self->runtime = world_attach(venue->db, &system, NULL);
    return self;
}

static void close_pawl(void *state) {
    population *self = state;
    check_pawl(pawl_runtime_destroy(self->runtime));
    world_reopen(self->venue, self->count);
    pawl_txn *txn = world_begin_reading(self->venue->db);
    for (uint32_t i = 0; i < self->count; i++) {
        Position found;
        check_pawl(PAWL_READ(txn, self->entities[i], Position, &found));
        verify_equal("whether an entity in Pawl is in its place", found.x == self->expected[i],
                     true);
    }
    check_pawl(pawl_txn_rollback(txn));
    world_close(self->venue);
    free_population(self);
}

#ifdef HAS_ENTT

static void *open_entt(bench_venue *venue) {
    population *self = open_population(venue);
    self->world = entt_open((venue->setting & RESOLVES) != 0);
    self->handles = allocate(self->count, sizeof *self->handles);
    for (uint32_t i = 0; i < self->count; i++) {
        const body made = body_at(i, 0);
        self->handles[i] = entt_spawn(self->world, (const float *)&made);
    }
    return self;
}

static lap tick_entt(void *state) {
    population *self = state;
    draw(self);
    for (uint32_t i = 0; i < CALLS; i++) {
        self->chosen_handles[i] = self->handles[self->order[i]];
    }
    wait_for_frame();
    const int64_t start = now_ns();
    if (self->kind == CHURN) {
        entt_replace(self->world, self->chosen_handles, CALLS, (const float *)&self->newborn);
    } else if (self->kind == SET) {
        entt_nudge(self->world, self->chosen_handles, CALLS);
    } else {
        self->sum = entt_sum(self->world, self->chosen_handles, CALLS);
    }
    const lap whole = lap_since(start, CALLS);
    for (uint32_t i = 0; i < CALLS; i++) {
        self->handles[self->order[i]] = self->chosen_handles[i];
    }
    account(self);
    return whole;
}

static void close_entt(void *state) {
    population *self = state;
    verify_equal("EnTT's count of entities", (int64_t)entt_count(self->world), self->count);
    for (uint32_t i = 0; i < self->count; i++) {
        verify_equal("whether an entity in EnTT is in its place",
                     entt_x(self->world, self->handles[i]) == self->expected[i], true);
    }
    entt_close(self->world);
    free_population(self);
}

/* clang-format off */
#define CONTENDERS(kind, ratio)                                                              \
    .contenders = {{"pawl", NULL, open_pawl, tick_pawl, close_pawl, kind},                   \
                   {"entt", "registry", open_entt, tick_entt, close_entt, kind},             \
                   {"entt", "storage", open_entt, tick_entt, close_entt, (kind) | RESOLVES}}, \
    .targets = {{"entt", ratio}}
#else
#define CONTENDERS(kind, ratio) .contenders = {{"pawl", NULL, open_pawl, tick_pawl, close_pawl, kind}}
#endif
/* clang-format on */

const bench_workload get_workload = {
    .name = "get",
    .summary = "read a component of 10,000 random entities of 10,000, one call each",
    .operation = "entity",
    .round_ms = 600,
    CONTENDERS(GET, 0.7),
};

const bench_workload get_large_workload = {
    .name = "get-large",
    .summary = "`get`, among 1,000,000 entities",
    .operation = "entity",
    .round_ms = 600,
    CONTENDERS(GET_LARGE, 0.8),
};

const bench_workload set_workload = {
    .name = "set",
    .summary = "`get`, changing each value; the whole tick",
    .operation = "entity",
    .round_ms = 600,
    CONTENDERS(SET, 0.4),
};

const bench_workload churn_workload = {
    .name = "churn",
    .summary = "destroy and spawn 10,000 of 100,000 entities, one call each; the whole tick",
    .operation = "entity",
    .round_ms = 600,
    CONTENDERS(CHURN, 1),
};
