/* read and scan-versioned: wallets by id, and all of them in a column. */
#include "wallets.h"
#include "workloads.h"
#include "world.h"

#include <stdlib.h>

enum { BATCH = 1000 /* reads in a transaction */, VERSIONED_WALLETS = WALLETS / 100 };

/* One contender's wallets. Each uses the members of its own store. */
typedef struct reader {
    bench_venue *venue;
    random_stream stream;
    uint64_t keys[BATCH];
    int64_t expected; /* the sum of what a step reads */

    pawl_entity *entities;
    pawl_txn *old_snapshot;

    lmdb_table table;

    Wallet *wallets;
} reader;

static void *open_pawl(bench_venue *venue) {
    reader *self = allocate(1, sizeof *self);
    self->venue = venue;
    self->entities = wallets_create_world(venue);
    return self;
}

static void close_pawl(void *state) {
    reader *self = state;
    world_close(self->venue);
    free(self->entities);
    free(self);
}

/* read */

static void draw_keys(reader *self) {
    self->expected = 0;
    for (uint32_t i = 0; i < BATCH; i++) {
        const uint32_t index = random_below(&self->stream, WALLETS);
        self->keys[i] = self->entities != NULL ? self->entities[index].id : index;
        self->expected += wallet_gold(index);
    }
}

static lap read_pawl(void *state) {
    reader *self = state;
    draw_keys(self);
    int64_t total = 0;
    const int64_t start = now_ns();
    pawl_txn *txn = world_begin_reading(self->venue->db);
    for (uint32_t i = 0; i < BATCH; i++) {
        Wallet wallet;
        check_pawl(PAWL_READ(txn, (pawl_entity){self->keys[i]}, Wallet, &wallet));
        total += wallet.gold;
    }
    check_pawl(pawl_txn_rollback(txn));
    verify_equal("the gold read from Pawl", total, self->expected);
    return lap_since(start, BATCH);
}

static lap read_lmdb(void *state) {
    reader *self = state;
    draw_keys(self);
    int64_t total = 0;
    const int64_t start = now_ns();
    MDB_cursor *cursor = lmdb_begin(self->table, MDB_RDONLY);
    for (uint32_t i = 0; i < BATCH; i++) {
        Wallet wallet;
        lmdb_read(cursor, self->keys[i], &wallet, sizeof wallet);
        total += wallet.gold;
    }
    lmdb_commit(cursor);
    verify_equal("the gold read from LMDB", total, self->expected);
    return lap_since(start, BATCH);
}

static void *open_lmdb(bench_venue *venue) {
    reader *self = allocate(1, sizeof *self);
    self->table = wallets_create_lmdb(venue->path, MDB_NOSYNC);
    return self;
}

static void close_lmdb(void *state) {
    reader *self = state;
    mdb_env_close(self->table.environment);
    free(self);
}

/* scan-versioned */

static int64_t starting_total(void) {
    int64_t total = 0;
    for (uint32_t i = 0; i < WALLETS; i++) {
        total += wallet_gold(i);
    }
    return total;
}

static int64_t sum_snapshot(pawl_txn *txn) {
    int64_t total = 0;
    pawl_cursor *cursor = NULL;
    check_pawl(pawl_cursor_open(txn, &(pawl_query){.reads = "Wallet"}, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const Wallet *wallets = PAWL_COLUMN(run, Wallet);
        total += wallets_sum(wallets, run->count);
    }
    check_pawl(pawl_cursor_close(cursor));
    return total;
}

static lap scan_pawl(void *state) {
    const reader *self = state;
    const int64_t start = now_ns();
    pawl_txn *txn = world_begin_reading(self->venue->db);
    verify_equal("the gold in Pawl", sum_snapshot(txn), self->expected);
    check_pawl(pawl_txn_rollback(txn));
    return lap_since(start, WALLETS);
}

/* The old snapshot keeps the new values from being folded into their pages. */
static void *open_pawl_versioned(bench_venue *venue) {
    reader *self = open_pawl(venue);
    self->old_snapshot = world_begin_reading(venue->db);
    self->expected = starting_total() + VERSIONED_WALLETS;
    uint32_t *order = shuffled(WALLETS);
    pawl_txn *txn = NULL;
    check_pawl(pawl_txn_begin(venue->db, NULL, &txn));
    for (uint32_t i = 0; i < VERSIONED_WALLETS; i++) {
        const Wallet richer = {wallet_gold(order[i]) + 1};
        check_pawl(PAWL_WRITE(txn, self->entities[order[i]], Wallet, &richer));
    }
    check_pawl(pawl_txn_commit(txn, NULL));
    free(order);
    return self;
}

static void close_pawl_versioned(void *state) {
    const reader *self = state;
    if (world_stats(self->venue->db).version_bytes < VERSIONED_WALLETS * sizeof(Wallet)) {
        fail("wrong result: the scanned wallets held no versions");
    }
    verify_equal("the gold in Pawl's old snapshot", sum_snapshot(self->old_snapshot),
                 starting_total());
    check_pawl(pawl_txn_rollback(self->old_snapshot));
    close_pawl(state);
}

static lap scan_array(void *state) {
    const reader *self = state;
    const int64_t start = now_ns();
    verify_equal("the gold in the array", wallets_sum(self->wallets, WALLETS), self->expected);
    return lap_since(start, WALLETS);
}

static void *open_array(bench_venue *venue) {
    (void)venue;
    reader *self = allocate(1, sizeof *self);
    self->wallets = wallets_make();
    self->expected = starting_total();
    return self;
}

static void close_array(void *state) {
    reader *self = state;
    free(self->wallets);
    free(self);
}

const bench_workload read_workload = {
    .name = "read",
    .summary = "read a random entity of 1,000,000 by id",
    .operation = "read",
    .round_ms = 500,
    .contenders = {{"pawl", NULL, open_pawl, read_pawl, close_pawl, 0},
                   {"lmdb", NULL, open_lmdb, read_lmdb, close_lmdb, 0}},
    .targets = {{"lmdb", 6}},
};

const bench_workload scan_versioned_workload = {
    .name = "scan-versioned",
    .summary = "sum a Versioned field over 1,000,000 entities, 1% of which hold versions",
    .operation = "entity",
    .round_ms = 500,
    .contenders = {{"pawl", NULL, open_pawl_versioned, scan_pawl, close_pawl_versioned, 0},
                   {"arrays", NULL, open_array, scan_array, close_array, 0}},
    .targets = {{"arrays", 0.4}},
};
