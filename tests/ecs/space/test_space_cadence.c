/* Tiers, amortising and realms' divisors choose the rows of a run, and its dt makes up for them. */
#include "support/land.h"

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum {
    MILLISECOND = 1000000,
    HERD = 150,
    MAX_SYSTEMS = 16,
    REALMS = 5,
    CELLS = MAP_SIDE / MAP_CELL
};

static const pawl_query ageing = {.archetype = "Monster", .writes = "Age"};
static const uint32_t realm_divisors[REALMS] = {1, 1, 2, 3, 4};

typedef struct ledger {
    uint32_t cycle; /* in ticks, without the realm's divisor */
    double seconds[HERD];
    double stepped_until[HERD];
    uint32_t visits[HERD];
} ledger;

static struct {
    pawl_entity maps[REALMS];
    pawl_entity herd[HERD];
    ledger ledgers[MAX_SYSTEMS];
} pasture;

static pawl_status note_steps(pawl_context *context, pawl_run *run) {
    ledger *own = context->user;
    const Age *ages = PAWL_COLUMN(run, Age);
    pawl_realm_pace pace;
    PAWL_TRY(pawl_context_realm(context, run->realm, &pace));
    EXPECT(pace.is_due && pace.dt <= context->dt);
    for (uint32_t i = 0; i < run->count; i++) {
        EXPECT(run->realm.id == pasture.maps[ages[i].number % REALMS].id);
        own->seconds[ages[i].number] += context->dt;
        own->stepped_until[ages[i].number] = (double)context->time_ns / 1e9;
        own->visits[ages[i].number]++;
    }
    return PAWL_OK;
}

static void fill_pasture(fixture *test) {
    memset(&pasture, 0, sizeof pasture);
    for (size_t i = 1; i < REALMS; i++) {
        pasture.maps[i] = add_map(test, plain_realm(i == 1 ? 7 : realm_divisors[i], i == 1));
    }
    pawl_txn *txn = begin(test);
    for (int64_t i = 0; i < HERD; i++) {
        const Spot spot = {{(float)dice_below(&test->random, MAP_SIDE), (float)i}};
        assert_ok(spawn_at(txn, "Monster", pasture.maps[i % REALMS], &spot, i, &pasture.herd[i]));
    }
    commit(txn);
}

/* One for each divisor and amortisation from 1 to 4. */
static void add_steppers(fixture *test, uint32_t workers) {
    start_runtime(test, (pawl_runtime_options){.workers = workers});
    for (uint32_t i = 0; i < MAX_SYSTEMS; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "step%u", i);
        pasture.ledgers[i].cycle = (i / 4 + 1) * (i % 4 + 1);
        add_system(test, (pawl_system){.name = name,
                                       .user = &pasture.ledgers[i],
                                       .each = note_steps,
                                       .query = &(pawl_query){.reads = "Age", .with = "Place"},
                                       .parallel = workers > 1,
                                       .priority = PAWL_ELASTIC,
                                       .divisor = i / 4 + 1,
                                       .amortize = i % 4 + 1});
    }
}

/* `times` has the game time of each tick. An entity is stepped up to its last turn, exactly. */
static void assert_ledgers(const double *times, uint32_t ticks) {
    for (const ledger *own = pasture.ledgers; own < pasture.ledgers + MAX_SYSTEMS; own++) {
        for (size_t i = 0; i < HERD; i++) {
            const uint32_t cycle = own->cycle * realm_divisors[i % REALMS];
            bool is_a_turn = false;
            for (uint32_t tick = ticks - cycle; tick < ticks; tick++) {
                is_a_turn |= fabs(own->seconds[i] - times[tick]) < 1e-5;
            }
            assert_true(is_a_turn);
            assert_in_range(own->visits[i], ticks / cycle, (ticks + cycle - 1) / cycle);
        }
    }
}

