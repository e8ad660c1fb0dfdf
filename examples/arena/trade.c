/* Players sell each other items. A trade is an Immediate side-transaction: it is on disk when its
 * commit returns, without waiting for the tick's fence. */
#include "items.h"
#include "systems.h"

enum { TICKS_PER_TRADE = 4 };

/* Finds the first player from `*seller` on who has an item. There is always one, because an item is
 * thrown away only to make room for another. */
static pawl_status find_seller(pawl_txn *txn, const World *world, uint32_t *seller,
                               pawl_entity *item) {
    for (uint32_t tried = 0; tried < world->player_count; tried++) {
        const pawl_status status = items_oldest(txn, world->players[*seller], item);
        if (status != PAWL_NOT_FOUND) {
            return status;
        }
        *seller = (*seller + 1) % world->player_count;
    }
    return pawl_fail(PAWL_ABORTED, "no player has an item to sell");
}

/* A buyer who cannot meet the price pays what it has. */
static pawl_status sell(pawl_txn *txn, pawl_entity loot, pawl_entity seller, pawl_entity buyer) {
    Item item;
    Wallet seller_wallet;
    Wallet buyer_wallet;
    PAWL_TRY(PAWL_READ(txn, loot, Item, &item));
    PAWL_TRY(PAWL_READ(txn, seller, Wallet, &seller_wallet));
    PAWL_TRY(PAWL_READ(txn, buyer, Wallet, &buyer_wallet));

    const int64_t paid = item.price < buyer_wallet.gold ? item.price : buyer_wallet.gold;
    buyer_wallet.gold -= paid;
    seller_wallet.gold += paid;
    PAWL_TRY(items_give(txn, loot, buyer));
    PAWL_TRY(PAWL_WRITE(txn, seller, Wallet, &seller_wallet));
    return PAWL_WRITE(txn, buyer, Wallet, &buyer_wallet);
}

static pawl_status stage_trade(pawl_txn *txn, const World *world, uint64_t tick, Ledger *ledger) {
    Dice dice = dice_for(world->genesis.seed, DICE_TRADE, tick, 0);
    uint32_t seller = dice_below(&dice, world->player_count);
    pawl_entity loot = {0};
    PAWL_TRY(find_seller(txn, world, &seller, &loot));
    const uint32_t buyer =
        (seller + 1 + dice_below(&dice, world->player_count - 1)) % world->player_count;
    PAWL_TRY(sell(txn, loot, world->players[seller], world->players[buyer]));

    PAWL_TRY(PAWL_READ(txn, world->entity, Ledger, ledger));
    ledger->trades++;
    return PAWL_WRITE(txn, world->entity, Ledger, ledger);
}

/* The system writes nothing in its own transaction. If it wrote one of the trade's rows, it would
 * conflict with its own side-transaction. */
static pawl_status trade(pawl_context *context) {
    World *world = context->user;
    pawl_txn *side = NULL;
    Ledger ledger = {0};
    PAWL_TRY(
        pawl_context_begin_side(context, &(pawl_txn_options){.durability = PAWL_IMMEDIATE}, &side));
    const pawl_status status = stage_trade(side, world, context->tick, &ledger);
    if (status != PAWL_OK) {
        pawl_txn_rollback(side);
        return status;
    }
    PAWL_TRY(pawl_txn_commit(side, NULL));
    world->durable_trades = ledger.trades;
    return PAWL_OK;
}

/* A crash just after a trade cuts the tick, and the next start finishes it without trading again.
 */
pawl_status trade_add_systems(pawl_runtime *runtime, World *world) {
    return pawl_runtime_add(runtime, &(pawl_system){.name = "trade",
                                                    .user = world,
                                                    .run = trade,
                                                    .writes = "Wallet, Item, Ledger",
                                                    .destroys = "Loot",
                                                    .after = "score",
                                                    .divisor = TICKS_PER_TRADE});
}
