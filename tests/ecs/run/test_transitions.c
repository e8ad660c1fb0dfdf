/* Arrivals and departures, and systems that attach and detach, against a model. */
#include "db/api/db.h"
#include "support/camp.h"
#include "support/crash.h"
#include "support/heap.h"
#include "support/ticks.h"

#include <stdlib.h>
#include <string.h>

#define ALL_KINDS "Body, Burning, Armed, Note, Chilled, Soaked, Cursed, Glowing, Leash, Stunned"

enum { MOST_WAITING = 16 * CAMP_BEINGS, MOST_ORDERS = 12 };

typedef struct expected {
    uint64_t id;
    size_t number;
    bool is_departure;
    camp_part lost;
} expected;

/* A command that waits for the fence. With CAMP_BODY it is a destroy. */
typedef struct order {
    size_t being;
    camp_kind kind;
    bool attaches;
    int64_t amount;
} order;

static struct {
    camp *model;
    camp *played; /* by the system that is running */
    dice *random;
    order orders[MOST_ORDERS];
    size_t order_count;
    bool player_fails;
    bool watcher_fails;
    bool watcher_rests;
    uint64_t delivered;
    size_t counts[CAMP_KINDS];
    expected waiting[CAMP_KINDS][MOST_WAITING];
} world;

static void expect(camp_kind kind, const camp_being *being, bool is_departure) {
    const size_t number = world.counts[kind]++;
    if (number == MOST_WAITING) {
        abort();
    }
    world.waiting[kind][number] =
        (expected){being->entity.id, number, is_departure, being->parts[kind]};
}

/* Makes `after` the model, as one commit does, and frees it. */
static void adopt(camp *after) {
    for (size_t i = 0; i < CAMP_BEINGS; i++) {
        for (camp_kind kind = 0; kind < CAMP_KINDS; kind++) {
            const bool had = camp_has(&world.model->beings[i], kind);
            if (had != camp_has(&after->beings[i], kind)) {
                expect(kind, &after->beings[i], had);
            }
        }
    }
    camp_settle(after);
    free(world.model);
    world.model = after;
}

static int compare_expected(const void *a, const void *b) {
    const expected *left = a;
    const expected *right = b;
    if (left->id != right->id) {
        return left->id > right->id ? 1 : -1;
    }
    return (left->number > right->number) - (left->number < right->number);
}

static pawl_status check_transition(pawl_context *context, camp_kind kind,
                                    const pawl_transition *got, const expected *wanted) {
    const camp_note *lost = got->lost;
    EXPECT(got->entity.id == wanted->id && (lost != NULL) == wanted->is_departure);
    if (lost == NULL || kind == CAMP_STUNNED) {
        return PAWL_OK;
    }
    EXPECT((uintptr_t)lost % 16 == 0);
    EXPECT(*(const int64_t *)got->lost == (kind != CAMP_GLOWING ? wanted->lost.amount : 0));
    if (kind == CAMP_NOTE) {
        const void *text = NULL;
        PAWL_TRY(pawl_context_lost_contents(context, &lost->text, &text));
        EXPECT(strcmp(text, wanted->lost.text) == 0 && lost->text.length == strlen(text));
    }
    return PAWL_OK;
}

static pawl_status watch(pawl_context *context) {
    for (camp_kind kind = 0; kind < CAMP_KINDS; kind++) {
        const pawl_transition *got = NULL;
        size_t count = 0;
        PAWL_TRY(
            pawl_context_transitions(context, camp_names[kind], camp_size_of(kind), &got, &count));
        EXPECT(count == world.counts[kind]);
        qsort(world.waiting[kind], count, sizeof(expected), compare_expected);
        for (size_t i = 0; i < count; i++) {
            PAWL_TRY(check_transition(context, kind, &got[i], &world.waiting[kind][i]));
        }
        world.delivered += count;
    }
    if (world.watcher_fails) {
        return pawl_fail(PAWL_DENIED, "as planned");
    }
    memset(world.counts, 0, sizeof world.counts);
    return PAWL_OK;
}

static bool is_awake(pawl_context *context) {
    (void)context;
    return !world.watcher_rests;
}

