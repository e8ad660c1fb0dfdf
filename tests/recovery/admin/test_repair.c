/* pawl_check and pawl_salvage, and the check of LMDB's pages against LMDB itself. */
#include "support/wreck.h"

#include "db/schema/ids.h"
#include "recovery/admin/admin.h"
#include "recovery/open/testing.h"
#include "recovery/store/store_pages.h"

#include <errno.h>
#include <lmdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void check_reports_what_an_open_finds(fixture *test) {
    world_past past = {0};
    pawl_check_report report;
    assert_status(PAWL_NOT_FOUND, pawl_check(test->path.text, NULL, &report));
    assert_false(path_exists(&test->path));
    build_past(test, &past, 5);
    assert_ok(pawl_check(test->path.text, NULL, &report));
    assert_int_equal(report.tsn.number, past.last_tsn);
    assert_status(PAWL_LOCKED, pawl_salvage(test->path.text, "unused", NULL, NULL));
    abandon_db(test);
    assert_ok(pawl_check(test->path.text, NULL, &report));
    open_db(test);
    const pawl_recovery found = recovery_of(test);
    assert_int_equal(report.tsn.number, past.last_tsn);
    assert_int_equal(report.ticks_fenced, 10);
    assert_int_equal(report.entities, found.entities);
    assert_int_equal(report.replayed_bytes, found.replayed_bytes);
    assert_false(report.clean);
    /* Each commit made a player with five amounts, four of them indexed, and an owned item. */
    assert_int_equal(report.index_entries, 5 * past.last_tsn);
    assert_int_equal(report.values, 6 * past.last_tsn + stored_count(test, "Chest"));
    assert_in_range(report.store_free_pages, 1, report.store_pages - 3);
}

/* Changes bytes in the last commit, and makes the checksums fit. */
static void forge(fixture *test, const world_image *image, const void *from, const void *to,
                  size_t size) {
    const file_image log = copy_file_image(image->files[WORLD_LOG]);
    const wal_file file = {.identity = ((wal_file_header *)log.bytes)->identity};
    wal_frame_header *frame = frame_of_commit(log, 2);
    uint8_t *payload = (uint8_t *)(frame + 1);
    uint8_t *found = memmem(payload, frame->payload_bytes, from, size);
    assert_non_null(found);
    memcpy(found, to, size);
    frame->payload_checksum =
        wal_payload_checksum(payload, frame->payload_bytes, frame_of_commit(log, 1)->checksum);
    frame->checksum = wal_header_checksum(&file, frame);
    install_image(test, &(world_image){{log, image->files[WORLD_STORE]}});
    free(log.bytes);
    assert_status(PAWL_CORRUPT, pawl_check(test->path.text, NULL, NULL));
}

static void check_finds_what_no_checksum_can(fixture *test) {
    pawl_entity owner;
    pawl_entity item;
    open_without_threads(test);
    pawl_txn *txn = begin(test);
    assert_ok(spawn_named(txn, "Player", (Name){"first"}, &owner));
    commit(txn);
    assert_ok(pawl_db_flush(test->db));
    txn = begin(test);
    assert_ok(spawn_named(txn, "Item", (Name){"other"}, &item));
    assert_ok(spawn_item(txn, owner, &item));
    commit(txn);
    assert_ok(pawl_db_flush(test->db));
    abandon_db(test);
    assert_ok(pawl_check(test->path.text, NULL, NULL));
    world_image image = take_image(test);

    forge(test, &image, "other", "first", 5);
    assert_error_mentions("share a unique \"Name.text\", with the value \"first\"");
    forge(test, &image, "other", "\xff....", 5);
    assert_error_mentions("UTF-8");
    forge(test, &image, &owner, &(pawl_entity){owner.id + (1 << 20)}, sizeof owner);
    assert_error_mentions("cascading link \"Owner.entity\"");
    forge(test, &image, &item, &owner, sizeof item);
    assert_error_mentions("impossible id");
    /* The headers of the records with both items' ids, and with their enabled bits. */
    const uint32_t stream = id_archetype(item) << 8;
    const uint32_t headers[][4] = {{stream + 64, 16}, {stream + 65, 2}};
    for (size_t i = 0; i < PAWL_COUNT(headers); i++) {
        const uint32_t far[4] = {headers[i][0], headers[i][1], 1 << 30};
        forge(test, &image, headers[i], far, sizeof far);
        assert_error_mentions("past the end of archetype \"Item\"");
    }
    free_image(&image);
}

