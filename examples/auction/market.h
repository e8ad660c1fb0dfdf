/* The rules of the auction house. Each runs in one transaction, so it happens whole or not at all.
 * PAWL_ABORTED means that the rules refuse it. */
#ifndef AUCTION_MARKET_H
#define AUCTION_MARKET_H

#include "schema.h"

enum { TRADER_COUNT = 16 };

typedef struct {
    pawl_db *db;
    uint32_t schema_version;
    int64_t lot_ns; /* how long a new lot stays open */
    pawl_entity house;
    pawl_entity traders[TRADER_COUNT];
} Market;

/* Fills in the house and the traders, which it first creates in an empty world. */
pawl_status market_open(Market *market);

/* Moves one of the seller's items into escrow, as a new lot. */
pawl_status market_list(pawl_txn *txn, const Market *market, pawl_entity seller);

/* Moves the bid into escrow, and gives the previous one back. */
pawl_status market_bid(pawl_txn *txn, pawl_entity lot, pawl_entity bidder, int64_t bid);

/* Adds the system that settles each lot when its time is up. */
pawl_status market_add_settlement(Market *market, pawl_runtime *runtime);

#endif
