/* The tick runtime: kinds of systems, their access, side-transactions, failures and the loop. */
#include "support/task.h"
#include "support/ticks.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

/* The `user` of most systems here. */
typedef struct scene {
    fixture *test;
    pawl_entity player, item, other;
    pawl_context seen;
    uint64_t calls;
} scene;

static scene set_scene(fixture *test) {
    scene stage = {.test = test, .player = add_player(test, 0)};
    pawl_txn *txn = begin(test);
    assert_ok(spawn_item(txn, stage.player, &stage.item));
    commit(txn);
    return stage;
}

static pawl_status observe(pawl_context *context) {
    scene *stage = context->user;
    stage->seen = *context;
    stage->calls++;
    return PAWL_OK;
}

static void ticks_and_game_time_carry_on_across_a_restart(fixture *test) {
    scene stage = {0};
    add_system(test, (pawl_system){"observe", &stage, .run = observe});
    const int64_t before = os_linux.wall_ns(&os_linux);
    step(test, 1, OS_SECOND_NS);
    assert_int_equal(stage.seen.tick, 0);
    assert_int_equal(stage.seen.delta_ns, 0);
    assert_int_equal(stage.seen.time_ns, 0);
    assert_in_range(stage.seen.wall_ns, before, os_linux.wall_ns(&os_linux));
    step(test, 1, OS_SECOND_NS);
    reopen_db(test);

    add_system(test, (pawl_system){"observe", &stage, .run = observe});
    step(test, 1, OS_SECOND_NS / 4);
    assert_int_equal(stage.calls, 3);
    assert_int_equal(stage.seen.tick, 2);
    assert_int_equal(stage.seen.delta_ns, OS_SECOND_NS / 4);
    assert_int_equal(stage.seen.time_ns, OS_SECOND_NS / 4 * 5);
    assert_true(stage.seen.dt == 0.25F);
    assert_int_equal(stats_of(test).game_time_ns, stage.seen.time_ns);
}

static pawl_status spawn_ten(pawl_context *context) {
    return spawn_player(pawl_context_txn(context), 10, NULL);
}

static void a_system_sees_what_those_before_it_did(fixture *test) {
    enum { PLAYERS = 2500 };
    add_players(test, PLAYERS, 0, NULL);
    char field[] = "Health.amount";
    pawl_filter filter = {field, PAWL_GE, pawl_int(11)};
    add_system(test, (pawl_system){"spawn", .run = spawn_ten, .spawns = "Player"});
    add_system(test, (pawl_system){"heal", "Health", .each = raise_each,
                                   .query = &(pawl_query){.writes = "Health"}});
    add_system(test, (pawl_system){"pay", "Wallet", .each = raise_each,
                                   .query = &(pawl_query){
                                       .writes = "Wallet", .filters = &filter, .filter_count = 1}});
    /* The runtime has its own copies. */
    field[0] = 'X';
    filter.value = pawl_int(0);
    step(test, 2, 1);
    assert_int_equal(stored_count_of_amount(test, "Health", 2), PLAYERS);
    assert_int_equal(stored_count_of_amount(test, "Wallet", 0), PLAYERS);
    assert_int_equal(stored_count_of_amount(test, "Wallet", 11), 1);
    assert_int_equal(stored_count_of_amount(test, "Wallet", 12), 1);
}

static void assert_bad_system(const fixture *test, pawl_system system, const char *word) {
    assert_status(PAWL_INVALID, pawl_runtime_add(test->runtime, &system));
    assert_error_mentions(word);
}

