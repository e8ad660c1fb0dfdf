/* What a snapshot keeps seeing, and what keeping it may cost. */
#include "support/fixture.h"

enum { PLAYERS = 200, VERSION_LIMIT_BYTES = 64 << 10 };

static void add_ranked_players(const fixture *test, pawl_entity *players) {
    for (int i = 0; i < PLAYERS; i++) {
        players[i] = add_player(test, i + 1);
    }
}

static void assert_sees_ranked_players(pawl_txn *txn, const pawl_entity *players) {
    for (int i = 0; i < PLAYERS; i++) {
        assert_int_equal(amount_of(txn, players[i], "Wallet"), i + 1);
    }
    int64_t sum = 0;
    assert_ok(sum_amounts(txn, "Wallet", &sum));
    assert_int_equal(sum, PLAYERS * (PLAYERS + 1) / 2);
    assert_int_equal(count_of(txn, (pawl_query){.archetype = "Player"}), PLAYERS);
    assert_int_equal(count_where(txn, "Wallet.amount", PAWL_LE, pawl_int(50)), 50);
    pawl_entity ranking[PLAYERS];
    assert_int_equal(collect(txn, (pawl_query){.order_by = "Wallet.amount"}, ranking, PLAYERS),
                     PLAYERS);
    assert_memory_equal(ranking, players, sizeof ranking);
}

static void an_earlier_writers_commit_changes_nothing_for_a_reader(fixture *test) {
    pawl_entity players[PLAYERS];
    add_ranked_players(test, players);
    pawl_txn *writer = begin(test);
    assert_ok(write_amount(writer, players[0], "Wallet", 500));
    assert_ok(pawl_txn_destroy(writer, players[1]));
    assert_ok(pawl_txn_disable(writer, players[2], "Wallet"));
    assert_ok(spawn_player(writer, 4, NULL));
    pawl_txn *reader = begin_with(test, (pawl_txn_options){.read_only = true});
    assert_sees_ranked_players(reader, players);
    commit(writer);
    assert_sees_ranked_players(reader, players);
    commit(reader);
}

static void a_long_reader_outlasts_reclaimed_versions_and_recycled_slots(fixture *test) {
    pawl_entity ranked[PLAYERS];
    pawl_entity living[PLAYERS];
    add_players(test, PLAYERS, -1, living);
    pawl_txn *older = begin(test);
    for (int i = 0; i < PLAYERS; i++) {
        remove_entity(test, living[i]);
    }
    add_ranked_players(test, ranked);
    pawl_txn *reader = begin(test);
    /* Lets versions go, and slots be taken again, right beside those that the reader needs. */
    roll_back(older);
    for (int round = 0; round < 6; round++) {
        for (int i = 0; i < PLAYERS; i++) {
            const pawl_entity victim = round == 0 ? ranked[i] : living[i];
            store_amount(test, victim, "Wallet", -i);
            remove_entity(test, victim);
            living[i] = add_player(test, 7);
        }
        assert_ok(round % 2 == 0 ? pawl_db_fence(test->db, 1) : pawl_db_checkpoint(test->db));
        assert_sees_ranked_players(reader, ranked);
    }
    roll_back(reader);
    assert_int_equal(stored_count_of_amount(test, "Wallet", 7), PLAYERS);
}

static void an_open_run_is_stable_while_others_commit(fixture *test) {
    pawl_entity players[PLAYERS];
    add_players(test, PLAYERS, 1, players);
    pawl_txn *older = begin(test);
    store_amount(test, players[0], "Wallet", 1);
    pawl_txn *reader = begin(test);
    pawl_run *run = pawl_cursor_next(open_cursor(reader, (pawl_query){.reads = "Wallet"}));
    const int64_t *amounts = pawl_run_column(run, "Wallet", sizeof(int64_t));
    roll_back(older);
    for (int i = 0; i < PLAYERS; i++) {
        store_amount(test, players[i], "Wallet", 2);
    }
    fence_durably(test);
    for (uint32_t i = 0; i < run->count; i++) {
        assert_int_equal(amounts[i], 1);
    }
    roll_back(reader);
}

