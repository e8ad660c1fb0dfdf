/* The order of systems: dependencies, collisions, tracks, skips, failures and random schedules. */
#include "support/task.h"
#include "support/ticks.h"

#include <stdio.h>
#include <string.h>

static char order[32];

/* Appends its `user` to `order`. */
static pawl_status sign(pawl_context *context) {
    order[strlen(order)] = *(const char *)context->user;
    return PAWL_OK;
}

static void assert_order(const fixture *test, const char *expected) {
    memset(order, 0, sizeof order);
    step(test, 1, 1);
    assert_string_equal(order, expected);
}

static void explicit_order_comes_before_the_order_of_adding(fixture *test) {
    FOR_EACH_WORKER_COUNT (workers) {
        start_runtime(test, (pawl_runtime_options){.workers = workers, .tracks = "early, late"});
        add_system(test, (pawl_system){"e", "e", sign, .track = "late", .after = "a"});
        add_system(test, (pawl_system){"c", "c", sign, .writes = "order", .after = "b"});
        add_system(test, (pawl_system){"b", "b", sign, .writes = "order"});
        add_system(test, (pawl_system){"d", "d", sign, .writes = "order", .dag = "other"});
        add_system(test, (pawl_system){"a", "a", sign, .reads = "other", .before = "b, e"});
        assert_order(test, "abcde");
    }
}

static void of_ready_systems_a_critical_one_starts_first(fixture *test) {
    add_system(test, (pawl_system){"a", "a", sign, .writes = "one"});
    add_system(test, (pawl_system){"b", "b", sign, .writes = "one", .priority = PAWL_CRITICAL});
    add_system(test, (pawl_system){"c", "c", sign, .writes = "two", .priority = PAWL_CRITICAL});
    assert_order(test, "cab");
}

static void assert_unbuildable(fixture *test, pawl_system first, pawl_system second,
                               const char *reason) {
    start_runtime(test, (pawl_runtime_options){.tracks = "early, late"});
    first.run = second.run = do_nothing;
    add_system(test, first);
    add_system(test, second);
    assert_status(PAWL_INVALID, pawl_runtime_build(test->runtime));
    assert_error_mentions(first.name);
    assert_error_mentions(second.name);
    assert_error_mentions(reason);
    assert_status(PAWL_INVALID, pawl_runtime_step(test->runtime, 1));
}

static void impossible_schedules_are_refused_by_name(fixture *test) {
    assert_unbuildable(test, (pawl_system){"hen", .after = "egg"},
                       (pawl_system){"egg", .after = "hen"}, "cycle");
    assert_unbuildable(test, (pawl_system){"hen", .after = "eggs"}, (pawl_system){.name = "egg"},
                       "no such system");
    assert_unbuildable(test, (pawl_system){"hen", .after = "egg"},
                       (pawl_system){"egg", .track = "late"}, "earlier track");
    assert_unbuildable(test, (pawl_system){"hen", .before = "egg"},
                       (pawl_system){"egg", .dag = "nest"}, "another DAG");

    start_runtime(test, (pawl_runtime_options){0});
    const pawl_system refused[] = {
        {"input", .run = do_nothing, .query = &(pawl_query){.reads = "Mana"}},
        {"filter", .run = do_nothing, .changed = "Mana"},
        {"spread", .run = do_nothing, .parallel = true},
        {"astray", .run = do_nothing, .track = "nowhere"},
        {"deaf", .run = do_nothing, .consumes = "nothing"},
        {"sorted", .each = raise_each, .parallel = true,
         .query = &(pawl_query){.order_by = "Mana.amount"}}};
    for (size_t i = 0; i < PAWL_COUNT(refused); i++) {
        assert_status(PAWL_INVALID, pawl_runtime_add(test->runtime, &refused[i]));
        assert_error_mentions(refused[i].name);
    }
}

static bool sign_and_pass_odd_ticks(pawl_context *context) {
    order[strlen(order)] = '?';
    return context->tick % 2 == 1;
}

static void a_gate_is_asked_once_when_due_and_holds_up_no_successor(fixture *test) {
    add_system(test, (pawl_system){"a", "a", sign, .chunks = 2, .divisor = 3,
                                   .should_run = sign_and_pass_odd_ticks});
    add_system(test, (pawl_system){"b", "b", sign, .after = "a"});
    assert_order(test, "?b");
    assert_int_equal(row_of(test, "a").skip, PAWL_SKIP_GATE);
    assert_order(test, "b");
    assert_int_equal(row_of(test, "a").skip, PAWL_SKIP_DIVISOR);
    assert_order(test, "b");
    assert_order(test, "?aab");
}

