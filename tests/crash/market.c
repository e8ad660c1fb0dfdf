/* The market's clients, its power losses, and the check of what survives them. */
#include "market.h"
#include "modes.h"

#include "recovery/open/testing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LIVES = 12, MAX_ACTIONS = 60, FRAME_SEQUENCE_AT = 21, FRAME_ITEMS_AT = 38 };

static bool accepts(const market *game, pawl_status status) {
    DEMAND(status == PAWL_OK || machine_has_crashed(&game->host),
           "a call failed with \"%s\", which no fault explains: %s", pawl_status_name(status),
           pawl_last_error());
    return status == PAWL_OK;
}

static uint64_t take_number(const uint8_t **at, size_t size) {
    uint64_t number = 0;
    memcpy(&number, *at, size);
    *at += size;
    return number;
}

/* `reply` is 0 for an acknowledgement. */
static void settle(market *game, uint64_t number, uint64_t reply) {
    order_record *order = market_order(game, number);
    const uint64_t wanted = order->kind >= ORDER_ABORTED    ? PAWL_REPLY_REFUSAL
                            : order->kind == ORDER_ANSWERED ? PAWL_REPLY_ANSWER
                                                            : 0;
    DEMAND(!order->is_settled && reply == wanted,
           "order %" PRIu64 " gets a second reply, or one of kind %" PRIu64 " and not %" PRIu64,
           number, reply, wanted);
    order->is_settled = true;
    order->fate = reply == PAWL_REPLY_REFUSAL ? FATE_LOST : FATE_KEPT;
    tally(REQUESTS_SETTLED, 1);
}

/* The hub has no views, so every item is a reply. An order's number is its sequence. */
static void read_frame(market *game, pawl_client client, const uint8_t *frame, const uint8_t *end) {
    const uint8_t *at = frame + FRAME_SEQUENCE_AT;
    const uint64_t settled = take_number(&at, 8);
    for (at = frame + FRAME_ITEMS_AT; at < end;) {
        DEMAND(take_number(&at, 1) == PAWL_ITEM_REPLY, "a frame holds more than replies");
        const uint64_t first = take_number(&at, 8);
        const uint64_t last = take_number(&at, 8);
        const uint64_t reply = take_number(&at, 1);
        at += sizeof(uint16_t); /* the answer's type */
        const uint64_t size = take_number(&at, 4);
        DEMAND(first == last && (reply != PAWL_REPLY_ANSWER ||
                                 (size == sizeof first && memcmp(at, &first, size) == 0)),
               "order %" PRIu64 " gets the wrong answer", first);
        settle(game, first, reply);
        at += size;
    }
    for (uint64_t number = 1; number <= settled; number++) {
        const order_record *order = market_order(game, number);
        if (order->sender.id == client.id && !order->is_settled) {
            settle(game, number, 0);
        }
    }
}

static void take_messages(market *game, pawl_client client) {
    static uint8_t bytes[1 << 16];
    size_t size = 0;
    DEMAND_OK(pawl_hub_take(game->hub, client, bytes, sizeof bytes, &size));
    for (const uint8_t *message = bytes; message < bytes + size;) {
        const uint8_t *at = message;
        const uint8_t *end = message + take_number(&at, 4);
        if (*at == PAWL_MESSAGE_FRAME) {
            read_frame(game, client, message, end);
        }
        message = end;
    }
}

static void join(market *game, customer *who) {
    who->account = 1 + dice_below(&game->random, 1 << 30);
    if (!accepts(game,
                 pawl_hub_join(game->hub, &who->account, sizeof who->account, &who->client))) {
        return;
    }
    for (size_t i = 0; i < game->client_ids.count; i++) {
        DEMAND(game->client_ids.items[i].id != who->client.id,
               "client id %" PRIu64 " was given again", who->client.id);
    }
    *LIST_ADD(&game->client_ids) = who->client;
}

static void send_order(market *game, const customer *who) {
    *LIST_ADD(&game->orders) =
        (order_record){.kind = dice_below(&game->random, ORDER_KINDS), .sender = who->client};
    const Order order = {game->orders.count};
    DEMAND_OK(pawl_hub_submit(game->hub, who->client, 0, order.number, &order, sizeof order));
}

