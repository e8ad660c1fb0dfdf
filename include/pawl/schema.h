/* Describing a game's structs. The whole schema is declared at open, and stored.
 *
 *     typedef struct { int64_t gold; char name[24]; } Wallet;
 *     static const pawl_field wallet_fields[] = {
 *         PAWL_FIELD(Wallet, gold), PAWL_FIELD_WITH(Wallet, name, PAWL_UNIQUE)};
 *     static const pawl_component components[] = {
 *         PAWL_COMPONENT(Wallet, PAWL_VERSIONED, wallet_fields)};
 *     static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Player", "Wallet")};
 *
 * A component is a struct, and an archetype is the fixed set of components that an entity has for
 * life. A name starts with a letter or '_' and goes on with letters, digits and '_'. The order of
 * declarations never matters. pawl_db_open checks the schema, and copies it. */
#ifndef PAWL_SCHEMA_H
#define PAWL_SCHEMA_H

#include <pawl/base.h>

enum {
    PAWL_MAX_NAME_BYTES = 63,
    PAWL_MAX_COMPONENTS = 2048,
    PAWL_MAX_ARCHETYPES = 2048,
    PAWL_MAX_ARCHETYPE_COMPONENTS = 64,
    PAWL_MAX_COMPONENT_FIELDS = 1024,
    PAWL_MAX_COMPONENT_BYTES = 65536,
    PAWL_MAX_KEY_BYTES = 256 /* of an indexed text field */
};

typedef enum pawl_type {
    PAWL_I8 = 1,
    PAWL_I16 = 2,
    PAWL_I32 = 3,
    PAWL_I64 = 4,
    PAWL_U8 = 5,
    PAWL_U16 = 6,
    PAWL_U32 = 7,
    PAWL_U64 = 8,
    PAWL_F32 = 9,
    PAWL_F64 = 10,
    PAWL_BOOL = 11,
    PAWL_LINK = 12, /* a pawl_entity */
    PAWL_TEXT = 13, /* a char array of UTF-8 with a terminator; writes check both */
    PAWL_BYTES = 14 /* opaque bytes, which Pawl does not interpret */
} pawl_type;

/* How a component's values are kept. In every mode but Transient, a write takes effect with its
 * transaction's commit, a rollback or a failed system undoes it, and a crash keeps every durable
 * commit whole. */
typedef enum pawl_storage {
    /* Reads see the transaction's snapshot, plus its own writes. */
    PAWL_VERSIONED = 0,
    /* Reads see the one live value, plus the transaction's own writes. A transaction that is not a
     * system's own can ask to write it in place instead; see PAWL_TICK_FENCE in txn.h. */
    PAWL_SINGLE_VERSION = 1,
    /* Written in place, never undone and never stored: zero after every open. */
    PAWL_TRANSIENT = 2,
    /* As PAWL_SINGLE_VERSION, but no transaction can write it in place, and none sees half of a
     * commit: a read that would is PAWL_CONFLICT. */
    PAWL_COMMIT_ONLY = 3
} pawl_storage;

/* pawl_field.flags, for a number, text or link that is not an array. An index holds only the
 * entities on which the component is enabled. */
enum {
    PAWL_INDEXED = 1,
    /* Indexed, and no two entities of any archetype share a value (null links aside). The component
     * must be PAWL_VERSIONED. */
    PAWL_UNIQUE = 2,
    /* An indexed link: destroying the entity that it names also destroys the entity that holds it.
     * The component must be PAWL_VERSIONED. */
    PAWL_CASCADE = 4
};

/* Describes one member of a struct. PAWL_FIELD fills it in. */
typedef struct pawl_field {
    const char *name;
    pawl_type type;
    uint32_t offset; /* in bytes, from the start of the struct */
    uint32_t size;   /* of the whole field; a multiple of the type's size makes a fixed array */
    uint32_t flags;
    uint32_t alignment; /* of the member, or 0 if unknown; it limits the gap before the field */
} pawl_field;

/* Describes a struct. PAWL_COMPONENT fills it in. The fields must cover the struct, apart from the
 * padding that their alignment needs. A member that fits in that padding can go unnoticed. It is
 * stored, but tools, dumps and clients do not get it, so describe every member. */
