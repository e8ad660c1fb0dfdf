/* What an operator sees and relies on: statistics, messages, the allocator, and sizes on disk. */
#include "support/heap.h"
#include "support/sketch.h"
#include "support/task.h"
#include "support/wreck.h"

#include <errno.h>
#include <inttypes.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static uint64_t size_within(const fixture *test, const char *name) {
    const file_path path = path_within(&test->path, name);
    return size_of_file(&path);
}

static void lose_a_conflict(const fixture *test, pawl_entity player) {
    pawl_txn *loser = begin(test);
    assert_ok(write_amount(loser, player, "Wallet", -1));
    store_amount(test, player, "Wallet", 2);
    assert_status(PAWL_CONFLICT, pawl_txn_commit(loser, NULL));
}

static void statistics_follow_the_work(fixture *test) {
    open_without_threads(test);
    const pawl_entity player = add_player(test, 1);
    pawl_txn *reader = begin(test);
    lose_a_conflict(test, player);
    add_players(test, 5000, 1, NULL);
    sleep_ms(1);
    const pawl_db_stats busy = stats_of(test);
    assert_int_equal(busy.tsn.number, 3);
    assert_int_equal(busy.commits, 3);
    assert_int_equal(busy.conflicts, 1);
    assert_int_equal(busy.entities, 5001);
    assert_int_equal(busy.open_transactions, 1);
    assert_int_equal(busy.oldest_snapshot.number, 1);
    assert_true(busy.durable_tsn.number < 3 && busy.durable_lag_ns > 0);
    assert_true(busy.version_bytes > 0 && busy.buffer_bytes > 0);
    assert_in_range(busy.page_bytes, 5001 * 64, 2 * 5001 * 64);
    assert_in_range(busy.entity_bytes, 5001 * 8, 5001 * 64);
    assert_true(busy.index_bytes >= UINT64_C(5001) * 4 * 16);

    roll_back(reader);
    assert_ok(pawl_db_fence(test->db, 1500));
    assert_ok(pawl_db_checkpoint(test->db));
    const pawl_db_stats idle = stats_of(test);
    assert_int_equal(idle.durable_tsn.number, 3);
    assert_int_equal(idle.oldest_snapshot.number, 3);
    assert_int_equal(idle.durable_ticks, 1);
    assert_int_equal(idle.game_time_ns, 1500);
    assert_int_equal(idle.durable_lag_ns, 0);
    assert_true(idle.version_bytes < busy.version_bytes);
    assert_true(idle.checkpoints > 0 && idle.log_syncs > 0);
    assert_true(idle.log_bytes >= UINT64_C(5001) * 40);
    assert_int_equal(idle.log_file_bytes, size_within(test, "pawl.log"));
    assert_int_equal(idle.store_file_bytes, size_within(test, "data.mdb"));
}

/* Each sample follows the help and type of its family, and no series comes twice. */
static void assert_prometheus_form(char *text) {
    regex_t sample;
    assert_int_equal(regcomp(&sample, "^pawl_[a-z_]+(\\{[a-z]+=\"[a-z]+\"\\})? [0-9]+(\\.[0-9]+)?$",
                             REG_EXTENDED | REG_NOSUB),
                     0);
    char family[64] = "";
    char line_start[128];
    for (char *line; (line = strsep(&text, "\n")) != NULL && text != NULL;) {
        if (sscanf(line, "# HELP %63s", family) == 1) {
            (void)snprintf(line_start, sizeof line_start, "# TYPE %s %s", family,
                           strstr(family, "_total") != NULL ? "counter" : "gauge");
            assert_string_equal(strsep(&text, "\n"), line_start);
            (void)snprintf(line_start, sizeof line_start, "# HELP %s ", family);
        } else {
            assert_int_equal(regexec(&sample, line, 0, NULL, 0), 0);
            assert_int_equal(strcspn(line, "{ "), strlen(family));
            assert_memory_equal(line, family, strlen(family));
            (void)snprintf(line_start, sizeof line_start, "\n%.*s ", (int)strcspn(line, " "), line);
        }
        assert_null(strstr(text - 1, line_start));
        assert_false(strncmp(text, line_start + 1, strlen(line_start + 1)) == 0);
    }
    regfree(&sample);
}

