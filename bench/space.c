/* tier and radius: a million bodies that move over a plain. Pawl and the baseline take turns in one
 * world. Plain arrays make the same moves, and give the results that both must find. */
#include "bodies.h"
#include "workloads.h"
#include "world.h"

#include <stdlib.h>

enum {
    BODIES = 1000000,
    PLAIN_SIDE = 4096,
    BODY_SPREAD = 1024, /* of body_at's coordinates */
    CELL_SIZE = 16,     /* about the radius */
    NEAR_LOW = 88 * CELL_SIZE,
    NEAR_END = NEAR_LOW + 81 * CELL_SIZE, /* a square with a tenth of the plain */
    WARM_TICKS = 1600,                    /* fences take some 1,500 to gather every row once */
    WARM_DIVISOR = 32,
    GRID_SEARCHES = 2000, /* in a tick */
    SCANS = 16            /* in a tick, and as many of the searches are checked */
};

#define RADIUS 16.34F /* a circle with 50 bodies, on average */

enum { NEAR_TIER, FAR_TIER };

/* A contender's setting, and what a tick does. */
typedef enum task { MOVE_ALL, MOVE_BY_TIER, SEARCH_GRID, SEARCH_COLUMNS } task;

typedef struct search {
    float x, y;
    uint64_t count;
    uint64_t id_sum;
} search;

typedef struct plain {
    bench_venue *venue;
    pawl_runtime *runtime;
    pawl_entity *entities;
    body_columns expected;
    task task;
    int64_t timed_ns;
    uint64_t timed_bodies;
    random_stream centers;
    search searches[GRID_SEARCHES];
} plain;

static plain world;

/* The systems */

static pawl_status move_run(pawl_context *context, pawl_run *run) {
    Position *positions = PAWL_COLUMN_MUT(run, Position);
    const Velocity *velocities = PAWL_COLUMN(run, Velocity);
    bodies_move(positions, velocities, run->count, context->dt);
    world.timed_bodies += run->tier == NEAR_TIER ? run->count : 0;
    return PAWL_OK;
}

static pawl_status set_tiers(pawl_context *context) {
    pawl_grid *grid = pawl_context_grid(context);
    PAWL_TRY(pawl_grid_reset_tiers(grid, FAR_TIER));
    return pawl_grid_promote_box(grid, (pawl_entity){0}, (double[3]){NEAR_LOW, NEAR_LOW},
                                 (double[3]){NEAR_END - 1, NEAR_END - 1}, NEAR_TIER);
}

/* Tests the distance in doubles, as the grid does. For these positions that is exact. */
static bool is_within(const search *sought, const Position *position) {
    const double x = (double)position->x - (double)sought->x;
    const double y = (double)position->y - (double)sought->y;
    return x * x + y * y <= (double)RADIUS * (double)RADIUS;
}

static void take_within(search *sought, const Position *positions, const pawl_entity *entities,
                        uint32_t count) {
    const search around = *sought;
    for (uint32_t i = 0; i < count; i++) {
        /* One cheap comparison turns away 99 in 100. */
        if (__builtin_fabsf(positions[i].x - around.x) <= RADIUS &&
            is_within(&around, &positions[i])) {
            sought->count++;
            sought->id_sum += entities[i].id;
        }
    }
}

static pawl_status search_once(pawl_txn *txn, search *sought) {
    const pawl_query everywhere = {.reads = "Position"};
    const pawl_query around = {.reads = "Position",
                               .area = PAWL_IN_RADIUS,
                               .center = {sought->x, sought->y},
                               .radius = RADIUS};
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, world.task == SEARCH_GRID ? &around : &everywhere, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const Position *positions = PAWL_COLUMN(run, Position);
        take_within(sought, positions, run->entities, run->count);
    }
    return pawl_cursor_close(cursor);
}

static uint32_t search_count(void) {
    return world.task == SEARCH_GRID ? GRID_SEARCHES : SCANS;
}

