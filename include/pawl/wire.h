/* The messages between a hub and its clients, protocol version 2. It needs no part of the engine.
 *
 * Numbers are little-endian, and nothing is aligned. A text is a u8 length and that many bytes.
 * Every message starts with a u32, its size with these five bytes, and a u8, its pawl_message_kind:
 *
 *     HELLO    u32 PAWL_WIRE_MAGIC, u32 version, then the credentials
 *     REQUEST  u16 type, u64 sequence, then a packed struct
 *     WELCOME  u32 version, u64 client, u8 role,
 *              u16 count of request types, each: a struct, u32 the most bytes of its contents;
 *              u16 count of answer types, each a struct;
 *              u16 count of views, each: text name, u8 count of public components, u8 count of all,
 *                  and each as a struct, the public ones first;
 *              u16 count of archetypes, each: u16 number, text name
 *     FRAME    u64 tick, i64 game time, u64 sequence, u64 the client's entity, u8 flags, then items
 *     GOODBYE  the reason, in UTF-8
 *     HEARTBEAT  nothing. After the welcome, the TCP server sends one to a client that has been
 *              silent, and a client sends one to show that it is alive. A hub never sees them.
 *
 * A struct is: text name, then its members: u32 size, u16 count of fields, each: text name,
 * u8 pawl_type, u32 offset, u32 size, u8 PAWL_UNBOUNDED or 0, and then
 * - for PAWL_STRUCT, which is an array or a list, the members of an element;
 * - otherwise u16 count of an enum's values, each: text name, i64 value.
 * The members of a single struct come as fields, such as "cost.gold". A tag has size 0.
 *
 * Padding, and what follows a text's terminator, is sent as zeroes. So is the member of an
 * unbounded field, but for its count of elements. A packed struct is followed by the contents of
 * those fields, in the order of their descriptions, without terminators.
 *
 * A frame settles every request up to the frame's sequence: those that got no reply are thereby
 * acknowledged. Each item starts with a u8, its pawl_item_kind. `present` and `sent` are masks with
 * a bit for each of the view's components. An item's last mask is followed by the values of the
 * components that it names, in order, and then by an edit for each of their unbounded fields:
 *
 *     VIEW     u16 number: the items up to the next are this view's
 *     RESET    the view is empty now
 *     ENTER    u64 id, u16 archetype, u32 present; it replaces an entity that is there
 *     CHANGE   u64 id, u32 present, u32 sent
 *     LEAVE    u64 id
 *     REPLY    u64 first sequence, u64 last, u8 pawl_reply_kind, u16 answer type, u32 size, then
 *              the bytes. Types count from 1, and come with a packed struct; 0 is for plain bytes.
 *     ORDER    u32 count, each a u64 id: once the frame is applied, those that are in the view come
 *              first in it, in this order
 *
 * An edit is: u32 how many bytes of the old contents are kept, u32 count of patches to those, each:
 * u32 offset, u32 size, the bytes; then the rest of the new contents. All are whole elements, and
 * patches ascend. Nothing is kept in an ENTER, or of a component that was absent.
 *
 * A view names an entity at most once in a frame, apart from its one ORDER. */
#ifndef PAWL_WIRE_H
#define PAWL_WIRE_H

#include <pawl/schema.h>

enum {
    PAWL_WIRE_VERSION = 2,
    PAWL_WIRE_MAGIC = 0x4c574150, /* "PAWL" */
    PAWL_MESSAGE_HEADER_BYTES = 5,
    PAWL_MAX_MESSAGE_BYTES = 64 << 20, /* a client whose frame would be larger is kicked */
    PAWL_MAX_CREDENTIAL_BYTES = 4096,
    PAWL_MAX_REQUEST_BYTES =
        4096, /* this and the next leave out the contents of unbounded fields */
    PAWL_MAX_REPLY_BYTES = 4096,
    PAWL_MAX_REQUEST_TYPES = 256,
    PAWL_MAX_VIEWS = 16,
    PAWL_MAX_VIEW_COMPONENTS = 32,
    PAWL_MAX_VIEW_LIMIT = 1024 /* of the entities in a view that has an order */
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
    PAWL_ITEM_REPLY = 6,
    PAWL_ITEM_ORDER = 7
} pawl_item_kind;

typedef enum pawl_reply_kind {
    PAWL_REPLY_ANSWER = 1,
    PAWL_REPLY_REFUSAL = 2, /* by a system */
    PAWL_REPLY_DROPPED = 3  /* not handled: the wrong role, too many, or no system took them */
} pawl_reply_kind;

/* The contents of one unbounded field of a request or an answer. They go along with its struct, in
 * which the field's member is then ignored. A field that is given none is empty, and its member
 * must be zeroes. The macros below fill it in. */
typedef struct pawl_contents {
    const char *field; /* "Struct.field" */
    const void *data;
    size_t size;         /* in bytes, or PAWL_TERMINATED for text that ends with a zero byte */
    size_t element_size; /* which is checked unless it is 0 */
} pawl_contents;

#define PAWL_TERMINATED SIZE_MAX
#define PAWL_WITH_TEXT(field, text) \
    { field, text, PAWL_TERMINATED, 0 }
#define PAWL_WITH_LIST(field, elements, count) \
    { field, elements, sizeof *(elements) * (count), sizeof *(elements) }
#define PAWL_CONTENTS_(...)               \
    (const pawl_contents[]){__VA_ARGS__}, \
        sizeof((const pawl_contents[]){__VA_ARGS__}) / sizeof(pawl_contents)

#endif