static pawl_status queue_order(pawl_commands *commands) {
    const order next = {dice_below(world.random, 14), dice_below(world.random, CAMP_GLOWING),
                        !dice_one_in(world.random, 3), dice_below(world.random, 12)};
    const pawl_entity entity = world.played->beings[next.being].entity;
    const char *name = camp_names[next.kind];
    if (next.kind == CAMP_BODY) {
        EXPECT(pawl_commands_destroy(commands, entity));
    } else if (next.attaches) {
        EXPECT(pawl_commands_attach(commands, entity, name, &(camp_note){next.amount},
                                    camp_size_of(next.kind)));
    } else {
        EXPECT(pawl_commands_detach(commands, entity, name));
    }
    world.orders[world.order_count++] = next;
    return PAWL_OK;
}

static pawl_status play(pawl_context *context) {
    world.played = camp_copy(world.model);
    PAWL_TRY(camp_play(pawl_context_txn(context), world.played, world.random));
    if (dice_one_in(world.random, 10)) {
        PAWL_TRY(camp_check(pawl_context_txn(context), world.played, false));
    }
    for (uint32_t left = dice_below(world.random, MOST_ORDERS); left > 0; left--) {
        PAWL_TRY(queue_order(pawl_context_commands(context)));
    }
    if (world.player_fails) {
        free(world.played);
        world.order_count = 0;
        return pawl_fail(PAWL_DENIED, "as planned");
    }
    adopt(world.played);
    return PAWL_OK;
}

static void apply_orders(void) {
    camp *after = camp_copy(world.model);
    for (int destroys = 0; destroys <= 1; destroys++) {
        for (const order *next = world.orders; next < world.orders + world.order_count; next++) {
            camp_being *being = &after->beings[next->being];
            if (!being->is_alive || (next->kind == CAMP_BODY) != destroys) {
                continue;
            }
            if (destroys) {
                camp_destroy(after, being);
            } else if (next->attaches) {
                camp_attach(being, next->kind, next->amount);
            } else {
                being->parts[next->kind].is_attached = false;
            }
        }
    }
    world.order_count = 0;
    adopt(after);
}

static void allow_planned_failure(void *user, const pawl_failure *failure) {
    if (strstr(failure->message, "as planned") == NULL) {
        print_error("%s\n", failure->message);
        ++*(int *)user;
    }
}

static void start(fixture *test, int *surprises) {
    start_runtime(test, (pawl_runtime_options){.user = surprises,
                                               .tracks = "early, late",
                                               .on_failure = allow_planned_failure});
    add_system(test, (pawl_system){.name = "play", .run = play, .dag = "play"});
    add_system(test, (pawl_system){.name = "watch",
                                   .run = watch,
                                   .track = "late",
                                   .should_run = is_awake,
                                   .transitions = ALL_KINDS});
    assert_ok(pawl_runtime_build(test->runtime));
}

static void play_outside(fixture *test) {
    camp *after = camp_copy(world.model);
    pawl_txn *txn = begin(test);
    assert_ok(camp_play(txn, after, &test->random));
    commit(txn);
    adopt(after);
}

static void assert_stored(const fixture *test) {
    pawl_txn *txn = begin(test);
    assert_ok(camp_check(txn, world.model, false));
    roll_back(txn);
}

/* What is there before the system first runs arrives as if it had just come. */
static void follow_the_model(fixture *test) {
    int surprises = 0;
    memset(world.counts, 0, sizeof world.counts);
    world.random = &test->random;
    world.model = camp_copy(NULL);
    world.delivered = 0;
    camp_declare(&test->options);
    open_db(test);
    camp *filled = camp_copy(NULL);
    pawl_txn *txn = begin(test);
    assert_ok(camp_fill(txn, filled, &test->random));
    commit(txn);
    adopt(filled);
    start(test, &surprises);
    for (int tick = 1; tick <= WORKLOAD(300, 8); tick++) {
        name_variant(test, "tick %d", tick);
        /* The third failure in a row would set them aside. */
        world.player_fails = dice_one_in(&test->random, 8);
        world.watcher_fails = tick % 3 != 0 && dice_one_in(&test->random, 3);
        world.watcher_rests = tick % 3 != 0 && dice_one_in(&test->random, 4);
        step(test, 1, 1);
        assert_int_equal(surprises, 0);
        apply_orders();
        if (dice_one_in(&test->random, 25)) {
            assert_stored(test);
            reopen_db(test);
            camp_rekindle(test, world.model);
            play_outside(test);
            start(test, &surprises);
        } else if (dice_one_in(&test->random, 6)) {
            play_outside(test);
        }
    }
    assert_stored(test);
    assert_true(world.delivered > CAMP_BEINGS);
    close_db(test);
    free(world.model);
}

