/* index-lookup and index-range: accounts by a unique key.
 *
 * An account's rank is its place in key order. Ranks are shuffled over the entities, so neighbours
 * by key are far apart by id. */
#include "peer_lmdb.h"
#include "peer_sqlite.h"
#include "workloads.h"
#include "world.h"

#include <stdlib.h>

#define KEY_FIELD "Account.key"

enum {
    ACCOUNTS = 1000000,
    LOOKUPS = 1000, /* in a transaction */
    RANGES = 100,   /* in a transaction */
    NEIGHBOURS = 100,
    KEY_GAP_BITS = 40
};

/* The settings of LMDB and SQLite. With BY_ID the index leads to an id, as Pawl's does. With
 * IN_INDEX it holds the values, which saves a search. */
enum { BY_ID, IN_INDEX };

typedef struct Account {
    int64_t key;
    int64_t gold;
} Account;

/* One contender's accounts. Each uses the members of its own store. */
typedef struct seeker {
    bench_venue *venue;
    random_stream stream;
    int64_t keys[LOOKUPS];
    uint64_t expected; /* the digest of what a step reads */

    lmdb_table by_key;
    lmdb_table by_id;

    sqlite3 *sqlite;
    sqlite3_stmt *begin;
    sqlite3_stmt *select;
    sqlite3_stmt *commit;
} seeker;

static Account account_of_rank(uint32_t rank) {
    const uint64_t bits = scramble(rank);
    return (Account){(int64_t)((uint64_t)rank << KEY_GAP_BITS | bits >> (64 - KEY_GAP_BITS)),
                     (int64_t)(bits % 1000000)};
}

static uint32_t rank_of(const Account *account) {
    return (uint32_t)(account->key >> KEY_GAP_BITS);
}

/* Returns the accounts in the order of their ids. The caller frees them. */
static Account *make_accounts(void) {
    Account *accounts = allocate(ACCOUNTS, sizeof *accounts);
    uint32_t *ranks = shuffled(ACCOUNTS);
    for (uint32_t i = 0; i < ACCOUNTS; i++) {
        accounts[i] = account_of_rank(ranks[i]);
    }
    free(ranks);
    return accounts;
}

/* Adds an account to a digest that depends on the accounts' order too. */
static uint64_t add_to_digest(uint64_t digest, Account account) {
    return digest * 31 + (uint64_t)(account.key ^ account.gold);
}

/* Draws `count` keys, from each of which a step will read `length` accounts. */
static void draw_keys(seeker *self, uint32_t count, uint32_t length) {
    self->expected = 0;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t first = random_below(&self->stream, ACCOUNTS - length + 1);
        self->keys[i] = account_of_rank(first).key;
        for (uint32_t rank = first; rank < first + length; rank++) {
            self->expected = add_to_digest(self->expected, account_of_rank(rank));
        }
    }
}

static void verify_digest(const seeker *self, const char *owner, uint64_t digest) {
    if (digest != self->expected) {
        fail("wrong result: %s gave other accounts than the keys name", owner);
    }
}

/* Pawl */

static lap look_up_pawl(void *state) {
    seeker *self = state;
    draw_keys(self, LOOKUPS, 1);
    uint64_t digest = 0;
    const int64_t start = now_ns();
    pawl_txn *txn = world_begin_reading(self->venue->db);
    for (uint32_t i = 0; i < LOOKUPS; i++) {
        pawl_entity entity;
        Account account;
        check_pawl(pawl_txn_find(txn, KEY_FIELD, pawl_int(self->keys[i]), &entity));
        check_pawl(PAWL_READ(txn, entity, Account, &account));
        digest = add_to_digest(digest, account);
    }
    check_pawl(pawl_txn_rollback(txn));
    verify_digest(self, "Pawl", digest);
    return lap_since(start, LOOKUPS);
}

