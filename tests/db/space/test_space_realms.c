/* A realm's life: its states, who may enter, teleports and closing. */
#include "support/crash.h"
#include "support/land.h"
#include "support/sketch.h"

#include <math.h>
#include <string.h>

enum { SECOND = 1000000000, CROWD = 50, BUDGET = 8 };

static const pawl_system ageing = {
    .name = "age", .each = grow_older, .query = &(pawl_query){.writes = "Age"}};
static const Spot middle = {{100, 100}};

static struct {
    pawl_entity map;
    pawl_entity hero;
    pawl_realm_pace pace;
} watched;

static pawl_status watch(pawl_context *context) {
    return pawl_context_realm(context, watched.map, &watched.pace);
}

static void step_into(fixture *test, pawl_realm_state state, uint32_t divisor) {
    step(test, 1, SECOND);
    assert_int_equal(watched.pace.state, state);
    assert_int_equal(watched.pace.divisor, divisor);
}

static pawl_status enter_on_tick_50(pawl_context *context) {
    return context->tick == 50 ? pawl_txn_teleport(pawl_context_txn(context), watched.hero,
                                                   watched.map, &middle, sizeof middle)
                               : PAWL_OK;
}

static void a_realm_wakes_at_the_next_tick_without_a_giant_step(fixture *test) {
    open_land(test, PLAIN_LAND);
    watched.map = add_map(test, plain_realm(0, false));
    watched.hero = add_at(test, "Hero", (pawl_entity){0}, middle);
    const pawl_entity monster = add_at(test, "Monster", watched.map, middle);
    add_system(test, (pawl_system){.name = "enter", .run = enter_on_tick_50});
    add_system(test, (pawl_system){.name = "watch", .run = watch});
    add_system(test, ageing);
    step(test, 50, SECOND);
    step_into(test, PAWL_DORMANT, 0);
    assert_false(watched.pace.is_due);
    assert_int_equal(row_of(test, "age").entities, 0);
    step_into(test, PAWL_ACTIVE, 1);
    assert_true(age_of(test, monster).seconds == 1 && watched.pace.dt == 1);

    reopen_db(test);
    add_system(test, (pawl_system){.name = "watch", .run = watch});
    add_system(test, ageing);
    step_into(test, PAWL_ACTIVE, 1);
    remove_entity(test, watched.hero);
    step_into(test, PAWL_DORMANT, 0);
    step(test, 20, SECOND);
    change_map(test, watched.map, plain_realm(4, false));
    step(test, 3, SECOND);
    step_into(test, PAWL_SIMULATED, 4);
    assert_true(age_of(test, monster).seconds == 6 && age_of(test, monster).number == 3);
    change_map(test, watched.map, plain_realm(4, true));
    step_into(test, PAWL_ACTIVE, 1);
    remove_entity(test, watched.map);
    step_into(test, PAWL_CLOSING, 0);
    assert_false(is_alive(test, monster) || is_alive(test, watched.map));
}

static void thousands_of_realms_are_stored_and_only_those_awake_are_visited(fixture *test) {
    enum { COUNT = WORKLOAD(4000, 4), AWAKE_SHARE = 100 };
    static pawl_entity maps[COUNT];
    open_land(test, PLAIN_LAND);
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < COUNT; i++) {
        const pawl_realm value = plain_realm(0, i % AWAKE_SHARE == 0);
        assert_ok(PAWL_SPAWN(txn, "Map", &maps[i], PAWL_INITIAL(pawl_realm, &value)));
        assert_ok(spawn_at(txn, "Monster", maps[i], &middle, 0, NULL));
    }
    commit(txn);
    reopen_db(test);
    add_system(test, ageing);
    add_system(test,
               (pawl_system){
                   .name = "all", .each = grow_older, .query = ageing.query, .all_realms = true});
    step(test, 2, SECOND);
    assert_int_equal(row_of(test, "age").entities, COUNT / AWAKE_SHARE);
    assert_int_equal(row_of(test, "all").entities, COUNT);
    assert_int_equal(population_of(test, maps[COUNT - 1]), 1);
    remove_entities(test, maps, COUNT);
    step(test, 2 * COUNT / 1024 + 1, SECOND);
    assert_int_equal(stats_of(test).entities, 0);
}

