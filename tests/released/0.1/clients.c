/* A hub and its clients, as release 0.1 has them. Frozen: see ../README.md. */
#include "check.h"

#include <pawl/net/client.h>
#include <pawl/net/server.h>

typedef struct Position {
    float x, y;
} Position;
typedef struct Wallet {
    int64_t gold;
} Wallet;
typedef struct Buy {
    int64_t price;
} Buy;
typedef struct Quit {
    uint8_t unused;
} Quit;

static const pawl_field position_fields[] = {PAWL_FIELD(Position, x), PAWL_FIELD(Position, y)};
static const pawl_field wallet_fields[] = {PAWL_FIELD(Wallet, gold)};
static const pawl_field buy_fields[] = {PAWL_FIELD(Buy, price)};
static const pawl_field quit_fields[] = {PAWL_FIELD(Quit, unused)};
static const pawl_component components[] = {
    PAWL_COMPONENT(Position, PAWL_VERSIONED, position_fields),
    PAWL_COMPONENT(Wallet, PAWL_VERSIONED, wallet_fields)};
static const pawl_archetype archetypes[] = {
    {"Player", "Position, Wallet", "Position.x, Position.y"}};

enum { ACCOUNT = 42, BUY = 0, QUIT = 1 };

static pawl_runtime *runtime;
static pawl_hub *hub;
static size_t departures;

/* ---- The game ---- */

static pawl_role admit(void *user, const void *credentials, size_t size, uint64_t *account) {
    (void)user;
    *account = ACCOUNT;
    return size == 4 && memcmp(credentials, "open", 4) == 0 ? PAWL_PLAYER : PAWL_NOBODY;
}

static bool has_price(void *user, const void *request) {
    (void)user;
    return ((const Buy *)request)->price > 0;
}

/* Each client gets an entity with ten gold. */
static pawl_status welcome(pawl_context *context) {
    pawl_clients *clients = pawl_context_clients(context);
    const pawl_client *listed = NULL;
    departures += pawl_clients_left(clients, &listed);
    const size_t count = pawl_clients_joined(clients, &listed);
    for (size_t i = 0; i < count; i++) {
        pawl_client_info info;
        pawl_entity player = {0};
        OK(pawl_clients_info(clients, listed[i], &info));
        CHECK(info.role == PAWL_PLAYER && info.account == ACCOUNT && info.entity.id == 0);
        OK(PAWL_SPAWN(pawl_context_txn(context), "Player", &player,
                      PAWL_INITIAL(Position, &(Position){3, 4}),
                      PAWL_INITIAL(Wallet, &(Wallet){10})));
        OK(pawl_clients_bind(clients, listed[i], player));
        OK(pawl_clients_show(clients, listed[i], "near", true));
    }
    return PAWL_OK;
}

static pawl_status serve(pawl_context *context) {
    pawl_clients *clients = pawl_context_clients(context);
    const pawl_requests *buys = PAWL_REQUESTS(clients, Buy);
    for (size_t i = 0; i < buys->count; i++) {
        Wallet wallet;
        OK(PAWL_READ(pawl_context_txn(context), buys->entities[i], Wallet, &wallet));
        wallet.gold -= ((const Buy *)buys->values)[i].price;
        if (wallet.gold < 0) {
            OK(pawl_clients_refuse(clients, buys->tickets[i], "too dear"));
        } else {
            OK(PAWL_WRITE(pawl_context_txn(context), buys->entities[i], Wallet, &wallet));
            OK(pawl_clients_answer(clients, buys->tickets[i], &wallet, sizeof wallet));
        }
    }
    const pawl_requests *quits = pawl_clients_requests(clients, "Quit", sizeof(Quit));
    for (size_t i = 0; i < quits->count; i++) {
        OK(pawl_clients_kick(clients, quits->tickets[i].client, "farewell"));
    }
    return PAWL_OK;
}

static void start(pawl_db *db) {
    const pawl_request_type requests[] = {PAWL_REQUEST(Buy, buy_fields, .is_valid = has_price),
                                          {"Quit", quit_fields, 1, sizeof(Quit)}};
    const pawl_view view = {"near", NULL, 16, "Position", "Wallet", .starts_hidden = true};
    OK(pawl_runtime_create(db, &(pawl_runtime_options){.wait_for_fence = true}, &runtime));
    OK(pawl_runtime_open_hub(runtime, &(pawl_hub_options){NULL, admit, requests, 2, &view, 1},
                             &hub));
    OK(pawl_runtime_add(runtime, &(pawl_system){"welcome", NULL, welcome}));
    OK(pawl_runtime_add(runtime, &(pawl_system){"serve", NULL, serve}));
}