static void metrics_are_prometheus_text(fixture *test) {
    char text[PAWL_METRICS_BYTES];
    char pages[64];
    lose_a_conflict(test, add_player(test, 1));
    assert_ok(pawl_db_fence(test->db, 2 * OS_SECOND_NS + 5));
    assert_ok(pawl_db_checkpoint(test->db));
    assert_ok(pawl_db_metrics(test->db, text, sizeof text));
    (void)snprintf(pages, sizeof pages, "\npawl_memory_bytes{kind=\"pages\"} %" PRIu64 "\n",
                   stats_of(test).page_bytes);
    const char *const lines[] = {"\npawl_commits_total 2\n", "\npawl_conflicts_total 1\n",
                                 "\npawl_game_time_seconds 2.000000005\n",
                                 "\npawl_durable_lag_commits 0\n", pages};
    for (size_t i = 0; i < PAWL_COUNT(lines); i++) {
        assert_non_null(strstr(text, lines[i]));
    }
    const size_t length = strlen(text);
    assert_int_equal(text[length - 1], '\n');
    assert_prometheus_form(text);
    assert_status(PAWL_LIMIT, pawl_db_metrics(test->db, text, 0));
    assert_status(PAWL_LIMIT, pawl_db_metrics(test->db, text, length / 2));
    assert_error_mentions("PAWL_METRICS_BYTES");
}

/* For a database without threads. */
typedef struct diary {
    char text[8192];
    uint32_t counts[PAWL_ERROR + 1];
} diary;

static void write_diary(void *user, pawl_severity severity, const char *message) {
    diary *kept = user;
    const size_t used = strlen(kept->text);
    (void)snprintf(kept->text + used, sizeof kept->text - used, "%c %s\n", "NWE"[severity],
                   message);
    kept->counts[severity]++;
}

static const diary *keep_diary(fixture *test) {
    static diary kept;
    kept = (diary){0};
    test->options.on_log = write_diary;
    test->options.user = &kept;
    return &kept;
}

#define assert_told(kept, words) assert_non_null(strstr((kept)->text, words))

static void only_an_open_after_a_crash_is_logged(fixture *test) {
    const diary *kept = keep_diary(test);
    open_without_threads(test);
    add_player(test, 1);
    reopen_db(test);
    assert_string_equal(kept->text, "");
    abandon_db(test);
    open_db(test);
    assert_int_equal(kept->counts[PAWL_WARNING], 1);
    assert_told(kept, "world was not closed; it resumes after commit 1 and ");
}

static void each_step_of_a_migration_is_logged(fixture *test) {
    const diary *kept = keep_diary(test);
    declare(test, "Stats versioned x:i8 y:i8; Hero = Stats");
    open_without_threads(test);
    assert_migration_refused(test, "Stats versioned x:i8 z:i8; Hero = Stats");
    assert_told(kept, "E migration: component \"Stats\": field \"y\" is no longer declared");
    kept = keep_diary(test);
    CHANGES(test, {.component = "Stats", .field = "y", .discard = true});
    open_db(test);
    assert_string_equal(kept->text,
                        "N migration: component \"Stats\": field \"z\" is added\n"
                        "W migration: component \"Stats\": field \"y\" is no longer declared, and "
                        "its data is discarded\n");
}

static void an_ended_snapshot_is_logged(fixture *test) {
    const diary *kept = keep_diary(test);
    test->options.version_limit_bytes = 64 << 10;
    open_without_threads(test);
    const pawl_entity player = add_player(test, 1);
    pawl_txn *idle = begin(test);
    for (int i = 0; i < 10000; i++) {
        store_amount(test, player, "Wallet", i);
    }
    roll_back(idle);
    assert_int_equal(stats_of(test).expired_snapshots, 1);
    assert_int_equal(kept->counts[PAWL_WARNING], 1);
    assert_told(kept, "W the snapshot at TSN 1 held back over version_limit_bytes");
}

static int refuse_io_uring(const os_table *os, os_file file, pawl_log_backend backend,
                           os_writer **writer) {
    return backend == PAWL_LOG_IO_URING ? EPERM : os_linux.open_writer(os, file, backend, writer);
}

static int fail_to_write(const os_table *os, os_writer *writer, const void *data, size_t size,
                         uint64_t offset, size_t *written) {
    (void)os, (void)writer, (void)data, (void)size, (void)offset;
    *written = 0;
    return ENOSPC;
}

static void a_fallback_and_a_failed_write_are_logged_once(fixture *test) {
    const diary *kept = keep_diary(test);
    os_table failing = os_linux;
    failing.start_thread = NULL;
    failing.open_writer = refuse_io_uring;
    test->os = &failing;
    open_db(test);
    assert_told(kept, "N io_uring is refused here");
    failing.write_synced = fail_to_write;
    add_player(test, 1);
    assert_int_not_equal(pawl_db_flush(test->db), PAWL_OK);
    assert_int_not_equal(pawl_db_flush(test->db), PAWL_OK);
    abandon_db(test);
    assert_int_equal(kept->counts[PAWL_ERROR], 1);
    assert_told(kept, "E writes are refused until the database is reopened, after: ");
    assert_told(kept, "pawl.log");
}

