/* memory: all that the process holds after it has filled a world, the engine's buffers included. */
#include "citizens.h"
#include "process.h"
#include "workloads.h"
#include "world.h"

enum { CITIZENS = 10000000 };

static void *open_pawl(bench_venue *venue) {
    citizens_create_world(venue, CITIZENS, 0, NULL);
    return venue;
}

static lap weigh_pawl(void *state) {
    (void)state;
    return (lap){CITIZENS, (int64_t)anonymous_resident_bytes()};
}

static void close_pawl(void *state) {
    bench_venue *venue = state;
    citizens_scan(venue->db, CITIZENS, 0);
    world_reopen(venue, CITIZENS);
    citizens_scan(venue->db, CITIZENS, 0);
    world_close(venue);
}

const bench_workload memory_workload = {
    .name = "memory",
    .summary = "anonymous resident memory for 10,000,000 entities with 64 bytes of components",
    .operation = "entity",
    .counts_bytes = true,
    .contenders = {{"pawl", NULL, open_pawl, weigh_pawl, close_pawl, 0},
                   SIZE_CONTENDER("payload", CITIZEN_BYTES)},
    .targets = {{"payload", 0.65}},
};
