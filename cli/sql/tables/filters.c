#include "filters.h"

#include "api.h"
#include "decimal.h"
#include "values.h"

#include <math.h>
#include <string.h>

/* Applies a numeric column's affinity, and returns the type that results. The value is converted
 * in place, as SQLite allows for a method's arguments. A copy from sqlite3_value_dup belongs to no
 * connection, and converting one crashes SQLite 3.52 and 3.53. */
static int read_number(sqlite3_value *value, pawl_scalar *number) {
    const int type = sqlite3_value_numeric_type(value);
    if (type == SQLITE_INTEGER) {
        *number = pawl_int(sqlite3_value_int64(value));
    } else if (type == SQLITE_FLOAT) {
        const double real = sqlite3_value_double(value);
        const bool is_whole = fabs(real) < FIRST_WIDE_NUMBER && real == floor(real);
        *number = is_whole ? pawl_int((int64_t)real) : pawl_float(real);
    }
    return type;
}

static bool is_id(pawl_scalar number) {
    return number.kind == PAWL_SCALAR_INT && number.as.i >= 0;
}

pawl_entity sql_value_entity(sqlite3_value *value) {
    pawl_scalar number = pawl_int(0);
    (void)read_number(value, &number);
    return (pawl_entity){is_id(number) ? number.as.u : 0};
}

/* Makes a filter on an f32, which SQLite compares by its decimal and Pawl by its exact value. The
 * decimal of each f32 rounds back to it, so every f32 below the one nearest to `number` reads as
 * less than `number`, and every f32 above it as more. Only the nearest is in doubt: unless it reads
 * as exactly `number`, a range includes it and leaves the decision to SQLite. */
static SqlMatch filter_f32(pawl_scalar number, pawl_filter *filter) {
    const bool is_integer = number.kind == PAWL_SCALAR_INT;
    const double real = is_integer ? (double)number.as.i : number.as.f;
    const bool is_exact = !is_integer || (real < FIRST_WIDE_NUMBER && (int64_t)real == number.as.i);
    const float nearest = (float)real;
    filter->value = pawl_float(nearest);
    if (is_exact && sql_decimal_of_f32(nearest) == real) {
        return MATCH_FILTERED;
    }
    if (filter->comparison == PAWL_EQ || filter->comparison == PAWL_NE) {
        return filter->comparison == PAWL_EQ ? MATCH_NONE : MATCH_UNKNOWN;
    }
    filter->comparison = filter->comparison >= PAWL_GT ? PAWL_GE : PAWL_LE;
    return MATCH_FILTERED;
}

static SqlMatch filter_number(const pawl_field *field, sqlite3_value *value, pawl_filter *filter) {
    const bool has_floor = filter->comparison == PAWL_EQ || filter->comparison >= PAWL_GT;
    pawl_scalar number = pawl_int(0);
    const int type = read_number(value, &number);
    if (type != SQLITE_INTEGER && type != SQLITE_FLOAT) { /* numbers sort before these */
        return has_floor ? MATCH_NONE : MATCH_UNKNOWN;
    }
    if (field->type == PAWL_F32) {
        return filter_f32(number, filter);
    }
    filter->value = number;
    if (sql_field_can_be_wide(field) && number.kind == PAWL_SCALAR_FLOAT &&
        number.as.f >= FIRST_WIDE_NUMBER) { /* SQLite compares these after rounding */
        filter->comparison = PAWL_GT;
        filter->value = number = pawl_int(INT64_MAX);
        if (!has_floor) {
            return MATCH_UNKNOWN;
        }
    }
    if (field->type != PAWL_LINK) {
        return MATCH_FILTERED;
    }
    filter->value = pawl_link((pawl_entity){number.as.u});
    if (is_id(number)) {
        return MATCH_FILTERED;
    }
    return filter->comparison == PAWL_EQ ? MATCH_NONE : MATCH_UNKNOWN;
}

/* Makes a filter on a text field. SQLite converts the field's text to a number when comparing it
 * with a numeric column, but converts a numeric literal to text. A virtual table cannot tell these
 * cases apart, so only a text value becomes a filter. */
static SqlMatch filter_text(const pawl_field *field, sqlite3_value *value, pawl_filter *filter) {
    const char *text =
        sqlite3_value_type(value) == SQLITE_TEXT ? (const char *)sqlite3_value_text(value) : NULL;
    if (text == NULL) {
        return MATCH_UNKNOWN;
    }
    filter->value = pawl_text(text);
    const bool is_ceiling = filter->comparison == PAWL_LT || filter->comparison == PAWL_LE;
    if (is_ceiling && (unsigned char)text[0] <= '9') {
        /* Text that becomes a number is less than any text, and it starts with '9' at most. */
        filter->value = pawl_text(":");
        filter->comparison = PAWL_LE;
    } else if (is_ceiling && strnlen(text, field->size) < (size_t)sqlite3_value_bytes(value)) {
        filter->comparison = PAWL_LE; /* Pawl compares only the start of a longer text */
    }
    return MATCH_FILTERED;
}

/* Makes an equality on an enum, which reads as its name, or as its number if it has none. */
static SqlMatch filter_enum(const pawl_field *field, sqlite3_value *value, pawl_filter *filter) {
    if (sqlite3_value_type(value) == SQLITE_INTEGER) {
        filter->value = pawl_int(sqlite3_value_int64(value));
        return MATCH_FILTERED;
    }
    const char *text =
        sqlite3_value_type(value) == SQLITE_TEXT ? (const char *)sqlite3_value_text(value) : NULL;
    const pawl_enum_value *named = text != NULL ? enum_value_of(field, text) : NULL;
    filter->value = pawl_int(named != NULL ? named->value : 0);
    return named != NULL ? MATCH_FILTERED : MATCH_UNKNOWN;
}

SqlMatch sql_filter_make(const pawl_field *field, pawl_comparison comparison, sqlite3_value *value,
                         pawl_filter *filter) {
    if (sqlite3_value_type(value) == SQLITE_NULL) {
        return MATCH_NONE;
    }
    *filter = (pawl_filter){.field = field->name, .comparison = comparison};
    if (field_is_enum(field)) {
        return filter_enum(field, value, filter);
    }
    return field->type == PAWL_TEXT ? filter_text(field, value, filter)
                                    : filter_number(field, value, filter);
}
