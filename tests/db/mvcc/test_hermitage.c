/* The ten anomalies of Martin Kleppmann's Hermitage, on Versioned data. By default all ten are
 * prevented. Snapshot isolation prevents the first eight. It allows the two kinds of write skew,
 * which pawl_txn_guard cures. */
#include "support/fixture.h"

/* Two rows that hold 10 and 20, and two transactions that began after them. */
typedef struct stage {
    pawl_entity x, y;
    pawl_txn *first, *second;
} stage;

/* Of the transactions under test. The first eight anomalies are tried with each level. */
static pawl_isolation isolation;

static pawl_txn *begin_isolated(const fixture *test) {
    return begin_with(test, (pawl_txn_options){PAWL_DEFERRED, .isolation = isolation});
}

static stage set_stage(const fixture *test) {
    stage scene = {.x = add_player(test, 10)};
    scene.y = add_player(test, 20);
    scene.first = begin_isolated(test);
    scene.second = begin_isolated(test);
    return scene;
}

static void put(pawl_txn *txn, pawl_entity row, int64_t value) {
    assert_ok(write_amount(txn, row, "Wallet", value));
}

static uint64_t rows_over(pawl_txn *txn, int64_t value) {
    return count_where(txn, "Wallet.amount", PAWL_GT, pawl_int(value));
}

#define assert_reads(txn, row, value) assert_int_equal(amount_of(txn, row, "Wallet"), value)
#define assert_loses(txn) assert_status(PAWL_CONFLICT, pawl_txn_commit(txn, NULL))

static void assert_outcome(const fixture *test, const stage *scene, int64_t x, int64_t y) {
    assert_int_equal(stored_amount(test, scene->x, "Wallet"), x);
    assert_int_equal(stored_amount(test, scene->y, "Wallet"), y);
}

static void g0_write_cycles_are_prevented(fixture *test) {
    const stage scene = set_stage(test);
    put(scene.first, scene.x, 1);
    put(scene.second, scene.x, 2);
    put(scene.second, scene.y, 2);
    put(scene.first, scene.y, 1);
    commit(scene.first);
    assert_loses(scene.second);
    assert_outcome(test, &scene, 1, 1);
}

static void g1a_aborted_reads_are_prevented(fixture *test) {
    const stage scene = set_stage(test);
    put(scene.first, scene.x, 99);
    assert_reads(scene.second, scene.x, 10);
    roll_back(scene.first);
    assert_reads(scene.second, scene.x, 10);
    commit(scene.second);
    assert_outcome(test, &scene, 10, 20);
}

static void g1b_intermediate_reads_are_prevented(fixture *test) {
    const stage scene = set_stage(test);
    put(scene.first, scene.x, 99);
    assert_reads(scene.second, scene.x, 10);
    put(scene.first, scene.x, 1);
    commit(scene.first);
    assert_reads(scene.second, scene.x, 10);
    commit(scene.second);
    assert_int_equal(stored_count_of_amount(test, "Wallet", 99), 0);
    assert_outcome(test, &scene, 1, 20);
}

static void g1c_circular_information_flow_is_prevented(fixture *test) {
    const stage scene = set_stage(test);
    put(scene.first, scene.x, 1);
    put(scene.second, scene.y, 2);
    assert_reads(scene.first, scene.y, 20);
    assert_reads(scene.second, scene.x, 10);
    commit(scene.first);
    /* Each has read what the other writes, which is a write skew. */
    const bool is_serial = isolation == PAWL_SERIALIZABLE;
    assert_status(is_serial ? PAWL_CONFLICT : PAWL_OK, pawl_txn_commit(scene.second, NULL));
    assert_outcome(test, &scene, 1, is_serial ? 20 : 2);
}

static void otv_an_observed_transaction_never_vanishes(fixture *test) {
    const stage scene = set_stage(test);
    put(scene.first, scene.x, 1);
    put(scene.first, scene.y, 1);
    put(scene.second, scene.x, 2);
    commit(scene.first);
    pawl_txn *observer = begin_isolated(test);
    assert_reads(observer, scene.x, 1);
    put(scene.second, scene.y, 2);
    assert_loses(scene.second);
    store_amount(test, scene.y, "Wallet", 3);
    assert_reads(observer, scene.y, 1);
    assert_reads(observer, scene.x, 1);
    commit(observer);
}

static void pmp_is_prevented_for_a_read_predicate(fixture *test) {
    const stage scene = set_stage(test);
    assert_int_equal(rows_over(scene.first, 25), 0);
    assert_ok(spawn_player(scene.second, 30, NULL));
    commit(scene.second);
    assert_int_equal(rows_over(scene.first, 15), 1);
    commit(scene.first);
}

static void destroy_the_row_that_holds(pawl_txn *txn, int64_t value, pawl_entity expected) {
    pawl_entity found;
    assert_ok(pawl_txn_find(txn, "Wallet.amount", pawl_int(value), &found));
    assert_int_equal(found.id, expected.id);
    assert_ok(pawl_txn_destroy(txn, found));
}

