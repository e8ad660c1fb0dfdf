/* Random spatial queries agree with a list of points, through everything that can move one. */
#include "support/land.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BODIES = 4096, MAPS = 4, ROUNDS = WORKLOAD(120, 10), SEARCHERS = 4 };

typedef struct body {
    pawl_entity entity;
    pawl_entity map;
    const char *archetype;
    double at[3];
    bool is_alive;
    bool is_enabled;
} body;

/* A body's index is its Age.number, and is never used again. */
typedef struct model {
    body bodies[MAX_BODIES];
    size_t count;
} model;

typedef struct match {
    double distance;
    uint64_t id;
} match;

static land_form form;
static pawl_entity maps[MAPS]; /* the first is the null realm */
static model now;
static model then;

static double random_coordinate(dice *random, bool is_tame) {
    static const double wild[] = {NAN,    INFINITY, -INFINITY, -1,     MAP_SIDE + 1, 1e30,
                                  -1e300, 2e9,      -3e6,      1e-320, -0.0};
    if (!is_tame && dice_one_in(random, 12)) {
        return DICE_PICK(random, wild);
    }
    const double edge = dice_below(random, MAP_SIDE / MAP_CELL - 1) * MAP_CELL + MAP_CELL;
    const double near[] = {edge, edge - 1e-13, edge + 1e-13, edge - 1e-5, 0, MAP_SIDE};
    return dice_one_in(random, 3) ? DICE_PICK(random, near)
                                  : dice_below(random, (size_t)MAP_SIDE * 8) / 8.0;
}

/* Fills a Spot, and gives the body what it then holds. */
static void move_body(dice *random, bool is_tame, body *moved, uint8_t *spot) {
    for (size_t axis = 0; axis < form.axes; axis++) {
        const double wanted = random_coordinate(random, is_tame);
        const float narrow = fabs(wanted) == 1e300 ? -1e38F : (float)wanted;
        const int32_t whole = fabs(wanted) <= INT32_MAX ? (int32_t)wanted : INT32_MIN;
        if (form.type == PAWL_F64) {
            memcpy(spot + 8 * axis, &wanted, 8);
            moved->at[axis] = wanted;
        } else {
            memcpy(spot + 4 * axis, form.type == PAWL_F32 ? (const void *)&narrow : &whole, 4);
            moved->at[axis] = form.type == PAWL_F32 ? (double)narrow : (double)whole;
        }
    }
}

static pawl_query random_query(dice *random) {
    static const double radii[] = {0, 1, MAP_CELL, 25, 70, 1e7, 1e200, INFINITY};
    static const char *const archetypes[] = {NULL, NULL, "Monster", "Rock"};
    pawl_query query = {.area = (pawl_area)(PAWL_IN_REALM + dice_below(random, 3))};
    query.archetype = DICE_PICK(random, archetypes);
    query.realm = DICE_PICK(random, maps);
    query.radius = DICE_PICK(random, radii);
    query.nearest_first = dice_one_in(random, 3);
    query.limit = query.nearest_first ? dice_below(random, 12) : 0;
    for (size_t axis = 0; axis < 3; axis++) {
        const double center = random_coordinate(random, false);
        const double a = random_coordinate(random, false);
        const double b = random_coordinate(random, false);
        query.center[axis] = isfinite(center) ? center : 0;
        query.low[axis] = fmin(isnan(a) ? -INFINITY : a, b);
        query.high[axis] = fmax(isnan(a) ? INFINITY : a, b);
    }
    return query;
}

static bool is_match(const pawl_query *query, const body *live, double *distance) {
    bool holds = live->map.id == query->realm.id &&
                 (query->archetype == NULL || strcmp(query->archetype, live->archetype) == 0);
    double sum = 0;
    for (size_t axis = 0; axis < form.axes; axis++) {
        const double at = live->at[axis];
        holds &= query->area != PAWL_IN_BOX || (at >= query->low[axis] && at <= query->high[axis]);
        sum += (at - query->center[axis]) * (at - query->center[axis]);
    }
    *distance = query->nearest_first ? sum : 0;
    return holds && !isnan(*distance) &&
           (query->area != PAWL_IN_RADIUS || sum <= query->radius * query->radius);
}

static int compare_matches(const void *left, const void *right) {
    const match *a = left;
    const match *b = right;
    return a->distance != b->distance ? (a->distance > b->distance) * 2 - 1
                                      : (a->id > b->id) - (a->id < b->id);
}

