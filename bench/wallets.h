/* Entities with gold, and trades between them. */
#ifndef PAWL_BENCH_WALLETS_H
#define PAWL_BENCH_WALLETS_H

#include "peer_lmdb.h"

enum { WALLETS = 1000000 };

typedef struct Wallet {
    int64_t gold;
} Wallet;

extern const pawl_component wallet_component;

/* What wallet `index` starts with. */
int64_t wallet_gold(uint32_t index);

/* Returns all wallets with their starting gold. The caller frees them. */
Wallet *wallets_make(void);

/* Each of these creates a store that holds the wallets. The caller frees the entities' ids. */
pawl_entity *wallets_create_world(bench_venue *venue);
lmdb_table wallets_create_lmdb(const char *path, uint32_t flags);

/* Spawns all wallets, and flushes. */
void wallets_spawn(pawl_db *db, const char *archetype, pawl_entity *entities);

/* Returns all wallets with their present gold. The caller frees them. */
Wallet *wallets_read(pawl_db *db, const pawl_entity *entities);

/* In a file apart from its callers, so that Pawl and the array run the same copy of the loop. */
int64_t wallets_sum(const Wallet *wallets, size_t count);

/* A trade is two changes that sum to zero. */
typedef struct change {
    uint64_t wallet;
    int64_t gold;
} change;

typedef struct gold_trade {
    change sides[2];
} gold_trade;

typedef struct wallet_range {
    uint32_t first;
    uint32_t count;
} wallet_range;

#define ALL_WALLETS ((wallet_range){0, WALLETS})

/* Draws a random trade, which names its wallets by index. */
gold_trade trade_draw(random_stream *stream, wallet_range traders);

/* Makes a gold_trade that names its wallets by entity id. */
pawl_status trade_apply(pawl_txn *txn, void *trade);

/* Commits such a trade. */
pawl_tsn trade_commit(pawl_db *db, const pawl_txn_options *options, const gold_trade *trade);

/* Commits a trade from trade_draw, with PAWL_GROUP. */
void trade_commit_drawn(pawl_db *db, const pawl_entity *entities, gold_trade trade);

/* Replays a new stream's first trades on an array and compares every wallet; a total would not show
 * a lost trade. Frees `found`. */
void wallets_verify(const char *what, Wallet *found, wallet_range traders, uint64_t trades);

#endif
