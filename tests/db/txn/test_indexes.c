/* Unique keys, and the hard cases of "an index equals a scan". test_model.c covers the key types.
 */
#include "support/fixture.h"
#include "support/task.h"

#include <stdio.h>
#include <stdlib.h>

static pawl_entity add_named(const fixture *test, const char *archetype, Name name) {
    pawl_txn *txn = begin(test);
    pawl_entity entity;
    assert_ok(spawn_named(txn, archetype, name, &entity));
    commit(txn);
    return entity;
}

static void assert_finds(pawl_txn *txn, const char *name, pawl_entity expected) {
    pawl_entity found;
    assert_ok(pawl_txn_find(txn, "Name.text", pawl_text(name), &found));
    assert_int_equal(found.id, expected.id);
}

static void a_unique_key_spans_archetypes_and_restarts(fixture *test) {
    add_named(test, "Player", (Name){"ann"});
    reopen_db(test);
    pawl_txn *txn = begin(test);
    /* What follows the terminator is no part of the key. */
    assert_ok(spawn_named(txn, "Item", (Name){"ann\0litter"}, NULL));
    assert_status(PAWL_DUPLICATE, pawl_txn_commit(txn, NULL));
    assert_error_mentions("Name");

    txn = begin(test);
    assert_ok(spawn_named(txn, "Item", (Name){"bob"}, NULL));
    assert_ok(spawn_named(txn, "Player", (Name){"bob"}, NULL));
    assert_status(PAWL_DUPLICATE, pawl_txn_commit(txn, NULL));
    assert_int_equal(stats_of(test).entities, 1);
    add_named(test, "Item", (Name){"bob"});
}

static void unique_keys_can_be_swapped_and_handed_on(fixture *test) {
    const pawl_entity first = add_named(test, "Player", (Name){"ann"});
    const pawl_entity second = add_named(test, "Item", (Name){"bob"});
    pawl_txn *reader = begin(test);
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_WRITE(txn, first, Name, &(Name){"bob"}));
    assert_ok(PAWL_WRITE(txn, second, Name, &(Name){"ann"}));
    commit(txn);

    txn = begin(test);
    assert_finds(txn, "ann", second);
    assert_ok(spawn_named(txn, "Item", (Name){"ann"}, NULL));
    assert_ok(pawl_txn_destroy(txn, second));
    assert_ok(pawl_txn_disable(txn, first, "Name"));
    commit(txn);
    add_named(test, "Item", (Name){"bob"});

    txn = begin(test);
    assert_ok(pawl_txn_enable(txn, first, "Name"));
    assert_status(PAWL_DUPLICATE, pawl_txn_commit(txn, NULL));
    assert_finds(reader, "ann", first);
    assert_finds(reader, "bob", second);
    roll_back(reader);
}

static void null_links_are_exempt_from_uniqueness(fixture *test) {
    const pawl_field fields[] = {PAWL_FIELD_WITH(Owner, entity, PAWL_UNIQUE)};
    test->options.components = &(pawl_component)PAWL_COMPONENT(Owner, PAWL_VERSIONED, fields);
    test->options.archetypes = &(pawl_archetype){"Item", "Owner"};
    test->options.component_count = test->options.archetype_count = 1;
    open_db(test);
    for (int round = 0; round < 2; round++) {
        pawl_txn *txn = begin(test);
        pawl_entity free_item;
        assert_ok(spawn_item(txn, (pawl_entity){0}, &free_item));
        assert_ok(spawn_item(txn, (pawl_entity){0}, NULL));
        for (int holders = 0; holders <= round; holders++) {
            assert_ok(spawn_item(txn, free_item, NULL));
        }
        assert_status(round == 0 ? PAWL_OK : PAWL_DUPLICATE, pawl_txn_commit(txn, NULL));
    }
}

enum { CONTESTED_NAMES = 200 };

typedef struct contest {
    pawl_db *db;
    pthread_barrier_t staged;
    atomic_int wins[CONTESTED_NAMES];
} contest;

static pawl_status claim_names(void *user) {
    contest *race = user;
    for (int i = 0; i < CONTESTED_NAMES; i++) {
        Name name = {{0}};
        (void)snprintf(name.text, sizeof name.text, "%d", i);
        pawl_txn *txn = NULL;
        PAWL_TRY(pawl_txn_begin(race->db, &(pawl_txn_options){.durability = PAWL_GROUP}, &txn));
        PAWL_TRY(spawn_named(txn, "Player", name, NULL));
        pthread_barrier_wait(&race->staged);
        const pawl_status status = pawl_txn_commit(txn, NULL);
        race->wins[i] += status == PAWL_DUPLICATE ? 0 : status == PAWL_OK ? 1 : 10;
    }
    return PAWL_OK;
}