static pawl_status queue_misfits(pawl_context *context) {
    const pawl_entity *maps = context->user;
    pawl_commands *commands = pawl_context_commands(context);
    const Spot spots[] = {middle, {{-1, 0}}, {{0, NAN}}, {{MAP_SIDE, MAP_SIDE}}};
    for (size_t i = 0; i < 3 * PAWL_COUNT(spots); i++) {
        const Place place = {maps[i / PAWL_COUNT(spots)]};
        const pawl_entity queued =
            PAWL_QUEUE_SPAWN(commands, "Monster", PAWL_INITIAL(Place, &place),
                             PAWL_INITIAL(Spot, &spots[i % PAWL_COUNT(spots)]));
        EXPECT((queued.id != 0) == (i == 0 || i == 3));
    }
    return PAWL_OK;
}

static void a_realm_refuses_what_it_cannot_hold(fixture *test) {
    open_land(test, PLAIN_LAND);
    pawl_entity maps[] = {add_map(test, plain_realm(0, false)),
                          add_map(test, plain_realm(0, false)),
                          add_at(test, "Rock", (pawl_entity){0}, middle)};
    const pawl_entity monster = add_at(test, "Monster", (pawl_entity){0}, middle);
    const Spot outside = {{100, MAP_SIDE + 1}};
    pawl_txn *late = begin(test);
    assert_ok(pawl_txn_teleport(late, monster, maps[1], &middle, sizeof middle));
    remove_entity(test, maps[1]);
    assert_status(PAWL_NOT_FOUND, pawl_txn_commit(late, NULL));

    pawl_txn *txn = begin(test);
    assert_status(PAWL_INVALID, pawl_txn_teleport(txn, monster, maps[0], &outside, sizeof outside));
    assert_status(PAWL_INVALID, pawl_txn_teleport(txn, monster, maps[0], &middle, 1));
    assert_status(PAWL_INVALID, pawl_txn_teleport(txn, maps[2], maps[0], &middle, sizeof middle));
    for (size_t i = 1; i < PAWL_COUNT(maps); i++) {
        assert_status(PAWL_NOT_FOUND,
                      pawl_txn_teleport(txn, monster, maps[i], &middle, sizeof middle));
    }
    assert_ok(spawn_at(txn, "Monster", maps[0], &outside, 0, NULL));
    assert_status(PAWL_INVALID, pawl_txn_commit(txn, NULL));
    txn = begin(test);
    assert_ok(PAWL_WRITE(txn, monster, Place, &(Place){maps[2]}));
    assert_status(PAWL_NOT_FOUND, pawl_txn_commit(txn, NULL));

    add_system(test, (pawl_system){
                         .name = "queue", .run = queue_misfits, .user = maps, .spawns = "Monster"});
    step(test, 1, 1);
    assert_int_equal(population_of(test, maps[0]), 2);
    assert_int_equal(population_of(test, (pawl_entity){0}), 2);
}

static void a_realm_needs_a_grid_and_keeps_it(fixture *test) {
    const pawl_realm faulty[] = {{.high = {1, 1}},
                                 {.high = {1, -1}, .cell_size = 1},
                                 {.high = {1, NAN}, .cell_size = 1},
                                 {.high = {1e8, 1}, .cell_size = 1},
                                 {.high = {1e5, 1e5}, .cell_size = 1}};
    open_land(test, PLAIN_LAND);
    const pawl_entity map = add_map(test, plain_realm(0, false));
    for (size_t i = 0; i < 2 * PAWL_COUNT(faulty); i++) {
        pawl_txn *txn = begin(test);
        assert_ok(i % 2 == 0
                      ? PAWL_SPAWN(txn, "Map", NULL, PAWL_INITIAL(pawl_realm, &faulty[i / 2]))
                      : PAWL_WRITE(txn, map, pawl_realm, &faulty[i / 2]));
        assert_status(PAWL_INVALID, pawl_txn_commit(txn, NULL));
    }
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_disable(txn, map, "pawl_realm"));
    assert_status(PAWL_INVALID, pawl_txn_commit(txn, NULL));
    assert_int_equal(stats_of(test).entities, 1);
}

static pawl_entity add_named_map(const fixture *test) {
    const pawl_realm value = plain_realm(0, true);
    const Timer timer = {.expiry = 1, .period = 1};
    pawl_entity map;
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_SPAWN(txn, "Map", &map, PAWL_INITIAL(pawl_realm, &value),
                         PAWL_INITIAL(Name, &(Name){"crypt"}), PAWL_INITIAL(Timer, &timer)));
    commit(txn);
    return map;
}

static pawl_status close_on_firing(pawl_context *context, const pawl_firing *firing) {
    return pawl_txn_destroy(pawl_context_txn(context), firing->timer);
}

