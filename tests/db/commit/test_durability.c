/* When a commit is durable, how one learns of it, and what a slow or failing disk does. */
#include "support/fixture.h"
#include "support/task.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

typedef struct disk_state {
    os_table os;
    atomic_bool stalls;
    atomic_bool stalled;
    atomic_bool fails;
    atomic_bool writes_short;
} disk_state;

static int write_as_told(const os_table *os, os_writer *writer, const void *data, size_t size,
                         uint64_t offset, size_t *written) {
    disk_state *disk = os->context;
    while (disk->stalls) {
        disk->stalled = true;
        sleep_ms(1);
    }
    if (disk->fails) {
        return EIO;
    }
    size = disk->writes_short && size > OS_SECTOR_BYTES ? OS_SECTOR_BYTES : size;
    return os_linux.write_synced(os, writer, data, size, offset, written);
}

static disk_state *open_on_a_controlled_disk(fixture *test) {
    disk_state *disk = share_memory(test, sizeof *disk);
    disk->os = os_linux;
    disk->os.context = disk;
    disk->os.write_synced = write_as_told;
    test->os = &disk->os;
    open_db(test);
    return disk;
}

static pawl_status spawn_one(pawl_txn *txn, void *unused) {
    (void)unused;
    return spawn_player(txn, 1, NULL);
}

static pawl_tsn commit_as(const fixture *test, pawl_durability durability) {
    pawl_tsn tsn = {0};
    const pawl_txn_options options = {.durability = durability};
    assert_ok(pawl_txn_retry(test->db, &options, 1, spawn_one, NULL, &tsn));
    return tsn;
}

static pawl_status commit_immediately(void *db) {
    return pawl_txn_retry(db, NULL, 1, spawn_one, NULL, NULL);
}

static bool is_durable(const fixture *test, pawl_tsn tsn) {
    return stats_of(test).durable_tsn.number >= tsn.number;
}

static bool await_signal(const fixture *test, int timeout_ms) {
    struct pollfd request = {.events = POLLIN};
    assert_ok(pawl_db_durable_fd(test->db, &request.fd));
    uint64_t count = 0;
    return poll(&request, 1, timeout_ms) == 1 &&
           read(request.fd, &count, sizeof count) == sizeof count;
}

static void an_immediate_commit_is_durable_with_all_before_it(fixture *test) {
    const pawl_tsn deferred = commit_as(test, PAWL_DEFERRED);
    const pawl_tsn immediate = commit_as(test, PAWL_DEFAULT_DURABILITY);
    assert_true(immediate.number > deferred.number);
    assert_true(is_durable(test, immediate));
    assert_true(is_durable(test, commit_as(test, PAWL_IMMEDIATE)));
    assert_ok(pawl_db_wait_tsn(test->db, deferred, 0));
}

static void group_commits_and_fences_reach_the_disk_unasked(fixture *test) {
    assert_false(await_signal(test, 0));
    const pawl_tsn tsn = commit_as(test, PAWL_GROUP);
    assert_true(await_signal(test, PATIENCE_MS));
    assert_true(is_durable(test, tsn));
    assert_false(await_signal(test, 0));

    const pawl_tsn deferred = commit_as(test, PAWL_DEFERRED);
    assert_ok(pawl_db_fence(test->db, 1));
    while (stats_of(test).durable_ticks == 0) {
        assert_true(await_signal(test, PATIENCE_MS));
    }
    assert_true(is_durable(test, deferred));
}

static void commits_within_a_group_interval_share_a_sync(fixture *test) {
    test->options.group_interval_ms = 10 * PATIENCE_MS;
    open_db(test);
    const uint64_t syncs = stats_of(test).log_syncs;
    pawl_tsn last = {0};
    for (int i = 0; i < 50; i++) {
        last = commit_as(test, i % 2 == 0 ? PAWL_GROUP : PAWL_DEFERRED);
    }
    assert_false(is_durable(test, last));
    assert_ok(pawl_db_wait_tsn(test->db, last, PATIENCE_MS));
    assert_int_equal(stats_of(test).log_syncs, syncs + 1);
}

static void asking_starts_the_write(fixture *test) {
    assert_false(await_signal(test, 0));
    const pawl_tsn tsn = commit_as(test, PAWL_DEFERRED);
    const pawl_status status = pawl_db_wait_tsn(test->db, tsn, 0);
    assert_true(status == PAWL_TIMEOUT || status == PAWL_OK);
    assert_true(await_signal(test, PATIENCE_MS));
    assert_true(is_durable(test, tsn));
}

