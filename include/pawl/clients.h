/* Clients: they send requests to the systems, and keep a mirror of the views that they may see.
 *
 * A runtime's hub stands between the game and any transport. The game declares the types of request
 * and the views, and its systems use pawl_clients. In each tick the hub builds a frame for each
 * client: one message with the changes to its views and the replies to its requests.
 *
 * A transport calls the last part of this header, and carries the messages of wire.h;
 * pawl/net/server.h is one for TCP. Of a client, only what its departure needs is stored. */
#ifndef PAWL_CLIENTS_H
#define PAWL_CLIENTS_H

#include <pawl/runtime.h>
#include <pawl/wire.h>

typedef struct pawl_hub pawl_hub;

/* A client's id. Zero is null, and no id is given twice in a world's life. */
typedef struct pawl_client {
    uint64_t id;
} pawl_client;

/* A type of request: a struct, described as a component is. PAWL_REQUEST fills it in. */
typedef struct pawl_request_type {
    const char *name;
    const pawl_field *fields;
    size_t field_count;
    uint32_t size; /* up to PAWL_MAX_REQUEST_BYTES */

    uint32_t roles;      /* who may send it, as pawl_role values ORed together; 0: players */
    uint32_t per_second; /* the rate that each client may send it at; 0: 120 */
    uint32_t burst;      /* how many may come at once; 0: a second's worth */
    /* Of those that one client sends in one tick, systems see only the last. The earlier ones are
     * acknowledged. */
    bool keeps_latest;
    /* The game's own check of a request, or null. Pawl has already checked its text and bools, that
     * its floats are finite, and that each enum has a named value. Of an unbounded field it sees
     * the length. It runs on the submitting thread, gets the hub's `user`, and must not call the
     * hub. */
    bool (*is_valid)(void *user, const void *request);
    /* The most bytes in all the unbounded fields of one request, up to PAWL_MAX_VALUE_BYTES; 0: 64
     * KiB. */
    uint32_t contents_bytes;
} pawl_request_type;

/* C only, with any further members: PAWL_REQUEST(Move, move_fields, .keeps_latest = true). */
#define PAWL_REQUEST(Struct, described, ...)                                        \
    {                                                                               \
        .name = #Struct, .fields = described, .field_count = PAWL_COUNT(described), \
        .size = sizeof(Struct), __VA_ARGS__                                         \
    }

/* A type of answer: a struct, described as a component is. PAWL_ANSWER_TYPE fills it in. */
typedef struct pawl_answer_type {
    const char *name;
    const pawl_field *fields;
    size_t field_count;
    uint32_t size; /* up to PAWL_MAX_REPLY_BYTES */
} pawl_answer_type;

