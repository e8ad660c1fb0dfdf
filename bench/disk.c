/* disk, disk-steering and disk-sparse: the bytes that a tick of moving entities writes to the log
 * and the store. The values are random floats, whose sums round as a game's do. */
#include "bodies.h"
#include "process.h"
#include "workloads.h"
#include "world.h"

#include <inttypes.h>
#include <stdlib.h>

#define WORLD_WIDTH 1000.0F
#define TOP_SPEED 5.0F  /* along each axis, in a second */
#define TOP_NUDGE 0.05F /* of the speed along each axis, in a tick */

enum { TURNING_PERCENT = 2, SPARSE_PERCENT = 1, MAX_ROUND_TICKS = 20000 };

/* Pawl's setting: what happens in a tick. */
typedef enum motion {
    FEW_TURN,  /* all move, and a random few get a new velocity */
    ALL_STEER, /* all move, and every velocity changes a little */
    FEW_MOVE   /* a random few move */
} motion;

typedef struct swarm {
    bench_venue *venue;
    pawl_runtime *runtime;
    pawl_entity *entities;
    body_columns expected; /* plain arrays that get the same ticks */
    uint64_t ticks;
    float dt; /* as the system got it in the last tick */

    /* The counters at the end of the last round. */
    uint64_t written_bytes;
    uint64_t log_bytes;
} swarm;

/* The `draw`th number of a seed, from -1 up to 1, with all 24 bits of a float random. */
static float random_unit(uint64_t seed, uint64_t draw) {
    return (float)((double)(scramble(seed + draw) >> 11) * 0x1p-52 - 1);
}

static Velocity random_velocity(uint64_t seed, float top) {
    return (Velocity){random_unit(seed, 0) * top, random_unit(seed, 1) * top,
                      random_unit(seed, 2) * top};
}

/* An entity's choices depend only on its id and the tick, and not on the order of the rows. */
static uint64_t seed_of(const swarm *self, pawl_entity entity) {
    return scramble(entity.id ^ (self->ticks << 40));
}

/* The next two functions are not inlined, so that Pawl and the arrays round alike. */
__attribute__((noinline)) static void steer(const swarm *self, const pawl_entity *entities,
                                            Velocity *velocities, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t seed = seed_of(self, entities[i]);
        if (self->venue->setting == ALL_STEER) {
            const Velocity nudge = random_velocity(seed, TOP_NUDGE);
            velocities[i].x += nudge.x;
            velocities[i].y += nudge.y;
            velocities[i].z += nudge.z;
        } else if (seed % 100 < TURNING_PERCENT) {
            velocities[i] = random_velocity(seed, TOP_SPEED);
        }
    }
}

__attribute__((noinline)) static void move_few(const swarm *self, const pawl_entity *entities,
                                               Position *positions, const Velocity *velocities,
                                               uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (seed_of(self, entities[i]) % 100 < SPARSE_PERCENT) {
            bodies_move(&positions[i], &velocities[i], 1, self->dt);
        }
    }
}

static pawl_status steer_and_move_run(pawl_context *context, pawl_run *run) {
    swarm *self = context->user;
    Position *positions = PAWL_COLUMN_MUT(run, Position);
    Velocity *velocities = PAWL_COLUMN_MUT(run, Velocity);
    self->dt = context->dt;
    steer(self, run->entities, velocities, run->count);
    bodies_move(positions, velocities, run->count, self->dt);
    return PAWL_OK;
}

static pawl_status move_few_run(pawl_context *context, pawl_run *run) {
    swarm *self = context->user;
    Position *positions = PAWL_COLUMN_MUT(run, Position);
    const Velocity *velocities = PAWL_COLUMN(run, Velocity);
    self->dt = context->dt;
    move_few(self, run->entities, positions, velocities, run->count);
    return PAWL_OK;
}

/* Runs a tick in Pawl and in the arrays. It waits for the disk, so that each tick has a write of
 * its own, as it has at 60 Hz. */
static void tick(swarm *self) {
    const body_columns *expected = &self->expected;
    check_pawl(pawl_runtime_step(self->runtime, FRAME_NS));
    if (self->venue->setting == FEW_MOVE) {
        move_few(self, self->entities, expected->positions, expected->velocities, TICK_BODIES);
    } else {
        steer(self, self->entities, expected->velocities, TICK_BODIES);
        bodies_move(expected->positions, expected->velocities, TICK_BODIES, self->dt);
    }
    self->ticks++;
    check_pawl(pawl_db_wait_ticks(self->venue->db, self->ticks, PAWL_FOREVER));
}

/* A round runs until the next checkpoint has ended. It counts from where the last round stopped
 * counting, so that writes between rounds are not left out. */
