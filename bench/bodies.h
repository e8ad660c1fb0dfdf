/* Moving entities: the data of the tick, disk and spawn workloads. */
#ifndef PAWL_BENCH_BODIES_H
#define PAWL_BENCH_BODIES_H

#include "peer_lmdb.h"

/* A 64th of a second. With it and the values of body_at, no step rounds in a float or a double, so
 * every contender's result is known exactly. */
#define STEP_NS (SECOND_NS / 64)
#define STEP_SECONDS (1.0F / 64)

#define FRAME_NS (SECOND_NS / 60)

typedef struct Position {
    float x, y, z;
} Position;

typedef struct Velocity {
    float x, y, z;
} Velocity;

extern const pawl_component body_components[2];

/* The size of the tick and disk workloads. */
enum { TICK_BODIES = 100000, POSITIONS_BYTES = TICK_BODIES * sizeof(Position) };

/* One body, as LMDB and SQLite store it. */
typedef struct body {
    Position position;
    Velocity velocity;
} body;

/* The same bodies as two plain arrays. */
typedef struct body_columns {
    Position *positions;
    Velocity *velocities;
    uint32_t count;
} body_columns;

static inline void body_move(Position *position, const Velocity *velocity, float dt) {
    position->x += velocity->x * dt;
    position->y += velocity->y * dt;
    position->z += velocity->z * dt;
}

/* Not inlined, so that Pawl and the arrays run the same loop. */
__attribute__((noinline)) void bodies_move(Position *restrict positions,
                                           const Velocity *restrict velocities, size_t count,
                                           float dt);

/* What body `index` holds after `steps` steps. */
body body_at(uint32_t index, uint64_t steps);
bool body_equals(const body *left, const body *right);
void body_verify(const char *owner, const body *found, uint32_t index, uint64_t steps);

/* Returns the first `count` bodies as they are before any step. The caller frees them. */
body *body_rows(uint32_t count);
body_columns body_columns_make(uint32_t count);
void body_columns_free(body_columns *columns);

/* Creates venue->db, with both components SingleVersion or with the given modes. */
void bodies_create_world(bench_venue *venue);
void bodies_create_world_as(bench_venue *venue, pawl_storage positions, pawl_storage velocities);

void bodies_load_world(pawl_db *db, const body_columns *columns, pawl_entity *entities);
void bodies_verify_world(pawl_db *db, const pawl_entity *entities, uint32_t count, uint64_t steps);

/* These verify every body, and close the store. */
void bodies_close_world(bench_venue *venue, const pawl_entity *entities, uint32_t count,
                        uint64_t steps);
void bodies_close_lmdb(lmdb_table table, uint32_t count, uint64_t steps);

/* A system's body that moves a run. */
pawl_status bodies_move_run(pawl_context *context, pawl_run *run);

/* Sleeps until the next 60th of a second. */
void wait_for_frame(void);

#endif
