/* Runs round gaps, and accessors, against plain arrays. */
#include "support/fixture.h"

#include "os/base/vector.h"

#include <string.h>

enum { ROWS = 2600, ROUNDS = 24 };

typedef struct Value {
    int32_t parts[3];
} Value;

typedef struct Mark {
    uint8_t level;
} Mark;

typedef struct model {
    Value values[ROWS];
    bool is_alive[ROWS];
    bool is_marked[ROWS];
    bool has_value[ROWS];
} model;

typedef struct world {
    fixture *test;
    pawl_storage storage;
    pawl_entity entities[ROWS];
    model now;
    model committed;
    bool fails;
    _Atomic uint32_t runs;
} world;

static world the_world;

static size_t number_of(const world *self, pawl_entity entity) {
    return (entity.id - self->entities[0].id) / (self->entities[1].id - self->entities[0].id);
}

static world *open_world(fixture *test, pawl_storage storage, uint32_t flags) {
    static const pawl_field mark_fields[] = {PAWL_FIELD(Mark, level)};
    static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Row", "Value, Mark")};
    static pawl_field fields[2];
    static pawl_component components[2];
    static const Mark marks[ROWS];
    world *self = &the_world;
    fields[0] = (pawl_field){.name = "key", .type = PAWL_I32, .size = 4, .flags = flags};
    fields[1] = (pawl_field){.name = "rest", .type = PAWL_I32, .offset = 4, .size = 8};
    components[0] = (pawl_component)PAWL_COMPONENT(Value, storage, fields);
    components[1] = (pawl_component)PAWL_COMPONENT(Mark, PAWL_VERSIONED, mark_fields);
    erase_db(test);
    test->options = (pawl_options){PAWL_SCHEMA(components, archetypes)};
    open_db(test);
    memset(self, 0, sizeof *self);
    self->test = test;
    self->storage = storage;
    for (size_t i = 0; i < ROWS; i++) {
        self->now.values[i] = (Value){{(int32_t)dice_below(&test->random, 50), (int32_t)i, 0}};
        self->now.is_alive[i] = self->now.is_marked[i] = self->now.has_value[i] = true;
    }
    pawl_txn *txn = begin(test);
    const pawl_initial values[] = {PAWL_INITIAL(Value, self->now.values),
                                   PAWL_INITIAL(Mark, marks)};
    assert_ok(pawl_txn_spawn(txn, "Row", values, PAWL_COUNT(values), ROWS, self->entities));
    commit(txn);
    return self;
}

/* Gives the marks gaps of a random length and share, and destroys or disables a few rows. */
static void make_gaps(world *self) {
    dice *random = &self->test->random;
    const uint32_t length = 1 + dice_below(random, dice_one_in(random, 2) ? 2 : 300);
    const uint32_t share = dice_one_in(random, 4) ? 99 : dice_below(random, 100);
    pawl_txn *txn = begin(self->test);
    for (size_t i = 0, is_gap = 0; i < ROWS; i++) {
        is_gap = i % length == 0 ? dice_below(random, 100) < share : is_gap;
        if (!self->now.is_alive[i]) {
            continue;
        }
        self->now.is_marked[i] = !is_gap;
        assert_ok((is_gap ? pawl_txn_disable : pawl_txn_enable)(txn, self->entities[i], "Mark"));
        if (dice_one_in(random, 400)) {
            self->now.is_alive[i] = false;
            assert_ok(pawl_txn_destroy(txn, self->entities[i]));
        } else if (dice_one_in(random, 400)) {
            self->now.has_value[i] = false;
            assert_ok(pawl_txn_disable(txn, self->entities[i], "Value"));
        }
    }
    commit(txn);
    self->committed = self->now;
}

static bool is_there(const model *rows, size_t number) {
    return rows->is_alive[number] && rows->has_value[number];
}

static pawl_status compare_all(const world *self, pawl_txn *txn) {
    uint64_t expected = 0;
    uint64_t count = 0;
    for (size_t i = 0; i < ROWS; i++) {
        Value value;
        if (is_there(&self->now, i)) {
            PAWL_TRY(PAWL_READ(txn, self->entities[i], Value, &value));
            EXPECT(memcmp(&value, &self->now.values[i], sizeof value) == 0);
            expected += value.parts[0] < 20;
        }
    }
    PAWL_TRY(pawl_query_count(txn, &(pawl_query){PAWL_WHERE({"Value.key", PAWL_LT, pawl_int(20)})},
                              &count));
    EXPECT(count == expected);
    return PAWL_OK;
}

