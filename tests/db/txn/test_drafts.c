/* Systems of every kind write columns of every stored mode, and some fail. A model of plain arrays
 * says what they, old snapshots, a change filter and the next open must see. */
#include "support/crash.h"
#include "support/ticks.h"

#include <stdlib.h>
#include <string.h>

enum { CELLS = WORKLOAD(2300, 2), COLUMNS = 4, WIDE_WORDS = 24, READERS = 3 };
enum { SCAN, SPREAD, PICK, WRITERS };

static const char *const names[COLUMNS] = {"Plain", "Live", "Guarded", "Wide"};
static const size_t widths[COLUMNS] = {1, 1, 1, WIDE_WORDS};
#define ALL_COLUMNS "Plain, Live, Guarded, Wide"

static const pawl_field amount[] = {{"amount", PAWL_I64, 0, sizeof(int64_t), 0}};
static const pawl_field wide[] = {{"words", PAWL_I64, 0, WIDE_WORDS * sizeof(int64_t), 0}};
static const pawl_component components[] = {
    {"Key", amount, 1, sizeof(int64_t), PAWL_VERSIONED},
    {"Plain", amount, 1, sizeof(int64_t), PAWL_VERSIONED},
    {"Live", amount, 1, sizeof(int64_t), PAWL_SINGLE_VERSION},
    {"Guarded", amount, 1, sizeof(int64_t), PAWL_COMMIT_ONLY},
    {"Wide", wide, 1, WIDE_WORDS * sizeof(int64_t), PAWL_VERSIONED},
};
static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Cell", "Key, " ALL_COLUMNS)};

/* The first word of each value. The other words of a wide one stay zero. */
typedef struct state {
    pawl_entity cells[CELLS]; /* by key; null for a dead one */
    int64_t values[COLUMNS][CELLS];
} state;

/* What one system does in one tick. */
typedef struct errand {
    uint64_t seed;
    uint32_t odds[COLUMNS]; /* one row in so many changes; 0: the column is not taken */
    bool fails;
    state before;
} errand;

typedef struct model {
    state now;
    errand errands[WRITERS];
    uint32_t side_key; /* the cell that PICK leaves to its side-transaction */
    bool is_unseen[CELLS];
    bool was_seen[CELLS];
    dice random;
} model;

static int64_t change_of(const model *world, const errand *task, uint32_t column, int64_t key) {
    dice random = {task->seed + (uint64_t)key * COLUMNS + column};
    const bool is_left = task == &world->errands[PICK] && key == world->side_key;
    return task->odds[column] > 0 && !is_left && dice_one_in(&random, task->odds[column])
               ? 1 + dice_below(&random, 5)
               : 0;
}

static pawl_status write_run(const model *world, const errand *task, pawl_run *run) {
    const int64_t *keys = pawl_run_column(run, "Key", sizeof *keys);
    for (uint32_t column = 0; column < COLUMNS; column++) {
        if (task->odds[column] == 0) {
            continue;
        }
        int64_t *values = pawl_run_column_mut(run, names[column], widths[column] * sizeof *values);
        for (uint32_t i = 0; i < run->count; i++) {
            EXPECT(values[i * widths[column]] == task->before.values[column][keys[i]]);
            values[i * widths[column]] += change_of(world, task, column, keys[i]);
        }
    }
    return PAWL_OK;
}

static pawl_status write_each(pawl_context *context, pawl_run *run, const errand *task) {
    PAWL_TRY(write_run(context->user, task, run));
    const int64_t *keys = pawl_run_column(run, "Key", sizeof *keys);
    for (uint32_t i = 0; task->fails && i < run->count; i++) {
        if (keys[i] == CELLS - 1) {
            return always_fail(context);
        }
    }
    return PAWL_OK;
}

static pawl_status scan(pawl_context *context, pawl_run *run) {
    return write_each(context, run, &((const model *)context->user)->errands[SCAN]);
}

