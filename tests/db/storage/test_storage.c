/* The contract's table: storage modes under each discipline and durability mode. */
#include "support/crash.h"

typedef struct mode {
    const char *component;
    pawl_discipline discipline;
    bool staged;
    bool snapshot;
    bool stored;
} mode;

static const mode modes[] = {
    {"Wallet", PAWL_COMMIT, .staged = true, .snapshot = true, .stored = true},
    {"Wallet", PAWL_TICK_FENCE, .staged = true, .snapshot = true, .stored = true},
    {"Bank", PAWL_COMMIT, .staged = true, .stored = true},
    {"Bank", PAWL_TICK_FENCE, .staged = true, .stored = true},
    {"Health", PAWL_COMMIT, .staged = true, .stored = true},
    {"Health", PAWL_TICK_FENCE, .stored = true},
    {"Mana", PAWL_DEFAULT_DISCIPLINE, .staged = true, .stored = true},
    {"Mana", PAWL_TICK_FENCE, .stored = true},
    {"Threat", PAWL_COMMIT, .stored = false},
    {"Threat", PAWL_TICK_FENCE, .stored = false},
};

/* Every mode, written by id and through a column. */
enum { CASES = 2 * PAWL_COUNT(modes) };

static const mode *mode_of(fixture *test, size_t number) {
    const mode *how = &modes[number / 2];
    name_variant(test, "%s, discipline %d, %s", how->component, how->discipline,
                 number % 2 == 0 ? "by id" : "by column");
    return how;
}

static bool is_entity(pawl_txn *txn, pawl_entity entity, void *wanted) {
    (void)txn;
    return entity.id == ((const pawl_entity *)wanted)->id;
}

/* Begins a transaction that has added one to the player's amount. */
static pawl_txn *raise_amount(fixture *test, size_t number, pawl_durability durability,
                              pawl_entity player) {
    const mode *how = mode_of(test, number);
    pawl_txn *txn = begin_with(test, (pawl_txn_options){durability, how->discipline, false});
    if (number % 2 == 0) {
        assert_ok(add_amount(txn, player, how->component, 1));
    } else {
        pawl_cursor *cursor = open_cursor(
            txn, (pawl_query){.writes = how->component, .predicate = is_entity, .user = &player});
        raise_column(pawl_cursor_next(cursor), how->component);
        assert_ok(pawl_cursor_close(cursor));
    }
    return txn;
}

static void assert_sees_amount(pawl_txn *txn, pawl_entity player, const mode *how, int64_t amount) {
    assert_int_equal(amount_of(txn, player, how->component), amount);
    assert_int_equal(count_of_amount(txn, how->component, amount), 1);
}

static void reads_see_what_the_mode_promises(fixture *test) {
    for (size_t number = 0; number < CASES; number++) {
        const mode *how = mode_of(test, number);
        const pawl_entity player = add_player(test, 1);
        pawl_txn *reader = begin(test);
        pawl_txn *writer = raise_amount(test, number, PAWL_DEFERRED, player);
        assert_sees_amount(writer, player, how, 2);
        assert_sees_amount(reader, player, how, how->staged ? 1 : 2);
        commit(writer);
        assert_sees_amount(reader, player, how, how->snapshot ? 1 : 2);
        roll_back(reader);
        remove_entity(test, player);
    }
}

static void rollback_undoes_staged_writes_only(fixture *test) {
    for (size_t number = 0; number < CASES; number++) {
        const mode *how = mode_of(test, number);
        const pawl_entity player = add_player(test, 1);
        roll_back(raise_amount(test, number, PAWL_DEFERRED, player));
        assert_int_equal(stored_amount(test, player, how->component), how->staged ? 1 : 2);
    }
}

static void no_mode_loses_an_update_silently(fixture *test) {
    for (size_t number = 0; number < CASES; number++) {
        const mode *how = mode_of(test, number);
        const pawl_entity player = add_player(test, 1);
        pawl_txn *first = raise_amount(test, number, PAWL_DEFERRED, player);
        pawl_txn *second = raise_amount(test, number, PAWL_DEFERRED, player);
        commit(first);
        assert_status(how->staged ? PAWL_CONFLICT : PAWL_OK, pawl_txn_commit(second, NULL));
        assert_int_equal(stored_amount(test, player, how->component), how->staged ? 2 : 3);
    }
}

static void enable_disable_and_destroy_are_transactional_in_every_mode(fixture *test) {
    for (size_t number = 0; number < CASES; number += 2) {
        const mode *how = mode_of(test, number);
        const pawl_txn_options options = {PAWL_DEFERRED, how->discipline, false};
        const pawl_entity player = add_player(test, 1);
        pawl_txn *reader = begin(test);
        pawl_txn *txn = begin_with(test, options);
        assert_ok(pawl_txn_disable(txn, player, how->component));
        assert_ok(pawl_txn_destroy(txn, player));
        roll_back(txn);
        assert_int_equal(stored_amount(test, player, how->component), 1);

        txn = begin_with(test, options);
        assert_ok(pawl_txn_disable(txn, player, how->component));
        commit(txn);
        assert_int_equal(stored_count_of_amount(test, how->component, 1), 0);
        assert_sees_amount(reader, player, how, 1);

        txn = begin_with(test, options);
        assert_ok(pawl_txn_enable(txn, player, how->component));
        assert_sees_amount(txn, player, how, 1);
        assert_ok(pawl_txn_destroy(txn, player));
        commit(txn);
        assert_sees_amount(reader, player, how, 1);
        roll_back(reader);
    }
}