static void each_transition_comes_once_with_what_was_lost(fixture *test) {
    follow_the_model(test);
}

static void each_comes_once_under_a_page_budget(fixture *test) {
    test->random.state += 1000;
    test->options.page_budget_bytes = 32 << 10;
    test->options.checkpoint_bytes = SEGMENT_BYTES;
    follow_the_model(test);
}

/* It keeps the balance of Burning in each entity's own Armed, and so in its own commit. */
static pawl_status keep_books(pawl_context *context) {
    const pawl_transition *got = NULL;
    size_t count = 0;
    PAWL_TRY(pawl_context_transitions(context, "Burning", sizeof(int64_t), &got, &count));
    for (size_t i = 0; i < count; i++) {
        const int64_t *lost = got[i].lost;
        PAWL_TRY(add_amount(pawl_context_txn(context), got[i].entity, "Armed",
                            lost != NULL ? 1000 * *lost : 1));
    }
    return PAWL_OK;
}

static const pawl_system bookkeeper = {
    .name = "books", .run = keep_books, .transitions = "Burning", .writes = "Armed"};

static pawl_entity add_hero(fixture *test) {
    pawl_entity hero;
    camp_declare(&test->options);
    open_db(test);
    pawl_txn *txn = begin(test);
    assert_ok(
        PAWL_SPAWN(txn, "Hero", &hero, {"Body", &(int64_t){0}, 8}, {"Armed", &(int64_t){0}, 8}));
    commit(txn);
    return hero;
}

/* Attaches Burning, or detaches it, and counts that in the Body. */
static void toggle(const fixture *test, pawl_entity hero, pawl_durability durability) {
    pawl_txn *txn = begin_with(test, (pawl_txn_options){.durability = durability});
    assert_ok(amount_of(txn, hero, "Body") % 2 == 0
                  ? pawl_txn_attach(txn, hero, "Burning", &(int64_t){7}, sizeof(int64_t))
                  : pawl_txn_detach(txn, hero, "Burning"));
    assert_ok(add_amount(txn, hero, "Body", 1));
    commit(txn);
}

static void toggle_and_step(fixture *test) {
    add_system(test, bookkeeper);
    assert_ok(pawl_runtime_build(test->runtime));
    for (int i = 0; i < 6; i++) {
        toggle(test, *(pawl_entity *)test->shared, i % 2 == 0 ? PAWL_IMMEDIATE : PAWL_DEFERRED);
        step(test, i % 3, 1);
    }
}

static void each_comes_once_through_a_crash_at_any_moment(fixture *test) {
    pawl_entity *hero = share_memory(test, sizeof *hero);
    *hero = add_hero(test);
    for (uint32_t moment = 1, has_crashed = true; has_crashed;
         moment += UNDER_THREAD_SANITIZER ? 5 : 1) {
        name_variant(test, "moment %u", moment);
        add_system(test, bookkeeper);
        step(test, 1, 1);
        const int64_t toggles = stored_amount(test, *hero, "Body");
        assert_int_equal(stored_amount(test, *hero, "Armed"),
                         (toggles + 1) / 2 + toggles / 2 * 7000);
        has_crashed = crash_at(test, toggle_and_step, moment);
        open_db(test);
    }
    assert_true(stored_amount(test, *hero, "Body") > 6);
}

