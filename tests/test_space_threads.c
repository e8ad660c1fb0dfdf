/* Realms come and go, and are searched, on other threads while systems move and tier them. */
#include "support/land.h"
#include "support/task.h"

enum { CROWD = 400, TICKS = WORKLOAD(300, 5) };

static struct {
    pawl_entity maps[2];
    _Atomic uint64_t newest_map;
    atomic_bool is_over;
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

static pawl_status count_everyone(pawl_txn *txn, void *user) {
    const pawl_entity maps[] = {world.maps[0], world.maps[1], *(const pawl_entity *)user};
    uint64_t counts[PAWL_COUNT(maps)];
    for (size_t i = 0; i < PAWL_COUNT(maps); i++) {
        PAWL_TRY(pawl_query_count(
            txn, &(pawl_query){.area = PAWL_IN_RADIUS, .realm = maps[i], .radius = 999},
            &counts[i]));
    }
    EXPECT(counts[0] + counts[1] == CROWD && counts[2] <= 1);
    return PAWL_OK;
}

static pawl_status search_maps(void *user) {
    for (pawl_entity earlier = {0}; !world.is_over;) {
        const pawl_entity newest = {world.newest_map};
        sleep_ms(1);
        PAWL_TRY(pawl_txn_retry(user, &(pawl_txn_options){.read_only = true}, 1, count_everyone,
                                &earlier, NULL));
        earlier = newest;
    }
    return PAWL_OK;
}

static void systems_and_other_threads_share_the_realms(fixture *test) {
    for (pawl_storage storage = PAWL_VERSIONED; storage <= PAWL_SINGLE_VERSION; storage++) {
        task tasks[2];
        declare_land(test, (land_form){PAWL_F32, 2, storage});
        open_for_slicing(test);
        world.is_over = false;
        world.newest_map = 0;
        world.maps[0] = add_map(test, plain_realm(0, true));
        world.maps[1] = add_map(test, plain_realm(2, false));
        strew_monsters(test, world.maps, 2, CROWD, NULL);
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
        start_task(&tasks[0], build_maps, test->db);
        start_task(&tasks[1], search_maps, test->db);
        const pawl_status status =
            pawl_runtime_run(test->runtime, &(pawl_loop){.until_ticks = TICKS, .flat_out = true});
        world.is_over = true;
        assert_ok(join_tasks(tasks, PAWL_COUNT(tasks)));
        assert_ok(status);
        erase_db(test);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST_UNOPENED(systems_and_other_threads_share_the_realms)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
