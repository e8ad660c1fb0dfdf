/* Spawns and destroys that wait for the fence. */
#include "support/crash.h"
#include "support/task.h"
#include "support/ticks.h"

#include <string.h>

typedef struct scene {
    fixture *test;
    pawl_entity player, spawned[4];
    bool checkpoints, seals;
    task outsider;
} scene;

/* One tick of a system that may touch everything. */
static void run_once(fixture *test, scene *stage, pawl_status (*body)(pawl_context *)) {
    start_runtime(test, (pawl_runtime_options){.workers = 2, .command_limit = 5});
    add_system(test, (pawl_system){"once", stage, .run = body});
    step(test, 1, 1);
}

static pawl_entity queue_item(pawl_context *context, pawl_entity owner) {
    return PAWL_QUEUE_SPAWN(pawl_context_commands(context), "Item",
                            PAWL_INITIAL(Owner, &(Owner){owner}));
}

static pawl_entity queue_named(pawl_context *context, Name name) {
    return PAWL_QUEUE_SPAWN(pawl_context_commands(context), "Player", PAWL_INITIAL(Name, &name));
}

static pawl_status leave_corpse_and_loot(pawl_context *context) {
    scene *stage = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    const pawl_initial mana = {"Mana", &(int64_t){7}, sizeof(int64_t)};
    EXPECT(pawl_commands_spawn_many(pawl_context_commands(context), "Player", &mana, 1, 3,
                                    stage->spawned, 3) == 3);
    stage->spawned[3] = queue_item(context, stage->spawned[0]);
    const char *archetype = "";
    int64_t amount = 0;
    uint64_t count = 0;
    PAWL_TRY(pawl_txn_archetype(txn, stage->spawned[0], &archetype));
    PAWL_TRY(pawl_query_count(txn, &(pawl_query){0}, &count));
    EXPECT(archetype == NULL && count == 0);
    EXPECT(read_amount(txn, stage->spawned[0], "Mana", &amount) == PAWL_NOT_FOUND);
    return PAWL_OK;
}

static void a_spawn_has_its_final_id_at_once_and_lives_from_the_fence(fixture *test) {
    scene stage = {0};
    run_once(test, &stage, leave_corpse_and_loot);
    assert_int_equal(runtime_stats_of(test).commands_queued, 4);
    reopen_db(test);
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(stored_amount(test, stage.spawned[i], "Mana"), 7);
    }
    assert_true(is_alive(test, stage.spawned[3]));
    remove_entity(test, stage.spawned[0]);
    assert_false(is_alive(test, stage.spawned[3]));
}

static pawl_status spawn_and_destroy(pawl_context *context) {
    const scene *stage = context->user;
    pawl_commands *commands = pawl_context_commands(context);
    const pawl_entity brief = pawl_commands_spawn(commands, "Player", NULL, 0);
    EXPECT(queue_item(context, brief).id != 0);
    EXPECT(pawl_commands_destroy(commands, brief));
    EXPECT(pawl_commands_destroy(commands, stage->player));
    EXPECT(pawl_commands_destroy(commands, stage->player));
    return PAWL_OK;
}

static void a_spawn_and_its_destroy_leave_nothing_and_repeats_do_no_harm(fixture *test) {
    scene stage = {.player = add_player(test, 0)};
    run_once(test, &stage, spawn_and_destroy);
    step(test, 1, 1);
    assert_int_equal(stats_of(test).entities, 0);
    assert_int_equal(runtime_stats_of(test).spawns_dropped, 0);
}

static pawl_status ask_too_much(pawl_context *context) {
    scene *stage = context->user;
    pawl_commands *commands = pawl_context_commands(context);
    EXPECT(!pawl_commands_destroy(commands, (pawl_entity){0}));
    EXPECT(!pawl_commands_destroy(commands, stage->player));
    EXPECT(pawl_commands_spawn(commands, "Dragon", NULL, 0).id == 0);
    EXPECT(strstr(pawl_last_error(), "Dragon") != NULL);
    EXPECT(pawl_commands_spawn(commands, "Spell", NULL, 0).id == 0);
    EXPECT(pawl_commands_spawn_many(commands, "Alarm", NULL, 0, 3, stage->spawned, 2) == 0);
    EXPECT(pawl_commands_spawn_many(commands, "Alarm", NULL, 0, 3, NULL, 0) == 3);
    EXPECT(pawl_commands_spawn_many(commands, "Alarm", NULL, 0, 2, NULL, 0) == 0);
    EXPECT(pawl_commands_pending(commands) == 3);
    EXPECT(pawl_commands_spawn(commands, "Alarm", NULL, 0).id != 0);
    EXPECT(pawl_commands_spawn(commands, "Alarm", NULL, 0).id == 0);
    return PAWL_OK;
}

