/* Migration meets crashes, damage, readers and a shortage of memory. */
#include "support/crash.h"
#include "support/heap.h"
#include "support/sketch.h"
#include "support/wreck.h"

#include "recovery/store/store_pages.h"
#include "support/ticks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define OLD "Gold versioned amount:i32; Tag single x:i8; Hero = Gold; Snowman = Gold Tag"
#define NEW "Gold versioned amount:i64:indexed; Tag single x:i8; Hero = Gold Tag; Angel = Tag"

static const pawl_change melt = {.archetype = "Snowman", .discard = true};

static pawl_entity open_old_world(fixture *test) {
    declare(test, OLD);
    set_changes(test, &melt, 1);
    open_without_threads(test);
    const pawl_entity hero = spawn_bare(test, "Hero");
    set_number(test, hero, "Gold.amount", -5);
    assert_ok(pawl_db_flush(test->db));
    return hero;
}

static void ids_and_links_outlast_archetypes(fixture *test) {
    open_as(test, "Pal versioned of:link; Hero = Pal; Snowman = Pal");
    const pawl_entity hero = spawn_bare(test, "Hero");
    const pawl_entity friend = spawn_bare(test, "Hero");
    const pawl_entity snowman = spawn_bare(test, "Snowman");
    set_number(test, hero, "Pal.of", friend.id);
    set_number(test, friend, "Pal.of", snowman.id);
    set_changes(test, &melt, 1);
    migrate_to(test, "Pal versioned of:link; Hero = Pal");
    reopen_db(test);
    /* These sort first, and one of them gets the number that is free. */
    migrate_to(test, "Pal versioned of:link; Hero = Pal; Angel = Pal; Bat = Pal");
    const pawl_entity angel = spawn_bare(test, "Angel");
    assert_int_equal(angel.id % PAWL_MAX_ARCHETYPES, snowman.id % PAWL_MAX_ARCHETYPES);
    assert_true(angel.id > snowman.id);
    assert_false(is_alive(test, snowman));
    assert_number(test, hero, "Pal.of", friend.id);
    assert_number(test, friend, "Pal.of", snowman.id);
    assert_true(spawn_bare(test, "Hero").id > friend.id);
}

typedef struct queued {
    pawl_entity doomed;
    pawl_entity heroes[2];
    pawl_entity snowman;
} queued;

static pawl_status queue_commands(pawl_context *context) {
    queued *ids = context->user;
    pawl_commands *commands = pawl_context_commands(context);
    const pawl_initial gold = {"Gold", &(int32_t){-9}, sizeof(int32_t)};
    ids->snowman = pawl_commands_spawn(commands, "Snowman", &gold, 1);
    EXPECT(pawl_commands_spawn_many(commands, "Hero", &gold, 1, 2, ids->heroes, 2) == 2);
    EXPECT(pawl_commands_destroy(commands, ids->doomed));
    return PAWL_OK;
}

static pawl_status die(pawl_context *context) {
    (void)context;
    crash_now();
}

static void crash_before_the_fence(fixture *test) {
    add_system(test, (pawl_system){.name = "queue",
                                   .user = test->shared,
                                   .run = queue_commands,
                                   .durability = PAWL_IMMEDIATE});
    add_system(test, (pawl_system){.name = "die", .run = die});
    step(test, 1, 1);
}

static const queued *crash_with_commands(fixture *test) {
    queued *ids = share_memory(test, sizeof *ids);
    ids->doomed = open_old_world(test);
    crash_after(test, crash_before_the_fence);
    return ids;
}

/* The commands of a cut tick wait for its fence, which comes with the first step. */
static void finish_cut_tick(fixture *test) {
    start_runtime(test, (pawl_runtime_options){0});
    step(test, 1, 1);
    assert_ok(pawl_runtime_destroy(test->runtime));
    test->runtime = NULL;
}

