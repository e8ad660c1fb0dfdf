/* Stores the JSON text of an array or a list. SQLite's own JSON functions would round integers
 * above 2^63, so they only decode the strings. */
#ifndef CLI_SQL_TABLES_JSON_H
#define CLI_SQL_TABLES_JSON_H

#include "values.h"

/* An array goes to `to`, and a list to the end of `contents`. */
pawl_status sql_store_json(sqlite3 *connection, const pawl_field *field, const char *text,
                           uint8_t *to, SqlContents *contents);

#endif
