/* tick-indexed and top: ordering entities by a score, with an index and without one. */
#include "bodies.h"
#include "workloads.h"
#include "world.h"

#include <stdlib.h>

enum { INDEXED_SCORES = 100000, PLAIN_SCORES = 1000000, TOP = 10 };

typedef struct Score {
    int32_t points;
} Score;

typedef struct ranked {
    int32_t points;
    pawl_entity entity;
} ranked;

typedef struct board {
    bench_venue *venue;
    uint32_t count;
    Score *scores; /* what Pawl was loaded with, or the baseline's own */
    pawl_entity *entities;
    pawl_runtime *runtime;
    ranked *sorted;
    uint64_t steps;
    int32_t sought; /* the score of entity number 0 */
} board;

/* Distinct scores stay distinct, and their order is shuffled. */
static int32_t next_points(int32_t points) {
    return (int32_t)((uint32_t)points * UINT32_C(2654435761) + 12345);
}

static void change_scores(Score *scores, size_t count) {
    for (size_t i = 0; i < count; i++) {
        scores[i].points = next_points(scores[i].points);
    }
}

static board *open_board(bench_venue *venue, uint32_t count) {
    board *self = allocate(1, sizeof *self);
    uint32_t *points = shuffled(count);
    *self = (board){.venue = venue,
                    .count = count,
                    .scores = allocate(count, sizeof(Score)),
                    .entities = allocate(count, sizeof(pawl_entity))};
    for (uint32_t i = 0; i < count; i++) {
        self->scores[i].points = (int32_t)points[i];
    }
    self->sought = self->scores[0].points;
    free(points);
    return self;
}

static void load_board(board *self, uint32_t flags) {
    pawl_field field = PAWL_FIELD(Score, points);
    field.flags = flags;
    const pawl_field fields[] = {field};
    world_create(self->venue, &(pawl_component)PAWL_COMPONENT(Score, PAWL_SINGLE_VERSION, fields),
                 1);
    world_load(self->venue->db, &(pawl_initial)PAWL_INITIAL(Score, self->scores), 1, self->count,
               self->entities);
}

static void free_board(void *state) {
    board *self = state;
    if (self->venue->db != NULL) {
        world_close(self->venue);
    }
    free(self->scores);
    free(self->entities);
    free(self->sorted);
    free(self);
}

/* tick-indexed */

static pawl_status change_run(pawl_context *context, pawl_run *run) {
    (void)context;
    Score *scores = PAWL_COLUMN_MUT(run, Score);
    change_scores(scores, run->count);
    return PAWL_OK;
}

static pawl_status look_up(pawl_context *context) {
    board *self = context->user;
    pawl_entity found;
    self->sought = next_points(self->sought);
    PAWL_TRY(
        pawl_txn_find(pawl_context_txn(context), "Score.points", pawl_int(self->sought), &found));
    verify_equal("the entity that was looked up", (int64_t)found.id, (int64_t)self->entities[0].id);
    return PAWL_OK;
}

static lap tick_indexed(void *state) {
    board *self = state;
    wait_for_frame();
    const int64_t start = now_ns();
    check_pawl(pawl_runtime_step(self->runtime, STEP_NS));
    self->steps++;
    return lap_since(start, 1);
}

static void *open_indexed(bench_venue *venue) {
    board *self = open_board(venue, INDEXED_SCORES);
    load_board(self, PAWL_INDEXED);
    const pawl_system change = {
        .name = "change", .each = change_run, .query = &(pawl_query){.writes = "Score"}};
    self->runtime = world_attach(venue->db, &change, NULL);
    check_pawl(pawl_runtime_add(
        self->runtime,
        &(pawl_system){.name = "look", .run = look_up, .user = self, .reads = "Score"}));
    return self;
}