/* Does what toggle does by a command, once, for the hero that `user` points to. */
static pawl_status queue_toggle(pawl_context *context) {
    pawl_txn *txn = pawl_context_txn(context);
    pawl_commands *commands = pawl_context_commands(context);
    pawl_entity *named = context->user;
    const pawl_entity hero = *named;
    int64_t toggles = 0;
    named->id = 0;
    if (hero.id == 0) {
        return PAWL_OK;
    }
    PAWL_TRY(read_amount(txn, hero, "Body", &toggles));
    const bool is_queued = toggles % 2 == 0
                               ? pawl_commands_attach(commands, hero, "Burning", &(int64_t){7}, 8)
                               : pawl_commands_detach(commands, hero, "Burning");
    (void)is_queued; /* a lack of memory fails the system by itself */
    return add_amount(txn, hero, "Body", 1);
}

static void each_comes_once_though_memory_runs_out(fixture *test) {
    const heap *memory = use_counted_heap(&test->options);
    const pawl_entity hero = add_hero(test);
    int failed_steps = 0;
    for (uint64_t failing = 1, has_failed = true; has_failed; failing++) {
        name_variant(test, "allocation %d", (int)failing);
        pawl_entity named = hero;
        add_system(test, (pawl_system){"toggle", &named, queue_toggle});
        add_system(test, bookkeeper);
        assert_ok(pawl_runtime_build(test->runtime));
        fail_own_allocation(failing);
        for (int i = 0; i < 2; i++) {
            failed_steps += pawl_runtime_step(test->runtime, 1) != PAWL_OK;
        }
        has_failed = fail_own_allocation(0);
        step(test, 2, 1);
        const int64_t toggles = stored_amount(test, hero, "Body");
        assert_int_equal(stored_amount(test, hero, "Armed"),
                         (toggles + 1) / 2 + toggles / 2 * 7000);
        close_db(test);
        assert_int_equal(memory->bytes, 0);
        open_db(test);
    }
    assert_true(failed_steps > 5);
}

static void a_commit_that_fails_reports_nothing(fixture *test) {
    const pawl_entity hero = add_hero(test);
    add_system(test, bookkeeper);
    step(test, 1, 1);
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_attach(txn, hero, "Burning", &(int64_t){7}, sizeof(int64_t)));
    assert_ok(pawl_txn_attach(txn, hero, "Leash", &(uint64_t){hero.id + 4096}, sizeof hero));
    assert_status(PAWL_NOT_FOUND, pawl_txn_commit(txn, NULL));
    step(test, 1, 1);
    assert_int_equal(stored_amount(test, hero, "Armed"), 0);
}

static pawl_status ask_and_fail(pawl_context *context) {
    PAWL_TRY(keep_books(context));
    return always_fail(context);
}

static void three_failures_set_them_aside_though_restarts_come_between(fixture *test) {
    const pawl_entity hero = add_hero(test);
    pawl_system failing = bookkeeper;
    failing.run = ask_and_fail;
    toggle(test, hero, PAWL_DEFERRED);
    for (int i = 1; i <= 3; i++) {
        add_system(test, failing);
        assert_step_fails(test, "books", "out of luck");
        assert_int_equal(runtime_stats_of(test).events_set_aside, i == 3);
        reopen_db(test);
    }
    toggle(test, hero, PAWL_DEFERRED);
    add_system(test, bookkeeper);
    step(test, 1, 1);
    assert_int_equal(stored_amount(test, hero, "Armed"), 7000);
}

static void a_schedule_without_the_system_sets_them_aside(fixture *test) {
    const pawl_entity hero = add_hero(test);
    add_system(test, bookkeeper);
    step(test, 1, 1);
    for (int i = 0; i < 3; i++) {
        toggle(test, hero, PAWL_DEFERRED);
    }
    start_runtime(test, (pawl_runtime_options){0});
    step(test, 1, 1);
    assert_int_equal(runtime_stats_of(test).events_unclaimed, 3);
    reopen_db(test);
    add_system(test, bookkeeper);
    step(test, 2, 1);
    assert_int_equal(stored_amount(test, hero, "Armed"), 1);
}

enum { FULL_BYTES = 4096, CROWD = FULL_BYTES / 16 };

static struct {

    uint64_t got;
    int way; /* of attaching: in its transaction, in a side-transaction, or by a command */
    int lost_notices;
} jam;

