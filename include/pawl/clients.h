/* Clients: they send requests to the systems, and mirror what they may see.
 *
 * A runtime's hub stands between the game and any transport. The game declares the requests and the
 * views, and its systems use pawl_clients. A transport calls the last part of this header, and
 * carries the messages of wire.h; pawl/net/server.h is one for TCP. Nothing of a client is stored.
 */
#ifndef PAWL_CLIENTS_H
#define PAWL_CLIENTS_H

#include <pawl/runtime.h>
#include <pawl/wire.h>

typedef struct pawl_hub pawl_hub;

/* Zero is null. A runtime never gives one twice. */
typedef struct pawl_client {
    uint64_t id;
} pawl_client;

/* A request's struct, described as a component is. */
typedef struct pawl_request_type {
    const char *name;
    const pawl_field *fields;
    size_t field_count;
    uint32_t size; /* up to PAWL_MAX_REQUEST_BYTES */

    uint32_t roles;      /* that may send it: a set of pawl_role; 0: players */
    uint32_t per_second; /* for each client; 0: 120 */
    uint32_t burst;      /* how many may come at once; 0: a second's worth */
    bool keeps_latest;   /* of a client's in one tick, the earlier ones are only acknowledged */
    /* Text, bools and floats, which must be finite, have been checked already. It runs on the
     * submitting thread, gets the hub's `user`, and must not call the hub. */
    bool (*is_valid)(void *user, const void *request);
} pawl_request_type;

/* C only, with any further members: PAWL_REQUEST(Move, move_fields, .keeps_latest = true). */
#define PAWL_REQUEST(Struct, described, ...)                                        \
    {                                                                               \
        .name = #Struct, .fields = described, .field_count = PAWL_COUNT(described), \
        .size = sizeof(Struct), __VA_ARGS__                                         \
    }

/* Some entities, with some of their components: those that are there and enabled. A player owns
 * those whose `owner` names the entity that it is bound to, and that entity unless its `owner`
 * names another. Spectators own nothing. */
typedef struct pawl_view {
    const char *name;
    const pawl_query *query; /* without a predicate, order or limit; null: all entities */
    /* If not 0: only those in the realm of the client's entity, this near to it. Flat positions
     * have a z of 0. The query then has no area of its own. */
    double radius;
    const char *components;       /* with none, a client sees only what it owns */
    const char *owner_components; /* further ones, of what it owns */
    const char *owner;  /* a link, or null: "Item.holder". Index it, if `components` is empty. */
    uint32_t roles;     /* that may see it; 0: all */
    bool starts_hidden; /* until pawl_clients_show */
} pawl_view;

typedef struct pawl_hub_options {
    void *user;
    /* Decides on a client, on the joining thread. `account` is the game's own, and starts as 0.
     * Without this nobody is admitted. */
    pawl_role (*admit)(void *user, const void *credentials, size_t size, uint64_t *account);

    const pawl_request_type *requests;
    size_t request_count;
    const pawl_view *views;
    size_t view_count;

    uint32_t max_clients; /* 0: 4,096; up to PAWL_MAX_CLIENTS */
    /* Each costs the tick a whole view, so the rest wait, in their order; 0: 64. */
    uint32_t joins_per_tick;
    uint32_t inbox_bytes; /* of one client's requests for one tick; 0: 64 KiB */
    /* Of frames that wait behind a client's oldest. Past it they are dropped, with their replies,
     * and once the transport asks again the client gets a resync; 0: 1 MiB. */
    uint32_t queue_bytes;
    /* Lets frames leave before their tick is durable, so a client may see what a crash takes back.
     */
    bool sends_early;
} pawl_hub_options;

enum { PAWL_MAX_CLIENTS = 1 << 20 };

/* Once, before the schedule is built, on a runtime with a database. The runtime owns the hub, so
 * every transport must have stopped before that is destroyed. */
PAWL_API pawl_status pawl_runtime_open_hub(pawl_runtime *runtime, const pawl_hub_options *options,
                                           pawl_hub **hub);

/* The counts are since the hub was opened. Any thread may ask. */
typedef struct pawl_hub_stats {
    uint64_t clients; /* in the last tick */
    uint64_t requests;
    uint64_t requests_refused; /* when they were submitted */
    uint64_t frames;
    uint64_t frame_bytes;
    uint64_t resyncs;
    int64_t frames_ns; /* what building the last tick's took */
} pawl_hub_stats;

PAWL_API pawl_status pawl_hub_get_stats(pawl_hub *hub, pawl_hub_stats *stats);

