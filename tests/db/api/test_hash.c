/* The state hash: what it covers, and what it must ignore. */
#include "support/fixture.h"

#include <string.h>

static void every_persistent_change_shows(fixture *test) {
    uint64_t hashes[9];
    size_t count = 0;
    hashes[count++] = hash_of(test);
    const pawl_entity player = add_player(test, 0);
    hashes[count++] = hash_of(test);
    store_amount(test, player, "Wallet", 1);
    hashes[count++] = hash_of(test);
    store_amount(test, player, "Wallet", 0);
    store_amount(test, player, "Bank", 1);
    hashes[count++] = hash_of(test);
    store_in_place(test, player, "Mana", 1);
    hashes[count++] = hash_of(test);
    static const char *const toggled[] = {"Health", "Threat"};
    for (size_t i = 0; i < PAWL_COUNT(toggled); i++) {
        pawl_txn *txn = begin(test);
        assert_ok(pawl_txn_disable(txn, player, toggled[i]));
        commit(txn);
        hashes[count++] = hash_of(test);
    }
    remove_entity(test, player);
    assert_int_equal(hash_of(test), hashes[0]);
    add_player(test, 0);
    hashes[count++] = hash_of(test);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < i; j++) {
            assert_int_not_equal(hashes[i], hashes[j]);
        }
    }
}

static void values_are_tied_to_their_entities(fixture *test) {
    const pawl_entity first = add_player(test, 1);
    const pawl_entity second = add_player(test, 2);
    const uint64_t before = hash_of(test);
    store_amount(test, first, "Wallet", 2);
    store_amount(test, second, "Wallet", 1);
    assert_int_not_equal(hash_of(test), before);
}

static void history_and_transient_values_do_not_show(fixture *test) {
    const pawl_entity player = add_player(test, 1);
    const uint64_t hash = hash_of(test);
    pawl_txn *open = begin(test);
    assert_ok(write_amount(open, player, "Bank", 9));
    store_amount(test, player, "Threat", 2);
    store_amount(test, player, "Wallet", 2);
    store_amount(test, player, "Wallet", 1);
    remove_entity(test, add_player(test, 3));
    assert_int_equal(hash_of(test), hash);
    roll_back(open);
    assert_ok(pawl_db_checkpoint(test->db));
    reopen_db(test);
    assert_int_equal(hash_of(test), hash);
}

/* A reader keeps the first player's slot taken, so that the last one lands elsewhere. */
static uint64_t hash_of_a_replacement(fixture *test, bool with_reader) {
    erase_db(test);
    open_db(test);
    pawl_entity players[3];
    add_players(test, 3, 1, players);
    pawl_txn *reader = with_reader ? begin(test) : NULL;
    remove_entity(test, players[0]);
    fence_durably(test);
    add_player(test, 2);
    roll_back(reader);
    return hash_of(test);
}

static void where_rows_sit_does_not_show(fixture *test) {
    assert_int_equal(hash_of_a_replacement(test, true), hash_of_a_replacement(test, false));
}

typedef struct Padded {
    uint8_t tag;
    int64_t value;
    char label[6];
} Padded;

static void padding_and_bytes_after_a_terminator_do_not_show(fixture *test) {
    const pawl_field fields[] = {PAWL_FIELD(Padded, tag), PAWL_FIELD(Padded, value),
                                 PAWL_FIELD(Padded, label)};
    test->options.components = &(pawl_component)PAWL_COMPONENT(Padded, PAWL_SINGLE_VERSION, fields);
    test->options.archetypes = &(pawl_archetype){"Crate", "Padded"};
    test->options.component_count = test->options.archetype_count = 1;
    open_db(test);
    pawl_txn *txn = begin(test);
    static const Padded tidy = {1, 2, "ab"};
    assert_ok(PAWL_SPAWN(txn, "Crate", NULL, PAWL_INITIAL(Padded, &tidy)));
    commit(txn);
    const uint64_t hash = hash_of(test);

    txn = begin_in_place(test);
    pawl_run *run = pawl_cursor_next(open_cursor(txn, (pawl_query){.writes = "Padded"}));
    Padded *littered = PAWL_COLUMN_MUT(run, Padded);
    memset(littered, 'x', sizeof *littered);
    memcpy(&littered->tag, &tidy.tag, sizeof tidy.tag);
    memcpy(&littered->value, &tidy.value, sizeof tidy.value);
    memcpy(littered->label, "ab", sizeof "ab");
    commit(txn);
    assert_int_equal(hash_of(test), hash);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_persistent_change_shows),
        TEST(values_are_tied_to_their_entities),
        TEST(history_and_transient_values_do_not_show),
        TEST_UNOPENED(where_rows_sit_does_not_show),
        TEST_UNOPENED(padding_and_bytes_after_a_terminator_do_not_show),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
