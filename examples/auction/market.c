#include "market.h"

enum { STARTING_GOLD = 10000, ITEMS_EACH = 4, FEE_PERCENT = 5 };

/* Takes gold out if `gold` is negative. */
static pawl_status pay(pawl_txn *txn, pawl_entity owner, int64_t gold) {
    Wallet wallet;
    PAWL_TRY(PAWL_READ(txn, owner, Wallet, &wallet));
    wallet.gold += gold;
    if (wallet.gold < 0) {
        return pawl_fail(PAWL_ABORTED, "not enough gold");
    }
    return PAWL_WRITE(txn, owner, Wallet, &wallet);
}

static pawl_status hand_over(pawl_txn *txn, pawl_entity item, pawl_entity holder) {
    return PAWL_WRITE(txn, item, Item, &(Item){.holder = holder});
}

/* ---- Opening ---- */

static pawl_status found_house(pawl_txn *txn, const Market *market) {
    const Ledger ledger = {.gold_minted = TRADER_COUNT * STARTING_GOLD,
                           .items_minted = TRADER_COUNT * ITEMS_EACH};
    const Wallet empty = {0};
    const pawl_initial house[] = {PAWL_INITIAL(Ledger, &ledger), PAWL_INITIAL(Wallet, &empty)};
    PAWL_TRY(pawl_txn_spawn(txn, "House", house, market->schema_version >= 2 ? 2 : 1, 1, NULL));

    for (int32_t i = 0; i < TRADER_COUNT; i++) {
        const Wallet wallet = {.gold = STARTING_GOLD};
        Item item;
        PAWL_TRY(PAWL_SPAWN(txn, "Trader", &item.holder, PAWL_INITIAL(Wallet, &wallet)));
        for (int32_t j = 0; j < ITEMS_EACH; j++) {
            PAWL_TRY(PAWL_SPAWN(txn, "Goods", NULL, PAWL_INITIAL(Item, &item)));
        }
    }
    return PAWL_OK;
}

static pawl_status find_all(pawl_txn *txn, const char *archetype, pawl_entity *entities,
                            uint32_t count) {
    size_t found;
    PAWL_TRY(
        pawl_query_entities(txn, &(pawl_query){.archetype = archetype}, entities, count, &found));
    return found == count ? PAWL_OK : pawl_fail(PAWL_NOT_FOUND, "the world has lost a trader");
}

static pawl_status open_house(pawl_txn *txn, void *user) {
    Market *market = user;
    uint64_t houses;
    PAWL_TRY(pawl_query_count(txn, &(pawl_query){.archetype = "House"}, &houses));
    if (houses == 0) {
        PAWL_TRY(found_house(txn, market));
    }
    PAWL_TRY(find_all(txn, "House", &market->house, 1));
    return find_all(txn, "Trader", market->traders, TRADER_COUNT);
}

pawl_status market_open(Market *market) {
    return pawl_txn_retry(market->db, NULL, 0, open_house, market, NULL);
}

/* ---- Listing and bidding ---- */

pawl_status market_list(pawl_txn *txn, const Market *market, pawl_entity seller) {
    Offer offer = {.seller = seller, .ends_ns = pawl_wall_ns() + market->lot_ns};
    const pawl_status found = pawl_txn_find(txn, "Item.holder", pawl_link(seller), &offer.item);
    PAWL_TRY(found == PAWL_NOT_FOUND ? pawl_fail(PAWL_ABORTED, "nothing to sell") : found);

    Ledger ledger;
    PAWL_TRY(PAWL_READ(txn, market->house, Ledger, &ledger));
    offer.number = ++ledger.lots_listed;
    PAWL_TRY(PAWL_WRITE(txn, market->house, Ledger, &ledger));

    const Fee fee = {.percent = FEE_PERCENT};
    const pawl_initial values[] = {PAWL_INITIAL(Offer, &offer), PAWL_INITIAL(Fee, &fee)};
    pawl_entity lot;
    PAWL_TRY(pawl_txn_spawn(txn, "Lot", values, market->schema_version >= 2 ? 2 : 1, 1, &lot));
    return hand_over(txn, offer.item, lot);
}

/* Transactions are serializable, so a bid that races another, or the settling, has a conflict. */
pawl_status market_bid(pawl_txn *txn, pawl_entity lot, pawl_entity bidder, int64_t bid) {
    Offer offer;
    PAWL_TRY(PAWL_READ(txn, lot, Offer, &offer));
    if (pawl_wall_ns() >= offer.ends_ns) {
        return pawl_fail(PAWL_ABORTED, "the lot has ended");
    }
    if (bidder.id == offer.seller.id) {
        return pawl_fail(PAWL_ABORTED, "the seller may not bid");
    }
    if (bid <= offer.bid) {
        return pawl_fail(PAWL_ABORTED, "the bid is too low");
    }
    if (offer.bidder.id != 0) {
        PAWL_TRY(pay(txn, offer.bidder, offer.bid));
    }
    PAWL_TRY(pay(txn, bidder, -bid));
    offer.bidder = bidder;
    offer.bid = bid;
    return PAWL_WRITE(txn, lot, Offer, &offer);
}

/* ---- Settling ---- */

/* Pawl destroys the lot in the same commit, so it settles once, across crashes too. */
static pawl_status settle(pawl_context *context, const pawl_firing *firing) {
    const Market *market = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    Offer offer;
    PAWL_TRY(PAWL_READ(txn, firing->timer, Offer, &offer));

    int64_t share = 0;
    if (market->schema_version >= 2) {
        Fee fee;
        PAWL_TRY(PAWL_READ(txn, firing->timer, Fee, &fee));
        share = offer.bid * fee.percent / 100;
        PAWL_TRY(pay(txn, market->house, share));
    }
    PAWL_TRY(pay(txn, offer.seller, offer.bid - share));
    PAWL_TRY(hand_over(txn, offer.item, offer.bidder.id != 0 ? offer.bidder : offer.seller));

    const Outcome outcome = {.number = offer.number, .buyer = offer.bidder, .price = offer.bid};
    return PAWL_SPAWN(txn, "Receipt", NULL, PAWL_INITIAL(Outcome, &outcome));
}

pawl_status market_add_settlement(Market *market, pawl_runtime *runtime) {
    const pawl_timers lots = {.expiry = "Offer.ends_ns", .clock = PAWL_WALL_TIME};
    return pawl_runtime_add(runtime,
                            &(pawl_system){.name = "settle",
                                           .user = market,
                                           .timers = &lots,
                                           .fire = settle,
                                           .reads = market->schema_version >= 2 ? "Fee" : NULL,
                                           .writes = "Wallet, Item",
                                           .spawns = "Receipt"});
}
