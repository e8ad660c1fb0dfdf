/* trade, trade-synced, trade-pipelined and cold: move gold between two random wallets. */
#include "peer_sqlite.h"
#include "raw.h"
#include "wallets.h"
#include "workloads.h"
#include "world.h"

#include <stdlib.h>

enum {
    BATCH = 100, /* trades that are drawn together */
    IN_FLIGHT = 1000,
    BATCHES_IN_FLIGHT = IN_FLIGHT / BATCH,
    PIPELINED_BATCHES = 1000 /* in a step, which ends with an empty pipeline */
};

/* SQLite's setting. */
enum { NO_SYNC, SYNC, SYNC_SHORT_LOG };

/* One contender's wallets. Each uses the members of its own store. */
typedef struct market {
    bench_venue *venue;
    wallet_range traders;
    random_stream stream;
    uint64_t batches;
    gold_trade batch[BATCH];

    pawl_entity *entities;

    lmdb_table table;

    sqlite3 *sqlite;
    sqlite3_stmt *begin;
    sqlite3_stmt *update;
    sqlite3_stmt *commit;
} market;

static market *open_market(bench_venue *venue, wallet_range traders) {
    market *self = allocate(1, sizeof *self);
    self->venue = venue;
    self->traders = traders;
    return self;
}

static void draw_batch(market *self) {
    for (uint32_t i = 0; i < BATCH; i++) {
        self->batch[i] = trade_draw(&self->stream, self->traders);
    }
    self->batches++;
}

/* Verifies `found`, and frees it and the market. */
static void close_market(market *self, const char *what, Wallet *found) {
    wallets_verify(what, found, self->traders, self->batches * BATCH);
    free(self);
}

/* Pawl */

/* Commits a batch of trades, and returns the last one's TSN. */
static pawl_tsn commit_batch(market *self, pawl_durability durability) {
    draw_batch(self);
    /* A trade names wallets by index, and Pawl needs ids. Looking them up together overlaps the
     * cache misses. */
    for (uint32_t i = 0; i < BATCH; i++) {
        for (size_t side = 0; side < 2; side++) {
            uint64_t *wallet = &self->batch[i].sides[side].wallet;
            *wallet = self->entities[*wallet].id;
        }
    }
    const pawl_txn_options options = {.durability = durability};
    pawl_tsn last = {0};
    for (uint32_t i = 0; i < BATCH; i++) {
        last = trade_commit(self->venue->db, &options, &self->batch[i]);
    }
    return last;
}

static lap step_pawl(void *state) {
    const int64_t start = now_ns();
    commit_batch(state, PAWL_DEFERRED);
    return lap_since(start, BATCH);
}

static lap step_pawl_synced(void *state) {
    const int64_t start = now_ns();
    commit_batch(state, PAWL_IMMEDIATE);
    return lap_since(start, BATCH);
}

static lap step_pawl_pipelined(void *state) {
    market *self = state;
    pawl_db *db = self->venue->db;
    pawl_tsn window[BATCHES_IN_FLIGHT] = {0};
    pawl_tsn last = {0};
    const int64_t start = now_ns();
    for (uint32_t i = 0; i < PIPELINED_BATCHES; i++) {
        pawl_tsn *oldest = &window[i % BATCHES_IN_FLIGHT];
        check_pawl(pawl_db_wait_tsn(db, *oldest, PAWL_FOREVER));
        last = commit_batch(self, PAWL_GROUP);
        *oldest = last;
        /* A wait with no timeout starts the log's write, which then overlaps the next batches. */
        const pawl_status asked = pawl_db_wait_tsn(db, last, 0);
        check_pawl(asked == PAWL_TIMEOUT ? PAWL_OK : asked);
    }
    check_pawl(pawl_db_wait_tsn(db, last, PAWL_FOREVER));
    return lap_since(start, (uint64_t)PIPELINED_BATCHES * BATCH);
}

