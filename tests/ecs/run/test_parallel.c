/* Chunked callbacks, parallel queries and pipelines. */
#include "support/task.h"
#include "support/ticks.h"

enum { PLAYERS = 700, MAX_WORKERS = 8 };

typedef struct meeting {
    atomic_uint arrivals;
    atomic_bool is_complete;
    uint32_t calls[MAX_WORKERS]; /* by worker */
} meeting;

static pawl_status meet(pawl_context *context) {
    meeting *rendezvous = context->user;
    EXPECT(context->worker >= 0 && context->worker < (int32_t)context->worker_count);
    rendezvous->calls[context->worker]++;
    if (++rendezvous->arrivals == context->worker_count) {
        rendezvous->is_complete = true;
    }
    EXPECT(await_flag(&rendezvous->is_complete, PATIENCE_MS));
    return PAWL_OK;
}

static void assert_all_workers_meet(const fixture *test, meeting *rendezvous, uint32_t workers) {
    for (int tick = 0; tick < 3; tick++) {
        *rendezvous = (meeting){0};
        step(test, 1, 1);
        for (uint32_t worker = 0; worker < workers; worker++) {
            assert_int_equal(rendezvous->calls[worker], 1);
        }
    }
}

static void chunks_and_unrelated_systems_run_at_once_in_slots_of_their_own(fixture *test) {
    static const char *const names[MAX_WORKERS] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    meeting rendezvous;
    FOR_EACH_WORKER_COUNT (workers) {
        start_runtime(test, (pawl_runtime_options){.workers = workers});
        add_system(test, (pawl_system){"meet", &rendezvous, meet, .chunks = workers});
        assert_all_workers_meet(test, &rendezvous, workers);
        assert_int_equal(row_of(test, "meet").workers, workers);

        start_runtime(test, (pawl_runtime_options){.workers = workers});
        for (uint32_t i = 0; i < workers; i++) {
            add_system(test, (pawl_system){names[i], &rendezvous, meet, .reads = "map"});
        }
        assert_all_workers_meet(test, &rendezvous, workers);
    }
}

static pawl_status ask_for_chunks(pawl_context *context, uint32_t *chunks) {
    static const uint32_t by_tick[] = {0, 100, PAWL_MAX_CHUNKS + 1};
    *chunks = by_tick[context->tick];
    return PAWL_OK;
}

static pawl_status count_chunk(pawl_context *context) {
    EXPECT(context->chunk_count == 100 && context->chunk < 100);
    EXPECT(pawl_context_txn(context) == NULL && pawl_context_commands(context) == NULL);
    ((uint8_t *)context->user)[context->chunk]++;
    return PAWL_OK;
}

static void a_prepare_step_chooses_the_chunk_count(fixture *test) {
    FOR_EACH_WORKER_COUNT (workers) {
        uint8_t calls[100] = {0};
        start_runtime(test, (pawl_runtime_options){.workers = workers});
        add_system(test, (pawl_system){"count", calls, count_chunk, .prepare = ask_for_chunks});
        step(test, 2, 1);
        assert_status(PAWL_SYSTEM_FAILED, pawl_runtime_step(test->runtime, 1));
        assert_int_equal(row_of(test, "count").status, PAWL_LIMIT);
        for (size_t i = 0; i < sizeof calls; i++) {
            assert_int_equal(calls[i], 1);
        }
    }
}

static pawl_status pay_and_fail_on_odd_ticks(pawl_context *context, pawl_run *run) {
    EXPECT(context->chunk < context->chunk_count && run->count <= context->cluster_count * 64);
    raise_column(run, "Wallet");
    raise_column(run, "Mana");
    return context->tick % 2 == 1 && context->first_cluster == 3 ? always_fail(context) : PAWL_OK;
}

static void all_chunks_commit_as_one_or_not_at_all(fixture *test) {
    open_for_slicing(test);
    add_players(test, PLAYERS, 0, NULL);
    int64_t rounds = 0;
    FOR_EACH_WORKER_COUNT (workers) {
        start_runtime(test, (pawl_runtime_options){.workers = workers});
        add_system(test, (pawl_system){"pay", .each = pay_and_fail_on_odd_ticks, .parallel = true,
                                       .query = &(pawl_query){.writes = "Wallet, Mana"}});
        const uint64_t commits = stats_of(test).commits;
        step(test, 1, 1);
        assert_step_fails(test, "pay", "out of luck");
        rounds++;
        assert_int_equal(stats_of(test).commits, commits + 1);
        assert_int_equal(row_of(test, "pay").chunks > 1, workers > 1);
        assert_int_equal(stored_count_of_amount(test, "Wallet", rounds), PLAYERS);
        assert_int_equal(stored_count_of_amount(test, "Mana", rounds), PLAYERS);
    }
}