typedef struct pawl_component {
    const char *name;
    const pawl_field *fields;
    size_t field_count;
    uint32_t size;
    pawl_storage storage;
    /* Of the struct, or 0 if unknown. Every gap must be shorter, so 1 allows none. */
    uint32_t alignment;
} pawl_component;

typedef struct pawl_archetype {
    const char *name;
    const char *components; /* a list of names */

    /* The coordinates that put the archetype's entities on the grid (space.h), or null. Name one
     * array of two or three numbers, or list two or three fields of one component: "Position.x,
     * Position.y". The component may not be Transient. */
    const char *position;
    /* The link field that names an entity's realm (space.h), or null. Its component must be
     * PAWL_VERSIONED if the position's is, and otherwise PAWL_COMMIT_ONLY. */
    const char *realm;
    bool observes; /* a realm stays active while it holds one of these entities */
} pawl_archetype;

#define PAWL_MEMBER_(Struct, member) (((Struct *)0)->member)
#define PAWL_FIELD_AS_(Struct, member, type, flags)                                           \
    {                                                                                         \
#member, type, offsetof(Struct, member), sizeof(PAWL_MEMBER_(Struct, member)), flags, \
            __alignof__(PAWL_MEMBER_(Struct, member))                                         \
    }

/* A C++ compiler can also tell that a struct has no padding at all. */
#ifdef __cplusplus
#define PAWL_ALIGNMENT_(Struct) (__has_unique_object_representations(Struct) ? 1 : alignof(Struct))
#else
#define PAWL_ALIGNMENT_(Struct) __alignof__(Struct)
#endif

/* Describes a member, and infers its type. A char array is text. */
#define PAWL_FIELD(Struct, member) PAWL_FIELD_WITH(Struct, member, 0)
#define PAWL_FIELD_WITH(Struct, member, flags) \
    PAWL_FIELD_AS_(Struct, member, PAWL_TYPE_OF_(PAWL_MEMBER_(Struct, member)), flags)
/* Describes a member of any type as opaque bytes. */
#define PAWL_BYTES_FIELD(Struct, member) PAWL_FIELD_AS_(Struct, member, PAWL_BYTES, 0)

/* Describes a struct, under its own name. `fields` is an array of pawl_field. */
#define PAWL_COMPONENT(Struct, storage, fields) \
    { #Struct, fields, PAWL_COUNT(fields), sizeof(Struct), storage, PAWL_ALIGNMENT_(Struct) }

/* Describes an archetype that has no position. */
#define PAWL_ARCHETYPE(name, components) \
    { name, components, NULL, NULL, false }

/* clang-format off */
#define PAWL_TYPES_(X)                                                                  \
    X(int8_t, PAWL_I8) X(int16_t, PAWL_I16) X(int32_t, PAWL_I32) X(int64_t, PAWL_I64)   \
    X(uint8_t, PAWL_U8) X(uint16_t, PAWL_U16) X(uint32_t, PAWL_U32)                     \
    X(uint64_t, PAWL_U64) X(float, PAWL_F32) X(double, PAWL_F64) X(bool, PAWL_BOOL)     \
    X(pawl_entity, PAWL_LINK) X(long long, PAWL_I64) X(unsigned long long, PAWL_U64)
#ifdef __cplusplus
template <typename T> struct pawl_type_of_;
template <typename T> struct pawl_type_of_<T &> : pawl_type_of_<T> {};
template <typename T, size_t N> struct pawl_type_of_<T[N]> : pawl_type_of_<T> {};
template <size_t N> struct pawl_type_of_<char[N]> { static constexpr pawl_type type = PAWL_TEXT; };
#define PAWL_TYPE_CASE_(T, code) \
    template <> struct pawl_type_of_<T> { static constexpr pawl_type type = code; };
PAWL_TYPES_(PAWL_TYPE_CASE_)
#define PAWL_TYPE_OF_(member) pawl_type_of_<decltype(member)>::type
#else
#define PAWL_TYPE_CASE_(T, code) T: (code), T *: (code),
#define PAWL_TYPE_OF_(member) _Generic((member), PAWL_TYPES_(PAWL_TYPE_CASE_) char *: PAWL_TEXT)
#endif
/* clang-format on */

#endif
