/* Pacing and overload on a fake clock, the hooks, and how fences reach the disk. */
#include "support/crash.h"
#include "support/ticks.h"

#include <string.h>

#define PERIOD_NS (10 * OS_MILLISECOND_NS)

enum { HZ = 100, MAX_TICKS = 400 };

/* A critical system whose ticks from `first` to before `end` each take `cost_ns`. */
typedef struct burden {
    uint64_t first, end;
    int64_t cost_ns;
    int64_t start_ns[MAX_TICKS];
    char loads[16]; /* those that the application was told, as digits */
} burden;

static pawl_status toil(pawl_context *context) {
    burden *self = context->user;
    self->start_ns[context->tick] = pass_time(0);
    pass_time(context->tick >= self->first && context->tick < self->end ? self->cost_ns : 0);
    return PAWL_OK;
}

static void note_load(void *user, pawl_load load) {
    burden *self = user;
    self->loads[strlen(self->loads)] = (char)('0' + load);
}

static void take_on(fixture *test, burden *self) {
    open_on_fake_clock(test, 0);
    start_runtime(test, (pawl_runtime_options){self, .on_load = note_load, .fence_interval = 16,
                                               .profile_ticks = MAX_TICKS});
    add_system(test, (pawl_system){"toil", self, toil, .priority = PAWL_CRITICAL});
}

static void run_loop(const fixture *test, pawl_loop loop) {
    assert_ok(pawl_runtime_run(test->runtime, &loop));
}

static void the_rate_does_not_drift(fixture *test) {
    burden self = {.end = MAX_TICKS, .cost_ns = 3 * OS_MILLISECOND_NS};
    take_on(test, &self);
    run_loop(test, (pawl_loop){.until_ticks = 361});
    assert_int_equal(self.start_ns[360] - self.start_ns[0], 6 * OS_SECOND_NS);
}

static void one_stall_is_made_up_within_bounds_and_is_no_overload(fixture *test) {
    burden self = {.first = 2, .end = 3, .cost_ns = 21 * PERIOD_NS};
    take_on(test, &self);
    run_loop(test,
             (pawl_loop){.until_ticks = 40, .hz = HZ, .max_catch_up = 3, .overload_ticks = 2});
    assert_int_equal(self.start_ns[3], 23 * PERIOD_NS);
    assert_int_equal(self.start_ns[6], 23 * PERIOD_NS);
    assert_int_equal(self.start_ns[7], 24 * PERIOD_NS);
    assert_int_equal(runtime_stats_of(test).ticks_given_up, 17);
    assert_string_equal(self.loads, "");
}

static pawl_status add_up_dt(pawl_context *context) {
    *(int64_t *)context->user += (int64_t)(context->dt * HZ + 0.5F);
    return PAWL_OK;
}

static void overload_throttles_sheds_slows_and_eases_back(fixture *test) {
    burden self = {.end = 40, .cost_ns = PERIOD_NS * 3 / 2};
    int64_t stepped_ticks = 0;
    take_on(test, &self);
    add_system(test, (pawl_system){"elastic", &stepped_ticks, add_up_dt, .priority = PAWL_ELASTIC});
    add_system(test, (pawl_system){"low", .run = do_nothing, .priority = PAWL_LOW});
    add_system(test, (pawl_system){"normal", .run = do_nothing});
    run_loop(test, (pawl_loop){.until_ticks = 150, .hz = HZ, .overload_ticks = 4});
    assert_string_equal(self.loads, "123210");
    assert_int_equal(stepped_ticks, 149);
    assert_int_equal(self.start_ns[39] - self.start_ns[38], 2 * PERIOD_NS);

    uint32_t ticks_at[PAWL_LOAD_SLOWED + 1] = {0};
    for (uint64_t tick = 0; tick < 150; tick++) {
        pawl_tick_profile profile;
        pawl_system_profile rows[4];
        assert_ok(pawl_runtime_profile(test->runtime, tick, &profile, rows, 4));
        const bool is_eased = profile.load > PAWL_LOAD_NORMAL;
        assert_int_equal(rows[0].skip, PAWL_RAN);
        assert_int_equal(rows[1].skip, is_eased && tick % 2 == 0 ? PAWL_SKIP_THROTTLED : PAWL_RAN);
        assert_int_equal(rows[2].skip == PAWL_SKIP_SHED, profile.load >= PAWL_LOAD_SHEDDING);
        assert_int_equal(rows[3].skip, PAWL_RAN);
        ticks_at[profile.load]++;
    }
    assert_int_equal(ticks_at[PAWL_LOAD_THROTTLED], 4 + 4 * 4);
}

static int write_slowly(const os_table *os, os_writer *writer, const void *data, size_t size,
                        uint64_t offset, size_t *written) {
    pass_time(*(const int64_t *)os->context);
    return os_linux.write_synced(os, writer, data, size, offset, written);
}