static pawl_status search_all(pawl_context *context) {
    for (uint32_t i = 0; i < search_count(); i++) {
        PAWL_TRY(search_once(pawl_context_txn(context), &world.searches[i]));
    }
    return PAWL_OK;
}

static bool moves_by_tier(pawl_context *context) {
    (void)context;
    return world.task == MOVE_BY_TIER;
}

static bool moves_all(pawl_context *context) {
    return !moves_by_tier(context);
}

static const pawl_query movers = {.writes = "Position", .reads = "Velocity"};
static const pawl_system move_all = {
    .name = "move_all", .each = move_run, .query = &movers, .should_run = moves_all};

/* The world */

/* Sets the expected positions after `steps`. A body's number says nothing about where it is. */
static void lay_out(uint64_t steps) {
    enum { SQUARES = PLAIN_SIDE / BODY_SPREAD };
    for (uint32_t i = 0; i < BODIES; i++) {
        const uint32_t square = (uint32_t)(scramble(i) >> 48);
        Position *position = &world.expected.positions[i];
        *position = body_at(i, steps).position;
        position->x += (float)(square % SQUARES * BODY_SPREAD);
        position->y += (float)(square / SQUARES % SQUARES * BODY_SPREAD);
    }
}

/* Runs the warm-up ticks. The bodies cover their full distance, but in fewer and longer steps, as
 * far ones do in a game. Logging 12 MB in each of these ticks would take over a minute. */
static void warm_up(pawl_db *db) {
    pawl_system seldom = move_all;
    seldom.divisor = WARM_DIVISOR;
    pawl_runtime *runtime = world_attach(db, &seldom, NULL);
    /* A world's first tick has no game time, so it is not one of the steps. */
    for (uint32_t tick = 0; tick <= WARM_TICKS; tick++) {
        check_pawl(pawl_runtime_step(runtime, STEP_NS));
    }
    check_pawl(pawl_runtime_destroy(runtime));
    lay_out(WARM_TICKS);
}

static void open_world(bench_venue *venue) {
    const pawl_archetype archetype = {WORLD_ARCHETYPE, "Position, Velocity",
                                      .position = "Position.x, Position.y"};
    world_create_with(venue, (pawl_options){.components = body_components,
                                            .component_count = PAWL_COUNT(body_components),
                                            .archetypes = &archetype,
                                            .archetype_count = 1,
                                            .cell_size = CELL_SIZE});
    world.venue = venue;
    world.entities = allocate(BODIES, sizeof *world.entities);
    world.expected = body_columns_make(BODIES);
    lay_out(0);
    bodies_load_world(venue->db, &world.expected, world.entities);
    warm_up(venue->db);
}

static void *join_world(bench_venue *venue) {
    return venue;
}

static void leave_world(void *state) {
    (void)state;
}

static void close_world(void *state) {
    check_pawl(pawl_runtime_destroy(world.runtime));
    world_reopen(state, BODIES);
    pawl_txn *txn = world_begin_reading(world.venue->db);
    for (uint32_t i = 0; i < BODIES; i++) {
        const Position *expected = &world.expected.positions[i];
        Position found;
        check_pawl(PAWL_READ(txn, world.entities[i], Position, &found));
        verify_equal("whether a body is where its moves lead",
                     found.x == expected->x && found.y == expected->y && found.z == expected->z,
                     true);
    }
    check_pawl(pawl_txn_rollback(txn));
    world_close(state);
    body_columns_free(&world.expected);
    free(world.entities);
}

static void run_tick(const bench_venue *contender) {
    world.task = (task)contender->setting;
    world.timed_bodies = 0;
    check_pawl(pawl_runtime_step(world.runtime, STEP_NS));
}

/* tier */

