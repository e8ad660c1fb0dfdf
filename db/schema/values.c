#include "db/schema/values.h"

#include "db/schema/keys.h"

#include <utf8proc.h>

static bool is_utf8(const uint8_t *bytes, size_t size) {
    for (const uint8_t *end = bytes + size; bytes < end;) {
        uint64_t word = UINT64_MAX;
        if (end - bytes >= 8) {
            memcpy(&word, bytes, sizeof word);
        }
        if ((word & UINT64_C(0x8080808080808080)) == 0) {
            bytes += sizeof word;
            continue;
        }
        utf8proc_int32_t letter = 0;
        const utf8proc_ssize_t length =
            *bytes < 0x80 ? 1 : utf8proc_iterate(bytes, end - bytes, &letter);
        if (length < 0) {
            return false;
        }
        bytes += length;
    }
    return true;
}

static pawl_status refuse(const schema_component *component, const schema_field *field,
                          const char *fault) {
    return FAIL(PAWL_INVALID, "component \"%s\": field \"%s\" %s", component->name, field->name,
                fault);
}

/* Checks elements that are not text. */
static pawl_status check_elements(const schema_component *component, const schema_field *field,
                                  const uint8_t *bytes, size_t size) {
    for (size_t i = 0; field->type == PAWL_BOOL && i < size; i++) {
        if (bytes[i] > 1) {
            return refuse(component, field, "holds a bool that is neither 0 nor 1");
        }
    }
    for (size_t at = 0; field->element != NULL && needs_inspection(field->element) && at < size;
         at += field->element_size) {
        PAWL_TRY(value_check_fields(field->element, bytes + at));
    }
    return PAWL_OK;
}

static pawl_status check_array(const schema_component *component, const schema_field *field,
                               const uint8_t *bytes) {
    if (field->type != PAWL_TEXT) {
        return check_elements(component, field, bytes, field->size);
    }
    const size_t length = strnlen((const char *)bytes, field->size);
    if (length == field->size) {
        return refuse(component, field, "has no terminator: the text is too long for it");
    }
    if (!is_utf8(bytes, length)) {
        return refuse(component, field, "is not valid UTF-8");
    }
    return field->is_caseless ? contents_check_key(component, field, bytes, length) : PAWL_OK;
}

OUT_OF_LINE pawl_status value_check_fields(const schema_component *component, const void *value) {
    for (uint32_t i = 0; i < component->field_count; i++) {
        const schema_field *field = &component->fields[i];
        if (!field->is_unbounded) {
            PAWL_TRY(check_array(component, field, (const uint8_t *)value + field->offset));
        }
    }
    return PAWL_OK;
}

pawl_status value_check_new(const schema_component *component, const void *value) {
    for (uint32_t i = 0; i < component->unbounded_count; i++) {
        const schema_field *field = component->unbounded[i];
        if (!handle_is_zero(handle_at((const uint8_t *)value + field->offset))) {
            return refuse(component, field,
                          "must start as zeroes, since only Pawl sets such a member; give its "
                          "contents with PAWL_INITIAL_TEXT or pawl_txn_set");
        }
    }
    return value_check(component, value);
}

OUT_OF_LINE pawl_status value_explain_size(const schema_component *component, size_t size) {
    return component->is_tag
               ? FAIL(PAWL_INVALID, "component \"%s\" is a tag, and has no value; see pawl_txn_has",
                      component->name)
               : FAIL(PAWL_INVALID, "component \"%s\" has %u bytes, not %zu", component->name,
                      component->size, size);
}

pawl_status contents_explain_limit(const schema_component *component, const schema_field *field) {
    return FAIL(PAWL_LIMIT, "component \"%s\": field \"%s\" would have over %d bytes",
                component->name, field->name, PAWL_MAX_VALUE_BYTES);
}

pawl_status contents_check_element_size(const schema_component *component,
                                        const schema_field *field, size_t size) {
    return size == field->element_size
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "field \"%s.%s\" has elements of %u bytes, not %zu",
                      component->name, field->name, field->element_size, size);
}

pawl_status contents_check_part(const schema_component *component, const schema_field *field,
                                const void *bytes, size_t size) {
    if (size > PAWL_MAX_VALUE_BYTES) {
        return contents_explain_limit(component, field);
    }
    if (size == 0) {
        return PAWL_OK;
    }
    if (bytes == NULL || size % field->element_size != 0) {
        return refuse(component, field, "was given a null pointer, or a part of an element");
    }
    if (field->type != PAWL_TEXT) {
        return check_elements(component, field, bytes, size);
    }
    if (memchr(bytes, 0, size) != NULL) {
        return refuse(component, field, "is text, which cannot hold a zero byte");
    }
    return is_utf8(bytes, size) ? PAWL_OK : refuse(component, field, "is not valid UTF-8");
}

pawl_status contents_check_key(const schema_component *component, const schema_field *field,
                               const void *text, size_t length) {
    const size_t most = field->key_words * sizeof(uint64_t);
    if (field->is_caseless && length > 0) {
        folded_text folded;
        length = text_fold(text, length, &folded) ? strlen(folded.text) : SIZE_MAX;
    }
    return length <= most || !(field->is_keyed || field->is_caseless)
               ? PAWL_OK
               : FAIL(PAWL_LIMIT,
                      "component \"%s\": field \"%s\" is a key, and takes at most %zu bytes%s",
                      component->name, field->name, most,
                      field->is_caseless ? " once its case is folded" : "");
}

pawl_status contents_check(const schema_component *component, const schema_field *field,
                           const void *bytes, size_t size) {
    PAWL_TRY(contents_check_part(component, field, bytes, size));
    return contents_check_key(component, field, bytes, size);
}

/* The stretch of a value before its unbounded member `number`, or after the last. */
static size_t bounded_stretch(const schema_component *component, uint32_t number, size_t *start) {
    *start = number > 0 ? component->unbounded[number - 1]->offset + sizeof(value_handle) : 0;
    return (number < component->unbounded_count ? component->unbounded[number]->offset
                                                : component->size) -
           *start;
}

void value_copy_bounded(const schema_component *component, uint8_t *to, const uint8_t *from) {
    for (uint32_t i = 0; i <= component->unbounded_count; i++) {
        size_t start = 0;
        const size_t size = bounded_stretch(component, i, &start);
        memmove(to + start, from + start, size);
    }
}

bool value_equals_bounded(const schema_component *component, const uint8_t *a, const uint8_t *b) {
    for (uint32_t i = 0; i <= component->unbounded_count; i++) {
        size_t start = 0;
        const size_t size = bounded_stretch(component, i, &start);
        if (memcmp(a + start, b + start, size) != 0) {
            return false;
        }
    }
    return true;
}
