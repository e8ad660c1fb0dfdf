/* tick and its variants: position += velocity * dt for all. */
#include "bodies.h"
#include "peer_sqlite.h"
#include "raw.h"
#include "trader.h"
#include "workloads.h"
#include "world.h"

#include <errno.h>
#include <stdlib.h>

enum { TICKS_AFTER_DEATHS = 100, TAIL_TICKS = 200 };

/* The setting in tick-tail. */
enum { WITH_CHECKPOINTS, WITHOUT_CHECKPOINTS };

/* One contender's bodies. Each uses the members of its own store. */
typedef struct movers {
    bench_venue *venue;
    uint64_t steps;

    pawl_runtime *runtime;
    pawl_entity *entities;
    uint64_t rows_moved; /* before the rounds */
    trader trader;

    body_columns columns;

    lmdb_table table;

    sqlite3 *sqlite;
    sqlite3_stmt *update;
    body moved;
} movers;

/* Pawl */

static lap step_pawl(void *state) {
    movers *self = state;
    const int64_t start = now_ns();
    check_pawl(pawl_runtime_step(self->runtime, STEP_NS));
    self->steps++;
    return lap_since(start, 1);
}

static lap tick_pawl(void *state) {
    wait_for_frame();
    return step_pawl(state);
}

static lap tick_durable_pawl(void *state) {
    const movers *self = state;
    const int64_t start = now_ns();
    step_pawl(state);
    check_pawl(pawl_db_wait_ticks(self->venue->db, self->steps + 1, PAWL_FOREVER));
    return lap_since(start, 1);
}

/* Loads the bodies into a world that already exists, and attaches the runtime. */
static movers *start_moving(bench_venue *venue, body_columns columns) {
    movers *self = allocate(1, sizeof *self);
    self->venue = venue;
    self->entities = allocate(columns.count, sizeof *self->entities);
    bodies_load_world(venue->db, &columns, self->entities);
    body_columns_free(&columns);

    const pawl_query query = {.writes = "Position", .reads = "Velocity"};
    const pawl_system system = {.name = "move", .each = bodies_move_run, .query = &query};
    self->runtime = world_attach(venue->db, &system, NULL);
    /* A world's first tick has no game time, so it is not one of the steps. */
    check_pawl(pawl_runtime_step(self->runtime, 0));
    world_age(venue->db, step_pawl, self);
    return self;
}

static void *open_pawl(bench_venue *venue) {
    bodies_create_world(venue);
    return start_moving(venue, body_columns_make(TICK_BODIES));
}

static void *open_versioned(bench_venue *venue) {
    bodies_create_world_as(venue, PAWL_VERSIONED, PAWL_VERSIONED);
    return start_moving(venue, body_columns_make(TICK_BODIES));
}

static void close_pawl(void *state) {
    movers *self = state;
    check_pawl(pawl_runtime_destroy(self->runtime));
    bodies_close_world(self->venue, self->entities, TICK_BODIES, self->steps);
    free(self->entities);
    free(self);
}

/* tick-churn */

/* Spawns twice as many bodies in a random order, and destroys those numbered from TICK_BODIES on.
 */
static void *open_churned(bench_venue *venue) {
    uint32_t *numbers = shuffled(2 * TICK_BODIES);
    const body_columns columns = body_columns_make(2 * TICK_BODIES);
    for (uint32_t i = 0; i < columns.count; i++) {
        const body made = body_at(numbers[i], 0);
        columns.positions[i] = made.position;
        columns.velocities[i] = made.velocity;
    }
    bodies_create_world(venue);
    movers *self = start_moving(venue, columns);

    pawl_entity *survivors = allocate(TICK_BODIES, sizeof *survivors);
    pawl_txn *txn = NULL;
    check_pawl(pawl_txn_begin(venue->db, NULL, &txn));
    for (uint32_t i = 0; i < columns.count; i++) {
        if (numbers[i] < TICK_BODIES) {
            survivors[numbers[i]] = self->entities[i];
        } else {
            check_pawl(pawl_txn_destroy(txn, self->entities[i]));
        }
    }
    check_pawl(pawl_txn_commit(txn, NULL));
    free(numbers);
    free(self->entities);
    self->entities = survivors;

    for (uint32_t i = 0; i < TICKS_AFTER_DEATHS; i++) {
        step_pawl(self);
    }
    self->rows_moved = world_stats(venue->db).rows_moved;
    return self;
}

/* Checks that no row moved during the rounds, which would have improved the layout while it was
 * being measured. */
static void close_churned(void *state) {
    const movers *self = state;
    verify_equal("the number of rows that moved during the rounds",
                 (int64_t)(world_stats(self->venue->db).rows_moved - self->rows_moved), 0);
    close_pawl(state);
}

/* tick-tail */

static void *run_checkpoint(void *db) {
    check_pawl(pawl_db_checkpoint(db));
    return NULL;
}

/* Checkpoints can lie further apart than a round is long. If none has come by the middle of a round
 * that must hold one, another thread asks for it. */