static pawl_status expect_matches(pawl_txn *txn, const pawl_query *query, const match *expected,
                                  size_t count) {
    match found[MAX_BODIES];
    size_t found_count = 0;
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, query, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        for (uint32_t i = 0; i < run->count && found_count < MAX_BODIES; i++) {
            found[found_count++] = (match){0, run->entities[i].id};
        }
    }
    PAWL_TRY(pawl_cursor_close(cursor));
    qsort(found, query->nearest_first ? 0 : found_count, sizeof *found, compare_matches);
    EXPECT(found_count == count);
    for (size_t i = 0; i < count; i++) {
        EXPECT(found[i].id == expected[i].id);
    }
    uint64_t counted = 0;
    PAWL_TRY(pawl_query_count(txn, query, &counted));
    EXPECT(counted == count);
    return PAWL_OK;
}

/* Who lives follows `seen`, and so do the places if they are Versioned. */
static pawl_status search(pawl_txn *txn, const model *seen, dice *random, size_t queries) {
    const model *values = form.storage == PAWL_VERSIONED ? seen : &now;
    while (queries-- > 0) {
        pawl_query query = random_query(random);
        match expected[MAX_BODIES];
        size_t count = 0;
        for (size_t i = 0; i < seen->count; i++) {
            expected[count].id = seen->bodies[i].entity.id;
            count += seen->bodies[i].is_alive && seen->bodies[i].is_enabled &&
                     is_match(&query, &values->bodies[i], &expected[count].distance);
        }
        qsort(expected, count, sizeof *expected, compare_matches);
        count = query.limit > 0 && query.limit < count ? query.limit : count;
        PAWL_TRY(expect_matches(txn, &query, expected, count));
        query.no_index = true;
        PAWL_TRY(expect_matches(txn, &query, expected, count));
    }
    return PAWL_OK;
}

static void spawn_body(pawl_txn *txn, dice *random) {
    static const char *const archetypes[] = {"Monster", "Monster", "Monster", "Hero", "Rock"};
    uint8_t spot[24];
    assert_true(now.count < MAX_BODIES);
    body *born = &now.bodies[now.count];
    *born =
        (body){.archetype = DICE_PICK(random, archetypes), .is_alive = true, .is_enabled = true};
    born->map = strcmp(born->archetype, "Rock") == 0 ? maps[0] : DICE_PICK(random, maps);
    move_body(random, born->map.id != 0, born, spot);
    assert_ok(spawn_at(txn, born->archetype, born->map, spot, (int64_t)now.count++, &born->entity));
}

static void change_body(pawl_txn *txn, dice *random) {
    body *changed = &now.bodies[dice_below(random, now.count)];
    const uint32_t choice = dice_below(random, 8);
    uint8_t spot[24];
    if (!changed->is_alive) {
        spawn_body(txn, random);
    } else if (choice == 0 || !changed->is_enabled) {
        changed->is_enabled = !changed->is_enabled;
        assert_ok((changed->is_enabled ? pawl_txn_enable : pawl_txn_disable)(txn, changed->entity,
                                                                             "Spot"));
    } else if (choice < 4 && strcmp(changed->archetype, "Rock") != 0) {
        changed->map = DICE_PICK(random, maps);
        move_body(random, true, changed, spot);
        assert_ok(pawl_txn_teleport(txn, changed->entity, changed->map, spot, spot_bytes()));
    } else {
        /* The commit would refuse an entity that it finds entering outside the bounds. */
        move_body(random, true, changed, spot);
        assert_ok(pawl_txn_write(txn, changed->entity, "Spot", spot, spot_bytes()));
    }
}

static void move_run(pawl_run *run, uint64_t seed) {
    const Age *ages = PAWL_COLUMN(run, Age);
    uint8_t *spots = pawl_run_column_mut(run, "Spot", spot_bytes());
    for (uint32_t i = 0; i < run->count; i++) {
        dice random = {seed * MAX_BODIES + (uint64_t)ages[i].number};
        if (dice_one_in(&random, 4)) {
            move_body(&random, false, &now.bodies[ages[i].number], spots + i * spot_bytes());
        }
    }
}

static pawl_status wander(pawl_context *context, pawl_run *run) {
    for (uint32_t i = 0; i < run->count; i++) {
        EXPECT(now.bodies[PAWL_COLUMN(run, Age)[i].number].map.id == run->realm.id);
    }
    move_run(run, context->tick * 2 + (context->user != NULL));
    return PAWL_OK;
}

static pawl_status search_in_parallel(pawl_context *context) {
    return search(pawl_context_txn(context), &now,
                  &(dice){context->tick * SEARCHERS + context->chunk}, 1);
}

