/* The limits on commands, what a queued spawn reserves, and claims. */
#include "support/task.h"
#include "support/ticks.h"

static struct scene {
    pawl_db *db;
    pawl_entity players[200];
    pawl_entity spawned;
    size_t count;
    pawl_status outside;
    task outsider;
} scene;

static const Name twin = {"twin"};

static void start(fixture *test, uint32_t workers) {
    name_variant(test, "%u workers", workers);
    erase_db(test);
    open_for_slicing(test);
    scene = (struct scene){.db = test->db};
    add_players(test, PAWL_COUNT(scene.players), 0, scene.players);
    start_runtime(test, (pawl_runtime_options){.workers = workers});
}

static pawl_status spawn_a_crowd(pawl_context *context) {
    for (size_t i = 0; i < scene.count; i++) {
        pawl_commands_spawn(pawl_context_commands(context), "Alarm", NULL, 0);
    }
    return PAWL_OK;
}

static void only_bytes_limit_commands_and_that_fails_the_system(fixture *test) {
    enum { CROWD = WORKLOAD(100000, 10) };
    start(test, 1);
    scene.count = CROWD;
    add_system(test, (pawl_system){"crowd", .run = spawn_a_crowd});
    step(test, 1, 1);
    assert_int_equal(stored_count(test, "Alarm"), CROWD);

    test->options.transaction_limit_bytes = 1 << 20;
    FOR_EACH_WORKER_COUNT (workers) {
        start(test, workers);
        add_system(test, (pawl_system){"crowd", NULL, spawn_a_crowd, workers > 1 ? 8 : 0});
        scene.count = workers > 1 ? 3000 : 24000;
        assert_step_fails(test, "crowd", "transaction_limit_bytes");
        scene.count /= 3;
        step(test, 1, 1);
        assert_int_equal(stored_count(test, "Alarm"), 8000);
    }
}

static pawl_entity queue_twin(pawl_context *context) {
    return PAWL_QUEUE_SPAWN(pawl_context_commands(context), "Player", PAWL_INITIAL(Name, &twin));
}

static pawl_status reserve_twin(pawl_context *context) {
    scene.spawned = queue_twin(context);
    return PAWL_OK;
}

static pawl_status miss_twin(pawl_context *context) {
    EXPECT(queue_twin(context).id == 0);
    EXPECT(PAWL_QUEUE_SPAWN(pawl_context_commands(context), "Item", PAWL_INITIAL(Name, &twin)).id ==
           0);
    return PAWL_OK;
}

static pawl_status take_twin(pawl_txn *txn, void *user) {
    (void)user;
    return spawn_named(txn, "Player", twin, NULL);
}

static pawl_status take_twin_at_once(pawl_context *context) {
    return take_twin(pawl_context_txn(context), NULL);
}

static pawl_status take_twin_outside(void *user) {
    scene.outside = pawl_txn_retry(scene.db, NULL, 3, take_twin, user, NULL);
    return PAWL_OK;
}

static pawl_status wait_for_outsider(pawl_context *context) {
    (void)context;
    return run_on_another_thread(take_twin_outside, NULL);
}

static void a_queued_key_is_reserved_against_systems_and_other_threads(fixture *test) {
    start(test, 1);
    add_system(test, (pawl_system){"first", .run = reserve_twin, .spawns = "Player"});
    add_system(test, (pawl_system){"second", .run = miss_twin, .spawns = "Player, Item"});
    add_system(test,
               (pawl_system){"wait", .run = wait_for_outsider, .after = "second", .reads = "Blob"});
    add_system(test, (pawl_system){"third", .run = take_twin_at_once, .after = "wait"});
    assert_step_fails(test, "third", "Name.text");
    assert_int_equal(row_of(test, "third").status, PAWL_DUPLICATE);
    assert_int_equal(scene.outside, PAWL_DUPLICATE);
    assert_true(is_alive(test, scene.spawned));
    assert_int_equal(runtime_stats_of(test).spawns_dropped, 0);
}

static pawl_status reserve_and_take(pawl_context *context) {
    PAWL_TRY(reserve_twin(context));
    return take_twin_at_once(context);
}

