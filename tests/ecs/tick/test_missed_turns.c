/* A system that fails, or is skipped for another's failure, loses neither time nor changes. */
#include "support/crash.h"
#include "support/land.h"

#include <math.h>

enum { HERD = 120, TICKS = 90, STEP_MS = 10 };

/* Shared between the lives of a world. */
typedef struct pasture {
    bool fails[2][TICKS]; /* for the system before, and for the one that ages the herd */
    uint32_t amortize;
    uint32_t divisor;
    uint64_t until_ticks;
} pasture;

static pawl_status go_before(pawl_context *context) {
    return ((pasture *)context->user)->fails[0][context->tick] ? always_fail(context) : PAWL_OK;
}

/* An age's number is the tick up to which it was stepped. */
static pawl_status age_or_fail(pawl_context *context, pawl_run *run) {
    Age *ages = PAWL_COLUMN_MUT(run, Age);
    for (uint32_t i = 0; i < run->count; i++) {
        ages[i].seconds += context->dt;
        ages[i].number = (int64_t)context->tick;
    }
    return ((pasture *)context->user)->fails[1][context->tick] ? always_fail(context) : PAWL_OK;
}

static void expect_bad_luck(void *user, const pawl_failure *failure) {
    (void)user;
    assert_int_equal(failure->status, PAWL_ABORTED);
}

static void live(fixture *test) {
    pasture *field = test->shared;
    start_runtime(test, (pawl_runtime_options){.on_failure = expect_bad_luck});
    add_system(test, (pawl_system){"before", field, .run = go_before});
    add_system(test, (pawl_system){"age", field, .each = age_or_fail, .after = "before",
                                   .query = &(pawl_query){.archetype = "Monster", .writes = "Age"},
                                   .amortize = field->amortize, .divisor = field->divisor});
    step(test, field->until_ticks - stats_of(test).ticks, STEP_MS * OS_MILLISECOND_NS);
    assert_ok(pawl_db_flush(test->db));
}

static uint64_t play(fixture *test, dice random, bool restarts) {
    pasture *field = test->shared;
    pawl_entity herd[HERD];
    test->random = random;
    open_land(test, PLAIN_LAND);
    const pawl_entity maps[] = {add_map(test, plain_realm(1, true)),
                                add_map(test, plain_realm(3, false))};
    strew_monsters(test, maps, 2, HERD, herd);
    for (field->until_ticks = 0;
         restarts && (field->until_ticks += 1 + dice_below(&test->random, 20)) < TICKS;) {
        if (dice_one_in(&test->random, 2)) {
            crash_after(test, live);
        } else {
            live(test);
            close_db(test);
        }
        open_db(test);
    }
    field->until_ticks = TICKS;
    live(test);
    for (size_t i = 0; i < HERD; i++) {
        const Age age = age_of(test, herd[i]);
        assert_true(age.number > 0);
        assert_true(fabs(age.seconds - (double)age.number * STEP_MS / 1000) < 1e-4);
    }
    const uint64_t hash = hash_of(test);
    erase_db(test);
    return hash;
}

static void a_missed_turn_gets_its_time_back_alike_across_restarts(fixture *test) {
    pasture *field = share_memory(test, sizeof *field);
    for (uint32_t variant = 0; variant < 6; variant++) {
        *field = (pasture){.amortize = variant % 3 * 2, .divisor = variant / 3 + 1};
        name_variant(test, "amortize %u, divisor %u", field->amortize, field->divisor);
        for (size_t tick = 0; tick < TICKS; tick++) {
            field->fails[0][tick] = dice_one_in(&test->random, 7);
            field->fails[1][tick] = dice_one_in(&test->random, 7);
        }
        const dice random = test->random;
        const uint64_t hash = play(test, random, false);
        assert_int_equal(play(test, random, true), hash);
    }
}

typedef struct watcher {
    pawl_entity dead;
    _Atomic uint64_t id_sum;
    bool breaks_link;
} watcher;

static pawl_status watch(pawl_context *context, pawl_run *run) {
    watcher *self = context->user;
    for (uint32_t i = 0; i < run->count; i++) {
        self->id_sum += run->entities[i].id;
    }
    return self->breaks_link ? spawn_item(pawl_context_txn(context), self->dead, NULL) : PAWL_OK;
}

static void a_change_filter_whose_commit_fails_gets_the_same_rows_again(fixture *test) {
    static const char *const components[] = {"Wallet", "Health", "Bank"};
    pawl_entity players[500];
    add_players(test, PAWL_COUNT(players), 0, players);
    watcher self = {.dead = add_player(test, 0)};
    remove_entity(test, self.dead);
    for (size_t i = 0; i < PAWL_COUNT(components); i++) {
        name_variant(test, "%s", components[i]);
        start_runtime(test, (pawl_runtime_options){0});
        add_system(
            test,
            (pawl_system){"watch", &self, .each = watch, .changed = components[i], .spawns = "Item",
                          .query = &(pawl_query){.archetype = "Player", .reads = components[i]}});
        step(test, 1, 1);
        store_amount(test, players[7], components[i], 1);
        store_amount(test, players[300], components[i], 1);
        for (int round = 0; round < 3; round++) {
            self.id_sum = 0;
            self.breaks_link = round < 2;
            assert_status(round < 2 ? PAWL_SYSTEM_FAILED : PAWL_OK,
                          pawl_runtime_step(test->runtime, 1));
            assert_int_equal(self.id_sum, players[7].id + players[300].id);
        }
        step(test, 1, 1);
        assert_int_equal(row_of(test, "watch").skip, PAWL_SKIP_NO_CHANGES);
    }
}

static pawl_status fail_as_told(pawl_context *context) {
    return pawl_fail(*(const pawl_status *)context->user, "as told");
}

static void a_failure_on_bad_data_skips_only_declared_successors(fixture *test) {
    pawl_status statuses[] = {PAWL_DUPLICATE, PAWL_NOT_FOUND, PAWL_DISABLED, PAWL_INVALID};
    for (size_t i = 0; i < PAWL_COUNT(statuses); i++) {
        const bool is_data = statuses[i] != PAWL_INVALID;
        start_runtime(test, (pawl_runtime_options){.workers = 2});
        add_system(test, (pawl_system){"fail", &statuses[i], fail_as_told, .writes = "Mana"});
        add_system(test, (pawl_system){"collides", .run = do_nothing, .writes = "Mana"});
        add_system(test,
                   (pawl_system){"child", .run = do_nothing, .writes = "Bank", .after = "fail"});
        add_system(test, (pawl_system){"grandchild", .run = do_nothing, .writes = "Blob",
                                       .after = "child"});
        add_system(test, (pawl_system){"bystander", .run = do_nothing, .writes = "Bank"});
        assert_status(is_data ? PAWL_OK : PAWL_SYSTEM_FAILED,
                      pawl_runtime_run(test->runtime,
                                       &(pawl_loop){stats_of(test).ticks + 2, .flat_out = true}));
        assert_int_equal(row_of(test, "child").skip, PAWL_SKIP_DEPENDENCY_FAILED);
        assert_int_equal(row_of(test, "grandchild").skip, PAWL_SKIP_DEPENDENCY_FAILED);
        assert_int_equal(row_of(test, "collides").skip == PAWL_RAN, is_data);
        assert_int_equal(row_of(test, "bystander").skip == PAWL_RAN, is_data);
    }
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_missed_turn_gets_its_time_back_alike_across_restarts),
        TEST(a_change_filter_whose_commit_fails_gets_the_same_rows_again),
        TEST(a_failure_on_bad_data_skips_only_declared_successors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
