/* Random operations and queries by interleaved transactions, against a naive model.
 *
 * The model keeps the latest state as an array of rows, and each transaction a full copy of it. A
 * row has the same place in all of them. Every value written has a new stamp, so a changed value is
 * one whose stamp differs.
 *
 * The transactions have snapshot isolation, whose conflicts the model can predict.
 * test_serializable.c has the default. */
#include "support/crash.h"
#include "support/sample.h"

#include "recovery/open/testing.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ROWS = 2600, SESSIONS = 4, ROUNDS = 6, PAGED_ROUNDS = 2 };

/* What a transaction has done to a row. A stamp of 0 means "never". */
typedef struct footprint {
    bool spawned, destroyed, guarded;
    bool staged[SAMPLE_PARTS];
    bool toggled[SAMPLE_PARTS];
    uint64_t first_read[SAMPLE_PARTS]; /* of the live value: by id, in a column or by a filter */
} footprint;

typedef struct session {
    pawl_txn *txn;
    pawl_txn_options options;
    bool has_lost;        /* a read was a conflict, and the session is abandoned after this step */
    uint64_t snapshot;    /* commits before it began */
    uint64_t first_stamp; /* no value written since it began has a lower one */
    sample_row rows[MAX_ROWS];
    footprint marks[MAX_ROWS];
} session;

typedef struct model {
    sample_schema schema;
    pawl_storage storage[SAMPLE_PARTS];
    bool indexed;
    uint32_t steps;
    dice random;
    uint64_t stamps, commits;
    uint64_t outcomes[PAWL_DUPLICATE + 1];
    uint64_t rows_matched, rows_moved, pages_dropped;
    uint32_t row_count;
    sample_row rows[MAX_ROWS]; /* a destroyed row keeps its values, for older snapshots */
    uint64_t changed_at[MAX_ROWS][SAMPLE_PARTS];
    uint64_t written_at[MAX_ROWS][SAMPLE_PARTS]; /* the stamp counter at the last live write */
    session sessions[SESSIONS];
} model;

static bool writes_in_place(const model *world, const session *user, uint32_t part) {
    return world->storage[part] == PAWL_TRANSIENT || (world->storage[part] == PAWL_SINGLE_VERSION &&
                                                      user->options.discipline == PAWL_TICK_FENCE);
}

static bool reads_live(const model *world, const session *user, uint32_t place, uint32_t part) {
    const footprint *marks = &user->marks[place];
    return world->storage[part] != PAWL_VERSIONED && !marks->spawned && !marks->staged[part];
}

static sample_row view_of(const model *world, const session *user, uint32_t place) {
    sample_row row = user->rows[place];
    for (uint32_t part = 0; part < row.part_count; part++) {
        if (reads_live(world, user, place, part)) {
            row.values[part] = world->rows[place].values[part];
        }
    }
    return row;
}

static void note_read(const model *world, session *user, uint32_t place, uint32_t part) {
    uint64_t *first_read = &user->marks[place].first_read[part];
    if (*first_read == 0 && reads_live(world, user, place, part) &&
        !writes_in_place(world, user, part)) {
        *first_read = world->rows[place].values[part].stamp + 1;
    }
}

/* A read may be refused, so as not to show half of a commit of Commit-only values. */
static bool loses(const model *world, session *user, pawl_status status) {
    if (status != PAWL_CONFLICT) {
        return false;
    }
    assert_true(world->storage[0] == PAWL_COMMIT_ONLY || world->storage[2] == PAWL_COMMIT_ONLY);
    assert_true(world->commits > user->snapshot);
    user->has_lost = true;
    return true;
}

/* Asserts the status of a call that reads, and tells whether it succeeded. */
static bool succeeds(const model *world, session *user, pawl_status expected, pawl_status status) {
    if (!loses(world, user, status)) {
        assert_status(expected, status);
    }
    return status == PAWL_OK;
}

static void check_value(const model *world, session *user, uint32_t place, uint32_t part,
                        const Sample *value) {
    const sample_row row = view_of(world, user, place);
    assert_int_equal(value->stamp, row.values[part].stamp);
    assert_memory_equal(value, &row.values[part], sizeof *value);
    note_read(world, user, place, part);
}

