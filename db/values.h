/* Component values: checking them, and turning their fields into keys that order as words. */
#ifndef PAWL_DB_VALUES_H
#define PAWL_DB_VALUES_H

#include "db/schema.h"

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

/* A memcpy that is inlined for the sizes that most components have. */
static inline void value_copy(void *to, const void *from, size_t size) {
    uint8_t *out = to;
    const uint8_t *in = from;
    if (size >= 8 && size <= 16) {
        memcpy(out, in, 8);
        memcpy(out + size - 8, in + size - 8, 8);
    } else if (size >= 4 && size < 8) {
        memcpy(out, in, 4);
        memcpy(out + size - 4, in + size - 4, 4);
    } else if (size > 16 && size <= 32) {
        memcpy(out, in, 16);
        memcpy(out + size - 16, in + size - 16, 16);
    } else if (size >= 2 && size < 4) {
        memcpy(out, in, 2);
        memcpy(out + size - 2, in + size - 2, 2);
    } else {
        memcpy(out, in, size);
    }
}

static inline bool values_equal(const uint8_t *a, const uint8_t *b, size_t size) {
    if (size >= 8 && size <= 16) {
        /* Even so short a memcmp may be left a call. */
        uint64_t words[4];
        memcpy(&words[0], a, 8);
        memcpy(&words[1], b, 8);
        memcpy(&words[2], a + size - 8, 8);
        memcpy(&words[3], b + size - 8, 8);
        return ((words[0] ^ words[1]) | (words[2] ^ words[3])) == 0;
    }
    return size == 4 ? memcmp(a, b, 4) == 0 : memcmp(a, b, size) == 0;
}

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

static inline int key_compare(const uint64_t *a, const uint64_t *b, uint32_t words) {
    for (uint32_t i = 0; i < words; i++) {
        if (a[i] != b[i]) {
            return a[i] < b[i] ? -1 : 1;
        }
    }
    return 0;
}

/* In a sorted array whose elements start with a word, the first whose word is not below `word`. */
static inline size_t word_search(const void *array, size_t count, size_t element_size,
                                 uint64_t word) {
    size_t low = 0;
    while (low < count) {
        const size_t middle = (low + count) / 2;
        if (*(const uint64_t *)((const uint8_t *)array + middle * element_size) < word) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low;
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
