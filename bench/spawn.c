/* spawn and commands: each step fills a new store. */
#include "bodies.h"
#include "workloads.h"
#include "world.h"

#include <stdlib.h>

enum {
    SPAWNED = 1000000,
    QUEUED = 30 * LOAD_BATCH,
    CHUNKS = 16,
    CHUNK_SPAWNS = LOAD_BATCH / CHUNKS
};

/* The values to spawn: columns for Pawl, rows for LMDB. */
typedef struct spawner {
    bench_venue *venue;
    body_columns columns;
    pawl_entity *entities;
    body *rows;
} spawner;

static spawner *create_spawner(bench_venue *venue, uint32_t count) {
    spawner *self = allocate(1, sizeof *self);
    *self = (spawner){venue, body_columns_make(count), allocate(count, sizeof(pawl_entity)),
                      body_rows(count)};
    return self;
}

static void close_spawner(void *state) {
    spawner *self = state;
    body_columns_free(&self->columns);
    free(self->entities);
    free(self->rows);
    free(self);
}

static lap finish_pawl(const spawner *self, int64_t ns) {
    bodies_close_world(self->venue, self->entities, self->columns.count, 0);
    remove_tree(self->venue->path);
    return (lap){self->columns.count, ns};
}

static lap fill_lmdb(const spawner *self, bool syncs) {
    const bench_venue *venue = self->venue;
    const uint32_t count = self->columns.count;
    const lmdb_table table =
        lmdb_create_table(lmdb_create(venue->path, venue->setting | MDB_NOSYNC), NULL);
    const int64_t start = now_ns();
    (syncs ? lmdb_load : lmdb_append)(table, NULL, self->rows, sizeof *self->rows, count);
    const lap done = lap_since(start, count);
    bodies_close_lmdb(table, count, 0);
    remove_tree(venue->path);
    return done;
}

/* spawn: until the store is on disk. */

static void *open_spawn(bench_venue *venue) {
    return create_spawner(venue, SPAWNED);
}

static lap spawn_pawl(void *state) {
    const spawner *self = state;
    bodies_create_world(self->venue);
    const int64_t start = now_ns();
    bodies_load_world(self->venue->db, &self->columns, self->entities);
    return finish_pawl(self, now_ns() - start);
}

static lap spawn_lmdb(void *state) {
    return fill_lmdb(state, true);
}

/* commands: a batch a tick, without the wait for the disk. */

static void *open_commands(bench_venue *venue) {
    return create_spawner(venue, QUEUED);
}

static pawl_status queue_chunk(pawl_context *context) {
    const spawner *self = context->user;
    pawl_commands *commands = pawl_context_commands(context);
    const size_t first = (context->tick * CHUNKS + context->chunk) * CHUNK_SPAWNS;
    for (size_t i = first; i < first + CHUNK_SPAWNS; i++) {
        self->entities[i] = PAWL_QUEUE_SPAWN(commands, WORLD_ARCHETYPE,
                                             PAWL_INITIAL(Position, &self->columns.positions[i]),
                                             PAWL_INITIAL(Velocity, &self->columns.velocities[i]));
    }
    return PAWL_OK;
}

static lap commands_pawl(void *state) {
    spawner *self = state;
    const pawl_system system = {.name = "queue",
                                .user = self,
                                .run = queue_chunk,
                                .chunks = CHUNKS,
                                .spawns = WORLD_ARCHETYPE};
    pawl_runtime *runtime = NULL;
    bodies_create_world(self->venue);
    check_pawl(
        pawl_runtime_create(self->venue->db, &(pawl_runtime_options){.workers = 2}, &runtime));
    check_pawl(pawl_runtime_add(runtime, &system));
    check_pawl(pawl_runtime_build(runtime));
    int64_t ns = 0;
    for (uint64_t tick = 0; tick < QUEUED / LOAD_BATCH; tick++) {
        const tick_time time = world_step(runtime, tick);
        ns += time.systems_ns + time.fence_ns;
    }
    check_pawl(pawl_runtime_destroy(runtime));
    return finish_pawl(self, ns);
}

static lap commands_lmdb(void *state) {
    return fill_lmdb(state, false);
}

const bench_workload spawn_workload = {
    .name = "spawn",
    .summary = "spawn 1,000,000 entities with their own values, in batches",
    .operation = "entity",
    .round_ms = 0, /* one step */
    .contenders = {{"pawl", NULL, open_spawn, spawn_pawl, close_spawner, 0},
                   LMDB_CONTENDERS(open_spawn, spawn_lmdb, close_spawner)},
    .targets = {{"lmdb", 1.5}},
};

const bench_workload commands_workload = {
    .name = "commands",
    .summary = "queue 10,000 spawns a tick from parallel chunks, and apply them",
    .operation = "spawn",
    .round_ms = 0, /* one step */
    .contenders = {{"pawl", NULL, open_commands, commands_pawl, close_spawner, 0},
                   LMDB_CONTENDERS(open_commands, commands_lmdb, close_spawner)},
    .targets = {{"lmdb", 1}},
};
