#include "filters.h"

#include "api.h"
#include "values.h"

#include <math.h>
#include <string.h>

enum { NO_MEMORY_TYPE = 0 };

/* Applies a numeric column's affinity, and returns the type that results. */
static int read_number(sqlite3_value *value, pawl_scalar *number) {
    sqlite3_value *copy = NULL;
    int type = sqlite3_value_type(value);
    if (type == SQLITE_TEXT) { /* convert a copy: the value belongs to the statement */
        value = copy = sqlite3_value_dup(value);
        type = copy != NULL ? sqlite3_value_numeric_type(copy) : NO_MEMORY_TYPE;
    }
    if (type == SQLITE_INTEGER) {
        *number = pawl_int(sqlite3_value_int64(value));
    } else if (type == SQLITE_FLOAT) {
        const double real = sqlite3_value_double(value);
        const bool is_whole = fabs(real) < FIRST_WIDE_NUMBER && real == floor(real);
        *number = is_whole ? pawl_int((int64_t)real) : pawl_float(real);
    }
    sqlite3_value_free(copy);
    return type;
}

static bool is_id(pawl_scalar number) {
    return number.kind == PAWL_SCALAR_INT && number.as.i >= 0;
}

pawl_status sql_value_entity(sqlite3_value *value, pawl_entity *entity) {
    pawl_scalar number = pawl_int(0);
    const int type = read_number(value, &number);
    entity->id = is_id(number) ? number.as.u : 0;
    return type != NO_MEMORY_TYPE ? PAWL_OK : SQL_FAIL_MEMORY();
}

static SqlMatch filter_number(const SqlField *field, sqlite3_value *value, pawl_filter *filter) {
    const bool has_floor = filter->comparison == PAWL_EQ || filter->comparison >= PAWL_GT;
    pawl_scalar number = pawl_int(0);
    const int type = read_number(value, &number);
    if (type != SQLITE_INTEGER && type != SQLITE_FLOAT) { /* numbers sort before these */
        return has_floor && type != NO_MEMORY_TYPE ? MATCH_NONE : MATCH_UNKNOWN;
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
static SqlMatch filter_text(const SqlField *field, sqlite3_value *value, pawl_filter *filter) {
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

SqlMatch sql_filter_make(const SqlField *field, pawl_comparison comparison, sqlite3_value *value,
                         pawl_filter *filter) {
    if (sqlite3_value_type(value) == SQLITE_NULL) {
        return MATCH_NONE;
    }
    *filter = (pawl_filter){.field = field->path, .comparison = comparison};
    return field->type == PAWL_TEXT ? filter_text(field, value, filter)
                                    : filter_number(field, value, filter);
}