static void summed_steps_equal_the_elapsed_time_for_all_strides(fixture *test) {
    enum { TICKS = 140 };
    FOR_EACH_WORKER_COUNT (workers) {
        double times[TICKS];
        open_land(test, PLAIN_LAND);
        fill_pasture(test);
        add_steppers(test, workers);
        for (uint32_t tick = 0; tick < TICKS; tick++) {
            step(test, 1, (int64_t)(1 + dice_below(&test->random, 50)) * MILLISECOND);
            times[tick] = (double)stats_of(test).game_time_ns / 1e9;
            if (workers < 8 && dice_one_in(&test->random, 30)) {
                reopen_db(test);
                add_steppers(test, workers);
            }
        }
        assert_ledgers(times, TICKS);
        erase_db(test);
    }
}

static pawl_status overrun(pawl_context *context) {
    pass_time(context->tick % 90 >= 74 ? 11 * MILLISECOND : 0);
    return PAWL_OK;
}

static void throttling_that_comes_and_goes_loses_no_time(fixture *test) {
    enum { TICKS = 400 };
    declare_land(test, PLAIN_LAND);
    open_on_fake_clock(test, 0);
    fill_pasture(test);
    add_steppers(test, 1);
    add_system(test, (pawl_system){.name = "hog", .run = overrun, .priority = PAWL_CRITICAL});
    assert_ok(pawl_runtime_run(test->runtime,
                               &(pawl_loop){.until_ticks = TICKS, .hz = 100, .overload_ticks = 5}));
    assert_true(pasture.ledgers[0].visits[0] > TICKS * 6 / 10);
    const double elapsed = (double)stats_of(test).game_time_ns / 1e9;
    assert_true(pasture.ledgers[0].visits[0] < TICKS * 9 / 10);
    for (const ledger *own = pasture.ledgers; own < pasture.ledgers + MAX_SYSTEMS; own++) {
        for (size_t i = 0; i < HERD; i++) {
            const double cycle = 2 * 0.01 * own->cycle * realm_divisors[i % REALMS];
            assert_true(own->seconds[i] >= elapsed - cycle - 1e-4);
            assert_true(fabs(own->seconds[i] - own->stepped_until[i]) < 1e-4);
        }
    }
}

/* The tiers of one map, as plain numbers. */
static struct {
    pawl_entity map;
    dice random;
    uint32_t tiers[CELLS][CELLS];
    _Atomic uint64_t visited[PAWL_TIERS];
} board;

static pawl_status paint_box(pawl_grid *grid, pawl_cell cell, uint32_t tier) {
    const int32_t width = (int32_t)dice_below(&board.random, 9);
    const int32_t height = (int32_t)dice_below(&board.random, 9);
    double low[3];
    double high[3];
    PAWL_TRY(pawl_grid_corners(grid, board.map, cell, low, high));
    high[0] += width * MAP_CELL - 0.5;
    high[1] += height * MAP_CELL - 0.5;
    for (int32_t x = cell.at[0]; x <= cell.at[0] + width && x < CELLS; x++) {
        for (int32_t y = cell.at[1]; y <= cell.at[1] + height && y < CELLS; y++) {
            board.tiers[x][y] = tier < board.tiers[x][y] ? tier : board.tiers[x][y];
        }
    }
    return pawl_grid_promote_box(grid, board.map, low, high, tier);
}

static pawl_status paint(pawl_context *context) {
    pawl_grid *grid = pawl_context_grid(context);
    for (uint32_t left = 4; left > 0; left--) {
        const uint32_t tier = dice_below(&board.random, PAWL_TIERS);
        const uint32_t choice = dice_below(&board.random, 12);
        const int32_t x = (int32_t)dice_below(&board.random, CELLS);
        const pawl_cell cell = {{x, (int32_t)dice_below(&board.random, CELLS)}};
        uint32_t *own = &board.tiers[x][cell.at[1]];
        if (choice == 0) {
            PAWL_TRY(pawl_grid_reset_tiers(grid, tier));
            for (size_t i = 0; i < (size_t)CELLS * CELLS; i++) {
                board.tiers[i / CELLS][i % CELLS] = tier;
            }
        } else if (choice < 7) {
            PAWL_TRY(
                (choice < 4 ? pawl_grid_set_tier : pawl_grid_promote)(grid, board.map, cell, tier));
            *own = choice < 4 || tier < *own ? tier : *own;
        } else {
            PAWL_TRY(paint_box(grid, cell, tier));
        }
    }
    return PAWL_OK;
}

