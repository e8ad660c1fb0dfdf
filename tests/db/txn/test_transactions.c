/* Transactions: their operations, conflicts, limits and misuse. */
#include "support/fixture.h"
#include "support/task.h"

#include <stdlib.h>
#include <string.h>

static void left_out_components_are_zeroed_and_disabled(fixture *test) {
    static const char *const names[] = {AMOUNT_COMPONENTS};
    /* Leaves non-zero bytes in the slot that the next spawn takes. */
    remove_entity(test, add_player(test, -1));
    assert_ok(pawl_db_checkpoint(test->db));
    pawl_txn *txn = begin(test);
    pawl_entity player;
    assert_ok(pawl_txn_spawn(txn, "Player", NULL, 0, 1, &player));
    commit(txn);
    for (int round = 0; round < 2; round++) {
        txn = begin(test);
        for (size_t i = 0; i < PAWL_COUNT(names); i++) {
            int64_t amount = 0;
            assert_status(PAWL_DISABLED, read_amount(txn, player, names[i], &amount));
            assert_status(PAWL_DISABLED, write_amount(txn, player, names[i], 1));
            assert_ok(pawl_txn_enable(txn, player, names[i]));
            assert_int_equal(amount_of(txn, player, names[i]), 0);
        }
        roll_back(txn);
        reopen_db(test);
    }
}

static void a_batch_spawn_gives_each_entity_its_values(fixture *test) {
    enum { COUNT = 5000 };
    static int64_t amounts[COUNT + 1];
    static pawl_entity players[COUNT];
    for (int i = 0; i <= COUNT; i++) {
        amounts[i] = i;
    }
    const pawl_initial values[] = {{"Wallet", amounts, sizeof(int64_t)},
                                   {"Mana", amounts + 1, sizeof(int64_t)}};
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, "Player", values, 2, 0, NULL));
    assert_ok(pawl_txn_spawn(txn, "Player", values, 2, COUNT, players));
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < COUNT; i++) {
            assert_in_range(players[i].id, 1, INT64_MAX);
            assert_int_equal(amount_of(txn, players[i], "Wallet"), i);
            assert_int_equal(amount_of(txn, players[i], "Mana"), i + 1);
        }
        assert_int_equal(count_where(txn, "Wallet.amount", PAWL_GE, pawl_int(1000)), COUNT - 1000);
        commit(txn);
        assert_int_equal(stats_of(test).entities, COUNT);
        reopen_db(test);
        txn = begin(test);
    }
    roll_back(txn);
}

static void a_failed_batch_spawns_nothing(fixture *test) {
    Name names[] = {{"ann"}, {"bob"}, {"\xff"}};
    const pawl_initial values[] = {PAWL_INITIAL(Name, names), PAWL_INITIAL(Name, names)};
    pawl_txn *txn = begin(test);
    assert_status(PAWL_INVALID, pawl_txn_spawn(txn, "Item", values, 1, 3, NULL));
    assert_status(PAWL_INVALID, pawl_txn_spawn(txn, "Item", values, 2, 1, NULL));
    assert_status(PAWL_LIMIT, pawl_txn_spawn(txn, "Item", NULL, 0, SIZE_MAX, NULL));
    assert_ok(pawl_txn_spawn(txn, "Item", values, 1, 2, NULL));
    commit(txn);
    assert_int_equal(stored_count(test, "Item"), 2);
}

static void a_failed_debit_leaves_no_item_index_entry_or_timer(fixture *test) {
    const pawl_entity buyer = add_player(test, 10);
    const uint64_t hash = hash_of(test);
    pawl_txn *txn = begin(test);
    pawl_entity item;
    assert_ok(spawn_item(txn, buyer, &item));
    assert_ok(PAWL_SPAWN(txn, "Alarm", NULL, PAWL_INITIAL(Timer, &(Timer){.expiry = 5})));
    assert_ok(add_amount(txn, buyer, "Wallet", -10));
    store_amount(test, buyer, "Wallet", 10);
    assert_status(PAWL_CONFLICT, pawl_txn_commit(txn, NULL));

    txn = begin(test);
    assert_false(sees(txn, item));
    assert_int_equal(count_where(txn, "Owner.entity", PAWL_EQ, pawl_link(buyer)), 0);
    assert_int_equal(count_where(txn, "Timer.expiry", PAWL_LE, pawl_int(5)), 0);
    roll_back(txn);
    assert_int_equal(hash_of(test), hash);
    assert_int_equal(stats_of(test).conflicts, 1);
}