/* ---- For systems ----
 *
 * What they read is fixed for a tick, is valid until its end, and needs no declared access. What
 * they do counts if the system commits, and shows in that tick's frame. On a null handle there are
 * no clients. A client that is not in this tick is PAWL_NOT_FOUND.
 *
 * Joins, departures and requests last one tick. So a system that has read any of them is never
 * throttled or shed, and one with a divisor fails if it does. */
typedef struct pawl_clients pawl_clients;

/* Null without a hub, and in a hook. */
PAWL_API pawl_clients *pawl_context_clients(pawl_context *context);

/* Those who are here for the first time in this tick, and for the last. Returns how many. */
PAWL_API size_t pawl_clients_joined(pawl_clients *clients, const pawl_client **joined);
PAWL_API size_t pawl_clients_left(pawl_clients *clients, const pawl_client **left);

typedef struct pawl_client_info {
    pawl_role role;
    uint64_t account;
    pawl_entity entity; /* that it was bound to when the tick began, or null */
} pawl_client_info;

PAWL_API pawl_status pawl_clients_info(const pawl_clients *clients, pawl_client client,
                                       pawl_client_info *info);

/* Names one request. */
typedef struct pawl_ticket {
    pawl_client client;
    uint64_t sequence;
} pawl_ticket;

/* This tick's requests of one type, each client's in its order. Pawl owns it. */
typedef struct pawl_requests {
    size_t count;
    const void *values;
    const pawl_ticket *tickets;
    const pawl_entity *entities; /* that their senders were bound to when the tick began */
} pawl_requests;

/* An unknown type or the wrong size gives none, and fails the system. */
PAWL_API const pawl_requests *pawl_clients_requests(pawl_clients *clients, const char *type,
                                                    size_t size);
#define PAWL_REQUESTS(clients, Struct) pawl_clients_requests(clients, #Struct, sizeof(Struct))

/* Requests that get neither are acknowledged. Both take up to PAWL_MAX_REPLY_BYTES. */
PAWL_API pawl_status pawl_clients_answer(pawl_clients *clients, pawl_ticket ticket,
                                         const void *answer, size_t size);
PAWL_API pawl_status pawl_clients_refuse(pawl_clients *clients, pawl_ticket ticket,
                                         const char *reason);

/* Its radius views follow the entity, whose realm counts as observed from the next tick. Null
 * unbinds. */
PAWL_API pawl_status pawl_clients_bind(pawl_clients *clients, pawl_client client,
                                       pawl_entity entity);
/* PAWL_DENIED for a view that is not for the client's role. */
PAWL_API pawl_status pawl_clients_show(pawl_clients *clients, pawl_client client, const char *view,
                                       bool is_shown);
/* This tick's frame is its last, and it is among those who have left in the next. */
PAWL_API pawl_status pawl_clients_kick(pawl_clients *clients, pawl_client client,
                                       const char *reason);

/* ---- For a transport, on any threads ---- */

/* PAWL_DENIED if the game does not admit it, PAWL_LIMIT if there is no room. */
PAWL_API pawl_status pawl_hub_join(pawl_hub *hub, const void *credentials, size_t size,
                                   pawl_client *client);

/* Once for each client, also after a kick. The requests that it has submitted still count. */
PAWL_API pawl_status pawl_hub_leave(pawl_hub *hub, pawl_client client);

/* Queues a request for the next tick that has the client. `type` counts in the order of the
 * options, and `sequence` must be higher than the client's last, and than 0. PAWL_DENIED (its role)
 * and PAWL_LIMIT (its rate, or its inbox) are also told to the client, as PAWL_REPLY_DROPPED.
 * PAWL_INVALID is for what no sound client sends: nothing of it is kept. PAWL_NOT_FOUND once it has
 * been kicked. */
PAWL_API pawl_status pawl_hub_submit(pawl_hub *hub, pawl_client client, uint32_t type,
                                     uint64_t sequence, const void *request, size_t size);

/* Copies out as many whole messages as may leave and fit, and gives their bytes, which may be 0. If
 * the first does not fit: PAWL_LIMIT, with its size. After a kick's goodbye: PAWL_NOT_FOUND. Ask
 * only when the connection can take more; that is how the hub tells a slow client. */
PAWL_API pawl_status pawl_hub_take(pawl_hub *hub, pawl_client client, void *messages,
                                   size_t capacity, size_t *size);

/* For a connection that can take no more: whether it is still wanted. */
PAWL_API bool pawl_hub_is_kicked(pawl_hub *hub, pawl_client client);

/* A descriptor for poll(), readable whenever messages may have become ready for any client. Read 8
 * bytes from it to reset it. The hub owns and closes it. -1 for a null hub. */
PAWL_API int pawl_hub_fd(const pawl_hub *hub);

#endif