static void salvage_keeps_the_prefix_and_says_what_is_lost(fixture *test) {
    world_past past = {0};
    pawl_salvage_report report;
    build_past(test, &past, 10);
    abandon_db(test);
    assert_ok(salvage_past(test, &past, &report));
    assert_int_equal(report.tsn.number, past.last_tsn);
    assert_int_equal(report.dropped_bytes, 0);
    assert_string_equal(report.damage, "");

    world_image image = take_image(test);
    const wal_frame_header *last = frame_of_commit(image.files[WORLD_LOG], past.last_tsn);
    wal_frame_header *hit = frame_of_commit(image.files[WORLD_LOG], past.last_tsn - 4);
    *(uint8_t *)(hit + 1) ^= 1;
    install_image(test, &image);
    assert_ok(salvage_past(test, &past, &report));
    assert_image_stands(test, &image, WORLD_FILES);
    assert_int_equal(report.tsn.number, past.last_tsn - 5);
    assert_int_equal(report.vouched_tsn.number, past.last_tsn);
    assert_int_equal(report.ticks_fenced, 10);
    assert_int_equal(report.dropped_bytes,
                     last->position + wal_frame_bytes(last->payload_bytes) - hit->durable);
    assert_non_null(strstr(report.damage, "pawl.log is damaged"));
    assert_false(report.log_lost);

    install_image(test, &(world_image){{[WORLD_STORE] = image.files[WORLD_STORE]}});
    assert_ok(salvage_past(test, &past, &report));
    assert_int_equal(report.tsn.number, past.last_tsn - 10);
    assert_true(report.log_lost);

    install_image(test, &(world_image){{[WORLD_LOG] = image.files[WORLD_LOG]}});
    assert_status(PAWL_CORRUPT, salvage_past(test, &past, &report));
    assert_error_mentions("only the store holds the schema");
    free_image(&image);
}

static uint32_t commits_left;

static int commit_until_full(const os_table *os, int (*finish)(void *), void *transaction) {
    return commits_left-- > 0 ? os_linux.commit_store(os, finish, transaction) : ENOSPC;
}

static void half_a_checkpoint_leaves_no_prefix(fixture *test) {
    static os_table filling;
    world_past past = {0};
    pawl_salvage_report report;
    open_without_threads(test);
    close_db(test);
    filling = *test->os;
    filling.commit_store = commit_until_full;
    test->os = &filling;
    commits_left =
        3; /* one for the open, and a batch of the checkpoint in each of LMDB's two commits */
    open_db(test);
    db_limit_checkpoint_cache(test->db, 16);
    extend_past(test, &past, 25);
    assert_status(PAWL_IO, pawl_db_checkpoint(test->db));
    abandon_db(test);
    test->os = NULL;
    assert_ok(salvage_past(test, &past, &report));
    assert_int_equal(report.tsn.number, past.last_tsn);

    world_image image = take_image(test);
    frame_of_commit(image.files[WORLD_LOG], 1)->checksum ^= 1;
    install_image(test, &image);
    assert_status(PAWL_CORRUPT, salvage_past(test, &past, &report));
    assert_error_mentions("no consistent prefix");
    assert_error_mentions("in the middle of a checkpoint");
    free_image(&image);
}

/* As if the process had died before it could clear up. */
static int fail_once_written(const os_table *os, const char *path) {
    return commits_left == UINT32_MAX ? EIO : os_linux.remove(os, path);
}