static void count_disk_warning(void *user, pawl_severity severity, const char *message) {
    *(int *)user += severity == PAWL_WARNING && strstr(message, "the disk is slowing") != NULL;
}

/* The log has no thread here, so all of a write's time passes while the tick waits for it. */
static void waiting_for_the_disk_is_no_load_and_gives_a_warning(fixture *test) {
    static os_table os;
    static int64_t write_ns = 3 * PERIOD_NS;
    static int warnings;
    open_on_fake_clock(test, 0);
    add_player(test, 0);
    os = *test->os;
    os.context = &write_ns;
    os.write_synced = write_slowly;
    os.start_thread = NULL;
    test->os = &os;
    test->options.on_log = count_disk_warning;
    test->options.user = &warnings;
    reopen_db(test);
    for (int is_immediate = 0; is_immediate < 2; is_immediate++) {
        burden self = {0};
        const int64_t waited_ns = stats_of(test).tick_disk_wait_ns;
        start_runtime(test,
                      (pawl_runtime_options){&self, .on_load = note_load, .wait_for_fence = true});
        add_system(test,
                   (pawl_system){"rest", "Mana", .each = raise_each,
                                 .query = &(pawl_query){.writes = "Mana"},
                                 .durability = is_immediate ? PAWL_IMMEDIATE : PAWL_DEFERRED});
        run_loop(test, (pawl_loop){stats_of(test).ticks + 40, .hz = HZ, .overload_ticks = 4});
        assert_string_equal(self.loads, "");
        assert_int_equal(warnings, 1 + is_immediate);
        assert_true(stats_of(test).tick_disk_wait_ns >= waited_ns + 40 * write_ns);
    }
}

static void the_application_learns_that_the_load_ends_with_the_loop(fixture *test) {
    burden self = {.end = MAX_TICKS, .cost_ns = 2 * PERIOD_NS};
    take_on(test, &self);
    run_loop(test,
             (pawl_loop){.until_ticks = 30, .hz = HZ, .overload_ticks = 2, .never_shed = true});
    assert_string_equal(self.loads, "");
    run_loop(test, (pawl_loop){.until_ticks = 60, .hz = HZ, .overload_ticks = 2});
    assert_string_equal(self.loads, "1230");
    assert_int_equal(runtime_stats_of(test).load, PAWL_LOAD_NORMAL);
}

static pawl_status stop_from_a_chunk(pawl_context *context) {
    if (context->tick == 2 && context->chunk == 3) {
        pawl_runtime_stop(context->user);
    }
    return PAWL_OK;
}

static void a_stop_from_a_worker_finishes_the_tick(fixture *test) {
    const pawl_entity player = add_player(test, 0);
    start_runtime(test, (pawl_runtime_options){.workers = 8});
    add_system(test, (pawl_system){"stop", test->runtime, stop_from_a_chunk, .chunks = 8});
    add_system(test, (pawl_system){"rest", "Mana", .each = raise_each, .parallel = true,
                                   .query = &(pawl_query){.writes = "Mana"}});
    run_loop(test, (pawl_loop){.flat_out = true});
    reopen_db(test);
    assert_int_equal(recovery_of(test).ticks_fenced, 3);
    assert_int_equal(stored_amount(test, player, "Mana"), 3);
}

typedef struct hooks {
    char calls[8];
    bool fails;
} hooks;

static pawl_status check_hook(pawl_context *context, char letter) {
    hooks *self = context->user;
    pawl_commands *commands = pawl_context_commands(context);
    pawl_writer *writer = NULL;
    self->calls[strlen(self->calls)] = letter;
    EXPECT(context->worker == -1 && commands == NULL && pawl_commands_pending(commands) == 0);
    EXPECT(pawl_commands_spawn(commands, "Player", NULL, 0).id == 0);
    EXPECT(PAWL_WRITER(context, NULL, int, &writer) == PAWL_MISUSE);
    PAWL_TRY(spawn_player(pawl_context_txn(context), 0, NULL));
    return self->fails ? always_fail(context) : PAWL_OK;
}

static pawl_status greet(pawl_context *context, bool world_is_new) {
    return check_hook(context, world_is_new ? 'n' : 'o');
}

static pawl_status take_leave(pawl_context *context) {
    return check_hook(context, 's');
}

static void hooks_run_once_for_each_open(fixture *test) {
    hooks self = {.fails = true};
    const pawl_runtime_options options = {&self, 2, .on_first_tick = greet,
                                          .on_shutdown = take_leave};
    start_runtime(test, options);
    assert_status(PAWL_SYSTEM_FAILED, pawl_runtime_step(test->runtime, 1));
    assert_error_mentions("out of luck");
    self.fails = false;
    for (int open = 0; open < 2; open++) {
        step(test, 2, 1);
        reopen_db(test);
        start_runtime(test, options);
    }
    close_db(test);
    assert_string_equal(self.calls, "nnsos");
    open_db(test);
    assert_int_equal(stats_of(test).ticks, 4);
    assert_int_equal(stored_count(test, "Player"), 4);
}