static pawl_status await_two_ticks(void *db) {
    return pawl_db_wait_ticks(db, 2, PAWL_FOREVER);
}

static void a_wait_for_a_tick_lasts_until_its_fence(fixture *test) {
    assert_ok(pawl_db_wait_ticks(test->db, 0, 0));
    assert_status(PAWL_TIMEOUT, pawl_db_wait_ticks(test->db, 1, 5));
    task waiter;
    start_task(&waiter, await_two_ticks, test->db);
    fence_durably(test);
    assert_false(await_flag(&waiter.done, 20));
    assert_ok(pawl_db_fence(test->db, 1));
    assert_ok(join_task(&waiter));
    assert_int_equal(stats_of(test).durable_ticks, 2);
    assert_status(PAWL_INVALID, pawl_db_fence(test->db, -1));
}

static void a_stalled_write_acknowledges_nothing_and_holds_up_no_reader(fixture *test) {
    disk_state *disk = open_on_a_controlled_disk(test);
    const uint64_t syncs = stats_of(test).log_syncs;
    disk->stalls = true;
    task committers[4];
    for (size_t i = 0; i < PAWL_COUNT(committers); i++) {
        start_task(&committers[i], commit_immediately, test->db);
    }
    assert_true(await_flag(&disk->stalled, PATIENCE_MS));
    while (stored_count(test, "Player") < PAWL_COUNT(committers)) {
        sleep_ms(1);
    }
    const pawl_tsn group = commit_as(test, PAWL_GROUP);
    assert_status(PAWL_TIMEOUT, pawl_db_wait_tsn(test->db, group, 20));
    for (size_t i = 0; i < PAWL_COUNT(committers); i++) {
        assert_false(committers[i].done);
    }
    disk->stalls = false;
    assert_ok(join_tasks(committers, PAWL_COUNT(committers)));
    assert_ok(pawl_db_wait_tsn(test->db, group, PAWL_FOREVER));
    assert_in_range(stats_of(test).log_syncs - syncs, 1, 2);
}

static void a_wait_times_out_on_a_stalled_disk(fixture *test) {
    disk_state *disk = open_on_a_controlled_disk(test);
    disk->stalls = true;
    const pawl_tsn tsn = commit_as(test, PAWL_DEFERRED);
    assert_status(PAWL_TIMEOUT, pawl_db_wait_tsn(test->db, tsn, 10));
    disk->stalls = false;
}

static pawl_status commit_deferred(void *db) {
    return pawl_txn_retry(db, &(pawl_txn_options){.durability = PAWL_DEFERRED}, 1, spawn_one, NULL,
                          NULL);
}

static pawl_status end_a_tick(void *db) {
    return pawl_db_fence(db, 1);
}

static void commit_mebibytes(const fixture *test, size_t mebibytes) {
    static const Blob blob = {{1}};
    pawl_txn *txn = begin(test);
    for (size_t bytes = 0; bytes < mebibytes << 20; bytes += sizeof blob) {
        assert_ok(PAWL_SPAWN(txn, "Chest", NULL, PAWL_INITIAL(Blob, &blob)));
    }
    commit(txn);
}

/* Leaves a committer and a fence waiting behind the 32 MiB that the log may owe the disk. */
static disk_state *congest_the_log(fixture *test, task *writers) {
    test->options.log_segment_bytes = test->options.checkpoint_bytes = 0;
    disk_state *disk = open_on_a_controlled_disk(test);
    disk->stalls = true;
    commit_mebibytes(test, 31);
    assert_ok(commit_deferred(test->db));
    assert_ok(end_a_tick(test->db));
    commit_mebibytes(test, 1);
    start_task(&writers[0], commit_deferred, test->db);
    start_task(&writers[1], end_a_tick, test->db);
    const bool wait = !await_flag(&writers[0].done, 100) && !writers[1].done;
    disk->stalls = wait;
    assert_true(wait);
    assert_int_equal(stored_count(test, "Player"), 1);
    return disk;
}

static void writers_wait_for_a_disk_that_is_far_behind(fixture *test) {
    task writers[2];
    congest_the_log(test, writers)->stalls = false;
    assert_ok(join_tasks(writers, PAWL_COUNT(writers)));
    assert_int_equal(stored_count(test, "Player"), 2);
    assert_int_equal(stats_of(test).ticks, 2);
    const uint64_t hash = hash_of(test);
    reopen_db(test);
    assert_int_equal(hash_of(test), hash);
}

