/* Plans, runs and the misuse of cursors. test_model.c checks which entities a query returns. */
#include "support/fixture.h"

#include <string.h>

static void assert_plan(const fixture *test, pawl_query query, const char *index, bool sorts) {
    pawl_plan plan;
    assert_ok(pawl_query_plan(test->db, &query, &plan));
    assert_string_equal(plan.index != NULL ? plan.index : "scan", index);
    assert_int_equal(plan.sorts, sorts);
}

static void the_planner_says_what_it_picks(fixture *test) {
    const pawl_filter filters[] = {{"Mana.amount", PAWL_EQ, pawl_int(1)},
                                   {"Timer.expiry", PAWL_LE, pawl_int(1)}};
    const pawl_filter both[] = {{"Wallet.amount", PAWL_GT, pawl_int(1)},
                                {"Name.text", PAWL_EQ, pawl_text("ann")}};
    assert_plan(test, (pawl_query){.reads = "Wallet"}, "scan", false);
    assert_plan(test, (pawl_query){.filters = filters, .filter_count = 1}, "scan", false);
    assert_plan(test, (pawl_query){.filters = filters + 1, .filter_count = 1}, "Timer.expiry",
                false);
    assert_plan(test, (pawl_query){.filters = both, .filter_count = 2}, "Name.text", false);
    assert_plan(test, (pawl_query){.filters = both, .filter_count = 2, .no_index = true}, "scan",
                false);
    assert_plan(test, (pawl_query){.order_by = "Health.amount", .descending = true},
                "Health.amount", false);
    assert_plan(test, (pawl_query){.order_by = "Health.amount", .no_index = true}, "scan", true);
    assert_plan(test, (pawl_query){.order_by = "Mana.amount"}, "scan", true);
}

static void assert_bad_query(const fixture *test, pawl_query query, const char *word) {
    pawl_txn *txn = begin(test);
    pawl_cursor *cursor = NULL;
    uint64_t count = 0;
    pawl_plan plan;
    assert_status(PAWL_INVALID, pawl_cursor_open(txn, &query, &cursor));
    assert_error_mentions(word);
    assert_status(PAWL_INVALID, pawl_query_count(txn, &query, &count));
    assert_status(PAWL_INVALID, pawl_query_plan(test->db, &query, &plan));
    commit(txn);
}

static void bad_queries_are_refused(fixture *test) {
    assert_bad_query(test, (pawl_query){.archetype = "Dragon"}, "Dragon");
    assert_bad_query(test, (pawl_query){.reads = "Wallet, Purse"}, "Purse");
    assert_bad_query(test, (pawl_query){.without = "Purse"}, "Purse");
    assert_bad_query(test, (pawl_query){.reads = "Wallet", .without = "Wallet"}, "Wallet");
    assert_bad_query(test, (pawl_query){.archetype = "Chest", .writes = "Wallet"}, "Wallet");
    assert_bad_query(test, (pawl_query){.order_by = "Wallet"}, "Wallet");
    assert_bad_query(test, (pawl_query){.order_by = "Blob.bytes"}, "bytes");
    assert_bad_query(test, (pawl_query){.filter_count = 1}, "filter");
    const pawl_filter filters[] = {
        {"Wallet.silver", PAWL_EQ, pawl_int(1)},    {"Blob.bytes", PAWL_EQ, pawl_int(1)},
        {"Wallet.amount", PAWL_EQ, pawl_text("1")}, {"Name.text", PAWL_EQ, pawl_int(1)},
        {"Name.text", PAWL_EQ, pawl_text(NULL)},    {"Wallet.amount", 17, pawl_int(1)},
        {"Wallet.amount", PAWL_EQ, {0, {0}}},       {"Owner.entity", PAWL_EQ, pawl_float(1)},
    };
    for (size_t i = 0; i < PAWL_COUNT(filters); i++) {
        name_variant(test, "filter %zu", i);
        assert_bad_query(test, (pawl_query){.filters = &filters[i], .filter_count = 1},
                         strchr(filters[i].field, '.') + 1);
    }
}

static void a_query_takes_up_to_its_limit_of_filters(fixture *test) {
    pawl_filter filters[PAWL_MAX_FILTERS + 1];
    for (int i = 0; i <= PAWL_MAX_FILTERS; i++) {
        filters[i] = (pawl_filter){"Wallet.amount", PAWL_NE, pawl_int(i)};
        add_player(test, i);
    }
    pawl_query query = {.filters = filters, .filter_count = PAWL_MAX_FILTERS};
    pawl_txn *txn = begin(test);
    assert_int_equal(count_of(txn, query), 1);
    query.filter_count++;
    pawl_cursor *cursor = NULL;
    assert_status(PAWL_LIMIT, pawl_cursor_open(txn, &query, &cursor));
    roll_back(txn);
}

