/* Every version must open the worlds in formats/, and refuse a later format. */
#include "formats/story.h"
#include "support/wreck.h"

#include "db/api/db.h"
#include "db/api/runtime.h"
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

static void assert_heroes(const fixture *test, uint64_t walks) {
    for (size_t number = 0; number < 2; number++) {
        const pawl_entity hero = HERO(number + 1);
        for (size_t i = 0; i < PAWL_COUNT(story_values); i++) {
            assert_number(test, hero, story_values[i].name, story_values[i].of_hero[number]);
        }
        assert_string_equal(text_of(test, hero, "Name.text"), story_names[number]);
        assert_number(test, hero, "Place.at", number == 0 ? walks : 0);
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

static pawl_status count_news(void *count, const pawl_stored_queue *queue) {
    static const uint64_t ticks[STORY_TICKS] = {0, 1, 2, 3};
    assert_string_equal(queue->name, "news");
    assert_string_equal(queue->consumers[0].name, "hoard");
    assert_int_equal(queue->event_count * queue->event_size, sizeof ticks);
    assert_memory_equal(queue->events, ticks, sizeof ticks);
    ++*(int *)count;
    return PAWL_OK;
}

static void assert_items(const fixture *test) {
    assert_int_equal(stored_count(test, "Item"), 3);
    assert_number(test, ITEM(1), "Owner.of", HERO(1).id);
    assert_number(test, QUEUED_ITEM(1), "Owner.of", HERO(2).id);
    assert_number(test, QUEUED_ITEM(2), "Owner.of", HERO(2).id);
}

/* From format 2 on, the crash has cut the last tick. The systems that had ended in it then count,
 * and their commands wait if it is the game that opens the world. */
static void assert_story(const fixture *test, int format, bool has_crashed) {
    const bool is_cut = has_crashed && format >= 2;
    const bool commands_wait = is_cut && !test->options.read_only;
    const pawl_recovery found = recovery_of(test);
    assert_int_equal(found.clean, !has_crashed);
    assert_false(found.migrated);
    assert_int_equal(found.schema_version, STORY_VERSION);
    assert_int_equal(found.ticks_begun, STORY_TICKS);
    assert_int_equal(found.ticks_fenced, STORY_TICKS - has_crashed);
    assert_int_equal(found.commands_applied, has_crashed && !commands_wait ? 3 : 0);
    assert_int_equal(found.discarded_bytes, 0);
    assert_int_equal(found.entities, 2 + (commands_wait ? 2 : 3) + 4 + STORY_FLEET + STORY_MOTES +
                                         1 - FIRST_LIVING_MOTE);
    assert_int_equal(stats_of(test).game_time_ns, (STORY_TICKS - 1) * STORY_TICK_NS);
    assert_heroes(test, found.ticks_fenced + is_cut);
    assert_seas(test);
    assert_fleet(test);
    if (!commands_wait) {
        assert_items(test);
    }
    int queues = 0;
    assert_ok(pawl_db_stored_queues(test->db, count_news, &queues));
    assert_int_equal(queues, format >= 2);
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
    assert_ok(pawl_check(test->path.text, NULL, NULL));
    const file_path copy = path_within(&test->folder, "copy");
    assert_ok(pawl_backup(test->path.text, copy.text, NULL, NULL));
    remove_path(&copy);
    test->options = (pawl_options){.read_only = true};
    open_db(test);
    assert_story(test, format, has_crashed);
    assert_int_equal(recovery_of(test).format, format);
    close_db(test);
    assert_image_stands(test, &image, WORLD_FILES);
    free_image(&image);

    test->options = (pawl_options){.schema_version = STORY_VERSION};
    open_as(test, STORY_SCHEMA);
    assert_story(test, format, has_crashed);

    assert_int_equal(spawn_bare(test, "Mote").id, MOTE(STORY_MOTES + 1).id);
    assert_items(test);
    remove_entity(test, HERO(2));
    reopen_db(test);
    assert_int_equal(recovery_of(test).format, FORMAT_VERSION);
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

/* An older Pawl must refuse the world before its log can hold a record of the new format. */
static void a_crash_right_after_the_upgrade_loses_nothing(fixture *test) {
    world_image image = stored_world(1, "crashed");
    install_image(test, &image);
    free_image(&image);
    test->options = (pawl_options){0};
    open_without_threads(test);
    const uint64_t hash = hash_of(test);
    abandon_db(test);
    test->options.read_only = true;
    open_db(test);
    assert_int_equal(recovery_of(test).format, FORMAT_VERSION);
    assert_int_equal(hash_of(test), hash);
    assert_items(test);
}

static void a_world_of_any_format_takes_new_kinds_of_data(fixture *test) {
    static const char *const sketches[] = {
        STORY_SCHEMA "; Wet versioned+attachable; Rules versioned+singleton motto:text[]",
        STORY_SCHEMA "; Wet versioned+attachable; Rules versioned+singleton motto:text[]; Aura "
                     "versioned; Ghost = Aura"};
    for (int variant = 0; variant < 2 * FORMAT_VERSION; variant++) {
        const int format = 1 + variant / 2;
        const bool has_crashed = variant % 2 != 0;
        name_variant(test, "format %d, crashed: %d", format, has_crashed);
        world_image image = stored_world(format, has_crashed ? "crashed" : "closed");
        install_image(test, &image);
        free_image(&image);
        test->options = (pawl_options){.schema_version = STORY_VERSION};
        for (size_t i = 0; i < PAWL_COUNT(sketches); i++) {
            migrate_to(test, sketches[i]);
            assert_int_equal(recovery_of(test).format, FORMAT_VERSION);
            assert_heroes(test, STORY_TICKS - (has_crashed && format == 1));
            assert_int_equal(presence_of(test, HERO(1), "Wet"), i == 0 ? IS_ABSENT : IS_ENABLED);
            assert_string_equal(text_of(test, PAWL_SINGLETON, "Rules.motto"),
                                i == 0 ? "" : "onward");
            attach_bare(test, HERO(1), "Wet");
            set_text(test, PAWL_SINGLETON, "Rules.motto", "onward");
            assert_items(test);
        }
        close_db(test);
    }
}

static pawl_status note_tick(pawl_context *context) {
    *(uint64_t *)context->user |= UINT64_C(1) << context->tick;
    return PAWL_OK;
}

static void a_stored_cut_tick_is_finished(fixture *test) {
    for (int format = 1; format <= FORMAT_VERSION; format++) {
        name_variant(test, "format %d", format);
        world_image image = stored_world(format, "crashed");
        install_image(test, &image);
        free_image(&image);
        test->options = (pawl_options){.schema_version = STORY_VERSION};
        open_as(test, STORY_SCHEMA);
        uint64_t walks = 0;
        uint64_t copies = 0;
        add_system(test, (pawl_system){.name = "walk", .run = note_tick, .user = &walks});
        add_system(test, (pawl_system){.name = "copy", .run = note_tick, .user = &copies});
        step(test, 1, STORY_TICK_NS);
        assert_int_equal(walks, 1 << STORY_TICKS);
        assert_int_equal(copies, 1 << STORY_TICKS | (format >= 2) << (STORY_TICKS - 1));
        assert_items(test);
        close_db(test);
    }
}

static pawl_status count_departures(pawl_context *context) {
    pawl_clients *clients = pawl_context_clients(context);
    const pawl_client *left = NULL;
    for (size_t i = pawl_clients_left(clients, &left); i > 0; i--) {
        pawl_client_info info;
        PAWL_TRY(pawl_clients_info(clients, left[i - 1], &info));
        EXPECT(info.account == STORY_ACCOUNT && info.entity.id == HERO(1).id);
        ++*(int *)context->user;
    }
    return PAWL_OK;
}

static void a_stored_client_departs(fixture *test) {
    for (int variant = 0; variant < 2 * FORMAT_VERSION; variant++) {
        const int format = 1 + variant / 2;
        const char *name = variant % 2 == 0 ? "closed" : "crashed";
        name_variant(test, "format %d, %s", format, name);
        world_image image = stored_world(format, name);
        install_image(test, &image);
        free_image(&image);
        test->options = (pawl_options){.schema_version = STORY_VERSION};
        open_as(test, STORY_SCHEMA);
        int departures = 0;
        pawl_hub *hub = NULL;
        add_system(test,
                   (pawl_system){.name = "door", .run = count_departures, .user = &departures});
        assert_ok(
            pawl_runtime_open_hub(test->runtime, &(pawl_hub_options){.admit = story_admit}, &hub));
        step(test, 2, STORY_TICK_NS);
        assert_int_equal(departures, format >= 2);
        close_db(test);
    }
}

/* In format 1 a world with a commit was not new, and it must not become so. The stored world has
 * ticks too, so the test hides them. */
static void a_world_of_format_1_with_commits_and_no_tick_is_not_new(fixture *test) {
    world_image image = stored_world(1, "closed");
    install_image(test, &image);
    free_image(&image);
    test->options = (pawl_options){.schema_version = STORY_VERSION};
    declare(test, STORY_SCHEMA);
    open_without_threads(test);
    test->db->committer.sealer.registers.values[REGISTER_TICKS_BEGUN] = 0;
    assert_false(db_is_new(test->db));
    spawn_bare(test, "Mote");
    assert_false(db_is_new(test->db));
    abandon_db(test);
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
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(the_worlds_of_every_format_open_whole),
        TEST_UNOPENED(a_crash_right_after_the_upgrade_loses_nothing),
        TEST_UNOPENED(a_world_of_any_format_takes_new_kinds_of_data),
        TEST_UNOPENED(a_stored_cut_tick_is_finished),
        TEST_UNOPENED(a_stored_client_departs),
        TEST_UNOPENED(a_world_of_format_1_with_commits_and_no_tick_is_not_new),
        TEST_UNOPENED(a_later_format_is_refused_by_name)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
