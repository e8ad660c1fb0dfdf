/* Systems and attached components: parallel ones, commands, change filters and timers. */
#include "support/camp.h"
#include "support/crash.h"
#include "support/ticks.h"

#include <string.h>

enum { CROWD = WORKLOAD(5000, 2), TICKS = WORKLOAD(40, 3), FEW = 6 };

static void spawn_heroes(const fixture *test, pawl_entity *heroes, size_t count) {
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < count; i++) {
        assert_ok(PAWL_SPAWN(txn, "Hero", heroes != NULL ? &heroes[i] : NULL,
                             {"Body", &(int64_t){(int64_t)i}, 8}));
    }
    commit(txn);
}

static void open_with_heroes(fixture *test, pawl_entity *heroes, size_t count) {
    camp_declare(&test->options);
    open_db(test);
    spawn_heroes(test, heroes, count);
}

static pawl_status attach(pawl_txn *txn, pawl_entity hero, const char *name, int64_t amount) {
    return pawl_txn_attach(txn, hero, name, &amount, sizeof amount);
}

static uint64_t roll_for(const pawl_context *context, pawl_entity entity) {
    return dice_roll(&(dice){dice_seed() + entity.id * 1000 + context->tick});
}

/* Attaches and detaches in both ways, and writes text. */
static pawl_status ignite(pawl_context *context, pawl_run *run) {
    pawl_txn *txn = pawl_context_txn(context);
    pawl_commands *commands = pawl_context_commands(context);
    const bool *has_note = pawl_run_has(run, "Note");
    for (uint32_t i = 0; i < run->count; i++) {
        const pawl_entity hero = run->entities[i];
        const uint64_t roll = roll_for(context, hero) % 64;
        const int64_t until = (int64_t)(context->tick + roll % 5);
        if (roll < 4) {
            PAWL_TRY(attach(txn, hero, roll < 2 ? "Burning" : "Soaked", until));
        } else if (roll < 10) {
            EXPECT(
                pawl_commands_attach(commands, hero, roll < 7 ? "Burning" : "Chilled", &until, 8));
        } else if (roll < 16) {
            EXPECT(pawl_commands_detach(commands, hero, roll < 14 ? "Chilled" : "Note"));
        } else if (roll < 20) {
            PAWL_TRY(pawl_txn_detach(txn, hero, "Soaked"));
        } else if (roll < 24) {
            PAWL_TRY(has_note[i] ? pawl_txn_append_text(txn, hero, "Note.text", "+")
                                 : pawl_txn_attach(txn, hero, "Note", &(camp_note){until},
                                                   sizeof(camp_note)));
        } else if (roll == 24) {
            EXPECT(pawl_commands_destroy(commands, hero));
            EXPECT(PAWL_QUEUE_SPAWN(commands, "Hero", {"Body", &until, 8},
                                    PAWL_INITIAL_TAG("Stunned"),
                                    PAWL_INITIAL_TEXT("Note.text", "born"))
                       .id != 0);
        }
    }
    return PAWL_OK;
}

static pawl_status go_out(pawl_context *context, const pawl_firing *firing) {
    return add_amount(pawl_context_txn(context), firing->timer, "Body", firing->due);
}

/* Folds the order of the transitions, and that of a scan, into the first hero that it finds. */
static pawl_status tally(pawl_context *context) {
    pawl_txn *txn = pawl_context_txn(context);
    const pawl_transition *got = NULL;
    size_t count = 0;
    uint64_t digest = 0;
    PAWL_TRY(pawl_context_transitions(context, "Chilled", sizeof(int64_t), &got, &count));
    for (size_t i = 0; i < count; i++) {
        digest = digest * 31 + got[i].entity.id +
                 (got[i].lost != NULL ? *(const uint64_t *)got[i].lost + 1 : 0);
    }
    pawl_entity found[64];
    PAWL_TRY(pawl_query_entities(txn, &(pawl_query){.with = "Note"}, found, 64, &count));
    for (size_t i = 0; i < count; i++) {
        digest = digest * 31 + found[i].id;
    }
    return count > 0 ? attach(txn, found[0], "Armed", (int64_t)digest) : PAWL_OK;
}

