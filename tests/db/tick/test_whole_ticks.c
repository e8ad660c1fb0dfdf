/* Kills of a ticking world: whole ticks, seals, and determinism across restarts. */
#include "support/crash.h"
#include "support/task.h"

enum { PLAYERS = WORKLOAD(1500, 10), LIFE_TICKS = 120, DELTA_NS = 1000 };

typedef struct progress {
    pawl_entity clerk;
    uint64_t reported_ticks;
} progress;

/* Counts ticks in the clerk's wallet, and replaces players chosen by the order of iteration, so
 * that any drift in ids or placement reaches the state hash. */
static pawl_status churn(pawl_context *context) {
    const progress *world = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    PAWL_TRY(add_amount(txn, world->clerk, "Wallet", 1));
    dice random = {context->tick};
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, &(pawl_query){.archetype = "Player"}, &cursor));
    for (const pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        for (uint32_t i = 0; i < run->count; i++) {
            if (dice_one_in(&random, PLAYERS / 15) && run->entities[i].id != world->clerk.id) {
                PAWL_TRY(pawl_txn_destroy(txn, run->entities[i]));
                PAWL_TRY(spawn_player(txn, (int64_t)context->tick + 1, NULL));
            }
        }
    }
    return pawl_cursor_close(cursor);
}

static void assert_at_a_tick_boundary(const fixture *test) {
    const progress *world = test->shared;
    const uint64_t ticks = recovery_of(test).ticks_fenced;
    assert_true(ticks >= world->reported_ticks);
    assert_int_equal(recovery_of(test).ticks_begun, ticks);
    assert_int_equal(stored_amount(test, world->clerk, "Wallet"), ticks);
    assert_int_equal(stored_count_of_amount(test, "Health", (int64_t)ticks), PLAYERS);
    assert_int_equal(stored_count_of_amount(test, "Mana", (int64_t)ticks), PLAYERS);
    assert_int_equal(stats_of(test).game_time_ns, ticks > 0 ? (ticks - 1) * DELTA_NS : 0);
}

static void live_until(fixture *test, uint64_t ticks) {
    progress *world = test->shared;
    assert_at_a_tick_boundary(test);
    add_system(test, (pawl_system){"heal", "Health", .each = raise_each,
                                   .query = &(pawl_query){.writes = "Health"}});
    add_system(test, (pawl_system){"rest", "Mana", .each = raise_each,
                                   .query = &(pawl_query){.writes = "Mana"}});
    add_system(test, (pawl_system){"churn", world, .run = churn});
    while (stats_of(test).ticks < ticks) {
        step(test, 1, DELTA_NS);
        const pawl_db_stats stats = stats_of(test);
        assert_true(stats.durable_ticks + 1 >= stats.ticks);
        world->reported_ticks = stats.durable_ticks;
    }
}

static void live(fixture *test) {
    live_until(test, LIFE_TICKS);
}

static void found_world(fixture *test) {
    progress *world = test->shared;
    erase_db(test);
    open_db(test);
    *world = (progress){add_player(test, 0), 0};
    add_players(test, PLAYERS - 1, 0, NULL);
    reopen_db(test);
}

static void a_world_ends_the_same_however_often_it_is_stopped(fixture *test) {
    share_memory(test, sizeof(progress));
    found_world(test);
    live(test);
    const uint64_t undisturbed = hash_of(test);

    found_world(test);
    for (uint64_t ticks = LIFE_TICKS / 4; ticks <= LIFE_TICKS; ticks += LIFE_TICKS / 4) {
        live_until(test, ticks);
        reopen_db(test);
    }
    assert_int_equal(hash_of(test), undisturbed);

    found_world(test);
    int kills = 0;
    while (crash_at(test, live, 1 + dice_below(&test->random, 70))) {
        name_variant(test, "kill %d", ++kills);
    }
    assert_true(kills >= 3);
    open_db(test);
    live(test);
    assert_int_equal(hash_of(test), undisturbed);
}

typedef enum seal { NO_SEAL, WAIT, FLUSH, APPLICATION, SIDE, IMMEDIATE_SYSTEM, SEALS } seal;

typedef struct interruption {
    fixture *test;
    pawl_entity player;
    seal kind;
    uint64_t fatal_tick;
} interruption;

static pawl_status earn(pawl_context *context) {
    const interruption *plan = context->user;
    PAWL_TRY(add_amount(pawl_context_txn(context), plan->player, "Mana", 1));
    return add_amount(pawl_context_txn(context), plan->player, "Wallet", 1);
}

static pawl_status spawn_chest(pawl_txn *txn, void *unused) {
    (void)unused;
    return pawl_txn_spawn(txn, "Chest", NULL, 0, 1, NULL);
}

static pawl_status interrupt_from_outside(void *user) {
    const interruption *plan = user;
    pawl_db *db = plan->test->db;
    pawl_db_stats stats;
    PAWL_TRY(pawl_db_get_stats(db, &stats));
    switch (plan->kind) {
    case WAIT:
        EXPECT(pawl_db_wait_tsn(db, stats.tsn, 30) == PAWL_TIMEOUT);
        return PAWL_OK;
    case FLUSH:
        return pawl_db_flush(db);
    case APPLICATION:
        return pawl_txn_retry(db, NULL, 1, spawn_chest, NULL, NULL);
    default:
        return PAWL_OK;
    }
}

