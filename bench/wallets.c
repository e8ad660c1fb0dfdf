#include "wallets.h"

#include "world.h"

#include <stdlib.h>

static const pawl_field fields[] = {PAWL_FIELD(Wallet, gold)};
static const pawl_component component = PAWL_COMPONENT(Wallet, PAWL_VERSIONED, fields);

int64_t wallet_gold(uint32_t index) {
    return 1000000 + (int64_t)(scramble(index) % 1000000);
}

Wallet *wallets_make(void) {
    Wallet *wallets = allocate(WALLETS, sizeof *wallets);
    for (uint32_t i = 0; i < WALLETS; i++) {
        wallets[i].gold = wallet_gold(i);
    }
    return wallets;
}

pawl_entity *wallets_create_world(bench_venue *venue) {
    Wallet *wallets = wallets_make();
    pawl_entity *entities = allocate(WALLETS, sizeof *entities);
    world_create(venue, &component, 1);
    world_load(venue->db, &(pawl_initial)PAWL_INITIAL(Wallet, wallets), 1, WALLETS, entities);
    free(wallets);
    return entities;
}

lmdb_table wallets_create_lmdb(const char *path, uint32_t flags) {
    Wallet *wallets = wallets_make();
    const lmdb_table table = lmdb_create_table(lmdb_create(path, flags), NULL);
    lmdb_load(table, NULL, wallets, sizeof *wallets, WALLETS);
    free(wallets);
    return table;
}