static pawl_status take_own_id(const pawl_conversion *conversion) {
    *(uint64_t *)conversion->to = conversion->entity.id;
    return PAWL_OK;
}

static void commands_queued_under_the_old_schema_apply(fixture *test) {
    const queued *ids = crash_with_commands(test);
    CHANGES(test, melt, {.component = "Tag", PAWL_DEFAULT(&(int8_t){3})},
            {.component = "Gold", .field = "serial", .convert = take_own_id});
    migrate_to(test, "Gold versioned serial:u64:unique amount:i64; Tag single x:i8;"
                     "Hero = Gold Tag; Angel = Tag");
    const pawl_recovery found = recovery_of(test);
    assert_false(found.clean);
    assert_true(found.replayed_bytes > 0);
    assert_int_equal(found.commands_applied, 0);
    assert_int_equal(found.ticks_fenced, 0);
    assert_int_equal(found.ticks_begun, 1);
    assert_true(is_alive(test, ids->doomed));
    finish_cut_tick(test);
    assert_int_equal(stats_of(test).entities, 2);
    assert_false(is_alive(test, ids->doomed) || is_alive(test, ids->snowman));
    for (size_t i = 0; i < PAWL_COUNT(ids->heroes); i++) {
        assert_number(test, ids->heroes[i], "Gold.amount", -9);
        assert_number(test, ids->heroes[i], "Gold.serial", ids->heroes[i].id);
        assert_number(test, ids->heroes[i], "Tag.x", 3);
        assert_true(is_enabled(test, ids->heroes[i], "Tag"));
    }
}

static void a_new_unique_index_drops_no_queued_spawn(fixture *test) {
    crash_with_commands(test);
    assert_migration_refused(test,
                             "Gold versioned amount:i32:unique; Tag single x:i8; Hero = Gold");
    assert_error_mentions("cannot be unique");
}

static void a_torn_tail_is_reported_and_stays_dropped(fixture *test) {
    const pawl_entity hero = open_old_world(test);
    set_number(test, hero, "Gold.amount", 77);
    assert_ok(pawl_db_flush(test->db));
    const uint64_t torn = stats_of(test).tsn.number;
    abandon_db(test);
    world_image image = take_image(test);
    *(uint8_t *)(frame_of_commit(image.files[WORLD_LOG], torn) + 1) ^= 1;
    install_image(test, &image);
    free_image(&image);
    migrate_to(test, NEW);
    assert_true(recovery_of(test).discarded_bytes > 0);
    abandon_db(test);
    open_db(test);
    assert_number(test, hero, "Gold.amount", -5);
}

static void write_once(fixture *test) {
    spawn_bare(test, "Angel");
    assert_ok(pawl_db_flush(test->db));
}

static void a_kill_at_any_moment_leaves_the_old_world_or_the_new(fixture *test) {
    const pawl_entity hero = open_old_world(test);
    abandon_db(test);
    world_image image = take_image(test);
    uint32_t outcomes[2] = {0};
    declare(test, NEW);
    for (uint32_t moment = 1; crash_at(test, write_once, moment); moment++) {
        assert_ok(pawl_check(test->path.text, NULL, NULL));
        open_db(test);
        outcomes[recovery_of(test).migrated]++;
        assert_number(test, hero, "Gold.amount", -5);
        close_db(test);
        const file_path draft = path_within(&test->path, "data.mdb.new");
        assert_false(path_exists(&draft));
        install_image(test, &image);
    }
    assert_true(outcomes[0] > 0 && outcomes[1] > 0);
    free_image(&image);
}

static void the_store_from_before_is_refused(fixture *test) {
    open_old_world(test);
    abandon_db(test);
    world_image before = take_image(test);
    migrate_to(test, NEW);
    write_once(test);
    abandon_db(test);
    world_image after = take_image(test);
    install_image(test, &(world_image){{after.files[WORLD_LOG], before.files[WORLD_STORE]}});
    assert_status(PAWL_CORRUPT, try_open_db(test));
    assert_error_mentions("before a migration");
    assert_status(PAWL_CORRUPT, pawl_check(test->path.text, NULL, NULL));
    free_image(&before);
    free_image(&after);
}

