/* reopen: open a world whose process was killed. Each open is in a new process that is killed in
 * its turn, so the next finds the same files. */
#include "process.h"
#include "wallets.h"
#include "workloads.h"
#include "world.h"

#include <stdlib.h>
#include <unistd.h>

enum { LOGGED_COMMITS = 100000, LOOKUP_STRIDE = 97 };

typedef struct Login {
    uint64_t key;
} Login;

/* The crashed world, in memory that the child processes share. */
typedef struct crashed_world {
    bench_venue *venue;
    pawl_tsn tsn;
    uint64_t store_bytes;
    uint64_t log_bytes; /* after the checkpoint */
    int64_t open_ns;
    pawl_entity entities[WALLETS];
} crashed_world;

/* The world of Pawl's contender, whose files the baseline reads. */
static crashed_world *crashed;

static void build_and_trade(void *state) {
    crashed_world *self = state;
    static const pawl_field fields[] = {PAWL_FIELD_WITH(Login, key, PAWL_UNIQUE)};
    const pawl_component components[] = {wallet_component,
                                         PAWL_COMPONENT(Login, PAWL_VERSIONED, fields)};
    Wallet *wallets = wallets_make();
    Login *logins = allocate(WALLETS, sizeof *logins);
    for (uint32_t i = 0; i < WALLETS; i++) {
        logins[i].key = scramble(i);
    }
    world_create(self->venue, components, PAWL_COUNT(components));
    pawl_db *db = self->venue->db;
    const pawl_initial values[] = {PAWL_INITIAL(Wallet, wallets), PAWL_INITIAL(Login, logins)};
    world_load(db, values, PAWL_COUNT(values), WALLETS, self->entities);
    free(wallets);
    free(logins);
    check_pawl(pawl_db_checkpoint(db));

    const uint64_t checkpointed_bytes = world_stats(db).log_bytes;
    random_stream stream = {0};
    for (uint32_t i = 0; i < LOGGED_COMMITS; i++) {
        trade_commit_drawn(db, self->entities, trade_draw(&stream, ALL_WALLETS));
    }
    check_pawl(pawl_db_flush(db));
    const pawl_db_stats stats = world_stats(db);
    self->tsn = stats.tsn;
    self->store_bytes = stats.store_file_bytes;
    self->log_bytes = stats.log_bytes - checkpointed_bytes;
}

static void open_and_verify(void *state) {
    crashed_world *self = state;
    pawl_db *db = NULL;
    const int64_t start = now_ns();
    check_pawl(pawl_db_open(self->venue->path, &(pawl_options){0}, &db));
    self->open_ns = now_ns() - start;

    pawl_recovery recovery;
    check_pawl(pawl_db_recovery(db, &recovery));
    verify_equal("the last commit", (int64_t)recovery.tsn.number, (int64_t)self->tsn.number);
    verify_equal("the log replayed", (int64_t)recovery.replayed_bytes, (int64_t)self->log_bytes);
    verify_equal("the count of entities", (int64_t)recovery.entities, WALLETS);
    wallets_verify("a wallet in Pawl", wallets_read(db, self->entities), ALL_WALLETS,
                   LOGGED_COMMITS);
    pawl_txn *txn = world_begin_reading(db);
    for (uint32_t i = 0; i < WALLETS; i += LOOKUP_STRIDE) {
        pawl_entity found;
        check_pawl(pawl_txn_find(txn, "Login.key", pawl_uint(scramble(i)), &found));
        verify_equal("the entity of a key", (int64_t)found.id, (int64_t)self->entities[i].id);
    }
}

static void *open_pawl(bench_venue *venue) {
    crashed = shared_allocate(sizeof *crashed);
    crashed->venue = venue;
    run_and_kill(build_and_trade, crashed);
    return crashed;
}

static lap step_pawl(void *state) {
    crashed_world *self = state;
    evict_world_files(self->venue->path);
    run_and_kill(open_and_verify, self);
    return (lap){1, self->open_ns};
}

static void close_pawl(void *state) {
    shared_free(state, sizeof(crashed_world));
}

static void *open_read(bench_venue *venue) {
    (void)venue;
    return allocate(MEBIBYTE, 1);
}

static void read_start(const char *name, uint64_t bytes, void *buffer) {
    const int file = open_world_file(crashed->venue->path, name);
    while (bytes > 0) {
        const uint64_t part = bytes < MEBIBYTE ? bytes : MEBIBYTE;
        verify_equal("the length of a read", read(file, buffer, part), (int64_t)part);
        bytes -= part;
    }
    close(file);
}

/* Reads the store, and as many bytes of the log as recovery does. It reads those from the log's
 * start, because the offset of the real ones is private to Pawl. */
static lap step_read(void *buffer) {
    evict_world_files(crashed->venue->path);
    const int64_t start = now_ns();
    read_start(STORE_FILE, crashed->store_bytes, buffer);
    read_start(LOG_FILE, crashed->log_bytes, buffer);
    return lap_since(start, 1);
}

const bench_workload reopen_workload = {
    .name = "reopen",
    .summary = "open 1,000,000 indexed entities after a kill, with 100,000 commits in the log",
    .operation = "open",
    .round_ms = 500,
    .contenders = {{"pawl", NULL, open_pawl, step_pawl, close_pawl, 0},
                   {"read", NULL, open_read, step_read, free, 0}},
    .targets = {{"read", 0.25}},
};
