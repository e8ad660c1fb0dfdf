/* SQL's comparisons as Pawl's filters. The two differ over mixed types, so a filter is widened or
 * left out wherever it might drop a row that SQLite would keep.
 *
 * `value` is always an argument that SQLite gave to a method of the table. Text that is compared
 * with a number is converted in place. */
#ifndef CLI_SQL_TABLES_FILTERS_H
#define CLI_SQL_TABLES_FILTERS_H

#include "catalog.h"

#include <sqlite3.h>

typedef enum { MATCH_FILTERED, MATCH_NONE, MATCH_UNKNOWN } SqlMatch;

/* `filter` is set for MATCH_FILTERED, and lives as long as `value`. On an enum or on caseless text,
 * the comparison must be PAWL_EQ. */
SqlMatch sql_filter_make(const pawl_field *field, pawl_comparison comparison, sqlite3_value *value,
                         pawl_filter *filter);

/* The entity whose id would equal `value`, or the null one. */
pawl_entity sql_value_entity(sqlite3_value *value);

#endif