static void a_query_that_costs_little_is_no_longer_split(fixture *test) {
    open_on_fake_clock(test, 1);
    add_players(test, PLAYERS, 0, NULL);
    start_runtime(test, (pawl_runtime_options){.workers = 2});
    add_system(test, (pawl_system){"rest", "Mana", .each = raise_each, .parallel = true,
                                   .query = &(pawl_query){.writes = "Mana"}});
    step(test, 1, 1);
    assert_true(row_of(test, "rest").chunks > 1);
    step(test, 1, 1);
    assert_int_equal(row_of(test, "rest").chunks, 1);
    assert_int_equal(stored_count_of_amount(test, "Mana", 2), PLAYERS);
}

/* On even ticks the two chunks write different components, and on odd ticks the same. */
static pawl_status write_one_player(pawl_context *context) {
    const pawl_entity *player = context->user;
    const bool banks = context->chunk == 1 && context->tick % 2 == 0;
    return add_amount(pawl_context_txn(context), *player, banks ? "Bank" : "Wallet", 1);
}

static void two_units_conflict_over_a_component_whatever_the_workers(fixture *test) {
    FOR_EACH_WORKER_COUNT (workers) {
        pawl_entity player = add_player(test, 0);
        start_runtime(test, (pawl_runtime_options){.workers = workers});
        add_system(test, (pawl_system){"share", &player, write_one_player, .chunks = 2});
        step(test, 1, 1);
        assert_step_fails(test, "conflict", "Wallet");
        assert_int_equal(stored_amount(test, player, "Wallet"), 1);
        assert_int_equal(stored_amount(test, player, "Bank"), 1);
    }
}

static pawl_status reach_around(pawl_context *context, pawl_run *run) {
    pawl_txn *txn = pawl_context_txn(context);
    pawl_cursor *cursor = NULL;
    pawl_entity found;
    int64_t amount = 0;
    EXPECT(read_amount(txn, run->entities[0], "Threat", &amount) == PAWL_DENIED);
    EXPECT(write_amount(txn, run->entities[0], "Threat", 1) == PAWL_DENIED);
    EXPECT(pawl_txn_find(txn, "Threat.amount", pawl_int(0), &found) == PAWL_DENIED);
    EXPECT(pawl_cursor_open(txn, &(pawl_query){.reads = "Threat"}, &cursor) == PAWL_DENIED);
    EXPECT(pawl_txn_spawn(txn, "Alarm", NULL, 0, 1, NULL) == PAWL_DENIED);
    PAWL_TRY(read_amount(txn, run->entities[0], "Mana", &amount));
    raise_column(run, "Threat");
    pawl_txn *side = NULL;
    PAWL_TRY(
        pawl_context_begin_side(context, &(pawl_txn_options){.durability = PAWL_GROUP}, &side));
    EXPECT(read_amount(side, run->entities[0], "Threat", &amount) == PAWL_DENIED);
    PAWL_TRY(pawl_txn_spawn(side, "Alarm", NULL, 0, run->count, NULL));
    return pawl_txn_commit(side, NULL);
}

static void a_chunk_reaches_the_transient_data_that_it_writes_only_in_its_runs(fixture *test) {
    add_players(test, PLAYERS, 0, NULL);
    start_runtime(test, (pawl_runtime_options){.workers = MAX_WORKERS});
    add_system(test, (pawl_system){"reach", .each = reach_around, .parallel = true,
                                   .query = &(pawl_query){.writes = "Threat"}, .reads = "Mana",
                                   .spawns = "Alarm"});
    step(test, 1, 1);
    assert_int_equal(stored_count_of_amount(test, "Threat", 1), PLAYERS);
    assert_int_equal(stored_count(test, "Alarm"), PLAYERS);
}

static void raise_mana(pawl_run *batch, float dt, void *user) {
    int64_t *mana = pawl_run_column_mut(batch, "Mana", sizeof *mana);
    for (uint32_t i = 0; i < batch->count; i++) {
        mana[i] += (int64_t)dt;
    }
    ++*(uint32_t *)user;
}

