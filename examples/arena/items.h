/* Players' bags. A bag is the items that link to its owner; it has a size, so loot levels off. */
#ifndef ARENA_ITEMS_H
#define ARENA_ITEMS_H

#include "dice.h"
#include "schema.h"

enum { BAG_ITEMS = 8 };

/* The owner's oldest item, or PAWL_NOT_FOUND. */
pawl_status items_oldest(pawl_txn *txn, pawl_entity owner, pawl_entity *item);

/* Moves an item into the player's bag. If that is full, its oldest item is thrown away. */
pawl_status items_give(pawl_txn *txn, pawl_entity loot, pawl_entity player);

/* A price to suit a monster's level. */
int64_t items_price(int32_t level, Dice *dice);

#endif
