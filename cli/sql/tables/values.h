/* Fields as SQL values. */
#ifndef CLI_SQL_TABLES_VALUES_H
#define CLI_SQL_TABLES_VALUES_H

#include "api.h"
#include "catalog.h"

enum { REAL_TEXT_SIZE = 32 };

/* An unsigned number of this size or more is "wide": it does not fit an SQL integer, and reads as
 * the nearest real. */
#define FIRST_WIDE_NUMBER 0x1p63

/* The type that a column declares. It is empty for an enum, which reads as a name or a number. */
const char *sql_column_type(const pawl_field *field);

/* Whether the field is text or a single enum, which SQL compares as text. */
static inline bool sql_field_is_text(const pawl_field *field) {
    return field->type == PAWL_TEXT || (field_is_enum(field) && field_is_scalar(field));
}

static inline bool sql_field_can_be_wide(const pawl_field *field) {
    return field->type == PAWL_U64 || field->type == PAWL_LINK;
}

/* Text that reads back as the same real, in SQL and in JSON. Infinity is 9e999. */
void sql_format_real(double real, char text[REAL_TEXT_SIZE]);

/* In these two, `bytes` are the field's own, or the contents of an unbounded field. The second
 * tells whether they read as `value` already. */
void sql_field_result(sqlite3_context *context, const pawl_field *field, const uint8_t *bytes,
                      size_t size);
bool sql_field_equals(const pawl_field *field, const uint8_t *bytes, size_t size,
                      sqlite3_value *value);

/* The contents of an unbounded field, in memory that grows. Start with a zeroed one, and give
 * `bytes` to sqlite3_free. */
typedef struct {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
} SqlContents;

/* Adds `size` zeroes, and gives where they start. PAWL_LIMIT for more than the field can hold. */
pawl_status sql_contents_extend(SqlContents *contents, const pawl_field *field, size_t size,
                                uint8_t **added);

/* Replaces `contents` by an entity's. `component` is the value that the transaction sees now. */
pawl_status sql_contents_peek(SqlContents *contents, pawl_txn *txn, pawl_entity entity,
                              const pawl_field *field, const uint8_t *component);

/* As pawl_txn_peek, but a component that is not attached counts as disabled and zeroed. */
pawl_status sql_component_peek(pawl_txn *txn, pawl_entity entity, const pawl_component *component,
                               uint8_t *value, bool *is_enabled);

#endif
