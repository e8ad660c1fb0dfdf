#include "ecs/clients/encode.h"

uint8_t *encoder_grow(encoder *out, size_t size) {
    if (out->status == PAWL_OK && out->bytes.size + size > PAWL_MAX_MESSAGE_BYTES) {
        out->status = PAWL_LIMIT;
    }
    if (out->status != PAWL_OK) {
        return NULL;
    }
    uint8_t *added = buffer_extend(out->os, &out->bytes, size);
    out->status = added != NULL ? PAWL_OK : PAWL_NO_MEMORY;
    return added;
}

void encode_bytes(encoder *out, const void *bytes, size_t size) {
    uint8_t *at = size > 0 ? encoder_extend(out, size) : NULL;
    if (at != NULL) {
        memcpy(at, bytes, size);
    }
}

void encode_number(encoder *out, uint64_t number, size_t size) {
    encode_bytes(out, &number, size);
}

void encode_text(encoder *out, const char *text) {
    encode_number(out, strlen(text), 1);
    encode_bytes(out, text, strlen(text));
}

/* The names of an element's fields start with the `skipped` bytes of their array's name and a dot.
 */
static void encode_members(encoder *out, const schema_component *described, size_t skipped) {
    encode_number(out, declared_size(described), 4);
    encode_number(out, described->field_count, 2);
    for (uint32_t i = 0; i < described->field_count; i++) {
        const schema_field *field = &described->fields[i];
        encode_text(out, field->name + skipped);
        encode_number(out, field->type, 1);
        encode_number(out, field->offset, 4);
        encode_number(out, field->size, 4);
        encode_number(out, field->is_unbounded ? PAWL_UNBOUNDED : 0, 1);
        if (field->element != NULL) {
            encode_members(out, field->element, strlen(field->name) + 1);
            continue;
        }
        encode_number(out, field->value_count, 2);
        for (uint32_t k = 0; k < field->value_count; k++) {
            encode_text(out, field->values[k].name);
            encode_number(out, (uint64_t)field->values[k].value, 8);
        }
    }
}

void encode_struct(encoder *out, const schema_component *described) {
    encode_text(out, described->name);
    encode_members(out, described, 0);
}

void encode_begin(encoder *out, pawl_message_kind kind) {
    out->bytes.size = 0;
    out->status = PAWL_OK;
    encode_number(out, (uint64_t)kind << 32, PAWL_MESSAGE_HEADER_BYTES);
}

pawl_status encode_end(encoder *out) {
    if (out->status == PAWL_OK) {
        (void)put_number(out->bytes.data, out->bytes.size, 4);
        return PAWL_OK;
    }
    return out->status == PAWL_LIMIT
               ? FAIL(PAWL_LIMIT, "a message has at most %d bytes", PAWL_MAX_MESSAGE_BYTES)
               : FAIL_MEMORY();
}

bool value_is_always_clean(const schema_component *described) {
    uint32_t covered = 0;
    for (uint32_t i = 0; i < described->field_count; i++) {
        const schema_field *field = &described->fields[i];
        covered += elements_are_always_clean(field) ? field->size : 0;
    }
    return covered == declared_size(described) && !needs_inspection(described);
}

void value_clean(const schema_component *described, const uint8_t *value, uint8_t *clean) {
    memset(clean, 0, described->size);
    for (uint32_t i = 0; i < described->field_count; i++) {
        const schema_field *field = &described->fields[i];
        const uint8_t *from = value + field->offset;
        uint8_t *to = clean + field->offset;
        if (UNLIKELY(field->is_unbounded)) {
            handle_put(to, (value_handle){.count = handle_at(from).count});
        } else if (UNLIKELY(field->element != NULL)) {
            elements_clean(field, from, field->size, to);
        } else if (field->type == PAWL_BOOL) {
            for (uint32_t k = 0; k < field->size; k++) {
                to[k] = from[k] != 0;
            }
        } else {
            bytes_copy(to, from,
                       field->type == PAWL_TEXT ? strnlen((const char *)from, field->size - 1)
                                                : field->size);
        }
    }
}

bool elements_are_always_clean(const schema_field *field) {
    return field->element == NULL || value_is_always_clean(field->element);
}

void elements_clean(const schema_field *field, const uint8_t *elements, size_t size,
                    uint8_t *clean) {
    if (size > 0 && elements_are_always_clean(field)) {
        memcpy(clean, elements, size);
        return;
    }
    for (size_t at = 0; at < size; at += field->element_size) {
        value_clean(field->element, elements + at, clean + at);
    }
}
