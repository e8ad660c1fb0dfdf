/* The hub's parts. A seat has two halves: one that transports reach under its mutex, and one that
 * only the stepping thread writes, between ticks' systems. No two locks are ever held together,
 * except the log's inside a seat's. */
#ifndef PAWL_ECS_CLIENTS_HUB_H
#define PAWL_ECS_CLIENTS_HUB_H

#include "ecs/clients/subscription.h"
#include "ecs/run/context.h"

/* The low bits of a client's id are its seat's number. */
enum { SESSION_BITS = 20 };
_Static_assert(PAWL_MAX_CLIENTS == 1 << SESSION_BITS, "every client needs a seat");

/* In an inbox, followed by its value, up to a multiple of 8 bytes. */
typedef struct letter {
    uint64_t sequence;
    uint64_t last_sequence; /* of a row of refusals */
    uint32_t type;          /* or one of those below */
    uint32_t size;
} letter;

enum { REFUSED_ROLE = PAWL_MAX_REQUEST_TYPES, REFUSED_RATE, REFUSED_ROOM };

typedef enum session_flow {
    FLOWING,
    STALLED, /* frames were dropped, and none is built until the transport asks */
    RESUMING /* the next frame is a resync */
} session_flow;

/* The stepping thread's half. */
typedef struct presence {
    pawl_client client; /* null outside the ticks that have it */
    pawl_entity entity;
    pawl_entity observed_realm;
    uint64_t settled_before; /* the sequence of the last tick */
    uint64_t settled;
    uint32_t shown; /* a bit for each view */
    bool is_leaving;
    bool is_kicked;
    session_flow flow; /* as this tick found it */
    encoder replies;
    encoder goodbye;
} presence;

typedef struct session {
    os_mutex mutex;
    uint64_t id; /* of its latest client */
    pawl_role role;
    uint64_t account;
    bool is_connected;
    bool is_departed; /* the systems have seen it leave */
    bool is_welcomed;
    bool is_kicked;
    session_flow flow;
    uint64_t last_sequence;
    int64_t *rested_ns; /* by type: when its burst is whole again */
    byte_buffer inbox;
    size_t last_letter;
    size_t request_bytes;
    byte_buffer outbox;
    size_t outbox_start;

    struct session *next; /* among the arriving or the free, under the hub's mutex */
    presence here;
    subscription subscriptions[];
} session;

typedef struct request_kind {
    schema_component layout;
    uint32_t roles;
    int64_t interval_ns;
    int64_t burst_ns;
    bool keeps_latest;
    bool (*is_valid)(void *user, const void *request);

    pawl_requests shown; /* this tick's */
    byte_buffer values;
    byte_buffer tickets;
    byte_buffer entities;
} request_kind;

struct pawl_hub {
    /* Fixed once it is open. */
    pawl_db *db;
    const os_table *os;
    pawl_hub_options options;
    request_kind *kinds;
    hub_view *views;
    encoder welcome;
    os_file event;
    access_grant reader;

    _Atomic(session *) *sessions;
    _Atomic uint64_t durable_ticks; /* at least */
    _Atomic uint64_t requests;
    _Atomic uint64_t requests_refused;

    os_mutex mutex;
    uint32_t session_count;
    session *free_sessions;
    session *first_arriving;
    session *last_arriving;
    pawl_hub_stats stats;

    /* The stepping thread's. */
    session **present;
    size_t present_count;
    pawl_client *joined;
    size_t joined_count;
    pawl_client *left;
    size_t left_count;
    replica_set replicas[PAWL_MAX_VIEWS];
    access_request hold;
    byte_buffer deaths;
    encoder frame;
    pawl_hub_stats counts;
};

enum { WELCOME_CLIENT_OFFSET = PAWL_MESSAGE_HEADER_BYTES + 4 };

/* Null if there never was such a seat. Its id tells whether the client still has it. */
static inline session *hub_session(const pawl_hub *hub, pawl_client client) {
    const uint64_t number = client.id % PAWL_MAX_CLIENTS;
    return client.id != 0 && number < hub->options.max_clients
               ? atomic_load_explicit(&hub->sessions[number], memory_order_acquire)
               : NULL;
}

/* Checks the options, which may be null, and creates a hub. Sets `*hub` only on success. */
pawl_status hub_open(pawl_db *db, const pawl_hub_options *options, pawl_hub **hub);

/* Starts the views' watchers, before the first tick. */
pawl_status hub_watch(pawl_hub *hub);
void hub_close(pawl_hub *hub);

/* For a seat that both the transport and the systems are done with. */
void hub_free_session(pawl_hub *hub, session *freed);
void session_release_buffers(const os_table *os, session *emptied);

/* Queues a message, unless the client has fallen too far behind; a goodbye, in any case. */
bool session_post(const pawl_hub *hub, session *to, const byte_buffer *message, bool is_goodbye);

/* A tick's steps, in order. The fence takes `hold`, and the last step gives it up. */
void hub_begin_tick(pawl_hub *hub);
void hub_apply_effects(system_runner *runner);
pawl_status hub_end_tick(pawl_hub *hub, tick_clock clock, bool is_fenced);

void presence_reply(presence *to, uint64_t first, uint64_t last, pawl_reply_kind kind,
                    const void *bytes, size_t size);
void presence_kick(presence *kicked, const void *reason, size_t size);
/* Makes another realm, or none, count as observed by it. */
void presence_observe(pawl_db *db, presence *observer, pawl_entity realm);

#endif
