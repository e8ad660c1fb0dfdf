#include "fixture.h"

#include "recovery/open/testing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

int set_up_fixture(void **state) {
    const fixture_test *entry = *state;
    fixture *test = calloc(1, sizeof *test);
    if (test == NULL) {
        return -1;
    }
    *state = test;
    test->body = entry->body;
    test->folder = make_temporary_folder();
    test->path = path_within(&test->folder, "world");
    test->random.state = dice_seed();
    test->options = game_schema();
    test->options.log_segment_bytes = SEGMENT_BYTES;
    test->options.checkpoint_bytes = CHECKPOINT_BYTES;
    if (entry->opens) {
        open_db(test);
    }
    return 0;
}

void run_fixture(void **state) {
    fixture *test = *state;
    test->body(test);
    close_db(test);
    test->passed = true;
}

/* A failed test's database is abandoned: its transactions and threads may still be at work. */
int tear_down_fixture(void **state) {
    fixture *test = *state;
    remove_path(&test->folder);
    if (!test->passed && !test->skipped) {
        print_error("failed with PAWL_TEST_SEED=%" PRIu64 " %s\n", dice_seed(), test->variant);
        return 0;
    }
    if (test->shared != NULL) {
        munmap(test->shared, test->shared_bytes);
    }
    free(test);
    return 0;
}

void skip_test(fixture *test) {
    test->skipped = true;
    skip();
}

void name_variant(fixture *test, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(test->variant, sizeof test->variant, format, arguments);
    va_end(arguments);
}

void *share_memory(fixture *test, size_t size) {
    assert_null(test->shared);
    test->shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(test->shared != MAP_FAILED);
    test->shared_bytes = size;
    return test->shared;
}

pawl_status try_open_db(fixture *test) {
    assert_null(test->db);
    return test->os == NULL ? pawl_db_open(test->path.text, &test->options, &test->db)
                            : db_open(test->os, test->path.text, &test->options, &test->db);
}

void open_db(fixture *test) {
    assert_ok(try_open_db(test));
}

void close_db(fixture *test) {
    assert_ok(pawl_runtime_destroy(test->runtime));
    test->runtime = NULL;
    assert_ok(pawl_db_close(test->db));
    test->db = NULL;
}

void reopen_db(fixture *test) {
    close_db(test);
    open_db(test);
}

void erase_db(fixture *test) {
    close_db(test);
    remove_path(&test->path);
}

pawl_db_stats stats_of(const fixture *test) {
    pawl_db_stats stats;
    assert_ok(pawl_db_get_stats(test->db, &stats));
    return stats;
}

pawl_recovery recovery_of(const fixture *test) {
    pawl_recovery recovery;
    assert_ok(pawl_db_recovery(test->db, &recovery));
    return recovery;
}

uint64_t hash_of(const fixture *test) {
    uint64_t hash = 0;
    assert_ok(pawl_db_hash(test->db, &hash));
    return hash;
}

void fence_durably(const fixture *test) {
    assert_ok(pawl_db_fence(test->db, 0));
    assert_ok(pawl_db_wait_ticks(test->db, stats_of(test).ticks, PATIENCE_MS));
}

pawl_txn *begin_with(const fixture *test, pawl_txn_options options) {
    pawl_txn *txn = NULL;
    assert_ok(pawl_txn_begin(test->db, &options, &txn));
    return txn;
}

pawl_txn *begin(const fixture *test) {
    return begin_with(test, (pawl_txn_options){.durability = PAWL_DEFERRED});
}

pawl_txn *begin_in_place(const fixture *test) {
    return begin_with(
        test, (pawl_txn_options){.durability = PAWL_DEFERRED, .discipline = PAWL_TICK_FENCE});
}

pawl_tsn commit(pawl_txn *txn) {
    pawl_tsn tsn = {0};
    assert_ok(pawl_txn_commit(txn, &tsn));
    return tsn;
}

void roll_back(pawl_txn *txn) {
    assert_ok(pawl_txn_rollback(txn));
}

pawl_entity add_player(const fixture *test, int64_t amount) {
    pawl_entity player = {0};
    add_players(test, 1, amount, &player);
    return player;
}

void add_players(const fixture *test, size_t count, int64_t amount, pawl_entity *players) {
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < count; i++) {
        assert_ok(spawn_player(txn, amount, players != NULL ? &players[i] : NULL));
    }
    commit(txn);
}

void remove_entity(const fixture *test, pawl_entity entity) {
    remove_entities(test, &entity, 1);
}

void remove_entities(const fixture *test, const pawl_entity *entities, size_t count) {
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < count; i++) {
        assert_ok(pawl_txn_destroy(txn, entities[i]));
    }
    commit(txn);
}

bool is_alive(const fixture *test, pawl_entity entity) {
    pawl_txn *txn = begin(test);
    const bool seen = sees(txn, entity);
    roll_back(txn);
    return seen;
}

int64_t stored_amount(const fixture *test, pawl_entity entity, const char *component) {
    pawl_txn *txn = begin(test);
    const int64_t amount = amount_of(txn, entity, component);
    roll_back(txn);
    return amount;
}

pawl_tsn store_amount(const fixture *test, pawl_entity entity, const char *component,
                      int64_t amount) {
    pawl_txn *txn = begin(test);
    assert_ok(write_amount(txn, entity, component, amount));
    return commit(txn);
}

void store_in_place(const fixture *test, pawl_entity entity, const char *component,
                    int64_t amount) {
    pawl_txn *txn = begin_in_place(test);
    assert_ok(write_amount(txn, entity, component, amount));
    commit(txn);
}

uint64_t stored_count(const fixture *test, const char *archetype) {
    pawl_txn *txn = begin(test);
    const uint64_t count = count_of(txn, (pawl_query){.archetype = archetype});
    roll_back(txn);
    return count;
}

uint64_t stored_count_of_amount(const fixture *test, const char *component, int64_t amount) {
    pawl_txn *txn = begin(test);
    const uint64_t count = count_of_amount(txn, component, amount);
    roll_back(txn);
    return count;
}

void add_system(fixture *test, pawl_system system) {
    if (test->runtime == NULL) {
        assert_ok(pawl_runtime_create(test->db, NULL, &test->runtime));
    }
    assert_ok(pawl_runtime_add(test->runtime, &system));
}

void step(const fixture *test, uint64_t ticks, int64_t delta_ns) {
    for (uint64_t i = 0; i < ticks; i++) {
        assert_ok(pawl_runtime_step(test->runtime, delta_ns));
    }
}
