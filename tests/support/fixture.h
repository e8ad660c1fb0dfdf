/* A database in a temporary folder, with the common schema and a log small enough to recycle. */
#ifndef PAWL_TESTS_SUPPORT_FIXTURE_H
#define PAWL_TESTS_SUPPORT_FIXTURE_H

#include "check.h"
#include "dice.h"
#include "folder.h"
#include "game.h"

#include "os/base/os.h"

enum { SEGMENT_BYTES = 64 << 10, CHECKPOINT_BYTES = 256 << 10, PATIENCE_MS = 30000 };

typedef struct fixture {
    file_path folder;
    file_path path; /* of the database, within `folder` */
    pawl_options options;
    const os_table *os; /* null: the real one */
    pawl_db *db;
    pawl_runtime *runtime;
    dice random;
    void *shared; /* see share_memory */
    size_t shared_bytes;
    char variant[128]; /* see name_variant */
    void (*body)(struct fixture *test);
    bool passed;
    bool skipped;
} fixture;

typedef struct fixture_test {
    void (*body)(fixture *test);
    bool opens;
} fixture_test;

/* Entries for a cmocka table, of functions that take a fixture. A failure prints the seed. */
#define FIXTURE_TEST_(body, opens)                                               \
    {                                                                            \
#body, run_fixture, set_up_fixture, tear_down_fixture, &(fixture_test) { \
            body, opens                                                          \
        }                                                                        \
    }
#define TEST(body) FIXTURE_TEST_(body, true)
#define TEST_UNOPENED(body) FIXTURE_TEST_(body, false)

int set_up_fixture(void **state);
void run_fixture(void **state);
int tear_down_fixture(void **state);

/* Before the database is opened. */
void skip_test(fixture *test);

/* Says which round of a loop is running, for the report of a failure. */
void name_variant(fixture *test, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Zeroed memory that a crashing child shares with the test, kept in test->shared. */
void *share_memory(fixture *test, size_t size);

pawl_status try_open_db(fixture *test);
void open_db(fixture *test);
/* Destroys the runtime too. A closed database is left alone. */
void close_db(fixture *test);
void reopen_db(fixture *test);
/* Closes the database and deletes its folder. */
void erase_db(fixture *test);

pawl_db_stats stats_of(const fixture *test);
pawl_recovery recovery_of(const fixture *test);
uint64_t hash_of(const fixture *test);
/* Ends a tick without a runtime, and waits until it is on disk. */
void fence_durably(const fixture *test);

/* Deferred, which spares the tests a sync for every commit. */
pawl_txn *begin(const fixture *test);
pawl_txn *begin_in_place(const fixture *test);
pawl_txn *begin_with(const fixture *test, pawl_txn_options options);
pawl_tsn commit(pawl_txn *txn);
void roll_back(pawl_txn *txn);

/* Each of these is a transaction of its own. */
pawl_entity add_player(const fixture *test, int64_t amount);
void add_players(const fixture *test, size_t count, int64_t amount, pawl_entity *players);
void remove_entity(const fixture *test, pawl_entity entity);
void remove_entities(const fixture *test, const pawl_entity *entities, size_t count);
bool is_alive(const fixture *test, pawl_entity entity);
int64_t stored_amount(const fixture *test, pawl_entity entity, const char *component);
pawl_tsn store_amount(const fixture *test, pawl_entity entity, const char *component,
                      int64_t amount);
void store_in_place(const fixture *test, pawl_entity entity, const char *component, int64_t amount);
uint64_t stored_count(const fixture *test, const char *archetype);
uint64_t stored_count_of_amount(const fixture *test, const char *component, int64_t amount);

/* Attaches a runtime if there is none. */
void add_system(fixture *test, pawl_system system);
void step(const fixture *test, uint64_t ticks, int64_t delta_ns);

#endif