static void bad_systems_and_moments_are_refused(fixture *test) {
    scene stage = {0};
    add_system(test, (pawl_system){"taken", &stage, .run = observe});
    const pawl_query query = {.reads = "Purse"};
    assert_bad_system(test, (pawl_system){.run = observe}, "name");
    assert_bad_system(test, (pawl_system){"taken", .run = observe}, "taken");
    assert_bad_system(test, (pawl_system){.name = "idle"}, "idle");
    assert_bad_system(test, (pawl_system){"twice", .run = observe, .each = raise_each}, "twice");
    assert_bad_system(test, (pawl_system){"aimless", .each = raise_each}, "aimless");
    assert_bad_system(test, (pawl_system){"lost", .each = raise_each, .query = &query}, "Purse");
    assert_bad_system(test, (pawl_system){"lost", .run = observe, .writes = "Purse"}, "Purse");
    assert_bad_system(test, (pawl_system){"lost", .run = observe, .spawns = "Wallet"}, "Wallet");
    assert_bad_system(test, (pawl_system){"odd", .run = observe, .durability = 9}, "durability");

    pawl_runtime *second = NULL;
    assert_status(PAWL_MISUSE, pawl_runtime_create(test->db, NULL, &second));
    assert_status(
        PAWL_INVALID,
        pawl_runtime_create(NULL, &(pawl_runtime_options){.tracks = "early, early"}, &second));
    assert_error_mentions("listed twice");
    assert_status(
        PAWL_INVALID,
        pawl_runtime_create(
            NULL, &(pawl_runtime_options){.wait_for_fence = true, .fences_in_flight = 1}, &second));
    assert_error_mentions("fences_in_flight");
    assert_status(PAWL_MISUSE, pawl_db_fence(test->db, 1));
    assert_status(PAWL_INVALID, pawl_runtime_step(test->runtime, -1));
    assert_status(PAWL_INVALID, pawl_runtime_run(test->runtime, &(pawl_loop){.hz = -1}));
    step(test, 1, 1);
    assert_int_equal(stage.calls, 1);
    assert_status(PAWL_MISUSE,
                  pawl_runtime_add(test->runtime, &(pawl_system){"late", .run = observe}));
}

static pawl_status overreach(pawl_context *context) {
    const scene *stage = context->user;
    pawl_db *db = stage->test->db;
    pawl_txn *txn = NULL;
    uint64_t hash = 0;
    EXPECT(pawl_txn_commit(pawl_context_txn(context), NULL) == PAWL_MISUSE);
    EXPECT(pawl_txn_rollback(pawl_context_txn(context)) == PAWL_MISUSE);
    EXPECT(pawl_txn_begin(db, NULL, &txn) == PAWL_MISUSE);
    EXPECT(pawl_db_hash(db, &hash) == PAWL_MISUSE);
    EXPECT(pawl_db_fence(db, 1) == PAWL_MISUSE);
    EXPECT(pawl_db_close(db) == PAWL_MISUSE);
    EXPECT(pawl_runtime_step(stage->test->runtime, 1) == PAWL_MISUSE);
    EXPECT(pawl_runtime_run(stage->test->runtime, NULL) == PAWL_MISUSE);
    EXPECT(pawl_runtime_destroy(stage->test->runtime) == PAWL_MISUSE);
    return add_amount(pawl_context_txn(context), stage->player, "Wallet", 1);
}

static void a_system_cannot_pull_the_floor_from_under_itself(fixture *test) {
    scene stage = set_scene(test);
    add_system(test, (pawl_system){"overreach", &stage, .run = overreach});
    step(test, 1, 1);
    assert_int_equal(stored_amount(test, stage.player, "Wallet"), 1);
}

static pawl_status probe_queries(pawl_txn *txn) {
    const pawl_filter filter = {"Bank.amount", PAWL_EQ, pawl_int(0)};
    const pawl_query denied[] = {{.reads = "Bank"},
                                 {.writes = "Health"},
                                 {.filters = &filter, .filter_count = 1},
                                 {.order_by = "Threat.amount"}};
    for (size_t i = 0; i < PAWL_COUNT(denied); i++) {
        pawl_cursor *cursor = NULL;
        EXPECT(pawl_cursor_open(txn, &denied[i], &cursor) == PAWL_DENIED);
    }
    pawl_entity found;
    EXPECT(pawl_txn_find(txn, "Bank.amount", pawl_int(0), &found) == PAWL_DENIED);
    return pawl_txn_find(txn, "Health.amount", pawl_int(0), &found);
}

