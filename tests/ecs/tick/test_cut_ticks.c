/* Ticks that a crash cuts short after a seal, and their finish by the next first step. */
#include "support/crash.h"
#include "support/ticks.h"

enum { CUT = 2, MAX_TICKS = 8, ACTORS = 4, TIMERS = 6 };

#define DELTA_NS OS_SECOND_NS

/* A system that adds one to a component of the player in each run. */
typedef struct actor {
    struct stage *stage;
    const char *component;
    pawl_status (*extra)(pawl_context *context); /* called after that */
    uint32_t runs[MAX_TICKS];                    /* in this life, by tick */
    pawl_context seen[MAX_TICKS];
    uint64_t events;
} actor;

/* Shared between the lives of a world. */
typedef struct stage {
    fixture *test;
    void (*add_systems)(fixture *test);
    pawl_runtime_options options;
    bool transient_queue;
    pawl_queue *queue;
    pawl_entity player;
    bool is_doomed;
    actor actors[ACTORS];
    uint32_t failures;
    uint32_t hooks;
    uint32_t firings;
} stage;

static pawl_status act(pawl_context *context) {
    actor *self = context->user;
    self->runs[context->tick]++;
    self->seen[context->tick] = *context;
    PAWL_TRY(add_amount(pawl_context_txn(context), self->stage->player, self->component, 1));
    return self->extra != NULL ? self->extra(context) : PAWL_OK;
}

static void add_actor(fixture *test, int number, const char *component,
                      pawl_status (*extra)(pawl_context *), pawl_system system) {
    static const char *const names[ACTORS] = {"first", "second", "third", "fourth"};
    stage *shared = test->shared;
    shared->actors[number] = (actor){.stage = shared, .component = component, .extra = extra};
    system.name = names[number];
    system.user = &shared->actors[number];
    system.run = act;
    system.writes = component;
    system.after = number > 0 && system.track == NULL ? names[number - 1] : NULL;
    add_system(test, system);
}

static stage *stage_of(const pawl_context *context) {
    return ((actor *)context->user)->stage;
}

static void seal_and_die(const stage *shared) {
    assert_ok(pawl_db_flush(shared->test->db));
    crash_now();
}

static pawl_status cut_here(pawl_context *context) {
    if (stage_of(context)->is_doomed && context->tick == CUT) {
        seal_and_die(stage_of(context));
    }
    return PAWL_OK;
}

static void count_failure(void *user, const pawl_failure *failure) {
    assert_int_equal(failure->tick, CUT);
    ((stage *)user)->failures++;
}

static void start(fixture *test) {
    stage *shared = test->shared;
    shared->test = test;
    shared->options.user = shared;
    shared->options.tracks = "early, late";
    shared->failures = shared->hooks = shared->firings = 0;
    start_runtime(test, shared->options);
    shared->queue = add_queue(test, (pawl_queue_options){"news", "uint64_t", sizeof(uint64_t), 0,
                                                         shared->transient_queue});
    shared->add_systems(test);
}

static void play_until_cut(fixture *test) {
    ((stage *)test->shared)->is_doomed = true;
    start(test);
    step(test, CUT + 1, DELTA_NS);
    fail_msg("the tick was not cut");
}

static stage *set_stage(fixture *test, void (*add_systems)(fixture *)) {
    stage *shared = test->shared != NULL ? test->shared : share_memory(test, sizeof *shared);
    erase_db(test);
    open_db(test);
    *shared = (stage){.add_systems = add_systems, .player = add_player(test, 0)};
    return shared;
}

static void cut_and_reopen(fixture *test) {
    crash_after(test, play_until_cut);
    ((stage *)test->shared)->is_doomed = false;
    open_db(test);
}

static int64_t amount(const fixture *test, const char *component) {
    return stored_amount(test, ((stage *)test->shared)->player, component);
}

