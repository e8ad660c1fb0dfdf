/* The log from outside: its back ends, records of every size, and recycling. */
#include "support/crash.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

enum { SMALLEST_SEGMENT_BYTES = 16 << 10 };

/* Flushes, and leaves the state hash for the parent to compare with. */
static void publish_hash(fixture *test) {
    assert_ok(pawl_db_flush(test->db));
    *(uint64_t *)test->shared = hash_of(test);
}

static void assert_recovers(fixture *test, crash_work *work) {
    const uint64_t *hash = test->shared != NULL ? test->shared : share_memory(test, sizeof *hash);
    dice_roll(&test->random);
    crash_after(test, work);
    open_db(test);
    assert_int_equal(hash_of(test), *hash);
    assert_false(recovery_of(test).clean);
}

static Blob random_blob(fixture *test) {
    Blob blob;
    for (size_t i = 0; i < sizeof blob.bytes; i += sizeof(uint64_t)) {
        memcpy(blob.bytes + i, &(uint64_t){dice_roll(&test->random)}, sizeof(uint64_t));
    }
    return blob;
}

static pawl_entity add_chests(fixture *test, uint32_t count) {
    pawl_txn *txn = begin(test);
    pawl_entity last = {0};
    for (uint32_t i = 0; i < count; i++) {
        const Blob blob = random_blob(test);
        assert_ok(PAWL_SPAWN(txn, "Chest", &last, PAWL_INITIAL(Blob, &blob)));
    }
    commit(txn);
    return last;
}

/* Ends of records and of writes fall at all sorts of offsets in sectors and segments. */
static void write_records_of_many_sizes(fixture *test) {
    for (int i = 0; i < 120; i++) {
        if (dice_one_in(&test->random, 8)) {
            add_chests(test, 1 + dice_below(&test->random, 5));
        } else {
            add_players(test, 1 + dice_below(&test->random, 20), i, NULL);
        }
        if (dice_one_in(&test->random, 10)) {
            assert_ok(pawl_db_flush(test->db));
        }
    }
    publish_hash(test);
}

static void either_back_end_recovers_what_the_other_wrote(fixture *test) {
    test->options.log_segment_bytes = SMALLEST_SEGMENT_BYTES;
    open_db(test);
    const pawl_log_backend preferred = stats_of(test).log_backend;
    assert_int_not_equal(preferred, PAWL_LOG_AUTO);
    if (preferred != PAWL_LOG_IO_URING) {
        print_message("io_uring is refused here, so only pwrite is tested\n");
    }
    for (int round = 0; round < 4; round++) {
        test->options.log_backend = round % 2 == 0 ? PAWL_LOG_PWRITE : preferred;
        assert_recovers(test, write_records_of_many_sizes);
        assert_int_equal(stats_of(test).log_backend, test->options.log_backend);
    }
}

static int refuse_io_uring(const os_table *os, os_file file, pawl_log_backend backend,
                           os_writer **writer) {
    return backend == PAWL_LOG_IO_URING ? EPERM : os_linux.open_writer(os, file, backend, writer);
}

static int refuse_direct_io(const os_table *os, os_file file, bool direct) {
    return direct ? EINVAL : os_linux.set_direct(os, file, direct);
}

static void the_log_falls_back_where_the_kernel_refuses(fixture *test) {
    static os_table restricted;
    restricted = os_linux;
    restricted.open_writer = refuse_io_uring;
    restricted.set_direct = refuse_direct_io;
    test->os = &restricted;
    test->options.log_backend = PAWL_LOG_IO_URING;
    assert_status(PAWL_IO, try_open_db(test));
    assert_error_mentions("io_uring");
    test->options.log_backend = PAWL_LOG_AUTO;
    assert_recovers(test, write_records_of_many_sizes);
    assert_int_equal(stats_of(test).log_backend, PAWL_LOG_PWRITE);
    assert_false(stats_of(test).direct_io);
}

static void write_a_commit_larger_than_the_log_limit(fixture *test) {
    add_chests(test, 6 * CHECKPOINT_BYTES / sizeof(Blob));
    add_player(test, 1);
    publish_hash(test);
}

static void write_a_fence_larger_than_a_segment(fixture *test) {
    add_players(test, SEGMENT_BYTES / 4, 1, NULL);
    add_system(test, (pawl_system){"rest", "Mana", .each = raise_each,
                                   .query = &(pawl_query){.writes = "Mana"}});
    step(test, 3, 1);
    publish_hash(test);
}

static void records_larger_than_a_segment_replay(fixture *test) {
    assert_recovers(test, write_a_commit_larger_than_the_log_limit);
    assert_recovers(test, write_a_fence_larger_than_a_segment);
}