static pawl_status probe_rights(pawl_txn *txn, const scene *stage) {
    int64_t amount = 0;
    PAWL_TRY(read_amount(txn, stage->player, "Health", &amount));
    EXPECT(write_amount(txn, stage->player, "Health", 1) == PAWL_DENIED);
    EXPECT(strstr(pawl_last_error(), "Health") != NULL);
    EXPECT(pawl_txn_disable(txn, stage->player, "Health") == PAWL_DENIED);
    EXPECT(read_amount(txn, stage->player, "Wallet", &amount) == PAWL_DENIED);
    EXPECT(read_amount(txn, stage->player, "Threat", &amount) == PAWL_DENIED);
    EXPECT(spawn_player(txn, 0, NULL) == PAWL_DENIED);
    EXPECT(pawl_txn_destroy(txn, stage->player) == PAWL_DENIED);
    PAWL_TRY(probe_queries(txn));
    PAWL_TRY(add_amount(txn, stage->player, "Mana", 1));
    return PAWL_SPAWN(txn, "Alarm", NULL, PAWL_INITIAL(Timer, &(Timer){0}));
}

static pawl_status probe_both_transactions(pawl_context *context) {
    pawl_txn *side = NULL;
    PAWL_TRY(pawl_context_begin_side(context, NULL, &side));
    /* On another player: both writing one value would be a conflict. */
    const scene *stage = context->user;
    PAWL_TRY(probe_rights(side, &(scene){.player = stage->other}));
    PAWL_TRY(pawl_txn_commit(side, NULL));
    return probe_rights(pawl_context_txn(context), context->user);
}

static void a_system_and_its_side_transactions_reach_only_what_it_declared(fixture *test) {
    scene stage = set_scene(test);
    stage.other = add_player(test, 0);
    add_system(test, (pawl_system){"probe", &stage, .run = probe_both_transactions,
                                   .reads = "Health", .writes = "Mana", .spawns = "Alarm"});
    step(test, 1, 1);
    assert_int_equal(stored_amount(test, stage.player, "Mana"), 1);
    assert_int_equal(stored_amount(test, stage.other, "Mana"), 1);
    assert_int_equal(stored_count(test, "Alarm"), 2);
}

static pawl_status destroy_player(pawl_context *context) {
    const scene *stage = context->user;
    return pawl_txn_destroy(pawl_context_txn(context), stage->player);
}

static void a_destroy_by_a_system_cascades(fixture *test) {
    scene stage = set_scene(test);
    add_system(test,
               (pawl_system){"reap", &stage, .run = destroy_player, .destroys = "Player, Item"});
    step(test, 1, 1);
    assert_int_equal(stats_of(test).entities, 0);
}

static void an_undeclared_column_fails_the_system(fixture *test) {
    const scene stage = set_scene(test);
    add_system(test, (pawl_system){"sneak", "Mana", .each = raise_each,
                                   .query = &(pawl_query){.reads = "Mana"}});
    assert_step_fails(test, "sneak", "Mana");
    assert_int_equal(stored_amount(test, stage.player, "Mana"), 0);
}

static pawl_status fail_after_working(pawl_context *context) {
    scene *stage = context->user;
    pawl_txn *own = pawl_context_txn(context);
    pawl_txn *side = NULL;
    PAWL_TRY(add_amount(own, stage->player, "Mana", 1));
    PAWL_TRY(add_amount(own, stage->player, "Bank", 1));
    PAWL_TRY(pawl_txn_destroy(own, stage->item));
    PAWL_TRY(pawl_context_begin_side(context, NULL, &side));
    PAWL_TRY(add_amount(side, stage->player, "Wallet", 1));
    pawl_tsn tsn;
    PAWL_TRY(pawl_txn_commit(side, &tsn));
    PAWL_TRY(pawl_db_wait_tsn(stage->test->db, tsn, 0));
    int64_t gold = -1;
    PAWL_TRY(read_amount(own, stage->player, "Wallet", &gold));
    EXPECT(gold == (int64_t)stage->calls);
    stage->calls++;
    return pawl_fail(PAWL_ABORTED, "out of luck");
}