static void add_chests(const fixture *test, size_t count, pawl_entity *chests) {
    Blob blob;
    memset(&blob, 1, sizeof blob);
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < count; i++) {
        assert_ok(PAWL_SPAWN(txn, "Chest", &chests[i], PAWL_INITIAL(Blob, &blob)));
    }
    commit(txn);
}

static void repaint(const fixture *test, const pawl_entity *chests, size_t count, int paint) {
    Blob blob;
    memset(&blob, paint, sizeof blob);
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < count; i++) {
        assert_ok(PAWL_WRITE(txn, chests[i], Blob, &blob));
    }
    commit(txn);
}

static void growth_under_a_stalled_reader_is_counted_and_logged(fixture *test) {
    const diary *kept = keep_diary(test);
    pawl_entity chests[20];
    open_without_threads(test);
    add_chests(test, PAWL_COUNT(chests), chests);
    assert_ok(pawl_db_checkpoint(test->db));
    /* With a budget a reader goes on needing the store. */
    fixture reader = {.path = test->path, .options = {.read_only = true, .page_budget_bytes = 1}};
    open_db(&reader);
    const uint64_t before = stats_of(test).store_file_bytes;
    uint64_t held = 0;
    for (int round = 1; round <= 60; round++) {
        repaint(test, chests, PAWL_COUNT(chests), round);
        assert_ok(pawl_db_checkpoint(test->db));
        if (round == 40) {
            held = stats_of(test).store_file_bytes;
            assert_in_range(stats_of(test).store_held_bytes, 30 * sizeof(Blob) * PAWL_COUNT(chests),
                            held - before);
            close_db(&reader);
        }
    }
    assert_told(kept, "W the store has grown by ");
    assert_in_range(kept->counts[PAWL_WARNING], 2, 5); /* at each doubling */
    assert_int_equal(stats_of(test).store_held_bytes, 0);
    assert_in_range(stats_of(test).store_file_bytes, held, held + held / 10);
}

static pawl_status queue_a_player(pawl_context *context) {
    EXPECT(pawl_commands_spawn(pawl_context_commands(context), "Player", NULL, 0).id != 0);
    return PAWL_OK;
}

static void the_allocator_serves_the_world_and_gets_everything_back(fixture *test) {
    const heap *memory = use_counted_heap(&test->options);
    open_db(test);
    add_players(test, 5000, 1, NULL);
    add_system(test, (pawl_system){.name = "queue", .run = queue_a_player});
    step(test, 3, 1);
    const pawl_db_stats stats = stats_of(test);
    assert_true(memory->bytes >= stats.page_bytes + stats.entity_bytes + stats.index_bytes);
    fixture reader = {.path = test->path, .options = test->options};
    reader.options.read_only = true;
    open_db(&reader);
    step(test, 1, 1);
    close_db(test);
    assert_ok(pawl_db_refresh(&reader.db));
    assert_int_equal(stats_of(&reader).entities, 5004);
    close_db(&reader);
    assert_int_equal(memory->bytes, 0);
    test->options.release = NULL;
    assert_status(PAWL_INVALID, try_open_db(test));
}

static pawl_status run_tool(const fixture *test, size_t tool, const file_path *copy) {
    const char *path = test->path.text;
    pawl_builder *builder = NULL;
    switch (tool) {
    case 0:
        return pawl_check(path, &test->options, NULL);
    case 1:
        return pawl_backup(path, copy->text, &test->options, NULL);
    case 2:
        return pawl_salvage(path, copy->text, &test->options, NULL);
    case 3:
        return pawl_migration_plan(path, &test->options, NULL, NULL);
    default:
        PAWL_TRY(pawl_builder_begin(copy->text, &test->options, &builder));
        return pawl_builder_finish(builder);
    }
}

static void every_tool_survives_every_failed_allocation(fixture *test) {
    const file_path copy = path_within(&test->folder, "copy");
    open_as(test, "Stats versioned x:i8:unique; Hero = Stats");
    set_number(test, spawn_bare(test, "Hero"), "Stats.x", 1);
    declare(test, "Stats versioned x:i8:unique y:i8:unique; Hero = Stats");
    for (size_t tool = 0; tool < 5; tool++) {
        pawl_status status = PAWL_NO_MEMORY;
        for (uint64_t call = 1; status != PAWL_OK; call++) {
            name_variant(test, "tool %zu, allocation %" PRIu64, tool, call);
            heap *memory = use_counted_heap(&test->options);
            memory->failing_call = call;
            status = run_tool(test, tool, &copy);
            assert_status(memory->calls >= call ? PAWL_NO_MEMORY : PAWL_OK, status);
            assert_true(call > 1 || status != PAWL_OK);
            assert_int_equal(memory->bytes, 0);
            assert_true(status == PAWL_OK || pawl_check(copy.text, NULL, NULL) != PAWL_OK);
            remove_path(&copy);
        }
    }
}