static void find_needs_an_index(fixture *test) {
    add_player(test, 1);
    pawl_txn *txn = begin(test);
    pawl_entity found;
    assert_status(PAWL_INVALID, pawl_txn_find(txn, "Mana.amount", pawl_int(1), &found));
    assert_error_mentions("Mana");
    assert_status(PAWL_INVALID, pawl_txn_find(txn, NULL, pawl_int(1), &found));
    assert_status(PAWL_NOT_FOUND, pawl_txn_find(txn, "Wallet.amount", pawl_int(2), &found));
    roll_back(txn);
}

static void a_cursor_copies_its_query(fixture *test) {
    pawl_txn *txn = begin(test);
    assert_ok(spawn_named(txn, "Item", (Name){"ann"}, NULL));
    char text[] = "ann";
    pawl_filter filter = {"Name.text", PAWL_EQ, pawl_text(text)};
    pawl_cursor *cursor = open_cursor(txn, (pawl_query){.filters = &filter, .filter_count = 1});
    text[0] = 'z';
    filter.comparison = PAWL_NE;
    assert_non_null(pawl_cursor_next(cursor));
    assert_null(pawl_cursor_next(cursor));
    assert_null(pawl_cursor_next(cursor));
    roll_back(txn);
}

static void a_dense_table_comes_in_long_aligned_runs(fixture *test) {
    add_players(test, 3 * PAWL_MAX_RUN_ROWS, 1, NULL);
    fence_durably(test);
    pawl_txn *txn = begin_in_place(test);
    pawl_cursor *cursor = open_cursor(txn, (pawl_query){.reads = "Wallet", .writes = "Mana"});
    for (int i = 0; i < 3; i++) {
        pawl_run *run = pawl_cursor_next(cursor);
        assert_int_equal(run->count, PAWL_MAX_RUN_ROWS);
        assert_string_equal(run->archetype, "Player");
        assert_int_equal((uintptr_t)pawl_run_column(run, "Mana", sizeof(int64_t)) % 64, 0);
    }
    assert_null(pawl_cursor_next(cursor));
    roll_back(txn);
}

static void a_wrong_column_fails_the_cursor(fixture *test) {
    const struct {
        const char *component;
        size_t size;
        bool writes;
    } requests[] = {{"Wallet", 4, false}, {"Health", 8, false}, {"Bank", 8, false},
                    {"Purse", 8, false},  {NULL, 8, false},     {"Wallet", 8, true}};
    add_players(test, PAWL_MAX_RUN_ROWS + 1, 1, NULL);
    for (size_t i = 0; i < PAWL_COUNT(requests); i++) {
        name_variant(test, "request %zu", i);
        pawl_txn *txn = begin(test);
        pawl_cursor *cursor = open_cursor(txn, (pawl_query){.reads = "Wallet", .with = "Bank"});
        pawl_run *run = pawl_cursor_next(cursor);
        assert_null(requests[i].writes
                        ? pawl_run_column_mut(run, requests[i].component, requests[i].size)
                        : pawl_run_column(run, requests[i].component, requests[i].size));
        assert_int_equal(run->count, 0);
        assert_null(pawl_cursor_next(cursor));
        const pawl_status status = pawl_cursor_close(cursor);
        assert_true(status == PAWL_INVALID || status == PAWL_DENIED);
        commit(txn);
    }
    assert_ok(pawl_cursor_close(NULL));
}

static void a_commit_lets_the_open_run_go(fixture *test) {
    const pawl_entity player = add_player(test, 1);
    pawl_txn *txn = begin_in_place(test);
    pawl_run *run = pawl_cursor_next(open_cursor(txn, (pawl_query){.writes = "Wallet Health"}));
    raise_column(run, "Wallet");
    raise_column(run, "Health");
    commit(txn);
    assert_int_equal(stored_amount(test, player, "Wallet"), 2);
    assert_int_equal(stored_count_of_amount(test, "Health", 2), 1);
}

/* A serializable commit would also check the rows that the scan has read. */
static void a_column_write_claims_only_the_rows_that_changed(fixture *test) {
    pawl_entity players[2];
    add_players(test, 2, 1, players);
    pawl_txn *txn =
        begin_with(test, (pawl_txn_options){PAWL_DEFERRED, .isolation = PAWL_SNAPSHOT_ISOLATION});
    pawl_run *run = pawl_cursor_next(open_cursor(txn, (pawl_query){.writes = "Wallet"}));
    int64_t *amounts = pawl_run_column_mut(run, "Wallet", sizeof(int64_t));
    assert_int_equal(run->entities[0].id, players[0].id);
    amounts[0] = 5;
    store_amount(test, players[1], "Wallet", 6);
    commit(txn);
    assert_int_equal(stored_amount(test, players[0], "Wallet"), 5);
    assert_int_equal(stored_amount(test, players[1], "Wallet"), 6);
}