/* Damage makes the last commit look like the one before the other, which LMDB then prefers. */
static void assert_whole_without_the_newest_meta(fixture *test, pawl_entity hero) {
    store_pages pages;
    const file_path path = path_within(&test->path, "data.mdb");
    assert_ok(store_pages_open(&pages, &os_linux, path.text, META_AGREED));
    store_pages_close(&pages);
    world_image image = take_image(test);
    uint8_t *meta = image.files[WORLD_STORE].bytes + pages.commit % 2 * pages.page_bytes;
    ((uint64_t *)meta)[META_WORDS - 1] -= 2;
    install_image(test, &image);
    free_image(&image);
    open_db(test);
    assert_false(recovery_of(test).migrated);
    assert_number(test, hero, "Gold.amount", -5);
    close_db(test);
}

static pawl_status stop_at_stage(void *stage, const pawl_progress *progress) {
    return strcmp(progress->stage, stage) == 0 ? pawl_fail(PAWL_ABORTED, "enough") : PAWL_OK;
}

static void a_migration_that_does_not_load_leaves_the_old_world(fixture *test) {
    const pawl_entity hero = open_old_world(test);
    const file_path draft = path_within(&test->path, "data.mdb.new");
    close_db(test);
    declare(test, NEW);
    test->options.on_progress = stop_at_stage;
    test->options.user = "loading";
    assert_status(PAWL_ABORTED, try_open_db(test));
    assert_false(path_exists(&draft));
    test->options.on_progress = NULL;
    open_db(test);
    assert_true(recovery_of(test).migrated);
    assert_number(test, hero, "Gold.amount", -5);
}

static int refuse_thread(const os_table *os, pthread_t *thread, const char *name,
                         void *(*run)(void *), void *argument) {
    (void)os, (void)thread, (void)name, (void)run, (void)argument;
    return EAGAIN;
}

static void migrate_without_opening(fixture *test, uint32_t version) {
    static os_table threadless;
    threadless = os_linux;
    threadless.start_thread = refuse_thread;
    close_db(test);
    test->options.schema_version = version;
    test->os = &threadless;
    assert_status(PAWL_IO, try_open_db(test));
    test->os = NULL;
}

static void a_fresh_store_is_whole_in_both_its_commits(fixture *test) {
    const pawl_entity hero = open_old_world(test);
    const file_path copy = path_within(&test->folder, "copy");
    declare(test, NEW);
    migrate_without_opening(test, 0);
    assert_whole_without_the_newest_meta(test, hero);
    assert_ok(pawl_backup(test->path.text, copy.text, NULL, NULL));
    test->path = copy;
    assert_whole_without_the_newest_meta(test, hero);
}

static void a_reader_keeps_its_world_until_it_refreshes(fixture *test) {
    const pawl_entity hero = open_old_world(test);
    fixture tool = {.path = test->path, .options = {.read_only = true, .page_budget_bytes = 1}};
    fixture old_game = {.path = test->path, .options = test->options};
    old_game.options.read_only = true;
    close_db(test);
    open_db(&tool);
    open_db(&old_game);
    migrate_to(test, NEW);
    assert_status(PAWL_SCHEMA_MISMATCH, pawl_db_refresh(&old_game.db));
    /* Enough to recycle the place where the readers stopped. */
    for (int i = 0; i < 200; i++) {
        set_number(test, hero, "Gold.amount", i);
        assert_ok(pawl_db_checkpoint(test->db));
    }
    assert_number(&tool, hero, "Gold.amount", -5);
    assert_number(&old_game, hero, "Gold.amount", -5);
    assert_ok(pawl_db_refresh(&tool.db));
    assert_int_equal(pawl_db_field(tool.db, "Gold", 0)->type, PAWL_I64);
    assert_number(&tool, hero, "Gold.amount", 199);
    close_db(&tool);
    close_db(&old_game);
}

