#include "db/schema/keys.h"
#include <utf8proc.h>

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

bool text_fold(const char *text, size_t length, folded_text *folded) {
    const utf8proc_option_t options =
        UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE;
    const utf8proc_ssize_t count =
        utf8proc_decompose((const uint8_t *)text, (utf8proc_ssize_t)length, folded->characters,
                           MAX_FOLDED_CHARACTERS, options);
    if (count >= 0 && count <= MAX_FOLDED_CHARACTERS &&
        utf8proc_reencode(folded->characters, count, options) >= 0) {
        return true;
    }
    memcpy(folded->text, "\xff", sizeof "\xff");
    return false;
}

OUT_OF_LINE static void key_of_folded(const schema_field *field, const char *text, size_t length,
                                      uint64_t *key) {
    folded_text folded;
    (void)text_fold(text, length, &folded);
    key_of_text(folded.text, field->key_words * sizeof *key, field->key_words, key);
}

void key_of_contents(const schema_field *field, const char *text, size_t max_length,
                     uint64_t *key) {
    if (UNLIKELY(field->is_caseless)) {
        key_of_folded(field, text, strnlen(text, max_length), key);
    } else {
        key_of_text(text, min_u64(max_length, field->key_words * sizeof *key), field->key_words,
                    key);
    }
}

OUT_OF_LINE static void key_of_parts(const db_heap *heap, const schema_field *field,
                                     const uint8_t *value, uint64_t *key) {
    for (uint32_t i = 0; i < key_part_count(field); i++) {
        const schema_field *part = key_part(field, i);
        if (part->type != PAWL_TEXT) {
            key[0] = key_of_number(part, value);
        } else if (part->is_unbounded) {
            key_of_contents(part, (const char *)handle_contents(heap, value + part->offset),
                            handle_at(value + part->offset).count, key);
        } else {
            key_of_contents(part, (const char *)value + part->offset, part->size, key);
        }
        key += part->key_words;
    }
}

void key_of(const db_heap *heap, const schema_field *field, const void *value, uint64_t *key) {
    if (field->type == PAWL_TEXT || field->part_count > 0) {
        key_of_parts(heap, field, value, key);
    } else {
        key[0] = key_of_number(field, value);
    }
}

bool key_has_null_link(const schema_field *field, const uint64_t *key) {
    for (uint32_t i = 0; i < key_part_count(field); key += key_part(field, i++)->key_words) {
        if (key_part(field, i)->type == PAWL_LINK && key[0] == 0) {
            return true;
        }
    }
    return false;
}