static pawl_skip skip_in_finish(const fixture *test, size_t number) {
    pawl_tick_profile tick;
    pawl_system_profile rows[ACTORS];
    assert_ok(pawl_runtime_profile(test->runtime, CUT, &tick, rows, ACTORS));
    return rows[number].skip;
}

static void add_three(fixture *test) {
    add_actor(test, 0, "Mana", NULL, (pawl_system){0});
    add_actor(test, 1, "Health", cut_here, (pawl_system){0});
    add_actor(test, 2, "Wallet", NULL, (pawl_system){0});
}

static void the_first_step_finishes_the_cut_tick_and_runs_its_own(fixture *test) {
    FOR_EACH_WORKER_COUNT (workers) {
        stage *shared = set_stage(test, add_three);
        shared->options.workers = workers;
        cut_and_reopen(test);
        const pawl_context cut = shared->actors[1].seen[CUT];
        assert_int_equal(amount(test, "Mana"), CUT + 1);
        assert_int_equal(amount(test, "Health"), CUT);

        start(test);
        step(test, 1, 3 * DELTA_NS);
        assert_int_equal(runtime_stats_of(test).ticks, CUT + 2);
        assert_int_equal(amount(test, "Mana"), CUT + 2);
        assert_int_equal(amount(test, "Health"), CUT + 2);
        assert_int_equal(amount(test, "Wallet"), CUT + 2);
        assert_int_equal(skip_in_finish(test, 0), PAWL_SKIP_CUT);
        const pawl_context *finish = &shared->actors[2].seen[CUT];
        assert_int_equal(finish->delta_ns, DELTA_NS);
        assert_int_equal(finish->time_ns, cut.time_ns);
        assert_int_equal(finish->wall_ns, cut.wall_ns);
        assert_true(finish->dt == 1);
        assert_true(shared->actors[0].seen[CUT + 1].dt == 3);
    }
}

static void the_tick_stays_cut_through_closes_and_further_crashes(fixture *test) {
    set_stage(test, add_three);
    cut_and_reopen(test);
    start(test);
    assert_ok(pawl_runtime_build(test->runtime));
    assert_ok(pawl_db_checkpoint(test->db));
    reopen_db(test);
    cut_and_reopen(test);
    start(test);
    assert_ok(
        pawl_runtime_run(test->runtime, &(pawl_loop){.until_ticks = CUT + 1, .flat_out = true}));
    assert_int_equal(runtime_stats_of(test).ticks, CUT + 1);
    assert_int_equal(amount(test, "Mana"), CUT + 1);
    assert_int_equal(amount(test, "Health"), CUT + 1);
    assert_int_equal(amount(test, "Wallet"), CUT + 1);
}

static void a_new_system_has_no_part_in_the_finish(fixture *test) {
    const stage *shared = set_stage(test, add_three);
    cut_and_reopen(test);
    start(test);
    add_actor(test, 3, "Bank", NULL, (pawl_system){0});
    step(test, 1, DELTA_NS);
    assert_int_equal(shared->actors[3].runs[CUT], 0);
    assert_int_equal(amount(test, "Bank"), 1);
    assert_true(shared->actors[3].seen[CUT + 1].dt == 1);
}

static void add_divisors(fixture *test) {
    add_actor(test, 0, "Mana", NULL, (pawl_system){.divisor = CUT});
    add_actor(test, 1, "Health", cut_here, (pawl_system){.divisor = CUT});
}

static void a_divisor_pays_for_no_time_twice(fixture *test) {
    const stage *shared = set_stage(test, add_divisors);
    cut_and_reopen(test);
    start(test);
    step(test, CUT, DELTA_NS);
    assert_int_equal(shared->actors[0].runs[CUT], 0);
    assert_true(shared->actors[0].seen[CUT + CUT].dt == CUT);
    assert_true(shared->actors[1].seen[CUT].dt == CUT);
    assert_true(shared->actors[1].seen[CUT + CUT].dt == CUT);
}