/* The two stores have the same meta pages, and the log has not moved. */
static void a_refresh_tells_one_fresh_store_from_the_next(fixture *test) {
    open_old_world(test);
    migrate_without_opening(test, 1);
    fixture tool = {.path = test->path, .options = {.read_only = true}};
    open_db(&tool);
    migrate_without_opening(test, 2);
    assert_ok(pawl_db_refresh(&tool.db));
    assert_int_equal(recovery_of(&tool).schema_version, 2);
    close_db(&tool);
}

typedef struct watcher {
    const heap *memory;
    uint64_t peak_bytes; /* up to the end of the migration */
    pawl_progress last;
    uint32_t reports;
    uint32_t cancel_at;
} watcher;

static pawl_status watch(void *user, const pawl_progress *progress) {
    watcher *self = user;
    if (strcmp(progress->stage, "migrating") != 0) {
        return PAWL_OK;
    }
    EXPECT(progress->done <= progress->total);
    EXPECT(self->reports == 0 ? progress->done == 0 : progress->done > self->last.done);
    self->last = *progress;
    self->peak_bytes = self->memory->peak_bytes;
    return ++self->reports == self->cancel_at ? pawl_fail(PAWL_ABORTED, "enough") : PAWL_OK;
}

enum { CRATE_BYTES = 1024 };

static void fill_with_crates(fixture *test, size_t count) {
    enum { BATCH = 1024 };
    uint8_t *loads = malloc((size_t)BATCH * CRATE_BYTES);
    assert_non_null(loads);
    memset(loads, 7, (size_t)BATCH * CRATE_BYTES);
    test->options = (pawl_options){0};
    open_as(test, "Load single raw:bytes[1024]; Crate = Load");
    for (size_t made = 0; made < count; made += BATCH) {
        pawl_txn *txn = begin(test);
        assert_ok(pawl_txn_spawn(txn, "Crate", &(pawl_initial){"Load", loads, CRATE_BYTES}, 1,
                                 BATCH, NULL));
        commit(txn);
    }
    free(loads);
    declare(test, "Load single raw:bytes[1024] weight:i8; Crate = Load");
    test->options.on_progress = watch;
}

static void progress_is_reported_and_can_cancel(fixture *test) {
    fill_with_crates(test, 10 << 10);
    world_image before = take_image(test);
    const file_path draft = path_within(&test->path, "data.mdb.new");
    for (uint32_t cancel_at = 1; test->db == NULL; cancel_at++) {
        watcher seen = {use_counted_heap(&test->options), .cancel_at = cancel_at};
        test->options.user = &seen;
        if (try_open_db(test) == PAWL_OK) {
            assert_int_equal(seen.reports, 4);
            assert_int_equal(seen.last.done, seen.last.total);
        } else {
            assert_string_equal(pawl_last_error(), "enough");
            assert_int_equal(seen.memory->bytes, 0);
            assert_false(path_exists(&draft));
            assert_image_stands(test, &before, WORLD_FILES);
        }
    }
    free_image(&before);
}

static void memory_does_not_follow_the_world(fixture *test) {
    static const size_t counts[] = {8 << 10, 40 << 10};
    uint64_t peaks[PAWL_COUNT(counts)];
    for (size_t i = 0; i < PAWL_COUNT(counts); i++) {
        fill_with_crates(test, counts[i]);
        watcher seen = {.memory = use_counted_heap(&test->options)};
        test->options.user = &seen;
        open_db(test);
        assert_int_equal(stored_count(test, "Crate"), counts[i]);
        peaks[i] = seen.peak_bytes;
        erase_db(test);
    }
    assert_in_range(peaks[1], peaks[0], peaks[0] + (counts[1] - counts[0]) * CRATE_BYTES / 32);
    assert_in_range(peaks[1], 1, 12 << 20);
}

