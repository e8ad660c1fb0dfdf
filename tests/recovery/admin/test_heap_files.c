/* The files of a world with unbounded values, attached components and a singleton: their copies,
 * their damage, and their size. */

#include "support/sketch.h"
#include "support/wreck.h"

#include "db/api/db.h"
#include "support/forge.h"

#include <pawl/admin.h>
#include <pawl/tools.h>

#include <stdio.h>
#include <string.h>

#define SCHEMA                                                                                     \
    "Note versioned raw:bytes[]; Name versioned text:text[]:unique:caseless; Hero = Name Note; "   \
    "Fire versioned+attachable cause:text[]; Wet versioned+attachable; Rules versioned+singleton " \
    "most:i32 motto:text[]"

enum { HEROES = 12, MOST_BYTES = 1 << 20 };

static uint8_t noise[MOST_BYTES];

static void open_heap_world(fixture *test) {
    for (size_t i = 0; i < sizeof noise; i++) {
        noise[i] = (uint8_t)(1 + (i * i + i / 251) % 255);
    }
    declare(test, SCHEMA);
    open_without_threads(test);
}

static void change_hero(pawl_txn *txn, dice *random, pawl_entity *hero) {
    static const char causes[] = "a torch, a candle, a bolt of lightning or a dragon's sneeze";
    const size_t size = dice_below(random, 12000 >> dice_below(random, 8));
    const uint8_t *bytes = noise + dice_below(random, 1000);
    if (hero->id != 0 && dice_one_in(random, 6)) {
        assert_ok(pawl_txn_destroy(txn, *hero));
        hero->id = 0;
    }
    if (hero->id == 0) {
        char name[32];
        assert_ok(PAWL_SPAWN(txn, "Hero", hero, {"Note.raw", bytes, size},
                             PAWL_INITIAL_TEXT("Name.text", "")));
        (void)snprintf(name, sizeof name, "Hero %llu", (unsigned long long)hero->id);
        assert_ok(pawl_txn_set_text(txn, *hero, "Name.text", name));
    }
    assert_ok((dice_one_in(random, 3) ? pawl_txn_append : pawl_txn_set)(txn, *hero, "Note.raw", 1,
                                                                        bytes, size));
    if (dice_one_in(random, 3)) {
        assert_ok(pawl_txn_detach(txn, *hero, "Fire"));
        assert_ok(PAWL_ATTACH_TAG(txn, *hero, "Wet"));
    } else {
        assert_ok(pawl_txn_attach(txn, *hero, "Fire", &(pawl_string){0}, sizeof(pawl_string)));
        assert_ok(pawl_txn_set_text(txn, *hero, "Fire.cause", causes + size % sizeof causes));
        assert_ok(pawl_txn_detach(txn, *hero, "Wet"));
    }
    assert_ok(pawl_txn_set_text(txn, PAWL_SINGLETON, "Rules.motto", causes + size % 7));
}

static void churn(fixture *test, pawl_entity *heroes, uint32_t commits, world_past *past) {
    for (uint32_t i = 0; i < commits; i++) {
        pawl_txn *txn = begin(test);
        change_hero(txn, &test->random, &heroes[dice_below(&test->random, HEROES)]);
        commit(txn);
        if (past != NULL) {
            note_commit(test, past);
        }
    }
}

/* Leaves a crashed world with some commits after its checkpoint. */
static void crash_heap_world(fixture *test, world_past *past) {
    pawl_entity heroes[HEROES] = {0};
    open_heap_world(test);
    for (int round = 0; round < 3; round++) {
        churn(test, heroes, 12, past);
        assert_ok(pawl_db_checkpoint(test->db));
    }
    churn(test, heroes, 6, past);
    abandon_db(test);
}

static uint64_t hash_at(const file_path *path, pawl_options options) {
    fixture copy = {.path = *path, .options = options};
    open_db(&copy);
    const uint64_t hash = hash_of(&copy);
    close_db(&copy);
    return hash;
}