static lap tail_pawl(void *state) {
    movers *self = state;
    pawl_db *db = self->venue->db;
    const bool checkpoints = self->venue->setting != WITHOUT_CHECKPOINTS;
    const uint64_t before = world_stats(db).checkpoints;
    double times[TAIL_TICKS];
    pthread_t asker;
    bool has_asked = false;
    trader_start(&self->trader);
    for (uint32_t i = 0; i < TAIL_TICKS; i++) {
        if (checkpoints && i == TAIL_TICKS / 2 && world_stats(db).checkpoints == before) {
            errno = pthread_create(&asker, NULL, run_checkpoint, db);
            check_system(errno == 0, "start a thread");
            has_asked = true;
        }
        times[i] = (double)tick_pawl(self).ns;
    }
    const bool held_checkpoint = world_stats(db).checkpoints > before;
    trader_stop(&self->trader);
    if (has_asked) {
        pthread_join(asker, NULL);
    }
    verify_equal("whether the round held a checkpoint", held_checkpoint, checkpoints);
    if (!checkpoints) {
        check_pawl(pawl_db_checkpoint(db)); /* or its log would grow, which has its own cost */
    }
    return (lap){1, (int64_t)percentile(times, TAIL_TICKS, 99)};
}

static void *open_crowded(bench_venue *venue) {
    const pawl_component components[] = {body_components[0], body_components[1], wallet_component};
    const pawl_archetype archetypes[] = {PAWL_ARCHETYPE(WORLD_ARCHETYPE, "Position Velocity"),
                                         PAWL_ARCHETYPE("Account", "Wallet")};
    const bool checkpoints = venue->setting != WITHOUT_CHECKPOINTS;
    const uint64_t round_bytes = (uint64_t)TAIL_TICKS * POSITIONS_BYTES;
    /* The baseline's checkpoints lie further apart than a round is long. */
    const uint64_t distance = checkpoints ? 0 : round_bytes * 4;
    world_create_with(venue, (pawl_options){.components = components,
                                            .component_count = PAWL_COUNT(components),
                                            .archetypes = archetypes,
                                            .archetype_count = PAWL_COUNT(archetypes),
                                            .checkpoint_bytes = distance});
    pawl_entity *wallets = allocate(WALLETS, sizeof *wallets);
    wallets_spawn(venue->db, "Account", wallets);
    movers *self = start_moving(venue, body_columns_make(TICK_BODIES));
    self->trader.db = venue->db;
    self->trader.wallets = wallets;
    check_pawl(pawl_db_checkpoint(venue->db));
    return self;
}

static void close_crowded(void *state) {
    movers *self = state;
    check_pawl(pawl_runtime_destroy(self->runtime));
    world_reopen(self->venue, TICK_BODIES + WALLETS);
    bodies_verify_world(self->venue->db, self->entities, TICK_BODIES, self->steps);
    wallets_verify("a wallet in Pawl", wallets_read(self->venue->db, self->trader.wallets),
                   ALL_WALLETS, self->trader.trades);
    world_close(self->venue);
    free(self->trader.wallets);
    free(self->entities);
    free(self);
}

/* Plain arrays */

static lap tick_arrays(void *state) {
    movers *self = state;
    const body_columns *columns = &self->columns;
    wait_for_frame();
    const int64_t start = now_ns();
    bodies_move(columns->positions, columns->velocities, columns->count, STEP_SECONDS);
    self->steps++;
    return lap_since(start, 1);
}

static void *open_arrays(bench_venue *venue) {
    (void)venue;
    movers *self = allocate(1, sizeof *self);
    self->columns = body_columns_make(TICK_BODIES);
    return self;
}

static void close_arrays(void *state) {
    movers *self = state;
    for (uint32_t i = 0; i < TICK_BODIES; i++) {
        const body found = {self->columns.positions[i], self->columns.velocities[i]};
        body_verify("the arrays", &found, i, self->steps);
    }
    body_columns_free(&self->columns);
    free(self);
}

/* LMDB */

static lap step_lmdb(void *state) {
    movers *self = state;
    const int64_t start = now_ns();
    MDB_cursor *cursor = lmdb_begin(self->table, 0);
    for (uint32_t i = 0; i < TICK_BODIES; i++) {
        MDB_val key;
        MDB_val value;
        body row;
        check_lmdb(mdb_cursor_get(cursor, &key, &value, MDB_NEXT));
        memcpy(&row, value.mv_data, sizeof row);
        body_move(&row.position, &row.velocity, STEP_SECONDS);
        lmdb_replace(cursor, i, &row, sizeof row);
    }
    lmdb_commit(cursor);
    self->steps++;
    return lap_since(start, 1);
}

static void *open_lmdb(bench_venue *venue) {
    movers *self = allocate(1, sizeof *self);
    body *rows = body_rows(TICK_BODIES);
    self->table = lmdb_create_table(lmdb_create(venue->path, venue->setting), NULL);
    lmdb_load(self->table, NULL, rows, sizeof *rows, TICK_BODIES);
    free(rows);
    return self;
}

