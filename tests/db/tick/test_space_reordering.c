/* Fences sort rows by realm and cell, in the same way whatever the workers and restarts. */
#include "support/land.h"
#include "support/wreck.h"

#include <math.h>

enum { MAPS = 3, CROWD = 3000 };

typedef struct sweep {
    uint64_t order; /* a hash of the ids, as they come */
    uint64_t stretches;
    pawl_entity last_map;
} sweep;

static pawl_entity maps[MAPS];

static void populate(fixture *test, size_t count) {
    test->random = (dice){dice_seed()};
    for (size_t i = 0; i < MAPS; i++) {
        maps[i] = add_map(test, plain_realm(2, i > 0));
    }
    strew_monsters(test, maps, MAPS, count, NULL);
}

/* A plain cursor hands rows out as they lie. */
static sweep sweep_rows(const fixture *test) {
    sweep seen = {0};
    pawl_txn *txn = begin(test);
    pawl_cursor *cursor = open_cursor(txn, (pawl_query){.reads = "Place"});
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const Place *places = PAWL_COLUMN(run, Place);
        for (uint32_t i = 0; i < run->count; i++) {
            seen.order = seen.order * 1099511628211U + run->entities[i].id + i;
            seen.stretches += places[i].map.id != seen.last_map.id;
            seen.last_map = places[i].map;
        }
    }
    roll_back(txn);
    return seen;
}

static void a_still_world_is_sorted_within_the_budget_and_then_left_alone(fixture *test) {
    enum { BUDGET_ROWS = 100 };
    test->options.move_budget_bytes = (uint64_t)BUDGET_ROWS * 64;
    open_land(test, PLAIN_LAND);
    populate(test, CROWD);
    const uint64_t hash = hash_of(test);
    assert_true(sweep_rows(test).stretches > CROWD / 2);
    uint32_t idle = 0;
    for (uint32_t fences = 0; idle < 20; fences++) {
        const uint64_t before = stats_of(test).rows_moved;
        assert_ok(pawl_db_fence(test->db, 1));
        assert_in_range(stats_of(test).rows_moved - before, 0, BUDGET_ROWS);
        assert_true(fences < 300);
        idle = stats_of(test).rows_moved == before ? idle + 1 : 0;
    }
    /* The last few rows close the holes that the gap leaves. */
    assert_in_range(sweep_rows(test).stretches, MAPS, 2 * MAPS);
    assert_in_range(stats_of(test).rows_moved, CROWD / 2, CROWD * 21 / 10);
    assert_int_equal(hash_of(test), hash);
    assert_ok(pawl_db_flush(test->db));
    abandon_db(test);
    open_db(test);
    assert_int_equal(hash_of(test), hash);
}

/* Ids follow from where the rows lie, so the state hash tells if that differs. */
static pawl_status roam(pawl_context *context, pawl_run *run) {
    pawl_commands *commands = pawl_context_commands(context);
    Spot *spots = PAWL_COLUMN_MUT(run, Spot);
    const Place place = {run->realm};
    for (uint32_t i = 0; i < run->count; i++) {
        dice random = {run->entities[i].id ^ context->tick << 20};
        spots[i].at[1] = fmodf(spots[i].at[1] + (float)dice_below(&random, 8), MAP_SIDE);
        if (dice_one_in(&random, 100)) {
            EXPECT(pawl_commands_destroy(commands, run->entities[i]));
        } else if (dice_one_in(&random, 100)) {
            EXPECT(PAWL_QUEUE_SPAWN(commands, "Monster", PAWL_INITIAL(Place, &place),
                                    PAWL_INITIAL(Spot, &spots[i]))
                       .id != 0);
        }
    }
    return PAWL_OK;
}

static void start_roaming(fixture *test, uint32_t workers) {
    start_runtime(test, (pawl_runtime_options){.workers = workers});
    add_system(test, (pawl_system){.name = "roam",
                                   .each = roam,
                                   .query = &(pawl_query){.writes = "Spot"},
                                   .spawns = "Monster",
                                   .destroys = "Monster",
                                   .parallel = true,
                                   .amortize = 2});
}

static uint64_t play(fixture *test, uint32_t workers) {
    enum { TICKS = WORKLOAD(150, 3), COUNT = WORKLOAD(2040, 5) }; /* just short of two blocks */
    open_for_slicing(test);
    populate(test, COUNT);
    start_roaming(test, workers);
    for (uint32_t tick = 0; tick < TICKS; tick++) {
        if (tick == TICKS / 2) {
            remove_entity(test, maps[2]);
        }
        step(test, 1, 1000);
        if (workers == 2 && dice_one_in(&test->random, 5)) {
            assert_ok(pawl_runtime_destroy(test->runtime));
            test->runtime = NULL;
            assert_ok(pawl_db_flush(test->db));
            (tick % 2 == 0 ? abandon_db : close_db)(test);
            open_db(test);
            start_roaming(test, workers);
        }
    }
    assert_false(is_alive(test, maps[2]));
    assert_true(workers == 2 || stats_of(test).rows_moved > COUNT / 2);
    const uint64_t outcome = hash_of(test) ^ sweep_rows(test).order;
    erase_db(test);
    return outcome;
}

