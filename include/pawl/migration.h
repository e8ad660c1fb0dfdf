/* Changing the schema. Opening a world with another schema migrates it, whole or not at all, and
 * keeps its ids and links. That also works after a crash under the old schema.
 *
 * These need only the new declaration: adding fields, components and archetypes, adding a
 * component to an archetype, reordering, widening a number without loss, lengthening text
 * and arrays or making them unbounded, making a component attachable, making one that a single
 * entity has a singleton, renumbering an enum, adding and dropping indexes, and changing between
 * the storage modes that are stored. For the rest, list changes in pawl_options:
 *
 *     static const pawl_change changes[] = {
 *         {.component = "Wallet", .field = "gold", .former_name = "coins"},
 *         {.component = "Stats", .field = "luck", PAWL_DEFAULT(&(int32_t){7})},
 *         {.component = "Stats", .field = "level", .convert = level_from_text},
 *         {.archetype = "Snowman", .discard = true}};
 *
 * A change that the stored schema has no use for is ignored, so the list can stay in the game.
 *
 * A member of a struct is a field such as "cost.gold", also in an array or a list, and the whole
 * struct is "cost". A value of an enum keeps its name: to rename one, name it as the field
 * "rarity.EPIC". A migration that only adds archetypes, attachable components, singletons or
 * indexes does not rewrite the store, unless a singleton starts with contents. */
#ifndef PAWL_MIGRATION_H
#define PAWL_MIGRATION_H

#include <pawl/schema.h>

/* Passed to pawl_change.convert, for one field of one entity. Pawl owns it and all that it points
 * to, which is valid until the function returns. */
typedef struct pawl_conversion {
    void *user; /* pawl_options.user */
    pawl_entity entity;
    void *to;         /* the new field, to fill in; it holds its default or zeroes */
    const void *from; /* the stored field; null if there is none */
    pawl_type from_type;
    uint32_t from_size;
    /* The whole stored component, in its old layout; null if there is none. */
    const void *stored_component;
    uint32_t stored_component_size;
    uint32_t stored_version; /* the world's schema_version before the migration */
} pawl_conversion;

/* For a function whose field is unbounded: gives it a copy of `size` bytes as its contents, in
 * place of writing to `to`. Of a stored field that is unbounded, `from` is the contents, with a
 * zero byte after them, and `from_size` their size. */
PAWL_API pawl_status pawl_conversion_set(const pawl_conversion *conversion, const void *contents,
                                         size_t size);

/* Lends any field of `stored_component` under its stored name, and gives its size in bytes. Of an
 * unbounded field it lends the contents, as `from` does. PAWL_NOT_FOUND if the entity has no such
 * field stored. */
PAWL_API pawl_status pawl_conversion_get(const pawl_conversion *conversion, const char *field,
                                         const void **contents, size_t *size);

/* Tells a migration how to treat one difference between the stored and the declared schema. */
typedef struct pawl_change {
    /* The subject: an archetype, a component, a component of an archetype, or a field of a
     * component. Use the declared names, or the stored name of something that is no longer
     * declared. A change may also keep a name that a later change has as its `former_name`. */
    const char *archetype;
    const char *component;
    const char *field;

    /* Renames the subject from this. It applies only while nothing is stored under the declared
     * name, or what is stored there is itself renamed, or discarded with a `version`. Names that
     * are swapped need a `version`. For a subject that has had several names, give a change for
     * each. */
    const char *former_name;

    /* The value of a new field, in place of zeroes; PAWL_DEFAULT sets it. Text may be shorter than
     * its field, and for an unbounded field it is the contents. The default of a whole component
     * serves all its new fields. Where an archetype gains a component that has a default, or whose
     * fields have any, its entities get it enabled rather than disabled. */
    const void *default_value;
    size_t default_size;

    /* Fills in a field that is new, or is stored with another type or size. It is called for each
     * entity, also where the component is disabled, and must not call the database. The migration
     * is refused if it fails, or if two functions apply to the same field. */
    pawl_status (*convert)(const pawl_conversion *conversion);

    /* Consents to losing the subject's data: by dropping it, by making a component Transient, or by
     * starting a field afresh where its type has changed. */
    bool discard;

    /* If not 0, the change applies only to worlds whose schema_version is lower. For those,
     * `convert` is called even if the field has kept its type. */
    uint32_t version;

    /* Says that the subject was added in `version`, which must be set. Whatever an older world
     * stores under that name is something else, and is dropped; that needs its own `discard`. */
    bool is_new;

    /* The type of the default's numbers, or 0. Integers are refused for a field of floats, and
     * floats for one of integers. */
    pawl_type default_type;
} pawl_change;

/* C only. Sets a change's default from a pointer to the value, from an array, or from a string
 * literal. A `char *` has no size, and is refused. */
/* clang-format off */
#define PAWL_DEFAULT(value)                                                                        \
    .default_type = _Generic(*(value), float: PAWL_F32, double: PAWL_F64, int32_t: PAWL_I32,       \
                             uint32_t: PAWL_U32, int64_t: PAWL_I64, uint64_t: PAWL_U64, default: 0), \
    .default_value = (value),                                                                      \
    .default_size = __builtin_types_compatible_p(__typeof__(value), __typeof__(&*(value)))         \
                        ? _Generic((value), char *: SIZE_MAX, const char *: SIZE_MAX,              \
                                   default: sizeof *(value))                                       \
                        : sizeof(__typeof__(value))
/* clang-format on */

/* What a migration does about one difference. */
typedef enum pawl_verdict {
    PAWL_AUTOMATIC = 0,
    PAWL_CONVERTED = 1, /* by a function */
    PAWL_DISCARDED = 2, /* with consent */
    PAWL_REFUSED = 3
} pawl_verdict;

/* One difference between the schemas, as pawl_migration_plan (admin.h) reports it. It and its text
 * are valid until the visitor returns. */
typedef struct pawl_migration_step {
    const char *text;
    pawl_verdict verdict;
} pawl_migration_step;

typedef void pawl_migration_visitor(void *user, const pawl_migration_step *step);

#endif