static void the_store_grows_past_its_first_map(fixture *test) {
    enum { FIRST_MAP_BYTES = 64 << 20 };
    pawl_entity chests[1000];
    test->options = game_schema();
    test->options.checkpoint_bytes = 8 << 20;
    test->options.log_segment_bytes = 1 << 20;
    test->options.page_budget_bytes = 16 << 20;
    open_db(test);
    const pawl_entity player = add_player(test, 7);
    uint64_t count = 0;
    for (; count * sizeof(Blob) <= FIRST_MAP_BYTES; count += PAWL_COUNT(chests)) {
        add_chests(test, PAWL_COUNT(chests), chests);
    }
    assert_ok(pawl_db_checkpoint(test->db));
    assert_true(stats_of(test).store_file_bytes > FIRST_MAP_BYTES);
    assert_int_equal(stored_amount(test, player, "Wallet"), 7);
    const uint64_t hash = hash_of(test);
    reopen_db(test);
    assert_int_equal(stored_count(test, "Chest"), count);
    assert_int_equal(hash_of(test), hash);
}

static int commit_slowly(const os_table *os, int (*finish)(void *), void *transaction) {
    sleep_ms(10);
    return os_linux.commit_store(os, finish, transaction);
}

static void the_log_keeps_its_limit_when_checkpoints_fall_behind(fixture *test) {
    enum { LIMIT_BYTES = 8 * SEGMENT_BYTES };
    static os_table slow;
    pawl_entity chests[4];
    slow = os_linux;
    slow.commit_store = commit_slowly;
    test->os = &slow;
    test->options.log_limit_bytes = LIMIT_BYTES;
    open_db(test);
    add_chests(test, PAWL_COUNT(chests), chests);
    for (int round = 0; round < 400; round++) {
        repaint(test, chests, PAWL_COUNT(chests), round);
        assert_ok(pawl_db_flush(test->db));
    }
    /* The file never shrinks, so this is its peak. */
    assert_in_range(size_within(test, "pawl.log"), LIMIT_BYTES / 2, LIMIT_BYTES + OS_SECTOR_BYTES);
    assert_true(stats_of(test).log_bytes > UINT64_C(10) * LIMIT_BYTES);
}

static void no_copy_is_made_inside_the_world(fixture *test) {
    static const char *const inside[] = {"world/copy",     "world/copy/", "world/old",
                                         "world/old/copy", "link",        "link/copy",
                                         "link/../copy"};
    const file_path old = path_within(&test->path, "old");
    const file_path link = path_within(&test->folder, "link");
    close_db(test);
    assert_int_equal(mkdir(old.text, 0700), 0);
    assert_int_equal(symlink(old.text, link.text), 0);
    for (size_t i = 0; i < PAWL_COUNT(inside); i++) {
        name_variant(test, "%s", inside[i]);
        const file_path copy = path_within(&test->folder, inside[i]);
        const bool existed = path_exists(&copy);
        assert_status(PAWL_INVALID, pawl_backup(test->path.text, copy.text, NULL, NULL));
        assert_error_mentions("inside the world's own folder");
        assert_status(PAWL_INVALID, pawl_salvage(test->path.text, copy.text, NULL, NULL));
        assert_error_mentions("inside the world's own folder");
        assert_int_equal(path_exists(&copy), existed);
    }
    assert_int_equal(rmdir(old.text), 0);
    const file_path beside = path_within(&test->path, "../world-copy");
    assert_ok(pawl_backup(test->path.text, beside.text, NULL, NULL));
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(statistics_follow_the_work),
        TEST(metrics_are_prometheus_text),
        TEST_UNOPENED(only_an_open_after_a_crash_is_logged),
        TEST_UNOPENED(each_step_of_a_migration_is_logged),
        TEST_UNOPENED(an_ended_snapshot_is_logged),
        TEST_UNOPENED(a_fallback_and_a_failed_write_are_logged_once),
        TEST_UNOPENED(growth_under_a_stalled_reader_is_counted_and_logged),
        TEST_UNOPENED(the_allocator_serves_the_world_and_gets_everything_back),
        TEST_UNOPENED(every_tool_survives_every_failed_allocation),
        TEST_UNOPENED(the_store_grows_past_its_first_map),
        TEST_UNOPENED(the_log_keeps_its_limit_when_checkpoints_fall_behind),
        TEST(no_copy_is_made_inside_the_world),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