static void every_failed_allocation_leaves_a_whole_world(fixture *test) {
    const queued *ids = crash_with_commands(test);
    world_image image = take_image(test);
    declare(test, "Gold versioned amount:i64 serial:u64:unique owner:link:cascade; Hero = Gold");
    CHANGES(test, melt, {.component = "Tag", .discard = true},
            {.component = "Gold", .field = "serial", .convert = take_own_id});
    bool has_failed = true;
    for (uint64_t call = 1; has_failed; call++) {
        name_variant(test, "allocation %d", (int)call);
        heap *memory = use_counted_heap(&test->options);
        memory->failing_call = call;
        const pawl_status status = try_open_db(test);
        has_failed = memory->calls >= call;
        memory->failing_call = 0;
        if (status != PAWL_OK) {
            assert_status(PAWL_NO_MEMORY, status);
            assert_int_equal(memory->bytes, 0);
            open_db(test);
        }
        finish_cut_tick(test);
        assert_number(test, ids->heroes[1], "Gold.amount", -9);
        abandon_db(test);
        assert_int_equal(memory->bytes, 0);
        install_image(test, &image);
    }
    free_image(&image);
}

static pawl_status link_to_a_queued_spawn(pawl_context *context) {
    pawl_entity *ids = context->user;
    ids[1] = pawl_commands_spawn(pawl_context_commands(context), "Hero", NULL, 0);
    return pawl_txn_write(pawl_context_txn(context), ids[0], "Pal", &ids[1], sizeof *ids);
}

static void crash_with_a_link_ahead(fixture *test) {
    add_system(test, (pawl_system){.name = "link",
                                   .user = test->shared,
                                   .run = link_to_a_queued_spawn,
                                   .durability = PAWL_IMMEDIATE});
    add_system(test, (pawl_system){.name = "die", .run = die});
    step(test, 1, 1);
}

static void a_link_to_a_queued_spawn_may_begin_to_cascade(fixture *test) {
    pawl_entity *ids = share_memory(test, 2 * sizeof *ids);
    open_as(test, "Pal versioned of:link; Hero = Pal");
    ids[0] = spawn_bare(test, "Hero");
    set_enabled(test, ids[0], "Pal", true);
    crash_after(test, crash_with_a_link_ahead);
    migrate_to(test, "Pal versioned of:link:cascade; Hero = Pal");
    finish_cut_tick(test);
    assert_int_equal(stored_count(test, "Hero"), 2);
    remove_entity(test, ids[1]);
    assert_int_equal(stored_count(test, "Hero"), 0);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(ids_and_links_outlast_archetypes),
        TEST_UNOPENED(commands_queued_under_the_old_schema_apply),
        TEST_UNOPENED(a_new_unique_index_drops_no_queued_spawn),
        TEST_UNOPENED(a_torn_tail_is_reported_and_stays_dropped),
        TEST_UNOPENED(a_kill_at_any_moment_leaves_the_old_world_or_the_new),
        TEST_UNOPENED(the_store_from_before_is_refused),
        TEST_UNOPENED(a_migration_that_does_not_load_leaves_the_old_world),
        TEST_UNOPENED(a_fresh_store_is_whole_in_both_its_commits),
        TEST_UNOPENED(a_reader_keeps_its_world_until_it_refreshes),
        TEST_UNOPENED(a_refresh_tells_one_fresh_store_from_the_next),
        TEST_UNOPENED(progress_is_reported_and_can_cancel),
        TEST_UNOPENED(memory_does_not_follow_the_world),
        TEST_UNOPENED(every_failed_allocation_leaves_a_whole_world),
        TEST_UNOPENED(a_link_to_a_queued_spawn_may_begin_to_cascade),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
