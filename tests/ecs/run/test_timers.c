/* Timers, each test with Versioned and with SingleVersion ones. */
#include "support/crash.h"

#define MINUTE_NS (60 * OS_SECOND_NS)

typedef struct timer_kind {
    const char *archetype;
    const char *component;
    const char *expiry;
    const char *period;
} timer_kind;

static const timer_kind kinds[] = {{"Alarm", "Timer", "Timer.expiry", "Timer.period"},
                                   {"Spell", "Cooldown", "Cooldown.expiry", "Cooldown.period"}};

/* Each firing is noted, and pays the player one Wallet and one Health. */
typedef struct journal {
    const timer_kind *kind;
    pawl_entity player;
    pawl_entity special; /* a timer that `quirk` also handles */
    pawl_status (*quirk)(pawl_context *context, const pawl_firing *firing);
    size_t count;
    pawl_firing firings[256];
    uint64_t ticks[256];
} journal;

static pawl_status handle(pawl_context *context, const pawl_firing *firing) {
    journal *notes = context->user;
    PAWL_TRY(add_amount(pawl_context_txn(context), notes->player, "Wallet", 1));
    PAWL_TRY(add_amount(pawl_context_txn(context), notes->player, "Health", 1));
    if (firing->timer.id == notes->special.id) {
        PAWL_TRY(notes->quirk(context, firing));
    }
    EXPECT(notes->count < PAWL_COUNT(notes->firings));
    notes->ticks[notes->count] = context->tick;
    notes->firings[notes->count++] = *firing;
    return PAWL_OK;
}

static const timer_kind *kind_under_test;

static journal *open_journal(fixture *test) {
    name_variant(test, "%s", kind_under_test->component);
    journal *notes = share_memory(test, sizeof *notes);
    notes->kind = kind_under_test;
    notes->player = add_player(test, 0);
    return notes;
}

static void add_timer_system(fixture *test, pawl_timers timers) {
    journal *notes = test->shared;
    timers.expiry = notes->kind->expiry;
    timers.period = notes->kind->period;
    add_system(test, (pawl_system){"timers", notes, .fire = handle, .timers = &timers});
}

static pawl_status spawn_timer(pawl_txn *txn, const journal *notes, Timer timer, pawl_entity *id) {
    return PAWL_SPAWN(txn, notes->kind->archetype, id,
                      {notes->kind->component, &timer, sizeof timer});
}

static pawl_entity schedule(const fixture *test, int64_t expiry, int64_t period) {
    pawl_txn *txn = begin(test);
    pawl_entity timer;
    assert_ok(spawn_timer(txn, test->shared, (Timer){expiry, period}, &timer));
    commit(txn);
    return timer;
}

static int64_t expiry_of(const fixture *test, pawl_entity timer) {
    const journal *notes = test->shared;
    pawl_txn *txn = begin(test);
    Timer value;
    assert_ok(pawl_txn_read(txn, timer, notes->kind->component, &value, sizeof value));
    roll_back(txn);
    return value.expiry;
}

static void assert_paid(const fixture *test, int64_t firings) {
    const journal *notes = test->shared;
    assert_int_equal(stored_amount(test, notes->player, "Wallet"), firings);
    assert_int_equal(stored_amount(test, notes->player, "Health"), firings);
}

#define assert_firing(notes, index, entity, due_at)                   \
    (assert_int_equal((notes)->firings[index].timer.id, (entity).id), \
     assert_int_equal((notes)->firings[index].due, due_at))

static void due_timers_fire_by_deadline_and_then_id(fixture *test) {
    enum { TIMERS = 200 };
    const journal *notes = open_journal(test);
    for (int i = 0; i < TIMERS; i++) {
        schedule(test, (int64_t)dice_below(&test->random, 40) - 9, 0);
    }
    const pawl_entity later = schedule(test, 31, 0);
    remove_entity(test, schedule(test, 5, 0));
    pawl_txn *txn = begin(test);
    assert_ok(spawn_timer(txn, notes, (Timer){5, 0}, NULL));
    roll_back(txn);

    add_timer_system(test, (pawl_timers){0});
    step(test, 4, 10);
    assert_int_equal(notes->count, TIMERS);
    for (size_t i = 0; i < TIMERS; i++) {
        const pawl_firing *firing = &notes->firings[i];
        assert_int_equal(notes->ticks[i], (firing->due + 9) / 10);
        assert_true(i == 0 || firing[-1].due < firing->due ||
                    (firing[-1].due == firing->due && firing[-1].timer.id < firing->timer.id));
    }
    assert_paid(test, TIMERS);
    assert_int_equal(stored_count(test, notes->kind->archetype), 1);
    assert_int_equal(expiry_of(test, later), 31);
}

