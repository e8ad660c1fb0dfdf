/* tick-gaps, tick-kinds, tick-grid and systems-small: moving entities that are no single, dense
 * column. */
#include "bodies.h"
#include "workloads.h"
#include "world.h"

#include <stdio.h>
#include <stdlib.h>

/* The setting. */
typedef enum shape { GAPS, KINDS, GRID, SMALL_SYSTEMS } shape;

enum { KIND_COUNT = 200, RADIUS = 40, SPREAD = 1024 };

/* On the grid this keeps speeds below 5, and still rounds nothing. */
#define GRID_SPEED 0.375F

static const uint32_t body_counts[] = {[GAPS] = TICK_BODIES,
                                       [KINDS] = 50 * KIND_COUNT,
                                       [GRID] = TICK_BODIES,
                                       [SMALL_SYSTEMS] = 10 * KIND_COUNT};

typedef void move_function(Position *positions, const Velocity *velocities, size_t count, float dt);

/* One contender. Pawl has a runtime, and the baseline has parts. */
typedef struct crowd {
    bench_venue *venue;
    shape form;
    uint32_t count;
    uint32_t kinds;
    uint64_t steps;
    pawl_runtime *runtime;
    pawl_entity *entities;
    double center[3]; /* of the last radius query, which found `neighbours` */
    uint64_t neighbours;
    body_columns parts[KIND_COUNT];
    move_function *volatile move; /* volatile, so that the calls stay indirect */
    pawl_system_profile rows[KIND_COUNT];
} crowd;

static bool stands_still(shape form, uint32_t index) {
    return form == GAPS && scramble(~(uint64_t)index) % 5 == 0;
}

static body expected_body(shape form, uint32_t index, uint64_t steps) {
    body made = body_at(index, 0);
    const float scale = form == GRID ? GRID_SPEED : 1;
    made.velocity =
        (Velocity){made.velocity.x * scale, made.velocity.y * scale, made.velocity.z * scale};
    body_move(&made.position, &made.velocity,
              stands_still(form, index) ? 0 : (float)steps * STEP_SECONDS);
    return made;
}

static void verify_position(const crowd *self, uint32_t index, Position found) {
    const body expected = expected_body(self->form, index, self->steps);
    if (!body_equals(&expected, &(body){found, expected.velocity})) {
        fail("wrong result: body %u is out of place", index);
    }
}

static crowd *open_crowd(bench_venue *venue) {
    crowd *self = allocate(1, sizeof *self);
    self->venue = venue;
    self->form = (shape)venue->setting;
    self->count = body_counts[self->form];
    self->kinds = self->form == KINDS || self->form == SMALL_SYSTEMS ? KIND_COUNT : 1;
    return self;
}

/* The bodies of one kind, or only those of them that move. */
static body_columns make_part(const crowd *self, uint32_t kind, bool only_moving) {
    const uint32_t size = self->count / self->kinds;
    body_columns part = body_columns_make(size);
    part.count = 0;
    for (uint32_t i = kind * size; i < (kind + 1) * size; i++) {
        if (!only_moving || !stands_still(self->form, i)) {
            const body made = expected_body(self->form, i, 0);
            part.positions[part.count] = made.position;
            part.velocities[part.count++] = made.velocity;
        }
    }
    return part;
}

/* Pawl */

static pawl_status look_around(pawl_context *context) {
    crowd *self = context->user;
    pawl_query around = {.with = "Position", .area = PAWL_IN_RADIUS, .radius = RADIUS};
    for (uint32_t axis = 0; axis < 3; axis++) {
        around.center[axis] = self->center[axis] =
            (double)(scramble(3 * context->tick + axis) % SPREAD);
    }
    return pawl_query_count(pawl_context_txn(context), &around, &self->neighbours);
}

static lap step_pawl(void *state) {
    crowd *self = state;
    const int64_t start = now_ns();
    check_pawl(pawl_runtime_step(self->runtime, STEP_NS));
    self->steps++;
    return lap_since(start, 1);
}

static lap tick_pawl(void *state) {
    wait_for_frame();
    return step_pawl(state);
}