static void every_way_of_reading_gives_the_same_world(fixture *test) {
    world_past past = {0};
    crash_heap_world(test, &past);
    const uint64_t hash = past.hashes[past.last_tsn];
    const file_path backup = path_within(&test->folder, "backup");
    const file_path salvaged = path_within(&test->folder, "salvaged");
    assert_ok(pawl_check(test->path.text, NULL, NULL));
    assert_ok(pawl_backup(test->path.text, backup.text, NULL, NULL));
    assert_ok(pawl_salvage(test->path.text, salvaged.text, NULL, NULL));
    const file_path *const paths[] = {&test->path, &backup, &salvaged};
    for (size_t i = 0; i < PAWL_COUNT(paths); i++) {
        for (int way = 0; way < 4; way++) {
            name_variant(test, "%s, way %d", paths[i]->text, way);
            const pawl_options options = {.read_only = way < 2, .page_budget_bytes = way % 2 == 0};
            assert_int_equal(hash_at(paths[i], options), hash);
        }
    }
}

static void a_world_goes_on_from_a_crash_under_a_page_budget(fixture *test) {
    pawl_entity heroes[HEROES] = {0};
    uint64_t pages_read = 0;
    test->options.page_budget_bytes = 1;
    open_heap_world(test);
    for (int life = 0; life < WORKLOAD(24, 4); life++) {
        churn(test, heroes, 10, NULL);
        assert_ok(pawl_db_checkpoint(test->db));
        fence_durably(test);
        churn(test, heroes, dice_below(&test->random, 8), NULL);
        assert_ok(pawl_db_flush(test->db));
        const uint64_t hash = hash_of(test);
        pages_read += stats_of(test).pages_read;
        abandon_db(test);
        assert_int_equal(hash_at(&test->path, (pawl_options){.read_only = true}), hash);
        open_db(test);
        assert_int_equal(hash_of(test), hash);
    }
    assert_true(pages_read > 0);
}

/* Returns whether the damage was noticed. Under a budget, that may take a read. */
static bool notices_damage(fixture *test, const world_past *past) {
    uint64_t hash = 0;
    pawl_status status = try_open_db(test);
    if (status == PAWL_OK) {
        status = pawl_db_hash(test->db, &hash);
        assert_true(status != PAWL_OK || hash == past->hashes[recovery_of(test).tsn.number]);
        abandon_db(test);
    }
    assert_status(status == PAWL_OK ? PAWL_OK : PAWL_CORRUPT, status);
    return status != PAWL_OK;
}

static void damage_gives_an_error_and_never_wrong_contents(fixture *test) {
    world_past past = {0};
    uint32_t noticed = 0;
    uint32_t salvaged = 0;
    crash_heap_world(test, &past);
    world_image image = take_image(test);
    const file_path copy = path_within(&test->folder, "copy");
    for (uint32_t round = 0; round < WORKLOAD(120, 6); round++) {
        const file_image file = image.files[round % 3 == 0 ? WORLD_LOG : WORLD_STORE];
        /* The first round hits a commit of the log's tail, which a salvage must stop at. */
        const size_t at =
            round == 0
                ? (size_t)((uint8_t *)(frame_of_commit(file, past.last_tsn - 2) + 1) - file.bytes)
                : dice_below(&test->random, file.size);
        name_variant(test, "round %u, byte %zu", round, at);
        file.bytes[at] ^= 4;
        install_image(test, &image);
        const bool is_sound = pawl_check(test->path.text, NULL, NULL) == PAWL_OK;
        pawl_salvage_report report;
        if (!is_sound && pawl_salvage(test->path.text, copy.text, NULL, &report) == PAWL_OK) {
            assert_int_equal(hash_at(&copy, (pawl_options){0}), past.hashes[report.tsn.number]);
            remove_path(&copy);
            salvaged++;
        }
        test->options.page_budget_bytes = round % 2;
        const bool is_noticed = notices_damage(test, &past);
        assert_true(is_noticed == !is_sound || (!is_sound && test->options.page_budget_bytes > 0));
        noticed += is_noticed;
        file.bytes[at] ^= 4;
    }
    assert_true(noticed > 1 && salvaged > 0);
    free_image(&image);
}

/* Changes a piece of a closed world's store, and gives it the right checksum. */
/* Drops the database. Then it changes a piece of the store, and gives it the right checksum. */
static uint32_t own_stream(const fixture *test, const char *component) {
    const schema_component *found = NULL;
    assert_ok(schema_find_component(&test->db->world.schema, name_of(component), &found));
    return found->table << 8;
}