static pawl_status spread(pawl_context *context, pawl_run *run) {
    return write_each(context, run, &((const model *)context->user)->errands[SPREAD]);
}

static pawl_status add_by_id(pawl_txn *txn, pawl_entity cell, uint32_t column, int64_t expected,
                             int64_t change) {
    int64_t value[WIDE_WORDS];
    PAWL_TRY(pawl_txn_read(txn, cell, names[column], value, widths[column] * sizeof *value));
    EXPECT(value[0] == expected);
    value[0] += change;
    return pawl_txn_write(txn, cell, names[column], value, widths[column] * sizeof *value);
}

static pawl_status raise_cell(pawl_txn *txn, const state *before, uint32_t key) {
    for (uint32_t column = 0; column < COLUMNS && before->cells[key].id != 0; column++) {
        PAWL_TRY(add_by_id(txn, before->cells[key], column, before->values[column][key], 1));
    }
    return PAWL_OK;
}

/* Writes the lower keys through a filtered cursor, and the others by id. */
static pawl_status pick(pawl_context *context) {
    const model *world = context->user;
    const errand *task = &world->errands[PICK];
    pawl_txn *txn = pawl_context_txn(context);
    const int64_t split = (int64_t)(task->seed % CELLS);
    const pawl_query lower = {.reads = "Key",
                              .writes = ALL_COLUMNS,
                              PAWL_WHERE({"Key.amount", PAWL_LT, pawl_int(split)})};
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, &lower, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        PAWL_TRY(write_run(world, task, run));
    }
    PAWL_TRY(pawl_cursor_close(cursor));
    for (int64_t key = split; key < CELLS; key++) {
        for (uint32_t column = 0; column < COLUMNS && task->before.cells[key].id != 0; column++) {
            const int64_t change = change_of(world, task, column, key);
            PAWL_TRY(change == 0 ? PAWL_OK
                                 : add_by_id(txn, task->before.cells[key], column,
                                             task->before.values[column][key], change));
        }
    }
    if (world->side_key < CELLS) {
        pawl_txn *side = NULL;
        PAWL_TRY(pawl_context_begin_side(context, &(pawl_txn_options){.durability = PAWL_DEFERRED},
                                         &side));
        PAWL_TRY(raise_cell(side, &task->before, world->side_key));
        PAWL_TRY(pawl_txn_commit(side, NULL));
    }
    return task->fails ? always_fail(context) : PAWL_OK;
}

static pawl_status watch(pawl_context *context, pawl_run *run) {
    model *world = context->user;
    const int64_t *keys = pawl_run_column(run, "Key", sizeof *keys);
    for (uint32_t i = 0; i < run->count; i++) {
        world->was_seen[keys[i]] = true;
    }
    return PAWL_OK;
}

static void note_raised(model *world, uint32_t key) {
    for (uint32_t column = 0; column < COLUMNS; column++) {
        world->now.values[column][key]++;
    }
    world->is_unseen[key] = true;
}

static void plan_tick(model *world) {
    static const uint32_t odds[] = {0, 0, 1, 1, 3, 100, 1000000};
    world->side_key = dice_below(&world->random, 2 * (size_t)CELLS);
    for (errand *task = world->errands; task < world->errands + WRITERS; task++) {
        task->seed = dice_roll(&world->random);
        task->fails = dice_one_in(&world->random, 4);
        task->before = world->now;
        for (uint32_t column = 0; column < COLUMNS; column++) {
            task->odds[column] = DICE_PICK(&world->random, odds);
            for (uint32_t key = 0; key < CELLS && !task->fails; key++) {
                const int64_t change = change_of(world, task, column, key);
                world->now.values[column][key] += change;
                world->is_unseen[key] |= column == 0 && change != 0;
            }
        }
    }
    if (world->side_key < CELLS) {
        note_raised(world, world->side_key);
    }
}

