/* A client's copy of what it may see, kept from the messages of wire.h over any reliable, ordered
 * transport. It is in the library pawl_client, which needs no part of the engine.
 *
 * One thread at a time may call a mirror. It owns all that it hands out: descriptions last as long
 * as it does, and the rest until the next pawl_mirror_apply. A null mirror reads as an empty one.
 * Texts are terminated and bools are 0 or 1, but a text may hold any bytes, such as a terminal's
 * escapes. */
#ifndef PAWL_NET_MIRROR_H
#define PAWL_NET_MIRROR_H

#include <pawl/wire.h>

/* As pawl_last_error, for the calls of this library. */
PAWL_API const char *pawl_client_last_error(void);

typedef struct pawl_mirror pawl_mirror;

typedef struct pawl_mirror_options {
    /* Of entities, and of what a frame lists. Arrays grow by doubling, so up to twice as much may
     * be allocated; 0: 256 MiB. */
    uint64_t limit_bytes;
} pawl_mirror_options;

/* A mirror serves one connection. `options` may be null. */
PAWL_API pawl_status pawl_mirror_create(const pawl_mirror_options *options, pawl_mirror **mirror);

PAWL_API void pawl_mirror_destroy(pawl_mirror *mirror);

/* ---- Messages ---- */

/* Takes one whole message: first the welcome, and then frames. A goodbye is PAWL_ABORTED, and its
 * reason is in the state. PAWL_CORRUPT for a malformed message, PAWL_FOREIGN for another version of
 * the protocol, PAWL_LIMIT and PAWL_NO_MEMORY all leave the state and the entities as they were,
 * and list no changes or replies. Later frames build on the lost one, so connect again. */
PAWL_API pawl_status pawl_mirror_apply(pawl_mirror *mirror, const void *message, size_t size);

/* A message for the server. */
typedef struct pawl_outgoing {
    const void *bytes; /* until the next of these two calls */
    size_t size;
    uint64_t sequence; /* of a request; they count from 1 */
} pawl_outgoing;

PAWL_API pawl_status pawl_mirror_hello(pawl_mirror *mirror, const void *credentials, size_t size,
                                       const pawl_outgoing **hello);
/* PAWL_MISUSE before the welcome, and PAWL_INVALID for an unknown type or the wrong size. Only the
 * fields are sent, and never the padding. */
PAWL_API pawl_status pawl_mirror_request(pawl_mirror *mirror, const char *type, const void *value,
                                         size_t size, const pawl_outgoing **request);

/* ---- What the welcome describes ---- */

/* A component, or a type of request. */
typedef struct pawl_layout {
    const char *name;
    const pawl_field *const *fields;
    size_t field_count;
    uint32_t size;
} pawl_layout;

typedef struct pawl_view_layout {
    const char *name;
    const pawl_layout *const *components; /* in the order of the masks' bits */
    size_t component_count;
    size_t public_count; /* the others come only for what the client owns */
} pawl_view_layout;

/* Zeroes until the welcome. */
typedef struct pawl_mirror_state {
    uint64_t client;
    pawl_role role;
    const pawl_layout *const *requests;
    size_t request_count;
    const pawl_view_layout *const *views;
    size_t view_count;

    uint64_t frames; /* applied so far; the next six are the last one's */
    uint64_t tick;
    int64_t time_ns;
    uint64_t settled;   /* requests up to this sequence have had a reply, or are acknowledged */
    pawl_entity entity; /* that the client is bound to */
    bool is_resync;     /* frames before it were dropped, and their replies are lost */
    uint64_t resyncs;   /* up to and with it */

    const char *goodbye; /* null until there is one */
} pawl_mirror_state;

/* Never null. It stays at one address, and follows the mirror. */
PAWL_API const pawl_mirror_state *pawl_mirror_get_state(const pawl_mirror *mirror);

/* ---- Entities ---- */

typedef struct pawl_mirrored {
    pawl_entity entity;
    const pawl_view_layout *view;
    const char *archetype;
    uint32_t present; /* a bit for each of the view's components */
} pawl_mirrored;

/* 0 for an unknown view. */
PAWL_API size_t pawl_mirror_count(const pawl_mirror *mirror, const char *view);
/* In no particular order; null past the last. */
PAWL_API const pawl_mirrored *pawl_mirror_at(const pawl_mirror *mirror, const char *view,
                                             size_t index);
/* Null if it is not in the view. */
PAWL_API const pawl_mirrored *pawl_mirror_find(const pawl_mirror *mirror, const char *view,
                                               pawl_entity entity);

/* A value, aligned to 8 bytes. Null for a null `entity` and an absent component; also, with a
 * message, for one that the view lacks or that has another size. */
PAWL_API const void *pawl_mirrored_component(const pawl_mirrored *entity, const char *component,
                                             size_t size);
#define PAWL_MIRRORED(entity, Struct) \
    ((const Struct *)pawl_mirrored_component(entity, #Struct, sizeof(Struct)))

/* The same for "Component.field", which needs none of the game's structs. It is as aligned
 * as the server's offset makes it, so copy it out. `field` may be null. */
PAWL_API const void *pawl_mirrored_field(const pawl_mirrored *entity, const char *name,
                                         const pawl_field **field);

/* ---- What the last frame did ---- */

typedef enum pawl_update_kind {
    PAWL_ENTERED = 1,
    PAWL_CHANGED = 2,
    PAWL_LEFT = 3
} pawl_update_kind;

/* How an entity differs from before the frame. That holds across a resync too. */
typedef struct pawl_update {
    pawl_update_kind kind;
    pawl_entity entity;
    const pawl_view_layout *view;
    uint32_t components; /* a bit for each that came, went or has another value */
} pawl_update;

typedef struct pawl_reply {
    pawl_reply_kind kind;
    uint64_t first_sequence;
    uint64_t last_sequence; /* more only for PAWL_REPLY_DROPPED */
    const void *bytes;      /* the answer or the reason: aligned to 8 bytes, and then a zero */
    size_t size;
} pawl_reply;

/* Null past the last. */
PAWL_API const pawl_update *pawl_mirror_update(const pawl_mirror *mirror, size_t index);
PAWL_API const pawl_reply *pawl_mirror_reply(const pawl_mirror *mirror, size_t index);

#endif
