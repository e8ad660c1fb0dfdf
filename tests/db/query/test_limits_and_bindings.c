/* Queries with a limit give the start of what they would give without one, and prepared queries
 * give what declared ones do. */
#include "support/fixture.h"
#include "support/land.h"

#include <string.h>

enum { CROWD = 3000, MOST = 2 * CROWD };

static pawl_entity all[MOST];
static pawl_entity some[MOST];

static bool is_rare(pawl_txn *txn, pawl_entity entity, void *user) {
    (void)txn, (void)user;
    return entity.id / 4096 % 37 == 0;
}

static void assert_is_start(fixture *test, pawl_txn *txn, pawl_query query) {
    static const uint64_t limits[] = {1, 2, 10, 100, 1500};
    query.predicate = dice_one_in(&test->random, 3) ? is_rare : NULL;
    pawl_query plain = query;
    plain.no_index = query.order_by != NULL || query.nearest_first;
    const size_t count = collect(txn, plain, all, MOST);
    query.limit = DICE_PICK(&test->random, limits);
    const size_t expected = query.limit < count ? query.limit : count;
    assert_int_equal(collect(txn, query, some, MOST), expected);
    assert_memory_equal(some, all, expected * sizeof *some);
}

/* Most lie in a dense crowd, far from the origin, and many share a spot. */
static Spot random_spot(dice *random) {
    const float side = dice_one_in(random, 10) ? 4000 : 300;
    return (Spot){{50000 + (float)dice_below(random, 64) * side / 64,
                   (float)dice_below(random, 64) * side / 64}};
}

static void change_some(fixture *test, pawl_txn *txn, pawl_entity *rocks, size_t count) {
    dice *random = &test->random;
    for (size_t i = 0; i < count; i++) {
        pawl_entity *rock = &rocks[dice_below(random, CROWD)];
        const Spot spot = random_spot(random);
        if (rock->id != 0 && dice_one_in(random, 2)) {
            assert_ok(pawl_txn_write(txn, *rock, "Spot", &spot, sizeof spot));
            continue;
        }
        if (rock->id != 0) {
            assert_ok(pawl_txn_destroy(txn, *rock));
        }
        assert_ok(spawn_at(txn, "Rock", (pawl_entity){0}, &spot, dice_below(random, 200), rock));
    }
}

static void a_limit_gives_the_start_of_the_order(fixture *test) {
    static pawl_entity rocks[CROWD];
    for (pawl_storage storage = PAWL_VERSIONED; storage <= PAWL_SINGLE_VERSION; storage++) {
        erase_db(test);
        open_land(test, (land_form){PAWL_F32, 2, storage});
        memset(rocks, 0, sizeof rocks);
        pawl_txn *old = begin(test);
        for (size_t round = 0; round < WORKLOAD(12, 3); round++) {
            pawl_txn *txn = begin(test);
            change_some(test, txn, rocks, round == 0 ? MOST : dice_below(&test->random, 300));
            for (size_t i = 0; i < 4; i++) {
                const Spot at =
                    dice_one_in(&test->random, 2) ? random_spot(&test->random) : (Spot){{0, 100}};
                assert_is_start(test, txn,
                                (pawl_query){.order_by = "Age.number", .descending = i % 2 == 0});
                assert_is_start(test, txn,
                                (pawl_query){.area = PAWL_IN_REALM,
                                             .nearest_first = true,
                                             .center = {at.at[0], at.at[1]}});
                assert_is_start(test, txn,
                                (pawl_query){.area = PAWL_IN_RADIUS,
                                             .radius = 90,
                                             .center = {at.at[0], at.at[1]},
                                             .order_by = i % 2 == 0 ? "Age.number" : NULL});
                change_some(test, txn, rocks, 5);
            }
            commit(txn);
        }
        roll_back(old);
    }
}

static void rows_that_drop_out_of_a_sorted_list_are_replaced(fixture *test) {
    pawl_entity players[600];
    add_players(test, PAWL_COUNT(players), 1, players);
    pawl_txn *txn = begin(test);
    pawl_cursor *cursor = open_cursor(txn, (pawl_query){.order_by = "Mana.amount", .limit = 300});
    size_t count = 0;
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL; count += run->count) {
        memcpy(some + count, run->entities, run->count * sizeof *some);
        for (size_t i = run->count; count == 0 && i < 400; i++) {
            assert_ok(pawl_txn_destroy(txn, players[i]));
        }
    }
    assert_ok(pawl_cursor_close(cursor));
    assert_int_equal(count, 300);
    assert_int_equal(some[299].id, players[400 + 299 - 256].id);
    roll_back(txn);
}

