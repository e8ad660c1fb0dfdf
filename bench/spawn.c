/* spawn: each step fills a new store, and ends once that is on disk. */
#include "bodies.h"
#include "workloads.h"
#include "world.h"

#include <stdlib.h>

enum { BODIES = 1000000 };

/* The values to spawn: columns for Pawl, rows for LMDB. */
typedef struct spawner {
    bench_venue *venue;
    body_columns columns;
    pawl_entity *entities;
    body *rows;
} spawner;

static void *open_spawner(bench_venue *venue) {
    spawner *self = allocate(1, sizeof *self);
    *self = (spawner){venue, body_columns_make(BODIES), allocate(BODIES, sizeof(pawl_entity)),
                      body_rows(BODIES)};
    return self;
}

static void close_spawner(void *state) {
    spawner *self = state;
    body_columns_free(&self->columns);
    free(self->entities);
    free(self->rows);
    free(self);
}

static lap step_pawl(void *state) {
    const spawner *self = state;
    bodies_create_world(self->venue);
    const int64_t start = now_ns();
    bodies_load_world(self->venue->db, &self->columns, self->entities);
    const lap done = lap_since(start, BODIES);
    bodies_close_world(self->venue, self->entities, BODIES, 0);
    remove_tree(self->venue->path);
    return done;
}

static lap step_lmdb(void *state) {
    const spawner *self = state;
    const bench_venue *venue = self->venue;
    const lmdb_table table =
        lmdb_create_table(lmdb_create(venue->path, venue->setting | MDB_NOSYNC), NULL);
    const int64_t start = now_ns();
    lmdb_load(table, NULL, self->rows, sizeof *self->rows, BODIES);
    const lap done = lap_since(start, BODIES);
    bodies_close_lmdb(table, BODIES, 0);
    remove_tree(venue->path);
    return done;
}

const bench_workload spawn_workload = {
    .name = "spawn",
    .summary = "spawn 1,000,000 entities with their own values, in batches",
    .operation = "entity",
    .round_ms = 0, /* one step */
    .contenders = {{"pawl", NULL, open_spawner, step_pawl, close_spawner, 0},
                   LMDB_CONTENDERS(open_spawner, step_lmdb, close_spawner)},
    .targets = {{"lmdb", 1.5}},
};
