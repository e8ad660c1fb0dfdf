/* Declaring space, migrating to it, and what it takes of memory. */
#include "support/heap.h"
#include "support/land.h"
#include "support/sketch.h"

#include "db/api/db.h"

#include <string.h>

enum { MONSTER = 1, CROWD = 200 };

static pawl_archetype edited[5];

/* Declares the land with another Monster. */
static void redeclare(fixture *test, const char *components, const char *position,
                      const char *realm) {
    declare_land(test, PLAIN_LAND);
    memcpy(edited, test->options.archetypes, sizeof edited);
    edited[MONSTER] = (pawl_archetype){"Monster", components, position, realm, false};
    test->options.archetypes = edited;
}

static void a_faulty_position_or_realm_is_refused_by_name(fixture *test) {
    static const char *const faults[][4] = {
        {"Place, Age", "Spot.at", NULL, "no component"},
        {"Spot", "Spot.nowhere", NULL, "nowhere"},
        {"Age", "Age.seconds", NULL, "two or three"},
        {"Spot", "Spot.at, Spot.at", NULL, "two or three"},
        {"Spot, Age", "Spot.at, Age.seconds", NULL, "one component"},
        {"Name", "Name.text", NULL, "two or three"},
        {"Place, Spot", NULL, "Place.map", "needs a"},
        {"Spot, Age", "Spot.at", "Age.number", "must be a link"},
        {"Place, Timer", "Timer.expiry, Timer.period", "Place.map", "PAWL_VERSIONED"},
        {"pawl_realm, Spot", "Spot.at", NULL, "a realm has no position"}};
    for (size_t i = 0; i < PAWL_COUNT(faults); i++) {
        name_variant(test, "fault %zu", i);
        redeclare(test, faults[i][0], faults[i][1], faults[i][2]);
        assert_status(PAWL_INVALID, try_open_db(test));
        assert_error_mentions("Monster");
        assert_error_mentions(faults[i][3]);
    }
    declare_land(test, (land_form){PAWL_F32, 2, PAWL_TRANSIENT});
    assert_status(PAWL_INVALID, try_open_db(test));
    declare_land(test, PLAIN_LAND);
    test->options.cell_size = -1;
    assert_status(PAWL_INVALID, try_open_db(test));
}

static uint64_t count_in_corner(const fixture *test, pawl_entity map) {
    pawl_txn *txn = begin(test);
    const uint64_t count =
        count_of(txn, (pawl_query){.area = PAWL_IN_BOX, .realm = map, .high = {9, 9}});
    roll_back(txn);
    return count;
}

static void a_migration_adds_and_changes_positions_and_realms(fixture *test) {
    const pawl_entity none = {0};
    redeclare(test, "Place, Spot, Age", NULL, NULL);
    open_db(test);
    const pawl_entity map = add_map(test, plain_realm(0, true));
    const pawl_entity no_map = add_at(test, "Rock", none, (Spot){{50, 50}});
    for (int i = 0; i < CROWD; i++) {
        add_at(test, "Monster", i % 4 == 0 ? no_map : map, (Spot){{(float)i, 0}});
    }
    assert_int_equal(count_in_corner(test, none), 0);
    redeclare(test, "Place, Spot, Age", "Spot.at", NULL);
    reopen_db(test);
    assert_true(recovery_of(test).migrated);
    assert_int_equal(count_in_corner(test, none), 10);

    /* A link that names no realm counts as null. */
    declare_land(test, PLAIN_LAND);
    reopen_db(test);
    assert_int_equal(count_in_corner(test, map), 7);
    assert_int_equal(count_in_corner(test, none), 3);
    assert_int_equal(count_in_corner(test, no_map), 0);
    redeclare(test, "Place, Spot, Age", "Age.number, Age.seconds", "Place.map");
    reopen_db(test);
    assert_int_equal(count_in_corner(test, map), CROWD * 3 / 4);
}

static void a_migrated_link_may_name_an_id_that_later_becomes_a_realm(fixture *test) {
    redeclare(test, "Place, Spot, Age", NULL, NULL);
    open_db(test);
    const pawl_entity first = add_map(test, plain_realm(0, true));
    const pawl_entity next =
        id_make(id_archetype(first), id_lane_of(first), id_sequence(first) + 1);
    add_at(test, "Monster", next, (Spot){{1, 1}});
    declare_land(test, PLAIN_LAND);
    reopen_db(test);
    assert_int_equal(add_map(test, plain_realm(0, true)).id, next.id);
    for (int i = 0; i < 4; i++) {
        assert_ok(pawl_db_fence(test->db, 0));
    }
}

static uint64_t bytes_for_a_realm_of(fixture *test, double side) {
    const heap *counted = use_counted_heap(&test->options);
    open_land(test, PLAIN_LAND);
    const uint64_t before = counted->bytes;
    const pawl_entity map = add_map(test, (pawl_realm){.high = {side, side}, .cell_size = 1});
    for (int i = 0; i < CROWD; i++) {
        add_at(test, "Monster", map, (Spot){{(float)side / CROWD * (float)i, (float)(i % 16)}});
    }
    const uint64_t bytes = counted->bytes - before;
    erase_db(test);
    return bytes;
}

static void memory_follows_the_entities_and_not_the_cells(fixture *test) {
    const uint64_t small = bytes_for_a_realm_of(test, 16);
    assert_in_range(bytes_for_a_realm_of(test, 65536), 1, small + (16 << 10));
}

