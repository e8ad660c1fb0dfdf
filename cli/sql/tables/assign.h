/* Stores SQL values in fields. */
#ifndef CLI_SQL_TABLES_ASSIGN_H
#define CLI_SQL_TABLES_ASSIGN_H

#include "catalog.h"

#include <sqlite3.h>

/* Converts as a column's affinity would. PAWL_INVALID for what the field cannot hold; only a real
 * is ever rounded. `value` is not NULL. */
pawl_status sql_field_assign(const SqlField *field, uint8_t *component, sqlite3_value *value);

#endif