static uint64_t count_of(pawl_txn *txn, const char *field, uint64_t order) {
    const pawl_filter filter = {field, PAWL_EQ, pawl_uint(order)};
    uint64_t count = 0;
    DEMAND_OK(pawl_query_count(txn, &(pawl_query){.filters = &filter, .filter_count = 1}, &count));
    return count;
}

static void check_timers(const order_record *order, const Receipt *receipt, uint64_t timers,
                         uint64_t ticks) {
    const uint64_t wanted = order->kind == ORDER_SOUR ? 1 : RINGS;
    DEMAND(receipt->rings <= wanted && timers == (receipt->rings < wanted),
           "order %" PRIu64 " has %" PRIu64 " timers after %" PRIu64 " rings", receipt->order,
           timers, receipt->rings);
    const bool is_late = order->kind == ORDER_SOUR
                             ? order->attempt_count == 0 || order_next_attempt(order) < ticks
                             : receipt->quiet_until < ticks;
    DEMAND(timers == 0 || !is_late, "the timer of order %" PRIu64 " did not fire", receipt->order);
}

/* Returns whether the order has left a receipt. */
static bool check_order(market *game, pawl_txn *txn, uint64_t number, uint64_t ticks) {
    order_record *order = market_order(game, number);
    pawl_entity sale;
    Receipt receipt = {0};
    const bool is_kept = market_receipt(txn, number, &sale, &receipt) == PAWL_OK;
    const bool is_delivered = is_kept && order->kind != ORDER_REGRETTED;
    DEMAND(is_kept || order->fate != FATE_KEPT, "order %" PRIu64 " was lost", number);
    DEMAND(!is_kept || (order->fate != FATE_LOST && order->kind < ORDER_ABORTED),
           "order %" PRIu64 " counts, though it had failed or was lost", number);
    const uint64_t parcels = count_of(txn, "Parcel.order", number);
    const uint64_t timers = count_of(txn, "Bell.order", number);
    DEMAND(parcels + receipt.paid == is_delivered && receipt.heard == is_delivered,
           "order %" PRIu64 " has %" PRIu64 " parcels, %" PRIu64 " payments and %" PRIu64 " events",
           number, parcels, receipt.paid, receipt.heard);
    if (is_delivered) {
        check_timers(order, &receipt, timers, ticks);
    } else {
        DEMAND(timers + receipt.rings == 0, "order %" PRIu64 " has left a timer", number);
    }
    return is_kept;
}

/* After a calm tick, no event, join or departure waits. */
static void check_world(market *game) {
    pawl_txn *txn = NULL;
    pawl_db_stats stats;
    pawl_entity books;
    Ledger stored;
    Ledger wanted = {0};
    DEMAND_OK(pawl_db_get_stats(game->db, &stats));
    DEMAND_OK(pawl_txn_begin(game->db, &(pawl_txn_options){.read_only = true}, &txn));
    DEMAND_OK(market_ledger(txn, &books, &stored));
    for (uint64_t number = 1; number <= game->orders.count; number++) {
        wanted.sales += check_order(game, txn, number, stats.ticks);
    }
    for (size_t i = 0; i < MAX_CUSTOMERS; i++) {
        wanted.online += game->customers[i].client.id != 0;
        wanted.accounts += game->customers[i].account;
    }
    DEMAND(books.id != 0 && stored.sales == wanted.sales,
           "the ledger has %" PRIu64 " sales for %" PRIu64 " receipts", stored.sales, wanted.sales);
    DEMAND(stored.online == wanted.online && stored.accounts == wanted.accounts,
           "the ledger has %" PRIu64 " clients for %" PRIu64 ", or the wrong accounts",
           stored.online, wanted.online);
    DEMAND_OK(pawl_txn_rollback(txn));
}

static void step(market *game, bool is_calm) {
    game->is_calm = is_calm;
    game->hook_has_failed = false;
    const pawl_status status = pawl_runtime_step(game->runtime, OS_MILLISECOND_NS);
    if (!game->hook_has_failed && accepts(game, status) && is_calm &&
        !machine_has_crashed(&game->host)) {
        check_world(game);
        game->failures_left = 2;
    }
}