static pawl_status count_arrivals(pawl_context *context) {
    const pawl_transition *got = NULL;
    size_t count = 0;
    PAWL_TRY(pawl_context_transitions(context, "Stunned", 0, &got, &count));
    jam.got += count;
    return PAWL_OK;
}

static pawl_status stun(pawl_context *context) {
    pawl_txn *txn = pawl_context_txn(context);
    const pawl_entity hero = *(pawl_entity *)context->user;
    if (jam.way == 2) {
        EXPECT(pawl_commands_attach(pawl_context_commands(context), hero, "Stunned", NULL, 0));
        return PAWL_OK;
    }
    PAWL_TRY(jam.way == 1 ? pawl_context_begin_side(context, NULL, &txn) : PAWL_OK);
    PAWL_TRY(PAWL_ATTACH_TAG(txn, hero, "Stunned"));
    return jam.way == 1 ? pawl_txn_commit(txn, NULL) : PAWL_OK;
}

static pawl_status spawn_crowd(const fixture *test, size_t count) {
    pawl_txn *txn = begin(test);
    assert_ok(
        pawl_txn_spawn(txn, "Hero", &(pawl_initial)PAWL_INITIAL_TAG("Stunned"), 1, count, NULL));
    return pawl_txn_commit(txn, NULL);
}

static void a_full_queue_holds_up_a_system_and_lets_its_consumer_run(fixture *test) {
    for (jam.way = 0; jam.way < 3; jam.way++) {
        name_variant(test, "way %d", jam.way);
        pawl_entity hero = add_hero(test);
        jam.got = 0;
        test->db->committer.full_queue_bytes = FULL_BYTES;
        add_system(test, (pawl_system){"stun", &hero, stun, .writes = "Stunned"});
        add_system(test, (pawl_system){"count", .run = count_arrivals, .after = "stun",
                                       .transitions = "Stunned"});
        assert_ok(pawl_runtime_build(test->runtime));
        assert_status(PAWL_LIMIT, spawn_crowd(test, 4 * CROWD + 1));
        assert_error_mentions("split");
        assert_ok(spawn_crowd(test, CROWD));
        assert_status(PAWL_LIMIT, spawn_crowd(test, 1));
        assert_error_mentions("\"count\"");
        assert_ok(pawl_runtime_run(test->runtime, &(pawl_loop){3, .flat_out = true}));
        assert_int_equal(runtime_stats_of(test).system_failures, 1);
        assert_int_equal(jam.got, CROWD + 1);
        erase_db(test);
    }
}

static pawl_status count_and_stun(pawl_context *context) {
    PAWL_TRY(count_arrivals(context));
    return stun(context);
}

static void two_consumers_that_are_behind_do_not_wait_for_each_other(fixture *test) {
    pawl_entity heroes[2] = {add_hero(test)};
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, "Hero", NULL, 0, 1, &heroes[1]));
    commit(txn);
    jam.way = 0;
    jam.got = 0;
    test->db->committer.full_queue_bytes = FULL_BYTES;
    for (size_t i = 0; i < 2; i++) {
        add_system(test, (pawl_system){i == 0 ? "one" : "two", &heroes[i], count_and_stun,
                                       .writes = "Stunned", .transitions = "Stunned"});
    }
    assert_ok(pawl_runtime_build(test->runtime));
    assert_ok(spawn_crowd(test, CROWD));
    step(test, 2, 1);
    assert_int_equal(jam.got, 2 * (CROWD + 2));
}

static pawl_status queue_crowd(pawl_context *context) {
    const size_t count = context->tick == 0 ? 4 * CROWD + 5 : 0;
    EXPECT(pawl_commands_spawn_many(pawl_context_commands(context), "Hero",
                                    &(pawl_initial)PAWL_INITIAL_TAG("Stunned"), 1, count, NULL,
                                    0) == count);
    return PAWL_OK;
}

static void note_loss(void *user, pawl_severity severity, const char *message) {
    (void)user;
    jam.lost_notices += severity == PAWL_ERROR && strstr(message, "5 arrivals") == message;
}

