#include "db/schema/keys.h"

uint64_t key_of_number(const schema_field *field, const void *value) {
    return key_of_bytes(field->type, (const uint8_t *)value + field->offset);
}

void key_of_text(const char *text, size_t max_length, uint32_t words, uint64_t *key) {
    memset(key, 0, words * sizeof *key);
    memcpy(key, text, strnlen(text, max_length));
    for (uint32_t i = 0; i < words; i++) {
        key[i] = __builtin_bswap64(key[i]);
    }
}

void key_of(const schema_field *field, const void *value, uint64_t *key) {
    if (field->type == PAWL_TEXT) {
        key_of_text((const char *)value + field->offset, field->size, key_words(field), key);
    } else {
        key[0] = key_of_number(field, value);
    }
}