static void add_closer(fixture *test) {
    static const pawl_timers timers = {
        .expiry = "Timer.expiry", .period = "Timer.period", .clock = PAWL_TICK_NUMBER};
    add_system(test, (pawl_system){.name = "closer", .fire = close_on_firing, .timers = &timers});
}

static void close_a_little(fixture *test) {
    add_closer(test);
    step(test, 3, 1);
    assert_ok(pawl_db_flush(test->db));
}

static void closing_keeps_to_its_budget_across_a_crash(fixture *test) {
    test->options.closing_budget = BUDGET;
    open_land(test, PLAIN_LAND);
    const pawl_entity map = add_named_map(test);
    const pawl_entity other = add_map(test, plain_realm(0, true));
    strew_monsters(test, &map, 1, CROWD, NULL);
    strew_monsters(test, &other, 1, CROWD, NULL);
    crash_after(test, close_a_little);
    open_db(test);
    add_closer(test);
    add_system(test, ageing);
    pawl_txn *old = begin(test);
    for (int64_t left = CROWD - 2 * BUDGET; left > 0; left -= BUDGET) {
        assert_int_equal(population_of(test, map), left);
        assert_true(is_alive(test, map));
        step(test, 1, 1);
        assert_int_equal(row_of(test, "closer").entities, 0);
        assert_int_equal(row_of(test, "age").entities, CROWD);
        if (left == CROWD - 2 * BUDGET) {
            pawl_txn *txn = begin(test); /* its name is free at once */
            assert_ok(pawl_txn_enable(txn, other, "Name"));
            assert_ok(PAWL_WRITE(txn, other, Name, &(Name){"crypt"}));
            commit(txn);
        }
    }
    assert_int_equal(stats_of(test).entities, CROWD + 1);
    assert_int_equal(count_of(old, (pawl_query){.area = PAWL_IN_REALM, .realm = map}),
                     CROWD - 2 * BUDGET);
    roll_back(old);
}

static pawl_entity twin_maps[2];

/* In the first map x is below 100, and in the second above. */
static pawl_status shuttle(pawl_context *context) {
    pawl_txn *txn = pawl_context_txn(context);
    const uint64_t side = context->tick / 2 % 2;
    const Spot spot = {{(float)(150 * side + context->tick), 0}};
    return context->tick % 2 == 0
               ? pawl_txn_teleport(txn, watched.hero, twin_maps[side], &spot, sizeof spot)
               : PAWL_WRITE(txn, watched.hero, Spot, &spot);
}

static void shuttle_a_while(fixture *test) {
    add_system(test,
               (pawl_system){.name = "shuttle", .run = shuttle, .durability = PAWL_IMMEDIATE});
    step(test, 5, 1);
}

static void a_teleport_is_whole_after_a_crash_at_any_moment(fixture *test) {
    uint32_t arrivals = 0;
    for (uint32_t moment = 1, goes_on = true; goes_on; moment += 2) {
        open_land(test, PLAIN_LAND);
        twin_maps[0] = add_map(test, plain_realm(0, false));
        twin_maps[1] = add_map(test, plain_realm(0, false));
        watched.hero = add_at(test, "Hero", twin_maps[0], (Spot){0});
        goes_on = crash_at(test, shuttle_a_while, moment);
        open_db(test);
        pawl_txn *txn = begin(test);
        pawl_query half = {.area = PAWL_IN_BOX, .realm = twin_maps[0], .high = {100}};
        const uint64_t at_home = count_of(txn, half);
        half =
            (pawl_query){.area = PAWL_IN_BOX, .realm = twin_maps[1], .low = {100}, .high = {200}};
        assert_int_equal(at_home + count_of(txn, half), 1);
        arrivals += at_home == 0;
        roll_back(txn);
        erase_db(test);
    }
    assert_true(arrivals > 0);
}

static uint64_t count_at(const fixture *test, pawl_entity map, double x) {
    pawl_txn *txn = begin(test);
    const uint64_t count = count_of(
        txn, (pawl_query){.area = PAWL_IN_RADIUS, .realm = map, .center = {x, 0}, .radius = 1});
    roll_back(txn);
    return count;
}