static void the_tick_clock_ignores_game_time(fixture *test) {
    const journal *notes = open_journal(test);
    schedule(test, 2, 3);
    add_timer_system(test, (pawl_timers){.clock = PAWL_TICK_NUMBER});
    step(test, 4, 1000);
    reopen_db(test);
    add_timer_system(test, (pawl_timers){.clock = PAWL_TICK_NUMBER});
    step(test, 4, 0);
    assert_int_equal(notes->count, 2);
    assert_int_equal(notes->ticks[0], 2);
    assert_int_equal(notes->ticks[1], 5);
}

static int64_t fake_wall_ns;

static int64_t read_fake_wall_clock(const os_table *os) {
    (void)os;
    return fake_wall_ns;
}

static void pass_minutes(const fixture *test, int minutes) {
    for (int i = 0; i < minutes; i += 5) {
        fake_wall_ns += 5 * MINUTE_NS;
        step(test, 1, 5 * MINUTE_NS);
    }
}

static pawl_clock clock_under_test;

static void run_for_twenty_minutes(fixture *test) {
    add_timer_system(test, (pawl_timers){.clock = clock_under_test});
    step(test, 1, 0);
    pass_minutes(test, 20);
    assert_ok(pawl_db_flush(test->db));
}

/* A timer of one hour, a crash at 20 minutes, and 10 minutes of downtime. */
static void assert_minutes_remain(fixture *test, pawl_clock clock, int minutes) {
    static os_table faked;
    faked = os_linux;
    faked.wall_ns = read_fake_wall_clock;
    test->os = &faked;
    fake_wall_ns = INT64_C(1800000000) * OS_SECOND_NS;
    clock_under_test = clock;
    const journal *notes = open_journal(test);
    schedule(test, (clock == PAWL_WALL_TIME ? fake_wall_ns : 0) + 60 * MINUTE_NS, 0);
    crash_after(test, run_for_twenty_minutes);

    fake_wall_ns += 30 * MINUTE_NS;
    open_db(test);
    add_timer_system(test, (pawl_timers){.clock = clock});
    pass_minutes(test, minutes - 5);
    assert_int_equal(notes->count, 0);
    pass_minutes(test, 5);
    assert_int_equal(notes->count, 1);
}

static void game_time_stands_still_while_the_server_is_down(fixture *test) {
    assert_minutes_remain(test, PAWL_GAME_TIME, 40);
}

static void wall_time_runs_on_while_the_server_is_down(fixture *test) {
    assert_minutes_remain(test, PAWL_WALL_TIME, 30);
}

static void a_repeating_timer_never_drifts_under_uneven_ticks(fixture *test) {
    const journal *notes = open_journal(test);
    const pawl_entity timer = schedule(test, 13, 70);
    add_timer_system(test, (pawl_timers){0});
    step(test, 1, 0);
    for (int tick = 0; tick < 40; tick++) {
        step(test, 1, dice_below(&test->random, 200));
        assert_int_equal(notes->count, (stats_of(test).game_time_ns + 70 - 13) / 70);
    }
    for (size_t i = 0; i < notes->count; i++) {
        assert_firing(notes, i, timer, 13 + 70 * i);
        assert_int_equal(notes->firings[i].skipped, 0);
    }
    assert_paid(test, (int64_t)notes->count);
}

static void catching_up_keeps_the_order_of_deadlines(fixture *test) {
    const journal *notes = open_journal(test);
    const pawl_entity fast = schedule(test, 10, 10);
    const pawl_entity once = schedule(test, 20, 0);
    add_timer_system(test, (pawl_timers){0});
    step(test, 2, 35);
    assert_int_equal(notes->count, 4);
    assert_firing(notes, 0, fast, 10);
    assert_firing(notes, 1, fast, 20);
    assert_firing(notes, 2, once, 20);
    assert_firing(notes, 3, fast, 30);
}