static void a_failed_write_releases_the_writers_that_wait_for_it(fixture *test) {
    task writers[2];
    disk_state *disk = congest_the_log(test, writers);
    disk->fails = true;
    disk->stalls = false;
    assert_status(PAWL_IO, join_task(&writers[0]));
    assert_status(PAWL_IO, join_task(&writers[1]));
    assert_int_equal(stored_count(test, "Player"), 1);
    assert_int_not_equal(pawl_db_close(test->db), PAWL_OK);
    test->db = NULL;
}

static void short_writes_are_completed(fixture *test) {
    open_on_a_controlled_disk(test)->writes_short = true;
    add_players(test, 1000, 1, NULL);
    const uint64_t hash = hash_of(test);
    reopen_db(test);
    assert_int_equal(hash_of(test), hash);
}

static void a_failed_write_ends_writing_until_the_next_open(fixture *test) {
    disk_state *disk = open_on_a_controlled_disk(test);
    const pawl_entity player = add_player(test, 1);
    assert_ok(pawl_db_flush(test->db));
    await_signal(test, 0);
    disk->fails = true;
    assert_status(PAWL_OUTCOME_UNKNOWN, commit_immediately(test->db));
    assert_true(await_signal(test, PATIENCE_MS));

    /* A retry could succeed with the data gone, so a disk that has recovered changes nothing. */
    disk->fails = false;
    assert_status(PAWL_IO, commit_immediately(test->db));
    assert_status(PAWL_IO, pawl_db_fence(test->db, 1));
    assert_int_not_equal(pawl_db_flush(test->db), PAWL_OK);
    assert_int_not_equal(pawl_db_checkpoint(test->db), PAWL_OK);
    assert_int_not_equal(pawl_db_wait_tsn(test->db, stats_of(test).tsn, PAWL_FOREVER), PAWL_OK);
    assert_int_equal(stored_amount(test, player, "Wallet"), 1);
    assert_int_not_equal(pawl_db_close(test->db), PAWL_OK);
    test->db = NULL;

    open_db(test);
    assert_false(recovery_of(test).clean);
    assert_int_equal(stored_count(test, "Player"), 1);
    assert_ok(commit_immediately(test->db));
}

static void a_failed_fence_stops_the_loop(fixture *test) {
    disk_state *disk = open_on_a_controlled_disk(test);
    assert_ok(pawl_runtime_create(test->db, NULL, &test->runtime));
    step(test, 2, 1);
    assert_ok(pawl_db_flush(test->db));
    disk->fails = true;
    const pawl_status status = pawl_runtime_run(test->runtime, &(pawl_loop){.flat_out = true});
    assert_true(status == PAWL_IO || status == PAWL_OUTCOME_UNKNOWN);
    assert_ok(pawl_runtime_destroy(test->runtime));
    assert_int_not_equal(pawl_db_close(test->db), PAWL_OK);
    test->runtime = NULL;
    test->db = NULL;
    disk->fails = false;
    open_db(test);
    assert_int_equal(recovery_of(test).ticks_fenced, 2);
}

typedef enum ending { ONLY_READS, DUPLICATES, ABORTS, ENDINGS } ending;

typedef struct inquiry {
    pawl_db *db;
    pawl_txn_options options;
    pawl_entity player;
    const char *component;
    ending end;
} inquiry;

static pawl_status look_at_the_player(pawl_txn *txn, void *user) {
    const inquiry *asked = user;
    int64_t amount = 0;
    PAWL_TRY(read_amount(txn, asked->player, asked->component, &amount));
    EXPECT(amount == 2);
    return asked->end == DUPLICATES ? spawn_named(txn, "Item", (Name){"taken"}, NULL)
           : asked->end == ABORTS   ? pawl_fail(PAWL_ABORTED, "it is booked already")
                                    : PAWL_OK;
}

static pawl_status inquire(void *user) {
    inquiry *asked = user;
    return pawl_txn_retry(asked->db, &asked->options, 1, look_at_the_player, asked, NULL);
}

static inquiry prepare_inquiry(const fixture *test, const char *component) {
    const inquiry asked = {test->db, .player = add_player(test, 1), .component = component};
    assert_ok(pawl_db_flush(test->db));
    return asked;
}

/* The disk is stalled, until this returns. An Immediate inquiry must wait for it, and no other may.
 */