static void an_interrupted_salvage_does_not_open(fixture *test) {
    world_past past = {0};
    pawl_salvage_report report;
    build_past(test, &past, 3);
    close_db(test);
    const file_path source = test->path;
    test->path = path_within(&test->folder, "saved");
    os_table filling = os_linux;
    filling.commit_store = commit_until_full;
    uint32_t allowed = 0;
    commits_left = 1;
    assert_status(PAWL_IO,
                  db_salvage(&filling, source.text, test->path.text, &(pawl_options){0}, &report));
    assert_false(path_exists(&test->path));
    filling.remove = fail_once_written;
    for (commits_left = 0;
         db_salvage(&filling, source.text, test->path.text, &(pawl_options){0}, &report) != PAWL_OK;
         commits_left = ++allowed) {
        assert_in_range(allowed, 0, 20);
        assert_status(PAWL_FOREIGN, try_open_db(test));
        assert_error_mentions("interrupted");
    }
    assert_true(allowed >= 2);
    assert_status(PAWL_INVALID, pawl_salvage(source.text, test->path.text, NULL, NULL));
    open_db(test);
    assert_int_equal(hash_of(test), past.hashes[past.last_tsn]);
}

static pawl_status queue_items(pawl_context *context) {
    pawl_commands *commands = pawl_context_commands(context);
    EXPECT(pawl_commands_spawn_many(commands, "Item", NULL, 0, 1000, NULL, 0) == 1000);
    return PAWL_OK;
}

static pawl_status find_commands(void *offset, const store_entry *entry) {
    if (entry->key.stream == STREAM_COMMANDS && entry->key.number == 0) {
        *(uint64_t *)offset = entry->offset;
    }
    return PAWL_OK;
}

/* The caller flips it again to repair it. */
static void flip_bit(const fixture *test, const world_image *image, world_file file, size_t at) {
    image->files[file].bytes[at] ^= 1;
    install_image(test, image);
}

static void damage_to_applied_commands_is_seen_and_salvaged(fixture *test) {
    const file_path path = path_within(&test->path, "data.mdb");
    world_past past = {0};
    store_pages pages;
    uint64_t offset = 0;
    add_system(test,
               (pawl_system){.name = "queue", .run = queue_items, .durability = PAWL_IMMEDIATE});
    step(test, 1, 1);
    note_commit(test, &past);
    close_db(test);
    assert_ok(store_pages_open(&pages, &os_linux, path.text, META_AGREED));
    assert_ok(store_pages_walk(&pages, WALK_MAIN_TREE, find_commands, &offset));
    store_pages_close(&pages);
    assert_true(offset > 0);
    world_image image = take_image(test);
    flip_bit(test, &image, WORLD_STORE, offset + 20);
    free_image(&image);
    assert_status(PAWL_CORRUPT, pawl_check(test->path.text, NULL, NULL));
    assert_status(PAWL_CORRUPT, try_open_db(test));
    assert_error_mentions("0xffffff01");
    pawl_salvage_report report;
    assert_ok(salvage_past(test, &past, &report));
    assert_int_equal(report.entities, 1000);
}

static void salvage_loses_nothing_to_a_bad_meta_page_or_log_header(fixture *test) {
    const struct {
        world_file file;
        size_t at;
    } places[] = {{WORLD_STORE, 16},
                  {WORLD_STORE, (size_t)sysconf(_SC_PAGESIZE) + 16},
                  {WORLD_LOG, offsetof(wal_file_header, identity)},
                  {WORLD_LOG, offsetof(wal_file_header, checksum)}};
    world_past past = {0};
    pawl_salvage_report report;
    build_past(test, &past, 5);
    abandon_db(test);
    world_image image = take_image(test);
    for (size_t i = 0; i < PAWL_COUNT(places); i++) {
        name_variant(test, "place %zu", i);
        flip_bit(test, &image, places[i].file, places[i].at);
        assert_status(PAWL_CORRUPT, try_open_db(test));
        assert_ok(salvage_past(test, &past, &report));
        assert_int_equal(report.tsn.number, past.last_tsn);
        flip_bit(test, &image, places[i].file, places[i].at);
    }
    free_image(&image);
}

static struct {
    int32_t handle;
    uint64_t offset;
} bad_sector;

static int open_noting_log(const os_table *os, const char *path, os_open_mode mode, os_file *file) {
    const int code = os_linux.open(os, path, mode, file);
    if (code == 0 && strstr(path, "world/pawl.log") != NULL) {
        bad_sector.handle = file->handle;
    }
    return code;
}

