#include "items.h"

pawl_status items_oldest(pawl_txn *txn, pawl_entity owner, pawl_entity *item) {
    return pawl_txn_find(txn, "Item.owner", pawl_link(owner), item);
}

static pawl_status make_room(pawl_txn *txn, pawl_entity owner) {
    const pawl_filter owned = {"Item.owner", PAWL_EQ, pawl_link(owner)};
    uint64_t count = 0;
    PAWL_TRY(pawl_query_count(txn, &(pawl_query){.filters = &owned, .filter_count = 1}, &count));
    if (count < BAG_ITEMS) {
        return PAWL_OK;
    }
    pawl_entity oldest;
    PAWL_TRY(items_oldest(txn, owner, &oldest));
    return pawl_txn_destroy(txn, oldest);
}

pawl_status items_give(pawl_txn *txn, pawl_entity loot, pawl_entity player) {
    Item item;
    PAWL_TRY(PAWL_READ(txn, loot, Item, &item));
    PAWL_TRY(make_room(txn, player));
    item.owner = player;
    return PAWL_WRITE(txn, loot, Item, &item);
}

int64_t items_price(int32_t level, Dice *dice) {
    return dice_between(dice, 1, 10 + level);
}
