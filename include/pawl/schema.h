/* Describing a game's structs. The whole schema is declared at open, and stored.
 *
 *     PAWL_DEFINE(Wallet, (int64_t, gold), (pawl_string, name, PAWL_UNIQUE));
 *     static const pawl_component components[] = {PAWL_DEFINED(Wallet)};
 *     static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Player", "Wallet")};
 *
 * PAWL_DEFINE is in define.h. This header has the descriptions that it makes, and the macros that
 * describe a struct which is declared elsewhere.
 *
 * A component is a struct, and an archetype is the set of components that an entity has for life.
 * A name starts with a letter or '_' and goes on with letters, digits and '_'. The order of
 * declarations never matters. pawl_db_open checks the schema, and copies it. */
#ifndef PAWL_SCHEMA_H
#define PAWL_SCHEMA_H

#include <pawl/base.h>

enum {
    PAWL_MAX_NAME_BYTES = 63,
    PAWL_MAX_COMPONENTS = 2048,
    PAWL_MAX_ARCHETYPES = 2048, /* each attachable component and each singleton counts as one */
    PAWL_MAX_ARCHETYPE_COMPONENTS = 64,
    PAWL_MAX_COMPONENT_FIELDS = 1024, /* with the members of its structs */
    PAWL_MAX_COMPONENT_BYTES = 65536,
    PAWL_MAX_KEY_BYTES = 256, /* of an index's fields together, with 8 for each number or link */
    PAWL_MAX_VALUE_BYTES = 16 << 20, /* of an unbounded field */
    PAWL_MAX_INDEX_FIELDS = 8,
    PAWL_MAX_COMPONENT_INDEXES = 64, /* on several fields */
    PAWL_MAX_ENUM_VALUES = 4096,
    PAWL_MAX_NESTING = 8 /* of structs in a component */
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
    PAWL_LINK = 12,  /* a pawl_entity */
    PAWL_TEXT = 13,  /* a char array of UTF-8 with a terminator; writes check both */
    PAWL_BYTES = 14, /* opaque bytes, which Pawl does not interpret */
    PAWL_STRUCT = 15 /* a struct, whose members pawl_field.shape gives */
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

/* pawl_field.flags. The first three are for a number, text or link that lies in no array or list.
 * An index holds only the entities on which the component is enabled. */
enum {
    PAWL_INDEXED = 1,
    /* Indexed, and no two entities of any archetype share a value (null links aside). The component
     * must be PAWL_VERSIONED. */
    PAWL_UNIQUE = 2,
    /* An indexed link: destroying the entity that it names also destroys the entity that holds it.
     * The component must be PAWL_VERSIONED. */
    PAWL_CASCADE = 4,
    /* For text in a PAWL_VERSIONED component: its indexes, filters and order ignore case and
     * Unicode normalisation, as NFKC_Casefold does. The stored text stays as it was written.
     * Folded, it must fit PAWL_MAX_KEY_BYTES, and three times the size of a char array. */
    PAWL_CASELESS = 8,
    /* The member is a pawl_string for PAWL_TEXT, a pawl_bytes for PAWL_BYTES, and otherwise a
     * pawl_list of the type. The component must be PAWL_VERSIONED. The macros set this flag. */
    PAWL_UNBOUNDED = 16
};

/* Members that stand for text, bytes and lists of any length. values.h reads and changes what they
 * stand for. Only Pawl sets them: start them as zeroes, which is empty. A write of the component
 * leaves them as they are, and is PAWL_INVALID if one was changed, or is another entity's or
 * field's. */
typedef struct pawl_string {
    uint64_t place_;
    uint32_t length; /* in bytes, without the terminator */
    uint32_t owner_;
} pawl_string;

typedef struct pawl_bytes {
    uint64_t place_;
    uint32_t size;
    uint32_t owner_;
} pawl_bytes;

typedef struct pawl_list {
    uint64_t place_;
    uint32_t count;
    uint32_t owner_;
} pawl_list;

struct pawl_shape;

/* Describes one member of a struct. PAWL_FIELD fills it in. */
typedef struct pawl_field {
    const char *name;
    pawl_type type;
    uint32_t offset; /* in bytes, from the start of the struct */
    uint32_t size;   /* of the whole field; a multiple of the type's size makes a fixed array */
    uint32_t flags;
    uint32_t alignment; /* of the member, or 0 if unknown; it limits the gap before the field */
    const struct pawl_shape
        *shape; /* of a PAWL_STRUCT, or of an integer that is an enum; or null */
} pawl_field;

typedef struct pawl_enum_value {
    const char *name;
    int64_t value;
} pawl_enum_value;

/* The members of a struct that lies in a component, or the named values of an enum.
 *
 * Each member of a single struct becomes a field of the component, under a name such as
 * "cost.gold", which has PAWL_MAX_NAME_BYTES at most. An array or a list of structs is one field,
 * and its members have no flags. An enum may also hold a number that has no name. */
typedef struct pawl_shape {
    const pawl_field *fields;
    size_t field_count;
    uint32_t size;      /* of the struct */
    uint32_t alignment; /* as for a component */
    const pawl_enum_value *values;
    size_t value_count;
} pawl_shape;

/* An index on several fields of one component. It serves a query that has equal values for its
 * first fields, then perhaps a range, and an order by the rest. */
typedef struct pawl_index {
    const char *fields; /* a list of their names, without the component's: "season, points" */
    /* No two entities share all the values, unless one is a null link. The component must be
     * PAWL_VERSIONED. */
    bool unique;
} pawl_index;

/* Describes a struct. PAWL_COMPONENT fills it in. The fields must cover the struct, apart from the
 * padding that their alignment needs. A member that fits in that padding can go unnoticed. It is
 * stored, but tools, dumps and clients do not get it, so describe every member. A tag is a
 * component with no size and no fields: an entity only has it or not. */
typedef struct pawl_component {
    const char *name;
    const pawl_field *fields;
    size_t field_count;
    uint32_t size;
    pawl_storage storage;
    /* Of the struct, or 0 if unknown. Every gap must be shorter, so 1 allows none. */
    uint32_t alignment;
    /* No archetype lists it. It is attached to living entities and detached again; see
     * pawl_txn_attach. Otherwise it works as any component does. */
    bool attachable;
    /* The world has exactly one, which is always there. It is the only component of an entity whose
     * archetype has the same name. That entity cannot be destroyed, and only a query that names the
     * component or the archetype finds it. The null entity stands for it in calls by id. */
    bool singleton;
    const char *attaches_to; /* a list of the archetypes that can have it attached; null: all */
    /* A singleton's value in a new world, and that of its new fields in a migration; null: zeroes.
     */
    const void *default_value;
    const pawl_index *indexes;
    size_t index_count;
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
#define PAWL_FIELD_AS_(Struct, member, type, flags, shape)                                    \
    {                                                                                         \
#member, type, offsetof(Struct, member), sizeof(PAWL_MEMBER_(Struct, member)), flags, \
            __alignof__(PAWL_MEMBER_(Struct, member)), shape                                  \
    }

/* A C++ compiler can also tell that a struct has no padding at all. */
#ifdef __cplusplus
#define PAWL_ALIGNMENT_(Struct) (__has_unique_object_representations(Struct) ? 1 : alignof(Struct))
#else
#define PAWL_ALIGNMENT_(Struct) __alignof__(Struct)
#endif

/* Describes a member, and infers its type. A char array is text. */
#define PAWL_FIELD(Struct, member) PAWL_FIELD_WITH(Struct, member, 0)
#define PAWL_FIELD_WITH(Struct, member, flags)                                  \
    PAWL_FIELD_AS_(Struct, member, PAWL_TYPE_OF_(PAWL_MEMBER_(Struct, member)), \
                   (flags) | PAWL_FLAGS_OF_(PAWL_MEMBER_(Struct, member)), NULL)
/* Describes a member of any type as opaque bytes. */
#define PAWL_BYTES_FIELD(Struct, member) PAWL_FIELD_AS_(Struct, member, PAWL_BYTES, 0, NULL)

/* Describes a struct, under its own name. `fields` is an array of pawl_field. */
#define PAWL_COMPONENT(Struct, storage, fields)                                                \
    {                                                                                          \
#Struct, fields, PAWL_COUNT(fields), sizeof(Struct), storage, PAWL_ALIGNMENT_(Struct), \
            false, false, NULL, NULL, NULL, 0                                                  \
    }

/* Describes a tag that can be attached to any entity. */
#define PAWL_TAG(name) \
    { name, NULL, 0, 0, PAWL_VERSIONED, 0, true, false, NULL, NULL, NULL, 0 }

/* C only, among a component's members: PAWL_INDEXES({"season, points"}, {"guild, rank", true}). */
#define PAWL_INDEXES(...)                         \
    .indexes = (const pawl_index[]){__VA_ARGS__}, \
    .index_count = sizeof((const pawl_index[]){__VA_ARGS__}) / sizeof(pawl_index)

/* Describes an archetype that has no position. */
#define PAWL_ARCHETYPE(name, components) \
    { name, components, NULL, NULL, false }

/* clang-format off */
#define PAWL_TYPES_(X)                                                                  \
    X(int8_t, PAWL_I8) X(int16_t, PAWL_I16) X(int32_t, PAWL_I32) X(int64_t, PAWL_I64)   \
    X(uint8_t, PAWL_U8) X(uint16_t, PAWL_U16) X(uint32_t, PAWL_U32)                     \
    X(uint64_t, PAWL_U64) X(float, PAWL_F32) X(double, PAWL_F64) X(bool, PAWL_BOOL)     \
    X(pawl_entity, PAWL_LINK) X(long long, PAWL_I64) X(unsigned long long, PAWL_U64) \
    X(pawl_string, PAWL_TEXT) X(pawl_bytes, PAWL_BYTES)
#ifdef __cplusplus
template <typename T> struct pawl_type_of_;
template <typename T> struct pawl_type_of_<T &> : pawl_type_of_<T> {};
template <typename T, size_t N> struct pawl_type_of_<T[N]> : pawl_type_of_<T> {};
template <size_t N> struct pawl_type_of_<char[N]> { static constexpr pawl_type type = PAWL_TEXT; };
#define PAWL_TYPE_CASE_(T, code) \
    template <> struct pawl_type_of_<T> { static constexpr pawl_type type = code; };
PAWL_TYPES_(PAWL_TYPE_CASE_)
#define PAWL_TYPE_OF_(member) pawl_type_of_<decltype(member)>::type
template <typename T> struct pawl_flags_of_ { static constexpr uint32_t flags = 0; };
template <typename T> struct pawl_flags_of_<T &> : pawl_flags_of_<T> {};
template <typename T, size_t N> struct pawl_flags_of_<T[N]> : pawl_flags_of_<T> {};
template <> struct pawl_flags_of_<pawl_string> { static constexpr uint32_t flags = PAWL_UNBOUNDED; };
template <> struct pawl_flags_of_<pawl_bytes> : pawl_flags_of_<pawl_string> {};
#define PAWL_FLAGS_OF_(member) pawl_flags_of_<decltype(member)>::flags
#else
#define PAWL_TYPE_CASE_(T, code) T: (code), T *: (code),
#define PAWL_TYPE_OF_(member) _Generic((member), PAWL_TYPES_(PAWL_TYPE_CASE_) char *: PAWL_TEXT)
#define PAWL_FLAGS_OF_(member)                                                        \
    _Generic((member), pawl_string: PAWL_UNBOUNDED, pawl_string *: PAWL_UNBOUNDED,    \
             pawl_bytes: PAWL_UNBOUNDED, pawl_bytes *: PAWL_UNBOUNDED, default: 0)
#endif
/* clang-format on */

#endif