static pawl_status reserve_and_take_aside(pawl_context *context) {
    pawl_txn *side = NULL;
    PAWL_TRY(reserve_twin(context));
    PAWL_TRY(pawl_context_begin_side(context, NULL, &side));
    PAWL_TRY(take_twin(side, NULL));
    scene.outside = pawl_txn_commit(side, NULL);
    return PAWL_OK;
}

static pawl_status take_and_miss(pawl_context *context) {
    PAWL_TRY(take_twin_at_once(context));
    EXPECT(queue_twin(context).id == 0);
    return PAWL_OK;
}

static void a_system_cannot_both_queue_and_commit_one_key(fixture *test) {
    start(test, 1);
    add_system(test, (pawl_system){"both", .run = reserve_and_take});
    assert_step_fails(test, "both", "Name.text");
    assert_int_equal(stats_of(test).entities, PAWL_COUNT(scene.players));
    start(test, 1);
    add_system(test, (pawl_system){"both", .run = take_and_miss});
    step(test, 1, 1);
    start(test, 1);
    add_system(test, (pawl_system){"both", .run = reserve_and_take_aside});
    assert_step_fails(test, "both", "Name.text"); /* the side-transaction has committed first */
    assert_ok(scene.outside);
    assert_false(is_alive(test, scene.spawned));
}

static pawl_status reserve_in_two_chunks(pawl_context *context) {
    EXPECT(context->chunk % 5 != 1 || queue_twin(context).id != 0);
    return PAWL_OK;
}

static void two_units_that_reserve_one_key_fail_the_system(fixture *test) {
    FOR_EACH_WORKER_COUNT (workers) {
        start(test, workers);
        add_system(test, (pawl_system){"clash", NULL, reserve_in_two_chunks, 8});
        assert_ok(pawl_runtime_run(test->runtime, &(pawl_loop){1, .flat_out = true}));
        assert_int_equal(row_of(test, "clash").status, PAWL_DUPLICATE);
        assert_int_equal(stats_of(test).entities, PAWL_COUNT(scene.players));
    }
}

static pawl_status give_items(pawl_context *context) {
    for (size_t i = 0; i < 3; i++) {
        scene.spawned = PAWL_QUEUE_SPAWN(pawl_context_commands(context), "Item",
                                         PAWL_INITIAL(Owner, &(Owner){scene.players[i]}));
        EXPECT(scene.spawned.id != 0);
    }
    return PAWL_OK;
}

static pawl_status kill_two_owners(pawl_context *context) {
    EXPECT(pawl_commands_destroy(pawl_context_commands(context), scene.players[0]));
    return pawl_txn_destroy(pawl_context_txn(context), scene.players[1]);
}

static void a_spawn_goes_with_a_target_that_dies(fixture *test) {
    start(test, 1);
    add_system(test, (pawl_system){"give", .run = give_items});
    add_system(test, (pawl_system){"kill", .run = kill_two_owners});
    step(test, 1, 1);
    assert_true(stored_count(test, "Item") == 1 && is_alive(test, scene.spawned));
    assert_int_equal(runtime_stats_of(test).spawns_dropped, 2);
}

/* Pays the second player for the first. */
static pawl_status pick_up(pawl_context *context) {
    for (int i = 0; i < 2; i++) {
        if (pawl_commands_claim(pawl_context_commands(context), scene.players[0])) {
            PAWL_TRY(add_amount(pawl_context_txn(context), scene.players[1], "Wallet", 1));
        }
    }
    return context->user != NULL ? always_fail(context) : PAWL_OK;
}

static pawl_status just_destroy(pawl_context *context) {
    EXPECT(pawl_commands_destroy(pawl_context_commands(context), scene.players[0]));
    return PAWL_OK;
}

static void add_picker(fixture *test, const char *name, void *fails) {
    add_system(test, (pawl_system){name, fails, pick_up, .dag = name, .writes = "Wallet",
                                   .destroys = "Player"});
}

static void a_pickup_pays_once(fixture *test) {
    FOR_EACH_WORKER_COUNT (workers) {
        start(test, workers);
        add_picker(test, "unlucky", &scene);
        add_picker(test, "first", NULL);
        add_picker(test, "second", NULL);
        for (int i = 0; i < 2; i++) {
            assert_step_fails(test, "unlucky", "out of luck");
            assert_int_equal(stored_amount(test, scene.players[1], "Wallet"), 1);
            assert_false(is_alive(test, scene.players[0]));
        }
        assert_int_equal(runtime_stats_of(test).commands_refused, 0);

        start(test, workers);
        add_system(test, (pawl_system){"destroy", .run = just_destroy, .destroys = "Player"});
        add_picker(test, "late", NULL);
        step(test, 1, 1);
        assert_int_equal(stored_amount(test, scene.players[1], "Wallet"), 0);
    }
}

