/* Memory and files follow the live data, and a failed allocation is only a status. */
#include "support/fixture.h"

#include <malloc.h>
#include <stdatomic.h>

static atomic_llong bytes_in_use;

/* Counts down on the test's own thread; the allocation that takes it to zero fails. */
static _Thread_local uint32_t allocations_until_failure;

static bool allocation_fails(void) {
    return allocations_until_failure > 0 && --allocations_until_failure == 0;
}

static void *counted_allocate(const os_table *os, size_t size, size_t alignment) {
    void *memory = allocation_fails() ? NULL : os_linux.allocate(os, size, alignment);
    bytes_in_use += (long long)malloc_usable_size(memory);
    return memory;
}

static void counted_release(const os_table *os, void *memory) {
    bytes_in_use -= (long long)malloc_usable_size(memory);
    os_linux.release(os, memory);
}

static void *counted_map(const os_table *os, size_t size, bool for_io) {
    void *memory = allocation_fails() ? NULL : os_linux.map(os, size, for_io);
    bytes_in_use += memory != NULL ? (long long)size : 0;
    return memory;
}

static void counted_unmap(const os_table *os, void *memory, size_t size, bool for_io) {
    bytes_in_use -= memory != NULL ? (long long)size : 0;
    os_linux.unmap(os, memory, size, for_io);
}

static void open_counted(fixture *test) {
    static os_table counted;
    counted = os_linux;
    counted.allocate = counted_allocate;
    counted.release = counted_release;
    counted.map = counted_map;
    counted.unmap = counted_unmap;
    bytes_in_use = 0;
    allocations_until_failure = 0;
    test->os = &counted;
    open_db(test);
}

enum { POPULATION = 1000, TICKS_PER_EPOCH = 150 };

static void churn_for_an_epoch(fixture *test, pawl_entity *players) {
    for (int tick = 0; tick < TICKS_PER_EPOCH; tick++) {
        pawl_txn *reader = begin(test);
        for (int i = 0; i < 40; i++) {
            pawl_entity *player = &players[dice_below(&test->random, POPULATION)];
            const int64_t amount = (int64_t)dice_roll(&test->random);
            remove_entity(test, *player);
            *player = add_player(test, amount);
            store_amount(test, *player, "Wallet", amount / 2);
            store_in_place(test, *player, "Health", amount / 3);
        }
        roll_back(reader);
        /* Otherwise the log's buffers would follow the disk's slowest moment, not the churn. */
        fence_durably(test);
    }
    assert_ok(pawl_db_checkpoint(test->db));
}

static void memory_log_and_store_level_off_under_churn(fixture *test) {
    if (UNDER_THREAD_SANITIZER) {
        skip_test(test); /* too slow there, and a shorter churn has not levelled off yet */
    }
    open_counted(test);
    const file_path store = path_within(&test->path, "data.mdb");
    const file_path log = path_within(&test->path, "pawl.log");
    pawl_entity players[POPULATION];
    add_players(test, POPULATION, 0, players);
    churn_for_an_epoch(test, players);
    const long long memory = bytes_in_use;
    const uint64_t store_bytes = size_of_file(&store);
    for (int epoch = 0; epoch < 7; epoch++) {
        churn_for_an_epoch(test, players);
    }
    assert_in_range(bytes_in_use, 1, memory + 4 * CHECKPOINT_BYTES);
    assert_in_range(size_of_file(&store), 1, 2 * store_bytes);
    assert_in_range(size_of_file(&log), 1, 8 * CHECKPOINT_BYTES);
    assert_true(stats_of(test).log_bytes > 32 * CHECKPOINT_BYTES);
    assert_int_equal(stats_of(test).log_file_bytes, size_of_file(&log));
    close_db(test);
    assert_int_equal(bytes_in_use, 0);
}

/* Runs `attempt` with its first allocation failing, then its second, until none is left to fail. */
static void sweep_allocations(fixture *test, pawl_status (*attempt)(fixture *test),
                              void (*check)(fixture *test, bool succeeded)) {
    uint32_t failures = 0;
    bool failed_one = true;
    for (uint32_t nth = 1; failed_one; nth++) {
        name_variant(test, "allocation %u", nth);
        allocations_until_failure = nth;
        const pawl_status status = attempt(test);
        failed_one = allocations_until_failure == 0;
        allocations_until_failure = 0;
        assert_status(failed_one && status != PAWL_OK ? PAWL_NO_MEMORY : PAWL_OK, status);
        failures += status != PAWL_OK;
        check(test, status == PAWL_OK);
    }
    assert_true(failures > 0);
    close_db(test);
    assert_int_equal(bytes_in_use, 0);
}