static void start(fixture *test, uint32_t workers) {
    start_runtime(test, (pawl_runtime_options){.workers = workers});
    add_system(test, (pawl_system){"ignite", .each = ignite, .parallel = true,
                                   .query = &(pawl_query){.with = "Body", .optional = "Note"},
                                   .writes = "Burning, Chilled, Soaked, Note, Stunned",
                                   .spawns = "Hero", .destroys = "Hero"});
    add_system(test,
               (pawl_system){"chill", "Chilled", .each = raise_each, .parallel = true,
                             .query = &(pawl_query){.writes = "Chilled", .without = "Stunned"}});
    add_system(test, (pawl_system){"soak", "Soaked", .each = raise_each,
                                   .query = &(pawl_query){.writes = "Soaked"}});
    add_system(
        test, (pawl_system){"go_out", .fire = go_out, .writes = "Body",
                            .timers = &(pawl_timers){"Burning.amount", .clock = PAWL_TICK_NUMBER}});
    add_system(test, (pawl_system){"tally", .run = tally, .transitions = "Chilled", .reads = "Note",
                                   .writes = "Armed"});
}

static void the_hash_is_the_same_for_any_workers_and_restarts(fixture *test) {
    uint64_t hashes[TICKS];
    camp_declare(&test->options);
    FOR_EACH_WORKER_COUNT (workers) {
        open_for_slicing(test);
        spawn_heroes(test, NULL, CROWD);
        start(test, workers);
        for (int tick = 0; tick < TICKS; tick++) {
            name_variant(test, "%u workers, tick %d", workers, tick);
            step(test, 1, 1);
            hashes[tick] = workers == 1 ? hash_of(test) : hashes[tick];
            assert_int_equal(hash_of(test), hashes[tick]);
            if (workers > 1 && dice_one_in(&test->random, 6)) {
                reopen_db(test);
                start(test, workers);
            }
        }
        pawl_txn *txn = begin(test);
        assert_int_equal(count_of(txn, (pawl_query){0}), CROWD);
        assert_true(count_where(txn, "Note.text", PAWL_EQ, pawl_text("born+")) > 0);
        assert_true(count_of(txn, (pawl_query){.with = "Armed"}) > 0);
        roll_back(txn);
        erase_db(test);
    }
}

static pawl_entity heroes[FEW];

static pawl_status give_orders(pawl_context *context) {
    pawl_commands *commands = pawl_context_commands(context);
    const int64_t one = 1;
    const int64_t two = 2;
    bool has = false;
    pawl_entity born[2];
    EXPECT(pawl_commands_attach(commands, heroes[0], "Armed", &one, 8));
    EXPECT(pawl_commands_attach(commands, heroes[0], "Armed", &two, 8));
    EXPECT(pawl_commands_attach(commands, heroes[1], "Armed", &one, 8));
    EXPECT(pawl_commands_detach(commands, heroes[1], "Armed"));
    EXPECT(pawl_commands_destroy(commands, heroes[2]));
    EXPECT(pawl_commands_attach(commands, heroes[2], "Armed", &one, 8));
    const pawl_initial values[] = {PAWL_INITIAL_TEXT("Note.text", "twin"), {"Glowing", &one, 8}};
    EXPECT(pawl_commands_spawn_many(commands, "Beast", values, 2, 2, born, 2) == 2);
    EXPECT(pawl_commands_attach(commands, born[1], "Armed", &two, 8));
    PAWL_TRY(pawl_txn_has(pawl_context_txn(context), heroes[0], "Armed", &has));
    EXPECT(!has);

    pawl_savepoint savepoint;
    PAWL_TRY(pawl_txn_savepoint(pawl_context_txn(context), &savepoint));
    EXPECT(pawl_commands_attach(commands, heroes[3], "Armed", &one, 8));
    PAWL_TRY(pawl_txn_rollback_to(pawl_context_txn(context), savepoint));

    EXPECT(!pawl_commands_attach(commands, born[0], "Stunned", NULL, 0));

    EXPECT(!pawl_commands_attach(commands, heroes[0], "Leash", &heroes[1], 8));
    EXPECT(strstr(pawl_last_error(), "pawl_txn_attach") != NULL);
    EXPECT(!pawl_commands_attach(commands, heroes[0], "Armed", &one, 4));
    EXPECT(!pawl_commands_detach(commands, (pawl_entity){0}, "Armed"));
    EXPECT(attach(pawl_context_txn(context), heroes[0], "Burning", 1) == PAWL_DENIED);
    return PAWL_OK;
}