typedef enum action { WRITE, DISABLE, WRITE_OTHER, ENABLE_OTHER, GUARD, DESTROY, ACTIONS } action;

static pawl_status act(pawl_txn *txn, pawl_entity player, action what, const char *component) {
    switch (what) {
    case WRITE:
        return write_amount(txn, player, component, 5);
    case DISABLE:
        return pawl_txn_disable(txn, player, component);
    case WRITE_OTHER:
        return write_amount(txn, player, "Mana", 5);
    case ENABLE_OTHER:
        return pawl_txn_enable(txn, player, "Rival");
    case GUARD:
        PAWL_TRY(spawn_player(txn, 0, NULL));
        return pawl_txn_guard(txn, player);
    default:
        return pawl_txn_destroy(txn, player);
    }
}

static void conflicts_are_per_component_of_an_entity(fixture *test) {
    /* A row for what commits first, a column for what commits second. */
    static const char *const collides[ACTIONS] = {
        [WRITE] = "xx..xx",        [DISABLE] = "xx..xx", [WRITE_OTHER] = "..x.xx",
        [ENABLE_OTHER] = "...xxx", [GUARD] = "......",   [DESTROY] = "xxxxxx"};
    static const char *const components[] = {"Wallet", "Bank", "Health"};
    for (size_t i = 0; i < PAWL_COUNT(components); i++) {
        for (action first = WRITE; first < ACTIONS; first++) {
            for (action second = WRITE; second < ACTIONS; second++) {
                name_variant(test, "%s: action %d, then %d", components[i], first, second);
                const pawl_entity player = add_player(test, 1);
                pawl_txn *winner = begin(test);
                pawl_txn *other = begin(test);
                assert_ok(act(other, player, second, components[i]));
                assert_ok(act(winner, player, first, components[i]));
                commit(winner);
                assert_status(collides[first][second] == 'x' ? PAWL_CONFLICT : PAWL_OK,
                              pawl_txn_commit(other, NULL));
            }
        }
    }
}

static void a_commit_without_writes_gets_its_snapshot(fixture *test) {
    const pawl_entity player = add_player(test, 1);
    const pawl_tsn before = stats_of(test).tsn;
    pawl_txn *reader = begin(test);
    assert_int_equal(amount_of(reader, player, "Health"), 1);
    assert_true(store_amount(test, player, "Health", 2).number > before.number);
    assert_int_equal(commit(reader).number, before.number);
}

typedef struct contender {
    const fixture *test;
    pawl_entity player;
    uint32_t calls;
    uint32_t losses; /* how many calls a rival overtakes */
    pawl_status result;
} contender;

static pawl_status contend(pawl_txn *txn, void *user) {
    contender *self = user;
    PAWL_TRY(add_amount(txn, self->player, "Wallet", 1));
    if (self->calls++ < self->losses) {
        store_amount(self->test, self->player, "Wallet", 0);
    }
    return self->result == PAWL_OK ? PAWL_OK : pawl_fail(self->result, "out of stock");
}

static void retry_starts_again_after_conflicts_only(fixture *test) {
    const pawl_entity player = add_player(test, 0);
    contender body = {test, player, .losses = 3};
    pawl_tsn tsn;
    assert_ok(pawl_txn_retry(test->db, NULL, 4, contend, &body, &tsn));
    assert_int_equal(body.calls, 4);
    assert_int_equal(tsn.number, stats_of(test).tsn.number);

    body = (contender){test, player, .result = PAWL_ABORTED};
    assert_status(PAWL_ABORTED, pawl_txn_retry(test->db, NULL, 4, contend, &body, NULL));
    assert_string_equal(pawl_last_error(), "out of stock");
    assert_int_equal(body.calls, 1);
    assert_int_equal(stored_amount(test, player, "Wallet"), 1);

    body = (contender){test, player, .losses = UINT32_MAX};
    assert_status(PAWL_CONFLICT, pawl_txn_retry(test->db, NULL, 0, contend, &body, NULL));
    assert_int_equal(body.calls, 100);
    assert_int_equal(stats_of(test).open_transactions, 0);
}

static pawl_status give_up(pawl_txn *txn, void *user) {
    (void)txn;
    (void)user;
    return PAWL_ABORTED;
}

