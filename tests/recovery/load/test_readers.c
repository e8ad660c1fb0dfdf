/* Read-only opens and backups: of closed, crashed and running worlds. */
#include "support/task.h"
#include "support/wreck.h"

#include "recovery/open/testing.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

enum { PLAYERS = 3000, GOLD = 100 };

static pawl_status open_reader(const fixture *test, pawl_options options, pawl_db **db) {
    options.read_only = true;
    return pawl_db_open(test->path.text, &options, db);
}

static uint64_t hash_in(pawl_db *db) {
    uint64_t hash = 0;
    assert_ok(pawl_db_hash(db, &hash));
    return hash;
}

static void a_reader_sees_what_a_crash_would_leave_and_writes_nothing(fixture *test) {
    world_past past = {0};
    pawl_db *reader = NULL;
    assert_status(PAWL_NOT_FOUND, open_reader(test, test->options, &reader));
    assert_false(path_exists(&test->path));
    build_past(test, &past, 5);
    const pawl_entity unsynced = add_player(test, 1);
    world_image before = take_image(test);
    assert_ok(open_reader(test, test->options, &reader));
    assert_int_equal(hash_in(reader), past.hashes[past.last_tsn]);

    pawl_txn *txn = NULL;
    pawl_runtime *runtime = NULL;
    assert_ok(pawl_txn_begin(reader, NULL, &txn));
    assert_false(sees(txn, unsynced));
    assert_status(PAWL_MISUSE, spawn_player(txn, 1, NULL));
    assert_status(PAWL_MISUSE, pawl_db_refresh(&reader));
    assert_ok(pawl_txn_commit(txn, NULL));
    assert_status(PAWL_MISUSE, pawl_db_fence(reader, 0));
    assert_status(PAWL_MISUSE, pawl_db_checkpoint(reader));
    assert_status(PAWL_MISUSE, pawl_db_wait_ticks(reader, 100, PAWL_FOREVER));
    assert_status(PAWL_MISUSE, pawl_runtime_create(reader, NULL, &runtime));
    assert_status(PAWL_MISUSE, pawl_db_refresh(&test->db));
    assert_ok(pawl_db_close(reader));
    assert_image_stands(test, &before, WORLD_FILES);
    free_image(&before);
}

static void a_refresh_follows_commits_checkpoints_and_restarts(fixture *test) {
    world_past past = {0};
    pawl_db *reader = NULL;
    build_past(test, &past, 1);
    assert_ok(open_reader(test, (pawl_options){0}, &reader));
    for (uint32_t round = 0; round < 6; round++) {
        const pawl_db *before = reader;
        const uint64_t hash = hash_in(reader);
        assert_ok(pawl_db_refresh(&reader));
        assert_ptr_equal(reader, before);
        /* The longer rounds recycle the place where the reader stopped. */
        for (uint32_t i = 0; i < round * round; i += 4) {
            extend_past(test, &past, 7);
            assert_ok(pawl_db_checkpoint(test->db));
        }
        extend_past(test, &past, round % 2 == 0);
        if (round == 3) {
            reopen_db(test);
        }
        assert_int_equal(hash_in(reader), hash);
        assert_ok(pawl_db_refresh(&reader));
        assert_int_equal(hash_in(reader), past.hashes[past.last_tsn]);
    }
    assert_ok(pawl_db_close(reader));
}

static int open_without_writing(const os_table *os, const char *path, os_open_mode mode,
                                os_file *file) {
    return mode == OS_OPEN_WRITE || mode == OS_OPEN_CREATE ? EROFS
                                                           : os_linux.open(os, path, mode, file);
}

static int refuse_sync(const os_table *os, os_file file) {
    (void)os;
    (void)file;
    return EROFS;
}

static pawl_status queue_and_seal(pawl_context *context) {
    pawl_commands_spawn(pawl_context_commands(context), "Chest", NULL, 0);
    return PAWL_OK;
}