static void *open_pawl(bench_venue *venue) {
    market *self = open_market(venue, ALL_WALLETS);
    self->entities = wallets_create_world(venue);
    world_age(venue->db, step_pawl, self);
    return self;
}

static void close_pawl(void *state) {
    market *self = state;
    world_reopen(self->venue, WALLETS);
    Wallet *found = wallets_read(self->venue->db, self->entities);
    world_close(self->venue);
    free(self->entities);
    close_market(self, "a wallet in Pawl", found);
}

/* The setting is the page budget. */
static void *open_cold(bench_venue *venue) {
    market *self = open_market(venue, (wallet_range){WALLETS / 2, WALLETS / 50});
    world_create_with(venue, (pawl_options){.components = &wallet_component,
                                            .component_count = 1,
                                            .page_budget_bytes = venue->setting});
    self->entities = allocate(WALLETS, sizeof *self->entities);
    wallets_spawn(venue->db, WORLD_ARCHETYPE, self->entities);
    world_age(venue->db, step_pawl, self);
    return self;
}

static void close_cold(void *state) {
    const market *self = state;
    if (world_stats(self->venue->db).page_bytes > self->venue->setting) {
        fail("wrong result: the pages in memory exceed the budget");
    }
    close_pawl(state);
}

/* LMDB */

static lap step_lmdb(void *state) {
    market *self = state;
    const int64_t start = now_ns();
    draw_batch(self);
    for (uint32_t i = 0; i < BATCH; i++) {
        MDB_cursor *cursor = lmdb_begin(self->table, 0);
        for (size_t side = 0; side < 2; side++) {
            const change *next = &self->batch[i].sides[side];
            Wallet wallet;
            lmdb_read(cursor, next->wallet, &wallet, sizeof wallet);
            wallet.gold += next->gold;
            lmdb_replace(cursor, next->wallet, &wallet, sizeof wallet);
        }
        lmdb_commit(cursor);
    }
    return lap_since(start, BATCH);
}

static void *open_lmdb(bench_venue *venue) {
    market *self = open_market(venue, ALL_WALLETS);
    self->table = wallets_create_lmdb(venue->path, venue->setting | MDB_NOSYNC);
    return self;
}

static void close_lmdb(void *state) {
    market *self = state;
    Wallet *found = lmdb_dump(self->table, sizeof *found, WALLETS);
    mdb_env_close(self->table.environment);
    close_market(self, "a wallet in LMDB", found);
}

/* SQLite */

static void update_sqlite(const market *self, const gold_trade *trade) {
    for (size_t side = 0; side < 2; side++) {
        check_sqlite(sqlite3_bind_int64(self->update, 1, trade->sides[side].gold));
        check_sqlite(sqlite3_bind_int64(self->update, 2, (int64_t)trade->sides[side].wallet));
        sqlite_run(self->update);
    }
}

static lap step_sqlite(void *state) {
    market *self = state;
    const int64_t start = now_ns();
    draw_batch(self);
    for (uint32_t i = 0; i < BATCH; i++) {
        sqlite_run(self->begin);
        update_sqlite(self, &self->batch[i]);
        sqlite_run(self->commit);
    }
    return lap_since(start, BATCH);
}

static lap step_sqlite_pipelined(void *state) {
    market *self = state;
    const int64_t start = now_ns();
    sqlite_run(self->begin);
    for (uint32_t batch = 0; batch < BATCHES_IN_FLIGHT; batch++) {
        draw_batch(self);
        for (uint32_t i = 0; i < BATCH; i++) {
            update_sqlite(self, &self->batch[i]);
        }
    }
    sqlite_run(self->commit);
    return lap_since(start, IN_FLIGHT);
}

static void bind_wallet(sqlite3_stmt *insert, uint32_t index, const void *user) {
    (void)user;
    check_sqlite(sqlite3_bind_int64(insert, 1, index));
    check_sqlite(sqlite3_bind_int64(insert, 2, wallet_gold(index)));
}