static void assert_only_immediate_waits(disk_state *disk, inquiry asked) {
    static const pawl_status statuses[ENDINGS] = {PAWL_OK, PAWL_DUPLICATE, PAWL_ABORTED};
    static const pawl_txn_options hasty[] = {{.read_only = true}, {PAWL_GROUP}, {PAWL_DEFERRED}};
    task immediate;
    disk->stalled = false;
    start_task(&immediate, inquire, &asked);
    const bool waits = await_flag(&disk->stalled, PATIENCE_MS) && !await_flag(&immediate.done, 20);
    for (size_t i = asked.end == DUPLICATES; i < PAWL_COUNT(hasty); i++) {
        inquiry other = asked;
        other.options = hasty[i];
        assert_status(statuses[asked.end], inquire(&other));
    }
    disk->stalls = false;
    assert_status(statuses[asked.end], join_task(&immediate));
    assert_true(waits);
}

static void an_immediate_commit_that_wrote_nothing_waits_for_what_it_read(fixture *test) {
    static const char *const components[] = {"Wallet", "Bank", "Mana", "Mana"};
    disk_state *disk = open_on_a_controlled_disk(test);
    pawl_txn *txn = begin(test);
    assert_ok(spawn_named(txn, "Item", (Name){"taken"}, NULL));
    commit(txn);
    for (size_t round = 0; round < ENDINGS * PAWL_COUNT(components); round++) {
        name_variant(test, "round %zu", round);
        inquiry asked = prepare_inquiry(test, components[round / ENDINGS]);
        asked.end = round % ENDINGS;
        disk->stalls = true;
        if (round / ENDINGS == PAWL_COUNT(components) - 1) {
            store_in_place(test, asked.player, asked.component, 2);
        } else {
            store_amount(test, asked.player, asked.component, 2);
        }
        assert_only_immediate_waits(disk, asked);
        assert_true(is_durable(test, stats_of(test).tsn));
    }
}

static void reading_what_is_durable_needs_no_write(fixture *test) {
    inquiry asked = prepare_inquiry(test, "Mana");
    store_amount(test, asked.player, "Mana", 2);
    assert_ok(pawl_db_flush(test->db));
    const uint64_t syncs = stats_of(test).log_syncs;
    assert_ok(inquire(&asked));
    assert_int_equal(stats_of(test).log_syncs, syncs);
}

typedef struct pause_state {
    atomic_bool has_begun;
    atomic_bool may_end;
} pause_state;

static pawl_status hold_up_the_tick(pawl_context *context) {
    pause_state *state = context->user;
    state->has_begun = true;
    EXPECT(await_flag(&state->may_end, PATIENCE_MS));
    return PAWL_OK;
}

static pawl_status run_a_tick(void *runtime) {
    return pawl_runtime_step(runtime, 1);
}

static void reading_the_commit_of_a_system_seals_in_mid_tick(fixture *test) {
    pause_state state = {0};
    disk_state *disk = open_on_a_controlled_disk(test);
    add_system(test, (pawl_system){"pay", "Wallet", .each = raise_each,
                                   .query = &(pawl_query){.writes = "Wallet"}});
    add_system(test, (pawl_system){"hold", &state, .run = hold_up_the_tick, .reads = "Blob",
                                   .after = "pay"});
    const inquiry asked = prepare_inquiry(test, "Wallet");
    task stepper;
    start_task(&stepper, run_a_tick, test->runtime);
    assert_true(await_flag(&state.has_begun, PATIENCE_MS));
    assert_false(is_durable(test, stats_of(test).tsn));
    disk->stalls = true;
    assert_only_immediate_waits(disk, asked);
    assert_true(is_durable(test, stats_of(test).tsn));
    state.may_end = true;
    assert_ok(join_task(&stepper));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(an_immediate_commit_is_durable_with_all_before_it),
        TEST(group_commits_and_fences_reach_the_disk_unasked),
        TEST_UNOPENED(commits_within_a_group_interval_share_a_sync),
        TEST(asking_starts_the_write),
        TEST(a_wait_for_a_tick_lasts_until_its_fence),
        TEST_UNOPENED(a_stalled_write_acknowledges_nothing_and_holds_up_no_reader),
        TEST_UNOPENED(a_wait_times_out_on_a_stalled_disk),
        TEST_UNOPENED(writers_wait_for_a_disk_that_is_far_behind),
        TEST_UNOPENED(a_failed_write_releases_the_writers_that_wait_for_it),
        TEST_UNOPENED(short_writes_are_completed),
        TEST_UNOPENED(a_failed_write_ends_writing_until_the_next_open),
        TEST_UNOPENED(a_failed_fence_stops_the_loop),
        TEST_UNOPENED(an_immediate_commit_that_wrote_nothing_waits_for_what_it_read),
        TEST(reading_what_is_durable_needs_no_write),
        TEST_UNOPENED(reading_the_commit_of_a_system_seals_in_mid_tick),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