static void an_in_place_change_to_a_value_that_was_read_is_a_conflict(fixture *test) {
    const pawl_entity player = add_player(test, 1);
    pawl_txn *txn = begin(test);
    assert_ok(write_amount(txn, player, "Wallet", amount_of(txn, player, "Mana")));
    store_in_place(test, player, "Mana", 2);
    assert_int_equal(amount_of(txn, player, "Mana"), 2);
    assert_status(PAWL_CONFLICT, pawl_txn_commit(txn, NULL));
    assert_error_mentions("Mana");
}

static void a_scanned_value_that_changes_is_a_conflict_whichever_row_is_written(fixture *test) {
    pawl_entity players[2];
    add_players(test, 2, 1, players);
    for (size_t round = 0; round < 4; round++) {
        const bool changes = round < 2;
        pawl_txn *txn = begin(test);
        int64_t sum = 0;
        assert_ok(sum_amounts(txn, "Mana", &sum));
        if (changes) {
            store_in_place(test, players[0], "Mana", sum);
        }
        assert_ok(write_amount(txn, players[round % 2], "Mana", -1));
        assert_status(changes ? PAWL_CONFLICT : PAWL_OK, pawl_txn_commit(txn, NULL));
    }
}

typedef struct crash_plan {
    pawl_durability durability;
    bool fences;
    pawl_entity players[CASES];
} crash_plan;

static void raise_in_every_mode(fixture *test) {
    const crash_plan *plan = test->shared;
    pawl_tsn last = {0};
    for (size_t number = 0; number < CASES; number++) {
        last = commit(raise_amount(test, number, plan->durability, plan->players[number]));
    }
    if (plan->fences) {
        fence_durably(test);
    } else if (plan->durability == PAWL_GROUP) {
        assert_ok(pawl_db_wait_tsn(test->db, last, PAWL_FOREVER));
    } else if (plan->durability == PAWL_DEFERRED) {
        assert_ok(pawl_db_flush(test->db));
    }
}

/* An in-place write goes along with any later seal. An Immediate transaction that has read a
 * stored live value makes one, even if it has staged nothing. */
static void a_crash_keeps_what_the_mode_promises(fixture *test) {
    crash_plan *plan = share_memory(test, sizeof *plan);
    for (unsigned round = 0; round < 2 * (PAWL_DEFERRED + 1); round++) {
        plan->durability = (pawl_durability)(round / 2);
        plan->fences = round % 2 == 1;
        add_players(test, CASES, 1, plan->players);
        crash_after(test, raise_in_every_mode);
        open_db(test);
        bool is_sealed = plan->fences || plan->durability == PAWL_DEFERRED;
        for (size_t number = CASES; number-- > 0;) {
            const mode *how = mode_of(test, number);
            is_sealed |= how->staged || (how->stored && plan->durability <= PAWL_IMMEDIATE);
            assert_int_equal(stored_amount(test, plan->players[number], how->component),
                             how->stored ? 1 + is_sealed : 0);
        }
    }
}

static void transient_writes_never_reach_the_log(fixture *test) {
    enum { PLAYERS = 4000 };
    add_players(test, PLAYERS, 1, NULL);
    fence_durably(test);
    const uint64_t before = stats_of(test).log_bytes;
    add_system(test, (pawl_system){"menace", "Threat", .each = raise_each,
                                   .query = &(pawl_query){.writes = "Threat"}});
    step(test, 1, 1);
    assert_ok(pawl_db_flush(test->db));
    assert_true(stats_of(test).log_bytes - before < PLAYERS * sizeof(int64_t) / 2);
    assert_int_equal(stored_count_of_amount(test, "Threat", 2), PLAYERS);
    reopen_db(test);
    assert_int_equal(stored_count_of_amount(test, "Threat", 0), PLAYERS);
}

static bool has_no_health(pawl_txn *txn, pawl_entity entity, void *user) {
    (void)user;
    int64_t health = -1;
    return read_amount(txn, entity, "Health", &health) == PAWL_OK && health == 0;
}

static void a_value_that_chose_a_row_is_validated_when_it_is_written(fixture *test) {
    const pawl_filter filter = {"Health.amount", PAWL_EQ, pawl_int(0)};
    const pawl_query queries[] = {{.with = "Wallet", .predicate = has_no_health},
                                  {.filters = &filter, .filter_count = 1},
                                  {.filters = &filter, .filter_count = 1, .no_index = true}};
    for (size_t i = 0; i < PAWL_COUNT(queries); i++) {
        name_variant(test, "query %zu", i);
        pawl_entity player = add_player(test, 0);
        pawl_txn *txn = begin(test);
        assert_int_equal(collect(txn, queries[i], &player, 1), 1);
        store_in_place(test, player, "Health", 5);
        assert_ok(write_amount(txn, player, "Health", 1));
        assert_status(PAWL_CONFLICT, pawl_txn_commit(txn, NULL));
        assert_int_equal(stored_amount(test, player, "Health"), 5);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(reads_see_what_the_mode_promises),
        TEST(rollback_undoes_staged_writes_only),
        TEST(no_mode_loses_an_update_silently),
        TEST(enable_disable_and_destroy_are_transactional_in_every_mode),
        TEST(an_in_place_change_to_a_value_that_was_read_is_a_conflict),
        TEST(a_scanned_value_that_changes_is_a_conflict_whichever_row_is_written),
        TEST(a_crash_keeps_what_the_mode_promises),
        TEST(transient_writes_never_reach_the_log),
        TEST(a_value_that_chose_a_row_is_validated_when_it_is_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
