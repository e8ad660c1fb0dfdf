/* Checks that no gold or item was created or lost, and that no lot was settled twice. */
#ifndef AUCTION_AUDIT_H
#define AUCTION_AUDIT_H

#include "market.h"

typedef struct {
    int64_t gold_in_wallets;
    int64_t gold_in_escrow;
    uint64_t items_held;
    uint64_t lots_open; /* each with one item in escrow */
    uint64_t lots_sold;
    uint64_t lots_unsold;
} Books;

/* Counts one snapshot, so trading can go on meanwhile. PAWL_ABORTED if it does not add up. */
pawl_status audit(const Market *market, Books *books);

#endif