static uint32_t tier_at(Spot spot) {
    return board.tiers[(int)spot.at[0] / MAP_CELL][(int)spot.at[1] / MAP_CELL];
}

static pawl_status count_and_drift(pawl_context *context, pawl_run *run) {
    Spot *spots = PAWL_COLUMN_MUT(run, Spot);
    for (uint32_t i = 0; i < run->count; i++) {
        pawl_cell cell;
        uint32_t tier = 0;
        PAWL_TRY(pawl_grid_cell(pawl_context_grid(context), board.map,
                                (double[3]){spots[i].at[0], spots[i].at[1]}, &cell));
        PAWL_TRY(pawl_grid_tier(pawl_context_grid(context), board.map, cell, &tier));
        EXPECT(tier == run->tier && tier == tier_at(spots[i]));
        spots[i].at[0] = fmodf(spots[i].at[0] + 0.25F, MAP_SIDE);
    }
    board.visited[run->tier] += run->count;
    return PAWL_OK;
}

static pawl_status take_census(pawl_context *context, pawl_run *run) {
    uint64_t *expected = context->user;
    const Spot *spots = PAWL_COLUMN(run, Spot);
    for (uint32_t i = 0; i < run->count; i++) {
        expected[tier_at(spots[i])] += tier_at(spots[i]) != 1;
    }
    return PAWL_OK;
}

static pawl_status read_costs(pawl_context *context) {
    return pawl_context_tier_costs(context, context->user);
}

static void systems_get_exactly_the_cells_of_their_tiers_in_the_same_tick(fixture *test) {
    uint64_t expected[PAWL_TIERS] = {0};
    pawl_tier_costs costs;
    declare_land(test, PLAIN_LAND);
    open_for_slicing(test);
    board.map = add_map(test, plain_realm(0, true));
    board.random = test->random;
    strew_monsters(test, &board.map, 1, 2500, NULL);
    start_runtime(test, (pawl_runtime_options){.workers = 4});
    add_system(test, (pawl_system){.name = "costs", .run = read_costs, .user = &costs});
    add_system(test, (pawl_system){.name = "paint", .run = paint, .sets_tiers = true});
    add_system(test, (pawl_system){.name = "census",
                                   .each = take_census,
                                   .user = expected,
                                   .query = &(pawl_query){.reads = "Spot"},
                                   .reads_tiers = true});
    add_system(test, (pawl_system){.name = "drift",
                                   .each = count_and_drift,
                                   .query = &(pawl_query){.writes = "Spot"},
                                   .parallel = true,
                                   .tiers = PAWL_TIER(0) | PAWL_TIER(2) | PAWL_TIER(3)});
    for (uint32_t tick = 0; tick < WORKLOAD(200, 4); tick++) {
        uint64_t before[PAWL_TIERS];
        memcpy(before, expected, sizeof before);
        memset(expected, 0, sizeof expected);
        step(test, 1, MILLISECOND);
        for (uint32_t tier = 0; tier < PAWL_TIERS; tier++) {
            assert_int_equal(atomic_exchange(&board.visited[tier], 0), expected[tier]);
            assert_int_equal(costs.entities[tier], before[tier]);
            assert_true(before[tier] > 0 ? costs.cost_ns[tier] > 0 : costs.cost_ns[tier] == 0);
        }
        assert_int_equal(costs.used_ns > 0, tick > 0);
        assert_int_equal(costs.budget_ns, tick > 1 ? MILLISECOND : 0);
    }
}

