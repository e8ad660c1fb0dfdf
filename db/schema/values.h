/* Component values: checking them, and turning their fields into keys that order as words. */
#ifndef PAWL_DB_SCHEMA_VALUES_H
#define PAWL_DB_SCHEMA_VALUES_H

#include "db/schema/schema.h"
#include "os/base/sort.h"

#include <pawl/query.h>

/* Each with its C type, and what makes its key. */
/* clang-format off */
#define NUMBER_TYPES(X)                                                          \
    X(PAWL_I8, int8_t, key_of_signed) X(PAWL_I16, int16_t, key_of_signed)        \
    X(PAWL_I32, int32_t, key_of_signed) X(PAWL_I64, int64_t, key_of_signed)      \
    X(PAWL_U8, uint8_t, key_of_unsigned) X(PAWL_U16, uint16_t, key_of_unsigned)  \
    X(PAWL_U32, uint32_t, key_of_unsigned) X(PAWL_U64, uint64_t, key_of_unsigned) \
    X(PAWL_F32, float, key_of_double) X(PAWL_F64, double, key_of_double)         \
    X(PAWL_BOOL, uint8_t, key_of_unsigned) X(PAWL_LINK, uint64_t, key_of_unsigned)
/* clang-format on */

pawl_status value_check_fields(const schema_component *component, const void *value);

/* Text must be UTF-8 with a terminator, and a bool 0 or 1. */
static inline pawl_status value_check(const schema_component *component, const void *value) {
    return component->has_text || component->has_bool ? value_check_fields(component, value)
                                                      : PAWL_OK;
}

static inline uint32_t key_words(const schema_field *field) {
    return field->type == PAWL_TEXT ? (field->size + 7) / 8 : 1;
}

/* The key of a field that is no text. `value` is the whole component's. */
uint64_t key_of_number(const schema_field *field, const void *value);
void key_of_text(const char *text, size_t max_length, uint32_t words, uint64_t *key);
void key_of(const schema_field *field, const void *value, uint64_t *key);

static inline int64_t key_to_signed(uint64_t key) {
    return (int64_t)(key ^ bit(63));
}

/* The keys from `low` to `high`; none if low > high. */
typedef struct key_range {
    uint64_t low;
    uint64_t high;
} key_range;

/* Of the `rows` of 64 adjacent values of `stride` bytes, those whose key lies in the range. It
 * reads no others. */
uint64_t key_range_select(const schema_field *field, key_range keys, const uint8_t *values,
                          size_t stride, uint64_t rows);

/* The keys of a field that is no text which compare so with `scalar`, exactly. PAWL_NE gives the
 * range of PAWL_EQ. */
key_range key_range_of(const schema_field *field, pawl_comparison comparison, pawl_scalar scalar);

pawl_status scalar_check(const schema_component *component, const schema_field *field,
                         pawl_scalar scalar);

#endif