static void close_lmdb(void *state) {
    movers *self = state;
    bodies_close_lmdb(self->table, TICK_BODIES, self->steps);
    free(self);
}

/* SQLite */

static lap step_sqlite(void *state) {
    movers *self = state;
    const int64_t start = now_ns();
    sqlite_run(self->update);
    self->steps++;
    return lap_since(start, 1);
}

static void bind_body(sqlite3_stmt *insert, uint32_t index, const void *user) {
    (void)user;
    const body row = body_at(index, 0);
    check_sqlite(sqlite3_bind_blob(insert, 1, &row, sizeof row, SQLITE_TRANSIENT));
}

/* The SQL function moved(body). */
static void move_blob(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count;
    body *row = sqlite3_user_data(context);
    memcpy(row, sqlite3_value_blob(values[0]), sizeof *row);
    body_move(&row->position, &row->velocity, STEP_SECONDS);
    sqlite3_result_blob(context, row, sizeof *row, SQLITE_STATIC);
}

/* A body is one blob: six REAL columns would be twice the bytes, and slower to decode. */
static void *open_sqlite(bench_venue *venue) {
    movers *self = allocate(1, sizeof *self);
    self->sqlite = sqlite_create(venue->path, "CREATE TABLE bodies (body BLOB)");
    sqlite_load(self->sqlite, "INSERT INTO bodies VALUES (?)", TICK_BODIES, bind_body, NULL);
    check_sqlite(sqlite3_create_function(self->sqlite, "moved", 1, SQLITE_UTF8, &self->moved,
                                         move_blob, NULL, NULL));
    self->update = sqlite_prepare(self->sqlite, "UPDATE bodies SET body = moved(body)");
    sqlite_age(self->sqlite, step_sqlite, self);
    sqlite_make_durable(self->sqlite);
    return self;
}

static void close_sqlite(void *state) {
    movers *self = state;
    sqlite3_stmt *row = sqlite_prepare(self->sqlite, "SELECT body FROM bodies ORDER BY rowid");
    uint32_t count = 0;
    for (; sqlite_next(row); count++) {
        body found;
        memcpy(&found, sqlite3_column_blob(row, 0), sizeof found);
        body_verify("SQLite", &found, count, self->steps);
    }
    verify_equal("SQLite's count of rows", count, TICK_BODIES);
    sqlite_close(self->sqlite);
    free(self);
}

const bench_workload tick_workload = {
    .name = "tick",
    .summary = "move 100,000 entities at 60 Hz: the system and the fence",
    .operation = "tick",
    .round_ms = 1000,
    .contenders = {{"pawl", NULL, open_pawl, tick_pawl, close_pawl, 0},
                   {"arrays", NULL, open_arrays, tick_arrays, close_arrays, 0}},
    .targets = {{"arrays", 0.6}},
};

const bench_workload tick_versioned_workload = {
    .name = "tick-versioned",
    .summary = "`tick`, with both components Versioned",
    .operation = "tick",
    .round_ms = 1000,
    .contenders = {{"pawl", NULL, open_versioned, tick_pawl, close_pawl, 0},
                   {"arrays", NULL, open_arrays, tick_arrays, close_arrays, 0}},
    .targets = {{"arrays", 0.45}},
};

const bench_workload tick_durable_workload = {
    .name = "tick-durable",
    .summary = "move 100,000 entities flat out, and wait until each tick is on disk",
    .operation = "tick",
    .round_ms = 250,
    .pawl_round_ms = 1000,
    .contenders = {{"pawl", NULL, open_pawl, tick_durable_pawl, close_pawl, 0},
                   {"raw", NULL, raw_open, raw_step, raw_close, POSITIONS_BYTES},
                   LMDB_CONTENDERS(open_lmdb, step_lmdb, close_lmdb),
                   {"sqlite", NULL, open_sqlite, step_sqlite, close_sqlite, 0}},
    .targets = {{"raw", 0.75}, {"lmdb", 8}, {"sqlite", 15}},
};

const bench_workload tick_churn_workload = {
    .name = "tick-churn",
    .summary = "`tick`, 100 ticks after a random half of 200,000 entities died",
    .operation = "tick",
    .round_ms = 1000,
    .contenders = {{"pawl", NULL, open_churned, tick_pawl, close_churned, 0},
                   {"arrays", NULL, open_arrays, tick_arrays, close_arrays, 0}},
    .targets = {{"arrays", 0.5}},
};

const bench_workload tick_tail_workload = {
    .name = "tick-tail",
    .summary = "the 99th percentile of `tick`, beside trades among 1,000,000 more entities",
    .operation = "tick at the 99th percentile",
    .contenders = {{"pawl", NULL, open_crowded, tail_pawl, close_crowded, WITH_CHECKPOINTS},
                   {"no-checkpoints", NULL, open_crowded, tail_pawl, close_crowded,
                    WITHOUT_CHECKPOINTS}},
    .targets = {{"no-checkpoints", 0.7}},
};