static void act(market *game) {
    customer *who = &game->customers[dice_below(&game->random, MAX_CUSTOMERS)];
    const uint32_t choice = dice_below(&game->random, 20);
    if (choice < 6) {
        step(game, choice < 2);
    } else if (choice < 8) {
        db_pump_log(game->db);
    } else if (choice == 8) {
        db_pump_checkpoints(game->db);
    } else if (choice == 9) {
        market_vouch(game, NULL);
    } else if (who->client.id == 0) {
        join(game, who);
    } else if (choice == 10) {
        DEMAND_OK(pawl_hub_leave(game->hub, who->client));
        *who = (customer){0};
    } else {
        send_order(game, who);
    }
    for (size_t i = 0; i < MAX_CUSTOMERS; i++) {
        if (game->customers[i].client.id != 0) {
            take_messages(game, game->customers[i].client);
        }
    }
}

/* Forgets the attempts of the ticks that the crash has taken back. */
static void rewind_attempts(order_record *order, const pawl_recovery *recovery) {
    while (order->attempt_count > 0 &&
           order->attempts[order->attempt_count - 1] >= recovery->ticks_begun) {
        order->attempt_count--;
    }
    order->doubts_last_attempt =
        order->attempt_count > 0 &&
        order->attempts[order->attempt_count - 1] >= recovery->ticks_fenced;
}

/* What an open shows of each order is final. */
static void check_recovery(market *game) {
    pawl_recovery recovery;
    pawl_txn *txn = NULL;
    DEMAND_OK(pawl_db_recovery(game->db, &recovery));
    DEMAND(recovery.tsn.number >= game->vouched_tsn,
           "commit %" PRIu64 " was lost after an Immediate transaction had read it",
           game->vouched_tsn);
    tally(CUT_TICKS_FOUND, recovery.ticks_begun > recovery.ticks_fenced);
    DEMAND_OK(pawl_txn_begin(game->db, &(pawl_txn_options){.read_only = true}, &txn));
    for (uint64_t number = 1; number <= game->orders.count; number++) {
        order_record *order = market_order(game, number);
        const fate shown = count_of(txn, "Receipt.order", number) > 0 ? FATE_KEPT : FATE_LOST;
        DEMAND(order->fate == FATE_OPEN || order->fate == shown, "order %" PRIu64 " %s", number,
               shown == FATE_LOST ? "was lost after it was settled or seen" : "has come back");
        order->fate = shown;
        rewind_attempts(order, &recovery);
    }
    DEMAND_OK(pawl_txn_rollback(txn));
}

/* A commit before the first-tick hook must leave the world new. */
static void commit_early(market *game) {
    pawl_txn *txn = NULL;
    DEMAND_OK(pawl_txn_begin(game->db, NULL, &txn));
    DEMAND_OK(pawl_txn_spawn(txn, "Visit", NULL, 0, 1, NULL));
    accepts(game, pawl_txn_commit(txn, NULL));
}

static void live(market *game, bool is_last) {
    check_recovery(game);
    if (dice_one_in(&game->random, 3)) {
        commit_early(game);
    }
    if (accepts(game, market_attach(game))) {
        for (uint32_t left = dice_below(&game->random, MAX_ACTIONS);
             left > 0 && !machine_has_crashed(&game->host); left--) {
            act(game);
        }
    }
    for (bool is_checked = !is_last; !is_checked; is_checked = !game->hook_has_failed) {
        step(game, true);
    }
    accepts(game, pawl_runtime_destroy(game->runtime));
    if (!machine_has_crashed(&game->host) && dice_one_in(&game->random, 3)) {
        accepts(game, pawl_db_close(game->db));
    } else {
        db_abandon(game->db);
    }
    game->runtime = NULL;
    memset(game->customers, 0, sizeof game->customers);
}

void mode_market(const file_path *folder, uint64_t seed) {
    market game = {.random = {seed}};
    const pawl_options options = market_options();
    machine_open(&game.host, folder, dice_roll(&game.random));
    tally("power losses", 0);
    for (int life = 0; life <= LIVES; life++) {
        verdict_detail("life %d", life);
        machine_plan(&game.host, (fault){life < LIVES ? FAULT_CRASH : FAULT_NONE,
                                         dice_below(&game.random, 40), .late = life % 4 != 0});
        if (accepts(&game,
                    db_open(&game.host.os, game.host.drive.folder.text, &options, &game.db))) {
            live(&game, life == LIVES);
        }
        machine_check_leaks(&game.host);
        if (!dice_one_in(&game.random, 6)) {
            disk_lose_power(&game.host.drive);
            tally("power losses", 1);
        }
    }
    tally("clients", game.client_ids.count);
    free(game.orders.items);
    free(game.client_ids.items);
    machine_close(&game.host);
}
