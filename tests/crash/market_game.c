/* The market's schema and systems. Once the machine has crashed, their calls may fail. */
#include "market.h"
#include "modes.h"

#include <inttypes.h>
#include <string.h>

typedef struct Guest {
    uint64_t client;
    uint64_t account;
} Guest;

typedef struct Parcel {
    uint64_t order;
} Parcel;

typedef struct Bell {
    int64_t tick;
    uint64_t order;
} Bell;

pawl_options market_options(void) {
    static const pawl_field ledger[] = {PAWL_FIELD(Ledger, sales), PAWL_FIELD(Ledger, online),
                                        PAWL_FIELD(Ledger, accounts)};
    static const pawl_field receipt[] = {
        PAWL_FIELD_WITH(Receipt, order, PAWL_UNIQUE), PAWL_FIELD(Receipt, heard),
        PAWL_FIELD(Receipt, paid), PAWL_FIELD(Receipt, rings), PAWL_FIELD(Receipt, quiet_until)};
    static const pawl_field guest[] = {PAWL_FIELD_WITH(Guest, client, PAWL_UNIQUE),
                                       PAWL_FIELD(Guest, account)};
    static const pawl_field parcel[] = {PAWL_FIELD_WITH(Parcel, order, PAWL_UNIQUE)};
    static const pawl_field bell[] = {PAWL_FIELD_WITH(Bell, tick, PAWL_INDEXED),
                                      PAWL_FIELD(Bell, order)};
    static const pawl_component components[] = {PAWL_COMPONENT(Ledger, PAWL_VERSIONED, ledger),
                                                PAWL_COMPONENT(Receipt, PAWL_VERSIONED, receipt),
                                                PAWL_COMPONENT(Guest, PAWL_VERSIONED, guest),
                                                PAWL_COMPONENT(Parcel, PAWL_VERSIONED, parcel),
                                                PAWL_COMPONENT(Bell, PAWL_VERSIONED, bell)};
    static const pawl_archetype archetypes[] = {{"Books", "Ledger"},
                                                {"Sale", "Receipt"},
                                                {"Visit", "Guest"},
                                                {"Pickup", "Parcel"},
                                                {"Timer", "Bell"}};
    return (pawl_options){.components = components,
                          .component_count = PAWL_COUNT(components),
                          .archetypes = archetypes,
                          .archetype_count = PAWL_COUNT(archetypes),
                          .log_segment_bytes = 16 << 10,
                          .checkpoint_bytes = 64 << 10};
}

pawl_status market_ledger(pawl_txn *txn, pawl_entity *entity, Ledger *ledger) {
    pawl_cursor *cursor = NULL;
    *entity = (pawl_entity){0};
    *ledger = (Ledger){0};
    PAWL_TRY(pawl_cursor_open(txn, &(pawl_query){.reads = "Ledger"}, &cursor));
    for (pawl_run *rows; (rows = pawl_cursor_next(cursor)) != NULL;) {
        DEMAND(entity->id == 0 && rows->count == 1, "the world was founded twice");
        *entity = rows->entities[0];
        *ledger = PAWL_COLUMN(rows, Ledger)[0];
    }
    return pawl_cursor_close(cursor);
}

pawl_status market_receipt(pawl_txn *txn, uint64_t order, pawl_entity *entity, Receipt *receipt) {
    PAWL_TRY(pawl_txn_find(txn, "Receipt.order", pawl_uint(order), entity));
    return PAWL_READ(txn, *entity, Receipt, receipt);
}

void market_vouch(market *game, pawl_context *context) {
    const pawl_txn_options options = {.durability = PAWL_IMMEDIATE};
    pawl_txn *txn = NULL;
    pawl_entity books;
    Ledger ledger;
    pawl_tsn tsn = {0};
    if (machine_has_crashed(&game->host)) {
        return;
    }
    DEMAND_OK(context != NULL ? pawl_context_begin_side(context, &options, &txn)
                              : pawl_txn_begin(game->db, &options, &txn));
    DEMAND_OK(market_ledger(txn, &books, &ledger));
    if (pawl_txn_commit(txn, &tsn) == PAWL_OK) {
        game->vouched_tsn = tsn.number;
    } else {
        DEMAND(machine_has_crashed(&game->host), "a reader failed: %s", pawl_last_error());
    }
}