static int read_around(const os_table *os, os_file file, void *data, size_t size, uint64_t offset) {
    return file.handle == bad_sector.handle && bad_sector.offset - offset < size
               ? EIO
               : os_linux.read(os, file, data, size, offset);
}

static void salvage_ends_at_a_sector_that_cannot_be_read(fixture *test) {
    const file_path saved = path_within(&test->folder, "saved");
    world_past past = {0};
    pawl_salvage_report report;
    build_past(test, &past, 5);
    abandon_db(test);
    world_image image = take_image(test);
    const file_image log = image.files[WORLD_LOG];
    bad_sector.offset = (uint64_t)((uint8_t *)frame_of_commit(log, past.last_tsn - 2) - log.bytes);
    free_image(&image);
    os_table failing = os_linux;
    failing.open = open_noting_log;
    failing.read = read_around;
    assert_status(PAWL_IO,
                  db_check(&failing, test->path.text, &(pawl_options){0}, &(pawl_check_report){0}));
    assert_ok(db_salvage(&failing, test->path.text, saved.text, &(pawl_options){0}, &report));
    assert_int_equal(report.tsn.number, past.last_tsn - 3);
    assert_int_equal(report.vouched_tsn.number, past.last_tsn);
    assert_string_not_equal(report.damage, "");
    test->path = saved;
    open_db(test);
    assert_int_equal(hash_of(test), past.hashes[report.tsn.number]);
}

static bool has_renamed;

static int rename_and_note(const os_table *os, const char *from, const char *to) {
    has_renamed = true;
    return os_linux.rename(os, from, to);
}

static int sync_until_renamed(const os_table *os, os_file file) {
    return has_renamed ? EIO : os_linux.sync(os, file);
}

static void a_backup_whose_last_sync_fails_does_not_open(fixture *test) {
    const file_path copy = path_within(&test->folder, "copy");
    os_table failing = os_linux;
    failing.rename = rename_and_note;
    failing.sync = sync_until_renamed;
    assert_status(PAWL_IO, db_backup(&failing, test->path.text, copy.text, &(pawl_options){0},
                                     &(pawl_backup_report){0}));
    assert_status(PAWL_FOREIGN, pawl_check(copy.text, NULL, NULL));
    assert_ok(pawl_backup(test->path.text, copy.text, NULL, NULL));
    assert_ok(pawl_check(copy.text, NULL, NULL));
}

static void a_copy_onto_its_own_source_is_refused(fixture *test) {
    add_player(test, 1);
    assert_status(PAWL_INVALID, pawl_backup(test->path.text, test->path.text, NULL, NULL));
    close_db(test);
    world_image image = take_image(test);
    assert_status(PAWL_INVALID, pawl_backup(test->path.text, test->path.text, NULL, NULL));
    assert_status(PAWL_INVALID, pawl_salvage(test->path.text, test->path.text, NULL, NULL));
    assert_error_mentions("holds a database");
    assert_image_stands(test, &image, WORLD_FILES);
    free_image(&image);
}

static pawl_status link_to_a_queued_spawn(pawl_context *context) {
    const pawl_entity owner =
        pawl_commands_spawn(pawl_context_commands(context), "Player", NULL, 0);
    return spawn_item(pawl_context_txn(context), owner, NULL);
}

static pawl_status check_in_mid_tick(pawl_context *context) {
    pawl_check_report report;
    PAWL_TRY(pawl_check(context->user, NULL, &report));
    EXPECT(report.entities == 1 && report.queued_commands == 1);
    return PAWL_OK;
}

static void check_accepts_a_cascading_link_to_a_queued_spawn(fixture *test) {
    add_system(
        test,
        (pawl_system){.name = "link", .run = link_to_a_queued_spawn, .durability = PAWL_IMMEDIATE});
    add_system(test,
               (pawl_system){.name = "check", .run = check_in_mid_tick, .user = test->path.text});
    step(test, 1, 1);
}