static lap step_small_systems(void *state) {
    crowd *self = state;
    const lap whole = step_pawl(self);
    pawl_tick_profile profile;
    check_pawl(pawl_runtime_profile(self->runtime, self->steps, &profile, NULL, 0));
    return (lap){KIND_COUNT, whole.ns - profile.fence_ns - profile.disk_wait_ns};
}

static void load_world(crowd *self, const pawl_archetype *archetypes) {
    pawl_db *db = self->venue->db;
    self->entities = allocate(self->count, sizeof *self->entities);
    for (uint32_t kind = 0; kind < self->kinds; kind++) {
        body_columns part = make_part(self, kind, false);
        const pawl_initial values[] = {PAWL_INITIAL(Position, part.positions),
                                       PAWL_INITIAL(Velocity, part.velocities)};
        world_spawn(db, archetypes[kind].name, values, PAWL_COUNT(values), part.count,
                    self->entities + (size_t)kind * part.count);
        body_columns_free(&part);
    }
    pawl_txn *txn = NULL;
    check_pawl(pawl_txn_begin(db, NULL, &txn));
    for (uint32_t i = 0; i < self->count; i++) {
        if (stands_still(self->form, i)) {
            check_pawl(pawl_txn_disable(txn, self->entities[i], "Velocity"));
        }
    }
    check_pawl(pawl_txn_commit(txn, NULL));
}

static void *open_pawl(bench_venue *venue) {
    crowd *self = open_crowd(venue);
    char names[KIND_COUNT][16];
    pawl_archetype archetypes[KIND_COUNT];
    for (uint32_t kind = 0; kind < KIND_COUNT; kind++) {
        snprintf(names[kind], sizeof names[kind], "Kind%03u", kind);
        archetypes[kind] = (pawl_archetype){
            names[kind], "Position, Velocity",
            .position = self->form == GRID ? "Position.x, Position.y, Position.z" : NULL};
    }
    world_create_with(venue, (pawl_options){.components = body_components,
                                            .component_count = PAWL_COUNT(body_components),
                                            .archetypes = archetypes,
                                            .archetype_count = self->kinds});
    load_world(self, archetypes);

    const bool has_one_each = self->form == SMALL_SYSTEMS;
    check_pawl(pawl_runtime_create(venue->db, &(pawl_runtime_options){.workers = has_one_each},
                                   &self->runtime));
    for (uint32_t kind = 0; kind < (has_one_each ? KIND_COUNT : 1); kind++) {
        const pawl_query query = {.archetype = has_one_each ? names[kind] : NULL,
                                  .writes = "Position",
                                  .reads = "Velocity"};
        check_pawl(pawl_runtime_add(
            self->runtime,
            &(pawl_system){.name = names[kind], .each = bodies_move_run, .query = &query}));
    }
    if (self->form == GRID) {
        check_pawl(pawl_runtime_add(
            self->runtime,
            &(pawl_system){.name = "look", .run = look_around, .user = self, .reads = "Position"}));
    }
    /* A world's first tick has no game time, so it is not one of the steps. */
    check_pawl(pawl_runtime_step(self->runtime, 0));
    world_age(venue->db, step_pawl, self);
    return self;
}

static void close_pawl(void *state) {
    crowd *self = state;
    check_pawl(pawl_runtime_destroy(self->runtime));
    world_reopen(self->venue, self->count);
    pawl_txn *txn = world_begin_reading(self->venue->db);
    int64_t neighbours = 0;
    for (uint32_t i = 0; i < self->count; i++) {
        Position found;
        check_pawl(PAWL_READ(txn, self->entities[i], Position, &found));
        verify_position(self, i, found);
        const double x = (double)found.x - self->center[0];
        const double y = (double)found.y - self->center[1];
        const double z = (double)found.z - self->center[2];
        neighbours += self->form == GRID && x * x + y * y + z * z <= RADIUS * RADIUS;
    }
    verify_equal("the last radius query's count", (int64_t)self->neighbours, neighbours);
    check_pawl(pawl_txn_rollback(txn));
    world_close(self->venue);
    free(self->entities);
    free(self);
}

/* Plain arrays */

