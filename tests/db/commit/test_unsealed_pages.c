/* A page that several runs write before a seal is logged once. Values here often return to what
 * they were, while rows and pages are written in turn. What is stored must equal what was live. */
#include "support/fixture.h"

enum { CELLS = 12, SYSTEMS = 4, WORDS = 3 };

typedef struct Cell {
    int64_t words[WORDS];
} Cell;

static Cell random_cell(dice *random) {
    Cell made = {0};
    made.words[dice_below(random, WORDS)] = (int64_t)dice_below(random, 3) - 1;
    return made;
}

static pawl_status pick(pawl_txn *txn, dice *random, pawl_entity *picked) {
    pawl_entity all[CELLS];
    size_t count = 0;
    PAWL_TRY(pawl_query_entities(txn, &(pawl_query){.with = "Cell"}, all, CELLS, &count));
    *picked = all[dice_below(random, count)];
    return PAWL_OK;
}

static pawl_status write_by_id(pawl_txn *txn, dice *random) {
    const Cell value = random_cell(random);
    pawl_entity picked;
    PAWL_TRY(pick(txn, random, &picked));
    return PAWL_WRITE(txn, picked, Cell, &value);
}

static pawl_status write_column(pawl_txn *txn, dice *random) {
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, &(pawl_query){.writes = "Cell"}, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        Cell *cells = PAWL_COLUMN_MUT(run, Cell);
        for (uint32_t i = 0; i < run->count; i++) {
            cells[i] = dice_one_in(random, 5) ? (Cell){0} : cells[i];
        }
        cells[dice_below(random, run->count)] = random_cell(random);
    }
    return pawl_cursor_close(cursor);
}

static pawl_status replace_one(pawl_txn *txn, dice *random) {
    const Cell value = random_cell(random);
    pawl_entity picked;
    PAWL_TRY(pick(txn, random, &picked));
    PAWL_TRY(pawl_txn_destroy(txn, picked));
    return PAWL_SPAWN(txn, "Row", NULL, PAWL_INITIAL(Cell, &value));
}

static pawl_status write_aside(pawl_context *context, dice *random) {
    pawl_txn *side = NULL;
    PAWL_TRY(
        pawl_context_begin_side(context, &(pawl_txn_options){.durability = PAWL_DEFERRED}, &side));
    PAWL_TRY(write_by_id(side, random));
    return pawl_txn_commit(side, NULL);
}

static pawl_status write_somehow(pawl_context *context) {
    dice *random = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    for (uint32_t left = dice_below(random, 4); left > 0; left--) {
        const uint32_t way = dice_below(random, 6);
        if (way < 3) {
            PAWL_TRY(write_column(txn, random));
        } else if (way == 3) {
            PAWL_TRY(write_aside(context, random));
        } else {
            PAWL_TRY(way == 4 ? write_by_id(txn, random) : replace_one(txn, random));
        }
    }
    return PAWL_OK;
}

/* A system fails if it meets its side-transaction, which is one more kind of history. */
static void play(fixture *test) {
    static const char *const names[SYSTEMS] = {"a", "b", "c", "d"};
    assert_ok(pawl_runtime_create(
        test->db, &(pawl_runtime_options){.fence_interval = 1 + dice_below(&test->random, 2)},
        &test->runtime));
    for (size_t i = 0; i < SYSTEMS; i++) {
        add_system(test, (pawl_system){names[i], &test->random, write_somehow});
    }
    for (uint32_t ticks = 1 + dice_below(&test->random, 2); ticks > 0; ticks--) {
        const pawl_status status = pawl_runtime_step(test->runtime, 1);
        assert_true(status == PAWL_OK || status == PAWL_SYSTEM_FAILED);
    }
    assert_ok(pawl_runtime_destroy(test->runtime));
    test->runtime = NULL;
}

static void what_is_stored_equals_what_was_live(fixture *test) {
    static const pawl_field fields[] = {PAWL_FIELD(Cell, words)};
    static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Row", "Cell")};
    static const pawl_storage modes[] = {PAWL_VERSIONED, PAWL_SINGLE_VERSION, PAWL_COMMIT_ONLY};
    static const Cell zeroes[CELLS];
    static pawl_component components[1];
    for (size_t mode = 0; mode < PAWL_COUNT(modes); mode++) {
        erase_db(test);
        components[0] = (pawl_component)PAWL_COMPONENT(Cell, modes[mode], fields);
        test->options.components = components;
        test->options.archetypes = archetypes;
        test->options.component_count = test->options.archetype_count = 1;
        open_db(test);
        pawl_txn *txn = begin(test);
        assert_ok(
            pawl_txn_spawn(txn, "Row", &(pawl_initial)PAWL_INITIAL(Cell, zeroes), 1, CELLS, NULL));
        commit(txn);
        for (size_t round = 0; round < WORKLOAD(100, 5); round++) {
            name_variant(test, "mode %zu, round %zu", mode, round);
            play(test);
            const uint64_t live = hash_of(test);
            reopen_db(test);
            assert_int_equal(hash_of(test), live);
        }
    }
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {TEST_UNOPENED(what_is_stored_equals_what_was_live)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