static void impossible_handles_carriers_and_singletons_are_refused(fixture *test) {
    static const char *const faults[] = {"impossible handle", "impossible handle", "one place",
                                         "cannot carry it",   "exactly once",      "UTF-8"};
    for (size_t i = 0; i < PAWL_COUNT(faults); i++) {
        pawl_string causes[2];
        pawl_entity heroes[2];
        name_variant(test, "forgery %zu", i);
        open_heap_world(test);
        for (size_t k = 0; k < 2; k++) {
            heroes[k] = spawn_bare(test, "Hero");
            attach_bare(test, heroes[k], "Fire");
            set_text(test, heroes[k], "Fire.cause", "lava");
            pawl_txn *txn = begin(test);
            assert_ok(pawl_txn_read(txn, heroes[k], "Fire", &causes[k], sizeof *causes));
            roll_back(txn);
        }
        const uint32_t values = own_stream(test, "Fire");
        const uint32_t rules = own_stream(test, "Rules");
        close_db(test);
        if (i == 0) {
            forge_store(test->path.text, values, 0, &causes[1], sizeof *causes);
        } else if (i == 1) {
            forge_store(test->path.text, values, offsetof(pawl_string, length), &(uint32_t){17},
                        sizeof(uint32_t));
        } else if (i == 2) {
            forge_store(test->path.text, values, 0, &causes[1].place_, sizeof causes->place_);
        } else if (i == 3) {
            forge_store(test->path.text, values | COLUMN_IDS, 0, &(uint64_t){2 * heroes[1].id},
                        sizeof(uint64_t));
        } else if (i == 4) {
            forge_store(test->path.text, rules | COLUMN_IDS, 0, &(uint64_t){0}, sizeof(uint64_t));
        } else {
            forge_store(test->path.text, STREAM_HEAP, 0, "\xff", 1);
        }
        assert_status(PAWL_CORRUPT, pawl_check(test->path.text, NULL, NULL));
        assert_error_mentions(faults[i]);
        if (i < 5) {
            assert_status(PAWL_CORRUPT, try_open_db(test));
        }
        erase_db(test);
    }
}

static uint64_t stored_pieces(const fixture *test) {
    pawl_check_report report;
    assert_ok(pawl_check(test->path.text, NULL, &report));
    return report.store_pieces;
}

static void the_files_level_off_under_churn(fixture *test) {
    enum { ROUNDS = WORKLOAD(60, 3) };
    pawl_entity heroes[HEROES] = {0};
    pawl_db_stats early = {0};
    open_heap_world(test);
    for (int round = 0; round < 2 * ROUNDS; round++) {
        churn(test, heroes, 40, NULL);
        fence_durably(test);
        assert_ok(pawl_db_checkpoint(test->db));
        early = round < ROUNDS ? stats_of(test) : early;
    }
    const pawl_db_stats late = stats_of(test);
    assert_true(late.log_bytes - early.log_bytes > 2 * early.store_file_bytes);
    assert_in_range(late.store_file_bytes, 1, early.store_file_bytes * 3 / 2);
    assert_in_range(late.log_file_bytes, 1, early.log_file_bytes * 3 / 2);
}

/* Each life ends before the log has cleared the slot of a large value. A smaller value then takes
 * that slot, and must not hide the old bytes behind its own for good. */
static void a_restart_leaks_no_large_value(fixture *test) {
    open_heap_world(test);
    for (int life = 0; life < 6; life++) {
        const pawl_entity hero = spawn_bare(test, "Hero");
        set_contents(test, hero, "Note.raw", noise, MOST_BYTES);
        pawl_txn *reader = begin(test);
        remove_entity(test, hero);
        assert_ok(pawl_db_checkpoint(test->db));
        roll_back(reader);
        abandon_db(test);
        open_db(test);
        set_contents(test, spawn_bare(test, "Hero"), "Note.raw", noise, 5000);
    }
    close_db(test);
    assert_in_range(stored_pieces(test), 1, 40);
}

static pawl_status copy_counter(void *builder, const pawl_counter *counter) {
    return pawl_builder_set_counter(builder, counter->name, counter->value);
}

static pawl_builder *begin_building(const fixture *test, const file_path *path) {
    pawl_builder *builder = NULL;
    assert_ok(pawl_builder_begin(path->text, &test->options, &builder));
    assert_ok(pawl_db_counters(test->db, copy_counter, builder));
    return builder;
}