static pawl_status read_in_mid_tick(pawl_context *context) {
    fixture *test = context->user;
    os_table media = os_linux;
    media.open = open_without_writing;
    media.sync = refuse_sync;
    pawl_db *reader = NULL;
    pawl_db_stats stats;
    PAWL_TRY(db_open(&media, test->path.text, &(pawl_options){.read_only = true}, &reader));
    PAWL_TRY(pawl_db_get_stats(reader, &stats));
    *(uint64_t *)test->shared = stats.entities;
    return pawl_db_close(reader);
}

static void queued_commands_apply_for_a_reader_on_read_only_media(fixture *test) {
    const uint64_t *entities = share_memory(test, sizeof(uint64_t));
    add_system(test,
               (pawl_system){.name = "Queue", .run = queue_and_seal, .durability = PAWL_IMMEDIATE});
    add_system(test, (pawl_system){.name = "Read", .run = read_in_mid_tick, .user = test});
    step(test, 1, 1);
    assert_int_equal(*entities, 1);
}

typedef struct market {
    fixture *test;
    pawl_entity players[PLAYERS];
    atomic_bool closing;
    uint32_t rewrites; /* that a stalled reader has yet to sit through */
    uint32_t loads;
} market;

static pawl_status pay_round(pawl_txn *txn, void *user) {
    market *trading = user;
    for (int i = 0; i < 200; i++) {
        PAWL_TRY(add_amount(txn, trading->players[dice_below(&trading->test->random, PLAYERS)],
                            "Wallet", -3));
        PAWL_TRY(add_amount(txn, trading->players[dice_below(&trading->test->random, PLAYERS)],
                            "Wallet", 3));
    }
    return PAWL_OK;
}

static pawl_status trade_until_closing(void *user) {
    market *trading = user;
    while (!atomic_load(&trading->closing)) {
        PAWL_TRY(pawl_txn_retry(trading->test->db, NULL, 1, pay_round, trading, NULL));
    }
    return PAWL_OK;
}

static pawl_status sum_gold(pawl_txn *txn, void *sum) {
    return sum_amounts(txn, "Wallet", sum);
}

static uint64_t assert_gold_and_close(pawl_db *db) {
    int64_t gold = 0;
    pawl_tsn tsn;
    assert_ok(pawl_txn_retry(db, NULL, 1, sum_gold, &gold, &tsn));
    assert_int_equal(gold, PLAYERS * GOLD);
    assert_ok(pawl_db_close(db));
    return tsn.number;
}

static void open_market(fixture *test, market *trading) {
    *trading = (market){.test = test};
    add_players(test, PLAYERS, GOLD, trading->players);
    assert_ok(pawl_db_checkpoint(test->db));
}

static void readers_and_backups_beside_a_busy_writer_are_whole_and_fresh(fixture *test) {
    static market trading;
    task trader;
    open_market(test, &trading);
    start_task(&trader, trade_until_closing, &trading);
    for (uint32_t round = 0; round < 30 || stats_of(test).checkpoints < 10; round++) {
        const uint64_t durable = stats_of(test).durable_tsn.number;
        const file_path copy = path_within(&test->folder, "copy");
        pawl_db *db = NULL;
        if (round % 3 == 0) {
            assert_ok(pawl_backup(test->path.text, copy.text, NULL, NULL));
            assert_ok(pawl_db_open(copy.text, NULL, &db));
        } else {
            assert_ok(round % 3 == 1 ? pawl_check(test->path.text, NULL, NULL) : PAWL_OK);
            assert_ok(open_reader(test, (pawl_options){0}, &db));
        }
        assert_true(assert_gold_and_close(db) >= durable);
        remove_path(&copy);
    }
    atomic_store(&trading.closing, true);
    assert_ok(join_task(&trader));
}