static void start_systems(fixture *test) {
    const pawl_query query = {.reads = "Age", .writes = "Spot"};
    start_runtime(test, (pawl_runtime_options){.workers = 3});
    add_system(test, (pawl_system){.name = "all", .each = wander, .query = &query, .divisor = 3});
    add_system(test, (pawl_system){.name = "some",
                                   .user = test,
                                   .each = wander,
                                   .query = &query,
                                   .parallel = true,
                                   .amortize = 2});
    add_system(test, (pawl_system){.name = "search",
                                   .run = search_in_parallel,
                                   .chunks = SEARCHERS,
                                   .reads = "Spot, Place"});
}

static void change_some(fixture *test) {
    dice *random = &test->random;
    pawl_txn *txn = dice_one_in(random, 2) ? begin(test) : begin_in_place(test);
    /* First, because a destroy drops what was staged, and old snapshots see the last value. */
    for (uint32_t left = dice_below(random, 8); left > 0; left--) {
        body *doomed = &now.bodies[dice_below(random, now.count)];
        assert_ok(doomed->is_alive ? pawl_txn_destroy(txn, doomed->entity) : PAWL_OK);
        doomed->is_alive = false;
    }
    if (dice_one_in(random, 4)) {
        pawl_query query = dice_one_in(random, 2) ? random_query(random) : (pawl_query){0};
        query.reads = "Age";
        query.writes = "Spot";
        pawl_cursor *cursor = open_cursor(txn, query);
        for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
            move_run(run, dice_roll(random));
        }
        assert_ok(pawl_cursor_close(cursor));
    }
    for (uint32_t left = dice_below(random, 30); left > 0; left--) {
        change_body(txn, random);
    }
    assert_ok(search(txn, &now, random, 2));
    commit(txn);
}

static void populate(fixture *test) {
    const double depth = form.axes == 3 ? MAP_SIDE : 0;
    maps[1] = add_map(
        test,
        (pawl_realm){.high = {MAP_SIDE, MAP_SIDE, depth}, .cell_size = MAP_CELL, .pinned = true});
    maps[2] = add_map(test, (pawl_realm){.low = {-33.3, -0.1, -depth},
                                         .high = {900, MAP_SIDE, depth},
                                         .cell_size = 1.7,
                                         .divisor = 2});
    maps[3] = add_map(test, (pawl_realm){.high = {MAP_SIDE, MAP_SIDE, depth}, .cell_size = 500});
    now.count = 0;
    pawl_txn *txn = begin(test);
    while (now.count < (form.axes == 2 && form.type == PAWL_F32 ? 2000 : 400)) {
        spawn_body(txn, &test->random);
    }
    commit(txn);
}

static void play(fixture *test, uint32_t rounds) {
    dice *random = &test->random;
    pawl_txn *old = NULL;
    populate(test);
    start_systems(test);
    for (uint32_t round = 0; round < rounds; round++) {
        name_variant(test, "type %d, %u axes, storage %d, round %u", form.type, form.axes,
                     form.storage, round);
        change_some(test);
        step(test, 1, 1000);
        /* Commit-only positions that are newer than the rest would show half of a commit. */
        const pawl_status status = old != NULL ? search(old, &then, random, 2) : PAWL_OK;
        assert_ok(status == PAWL_CONFLICT && form.storage == PAWL_COMMIT_ONLY ? PAWL_OK : status);
        if (dice_one_in(random, 4)) {
            const bool was_open = old != NULL;
            roll_back(old);
            old = was_open ? NULL : begin(test);
            then = now;
        }
        if (old == NULL && dice_one_in(random, 16)) {
            reopen_db(test);
            start_systems(test);
        }
    }
    roll_back(old);
    erase_db(test);
}

static void play_forms(fixture *test, pawl_storage storage) {
    static const pawl_type types[] = {PAWL_F32, PAWL_F64, PAWL_I32};
    for (uint32_t i = 0; i < 2 * PAWL_COUNT(types); i++) {
        form = (land_form){types[i / 2], 2 + i % 2, storage};
        test->options.page_budget_bytes = i % 3 == 1 ? 1 : 0;
        declare_land(test, form);
        open_for_slicing(test);
        play(test, i == 0 ? ROUNDS : ROUNDS / 3);
    }
}

static void single_version_positions_agree_with_the_model(fixture *test) {
    play_forms(test, PAWL_SINGLE_VERSION);
}

static void versioned_positions_agree_with_the_model(fixture *test) {
    play_forms(test, PAWL_VERSIONED);
}

static void commit_only_positions_agree_with_the_model(fixture *test) {
    play_forms(test, PAWL_COMMIT_ONLY);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST_UNOPENED(single_version_positions_agree_with_the_model),
                                       TEST_UNOPENED(versioned_positions_agree_with_the_model),
                                       TEST_UNOPENED(commit_only_positions_agree_with_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