static pawl_status try_tiers(pawl_context *context) {
    const pawl_status *expected = context->user;
    pawl_grid *grid = pawl_context_grid(context);
    uint32_t tier = 0;
    EXPECT(pawl_grid_tier(grid, (pawl_entity){0}, (pawl_cell){{-5, 5}}, &tier) == expected[0]);
    EXPECT(pawl_grid_reset_tiers(grid, 2) == expected[1]);
    EXPECT(pawl_grid_promote(grid, (pawl_entity){0}, (pawl_cell){{-5, 5}}, 1) == expected[1]);
    return PAWL_OK;
}

static pawl_status misuse_grid(pawl_context *context) {
    pawl_grid *grid = pawl_context_grid(context);
    const pawl_entity map = *(const pawl_entity *)context->user;
    const pawl_entity none = {0};
    const double low[3] = {-INFINITY, -INFINITY};
    const double high[3] = {INFINITY, INFINITY};
    pawl_cell cell;
    EXPECT(pawl_grid_reset_tiers(grid, PAWL_TIERS) == PAWL_INVALID);
    EXPECT(pawl_grid_reset_tiers(NULL, 0) == PAWL_INVALID);
    EXPECT(pawl_grid_set_tier(grid, map, (pawl_cell){{CELLS}}, 0) == PAWL_INVALID);
    EXPECT(pawl_grid_cell(grid, (pawl_entity){map.id + 1}, low, &cell) == PAWL_NOT_FOUND);
    EXPECT(pawl_grid_promote_box(grid, none, low, high, 0) == PAWL_LIMIT);
    PAWL_TRY(pawl_grid_cell(grid, map, (double[3]){NAN, 1e300}, &cell));
    EXPECT(cell.at[0] == 0 && cell.at[1] == CELLS - 1 && cell.at[2] == 0);
    PAWL_TRY(pawl_grid_cell(grid, none, (double[3]){-0.5, 64}, &cell));
    EXPECT(cell.at[0] == -1 && cell.at[1] == 2);
    return PAWL_OK;
}

static void tiers_take_the_declared_rights_and_sound_cells(fixture *test) {
    pawl_status denied[] = {PAWL_DENIED, PAWL_DENIED};
    pawl_status reading[] = {PAWL_OK, PAWL_DENIED};
    pawl_status setting[] = {PAWL_OK, PAWL_OK};
    open_land(test, PLAIN_LAND);
    pawl_entity map = add_map(test, plain_realm(0, true));
    add_system(test, (pawl_system){.name = "a", .run = try_tiers, .user = denied, .reads = "Age"});
    add_system(test,
               (pawl_system){.name = "b", .run = try_tiers, .user = reading, .reads_tiers = true});
    add_system(test,
               (pawl_system){.name = "c", .run = try_tiers, .user = setting, .sets_tiers = true});
    add_system(
        test, (pawl_system){
                  .name = "d", .run = try_tiers, .user = reading, .sets_tiers = true, .chunks = 2});
    add_system(test, (pawl_system){.name = "e", .run = misuse_grid, .user = &map});
    const pawl_system faulty[] = {
        {.name = "f", .run = do_nothing, .tiers = 1},
        {.name = "f", .each = grow_older, .query = &ageing, .tiers = PAWL_TIER(PAWL_TIERS)},
        {.name = "f", .each = grow_older, .query = &ageing, .amortize = 2, .changed = "Age"},
        {.name = "f",
         .each = grow_older,
         .query = &(pawl_query){.archetype = "Crate"},
         .tiers = 1}};
    for (size_t i = 0; i < PAWL_COUNT(faulty); i++) {
        assert_status(PAWL_INVALID, pawl_runtime_add(test->runtime, &faulty[i]));
    }
    step(test, 1, 1);
}

static bool is_anyone(pawl_txn *txn, pawl_entity entity, void *user) {
    (void)txn, (void)entity, (void)user;
    return true;
}

static void count_batch(pawl_run *batch, float dt, void *user) {
    (void)grow_older(&(pawl_context){.user = user, .dt = dt}, batch);
}