static void rows_of_the_run_in_hand_can_be_destroyed_and_written_by_id(fixture *test) {
    static const char *const components[] = {AMOUNT_COMPONENTS};
    for (size_t i = 0; i < 2 * PAWL_COUNT(components); i++) {
        const char *component = components[i / 2];
        name_variant(test, "%s, round %zu", component, i);
        pawl_entity players[3];
        add_players(test, 3, 1, players);
        pawl_txn *txn = i % 2 == 0 ? begin(test) : begin_in_place(test);
        pawl_cursor *cursor = open_cursor(txn, (pawl_query){.writes = component});
        pawl_run *run = pawl_cursor_next(cursor);
        assert_int_equal(run->count, 3);
        int64_t *amounts = pawl_run_column_mut(run, component, sizeof(int64_t));
        amounts[0] = amounts[1] = 2;
        const pawl_entity kept[] = {run->entities[1], run->entities[2]};
        assert_ok(pawl_txn_destroy(txn, run->entities[0]));
        assert_ok(write_amount(txn, kept[1], component, 3));
        assert_ok(pawl_cursor_close(cursor));
        commit(txn);
        assert_int_equal(stored_count_of_amount(test, component, 2), 1);
        assert_int_equal(stored_count_of_amount(test, component, 3), 1);
        remove_entity(test, kept[0]);
        remove_entity(test, kept[1]);
    }
}

static void a_column_never_silently_undoes_a_write_by_id(fixture *test) {
    const pawl_entity player = add_player(test, 1);
    pawl_txn *txn = begin(test);
    pawl_cursor *cursor = open_cursor(txn, (pawl_query){.writes = "Wallet"});
    raise_column(pawl_cursor_next(cursor), "Wallet");
    assert_ok(add_amount(txn, player, "Wallet", 10));
    assert_status(PAWL_CONFLICT, pawl_cursor_close(cursor));
    assert_status(PAWL_CONFLICT, pawl_txn_commit(txn, NULL));
    assert_int_equal(stored_amount(test, player, "Wallet"), 1);
}

static void a_limit_is_filled_when_listed_rows_drop_out(fixture *test) {
    for (int no_index = 0; no_index < 2; no_index++) {
        pawl_entity players[4];
        add_players(test, 4, no_index, players);
        pawl_txn *txn = begin(test);
        const pawl_query query = {
            .order_by = "Wallet.amount", .descending = true, .limit = 3, .no_index = no_index};
        pawl_cursor *cursor = open_cursor(txn, query);
        assert_ok(pawl_txn_destroy(txn, players[2]));
        assert_ok(spawn_player(txn, 9, NULL));
        uint64_t ids = 0;
        for (const pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
            for (uint32_t i = 0; i < run->count; i++) {
                ids += run->entities[i].id;
            }
        }
        assert_int_equal(ids, players[3].id + players[1].id + players[0].id);
        roll_back(txn);
    }
}

static void raising_the_key_of_an_ordered_query_visits_each_row_once(fixture *test) {
    enum { PLAYERS = 2500 };
    static const char *const keys[][2] = {
        {"Wallet", "Wallet.amount"}, {"Health", "Health.amount"}, {"Threat", "Threat.amount"}};
    add_players(test, PLAYERS, 1, NULL);
    for (size_t i = 0; i < PAWL_COUNT(keys); i++) {
        name_variant(test, "%s", keys[i][0]);
        pawl_txn *txn = begin_in_place(test);
        pawl_cursor *cursor =
            open_cursor(txn, (pawl_query){.writes = keys[i][0], .order_by = keys[i][1]});
        uint32_t visits = 0;
        for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
            raise_column(run, keys[i][0]);
            visits += run->count;
            assert_true(visits <= PLAYERS);
        }
        assert_ok(pawl_cursor_close(cursor));
        commit(txn);
        assert_int_equal(stored_count_of_amount(test, keys[i][0], 2), PLAYERS);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_planner_says_what_it_picks),
        TEST(bad_queries_are_refused),
        TEST(a_query_takes_up_to_its_limit_of_filters),
        TEST(find_needs_an_index),
        TEST(a_cursor_copies_its_query),
        TEST(a_dense_table_comes_in_long_aligned_runs),
        TEST(a_wrong_column_fails_the_cursor),
        TEST(a_commit_lets_the_open_run_go),
        TEST(a_column_write_claims_only_the_rows_that_changed),
        TEST(rows_of_the_run_in_hand_can_be_destroyed_and_written_by_id),
        TEST(a_column_never_silently_undoes_a_write_by_id),
        TEST(a_limit_is_filled_when_listed_rows_drop_out),
        TEST(raising_the_key_of_an_ordered_query_visits_each_row_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
