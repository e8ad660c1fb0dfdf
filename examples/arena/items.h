/* Players' bags. A bag is the items that link to its owner; it has a size, so loot levels off. */
#ifndef ARENA_ITEMS_H
#define ARENA_ITEMS_H

#include "dice.h"
#include "schema.h"

enum { BAG_ITEMS = 8 };

/* The player's oldest item, or PAWL_NOT_FOUND. */
pawl_status items_oldest(pawl_txn *txn, pawl_entity owner, pawl_entity *item);

/* Throws away the oldest item of a full bag. */
pawl_status items_make_room(pawl_txn *txn, pawl_entity owner);

/* Puts a new item in the bag, with a price to suit `level`. */
pawl_status items_grant(pawl_txn *txn, pawl_entity owner, pawl_entity dropped_by, int32_t level,
                        Dice *dice);

#endif