static void *open_arrays(bench_venue *venue) {
    crowd *self = open_crowd(venue);
    self->move = bodies_move;
    for (uint32_t kind = 0; kind < self->kinds; kind++) {
        /* Parts that each began on a page of memory would compete for the same cache sets. */
        body_columns aligned = make_part(self, kind, true);
        body_columns *part = &self->parts[kind];
        *part = (body_columns){malloc(aligned.count * sizeof(Position)),
                               malloc(aligned.count * sizeof(Velocity)), aligned.count};
        if (part->positions == NULL || part->velocities == NULL) {
            fail("out of memory");
        }
        memcpy(part->positions, aligned.positions, part->count * sizeof(Position));
        memcpy(part->velocities, aligned.velocities, part->count * sizeof(Velocity));
        body_columns_free(&aligned);
    }
    return self;
}

static lap tick_arrays(void *state) {
    crowd *self = state;
    wait_for_frame();
    const int64_t start = now_ns();
    for (const body_columns *part = self->parts; part < self->parts + self->kinds; part++) {
        bodies_move(part->positions, part->velocities, part->count, STEP_SECONDS);
    }
    self->steps++;
    return lap_since(start, 1);
}

/* Goes back and forth, since so many steps in one direction would round. */
static lap step_calls(void *state) {
    crowd *self = state;
    const float dt = self->steps == 0 ? STEP_SECONDS : -STEP_SECONDS;
    const int64_t start = now_ns();
    for (uint32_t i = 0; i < KIND_COUNT; i++) {
        self->rows[i].start_ns = now_ns();
        self->move(self->parts[i].positions, self->parts[i].velocities, self->parts[i].count, dt);
        self->rows[i].end_ns = now_ns();
    }
    self->steps ^= 1;
    return lap_since(start, KIND_COUNT);
}

static void close_arrays(void *state) {
    crowd *self = state;
    const uint32_t size = self->count / self->kinds;
    for (uint32_t kind = 0; kind < self->kinds; kind++) {
        const Position *next = self->parts[kind].positions;
        for (uint32_t i = kind * size; i < (kind + 1) * size; i++) {
            if (!stands_still(self->form, i)) {
                verify_position(self, i, *next++);
            }
        }
        body_columns_free(&self->parts[kind]);
    }
    free(self);
}

const bench_workload tick_gaps_workload = {
    .name = "tick-gaps",
    .summary = "`tick`, with Velocity disabled on a random fifth",
    .operation = "tick",
    .round_ms = 1000,
    .contenders = {{"pawl", NULL, open_pawl, tick_pawl, close_pawl, GAPS},
                   {"arrays", NULL, open_arrays, tick_arrays, close_arrays, GAPS}},
    .targets = {{"arrays", 0.2}},
};

const bench_workload tick_kinds_workload = {
    .name = "tick-kinds",
    .summary = "`tick`, with 10,000 entities in 200 archetypes",
    .operation = "tick",
    .round_ms = 1000,
    .contenders = {{"pawl", NULL, open_pawl, tick_pawl, close_pawl, KINDS},
                   {"arrays", NULL, open_arrays, tick_arrays, close_arrays, KINDS}},
    .targets = {{"arrays", 0.3}},
};

const bench_workload tick_grid_workload = {
    .name = "tick-grid",
    .summary = "`tick`, with the positions on the grid, and one radius query",
    .operation = "tick",
    .round_ms = 1000,
    .contenders = {{"pawl", NULL, open_pawl, tick_pawl, close_pawl, GRID},
                   {"arrays", NULL, open_arrays, tick_arrays, close_arrays, GRID}},
    .targets = {{"arrays", 0.2}},
};

const bench_workload systems_small_workload = {
    .name = "systems-small",
    .summary = "run 200 query systems that each move 10 entities",
    .operation = "system",
    .round_ms = 300,
    .contenders = {{"pawl", NULL, open_pawl, step_small_systems, close_pawl, SMALL_SYSTEMS},
                   {"calls", NULL, open_arrays, step_calls, close_arrays, SMALL_SYSTEMS}},
    .targets = {{"calls", 0.15}},
};