static pawl_status fail_in_cut_tick(pawl_context *context) {
    return context->tick == CUT ? always_fail(context) : PAWL_OK;
}

static void add_failure(fixture *test) {
    add_actor(test, 0, "Mana", fail_in_cut_tick, (pawl_system){0});
    add_actor(test, 1, "Wallet", NULL, (pawl_system){0});
    add_actor(test, 2, "Health", cut_here, (pawl_system){.track = "late"});
}

static void a_failure_before_the_cut_stands(fixture *test) {
    const stage *shared = set_stage(test, add_failure);
    cut_and_reopen(test);
    start(test);
    add_actor(test, 3, "Bank", NULL, (pawl_system){.track = "late"});
    step(test, 1, DELTA_NS);
    assert_int_equal(amount(test, "Mana"), CUT + 1);
    assert_int_equal(amount(test, "Wallet"), CUT + 1);
    assert_int_equal(amount(test, "Health"), CUT + 2);
    assert_true(shared->actors[0].seen[CUT + 1].dt == 2);
    assert_true(shared->actors[1].seen[CUT + 1].dt == 2);
}

static pawl_status commit_aside_and_die(pawl_context *context) {
    pawl_txn *side = NULL;
    PAWL_TRY(pawl_context_begin_side(context, NULL, &side));
    PAWL_TRY(pawl_txn_spawn(side, "Chest", NULL, 0, 1, NULL));
    PAWL_TRY(pawl_txn_commit(side, NULL));
    return cut_here(context);
}

static void add_side_committer(fixture *test) {
    add_actor(test, 0, "Mana", commit_aside_and_die, (pawl_system){.spawns = "Chest"});
    add_actor(test, 1, "Wallet", NULL, (pawl_system){0});
}

static void a_system_whose_side_transaction_survived_counts_as_failed(fixture *test) {
    stage *shared = set_stage(test, add_side_committer);
    shared->options = (pawl_runtime_options){.on_failure = count_failure, .strict = true};
    cut_and_reopen(test);
    start(test);
    step(test, 1, DELTA_NS);
    assert_int_equal(shared->failures, 1);
    assert_int_equal(stored_count(test, "Chest"), CUT + 2);
    assert_int_equal(amount(test, "Mana"), CUT + 1);
    assert_int_equal(amount(test, "Wallet"), CUT + 2);
    assert_true(shared->actors[0].seen[CUT + 1].dt == 1);
}

static pawl_status emit(pawl_context *context) {
    pawl_writer *writer = NULL;
    PAWL_TRY(PAWL_WRITER(context, stage_of(context)->queue, uint64_t, &writer));
    PAWL_PUSH(writer, uint64_t, &context->tick);
    return PAWL_OK;
}

static pawl_status take(pawl_context *context) {
    uint64_t events[MAX_TICKS];
    size_t count = 0;
    PAWL_TRY(PAWL_DRAIN(context, stage_of(context)->queue, uint64_t, events, MAX_TICKS, &count));
    ((actor *)context->user)->events += count;
    return PAWL_OK;
}

static pawl_status take_and_cut(pawl_context *context) {
    PAWL_TRY(take(context));
    return cut_here(context);
}

static void add_transient_emitter(fixture *test) {
    add_actor(test, 0, "Threat", emit, (pawl_system){.emits = "news"});
    add_actor(test, 1, "Threat", take, (pawl_system){.consumes = "news"});
    add_actor(test, 2, "Mana", take, (pawl_system){.consumes = "news"});
    add_actor(test, 3, "Wallet", take_and_cut, (pawl_system){.consumes = "news"});
}