static pawl_status expect_no_space(pawl_context *context) {
    pawl_realm_pace pace;
    EXPECT(pawl_context_grid(context) == NULL);
    EXPECT(pawl_context_realm(context, (pawl_entity){1}, &pace) != PAWL_OK);
    return PAWL_OK;
}

static void a_world_without_space_has_no_grid(fixture *test) {
    add_system(test, (pawl_system){.name = "look", .run = expect_no_space});
    add_player(test, 1);
    step(test, 1, 1);
    pawl_txn *txn = begin(test);
    assert_int_equal(count_of(txn, (pawl_query){.area = PAWL_IN_REALM}), 0);
    roll_back(txn);
    assert_null(test->db->world.realms);
    close_db(test);
    add_system(test, (pawl_system){.name = "look", .run = expect_no_space});
    step(test, 1, 1);
}

static void a_move_that_finds_no_memory_changes_nothing(fixture *test) {
    enum { COUNT = 3000 };
    static pawl_entity monsters[COUNT];
    heap *counted = use_counted_heap(&test->options);
    open_land(test, PLAIN_LAND);
    const pawl_entity map = add_map(test, plain_realm(0, true));
    strew_monsters(test, &map, 1, COUNT, monsters);
    reopen_db(test);
    const Spot corner = {{-1, -1}};
    uint32_t failures = 0;
    pawl_txn *txn = begin_in_place(test);
    for (size_t i = 0; i < COUNT; i++) {
        Spot found;
        counted->failing_call = counted->calls + 1;
        const pawl_status status = PAWL_WRITE(txn, monsters[i], Spot, &corner);
        counted->failing_call = 0;
        assert_ok(PAWL_READ(txn, monsters[i], Spot, &found));
        assert_int_equal(status, found.at[0] == -1 ? PAWL_OK : PAWL_NO_MEMORY);
        failures += status != PAWL_OK;
    }
    const pawl_query moved = {.area = PAWL_IN_BOX, .realm = map, .low = {-1, -1}, .high = {-1, -1}};
    assert_true(failures > 0);
    assert_int_equal(count_of(txn, moved), COUNT - failures);
    commit(txn);
}

#define SEAS "Berth commit sea:link; Sea = pawl_realm; "
#define AFLOAT "@Spot.x,Spot.y@Berth.sea"

static void assert_only_near(const fixture *test, pawl_entity sea, double x, double z,
                             pawl_entity expected) {
    const pawl_query around = {
        .area = PAWL_IN_RADIUS, .realm = sea, .center = {x, 5, z}, .radius = 1};
    pawl_entity found = {0};
    pawl_txn *txn = begin(test);
    assert_int_equal(count_of(txn, around), expected.id != 0);
    collect(txn, around, &found, 1);
    assert_int_equal(found.id, expected.id);
    roll_back(txn);
}

static void areas_follow_a_position_whose_fields_migrate(fixture *test) {
    enum { SHIPS = 20, APART = 9 };
    const pawl_realm water = plain_realm(0, true);
    const pawl_entity none = {0};
    pawl_entity seas[2];
    pawl_entity ships[SHIPS];
    open_as(test, SEAS "Spot single x:i16 y:i16; Ship = Berth Spot " AFLOAT);
    pawl_txn *txn = begin(test);
    for (int i = 0; i < 2; i++) {
        assert_ok(PAWL_SPAWN(txn, "Sea", &seas[i], PAWL_INITIAL(pawl_realm, &water)));
    }
    for (int i = 0; i < SHIPS; i++) {
        const int16_t spot[] = {(int16_t)(APART * i), 5};
        assert_ok(PAWL_SPAWN(txn, "Ship", &ships[i], {"Berth", &seas[i % 2], sizeof *seas},
                             {"Spot", spot, sizeof spot}));
    }
    commit(txn);
    static const struct {
        const char *sketch;
        bool has_position;
    } editions[] = {
        {SEAS "Spot single a:i64 x:i16 y:i16; Ship = Berth Spot " AFLOAT, true},
        {SEAS "Spot single a:i64 x:f64 y:i32; Ship = Berth Spot " AFLOAT, true},
        {SEAS "Spot single a:i64 x:f64 y:i32; Ship = Berth Spot", false},
        {SEAS
         "Spot single a:i64 x:f64 y:i32 z:f32; Ship = Berth Spot @Spot.x,Spot.y,Spot.z@Berth.sea",
         true}};
    for (size_t edition = 0; edition < PAWL_COUNT(editions); edition++) {
        name_variant(test, "edition %zu", edition);
        migrate_to(test, editions[edition].sketch);
        for (int i = 0; i < SHIPS; i++) {
            assert_only_near(test, seas[i % 2], APART * i, 0,
                             editions[edition].has_position ? ships[i] : none);
            assert_only_near(test, seas[1 - i % 2], APART * i, 0, none);
        }
    }
    set_number(test, ships[1], "Spot.x", 100000.5);
    set_number(test, ships[1], "Spot.z", 30);
    assert_only_near(test, seas[1], APART, 0, none);
    assert_only_near(test, seas[1], 100000.5, 0, none);
    assert_only_near(test, seas[1], 100000.5, 30, ships[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_faulty_position_or_realm_is_refused_by_name),
        TEST_UNOPENED(a_migration_adds_and_changes_positions_and_realms),
        TEST_UNOPENED(a_migrated_link_may_name_an_id_that_later_becomes_a_realm),
        TEST_UNOPENED(memory_follows_the_entities_and_not_the_cells),
        TEST(a_world_without_space_has_no_grid),
        TEST_UNOPENED(a_move_that_finds_no_memory_changes_nothing),
        TEST_UNOPENED(areas_follow_a_position_whose_fields_migrate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