#define PAWL_ANSWER_TYPE(Struct, fields) \
    { #Struct, fields, PAWL_COUNT(fields), sizeof(Struct) }

/* A view chooses entities, and the components that a client sees of them. Only components that an
 * entity has, and that are enabled, are sent, so each is optional unless the query needs it. A
 * singleton that the view lists is one of its entities.
 *
 * A player owns each entity whose `owner` link names the entity that the player is bound to. It
 * also owns that bound entity, unless its `owner` link names another. Spectators own nothing. */
typedef struct pawl_view {
    const char *name;
    /* Which entities are in the view. If it is null, or names no archetype and needs no component,
     * only those count that could have one of the view's components. It must have no predicate,
     * `writes` or `nearest_first`.
     *
     * `order_by` and a `limit` of up to PAWL_MAX_VIEW_LIMIT come together, and not with a radius.
     * The view then has the first so many, and a mirror keeps them in that order. If `components`
     * is empty, they are the first of those that the client owns. */
    const pawl_query *query;
    /* If not 0, the view has only entities within this distance of the client's entity, in its
     * realm. The query must then have no area. Flat positions have a z of 0. */
    double radius;
    /* What every client sees of an entity. With none, a client sees only the entities that it
     * owns. */
    const char *components;
    const char *owner_components; /* further components, which only the owner sees */
    /* The link field that names an entity's owner, or null: "Item.holder". Index it if `components`
     * is empty. */
    const char *owner;
    uint32_t roles;     /* who may see it, as pawl_role values ORed together; 0: all */
    bool starts_hidden; /* a client sees it only after pawl_clients_show */
    /* If above 1, `owner` links are followed, for an item in a bag in a bag, and the field must be
     * indexed. The owner is then the entity at which the links end. If that takes more links than
     * this, as in a cycle, the entity has no owner. Up to PAWL_MAX_OWNER_DEPTH. */
    uint32_t owner_depth;
} pawl_view;

typedef struct pawl_hub_options {
    void *user; /* passed to `admit` and `is_valid` */
    /* Returns a joining client's role, or PAWL_NOBODY to refuse it. It runs on the thread that
     * calls pawl_hub_join. It may set `account`, which starts as 0, to the game's own number for
     * the client. Without this function nobody is admitted. */
    pawl_role (*admit)(void *user, const void *credentials, size_t size, uint64_t *account);

    const pawl_request_type *requests;
    size_t request_count;
    const pawl_view *views;
    size_t view_count;

    uint32_t max_clients; /* 0: 4,096; up to PAWL_MAX_CLIENTS */
    /* The most clients that join in one tick. The others wait, in their order; 0: 64. */
    uint32_t joins_per_tick;
    uint32_t inbox_bytes; /* the most of one client's requests in one tick; 0: 64 KiB */
    /* The most bytes of frames that may wait behind a client's oldest frame. Past that they are
     * dropped. Once the transport takes again, the client gets a resync: its views start anew,
     * with all the replies that it has not had. While those replies take more than this, its
     * further requests wait. If a view or an answer has an unbounded field, the largest frame does
     * not count. 0: 1 MiB. */
    uint32_t queue_bytes;
    /* Lets a frame leave before its tick is durable, so a client may see what a crash takes
     * back. */
    bool sends_early;

    const pawl_answer_type *answers; /* for PAWL_ANSWER; up to PAWL_MAX_REQUEST_TYPES */
    size_t answer_count;

    /* The most clients with one account, other than account 0. A client counts until the systems
     * have seen it leave. 0: 64. */
    uint32_t max_clients_per_account;
    /* The bytes of whole views that a tick sends: after joins, resyncs, pawl_clients_show and
     * teleports. Accounts take turns. A frame has up to 512 KiB of them, or this much if it is
     * less, and the rest follows in later frames. 0: 32 KiB for each of `joins_per_tick`, and at
     * least 2 MiB. */
    uint32_t join_bytes_per_tick;
    /* The most memory for all clients' frames, replies and requests. A tick that ends above it
     * drops the frames of those who have not read for longest, and kicks them if that is not
     * enough. 0: 256 MiB. */
    uint64_t memory_bytes;
} pawl_hub_options;

enum { PAWL_MAX_CLIENTS = 1 << 20, PAWL_MAX_OWNER_DEPTH = 16 };

/* Opens the runtime's hub, and flushes the database to reserve client ids. PAWL_MISUSE if the
 * runtime has no database, already has a hub, or has built its schedule. The runtime owns the hub,
 * so stop every transport before destroying the runtime. */
PAWL_API pawl_status pawl_runtime_open_hub(pawl_runtime *runtime, const pawl_hub_options *options,
                                           pawl_hub **hub);

/* The counts are since the hub was opened. */
typedef struct pawl_hub_stats {
    uint64_t clients; /* in the last tick */
    uint64_t requests;
    uint64_t requests_refused; /* by pawl_hub_submit, for the role, the rate or a full inbox */
    uint64_t frames;
    uint64_t frame_bytes;
    uint64_t resyncs;
    int64_t frames_ns; /* how long building the last tick's frames took */

    uint64_t memory_bytes; /* what counted towards the option of that name after the last tick */
    uint64_t evicted;      /* clients kicked to stay within that option */
} pawl_hub_stats;

/* Copies out the hub's statistics. Any thread may call it. */
PAWL_API pawl_status pawl_hub_get_stats(pawl_hub *hub, pawl_hub_stats *stats);

/* ---- For systems ----
 *
 * What these calls read is fixed for a tick, is valid until the tick ends, and needs no declared
 * access. What they do takes effect only if the system commits, and shows in that tick's frame. A
 * null handle has no clients. A client that is not in this tick is PAWL_NOT_FOUND.
 *
 * Requests last one tick. So a system that has read requests, joins or departures is never
 * throttled or shed, and a system with a divisor fails if it reads them. */
typedef struct pawl_clients pawl_clients;

/* The handle for the calls below. Null without a hub, and in a hook. */
PAWL_API pawl_clients *pawl_context_clients(pawl_context *context);

/* Point at the clients for which this tick is the first, or the last, and return how many there
 * are. Pawl owns the array.
 *
 * Once a system has called one of them, it misses nothing of that list: what came while it failed,
 * was skipped or did not ask is listed the next time. The clients of a server that stopped or
 * crashed leave in the first tick after that. A listed client may be gone already.
 * pawl_clients_info still knows it, and binding, showing and kicking it succeed.
 *
 * There are two limits, and each is reported to pawl_options.on_log. A system that keeps failing
 * gets fewer at a time, and once it has failed 8 times in a row it loses the single one that it
 * fails on. If that is a join, the client is kicked, and that system does not get its departure. A
 * system that has not asked for more than 65,536 departures loses the oldest. */
PAWL_API size_t pawl_clients_joined(pawl_clients *clients, const pawl_client **joined);
PAWL_API size_t pawl_clients_left(pawl_clients *clients, const pawl_client **left);

typedef struct pawl_client_info {
    pawl_role role;
    uint64_t account;   /* as `admit` set it */
    pawl_entity entity; /* what the client was bound to when the tick began, or null */
} pawl_client_info;

/* Copies out what is known of a client. */
PAWL_API pawl_status pawl_clients_info(const pawl_clients *clients, pawl_client client,
                                       pawl_client_info *info);

/* Names one request, for its reply. */
typedef struct pawl_ticket {
    pawl_client client;
    uint64_t sequence;
} pawl_ticket;

/* Passed to a request system's handler (runtime.h), and valid until that returns. A system gets
 * each client's requests in the order it sent them. */
struct pawl_request {
    const void *value; /* the request's struct */
    pawl_ticket ticket;
    pawl_entity entity; /* what the sender was bound to when the tick began */
};

/* This tick's requests of one type, as three arrays of `count` elements. Each client's requests are
 * in the order it sent them. Pawl owns it all. */
typedef struct pawl_requests {
    size_t count;
    const void *values; /* the requests' structs */
    const pawl_ticket *tickets;
    const pawl_entity *entities; /* what each sender was bound to when the tick began */
} pawl_requests;

/* This tick's requests of one type; never null. An unknown type or the wrong size gives none, and
 * fails the system. They all share the system's commit, so this suits input such as moves. For
 * requests that can fail, use a request system. */
PAWL_API const pawl_requests *pawl_clients_requests(pawl_clients *clients, const char *type,
                                                    size_t size);
#define PAWL_REQUESTS(clients, Struct) pawl_clients_requests(clients, #Struct, sizeof(Struct))

/* Lends the contents of a request's unbounded field, as pawl_txn_get does for a component's, until
 * the tick ends. `request` is its struct where Pawl gave it, and not a copy. `field` is
 * "Struct.field". PAWL_INVALID for any other request, field or `element_size`. */
PAWL_API pawl_status pawl_clients_get(const pawl_clients *clients, const void *request,
                                      const char *field, size_t element_size, const void **elements,
                                      size_t *count);
PAWL_API pawl_status pawl_clients_get_text(const pawl_clients *clients, const void *request,
                                           const char *field, const char **text);
#define PAWL_REQUEST_LIST(clients, request, field, elements, count)                             \
    pawl_clients_get(clients, request, field, sizeof **(elements),                              \
                     (const void **)(true ? (elements) : (const __typeof__(**(elements)) **)0), \
                     count)

/* Reply to a request of this tick, with an answer or with a reason for refusing it. A request that
 * gets neither is acknowledged if its handler has committed or, for a type without one, if a system
 * that read it has. Otherwise the client is told that it was not handled, with PAWL_REPLY_DROPPED.
 * An answer's bytes are sent as they are, so send a struct with PAWL_ANSWER. PAWL_LIMIT for more
 * than PAWL_MAX_REPLY_BYTES, and PAWL_INVALID for a ticket of another tick. */
PAWL_API pawl_status pawl_clients_answer(pawl_clients *clients, pawl_ticket ticket,
                                         const void *answer, size_t size);
PAWL_API pawl_status pawl_clients_refuse(pawl_clients *clients, pawl_ticket ticket,
                                         const char *reason);

/* Answers with a struct of one of the hub's `answers`. Its padding, and what follows the terminator
 * of a text, are sent as zeroes. PAWL_INVALID for an unknown type, the wrong size or a bad
 * value. */
PAWL_API pawl_status pawl_clients_answer_as(pawl_clients *clients, pawl_ticket ticket,
                                            const char *type, const void *answer, size_t size);
#define PAWL_ANSWER(clients, ticket, Struct, ...)                                      \
    pawl_clients_answer_as(clients, ticket, #Struct, PAWL_TYPED_(Struct, __VA_ARGS__), \
                           sizeof(Struct))

/* Does the same with contents for its unbounded fields. PAWL_LIMIT if they have more than
 * PAWL_MAX_VALUE_BYTES in all. The macro is for C only, and a `pointer` with commas needs
 * parentheses:
 *
 *     PAWL_ANSWER_WITH(clients, ticket, Letter, &letter, PAWL_WITH_TEXT("Letter.body", body)) */
PAWL_API pawl_status pawl_clients_answer_with(pawl_clients *clients, pawl_ticket ticket,
                                              const char *type, const void *answer, size_t size,
                                              const pawl_contents *contents, size_t contents_count);
#define PAWL_ANSWER_WITH(clients, ticket, Struct, pointer, ...)                      \
    pawl_clients_answer_with(clients, ticket, #Struct, PAWL_TYPED_(Struct, pointer), \
                             sizeof(Struct), PAWL_CONTENTS_(__VA_ARGS__))

/* Binds the client to an entity; a null entity unbinds it. Its views with a radius then follow that
 * entity, whose realm counts as observed from the next tick on. */
PAWL_API pawl_status pawl_clients_bind(pawl_clients *clients, pawl_client client,
                                       pawl_entity entity);
/* Shows or hides one view for one client. PAWL_DENIED if the view is not for the client's role, and
 * PAWL_INVALID if there is no such view. */
PAWL_API pawl_status pawl_clients_show(pawl_clients *clients, pawl_client client, const char *view,
                                       bool is_shown);
/* Sends the client a goodbye with the reason. This tick's frame is its last, and in the next tick
 * it is among those who have left. */
PAWL_API pawl_status pawl_clients_kick(pawl_clients *clients, pawl_client client,
                                       const char *reason);

/* ---- For a transport, on any threads ---- */

/* Asks `admit` about a new client, and gives its id. PAWL_DENIED if the game does not admit it, and
 * PAWL_LIMIT if there is no room in the hub or in its account. */
PAWL_API pawl_status pawl_hub_join(pawl_hub *hub, const void *credentials, size_t size,
                                   pawl_client *client);

/* Ends a client's session. Call it once for each client that joined, also after a kick. The
 * requests that the client has already submitted still reach the systems. */
PAWL_API pawl_status pawl_hub_leave(pawl_hub *hub, pawl_client client);

/* Copies a request, for the next tick that has the client. `type` is its index in
 * pawl_hub_options.requests. `sequence` must be above 0, and above the client's last. `request` is
 * a packed struct (wire.h), which without unbounded fields is just the struct.
 * - PAWL_DENIED (the client's role) and PAWL_LIMIT (its rate, or its inbox): the request is
 *   dropped, and the client is told so with PAWL_REPLY_DROPPED.
 * - PAWL_INVALID: no correct client sends this, and nothing of it is kept.
 * - PAWL_NOT_FOUND: the client has been kicked. */
PAWL_API pawl_status pawl_hub_submit(pawl_hub *hub, pawl_client client, uint32_t type,
                                     uint64_t sequence, const void *request, size_t size);

/* The largest `size` that pawl_hub_submit accepts for any type; 0 for a null hub. */
PAWL_API size_t pawl_hub_max_request_bytes(const pawl_hub *hub);

/* Copies out as many whole messages for the client as are ready and fit in `capacity`, and sets
 * `size` to their bytes, which may be 0. If the first does not fit, it returns PAWL_LIMIT, with
 * that message's size in `size`. PAWL_NOT_FOUND once a kick's goodbye has been taken.
 *
 * Call it only when the connection can take more: that is how the hub recognises a slow client. */
PAWL_API pawl_status pawl_hub_take(pawl_hub *hub, pawl_client client, void *messages,
                                   size_t capacity, size_t *size);

/* Whether the client has been kicked, or is unknown. Ask it about a connection that is too full for
 * pawl_hub_take, to learn that it can be closed. */
PAWL_API bool pawl_hub_is_kicked(pawl_hub *hub, pawl_client client);

/* A descriptor for poll(), readable whenever messages may have become ready for any client. Read 8
 * bytes from it to reset it. The hub owns and closes it. -1 for a null hub. */
PAWL_API int pawl_hub_fd(const pawl_hub *hub);

#endif