static void placement_is_the_same_for_all_workers_and_across_restarts(fixture *test) {
    test->options.closing_budget = 50;
    for (pawl_storage storage = PAWL_VERSIONED; storage <= PAWL_SINGLE_VERSION; storage++) {
        declare_land(test, (land_form){PAWL_F32, 2, storage});
        const uint64_t expected = play(test, 1);
        assert_int_equal(play(test, 2), expected);
        assert_int_equal(play(test, 8), expected);
    }
}

/* The lowest hole lies among the first map's rows. */
static void a_spawn_takes_a_hole_among_the_rows_of_its_realm(fixture *test) {
    enum { HERD = 700, ALL = 2 * HERD };
    static pawl_entity monsters[ALL];
    static pawl_entity order[ALL];
    open_land(test, PLAIN_LAND);
    const pawl_entity maps[] = {add_map(test, plain_realm(0, true)),
                                add_map(test, plain_realm(0, true))};
    for (size_t i = 0; i < ALL; i++) {
        monsters[i] = add_at(test, "Monster", maps[i / HERD], (Spot){{1, 1}});
    }
    remove_entity(test, monsters[5]);
    remove_entity(test, monsters[HERD + 5]);
    monsters[HERD + 5] = add_at(test, "Monster", maps[1], (Spot){{1, 1}});
    monsters[5] = add_at(test, "Monster", maps[0], (Spot){{1, 1}});
    pawl_txn *txn = begin(test);
    assert_int_equal(collect(txn, (pawl_query){.archetype = "Monster"}, order, ALL), ALL);
    assert_memory_equal(order, monsters, sizeof order);
    roll_back(txn);
}

static pawl_status note_order(pawl_context *context, pawl_run *run) {
    uint64_t *order = context->user;
    for (uint32_t i = 0; i < run->count; i++) {
        *order = *order * 31 + run->entities[i].id;
    }
    return PAWL_OK;
}

/* The first row dies, and its slot remembers a map whose other rows come last. */
static void a_free_slot_does_not_decide_the_order_of_runs(fixture *test) {
    uint64_t orders[2] = {0};
    for (size_t restarts = 0; restarts < 2; restarts++) {
        erase_db(test);
        open_land(test, PLAIN_LAND);
        const pawl_entity maps[] = {add_map(test, plain_realm(0, true)),
                                    add_map(test, plain_realm(0, true))};
        pawl_entity first[64];
        strew_monsters(test, &maps[0], 1, PAWL_COUNT(first), first);
        strew_monsters(test, &maps[1], 1, 64, NULL);
        strew_monsters(test, &maps[0], 1, 500, NULL);
        remove_entities(test, first, PAWL_COUNT(first));
        if (restarts > 0) {
            reopen_db(test);
        }
        add_system(test, (pawl_system){.name = "note",
                                       .each = note_order,
                                       .user = &orders[restarts],
                                       .query = &(pawl_query){.with = "Age"},
                                       .tiers = PAWL_TIER(0)});
        step(test, 1, 1);
    }
    assert_true(orders[0] != 0 && orders[0] == orders[1]);
}

static pawl_status replace_many(pawl_context *context) {
    pawl_txn *txn = pawl_context_txn(context);
    pawl_entity oldest[100];
    size_t count = 0;
    PAWL_TRY(pawl_query_entities(txn, &(pawl_query){.archetype = "Crate"}, oldest,
                                 PAWL_COUNT(oldest), &count));
    for (size_t i = 0; i < count; i++) {
        *(uint64_t *)context->user = *(uint64_t *)context->user * 31 + oldest[i].id;
        PAWL_TRY(pawl_txn_destroy(txn, oldest[i]));
    }
    for (size_t i = 0; i < (context->tick == 0 ? 2000U : 30U); i++) {
        PAWL_TRY(PAWL_SPAWN(txn, "Crate", NULL, PAWL_INITIAL(Age, &(Age){0})));
    }
    return PAWL_OK;
}

static void holes_close_alike_across_a_restart_between_logged_fences(fixture *test) {
    uint64_t orders[2] = {0};
    for (size_t restarts = 0; restarts < 2; restarts++) {
        erase_db(test);
        open_land(test, PLAIN_LAND);
        for (size_t tick = 0; tick < 12; tick++) {
            if (restarts > 0 && tick == 6) {
                reopen_db(test);
            }
            if (test->runtime == NULL) {
                start_runtime(test, (pawl_runtime_options){.fence_interval = 4});
                add_system(test, (pawl_system){"replace", &orders[restarts], replace_many});
            }
            step(test, 1, 1);
        }
    }
    assert_true(orders[0] != 0 && orders[0] == orders[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_free_slot_does_not_decide_the_order_of_runs),
        TEST_UNOPENED(holes_close_alike_across_a_restart_between_logged_fences),

        TEST_UNOPENED(a_spawn_takes_a_hole_among_the_rows_of_its_realm),

        TEST_UNOPENED(a_still_world_is_sorted_within_the_budget_and_then_left_alone),
        TEST_UNOPENED(placement_is_the_same_for_all_workers_and_across_restarts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
