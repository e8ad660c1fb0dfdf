/* Pawl, as the workloads share it. Every function fails the run on an error. */
#ifndef PAWL_BENCH_WORLD_H
#define PAWL_BENCH_WORLD_H

#include "harness.h"

#define WORLD_ARCHETYPE "Entity"

/* Entities in each transaction that loads Pawl or a baseline. */
enum { LOAD_BATCH = 10000 };

static inline void check_pawl(pawl_status status) {
    if (status != PAWL_OK) {
        fail("Pawl: %s: %s", pawl_status_name(status), pawl_last_error());
    }
}

/* Creates venue->db with default options and one archetype, which has all the components. */
void world_create(bench_venue *venue, const pawl_component *components, size_t component_count);
/* The same with other options, which may name their own archetypes. */
void world_create_with(bench_venue *venue, pawl_options options);
void world_close(bench_venue *venue);

/* Closes and opens the world, so that what is verified next came from its files. */
void world_reopen(bench_venue *venue, uint64_t expected_entities);

/* Spawns in batches. Each of `columns` has `count` values. */
void world_spawn(pawl_db *db, const char *archetype, const pawl_initial *columns,
                 size_t column_count, size_t count, pawl_entity *entities);
/* The same in WORLD_ARCHETYPE, and then flushes. */
void world_load(pawl_db *db, const pawl_initial *columns, size_t column_count, size_t count,
                pawl_entity *entities);

/* Steps until the log is in its steady state, or for 6 seconds if the steps log too little. */
void world_age(pawl_db *db, step_function *step, void *state);

pawl_db_stats world_stats(pawl_db *db);
pawl_txn *world_begin_reading(pawl_db *db);

/* The time of a step, without its wait for the disk. */
typedef struct tick_time {
    int64_t systems_ns; /* everything outside the fence */
    int64_t fence_ns;
} tick_time;

/* Runs the next tick, whose number is `tick`. */
tick_time world_step(pawl_runtime *runtime, uint64_t tick);

/* Adds systems, and two more that read the clock before and after them. Each tick leaves the
 * difference in `systems_ns`: their time with the engine's overhead, but no fence. */
void world_add_timed(pawl_runtime *runtime, const pawl_system *systems, size_t count,
                     int64_t *systems_ns);

/* A runtime with one system, which is timed if there is a `system_ns`. */
pawl_runtime *world_attach(pawl_db *db, const pawl_system *system, int64_t *system_ns);

#endif