static void a_held_snapshot_shows_in_the_statistics(fixture *test) {
    const pawl_entity player = add_player(test, 0);
    const pawl_tsn held = stats_of(test).tsn;
    pawl_txn *reader = begin(test);
    for (int i = 0; i < 1000; i++) {
        store_amount(test, player, "Wallet", i);
    }
    const pawl_db_stats during = stats_of(test);
    assert_int_equal(during.oldest_snapshot.number, held.number);
    assert_int_equal(during.open_transactions, 1);
    assert_true(during.version_bytes >= sizeof(int64_t));

    roll_back(reader);
    fence_durably(test);
    const pawl_db_stats after = stats_of(test);
    assert_int_equal(after.oldest_snapshot.number, after.tsn.number);
    assert_int_equal(after.version_bytes, 0);
    assert_int_equal(after.commits, 1001);
}

static void write_until_expiries(const fixture *test, pawl_entity player, uint64_t expiries) {
    for (int i = 0; i < VERSION_LIMIT_BYTES && stats_of(test).expired_snapshots < expiries; i++) {
        store_amount(test, player, "Wallet", i);
    }
    assert_int_equal(stats_of(test).expired_snapshots, expiries);
}

static void the_oldest_snapshot_expires_past_the_version_limit(fixture *test) {
    test->options.version_limit_bytes = VERSION_LIMIT_BYTES;
    open_db(test);
    const pawl_entity player = add_player(test, -1);
    const pawl_entity bystander = add_player(test, -1);
    pawl_txn *oldest = begin(test);
    assert_ok(write_amount(oldest, bystander, "Wallet", 5));
    pawl_cursor *cursor = open_cursor(oldest, (pawl_query){.reads = "Wallet"});
    while (stats_of(test).version_bytes < VERSION_LIMIT_BYTES * 3 / 4) {
        store_amount(test, player, "Wallet", -2);
    }
    pawl_txn *younger = begin(test);
    write_until_expiries(test, player, 1);

    int64_t amount = 0;
    assert_status(PAWL_EXPIRED, read_amount(oldest, player, "Wallet", &amount));
    assert_null(pawl_cursor_next(cursor));
    assert_status(PAWL_EXPIRED, pawl_cursor_close(cursor));
    assert_status(PAWL_EXPIRED, pawl_txn_commit(oldest, NULL));
    assert_int_equal(amount_of(younger, player, "Wallet"), -2);
    assert_int_equal(stored_amount(test, bystander, "Wallet"), -1);

    /* An expired transaction that nobody ends must not hold on to anything. */
    write_until_expiries(test, player, 2);
    for (int i = 0; i < 5000; i++) {
        store_amount(test, player, "Wallet", i);
    }
    assert_true(stats_of(test).version_bytes <= VERSION_LIMIT_BYTES);
    roll_back(younger);
}

static void expiry_never_changes_a_run_in_hand(fixture *test) {
    test->options.version_limit_bytes = VERSION_LIMIT_BYTES;
    open_db(test);
    const pawl_entity player = add_player(test, -1);
    fence_durably(test);
    pawl_txn *reader = begin(test);
    pawl_cursor *cursor = open_cursor(reader, (pawl_query){.reads = "Wallet"});
    const int64_t *amounts = pawl_run_column(pawl_cursor_next(cursor), "Wallet", sizeof(int64_t));
    write_until_expiries(test, player, 1);
    store_amount(test, player, "Wallet", 1);
    assert_int_equal(amounts[0], -1);
    roll_back(reader);
}

static void a_commit_larger_than_the_version_limit_expires_nobody_later(fixture *test) {
    test->options.version_limit_bytes = VERSION_LIMIT_BYTES;
    open_db(test);
    pawl_entity players[VERSION_LIMIT_BYTES / 16];
    add_players(test, PAWL_COUNT(players), 1, players);
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < PAWL_COUNT(players); i++) {
        assert_ok(write_amount(txn, players[i], "Wallet", 2));
    }
    commit(txn);
    pawl_txn *reader = begin(test);
    store_amount(test, players[0], "Wallet", 3);
    assert_int_equal(amount_of(reader, players[0], "Wallet"), 2);
    roll_back(reader);
    assert_int_equal(stats_of(test).expired_snapshots, 0);
}

