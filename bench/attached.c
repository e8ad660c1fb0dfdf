/* attach and scan-attached: a component that few of the entities carry. */
#include "bodies.h"
#include "peer_entt.h"
#include "workloads.h"
#include "world.h"

#include <stdlib.h>

/* The setting is the number of bodies. */
enum { FEW_BODIES = 100000, MANY_BODIES = 1000000, CARRIERS = 10000, STRENGTH = 3 };

PAWL_DEFINE(Effect, (int64_t, strength), (int64_t, until));

typedef struct herd {
    bench_venue *venue;
    uint32_t count;
    uint32_t *order; /* each CARRIERS of it are the bodies of one pair of ticks, ascending */
    uint64_t steps;
    int64_t sum;
    int64_t expected_sum;
    pawl_runtime *runtime;
    pawl_entity *entities; /* as `order`, like the next */
    uint32_t *handles;
    entt_world *world;
} herd;

static int compare_numbers(const void *a, const void *b) {
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

static herd *open_herd(bench_venue *venue) {
    herd *self = allocate(1, sizeof *self);
    *self = (herd){.venue = venue, .count = venue->setting, .order = shuffled(venue->setting)};
    for (uint32_t first = 0; first < self->count; first += CARRIERS) {
        qsort(self->order + first, CARRIERS, sizeof *self->order, compare_numbers);
    }
    for (uint32_t i = 0; i < CARRIERS; i++) {
        self->expected_sum += STRENGTH * (int64_t)body_at(self->order[i], 0).position.x;
    }
    return self;
}

static void free_herd(herd *self) {
    free(self->order);
    free(self->entities);
    free(self->handles);
    free(self);
}

/* Where this step's carriers start in `order`. */
static size_t first_carrier(const herd *self) {
    return self->steps / 2 * CARRIERS % self->count;
}

/* Pawl */

static pawl_status attach_all(const herd *self, pawl_txn *txn) {
    const pawl_entity *entities = self->entities + first_carrier(self);
    for (uint32_t i = 0; i < CARRIERS; i++) {
        PAWL_TRY(PAWL_ATTACH(txn, entities[i], Effect, &(Effect){STRENGTH, i}));
    }
    return PAWL_OK;
}

static pawl_status attach_or_detach(pawl_context *context) {
    const herd *self = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    if (self->steps % 2 == 0) {
        return attach_all(self, txn);
    }
    const pawl_entity *entities = self->entities + first_carrier(self);
    for (uint32_t i = 0; i < CARRIERS; i++) {
        PAWL_TRY(pawl_txn_detach(txn, entities[i], "Effect"));
    }
    return PAWL_OK;
}

static pawl_status sum_run(pawl_context *context, pawl_run *run) {
    herd *self = context->user;
    const Effect *effects = PAWL_COLUMN(run, Effect);
    const Position *positions = PAWL_COLUMN(run, Position);
    int64_t sum = 0;
    for (size_t i = 0; i < run->count; i++) {
        sum += effects[i].strength * (int64_t)positions[i].x;
    }
    self->sum += sum;
    return PAWL_OK;
}

static herd *load_pawl(bench_venue *venue) {
    herd *self = open_herd(venue);
    const pawl_component components[] = {body_components[0], body_components[1],
                                         PAWL_DEFINED(Effect, .attachable = true)};
    const pawl_archetype archetype = PAWL_ARCHETYPE(WORLD_ARCHETYPE, "Position, Velocity");
    world_create_with(venue, (pawl_options){.components = components,
                                            .component_count = PAWL_COUNT(components),
                                            .archetypes = &archetype,
                                            .archetype_count = 1});
    body_columns columns = body_columns_make(self->count);
    pawl_entity *spawned = allocate(self->count, sizeof *spawned);
    bodies_load_world(venue->db, &columns, spawned);
    self->entities = allocate(self->count, sizeof *self->entities);
    for (uint32_t i = 0; i < self->count; i++) {
        self->entities[i] = spawned[self->order[i]];
    }
    free(spawned);
    body_columns_free(&columns);
    return self;
}

static uint64_t count_carriers(pawl_db *db) {
    uint64_t count = 0;
    pawl_txn *txn = world_begin_reading(db);
    check_pawl(pawl_query_count(txn, &(pawl_query){.with = "Effect"}, &count));
    check_pawl(pawl_txn_rollback(txn));
    return count;
}

static lap step_attach(void *state) {
    herd *self = state;
    lap both = {2, 0};
    for (uint32_t i = 0; i < 2; i++) {
        const int64_t start = now_ns();
        check_pawl(pawl_runtime_step(self->runtime, STEP_NS));
        both.ns += now_ns() - start;
        verify_equal("Pawl's count of carriers", (int64_t)count_carriers(self->venue->db),
                     ++self->steps % 2 != 0 ? CARRIERS : 0);
    }
    return both;
}

static void *open_attach(bench_venue *venue) {
    herd *self = load_pawl(venue);
    self->runtime = world_attach(
        venue->db,
        &(pawl_system){
            .name = "afflict", .run = attach_or_detach, .user = self, .writes = "Effect"},
        NULL);
    world_age(venue->db, step_attach, self);
    return self;
}

static void *open_scan(bench_venue *venue) {
    herd *self = load_pawl(venue);
    pawl_txn *txn = NULL;
    check_pawl(pawl_txn_begin(venue->db, NULL, &txn));
    check_pawl(attach_all(self, txn));
    check_pawl(pawl_txn_commit(txn, NULL));
    self->runtime =
        world_attach(venue->db,
                     &(pawl_system){.name = "sum",
                                    .each = sum_run,
                                    .user = self,
                                    .query = &(pawl_query){.reads = "Effect, Position"}},
                     NULL);
    return self;
}

static lap step_scan(void *state) {
    herd *self = state;
    self->sum = 0;
    const int64_t start = now_ns();
    check_pawl(pawl_runtime_step(self->runtime, STEP_NS));
    const lap done = lap_since(start, CARRIERS);
    verify_equal("Pawl's sum", self->sum, self->expected_sum);
    return done;
}

static void close_pawl(void *state) {
    herd *self = state;
    check_pawl(pawl_runtime_destroy(self->runtime));
    world_reopen(self->venue, self->count);
    verify_equal("Pawl's count of carriers", (int64_t)count_carriers(self->venue->db),
                 self->count == MANY_BODIES ? CARRIERS : 0);
    world_close(self->venue);
    free_herd(self);
}

/* EnTT */

#ifdef HAS_ENTT

static void *open_entt(bench_venue *venue) {
    herd *self = open_herd(venue);
    uint32_t *spawned = allocate(self->count, sizeof *spawned);
    self->world = entt_open(true);
    self->handles = allocate(self->count, sizeof *self->handles);
    for (uint32_t i = 0; i < self->count; i++) {
        const body made = body_at(i, 0);
        spawned[i] = entt_spawn(self->world, (const float *)&made);
    }
    for (uint32_t i = 0; i < self->count; i++) {
        self->handles[i] = spawned[self->order[i]];
    }
    free(spawned);
    entt_attach(self->world, self->handles, self->count == MANY_BODIES ? CARRIERS : 0, STRENGTH);
    return self;
}

static lap step_entt_attach(void *state) {
    herd *self = state;
    const uint32_t *handles = self->handles + first_carrier(self);
    const int64_t start = now_ns();
    entt_attach(self->world, handles, CARRIERS, STRENGTH);
    const size_t attached = entt_attached_count(self->world);
    entt_detach(self->world, handles, CARRIERS);
    const lap done = lap_since(start, 2);
    verify_equal("EnTT's count of carriers", (int64_t)attached, CARRIERS);
    verify_equal("EnTT's count of carriers", (int64_t)entt_attached_count(self->world), 0);
    self->steps += 2;
    return done;
}

static lap step_entt_scan(void *state) {
    herd *self = state;
    const int64_t start = now_ns();
    const int64_t sum = entt_sum_attached(self->world);
    const lap done = lap_since(start, CARRIERS);
    verify_equal("EnTT's sum", sum, self->expected_sum);
    return done;
}

static void close_entt(void *state) {
    herd *self = state;
    entt_close(self->world);
    free_herd(self);
}

#define ENTT_CONTENDER(step, bodies) \
    { "entt", NULL, open_entt, step, close_entt, bodies }
#else
#define ENTT_CONTENDER(step, bodies) \
    { 0 }
#endif

const bench_workload attach_workload = {
    .name = "attach",
    .summary = "attach 16 bytes to 10,000 of 100,000 entities, and detach them in the next tick",
    .operation = "tick",
    .round_ms = 500,
    .contenders = {{"pawl", NULL, open_attach, step_attach, close_pawl, FEW_BODIES},
                   ENTT_CONTENDER(step_entt_attach, FEW_BODIES)},
    .targets = {{"entt", 0.3}},
};

const bench_workload scan_attached_workload = {
    .name = "scan-attached",
    .summary = "read an attached component and the position of the 1% of 1,000,000 that carry it",
    .operation = "entity",
    .round_ms = 300,
    .contenders = {{"pawl", NULL, open_scan, step_scan, close_pawl, MANY_BODIES},
                   ENTT_CONTENDER(step_entt_scan, MANY_BODIES)},
    .targets = {{"entt", 0.5}},
};