static void note_write(model *world, session *user, uint32_t place, uint32_t part, Sample value) {
    if (writes_in_place(world, user, part) && !user->marks[place].spawned) {
        world->rows[place].values[part] = value;
        world->written_at[place][part] = ++world->stamps;
    } else {
        user->rows[place].values[part] = value;
        user->marks[place].staged[part] = true;
    }
}

/* Half of the choices fall on a few rows, so that transactions collide. */
static uint32_t random_place(model *world) {
    const uint32_t span = dice_one_in(&world->random, 2) ? 12 : world->row_count;
    return dice_below(&world->random, span < world->row_count ? span : world->row_count);
}

static Sample next_sample(model *world) {
    Sample sample = random_sample(&world->random, ++world->stamps);
    if (dice_one_in(&world->random, 150)) {
        sample.serial = world->rows[random_place(world)].values[SAMPLE_UNIQUE_PART].serial;
    }
    return sample;
}

static void open_session(const fixture *test, session *user, bool read_only) {
    model *world = test->shared;
    user->options = (pawl_txn_options){
        PAWL_DEFERRED, dice_one_in(&world->random, 2) ? PAWL_COMMIT : PAWL_TICK_FENCE, read_only,
        PAWL_SNAPSHOT_ISOLATION};
    user->txn = begin_with(test, user->options);
    user->snapshot = world->commits;
    user->first_stamp = world->stamps + 1;
    memcpy(user->rows, world->rows, world->row_count * sizeof *user->rows);
    memset(user->marks, 0, world->row_count * sizeof *user->marks);
}

static void spawn_row(model *world, session *user, uint32_t part_count) {
    if (world->row_count == MAX_ROWS) {
        return;
    }
    const uint32_t place = world->row_count++;
    sample_row row = {.part_count = part_count};
    pawl_initial values[SAMPLE_PARTS];
    size_t count = 0;
    for (uint32_t part = 0; part < part_count; part++) {
        row.enabled[part] = !dice_one_in(&world->random, 6);
        if (row.enabled[part]) {
            row.values[part] = random_sample(&world->random, ++world->stamps);
            values[count++] = (pawl_initial){sample_parts[part], &row.values[part], sizeof(Sample)};
        }
    }
    assert_ok(pawl_txn_spawn(user->txn, sample_archetypes[part_count - 1], values, count, 1,
                             &row.entity));
    world->rows[place] = (sample_row){.entity = row.entity};
    for (size_t i = 0; i < SESSIONS; i++) {
        world->sessions[i].rows[place] = world->rows[place];
        world->sessions[i].marks[place] = (footprint){0};
    }
    user->rows[place] = row;
    user->marks[place].spawned = true;
}

static pawl_status expected_access(const sample_row *row, uint32_t part) {
    return row->part_count == 0      ? PAWL_NOT_FOUND
           : part >= row->part_count ? PAWL_INVALID
           : row->enabled[part]      ? PAWL_OK
                                     : PAWL_DISABLED;
}

/* Asking a missing entity for a part that its archetype lacked could get either refusal. */
static uint32_t random_part(model *world, const sample_row *row) {
    return row->part_count == 0 ? 0 : dice_below(&world->random, SAMPLE_PARTS);
}

static void read_by_id(model *world, session *user) {
    const uint32_t place = random_place(world);
    const sample_row *row = &user->rows[place];
    const uint32_t part = random_part(world, row);
    const pawl_status expected = expected_access(row, part);
    Sample value;
    if (succeeds(world, user, expected,
                 pawl_txn_read(user->txn, row->entity, sample_parts[part], &value, sizeof value))) {
        check_value(world, user, place, part, &value);
    }
}

static void change_something(model *world, session *user) {
    const uint32_t place = random_place(world);
    sample_row *row = &user->rows[place];
    footprint *marks = &user->marks[place];
    const uint32_t part = random_part(world, row);
    const pawl_status exists = row->part_count > 0 ? PAWL_OK : PAWL_NOT_FOUND;
    const uint32_t choice = dice_below(&world->random, 20);
    if (choice < 12) {
        const Sample value = next_sample(world);
        const pawl_status expected = expected_access(row, part);
        if (succeeds(
                world, user, expected,
                pawl_txn_write(user->txn, row->entity, sample_parts[part], &value, sizeof value))) {
            note_write(world, user, place, part, value);
        }
    } else if (choice < 15) {
        /* A second toggle would undo the first, and whether that is a change is not specified. */
        if (part < row->part_count && !marks->toggled[part]) {
            assert_ok((row->enabled[part] ? pawl_txn_disable : pawl_txn_enable)(
                user->txn, row->entity, sample_parts[part]));
            row->enabled[part] = !row->enabled[part];
            marks->toggled[part] = true;
        }
    } else if (choice < 17) {
        spawn_row(world, user, 1 + dice_below(&world->random, SAMPLE_PARTS));
    } else if (choice < 18) {
        marks->guarded |= succeeds(world, user, exists, pawl_txn_guard(user->txn, row->entity));
    } else if ((place >= 12 || dice_one_in(&world->random, 8)) &&
               succeeds(world, user, exists, pawl_txn_destroy(user->txn, row->entity))) {
        marks->destroyed = true;
        row->part_count = 0;
    }
}

