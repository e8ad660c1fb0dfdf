#include "values.h"

#include "api.h"
#include "cli/text.h"
#include "decimal.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    uint32_t size;
} types[] = {
    [PAWL_I8] = {"i8", sizeof(int8_t)},    [PAWL_U8] = {"u8", sizeof(uint8_t)},
    [PAWL_I16] = {"i16", sizeof(int16_t)}, [PAWL_U16] = {"u16", sizeof(uint16_t)},
    [PAWL_I32] = {"i32", sizeof(int32_t)}, [PAWL_U32] = {"u32", sizeof(uint32_t)},
    [PAWL_I64] = {"i64", sizeof(int64_t)}, [PAWL_U64] = {"u64", sizeof(uint64_t)},
    [PAWL_F32] = {"f32", sizeof(float)},   [PAWL_F64] = {"f64", sizeof(double)},
    [PAWL_BOOL] = {"bool", sizeof(bool)},  [PAWL_LINK] = {"link", sizeof(pawl_entity)},
    [PAWL_TEXT] = {"text", sizeof(char)},  [PAWL_BYTES] = {"bytes", sizeof(char)},
};

const char *sql_type_name(const SqlField *field) {
    return types[field->type].name;
}

uint32_t sql_field_length(const SqlField *field) {
    return field->size / types[field->type].size;
}

bool sql_field_is_number(const SqlField *field) {
    return field->type < PAWL_TEXT && field->size == types[field->type].size;
}

const char *sql_column_type(const SqlField *field) {
    if (sql_field_is_number(field)) {
        return sql_field_is_real(field) ? "REAL" : "INTEGER";
    }
    return field->type == PAWL_BYTES ? "BLOB" : "TEXT";
}

void sql_format_real(double real, char text[REAL_TEXT_SIZE]) {
    if (isinf(real)) {
        (void)snprintf(text, REAL_TEXT_SIZE, "%s9e999", real < 0 ? "-" : "");
        return;
    }
    /* The host of the extension may have chosen a decimal comma. */
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    const locale_t before = uselocale(plain);
    (void)snprintf(text, REAL_TEXT_SIZE, "%s", format_f64(real).text);
    if (plain != (locale_t)0) {
        uselocale(before);
        freelocale(plain);
    }
}

typedef struct {
    int type; /* SQLITE_INTEGER and so on */
    int64_t integer;
    double real;
    const void *bytes;
    size_t length;
    char *owned; /* an array's text, which `bytes` points to */
} Reading;

static Reading read_real(double real) {
    return (Reading){.type = isnan(real) ? SQLITE_NULL : SQLITE_FLOAT, .real = real};
}

static Reading read_f32(float real) {
    return read_real(sql_decimal_of_f32(real));
}

static Reading read_integer(int64_t integer) {
    return (Reading){.type = SQLITE_INTEGER, .integer = integer};
}

/* A number of 2^63 or more reads as a real, and keeps its exact bits in `integer`. */
static Reading read_unsigned(uint64_t number) {
    return (Reading){.type = number > INT64_MAX ? SQLITE_FLOAT : SQLITE_INTEGER,
                     .integer = (int64_t)number,
                     .real = (double)number};
}

#define READ_AS(Type, convert)                 \
    {                                          \
        Type number;                           \
        memcpy(&number, bytes, sizeof number); \
        return convert(number);                \
    }

static inline Reading read_number(pawl_type type, const uint8_t *bytes) {
    switch (type) {
    case PAWL_I8:
        READ_AS(int8_t, read_integer)
    case PAWL_I16:
        READ_AS(int16_t, read_integer)
    case PAWL_I32:
        READ_AS(int32_t, read_integer)
    case PAWL_I64:
        READ_AS(int64_t, read_integer)
    case PAWL_U16:
        READ_AS(uint16_t, read_integer)
    case PAWL_U32:
        READ_AS(uint32_t, read_integer)
    case PAWL_U64:
    case PAWL_LINK:
        READ_AS(uint64_t, read_unsigned)
    case PAWL_F32:
        READ_AS(float, read_f32)
    case PAWL_F64:
        READ_AS(double, read_real)
    default:
        return read_integer(*bytes);
    }
}

