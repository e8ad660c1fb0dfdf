/* Under a page budget cold pages are dropped and read back, and nobody gets other data for it. */
#include "support/task.h"
#include "support/ticks.h"
#include "support/wreck.h"

#include <errno.h>
#include <fcntl.h>
#include <lmdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    PAGE_ROWS = 1024,
    PAGE_BYTES = PAGE_ROWS * sizeof(int64_t),
    BLOCKS = WORKLOAD(100, 2),
    ROWS = BLOCKS * PAGE_ROWS,
    BUDGET_BYTES = 16 * PAGE_BYTES
};

#define FIRST_AMOUNT INT64_C(0x5eed000000)
#define WHOLE_SUM (ROWS * FIRST_AMOUNT + (int64_t)ROWS * (ROWS - 1) / 2)

static const pawl_field fields[] = {{"amount", PAWL_I64, 0, sizeof(int64_t), 0}};
static const pawl_component components[] = {
    {"Wallet", fields, 1, sizeof(int64_t), PAWL_VERSIONED},
    {"Mana", fields, 1, sizeof(int64_t), PAWL_SINGLE_VERSION},
};
static const pawl_archetype archetypes[] = {{"Citizen", "Wallet, Mana"}};

static pawl_entity citizens[ROWS];

/* Citizen `i` has FIRST_AMOUNT + i of both. Leaves the database closed, with a budget set. */
static void found_city(fixture *test) {
    static int64_t amounts[ROWS];
    test->options.components = components;
    test->options.component_count = PAWL_COUNT(components);
    test->options.archetypes = archetypes;
    test->options.archetype_count = PAWL_COUNT(archetypes);
    test->options.checkpoint_bytes = 0; /* only the pager asks for checkpoints */
    open_db(test);
    for (int64_t i = 0; i < ROWS; i++) {
        amounts[i] = FIRST_AMOUNT + i;
    }
    const pawl_initial values[] = {{"Wallet", amounts, sizeof(int64_t)},
                                   {"Mana", amounts, sizeof(int64_t)}};
    pawl_txn *txn = begin(test);
    assert_ok(pawl_txn_spawn(txn, "Citizen", values, PAWL_COUNT(values), ROWS, citizens));
    commit(txn);
    close_db(test);
    test->options.page_budget_bytes = BUDGET_BYTES;
}

static void open_city(fixture *test) {
    found_city(test);
    open_db(test);
}

static int64_t total_of(const fixture *test, const char *component) {
    int64_t sum = 0;
    pawl_txn *txn = begin_with(test, (pawl_txn_options){.read_only = true});
    assert_ok(sum_amounts(txn, component, &sum));
    roll_back(txn);
    return sum;
}

static void a_world_reads_the_same_within_its_budget_also_when_read_only(fixture *test) {
    found_city(test);
    test->options.page_budget_bytes = 0;
    open_db(test);
    /* These are in the log alone. */
    for (size_t i = 0; i < ROWS; i += 10 * (size_t)PAGE_ROWS) {
        store_amount(test, citizens[i], "Wallet", FIRST_AMOUNT + (int64_t)i + 1);
    }
    assert_ok(pawl_db_flush(test->db));
    const uint64_t hash = hash_of(test);
    assert_int_equal(stats_of(test).pages_read, 0);
    abandon_db(test);
    test->options.page_budget_bytes = BUDGET_BYTES;
    for (int read_only = 1; read_only >= 0; read_only--) {
        test->options.read_only = read_only;
        open_db(test);
        assert_int_equal(total_of(test, "Wallet"), WHOLE_SUM + BLOCKS / 10);
        assert_int_equal(total_of(test, "Mana"), WHOLE_SUM);
        assert_int_equal(hash_of(test), hash);
        assert_true(stats_of(test).pages_dropped > 2 * (uint64_t)BLOCKS);
        if (!read_only) {
            /* A writer keeps what only the log has, until a checkpoint in the background ends. */
            assert_ok(pawl_db_checkpoint(test->db));
        }
        assert_true(stats_of(test).page_bytes <= BUDGET_BYTES);
        close_db(test);
    }
}

