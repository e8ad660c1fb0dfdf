/* The messages between a hub and its clients, protocol version 2. It needs no part of the engine.
 *
 * Numbers are little-endian, and nothing is aligned. A text is a u8 length and that many bytes.
 * Every message starts with a u32, its size with these five bytes, and a u8, its pawl_message_kind:
 *
 *     HELLO    u32 PAWL_WIRE_MAGIC, u32 version, then the credentials
 *     REQUEST  u16 type, u64 sequence, then the struct
 *     WELCOME  u32 version, u64 client, u8 role,
 *              u16 count of request types, each a struct;
 *              u16 count of views, each: text name, u8 count of public components, u8 count of all,
 *                  and each as a struct, the public ones first;
 *              u16 count of archetypes, each: u16 number, text name
 *     FRAME    u64 tick, i64 game time, u64 sequence, u64 the client's entity, u8 flags, then items
 *     GOODBYE  the reason, in UTF-8
 *     HEARTBEAT  nothing. After the welcome, the TCP server sends one to a client that has been
 *              silent, and a client sends one to show that it is alive. A hub never sees them.
 *
 * A struct is: text name, u32 size, u16 count of fields, each: text name, u8 pawl_type, u32 offset,
 * u32 size. Padding, and what follows a text's terminator, is sent as zeroes.
 *
 * A frame settles every request up to the frame's sequence: those that got no reply are thereby
 * acknowledged. Each item starts with a u8, its pawl_item_kind. `present` and `sent` are masks with
 * a bit for each of the view's components. An item's last mask is followed by the values of the
 * components that it names, in order:
 *
 *     VIEW     u16 number: the items up to the next are this view's
 *     RESET    the view is empty now
 *     ENTER    u64 id, u16 archetype, u32 present; it replaces an entity that is there
 *     CHANGE   u64 id, u32 present, u32 sent
 *     LEAVE    u64 id
 *     REPLY    u64 first sequence, u64 last, u8 pawl_reply_kind, u32 size, then the bytes
 *
 * A view names an entity at most once in a frame. */
#ifndef PAWL_WIRE_H
#define PAWL_WIRE_H

#include <pawl/schema.h>

enum {
    PAWL_WIRE_VERSION = 2,
    PAWL_WIRE_MAGIC = 0x4c574150, /* "PAWL" */
    PAWL_MESSAGE_HEADER_BYTES = 5,
    PAWL_MAX_MESSAGE_BYTES = 64 << 20, /* a client whose frame would be larger is kicked */
    PAWL_MAX_CREDENTIAL_BYTES = 4096,
    PAWL_MAX_REQUEST_BYTES = 4096,
    PAWL_MAX_REPLY_BYTES = 4096,
    PAWL_MAX_REQUEST_TYPES = 256,
    PAWL_MAX_VIEWS = 16,
    PAWL_MAX_VIEW_COMPONENTS = 32
};

/* What `admit` (clients.h) makes of a client. Only a player owns entities. */
typedef enum pawl_role { PAWL_NOBODY = 0, PAWL_PLAYER = 1, PAWL_SPECTATOR = 2 } pawl_role;

typedef enum pawl_message_kind {
    PAWL_MESSAGE_HELLO = 1,
    PAWL_MESSAGE_REQUEST = 2,
    PAWL_MESSAGE_WELCOME = 3,
    PAWL_MESSAGE_FRAME = 4,
    PAWL_MESSAGE_GOODBYE = 5,
    PAWL_MESSAGE_HEARTBEAT = 6
} pawl_message_kind;

/* A frame's flags. */
enum {
    /* Frames before this one were dropped, so every view starts empty. This frame has their
     * replies. */
    PAWL_FRAME_RESYNC = 1,
    /* Some view still lacks entities, which enter in later frames. Those that it has are as of this
     * frame's tick. */
    PAWL_FRAME_PARTIAL = 2
};

typedef enum pawl_item_kind {
    PAWL_ITEM_VIEW = 1,
    PAWL_ITEM_RESET = 2,
    PAWL_ITEM_ENTER = 3,
    PAWL_ITEM_CHANGE = 4,
    PAWL_ITEM_LEAVE = 5,
    PAWL_ITEM_REPLY = 6
} pawl_item_kind;

typedef enum pawl_reply_kind {
    PAWL_REPLY_ANSWER = 1,
    PAWL_REPLY_REFUSAL = 2, /* by a system */
    PAWL_REPLY_DROPPED = 3  /* not handled: the wrong role, too many, or no system took them */
} pawl_reply_kind;

#endif
