#include "values.h"

#include "cli/text.h"
#include "decimal.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

const char *sql_column_type(const pawl_field *field) {
    if (!field_is_scalar(field)) {
        return field->type == PAWL_BYTES ? "BLOB" : "TEXT";
    }
    if (field_is_enum(field)) {
        return "";
    }
    return field_is_real(field) ? "REAL" : "INTEGER";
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

static void append_number(sqlite3_str *text, const pawl_field *field, const uint8_t *bytes) {
    const Reading element = read_number(field->type, bytes);
    const char *name = enum_name_of(field, element.integer);
    char real[REAL_TEXT_SIZE] = "null";
    if (name != NULL) {
        sqlite3_str_appendf(text, "\"%s\"", name);
    } else if (!field_is_real(field)) {
        sqlite3_str_appendf(text, sql_field_can_be_wide(field) ? "%llu" : "%lld",
                            (long long)element.integer);
    } else {
        if (element.type != SQLITE_NULL) {
            sql_format_real(element.real, real);
        }
        sqlite3_str_appendall(text, real);
    }
}

static void append_string(sqlite3_str *text, const pawl_field *field, const uint8_t *bytes) {
    sqlite3_str_appendchar(text, 1, '"');
    for (size_t i = 0; i < field->size && (field->type == PAWL_BYTES || bytes[i] != 0); i++) {
        if (field->type == PAWL_BYTES || bytes[i] < ' ') {
            sqlite3_str_appendf(text, field->type == PAWL_BYTES ? "%02x" : "\\u%04x", bytes[i]);
        } else {
            sqlite3_str_appendchar(text, bytes[i] == '"' || bytes[i] == '\\', '\\');
            sqlite3_str_appendchar(text, 1, (char)bytes[i]);
        }
    }
    sqlite3_str_appendchar(text, 1, '"');
}

static void append_array(sqlite3_str *text, const pawl_field *field, const uint8_t *bytes,
                         size_t size);

static void append_struct(sqlite3_str *text, const pawl_shape *shape, const uint8_t *bytes) {
    for (size_t i = 0; i < shape->field_count; i++) {
        const pawl_field *member = &shape->fields[i];
        sqlite3_str_appendf(text, "%c\"%s\":", i == 0 ? '{' : ',', member->name);
        if (is_byte_string(member->type)) {
            append_string(text, member, bytes + member->offset);
        } else if (field_is_scalar(member)) {
            append_number(text, member, bytes + member->offset);
        } else {
            append_array(text, member, bytes + member->offset, member->size);
        }
    }
    sqlite3_str_appendchar(text, 1, '}');
}

static void append_array(sqlite3_str *text, const pawl_field *field, const uint8_t *bytes,
                         size_t size) {
    sqlite3_str_appendchar(text, 1, '[');
    for (size_t at = 0; at < size; at += field_stride(field)) {
        sqlite3_str_appendchar(text, at > 0, ',');
        if (field->type == PAWL_STRUCT) {
            append_struct(text, field->shape, bytes + at);
        } else {
            append_number(text, field, bytes + at);
        }
    }
    sqlite3_str_appendchar(text, 1, ']');
}

/* Reads an array or a list as JSON text, for SQLite's JSON functions. Without memory, `bytes` is
 * null. */
static Reading read_array(const pawl_field *field, const uint8_t *bytes, size_t size) {
    sqlite3_str *text = sqlite3_str_new(NULL);
    append_array(text, field, bytes, size);
    const size_t length = (size_t)sqlite3_str_length(text);
    char *owned = sqlite3_str_finish(text);
    return (Reading){.type = SQLITE_TEXT, .bytes = owned, .length = length, .owned = owned};
}

static inline Reading read_field(const pawl_field *field, const uint8_t *bytes, size_t size) {
    if (field->type == PAWL_BYTES) {
        return (Reading){.type = SQLITE_BLOB, .bytes = bytes, .length = size};
    }
    if (field->type == PAWL_TEXT) {
        return (Reading){
            .type = SQLITE_TEXT, .bytes = bytes, .length = strnlen((const char *)bytes, size)};
    }
    if (!field_is_scalar(field)) {
        return read_array(field, bytes, size);
    }
    const Reading number = read_number(field->type, bytes);
    const char *name = enum_name_of(field, number.integer);
    return name != NULL ? (Reading){.type = SQLITE_TEXT, .bytes = name, .length = strlen(name)}
                        : number;
}

void sql_field_result(sqlite3_context *context, const pawl_field *field, const uint8_t *bytes,
                      size_t size) {
    const Reading reading = read_field(field, bytes, size);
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

bool sql_field_equals(const pawl_field *field, const uint8_t *bytes, size_t size,
                      sqlite3_value *value) {
    const Reading reading = read_field(field, bytes, size);
    const bool is_equal = reading_equals(&reading, value);
    sqlite3_free(reading.owned);
    return is_equal;
}

pawl_status sql_contents_extend(SqlContents *contents, const pawl_field *field, size_t size,
                                uint8_t **added) {
    if (size > PAWL_MAX_VALUE_BYTES - contents->size) {
        (void)pawl_fail(PAWL_LIMIT, "%s holds at most %d bytes", field->name, PAWL_MAX_VALUE_BYTES);
        return PAWL_LIMIT;
    }
    /* The byte to spare keeps `bytes` from being null. */
    PAWL_TRY(SQL_RESERVE(contents->bytes, contents->capacity, contents->size + size + 1));
    *added = memset(contents->bytes + contents->size, 0, size);
    contents->size += size;
    return PAWL_OK;
}

pawl_status sql_contents_peek(SqlContents *contents, pawl_txn *txn, pawl_entity entity,
                              const pawl_field *field, const uint8_t *component) {
    uint8_t *room = NULL;
    contents->size = 0;
    PAWL_TRY(sql_contents_extend(contents, field, field_contents_size(field, component), &room));
    return contents->size > 0
               ? pawl_txn_peek_contents(txn, entity, field->name, room, contents->size)
               : PAWL_OK;
}

pawl_status sql_component_peek(pawl_txn *txn, pawl_entity entity, const pawl_component *component,
                               uint8_t *value, bool *is_enabled) {
    const pawl_status status =
        pawl_txn_peek(txn, entity, component->name, value, component->size, is_enabled);
    if (status != PAWL_DISABLED) {
        return status;
    }
    memset(value, 0, component->size);
    *is_enabled = false;
    return PAWL_OK;
}