static void *open_tiers(bench_venue *venue) {
    open_world(venue);
    const pawl_system move_near = {.name = "move_near",
                                   .each = move_run,
                                   .query = &movers,
                                   .tiers = PAWL_TIER(NEAR_TIER),
                                   .should_run = moves_by_tier};
    pawl_system move_far = move_near;
    move_far.name = "move_far";
    move_far.tiers = PAWL_TIER(FAR_TIER);
    check_pawl(pawl_runtime_create(venue->db, NULL, &world.runtime));
    check_pawl(pawl_runtime_add(
        world.runtime, &(pawl_system){.name = "set_tiers", .run = set_tiers, .sets_tiers = true}));
    world_add_timed(world.runtime, (pawl_system[]){move_near, move_all}, 2, &world.timed_ns);
    check_pawl(pawl_runtime_add(world.runtime, &move_far));
    return venue;
}

/* Moves the expected bodies of one tier, and counts them. */
static int64_t expect_moves(bool near) {
    int64_t count = 0;
    for (uint32_t i = 0; i < BODIES; i++) {
        Position *at = &world.expected.positions[i];
        if (near ==
            (at->x >= NEAR_LOW && at->x < NEAR_END && at->y >= NEAR_LOW && at->y < NEAR_END)) {
            body_move(at, &world.expected.velocities[i], STEP_SECONDS);
            count++;
        }
    }
    return count;
}

static void expect_all_to_move(void) {
    bodies_move(world.expected.positions, world.expected.velocities, BODIES, STEP_SECONDS);
}

static lap step_tiers(void *state) {
    run_tick(state);
    int64_t count = BODIES;
    if (world.task == MOVE_BY_TIER) {
        count = expect_moves(true);
        expect_moves(false);
        verify_equal("the near tier's share in percent", (100 * count + BODIES / 2) / BODIES, 10);
    } else {
        expect_all_to_move();
    }
    verify_equal("the bodies that the timed system moved", (int64_t)world.timed_bodies, count);
    return (lap){1, world.timed_ns};
}

const bench_workload tier_workload = {
    .name = "tier",
    .summary = "a system over the tier that holds 10% of 1,000,000 moving entities",
    .operation = "system",
    .round_ms = 800,
    .contenders = {{"pawl", NULL, open_tiers, step_tiers, close_world, MOVE_BY_TIER},
                   {"full", NULL, join_world, step_tiers, leave_world, MOVE_ALL}},
    .targets = {{"full", 5}},
};

/* radius */

static void *open_searches(bench_venue *venue) {
    open_world(venue);
    const pawl_system searcher = {.name = "search", .run = search_all, .reads = "Position"};
    world.runtime = world_attach(venue->db, &searcher, &world.timed_ns);
    check_pawl(pawl_runtime_add(world.runtime, &move_all));
    return venue;
}

/* Returns a coordinate away from the edges, where the bodies have thinned out. */
static float random_coordinate(void) {
    enum { MARGIN = 256 };
    return (float)(MARGIN + random_below(&world.centers, PLAIN_SIDE - 2 * MARGIN));
}

static lap step_searches(void *state) {
    for (search *next = world.searches; next < world.searches + GRID_SEARCHES; next++) {
        *next = (search){.x = random_coordinate()};
        next->y = random_coordinate();
    }
    run_tick(state);
    uint64_t total = 0;
    for (uint32_t i = 0; i < search_count(); i++) {
        const search *found = &world.searches[i];
        total += found->count;
        if (i < SCANS) {
            search expected = {.x = found->x, .y = found->y};
            take_within(&expected, world.expected.positions, world.entities, BODIES);
            verify_equal("a search's count", (int64_t)found->count, (int64_t)expected.count);
            verify_equal("its sum of ids", (int64_t)found->id_sum, (int64_t)expected.id_sum);
        }
    }
    verify_equal("whether searches find about 50",
                 total / search_count() >= 40 && total / search_count() < 60, true);
    expect_all_to_move();
    return (lap){search_count(), world.timed_ns};
}

const bench_workload radius_workload = {
    .name = "radius",
    .summary = "a radius query that finds about 50 of 1,000,000 moving entities",
    .operation = "query",
    .round_ms = 800,
    .contenders = {{"pawl", NULL, open_searches, step_searches, close_world, SEARCH_GRID},
                   {"scan", NULL, join_world, step_searches, leave_world, SEARCH_COLUMNS}},
    .targets = {{"scan", 200}},
};