static void skipping_fires_once_for_all_missed_periods(fixture *test) {
    const journal *notes = open_journal(test);
    const pawl_entity timer = schedule(test, 10, 10);
    add_timer_system(test, (pawl_timers){.skip_missed = true});
    step(test, 2, 40);
    assert_int_equal(notes->count, 1);
    assert_firing(notes, 0, timer, 10);
    assert_int_equal(notes->firings[0].skipped, 3);
    assert_int_equal(expiry_of(test, timer), 50);
}

static void extreme_deadlines_and_periods_do_not_overflow(fixture *test) {
    const journal *notes = open_journal(test);
    const pawl_entity ancient = schedule(test, INT64_MIN, 2);
    const pawl_entity endless = schedule(test, 5, INT64_MAX);
    const pawl_entity backwards = schedule(test, 6, -1);
    add_timer_system(test, (pawl_timers){.skip_missed = true});
    step(test, 1, 0);
    assert_int_equal(notes->firings[0].skipped, UINT64_C(1) << 62);
    assert_int_equal(expiry_of(test, ancient), 2);
    remove_entity(test, ancient);
    step(test, 3, 10);
    assert_int_equal(notes->count, 3);
    assert_firing(notes, 1, endless, 5);
    assert_false(is_alive(test, backwards));
}

static void the_cap_leaves_the_rest_for_later_ticks(fixture *test) {
    const journal *notes = open_journal(test);
    for (int i = 0; i < 7; i++) {
        schedule(test, -i, 0);
    }
    add_timer_system(test, (pawl_timers){.max_per_tick = 3});
    step(test, 3, 1);
    assert_int_equal(notes->count, 7);
    for (int i = 0; i < 7; i++) {
        assert_int_equal(notes->firings[i].due, i - 6);
        assert_int_equal(notes->ticks[i], i / 3);
    }
}

static pawl_status fail_for_three_ticks(pawl_context *context, const pawl_firing *firing) {
    (void)firing;
    return context->tick < 3 ? pawl_fail(PAWL_ABORTED, "jammed") : PAWL_OK;
}

static void a_failing_handler_is_rolled_back_and_blocks_no_other(fixture *test) {
    journal *notes = open_journal(test);
    notes->special = schedule(test, -5, 1000);
    notes->quirk = fail_for_three_ticks;
    for (int i = 0; i < 3; i++) {
        schedule(test, 0, 0);
    }
    add_timer_system(test, (pawl_timers){.max_per_tick = 1});
    for (int tick = 0; tick < 2; tick++) {
        assert_status(PAWL_SYSTEM_FAILED, pawl_runtime_step(test->runtime, 1));
        assert_error_mentions("jammed");
        assert_paid(test, 0); /* the failure was the tick's one firing */
        assert_int_equal(expiry_of(test, notes->special), -5);
    }
    step(test, 1, 1); /* it now waits for two ticks */
    assert_paid(test, 1);
    step(test, 3, 1);
    assert_paid(test, 4);
    assert_firing(notes, 1, notes->special, -5);
    assert_int_equal(expiry_of(test, notes->special), 995);
}

/* Snoozes at its first firing, and cancels itself and the timer after it at its second. */
static pawl_status snooze_and_then_cancel(pawl_context *context, const pawl_firing *firing) {
    const journal *notes = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    if (firing->due == 0) {
        return pawl_txn_write(txn, firing->timer, notes->kind->component, &(Timer){15, 1},
                              sizeof(Timer));
    }
    pawl_entity next;
    PAWL_TRY(pawl_txn_find(txn, notes->kind->expiry, pawl_int(16), &next));
    PAWL_TRY(pawl_txn_destroy(txn, next));
    return pawl_txn_destroy(txn, firing->timer);
}

static void a_handler_that_reschedules_or_cancels_is_obeyed(fixture *test) {
    journal *notes = open_journal(test);
    notes->special = schedule(test, 0, 0);
    notes->quirk = snooze_and_then_cancel;
    schedule(test, 16, 0);
    add_timer_system(test, (pawl_timers){0});
    step(test, 4, 10);
    assert_int_equal(notes->count, 2);
    assert_firing(notes, 1, notes->special, 15);
    assert_int_equal(stored_count(test, notes->kind->archetype), 0);
}