/* Records of one size, so that old ones lie exactly where the next would begin. */
static void overwrite_one_chest(fixture *test) {
    const pawl_entity chest = add_chests(test, 1);
    for (uint32_t left = 300 + dice_below(&test->random, 50); left > 0; left--) {
        const Blob blob = random_blob(test);
        pawl_txn *txn = begin(test);
        assert_ok(PAWL_WRITE(txn, chest, Blob, &blob));
        commit(txn);
        if (left % 8 == 0) {
            assert_ok(pawl_db_flush(test->db));
        }
    }
    publish_hash(test);
    assert_true(stats_of(test).checkpoints > 0);
}

static void old_records_in_recycled_segments_do_not_replay(fixture *test) {
    for (int round = 0; round < 3; round++) {
        assert_recovers(test, overwrite_one_chest);
        assert_true(recovery_of(test).replayed_bytes <= 4 * CHECKPOINT_BYTES + SEGMENT_BYTES);
    }
}

static void write_and_checkpoint(fixture *test) {
    add_players(test, 100, 1, NULL);
    assert_ok(pawl_db_checkpoint(test->db));
    *(uint64_t *)test->shared = hash_of(test);
}

static void nothing_replays_after_a_checkpoint(fixture *test) {
    assert_recovers(test, write_and_checkpoint);
    assert_int_equal(recovery_of(test).replayed_bytes, 0);
    assert_int_equal(recovery_of(test).entities, 100);
}

static int count_store_commit(const os_table *os, int (*commit_to)(void *), void *transaction) {
    atomic_fetch_add((atomic_int *)os->context, 1);
    return commit_to(transaction);
}

/* Each costs two syncs, and a world that is killed before a checkpoint's last one repeats all. */
static void scattered_writes_take_few_store_commits_however_small_the_checkpoints(fixture *test) {
    enum { PLAYERS = 50000, STRIDE = 500 };
    static pawl_entity players[PLAYERS];
    static atomic_int commits;
    static os_table counting;
    counting = os_linux;
    counting.context = &commits;
    counting.commit_store = count_store_commit;
    test->os = &counting;
    test->options.checkpoint_bytes = 32 << 10;
    open_db(test);
    add_players(test, PLAYERS, 1, players);
    assert_ok(pawl_db_checkpoint(test->db));
    commits = 0;
    for (size_t i = 0; i < PLAYERS; i += STRIDE) {
        store_amount(test, players[i], "Mana", 2);
    }
    assert_ok(pawl_db_checkpoint(test->db));
    assert_int_equal(commits, 1);
}

static void the_segment_size_is_fixed_at_creation(fixture *test) {
    test->options.log_segment_bytes = SMALLEST_SEGMENT_BYTES;
    assert_recovers(test, write_records_of_many_sizes);
}

static bool is_direct;

static int note_direct_io(const os_table *os, os_file file, bool direct) {
    (void)os, (void)file;
    is_direct = direct;
    return 0;
}

/* As the kernel does where RLIMIT_FSIZE falls within the sector. */
static int write_part_of_a_sector(const os_table *os, os_writer *writer, const void *data,
                                  size_t size, uint64_t offset, size_t *written) {
    (void)os, (void)writer, (void)data, (void)size, (void)offset;
    *written = 512;
    return 0;
}

static void a_direct_write_that_never_completes_a_sector_fails(fixture *test) {
    static os_table limited;
    limited = os_linux;
    limited.set_direct = note_direct_io;
    limited.write_synced = write_part_of_a_sector;
    test->os = &limited;
    assert_status(PAWL_IO, try_open_db(test));
    assert_error_mentions("cannot write the log");
}

static int refuse_direct_writes(const os_table *os, os_writer *writer, const void *data,
                                size_t size, uint64_t offset, size_t *written) {
    return is_direct ? EINVAL : os_linux.write_synced(os, writer, data, size, offset, written);
}

static void the_log_falls_back_where_only_the_direct_write_is_refused(fixture *test) {
    static os_table picky;
    picky = os_linux;
    picky.set_direct = note_direct_io;
    picky.write_synced = refuse_direct_writes;
    test->os = &picky;
    assert_recovers(test, write_and_checkpoint);
    assert_false(stats_of(test).direct_io);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(either_back_end_recovers_what_the_other_wrote),
        TEST_UNOPENED(the_log_falls_back_where_the_kernel_refuses),
        TEST(records_larger_than_a_segment_replay),
        TEST(old_records_in_recycled_segments_do_not_replay),
        TEST(nothing_replays_after_a_checkpoint),
        TEST_UNOPENED(scattered_writes_take_few_store_commits_however_small_the_checkpoints),
        TEST(the_segment_size_is_fixed_at_creation),
        TEST_UNOPENED(a_direct_write_that_never_completes_a_sector_fails),
        TEST_UNOPENED(the_log_falls_back_where_only_the_direct_write_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
