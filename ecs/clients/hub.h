/* The hub connects clients to a runtime. Each client has a session, in two halves. Transports reach
 * one half from any thread, under the session's mutex. The other, `state` and `subscriptions`, is
 * written only by the stepping thread, while no system runs.
 *
 * A session goes from arriving to active to departed. It is free for another client once it is both
 * departed and disconnected. Its memory stays until the hub closes.
 *
 * 1. No two locks are held together, except the log's inside a session's.
 * 2. A session is in at most one of `active`, the arriving list and the free list.
 * 3. An active session has not departed, and both its halves name the same client.
 * 4. Between ticks no active session is leaving, or still holds the buckets that it moved from.
 * 5. A bucket's `holders` is the number of active sessions' subscriptions that hold it. */
#ifndef PAWL_ECS_CLIENTS_HUB_H
#define PAWL_ECS_CLIENTS_HUB_H

#include "ecs/clients/listeners.h"
#include "ecs/clients/packing.h"
#include "ecs/clients/subscription.h"

/* The low bits of a client's id are its session's number. The rest are a serial number. */
enum { SESSION_BITS = 20 };
_Static_assert(PAWL_MAX_CLIENTS == 1 << SESSION_BITS, "every client needs a session");

/* The most of whole views in one frame, and the size up to which views do not wait in line. */
enum { PART_BYTES = 512 << 10, SMALL_VIEW_BYTES = 32 << 10 };

/* A request in an inbox, or a range of refused ones. The request's packed struct follows, padded to
 * a multiple of 8 bytes. */
typedef struct inbox_entry {
    uint64_t sequence;
    uint64_t last_sequence; /* differs from `sequence` only for a range of refusals */
    uint32_t type;          /* a request type, or one of the reasons below */
    uint32_t size;
} inbox_entry;

enum { REFUSED_ROLE = PAWL_MAX_REQUEST_TYPES, REFUSED_RATE, REFUSED_ROOM };

typedef enum session_flow {
    FLOWING,
    STALLED, /* frames were dropped, and none is built until the transport asks */
    RESUMING /* the next frame is a resync */
} session_flow;

typedef struct reply_end {
    uint64_t tick;
    size_t bytes; /* of the frame's replies */
} reply_end;

/* A client is behind once its transport has not asked for messages in so many ticks. */
enum { BEHIND_TICKS = 2 };

/* The half of a session that the stepping thread writes, and that systems read. */
typedef struct session_state {
    pawl_client client; /* null unless the session is active */
    pawl_entity entity;
    visit *visit; /* null after the systems of its last tick */
    pawl_entity observed_realm;
    uint64_t settled_before; /* `settled` as the previous tick left it */
    uint64_t settled;        /* the highest sequence that has been read from the inbox */
    uint32_t shown_views;    /* a bit for each view */
    bool is_leaving;
    bool is_kicked;
    session_flow flow; /* as this tick found it */
    /* The replies that could still be dropped with their frames, and from `posted_replies` on those
     * that are in no frame yet. */
    encoder replies;
    size_t posted_replies;
    byte_buffer reply_ends; /* a reply_end for each of those frames that has any */

    encoder goodbye;

    bool has_views;       /* it has had a frame since it joined, or since frames were dropped */
    size_t part_room;     /* the most of a partial view that its outbox can take in this tick */
    uint64_t turn;        /* orders the clients that wait for whole views; 0: it does not wait */
    uint32_t round;       /* how many of its account are before it in that order */
    uint64_t place;       /* orders the accounts within a round */
    uint32_t quiet_ticks; /* `untaken_ticks`, as this tick found it */
    size_t held_bytes;    /* what counts towards the hub's `memory_bytes` */
} session_state;