static void pmp_is_prevented_for_a_write_predicate(fixture *test) {
    const stage scene = set_stage(test);
    pawl_cursor *cursor = open_cursor(scene.first, (pawl_query){.writes = "Wallet"});
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        raise_column(run, "Wallet");
    }
    assert_ok(pawl_cursor_close(cursor));
    destroy_the_row_that_holds(scene.second, 20, scene.y);
    commit(scene.first);
    assert_loses(scene.second);
    assert_outcome(test, &scene, 11, 21);
}

static void p4_lost_updates_are_prevented(fixture *test) {
    const stage scene = set_stage(test);
    assert_ok(add_amount(scene.first, scene.x, "Wallet", 5));
    assert_ok(add_amount(scene.second, scene.x, "Wallet", 5));
    commit(scene.first);
    assert_loses(scene.second);
    assert_outcome(test, &scene, 15, 20);
}

static void g_single_read_skew_is_prevented(fixture *test) {
    const stage scene = set_stage(test);
    assert_reads(scene.first, scene.x, 10);
    put(scene.second, scene.x, 16);
    put(scene.second, scene.y, 14);
    commit(scene.second);
    assert_reads(scene.first, scene.y, 20);
    assert_int_equal(rows_over(scene.first, 16), 1);
    destroy_the_row_that_holds(scene.first, 20, scene.y);
    assert_loses(scene.first);
    assert_outcome(test, &scene, 16, 14);
}

/* Each empties one row, trusting that the other row still covers their joint debt. */
static stage skew_items(const fixture *test) {
    const stage scene = set_stage(test);
    assert_reads(scene.first, scene.y, 20);
    assert_reads(scene.second, scene.x, 10);
    put(scene.first, scene.x, 0);
    put(scene.second, scene.y, 0);
    return scene;
}

static void g2_item_write_skew_is_prevented(fixture *test) {
    const stage scene = skew_items(test);
    commit(scene.first);
    assert_loses(scene.second);
    assert_outcome(test, &scene, 0, 20);
}

static void g2_item_write_skew_is_allowed(fixture *test) {
    const stage scene = skew_items(test);
    commit(scene.first);
    commit(scene.second);
    assert_outcome(test, &scene, 0, 0);
}

static void g2_item_is_prevented_by_guarding_what_was_read(fixture *test) {
    const stage scene = skew_items(test);
    assert_ok(pawl_txn_guard(scene.first, scene.y));
    assert_ok(pawl_txn_guard(scene.second, scene.x));
    commit(scene.first);
    assert_loses(scene.second);
    assert_outcome(test, &scene, 0, 20);
}

/* Each adds a large row, trusting that there is no other. */
static stage skew_predicates(const fixture *test) {
    const stage scene = set_stage(test);
    assert_int_equal(rows_over(scene.first, 25), 0);
    assert_int_equal(rows_over(scene.second, 25), 0);
    assert_ok(spawn_player(scene.first, 30, NULL));
    assert_ok(spawn_player(scene.second, 30, NULL));
    return scene;
}

static void g2_anti_dependency_cycles_are_prevented(fixture *test) {
    const stage scene = skew_predicates(test);
    commit(scene.first);
    assert_loses(scene.second);
    assert_int_equal(stored_count_of_amount(test, "Wallet", 30), 1);
}

static void g2_anti_dependency_cycles_are_allowed(fixture *test) {
    const stage scene = skew_predicates(test);
    commit(scene.first);
    commit(scene.second);
    assert_int_equal(stored_count_of_amount(test, "Wallet", 30), 2);
}

static void g2_is_prevented_by_writing_a_common_row(fixture *test) {
    const stage scene = skew_predicates(test);
    put(scene.first, scene.x, 10);
    put(scene.second, scene.x, 10);
    commit(scene.first);
    assert_loses(scene.second);
    assert_int_equal(stored_count_of_amount(test, "Wallet", 30), 1);
}

int main(void) {
    const struct CMUnitTest both[] = {
        TEST(g0_write_cycles_are_prevented),
        TEST(g1a_aborted_reads_are_prevented),
        TEST(g1b_intermediate_reads_are_prevented),
        TEST(g1c_circular_information_flow_is_prevented),
        TEST(otv_an_observed_transaction_never_vanishes),
        TEST(pmp_is_prevented_for_a_read_predicate),
        TEST(pmp_is_prevented_for_a_write_predicate),
        TEST(p4_lost_updates_are_prevented),
        TEST(g_single_read_skew_is_prevented),
    };
    const struct CMUnitTest serializable[] = {
        TEST(g2_item_write_skew_is_prevented),
        TEST(g2_anti_dependency_cycles_are_prevented),
    };
    const struct CMUnitTest snapshot[] = {
        TEST(g2_item_write_skew_is_allowed),
        TEST(g2_item_is_prevented_by_guarding_what_was_read),
        TEST(g2_anti_dependency_cycles_are_allowed),
        TEST(g2_is_prevented_by_writing_a_common_row),
    };
    int failures = cmocka_run_group_tests_name("serializable", both, NULL, NULL);
    failures += cmocka_run_group_tests(serializable, NULL, NULL);
    isolation = PAWL_SNAPSHOT_ISOLATION;
    failures += cmocka_run_group_tests_name("snapshot isolation", both, NULL, NULL);
    return failures + cmocka_run_group_tests(snapshot, NULL, NULL);
}