static bool changes_part(const footprint *marks, uint32_t part) {
    return marks->staged[part] || marks->toggled[part] || marks->spawned || marks->destroyed;
}

static bool changes_anything(const model *world, const session *user) {
    for (uint32_t place = 0; place < world->row_count; place++) {
        const footprint *marks = &user->marks[place];
        for (uint32_t part = 0; part < SAMPLE_PARTS; part++) {
            if (changes_part(marks, part) && !(marks->spawned && marks->destroyed)) {
                return true;
            }
        }
    }
    return false;
}

typedef enum verdict { CLEAR, EITHER, CONFLICTS } verdict;

/* EITHER is for what the contract leaves open: there the model follows the engine. */
static verdict judge_part(const model *world, const session *user, uint32_t place, uint32_t part) {
    const footprint *marks = &user->marks[place];
    if (marks->spawned) {
        return CLEAR;
    }
    const bool committed = world->changed_at[place][part] > user->snapshot;
    if (committed && (changes_part(marks, part) || marks->guarded)) {
        return CONFLICTS;
    }
    const uint64_t live = world->rows[place].values[part].stamp + 1;
    if (marks->first_read[part] != 0 && marks->first_read[part] != live) {
        return CONFLICTS;
    }
    const bool moved = committed || world->written_at[place][part] >= user->first_stamp;
    const bool involved = changes_part(marks, part) || marks->guarded || marks->first_read[part];
    return moved && involved && world->storage[part] != PAWL_TRANSIENT ? EITHER : CLEAR;
}

static verdict judge_conflicts(const model *world, const session *user) {
    verdict worst = CLEAR;
    for (uint32_t place = 0; place < world->row_count; place++) {
        for (uint32_t part = 0; part < SAMPLE_PARTS; part++) {
            const verdict found = judge_part(world, user, place, part);
            worst = found > worst ? found : worst;
        }
    }
    return worst == CONFLICTS && !changes_anything(world, user) ? EITHER : worst;
}

/* The row as it would be after the commit. */
static sample_row merge_row(const model *world, const session *user, uint32_t place) {
    const footprint *marks = &user->marks[place];
    const sample_row *own = &user->rows[place];
    sample_row row = marks->spawned ? *own : world->rows[place];
    row.part_count = marks->destroyed ? 0 : row.part_count;
    for (uint32_t part = 0; part < row.part_count; part++) {
        row.values[part] = marks->staged[part] ? own->values[part] : row.values[part];
        row.enabled[part] = marks->toggled[part] ? own->enabled[part] : row.enabled[part];
    }
    return row;
}

static int compare_serials(const void *left, const void *right) {
    return memcmp(left, right, sizeof(uint32_t));
}

static bool makes_a_duplicate(const model *world, const session *user) {
    static uint32_t serials[MAX_ROWS];
    size_t count = 0;
    for (uint32_t place = 0; world->indexed && place < world->row_count; place++) {
        const sample_row row = merge_row(world, user, place);
        if (row.part_count > 0 && row.enabled[SAMPLE_UNIQUE_PART]) {
            serials[count++] = row.values[SAMPLE_UNIQUE_PART].serial;
        }
    }
    qsort(serials, count, sizeof *serials, compare_serials);
    for (size_t i = 1; i < count; i++) {
        if (serials[i - 1] == serials[i]) {
            return true;
        }
    }
    return false;
}