static void a_builder_makes_the_same_world(fixture *test) {
    open_heap_world(test);
    const pawl_entity hero = spawn_bare(test, "Hero");
    set_contents(test, hero, "Note.raw", noise, 9000);
    attach_bare(test, hero, "Wet");
    attach_bare(test, hero, "Fire");
    set_text(test, hero, "Fire.cause", "lava");
    set_enabled(test, hero, "Fire", false);
    const pawl_initial values[] = {{"Note.raw", noise, 9000},
                                   PAWL_INITIAL_TAG("Wet"),
                                   PAWL_INITIAL_TEXT("Fire.cause", "lava")};
    const pawl_initial motto = PAWL_INITIAL_TEXT("Rules.motto", "onward");
    set_text(test, PAWL_SINGLETON, "Rules.motto", "onward");
    pawl_entity own;
    pawl_txn *txn = begin(test);
    assert_ok(pawl_query_entities(txn, &(pawl_query){.archetype = "Rules"}, &own, 1, &(size_t){0}));
    roll_back(txn);

    const file_path path = path_within(&test->folder, "built");
    pawl_builder *builder = begin_building(test, &path);
    assert_status(PAWL_INVALID, pawl_builder_add(builder, hero, "Hero", values, 2, "Fire"));
    assert_error_mentions("not attached");
    const pawl_initial handle = {"Note", &(pawl_bytes){.size = 1}, sizeof(pawl_bytes)};
    assert_status(PAWL_INVALID, pawl_builder_add(builder, hero, "Hero", &handle, 1, NULL));
    assert_status(PAWL_INVALID, pawl_builder_add(builder, hero, "Hero",
                                                 &(pawl_initial){"Name.text", "\xff", 1}, 1, NULL));
    assert_status(PAWL_INVALID, pawl_builder_add(builder, own, "Rules", &motto, 1, "Rules"));
    assert_status(PAWL_INVALID, pawl_builder_add(builder, own, "Rules", &values[1], 1, NULL));
    assert_ok(pawl_builder_add(builder, hero, "Hero", values, PAWL_COUNT(values), "Fire"));
    assert_ok(pawl_builder_add(builder, own, "Rules", &motto, 1, NULL));
    assert_status(PAWL_INVALID, pawl_builder_add(builder, own, "Rules", &motto, 1, NULL));
    assert_error_mentions("twice");
    assert_ok(pawl_builder_finish(builder));
    assert_int_equal(hash_at(&path, test->options), hash_of(test));
}

static void a_builder_adds_a_missing_singleton_and_checks_caseless_keys(fixture *test) {
    static const int32_t usual[6] = {7};
    open_heap_world(test);
    const pawl_entity heroes[] = {spawn_bare(test, "Hero"), spawn_bare(test, "Hero")};
    const pawl_initial names[] = {PAWL_INITIAL_TEXT("Name.text", "Fox"),
                                  PAWL_INITIAL_TEXT("Name.text", "FOX")};
    const file_path path = path_within(&test->folder, "built");
    pawl_builder *builder = begin_building(test, &path);
    assert_ok(pawl_builder_add(builder, heroes[0], "Hero", &names[0], 1, NULL));
    assert_ok(pawl_builder_add(builder, heroes[1], "Hero", &names[1], 1, NULL));
    assert_status(PAWL_INVALID, pawl_builder_finish(builder));
    assert_error_mentions("share a unique");
    ((pawl_component *)test->options.components)[test->options.component_count - 1].default_value =
        usual;
    assert_ok(pawl_builder_finish(begin_building(test, &path)));
    test->path = path;
    reopen_db(test);
    assert_number(test, PAWL_SINGLETON, "Rules.most", 7);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(every_way_of_reading_gives_the_same_world),
        TEST_UNOPENED(a_world_goes_on_from_a_crash_under_a_page_budget),
        TEST_UNOPENED(damage_gives_an_error_and_never_wrong_contents),
        TEST_UNOPENED(impossible_handles_carriers_and_singletons_are_refused),
        TEST_UNOPENED(the_files_level_off_under_churn),
        TEST_UNOPENED(a_restart_leaks_no_large_value),
        TEST_UNOPENED(a_builder_makes_the_same_world),
        TEST_UNOPENED(a_builder_adds_a_missing_singleton_and_checks_caseless_keys),

    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