static void spawn_cell(model *world, pawl_txn *txn, uint32_t key) {
    const pawl_initial initial = {"Key", &(int64_t){key}, sizeof(int64_t)};
    static const int64_t zeroes[WIDE_WORDS];
    pawl_initial values[1 + COLUMNS] = {initial};
    for (uint32_t column = 0; column < COLUMNS; column++) {
        values[1 + column] = (pawl_initial){names[column], zeroes, widths[column] * sizeof *zeroes};
        world->now.values[column][key] = 0;
    }
    assert_ok(pawl_txn_spawn(txn, "Cell", values, 1 + COLUMNS, 1, &world->now.cells[key]));
    world->is_unseen[key] = true;
}

/* The last cell never dies, so that a system can fail at it. */
static void meddle(const fixture *test, model *world) {
    pawl_txn *txn = begin(test);
    const uint32_t first = dice_below(&world->random, CELLS - 40);
    for (uint32_t key = first, end = first + dice_below(&world->random, 40); key < end; key++) {
        if (world->now.cells[key].id == 0) {
            spawn_cell(world, txn, key);
        } else if (dice_one_in(&world->random, 2)) {
            assert_ok(pawl_txn_destroy(txn, world->now.cells[key]));
            world->now.cells[key].id = 0;
        } else {
            assert_ok(raise_cell(txn, &world->now, key));
            note_raised(world, key);
        }
    }
    commit(txn);
}

/* An old snapshot sees only the Versioned columns as they were. */
static void assert_sees(pawl_txn *txn, const state *expected, bool is_old) {
    uint32_t living = 0;
    for (uint32_t key = 0; key < CELLS; key++) {
        living += expected->cells[key].id != 0;
    }
    pawl_cursor *cursor =
        open_cursor(txn, (pawl_query){.reads = is_old ? "Key, Plain, Wide" : "Key, " ALL_COLUMNS});
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL; living -= run->count) {
        const int64_t *keys = pawl_run_column(run, "Key", sizeof *keys);
        for (uint32_t column = 0; column < COLUMNS; column += is_old ? COLUMNS - 1 : 1) {
            const size_t size = widths[column] * sizeof *keys;
            const int64_t *values = pawl_run_column(run, names[column], size);
            for (uint32_t i = 0; i < run->count; i++) {
                assert_int_equal(run->entities[i].id, expected->cells[keys[i]].id);
                assert_int_equal(values[i * widths[column]], expected->values[column][keys[i]]);
            }
            int64_t by_id[WIDE_WORDS];
            assert_ok(pawl_txn_read(txn, run->entities[0], names[column], by_id, size));
            assert_memory_equal(by_id, values, size);
        }
    }
    assert_ok(pawl_cursor_close(cursor));
    assert_int_equal(living, 0);
}

static void assert_current(const fixture *test, const model *world) {
    pawl_txn *txn = begin(test);
    assert_sees(txn, &world->now, false);
    roll_back(txn);
}

static void ignore_failure(void *user, const pawl_failure *failure) {
    (void)user;
    (void)failure;
}

static void start_systems(fixture *test, model *world) {
    start_runtime(test, (pawl_runtime_options){.workers = 1 + dice_below(&world->random, 3),
                                               .on_failure = ignore_failure});
    const pawl_query all = {.reads = "Key", .writes = ALL_COLUMNS};
    add_system(test, (pawl_system){"scan", world, .each = scan, .query = &all, .dag = "a"});
    add_system(test, (pawl_system){"spread", world, .each = spread, .query = &all, .dag = "b",
                                   .parallel = true});
    add_system(test, (pawl_system){"pick", world, pick, .reads = "Key", .writes = ALL_COLUMNS,
                                   .dag = "c"});
    add_system(test, (pawl_system){"watch", world, .each = watch, .changed = "Plain", .dag = "d",
                                   .query = &(pawl_query){.reads = "Key, Plain"}});
    memset(world->is_unseen, true, sizeof world->is_unseen);
}

