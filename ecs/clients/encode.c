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

void encode_struct(encoder *out, const schema_component *described) {
    encode_text(out, described->name);
    encode_number(out, described->size, 4);
    encode_number(out, described->field_count, 2);
    for (uint32_t i = 0; i < described->field_count; i++) {
        const schema_field *field = &described->fields[i];
        encode_text(out, field->name);
        encode_number(out, field->type, 1);
        encode_number(out, field->offset, 4);
        encode_number(out, field->size, 4);
    }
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
        covered += described->fields[i].size;
    }
    return covered == described->size && !described->has_text && !described->has_bool;
}

void value_clean(const schema_component *described, const uint8_t *value, uint8_t *clean) {
    memset(clean, 0, described->size);
    for (uint32_t i = 0; i < described->field_count; i++) {
        const schema_field *field = &described->fields[i];
        const uint8_t *from = value + field->offset;
        for (uint32_t k = 0; field->type == PAWL_BOOL && k < field->size; k++) {
            clean[field->offset + k] = from[k] != 0;
        }
        if (field->type != PAWL_BOOL) {
            bytes_copy(clean + field->offset, from,
                       field->type == PAWL_TEXT ? strnlen((const char *)from, field->size - 1)
                                                : field->size);
        }
    }
}