/* ---- A transport that is a function call ---- */

/* Runs a tick, and carries its messages to the mirror. Returns the status of the last. */
static pawl_status carry_tick(pawl_client client, pawl_mirror *mirror) {
    static uint8_t messages[1 << 16];
    size_t size = 0;
    pawl_status status = PAWL_OK;
    OK(pawl_runtime_step(runtime, 1000));
    CHECK(becomes_readable(pawl_hub_fd(hub)));
    OK(pawl_hub_take(hub, client, messages, sizeof messages, &size));
    CHECK(size > 0);
    for (size_t at = 0; at < size;) {
        uint32_t length = 0;
        memcpy(&length, messages + at, sizeof length);
        CHECK(status == PAWL_OK && length >= PAWL_MESSAGE_HEADER_BYTES);
        status = pawl_mirror_apply(mirror, messages + at, length);
        at += length;
    }
    return status;
}

static void read_welcome(const pawl_mirror_state *state) {
    CHECK(state->role == PAWL_PLAYER && state->request_count == 2 && state->view_count == 1);
    const pawl_layout *buy = state->requests[BUY];
    CHECK(same(buy->name, "Buy") && buy->size == sizeof(Buy) && buy->field_count == 1);
    CHECK(same(buy->fields[0]->name, "price"));
    const pawl_view_layout *view = state->views[0];
    CHECK(same(view->name, "near") && view->component_count == 2 && view->public_count == 1);
    CHECK(same(view->components[1]->name, "Wallet"));
}

static void read_view(const pawl_mirror *mirror, pawl_entity own) {
    const pawl_mirrored *player = pawl_mirror_find(mirror, "near", own);
    CHECK(pawl_mirror_count(mirror, "near") == 1 && player != NULL);
    CHECK(pawl_mirror_at(mirror, "near", 0)->entity.id == own.id && player->present == 3);
    CHECK(same(player->archetype, "Player") && same(player->view->name, "near"));
    CHECK(PAWL_MIRRORED(player, Wallet)->gold == 6);
    CHECK(((const Position *)pawl_mirrored_component(player, "Position", sizeof(Position)))->x ==
          3);
    const pawl_field *field = NULL;
    float y = 0;
    memcpy(&y, pawl_mirrored_field(player, "Position.y", &field), sizeof y);
    CHECK(y == 4 && field->type == PAWL_F32);

    const pawl_update *update = pawl_mirror_update(mirror, 0);
    CHECK(update != NULL && update->kind == PAWL_CHANGED && update->entity.id == own.id);
    CHECK(update->view == player->view && update->components == 2);
}

static void read_replies(const pawl_mirror *mirror) {
    const pawl_reply *answer = pawl_mirror_reply(mirror, 0);
    const pawl_reply *refusal = pawl_mirror_reply(mirror, 1);
    CHECK(answer != NULL && refusal != NULL && pawl_mirror_reply(mirror, 2) == NULL);
    CHECK(answer->kind == PAWL_REPLY_ANSWER && answer->size == sizeof(Wallet));
    CHECK(answer->first_sequence == 1 && answer->last_sequence == 1);
    CHECK(((const Wallet *)answer->bytes)->gold == 6);
    CHECK(refusal->kind == PAWL_REPLY_REFUSAL && same(refusal->bytes, "too dear"));
}