static void refusals_are_counted_for_each_chunk_and_fail_nothing(fixture *test) {
    scene stage = {.player = add_player(test, 0)};
    FOR_EACH_WORKER_COUNT (workers) {
        const uint64_t before = stored_count(test, "Alarm");
        start_runtime(test, (pawl_runtime_options){.workers = workers, .command_limit = 4});
        add_system(test,
                   (pawl_system){"greedy", &stage, ask_too_much, .chunks = 10, .spawns = "Alarm"});
        step(test, 1, 1);
        assert_int_equal(runtime_stats_of(test).commands_refused, 70);
        assert_int_equal(runtime_stats_of(test).commands_queued, 40);
        assert_int_equal(stored_count(test, "Alarm"), before + 40);
    }
}

static pawl_status queue_and_fail(pawl_context *context) {
    PAWL_TRY(spawn_and_destroy(context));
    return context->chunk == 1 ? always_fail(context) : PAWL_OK;
}

static void a_failure_drops_the_commands_of_all_chunks(fixture *test) {
    scene stage = {.player = add_player(test, 0)};
    start_runtime(test, (pawl_runtime_options){.workers = 2});
    add_system(test, (pawl_system){"unlucky", &stage, queue_and_fail, .chunks = 3});
    assert_step_fails(test, "unlucky", "out of luck");
    assert_true(is_alive(test, stage.player));
    assert_int_equal(runtime_stats_of(test).commands_queued, 0);
}

static pawl_status pass_on_a_name(pawl_context *context) {
    scene *stage = context->user;
    EXPECT(queue_named(context, (Name){"heir"}).id == 0);
    EXPECT(pawl_commands_destroy(pawl_context_commands(context), stage->player));
    stage->spawned[0] = queue_named(context, (Name){"heir"});
    return PAWL_OK;
}

static void a_queued_destroy_frees_a_unique_key_for_a_queued_spawn(fixture *test) {
    scene stage = {0};
    pawl_txn *txn = begin(test);
    assert_ok(spawn_named(txn, "Player", (Name){"heir"}, &stage.player));
    commit(txn);
    run_once(test, &stage, pass_on_a_name);
    assert_true(is_alive(test, stage.spawned[0]));
    assert_false(is_alive(test, stage.player));
}

static pawl_status break_the_rules(pawl_context *context) {
    scene *stage = context->user;
    stage->spawned[0] = queue_named(context, (Name){"twin"});
    EXPECT(queue_named(context, (Name){"twin"}).id == 0);
    EXPECT(strstr(pawl_last_error(), "Name.text") != NULL);
    EXPECT(queue_item(context, stage->player).id == 0);
    EXPECT(strstr(pawl_last_error(), "Owner.entity") != NULL);
    return PAWL_OK;
}

static void duplicates_and_orphans_are_refused_when_they_are_queued(fixture *test) {
    scene stage = {.player = add_player(test, 0)};
    remove_entity(test, stage.player);
    run_once(test, &stage, break_the_rules);
    assert_true(is_alive(test, stage.spawned[0]));
    assert_int_equal(stats_of(test).entities, 1);
    assert_int_equal(runtime_stats_of(test).spawns_dropped, 0);
    assert_int_equal(runtime_stats_of(test).commands_refused, 2);
}

static pawl_status link_from_the_side(pawl_context *context) {
    pawl_entity owners[] = {queue_named(context, (Name){"queued"}), {0}};
    PAWL_TRY(spawn_player(pawl_context_txn(context), 0, &owners[1]));
    for (size_t i = 0; i < PAWL_COUNT(owners); i++) {
        pawl_txn *side = NULL;
        PAWL_TRY(pawl_context_begin_side(context, NULL, &side));
        PAWL_TRY(spawn_item(side, owners[i], NULL));
        EXPECT(pawl_txn_commit(side, NULL) == PAWL_NOT_FOUND);
        PAWL_TRY(spawn_item(pawl_context_txn(context), owners[i], NULL));
    }
    return PAWL_OK;
}

static void only_the_system_itself_may_cascade_link_to_its_uncommitted_spawns(fixture *test) {
    run_once(test, NULL, link_from_the_side);
    assert_int_equal(stored_count(test, "Item"), 2);
}

static pawl_status pay_the_player(pawl_txn *txn, void *user) {
    return add_amount(txn, ((scene *)user)->player, "Wallet", 1);
}

