/* A mirror is a client's copy of the views that it may see. It is kept up to date from the messages
 * of wire.h, over any reliable, ordered transport. It is in the library pawl_client, which needs no
 * part of the engine.
 *
 * One thread at a time may call a mirror. It owns all that it hands out: layouts last as long as
 * the mirror, and the rest until the next pawl_mirror_apply. A null mirror reads as an empty one.
 * Texts are terminated and bools are 0 or 1, but a text may hold any bytes, such as a terminal's
 * escapes. */
#ifndef PAWL_NET_MIRROR_H
#define PAWL_NET_MIRROR_H

#include <pawl/wire.h>

/* As pawl_last_error, for the calls of this library. */
PAWL_API const char *pawl_client_last_error(void);

typedef struct pawl_mirror pawl_mirror;

typedef struct pawl_mirror_options {
    /* The most memory for entities, their contents, and a frame's updates and replies. Arrays grow
     * by doubling, so up to twice as much may be allocated; 0: 256 MiB. */
    uint64_t limit_bytes;
} pawl_mirror_options;

/* Creates a mirror for one connection, which the caller ends with pawl_mirror_destroy. `options`
 * may be null. */
PAWL_API pawl_status pawl_mirror_create(const pawl_mirror_options *options, pawl_mirror **mirror);

/* Frees the mirror and all that it has handed out. A null `mirror` is ignored. */
PAWL_API void pawl_mirror_destroy(pawl_mirror *mirror);

/* ---- Messages ---- */

/* Applies one whole message from the server: first the welcome, and then frames and heartbeats. A
 * goodbye returns PAWL_ABORTED, and its reason is in pawl_mirror_state.goodbye.
 *
 * It fails with PAWL_CORRUPT for a malformed message, PAWL_FOREIGN for another version of the
 * protocol, PAWL_LIMIT or PAWL_NO_MEMORY. These leave the state and the entities as they were, and
 * list no updates or replies. Later frames build on the lost one, so connect again. */
PAWL_API pawl_status pawl_mirror_apply(pawl_mirror *mirror, const void *message, size_t size);

/* A message for the transport to send to the server. The mirror owns it, and it is valid until the
 * next call that encodes one. */
typedef struct pawl_outgoing {
    const void *bytes;
    size_t size;
    uint64_t sequence; /* of a request; they count from 1 */
} pawl_outgoing;

/* Encodes the hello, which is a client's first message. PAWL_INVALID for credentials of over
 * PAWL_MAX_CREDENTIAL_BYTES. */
PAWL_API pawl_status pawl_mirror_hello(pawl_mirror *mirror, const void *credentials, size_t size,
                                       const pawl_outgoing **hello);
/* Encodes a request, and gives it the next sequence number. Only the fields are sent, and never the
 * padding. PAWL_MISUSE before the welcome, and PAWL_INVALID for an unknown type or the wrong
 * size. */
PAWL_API pawl_status pawl_mirror_request(pawl_mirror *mirror, const char *type, const void *value,
                                         size_t size, const pawl_outgoing **request);
/* Does the same with contents for its unbounded fields. PAWL_INVALID unless each is for another
 * such field and has whole elements, and PAWL_LIMIT past the type's `contents_bytes`. */
PAWL_API pawl_status pawl_mirror_request_with(pawl_mirror *mirror, const char *type,
                                              const void *value, size_t size,
                                              const pawl_contents *contents, size_t contents_count,
                                              const pawl_outgoing **request);
/* Encodes a heartbeat. The TCP server drops a client that sends nothing for its `stall_ms`, so a
 * client with a socket of its own sends one every second or so. pawl_connection does that itself,
 * and other transports need none. */
PAWL_API pawl_status pawl_mirror_heartbeat(pawl_mirror *mirror, const pawl_outgoing **heartbeat);

/* ---- What the welcome describes ---- */

/* The layout of a component, or of a type of request or answer. The members of a single struct in
 * it come as fields, such as "cost.gold". An enum, and an array or a list of structs, has a
 * `shape`. A tag has no size and no fields. */
typedef struct pawl_layout {
    const char *name;
    const pawl_field *const *fields;
    size_t field_count;
    uint32_t size;
    uint32_t contents_bytes; /* of a request: the most in all its unbounded fields */
} pawl_layout;

typedef struct pawl_view_layout {
    const char *name;
    const pawl_layout *const *components; /* bit N of a mask stands for components[N] */
    size_t component_count;
    /* The first so many components come for every entity, and the others only for those that the
     * client owns. */
    size_t public_count;
} pawl_view_layout;

/* What the mirror knows besides its entities. It is all zeroes until the welcome. */
typedef struct pawl_mirror_state {
    uint64_t client; /* the id that the hub gave this client */
    pawl_role role;
    const pawl_layout *const *requests;
    size_t request_count;
    const pawl_view_layout *const *views;
    size_t view_count;

    uint64_t frames; /* applied so far; the next six members are as of the last */
    uint64_t tick;
    int64_t time_ns;
    uint64_t settled;   /* requests up to this sequence have had a reply, or are acknowledged */
    pawl_entity entity; /* what the client is bound to */
    bool is_resync;     /* frames before this one were dropped; this one has their replies */
    uint64_t resyncs;   /* how many there have been, this frame included */

    const char *goodbye; /* the reason in the server's goodbye; null until there is one */

    /* As of the last frame, a large view is still arriving: its entities are up to date, but some
     * are missing. */
    bool is_partial;

    const pawl_layout *const *answers;
    size_t answer_count;
} pawl_mirror_state;