static void a_reader_with_a_budget_keeps_its_state_beside_a_writer(fixture *test) {
    open_city(test);
    fixture reader = {.path = test->path, .options = test->options};
    reader.options.read_only = true;
    open_db(&reader);
    for (int64_t round = 0; round < 4; round++) {
        pawl_txn *txn = begin(test);
        for (size_t i = 0; i < ROWS; i += PAGE_ROWS) {
            assert_ok(add_amount(txn, citizens[i], "Wallet", 1));
        }
        commit(txn);
        assert_ok(pawl_db_checkpoint(test->db));
        assert_int_equal(total_of(&reader, "Wallet"), WHOLE_SUM);
    }
    assert_ok(pawl_db_refresh(&reader.db));
    assert_int_equal(total_of(&reader, "Wallet"), WHOLE_SUM + 4 * (int64_t)BLOCKS);
    assert_true(stats_of(&reader).page_bytes <= BUDGET_BYTES);
    close_db(&reader);
}

static void a_column_stays_valid_while_everything_else_is_dropped(fixture *test) {
    open_city(test);
    pawl_txn *txn = begin(test);
    pawl_cursor *cursor = open_cursor(txn, (pawl_query){.reads = "Wallet"});
    const int64_t *amounts = pawl_run_column(pawl_cursor_next(cursor), "Wallet", sizeof(int64_t));
    for (size_t i = ROWS - 1; i >= PAGE_ROWS; i -= PAGE_ROWS) {
        assert_int_equal(amount_of(txn, citizens[i], "Wallet"), FIRST_AMOUNT + (int64_t)i);
    }
    assert_int_equal(total_of(test, "Mana"), WHOLE_SUM);
    assert_ok(pawl_db_checkpoint(test->db));
    for (int64_t i = 0; i < PAGE_ROWS; i++) {
        assert_int_equal(amounts[i], FIRST_AMOUNT + i);
    }
    roll_back(txn);
}

static void the_store_does_not_replace_what_a_snapshot_or_a_fence_still_needs(fixture *test) {
    open_city(test);
    pawl_txn *old = begin(test);
    store_amount(test, citizens[0], "Wallet", 1);
    store_in_place(test, citizens[0], "Mana", 2);
    assert_ok(pawl_db_checkpoint(test->db));
    assert_int_equal(total_of(test, "Wallet"), WHOLE_SUM - FIRST_AMOUNT + 1);
    assert_int_equal(total_of(test, "Mana"), WHOLE_SUM - FIRST_AMOUNT + 2);
    assert_int_equal(total_of(test, "Wallet"), WHOLE_SUM - FIRST_AMOUNT + 1);
    assert_int_equal(amount_of(old, citizens[0], "Wallet"), FIRST_AMOUNT);
    assert_int_equal(amount_of(old, citizens[0], "Mana"), 2);
    roll_back(old);
}

static void read_hot_set(const fixture *test) {
    for (size_t i = 0; i < 8 * (size_t)PAGE_ROWS; i += PAGE_ROWS) {
        assert_int_equal(stored_amount(test, citizens[i], "Wallet"), FIRST_AMOUNT + (int64_t)i);
    }
}

static void one_large_scan_does_not_flush_the_hot_set(fixture *test) {
    open_city(test);
    read_hot_set(test);
    read_hot_set(test);
    assert_int_equal(total_of(test, "Mana"), WHOLE_SUM);
    assert_int_equal(total_of(test, "Wallet"), WHOLE_SUM);
    const uint64_t pages_read = stats_of(test).pages_read;
    assert_true(pages_read >= 2 * (uint64_t)BLOCKS);
    read_hot_set(test);
    assert_int_equal(stats_of(test).pages_read, pages_read);
}

/* Each commit keeps a page for a few bytes of log, which nothing else sends to the disk. */
static void writers_wait_rather_than_memory_grows(fixture *test) {
    open_city(test);
    for (size_t i = 0; i < ROWS; i += PAGE_ROWS) {
        store_amount(test, citizens[i], "Wallet", FIRST_AMOUNT + (int64_t)i + 1);
        assert_in_range(stats_of(test).page_bytes, 0, 3 * BUDGET_BYTES / 2);
        sleep_ms(1); /* lets a checkpoint that frees nothing finish */
    }
    assert_int_equal(total_of(test, "Wallet"), WHOLE_SUM + BLOCKS);
}

static void a_tick_may_write_more_than_the_budget(fixture *test) {
    open_city(test);
    start_runtime(test, (pawl_runtime_options){.workers = 2});
    add_system(test, (pawl_system){"raise", "Mana", .each = raise_each, .parallel = true,
                                   .query = &(pawl_query){.writes = "Mana"}});
    step(test, 3, 1);
    assert_ok(pawl_db_checkpoint(test->db));
    assert_true(stats_of(test).page_bytes <= BUDGET_BYTES);
    assert_int_equal(total_of(test, "Mana"), WHOLE_SUM + 3 * (int64_t)ROWS);
}