/* Every body starts here, so that a tick can be cut before any run, request or firing. */
static pawl_status begin_body(pawl_context *context) {
    market *game = context->user;
    if (dice_one_in(&game->random, 6)) {
        market_vouch(game, context);
    }
    return machine_has_crashed(&game->host) ? pawl_fail(PAWL_ABORTED, "the power is off") : PAWL_OK;
}

static pawl_status fail_sometimes(market *game) {
    if (game->is_calm || game->failures_left == 0 || !dice_one_in(&game->random, 6)) {
        return PAWL_OK;
    }
    game->failures_left--;
    return pawl_fail(PAWL_ABORTED, "on purpose");
}

static pawl_status spawn(pawl_txn *txn, const char *archetype, pawl_initial value) {
    return pawl_txn_spawn(txn, archetype, &value, 1, 1, NULL);
}

static pawl_status found(pawl_context *context, bool world_is_new) {
    market *game = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    pawl_entity books;
    Ledger ledger;
    PAWL_TRY(market_ledger(txn, &books, &ledger));
    DEMAND(world_is_new == (books.id == 0), "the first-tick hook is told that %s",
           world_is_new ? "a founded world is new" : "a new world is founded");
    if (!world_is_new) {
        return PAWL_OK;
    }
    tally("worlds told that they are new", 1);
    PAWL_TRY(spawn(txn, "Books", (pawl_initial)PAWL_INITIAL(Ledger, &ledger)));
    game->hook_has_failed = dice_one_in(&game->random, 3);
    return game->hook_has_failed ? pawl_fail(PAWL_ABORTED, "on purpose") : PAWL_OK;
}

static pawl_status see_off(pawl_txn *txn, pawl_client client, uint64_t account) {
    pawl_entity visit;
    Guest guest;
    DEMAND(pawl_txn_find(txn, "Guest.client", pawl_uint(client.id), &visit) == PAWL_OK,
           "client %" PRIu64 " leaves twice, or has not joined", client.id);
    PAWL_TRY(PAWL_READ(txn, visit, Guest, &guest));
    DEMAND(guest.account == account, "client %" PRIu64 " leaves with another account", client.id);
    return pawl_txn_destroy(txn, visit);
}

static pawl_status doorman(pawl_context *context) {
    pawl_clients *clients = pawl_context_clients(context);
    const pawl_client *joined = NULL;
    const pawl_client *left = NULL;
    const size_t joins = pawl_clients_joined(clients, &joined);
    const size_t departures = pawl_clients_left(clients, &left);
    pawl_client_info info;
    pawl_entity books;
    Ledger ledger;
    PAWL_TRY(begin_body(context));
    pawl_txn *txn = pawl_context_txn(context);
    PAWL_TRY(market_ledger(txn, &books, &ledger));
    for (size_t i = 0; i < joins; i++) {
        PAWL_TRY(pawl_clients_info(clients, joined[i], &info));
        PAWL_TRY(spawn(txn, "Visit",
                       (pawl_initial)PAWL_INITIAL(Guest, &(Guest){joined[i].id, info.account})));
        ledger.online++;
        ledger.accounts += info.account;
    }
    for (size_t i = 0; i < departures; i++) {
        PAWL_TRY(pawl_clients_info(clients, left[i], &info));
        PAWL_TRY(see_off(txn, left[i], info.account));
        ledger.online--;
        ledger.accounts -= info.account;
    }
    PAWL_TRY(PAWL_WRITE(txn, books, Ledger, &ledger));
    return fail_sometimes(context->user);
}

/* An order's timer, parcel and event. */
static pawl_status deliver(pawl_context *context, const Order *order) {
    const market *game = context->user;
    pawl_commands *commands = pawl_context_commands(context);
    pawl_writer *writer = NULL;
    const pawl_initial parcel = PAWL_INITIAL(Parcel, &(Parcel){order->number});
    PAWL_TRY(
        spawn(pawl_context_txn(context), "Timer",
              (pawl_initial)PAWL_INITIAL(Bell, &(Bell){(int64_t)context->tick, order->number})));
    DEMAND(pawl_commands_spawn(commands, "Pickup", &parcel, 1).id != 0, "a parcel is refused: %s",
           pawl_last_error());
    DEMAND(pawl_commands_spawn(commands, "Pickup", &parcel, 1).id == 0,
           "a queued spawn has not reserved its key");
    PAWL_TRY(PAWL_WRITER(context, game->sales, Order, &writer));
    PAWL_PUSH(writer, Order, order);
    return PAWL_OK;
}