static void of_two_threads_that_commit_one_key_one_succeeds(fixture *test) {
    contest race = {.db = test->db};
    task tasks[2];
    pthread_barrier_init(&race.staged, NULL, 2);
    start_task(&tasks[0], claim_names, &race);
    start_task(&tasks[1], claim_names, &race);
    assert_ok(join_tasks(tasks, 2));
    pthread_barrier_destroy(&race.staged);
    for (int i = 0; i < CONTESTED_NAMES; i++) {
        assert_int_equal(race.wins[i], 1);
    }
    assert_int_equal(stored_count(test, "Player"), CONTESTED_NAMES);
}

static void a_write_and_then_a_destroy_leave_no_entry(fixture *test) {
    static const char *const components[] = {AMOUNT_COMPONENTS};
    for (size_t i = 0; i < 2 * PAWL_COUNT(components); i++) {
        const char *component = components[i / 2];
        name_variant(test, "%s, round %zu", component, i);
        const pawl_entity player = add_player(test, 1);
        pawl_txn *txn = i % 2 == 0 ? begin(test) : begin_in_place(test);
        assert_ok(write_amount(txn, player, component, 2));
        assert_ok(pawl_txn_destroy(txn, player));
        assert_int_equal(count_of_amount(txn, component, 2), 0);
        commit(txn);
        const pawl_entity successor = add_player(test, 3);
        assert_int_equal(stored_count_of_amount(test, component, 1), 0);
        assert_int_equal(stored_count_of_amount(test, component, 2), 0);
        assert_int_equal(stored_count_of_amount(test, component, 3), 1);
        remove_entity(test, successor);
    }
}

static void a_key_that_returns_is_found_once_in_every_snapshot(fixture *test) {
    const pawl_entity player = add_player(test, 0);
    pawl_txn *readers[6];
    for (int i = 0; i < 6; i++) {
        readers[i] = begin(test);
        store_amount(test, player, "Wallet", (i + 1) % 2);
    }
    for (int oldest = 0; oldest < 6; oldest++) {
        for (int i = oldest; i < 6; i++) {
            assert_int_equal(count_of_amount(readers[i], "Wallet", i % 2), 1);
            assert_int_equal(count_where(readers[i], "Wallet.amount", PAWL_GE, pawl_int(0)), 1);
        }
        roll_back(readers[oldest]);
        assert_ok(pawl_db_fence(test->db, 1));
    }
    assert_int_equal(stored_count_of_amount(test, "Wallet", 0), 1);
}

static void a_million_equal_keys_are_ordered_by_id(fixture *test) {
    enum { COUNT = WORKLOAD(1000000, 50), REMOVED = 1000 };
    int64_t *zeroes = test_calloc(COUNT, sizeof *zeroes);
    pawl_entity *found = test_calloc(COUNT, sizeof *found);
    test->options.archetypes = &(pawl_archetype){"Coin", "Wallet"};
    test->options.archetype_count = 1;
    test->options.log_segment_bytes = test->options.checkpoint_bytes = 0;
    open_db(test);
    pawl_txn *txn = begin(test);
    const pawl_initial wallets = {"Wallet", zeroes, sizeof *zeroes};
    assert_ok(pawl_txn_spawn(txn, "Coin", &wallets, 1, COUNT, found));
    commit(txn);
    for (size_t i = 0; i < REMOVED; i++) {
        remove_entity(test, found[i * (COUNT / REMOVED)]);
    }
    txn = begin(test);
    assert_int_equal(count_of_amount(txn, "Wallet", 0), COUNT - REMOVED);
    assert_int_equal(collect(txn, (pawl_query){.order_by = "Wallet.amount"}, found, COUNT),
                     COUNT - REMOVED);
    for (size_t i = 1; i < COUNT - REMOVED; i++) {
        assert_true(found[i - 1].id < found[i].id);
    }
    pawl_entity lowest;
    assert_ok(pawl_txn_find(txn, "Wallet.amount", pawl_int(0), &lowest));
    assert_int_equal(lowest.id, found[0].id);
    roll_back(txn);
    test_free(zeroes);
    test_free(found);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_unique_key_spans_archetypes_and_restarts),
        TEST(unique_keys_can_be_swapped_and_handed_on),
        TEST_UNOPENED(null_links_are_exempt_from_uniqueness),
        TEST(of_two_threads_that_commit_one_key_one_succeeds),
        TEST(a_write_and_then_a_destroy_leave_no_entry),
        TEST(a_key_that_returns_is_found_once_in_every_snapshot),
        TEST_UNOPENED(a_million_equal_keys_are_ordered_by_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
