/* What the auction house stores. All of it is Versioned, because all of it must be conserved. */
#ifndef AUCTION_SCHEMA_H
#define AUCTION_SCHEMA_H

#include <pawl/pawl.h>

/* The one House holds the totals that the audit compares the world with. */
typedef struct {
    int64_t gold_minted;
    uint64_t items_minted;
    uint64_t lots_listed;
} Ledger;

typedef struct {
    int64_t gold;
} Wallet;

/* The holder is a trader, or the lot that has the item in escrow. */
typedef struct {
    pawl_entity holder;
} Item;

/* A lot is also its own timer. `bid` is gold in escrow: it has left the bidder's wallet. */
typedef struct {
    uint64_t number; /* from 1 */
    int64_t ends_ns; /* on the wall clock */
    pawl_entity seller;
    pawl_entity item;
    pawl_entity bidder; /* null before the first bid */
    int64_t bid;
} Offer;

/* What is left of a settled lot. */
typedef struct {
    uint64_t number;
    pawl_entity buyer; /* null if nobody bid */
    int64_t price;
} Outcome;

/* Since version 2: the house's share of a lot's price. */
typedef struct {
    int64_t percent;
} Fee;

enum { LATEST_SCHEMA = 2 };

/* The options that open a world under `version`, migrating an older one. */
pawl_options schema_options(uint32_t version);

#endif
