/* What the auction house stores. All of it is Versioned, because all of it must be conserved. */
#ifndef AUCTION_SCHEMA_H
#define AUCTION_SCHEMA_H

#include <pawl/pawl.h>

/* The one House holds the totals that the audit compares the world with. */
PAWL_DEFINE(Ledger, (int64_t, gold_minted), (uint64_t, items_minted), (uint64_t, lots_listed));

PAWL_DEFINE(Wallet, (int64_t, gold));

/* The holder is a trader, or the lot that has the item in escrow. */
PAWL_DEFINE(Item, (pawl_entity, holder, PAWL_INDEXED));

/* A lot is also its own timer, and `ends_ns` is on the wall clock. Lots are numbered from 1.
 * `bidder` is null before the first bid. `bid` is gold in escrow, which has left the bidder. */
PAWL_DEFINE(Offer, (uint64_t, number), (int64_t, ends_ns, PAWL_INDEXED), (pawl_entity, seller),
            (pawl_entity, item), (pawl_entity, bidder), (int64_t, bid));

/* What is left of a settled lot. `buyer` is null if nobody bid. */
PAWL_DEFINE(Outcome, (uint64_t, number), (pawl_entity, buyer), (int64_t, price));

/* Since version 2: the house's share of a lot's price. */
PAWL_DEFINE(Fee, (int64_t, percent));

enum { LATEST_SCHEMA = 2 };

/* The options that open a world under `version`, migrating an older one. */
pawl_options schema_options(uint32_t version);

#endif