static void a_fence_that_overflows_a_queue_says_so_and_goes_on(fixture *test) {
    test->options.on_log = note_loss;
    add_hero(test);
    jam.got = 0;
    test->db->committer.full_queue_bytes = FULL_BYTES;
    add_system(test, (pawl_system){"queue", .run = queue_crowd});
    add_system(test, (pawl_system){"count", .run = count_arrivals, .transitions = "Stunned"});
    step(test, 3, 1);
    assert_int_equal(jam.got, 4 * CROWD);
    assert_int_equal(jam.lost_notices, 1);
}

static pawl_status misuse(pawl_context *context) {
    const pawl_transition *got = NULL;
    const void *text = NULL;
    size_t count = 0;
    EXPECT(pawl_context_transitions(context, "Armed", 8, &got, &count) == PAWL_DENIED);
    EXPECT(pawl_context_transitions(context, "Note", 8, &got, &count) == PAWL_INVALID);
    PAWL_TRY(pawl_context_transitions(context, "Note", sizeof(camp_note), &got, &count));
    if (count == 1 && got->lost != NULL) {
        const camp_note copy = *(const camp_note *)got->lost;
        EXPECT(pawl_context_lost_contents(context, &copy.text, &text) == PAWL_INVALID);
        EXPECT(pawl_context_lost_contents(context, got->lost, &text) == PAWL_INVALID);
        EXPECT(pawl_txn_attach(pawl_context_txn(context), got->entity, "Note", &copy,
                               sizeof copy) == PAWL_INVALID);
        ++*(int *)context->user;
    }
    return PAWL_OK;
}

static pawl_status keep_books_seldom(pawl_context *context) {
    return context->tick % 4 == 3 ? keep_books(context) : PAWL_OK;
}

static void they_wait_for_a_run_that_asks(fixture *test) {
    const pawl_entity hero = add_hero(test);
    pawl_system seldom = bookkeeper;
    seldom.run = keep_books_seldom;
    add_system(test, seldom);
    assert_ok(pawl_runtime_build(test->runtime));
    for (int tick = 0; tick < 8; tick++) {
        toggle(test, hero, PAWL_DEFERRED);
        step(test, 1, 1);
        pawl_txn *txn = begin(test);
        assert_int_equal(amount_of(txn, hero, "Armed"), (tick + 1) / 4 * 2 * 7001);
        roll_back(txn);
    }
}

static bool has_two_waiting(pawl_context *context) {
    const pawl_transition *got = NULL;
    size_t count = 0;
    return pawl_context_transitions(context, "Burning", sizeof(int64_t), &got, &count) == PAWL_OK &&
           count >= 2;
}

static void a_gate_sees_them_and_leaves_them_to_the_run(fixture *test) {
    const pawl_entity hero = add_hero(test);
    pawl_system gated = bookkeeper;
    gated.should_run = has_two_waiting;
    add_system(test, gated);
    assert_ok(pawl_runtime_build(test->runtime));
    for (int tick = 0; tick < 6; tick++) {
        toggle(test, hero, PAWL_DEFERRED);
        step(test, 1, 1);
        assert_int_equal(stored_amount(test, hero, "Armed"), (tick + 1) / 2 * 7001);
    }
}

static bool look_and_agree(pawl_context *context) {
    (void)has_two_waiting(context);
    return true;
}

static void a_run_whose_gate_alone_asks_does_not_take_them(fixture *test) {
    for (uint32_t chunks = 0; chunks <= 2; chunks += 2) {
        const pawl_entity hero = add_hero(test);
        add_system(test,
                   (pawl_system){"books", .run = do_nothing, .should_run = look_and_agree,
                                 .chunks = chunks, .transitions = "Burning", .writes = "Armed"});
        toggle(test, hero, PAWL_DEFERRED);
        step(test, 2, 1);
        reopen_db(test);
        add_system(test, bookkeeper);
        step(test, 1, 1);
        assert_int_equal(stored_amount(test, hero, "Armed"), 1);
        erase_db(test);
    }
}