static void a_timer_system_declares_only_what_its_handler_adds(fixture *test) {
    journal *notes = open_journal(test);
    schedule(test, 0, 0);
    const pawl_entity repeating = schedule(test, 0, 5);
    const pawl_timers timers = {notes->kind->expiry, notes->kind->period,
                                .archetype = notes->kind->archetype};
    add_system(test, (pawl_system){"timers", notes, .fire = handle, .timers = &timers,
                                   .writes = "Wallet, Health"});
    step(test, 1, 1);
    assert_paid(test, 2);
    assert_int_equal(expiry_of(test, repeating), 5);
    assert_int_equal(stored_count(test, notes->kind->archetype), 1);
}

static void bad_timer_systems_are_refused(fixture *test) {
    const timer_kind *kind = kind_under_test;
    const pawl_timers refused[] = {
        {.expiry = NULL},
        {.expiry = "Mana.amount"},
        {.expiry = "Name.text"},
        {.expiry = kind->expiry, .period = "Wallet.amount"},
        {.expiry = kind->expiry, .archetype = "Chest"},
        {.expiry = kind->expiry, .clock = (pawl_clock)7},
    };
    assert_ok(pawl_runtime_create(test->db, NULL, &test->runtime));
    for (size_t i = 0; i <= PAWL_COUNT(refused); i++) {
        name_variant(test, "descriptor %zu", i);
        const pawl_system system = {"timers", .fire = handle,
                                    .timers = i < PAWL_COUNT(refused) ? &refused[i] : NULL};
        assert_status(PAWL_INVALID, pawl_runtime_add(test->runtime, &system));
    }
}

/* Seals the earlier firings of the tick, so that a crash can fall between two of them. */
static pawl_status seal_the_log(pawl_context *context, const pawl_firing *firing) {
    (void)firing;
    pawl_txn *side = NULL;
    PAWL_TRY(pawl_context_begin_side(context, NULL, &side));
    PAWL_TRY(pawl_txn_spawn(side, "Item", NULL, 0, 1, NULL));
    return pawl_txn_commit(side, NULL);
}

static void assert_paid_once_for_each_period(const fixture *test) {
    const journal *notes = test->shared;
    assert_paid(test, expiry_of(test, notes->special) / 10);
}

static void fire_until_killed(fixture *test) {
    journal *notes = test->shared;
    assert_paid_once_for_each_period(test);
    add_timer_system(test, (pawl_timers){0});
    for (;;) {
        notes->count = 0;
        step(test, 1, 25);
    }
}

static void a_firing_commits_once_whenever_the_crash_comes(fixture *test) {
    journal *notes = open_journal(test);
    notes->special = schedule(test, 0, 10);
    notes->quirk = seal_the_log;
    for (int round = 0; round < 15; round++) {
        crash_at(test, fire_until_killed, 10 + dice_below(&test->random, 30));
    }
    open_db(test);
    assert_paid_once_for_each_period(test);
    assert_true(expiry_of(test, notes->special) > 100);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST(due_timers_fire_by_deadline_and_then_id),
        TEST(the_tick_clock_ignores_game_time),
        TEST(game_time_stands_still_while_the_server_is_down),
        TEST(wall_time_runs_on_while_the_server_is_down),
        TEST(a_repeating_timer_never_drifts_under_uneven_ticks),
        TEST(catching_up_keeps_the_order_of_deadlines),
        TEST(skipping_fires_once_for_all_missed_periods),
        TEST(extreme_deadlines_and_periods_do_not_overflow),
        TEST(the_cap_leaves_the_rest_for_later_ticks),
        TEST(a_failing_handler_is_rolled_back_and_blocks_no_other),
        TEST(a_handler_that_reschedules_or_cancels_is_obeyed),
        TEST(a_timer_system_declares_only_what_its_handler_adds),
        TEST(bad_timer_systems_are_refused),
        TEST(a_firing_commits_once_whenever_the_crash_comes),
    };
    int failures = 0;
    for (size_t i = 0; i < PAWL_COUNT(kinds); i++) {
        kind_under_test = &kinds[i];
        failures += cmocka_run_group_tests_name(kinds[i].component, tests, NULL, NULL);
    }
    return failures;
}