static void a_failure_keeps_only_side_commits(fixture *test) {
    const pawl_discipline disciplines[] = {PAWL_DEFAULT_DISCIPLINE, PAWL_COMMIT};
    for (size_t i = 0; i < PAWL_COUNT(disciplines); i++) {
        scene stage = set_scene(test);
        add_system(test, (pawl_system){"gamble", &stage, .run = fail_after_working,
                                       .discipline = disciplines[i]});
        assert_step_fails(test, "gamble", "out of luck");
        assert_status(PAWL_SYSTEM_FAILED, pawl_runtime_run(test->runtime, NULL));
        reopen_db(test);
        assert_int_equal(stored_amount(test, stage.player, "Mana"), 0);
        assert_int_equal(stored_amount(test, stage.player, "Bank"), 0);
        assert_int_equal(stored_amount(test, stage.player, "Wallet"), 2);
        assert_true(is_alive(test, stage.item));
    }
}

/* Leaves the side-transaction open on the second tick. */
static pawl_status write_the_same_row_twice(pawl_context *context) {
    const scene *stage = context->user;
    pawl_txn *side = NULL;
    PAWL_TRY(add_amount(pawl_context_txn(context), stage->player, "Wallet", 1));
    PAWL_TRY(pawl_context_begin_side(context, NULL, &side));
    PAWL_TRY(add_amount(side, stage->player, "Wallet", 10));
    return context->tick == 0 ? pawl_txn_commit(side, NULL) : PAWL_OK;
}

static void a_side_transaction_that_collides_or_stays_open_fails_its_system(fixture *test) {
    scene stage = set_scene(test);
    add_system(test, (pawl_system){"careless", &stage, .run = write_the_same_row_twice});
    assert_step_fails(test, "careless", "Wallet");
    assert_step_fails(test, "careless", "side");
    assert_int_equal(stored_amount(test, stage.player, "Wallet"), 10);
}

static pawl_status commit_beside_the_column(pawl_context *context, pawl_run *run) {
    pawl_txn *side = NULL;
    PAWL_TRY(pawl_context_begin_side(context, NULL, &side));
    PAWL_TRY(add_amount(side, run->entities[0], context->user, 10));
    raise_column(run, context->user);
    return pawl_txn_commit(side, NULL);
}

static void of_a_column_and_a_side_transaction_on_one_row_one_fails(fixture *test) {
    static char *const components[] = {"Wallet", "Bank", "Health", "Mana"};
    for (size_t i = 0; i < PAWL_COUNT(components); i++) {
        name_variant(test, "%s", components[i]);
        const pawl_entity player = add_player(test, 0);
        add_system(test, (pawl_system){"both", components[i], .each = commit_beside_the_column,
                                       .query = &(pawl_query){.writes = components[i]}});
        assert_step_fails(test, "conflict", components[i]);
        const int64_t amount = stored_amount(test, player, components[i]);
        assert_true(amount == 1 || amount == 10);
        assert_int_equal(stored_count_of_amount(test, components[i], amount), 1);
        remove_entity(test, player);
        reopen_db(test);
    }
}

static pawl_status pay_after_each_tick(void *user, uint64_t ticks) {
    scene *stage = user;
    uint64_t hash = 0;
    PAWL_TRY(pawl_db_hash(stage->test->db, &hash));
    pawl_txn *txn = NULL;
    PAWL_TRY(pawl_txn_begin(stage->test->db, NULL, &txn));
    PAWL_TRY(add_amount(txn, stage->player, "Health", (int64_t)ticks));
    PAWL_TRY(pawl_txn_commit(txn, NULL));
    return ticks < 3 ? PAWL_OK : pawl_fail(PAWL_ABORTED, "enough");
}