static void commit_session(model *world, session *user) {
    const verdict conflicts = judge_conflicts(world, user);
    const bool duplicate = makes_a_duplicate(world, user);
    const pawl_status status = pawl_txn_commit(user->txn, NULL);
    user->txn = NULL;
    const bool excused =
        (status == PAWL_CONFLICT && conflicts != CLEAR) || (status == PAWL_DUPLICATE && duplicate);
    const pawl_status required = conflicts == CONFLICTS ? PAWL_CONFLICT
                                 : duplicate            ? PAWL_DUPLICATE
                                                        : PAWL_OK;
    assert_status(excused ? status : required, status);
    world->outcomes[status]++;
    if (status != PAWL_OK) {
        return;
    }
    world->commits++;
    for (uint32_t place = 0; place < world->row_count; place++) {
        world->rows[place] = merge_row(world, user, place);
        for (uint32_t part = 0; part < SAMPLE_PARTS; part++) {
            if (changes_part(&user->marks[place], part)) {
                world->changed_at[place][part] = world->commits;
            }
        }
    }
}

static void abandon_session(session *user) {
    roll_back(user->txn);
    user->has_lost = false;
    user->txn = NULL;
}

/* One pass of a cursor, and what the model expects of it. */
typedef struct visit {
    sample_query query;
    uint32_t rows_at_open;
    uint32_t visited_count;
    bool disturbed;
    bool owed[MAX_ROWS]; /* has matched from the start, and was not handed out yet */
    bool visited[MAX_ROWS];
    sample_row at_open[MAX_ROWS];
    const sample_row *previous;
} visit;

#define assert_of_query(pass, condition) \
    ((condition) ? (void)0 : (print_sample_query(&(pass)->query), assert_true(condition)))

static uint32_t location_of(const visit *pass, pawl_entity entity) {
    static uint32_t place;
    for (uint32_t tried = 0; tried < pass->rows_at_open; tried++) {
        place = (place + 1) % pass->rows_at_open;
        if (pass->at_open[place].entity.id == entity.id) {
            return place;
        }
    }
    print_sample_query(&pass->query);
    fail_msg("the cursor handed out an entity that did not exist when it was opened");
    return 0;
}

static void check_run(model *world, session *user, visit *pass, pawl_run *run) {
    const sample_query *query = &pass->query;
    assert_in_range(run->count, 1, PAWL_MAX_RUN_ROWS);
    const bool writes = dice_one_in(&world->random, 2);
    for (uint32_t i = 0; i < run->count; i++) {
        const uint32_t place = location_of(pass, run->entities[i]);
        const sample_row row = view_of(world, user, place);
        assert_of_query(pass, sample_matches(query, &row) && !pass->visited[place]);
        assert_string_equal(run->archetype, sample_archetypes[row.part_count - 1]);
        if (query->query.order_by != NULL && !pass->disturbed && pass->previous != NULL) {
            assert_of_query(pass, compare_sample_rows(query, pass->previous, &row) < 0);
        }
        pass->previous = &pass->at_open[place];
        pass->visited[place] = true;
        pass->owed[place] = false;
        pass->visited_count++;
        for (size_t k = 0; k < query->query.filter_count; k++) {
            note_read(world, user, place, query->filtered[k].part);
        }
        if (query->query.order_by != NULL) {
            note_read(world, user, place, query->order.part);
        }
        for (uint32_t part = 0; part < SAMPLE_PARTS; part++) {
            const sample_role role = query->roles[part];
            if (role == ROLE_READS || role == ROLE_WRITES || role == ROLE_DISABLED) {
                const Sample *column = pawl_run_column(run, sample_parts[part], sizeof(Sample));
                assert_non_null(column);
                check_value(world, user, place, part, &column[i]);
            }
            if (role == ROLE_WRITES && writes && dice_one_in(&world->random, 1 + run->count / 4)) {
                Sample *column = pawl_run_column_mut(run, sample_parts[part], sizeof(Sample));
                column[i] = next_sample(world);
                note_write(world, user, place, part, column[i]);
            }
        }
    }
}

static void disturb(model *world, session *user, visit *pass) {
    session *other = &world->sessions[1 + dice_below(&world->random, SESSIONS - 1)];
    pass->disturbed = true;
    if (other->txn == NULL || other->has_lost) {
        return;
    }
    if (other != user && dice_one_in(&world->random, 3)) {
        commit_session(world, other);
    } else {
        change_something(world, other);
    }
    for (uint32_t place = 0; place < pass->rows_at_open; place++) {
        const sample_row row = view_of(world, user, place);
        pass->owed[place] = pass->owed[place] && sample_matches(&pass->query, &row);
    }
}