static pawl_status interrupt(pawl_context *context) {
    interruption *plan = context->user;
    if (context->tick < plan->fatal_tick) {
        return PAWL_OK;
    }
    PAWL_TRY(pawl_db_wait_ticks(plan->test->db, context->tick, PATIENCE_MS));
    if (plan->kind == SIDE) {
        pawl_txn *side = NULL;
        PAWL_TRY(pawl_context_begin_side(context, NULL, &side));
        PAWL_TRY(pawl_txn_spawn(side, "Alarm", NULL, 0, 1, NULL));
        PAWL_TRY(pawl_txn_commit(side, NULL));
    }
    PAWL_TRY(run_on_another_thread(interrupt_from_outside, plan));
    crash_now();
}

static void die_in_mid_tick(fixture *test) {
    interruption *plan = test->shared;
    add_system(test, (pawl_system){"earn", plan, .run = earn, .writes = "Wallet, Mana",
                                   .durability = plan->kind == IMMEDIATE_SYSTEM
                                                     ? PAWL_IMMEDIATE
                                                     : PAWL_DEFAULT_DURABILITY});
    add_system(test, (pawl_system){"interrupt", plan, .run = interrupt, .reads = "Mana",
                                   .spawns = "Alarm"});
    step(test, plan->fatal_tick + 1, DELTA_NS);
    fail();
}

static pawl_status note_tick(pawl_context *context) {
    *(uint64_t *)context->user = context->tick;
    return PAWL_OK;
}

static void a_systems_commit_survives_only_behind_a_seal(fixture *test) {
    interruption *plan = share_memory(test, sizeof *plan);
    for (seal kind = NO_SEAL; kind < SEALS; kind++) {
        name_variant(test, "seal %d", kind);
        open_db(test);
        *plan = (interruption){test, add_player(test, 0), kind, .fatal_tick = 3};
        crash_after(test, die_in_mid_tick);
        open_db(test);
        const uint64_t begun = kind >= FLUSH ? 4 : 3;
        assert_int_equal(recovery_of(test).ticks_fenced, 3);
        assert_int_equal(recovery_of(test).ticks_begun, begun);
        assert_int_equal(stored_amount(test, plan->player, "Mana"), begun);
        assert_int_equal(stored_amount(test, plan->player, "Wallet"), begun);
        assert_int_equal(recovery_of(test).entities, 1 + (kind == APPLICATION || kind == SIDE));

        /* The number of the broken tick stays used, even if the world is only opened and closed. */
        reopen_db(test);
        uint64_t next = 0;
        add_system(test, (pawl_system){"note", &next, .run = note_tick});
        step(test, 1, DELTA_NS);
        assert_int_equal(next, begun);
        erase_db(test);
    }
}

static pawl_status hoard(pawl_context *context) {
    static const Blob blob = {{1}};
    for (int i = 0; i < 8; i++) {
        PAWL_TRY(PAWL_SPAWN(pawl_context_txn(context), "Chest", NULL, PAWL_INITIAL(Blob, &blob)));
    }
    return PAWL_OK;
}

static void the_unsealed_tail_has_a_limit(fixture *test) {
    test->options.transaction_limit_bytes = 20 * sizeof(Blob);
    open_db(test);
    static const char *const names[] = {"first", "second", "third"};
    for (size_t i = 0; i < PAWL_COUNT(names); i++) {
        add_system(test, (pawl_system){names[i], .run = hoard});
    }
    for (uint64_t tick = 1; tick <= 2; tick++) {
        assert_status(PAWL_SYSTEM_FAILED, pawl_runtime_step(test->runtime, DELTA_NS));
        assert_error_mentions("third");
        assert_int_equal(stored_count(test, "Chest"), 16 * tick);
    }
}

static pawl_status hoard_on_the_side(pawl_context *context) {
    static const Blob blob = {{1}};
    for (int i = 0; i < 100; i++) {
        pawl_txn *side = NULL;
        PAWL_TRY(pawl_context_begin_side(context, &(pawl_txn_options){.durability = PAWL_DEFERRED},
                                         &side));
        PAWL_TRY(PAWL_SPAWN(side, "Chest", NULL, PAWL_INITIAL(Blob, &blob)));
        PAWL_TRY(pawl_txn_commit(side, NULL));
    }
    return PAWL_OK;
}

static void deferred_commits_in_mid_tick_leave_room_for_the_systems(fixture *test) {
    test->options.transaction_limit_bytes = 20 * sizeof(Blob);
    open_db(test);
    add_system(test, (pawl_system){"aside", .run = hoard_on_the_side});
    add_system(test, (pawl_system){"own", .run = hoard});
    step(test, 1, DELTA_NS);
    assert_int_equal(stored_count(test, "Chest"), 108);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_world_ends_the_same_however_often_it_is_stopped),
        TEST_UNOPENED(a_systems_commit_survives_only_behind_a_seal),
        TEST_UNOPENED(the_unsealed_tail_has_a_limit),
        TEST_UNOPENED(deferred_commits_in_mid_tick_leave_room_for_the_systems),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
