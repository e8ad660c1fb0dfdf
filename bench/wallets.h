/* Entities with gold: the data of the trade, read and scan workloads. */
#ifndef PAWL_BENCH_WALLETS_H
#define PAWL_BENCH_WALLETS_H

#include "peer_lmdb.h"

enum { WALLETS = 1000000 };

typedef struct Wallet {
    int64_t gold;
} Wallet;

/* What wallet `index` starts with. */
int64_t wallet_gold(uint32_t index);

/* All the wallets as they start, for free(). */
Wallet *wallets_make(void);

/* Create a store that holds them. The ids of the entities are for free(). */
pawl_entity *wallets_create_world(bench_venue *venue);
lmdb_table wallets_create_lmdb(const char *path, uint32_t flags);

#endif