static void a_teleport_works_without_a_link_and_with_one_in_the_position(fixture *test) {
    const pawl_realm land = plain_realm(0, true);
    const struct {
        pawl_entity map;
        float at[2];
    } pose = {{0}, {30, 0}};
    pawl_entity map;
    open_as(test, "Pose versioned map:link at:f32[2]; Map = pawl_realm; Bird = Pose "
                  "@Pose.at@Pose.map; Cloud = Pose @Pose.at");
    const pawl_entity bird = spawn_bare(test, "Bird");
    const pawl_entity cloud = spawn_bare(test, "Cloud");
    pawl_txn *txn = begin(test);
    assert_ok(PAWL_SPAWN(txn, "Map", &map, PAWL_INITIAL(pawl_realm, &land)));
    assert_ok(pawl_txn_teleport(txn, bird, map, &pose, sizeof pose));
    assert_int_equal(count_of(txn, (pawl_query){.area = PAWL_IN_REALM, .realm = map}), 0);
    assert_ok(pawl_txn_enable(txn, bird, "Pose"));
    assert_ok(pawl_txn_enable(txn, cloud, "Pose"));
    assert_ok(pawl_txn_teleport(txn, bird, map, &pose, sizeof pose));
    assert_status(PAWL_INVALID, pawl_txn_teleport(txn, cloud, map, &pose, sizeof pose));
    assert_ok(pawl_txn_teleport(txn, cloud, pose.map, &pose, sizeof pose));
    commit(txn);
    assert_number(test, bird, "Pose.map", map.id);
    assert_int_equal(count_at(test, map, 30), 1);
    assert_int_equal(count_at(test, pose.map, 30), 1);
    assert_int_equal(count_at(test, pose.map, 0), 0);
}

static pawl_entity outpost;
static double outpost_side;

static pawl_status watch_the_far_corner(pawl_context *context) {
    const double corner[3] = {outpost_side - 1, outpost_side - 1};
    PAWL_TRY(pawl_grid_reset_tiers(pawl_context_grid(context), 3));
    return pawl_grid_promote_box(pawl_context_grid(context), outpost, corner, corner, 1);
}

static void a_realm_inherits_no_tiers_from_a_closed_one_of_another_size(fixture *test) {
    static const float sides[] = {20, 600, 50000, 40};
    open_land(test, PLAIN_LAND);
    for (size_t round = 0; round < 2 * PAWL_COUNT(sides); round++) {
        const float side = sides[round % PAWL_COUNT(sides)];
        outpost_side = side;
        outpost = add_map(
            test, (pawl_realm){.high = {side, side}, .cell_size = MAP_CELL, .pinned = true});
        const pawl_entity watched = add_at(test, "Monster", outpost, (Spot){{side - 1, side - 1}});
        const pawl_entity unseen = add_at(test, "Monster", outpost, (Spot){{side - 1, 1}});
        pawl_system near = ageing;
        near.tiers = PAWL_TIER(1);
        start_runtime(test, (pawl_runtime_options){0});
        add_system(test, (pawl_system){"watch", .run = watch_the_far_corner, .sets_tiers = true});
        add_system(test, near);
        step(test, 2, 1);
        assert_int_equal(age_of(test, watched).number, 2);
        assert_int_equal(age_of(test, unseen).number, 0);

        const bool keeps_runtime = round >= PAWL_COUNT(sides);
        start_runtime(test, (pawl_runtime_options){0});
        if (!keeps_runtime) {
            assert_ok(pawl_runtime_destroy(test->runtime));
            test->runtime = NULL;
        }
        pawl_txn *txn = begin(test);
        assert_ok(pawl_txn_destroy(txn, outpost));
        commit(txn);
        for (int fences = 0; fences < 4; fences++) {
            assert_ok(keeps_runtime ? pawl_runtime_step(test->runtime, 1)
                                    : pawl_db_fence(test->db, 1));
        }
        assert_false(is_alive(test, outpost));
    }
}

static pawl_status queue_a_map(pawl_context *context) {
    const pawl_realm land = plain_realm(0, true);
    EXPECT(PAWL_QUEUE_SPAWN(pawl_context_commands(context), "Map", PAWL_INITIAL(pawl_realm, &land))
               .id == 0);
    EXPECT(strstr(pawl_last_error(), "spawn it in a transaction") != NULL);
    return PAWL_OK;
}

static void misuses_of_space_are_refused(fixture *test) {
    open_land(test, PLAIN_LAND);
    const pawl_entity map = add_map(test, plain_realm(0, true));
    uint64_t count = 0;
    pawl_txn *txn = begin(test);
    pawl_query query = {.realm = map};
    assert_status(PAWL_INVALID, pawl_query_count(txn, &query, &count));
    assert_error_mentions("need an `area`");
    query = (pawl_query){.area = PAWL_IN_REALM, .nearest_first = true, .order_by = "Age.number"};
    assert_status(PAWL_INVALID, pawl_query_count(txn, &query, &count));
    assert_error_mentions("not both");
    roll_back(txn);

    start_runtime(test, (pawl_runtime_options){0});
    pawl_system turns = ageing;
    turns.amortize = PAWL_MAX_STRIDE + 1;
    assert_status(PAWL_LIMIT, pawl_runtime_add(test->runtime, &turns));
    turns.amortize = 2;
    turns.query = &(pawl_query){.writes = "Name"};
    assert_status(PAWL_INVALID, pawl_runtime_add(test->runtime, &turns));
    assert_error_mentions("with a position");
    add_system(test, (pawl_system){.name = "found", .run = queue_a_map});
    step(test, 1, 1);
    assert_int_equal(stored_count(test, "Map"), 1);
}

