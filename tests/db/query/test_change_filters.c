/* Systems that get only the entities which were added or written since they last ran. */
#include "support/ticks.h"

#include <stdatomic.h>

enum { PLAYERS = 200 };

typedef struct watcher {
    const char *raises; /* or null */
    bool fails, sleeps;
    _Atomic uint64_t id_sum;
} watcher;

static pawl_status watch(pawl_context *context, pawl_run *run) {
    watcher *self = context->user;
    for (uint32_t i = 0; i < run->count; i++) {
        self->id_sum += run->entities[i].id;
    }
    if (self->raises != NULL) {
        raise_column(run, self->raises);
    }
    return self->fails ? always_fail(context) : PAWL_OK;
}

static bool is_awake(pawl_context *context) {
    return !((watcher *)context->user)->sleeps;
}

static void add_watcher(fixture *test, const char *name, watcher *self, const char *changed,
                        bool parallel) {
    add_system(test, (pawl_system){name, self, .each = watch, .changed = changed,
                                   .query = &(pawl_query){.writes = self->raises},
                                   .parallel = parallel, .should_run = is_awake});
}

static void assert_handed(const fixture *test, uint64_t count) {
    step(test, 1, 1);
    assert_int_equal(row_of(test, "watch").entities, count);
    assert_int_equal(row_of(test, "watch").skip, count > 0 ? PAWL_RAN : PAWL_SKIP_NO_CHANGES);
}

static void assert_handed_only(const fixture *test, watcher *self, pawl_entity entity) {
    self->id_sum = 0;
    assert_handed(test, 1);
    assert_int_equal(self->id_sum, entity.id);
    assert_handed(test, 0);
}

static void a_change_to_one_row_marks_that_row_in_every_mode(fixture *test) {
    static const char *const components[] = {AMOUNT_COMPONENTS};
    pawl_entity players[PLAYERS];
    open_for_slicing(test);
    add_players(test, PLAYERS, 0, players);
    for (size_t i = 0; i < 2 * PAWL_COUNT(components); i++) {
        const char *component = components[i / 2];
        name_variant(test, "%s, %s", component, i % 2 == 1 ? "parallel" : "serial");
        watcher self = {0};
        start_runtime(test, (pawl_runtime_options){.workers = 2});
        add_watcher(test, "watch", &self, component, i % 2 == 1);
        assert_handed(test, PLAYERS);
        store_amount(test, players[3], components[(i / 2 + 1) % PAWL_COUNT(components)], 1);
        assert_handed(test, 0);
        const int64_t amount = 2 + (int64_t)i;
        store_amount(test, players[70], component, amount);
        assert_handed_only(test, &self, players[70]);
        store_in_place(test, players[130], component, amount);
        assert_handed_only(test, &self, players[130]);
        store_amount(test, players[70], component, amount);
        store_in_place(test, players[130], component, amount);
        assert_handed(test, 0);

        pawl_txn *txn = begin(test);
        assert_ok(pawl_txn_disable(txn, players[5], component));
        assert_ok(pawl_txn_destroy(txn, players[6]));
        commit(txn);
        assert_handed(test, 0);
        txn = begin(test);
        assert_ok(pawl_txn_enable(txn, players[5], component));
        commit(txn);
        assert_handed_only(test, &self, players[5]);
        players[6] = add_player(test, 0);
        assert_handed_only(test, &self, players[6]);
    }
}

static void a_system_hears_of_others_writes_and_not_of_its_own(fixture *test) {
    static const char *const components[] = {AMOUNT_COMPONENTS};
    add_players(test, PLAYERS, 0, NULL);
    for (size_t i = 0; i < PAWL_COUNT(components); i++) {
        name_variant(test, "%s", components[i]);
        watcher writer = {.raises = components[i]};
        watcher reader = {0};
        start_runtime(test, (pawl_runtime_options){.workers = 2});
        add_watcher(test, "watch", &reader, components[i], true);
        add_watcher(test, "writer", &writer, components[i], true);
        assert_handed(test, PLAYERS);
        assert_handed(test, PLAYERS);
        assert_int_equal(row_of(test, "writer").skip, PAWL_SKIP_NO_CHANGES);
        assert_handed(test, 0);
    }
}

static void changes_wait_for_a_system_that_is_skipped_or_fails(fixture *test) {
    watcher self = {0};
    const pawl_entity player = add_player(test, 0);
    add_player(test, 0);
    add_watcher(test, "watch", &self, "Mana, Wallet", false);
    assert_handed(test, 2);
    store_amount(test, player, "Wallet", 1);
    self.sleeps = true;
    step(test, 2, 1);
    self = (watcher){.fails = true};
    assert_step_fails(test, "watch", "out of luck");
    self.fails = false;
    assert_handed_only(test, &self, player);
}

static pawl_status queue_a_player(pawl_context *context) {
    const pawl_initial mana = {"Mana", &(int64_t){0}, sizeof(int64_t)};
    *(pawl_entity *)context->user =
        pawl_commands_spawn(pawl_context_commands(context), "Player", &mana, context->tick == 0);
    return PAWL_OK;
}

static void queued_spawns_count_as_added_and_so_does_everything_after_an_open(fixture *test) {
    watcher self = {0};
    pawl_entity queued;
    add_system(test, (pawl_system){"queue", &queued, .run = queue_a_player});
    add_watcher(test, "watch", &self, "Mana", false);
    assert_handed(test, 0);
    assert_handed_only(test, &self, queued);
    reopen_db(test);
    add_watcher(test, "watch", &self, "Mana", false);
    assert_handed(test, 1);
}

static pawl_status write_into_a_conflict(pawl_context *context, pawl_run *run) {
    *(uint64_t *)context->user += run->count;
    if (context->tick > 0) {
        return PAWL_OK;
    }
    pawl_txn *side = NULL;
    PAWL_TRY(write_amount(pawl_context_txn(context), run->entities[0], "Bank", 2));
    PAWL_TRY(pawl_context_begin_side(context, NULL, &side));
    PAWL_TRY(write_amount(side, run->entities[0], "Bank", 3));
    return pawl_txn_commit(side, NULL);
}

static void changes_stay_unseen_when_the_systems_commit_fails(fixture *test) {
    uint64_t seen = 0;
    add_player(test, 1);
    add_system(test, (pawl_system){.name = "audit",
                                   .each = write_into_a_conflict,
                                   .user = &seen,
                                   .query = &(pawl_query){.reads = "Wallet"},
                                   .writes = "Bank",
                                   .changed = "Wallet"});
    assert_status(PAWL_SYSTEM_FAILED, pawl_runtime_step(test->runtime, 1));
    assert_int_equal(row_of(test, "audit").status, PAWL_CONFLICT);
    assert_int_equal(seen, 1);
    step(test, 2, 1);
    assert_int_equal(seen, 2);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_change_to_one_row_marks_that_row_in_every_mode),
        TEST(a_system_hears_of_others_writes_and_not_of_its_own),
        TEST(changes_wait_for_a_system_that_is_skipped_or_fails),
        TEST(queued_spawns_count_as_added_and_so_does_everything_after_an_open),
        TEST(changes_stay_unseen_when_the_systems_commit_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