static pawl_status put_out_and_fail(pawl_context *context) {
    pawl_txn *side = NULL;
    if (context->tick == 2) {
        PAWL_TRY(pawl_context_begin_side(context, NULL, &side));
        PAWL_TRY(pawl_txn_detach(side, *(pawl_entity *)context->user, "Burning"));
        PAWL_TRY(pawl_txn_commit(side, NULL));
    }
    return context->tick <= 2 ? ask_and_fail(context) : keep_books(context);
}

static void only_those_that_a_run_was_given_are_set_aside(fixture *test) {
    pawl_entity hero = add_hero(test);
    toggle(test, hero, PAWL_DEFERRED);
    add_system(test, (pawl_system){"books", .run = put_out_and_fail, .user = &hero,
                                   .transitions = "Burning", .writes = "Armed, Burning"});
    for (int i = 0; i < 3; i++) {
        assert_step_fails(test, "books", "out of luck");
    }
    step(test, 1, 1);
    assert_int_equal(runtime_stats_of(test).events_set_aside, 1);
    assert_int_equal(stored_amount(test, hero, "Armed"), 7000);
}

static void a_timer_that_only_ends_its_component_needs_no_handler(fixture *test) {
    const pawl_entity hero = add_hero(test);
    pawl_timers timers = {"Body.amount", .clock = PAWL_TICK_NUMBER};
    const pawl_system ender = {"ender", .timers = &timers};
    add_system(test, bookkeeper);
    assert_status(PAWL_INVALID, pawl_runtime_add(test->runtime, &ender));
    timers.ends_component = true;
    add_system(test, ender);
    step(test, 1, 1);
    bool has = true;
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_has(txn, hero, "Body", &has));
    assert_false(has);
    roll_back(txn);
}

static void misuse_is_refused(fixture *test) {
    int departures = 0;
    const pawl_entity hero = add_hero(test);
    add_system(test, (pawl_system){"misuse", &departures, misuse, .transitions = "Note",
                                   .writes = "Note"});
    const pawl_system faulty[] = {
        {"a", .run = do_nothing, .transitions = "Nothing"},
        {"b", .run = do_nothing, .transitions = "Note, Note"},
        {"c", .each = raise_each, .query = &(pawl_query){.reads = "Body"}, .transitions = "Note"}};
    for (size_t i = 0; i < PAWL_COUNT(faulty); i++) {
        assert_status(PAWL_INVALID, pawl_runtime_add(test->runtime, &faulty[i]));
    }
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_attach(txn, hero, "Note", &(camp_note){5}, sizeof(camp_note)));
    assert_ok(pawl_txn_set_text(txn, hero, "Note.text", "farewell"));
    commit(txn);
    step(test, 1, 1);
    txn = begin(test);
    assert_ok(pawl_txn_detach(txn, hero, "Note"));
    commit(txn);
    step(test, 2, 1);
    assert_int_equal(departures, 1);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(each_transition_comes_once_with_what_was_lost),
        TEST_UNOPENED(each_comes_once_under_a_page_budget),
        TEST_UNOPENED(each_comes_once_through_a_crash_at_any_moment),
        TEST_UNOPENED(each_comes_once_though_memory_runs_out),
        TEST_UNOPENED(a_commit_that_fails_reports_nothing),
        TEST_UNOPENED(three_failures_set_them_aside_though_restarts_come_between),
        TEST_UNOPENED(a_schedule_without_the_system_sets_them_aside),
        TEST_UNOPENED(a_full_queue_holds_up_a_system_and_lets_its_consumer_run),
        TEST_UNOPENED(two_consumers_that_are_behind_do_not_wait_for_each_other),
        TEST_UNOPENED(a_fence_that_overflows_a_queue_says_so_and_goes_on),
        TEST_UNOPENED(they_wait_for_a_run_that_asks),
        TEST_UNOPENED(a_gate_sees_them_and_leaves_them_to_the_run),
        TEST_UNOPENED(a_run_whose_gate_alone_asks_does_not_take_them),
        TEST_UNOPENED(only_those_that_a_run_was_given_are_set_aside),
        TEST_UNOPENED(a_timer_that_only_ends_its_component_needs_no_handler),
        TEST_UNOPENED(misuse_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