typedef struct session {
    os_mutex mutex; /* guards all down to `outbox_start` */
    uint64_t id;    /* of its latest client */
    pawl_role role;
    uint64_t account;
    bool is_connected;
    bool is_departed; /* the systems have seen it leave */
    bool is_welcomed;
    bool is_kicked;
    session_flow flow;
    uint64_t last_sequence;
    int64_t *refilled_ns; /* by request type: when the full burst is allowed again */
    byte_buffer inbox;
    size_t last_entry; /* the offset of the inbox's last entry */
    size_t request_bytes;
    uint32_t untaken_ticks; /* how many ticks have begun since the transport last asked */
    size_t taken_bytes;     /* by the last take, which the transport may still hold */
    size_t part_end;        /* the waiting bytes up to the end of a partial view's last part */
    bool is_part_pending;   /* the transport has not yet taken that part and then asked again */
    size_t largest_bytes;   /* of the waiting frame that does not count towards `queue_bytes` */
    size_t largest_end;     /* the waiting bytes up to the end of that frame; 0: there is none */
    byte_buffer outbox;
    size_t outbox_start; /* the offset of the first message that has not been taken */

    struct session *next; /* among the arriving or the free, under the hub's mutex */
    session_state state;
    subscription subscriptions[];
} session;

typedef struct request_kind {
    schema_component layout;
    uint32_t roles;
    int64_t interval_ns;
    int64_t burst_ns;
    uint32_t contents_bytes;
    bool keeps_latest;
    bool (*is_valid)(void *user, const void *request);

    pawl_requests batch; /* this tick's requests, which lie in the four buffers below */
    byte_buffer values;
    byte_buffer tickets;
    byte_buffer entities;
    byte_buffer contents;            /* each at the `place` of its handle in `values` */
    const system_execution *handler; /* or null */
    _Atomic size_t
        served; /* how many of the batch, from the first on, a commit has taken care of */
} request_kind;

struct pawl_hub {
    /* Fixed once it is open. */
    pawl_db *db;
    const os_table *os;
    pawl_hub_options options;
    request_kind *kinds;
    schema_component *answers;
    hub_view *views;
    bool sends_contents; /* some view or answer has an unbounded field */

    encoder welcome;
    os_file event;
    access_grant reader;

    _Atomic(session *) *sessions;
    _Atomic uint64_t durable_ticks; /* a lower bound, which spares asking the database */
    _Atomic uint64_t requests;
    _Atomic uint64_t requests_refused;

    os_mutex mutex; /* guards all down to `stats` */
    uint32_t session_count;
    session *free_sessions;
    session *first_arriving;
    session *last_arriving;
    hash_map accounts; /* how many sessions each account has, but for account 0 */
    uint64_t next_serial;
    uint64_t serial_limit; /* those below it are durably reserved */

    pawl_hub_stats stats;

    /* Only the stepping thread writes these. */
    session **active; /* the sessions that take part in ticks, oldest first */
    size_t active_count;
    session **line; /* room to sort the active sessions in */
    uint64_t last_turn;
    client_roster roster;
    uint32_t serial_note;
    uint64_t raised_limit; /* as the note has it */
    uint64_t raised_in_tick;

    replica_set replicas[PAWL_MAX_VIEWS];
    access_request hold; /* read access to all that the views need, from the fence on */
    byte_buffer deaths;
    encoder frame;
    /* The bytes of contents that the changes in each of this tick's frames may have, and those that
     * are left for frames which need more. */
    size_t contents_share;
    size_t spare_contents_bytes;
    pawl_hub_stats counts; /* copied to `stats` at the end of each tick */
};

enum { WELCOME_CLIENT_OFFSET = PAWL_MESSAGE_HEADER_BYTES + 4 };

/* Returns the session with the client's number, or null if there never was one. It takes no
 * lock. The session may belong to another client by now, so the caller compares the ids. */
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

/* Gives the request systems their types and the listeners their places, once the schedule is built.
 * The runner may have no hub. */
pawl_status hub_connect(system_runner *runner);

/* Reserves serial numbers for clients: the first ones, durably, and more when half are used. */
pawl_status hub_open_serials(pawl_hub *hub);
void hub_renew_serials(pawl_hub *hub, uint64_t tick);

/* Runs a request system. */
pawl_status hub_serve(context *lead);