/* Sorts, predicates, limits, areas and pipelines each list their rows in a way of their own. */
static void every_kind_of_query_is_amortised_alike(fixture *test) {
    static pawl_kernel *const kernels[] = {count_batch};
    open_land(test, PLAIN_LAND);
    const pawl_entity maps[] = {add_map(test, plain_realm(2, false)),
                                add_map(test, plain_realm(0, false))};
    pawl_entity monsters[2 * HERD];
    strew_monsters(test, maps, 1, HERD, monsters);
    strew_monsters(test, maps + 1, 1, HERD, monsters + HERD);
    const pawl_query queries[] = {
        {.writes = "Age", .order_by = "Age.number"},
        {.writes = "Age", .predicate = is_anyone},
        {.writes = "Age", .limit = HERD},
        {.writes = "Age", .area = PAWL_IN_RADIUS, .realm = maps[0], .radius = 999},
        {.writes = "Age", .area = PAWL_IN_REALM, .realm = maps[0], .nearest_first = true},
        {.writes = "Age"}};
    for (size_t i = 0; i < PAWL_COUNT(queries); i++) {
        const bool is_pipeline = i + 1 == PAWL_COUNT(queries);
        start_runtime(test, (pawl_runtime_options){.workers = 2});
        add_system(test, (pawl_system){.name = "age",
                                       .each = is_pipeline ? NULL : grow_older,
                                       .kernels = is_pipeline ? kernels : NULL,
                                       .kernel_count = is_pipeline,
                                       .query = &queries[i],
                                       .parallel = i % 2 == 1,
                                       .amortize = 3});
        step(test, 12, MILLISECOND);
        for (size_t j = 0; j < PAWL_COUNT(monsters); j++) {
            assert_int_equal(age_of(test, monsters[j]).number, j < HERD ? 2 * (i + 1) : 0);
        }
    }
}

static pawl_status search_blindly(pawl_context *context, pawl_run *run) {
    uint64_t count = 0;
    pawl_txn *txn = pawl_context_txn(context);
    EXPECT(pawl_query_count(txn, &(pawl_query){.area = PAWL_IN_REALM}, &count) == PAWL_DENIED);
    EXPECT(pawl_txn_teleport(txn, run->entities[0], run->realm, &(Spot){0}, sizeof(Spot)) ==
           PAWL_DENIED);
    return PAWL_OK;
}

static pawl_status search_while_moving(pawl_context *context, pawl_run *run) {
    (void)run;
    uint64_t count = 0;
    const pawl_query everyone = {.archetype = "Monster", .area = PAWL_IN_REALM};
    PAWL_TRY(pawl_query_count(pawl_context_txn(context), &everyone, &count));
    EXPECT(count == 1);
    return PAWL_OK;
}

static void the_grid_is_refused_without_the_right_to_all_positions(fixture *test) {
    open_land(test, PLAIN_LAND);
    add_at(test, "Monster", (pawl_entity){0}, (Spot){0});
    add_system(test, (pawl_system){.name = "blind", .each = search_blindly, .query = &ageing});
    add_system(test, (pawl_system){.name = "moving",
                                   .each = search_while_moving,
                                   .query = &(pawl_query){.writes = "Spot"},
                                   .reads = "Place",
                                   .parallel = true});
    step(test, 1, 1);
    assert_int_equal(row_of(test, "blind").entities + row_of(test, "moving").entities, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(summed_steps_equal_the_elapsed_time_for_all_strides),
        TEST_UNOPENED(throttling_that_comes_and_goes_loses_no_time),
        TEST_UNOPENED(systems_get_exactly_the_cells_of_their_tiers_in_the_same_tick),
        TEST_UNOPENED(tiers_take_the_declared_rights_and_sound_cells),
        TEST_UNOPENED(every_kind_of_query_is_amortised_alike),
        TEST_UNOPENED(the_grid_is_refused_without_the_right_to_all_positions)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