static pawl_status sell(pawl_context *context, const pawl_request *request) {
    const Order *order = request->value;
    const order_kind wanted = market_order(context->user, order->number)->kind;
    const pawl_initial receipt = PAWL_INITIAL(Receipt, &(Receipt){.order = order->number});
    pawl_savepoint before;
    pawl_entity books;
    Ledger ledger;
    PAWL_TRY(begin_body(context));
    pawl_txn *txn = pawl_context_txn(context);
    PAWL_TRY(market_ledger(txn, &books, &ledger));
    ledger.sales++;
    PAWL_TRY(PAWL_WRITE(txn, books, Ledger, &ledger));
    PAWL_TRY(spawn(txn, "Sale", receipt));
    PAWL_TRY(pawl_txn_savepoint(txn, &before));
    PAWL_TRY(deliver(context, order));
    if (wanted != ORDER_PLAIN && wanted != ORDER_SOUR) {
        PAWL_TRY(PAWL_ANSWER(pawl_context_clients(context), request->ticket, Order, order));
    }
    if (wanted == ORDER_REGRETTED) {
        return pawl_txn_rollback_to(txn, before);
    }
    if (wanted == ORDER_CLASHING) {
        return spawn(txn, "Sale", receipt);
    }
    return wanted == ORDER_ABORTED ? pawl_fail(PAWL_ABORTED, "on purpose") : PAWL_OK;
}

/* Takes its events twice, with a rollback between. */
static pawl_status auditor(pawl_context *context) {
    market *game = context->user;
    const Order *orders = NULL;
    size_t first_count = 0;
    size_t count = 0;
    pawl_savepoint before;
    PAWL_TRY(begin_body(context));
    pawl_txn *txn = pawl_context_txn(context);
    PAWL_TRY(pawl_txn_savepoint(txn, &before));
    PAWL_TRY(PAWL_BORROW(context, game->sales, Order, &orders, &first_count));
    PAWL_TRY(pawl_txn_rollback_to(txn, before));
    if (!game->is_calm && dice_one_in(&game->random, 3)) {
        return PAWL_OK;
    }
    PAWL_TRY(PAWL_BORROW(context, game->sales, Order, &orders, &count));
    DEMAND(count == first_count, "a rollback has not given back the events that were taken");
    for (size_t i = 0; i < count; i++) {
        pawl_entity sale;
        Receipt receipt;
        PAWL_TRY(market_receipt(txn, orders[i].number, &sale, &receipt));
        receipt.heard++;
        PAWL_TRY(PAWL_WRITE(txn, sale, Receipt, &receipt));
    }
    return fail_sometimes(game);
}

/* Two systems run this, and both reach for the same parcels. */
static pawl_status pick_up(pawl_context *context) {
    market *game = context->user;
    pawl_cursor *cursor = NULL;
    PAWL_TRY(begin_body(context));
    pawl_txn *txn = pawl_context_txn(context);
    PAWL_TRY(pawl_cursor_open(txn, &(pawl_query){.reads = "Parcel"}, &cursor));
    for (pawl_run *rows; (rows = pawl_cursor_next(cursor)) != NULL;) {
        const Parcel *parcels = PAWL_COLUMN(rows, Parcel);
        for (uint32_t i = 0; i < rows->count; i++) {
            pawl_entity sale;
            Receipt receipt;
            if (!dice_one_in(&game->random, 3) &&
                pawl_commands_claim(pawl_context_commands(context), rows->entities[i])) {
                PAWL_TRY(market_receipt(txn, parcels[i].order, &sale, &receipt));
                receipt.paid++;
                PAWL_TRY(PAWL_WRITE(txn, sale, Receipt, &receipt));
                tally(CLAIMS, 1);
            }
        }
    }
    PAWL_TRY(pawl_cursor_close(cursor));
    return fail_sometimes(game);
}

/* Fails until the last attempt, and checks that each comes when its back-off is over. */
static pawl_status attempt(order_record *order, uint64_t tick) {
    if (order->doubts_last_attempt && order->attempts[order->attempt_count - 1] == tick) {
        order->attempt_count--;
    }
    order->doubts_last_attempt = false;
    DEMAND(order->attempt_count < SOUR_ATTEMPTS, "a timer fires again after it has succeeded");
    DEMAND(order->attempt_count == 0 || tick == order_next_attempt(order),
           "a timer that has failed fires in tick %" PRIu64 ", and should in %" PRIu64, tick,
           order_next_attempt(order));
    order->attempts[order->attempt_count++] = tick;
    tally(TIMERS_RETRIED, order->attempt_count > 1);
    return order->attempt_count < SOUR_ATTEMPTS ? pawl_fail(PAWL_ABORTED, "on purpose") : PAWL_OK;
}