static void *open_sqlite(bench_venue *venue) {
    market *self = open_market(venue, ALL_WALLETS);
    sqlite3 *db =
        sqlite_create(venue->path, "CREATE TABLE wallets (id INTEGER PRIMARY KEY, gold INTEGER)");
    sqlite_load(db, "INSERT INTO wallets VALUES (?, ?)", WALLETS, bind_wallet, NULL);
    self->sqlite = db;
    self->begin = sqlite_prepare(db, "BEGIN");
    self->update = sqlite_prepare(db, "UPDATE wallets SET gold = gold + ? WHERE id = ?");
    self->commit = sqlite_prepare(db, "COMMIT");
    if (venue->setting == SYNC_SHORT_LOG) {
        sqlite_execute(db, "PRAGMA wal_autocheckpoint = 1000"); /* SQLite's default */
    }
    sqlite_age(db, step_sqlite, self);
    if (venue->setting != NO_SYNC) {
        sqlite_make_durable(db);
    }
    return self;
}

static void close_sqlite(void *state) {
    market *self = state;
    Wallet *found = allocate(WALLETS, sizeof *found);
    sqlite3_stmt *row = sqlite_prepare(self->sqlite, "SELECT gold FROM wallets ORDER BY id");
    for (uint32_t i = 0; i < WALLETS && sqlite_next(row); i++) {
        found[i].gold = sqlite3_column_int64(row, 0);
    }
    sqlite_close(self->sqlite);
    close_market(self, "a wallet in SQLite", found);
}

const bench_workload trade_workload = {
    .name = "trade",
    .summary = "move gold between two of 1,000,000 wallets, with no wait for the disk",
    .operation = "trade",
    .round_ms = 250,
    .pawl_round_ms = 1200,
    .contenders = {{"pawl", NULL, open_pawl, step_pawl, close_pawl, 0},
                   LMDB_CONTENDERS(open_lmdb, step_lmdb, close_lmdb),
                   {"sqlite", NULL, open_sqlite, step_sqlite, close_sqlite, NO_SYNC}},
    .targets = {{"lmdb", 12}, {"sqlite", 35}},
};

const bench_workload trade_synced_workload = {
    .name = "trade-synced",
    .summary = "the same trades, each on disk before the next",
    .operation = "trade",
    .round_ms = 400,
    .contenders = {{"pawl", NULL, open_pawl, step_pawl_synced, close_pawl, 0},
                   {"raw", NULL, raw_open, raw_step, raw_close, 4096},
                   {"sqlite", NULL, open_sqlite, step_sqlite, close_sqlite, SYNC},
                   {"sqlite", "short log", open_sqlite, step_sqlite, close_sqlite, SYNC_SHORT_LOG}},
    .targets = {{"raw", 0.75}, {"sqlite", 1.1}},
};

const bench_workload trade_pipelined_workload = {
    .name = "trade-pipelined",
    .summary = "the same trades, counted once on disk, with 1,000 in flight",
    .operation = "trade",
    .round_ms = 500,
    .pawl_round_ms = 1200,
    .contenders = {{"pawl", NULL, open_pawl, step_pawl_pipelined, close_pawl, 0},
                   {"sqlite", NULL, open_sqlite, step_sqlite_pipelined, close_sqlite, SYNC}},
    .targets = {{"sqlite", 30}},
};

const bench_workload cold_workload = {
    .name = "cold",
    .summary = "the trades of `trade` within a hot 2%, with a budget of a tenth of the pages",
    .operation = "trade",
    .round_ms = 1200,
    .contenders = {{"pawl", NULL, open_cold, step_pawl, close_cold, WALLETS * sizeof(Wallet) / 10},
                   {"resident", NULL, open_cold, step_pawl, close_pawl, 0}},
    .targets = {{"resident", 0.7}},
};
