/* A realm that closes spares the entities whose position is disabled. */
#include "support/land.h"

enum { HERD = 90 };

static pawl_entity realm_of(const fixture *test, pawl_entity entity) {
    Place place;
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_READ(txn, entity, Place, &place));
    roll_back(txn);
    return place.map;
}

static void close_and_return(fixture *test, pawl_storage storage, bool restarts) {
    pawl_entity herd[HERD];
    name_variant(test, "storage %d, %s", (int)storage, restarts ? "restarts" : "one life");
    open_land(test, (land_form){PAWL_F32, 2, storage});
    const pawl_entity doomed = add_map(test, plain_realm(1, true));
    const pawl_entity haven = add_map(test, plain_realm(1, true));
    strew_monsters(test, &doomed, 1, HERD, herd);
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < HERD; i += 3) {
        assert_ok(pawl_txn_disable(txn, herd[i], "Spot"));
    }
    commit(txn);
    pawl_txn *old = begin(test);
    remove_entity(test, doomed);
    fence_durably(test);
    fence_durably(test);
    assert_true(sees(old, herd[1]));
    roll_back(old);
    if (restarts) {
        reopen_db(test);
    }
    assert_false(is_alive(test, doomed));
    for (size_t i = 0; i < HERD; i++) {
        assert_int_equal(is_alive(test, herd[i]), i % 3 == 0);
        assert_true(i % 3 != 0 || realm_of(test, herd[i]).id == 0);
    }
    assert_int_equal(population_of(test, (pawl_entity){0}), 0);

    txn = begin(test);
    assert_ok(pawl_txn_enable(txn, herd[0], "Spot"));
    for (size_t i = 3; i < HERD; i += 3) {
        assert_ok(pawl_txn_teleport(txn, herd[i], haven, &(Spot){{5, 5}}, sizeof(Spot)));
    }
    commit(txn);
    assert_int_equal(population_of(test, haven), 0);
    txn = begin(test);
    for (size_t i = 3; i < HERD; i += 3) {
        assert_ok(pawl_txn_enable(txn, herd[i], "Spot"));
    }
    commit(txn);
    assert_int_equal(population_of(test, (pawl_entity){0}), 1);
    txn = begin(test);
    assert_int_equal(
        count_of(
            txn,
            (pawl_query){.area = PAWL_IN_RADIUS, .realm = haven, .center = {5, 5}, .radius = 1}),
        HERD / 3 - 1);
    roll_back(txn);
    erase_db(test);
}

static void entities_without_a_position_outlive_their_realm(fixture *test) {
    static const pawl_storage modes[] = {PAWL_VERSIONED, PAWL_SINGLE_VERSION, PAWL_COMMIT_ONLY};
    for (size_t i = 0; i < PAWL_COUNT(modes); i++) {
        close_and_return(test, modes[i], false);
        close_and_return(test, modes[i], true);
    }
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(entities_without_a_position_outlive_their_realm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
