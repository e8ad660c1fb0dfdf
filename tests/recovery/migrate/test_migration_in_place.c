/* A migration that changes no stored value only gives the store a new schema. */
#include "support/crash.h"
#include "support/sketch.h"
#include "support/wreck.h"

#include <pawl/admin.h>

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define PARTS(gold) \
    "Gold " gold " amount:i32 level:i32; Note versioned text:text[]; Wet versioned+attachable; "
#define HERO "Hero = Gold Note"
#define OLD PARTS("versioned") HERO
#define NEW                                                                                \
    "Gold versioned amount:i32:unique level:i32 #level,amount; Note versioned "            \
    "text:text[]:indexed; Wet versioned+attachable; "                                      \
    "Aura versioned+attachable; Rules versioned+singleton most:i32 motto:text[]; Angel = " \
    "Gold;" HERO

static struct stat store_facts(const fixture *test) {
    struct stat facts;
    assert_int_equal(stat(path_within(&test->path, "data.mdb").text, &facts), 0);
    return facts;
}

/* The last values are only in the log. */
static pawl_entity crash_old_world(fixture *test) {
    declare(test, OLD);
    open_without_threads(test);
    const pawl_entity hero = spawn_bare(test, "Hero");
    set_text(test, hero, "Note.text", "first");
    assert_ok(pawl_db_checkpoint(test->db));
    set_number(test, hero, "Gold.amount", -5);
    set_text(test, hero, "Note.text", "second");
    attach_bare(test, hero, "Wet");
    assert_ok(pawl_db_flush(test->db));
    abandon_db(test);
    return hero;
}

static void assert_hero(const fixture *test, pawl_entity hero) {
    assert_number(test, hero, "Gold.amount", -5);
    assert_string_equal(text_of(test, hero, "Note.text"), "second");
    assert_int_equal(presence_of(test, hero, "Wet"), IS_ENABLED);
}

/* A rewritten store is another file. */
static void only_a_change_of_stored_bytes_rewrites_the_store(fixture *test) {
    static const struct {
        const char *sketch;
        bool is_in_place;
    } cases[] = {{OLD, true},
                 {NEW, true},
                 {PARTS("single") HERO, true},
                 {PARTS("versioned") HERO "@Gold.amount,Gold.level", true},
                 {"Rank enum i32 LOW:0; Gold versioned amount:i32 level:Rank; Note versioned "
                  "text:text[]; Wet versioned+attachable>Hero;" HERO,
                  true},
                 {PARTS("versioned") "Aura versioned; Hero = Gold Note Aura", false},
                 {"Gold versioned level:i32 amount:i32; Note versioned text:text[]; Wet "
                  "versioned+attachable;" HERO,
                  false}};
    const pawl_entity hero = crash_old_world(test);
    world_image image = take_image(test);
    test->options.schema_version = 1;
    for (size_t i = 0; i < PAWL_COUNT(cases); i++) {
        name_variant(test, "%s", cases[i].sketch);
        install_image(test, &image);
        const ino_t before = store_facts(test).st_ino;
        migrate_to(test, cases[i].sketch);
        assert_int_equal(store_facts(test).st_ino == before, cases[i].is_in_place);
        assert_false(recovery_of(test).clean);
        assert_hero(test, hero);
        reopen_db(test);
        assert_false(recovery_of(test).migrated);
        assert_hero(test, hero);
        close_db(test);
    }
    free_image(&image);
}

static void it_writes_a_few_pages_of_a_large_store(fixture *test) {
    enum { PAGE_BYTES = 4096, HEROES = 20000 };
    declare(test, OLD);
    open_without_threads(test);
    pawl_txn *txn = begin(test);
    const pawl_initial note =
        PAWL_INITIAL_TEXT("Note.text", "a note that every hero carries about");
    assert_ok(pawl_txn_spawn(txn, "Hero", &note, 1, WORKLOAD(HEROES, 2), NULL));
    commit(txn);
    close_db(test);
    world_image before = take_image(test);
    migrate_to(test, NEW);
    assert_true(recovery_of(test).clean);
    close_db(test);
    world_image after = take_image(test);
    const file_image *old = &before.files[WORLD_STORE];
    const file_image *new = &after.files[WORLD_STORE];
    size_t changed = 0;
    for (size_t at = 0; at < new->size; at += PAGE_BYTES) {
        changed += at >= old->size || memcmp(old->bytes + at, new->bytes + at, PAGE_BYTES) != 0;
    }
    assert_true(old->size > 160 * PAGE_BYTES);
    assert_in_range(changed, 1, 40);
    free_image(&before);
    free_image(&after);
}