static lap weigh_pawl(void *state) {
    swarm *self = state;
    pawl_db *db = self->venue->db;
    const uint64_t first_tick = self->ticks;
    const uint64_t checkpoints = world_stats(db).checkpoints;
    while (world_stats(db).checkpoints == checkpoints) {
        if (self->ticks - first_tick == MAX_ROUND_TICKS) {
            fail("no checkpoint came in %d ticks", MAX_ROUND_TICKS);
        }
        tick(self);
    }
    const uint64_t logged = world_stats(db).log_bytes - self->log_bytes;
    const uint64_t written = storage_written_bytes() - self->written_bytes;
    if (written < logged) {
        fail("the kernel counted %" PRIu64 " bytes written, and the log alone %" PRIu64
             "; name a local disk with --dir",
             written, logged);
    }
    self->log_bytes += logged;
    self->written_bytes += written;
    return (lap){self->ticks - first_tick, (int64_t)written};
}

static body_columns random_bodies(void) {
    const body_columns columns = body_columns_make(TICK_BODIES);
    for (uint32_t i = 0; i < TICK_BODIES; i++) {
        const uint64_t seed = scramble(i);
        const float half = WORLD_WIDTH / 2;
        columns.velocities[i] = random_velocity(seed, TOP_SPEED);
        columns.positions[i] =
            (Position){half + half * random_unit(seed, 3), half + half * random_unit(seed, 4),
                       half + half * random_unit(seed, 5)};
    }
    return columns;
}

static void *open_pawl(bench_venue *venue) {
    swarm *self = allocate(1, sizeof *self);
    self->venue = venue;
    self->entities = allocate(TICK_BODIES, sizeof *self->entities);
    self->expected = random_bodies();
    bodies_create_world_as(venue, PAWL_SINGLE_VERSION,
                           venue->setting == ALL_STEER ? PAWL_TRANSIENT : PAWL_SINGLE_VERSION);
    bodies_load_world(venue->db, &self->expected, self->entities);

    const bool is_sparse = venue->setting == FEW_MOVE;
    const pawl_query moving = {.writes = "Position", .reads = "Velocity"};
    const pawl_query steering = {.writes = "Position Velocity"};
    const pawl_system system = {.name = "move",
                                .each = is_sparse ? move_few_run : steer_and_move_run,
                                .query = is_sparse ? &moving : &steering,
                                .user = self};
    self->runtime = world_attach(venue->db, &system, NULL);
    self->log_bytes = world_stats(venue->db).log_bytes;
    self->written_bytes = storage_written_bytes();
    return self;
}

/* Transient velocities are not stored, but every position depends on them. */
static void close_pawl(void *state) {
    swarm *self = state;
    check_pawl(pawl_runtime_destroy(self->runtime));
    world_reopen(self->venue, TICK_BODIES);
    pawl_txn *txn = world_begin_reading(self->venue->db);
    for (uint32_t i = 0; i < TICK_BODIES; i++) {
        body expected = {.position = self->expected.positions[i]};
        body found = {0};
        check_pawl(PAWL_READ(txn, self->entities[i], Position, &found.position));
        if (self->venue->setting != ALL_STEER) {
            expected.velocity = self->expected.velocities[i];
            check_pawl(PAWL_READ(txn, self->entities[i], Velocity, &found.velocity));
        }
        if (!body_equals(&found, &expected)) {
            fail("wrong result: body %" PRIu32 " in Pawl after %" PRIu64 " ticks", i, self->ticks);
        }
    }
    check_pawl(pawl_txn_rollback(txn));
    world_close(self->venue);
    body_columns_free(&self->expected);
    free(self->entities);
    free(self);
}

const bench_workload disk_workload = {
    .name = "disk",
    .summary = "bytes written for each tick that moves 100,000 entities, of which 2% turn",
    .operation = "tick",
    .counts_bytes = true,
    .contenders = {{"pawl", NULL, open_pawl, weigh_pawl, close_pawl, FEW_TURN},
                   SIZE_CONTENDER("raw", POSITIONS_BYTES)},
    .targets = {{"raw", 10}},
};

const bench_workload disk_steering_workload = {
    .name = "disk-steering",
    .summary = "`disk`, with every velocity nudged in every tick, and not stored",
    .operation = "tick",
    .counts_bytes = true,
    .contenders = {{"pawl", NULL, open_pawl, weigh_pawl, close_pawl, ALL_STEER},
                   SIZE_CONTENDER("raw", POSITIONS_BYTES)},
    .targets = {{"raw", 2.5}},
};

const bench_workload disk_sparse_workload = {
    .name = "disk-sparse",
    .summary = "`disk`, with the whole column taken and 1% of it changed",
    .operation = "tick",
    .counts_bytes = true,
    .contenders = {{"pawl", NULL, open_pawl, weigh_pawl, close_pawl, FEW_MOVE},
                   SIZE_CONTENDER("raw", POSITIONS_BYTES)},
    .targets = {{"raw", 15}},
};