static void change_at_random(MDB_env *environment, dice *random, bool shrinks) {
    MDB_txn *txn = NULL;
    MDB_dbi table = 0;
    assert_int_equal(mdb_txn_begin(environment, NULL, 0, &txn), 0);
    assert_int_equal(mdb_dbi_open(txn, NULL, 0, &table), 0);
    for (uint32_t i = dice_below(random, dice_one_in(random, 8) ? 2000 : 10); i > 0; i--) {
        uint32_t words[STORE_KEY_BYTES / 4] = {dice_below(random, 600)};
        MDB_val key = {sizeof words, words};
        MDB_val value = {9 + dice_below(random, 4064), NULL};
        const int code = dice_one_in(random, 30) != shrinks
                             ? mdb_del(txn, table, &key, NULL)
                             : mdb_put(txn, table, &key, &value, MDB_RESERVE);
        assert_true(code == 0 || code == MDB_NOTFOUND);
    }
    assert_int_equal(mdb_txn_commit(txn), 0);
}

/* Takes pages at the end of the file and gives them up again, so that they are never written. */
static void put_and_delete(MDB_env *environment) {
    MDB_txn *txn = NULL;
    MDB_dbi table = 0;
    uint8_t bytes[STORE_KEY_BYTES] = {[STORE_KEY_BYTES - 1] = 1};
    MDB_val key = {sizeof bytes, bytes};
    assert_int_equal(mdb_txn_begin(environment, NULL, 0, &txn), 0);
    assert_int_equal(mdb_dbi_open(txn, NULL, 0, &table), 0);
    assert_int_equal(mdb_put(txn, table, &key, &(MDB_val){8 << 20, NULL}, MDB_RESERVE), 0);
    assert_int_equal(mdb_del(txn, table, &key, NULL), 0);
    assert_int_equal(mdb_txn_commit(txn), 0);
}

static pawl_status count_entry(void *user, const store_entry *entry) {
    (void)entry;
    ++*(uint64_t *)user;
    return PAWL_OK;
}

static store_pages walk_pages(const file_path *path) {
    store_pages pages;
    uint64_t entries = 0;
    assert_ok(store_pages_open(&pages, &os_linux, path->text, META_AGREED));
    assert_ok(store_pages_walk(&pages, WALK_BOTH_TREES, count_entry, &entries));
    assert_int_equal(entries, pages.entries);
    store_pages_close(&pages);
    return pages;
}

static void every_file_that_lmdb_leaves_is_accepted(fixture *test) {
    const file_path path = path_within(&test->folder, "data.mdb");
    MDB_env *environment = NULL;
    MDB_txn *reader = NULL;
    assert_int_equal(mdb_env_create(&environment), 0);
    assert_int_equal(mdb_env_set_mapsize(environment, 1 << 28), 0);
    assert_int_equal(mdb_env_open(environment, test->folder.text, MDB_NOTLS, 0666), 0);
    for (uint32_t round = 0; round < 400; round++) {
        walk_pages(&path);
        if (round == 20) {
            put_and_delete(environment);
            const store_pages pages = walk_pages(&path);
            assert_true(size_of_file(&path) < pages.total * pages.page_bytes);
        } else if (round == 100) { /* a long reader makes the free tree branch */
            assert_int_equal(mdb_txn_begin(environment, NULL, MDB_RDONLY, &reader), 0);
        } else if (round == 250) {
            mdb_txn_abort(reader);
        }
        change_at_random(environment, &test->random, round / 40 % 2 == 1);
    }
    mdb_env_close(environment);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(check_reports_what_an_open_finds),
        TEST_UNOPENED(check_finds_what_no_checksum_can),
        TEST_UNOPENED(salvage_keeps_the_prefix_and_says_what_is_lost),
        TEST_UNOPENED(half_a_checkpoint_leaves_no_prefix),
        TEST_UNOPENED(an_interrupted_salvage_does_not_open),
        TEST(damage_to_applied_commands_is_seen_and_salvaged),
        TEST_UNOPENED(salvage_loses_nothing_to_a_bad_meta_page_or_log_header),
        TEST_UNOPENED(salvage_ends_at_a_sector_that_cannot_be_read),
        TEST(a_backup_whose_last_sync_fails_does_not_open),
        TEST(a_copy_onto_its_own_source_is_refused),
        TEST(check_accepts_a_cascading_link_to_a_queued_spawn),
        TEST_UNOPENED(every_file_that_lmdb_leaves_is_accepted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