static pawl_status rewrite_meanwhile(void *user, const pawl_progress *progress) {
    market *trading = user;
    if (strcmp(progress->stage, "loading") != 0 || progress->done > 0) {
        return PAWL_OK;
    }
    trading->loads++;
    for (; trading->rewrites > 0; trading->rewrites--) {
        PAWL_TRY(pawl_txn_retry(trading->test->db, NULL, 1, pay_round, trading, NULL));
        PAWL_TRY(pawl_db_checkpoint(trading->test->db));
        if (trading->test->shared != NULL) {
            reopen_db(trading->test);
        }
    }
    return PAWL_OK;
}

static void a_stalled_reader_keeps_its_snapshot_and_holds_nobody_up(fixture *test) {
    static market trading;
    const pawl_options stalling = {.on_progress = rewrite_meanwhile, .user = &trading};
    pawl_db *reader = NULL;
    open_market(test, &trading);
    const uint64_t tsn = stats_of(test).tsn.number;
    trading.rewrites = 20;
    assert_ok(open_reader(test, stalling, &reader));
    assert_int_equal(trading.loads, 1);

    /* An idle one holds nothing, so the store stops growing. */
    const uint64_t held_bytes = stats_of(test).store_file_bytes;
    trading.rewrites = 20;
    assert_ok(rewrite_meanwhile(&trading, &(pawl_progress){.stage = "loading"}));
    assert_in_range(stats_of(test).store_file_bytes, 1, held_bytes + held_bytes / 4);
    assert_int_equal(assert_gold_and_close(reader), tsn);
}

static void a_reader_that_loses_its_snapshot_starts_again(fixture *test) {
    static market trading;
    pawl_db *reader = NULL;
    open_market(test, &trading);
    share_memory(test, 1); /* the game restarts, and forgets its readers */
    trading.rewrites = 6;
    assert_ok(open_reader(test, (pawl_options){.on_progress = rewrite_meanwhile, .user = &trading},
                          &reader));
    assert_int_equal(trading.loads, 2);
    assert_int_equal(assert_gold_and_close(reader), stats_of(test).tsn.number);
}

static pawl_status cancel_copying(void *user, const pawl_progress *progress) {
    (void)user;
    return strcmp(progress->stage, "copying") == 0 ? pawl_fail(PAWL_ABORTED, "cancelled") : PAWL_OK;
}

static void a_backup_is_compact_and_goes_on_as_its_original_would(fixture *test) {
    pawl_entity chests[200];
    Blob blob;
    memset(&blob, 7, sizeof blob);
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < PAWL_COUNT(chests); i++) {
        assert_ok(PAWL_SPAWN(txn, "Chest", &chests[i], PAWL_INITIAL(Blob, &blob)));
    }
    commit(txn);
    assert_ok(pawl_db_checkpoint(test->db));
    for (size_t i = 1; i < PAWL_COUNT(chests); i++) {
        remove_entity(test, chests[i]);
    }
    add_player(test, 5);
    fence_durably(test);

    const file_path copy = path_within(&test->folder, "copy");
    pawl_backup_report report;
    assert_status(PAWL_ABORTED,
                  pawl_backup(test->path.text, copy.text,
                              &(pawl_options){.on_progress = cancel_copying}, &report));
    assert_false(path_exists(&copy));
    assert_ok(pawl_backup(test->path.text, copy.text, NULL, &report));
    assert_int_equal(report.tsn.number, stats_of(test).tsn.number);
    assert_int_equal(report.ticks_fenced, 1);
    assert_in_range(report.store_bytes, 1, stats_of(test).store_file_bytes / 10);
    assert_status(PAWL_INVALID, pawl_backup(test->path.text, copy.text, NULL, NULL));
    const pawl_entity next = add_player(test, 6);
    const uint64_t hash = hash_of(test);
    close_db(test);
    test->path = copy;
    open_db(test);
    assert_int_equal(add_player(test, 6).id, next.id);
    assert_int_equal(hash_of(test), hash);
}

static pawl_status pass_counter(void *builder, const pawl_counter *counter) {
    return pawl_builder_set_counter(builder, counter->name, counter->value);
}

static pawl_builder *begin_building(const fixture *test, const file_path *path) {
    pawl_builder *builder = NULL;
    assert_ok(pawl_builder_begin(path->text, &test->options, &builder));
    assert_ok(pawl_db_counters(test->db, pass_counter, builder));
    return builder;
}