static void a_bare_status_gets_no_stale_message(fixture *test) {
    assert_status(PAWL_LIMIT, pawl_fail(PAWL_LIMIT, "%d%% %s", 100, "earlier"));
    assert_status(PAWL_IO, pawl_fail(PAWL_IO, "after: %s", pawl_last_error()));
    assert_string_equal(pawl_last_error(), "after: 100% earlier");
    assert_status(PAWL_ABORTED, pawl_txn_retry(test->db, NULL, 0, give_up, NULL, NULL));
    assert_string_equal(pawl_last_error(), "the transaction's body returned \"aborted\"");
}

static void the_first_matches_are_copied_out(fixture *test) {
    const pawl_entity players[] = {add_player(test, 30), add_player(test, 10),
                                   add_player(test, 20)};
    const pawl_query rich = {PAWL_WHERE({"Wallet.amount", PAWL_GT, pawl_int(10)}),
                             .order_by = "Wallet.amount"};
    pawl_txn *txn = begin(test);
    for (size_t capacity = 0; capacity <= 3; capacity++) {
        pawl_entity found[3] = {{0}};
        size_t count = 0;
        assert_ok(pawl_query_entities(txn, &rich, found, capacity, &count));
        assert_int_equal(count, capacity < 2 ? capacity : 2);
        assert_int_equal(found[0].id, capacity > 0 ? players[2].id : 0);
        assert_int_equal(found[1].id, capacity > 1 ? players[0].id : 0);
        assert_int_equal(found[2].id, 0);
    }
    roll_back(txn);
}

static void assert_no_such_entity(pawl_txn *txn, pawl_entity entity) {
    int64_t amount = 0;
    assert_false(sees(txn, entity));
    assert_status(PAWL_NOT_FOUND, read_amount(txn, entity, "Wallet", &amount));
    for (action what = WRITE; what < ACTIONS; what++) {
        assert_status(PAWL_NOT_FOUND, act(txn, entity, what, "Wallet"));
    }
}

static void stale_and_invented_ids_are_not_found(fixture *test) {
    const pawl_entity destroyed = add_player(test, 1);
    remove_entity(test, destroyed);
    pawl_txn *txn = begin(test);
    pawl_entity undone;
    assert_ok(spawn_player(txn, 1, &undone));
    roll_back(txn);
    const pawl_entity doomed = add_player(test, 1);

    txn = begin(test);
    const pawl_entity later = add_player(test, 1);
    assert_ok(pawl_txn_destroy(txn, doomed));
    const pawl_entity strangers[] = {destroyed, undone, doomed,      later,
                                     {0},       {1},    {INT64_MAX}, {UINT64_MAX}};
    for (size_t i = 0; i < PAWL_COUNT(strangers); i++) {
        assert_no_such_entity(txn, strangers[i]);
        assert_no_such_entity(txn, (pawl_entity){dice_roll(&test->random) >> (4 * i)});
    }
    roll_back(txn);
}

static void bad_arguments_fail_and_the_transaction_goes_on(fixture *test) {
    const pawl_entity player = add_player(test, 1);
    int64_t amount = 9;
    pawl_txn *txn = NULL;
    assert_status(PAWL_INVALID, pawl_txn_begin(NULL, NULL, &txn));
    assert_status(PAWL_INVALID, pawl_txn_begin(test->db, NULL, NULL));
    assert_status(PAWL_INVALID,
                  pawl_txn_begin(test->db, &(pawl_txn_options){.durability = 9}, &txn));
    assert_status(PAWL_INVALID,
                  pawl_txn_begin(test->db, &(pawl_txn_options){.discipline = 9}, &txn));
    assert_status(PAWL_INVALID, pawl_txn_retry(test->db, NULL, 1, NULL, NULL, NULL));
    assert_status(PAWL_INVALID, read_amount(NULL, player, "Wallet", &amount));
    assert_status(PAWL_INVALID, pawl_txn_commit(NULL, NULL));
    roll_back(NULL);

    txn = begin(test);
    assert_ok(write_amount(txn, player, "Wallet", 2));
    assert_status(PAWL_INVALID, pawl_txn_read(txn, player, "Wallet", &amount, 4));
    assert_error_mentions("Wallet");
    assert_status(PAWL_INVALID, pawl_txn_write(txn, player, "Wallet", &amount, 4));
    assert_status(PAWL_INVALID, pawl_txn_read(txn, player, "Wallet", NULL, sizeof amount));
    assert_status(PAWL_INVALID, pawl_txn_write(txn, player, "Wallet", NULL, sizeof amount));
    assert_status(PAWL_INVALID, write_amount(txn, player, NULL, 3));
    assert_status(PAWL_INVALID, write_amount(txn, player, "Walle", 3));
    assert_error_mentions("Walle");
    assert_status(PAWL_INVALID, write_amount(txn, player, "Owner", 3));
    assert_status(PAWL_INVALID, pawl_txn_enable(txn, player, "Owner"));
    assert_status(PAWL_INVALID, pawl_txn_archetype(txn, player, NULL));
    assert_status(PAWL_INVALID, pawl_txn_spawn(txn, "Dragon", NULL, 0, 1, NULL));
    assert_status(PAWL_INVALID, pawl_txn_spawn(txn, NULL, NULL, 0, 1, NULL));
    assert_status(PAWL_INVALID, pawl_txn_spawn(txn, "Item", NULL, 1, 1, NULL));
    assert_status(PAWL_INVALID, PAWL_SPAWN(txn, "Item", NULL, {"Mana", &amount, sizeof amount}));
    assert_status(PAWL_INVALID, PAWL_SPAWN(txn, "Item", NULL, {"Wallet", &amount, 4}));
    assert_status(PAWL_INVALID, PAWL_SPAWN(txn, "Item", NULL, {"Wallet", NULL, sizeof amount}));
    commit(txn);
    assert_int_equal(stored_amount(test, player, "Wallet"), 2);
    assert_int_equal(stats_of(test).entities, 1);
}

