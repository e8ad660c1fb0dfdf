/* The server's decoder, in front of a real hub. The input is a client's bytes in pieces, each after
 * a byte with its size; a size of 0 is a tick. */
#include "fuzz/world.h"
#include "net/session.h"

#include <pawl/net/mirror.h>

#include <math.h>

typedef struct Order {
    float amount;
    char note[6];
    bool is_urgent;
} Order;

PAWL_DEFINE_ENUM(Pace, SLOW, (FAST, 5));
PAWL_DEFINE(Leg, (float, length), (Pace, pace), PAWL_ARRAY(char, name, 3));
PAWL_DEFINE(Route, (pawl_string, title), PAWL_LIST(Leg, legs), (Leg, first));

enum { ROUTE_BYTES = 200 };

static pawl_role admit(void *user, const void *credentials, size_t size, uint64_t *account) {
    (void)user;
    (void)account;
    return size > 0 ? (pawl_role)(((const uint8_t *)credentials)[size - 1] % 3) : PAWL_NOBODY;
}

/* Only sound requests may get here, and in their order. */
static pawl_status serve(pawl_context *context) {
    uint64_t *last_sequence = context->user;
    pawl_clients *clients = pawl_context_clients(context);
    const pawl_requests *orders = PAWL_REQUESTS(clients, Order);
    for (size_t i = 0; i < orders->count; i++) {
        const Order *order = (const Order *)orders->values + i;
        CHECK(isfinite(order->amount) &&
              strnlen(order->note, sizeof order->note) < sizeof order->note);
        CHECK(orders->tickets[i].sequence > *last_sequence);
        *last_sequence = orders->tickets[i].sequence;
        CHECK_OK(pawl_clients_answer(clients, orders->tickets[i], order, sizeof *order));
        if (order->is_urgent) {
            CHECK_OK(pawl_clients_kick(clients, orders->tickets[i].client, order->note));
        }
    }
    return PAWL_OK;
}

static void check_leg(const Leg *leg) {
    CHECK(isfinite(leg->length) && (leg->pace == SLOW || leg->pace == FAST));
    CHECK(leg->name[sizeof leg->name - 1] == '\0' && ((const char *)leg)[sizeof *leg - 1] == 0);
}

/* Whatever a route's members held on the wire, they now lead to its own sound contents. */
static pawl_status serve_route(pawl_context *context, const pawl_request *request) {
    pawl_clients *clients = pawl_context_clients(context);
    const Route *route = request->value;
    const char *title = NULL;
    const Leg *legs = NULL;
    size_t count = 0;
    CHECK_OK(pawl_clients_get_text(clients, route, "Route.title", &title));
    CHECK_OK(PAWL_REQUEST_LIST(clients, route, "Route.legs", &legs, &count));
    CHECK(strlen(title) == route->title.length && count == route->legs.count);
    CHECK(strlen(title) + count * sizeof *legs <= ROUTE_BYTES);
    check_leg(&route->first);
    for (size_t i = 0; i < count; i++) {
        check_leg(&legs[i]);
    }
    CHECK_OK(PAWL_ANSWER_WITH(clients, request->ticket, Route, route,
                              PAWL_WITH_TEXT("Route.title", title),
                              PAWL_WITH_LIST("Route.legs", legs, count)));
    return PAWL_OK;
}

static void check_routes(const pawl_mirror *mirror) {
    const pawl_reply *reply = NULL;
    for (size_t i = 0; (reply = pawl_mirror_reply(mirror, i)) != NULL; i++) {
        size_t count = 0;
        const Leg *legs = PAWL_REPLY_LIST(reply, "Route.legs", Leg, &count);
        CHECK((legs != NULL) == (reply->type != NULL));
        CHECK(legs == NULL || strlen(PAWL_REPLY_TEXT(reply, "Route.title")) ==
                                  ((const Route *)reply->bytes)->title.length);
        for (size_t k = 0; legs != NULL && k < count; k++) {
            check_leg(&legs[k]);
        }
    }
}