static void bindings_replace_the_values_of_filters(fixture *test) {
    char declared_name[] = "b";
    pawl_entity named[3];
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < PAWL_COUNT(named); i++) {
        assert_ok(spawn_named(txn, "Item", (Name){{(char)('a' + i)}}, &named[i]));
    }
    pawl_prepared *from_name = NULL;
    assert_ok(pawl_query_prepare(
        test->db, &(pawl_query){PAWL_WHERE({"Name.text", PAWL_GE, pawl_text(declared_name)})},
        &from_name));
    declared_name[0] = 'z';
    uint64_t count = 0;
    size_t found = 0;
    assert_ok(pawl_prepared_count(txn, from_name, NULL, &count));
    assert_int_equal(count, 2);
    assert_ok(pawl_prepared_entities(txn, from_name, &(pawl_bindings){PAWL_VALUES(pawl_text("c"))},
                                     some, MOST, &found));
    assert_true(found == 1 && some[0].id == named[2].id);
    assert_ok(pawl_prepared_count(
        txn, from_name, &(pawl_bindings){PAWL_VALUES(pawl_text("")), .limit = 2}, &count));
    assert_int_equal(count, 2);

    assert_status(
        PAWL_INVALID,
        pawl_prepared_count(txn, from_name, &(pawl_bindings){PAWL_VALUES(pawl_int(1))}, &count));
    assert_status(PAWL_INVALID,
                  pawl_prepared_count(txn, from_name,
                                      &(pawl_bindings){PAWL_VALUES(pawl_text("a"), pawl_text("b"))},
                                      &count));
    assert_status(
        PAWL_INVALID,
        pawl_prepared_count(txn, from_name, &(pawl_bindings){.radius = &(double){1}}, &count));
    assert_status(PAWL_INVALID, pawl_prepared_count(txn, NULL, NULL, &count));
    roll_back(txn);

    reopen_db(test);
    txn = begin(test);
    assert_status(PAWL_INVALID, pawl_prepared_count(txn, from_name, NULL, &count));
    assert_error_mentions("another database");
    roll_back(txn);
    pawl_prepared_free(from_name);
}

static void bindings_move_an_area(fixture *test) {
    open_land(test, PLAIN_LAND);
    const pawl_entity map = add_map(test, plain_realm(0, true));
    strew_monsters(test, &map, 1, 300, NULL);
    pawl_prepared *around = NULL;
    pawl_query query = {.area = PAWL_IN_RADIUS, .nearest_first = true};
    assert_ok(pawl_query_prepare(test->db, &query, &around));
    pawl_txn *txn = begin(test);
    query.realm = map;
    query.radius = 40;
    query.center[0] = query.center[1] = 77;
    const size_t count = collect(txn, query, all, MOST);
    pawl_cursor *cursor = NULL;
    assert_ok(pawl_prepared_open(
        txn, around,
        &(pawl_bindings){.realm = &map, .center = query.center, .radius = &query.radius}, &cursor));
    assert_status(PAWL_INVALID,
                  pawl_prepared_count(txn, around, &(pawl_bindings){.radius = &(double){-1}},
                                      &(uint64_t){0}));
    pawl_prepared_free(around);
    const pawl_run *run = pawl_cursor_next(cursor);
    assert_true(count > 10 && run->count == count);
    assert_memory_equal(run->entities, all, count * sizeof *all);
    roll_back(txn);
}

static void the_nearest_come_last_when_descending(fixture *test) {
    open_land(test, PLAIN_LAND);
    const pawl_entity map = add_map(test, plain_realm(0, true));
    strew_monsters(test, &map, 1, 300, NULL);
    pawl_txn *txn = begin(test);
    pawl_query query = {
        .area = PAWL_IN_REALM, .realm = map, .nearest_first = true, .center = {50, 60}};
    assert_int_equal(collect(txn, query, all, MOST), 300);
    query.descending = true;
    query.limit = 2;
    assert_int_equal(collect(txn, query, some, MOST), 2);
    assert_true(some[0].id == all[299].id && some[1].id == all[298].id);
    assert_status(PAWL_INVALID, pawl_query_count(txn, &(pawl_query){.radius = 5}, &(uint64_t){0}));
    assert_error_mentions("need an `area`");
    roll_back(txn);
}

static bool counts_questions(pawl_txn *txn, pawl_entity entity, void *user) {
    (void)txn;
    const size_t asked = (*(size_t *)user)++;
    all[asked] = entity;
    return asked % 10 == 9;
}

static void a_predicate_is_asked_once_about_each_row(fixture *test) {
    pawl_entity players[200];
    size_t asked = 0;
    open_db(test);
    add_players(test, PAWL_COUNT(players), 1, players);
    pawl_txn *txn = begin(test);
    const pawl_query query = {
        .order_by = "Wallet.amount", .limit = 5, .predicate = counts_questions, .user = &asked};
    assert_int_equal(collect(txn, query, some, MOST), 5);
    assert_memory_equal(all, players, asked * sizeof *all);
    roll_back(txn);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(the_nearest_come_last_when_descending),
        TEST_UNOPENED(a_predicate_is_asked_once_about_each_row),

        TEST_UNOPENED(a_limit_gives_the_start_of_the_order),
        TEST(rows_that_drop_out_of_a_sorted_list_are_replaced),
        TEST(bindings_replace_the_values_of_filters),
        TEST_UNOPENED(bindings_move_an_area),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
