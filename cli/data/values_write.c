#include "cli/data/values.h"

#include "cli/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const uint64_t exact_in_double = UINT64_C(1) << 53;

static uint64_t bits_of(pawl_type type, const uint8_t *value) {
    uint64_t bits = 0;
    memcpy(&bits, value, element_size(type));
    return bits;
}

pawl_scalar value_scalar(pawl_type type, const uint8_t *value) {
    const uint64_t bits = bits_of(type, value);
    const uint64_t sign = UINT64_C(1) << (8 * element_size(type) - 1);
    float single = 0;
    double real = 0;
    switch (type) {
    case PAWL_TEXT:
        return pawl_text((const char *)value);
    case PAWL_LINK:
        return pawl_link((pawl_entity){bits});
    case PAWL_F32:
        memcpy(&single, value, sizeof single);
        return pawl_float(single);
    case PAWL_F64:
        memcpy(&real, value, sizeof real);
        return pawl_float(real);
    default:
        return type <= PAWL_I64 ? pawl_int((int64_t)((bits ^ sign) - sign)) : pawl_uint(bits);
    }
}

static void write_integer(FILE *file, bool negative, uint64_t magnitude) {
    const char *quote = magnitude > exact_in_double ? "\"" : "";
    fprintf(file, "%s%s%" PRIu64 "%s", quote, negative ? "-" : "", magnitude, quote);
}

void value_write_unsigned(FILE *file, uint64_t number) {
    write_integer(file, false, number);
}

static void write_real(FILE *file, pawl_type type, const uint8_t *value) {
    const double number = value_scalar(type, value).as.f;
    const uint64_t plain_nan = type == PAWL_F32 ? 0x7FC00000 : UINT64_C(0x7FF8000000000000);
    if (isnan(number) && bits_of(type, value) != plain_nan) {
        fprintf(file, "\"nan:%" PRIx64 "\"", bits_of(type, value));
        return;
    }
    const RealText digits = type == PAWL_F32 ? format_f32((float)number) : format_f64(number);
    fprintf(file, isfinite(number) ? "%s" : "\"%s\"", digits.text);
}

static void write_number(FILE *file, const pawl_field *field, const uint8_t *value) {
    const pawl_scalar scalar = value_scalar(field->type, value);
    const char *name = enum_name_of(field, scalar.as.i);
    if (name != NULL) {
        fprintf(file, "\"%s\"", name);
    } else if (field->type == PAWL_BOOL && *value <= 1) {
        fputs(*value != 0 ? "true" : "false", file);
    } else if (scalar.kind == PAWL_SCALAR_FLOAT) {
        write_real(file, field->type, value);
    } else {
        const bool negative = scalar.kind == PAWL_SCALAR_INT && scalar.as.i < 0;
        write_integer(file, negative, negative ? 0 - scalar.as.u : scalar.as.u);
    }
}

static void write_struct(FILE *file, const pawl_shape *shape, const uint8_t *value) {
    for (size_t i = 0; i < shape->field_count; i++) {
        const pawl_field *member = &shape->fields[i];
        fprintf(file, "%c\"%s\":", i == 0 ? '{' : ',', member->name);
        value_write(file, member, value + member->offset, member->size);
    }
    putc('}', file);
}

static void write_hex(FILE *file, const uint8_t *bytes, size_t count) {
    static const char digits[] = "0123456789abcdef";
    putc('"', file);
    for (size_t i = 0; i < count; i++) {
        putc(digits[bytes[i] >> 4], file);
        putc(digits[bytes[i] & 15], file);
    }
    putc('"', file);
}

static void write_text(FILE *file, const char *text, size_t size) {
    const size_t length = strnlen(text, size);
    if (length < size && cell_is_utf8(text)) {
        write_json_string(file, text, length);
    } else {
        fputs("{\"hex\":", file);
        write_hex(file, (const uint8_t *)text, length);
        putc('}', file);
    }
}

void value_write(FILE *file, const pawl_field *field, const uint8_t *bytes, size_t size) {
    if (field->type == PAWL_TEXT && field_is_unbounded(field)) {
        write_json_string(file, (const char *)bytes, size);
    } else if (field->type == PAWL_TEXT) {
        write_text(file, (const char *)bytes, size);
    } else if (field->type == PAWL_BYTES) {
        write_hex(file, bytes, size);
    } else if (field_is_scalar(field)) {
        write_number(file, field, bytes);
    } else {
        putc('[', file);
        for (size_t at = 0; at < size; at += field_stride(field)) {
            fputs(at > 0 ? "," : "", file);
            if (field->type == PAWL_STRUCT) {
                write_struct(file, field->shape, bytes + at);
            } else {
                write_number(file, field, bytes + at);
            }
        }
        putc(']', file);
    }
}
