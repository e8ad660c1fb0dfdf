/* leaderboard: the best of one season, from an index on two fields. */
#include "peer_sqlite.h"
#include "workloads.h"
#include "world.h"

#include <stdlib.h>

enum { RESULTS = 1000000, SEASONS = 100, TOP = 10, QUERIES = 1000 };

PAWL_DEFINE(Result, (int32_t, season), (int32_t, points));

typedef struct league {
    bench_venue *venue;
    uint32_t *points; /* all differ, and they also tell the season */
    random_stream random;
    pawl_prepared *best;
    sqlite3 *db;
    sqlite3_stmt *select;
} league;

static Result result_of(const league *self, uint32_t number) {
    return (Result){(int32_t)(self->points[number] % SEASONS), (int32_t)self->points[number]};
}

static void verify_place(uint32_t season, uint32_t place, int32_t points) {
    if (points != (int32_t)(RESULTS - (place + 1) * SEASONS + season)) {
        fail("wrong result: place %u of season %u", place, season);
    }
}

static league *open_league(bench_venue *venue) {
    league *self = allocate(1, sizeof *self);
    *self = (league){.venue = venue, .points = shuffled(RESULTS)};
    return self;
}

static void *open_pawl(bench_venue *venue) {
    league *self = open_league(venue);
    Result *results = allocate(RESULTS, sizeof *results);
    for (uint32_t i = 0; i < RESULTS; i++) {
        results[i] = result_of(self, i);
    }
    world_create(venue,
                 &(pawl_component)PAWL_DEFINED(Result, PAWL_INDEXES({.fields = "season, points"})),
                 1);
    world_load(venue->db, &(pawl_initial)PAWL_INITIAL(Result, results), 1, RESULTS, NULL);
    free(results);
    const pawl_query best = {.reads = "Result",
                             PAWL_WHERE({"Result.season", PAWL_EQ, pawl_int(0)}),
                             .order_by = "-Result.points",
                             .limit = TOP};
    check_pawl(pawl_query_prepare(venue->db, &best, &self->best));
    return self;
}

static lap step_pawl(void *state) {
    league *self = state;
    const int64_t start = now_ns();
    for (uint32_t i = 0; i < QUERIES; i++) {
        const uint32_t season = random_below(&self->random, SEASONS);
        uint32_t place = 0;
        pawl_cursor *cursor = NULL;
        pawl_txn *txn = world_begin_reading(self->venue->db);
        check_pawl(pawl_prepared_open(txn, self->best,
                                      &(pawl_bindings){PAWL_VALUES(pawl_int(season))}, &cursor));
        for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
            const Result *results = PAWL_COLUMN(run, Result);
            for (uint32_t row = 0; row < run->count; row++) {
                verify_place(season, place++, results[row].points);
            }
        }
        check_pawl(pawl_cursor_close(cursor));
        check_pawl(pawl_txn_rollback(txn));
        verify_equal("the length of the list", place, TOP);
    }
    return lap_since(start, QUERIES);
}

static void close_pawl(void *state) {
    league *self = state;
    pawl_prepared_free(self->best);
    world_close(self->venue);
    free(self->points);
    free(self);
}

static void bind_result(sqlite3_stmt *insert, uint32_t number, const void *user) {
    const Result result = result_of(user, number);
    check_sqlite(sqlite3_bind_int(insert, 1, result.season));
    check_sqlite(sqlite3_bind_int(insert, 2, result.points));
}

/* The index holds all that the query asks for, so SQLite never reads the table. */
static void *open_sqlite(bench_venue *venue) {
    league *self = open_league(venue);
    self->db = sqlite_create(
        venue->path,
        "CREATE TABLE result (id INTEGER PRIMARY KEY, season INTEGER, points INTEGER)");
    sqlite_load(self->db, "INSERT INTO result (season, points) VALUES (?, ?)", RESULTS, bind_result,
                self);
    sqlite_execute(self->db, "CREATE INDEX ranking ON result (season, points)");
    self->select = sqlite_prepare(
        self->db, "SELECT id, points FROM result WHERE season = ? ORDER BY points DESC LIMIT 10");
    return self;
}

static lap step_sqlite(void *state) {
    league *self = state;
    const int64_t start = now_ns();
    for (uint32_t i = 0; i < QUERIES; i++) {
        const uint32_t season = random_below(&self->random, SEASONS);
        uint32_t place = 0;
        check_sqlite(sqlite3_bind_int64(self->select, 1, season));
        while (sqlite_next(self->select)) {
            verify_place(season, place++, sqlite3_column_int(self->select, 1));
        }
        verify_equal("the length of the list", place, TOP);
    }
    return lap_since(start, QUERIES);
}

static void close_sqlite(void *state) {
    league *self = state;
    sqlite_close(self->db);
    free(self->points);
    free(self);
}

const bench_workload leaderboard_workload = {
    .name = "leaderboard",
    .summary = "read the top 10 of one of 100 seasons, among 1,000,000, from an index on both",
    .operation = "query",
    .round_ms = 300,
    .contenders = {{"pawl", NULL, open_pawl, step_pawl, close_pawl, 0},
                   {"sqlite", NULL, open_sqlite, step_sqlite, close_sqlite, 0}},
    .targets = {{"sqlite", 2}},
};