static void after_tick_may_use_the_database_and_fail_the_step(fixture *test) {
    scene stage = set_scene(test);
    const pawl_runtime_options options = {&stage, .after_tick = pay_after_each_tick};
    assert_ok(pawl_runtime_create(test->db, &options, &test->runtime));
    assert_status(PAWL_ABORTED, pawl_runtime_run(test->runtime, &(pawl_loop){.flat_out = true}));
    assert_error_mentions("enough");
    assert_int_equal(stored_amount(test, stage.player, "Health"), 1 + 2 + 3);
}

static void the_loop_keeps_its_rate_and_counts_the_worlds_ticks(fixture *test) {
    scene stage = {0};
    add_system(test, (pawl_system){"observe", &stage, .run = observe});
    const int64_t start = os_linux.monotonic_ns(&os_linux);
    const pawl_loop paced = {.until_ticks = 6, .hz = 50};
    assert_ok(pawl_runtime_run(test->runtime, &paced));
    assert_true(os_linux.monotonic_ns(&os_linux) - start >= 100 * OS_MILLISECOND_NS);
    assert_int_equal(stage.seen.delta_ns, 20 * OS_MILLISECOND_NS);
    assert_ok(pawl_runtime_run(test->runtime, &paced));
    assert_int_equal(stage.calls, 6);

    const pawl_loop hurried = {.until_ticks = 9, .delta_ns = 7, .hz = 0.001, .flat_out = true};
    assert_ok(pawl_runtime_run(test->runtime, &hurried));
    assert_int_equal(stage.calls, 9);
    assert_int_equal(stage.seen.time_ns, 100 * OS_MILLISECOND_NS + 3 * 7);
}

static pawl_runtime *interrupted_runtime;

static void stop_on_signal(int number) {
    (void)number;
    pawl_runtime_stop(interrupted_runtime);
}

static pawl_status interrupt_third_tick(pawl_context *context) {
    EXPECT(context->tick != 2 || raise(SIGUSR1) == 0);
    return PAWL_OK;
}

static void a_stop_in_mid_tick_finishes_the_tick(fixture *test) {
    const scene stage = set_scene(test);
    add_system(test, (pawl_system){"interrupt", .run = interrupt_third_tick});
    add_system(test, (pawl_system){"rest", "Mana", .each = raise_each,
                                   .query = &(pawl_query){.writes = "Mana"}});
    interrupted_runtime = test->runtime;
    assert_int_equal(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stop_on_signal}, NULL),
                     0);
    assert_ok(pawl_runtime_run(test->runtime, &(pawl_loop){.flat_out = true}));
    assert_int_equal(stats_of(test).ticks, 3);
    assert_int_equal(stored_amount(test, stage.player, "Mana"), 3);
    assert_ok(pawl_runtime_run(test->runtime, &(pawl_loop){.until_ticks = 5, .flat_out = true}));
    assert_int_equal(stats_of(test).ticks, 5);
}

static pawl_status probe_guards_and_names(pawl_context *context) {
    const scene *stage = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    Name name = {"sword"};
    pawl_entity found;
    EXPECT(pawl_txn_guard(txn, stage->player) == PAWL_DENIED);
    PAWL_TRY(pawl_txn_guard(txn, stage->other));
    EXPECT(PAWL_READ(txn, stage->item, Name, &name) == PAWL_DENIED);
    EXPECT(PAWL_WRITE(txn, stage->item, Name, &name) == PAWL_DENIED);
    EXPECT(pawl_txn_find(txn, "Name.text", pawl_text("sword"), &found) == PAWL_DENIED);
    return spawn_named(txn, "Item", name, NULL);
}

static void neither_a_guard_nor_a_spawn_reaches_an_undeclared_component(fixture *test) {
    scene stage = set_scene(test);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, "Alarm", NULL, 0, 1, &stage.other));
    commit(txn);
    add_system(test, (pawl_system){"probe", &stage, .run = probe_guards_and_names,
                                   .reads = "Wallet, Timer", .spawns = "Item"});
    step(test, 1, 1);
    assert_int_equal(stored_count(test, "Item"), 2);
}