/* Changes every copy of the value that the store's file has. */
static void damage_amount(const fixture *test, int64_t amount) {
    world_image image = take_image(test);
    const file_image store = image.files[WORLD_STORE];
    const int descriptor = open(path_within(&test->path, "data.mdb").text, O_WRONLY);
    for (size_t at = 0; at + sizeof amount <= store.size; at += 2) {
        if (memcmp(store.bytes + at, &amount, sizeof amount) == 0) {
            assert_int_equal(pwrite(descriptor, "!", 1, (off_t)at), 1);
        }
    }
    close(descriptor);
    free_image(&image);
}

static void a_damaged_piece_is_an_error_and_never_data(fixture *test) {
    enum { VICTIM = ROWS / 2 + 500 };
    open_city(test);
    damage_amount(test, FIRST_AMOUNT + VICTIM);
    const pawl_filter zero = {"Wallet.amount", PAWL_EQ, pawl_int(0)};
    const pawl_query penniless = {.filters = &zero, .filter_count = 1};
    for (int way = 0; way < 6; way++) {
        name_variant(test, "way %d", way);
        int64_t amount = 0;
        uint64_t count = 0;
        pawl_cursor *cursor = NULL;
        pawl_txn *txn = begin_in_place(test);
        assert_ok(write_amount(txn, citizens[0], "Wallet", 0));
        assert_status(
            PAWL_CORRUPT,
            way == 0   ? read_amount(txn, citizens[VICTIM], "Wallet", &amount)
            : way == 1 ? read_amount(txn, citizens[VICTIM], "Mana", &amount)
            : way == 2 ? write_amount(txn, citizens[VICTIM], "Mana", 1)
            : way == 3 ? sum_amounts(txn, "Wallet", &amount)
            : way == 4 ? pawl_query_count(txn, &penniless, &count)
                       : pawl_cursor_open(txn, &(pawl_query){.order_by = "Mana.amount"}, &cursor));
        assert_error_mentions("data.mdb");
        assert_status(PAWL_CORRUPT, pawl_txn_commit(txn, NULL));
    }
    uint64_t hash = 0;
    assert_status(PAWL_CORRUPT, pawl_db_hash(test->db, &hash));
    pawl_txn *txn = begin(test);
    assert_ok(write_amount(txn, citizens[VICTIM], "Wallet", 1));
    assert_status(PAWL_CORRUPT, pawl_txn_commit(txn, NULL));
    assert_int_equal(stored_amount(test, citizens[0], "Wallet"), FIRST_AMOUNT);
}

static void a_run_is_not_written_in_place_after_a_page_was_lost(fixture *test) {
    enum { VICTIM = ROWS / 2 + 500 };
    open_city(test);
    damage_amount(test, FIRST_AMOUNT + VICTIM);
    int64_t amount = 0;
    pawl_cursor *cursor = NULL;
    pawl_txn *txn = begin_in_place(test);
    assert_ok(pawl_cursor_open(txn, &(pawl_query){.writes = "Mana"}, &cursor));
    int64_t *mana = pawl_run_column_mut(pawl_cursor_next(cursor), "Mana", sizeof *mana);
    assert_non_null(mana);
    assert_status(PAWL_CORRUPT, read_amount(txn, citizens[VICTIM], "Mana", &amount));
    mana[0] = amount;
    assert_status(PAWL_CORRUPT, pawl_cursor_close(cursor));
    roll_back(txn);
    assert_int_equal(stored_amount(test, citizens[0], "Mana"), FIRST_AMOUNT);
}

typedef struct clerk {
    pawl_db *db;
    dice random;
    atomic_bool *closing;
} clerk;

static pawl_status transfer(pawl_txn *txn, void *user) {
    clerk *self = user;
    const char *purse = components[dice_below(&self->random, PAWL_COUNT(components))].name;
    PAWL_TRY(add_amount(txn, DICE_PICK(&self->random, citizens), purse, -5));
    return add_amount(txn, DICE_PICK(&self->random, citizens), purse, 5);
}

static pawl_status keep_transferring(void *user) {
    const clerk *self = user;
    for (int i = 0; i < WORKLOAD(1500, 5); i++) {
        PAWL_TRY(pawl_txn_retry(self->db, &(pawl_txn_options){.durability = PAWL_DEFERRED}, 0,
                                transfer, user, NULL));
    }
    return PAWL_OK;
}