static void play_directly(void) {
    pawl_mirror *mirror = NULL;
    pawl_client client = {0};
    const pawl_outgoing *message = NULL;
    OK(pawl_mirror_create(&(pawl_mirror_options){1 << 20}, &mirror));
    const pawl_mirror_state *state = pawl_mirror_get_state(mirror);
    OK(pawl_mirror_hello(mirror, "open", 4, &message));
    CHECK(message->size > 4 && ((const uint8_t *)message->bytes)[4] == PAWL_MESSAGE_HELLO);
    CHECK(pawl_hub_join(hub, "shut", 4, &client) == PAWL_DENIED);
    OK(pawl_hub_join(hub, "open", 4, &client));
    OK(carry_tick(client, mirror));
    read_welcome(state);

    OK(pawl_mirror_request(mirror, "Buy", &(Buy){4}, sizeof(Buy), &message));
    OK(pawl_hub_submit(hub, client, BUY, message->sequence, &(Buy){4}, sizeof(Buy)));
    OK(pawl_hub_submit(hub, client, BUY, 2, &(Buy){99}, sizeof(Buy)));
    CHECK(pawl_hub_submit(hub, client, BUY, 3, &(Buy){-1}, sizeof(Buy)) == PAWL_INVALID);
    OK(carry_tick(client, mirror));
    CHECK(state->client == client.id && state->frames == 2 && state->settled == 2);
    CHECK(state->tick == 1 && state->time_ns == 1000 && !state->is_resync && state->resyncs == 0);
    read_view(mirror, state->entity);
    read_replies(mirror);

    pawl_hub_stats stats;
    OK(pawl_hub_get_stats(hub, &stats));
    CHECK(stats.clients == 1 && stats.requests == 2 && stats.requests_refused == 0);
    CHECK(stats.frames == 2 && stats.frame_bytes > 0 && stats.resyncs == 0 && stats.frames_ns >= 0);

    OK(pawl_hub_submit(hub, client, QUIT, 4, &(Quit){0}, sizeof(Quit)));
    CHECK(carry_tick(client, mirror) == PAWL_ABORTED && same(state->goodbye, "farewell"));
    CHECK(pawl_hub_is_kicked(hub, client) && strstr(pawl_client_last_error(), "farewell") != NULL);
    OK(pawl_hub_leave(hub, client));
    OK(pawl_runtime_step(runtime, 1000));
    CHECK(departures == 1);
    pawl_mirror_destroy(mirror);
}

/* ---- TCP ---- */

/* Applies the next frame, and runs ticks for as long as none comes. */
static pawl_status next_frame(pawl_connection *connection) {
    pawl_status status = PAWL_OK;
    while ((status = pawl_connection_next(connection, 10)) == PAWL_TIMEOUT) {
        OK(pawl_runtime_step(runtime, 1000));
    }
    return status;
}

static void play_over_tcp(void) {
    pawl_server *server = NULL;
    pawl_connection *connection = NULL;
    OK(pawl_server_start(hub, &(pawl_server_options){"127.0.0.1", .hello_ms = PATIENCE_MS},
                         &server));
    OK(pawl_connection_open(
        &(pawl_connection_options){"127.0.0.1", pawl_server_port(server), "open", 4}, &connection));
    const pawl_mirror *mirror = pawl_connection_mirror(connection);
    const pawl_mirror_state *state = pawl_mirror_get_state(mirror);
    OK(next_frame(connection));

    uint64_t sequence = 0;
    const Buy buy = {3};
    OK(PAWL_SEND(connection, Buy, &buy, &sequence));
    while (state->settled < sequence) {
        OK(next_frame(connection));
    }
    CHECK(PAWL_MIRRORED(pawl_mirror_find(mirror, "near", state->entity), Wallet)->gold == 7);
    CHECK(pawl_connection_fd(connection) >= 0 && pawl_connection_queued_bytes(connection) == 0);

    pawl_server_stats stats;
    OK(pawl_server_get_stats(server, &stats));
    CHECK(stats.connections == 1 && stats.admitted == 1 && stats.turned_away == 0);
    CHECK(stats.malformed == 0 && stats.timed_out == 0);
    CHECK(stats.bytes_read > 0 && stats.bytes_taken > 0);

    pawl_status status = pawl_connection_send(connection, "Quit", &(Quit){0}, sizeof(Quit), NULL);
    while (status == PAWL_OK) {
        status = next_frame(connection);
    }
    CHECK(status == PAWL_ABORTED && same(state->goodbye, "farewell"));
    pawl_connection_close(connection);
    pawl_server_stop(server);
}

int main(void) {
    pawl_db *db = NULL;
    enter_scratch();
    OK(pawl_db_open("world", &(pawl_options){PAWL_SCHEMA(components, archetypes)}, &db));
    start(db);
    play_directly();
    play_over_tcp();
    OK(pawl_runtime_destroy(runtime));
    OK(pawl_db_close(db));
}