static pawl_status note_dt(pawl_context *context) {
    *(float *)context->user = context->dt;
    return PAWL_OK;
}

static void dt_counts_the_ticks_passed_over_across_a_restart(fixture *test) {
    float dt = -1;
    for (int64_t tick = 0; tick <= 6; tick++) {
        reopen_db(test);
        add_system(test, (pawl_system){"slow", &dt, note_dt, .divisor = 3});
        step(test, 1, tick * OS_SECOND_NS);
        const float expected[] = {0, 1 + 2 + 3, 4 + 5 + 6};
        assert_true(dt == expected[tick / 3]);
    }
}

static pawl_status fail_to_prepare(pawl_context *context, uint32_t *chunks) {
    *chunks = 4;
    return always_fail(context);
}

static void note_failure(void *user, const pawl_failure *failure) {
    (void)snprintf(user, sizeof order, "%d %s: %s", (int)failure->tick, failure->system,
                   failure->status == PAWL_ABORTED ? failure->message : "");
}

static void a_failure_skips_what_follows_in_its_dag_only(fixture *test) {
    const pawl_system failing[] = {
        {"bad", .run = always_fail, .writes = "Mana"},
        {"bad", .run = always_fail, .writes = "Mana", .chunks = 5},
        {"bad", .run = do_nothing, .writes = "Mana", .prepare = fail_to_prepare}};
    FOR_EACH_WORKER_COUNT (workers) {
        for (size_t i = 0; i < PAWL_COUNT(failing); i++) {
            char told[sizeof order] = "";
            char expected[sizeof order];
            start_runtime(test, (pawl_runtime_options){told, workers, "early, late",
                                                       .on_failure = note_failure});
            add_system(test, failing[i]);
            add_system(test, (pawl_system){"child", "x", sign, .reads = "Mana"});
            add_system(test, (pawl_system){"heir", "y", sign, .reads = "Bank", .after = "child"});
            add_system(test, (pawl_system){"branch", "a", sign, .writes = "Wallet"});
            add_system(test, (pawl_system){"neighbour", "b", sign, .dag = "other"});
            add_system(test, (pawl_system){"later", "c", sign, .track = "late"});
            (void)snprintf(expected, sizeof expected, "%d bad: out of luck",
                           (int)stats_of(test).ticks);
            assert_order(test, "abc");
            assert_string_equal(told, expected);
            assert_int_equal(row_of(test, "bad").status, PAWL_ABORTED);
            assert_int_equal(row_of(test, "heir").skip, PAWL_SKIP_DEPENDENCY_FAILED);
            assert_int_equal(runtime_stats_of(test).system_failures, 1);
        }
    }
}

static void the_strict_policy_cancels_the_rest_and_still_fences(fixture *test) {
    FOR_EACH_WORKER_COUNT (workers) {
        char told[sizeof order] = "";
        start_runtime(test, (pawl_runtime_options){told, workers, "early, late",
                                                   .on_failure = note_failure, .strict = true});
        add_system(test, (pawl_system){"bad", .run = always_fail});
        add_system(test, (pawl_system){"later", .run = do_nothing, .track = "late"});
        assert_step_fails(test, "bad", "out of luck");
        assert_non_null(strstr(told, "bad"));
        assert_int_equal(row_of(test, "later").skip, PAWL_SKIP_CANCELLED);
        assert_status(PAWL_SYSTEM_FAILED, pawl_runtime_run(test->runtime, NULL));
    }
}

enum { SYSTEMS = 14, PLAYERS = 300, TICKS = 6, AMOUNTS = 5, CHUNKS = 7, OUTSIDERS = 2 };

typedef enum kind { CALLBACK, CHUNKED, QUERY, PARALLEL_QUERY, PIPELINE, KINDS } kind;

static const char *const amounts[AMOUNTS] = {AMOUNT_COMPONENTS};

/* Relaxed, so that only the runtime orders the threads. */
static atomic_uint moments;

typedef struct actor {
    char name[8];
    kind kind;
    uint32_t read, written, track, dag, divisor;
    uint32_t rank;             /* dependencies follow the ranks, and so have no cycle */
    const struct actor *after; /* or null */
    atomic_uint first_moment, last_moment, work;
} actor;

