#include "market.h"

market found_market(const fixture *test, const char *purse) {
    market place = {.purse = purse};
    add_players(test, MARKET_PLAYERS, MARKET_GOLD_EACH, place.players);
    pawl_txn *txn = begin(test);
    for (size_t i = 0; i < MARKET_ITEMS; i++) {
        const pawl_entity owner = place.players[i % MARKET_PLAYERS];
        assert_ok(spawn_item(txn, owner, &place.items[i]));
        assert_ok(add_amount(txn, owner, purse, -MARKET_PRICE));
    }
    commit(txn);
    return place;
}

pawl_status trade_once(pawl_txn *txn, void *trader) {
    market_trader *self = trader;
    const market *place = self->place;
    const pawl_entity item = DICE_PICK(&self->random, place->items);
    const Owner buyer = {DICE_PICK(&self->random, place->players)};
    Owner seller;
    PAWL_TRY(PAWL_READ(txn, item, Owner, &seller));
    PAWL_TRY(add_amount(txn, buyer.entity, place->purse, -MARKET_PRICE));
    PAWL_TRY(add_amount(txn, seller.entity, place->purse, MARKET_PRICE));
    return PAWL_WRITE(txn, item, Owner, &buyer);
}

static pawl_status audit_player(pawl_txn *txn, const market *place, size_t player, int64_t *owned) {
    const pawl_filter filter = {"Owner.entity", PAWL_EQ, pawl_link(place->players[player])};
    const pawl_query query = {.filters = &filter, .filter_count = 1, .no_index = player % 4 == 0};
    uint64_t items = 0;
    int64_t gold = 0;
    PAWL_TRY(pawl_query_count(txn, &query, &items));
    PAWL_TRY(read_amount(txn, place->players[player], place->purse, &gold));
    EXPECT(gold + (int64_t)items * MARKET_PRICE == MARKET_GOLD_EACH);
    *owned += (int64_t)items;
    return PAWL_OK;
}

pawl_status audit_market(pawl_txn *txn, void *place) {
    const market *self = place;
    int64_t owned = 0;
    for (size_t player = 0; player < MARKET_PLAYERS; player++) {
        PAWL_TRY(audit_player(txn, self, player, &owned));
    }
    EXPECT(owned == MARKET_ITEMS);
    int64_t gold = 0;
    PAWL_TRY(sum_amounts(txn, self->purse, &gold));
    EXPECT(gold + owned * MARKET_PRICE == (int64_t)MARKET_PLAYERS * MARKET_GOLD_EACH);
    return PAWL_OK;
}