static void one_realm_too_many_is_refused_until_another_has_closed(fixture *test) {
    const pawl_realm value = plain_realm(0, false);
    pawl_entity map;
    open_land(test, PLAIN_LAND);
    pawl_txn *txn = begin(test);
    for (uint32_t i = 0; i < PAWL_MAX_REALMS; i++) {
        assert_ok(PAWL_SPAWN(txn, "Map", &map, PAWL_INITIAL(pawl_realm, &value)));
    }
    commit(txn);
    txn = begin(test);
    assert_ok(PAWL_SPAWN(txn, "Map", NULL, PAWL_INITIAL(pawl_realm, &value)));
    assert_status(PAWL_LIMIT, pawl_txn_commit(txn, NULL));
    assert_error_mentions("65535 realms");
    remove_entity(test, map);
    fence_durably(test);
    fence_durably(test);
    map = add_map(test, value);
    add_at(test, "Monster", map, middle);
    reopen_db(test);
    assert_int_equal(stored_count(test, "Map"), PAWL_MAX_REALMS);
    assert_int_equal(population_of(test, map), 1);
}

typedef struct migration {
    pawl_entity monsters[40];
    pawl_entity map;
} migration;

/* The first writes are staged, and the later ones drafted. */
static pawl_status teleport_while_lent(pawl_context *context) {
    const migration *herd = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    pawl_accessor *spots = NULL;
    PAWL_TRY(PAWL_ACCESSOR(txn, Spot, &spots));
    for (size_t i = 0; i < PAWL_COUNT(herd->monsters); i++) {
        Spot *spot = NULL;
        uint64_t count = 0;
        PAWL_TRY(PAWL_GET_MUT(spots, herd->monsters[i], &spot));
        PAWL_TRY(
            pawl_txn_teleport(txn, herd->monsters[i], herd->map, &(Spot){{5, 95}}, sizeof *spot));
        EXPECT(spot->at[1] == 95);
        spot->at[1] = 5;
        PAWL_TRY(pawl_query_count(
            txn, &(pawl_query){.area = PAWL_IN_BOX, .realm = herd->map, .high = {9, 9}}, &count));
        EXPECT(count == i + 1);
    }
    return PAWL_OK;
}

static void a_lent_position_outlasts_a_teleport(fixture *test) {
    open_land(test, PLAIN_LAND);
    const pawl_entity home = add_map(test, plain_realm(0, true));
    migration herd = {.map = add_map(test, plain_realm(0, true))};
    for (size_t i = 0; i < PAWL_COUNT(herd.monsters); i++) {
        herd.monsters[i] = add_at(test, "Monster", home, (Spot){{1, 1}});
    }
    add_system(test, (pawl_system){"leave", &herd, teleport_while_lent});
    step(test, 1, 1);
    reopen_db(test);
    pawl_txn *txn = begin(test);
    assert_int_equal(
        count_of(txn, (pawl_query){.area = PAWL_IN_RADIUS, .realm = herd.map, .center = {5, 5}}),
        PAWL_COUNT(herd.monsters));
    roll_back(txn);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_lent_position_outlasts_a_teleport),

        TEST_UNOPENED(a_realm_wakes_at_the_next_tick_without_a_giant_step),
        TEST_UNOPENED(thousands_of_realms_are_stored_and_only_those_awake_are_visited),
        TEST_UNOPENED(a_realm_refuses_what_it_cannot_hold),
        TEST_UNOPENED(a_realm_needs_a_grid_and_keeps_it),
        TEST_UNOPENED(closing_keeps_to_its_budget_across_a_crash),
        TEST_UNOPENED(a_teleport_is_whole_after_a_crash_at_any_moment),
        TEST_UNOPENED(a_teleport_works_without_a_link_and_with_one_in_the_position),
        TEST_UNOPENED(a_realm_inherits_no_tiers_from_a_closed_one_of_another_size),
        TEST_UNOPENED(one_realm_too_many_is_refused_until_another_has_closed),
        TEST_UNOPENED(misuses_of_space_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