static void change(Value *value) {
    value->parts[0] = (value->parts[0] + 7) % 50;
    value->parts[2]++;
}

static pawl_status change_run(world *self, pawl_run *run) {
    Value *values = PAWL_COLUMN_MUT(run, Value);
    self->runs++;
    for (uint32_t i = 0; i < run->count; i++) {
        const size_t number = number_of(self, run->entities[i]);
        EXPECT(is_there(&self->now, number) && self->now.is_marked[number]);
        EXPECT(memcmp(&values[i], &self->now.values[number], sizeof(Value)) == 0);
        if (number % 3 != 0) {
            change(&values[i]);
            change(&self->now.values[number]);
        }
    }
    return PAWL_OK;
}

static const pawl_query marked = {.writes = "Value", .with = "Mark"};

/* While a run is in hand, it writes by id to rows that the column leaves alone. */
static pawl_status change_marked(pawl_txn *txn, void *user) {
    world *self = user;
    dice *random = &self->test->random;
    const bool meddles = dice_one_in(random, 2);
    size_t left = 0;
    pawl_cursor *cursor = NULL;
    for (size_t i = 0; i < ROWS; i++) {
        left += is_there(&self->now, i) && self->now.is_marked[i];
    }
    PAWL_TRY(pawl_cursor_open(txn, &marked, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL; left -= run->count) {
        PAWL_TRY(change_run(self, run));
        const size_t other = dice_below(random, ROWS / 3) * 3;
        if (meddles && is_there(&self->now, other)) {
            change(&self->now.values[other]);
            PAWL_TRY(PAWL_WRITE(txn, self->entities[other], Value, &self->now.values[other]));
        }
    }
    PAWL_TRY(pawl_cursor_close(cursor));
    EXPECT(left == 0);
    return compare_all(self, txn);
}

static pawl_status lend_one(world *self, pawl_accessor *values, size_t number, bool writes) {
    const Value *seen = NULL;
    Value *lent = NULL;
    const pawl_status expected = !self->now.is_alive[number]   ? PAWL_NOT_FOUND
                                 : self->now.has_value[number] ? PAWL_OK
                                                               : PAWL_DISABLED;
    EXPECT(PAWL_GET(values, self->entities[number], &seen) == expected);
    EXPECT(expected == PAWL_OK ? memcmp(seen, &self->now.values[number], sizeof *seen) == 0
                               : seen == NULL);
    if (writes) {
        EXPECT(PAWL_GET_MUT(values, self->entities[number], &lent) == expected);
    }
    if (lent != NULL) {
        change(lent);
        change(&self->now.values[number]);
    }
    return PAWL_OK;
}

static pawl_status lend_many(world *self, pawl_accessor *values) {
    static Value *lent[ROWS];
    static const Value *seen[ROWS];
    PAWL_TRY(PAWL_GET_MANY(values, self->entities, ROWS, seen));
    for (size_t i = 0; i < ROWS; i++) {
        EXPECT(is_there(&self->now, i) ? memcmp(seen[i], &self->now.values[i], sizeof(Value)) == 0
                                       : seen[i] == NULL);
    }
    PAWL_TRY(PAWL_GET_MANY_MUT(values, self->entities, ROWS, lent));
    for (size_t i = 0; i < ROWS; i++) {
        EXPECT((lent[i] != NULL) == is_there(&self->now, i));
        if (lent[i] != NULL) {
            change(lent[i]);
            change(&self->now.values[i]);
        }
    }
    return PAWL_OK;
}

static pawl_status lend_and_take_back(world *self, pawl_txn *txn, pawl_accessor *values) {
    static model before;
    pawl_savepoint savepoint;
    before = self->now;
    PAWL_TRY(pawl_txn_savepoint(txn, &savepoint));
    for (size_t i = 0; i < 50; i++) {
        PAWL_TRY(lend_one(self, values, dice_below(&self->test->random, ROWS), true));
    }
    PAWL_TRY(pawl_txn_rollback_to(txn, savepoint));
    self->now = self->storage != PAWL_TRANSIENT ? before : self->now;
    return pawl_txn_release(txn, savepoint);
}

static pawl_status lend_at_random(pawl_txn *txn, void *user) {
    world *self = user;
    dice *random = &self->test->random;
    pawl_accessor *values = NULL;
    PAWL_TRY(PAWL_ACCESSOR(txn, Value, &values));
    for (size_t i = 0; i < 1500; i++) {
        const size_t number = dice_below(random, ROWS);
        PAWL_TRY(lend_one(self, values, number, i > 400 && dice_one_in(random, 2)));
        const uint32_t rare = dice_below(random, 3000);
        if (rare == 0 && self->now.is_alive[number]) {
            PAWL_TRY(pawl_txn_destroy(txn, self->entities[number]));
            self->now.is_alive[number] = false;
        } else if (rare == 1) {
            PAWL_TRY(lend_and_take_back(self, txn, values));
        } else if (rare == 2) {
            PAWL_TRY(lend_many(self, values));
        } else if (rare == 3) {
            PAWL_TRY(change_marked(txn, self));
        }
    }
    return compare_all(self, txn);
}

static pawl_txn_body *system_body;

static pawl_status run_body(pawl_context *context) {
    world *self = context->user;
    PAWL_TRY(system_body(pawl_context_txn(context), self));
    return self->fails ? pawl_fail(PAWL_ABORTED, "as planned") : PAWL_OK;
}

static void assert_stored(world *self) {
    pawl_txn *txn = begin(self->test);
    assert_ok(compare_all(self, txn));
    roll_back(txn);
}

/* Some rounds run beside an old snapshot, so that rows have versions. */
static void play_rounds(world *self, pawl_txn_body *body, bool also_outside) {
    fixture *test = self->test;
    system_body = body;
    add_system(test, (pawl_system){.name = "work", .run = run_body, .user = self});
    for (size_t round = 0; round < WORKLOAD(ROUNDS, 4); round++) {
        (void)vector_choose((vector_level)(VECTOR_PORTABLE + round % 3));
        pawl_txn *old = dice_one_in(&test->random, 3)
                            ? begin_with(test, (pawl_txn_options){.read_only = true})
                            : NULL;
        make_gaps(self);
        if (also_outside && dice_one_in(&test->random, 3)) {
            assert_ok(pawl_txn_retry(test->db, &(pawl_txn_options){.durability = PAWL_DEFERRED}, 1,
                                     body, self, NULL));
        }
        self->committed = self->now;
        self->fails = self->storage != PAWL_TRANSIENT && dice_one_in(&test->random, 4);
        assert_status(self->fails ? PAWL_SYSTEM_FAILED : PAWL_OK,
                      pawl_runtime_step(test->runtime, 1));
        if (self->fails) {
            assert_error_mentions("as planned");
            self->now = self->committed;
        }
        assert_stored(self);
        roll_back(old);
    }
    if (self->storage != PAWL_TRANSIENT) {
        reopen_db(test);
        assert_stored(self);
    }
}

static void play_every_mode(fixture *test, pawl_txn_body *body) {
    for (pawl_storage storage = 0; storage < 4; storage++) {
        for (uint32_t flags = 0; flags <= PAWL_INDEXED; flags++) {
            const bool lends_in_place = body == lend_at_random && storage == PAWL_TRANSIENT;
            name_variant(test, "storage %d, flags %u", (int)storage, flags);
            if (!lends_in_place || flags == 0) {
                play_rounds(open_world(test, storage, flags), body, !lends_in_place);
            }
        }
    }
}

static void runs_round_gaps_read_and_write_what_arrays_would(fixture *test) {
    play_every_mode(test, change_marked);
}

static void accessors_read_and_write_what_arrays_would(fixture *test) {
    play_every_mode(test, lend_at_random);
}

static pawl_status change_each(pawl_context *context, pawl_run *run) {
    return change_run(context->user, run);
}

static void scattered_gaps_do_not_shorten_runs(fixture *test) {
    for (size_t is_parallel = 0; is_parallel < 2; is_parallel++) {
        world *self = open_world(test, PAWL_SINGLE_VERSION, 0);
        pawl_txn *txn = begin(test);
        for (size_t i = 0; i < ROWS; i += 5) {
            self->now.is_marked[i] = false;
            assert_ok(pawl_txn_disable(txn, self->entities[i], "Mark"));
        }
        commit(txn);
        add_system(test, (pawl_system){.name = "work",
                                       .each = change_each,
                                       .query = &marked,
                                       .user = self,
                                       .parallel = is_parallel});
        step(test, 1, 1);
        assert_int_equal(self->runs, is_parallel ? ROWS / 64 + 1 : ROWS / PAWL_MAX_RUN_ROWS + 1);
        assert_int_equal(self->now.values[1].parts[2], 1);
        assert_stored(self);
    }
}

static pawl_status change_both_ways(pawl_context *context, pawl_run *run) {
    Value *values = PAWL_COLUMN_MUT(run, Value);
    values[1].parts[2] = 1;
    return PAWL_WRITE(pawl_context_txn(context), run->entities[1], Value, &((Value){{0, 0, 2}}));
}

static void a_packed_value_that_is_also_written_by_id_is_a_conflict(fixture *test) {
    world *self = open_world(test, PAWL_SINGLE_VERSION, 0);
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < ROWS; i += 2) {
        assert_ok(pawl_txn_disable(txn, self->entities[i], "Mark"));
    }
    commit(txn);
    add_system(test, (pawl_system){.name = "work", .each = change_both_ways, .query = &marked});
    assert_status(PAWL_SYSTEM_FAILED, pawl_runtime_step(test->runtime, 1));
    assert_error_mentions("both in a run's column and by another call");
    assert_stored(self);
}