static pawl_status pay_too_late(void *user) {
    const scene *stage = user;
    const pawl_status status = pawl_txn_retry(stage->test->db, NULL, 2, pay_the_player, user, NULL);
    EXPECT(status == PAWL_NOT_FOUND);
    return PAWL_OK;
}

static pawl_status pick_up(pawl_context *context) {
    scene *stage = context->user;
    pawl_commands *commands = pawl_context_commands(context);
    const pawl_initial values[] = {{"Mana", &(int64_t){7}, sizeof(int64_t)},
                                   {"Threat", &(int64_t){7}, sizeof(int64_t)}};
    stage->spawned[0] = pawl_commands_spawn(commands, "Player", values, 2);
    EXPECT(pawl_commands_destroy(commands, stage->player));
    return spawn_item(pawl_context_txn(context), stage->spawned[0], &stage->spawned[1]);
}

static pawl_status invite_a_payment(pawl_context *context) {
    scene *stage = context->user;
    start_task(&stage->outsider, pay_too_late, stage);
    EXPECT(!await_flag(&stage->outsider.done, 50));
    return PAWL_OK;
}

static void the_right_behind_a_destroy_lasts_until_the_fence(fixture *test) {
    scene stage = {test, .player = add_player(test, 0)};
    add_system(test, (pawl_system){"pick", &stage, .run = pick_up});
    add_system(test, (pawl_system){"invite", &stage, invite_a_payment, .reads = "Blob"});
    add_system(test, (pawl_system){"overtake", .run = do_nothing});
    step(test, 1, 1);
    assert_ok(join_task(&stage.outsider));
}

static pawl_status seal_and_die(pawl_context *context) {
    const scene *stage = context->user;
    PAWL_TRY(stage->seals ? pawl_db_flush(stage->test->db) : PAWL_OK);
    PAWL_TRY(stage->checkpoints ? pawl_db_checkpoint(stage->test->db) : PAWL_OK);
    crash_now();
}

static void die_before_the_fence(fixture *test) {
    add_system(test, (pawl_system){"pick", test->shared, .run = pick_up});
    add_system(test, (pawl_system){"die", test->shared, .run = seal_and_die});
    step(test, 1, 1);
    fail();
}

static void do_no_work(fixture *test) {
    (void)test;
}

static void commands_survive_a_kill_exactly_if_their_commit_does(fixture *test) {
    scene *stage = share_memory(test, sizeof *stage);
    for (int variant = 0; variant < 4; variant++) {
        name_variant(test, "variant %d", variant);
        open_db(test);
        const bool survives = variant > 0;
        *stage = (scene){test, add_player(test, 0), .seals = survives, .checkpoints = variant == 2};
        crash_after(test, die_before_the_fence);
        if (variant == 3) {
            crash_after(test, do_no_work);
        }
        open_db(test);
        assert_int_equal(recovery_of(test).ticks_begun, survives);
        assert_int_equal(stats_of(test).durable_ticks, 0);
        /* They wait for the cut tick's fence, or for a write from outside. */
        assert_true(is_alive(test, stage->player));
        (void)add_player(test, 0);
        assert_int_equal(is_alive(test, stage->player), !survives);
        assert_int_equal(is_alive(test, stage->spawned[1]), survives);
        assert_int_equal(stored_count_of_amount(test, "Mana", 7), survives);
        assert_int_equal(stored_count_of_amount(test, "Threat", 7), 0);

        reopen_db(test);
        assert_int_equal(recovery_of(test).commands_applied, 0);
        assert_int_equal(is_alive(test, stage->spawned[0]), survives);
        scene next = {.player = stage->player};
        run_once(test, &next, pick_up);
        assert_true(!survives || next.spawned[0].id > stage->spawned[0].id);
        erase_db(test);
    }
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST(a_spawn_has_its_final_id_at_once_and_lives_from_the_fence),
        TEST(a_spawn_and_its_destroy_leave_nothing_and_repeats_do_no_harm),
        TEST(refusals_are_counted_for_each_chunk_and_fail_nothing),
        TEST(a_failure_drops_the_commands_of_all_chunks),
        TEST(a_queued_destroy_frees_a_unique_key_for_a_queued_spawn),
        TEST(duplicates_and_orphans_are_refused_when_they_are_queued),
        TEST(only_the_system_itself_may_cascade_link_to_its_uncommitted_spawns),
        TEST(the_right_behind_a_destroy_lasts_until_the_fence),
        TEST_UNOPENED(commands_survive_a_kill_exactly_if_their_commit_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