static void run_query(model *world, session *user) {
    static visit pass;
    const bool writes = !user->options.read_only && dice_one_in(&world->random, 3);
    const bool restless = !writes && dice_one_in(&world->random, 3);
    random_sample_query(&world->random, writes, &pass.query);
    const pawl_query *query = &pass.query.query;
    pass.rows_at_open = world->row_count;
    pass.visited_count = 0;
    pass.disturbed = false;
    pass.previous = NULL;
    uint64_t matches = 0;
    for (uint32_t place = 0; place < pass.rows_at_open; place++) {
        pass.at_open[place] = view_of(world, user, place);
        pass.owed[place] = sample_matches(&pass.query, &pass.at_open[place]);
        pass.visited[place] = false;
        matches += pass.owed[place];
    }
    const uint64_t limit = query->limit > 0 ? query->limit : UINT64_MAX;
    uint64_t count = 0;
    if (!succeeds(world, user, PAWL_OK, pawl_query_count(user->txn, query, &count))) {
        return;
    }
    assert_of_query(&pass, count == (matches < limit ? matches : limit));

    pawl_cursor *cursor = NULL;
    if (!succeeds(world, user, PAWL_OK, pawl_cursor_open(user->txn, query, &cursor))) {
        return;
    }
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        check_run(world, user, &pass, run);
        for (uint32_t left = restless && pass.visited_count < 40 ? 4 : 0; left > 0; left--) {
            disturb(world, user, &pass);
        }
    }
    if (!succeeds(world, user, PAWL_OK, pawl_cursor_close(cursor))) {
        return;
    }
    assert_of_query(&pass, pass.visited_count <= limit);
    for (uint32_t place = 0; place < pass.rows_at_open; place++) {
        if (pass.owed[place]) {
            assert_of_query(&pass, pass.visited_count == limit);
            assert_of_query(&pass, query->order_by == NULL || pass.disturbed ||
                                       compare_sample_rows(&pass.query, pass.previous,
                                                           &pass.at_open[place]) < 0);
        }
    }
    world->rows_matched += matches;
}

static void find_by_key(model *world, session *user) {
    sample_query lookup;
    random_sample_lookup(&world->random, &lookup);
    uint64_t lowest = UINT64_MAX;
    for (uint32_t place = 0; place < world->row_count; place++) {
        const sample_row row = view_of(world, user, place);
        if (row.entity.id < lowest && sample_matches(&lookup, &row)) {
            lowest = row.entity.id;
        }
    }
    pawl_entity found = {0};
    const pawl_filter *key = &lookup.filters[0];
    if (succeeds(world, user, lowest == UINT64_MAX ? PAWL_NOT_FOUND : PAWL_OK,
                 pawl_txn_find(user->txn, key->field, key->value, &found))) {
        assert_int_equal(found.id, lowest);
    }
}

/* Session 0 is a long reader. */
static void take_step(const fixture *test) {
    model *world = test->shared;
    session *user = &world->sessions[dice_below(&world->random, SESSIONS)];
    const bool reader = user == world->sessions;
    if (user->txn == NULL) {
        open_session(test, user, reader);
    }
    const uint32_t choice = dice_below(&world->random, reader ? 41 : 100);
    if (choice < 20) {
        read_by_id(world, user);
    } else if (choice < 34) {
        run_query(world, user);
    } else if (choice < 39 && world->indexed) {
        find_by_key(world, user);
    } else if (choice < 40) {
        assert_ok(pawl_db_fence(test->db, 1));
    } else if (choice < 43) {
        abandon_session(user);
    } else if (choice < 60) {
        commit_session(world, user);
    } else {
        change_something(world, user);
    }
    for (size_t i = 0; i < SESSIONS; i++) {
        if (world->sessions[i].has_lost) {
            abandon_session(&world->sessions[i]);
        }
    }
}

static void play_round(fixture *test) {
    model *world = test->shared;
    db_tolerate_holes(test->db, 0);
    for (uint32_t i = 0; i < world->steps; i++) {
        take_step(test);
    }
    for (size_t i = 0; i < SESSIONS; i++) {
        abandon_session(&world->sessions[i]);
    }
    fence_durably(test);
    world->rows_moved += stats_of(test).rows_moved;
    world->pages_dropped += stats_of(test).pages_dropped;
}

