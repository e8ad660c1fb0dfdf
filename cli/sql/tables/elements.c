#include "elements.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

bool sql_take_number(const char **text, pawl_scalar *number) {
    const char *start = *text + strspn(*text, SPACES);
    const size_t length = strspn(start, "+-.0123456789eE");
    char *end = NULL;
    errno = 0;
    *number =
        *start == '-' ? pawl_int(strtoll(start, &end, 10)) : pawl_uint(strtoull(start, &end, 10));
    if (errno != 0 || end != start + length) {
        *number = pawl_float(strtod(start, &end));
    }
    *text = end + strspn(end, SPACES);
    return length > 0 && end == start + length;
}

static pawl_status store_real(const pawl_field *field, uint8_t *to, pawl_scalar number) {
    double real = number.kind == PAWL_SCALAR_INT ? (double)number.as.i : (double)number.as.u;
    real = number.kind == PAWL_SCALAR_FLOAT ? number.as.f : real;
    if (field->type == PAWL_F64) {
        memcpy(to, &real, sizeof real);
        return PAWL_OK;
    }
    const float single = (float)real;
    if ((isinf(single) && !isinf(real)) || (single == 0 && real != 0)) {
        return pawl_fail(PAWL_INVALID, "%s is f32, and %g is out of its range", field->name, real);
    }
    memcpy(to, &single, sizeof single);
    return PAWL_OK;
}

static void store_bits(uint8_t *to, size_t size, uint64_t bits) {
    const size_t skipped = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof bits - size : 0;
    memcpy(to, (const uint8_t *)&bits + skipped, size);
}

static pawl_status store_integer(const pawl_field *field, uint8_t *to, pawl_scalar number) {
    const size_t size = element_size(field->type);
    const bool is_signed = field->type <= PAWL_I64;
    const bool loses_top_bit = is_signed || field->type == PAWL_LINK;
    const uint64_t most =
        field->type == PAWL_BOOL ? 1 : UINT64_MAX >> (64 - 8 * size + loses_top_bit);
    const int64_t least = is_signed ? -(int64_t)most - 1 : 0;
    if (number.kind == PAWL_SCALAR_FLOAT && fabs(number.as.f) < FIRST_WIDE_NUMBER &&
        number.as.f == floor(number.as.f)) {
        number = pawl_int((int64_t)number.as.f);
    }
    const bool is_negative = number.kind == PAWL_SCALAR_INT && number.as.i < 0;
    if (number.kind != PAWL_SCALAR_FLOAT &&
        (is_negative ? number.as.i >= least : number.as.u <= most)) {
        store_bits(to, size, number.as.u);
        return PAWL_OK;
    }
    char given[REAL_TEXT_SIZE];
    if (number.kind == PAWL_SCALAR_FLOAT) {
        sql_format_real(number.as.f, given);
    } else {
        sqlite3_snprintf(sizeof given, given, is_negative ? "%lld" : "%llu",
                         (long long)number.as.i);
    }
    return pawl_fail(PAWL_INVALID,
                     "%s is %s, a whole number from %" PRId64 " to %" PRIu64
                     ", and %s does not fit%s",
                     field->name, type_words[field->type], least, most, given,
                     field->type == PAWL_U64 ? "; put a number of 2^63 or more in quotes" : "");
}

pawl_status sql_store_number(const pawl_field *field, uint8_t *to, pawl_scalar number) {
    return field_is_real(field) ? store_real(field, to, number) : store_integer(field, to, number);
}

pawl_status sql_store_word(const pawl_field *field, uint8_t *to, const char *text) {
    const pawl_enum_value *named = field_is_enum(field) ? enum_value_of(field, text) : NULL;
    if (named != NULL) {
        return sql_store_number(field, to, pawl_int(named->value));
    }
    pawl_scalar number;
    const char *rest = text;
    if (sql_take_number(&rest, &number) && *rest == '\0') {
        return sql_store_number(field, to, number);
    }
    return field_is_enum(field)
               ? pawl_fail(PAWL_INVALID,
                           "%s has no value '%.64s'; .schema lists its names, such as '%s'",
                           field->name, text, field->shape->values[0].name)
               : pawl_fail(PAWL_INVALID, "%s is %s, and '%.40s' is no number", field->name,
                           type_words[field->type], text);
}

pawl_status sql_store_text(const pawl_field *field, uint8_t *to, const char *text) {
    const size_t length = strlen(text);
    if (length >= field->size) {
        return pawl_fail(PAWL_INVALID, "%s holds at most %u bytes of text, and %zu do not fit",
                         field->name, field->size - 1, length);
    }
    memset(to, 0, field->size);
    memcpy(to, text, length + 1);
    return PAWL_OK;
}