/* These make more new pieces than the cache of a checkpoint would keep. */
static void many_new_singletons_come_in_one_commit(fixture *test) {
    enum { COUNT = 800 };
    static const pawl_field amount[] = {{"amount", PAWL_I64, 0, sizeof(int64_t)}};
    static const pawl_archetype hero[] = {PAWL_ARCHETYPE("Hero", "Part0")};
    static const int64_t seven = 7;
    static pawl_component components[COUNT];
    static char names[COUNT][16];
    for (int i = 0; i < COUNT; i++) {
        (void)snprintf(names[i], sizeof names[i], "Part%d", i);
        components[i] = (pawl_component){names[i],
                                         amount,
                                         1,
                                         sizeof seven,
                                         .singleton = i > 0,
                                         .default_value = i > 0 ? &seven : NULL};
    }
    test->options.components = components;
    test->options.archetypes = hero;
    test->options.component_count = test->options.archetype_count = 1;
    open_db(test);
    close_db(test);
    const ino_t before = store_facts(test).st_ino;
    test->options.component_count = COUNT;
    open_db(test);
    assert_int_equal(store_facts(test).st_ino, before);
    for (int i = 1; i < COUNT; i++) {
        assert_int_equal(stored_amount(test, PAWL_SINGLETON, names[i]), seven);
    }
}

static void use_what_is_new(fixture *test) {
    attach_bare(test, spawn_bare(test, "Angel"), "Aura");
    set_text(test, PAWL_SINGLETON, "Rules.motto", "onward");
    assert_ok(pawl_db_checkpoint(test->db));
}

static void a_kill_at_any_moment_leaves_the_old_world_or_the_new(fixture *test) {
    const pawl_entity hero = crash_old_world(test);
    world_image image = take_image(test);
    uint32_t outcomes[2] = {0};
    declare(test, NEW);
    for (uint32_t moment = 1; crash_at(test, use_what_is_new, moment); moment++) {
        assert_ok(pawl_check(test->path.text, NULL, NULL));
        open_db(test);
        outcomes[recovery_of(test).migrated]++;
        assert_hero(test, hero);
        assert_number(test, PAWL_SINGLETON, "Rules.most", 0);
        close_db(test);
        install_image(test, &image);
    }
    assert_true(outcomes[0] > 0 && outcomes[1] > 0);
    free_image(&image);
}

static void damage_shows_before_anything_is_written(fixture *test) {
    crash_old_world(test);
    open_db(test);
    close_db(test);
    world_image image = take_image(test);
    const file_image store = image.files[WORLD_STORE];
    for (uint8_t *text; (text = memmem(store.bytes, store.size, "second", 6)) != NULL;) {
        *text = 'S';
    }
    install_image(test, &image);
    declare(test, NEW);
    assert_status(PAWL_CORRUPT, try_open_db(test));
    assert_image_stands(test, &image, WORLD_LOCK);
    free_image(&image);
}

/* The new key holds only with the log's last commit, so that may not pass for a torn tail. */
static void the_log_that_it_relied_on_cannot_be_lost_in_silence(fixture *test) {
    crash_old_world(test);
    open_db(test);
    const pawl_entity twin = spawn_bare(test, "Hero");
    set_number(test, twin, "Gold.amount", -5);
    assert_ok(pawl_db_checkpoint(test->db));
    remove_entity(test, twin);
    assert_ok(pawl_db_flush(test->db));
    const uint64_t last = stats_of(test).tsn.number;
    abandon_db(test);
    migrate_to(test, NEW);
    abandon_db(test);
    world_image image = take_image(test);
    *(uint8_t *)(frame_of_commit(image.files[WORLD_LOG], last) + 1) ^= 1;
    install_image(test, &image);
    free_image(&image);
    assert_status(PAWL_CORRUPT, try_open_db(test));
}

static void the_store_from_before_is_refused(fixture *test) {
    crash_old_world(test);
    world_image before = take_image(test);
    migrate_to(test, NEW);
    attach_bare(test, spawn_bare(test, "Angel"), "Aura");
    assert_ok(pawl_db_flush(test->db));
    abandon_db(test);
    world_image after = take_image(test);
    install_image(test, &(world_image){{after.files[WORLD_LOG], before.files[WORLD_STORE]}});
    assert_status(PAWL_CORRUPT, try_open_db(test));
    assert_error_mentions("before a migration");
    free_image(&before);
    free_image(&after);
}

static void a_reader_keeps_its_world_until_it_refreshes(fixture *test) {
    const pawl_entity hero = crash_old_world(test);
    fixture tool = {.path = test->path, .options = {.read_only = true}};
    open_db(&tool);
    migrate_to(test, NEW);
    for (int i = 0; i < 8; i++) {
        set_number(test, hero, "Gold.level", i);
        use_what_is_new(test);
    }
    assert_hero(&tool, hero);
    assert_number(&tool, hero, "Gold.level", 0);
    assert_ok(pawl_db_refresh(&tool.db));
    assert_string_equal(text_of(&tool, PAWL_SINGLETON, "Rules.motto"), "onward");
    close_db(&tool);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(only_a_change_of_stored_bytes_rewrites_the_store),
        TEST_UNOPENED(it_writes_a_few_pages_of_a_large_store),
        TEST_UNOPENED(a_kill_at_any_moment_leaves_the_old_world_or_the_new),
        TEST_UNOPENED(damage_shows_before_anything_is_written),
        TEST_UNOPENED(the_log_that_it_relied_on_cannot_be_lost_in_silence),
        TEST_UNOPENED(the_store_from_before_is_refused),
        TEST_UNOPENED(a_reader_keeps_its_world_until_it_refreshes),
        TEST_UNOPENED(many_new_singletons_come_in_one_commit),

    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