static void accessors_refuse_misuse(fixture *test) {
    world *self = open_world(test, PAWL_VERSIONED, 0);
    pawl_txn *txn = begin_with(test, (pawl_txn_options){.read_only = true});
    pawl_accessor *values = NULL;
    const Mark *mark = NULL;
    const Value *seen = NULL;
    Value *lent = NULL;
    assert_status(PAWL_INVALID, pawl_accessor_open(txn, "Nothing", sizeof(Value), &values));
    assert_status(PAWL_INVALID, pawl_accessor_open(txn, "Value", 1, &values));
    assert_ok(PAWL_ACCESSOR(txn, Value, &values));
    assert_status(PAWL_INVALID, PAWL_GET(values, self->entities[0], &mark));
    assert_status(PAWL_MISUSE, PAWL_GET_MUT(values, self->entities[0], &lent));
    assert_status(PAWL_NOT_FOUND, PAWL_GET(values, (pawl_entity){0}, &seen));
    roll_back(txn);
    txn = begin(test);
    assert_status(PAWL_MISUSE, PAWL_GET(values, self->entities[0], &seen));
    roll_back(txn);
}

static void what_an_accessor_read_is_validated(fixture *test) {
    world *self = open_world(test, PAWL_VERSIONED, 0);
    pawl_txn *txn = begin(test);
    pawl_accessor *values = NULL;
    assert_ok(PAWL_ACCESSOR(txn, Value, &values));
    assert_ok(lend_one(self, values, 0, false));
    assert_ok(lend_one(self, values, 1, true));
    pawl_txn *other = begin(test);
    assert_ok(PAWL_WRITE(other, self->entities[0], Value, &((Value){{-1}})));
    commit(other);
    assert_status(PAWL_CONFLICT, pawl_txn_commit(txn, NULL));
}