/* Tells the clients of the requests that no system has handled in this tick, and returns how many
 * those are. */
uint64_t hub_drop_unhandled(pawl_hub *hub);

/* The three other members of hub_calls. */
pawl_status clients_prepare_commit(system_execution *running, turn_state reached, bool *needs_lock);
void clients_commit(system_execution *running, turn_state reached);
void clients_fail(system_execution *failed);

/* Frees a hub, which may be null or partly built. */
void hub_close(pawl_hub *hub);

/* Puts a session that is departed and disconnected on the free list. The caller holds no lock. */
void hub_free_session(pawl_hub *hub, session *freed);

/* Frees the buffers of a session that no other thread uses. */
void session_release_buffers(const os_table *os, session *emptied);

/* Queues a message and returns true, or else stalls the session. If the client is too far
 * behind, all waiting messages but the oldest are dropped too; a goodbye is exempt from that
 * limit. An empty message only stalls the session. The replies of frames that are dropped wait for
 * the next frame. Takes the session's mutex. */
bool session_post(const pawl_hub *hub, session *to, const byte_buffer *message, bool is_goodbye);

/* Notes that the frame just posted has a part of a view, and that more is to come. Takes the
 * session's mutex. */
void session_await_part(session *to);

/* At the start of a tick, copies what the tick needs to know of the outbox to the session's state.
 * The caller holds the session's mutex. */
void session_survey(const pawl_hub *hub, session *surveyed);

typedef enum session_cut {
    CUT_SPARE_ROOM,   /* only memory that is not in use */
    CUT_LATER_FRAMES, /* all but the oldest frame too, so that the client gets a resync */
    CUT_EVERYTHING    /* all frames and replies; the client must be kicked */
} session_cut;

/* Frees a session's memory, and updates its `held_bytes`. Takes the session's mutex. */
void session_shrink(const pawl_hub *hub, session *shrunk, session_cut cut);

/* Brings the sessions' memory under the hub's `memory_bytes`, once the frames are posted. */
void hub_limit_memory(pawl_hub *hub);

/* Builds and posts this tick's frames from the refreshed replicas. */
void hub_send_frames(pawl_hub *hub, tick_clock clock);

static inline bool session_gets_frame(const session_state *state) {
    return !state->is_leaving && state->flow != STALLED;
}

/* Before the systems run: admits new clients, sorts the inboxes' requests into batches, and
 * lists the clients that leave. */
void hub_begin_tick(const system_runner *runner);

/* After the systems have run: applies the replies, bindings, view switches and kicks that they
 * committed, in the schedule's order, and brings the roster up to date. */
void hub_apply_effects(system_runner *runner);

/* Sends the frames, dismisses the leaving clients, and releases `hold`, which the fence took. If
 * the tick is not fenced, or reading the world fails, every client gets a resync later instead. */
pawl_status hub_end_tick(pawl_hub *hub, tick_clock clock, bool is_fenced);

/* Adds a reply to the client's next frame, for the requests from `first` to `last`. */
void session_reply(session_state *to, uint64_t first, uint64_t last, pawl_reply_kind kind,
                   const void *bytes, size_t size);

/* Does the same for an answer whose bytes are a packed struct. `type` counts from 1. */
void session_answer(session_state *to, uint64_t sequence, uint32_t type, const void *bytes,
                    size_t size);

/* Prepares the client's goodbye. Only the first reason counts. */
void session_kick(session_state *kicked, const void *reason, size_t size);

/* Counts the client as an observer of `realm`, which may be null, and no longer of its last one. */
void session_observe(pawl_db *db, session_state *observer, pawl_entity realm);

/* Finds a connected client's session, and locks it for the caller. Returns PAWL_NOT_FOUND, with no
 * lock held, if there is none. */
pawl_status session_lock(const pawl_hub *hub, pawl_client client, session **locked);

/* Asserts the invariants above, and those of the replicas, between ticks. The stepping thread calls
 * it, and holds no lock. */
void hub_check_invariants(pawl_hub *hub);

#endif