typedef struct rivalry {
    const char *component;
    pawl_discipline side_discipline;
    bool by_column;
} rivalry;

static pawl_status write_after_the_side(pawl_context *context, pawl_run *run) {
    const rivalry *plan = context->user;
    pawl_txn *side = NULL;
    PAWL_TRY(pawl_context_begin_side(
        context, &(pawl_txn_options){.discipline = plan->side_discipline}, &side));
    PAWL_TRY(add_amount(side, run->entities[0], plan->component, 10));
    PAWL_TRY(pawl_txn_commit(side, NULL));
    if (plan->by_column) {
        raise_column(run, plan->component);
        return PAWL_OK;
    }
    return write_amount(pawl_context_txn(context), run->entities[0], plan->component, 1);
}

static void a_system_conflicts_with_its_side_transaction_across_disciplines(fixture *test) {
    for (unsigned variant = 0; variant < 8; variant++) {
        name_variant(test, "variant %u", variant);
        const bool stages = (variant & 1) != 0;
        rivalry plan = {(variant & 2) != 0 ? "Health" : "Mana",
                        stages ? PAWL_TICK_FENCE : PAWL_COMMIT, (variant & 4) != 0};
        const pawl_entity player = add_player(test, 0);
        start_runtime(test, (pawl_runtime_options){0});
        add_system(test, (pawl_system){"both", &plan, .each = write_after_the_side,
                                       .query = &(pawl_query){.writes = plan.component},
                                       .discipline = stages ? PAWL_COMMIT : PAWL_TICK_FENCE});
        assert_step_fails(test, "conflict", plan.component);
        /* A write straight to the page cannot be taken back, but it builds on the other. */
        assert_in_range(stored_amount(test, player, plan.component), 10, 11);
        remove_entity(test, player);
    }
}

typedef struct outside {
    pawl_db *db;
    pawl_txn *txn;
} outside;

static pawl_status wait_for_itself(pawl_context *context) {
    const outside *held = context->user;
    EXPECT(pawl_txn_commit(held->txn, NULL) == PAWL_MISUSE);
    EXPECT(pawl_db_wait_ticks(held->db, context->tick + 1, PAWL_FOREVER) == PAWL_MISUSE);
    return pawl_db_wait_ticks(held->db, context->tick, PAWL_FOREVER);
}

static void a_system_can_neither_commit_for_the_application_nor_await_its_own_tick(fixture *test) {
    const pawl_entity player = add_player(test, 0);
    outside held = {test->db, begin(test)};
    assert_ok(write_amount(held.txn, player, "Wallet", 5));
    add_system(test, (pawl_system){"impatient", &held, .run = wait_for_itself});
    step(test, 2, 1);
    assert_int_equal(stored_amount(test, player, "Wallet"), 0);
    commit(held.txn);
    assert_int_equal(stored_amount(test, player, "Wallet"), 5);
}

static pawl_status raise_and_leave_open(pawl_txn *txn, const char *component) {
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, &(pawl_query){.writes = component}, &cursor));
    raise_column(pawl_cursor_next(cursor), component);
    return PAWL_OK;
}

static pawl_status fail_with_cursors_open(pawl_context *context) {
    pawl_txn *side = NULL;
    PAWL_TRY(pawl_context_begin_side(context, NULL, &side));
    PAWL_TRY(raise_and_leave_open(side, "Threat"));
    PAWL_TRY(raise_and_leave_open(pawl_context_txn(context), "Health"));
    return always_fail(context);
}

