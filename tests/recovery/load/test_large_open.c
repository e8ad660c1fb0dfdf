/* Opening a world that is large enough to be read and sorted on several threads. */
#include "support/fixture.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

enum { ROWS = 80000 };

typedef struct Entry {
    int64_t key;
    int64_t filler[5];
} Entry;

static const pawl_field fields[] = {PAWL_FIELD_WITH(Entry, key, PAWL_INDEXED),
                                    PAWL_FIELD(Entry, filler)};
static const pawl_component components[] = {PAWL_COMPONENT(Entry, PAWL_VERSIONED, fields)};
static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Row", "Entry")};

static _Atomic int reads_left;

static int read_until_broken(const os_table *os, os_file file, void *bytes, size_t size,
                             uint64_t offset) {
    return atomic_fetch_sub(&reads_left, 1) > 0 ? os_linux.read(os, file, bytes, size, offset)
                                                : EIO;
}

static int refuse_thread(const os_table *os, pthread_t *thread, const char *name,
                         void *(*body)(void *), void *argument) {
    return strcmp(name, "pawl-crew") == 0 ? EAGAIN
                                          : os_linux.start_thread(os, thread, name, body, argument);
}

/* Keys repeat, and differ in high and in low bits. */
static uint64_t fill_world(fixture *test) {
    static Entry entries[ROWS];
    test->options = (pawl_options){PAWL_SCHEMA(components, archetypes)};
    open_db(test);
    for (size_t i = 0; i < ROWS; i++) {
        const int64_t key =
            (int64_t)dice_roll(&test->random) / ((int64_t)1 << dice_below(&test->random, 63));
        entries[i] = (Entry){key, {[4] = ~key}};
    }
    pawl_txn *txn = begin(test);
    assert_ok(
        pawl_txn_spawn(txn, "Row", &(pawl_initial)PAWL_INITIAL(Entry, entries), 1, ROWS, NULL));
    commit(txn);
    const uint64_t hash = hash_of(test);
    close_db(test);
    return hash;
}

static void assert_whole(fixture *test, uint64_t hash) {
    static pawl_entity by_index[ROWS];
    static pawl_entity by_sort[ROWS];
    assert_int_equal(hash_of(test), hash);
    pawl_txn *txn = begin(test);
    assert_int_equal(collect(txn, (pawl_query){.order_by = "Entry.key"}, by_index, ROWS), ROWS);
    assert_int_equal(
        collect(txn, (pawl_query){.order_by = "Entry.key", .no_index = true}, by_sort, ROWS), ROWS);
    assert_memory_equal(by_index, by_sort, sizeof by_index);
    roll_back(txn);
    close_db(test);
}

static void it_opens_whole_with_threads_and_without(fixture *test) {
    static os_table alone;
    const uint64_t hash = fill_world(test);
    open_db(test);
    assert_whole(test, hash);
    alone = os_linux;
    alone.start_thread = refuse_thread;
    test->os = &alone;
    open_db(test);
    assert_whole(test, hash);
}

static void a_failed_read_on_any_thread_fails_the_open(fixture *test) {
    enum { PLENTY = 1000000 };
    static os_table breaking;
    const uint64_t hash = fill_world(test);
    breaking = os_linux;
    breaking.read = read_until_broken;
    test->os = &breaking;
    test->options.read_only = true;
    reads_left = PLENTY;
    open_db(test);
    const int needed = PLENTY - reads_left;
    close_db(test);
    for (int spared = 4; spared < 16; spared += 2) {
        reads_left = needed - spared;
        assert_status(PAWL_IO, try_open_db(test));
        assert_error_mentions("cannot read");
    }
    test->os = NULL;
    open_db(test);
    assert_whole(test, hash);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(it_opens_whole_with_threads_and_without),
        TEST_UNOPENED(a_failed_read_on_any_thread_fails_the_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
