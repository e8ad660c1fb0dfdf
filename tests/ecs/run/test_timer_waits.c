/* Timers that are due and wait: those that a handler has set, and those that have failed. */
#include "support/crash.h"
#include "support/ticks.h"

#include <string.h>

enum { MAX_FIRINGS = 32 };

typedef struct timer_kind {
    const char *archetype;
    const char *component;
    const char *expiry;
    const char *period;
} timer_kind;

static const timer_kind kinds[] = {{"Alarm", "Timer", "Timer.expiry", "Timer.period"},
                                   {"Spell", "Cooldown", "Cooldown.expiry", "Cooldown.period"}};

/* Shared between the lives of a world. */
typedef struct diary {
    fixture *test;
    const timer_kind *kind;
    pawl_status (*deed)(pawl_context *context, const pawl_firing *firing);
    const timer_kind *target; /* of the timers that a handler sets */
    pawl_entity other;
    bool is_aside;
    bool is_doomed;
    uint64_t until_ticks;
    size_t count;
    uint64_t ticks[MAX_FIRINGS];
    uint32_t warnings;
} diary;

static diary *notes;

static pawl_status handle(pawl_context *context, const pawl_firing *firing) {
    EXPECT(notes->count < MAX_FIRINGS);
    notes->ticks[notes->count++] = context->tick;
    return notes->deed(context, firing);
}

static pawl_status die_if_doomed(pawl_context *context) {
    (void)context;
    if (notes->is_doomed) {
        PAWL_TRY(pawl_db_flush(notes->test->db));
        crash_now();
    }
    return PAWL_OK;
}

/* The system of the kind under test comes first. */
static void live(fixture *test) {
    start_runtime(test, (pawl_runtime_options){0});
    for (size_t i = 0; i < 2; i++) {
        const timer_kind *kind = &kinds[((size_t)(notes->kind - kinds) + i) % 2];
        add_system(test, (pawl_system){kind->component, .fire = handle,
                                       .timers = &(pawl_timers){kind->expiry, kind->period,
                                                                .clock = PAWL_TICK_NUMBER}});
        if (i == 0) {
            add_system(test, (pawl_system){"die", .run = die_if_doomed});
        }
    }
    assert_ok(pawl_runtime_run(test->runtime, &(pawl_loop){notes->until_ticks, .flat_out = true}));
    assert_ok(pawl_db_flush(test->db));
}

static void live_until(fixture *test, uint64_t ticks) {
    notes->until_ticks = ticks;
    live(test);
}

static void count_warning(void *user, pawl_severity severity, const char *message) {
    (void)user;
    notes->warnings += severity == PAWL_WARNING && strstr(message, "out of luck") != NULL;
}

static pawl_status spawn_timer(pawl_txn *txn, const timer_kind *kind, Timer timer,
                               pawl_entity *id) {
    return PAWL_SPAWN(txn, kind->archetype, id, {kind->component, &timer, sizeof timer});
}

static pawl_entity schedule(const fixture *test, const timer_kind *kind, Timer timer) {
    pawl_entity id;
    pawl_txn *txn = begin(test);
    assert_ok(spawn_timer(txn, kind, timer, &id));
    commit(txn);
    return id;
}

static pawl_entity new_world(fixture *test, const timer_kind *kind, Timer timer,
                             pawl_status (*deed)(pawl_context *, const pawl_firing *)) {
    notes = test->shared != NULL ? test->shared : share_memory(test, sizeof *notes);
    *notes = (diary){.test = test, .kind = kind, .deed = deed};
    name_variant(test, "%s", kind->component);
    erase_db(test);
    test->options.on_log = count_warning;
    open_db(test);
    return schedule(test, kind, timer);
}

static void assert_ticks(const uint64_t *ticks, size_t count) {
    assert_int_equal(notes->count, count);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(notes->ticks[i], ticks[i]);
    }
}

static pawl_status write_timer(pawl_txn *txn, pawl_entity id, const timer_kind *kind, Timer timer) {
    return pawl_txn_write(txn, id, kind->component, &timer, sizeof timer);
}

static pawl_status keep_twice(pawl_context *context, const pawl_firing *firing) {
    pawl_txn *txn = pawl_context_txn(context);
    Timer timer;
    PAWL_TRY(pawl_txn_read(txn, firing->timer, notes->kind->component, &timer, sizeof timer));
    return notes->count <= 2 ? write_timer(txn, firing->timer, notes->kind, timer) : PAWL_OK;
}

