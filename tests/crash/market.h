/* A small game with a hub, and what its clients know of it. Each order leaves a receipt, in which
 * the systems count what they have done about it. So the world shows what was lost or repeated. */
#ifndef PAWL_TESTS_CRASH_MARKET_H
#define PAWL_TESTS_CRASH_MARKET_H

#include "machine.h"
#include "verdict.h"
#include "world.h"

enum {
    MAX_CUSTOMERS = 4,
    RINGS = 3,        /* of an order's timers */
    SOUR_ATTEMPTS = 4 /* all but the last fail */
};

typedef enum order_kind {
    ORDER_PLAIN,     /* acknowledged */
    ORDER_ANSWERED,  /* with its own number */
    ORDER_SOUR,      /* its timer fails at first */
    ORDER_REGRETTED, /* a savepoint takes back all but the receipt */
    ORDER_ABORTED,   /* its handler fails; this kind and the next leave nothing */
    ORDER_CLASHING,  /* its commit breaks a unique key */
    ORDER_KINDS
} order_kind;

/* The request, the answer and the event. Orders are numbered from 1. */
typedef struct Order {
    uint64_t number;
} Order;

typedef struct Ledger {
    uint64_t sales;
    uint64_t online;
    uint64_t accounts; /* the sum of those that are online */
} Ledger;

typedef struct Receipt {
    uint64_t order;
    uint64_t heard; /* as an event */
    uint64_t paid;  /* for its parcel */
    uint64_t rings;
    uint64_t quiet_until; /* a tick */
} Receipt;

typedef enum fate { FATE_OPEN, FATE_KEPT, FATE_LOST } fate;

typedef struct order_record {
    order_kind kind;
    pawl_client sender;
    fate fate;
    bool is_settled;                  /* by a frame */
    uint64_t attempts[SOUR_ATTEMPTS]; /* the ticks in which its sour timer fired */
    uint32_t attempt_count;
    bool doubts_last_attempt; /* a crash has cut its tick */
} order_record;

typedef struct customer {
    pawl_client client; /* null: none */
    uint64_t account;
} customer;

typedef struct market {
    machine host;
    dice random;
    pawl_db *db;
    pawl_runtime *runtime;
    pawl_hub *hub;
    pawl_queue *sales;

    LIST(order_record) orders;
    LIST(pawl_client) client_ids; /* all that were ever given */
    customer customers[MAX_CUSTOMERS];
    uint64_t vouched_tsn; /* an Immediate commit that wrote nothing has read up to here */
    bool is_calm;         /* no system fails on purpose, unless an order says so */
    bool hook_has_failed;
    uint32_t failures_left; /* until the next calm tick; too few to lose events or joins */
} market;

static inline order_record *market_order(const market *game, uint64_t number) {
    DEMAND(number > 0 && number <= game->orders.count, "there is an order that nobody sent");
    return &game->orders.items[number - 1];
}

/* The tick in which a sour timer that has failed is to fire again. */
static inline uint64_t order_next_attempt(const order_record *order) {
    return order->attempts[order->attempt_count - 1] + (UINT64_C(1) << (order->attempt_count - 1));
}

/* ---- market_game.c ---- */

pawl_options market_options(void);
pawl_status market_attach(market *game);

/* Finds the one ledger, or leaves `entity` null. */
pawl_status market_ledger(pawl_txn *txn, pawl_entity *entity, Ledger *ledger);
pawl_status market_receipt(pawl_txn *txn, uint64_t order, pawl_entity *entity, Receipt *receipt);

/* Reads the ledger in an Immediate transaction, which is a side-transaction if there is a context.
 */
void market_vouch(market *game, pawl_context *context);

#endif
