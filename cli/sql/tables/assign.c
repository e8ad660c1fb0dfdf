#include "assign.h"

#include "api.h"
#include "values.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"

/* Takes a number off the front of `*text`, with the spaces around it. Integers stay exact, which is
 * the way to write one above 2^63. */
static bool take_number(const char **text, pawl_scalar *number) {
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

static pawl_status assign_real(const SqlField *field, uint8_t *to, pawl_scalar number) {
    double real = number.kind == PAWL_SCALAR_INT ? (double)number.as.i : (double)number.as.u;
    real = number.kind == PAWL_SCALAR_FLOAT ? number.as.f : real;
    if (field->type == PAWL_F64) {
        memcpy(to, &real, sizeof real);
        return PAWL_OK;
    }
    const float single = (float)real;
    if ((isinf(single) && !isinf(real)) || (single == 0 && real != 0)) {
        return pawl_fail(PAWL_INVALID, "%s is f32, and %g is out of its range", field->path, real);
    }
    memcpy(to, &single, sizeof single);
    return PAWL_OK;
}

static void store_bits(uint8_t *to, size_t size, uint64_t bits) {
    const size_t skipped = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof bits - size : 0;
    memcpy(to, (const uint8_t *)&bits + skipped, size);
}

static pawl_status assign_integer(const SqlField *field, uint8_t *to, pawl_scalar number) {
    const size_t size = field->size / sql_field_length(field);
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
                     field->path, sql_type_name(field), least, most, given,
                     field->type == PAWL_U64 ? "; put a number of 2^63 or more in quotes" : "");
}

static pawl_status assign_number(const SqlField *field, uint8_t *to, pawl_scalar number) {
    return sql_field_is_real(field) ? assign_real(field, to, number)
                                    : assign_integer(field, to, number);
}

static bool take_word(const char **text, const char *word) {
    const char *start = *text + strspn(*text, SPACES);
    if (strncmp(start, word, strlen(word)) != 0) {
        return false;
    }
    *text = start + strlen(word) + strspn(start + strlen(word), SPACES);
    return true;
}

static bool take_element(const SqlField *field, const char **text, pawl_scalar *number) {
    if (sql_field_is_real(field) && take_word(text, "null")) {
        *number = pawl_float(NAN);
    } else if (take_word(text, "true")) {
        *number = pawl_int(1);
    } else if (take_word(text, "false")) {
        *number = pawl_int(0);
    } else {
        return take_number(text, number);
    }
    return true;
}

static pawl_status assign_array(const SqlField *field, uint8_t *to, const char *text) {
    const uint32_t length = sql_field_length(field);
    uint32_t taken = 0;
    for (pawl_scalar number; taken < length && take_word(&text, taken == 0 ? "[" : ",") &&
                             take_element(field, &text, &number);
         taken++) {
        PAWL_TRY(assign_number(field, to + taken * (field->size / length), number));
    }
    return taken == length && take_word(&text, "]") && *text == '\0'
               ? PAWL_OK
               : pawl_fail(PAWL_INVALID, "%s takes a JSON array of exactly %u numbers", field->path,
                           length);
}

static pawl_status assign_from_text(const SqlField *field, uint8_t *to, sqlite3_value *value) {
    const char *text = (const char *)sqlite3_value_text(value);
    if (text == NULL) {
        return SQL_FAIL_MEMORY();
    }
    const size_t length = strlen(text);
    if (length != (size_t)sqlite3_value_bytes(value)) {
        return pawl_fail(PAWL_INVALID, "%s cannot hold text with a zero byte in it", field->path);
    }
    if (sql_field_is_number(field)) {
        pawl_scalar number;
        const char *rest = text;
        return take_number(&rest, &number) && *rest == '\0'
                   ? assign_number(field, to, number)
                   : pawl_fail(PAWL_INVALID, "%s is %s, and '%.40s' is no number", field->path,
                               sql_type_name(field), text);
    }
    if (field->type != PAWL_TEXT) {
        return assign_array(field, to, text);
    }
    if (length >= field->size) {
        return pawl_fail(PAWL_INVALID, "%s holds at most %u bytes of text, and %zu do not fit",
                         field->path, field->size - 1, length);
    }
    memset(to, 0, field->size);
    memcpy(to, text, length + 1);
    return PAWL_OK;
}

pawl_status sql_field_assign(const SqlField *field, uint8_t *component, sqlite3_value *value) {
    uint8_t *to = component + field->offset;
    const int type = sqlite3_value_type(value);
    if (field->type == PAWL_BYTES) {
        if (type != SQLITE_BLOB || (size_t)sqlite3_value_bytes(value) != field->size) {
            return pawl_fail(PAWL_INVALID, "%s takes a blob of exactly %u bytes", field->path,
                             field->size);
        }
        const void *bytes = sqlite3_value_blob(value);
        if (bytes == NULL) {
            return SQL_FAIL_MEMORY();
        }
        memcpy(to, bytes, field->size);
        return PAWL_OK;
    }
    if (type == SQLITE_BLOB) {
        return pawl_fail(PAWL_INVALID, "%s is %s, and takes no blob", field->path,
                         sql_type_name(field));
    }
    if (type == SQLITE_TEXT || !sql_field_is_number(field)) {
        return assign_from_text(field, to, value);
    }
    return assign_number(field, to,
                         type == SQLITE_INTEGER ? pawl_int(sqlite3_value_int64(value))
                                                : pawl_float(sqlite3_value_double(value)));
}