static void a_name_is_read_anew_from_a_reused_buffer(fixture *test) {
    const pawl_entity player = add_player(test, 1);
    store_amount(test, player, "Bank", 2);
    char name[] = "Mana";
    pawl_txn *txn = begin(test);
    assert_int_equal(amount_of(txn, player, name), 1);
    memcpy(name, "Bank", sizeof name);
    assert_int_equal(amount_of(txn, player, name), 2);
    roll_back(txn);
}

static void a_read_only_transaction_cannot_write(fixture *test) {
    const pawl_entity player = add_player(test, 1);
    const uint64_t hash = hash_of(test);
    pawl_txn *txn =
        begin_with(test, (pawl_txn_options){.discipline = PAWL_TICK_FENCE, .read_only = true});
    for (action what = WRITE; what < ACTIONS; what++) {
        assert_status(PAWL_MISUSE, act(txn, player, what, "Wallet"));
    }
    assert_status(PAWL_MISUSE, write_amount(txn, player, "Threat", 2));
    pawl_cursor *cursor = NULL;
    assert_status(PAWL_MISUSE, pawl_cursor_open(txn, &(pawl_query){.writes = "Mana"}, &cursor));
    commit(txn);
    assert_int_equal(hash_of(test), hash);
}

typedef struct borrowed {
    pawl_txn *txn;
    pawl_cursor *cursor;
    pawl_entity player;
} borrowed;

static pawl_status use_borrowed(void *user) {
    borrowed *loan = user;
    for (action what = WRITE; what < ACTIONS; what++) {
        EXPECT(act(loan->txn, loan->player, what, "Wallet") == PAWL_MISUSE);
    }
    int64_t amount = 0;
    EXPECT(read_amount(loan->txn, loan->player, "Wallet", &amount) == PAWL_MISUSE);
    EXPECT(sum_amounts(loan->txn, "Wallet", &amount) == PAWL_MISUSE);
    pawl_entity found;
    EXPECT(pawl_txn_find(loan->txn, "Wallet.amount", pawl_int(2), &found) == PAWL_MISUSE);
    EXPECT(pawl_cursor_next(loan->cursor) == NULL);
    EXPECT(pawl_cursor_close(loan->cursor) == PAWL_MISUSE);
    EXPECT(pawl_txn_commit(loan->txn, NULL) == PAWL_MISUSE);
    EXPECT(pawl_txn_rollback(loan->txn) == PAWL_MISUSE);
    return PAWL_OK;
}

static void another_thread_cannot_use_a_transaction(fixture *test) {
    borrowed loan = {.player = add_player(test, 1)};
    loan.txn = begin(test);
    assert_ok(write_amount(loan.txn, loan.player, "Wallet", 2));
    loan.cursor = open_cursor(loan.txn, (pawl_query){.reads = "Wallet"});
    pawl_fail(PAWL_ABORTED, "this thread's message");
    assert_ok(run_on_another_thread(use_borrowed, &loan));
    assert_string_equal(pawl_last_error(), "this thread's message");
    assert_non_null(pawl_cursor_next(loan.cursor));
    commit(loan.txn);
    assert_int_equal(stored_amount(test, loan.player, "Wallet"), 2);
}

