#include "bodies.h"

#include "world.h"

#include <inttypes.h>
#include <stdlib.h>

static const pawl_field position_fields[] = {PAWL_FIELD(Position, x), PAWL_FIELD(Position, y),
                                             PAWL_FIELD(Position, z)};
static const pawl_field velocity_fields[] = {PAWL_FIELD(Velocity, x), PAWL_FIELD(Velocity, y),
                                             PAWL_FIELD(Velocity, z)};
const pawl_component body_components[2] = {
    PAWL_COMPONENT(Position, PAWL_SINGLE_VERSION, position_fields),
    PAWL_COMPONENT(Velocity, PAWL_SINGLE_VERSION, velocity_fields)};

/* A speed is never zero. A coordinate is never a whole number, because SQLite would store that in
 * fewer bytes and have to resize the row. */
static void set_axis(uint64_t bits, uint64_t steps, float *coordinate, float *speed) {
    *speed = (float)(bits & 15) - 7.5F;
    *coordinate = (float)(bits >> 4 & 1023) + 1.0F / 256 + *speed * STEP_SECONDS * (float)steps;
}

void bodies_move(Position *restrict positions, const Velocity *restrict velocities, size_t count,
                 float dt) {
    for (size_t i = 0; i < count; i++) {
        body_move(&positions[i], &velocities[i], dt);
    }
}

body body_at(uint32_t index, uint64_t steps) {
    const uint64_t bits = scramble(index);
    body made;
    set_axis(bits, steps, &made.position.x, &made.velocity.x);
    set_axis(bits >> 16, steps, &made.position.y, &made.velocity.y);
    set_axis(bits >> 32, steps, &made.position.z, &made.velocity.z);
    return made;
}

bool body_equals(const body *left, const body *right) {
    return left->position.x == right->position.x && left->velocity.x == right->velocity.x &&
           left->position.y == right->position.y && left->velocity.y == right->velocity.y &&
           left->position.z == right->position.z && left->velocity.z == right->velocity.z;
}

void body_verify(const char *owner, const body *found, uint32_t index, uint64_t steps) {
    const body expected = body_at(index, steps);
    if (!body_equals(found, &expected)) {
        fail("wrong result: body %" PRIu32 " in %s after %" PRIu64 " steps", index, owner, steps);
    }
}

body *body_rows(uint32_t count) {
    body *rows = allocate(count, sizeof *rows);
    for (uint32_t i = 0; i < count; i++) {
        rows[i] = body_at(i, 0);
    }
    return rows;
}

body_columns body_columns_make(uint32_t count) {
    const body_columns columns = {allocate(count, sizeof(Position)),
                                  allocate(count, sizeof(Velocity)), count};
    for (uint32_t i = 0; i < count; i++) {
        const body made = body_at(i, 0);
        columns.positions[i] = made.position;
        columns.velocities[i] = made.velocity;
    }
    return columns;
}

void body_columns_free(body_columns *columns) {
    free(columns->positions);
    free(columns->velocities);
}

void bodies_create_world(bench_venue *venue) {
    world_create(venue, body_components, PAWL_COUNT(body_components));
}

void bodies_create_world_as(bench_venue *venue, pawl_storage positions, pawl_storage velocities) {
    const pawl_component components[] = {PAWL_COMPONENT(Position, positions, position_fields),
                                         PAWL_COMPONENT(Velocity, velocities, velocity_fields)};
    world_create(venue, components, PAWL_COUNT(components));
}

void bodies_load_world(pawl_db *db, const body_columns *columns, pawl_entity *entities) {
    const pawl_initial values[] = {PAWL_INITIAL(Position, columns->positions),
                                   PAWL_INITIAL(Velocity, columns->velocities)};
    world_load(db, values, PAWL_COUNT(values), columns->count, entities);
}

void bodies_close_world(bench_venue *venue, const pawl_entity *entities, uint32_t count,
                        uint64_t steps) {
    world_reopen(venue, count);
    bodies_verify_world(venue->db, entities, count, steps);
    world_close(venue);
}

void bodies_verify_world(pawl_db *db, const pawl_entity *entities, uint32_t count, uint64_t steps) {
    pawl_txn *txn = world_begin_reading(db);
    for (uint32_t i = 0; i < count; i++) {
        body found;
        check_pawl(PAWL_READ(txn, entities[i], Position, &found.position));
        check_pawl(PAWL_READ(txn, entities[i], Velocity, &found.velocity));
        body_verify("Pawl", &found, i, steps);
    }
    check_pawl(pawl_txn_rollback(txn));
}

void bodies_close_lmdb(lmdb_table table, uint32_t count, uint64_t steps) {
    body *rows = lmdb_dump(table, sizeof *rows, count);
    for (uint32_t i = 0; i < count; i++) {
        body_verify("LMDB", &rows[i], i, steps);
    }
    free(rows);
    mdb_env_close(table.environment);
}

pawl_status bodies_move_run(pawl_context *context, pawl_run *run) {
    Position *positions = PAWL_COLUMN_MUT(run, Position);
    const Velocity *velocities = PAWL_COLUMN(run, Velocity);
    bodies_move(positions, velocities, run->count, context->dt);
    return PAWL_OK;
}

void wait_for_frame(void) {
    sleep_until((now_ns() / FRAME_NS + 1) * FRAME_NS);
}