/* The first ring writes the expiry that the timer had, and the second spawns a timer that is due.
 */
static pawl_status ring(pawl_context *context, const pawl_firing *firing) {
    pawl_entity sale;
    Receipt receipt;
    Bell bell;
    PAWL_TRY(begin_body(context));
    pawl_txn *txn = pawl_context_txn(context);
    PAWL_TRY(PAWL_READ(txn, firing->timer, Bell, &bell));
    PAWL_TRY(market_receipt(txn, bell.order, &sale, &receipt));
    DEMAND(context->tick >= receipt.quiet_until, "a timer fires in the tick that a handler set it");
    receipt.rings++;
    receipt.quiet_until = context->tick + 1;
    PAWL_TRY(PAWL_WRITE(txn, sale, Receipt, &receipt));
    order_record *order = market_order(context->user, bell.order);
    if (order->kind == ORDER_SOUR) {
        return attempt(order, context->tick);
    }
    if (receipt.rings == 1) {
        return PAWL_WRITE(txn, firing->timer, Bell, &bell);
    }
    bell.tick = (int64_t)context->tick;
    return receipt.rings < RINGS ? spawn(txn, "Timer", (pawl_initial)PAWL_INITIAL(Bell, &bell))
                                 : PAWL_OK;
}

static void on_failure(void *user, const pawl_failure *failure) {
    const market *game = user;
    DEMAND(failure->status == PAWL_ABORTED || machine_has_crashed(&game->host) ||
               (failure->status == PAWL_DUPLICATE && strcmp(failure->system, "sell") == 0),
           "%s failed, which no fault explains: %s", failure->system, failure->message);
}

static pawl_role admit(void *user, const void *credentials, size_t size, uint64_t *account) {
    (void)user;
    memcpy(account, credentials, size);
    return PAWL_PLAYER;
}

pawl_status market_attach(market *game) {
    static const pawl_field fields[] = {PAWL_FIELD(Order, number)};
    static const pawl_request_type request = PAWL_REQUEST(Order, fields, .burst = 1000);
    static const pawl_answer_type answer = PAWL_ANSWER_TYPE(Order, fields);
    static const pawl_timers bells = {.expiry = "Bell.tick", .clock = PAWL_TICK_NUMBER};
    const pawl_system systems[] = {
        {"doorman", .run = doorman},
        {"sell", PAWL_HANDLER(Order, sell), .writes = "Ledger Receipt Bell",
         .spawns = "Sale Pickup Timer", .emits = "sales"},
        {"auditor", .run = auditor, .reads = "Ledger", .writes = "Receipt", .consumes = "sales"},
        {"picker", .run = pick_up},
        {"ring", .fire = ring, .timers = &bells, .reads = "Ledger", .writes = "Receipt Bell",
         .spawns = "Timer"},
        {"rival", .run = pick_up},
        {"last", .run = begin_body},
    };
    const pawl_runtime_options options = {.user = game,
                                          .on_first_tick = found,
                                          .on_failure = on_failure,
                                          .fence_interval = dice_one_in(&game->random, 4) ? 3 : 1,
                                          .profile_ticks = 2};
    const pawl_hub_options hub = {.admit = admit,
                                  .requests = &request,
                                  .request_count = 1,
                                  .max_clients = 16 * MAX_CUSTOMERS,
                                  .answers = &answer,
                                  .answer_count = 1};
    PAWL_TRY(pawl_runtime_create(game->db, &options, &game->runtime));
    PAWL_TRY(pawl_runtime_open_hub(game->runtime, &hub, &game->hub));
    PAWL_TRY(pawl_runtime_add_queue(
        game->runtime, &(pawl_queue_options)PAWL_QUEUE("sales", Order, 0), &game->sales));
    for (size_t i = 0; i < PAWL_COUNT(systems); i++) {
        pawl_system system = systems[i];
        system.user = game;
        system.dag = system.name; /* so that a failure skips no other */
        PAWL_TRY(pawl_runtime_add(game->runtime, &system));
    }
    return pawl_runtime_build(game->runtime);
}