static pawl_status greet_and_die(pawl_context *context, bool world_is_new) {
    pawl_txn *side = NULL;
    PAWL_TRY(greet(context, world_is_new));
    PAWL_TRY(pawl_context_begin_side(context, NULL, &side));
    PAWL_TRY(pawl_txn_spawn(side, "Chest", NULL, 0, 1, NULL));
    PAWL_TRY(pawl_txn_commit(side, NULL));
    crash_now();
}

static void die_in_the_hook(fixture *test) {
    start_runtime(test, (pawl_runtime_options){test->shared, .on_first_tick = greet_and_die});
    step(test, 1, 1);
}

static pawl_status flush_and_die(pawl_context *context) {
    PAWL_TRY(pawl_db_flush(context->user));
    crash_now();
}

static void die_after_the_hook(fixture *test) {
    start_runtime(test, (pawl_runtime_options){test->shared, .on_first_tick = greet});
    add_system(test, (pawl_system){"die", test->db, .run = flush_and_die});
    step(test, 1, 1);
}

static void a_world_is_new_until_its_hook_has_committed_or_a_tick_has_run(fixture *test) {
    hooks *self = share_memory(test, sizeof *self);
    const pawl_runtime_options options = {self, .on_first_tick = greet};
    add_player(test, 0);
    reopen_db(test);
    self->fails = true;
    start_runtime(test, options);
    assert_status(PAWL_SYSTEM_FAILED, pawl_runtime_step(test->runtime, 1));
    self->fails = false;
    crash_after(test, die_in_the_hook);
    crash_after(test, die_after_the_hook);
    open_db(test);
    start_runtime(test, options);
    step(test, 1, 1);
    assert_string_equal(self->calls, "nnno");
    assert_int_equal(stored_count(test, "Player"), 3);

    erase_db(test);
    open_db(test);
    start_runtime(test, (pawl_runtime_options){0});
    step(test, 1, 1);
    reopen_db(test);
    start_runtime(test, options);
    step(test, 1, 1);
    assert_string_equal(self->calls, "nnnoo");
}

static void a_step_leaves_no_more_fences_in_flight_than_it_may(fixture *test) {
    add_player(test, 0);
    for (uint32_t allowed = 0; allowed < 3; allowed++) {
        start_runtime(test, (pawl_runtime_options){.fences_in_flight = allowed,
                                                   .wait_for_fence = allowed == 0});
        add_system(test, (pawl_system){"rest", "Mana", .each = raise_each,
                                       .query = &(pawl_query){.writes = "Mana"}});
        for (int i = 0; i < 10; i++) {
            step(test, 1, 1);
            const pawl_db_stats stats = stats_of(test);
            assert_in_range(stats.ticks - stats.durable_ticks, 0, allowed);
        }
    }
}

static void rest_for_ten_ticks(fixture *test) {
    start_runtime(test, (pawl_runtime_options){.fence_interval = 4, .wait_for_fence = true});
    add_system(test, (pawl_system){"rest", "Mana", .each = raise_each,
                                   .query = &(pawl_query){.writes = "Mana"}});
    step(test, 10, 1);
}

static void a_crash_goes_back_to_the_last_logged_fence_and_a_close_does_not(fixture *test) {
    const pawl_entity player = add_player(test, 0);
    crash_after(test, rest_for_ten_ticks);
    open_db(test);
    assert_int_equal(recovery_of(test).ticks_begun, 8);
    assert_int_equal(stored_amount(test, player, "Mana"), 8);
    rest_for_ten_ticks(test);
    reopen_db(test);
    assert_int_equal(recovery_of(test).ticks_fenced, 18);
    assert_int_equal(stored_amount(test, player, "Mana"), 18);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(the_rate_does_not_drift),
        TEST_UNOPENED(one_stall_is_made_up_within_bounds_and_is_no_overload),
        TEST_UNOPENED(overload_throttles_sheds_slows_and_eases_back),
        TEST_UNOPENED(waiting_for_the_disk_is_no_load_and_gives_a_warning),
        TEST_UNOPENED(the_application_learns_that_the_load_ends_with_the_loop),
        TEST(a_stop_from_a_worker_finishes_the_tick),
        TEST(hooks_run_once_for_each_open),
        TEST(a_world_is_new_until_its_hook_has_committed_or_a_tick_has_run),
        TEST(a_step_leaves_no_more_fences_in_flight_than_it_may),
        TEST(a_crash_goes_back_to_the_last_logged_fence_and_a_close_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
