/* INSERT, UPDATE and DELETE of one row, whole or not at all: xUpdate of sqlite3_module. */
#ifndef CLI_SQL_TABLES_UPDATE_H
#define CLI_SQL_TABLES_UPDATE_H

#include <sqlite3.h>

int sql_update_row(sqlite3_vtab *base, int count, sqlite3_value **arguments, sqlite3_int64 *rowid);

#endif