static pawl_status destroy_the_claimed(pawl_context *context) {
    pawl_txn *side = NULL;
    if (context->user != NULL) {
        PAWL_TRY(pawl_commands_claim(pawl_context_commands(context), scene.players[0])
                     ? PAWL_OK
                     : PAWL_ABORTED);
    }
    EXPECT(pawl_txn_destroy(pawl_context_txn(context), scene.players[0]) == PAWL_NOT_FOUND);
    PAWL_TRY(pawl_context_begin_side(context, NULL, &side));
    const pawl_status status = pawl_txn_destroy(side, scene.players[0]);
    PAWL_TRY(pawl_txn_rollback(side));
    EXPECT(status == PAWL_NOT_FOUND);
    EXPECT(pawl_commands_destroy(pawl_context_commands(context), scene.players[2]));
    return pawl_txn_destroy(pawl_context_txn(context), scene.players[2]);
}

static void a_claimed_entity_cannot_be_destroyed_again(fixture *test) {
    for (int is_own_claim = 0; is_own_claim < 2; is_own_claim++) {
        start(test, 1);
        step(test, 1, 1);
        start_runtime(test, (pawl_runtime_options){.workers = 1});
        if (!is_own_claim) {
            add_picker(test, "first", NULL);
        }
        add_system(test, (pawl_system){"late", is_own_claim ? &scene : NULL, destroy_the_claimed,
                                       .destroys = "Player"});
        step(test, 1, 1);
        assert_false(is_alive(test, scene.players[0]) || is_alive(test, scene.players[2]));
    }
}

static pawl_status claim_own_rows(pawl_context *context, pawl_run *run) {
    pawl_commands *commands = pawl_context_commands(context);
    for (uint32_t i = 0; i < run->count; i++) {
        EXPECT(pawl_commands_claim(commands, run->entities[i]) ==
               (run->entities[i].id != scene.players[0].id));
        EXPECT(!pawl_commands_claim(commands, run->entities[i]));
    }
    return PAWL_OK;
}

static pawl_status claim_the_first(pawl_context *context, pawl_run *run) {
    (void)run;
    return pick_up(context);
}

static void a_unit_claims_only_its_own_rows(fixture *test) {
    const pawl_query wallets = {.archetype = "Player", .writes = "Wallet"};
    FOR_EACH_WORKER_COUNT (workers) {
        start(test, workers);
        add_players(test, 3000, 0, NULL);
        add_system(test, (pawl_system){"foreign", .each = claim_the_first, .query = &wallets,
                                       .parallel = true, .destroys = "Player"});
        assert_step_fails(test, "foreign", "its own runs");
        assert_true(is_alive(test, scene.players[0]));

        start_runtime(test, (pawl_runtime_options){.workers = workers});
        add_system(test, (pawl_system){"undeclared", .run = pick_up, .writes = "Wallet"});
        assert_step_fails(test, "undeclared", "destroys");

        start_runtime(test, (pawl_runtime_options){.workers = workers});
        add_system(test, (pawl_system){"destroy", .run = just_destroy, .destroys = "Player"});
        add_system(test, (pawl_system){"own", .each = claim_own_rows, .query = &wallets,
                                       .parallel = true, .destroys = "Player"});
        step(test, 1, 1);
        assert_int_equal(stats_of(test).entities, 0);
    }
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(only_bytes_limit_commands_and_that_fails_the_system),
        TEST_UNOPENED(a_queued_key_is_reserved_against_systems_and_other_threads),
        TEST_UNOPENED(a_system_cannot_both_queue_and_commit_one_key),
        TEST_UNOPENED(two_units_that_reserve_one_key_fail_the_system),
        TEST_UNOPENED(a_spawn_goes_with_a_target_that_dies),
        TEST_UNOPENED(a_pickup_pays_once),
        TEST_UNOPENED(a_claimed_entity_cannot_be_destroyed_again),
        TEST_UNOPENED(a_unit_claims_only_its_own_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
