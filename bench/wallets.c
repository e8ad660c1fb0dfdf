#include "wallets.h"

#include "world.h"

#include <stdlib.h>

enum { MAX_AMOUNT = 100 };

static const pawl_field fields[] = {PAWL_FIELD(Wallet, gold)};
const pawl_component wallet_component = PAWL_COMPONENT(Wallet, PAWL_VERSIONED, fields);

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

void wallets_spawn(pawl_db *db, const char *archetype, pawl_entity *entities) {
    Wallet *wallets = wallets_make();
    world_spawn(db, archetype, &(pawl_initial)PAWL_INITIAL(Wallet, wallets), 1, WALLETS, entities);
    check_pawl(pawl_db_flush(db));
    free(wallets);
}

pawl_entity *wallets_create_world(bench_venue *venue) {
    pawl_entity *entities = allocate(WALLETS, sizeof *entities);
    world_create(venue, &wallet_component, 1);
    wallets_spawn(venue->db, WORLD_ARCHETYPE, entities);
    return entities;
}

lmdb_table wallets_create_lmdb(const char *path, uint32_t flags) {
    Wallet *wallets = wallets_make();
    const lmdb_table table = lmdb_create_table(lmdb_create(path, flags), NULL);
    lmdb_load(table, NULL, wallets, sizeof *wallets, WALLETS);
    free(wallets);
    return table;
}

Wallet *wallets_read(pawl_db *db, const pawl_entity *entities) {
    Wallet *found = allocate(WALLETS, sizeof *found);
    pawl_txn *txn = world_begin_reading(db);
    for (uint32_t i = 0; i < WALLETS; i++) {
        check_pawl(PAWL_READ(txn, entities[i], Wallet, &found[i]));
    }
    check_pawl(pawl_txn_rollback(txn));
    return found;
}

int64_t wallets_sum(const Wallet *wallets, size_t count) {
    int64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += wallets[i].gold;
    }
    return total;
}

gold_trade trade_draw(random_stream *stream, wallet_range traders) {
    const uint32_t payer = random_below(stream, traders.count);
    const uint32_t ahead = payer + 1 + random_below(stream, traders.count - 1);
    const uint32_t payee = ahead < traders.count ? ahead : ahead - traders.count;
    const int64_t amount = 1 + (int64_t)random_below(stream, MAX_AMOUNT);
    return (gold_trade){{{traders.first + payer, -amount}, {traders.first + payee, amount}}};
}

pawl_status trade_apply(pawl_txn *txn, void *trade) {
    const change *sides = ((const gold_trade *)trade)->sides;
    for (size_t side = 0; side < 2; side++) {
        const pawl_entity entity = {sides[side].wallet};
        Wallet wallet;
        PAWL_TRY(PAWL_READ(txn, entity, Wallet, &wallet));
        wallet.gold += sides[side].gold;
        PAWL_TRY(PAWL_WRITE(txn, entity, Wallet, &wallet));
    }
    return PAWL_OK;
}

pawl_tsn trade_commit(pawl_db *db, const pawl_txn_options *options, const gold_trade *trade) {
    pawl_txn *txn = NULL;
    pawl_tsn tsn;
    check_pawl(pawl_txn_begin(db, options, &txn));
    check_pawl(trade_apply(txn, (void *)trade));
    check_pawl(pawl_txn_commit(txn, &tsn));
    return tsn;
}

void trade_commit_drawn(pawl_db *db, const pawl_entity *entities, gold_trade trade) {
    for (size_t side = 0; side < 2; side++) {
        trade.sides[side].wallet = entities[trade.sides[side].wallet].id;
    }
    trade_commit(db, &(pawl_txn_options){.durability = PAWL_GROUP}, &trade);
}

void wallets_verify(const char *what, Wallet *found, wallet_range traders, uint64_t trades) {
    Wallet *expected = wallets_make();
    random_stream stream = {0};
    for (uint64_t i = 0; i < trades; i++) {
        const gold_trade replayed = trade_draw(&stream, traders);
        for (size_t side = 0; side < 2; side++) {
            expected[replayed.sides[side].wallet].gold += replayed.sides[side].gold;
        }
    }
    for (uint32_t i = 0; i < WALLETS; i++) {
        verify_equal(what, found[i].gold, expected[i].gold);
    }
    free(expected);
    free(found);
}