/* Drops the rows of destroyed entities, and what a restart forgets. */
static void restart_model(model *world) {
    uint32_t kept = 0;
    for (uint32_t place = 0; place < world->row_count; place++) {
        sample_row row = world->rows[place];
        for (uint32_t part = 0; part < SAMPLE_PARTS; part++) {
            if (world->storage[part] == PAWL_TRANSIENT) {
                row.values[part] = (Sample){0};
            }
        }
        if (row.part_count > 0) {
            world->rows[kept++] = row;
        }
    }
    world->row_count = kept;
}

static void check_every_row(const fixture *test) {
    model *world = test->shared;
    assert_int_equal(stats_of(test).entities, world->row_count);
    pawl_txn *txn = begin(test);
    for (uint32_t place = 0; place < world->row_count; place++) {
        const sample_row *row = &world->rows[place];
        for (uint32_t part = 0; part < row->part_count; part++) {
            Sample value;
            const char *name = sample_parts[part];
            assert_status(expected_access(row, part),
                          pawl_txn_read(txn, row->entity, name, &value, sizeof value));
            assert_ok(pawl_txn_enable(txn, row->entity, name));
            assert_ok(pawl_txn_read(txn, row->entity, name, &value, sizeof value));
            assert_memory_equal(&value, &row->values[part], sizeof value);
        }
    }
    roll_back(txn);
}

static void play_world(fixture *test, uint32_t population, uint32_t steps) {
    model *world = test->shared;
    world->steps = steps;
    world->row_count = 0;
    describe_samples(&world->schema, world->storage, world->indexed, &test->options);
    test->options.page_budget_bytes = 0;
    test->options.move_budget_bytes = UINT32_MAX;
    open_db(test);
    session *founder = &world->sessions[1];
    open_session(test, founder, false);
    for (uint32_t i = 0; i < population; i++) {
        spawn_row(world, founder, i % 8 < SAMPLE_PARTS ? 1 + i % 8 : SAMPLE_PARTS);
    }
    commit_session(world, founder);
    for (int round = 0; round < ROUNDS; round++) {
        name_variant(test, "storage %d and %d, indexed %d, %u rows, round %d", world->storage[0],
                     world->storage[2], world->indexed, population, round);
        if (round == ROUNDS - PAGED_ROUNDS) {
            test->options.page_budget_bytes = 1;
            reopen_db(test);
        }
        if (round % 2 == 0) {
            play_round(test);
        } else {
            crash_after(test, play_round);
        }
        reopen_db(test);
        restart_model(world);
        check_every_row(test);
    }
    erase_db(test);
}

static void agree_with_the_model(fixture *test, pawl_storage storage) {
    model *world = share_memory(test, sizeof *world);
    world->random.state = dice_roll(&test->random) + storage;
    world->storage[0] = storage;
    for (int variant = 0; variant < 3; variant++) {
        world->storage[2] = dice_below(&world->random, PAWL_COMMIT_ONLY + 1);
        world->indexed = variant > 0;
        /* The large world has more rows of one archetype than a run holds. */
        play_world(test, variant < 2 ? 70 : WORKLOAD(1500, 15),
                   WORKLOAD(variant < 2 ? 1500 : 150, 6));
    }
    assert_true(world->outcomes[PAWL_OK] > 100);
    assert_true(world->outcomes[PAWL_CONFLICT] > WORKLOAD(10, 10));
    assert_true(world->rows_moved > 0 && world->pages_dropped > 0);
    assert_true(world->rows_matched > WORKLOAD(10000, 10));
}

static void versioned_data_agrees_with_the_model(fixture *test) {
    agree_with_the_model(test, PAWL_VERSIONED);
}

static void single_version_data_agrees_with_the_model(fixture *test) {
    agree_with_the_model(test, PAWL_SINGLE_VERSION);
}

static void commit_only_data_agrees_with_the_model(fixture *test) {
    agree_with_the_model(test, PAWL_COMMIT_ONLY);
}

static void transient_data_agrees_with_the_model(fixture *test) {
    agree_with_the_model(test, PAWL_TRANSIENT);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(versioned_data_agrees_with_the_model),
        TEST_UNOPENED(single_version_data_agrees_with_the_model),
        TEST_UNOPENED(commit_only_data_agrees_with_the_model),
        TEST_UNOPENED(transient_data_agrees_with_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
