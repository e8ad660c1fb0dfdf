/* Keys: a field's value as 64-bit words whose order, as unsigned numbers, is the order of the
 * values. Indexes, filters and sorting all compare keys. */
#ifndef PAWL_DB_SCHEMA_KEYS_H
#define PAWL_DB_SCHEMA_KEYS_H

#include "db/heap/heap.h"
#include "db/schema/schema.h"
#include "os/base/sort.h"

/* Every type of number, with its C type and the function that makes its key. */
/* clang-format off */
#define NUMBER_TYPES(X)                                                          \
    X(PAWL_I8, int8_t, key_of_signed) X(PAWL_I16, int16_t, key_of_signed)        \
    X(PAWL_I32, int32_t, key_of_signed) X(PAWL_I64, int64_t, key_of_signed)      \
    X(PAWL_U8, uint8_t, key_of_unsigned) X(PAWL_U16, uint16_t, key_of_unsigned)  \
    X(PAWL_U32, uint32_t, key_of_unsigned) X(PAWL_U64, uint64_t, key_of_unsigned) \
    X(PAWL_F32, float, key_of_double) X(PAWL_F64, double, key_of_double)         \
    X(PAWL_BOOL, uint8_t, key_of_unsigned) X(PAWL_LINK, uint64_t, key_of_unsigned)
/* clang-format on */

static inline uint32_t key_words(const schema_field *field) {
    return field->key_words;
}

static inline uint64_t key_of_signed(int64_t number) {
    return (uint64_t)number ^ bit(63);
}

static inline int64_t key_to_signed(uint64_t key) {
    return (int64_t)(key ^ bit(63));
}

static inline uint64_t key_of_double(double number) {
    if (__builtin_isnan(number)) {
        return UINT64_MAX;
    }
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    /* Negating, rather than inverting, gives both zeroes one key and leaves no gap beside it. */
    return (bits & bit(63)) != 0 ? ~bits + 1 : bits | bit(63);
}

static inline uint64_t key_of_unsigned(uint64_t number) {
    return number;
}

#define KEY_CASE(code, Type, convert)          \
    case code: {                               \
        Type number;                           \
        memcpy(&number, bytes, sizeof number); \
        return convert(number);                \
    }

/* The key of one number. Where `type` is a constant, only its own case is compiled. */
SPECIALISED uint64_t key_of_bytes(pawl_type type, const uint8_t *bytes) {
    switch (type) {
        NUMBER_TYPES(KEY_CASE)
    default:
        return 0;
    }
}

/* The key of a field that is not text. `value` is the whole component's. */
uint64_t key_of_number(const schema_field *field, const void *value);

/* Writes `words` words: the text up to its terminator or `max_length`, and then zeroes. */
void key_of_text(const char *text, size_t max_length, uint32_t words, uint64_t *key);

/* Writes the key_words(field) words of the key of any field or compound. `value` is the whole
 * component's. Unbounded text must be in memory; `heap` is as for handle_contents. */
void key_of(const db_heap *heap, const schema_field *field, const void *value, uint64_t *key);

/* Does the same from a text field's contents, which end within `max_length` bytes. */
void key_of_contents(const schema_field *field, const char *text, size_t max_length, uint64_t *key);

/* A compound's parts, or the field itself. */
static inline uint32_t key_part_count(const schema_field *field) {
    return field->part_count > 0 ? field->part_count : 1;
}

static inline const schema_field *key_part(const schema_field *field, uint32_t number) {
    return field->part_count > 0 ? field->parts[number] : field;
}

/* Whether a key is or includes a null link, which exempts it from the rules of its index. */
bool key_has_null_link(const schema_field *field, const uint64_t *key);

/* Text with its case folded and normalised. */
enum { MAX_FOLDED_CHARACTERS = 1024 };
typedef union folded_text {
    int32_t characters[MAX_FOLDED_CHARACTERS + 1];
    char text[sizeof(int32_t) * (MAX_FOLDED_CHARACTERS + 1)];
} folded_text;

/* Text that is too long or not UTF-8 gives false, and a text that sorts after all valid ones. */
bool text_fold(const char *text, size_t length, folded_text *folded);

/* One field or compound of an order. */
typedef struct order_term {
    const schema_component *component;
    const schema_field *field;
    bool is_reversed;
} order_term;

#endif