static void close_indexed(void *state) {
    board *self = state;
    check_pawl(pawl_runtime_destroy(self->runtime));
    world_reopen(self->venue, self->count);
    for (uint64_t step = 0; step < self->steps; step++) {
        change_scores(self->scores, self->count);
    }
    pawl_txn *txn = world_begin_reading(self->venue->db);
    for (uint32_t i = 0; i < self->count; i++) {
        pawl_entity found;
        check_pawl(pawl_txn_find(txn, "Score.points", pawl_int(self->scores[i].points), &found));
        verify_equal("the holder of a score", (int64_t)found.id, (int64_t)self->entities[i].id);
    }
    check_pawl(pawl_txn_rollback(txn));
    free_board(self);
}

static int compare_ranked(const void *left, const void *right) {
    const int32_t a = ((const ranked *)left)->points;
    const int32_t b = ((const ranked *)right)->points;
    return (a > b) - (a < b);
}

static void *open_qsort(bench_venue *venue) {
    board *self = open_board(venue, INDEXED_SCORES);
    self->sorted = allocate(self->count, sizeof *self->sorted);
    return self;
}

static lap tick_qsort(void *state) {
    board *self = state;
    wait_for_frame();
    const int64_t start = now_ns();
    change_scores(self->scores, self->count);
    for (uint32_t i = 0; i < self->count; i++) {
        self->sorted[i] = (ranked){self->scores[i].points, {i}};
    }
    qsort(self->sorted, self->count, sizeof *self->sorted, compare_ranked);
    self->sought = next_points(self->sought);
    const ranked *found = bsearch(&(ranked){.points = self->sought}, self->sorted, self->count,
                                  sizeof *self->sorted, compare_ranked);
    const lap done = lap_since(start, 1);
    verify_equal("the entity that was looked up", found != NULL ? (int64_t)found->entity.id : -1,
                 0);
    return done;
}

/* top */

static void *open_plain(bench_venue *venue) {
    board *self = open_board(venue, PLAIN_SCORES);
    load_board(self, 0);
    return self;
}

static lap step_top(void *state) {
    const board *self = state;
    const pawl_query best = {.order_by = "Score.points", .descending = true, .limit = TOP};
    pawl_entity found[TOP];
    size_t count = 0;
    const int64_t start = now_ns();
    pawl_txn *txn = world_begin_reading(self->venue->db);
    check_pawl(pawl_query_entities(txn, &best, found, TOP, &count));
    const lap done = lap_since(start, 1);
    verify_equal("the length of the list", (int64_t)count, TOP);
    for (uint32_t i = 0; i < TOP; i++) {
        Score score;
        check_pawl(PAWL_READ(txn, found[i], Score, &score));
        verify_equal("a top score", score.points, PLAIN_SCORES - 1 - (int64_t)i);
    }
    check_pawl(pawl_txn_rollback(txn));
    return done;
}

static lap step_count(void *state) {
    const board *self = state;
    const pawl_query best = {PAWL_WHERE({"Score.points", PAWL_GE, pawl_int(PLAIN_SCORES - TOP)})};
    uint64_t count = 0;
    const int64_t start = now_ns();
    pawl_txn *txn = world_begin_reading(self->venue->db);
    check_pawl(pawl_query_count(txn, &best, &count));
    const lap done = lap_since(start, 1);
    verify_equal("the count", (int64_t)count, TOP);
    check_pawl(pawl_txn_rollback(txn));
    return done;
}

const bench_workload tick_indexed_workload = {
    .name = "tick-indexed",
    .summary = "change 100,000 indexed integers at 60 Hz, and then look one up",
    .operation = "tick",
    .round_ms = 1000,
    .contenders = {{"pawl", NULL, open_indexed, tick_indexed, close_indexed, 0},
                   {"qsort", NULL, open_qsort, tick_qsort, free_board, 0}},
    .targets = {{"qsort", 2}},
};

const bench_workload top_workload = {
    .name = "top",
    .summary = "find the top 10 of 1,000,000 by a field with no index",
    .operation = "query",
    .round_ms = 300,
    .contenders = {{"pawl", NULL, open_plain, step_top, free_board, 0},
                   {"scan", NULL, open_plain, step_count, free_board, 0}},
    .targets = {{"scan", 0.5}},
};
