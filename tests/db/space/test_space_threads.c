/* Other threads make, close, search and teleport between realms while systems move and tier them.
 */
#include "support/land.h"
#include "support/task.h"

enum { CROWD = 400, TICKS = WORKLOAD(300, 5) };

static struct {
    pawl_entity maps[2];
    pawl_entity crowd[CROWD];
    _Atomic uint64_t newest_map;
    atomic_bool is_over;
    atomic_bool has_teleported;
    bool has_live_teleports;
} world;

static pawl_status stride(pawl_context *context, pawl_run *run) {
    Spot *spots = PAWL_COLUMN_MUT(run, Spot);
    for (uint32_t i = 0; i < run->count; i++) {
        spots[i].at[0] = (float)((run->entities[i].id + context->tick * 7) % MAP_SIDE);
    }
    return PAWL_OK;
}

static pawl_status paint_newest(pawl_context *context) {
    pawl_grid *grid = pawl_context_grid(context);
    PAWL_TRY(context->tick % 8 == 0 ? pawl_grid_reset_tiers(grid, 3) : PAWL_OK);
    for (uint64_t i = 0; i < 200; i++) {
        const pawl_status status =
            pawl_grid_promote(grid, (pawl_entity){world.newest_map}, (pawl_cell){{1, 1}}, 0);
        EXPECT(status == PAWL_OK || status == PAWL_NOT_FOUND);
    }
    return PAWL_OK;
}

static pawl_status replace_map(pawl_txn *txn, void *user) {
    pawl_entity *maps = user;
    const pawl_realm value = plain_realm(1, false);
    PAWL_TRY(maps[0].id != 0 ? pawl_txn_destroy(txn, maps[0]) : PAWL_OK);
    PAWL_TRY(PAWL_SPAWN(txn, "Map", &maps[1], PAWL_INITIAL(pawl_realm, &value)));
    return spawn_at(txn, "Hero", maps[1], &(Spot){{1, 1}}, 0, NULL);
}

static pawl_status build_maps(void *user) {
    const pawl_txn_options options = {.durability = PAWL_DEFERRED};
    for (pawl_entity maps[2] = {0}; !world.is_over; maps[0] = maps[1]) {
        PAWL_TRY(pawl_txn_retry(user, &options, 0, replace_map, maps, NULL));
        world.newest_map = maps[1].id;
        sleep_ms(1);
    }
    return PAWL_OK;
}

typedef struct census {
    pawl_entity third_map;
    bool may_straddle; /* a live place can change between two queries */
} census;

static pawl_status count_everyone(pawl_txn *txn, void *user) {
    const census *taken = user;
    const pawl_entity maps[] = {world.maps[0], world.maps[1], taken->third_map};
    uint64_t counts[PAWL_COUNT(maps)];
    for (size_t i = 0; i < PAWL_COUNT(maps); i++) {
        PAWL_TRY(pawl_query_count(
            txn, &(pawl_query){.area = PAWL_IN_RADIUS, .realm = maps[i], .radius = 999},
            &counts[i]));
    }
    EXPECT(counts[2] <= 1);
    EXPECT(taken->may_straddle || counts[0] + counts[1] == CROWD);
    return PAWL_OK;
}

/* It owns the places, so even live ones stay still between its queries. */
static pawl_status take_census(pawl_context *context) {
    return count_everyone(pawl_context_txn(context), &(census){{world.newest_map}, false});
}

static pawl_status search_maps(void *user) {
    for (pawl_entity earlier = {0}; !world.is_over;) {
        const pawl_entity newest = {world.newest_map};
        sleep_ms(1);
        PAWL_TRY(pawl_txn_retry(user, &(pawl_txn_options){.read_only = true}, 1, count_everyone,
                                &(census){earlier, world.has_live_teleports}, NULL));
        earlier = newest;
    }
    return PAWL_OK;
}

static pawl_status send_across(pawl_txn *txn, void *user) {
    const pawl_entity traveller = *(const pawl_entity *)user;
    Place place;
    PAWL_TRY(PAWL_READ(txn, traveller, Place, &place));
    return pawl_txn_teleport(txn, traveller, world.maps[place.map.id == world.maps[0].id],
                             &(Spot){{1, 1}}, sizeof(Spot));
}

static pawl_status teleport_crowd(void *user) {
    const pawl_txn_options options = {.durability = PAWL_DEFERRED};
    for (size_t i = 0; !world.is_over; i++) {
        const pawl_status status =
            pawl_txn_retry(user, &options, 0, send_across, &world.crowd[i % CROWD], NULL);
        /* A system rewrites Versioned positions in every tick, and it never loses. */
        EXPECT(status == PAWL_OK || status == PAWL_CONFLICT);
        world.has_teleported = world.has_teleported || status == PAWL_OK;
        sleep_ms(1);
    }
    return PAWL_OK;
}