static uint64_t digest_neighbours(pawl_txn *txn, int64_t key, uint64_t digest) {
    const pawl_filter from = {KEY_FIELD, PAWL_GE, pawl_int(key)};
    const pawl_query query = {.reads = "Account",
                              .filters = &from,
                              .filter_count = 1,
                              .order_by = KEY_FIELD,
                              .limit = NEIGHBOURS};
    pawl_cursor *cursor = NULL;
    check_pawl(pawl_cursor_open(txn, &query, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const Account *accounts = PAWL_COLUMN(run, Account);
        for (uint32_t i = 0; i < run->count; i++) {
            digest = add_to_digest(digest, accounts[i]);
        }
    }
    check_pawl(pawl_cursor_close(cursor));
    return digest;
}

static lap range_pawl(void *state) {
    seeker *self = state;
    draw_keys(self, RANGES, NEIGHBOURS);
    uint64_t digest = 0;
    const int64_t start = now_ns();
    pawl_txn *txn = world_begin_reading(self->venue->db);
    for (uint32_t i = 0; i < RANGES; i++) {
        digest = digest_neighbours(txn, self->keys[i], digest);
    }
    check_pawl(pawl_txn_rollback(txn));
    verify_digest(self, "Pawl", digest);
    return lap_since(start, RANGES);
}

static void *open_pawl(bench_venue *venue) {
    static const pawl_field fields[] = {PAWL_FIELD_WITH(Account, key, PAWL_UNIQUE),
                                        PAWL_FIELD(Account, gold)};
    static const pawl_component component = PAWL_COMPONENT(Account, PAWL_VERSIONED, fields);
    seeker *self = allocate(1, sizeof *self);
    self->venue = venue;
    Account *accounts = make_accounts();
    world_create(venue, &component, 1);
    world_load(venue->db, &(pawl_initial)PAWL_INITIAL(Account, accounts), 1, ACCOUNTS, NULL);
    free(accounts);
    return self;
}

static void close_pawl(void *state) {
    seeker *self = state;
    world_close(self->venue);
    free(self);
}

/* LMDB */

static lap look_up_lmdb(void *state) {
    seeker *self = state;
    draw_keys(self, LOOKUPS, 1);
    uint64_t digest = 0;
    const int64_t start = now_ns();
    MDB_cursor *by_key = lmdb_begin(self->by_key, MDB_RDONLY);
    MDB_cursor *by_id = NULL;
    if (self->venue->setting == BY_ID) {
        check_lmdb(mdb_cursor_open(mdb_cursor_txn(by_key), self->by_id.handle, &by_id));
    }
    for (uint32_t i = 0; i < LOOKUPS; i++) {
        int64_t value = 0;
        lmdb_read(by_key, (uint64_t)self->keys[i], &value, sizeof value);
        Account account = {self->keys[i], value};
        if (by_id != NULL) {
            lmdb_read(by_id, (uint64_t)value, &account, sizeof account);
        }
        digest = add_to_digest(digest, account);
    }
    mdb_cursor_close(by_id);
    lmdb_commit(by_key);
    verify_digest(self, "LMDB", digest);
    return lap_since(start, LOOKUPS);
}

/* The value under a key is the account's id, or its gold. */
static void *open_lmdb(bench_venue *venue) {
    seeker *self = allocate(1, sizeof *self);
    self->venue = venue;
    Account *accounts = make_accounts();
    uint64_t *keys = allocate(ACCOUNTS, sizeof *keys);
    int64_t *values = allocate(ACCOUNTS, sizeof *values);
    for (uint32_t id = 0; id < ACCOUNTS; id++) {
        const uint32_t rank = rank_of(&accounts[id]);
        keys[rank] = (uint64_t)accounts[id].key;
        values[rank] = venue->setting == BY_ID ? id : accounts[id].gold;
    }
    MDB_env *environment = lmdb_create(venue->path, MDB_NOSYNC);
    self->by_key = lmdb_create_table(environment, "by_key");
    lmdb_load(self->by_key, keys, values, sizeof *values, ACCOUNTS);
    if (venue->setting == BY_ID) {
        self->by_id = lmdb_create_table(environment, "by_id");
        lmdb_load(self->by_id, NULL, accounts, sizeof *accounts, ACCOUNTS);
    }
    free(values);
    free(keys);
    free(accounts);
    return self;
}

static void close_lmdb(void *state) {
    seeker *self = state;
    mdb_env_close(self->by_key.environment);
    free(self);
}

/* SQLite */

static lap range_sqlite(void *state) {
    seeker *self = state;
    draw_keys(self, RANGES, NEIGHBOURS);
    uint64_t digest = 0;
    const int64_t start = now_ns();
    sqlite_run(self->begin);
    for (uint32_t i = 0; i < RANGES; i++) {
        check_sqlite(sqlite3_bind_int64(self->select, 1, self->keys[i]));
        while (sqlite_next(self->select)) {
            digest = add_to_digest(digest, (Account){sqlite3_column_int64(self->select, 0),
                                                     sqlite3_column_int64(self->select, 1)});
        }
    }
    sqlite_run(self->commit);
    verify_digest(self, "SQLite", digest);
    return lap_since(start, RANGES);
}

static void bind_account(sqlite3_stmt *insert, uint32_t index, const void *user) {
    const Account *accounts = user;
    check_sqlite(sqlite3_bind_int64(insert, 1, accounts[index].key));
    check_sqlite(sqlite3_bind_int64(insert, 2, accounts[index].gold));
}

static void *open_sqlite(bench_venue *venue) {
    seeker *self = allocate(1, sizeof *self);
    Account *accounts = make_accounts();
    sqlite3 *db = sqlite_create(venue->path, "CREATE TABLE accounts (key INTEGER, gold INTEGER)");
    sqlite_load(db, "INSERT INTO accounts VALUES (?, ?)", ACCOUNTS, bind_account, accounts);
    free(accounts);
    sqlite_execute(db, venue->setting == BY_ID ? "CREATE UNIQUE INDEX by_key ON accounts (key)"
                                               : "CREATE INDEX by_key ON accounts (key, gold)");
    self->sqlite = db;
    self->begin = sqlite_prepare(db, "BEGIN");
    self->select =
        sqlite_prepare(db, "SELECT key, gold FROM accounts WHERE key >= ? ORDER BY key LIMIT ?");
    check_sqlite(sqlite3_bind_int(self->select, 2, NEIGHBOURS));
    self->commit = sqlite_prepare(db, "COMMIT");
    return self;
}

static void close_sqlite(void *state) {
    seeker *self = state;
    sqlite_close(self->sqlite);
    free(self);
}

const bench_workload index_lookup_workload = {
    .name = "index-lookup",
    .summary = "find one of 1,000,000 entities by a unique key, and read it",
    .operation = "lookup",
    .round_ms = 400,
    .contenders = {{"pawl", NULL, open_pawl, look_up_pawl, close_pawl, 0},
                   {"lmdb", "index of ids", open_lmdb, look_up_lmdb, close_lmdb, BY_ID},
                   {"lmdb", "values in the index", open_lmdb, look_up_lmdb, close_lmdb, IN_INDEX}},
    .targets = {{"lmdb", 1.5}},
};

const bench_workload index_range_workload = {
    .name = "index-range",
    .summary = "read 100 neighbours in key order, among 1,000,000",
    .operation = "range",
    .round_ms = 400,
    .contenders = {{"pawl", NULL, open_pawl, range_pawl, close_pawl, 0},
                   {"sqlite", "index of ids", open_sqlite, range_sqlite, close_sqlite, BY_ID},
                   {"sqlite", "values in the index", open_sqlite, range_sqlite, close_sqlite,
                    IN_INDEX}},
    .targets = {{"sqlite", 3}},
};