/* The run's rows are overwritten, destroyed and replaced after its snapshot has expired. */
static void a_forgotten_cursor_holds_only_its_run(fixture *test) {
    test->options.version_limit_bytes = VERSION_LIMIT_BYTES;
    open_db(test);
    const pawl_entity player = add_player(test, -1);
    fence_durably(test);
    pawl_txn *reader = begin(test);
    pawl_cursor *cursor = open_cursor(reader, (pawl_query){.reads = "Wallet"});
    pawl_run *run = pawl_cursor_next(cursor);
    const int64_t *held = pawl_run_column(run, "Wallet", sizeof(int64_t));
    for (int64_t amount = 0; amount < VERSION_LIMIT_BYTES / 8; amount++) {
        pawl_txn *txn = NULL;
        assert_ok(pawl_txn_begin(test->db, &(pawl_txn_options){.durability = PAWL_DEFERRED}, &txn));
        assert_ok(write_amount(txn, player, "Wallet", amount));
        commit(txn);
    }
    assert_int_equal(stats_of(test).expired_snapshots, 1);
    assert_in_range(stats_of(test).version_bytes, 0, VERSION_LIMIT_BYTES);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_destroy(txn, player));
    commit(txn);
    fence_durably(test);
    pawl_entity others[100];
    add_players(test, PAWL_COUNT(others), 7, others);
    assert_int_equal(held[0], -1);
    assert_int_equal(run->entities[0].id, player.id);
    assert_null(pawl_cursor_next(cursor));
    assert_status(PAWL_EXPIRED, pawl_cursor_close(cursor));
    roll_back(reader);
}

static void overwrite_until_refused(fixture *test) {
    pawl_entity player;
    size_t count = 0;
    pawl_txn *txn = begin(test);
    assert_ok(pawl_query_entities(txn, &(pawl_query){.with = "Wallet"}, &player, 1, &count));
    roll_back(txn);
    pawl_status status = PAWL_OK;
    for (int64_t amount = 0; status == PAWL_OK && amount < VERSION_LIMIT_BYTES; amount++) {
        assert_ok(pawl_txn_begin(test->db, &(pawl_txn_options){.durability = PAWL_DEFERRED}, &txn));
        assert_ok(write_amount(txn, player, "Wallet", amount));
        status = pawl_txn_commit(txn, NULL);
    }
    assert_status(PAWL_LIMIT, status);
    assert_error_mentions("inside a call");
    assert_in_range(stats_of(test).version_bytes, UINT64_C(2) * VERSION_LIMIT_BYTES,
                    UINT64_C(3) * VERSION_LIMIT_BYTES);
}

static bool stall_in_predicate(pawl_txn *txn, pawl_entity entity, void *test) {
    (void)txn, (void)entity;
    overwrite_until_refused(test);
    return true;
}

static void an_expired_call_stops_commits_at_twice_the_limit(fixture *test) {
    test->options.version_limit_bytes = VERSION_LIMIT_BYTES;
    open_db(test);
    const pawl_entity player = add_player(test, -1);
    pawl_txn *reader = begin(test);
    uint64_t count = 0;
    assert_ok(pawl_query_count(
        reader, &(pawl_query){.with = "Wallet", .predicate = stall_in_predicate, .user = test},
        &count));
    assert_int_equal(count, 1);
    roll_back(reader);
    store_amount(test, player, "Wallet", 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(an_earlier_writers_commit_changes_nothing_for_a_reader),
        TEST(a_long_reader_outlasts_reclaimed_versions_and_recycled_slots),
        TEST(an_open_run_is_stable_while_others_commit),
        TEST(a_held_snapshot_shows_in_the_statistics),
        TEST_UNOPENED(the_oldest_snapshot_expires_past_the_version_limit),
        TEST_UNOPENED(expiry_never_changes_a_run_in_hand),
        TEST_UNOPENED(a_commit_larger_than_the_version_limit_expires_nobody_later),
        TEST_UNOPENED(a_forgotten_cursor_holds_only_its_run),
        TEST_UNOPENED(an_expired_call_stops_commits_at_twice_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