static pawl_status audit(pawl_txn *txn, void *user) {
    (void)user;
    int64_t sum = 0;
    PAWL_TRY(sum_amounts(txn, "Wallet", &sum));
    EXPECT(sum == WHOLE_SUM);
    return PAWL_OK;
}

static pawl_status keep_auditing(void *user) {
    const clerk *self = user;
    do {
        PAWL_TRY(
            pawl_txn_retry(self->db, &(pawl_txn_options){.read_only = true}, 1, audit, NULL, NULL));
        PAWL_TRY(pawl_db_fence(self->db, 1));
    } while (!*self->closing);
    return PAWL_OK;
}

static void many_threads_conserve_gold_while_pages_come_and_go(fixture *test) {
    enum { WRITERS = 4, READERS = 2 };
    atomic_bool closing = false;
    clerk clerks[WRITERS + READERS];
    task tasks[WRITERS + READERS];
    open_city(test);
    for (size_t i = 0; i < PAWL_COUNT(tasks); i++) {
        clerks[i] = (clerk){test->db, {dice_roll(&test->random)}, &closing};
        start_task(&tasks[i], i < WRITERS ? keep_transferring : keep_auditing, &clerks[i]);
    }
    const pawl_status transferred = join_tasks(tasks, WRITERS);
    closing = true;
    assert_ok(join_tasks(tasks + WRITERS, READERS));
    assert_ok(transferred);
    assert_int_equal(total_of(test, "Mana"), WHOLE_SUM);
    assert_true(stats_of(test).pages_dropped > 2 * (uint64_t)BLOCKS);
    const uint64_t hash = hash_of(test);
    test->options.page_budget_bytes = 0;
    reopen_db(test);
    assert_int_equal(hash_of(test), hash);
}

/* LMDB unmaps the store before it asks for a larger map, and this leaves no room for that. */
static int outgrow_the_address_space(const os_table *os, int (*finish)(void *), void *transaction) {
    (void)os, (void)finish, (void)transaction;
    struct rlimit limit;
    char pages[32] = "";
    FILE *sizes = fopen("/proc/self/statm", "r");
    assert_true(sizes != NULL && fgets(pages, sizeof pages, sizes) != NULL && fclose(sizes) == 0);
    getrlimit(RLIMIT_AS, &limit);
    limit.rlim_cur = strtoull(pages, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE);
    return setrlimit(RLIMIT_AS, &limit) == 0 ? MDB_MAP_FULL : EPERM;
}

static void a_store_that_lost_its_map_fails_reads_until_it_is_reopened(fixture *test) {
    static os_table cramped;
    struct rlimit usual;
    int64_t sum = 0;
    found_city(test);
    cramped = os_linux;
    cramped.start_thread = NULL;
    test->os = &cramped;
    open_db(test);
    store_amount(test, citizens[0], "Wallet", FIRST_AMOUNT + 1);
    cramped.commit_store = outgrow_the_address_space;
    assert_int_equal(getrlimit(RLIMIT_AS, &usual), 0);
    const pawl_status status = pawl_db_checkpoint(test->db);
    assert_int_equal(setrlimit(RLIMIT_AS, &usual), 0);
    assert_status(PAWL_NO_MEMORY, status);
    assert_error_mentions("cannot grow");
    pawl_txn *txn = begin_with(test, (pawl_txn_options){.read_only = true});
    assert_status(PAWL_NO_MEMORY, sum_amounts(txn, "Mana", &sum));
    assert_error_mentions("reopened");
    roll_back(txn);
    abandon_db(test);
    test->os = NULL;
    open_db(test);
    assert_int_equal(total_of(test, "Wallet"), WHOLE_SUM + 1);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(a_world_reads_the_same_within_its_budget_also_when_read_only),
        TEST_UNOPENED(a_reader_with_a_budget_keeps_its_state_beside_a_writer),
        TEST_UNOPENED(a_column_stays_valid_while_everything_else_is_dropped),
        TEST_UNOPENED(the_store_does_not_replace_what_a_snapshot_or_a_fence_still_needs),
        TEST_UNOPENED(one_large_scan_does_not_flush_the_hot_set),
        TEST_UNOPENED(writers_wait_rather_than_memory_grows),
        TEST_UNOPENED(a_tick_may_write_more_than_the_budget),
        TEST_UNOPENED(a_damaged_piece_is_an_error_and_never_data),
        TEST_UNOPENED(a_run_is_not_written_in_place_after_a_page_was_lost),
        TEST_UNOPENED(many_threads_conserve_gold_while_pages_come_and_go),
        TEST_UNOPENED(a_store_that_lost_its_map_fails_reads_until_it_is_reopened),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