static void only_in_place_writes_of_an_open_cursor_outlast_a_rollback(fixture *test) {
    add_player(test, 0);
    add_system(test, (pawl_system){"untidy", .run = fail_with_cursors_open});
    assert_step_fails(test, "untidy", "out of luck");
    assert_int_equal(stored_count_of_amount(test, "Health", 0), 1);
    assert_int_equal(stored_count_of_amount(test, "Threat", 1), 1);

    pawl_txn *txn = begin_in_place(test);
    assert_ok(raise_and_leave_open(txn, "Mana"));
    assert_ok(raise_and_leave_open(txn, "Health"));
    roll_back(txn);
    assert_int_equal(stored_count_of_amount(test, "Mana", 1), 1);
    assert_int_equal(stored_count_of_amount(test, "Health", 1), 1);
}

static int threads_left;

static int start_few_threads(const os_table *os, pthread_t *thread, const char *name,
                             void *(*body)(void *), void *argument) {
    return threads_left-- > 0 ? os_linux.start_thread(os, thread, name, body, argument) : EAGAIN;
}

/* The log's, the checkpoints', two workers and the trace's. */
static void each_thread_that_cannot_start_is_a_status(fixture *test) {
    static os_table crowded;
    const file_path trace = path_within(&test->folder, "trace");
    crowded = os_linux;
    crowded.start_thread = start_few_threads;
    test->os = &crowded;
    for (int allowed = 0; allowed <= 5; allowed++) {
        name_variant(test, "%d threads", allowed);
        threads_left = allowed;
        const pawl_runtime_options options = {.workers = 3, .trace_path = trace.text};
        pawl_status status = try_open_db(test);
        status =
            status != PAWL_OK ? status : pawl_runtime_create(test->db, &options, &test->runtime);
        status = status != PAWL_OK ? status : pawl_runtime_step(test->runtime, 1);
        assert_status(allowed < 5 ? PAWL_IO : PAWL_OK, status);
        if (status != PAWL_OK) {
            assert_error_mentions("cannot start");
        }
        close_db(test);
    }
}

static pawl_status use_two_sides(pawl_context *context) {
    pawl_txn *sides[2];
    for (size_t i = 0; i < 2; i++) {
        PAWL_TRY(pawl_context_begin_side(context, NULL, &sides[i]));
        PAWL_TRY(spawn_player(sides[i], 1, NULL));
    }
    return pawl_txn_commit(sides[context->tick], NULL);
}

static void of_two_side_transactions_the_one_left_open_is_rolled_back(fixture *test) {
    add_system(test, (pawl_system){.name = "sides", .run = use_two_sides});
    for (uint64_t tick = 0; tick < 2; tick++) {
        assert_step_fails(test, "sides", "side");
        assert_int_equal(stored_count(test, "Player"), tick + 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(ticks_and_game_time_carry_on_across_a_restart),
        TEST(a_system_sees_what_those_before_it_did),
        TEST(bad_systems_and_moments_are_refused),
        TEST(a_system_cannot_pull_the_floor_from_under_itself),
        TEST(a_system_and_its_side_transactions_reach_only_what_it_declared),
        TEST(a_destroy_by_a_system_cascades),
        TEST(an_undeclared_column_fails_the_system),
        TEST(a_failure_keeps_only_side_commits),
        TEST(a_side_transaction_that_collides_or_stays_open_fails_its_system),
        TEST(of_a_column_and_a_side_transaction_on_one_row_one_fails),
        TEST(after_tick_may_use_the_database_and_fail_the_step),
        TEST(the_loop_keeps_its_rate_and_counts_the_worlds_ticks),
        TEST(a_stop_in_mid_tick_finishes_the_tick),
        TEST(neither_a_guard_nor_a_spawn_reaches_an_undeclared_component),
        TEST(a_system_conflicts_with_its_side_transaction_across_disciplines),
        TEST(a_system_can_neither_commit_for_the_application_nor_await_its_own_tick),
        TEST(only_in_place_writes_of_an_open_cursor_outlast_a_rollback),
        TEST_UNOPENED(each_thread_that_cannot_start_is_a_status),
        TEST(of_two_side_transactions_the_one_left_open_is_rolled_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