static pawl_hub *open_hub(pawl_runtime *runtime) {
    static const pawl_field fields[] = {PAWL_FIELD(Order, amount), PAWL_FIELD(Order, note),
                                        PAWL_FIELD(Order, is_urgent)};
    static const pawl_request_type requests[] = {
        PAWL_REQUEST(Order, fields, .burst = 4),
        {"Wish", fields, 1, sizeof(float), .roles = PAWL_SPECTATOR, .keeps_latest = true},
        PAWL_REQUEST(Route, Route_fields, .contents_bytes = ROUTE_BYTES)};
    static const pawl_answer_type answer = PAWL_ANSWER_TYPE(Route, Route_fields);
    const pawl_hub_options options = {.admit = admit,
                                      .requests = requests,
                                      .request_count = PAWL_COUNT(requests),
                                      .max_clients = 1,
                                      .sends_early = true,
                                      .answers = &answer,
                                      .answer_count = 1};
    pawl_hub *hub = NULL;
    CHECK_OK(pawl_runtime_open_hub(runtime, &options, &hub));
    return hub;
}

/* Whatever the client sent, what it gets back is well formed. */
static void tick(pawl_runtime *runtime, const session *talk, pawl_mirror *mirror) {
    CHECK_OK(pawl_runtime_step(runtime, 1000000));
    static uint8_t bytes[1 << 16];
    buffer taken = {bytes, 0, 0, sizeof bytes};
    if (talk->client.id != 0) {
        const pawl_status status =
            pawl_hub_take(talk->hub, talk->client, bytes, sizeof bytes, &taken.end);
        CHECK(status == PAWL_OK || status == PAWL_NOT_FOUND);
    }
    for (reader message; buffer_size(&taken) > 0;) {
        CHECK_OK(buffer_next_message(&taken, sizeof bytes, &message));
        const pawl_status status = pawl_mirror_apply(mirror, message.at, message.left);
        CHECK(status == PAWL_OK || status == PAWL_ABORTED);
        check_routes(mirror);
    }
}

void fuzz_one(input *from) {
    cap_memory(LOOSE_MEMORY_BYTES);
    empty_scratch_folder();
    const pawl_options options = world_options();
    pawl_db *db = NULL;
    pawl_runtime *runtime = NULL;
    pawl_mirror *mirror = NULL;
    uint64_t last_sequence = 0;
    CHECK_OK(world_open(&options, &db));
    CHECK_OK(pawl_runtime_create(db, NULL, &runtime));
    CHECK_OK(pawl_mirror_create(NULL, &mirror));
    session talk = {.hub = open_hub(runtime), .max_message_bytes = SIZE_MAX};
    CHECK_OK(pawl_runtime_add(
        runtime, &(pawl_system){.name = "serve", .user = &last_sequence, .run = serve}));
    CHECK_OK(pawl_runtime_add(runtime,
                              &(pawl_system){.name = "routes", PAWL_HANDLER(Route, serve_route)}));

    pawl_status status = PAWL_OK;
    for (uint32_t ticks = 0; status == PAWL_OK && from->left > 0 && ticks < 8;) {
        uint8_t piece[256];
        const size_t size = take_below(from, sizeof piece);
        take_bytes(from, piece, size);
        status = session_receive(&talk, piece, size);
        if (size == 0) {
            tick(runtime, &talk, mirror);
            ticks++;
        }
    }
    CHECK(status == PAWL_OK || status == PAWL_INVALID || status == PAWL_DENIED);
    tick(runtime, &talk, mirror);
    session_end(&talk);
    tick(runtime, &talk, mirror);
    pawl_mirror_destroy(mirror);
    CHECK_OK(pawl_runtime_destroy(runtime));
    CHECK_OK(pawl_db_close(db));
}