static void the_same_expiry_is_obeyed_unless_the_timer_repeats(fixture *test) {
    for (size_t i = 0; i < 2; i++) {
        const pawl_entity once = new_world(test, &kinds[i], (Timer){1, 0}, keep_twice);
        live_until(test, 8);
        assert_ticks((const uint64_t[]){1, 2, 3}, 3);
        assert_false(is_alive(test, once));
        new_world(test, &kinds[i], (Timer){1, 5}, keep_twice);
        live_until(test, 12);
        assert_ticks((const uint64_t[]){1, 6, 11}, 3);
    }
}

static pawl_status slow_down(pawl_context *context, const pawl_firing *firing) {
    return write_timer(pawl_context_txn(context), firing->timer, notes->kind,
                       (Timer){firing->due, (int64_t)notes->count + 1});
}

static void a_repeating_timer_goes_on_when_only_its_period_is_changed(fixture *test) {
    for (size_t i = 0; i < 2; i++) {
        new_world(test, &kinds[i], (Timer){1, 1}, slow_down);
        live_until(test, 11);
        assert_ticks((const uint64_t[]){1, 3, 6, 10}, 4);
    }
}

/* The first firing spawns a timer that is due, and makes another due. */
static pawl_status set_two(pawl_context *context, const pawl_firing *firing) {
    (void)firing;
    pawl_txn *txn = pawl_context_txn(context);
    if (notes->count > 1) {
        return PAWL_OK;
    }
    if (notes->is_aside) {
        PAWL_TRY(pawl_context_begin_side(context, NULL, &txn));
    }
    PAWL_TRY(spawn_timer(txn, notes->target, (Timer){0, 0}, NULL));
    PAWL_TRY(write_timer(txn, notes->other, notes->target, (Timer){0, 0}));
    return notes->is_aside ? pawl_txn_commit(txn, NULL) : PAWL_OK;
}

static void a_timer_that_a_handler_sets_waits_for_the_next_tick(fixture *test) {
    for (unsigned variant = 0; variant < 16; variant++) {
        new_world(test, &kinds[variant & 1], (Timer){-1, 0}, set_two);
        name_variant(test, "variant %u", variant);
        notes->target = &kinds[variant >> 1 & 1];
        notes->other = schedule(test, notes->target, (Timer){100, 0});
        notes->is_aside = (variant & 4) != 0;
        if ((variant & 8) != 0) {
            notes->is_doomed = true;
            notes->until_ticks = 1;
            crash_after(test, live);
            notes->is_doomed = false;
            open_db(test);
        }
        live_until(test, 4);
        assert_ticks((const uint64_t[]){0, 1, 1}, 3);
    }
}

static pawl_status jam(pawl_context *context, const pawl_firing *firing) {
    (void)firing;
    return always_fail(context);
}

static void a_failing_timer_backs_off_alike_across_restarts(fixture *test) {
    static const uint64_t expected[] = {0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 1023, 2047, 3071};
    static const uint64_t stops[] = {1, 2, 3, 7, 9, 64, 1023, 1500};
    for (size_t variant = 0; variant < 3; variant++) {
        new_world(test, &kinds[variant % 2], (Timer){0, 0}, jam);
        for (size_t i = 0; variant > 0 && i < PAWL_COUNT(stops); i++) {
            notes->until_ticks = stops[i];
            if (variant == 1) {
                live(test);
                close_db(test);
            } else {
                crash_after(test, live);
            }
            open_db(test);
        }
        live_until(test, 3100);
        assert_ticks(expected, PAWL_COUNT(expected));
        assert_int_equal(notes->warnings, PAWL_COUNT(expected));
        assert_int_equal(stats_of(test).timer_failures, variant == 0 ? PAWL_COUNT(expected) : 2);
    }
}

static void another_expiry_ends_the_back_off(fixture *test) {
    const pawl_entity timer = new_world(test, kinds, (Timer){0, 0}, jam);
    live_until(test, 9);
    pawl_txn *txn = begin(test);
    assert_ok(write_timer(txn, timer, kinds, (Timer){1, 0}));
    commit(txn);
    live_until(test, 13);
    assert_ticks((const uint64_t[]){0, 1, 3, 7, 9, 10, 12}, 7);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(the_same_expiry_is_obeyed_unless_the_timer_repeats),
        TEST_UNOPENED(a_repeating_timer_goes_on_when_only_its_period_is_changed),
        TEST_UNOPENED(a_timer_that_a_handler_sets_waits_for_the_next_tick),
        TEST_UNOPENED(a_failing_timer_backs_off_alike_across_restarts),
        TEST_UNOPENED(another_expiry_ends_the_back_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
