/* Comparisons with a scalar, as ranges of keys. */
#ifndef PAWL_DB_SCHEMA_KEY_RANGE_H
#define PAWL_DB_SCHEMA_KEY_RANGE_H

#include "db/schema/keys.h"

#include <pawl/query.h>

/* The keys from `low` to `high`; none if low > high. */
typedef struct key_range {
    uint64_t low;
    uint64_t high;
} key_range;

/* PAWL_INVALID unless the scalar is of a kind that the field can be compared with. It replaces the
 * name of an enum's value by its number. */
pawl_status scalar_check(const schema_component *component, const schema_field *field,
                         pawl_scalar *scalar);

/* The keys of a number field whose values compare with `scalar` in this way. The comparison is
 * exact, also between integers and floats. PAWL_NE gives the range of PAWL_EQ, for the caller to
 * invert. */
key_range key_range_of(const schema_field *field, pawl_comparison comparison, pawl_scalar scalar);

/* `values` are 64 components, `stride` bytes apart, and `rows` has a bit for each one to test.
 * Returns the bits of those whose key lies in the range. No other value is read. */
uint64_t key_range_select(const schema_field *field, key_range keys, const uint8_t *values,
                          size_t stride, uint64_t rows);

#endif
