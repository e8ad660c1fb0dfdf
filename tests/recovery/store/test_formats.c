/* Every version must open the worlds in formats/, and refuse a later format. */
#include "formats/story.h"
#include "support/wreck.h"

#include "db/api/db.h"
#include "db/tick/reorder.h"

#include <pawl/tools.h>

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

static world_image stored_world(int format, const char *name) {
    fixture stored = {0};
    (void)snprintf(stored.path.text, sizeof stored.path.text, PAWL_FORMATS_DIR "/%d/%s", format,
                   name);
    assert_true(path_exists(&stored.path));
    return take_image(&stored);
}

static void assert_heroes(const fixture *test, uint64_t ticks_fenced) {
    for (size_t number = 0; number < 2; number++) {
        const pawl_entity hero = HERO(number + 1);
        for (size_t i = 0; i < PAWL_COUNT(story_values); i++) {
            assert_number(test, hero, story_values[i].name, story_values[i].of_hero[number]);
        }
        assert_string_equal(text_of(test, hero, "Name.text"), story_names[number]);
        assert_number(test, hero, "Place.at", number == 0 ? ticks_fenced : 0);
        assert_number(test, hero, "Aim.x", 0);
        assert_true(is_enabled(test, hero, "Aim") && is_enabled(test, hero, "Every"));
        assert_int_equal(is_enabled(test, hero, "Bank"), number == 0);
    }
}

static void assert_seas(const fixture *test) {
    pawl_txn *txn = begin(test);
    for (uint32_t number = 1; number <= 2; number++) {
        const pawl_query around = {
            .area = PAWL_IN_RADIUS, .realm = SEA(number), .center = {10 * number, 20}, .radius = 1};
        pawl_realm sea;
        uint64_t found = 0;
        assert_ok(PAWL_READ(txn, SEA(number), pawl_realm, &sea));
        assert_memory_equal(&sea, &story_sea, sizeof sea);
        assert_ok(pawl_query_count(txn, &around, &found));
        assert_int_equal(found, 1);
    }
    roll_back(txn);
    assert_number(test, SHIP(2), "Berth.sea", SEA(2).id);
}

static void assert_fleet(const fixture *test) {
    pawl_txn *txn = begin(test);
    assert_int_equal(
        count_of(
            txn,
            (pawl_query){.area = PAWL_IN_BOX, .realm = SEA(2), .low = {0, 40}, .high = {24, 40}}),
        STORY_FLEET / 4);
    roll_back(txn);
    for (uint32_t i = 0; i < STORY_FLEET; i++) {
        assert_number(test, SHIP(3 + i), "Spot.x", story_fleet_x(i));
    }
    const reordering found = reordering_of(&test->db->committer.sealer.registers,
                                           &test->db->world.storage.tables[id_archetype(SHIP(1))]);
    assert_in_range(found.slot, 1, found.gap_end - 1);
    assert_in_range(found.gap_end, 2, STORY_FLEET);
    assert_int_not_equal(found.cell, 0);
    assert_int_equal(found.disorder, 0);
    assert_int_equal(found.realm, SEA(2).id);
    assert_in_range(found.id, SHIP(3).id, SHIP(3 + STORY_FLEET).id);
}

static pawl_status count_stride(void *count, const pawl_counter *counter) {
    *(int *)count += strncmp(counter->name, "stride:", 7) == 0 && counter->value > 0;
    return PAWL_OK;
}

static void assert_story(const fixture *test, bool has_crashed) {
    const pawl_recovery found = recovery_of(test);
    assert_int_equal(found.clean, !has_crashed);
    assert_false(found.migrated);
    assert_int_equal(found.schema_version, STORY_VERSION);
    assert_int_equal(found.ticks_begun, STORY_TICKS);
    assert_int_equal(found.ticks_fenced, STORY_TICKS - has_crashed);
    assert_int_equal(found.commands_applied, has_crashed ? 3 : 0);
    assert_int_equal(found.discarded_bytes, 0);
    assert_int_equal(found.entities, 2 + 3 + 4 + STORY_FLEET + STORY_MOTES + 1 - FIRST_LIVING_MOTE);
    assert_int_equal(stats_of(test).game_time_ns, (STORY_TICKS - 1) * STORY_TICK_NS);
    assert_heroes(test, found.ticks_fenced);
    assert_seas(test);
    assert_fleet(test);
    assert_number(test, ITEM(1), "Owner.of", HERO(1).id);
    assert_number(test, QUEUED_ITEM(1), "Owner.of", HERO(2).id);
    assert_number(test, QUEUED_ITEM(2), "Owner.of", HERO(2).id);
    for (uint32_t i = FIRST_LIVING_MOTE; i <= STORY_MOTES; i++) {
        assert_number(test, MOTE(i), "Place.at", i);
    }
    int strides = 0;
    assert_ok(pawl_db_counters(test->db, count_stride, &strides));
    assert_int_equal(strides, 1);
}

static void open_stored_world(fixture *test, int format, bool has_crashed) {
    name_variant(test, "format %d, crashed: %d", format, has_crashed);
    world_image image = stored_world(format, has_crashed ? "crashed" : "closed");
    install_image(test, &image);
    free_image(&image);
    assert_ok(pawl_check(test->path.text, NULL, NULL));
    test->options = (pawl_options){.read_only = true};
    open_db(test);
    assert_story(test, has_crashed);
    test->options = (pawl_options){.schema_version = STORY_VERSION};
    open_as(test, STORY_SCHEMA);
    assert_story(test, has_crashed);

    assert_int_equal(spawn_bare(test, "Mote").id, MOTE(STORY_MOTES + 1).id);
    remove_entity(test, HERO(2));
    reopen_db(test);
    assert_int_equal(stored_count(test, "Item"), 1);
    assert_migration_refused(test, STORY_SCHEMA "; Ghost = Place");
    assert_error_mentions("migrated away");
}

static void the_worlds_of_every_format_open_whole(fixture *test) {
    for (int format = 1; format <= FORMAT_VERSION; format++) {
        open_stored_world(test, format, false);
        open_stored_world(test, format, true);
    }
}

static void a_later_format_is_refused_by_name(fixture *test) {
    world_image image = stored_world(FORMAT_VERSION, "closed");
    wal_file_header *header = (wal_file_header *)image.files[WORLD_LOG].bytes;
    header->version = 99;
    header->checksum = XXH3_64bits(header, offsetof(wal_file_header, checksum));
    install_image(test, &image);
    assert_status(PAWL_FOREIGN, try_open_db(test));
    assert_error_mentions("has format 99");
    assert_image_stands(test, &image, WORLD_FILES);
    free_image(&image);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {TEST_UNOPENED(the_worlds_of_every_format_open_whole),
                                       TEST_UNOPENED(a_later_format_is_refused_by_name)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
