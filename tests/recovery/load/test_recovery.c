/* Kills of an application without a runtime: a prefix of whole commits survives. */
#include "support/crash.h"
#include "support/market.h"

#include <stdlib.h>

typedef struct ledger {
    pawl_entity players[2];
    int64_t durable;   /* no commit up to this one may be lost */
    int64_t attempted; /* none after this one may appear */
    bool idle;
} ledger;

/* Commit N writes N in three storage modes, and spawns a player that holds N. */
static void check_ledger(fixture *test) {
    ledger *book = test->shared;
    pawl_txn *txn = begin(test);
    const int64_t last = amount_of(txn, book->players[0], "Wallet");
    assert_in_range(last, book->durable, book->attempted);
    assert_int_equal(amount_of(txn, book->players[1], "Bank"), last);
    assert_int_equal(amount_of(txn, book->players[1], "Health"), last);
    assert_int_equal(recovery_of(test).entities, last + 2);
    int64_t sum = 0;
    assert_ok(sum_amounts(txn, "Mana", &sum));
    assert_int_equal(sum, last * (last + 1) / 2);
    roll_back(txn);
    /* What one recovery showed is final: neither may it shrink, nor a dropped tail come back. */
    book->durable = last;
    book->attempted = last;
}

static void extend_ledger(fixture *test) {
    ledger *book = test->shared;
    check_ledger(test);
    for (int i = 0; i < 400 && !book->idle; i++) {
        const int64_t next = ++book->attempted;
        const pawl_durability durability = dice_one_in(&test->random, 20)   ? PAWL_IMMEDIATE
                                           : dice_one_in(&test->random, 10) ? PAWL_GROUP
                                                                            : PAWL_DEFERRED;
        pawl_txn *txn = begin_with(test, (pawl_txn_options){.durability = durability});
        assert_ok(write_amount(txn, book->players[0], "Wallet", next));
        assert_ok(write_amount(txn, book->players[1], "Bank", next));
        assert_ok(write_amount(txn, book->players[1], "Health", next));
        assert_ok(spawn_player(txn, next, NULL));
        const pawl_tsn tsn = commit(txn);
        book->durable = next - (int64_t)(tsn.number - stats_of(test).durable_tsn.number);
        assert_true(durability != PAWL_IMMEDIATE || book->durable == next);
    }
    if (dice_one_in(&test->random, 2)) {
        close_db(test);
        book->durable = book->attempted;
    }
}

static void crash_after_crash_loses_nothing_durable(fixture *test) {
    test->options.log_segment_bytes = 16 << 10;
    open_db(test);
    ledger *book = share_memory(test, sizeof *book);
    add_players(test, 2, 0, book->players);
    for (int round = 0; round < WORKLOAD(60, 3); round++) {
        name_variant(test, "round %d", round);
        book->idle = dice_one_in(&test->random, 4);
        /* With the smaller size a checkpoint takes many store commits, and is often cut short. */
        test->options.checkpoint_bytes = round % 2 == 0 ? 32 << 10 : 128 << 10;
        /* The early moments fall within the recovery itself. */
        crash_at(test, extend_ledger, 1 + dice_below(&test->random, round % 3 == 0 ? 16 : 90));
    }
    open_db(test);
    check_ledger(test);
    assert_true(book->durable > 400);
}

typedef struct script {
    unsigned checkpoints; /* bit N: after operation N */
    pawl_entity kept, destroyed;
} script;

enum { SCRIPT_OPERATIONS = 5 };

static void perform_script(fixture *test) {
    script *play = test->shared;
    for (unsigned operation = 0; operation < SCRIPT_OPERATIONS; operation++) {
        if (operation == 0) {
            play->destroyed = add_player(test, 9);
            play->kept = add_player(test, 1);
        } else if (operation == 1) {
            store_amount(test, play->kept, "Wallet", 2);
        } else if (operation == 2) {
            store_in_place(test, play->kept, "Health", 3);
            assert_ok(pawl_db_fence(test->db, 1));
        } else if (operation == 3) {
            remove_entity(test, play->destroyed);
        } else {
            store_amount(test, play->kept, "Mana", 4);
        }
        if (play->checkpoints & (1U << operation)) {
            assert_ok(pawl_db_checkpoint(test->db));
        }
    }
    assert_ok(pawl_db_flush(test->db));
}

static void an_update_survives_wherever_the_checkpoints_fall(fixture *test) {
    script *play = share_memory(test, sizeof *play);
    for (unsigned round = 0; round < 1U << SCRIPT_OPERATIONS; round++) {
        name_variant(test, "checkpoints %#x", round);
        play->checkpoints = round;
        crash_after(test, perform_script);
        open_db(test);
        assert_int_equal(stored_amount(test, play->kept, "Bank"), 1);
        assert_int_equal(stored_amount(test, play->kept, "Wallet"), 2);
        assert_int_equal(stored_amount(test, play->kept, "Health"), 3);
        assert_int_equal(stored_amount(test, play->kept, "Mana"), 4);
        assert_false(is_alive(test, play->destroyed));
        assert_int_equal(recovery_of(test).entities, round + 1);
        assert_int_equal(recovery_of(test).ticks_fenced, round + 1);
    }
}

static void write_around_a_fence(fixture *test) {
    const pawl_entity *players = test->shared;
    store_in_place(test, players[0], "Mana", 2);
    store_in_place(test, players[1], "Mana", 2);
    store_amount(test, players[2], "Mana", 2);
    store_in_place(test, players[2], "Mana", 3);
    store_in_place(test, players[3], "Mana", 2);
    store_amount(test, players[3], "Mana", 3);
    assert_ok(pawl_db_fence(test->db, 1));
    store_in_place(test, players[0], "Mana", 4);
    store_amount(test, players[1], "Mana", 5);
    store_in_place(test, players[1], "Mana", 6);
    store_in_place(test, players[3], "Mana", 7);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_disable(txn, players[3], "Mana"));
    commit(txn);
    assert_ok(pawl_db_checkpoint(test->db));
    store_in_place(test, players[2], "Mana", 8);
}

