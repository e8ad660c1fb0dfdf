#include "world.h"

#include <stdio.h>

enum { MAX_COLUMNS = 8, AGED_CHECKPOINTS = 3 };

#define AGEING_LIMIT_NS (6 * SECOND_NS)

void world_create(bench_venue *venue, const pawl_component *components, size_t component_count) {
    world_create_with(venue,
                      (pawl_options){.components = components, .component_count = component_count});
}

void world_create_with(bench_venue *venue, pawl_options options) {
    char names[MAX_COLUMNS * (PAWL_MAX_NAME_BYTES + 1)] = "";
    size_t length = 0;
    for (size_t i = 0; i < options.component_count && length < sizeof names; i++) {
        length += (size_t)snprintf(names + length, sizeof names - length, "%s%s", i > 0 ? " " : "",
                                   options.components[i].name);
    }
    const pawl_archetype archetype = PAWL_ARCHETYPE(WORLD_ARCHETYPE, names);
    if (options.archetypes == NULL) {
        options.archetypes = &archetype;
        options.archetype_count = 1;
    }
    check_pawl(pawl_db_open(venue->path, &options, &venue->db));
}

void world_close(bench_venue *venue) {
    check_pawl(pawl_db_close(venue->db));
    venue->db = NULL;
}

void world_reopen(bench_venue *venue, uint64_t expected_entities) {
    world_close(venue);
    check_pawl(pawl_db_open(venue->path, &(pawl_options){0}, &venue->db));
    verify_equal("Pawl's count of entities", (int64_t)world_stats(venue->db).entities,
                 (int64_t)expected_entities);
}

void world_spawn(pawl_db *db, const char *archetype, const pawl_initial *columns,
                 size_t column_count, size_t count, pawl_entity *entities) {
    if (column_count > MAX_COLUMNS) {
        fail("cannot load more than %d columns", MAX_COLUMNS);
    }
    for (size_t first = 0; first < count; first += LOAD_BATCH) {
        pawl_initial batch[MAX_COLUMNS];
        for (size_t i = 0; i < column_count; i++) {
            batch[i] = columns[i];
            batch[i].data = (const uint8_t *)columns[i].data + first * columns[i].size;
        }
        const size_t size = count - first < LOAD_BATCH ? count - first : LOAD_BATCH;
        pawl_txn *txn = NULL;
        check_pawl(pawl_txn_begin(db, &(pawl_txn_options){.durability = PAWL_DEFERRED}, &txn));
        check_pawl(pawl_txn_spawn(txn, archetype, batch, column_count, size,
                                  entities != NULL ? entities + first : NULL));
        check_pawl(pawl_txn_commit(txn, NULL));
    }
}

void world_load(pawl_db *db, const pawl_initial *columns, size_t column_count, size_t count,
                pawl_entity *entities) {
    world_spawn(db, WORLD_ARCHETYPE, columns, column_count, count, entities);
    check_pawl(pawl_db_flush(db));
}

void world_age(pawl_db *db, step_function *step, void *state) {
    const int64_t deadline = now_ns() + AGEING_LIMIT_NS;
    for (pawl_db_stats stats = world_stats(db);
         stats.log_bytes < AGED_LOG_BYTES && stats.checkpoints < AGED_CHECKPOINTS &&
         now_ns() < deadline;
         stats = world_stats(db)) {
        step(state);
    }
    check_pawl(pawl_db_flush(db));
}

pawl_db_stats world_stats(pawl_db *db) {
    pawl_db_stats stats;
    check_pawl(pawl_db_get_stats(db, &stats));
    return stats;
}

pawl_txn *world_begin_reading(pawl_db *db) {
    pawl_txn *txn = NULL;
    check_pawl(pawl_txn_begin(db, &(pawl_txn_options){.read_only = true}, &txn));
    return txn;
}

tick_time world_step(pawl_runtime *runtime, uint64_t tick) {
    const int64_t start = now_ns();
    check_pawl(pawl_runtime_step(runtime, MILLISECOND_NS));
    const int64_t step_ns = now_ns() - start;
    pawl_tick_profile profile;
    check_pawl(pawl_runtime_profile(runtime, tick, &profile, NULL, 0));
    return (tick_time){step_ns - profile.fence_ns - profile.disk_wait_ns, profile.fence_ns};
}

static pawl_status start_clock(pawl_context *context) {
    *(int64_t *)context->user = -now_ns();
    return PAWL_OK;
}

static pawl_status stop_clock(pawl_context *context) {
    *(int64_t *)context->user += now_ns();
    return PAWL_OK;
}

void world_add_timed(pawl_runtime *runtime, const pawl_system *systems, size_t count,
                     int64_t *systems_ns) {
    /* The clock systems declare no access, so they collide with the others and stay first and
     * last. */
    const pawl_system start = {.name = "start_clock", .run = start_clock, .user = systems_ns};
    const pawl_system stop = {.name = "stop_clock", .run = stop_clock, .user = systems_ns};
    check_pawl(pawl_runtime_add(runtime, &start));
    for (size_t i = 0; i < count; i++) {
        check_pawl(pawl_runtime_add(runtime, &systems[i]));
    }
    check_pawl(pawl_runtime_add(runtime, &stop));
}

pawl_runtime *world_attach(pawl_db *db, const pawl_system *system, int64_t *system_ns) {
    pawl_runtime *runtime = NULL;
    check_pawl(pawl_runtime_create(db, NULL, &runtime));
    if (system_ns != NULL) {
        world_add_timed(runtime, system, 1, system_ns);
    } else {
        check_pawl(pawl_runtime_add(runtime, system));
    }
    return runtime;
}