static const pawl_system commander = {
    "orders",          .run = give_orders, .writes = "Armed, Note, Glowing, Stunned, Leash",
    .spawns = "Beast", .destroys = "Hero", .durability = PAWL_IMMEDIATE};

static void assert_orders_applied(const fixture *test) {
    pawl_txn *txn = begin(test);
    assert_int_equal(amount_of(txn, heroes[0], "Armed"), 2);
    assert_int_equal(count_of(txn, (pawl_query){.with = "Armed"}), 2);
    assert_int_equal(count_of(txn, (pawl_query){"Beast", .with = "Armed, Glowing"}), 1);
    assert_int_equal(count_where(txn, "Note.text", PAWL_EQ, pawl_text("twin")), 2);
    assert_false(sees(txn, heroes[2]));
    roll_back(txn);
}

static void commands_apply_in_their_order_between_spawns_and_destroys(fixture *test) {
    open_with_heroes(test, heroes, FEW);
    add_system(test, commander);
    step(test, 1, 1);
    assert_orders_applied(test);
    assert_int_equal(runtime_stats_of(test).commands_refused, 4);
    assert_int_equal(runtime_stats_of(test).spawns_dropped, 0);
}

static pawl_status overstep(pawl_context *context) {
    pawl_commands *commands = pawl_context_commands(context);
    EXPECT(context->tick == 0
               ? !pawl_commands_attach(commands, heroes[0], "Burning", &(int64_t){1}, 8)
               : !pawl_commands_detach(commands, heroes[0], "Burning"));
    return PAWL_OK;
}

static void a_command_without_its_right_fails_the_system(fixture *test) {
    open_with_heroes(test, heroes, FEW);
    add_system(test, (pawl_system){"overstep", .run = overstep, .writes = "Armed"});
    assert_step_fails(test, "overstep", "`writes`");
    assert_step_fails(test, "overstep", "`writes`");
}

static pawl_status rewrite(pawl_context *context, const pawl_firing *firing) {
    ++*(int *)context->user;
    return pawl_txn_write(pawl_context_txn(context), firing->timer, "Chilled", &firing->due, 8);
}

static void a_component_ends_though_its_handler_writes_it(fixture *test) {
    int firings = 0;
    open_with_heroes(test, heroes, 1);
    add_system(
        test, (pawl_system){"thaw", &firings, .fire = rewrite,
                            .timers = &(pawl_timers){"Chilled.amount", .clock = PAWL_TICK_NUMBER}});
    pawl_txn *txn = begin(test);
    assert_ok(attach(txn, heroes[0], "Chilled", 1));
    commit(txn);
    step(test, 5, 1);
    assert_int_equal(firings, 1);
}

static pawl_status crash(pawl_context *context) {
    (void)context;
    crash_now();
}

static void crash_before_the_fence(fixture *test) {
    add_system(test, commander);
    add_system(test, (pawl_system){"crash", .run = crash});
    step(test, 1, 1);
}

static void commands_survive_a_crash_before_their_fence(fixture *test) {
    open_with_heroes(test, heroes, FEW);
    crash_after(test, crash_before_the_fence);
    open_db(test);
    fence_durably(test);
    assert_orders_applied(test);
}

static pawl_status arm_the_first(pawl_context *context) {
    return attach(pawl_context_txn(context), heroes[0], "Armed", context->chunk);
}

static void two_units_that_attach_to_one_entity_fail_their_system(fixture *test) {
    open_with_heroes(test, heroes, FEW);
    FOR_EACH_WORKER_COUNT (workers) {
        start_runtime(test, (pawl_runtime_options){.workers = workers});
        add_system(test,
                   (pawl_system){"arm", .run = arm_the_first, .chunks = 2, .writes = "Armed"});
        assert_step_fails(test, "arm", "two parts");
        assert_int_equal(stored_count_of_amount(test, "Armed", 1), 0);
    }
}

