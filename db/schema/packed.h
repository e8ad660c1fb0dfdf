/* A packed value carries the contents of its unbounded fields behind it, so it can be copied and
 * stored as it is. Queued commands and departures hold such values.
 *
 * The contents come in the order of their members, and for a whole row in that of its columns. Each
 * that is not empty is followed by zeroes, at least one, up to a multiple of PACKED_UNIT. Its
 * handle has the kind HANDLE_PACKED, and no owner. */
#ifndef PAWL_DB_SCHEMA_PACKED_H
#define PAWL_DB_SCHEMA_PACKED_H

#include "db/heap/heap.h"
#include "db/schema/values.h"

enum { PACKED_UNIT = 16 };

/* The room that contents of so many bytes take. */
static inline size_t packed_room(size_t size) {
    return size > 0 ? round_up(size + 1, PACKED_UNIT) : 0;
}

/* The room that all the contents of a value take, and those of a row. */
size_t packed_value_room(const schema_component *component, const uint8_t *value);
size_t packed_row_room(const schema_archetype *archetype, const uint8_t *row);

/* Writes a field's contents at `at`, and its handle in `value`. Returns their end. */
uint8_t *packed_put(const schema_field *field, uint8_t *value, const void *contents, size_t size,
                    uint8_t *at);

/* Whether the contents of a value from the disk start at `*at` and end by `end`. Moves past them.
 */
bool packed_value_is_sound(const schema_component *component, const uint8_t *value,
                           const uint8_t **at, const uint8_t *end);

#endif