/* Reads an array as JSON text, for SQLite's JSON functions. Without memory, `bytes` is null. */
static Reading read_array(const SqlField *field, const uint8_t *bytes) {
    sqlite3_str *text = sqlite3_str_new(NULL);
    for (uint32_t at = 0; at < field->size; at += types[field->type].size) {
        const Reading element = read_number(field->type, bytes + at);
        char number[REAL_TEXT_SIZE] = "null";
        if (!sql_field_is_real(field)) {
            sqlite3_snprintf(sizeof number, number, sql_field_can_be_wide(field) ? "%llu" : "%lld",
                             (long long)element.integer);
        } else if (element.type != SQLITE_NULL) {
            sql_format_real(element.real, number);
        }
        sqlite3_str_appendf(text, "%c%s", at == 0 ? '[' : ',', number);
    }
    sqlite3_str_appendall(text, "]");
    const size_t length = (size_t)sqlite3_str_length(text);
    char *owned = sqlite3_str_finish(text);
    return (Reading){.type = SQLITE_TEXT, .bytes = owned, .length = length, .owned = owned};
}

static inline Reading read_field(const SqlField *field, const uint8_t *component) {
    const uint8_t *bytes = component + field->offset;
    if (field->type == PAWL_BYTES) {
        return (Reading){.type = SQLITE_BLOB, .bytes = bytes, .length = field->size};
    }
    if (field->type == PAWL_TEXT) {
        const size_t length = strnlen((const char *)bytes, field->size);
        return (Reading){.type = SQLITE_TEXT, .bytes = bytes, .length = length};
    }
    return sql_field_is_number(field) ? read_number(field->type, bytes) : read_array(field, bytes);
}

void sql_field_result(sqlite3_context *context, const SqlField *field, const uint8_t *component) {
    const Reading reading = read_field(field, component);
    if (reading.type == SQLITE_INTEGER) {
        sqlite3_result_int64(context, reading.integer);
    } else if (reading.type == SQLITE_FLOAT) {
        sqlite3_result_double(context, reading.real);
    } else if (reading.type == SQLITE_NULL) {
        sqlite3_result_null(context);
    } else if (reading.bytes == NULL) {
        sqlite3_result_error_nomem(context);
    } else {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): SQLite's own constant */
        const sqlite3_destructor_type keep =
            reading.owned != NULL ? sqlite3_free : SQLITE_TRANSIENT;
        if (reading.type == SQLITE_BLOB) {
            sqlite3_result_blob(context, reading.bytes, (int)reading.length, keep);
        } else {
            sqlite3_result_text(context, reading.bytes, (int)reading.length, keep);
        }
    }
}

static bool reading_equals(const Reading *reading, sqlite3_value *value) {
    if (reading->type != sqlite3_value_type(value)) {
        return false;
    }
    switch (reading->type) {
    case SQLITE_NULL:
        return true;
    case SQLITE_INTEGER:
        return reading->integer == sqlite3_value_int64(value);
    case SQLITE_FLOAT:
        return reading->real == sqlite3_value_double(value);
    default:
        return reading->bytes != NULL && (size_t)sqlite3_value_bytes(value) == reading->length &&
               (reading->length == 0 ||
                memcmp(reading->bytes, sqlite3_value_blob(value), reading->length) == 0);
    }
}

bool sql_field_equals(const SqlField *field, const uint8_t *component, sqlite3_value *value) {
    const Reading reading = read_field(field, component);
    const bool is_equal = reading_equals(&reading, value);
    sqlite3_free(reading.owned);
    return is_equal;
}