/* It writes what it watches, which is no news to itself. */
static pawl_status note_changed(pawl_context *context, pawl_run *run) {
    raise_column(run, context->user);
    return PAWL_OK;
}

static void assert_takes(fixture *test, pawl_txn *txn, uint64_t count) {
    commit(txn);
    step(test, 1, 1);
    assert_int_equal(row_of(test, "changed").entities, count);
    step(test, 1, 1);
    assert_int_equal(row_of(test, "changed").skip, PAWL_SKIP_NO_CHANGES);
}

static bool raises;

static bool should_raise(pawl_context *context) {
    (void)context;
    const bool does = raises;
    raises = false;
    return does;
}

static void a_change_filter_follows_an_attached_component(fixture *test) {
    static const char *const kinds[] = {"Burning", "Soaked", "Cursed", "Glowing"};
    static pawl_entity crowd[100];
    for (size_t i = 0; i < 2 * PAWL_COUNT(kinds); i++) {
        const char *name = kinds[i / 2];
        const pawl_query query = {.writes = name};
        name_variant(test, "%s, parallel %zu", name, i % 2);
        open_with_heroes(test, crowd, PAWL_COUNT(crowd));
        add_system(test, (pawl_system){"raise", (void *)name, .each = raise_each, .query = &query,
                                       .should_run = should_raise});
        add_system(test, (pawl_system){"changed", (void *)name, .each = note_changed,
                                       .query = &query, .changed = name, .parallel = i % 2 != 0});
        step(test, 1, 1);
        pawl_txn *txn = begin(test);
        for (size_t k = 0; k < 50; k++) {
            assert_ok(attach(txn, crowd[2 * k], name, 0));
        }
        assert_takes(test, txn, 50);
        txn = begin(test);
        assert_ok(write_amount(txn, crowd[0], name, 9));
        assert_ok(write_amount(txn, crowd[2], "Body", 9));
        assert_ok(attach(txn, crowd[4], "Armed", 9));
        assert_ok(pawl_txn_disable(txn, crowd[6], name));
        assert_ok(pawl_txn_detach(txn, crowd[8], name));
        assert_takes(test, txn, 1);
        txn = begin(test);
        assert_ok(pawl_txn_enable(txn, crowd[6], name));
        assert_ok(attach(txn, crowd[8], name, 1));
        assert_takes(test, txn, 2);
        raises = true;
        assert_takes(test, begin(test), 50);
        erase_db(test);
    }
}

/* The second hero sets its timer again, once. */
static pawl_status wear_off(pawl_context *context, const pawl_firing *firing) {
    ++*(int *)context->user;
    return firing->timer.id == heroes[1].id && firing->due == 1
               ? attach(pawl_context_txn(context), firing->timer, "Chilled", 4)
               : PAWL_OK;
}

static void a_timer_detaches_its_component_and_the_entity_lives_on(fixture *test) {
    int firings = 0;
    pawl_entity beast;
    const pawl_system system = {
        "wear_off", &firings, .fire = wear_off, .writes = "Chilled",
        .timers = &(pawl_timers){"Chilled.amount", .archetype = "Hero", .clock = PAWL_TICK_NUMBER}};
    open_with_heroes(test, heroes, FEW);
    pawl_txn *txn = begin(test);
    for (int64_t i = 0; i < FEW; i++) {
        assert_ok(attach(txn, heroes[i], "Chilled", i));
    }
    assert_ok(PAWL_SPAWN(txn, "Beast", &beast, {"Chilled", &(int64_t){0}, 8}));
    assert_ok(pawl_txn_detach(txn, heroes[2], "Chilled"));
    assert_ok(pawl_txn_disable(txn, heroes[3], "Chilled"));
    commit(txn);
    static const int fired_by[] = {1, 2, 2, 2, 4, 5, 5};
    for (size_t tick = 0; tick < PAWL_COUNT(fired_by); tick++) {
        add_system(test, system);
        step(test, 1, 1);
        assert_int_equal(firings, fired_by[tick]);
        reopen_db(test);
    }
    txn = begin(test);
    assert_int_equal(count_of(txn, (pawl_query){"Hero"}), FEW);
    assert_int_equal(count_of(txn, (pawl_query){.with = "Chilled"}), 1);
    assert_int_equal(count_of(txn, (pawl_query){.disabled = "Chilled"}), 1);
    roll_back(txn);
}