static void check_open(fixture *test, bool succeeded) {
    if (succeeded) {
        assert_int_equal(stored_count_of_amount(test, "Health", 1), 100);
        close_db(test);
    }
    assert_null(test->db);
    assert_int_equal(bytes_in_use, 0);
}

static void an_open_without_memory_leaves_nothing_behind(fixture *test) {
    open_counted(test);
    add_players(test, 100, 1, NULL);
    close_db(test);
    sweep_allocations(test, try_open_db, check_open);
}

typedef struct shop {
    pawl_entity owner;
    uint64_t hash;
} shop;

enum { CROWD = 100, NEWCOMERS = WORKLOAD(1100, 10) };

static void stock_shop(fixture *test) {
    shop *state = test->shared;
    erase_db(test);
    open_db(test);
    state->owner = add_player(test, 1);
    add_players(test, CROWD, 1, NULL);
    pawl_txn *txn = begin(test);
    assert_ok(spawn_item(txn, state->owner, NULL));
    commit(txn);
    state->hash = hash_of(test);
    /* Leaves no spare memory for the transaction under test to draw on. */
    reopen_db(test);
}

static pawl_status do_everything(pawl_txn *txn, void *user) {
    const shop *state = user;
    PAWL_TRY(pawl_txn_destroy(txn, state->owner));
    for (int i = 0; i < NEWCOMERS; i++) {
        PAWL_TRY(spawn_player(txn, 1, NULL));
    }
    PAWL_TRY(spawn_named(txn, "Item", (Name){"sword"}, NULL));
    const pawl_query query = {.writes = "Wallet, Health", .order_by = "Mana.amount"};
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, &query, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        raise_column(run, "Wallet");
        raise_column(run, "Health");
    }
    return pawl_cursor_close(cursor);
}

static pawl_status commit_everything(fixture *test) {
    const pawl_txn_options options = {.durability = PAWL_DEFERRED};
    return pawl_txn_retry(test->db, &options, 1, do_everything, test->shared, NULL);
}

static void check_all_or_nothing(fixture *test, bool succeeded) {
    const shop *state = test->shared;
    static const char *const raised[] = {"Wallet", "Health"};
    for (size_t i = 0; i < PAWL_COUNT(raised); i++) {
        assert_int_equal(stored_count_of_amount(test, raised[i], 1), succeeded ? 0 : CROWD + 1);
        assert_int_equal(stored_count_of_amount(test, raised[i], 2),
                         succeeded ? CROWD + NEWCOMERS : 0);
    }
    const uint64_t hash = hash_of(test);
    assert_int_equal(hash != state->hash, succeeded);
    reopen_db(test);
    assert_int_equal(hash_of(test), hash);
    if (succeeded) {
        stock_shop(test);
    } else {
        reopen_db(test);
    }
}

static void a_transaction_without_memory_is_all_or_nothing(fixture *test) {
    share_memory(test, sizeof(shop));
    open_counted(test);
    stock_shop(test);
    sweep_allocations(test, commit_everything, check_all_or_nothing);
}

static void fail_commits(const fixture *test, int count) {
    for (int i = 0; i < count; i++) {
        pawl_txn *txn = begin(test);
        assert_ok(pawl_txn_spawn(txn, "Alarm", NULL, 0, 40, NULL));
        assert_ok(spawn_named(txn, "Item", (Name){"taken"}, NULL));
        assert_status(PAWL_DUPLICATE, pawl_txn_commit(txn, NULL));
    }
}

static void failing_commits_under_an_idle_snapshot_stay_bounded(fixture *test) {
    test->options.version_limit_bytes = 64 << 10;
    open_counted(test);
    pawl_txn *txn = begin(test);
    assert_ok(spawn_named(txn, "Item", (Name){"taken"}, NULL));
    commit(txn);
    fail_commits(test, 10);
    pawl_txn *idle = begin(test);
    const long long before = bytes_in_use;
    fail_commits(test, 400);
    assert_true(bytes_in_use - before < 2 * (long long)test->options.version_limit_bytes);
    assert_int_equal(stats_of(test).expired_snapshots, 1);
    roll_back(idle);
}