static void act(actor *self, uint32_t work) {
    const uint32_t now = atomic_fetch_add_explicit(&moments, 1, memory_order_relaxed) + 1;
    uint32_t seen = 0;
    atomic_compare_exchange_strong_explicit(&self->first_moment, &seen, now, memory_order_relaxed,
                                            memory_order_relaxed);
    sched_yield();
    atomic_fetch_add_explicit(&self->work, work, memory_order_relaxed);
    atomic_store_explicit(&self->last_moment,
                          atomic_fetch_add_explicit(&moments, 1, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

static pawl_status act_once(pawl_context *context) {
    act(context->user, 1U << context->chunk);
    return PAWL_OK;
}

static void act_on_batch(pawl_run *batch, float dt, void *user) {
    (void)dt;
    actor *self = user;
    (void)pawl_run_column(batch, amounts[self->read], sizeof(int64_t));
    act(self, batch->count);
    raise_column(batch, amounts[self->written]);
}

static pawl_status act_on_run(pawl_context *context, pawl_run *run) {
    act_on_batch(run, context->dt, context->user);
    return PAWL_OK;
}

static void cast_actors(fixture *test, actor *actors, bool is_shuffled) {
    dice *random = &test->random;
    for (uint32_t i = 0; i < SYSTEMS; i++) {
        actors[i] = (actor){.rank = is_shuffled ? dice_below(random, 100) : i};
        (void)snprintf(actors[i].name, sizeof actors[i].name, "s%u", i);
        actors[i].kind = dice_below(random, test->db != NULL ? KINDS : QUERY);
        actors[i].written = dice_below(random, AMOUNTS);
        actors[i].read = (actors[i].written + 1 + dice_below(random, AMOUNTS - 1)) % AMOUNTS;
        actors[i].track = dice_one_in(random, 4);
        actors[i].dag = dice_one_in(random, 4);
        actors[i].divisor = 1 + dice_one_in(random, 4);
    }
    for (actor *self = actors; self < actors + SYSTEMS; self++) {
        const actor *other = &actors[dice_below(random, SYSTEMS)];
        if (other->rank < self->rank && other->track == self->track && other->dag == self->dag) {
            self->after = other;
        }
    }
}

static void add_actor(fixture *test, actor *self) {
    static pawl_kernel *const kernels[] = {act_on_batch};
    const pawl_query query = {.reads = amounts[self->read], .writes = amounts[self->written]};
    const pawl_system kinds[KINDS] = {
        {.run = act_once, .reads = query.reads, .writes = query.writes},
        {.run = act_once, .reads = query.reads, .writes = query.writes, .chunks = CHUNKS},
        {.each = act_on_run, .query = &query},
        {.each = act_on_run, .query = &query, .parallel = true},
        {.kernels = kernels, .kernel_count = 1, .query = &query, .parallel = true}};
    pawl_system system = kinds[self->kind];
    system.name = self->name;
    system.user = self;
    system.track = self->track == 0 ? "early" : "late";
    system.dag = self->dag == 0 ? NULL : "other";
    system.after = self->after != NULL ? self->after->name : NULL;
    system.divisor = self->divisor;
    system.priority = dice_below(&test->random, 3);
    add_system(test, system);
}

static void check_pair(const actor *first, const actor *second, bool is_shuffled) {
    const bool collide = first->written == second->written || first->written == second->read ||
                         first->read == second->written;
    const bool is_before = first->last_moment < second->first_moment;
    if (first->track < second->track || second->after == first ||
        (collide && !is_shuffled && first->track == second->track && first < second)) {
        assert_true(is_before);
    }
    assert_true(!collide || is_before || second->last_moment < first->first_moment);
}

/* Adds what the tick did to each amount to `raised`. */
static void check_tick(actor *actors, uint64_t tick, bool is_shuffled, int64_t *raised) {
    static const uint32_t work[KINDS] = {1, (1 << CHUNKS) - 1, PLAYERS, PLAYERS, PLAYERS};
    for (const actor *self = actors; self < actors + SYSTEMS; self++) {
        const bool is_due = tick % self->divisor == 0;
        assert_int_equal(self->work, is_due ? work[self->kind] : 0);
        raised[self->written] += is_due && self->kind >= QUERY;
        for (const actor *other = actors; is_due && other < actors + SYSTEMS; other++) {
            if (other != self && tick % other->divisor == 0) {
                check_pair(self, other, is_shuffled);
            }
        }
    }
    for (actor *self = actors; self < actors + SYSTEMS; self++) {
        self->first_moment = self->last_moment = self->work = 0;
    }
}

static void play_schedule(fixture *test, uint32_t workers, bool is_shuffled, int64_t *raised) {
    actor actors[SYSTEMS];
    start_runtime(test, (pawl_runtime_options){.workers = workers, .tracks = "early, late"});
    cast_actors(test, actors, is_shuffled);
    for (size_t i = 0; i < SYSTEMS; i++) {
        add_actor(test, &actors[i]);
    }
    for (int i = 0; i < TICKS; i++) {
        step(test, 1, 1);
        check_tick(actors, runtime_stats_of(test).ticks - 1, is_shuffled, raised);
    }
}

static void play_schedules(fixture *test, int rounds, int64_t *raised) {
    FOR_EACH_WORKER_COUNT (workers) {
        for (int round = 0; round < rounds; round++) {
            name_variant(test, "%u workers, round %d", workers, round);
            play_schedule(test, workers, round % 2 == 1, raised);
        }
    }
}

static void random_schedules_run_legally_without_a_database(fixture *test) {
    int64_t raised[AMOUNTS] = {0};
    play_schedules(test, WORKLOAD(12, 3), raised);
}

typedef struct outsider {
    pawl_db *db;
    pawl_entity player, alarm;
    int64_t commits;
    atomic_bool stops;
} outsider;

/* Raises every stored amount of its player, and replaces its alarm. */
static pawl_status meddle_once(outsider *self, pawl_txn *txn, pawl_entity *alarm) {
    for (size_t i = 0; i < AMOUNTS - 1; i++) {
        PAWL_TRY(add_amount(txn, self->player, amounts[i], 1));
    }
    PAWL_TRY(self->alarm.id != 0 ? pawl_txn_destroy(txn, self->alarm) : PAWL_OK);
    return pawl_txn_spawn(txn, "Alarm", NULL, 0, 1, alarm);
}

static pawl_status meddle(void *user) {
    outsider *self = user;
    while (!self->stops || self->commits == 0) {
        pawl_txn *txn = NULL;
        pawl_entity alarm = {0};
        PAWL_TRY(pawl_txn_begin(self->db, &(pawl_txn_options){.durability = PAWL_DEFERRED}, &txn));
        pawl_status status = meddle_once(self, txn, &alarm); /* it reads a Commit-only value */
        if (status == PAWL_OK) {
            status = pawl_txn_commit(txn, NULL);
        } else {
            PAWL_TRY(pawl_txn_rollback(txn));
        }
        EXPECT(status == PAWL_OK || status == PAWL_CONFLICT);
        self->commits += status == PAWL_OK;
        self->alarm = status == PAWL_OK ? alarm : self->alarm;
        sched_yield();
    }
    return PAWL_OK;
}

static void random_schedules_reach_each_entity_once_beside_other_threads(fixture *test) {
    static outsider outsiders[OUTSIDERS];
    static task tasks[OUTSIDERS];
    int64_t raised[AMOUNTS] = {0};
    open_for_slicing(test);
    add_players(test, PLAYERS - OUTSIDERS, 0, NULL);
    for (size_t i = 0; i < OUTSIDERS; i++) {
        outsiders[i] = (outsider){test->db, .player = add_player(test, 0)};
        start_task(&tasks[i], meddle, &outsiders[i]);
    }
    play_schedules(test, WORKLOAD(6, 3), raised);
    for (size_t i = 0; i < OUTSIDERS; i++) {
        outsiders[i].stops = true;
    }
    assert_ok(join_tasks(tasks, OUTSIDERS));
    assert_int_equal(stored_count_of_amount(test, "Threat", raised[AMOUNTS - 1]), PLAYERS);
    reopen_db(test);
    for (size_t i = 0; i < AMOUNTS - 1; i++) {
        assert_int_equal(stored_count_of_amount(test, amounts[i], raised[i]), PLAYERS - OUTSIDERS);
        for (size_t k = 0; k < OUTSIDERS; k++) {
            assert_int_equal(stored_amount(test, outsiders[k].player, amounts[i]),
                             raised[i] + outsiders[k].commits);
        }
    }
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(explicit_order_comes_before_the_order_of_adding),
        TEST_UNOPENED(of_ready_systems_a_critical_one_starts_first),
        TEST(impossible_schedules_are_refused_by_name),
        TEST_UNOPENED(a_gate_is_asked_once_when_due_and_holds_up_no_successor),
        TEST(dt_counts_the_ticks_passed_over_across_a_restart),
        TEST(a_failure_skips_what_follows_in_its_dag_only),
        TEST(the_strict_policy_cancels_the_rest_and_still_fences),
        TEST_UNOPENED(random_schedules_run_legally_without_a_database),
        TEST_UNOPENED(random_schedules_reach_each_entity_once_beside_other_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