static void a_builder_keeps_ids_and_clocks_and_refuses_an_impossible_world(fixture *test) {
    const file_path built = path_within(&test->folder, "built");
    const Name name = {"kept"};
    const pawl_initial named[] = {PAWL_INITIAL(Name, &name)};
    pawl_entity items[2];
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, "Item", named, 1, 1, &items[0]));
    assert_ok(pawl_txn_disable(txn, items[0], "Name"));
    assert_ok(pawl_txn_spawn(txn, "Item", named, 1, 1, &items[1]));
    commit(txn);
    assert_ok(pawl_db_fence(test->db, 77));

    for (size_t second = 0; second < 2; second++) {
        pawl_builder *builder = begin_building(test, &built);
        assert_ok(pawl_builder_add(builder, items[0], "Item", named, 1, NULL));
        assert_ok(pawl_builder_add(builder, items[second], "Item", named, 1, NULL));
        assert_status(PAWL_INVALID, pawl_builder_finish(builder));
        assert_error_mentions(second == 0 ? "twice" : "share a unique");
        assert_false(path_exists(&built));
    }
    pawl_builder *builder = begin_building(test, &built);
    assert_status(PAWL_INVALID, pawl_builder_set_counter(builder, "last_id:Nobody", 0));
    assert_status(PAWL_INVALID, pawl_builder_add(builder, items[0], "Chest", NULL, 0, NULL));
    assert_status(PAWL_INVALID, pawl_builder_add(builder, (pawl_entity){items[1].id << 1}, "Item",
                                                 NULL, 0, NULL));
    assert_status(PAWL_MISUSE, pawl_builder_set_counter(builder, "tsn", 0));
    assert_ok(pawl_builder_add(builder, items[1], "Item", named, 1, NULL));
    assert_ok(pawl_builder_add(builder, items[0], "Item", named, 1, "Name"));
    assert_ok(pawl_builder_finish(builder));

    const pawl_entity next = add_player(test, 1);
    const uint64_t hash = hash_of(test);
    close_db(test);
    test->path = built;
    open_db(test);
    assert_int_equal(add_player(test, 1).id, next.id);
    assert_int_equal(hash_of(test), hash);
    assert_int_equal(stats_of(test).game_time_ns, 77);
    assert_int_equal(stats_of(test).tsn.number, 2);
}

static void a_refresh_follows_a_folder_that_was_replaced(fixture *test) {
    const file_path latest = path_within(&test->folder, "latest");
    const pawl_entity player = add_player(test, 0);
    pawl_db *reader = NULL;
    for (int64_t amount = 1; amount <= 3; amount++) {
        store_amount(test, player, "Wallet", amount);
        assert_ok(pawl_db_flush(test->db));
        remove_path(&latest);
        assert_ok(pawl_backup(test->path.text, latest.text, NULL, NULL));
        assert_ok(reader != NULL
                      ? pawl_db_refresh(&reader)
                      : pawl_db_open(latest.text, &(pawl_options){.read_only = true}, &reader));
        assert_int_equal(hash_in(reader), hash_of(test));
    }
    assert_ok(pawl_db_close(reader));
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_reader_sees_what_a_crash_would_leave_and_writes_nothing),
        TEST_UNOPENED(a_refresh_follows_commits_checkpoints_and_restarts),
        TEST(a_refresh_follows_a_folder_that_was_replaced),
        TEST(queued_commands_apply_for_a_reader_on_read_only_media),
        TEST(readers_and_backups_beside_a_busy_writer_are_whole_and_fresh),
        TEST(a_stalled_reader_keeps_its_snapshot_and_holds_nobody_up),
        TEST(a_reader_that_loses_its_snapshot_starts_again),
        TEST(a_backup_is_compact_and_goes_on_as_its_original_would),
        TEST(a_builder_keeps_ids_and_clocks_and_refuses_an_impossible_world),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
