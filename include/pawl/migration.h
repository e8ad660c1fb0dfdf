/* Changing the schema. Opening a world with another schema migrates it: whole or not at all, with
 * its ids and links, also after a crash under the old schema.
 *
 * These need no more than the new declaration: adding fields, components and archetypes, adding a
 * component to an archetype, reordering, widening a number without loss, lengthening text, bytes
 * and arrays, adding and dropping indexes, and changing between the storage modes that are stored.
 * For the rest, list changes in pawl_options:
 *
 *     static const pawl_change changes[] = {
 *         {.component = "Wallet", .field = "gold", .former_name = "coins"},
 *         {.component = "Stats", .field = "luck", PAWL_DEFAULT(&(int32_t){7})},
 *         {.component = "Stats", .field = "level", .convert = level_from_text},
 *         {.archetype = "Snowman", .discard = true}};
 *
 * A change that the stored schema has no use for is ignored, so the list can stay in the game. */
#ifndef PAWL_MIGRATION_H
#define PAWL_MIGRATION_H

#include <pawl/schema.h>

/* One entity's field on its way. Pawl owns it, until the function returns. */
typedef struct pawl_conversion {
    void *user; /* the options' */
    pawl_entity entity;
    void *to;         /* the declared field, which holds its default or zeroes */
    const void *from; /* the stored field; null if there is none */
    pawl_type from_type;
    uint32_t from_size;
    const void *stored_component; /* all of it, in its stored layout; null if there is none */
    uint32_t stored_component_size;
    uint32_t stored_version; /* the world's schema_version */
} pawl_conversion;

typedef struct pawl_change {
    /* What it is about: an archetype, a component, an archetype's component, or a component's
     * field. The names are the declared ones, or the stored one of what is no longer declared. */
    const char *archetype;
    const char *component;
    const char *field;

    /* Counts only while nothing is stored under the declared name. Give a change for each. */
    const char *former_name;

    /* What a new field holds, in place of zeroes. A whole component's value serves all its new
     * fields; and where an archetype gains the component, its entities get that value, enabled,
     * rather than a disabled one. Text may be shorter than its field. */
    const void *default_value;
    size_t default_size;

    /* Fills in a field that is new, or is stored with another type or size, also for disabled
     * components. It must not call the database. Its failure refuses the migration, and so does a
     * second function that counts for the same field. */
    pawl_status (*convert)(const pawl_conversion *conversion);

    /* Consent to lose its data: by dropping it, by making a component Transient, or by starting a
     * field afresh where its type has changed. */
    bool discard;

    /* If not 0, the change counts only for worlds whose schema_version is lower, and for those
     * `convert` is called even if the field has kept its type. */
    uint32_t version;
} pawl_change;

#define PAWL_DEFAULT(pointer) .default_value = (pointer), .default_size = sizeof *(pointer)

typedef enum pawl_verdict {
    PAWL_AUTOMATIC = 0,
    PAWL_CONVERTED = 1, /* by a function */
    PAWL_DISCARDED = 2, /* with consent */
    PAWL_REFUSED = 3
} pawl_verdict;

/* One difference between the schemas. Valid until the visitor returns. */
typedef struct pawl_migration_step {
    const char *text;
    pawl_verdict verdict;
} pawl_migration_step;

typedef void pawl_migration_visitor(void *user, const pawl_migration_step *step);

#endif
