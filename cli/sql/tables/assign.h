/* Stores SQL values in fields. */
#ifndef CLI_SQL_TABLES_ASSIGN_H
#define CLI_SQL_TABLES_ASSIGN_H

#include "values.h"

/* Converts as a column's affinity would, into `component`, or for an unbounded field into the empty
 * `contents`. `value` is not NULL. PAWL_INVALID for what the field cannot hold; only a real is
 * ever rounded. */
pawl_status sql_field_assign(sqlite3 *connection, const pawl_field *field, uint8_t *component,
                             SqlContents *contents, sqlite3_value *value);

#endif