static void share_the_realms(fixture *test, bool teleports) {
    for (pawl_storage storage = PAWL_VERSIONED; storage <= PAWL_SINGLE_VERSION; storage++) {
        task tasks[3];
        declare_land(test, (land_form){PAWL_F32, 2, storage});
        open_for_slicing(test);
        world.is_over = world.has_teleported = false;
        world.newest_map = 0;
        world.has_live_teleports = teleports && storage != PAWL_VERSIONED;
        world.maps[0] = add_map(test, plain_realm(0, true));
        world.maps[1] = add_map(test, plain_realm(2, false));
        strew_monsters(test, world.maps, 2, CROWD, world.crowd);
        start_runtime(test, (pawl_runtime_options){.workers = 4});
        add_system(test, (pawl_system){.name = "paint", .run = paint_newest, .sets_tiers = true});
        add_system(test, (pawl_system){.name = "stride",
                                       .each = stride,
                                       .query = &(pawl_query){.writes = "Spot"},
                                       .parallel = true});
        add_system(test, (pawl_system){.name = "age",
                                       .each = grow_older,
                                       .query = &(pawl_query){.writes = "Age"},
                                       .parallel = true});
        add_system(test,
                   (pawl_system){.name = "census", .run = take_census, .reads = "Place, Spot"});
        start_task(&tasks[0], build_maps, test->db);
        start_task(&tasks[1], search_maps, test->db);
        if (teleports) {
            start_task(&tasks[2], teleport_crowd, test->db);
        }
        pawl_status status =
            pawl_runtime_run(test->runtime, &(pawl_loop){.until_ticks = TICKS, .flat_out = true});
        /* On a busy machine the other thread may have lost every race so far. */
        for (int64_t waited_ms = 0;
             status == PAWL_OK && world.has_teleported != teleports && waited_ms < PATIENCE_MS;
             waited_ms++) {
            sleep_ms(1);
            status = pawl_runtime_step(test->runtime, 1);
        }
        world.is_over = true;
        assert_ok(join_tasks(tasks, teleports ? 3 : 2));
        assert_ok(status);
        assert_int_equal(world.has_teleported, teleports);
        erase_db(test);
    }
}

static void systems_and_other_threads_share_the_realms(fixture *test) {
    share_the_realms(test, false);
}

static void another_thread_teleports_what_systems_move(fixture *test) {
    share_the_realms(test, true);
}

typedef enum side_errand {
    SPAWN_ONE,
    TELEPORT_ONE,
    MOVE_IN_PLACE,
    SPAWN_A_ROCK,
    ERRANDS
} side_errand;

static pawl_status run_errand(pawl_txn *side, side_errand errand) {
    const Spot corner = {{1, 1}};
    switch (errand) {
    case TELEPORT_ONE:
        return pawl_txn_teleport(side, world.crowd[0], world.maps[1], &corner, sizeof corner);
    case MOVE_IN_PLACE:
        return PAWL_WRITE(side, world.crowd[0], Spot, &corner);
    default:
        return spawn_at(side, errand == SPAWN_ONE ? "Monster" : "Rock", world.maps[1], &corner, 0,
                        NULL);
    }
}

static pawl_status send_on_errand(pawl_context *context, pawl_run *run) {
    const pawl_txn_options options = {.durability = PAWL_DEFERRED, .discipline = PAWL_TICK_FENCE};
    pawl_txn *side = NULL;
    if (run->entities[0].id != world.crowd[0].id) {
        return PAWL_OK;
    }
    PAWL_TRY(pawl_context_begin_side(context, &options, &side));
    PAWL_TRY(run_errand(side, *(const side_errand *)context->user));
    return pawl_txn_commit(side, NULL);
}

static pawl_status teleport_run(pawl_context *context, pawl_run *run) {
    for (uint32_t i = 0; i < run->count; i++) {
        PAWL_TRY(pawl_txn_teleport(pawl_context_txn(context), run->entities[i], world.maps[1],
                                   &(Spot){{1, 1}}, sizeof(Spot)));
    }
    return PAWL_OK;
}

static void open_a_crowded_map(fixture *test) {
    declare_land(test, PLAIN_LAND);
    open_for_slicing(test);
    world.maps[0] = add_map(test, plain_realm(0, true));
    world.maps[1] = add_map(test, plain_realm(0, false));
    strew_monsters(test, world.maps, 1, CROWD, world.crowd);
    start_runtime(test, (pawl_runtime_options){.workers = 4});
}

static void units_teleport_in_their_own_transactions(fixture *test) {
    open_a_crowded_map(test);
    add_system(test, (pawl_system){.name = "leave",
                                   .each = teleport_run,
                                   .query = &(pawl_query){.archetype = "Monster"},
                                   .writes = "Place, Spot",
                                   .discipline = PAWL_COMMIT,
                                   .parallel = true});
    step(test, 1, 1);
    assert_int_equal(population_of(test, world.maps[0]), 0);
    assert_int_equal(population_of(test, world.maps[1]), CROWD);
}

static void a_unit_cannot_change_the_places_that_other_units_choose_by(fixture *test) {
    for (uint32_t round = 0; round < 2 * ERRANDS; round++) {
        side_errand errand = round / 2;
        const bool parallel = round % 2 == 0;
        const bool is_refused = parallel && errand != SPAWN_A_ROCK;
        name_variant(test, "round %u", round);
        open_a_crowded_map(test);
        add_system(test, (pawl_system){.name = "errand",
                                       .user = &errand,
                                       .each = send_on_errand,
                                       .query = &(pawl_query){.archetype = "Monster"},
                                       .writes = "Place, Spot",
                                       .spawns = "Monster, Rock",
                                       .discipline = PAWL_COMMIT,
                                       .parallel = parallel});
        const uint64_t hash = hash_of(test);
        if (is_refused) {
            assert_step_fails(test, "errand",
                              "side-transaction cannot spawn or move a \"Monster\"");
        } else {
            step(test, 1, 1);
        }
        assert_int_equal(hash_of(test) == hash, is_refused);
        erase_db(test);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(systems_and_other_threads_share_the_realms),
        TEST_UNOPENED(another_thread_teleports_what_systems_move),
        TEST_UNOPENED(units_teleport_in_their_own_transactions),
        TEST_UNOPENED(a_unit_cannot_change_the_places_that_other_units_choose_by),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