static void in_place_values_come_from_the_last_seal(fixture *test) {
    pawl_entity *players = share_memory(test, 4 * sizeof *players);
    add_players(test, 4, 1, players);
    crash_after(test, write_around_a_fence);
    open_db(test);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_enable(txn, players[3], "Mana"));
    const int64_t expected[] = {4, 6, 3, 7};
    for (size_t i = 0; i < PAWL_COUNT(expected); i++) {
        assert_int_equal(amount_of(txn, players[i], "Mana"), expected[i]);
    }
    roll_back(txn);
}

static void churn_within_one_tick(fixture *test) {
    pawl_entity *survivor = test->shared;
    const pawl_entity brief = add_player(test, 1);
    store_in_place(test, brief, "Health", 2);
    remove_entity(test, brief);
    *survivor = add_player(test, 3);
    store_amount(test, *survivor, "Wallet", 3);
    store_in_place(test, *survivor, "Mana", 3);
    pawl_txn *txn = begin(test);
    pawl_entity unborn;
    assert_ok(spawn_player(txn, 4, &unborn));
    assert_ok(pawl_txn_destroy(txn, unborn));
    commit(txn);
    fence_durably(test);
}

static void writes_that_cancel_out_replay(fixture *test) {
    const pawl_entity *survivor = share_memory(test, sizeof *survivor);
    crash_after(test, churn_within_one_tick);
    open_db(test);
    assert_int_equal(recovery_of(test).entities, 1);
    assert_int_equal(stored_amount(test, *survivor, "Health"), 3);
    assert_int_equal(stored_amount(test, *survivor, "Wallet"), 3);
}

static void trade_until_killed(fixture *test) {
    market_trader trader = {test->shared, test->random};
    assert_ok(pawl_txn_retry(test->db, NULL, 1, audit_market, test->shared, NULL));
    for (int i = 1;; i++) {
        const pawl_txn_options options = {.durability = i % 50 == 0 ? PAWL_IMMEDIATE : PAWL_GROUP};
        assert_ok(pawl_txn_retry(test->db, &options, 1, trade_once, &trader, NULL));
        if (i % 70 == 0) {
            assert_ok(pawl_db_fence(test->db, 1));
        }
    }
}

static void gold_and_items_are_conserved_across_crashes(fixture *test) {
    static const char *const purses[] = {"Wallet", "Bank", "Health"};
    market *place = share_memory(test, sizeof *place);
    test->options.checkpoint_bytes = SEGMENT_BYTES;
    for (size_t i = 0; i < PAWL_COUNT(purses); i++) {
        open_db(test);
        *place = found_market(test, purses[i]);
        const uint64_t founded = hash_of(test);
        for (int round = 0; round < 8; round++) {
            name_variant(test, "%s, round %d", purses[i], round);
            crash_at(test, trade_until_killed, 10 + dice_below(&test->random, 80));
        }
        open_db(test);
        assert_ok(pawl_txn_retry(test->db, NULL, 1, audit_market, place, NULL));
        assert_int_not_equal(hash_of(test), founded);
        erase_db(test);
    }
}

enum { LIVES = 7, REUSES_PER_LIFE = WORKLOAD(10000, 20) };

typedef struct id_list {
    size_t count;
    pawl_entity ids[LIVES * (REUSES_PER_LIFE + 2)];
} id_list;

static void reuse_one_slot(fixture *test) {
    id_list *issued = test->shared;
    for (int i = 0; i < REUSES_PER_LIFE; i++) {
        issued->ids[issued->count] = add_player(test, 1);
        remove_entity(test, issued->ids[issued->count++]);
    }
    /* The seal covers ids that no commit holds: one rolled back, one still in a transaction. */
    pawl_txn *txn = begin(test);
    assert_ok(spawn_player(txn, 1, &issued->ids[issued->count++]));
    roll_back(txn);
    assert_ok(spawn_player(begin(test), 1, &issued->ids[issued->count++]));
    fence_durably(test);
}

static int compare_ids(const void *left, const void *right) {
    const uint64_t first = ((const pawl_entity *)left)->id;
    const uint64_t second = ((const pawl_entity *)right)->id;
    return (first > second) - (first < second);
}

static void no_id_revives_however_often_its_slot_is_reused(fixture *test) {
    id_list *issued = share_memory(test, sizeof *issued);
    test->options.checkpoint_bytes = 4 * CHECKPOINT_BYTES;
    for (int life = 0; life < LIVES; life++) {
        crash_after(test, reuse_one_slot);
    }
    open_db(test);
    add_player(test, 1);
    assert_int_equal(issued->count, PAWL_COUNT(issued->ids));
    qsort(issued->ids, issued->count, sizeof(pawl_entity), compare_ids);
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < issued->count; i++) {
        assert_true(i == 0 || issued->ids[i - 1].id != issued->ids[i].id);
        assert_false(sees(txn, issued->ids[i]));
    }
    roll_back(txn);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(crash_after_crash_loses_nothing_durable),
        TEST(an_update_survives_wherever_the_checkpoints_fall),
        TEST(in_place_values_come_from_the_last_seal),
        TEST(writes_that_cancel_out_replay),
        TEST_UNOPENED(gold_and_items_are_conserved_across_crashes),
        TEST(no_id_revives_however_often_its_slot_is_reused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