static void bank_mana(pawl_run *batch, float dt, void *user) {
    (void)dt;
    (void)user;
    const int64_t *mana = pawl_run_column(batch, "Mana", sizeof *mana);
    int64_t *bank = pawl_run_column_mut(batch, "Bank", sizeof *bank);
    for (uint32_t i = 0; i < batch->count; i++) {
        bank[i] = 10 * mana[i];
    }
}

static void a_pipeline_packs_scattered_rows_and_runs_its_kernels_in_turn(fixture *test) {
    static pawl_kernel *const kernels[] = {raise_mana, bank_mana};
    for (int i = 0; i < PLAYERS; i++) {
        add_player(test, i % 2);
    }
    const pawl_filter odd = {"Wallet.amount", PAWL_EQ, pawl_int(1)};
    const pawl_query query = {
        .writes = "Mana, Bank", .filters = &odd, .filter_count = 1, .no_index = true};
    uint32_t batches = 0;
    add_system(test, (pawl_system){"flow", &batches, .kernels = kernels, .kernel_count = 2,
                                   .query = &query});
    step(test, 2, 3 * OS_SECOND_NS);
    assert_in_range(batches, 2, PLAYERS / 32);
    assert_int_equal(stored_count_of_amount(test, "Bank", 40), PLAYERS / 2);
    assert_int_equal(stored_count_of_amount(test, "Mana", 4), PLAYERS / 2);
    assert_int_equal(stored_count_of_amount(test, "Mana", 0), PLAYERS / 2);
}

typedef struct jam {
    pawl_db *db;
    pawl_entity player;
    task outsider;
    atomic_bool is_queued;
} jam;

static pawl_status pay_twice(pawl_txn *txn, void *user) {
    const jam *scene = user;
    PAWL_TRY(add_amount(txn, scene->player, "Wallet", 1));
    return write_amount(txn, scene->player, "Bank", 1);
}

static pawl_status pay_from_outside(void *user) {
    return pawl_txn_retry(((jam *)user)->db, NULL, 1, pay_twice, user, NULL);
}

/* The pauses only make the jam likely; the test passes without them. */
static pawl_status let_a_commit_queue(pawl_context *context, uint32_t *chunks) {
    jam *scene = context->user;
    start_task(&scene->outsider, pay_from_outside, scene);
    sleep_ms(30);
    scene->is_queued = true;
    sleep_ms(30);
    *chunks = 2;
    return PAWL_OK;
}

static pawl_status await_the_queue(pawl_context *context) {
    EXPECT(await_flag(&((jam *)context->user)->is_queued, PATIENCE_MS));
    return PAWL_OK;
}

/* The commit waits for "wide", and the readers wait behind the commit, one for each worker. */
static void systems_that_wait_behind_a_commit_leave_a_worker_for_the_chunks(fixture *test) {
    jam scene = {test->db, .player = add_player(test, 0)};
    start_runtime(test, (pawl_runtime_options){.workers = 2});
    add_system(test, (pawl_system){"wide", &scene, do_nothing, .prepare = let_a_commit_queue,
                                   .reads = "Wallet"});
    add_system(test, (pawl_system){"delay", &scene, await_the_queue, .reads = "Timer"});
    add_system(test, (pawl_system){"one", .run = do_nothing, .reads = "Bank", .after = "delay"});
    add_system(test, (pawl_system){"two", .run = do_nothing, .reads = "Bank", .after = "delay"});
    step(test, 1, 1);
    assert_ok(join_task(&scene.outsider));
    assert_int_equal(stored_amount(test, scene.player, "Bank"), 1);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(chunks_and_unrelated_systems_run_at_once_in_slots_of_their_own),
        TEST_UNOPENED(a_prepare_step_chooses_the_chunk_count),
        TEST_UNOPENED(all_chunks_commit_as_one_or_not_at_all),
        TEST_UNOPENED(a_query_that_costs_little_is_no_longer_split),
        TEST(two_units_conflict_over_a_component_whatever_the_workers),
        TEST(a_chunk_reaches_the_transient_data_that_it_writes_only_in_its_runs),
        TEST(a_pipeline_packs_scattered_rows_and_runs_its_kernels_in_turn),
        TEST(systems_that_wait_behind_a_commit_leave_a_worker_for_the_chunks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