static void a_system_that_changes_nothing_stored_runs_again(fixture *test) {
    for (int transient = 0; transient < 2; transient++) {
        name_variant(test, "transient queue: %d", transient);
        stage *shared = set_stage(test, add_transient_emitter);
        shared->transient_queue = transient;
        cut_and_reopen(test);
        start(test);
        step(test, 1, DELTA_NS);
        assert_int_equal(amount(test, "Threat"), 4);
        assert_int_equal(shared->actors[1].events, 2);
        assert_int_equal(shared->actors[2].events, 1);
        assert_int_equal(shared->actors[3].events, 2);
    }
}

static pawl_status queue_chest(pawl_context *context) {
    return pawl_commands_spawn(pawl_context_commands(context), "Chest", NULL, 0).id != 0
               ? PAWL_OK
               : PAWL_INVALID;
}

static void add_spawner(fixture *test) {
    add_actor(test, 0, "Mana", queue_chest, (pawl_system){.spawns = "Chest"});
    add_actor(test, 1, "Health", cut_here, (pawl_system){0});
}

static pawl_status pay_on_start(pawl_context *context, bool world_is_new) {
    stage *shared = context->user;
    assert_false(world_is_new);
    assert_int_equal(shared->actors[1].runs[CUT], 0);
    shared->hooks++;
    return add_amount(pawl_context_txn(context), shared->player, "Bank", 1);
}

static void commands_before_the_cut_apply_once(fixture *test) {
    for (int has_hook = 0; has_hook < 2; has_hook++) {
        name_variant(test, "hook: %d", has_hook);
        stage *shared = set_stage(test, add_spawner);
        cut_and_reopen(test);
        shared->options.on_first_tick = has_hook ? pay_on_start : NULL;
        start(test);
        step(test, 1, DELTA_NS);
        assert_int_equal(shared->hooks > 0, has_hook);
        assert_int_equal(amount(test, "Bank"), has_hook);
        assert_int_equal(stored_count(test, "Chest"), CUT + 2);
    }
}

static pawl_status fire(pawl_context *context, const pawl_firing *firing) {
    (void)firing;
    stage *shared = context->user;
    if (++shared->firings == 3 && shared->is_doomed) {
        seal_and_die(shared);
    }
    return add_amount(pawl_context_txn(context), shared->player, "Mana", 1);
}

static void add_timers(fixture *test) {
    add_system(test,
               (pawl_system){"timers", test->shared, .fire = fire, .writes = "Mana",
                             .timers = &(pawl_timers){"Timer.expiry", .clock = PAWL_TICK_NUMBER,
                                                      .max_per_tick = TIMERS - 1}});
}

static void a_timer_system_goes_on_where_it_was(fixture *test) {
    set_stage(test, add_timers);
    pawl_txn *txn = begin(test);
    for (int i = 0; i < TIMERS; i++) {
        assert_ok(PAWL_SPAWN(txn, "Alarm", NULL, PAWL_INITIAL(Timer, &(Timer){.expiry = CUT})));
    }
    commit(txn);
    cut_and_reopen(test);
    assert_int_equal(amount(test, "Mana"), 2);
    start(test);
    assert_ok(
        pawl_runtime_run(test->runtime, &(pawl_loop){.until_ticks = CUT + 1, .flat_out = true}));
    assert_int_equal(amount(test, "Mana"), TIMERS - 1);
    step(test, 1, DELTA_NS);
    assert_int_equal(amount(test, "Mana"), TIMERS);
    assert_int_equal(stored_count(test, "Alarm"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_first_step_finishes_the_cut_tick_and_runs_its_own),
        TEST(the_tick_stays_cut_through_closes_and_further_crashes),
        TEST(a_new_system_has_no_part_in_the_finish),
        TEST(a_divisor_pays_for_no_time_twice),
        TEST(a_failure_before_the_cut_stands),
        TEST(a_system_whose_side_transaction_survived_counts_as_failed),
        TEST(a_system_that_changes_nothing_stored_runs_again),
        TEST(commands_before_the_cut_apply_once),
        TEST(a_timer_system_goes_on_where_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
