/* Fields as SQL values. `component` is always the bytes of the whole struct. */
#ifndef CLI_SQL_TABLES_VALUES_H
#define CLI_SQL_TABLES_VALUES_H

#include "catalog.h"

#include <sqlite3.h>

enum { REAL_TEXT_SIZE = 32 };

/* An unsigned number of this size or more is "wide": it does not fit an SQL integer, and reads as
 * the nearest real. */
#define FIRST_WIDE_NUMBER 0x1p63

const char *sql_type_name(const SqlField *field);
const char *sql_column_type(const SqlField *field);
/* The number of an array's elements, or the size of a text or bytes field. */
uint32_t sql_field_length(const SqlField *field);
/* Whether the field is a single number, bool or link. */
bool sql_field_is_number(const SqlField *field);

static inline bool sql_field_is_real(const SqlField *field) {
    return field->type == PAWL_F32 || field->type == PAWL_F64;
}

static inline bool sql_field_can_be_wide(const SqlField *field) {
    return field->type == PAWL_U64 || field->type == PAWL_LINK;
}

/* Text that reads back as the same real, in SQL and in JSON. Infinity is 9e999. */
void sql_format_real(double real, char text[REAL_TEXT_SIZE]);

void sql_field_result(sqlite3_context *context, const SqlField *field, const uint8_t *component);

/* Whether the field reads as `value` already. */
bool sql_field_equals(const SqlField *field, const uint8_t *component, sqlite3_value *value);

#endif