static void a_timer_that_ends_a_declared_component_can_be_enabled_again(fixture *test) {
    int firings = 0;
    open_with_heroes(test, heroes, 1);
    heroes[1].id = 0;
    add_system(test,
               (pawl_system){"respawn", &firings, .fire = wear_off, .writes = "Body",
                             .timers = &(pawl_timers){"Body.amount", .clock = PAWL_TICK_NUMBER,
                                                      .ends_component = true}});
    for (int round = 1; round <= 2; round++) {
        step(test, 3, 1);
        assert_int_equal(firings, round);
        pawl_txn *txn = begin(test);
        assert_int_equal(count_of(txn, (pawl_query){.disabled = "Body"}), 1);
        assert_ok(pawl_txn_enable(txn, heroes[0], "Body"));
        commit(txn);
    }
}

/* The fences sort the rows by their cells, so the carriers move all the time. */
static void carriers_are_found_by_area_and_by_cell_while_their_rows_move(fixture *test) {
    enum { SIDE = 1000, SHARE = 50 };
    static const pawl_field at[] = {{"at", PAWL_F32, 0, 8}};
    static const pawl_field amount[] = {{"amount", PAWL_I64, 0, 8}};
    static const pawl_component components[] = {{"Spot", at, 1, 8},
                                                {"Armed", amount, 1, 8, .attachable = true}};
    static const pawl_archetype archetypes[] = {{"Guard", "Spot", .position = "Spot.at"}};
    test->options =
        (pawl_options){PAWL_SCHEMA(components, archetypes), .log_segment_bytes = SEGMENT_BYTES};
    open_db(test);
    uint64_t armed_in_west = 0;
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < CROWD; i++) {
        const float spot[] = {(float)dice_below(&test->random, SIDE),
                              (float)dice_below(&test->random, SIDE)};
        const pawl_initial values[] = {{"Spot", spot, 8}, {"Armed", &(int64_t){0}, 8}};
        assert_ok(pawl_txn_spawn(txn, "Guard", values, i % SHARE == 0 ? 2 : 1, 1, NULL));
        armed_in_west += i % SHARE == 0 && spot[0] <= 300;
    }
    commit(txn);
    add_system(test, (pawl_system){"drill", "Armed", .each = raise_each, .amortize = 2,
                                   .query = &(pawl_query){.writes = "Armed"}});
    const pawl_query west = {.with = "Armed", .area = PAWL_IN_BOX, .high = {300, SIDE}};
    for (int64_t cycles = 1; cycles <= 60; cycles++) {
        /* A snapshot that is always open would keep the sorting from going on. */
        pawl_txn *old = cycles % 3 == 0 ? begin(test) : NULL;
        step(test, 2, 1);
        txn = begin(test);
        if (old != NULL) {
            assert_int_equal(count_of_amount(old, "Armed", cycles - 1), CROWD / SHARE);
        }
        assert_int_equal(count_of_amount(txn, "Armed", cycles), CROWD / SHARE);
        assert_int_equal(count_of(txn, west), armed_in_west);
        roll_back(txn);
        roll_back(old);
    }
    assert_true(stats_of(test).rows_moved > CROWD / 2);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(the_hash_is_the_same_for_any_workers_and_restarts),
        TEST_UNOPENED(commands_apply_in_their_order_between_spawns_and_destroys),
        TEST_UNOPENED(a_command_without_its_right_fails_the_system),
        TEST_UNOPENED(a_component_ends_though_its_handler_writes_it),
        TEST_UNOPENED(commands_survive_a_crash_before_their_fence),
        TEST_UNOPENED(two_units_that_attach_to_one_entity_fail_their_system),
        TEST_UNOPENED(a_change_filter_follows_an_attached_component),
        TEST_UNOPENED(carriers_are_found_by_area_and_by_cell_while_their_rows_move),
        TEST_UNOPENED(a_timer_detaches_its_component_and_the_entity_lives_on),
        TEST_UNOPENED(a_timer_that_ends_a_declared_component_can_be_enabled_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