static void run_tick(const fixture *test, model *world) {
    static const char *const writers[WRITERS] = {"scan", "spread", "pick"};
    plan_tick(world);
    memset(world->was_seen, false, sizeof world->was_seen);
    step(test, 1, 1);
    for (uint32_t i = 0; i < WRITERS; i++) {
        assert_int_equal(row_of(test, writers[i]).status,
                         world->errands[i].fails ? PAWL_ABORTED : PAWL_OK);
    }
    for (uint32_t key = 0; key < CELLS; key++) {
        assert_int_equal(world->was_seen[key],
                         world->is_unseen[key] && world->now.cells[key].id != 0);
    }
    memset(world->is_unseen, false, sizeof world->is_unseen);
}

static void live(fixture *test) {
    model *world = test->shared;
    pawl_txn *readers[READERS] = {NULL};
    state *pasts = calloc(READERS, sizeof *pasts);
    assert_current(test, world);
    start_systems(test, world);
    for (uint32_t tick = 0; tick < WORKLOAD(24, 4); tick++) {
        run_tick(test, world);
        if (dice_one_in(&world->random, 2)) {
            meddle(test, world);
        }
        assert_current(test, world);
        const uint32_t number = dice_below(&world->random, READERS);
        if (readers[number] != NULL) {
            assert_sees(readers[number], &pasts[number], true);
            roll_back(readers[number]);
        }
        readers[number] = dice_one_in(&world->random, 3) ? begin(test) : NULL;
        pasts[number] = world->now;
    }
    for (uint32_t i = 0; i < READERS; i++) {
        if (readers[i] != NULL) {
            roll_back(readers[i]);
        }
    }
    free(pasts);
    assert_ok(pawl_db_flush(test->db));
}

static model *found_world(fixture *test) {
    model *world = share_memory(test, sizeof *world);
    world->random = test->random;
    test->options.components = components;
    test->options.component_count = PAWL_COUNT(components);
    test->options.archetypes = archetypes;
    test->options.archetype_count = PAWL_COUNT(archetypes);
    open_for_slicing(test);
    pawl_txn *txn = begin(test);
    for (uint32_t key = 0; key < CELLS; key++) {
        spawn_cell(world, txn, key);
    }
    commit(txn);
    return world;
}

static void follow_the_model(fixture *test) {
    const model *world = found_world(test);
    for (int round = 0; round < 2; round++) {
        name_variant(test, "round %d", round);
        live(test);
        crash_after(test, live);
        open_db(test);
        assert_current(test, world);
    }
    reopen_db(test);
    assert_current(test, world);
}

static void runs_are_whole_or_undone(fixture *test) {
    follow_the_model(test);
}

static void runs_are_whole_or_undone_under_a_page_budget(fixture *test) {
    test->options.page_budget_bytes = 256 << 10;
    follow_the_model(test);
}

static pawl_status raise_first_row(pawl_context *context, pawl_run *run) {
    (void)context;
    ++*(int64_t *)pawl_run_column_mut(run, "Plain", sizeof(int64_t));
    return PAWL_OK;
}

static void an_old_snapshot_retains_no_page_for_each_small_change(fixture *test) {
    enum { TICKS = 200 };
    const model *world = found_world(test);
    add_system(test, (pawl_system){"raise", .each = raise_first_row,
                                   .query = &(pawl_query){.writes = "Plain"}});
    pawl_txn *reader = begin(test);
    step(test, TICKS, 1);
    assert_in_range(stats_of(test).version_bytes, 1, sizeof(int64_t) * CELLS * TICKS / 10);
    assert_sees(reader, &world->now, true);
    roll_back(reader);
    assert_int_equal(stored_amount(test, world->now.cells[0], "Plain"), TICKS);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(runs_are_whole_or_undone),
        TEST_UNOPENED(an_old_snapshot_retains_no_page_for_each_small_change),
        TEST_UNOPENED(runs_are_whole_or_undone_under_a_page_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
