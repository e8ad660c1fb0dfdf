/* The values that a spawn gives its entities. Besides those of the archetype's columns there may be
 * extras: attachable components, and the contents of unbounded fields. */
#ifndef PAWL_DB_SCHEMA_INITIAL_H
#define PAWL_DB_SCHEMA_INITIAL_H

#include "db/schema/schema.h"
#include "pawl/txn.h"

typedef struct spawn_values {
    const pawl_initial *given;
    size_t given_count;
    uint64_t enabled;
    bool has_extras;
    /* For each column an array with a value for each entity, or null for zeroes. */
    const uint8_t *sources[PAWL_MAX_ARCHETYPE_COMPONENTS];
} spawn_values;

/* Checks the values for `count` entities, and fills `taken`. With a `count` of 0, it does not look
 * into the components' values. */
pawl_status initial_take_all(const db_schema *schema, const schema_archetype *archetype,
                             const pawl_initial *values, size_t value_count, size_t count,
                             spawn_values *taken);

/* Returns what is given for a field's contents or, with a null field, for the component; or null.
 */
const pawl_initial *initial_find(const spawn_values *taken, const schema_component *component,
                                 const schema_field *field);

/* Returns each component that the values attach once, and then null. `*position` starts at 0. */
const schema_component *initial_next_attached(const db_schema *schema, const spawn_values *taken,
                                              size_t *position);

/* Gives the values of such a component, as those of a row of its side table. */
void initial_of_attached(const spawn_values *taken, const schema_component *component,
                         spawn_values *attached);

/* Writes the whole row of the spawn's entity `number`, with zeroes for the disabled columns. */
void initial_fill_row(const schema_archetype *archetype, const spawn_values *taken, size_t number,
                      uint8_t *row);

/* The room that the contents for the archetype's unbounded fields take when they are packed. */
size_t initial_packed_room(const schema_archetype *archetype, const spawn_values *taken);

/* Packs them at `at`, for a row that has been filled. */
void initial_pack(const schema_archetype *archetype, const spawn_values *taken, uint8_t *row,
                  uint8_t *at);

#endif
