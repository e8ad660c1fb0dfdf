/* The values that a spawn gives its entities. They are collected in `sources`: for each column of
 * the archetype an array with a value for each entity, or null if the spawn leaves it disabled. */
#ifndef PAWL_DB_SCHEMA_INITIAL_H
#define PAWL_DB_SCHEMA_INITIAL_H

#include "db/schema/schema.h"

#include <pawl/txn.h>

/* Checks `count` values of one component, and gives its column. */
pawl_status initial_check(const db_schema *schema, const schema_archetype *archetype,
                          const pawl_initial *initial, size_t count, uint32_t *column);

/* Adds a checked component to `sources`, and its column to `enabled`. It must not be there yet. */
pawl_status initial_take(const pawl_initial *initial, uint32_t column, const uint8_t **sources,
                         uint64_t *enabled);

/* Clears `sources` and `enabled`, and then checks and takes each of `values`. */
pawl_status initial_take_all(const db_schema *schema, const schema_archetype *archetype,
                             const pawl_initial *values, size_t value_count, size_t count,
                             const uint8_t **sources, uint64_t *enabled);

/* Writes the whole row of the spawn's entity `number`, with zeroes for the disabled columns. */
void initial_fill_row(const schema_archetype *archetype, const uint8_t *const *sources,
                      size_t number, uint8_t *row);

#endif
