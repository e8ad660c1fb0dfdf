/* Columns that systems write, through restart points, checkpoints, page budgets and crashes. The
 * model is a formula for each player's amounts after so many ticks. */
#include "support/crash.h"
#include "support/wreck.h"

#include "recovery/open/testing.h"

enum { PLAYERS = 3000, TICK_NS = 1000 };

static pawl_entity players[PLAYERS];

/* By turns all move steadily, few move, all jump, and none moves. */
static uint64_t change_at(pawl_entity player, uint64_t tick) {
    const uint64_t own = hash_word(player.id);
    switch (tick / 4 % 4) {
    case 0:
        return own >> 50;
    case 1:
        return (own >> 20) % 97 == tick % 97;
    case 2:
        return hash_word(own + tick) >> 24;
    default:
        return 0;
    }
}

static pawl_status move_column(pawl_context *context, pawl_run *run) {
    int64_t *amounts = pawl_run_column_mut(run, context->user, sizeof *amounts);
    EXPECT(amounts != NULL);
    for (uint32_t i = 0; i < run->count; i++) {
        amounts[i] += (int64_t)change_at(run->entities[i], context->tick);
    }
    return PAWL_OK;
}

static void add_movers(fixture *test) {
    add_system(test, (pawl_system){"rest", "Mana", .each = move_column,
                                   .query = &(pawl_query){.writes = "Mana"}});
    add_system(test, (pawl_system){"earn", "Wallet", .each = move_column,
                                   .query = &(pawl_query){.writes = "Wallet"}});
}

typedef struct model {
    uint64_t ticks;
    int64_t wallets[PLAYERS];
    int64_t manas[PLAYERS];
} model;

static void advance(model *expected, uint64_t ticks) {
    for (; expected->ticks < ticks; expected->ticks++) {
        for (size_t i = 0; i < PLAYERS; i++) {
            expected->wallets[i] += (int64_t)change_at(players[i], expected->ticks);
            expected->manas[i] += (int64_t)change_at(players[i], expected->ticks);
        }
    }
}

static void compare(const fixture *test, const model *expected) {
    assert_int_equal(stats_of(test).ticks, expected->ticks);
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < PLAYERS; i++) {
        assert_int_equal(amount_of(txn, players[i], "Wallet"), expected->wallets[i]);
        assert_int_equal(amount_of(txn, players[i], "Mana"), expected->manas[i]);
    }
    roll_back(txn);
}

static void crash_and_reopen(fixture *test) {
    assert_ok(pawl_runtime_destroy(test->runtime));
    test->runtime = NULL;
    assert_ok(pawl_db_flush(test->db));
    abandon_db(test);
    open_db(test);
    add_movers(test);
}

static void act_at_random(fixture *test, model *expected) {
    const uint32_t choice = dice_below(&test->random, 32);
    const uint32_t row = dice_below(&test->random, PLAYERS);
    if (choice < 16) {
        step(test, 1, TICK_NS);
        advance(expected, expected->ticks + 1);
    } else if (choice < 18) {
        store_amount(test, players[row], "Wallet", expected->wallets[row] = row);
    } else if (choice < 20) {
        store_in_place(test, players[row], "Mana", expected->manas[row] = row);
    } else if (choice < 25) {
        db_pump_log(test->db);
    } else if (choice < 28) {
        db_pump_checkpoints(test->db);
    } else if (choice == 28) {
        db_limit_checkpoint_cache(test->db, 4);
    } else if (choice == 29) {
        assert_ok(pawl_db_checkpoint(test->db));
        compare(test, expected);
    } else {
        crash_and_reopen(test);
        compare(test, expected);
    }
}

static void run_against_the_model(fixture *test, uint64_t checkpoint_bytes, uint64_t budget_bytes) {
    static model expected;
    expected = (model){0};
    name_variant(test, "checkpoints of %d, budget of %d", (int)checkpoint_bytes, (int)budget_bytes);
    test->options.checkpoint_bytes = checkpoint_bytes;
    test->options.log_segment_bytes = 16 << 10;
    test->options.page_budget_bytes = budget_bytes;
    open_without_threads(test);
    add_players(test, PLAYERS, 0, players);
    add_movers(test);
    for (int i = 0; i < WORKLOAD(200, 4); i++) {
        act_at_random(test, &expected);
    }
    reopen_db(test);
    compare(test, &expected);
    assert_true(recovery_of(test).clean);
    erase_db(test);
}

static void coded_pages_survive_restart_points_checkpoints_and_crashes(fixture *test) {
    run_against_the_model(test, 32 << 10, 0);
    run_against_the_model(test, 256 << 10, 0);
    run_against_the_model(test, 8 << 20, 0);
}

/* The first leaves the chains room for some units, and the second for none. */
static void a_page_budget_drops_only_what_the_store_has(fixture *test) {
    run_against_the_model(test, 256 << 10, 96 << 10);
    run_against_the_model(test, 8 << 20, 16 << 10);
}

/* Steady motion codes to almost nothing, so the log's size alone would never call for one. */
static void the_work_of_decoding_brings_a_checkpoint_on(fixture *test) {
    enum { MANY_PLAYERS = 40000, TICKS = 40 };
    test->options.checkpoint_bytes = 512 << 10;
    open_without_threads(test);
    add_players(test, MANY_PLAYERS, 0, NULL);
    assert_ok(pawl_db_checkpoint(test->db));
    add_system(test, (pawl_system){"rest", "Mana", .each = raise_each,
                                   .query = &(pawl_query){.writes = "Mana"}});
    const pawl_db_stats before = stats_of(test);
    for (int i = 0; i < TICKS; i++) {
        step(test, 1, TICK_NS);
        db_pump_log(test->db);
        db_pump_checkpoints(test->db);
    }
    const pawl_db_stats after = stats_of(test);
    assert_true(after.log_bytes - before.log_bytes < test->options.checkpoint_bytes);
    assert_true(after.checkpoints > before.checkpoints);
    assert_true(after.buffer_bytes >= before.buffer_bytes + MANY_PLAYERS * sizeof(int64_t));
    crash_and_reopen(test);
    assert_int_equal(stored_count_of_amount(test, "Mana", TICKS), MANY_PLAYERS);
}

static void tick_for_long(fixture *test) {
    add_movers(test);
    for (int i = 0; i < 100; i++) {
        step(test, 1, TICK_NS);
        *(uint64_t *)test->shared = stats_of(test).durable_ticks;
    }
}

static void a_kill_at_any_moment_leaves_whole_ticks(fixture *test) {
    static model expected;
    const uint64_t *durable_ticks = share_memory(test, sizeof *durable_ticks);
    test->options.checkpoint_bytes = 96 << 10;
    open_db(test);
    add_players(test, PLAYERS, 0, players);
    for (int round = 0; round < WORKLOAD(16, 4); round++) {
        (void)crash_at(test, tick_for_long, 1 + dice_below(&test->random, 80));
        open_db(test);
        assert_true(stats_of(test).ticks >= max_u64(*durable_ticks, expected.ticks));
        advance(&expected, stats_of(test).ticks);
        compare(test, &expected);
        abandon_db(test);
    }
    assert_true(expected.ticks > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(coded_pages_survive_restart_points_checkpoints_and_crashes),
        TEST_UNOPENED(a_page_budget_drops_only_what_the_store_has),
        TEST_UNOPENED(the_work_of_decoding_brings_a_checkpoint_on),
        TEST_UNOPENED(a_kill_at_any_moment_leaves_whole_ticks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
