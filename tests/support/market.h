/* An economy: players trade items for gold, and neither may appear or vanish. */
#ifndef PAWL_TESTS_SUPPORT_MARKET_H
#define PAWL_TESTS_SUPPORT_MARKET_H

#include "fixture.h"

enum { MARKET_PLAYERS = 12, MARKET_ITEMS = 40, MARKET_GOLD_EACH = 1000, MARKET_PRICE = 7 };

/* A player's gold and the price of the items it owns always add up to the same worth. */
typedef struct market {
    const char *purse; /* the component that holds the gold */
    pawl_entity players[MARKET_PLAYERS];
    pawl_entity items[MARKET_ITEMS];
} market;

typedef struct market_trader {
    const market *place;
    dice random;
} market_trader;

market found_market(const fixture *test, const char *purse);
/* A pawl_txn_body for a market_trader: a random player buys a random item from its owner. */
pawl_status trade_once(pawl_txn *txn, void *trader);
/* A pawl_txn_body for a market. A purse that is not Versioned needs a market at rest. */
pawl_status audit_market(pawl_txn *txn, void *place);

#endif