/* The mirror's state; never null. It stays at one address, and each message updates it there. */
PAWL_API const pawl_mirror_state *pawl_mirror_get_state(const pawl_mirror *mirror);

/* ---- Entities ---- */

/* One entity in one view. */
typedef struct pawl_mirrored {
    pawl_entity entity;
    const pawl_view_layout *view;
    const char *archetype;
    uint32_t present; /* a bit for each of the view's components that it has here */
} pawl_mirrored;

/* How many entities the view has; 0 for an unknown view. */
PAWL_API size_t pawl_mirror_count(const pawl_mirror *mirror, const char *view);
/* The view's entities by `index` from 0; null past the last. They come in the view's order if it
 * has one. */
PAWL_API const pawl_mirrored *pawl_mirror_at(const pawl_mirror *mirror, const char *view,
                                             size_t index);
/* Finds an entity by its id; null if it is not in the view. */
PAWL_API const pawl_mirrored *pawl_mirror_find(const pawl_mirror *mirror, const char *view,
                                               pawl_entity entity);

/* The value of a component, aligned to 8 bytes. Null if `entity` is null or the component is
 * absent. Also null, with a message, if the view has no such component or its size is not
 * `size`. */
PAWL_API const void *pawl_mirrored_component(const pawl_mirrored *entity, const char *component,
                                             size_t size);
#define PAWL_MIRRORED(entity, Struct) \
    ((const Struct *)pawl_mirrored_component(entity, #Struct, sizeof(Struct)))

/* The value of one field, named as "Component.field", for a client that lacks the game's structs.
 * It is only as aligned as its offset makes it, so copy it out. `field`, which may be null, gets
 * its description. */
PAWL_API const void *pawl_mirrored_field(const pawl_mirrored *entity, const char *name,
                                         const pawl_field **field);

/* Whether the entity, which may be null, has a component or a tag here. */
PAWL_API bool pawl_mirrored_has(const pawl_mirrored *entity, const char *component);

/* The contents of an unbounded field, named as "Component.field". Its member in the struct tells
 * only its length. `element_size` is that of one element of a list, and 1 for text and bytes.
 * `count`, which may be null, gets the number of elements. They are aligned to 8 bytes, and
 * followed by a zero byte.
 *
 * Null, with a count of 0, if `entity` is null or the component is absent. Also null, with a
 * message, if the view has no such field with elements of that size. */
PAWL_API const void *pawl_mirrored_contents(const pawl_mirrored *entity, const char *field,
                                            size_t element_size, size_t *count);
#define PAWL_MIRRORED_TEXT(entity, field) \
    ((const char *)pawl_mirrored_contents(entity, field, 1, NULL))
#define PAWL_MIRRORED_LIST(entity, field, Element, count) \
    ((const Element *)pawl_mirrored_contents(entity, field, sizeof(Element), count))

/* ---- What the last frame did ---- */

typedef enum pawl_update_kind {
    PAWL_ENTERED = 1,
    PAWL_CHANGED = 2,
    PAWL_LEFT = 3
} pawl_update_kind;

/* How one entity differs from before the last frame. After a resync, too, only what differs is
 * listed; if it is partial, the entities that are still to come leave and enter again. */
typedef struct pawl_update {
    pawl_update_kind kind;
    pawl_entity entity;
    const pawl_view_layout *view;
    uint32_t components; /* a bit for each component that came, went or changed */
} pawl_update;

/* The reply to the requests from `first_sequence` to `last_sequence`. */
typedef struct pawl_reply {
    pawl_reply_kind kind;
    uint64_t first_sequence;
    uint64_t last_sequence; /* above the first only for PAWL_REPLY_DROPPED */
    const void *bytes;      /* the answer or the reason: aligned to 8 bytes, followed by a zero */
    size_t size;
    const pawl_layout *type; /* if `bytes` is the struct of one of the hub's answers; else null */
} pawl_reply;

/* The last frame's updates and replies, by `index` from 0; null past the last. */
PAWL_API const pawl_update *pawl_mirror_update(const pawl_mirror *mirror, size_t index);
PAWL_API const pawl_reply *pawl_mirror_reply(const pawl_mirror *mirror, size_t index);

/* As pawl_mirrored_contents, for an unbounded field of an answer, named as "Struct.field". Null,
 * with a message, for a reply that is no such answer. */
PAWL_API const void *pawl_reply_contents(const pawl_reply *reply, const char *field,
                                         size_t element_size, size_t *count);
#define PAWL_REPLY_TEXT(reply, field) ((const char *)pawl_reply_contents(reply, field, 1, NULL))
#define PAWL_REPLY_LIST(reply, field, Element, count) \
    ((const Element *)pawl_reply_contents(reply, field, sizeof(Element), count))

#endif