static void open_transactions_are_limited(fixture *test) {
    static pawl_txn *open[PAWL_MAX_TRANSACTIONS];
    for (size_t i = 0; i < PAWL_COUNT(open); i++) {
        open[i] = begin(test);
    }
    pawl_txn *extra = NULL;
    assert_status(PAWL_LIMIT, pawl_txn_begin(test->db, NULL, &extra));
    assert_int_equal(stats_of(test).open_transactions, PAWL_MAX_TRANSACTIONS);
    for (size_t i = 0; i < PAWL_COUNT(open); i++) {
        roll_back(open[i]);
    }
    add_player(test, 1);
}

static void what_a_transaction_stages_is_limited(fixture *test) {
    test->options.transaction_limit_bytes = 20 * sizeof(Blob);
    open_db(test);
    static const Blob blob = {{1}};
    pawl_txn *txn = begin(test);
    uint64_t spawned = 0;
    pawl_status status = PAWL_OK;
    while (status == PAWL_OK && spawned <= 20) {
        status = PAWL_SPAWN(txn, "Chest", NULL, PAWL_INITIAL(Blob, &blob));
        spawned += status == PAWL_OK;
    }
    assert_status(PAWL_LIMIT, status);
    assert_in_range(spawned, 5, 20);
    commit(txn);
    assert_int_equal(stored_count(test, "Chest"), spawned);
}

enum { TRACKED_IDS = 1200 };

typedef struct roll_call {
    pawl_entity entities[TRACKED_IDS];
    bool is_alive[TRACKED_IDS];
    size_t count;
} roll_call;

static void call_the_roll(const fixture *test, const roll_call *roll) {
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < roll->count; i++) {
        assert_int_equal(sees(txn, roll->entities[i]), roll->is_alive[i]);
        assert_true(!roll->is_alive[i] || amount_of(txn, roll->entities[i], "Mana") == (int64_t)i);
    }
    roll_back(txn);
}

/* Spawns `count`, and then destroys at random until `survivors` of all are left. */
static void come_and_go(fixture *test, roll_call *roll, size_t count, uint64_t survivors) {
    for (; count > 0; count--, roll->count++) {
        roll->entities[roll->count] = add_player(test, (int64_t)roll->count);
        roll->is_alive[roll->count] = true;
    }
    call_the_roll(test, roll);
    while (stats_of(test).entities > survivors) {
        const size_t chosen = dice_below(&test->random, roll->count);
        if (roll->is_alive[chosen]) {
            remove_entity(test, roll->entities[chosen]);
            roll->is_alive[chosen] = false;
        }
    }
    call_the_roll(test, roll);
}

/* The entity map's leaf is sparse for a few ids, linear for many in a row, and otherwise dense. */
static void ids_are_found_through_every_form_of_the_entity_map(fixture *test) {
    roll_call roll = {0};
    come_and_go(test, &roll, 10, 10);   /* sparse */
    come_and_go(test, &roll, 90, 5);    /* linear, and sparse again */
    come_and_go(test, &roll, 0, 0);     /* none */
    come_and_go(test, &roll, 400, 300); /* linear, with holes */
    come_and_go(test, &roll, 200, 400); /* dense, once a hole is filled */
    come_and_go(test, &roll, 100, 50);  /* dense, and sparse again */
    reopen_db(test);
    come_and_go(test, &roll, 400, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(left_out_components_are_zeroed_and_disabled),
        TEST(a_batch_spawn_gives_each_entity_its_values),
        TEST(a_failed_batch_spawns_nothing),
        TEST(a_failed_debit_leaves_no_item_index_entry_or_timer),
        TEST(conflicts_are_per_component_of_an_entity),
        TEST(a_commit_without_writes_gets_its_snapshot),
        TEST(retry_starts_again_after_conflicts_only),
        TEST(a_bare_status_gets_no_stale_message),
        TEST(the_first_matches_are_copied_out),
        TEST(stale_and_invented_ids_are_not_found),
        TEST(bad_arguments_fail_and_the_transaction_goes_on),
        TEST(a_name_is_read_anew_from_a_reused_buffer),
        TEST(a_read_only_transaction_cannot_write),
        TEST(another_thread_cannot_use_a_transaction),
        TEST(open_transactions_are_limited),
        TEST_UNOPENED(what_a_transaction_stages_is_limited),
        TEST(ids_are_found_through_every_form_of_the_entity_map),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