/* Whether a write is staged or drafted depends on the writes before it, and must not show. */
static pawl_status write_after_reading(pawl_context *context) {
    world *self = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    pawl_accessor *values = NULL;
    PAWL_TRY(PAWL_ACCESSOR(txn, Value, &values));
    for (size_t i = 0; i < 400; i++) {
        const Value before = self->now.values[i / 2];
        const Value *seen = NULL;
        pawl_cursor *cursor = NULL;
        PAWL_TRY(pawl_cursor_open(txn, &(pawl_query){.reads = "Value"}, &cursor));
        const Value *column = PAWL_COLUMN(pawl_cursor_next(cursor), Value);
        PAWL_TRY(PAWL_GET(values, self->entities[i / 2], &seen));
        PAWL_TRY(lend_one(self, values, i / 2, true));
        EXPECT(seen->parts[2] == before.parts[2] && column[i / 2].parts[2] == before.parts[2]);
        PAWL_TRY(pawl_cursor_close(cursor));
    }
    return PAWL_OK;
}

static void what_was_lent_for_reading_shows_no_later_write(fixture *test) {
    world *self = open_world(test, PAWL_SINGLE_VERSION, 0);
    add_system(test, (pawl_system){.name = "work", .run = write_after_reading, .user = self});
    step(test, 2, 1);
    assert_stored(self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(what_was_lent_for_reading_shows_no_later_write),

        TEST_UNOPENED(runs_round_gaps_read_and_write_what_arrays_would),
        TEST_UNOPENED(accessors_read_and_write_what_arrays_would),
        TEST_UNOPENED(scattered_gaps_do_not_shorten_runs),
        TEST_UNOPENED(a_packed_value_that_is_also_written_by_id_is_a_conflict),
        TEST_UNOPENED(accessors_refuse_misuse),
        TEST_UNOPENED(what_an_accessor_read_is_validated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