static pawl_status fence_a_second(fixture *test) {
    return pawl_db_fence(test->db, OS_SECOND_NS);
}

static void check_tick_count(fixture *test, bool succeeded) {
    uint64_t *ticks = test->shared;
    *ticks += succeeded;
    assert_int_equal(stats_of(test).ticks, *ticks);
    assert_int_equal(stats_of(test).game_time_ns, *ticks * OS_SECOND_NS);
}

static void a_failed_fence_counts_no_tick(fixture *test) {
    static const pawl_field fields[] = {PAWL_BYTES_FIELD(Blob, bytes)};
    static const pawl_component blob = PAWL_COMPONENT(Blob, PAWL_SINGLE_VERSION, fields);
    static const pawl_archetype chest = PAWL_ARCHETYPE("Chest", "Blob");
    test->options = (pawl_options){&blob, 1, &chest, .archetype_count = 1};
    share_memory(test, sizeof(uint64_t));
    open_counted(test);
    /* Small commits and one large fence, for which the log needs more memory. */
    pawl_entity chests[1000];
    pawl_txn *txn = NULL;
    for (size_t i = 0; i < PAWL_COUNT(chests); i++) {
        txn = begin(test);
        assert_ok(PAWL_SPAWN(txn, "Chest", &chests[i], PAWL_INITIAL(Blob, &(Blob){{0}})));
        commit(txn);
        assert_ok(i % 20 == 0 ? pawl_db_flush(test->db) : PAWL_OK);
    }
    txn = begin_in_place(test);
    for (size_t i = 0; i < PAWL_COUNT(chests); i++) {
        assert_ok(PAWL_WRITE(txn, chests[i], Blob, &(Blob){{1}}));
    }
    commit(txn);
    sweep_allocations(test, fence_a_second, check_tick_count);
}

static void the_first_pages_grow_with_the_rows(fixture *test) {
    pawl_entity players[100];
    const pawl_entity first = add_player(test, 7);
    pawl_txn *old = begin(test);
    const uint64_t transient_bytes = PAWL_MAX_RUN_ROWS * sizeof(int64_t);
    assert_in_range(stats_of(test).page_bytes, 1, transient_bytes + 1000);
    add_players(test, PAWL_COUNT(players), 8, players);
    assert_int_equal(amount_of(old, first, "Wallet"), 7);
    roll_back(old);
    reopen_db(test);
    assert_in_range(stats_of(test).page_bytes, PAWL_COUNT(players) * 64,
                    transient_bytes + 128 * 80);
    assert_int_equal(stored_amount(test, first, "Mana"), 7);
    assert_int_equal(stored_count_of_amount(test, "Health", 8), PAWL_COUNT(players));
}

static void reads_that_had_no_memory_are_no_conflict(fixture *test) {
    open_counted(test);
    pawl_entity players[40];
    add_players(test, PAWL_COUNT(players), 1, players);
    pawl_txn *txn = begin(test);
    allocations_until_failure = 1;
    for (size_t i = 0; i < PAWL_COUNT(players); i++) {
        assert_int_equal(amount_of(txn, players[i], "Wallet"), 1);
    }
    assert_int_equal(allocations_until_failure, 0);
    assert_ok(write_amount(txn, players[0], "Wallet", 2));
    (void)add_player(test, 1);
    assert_status(PAWL_NO_MEMORY, pawl_txn_commit(txn, NULL));
    assert_int_equal(stored_amount(test, players[0], "Wallet"), 1);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(reads_that_had_no_memory_are_no_conflict),
        TEST(the_first_pages_grow_with_the_rows),

        TEST_UNOPENED(memory_log_and_store_level_off_under_churn),
        TEST_UNOPENED(an_open_without_memory_leaves_nothing_behind),
        TEST_UNOPENED(a_transaction_without_memory_is_all_or_nothing),
        TEST_UNOPENED(failing_commits_under_an_idle_snapshot_stay_bounded),
        TEST_UNOPENED(a_failed_fence_counts_no_tick),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
