/* SQLite's cursor over a table: it runs a plan. These are the methods of sqlite3_module. */
#ifndef CLI_SQL_TABLES_SCAN_H
#define CLI_SQL_TABLES_SCAN_H

#include "world.h"

int sql_scan_open(sqlite3_vtab *table, sqlite3_vtab_cursor **opened);
int sql_scan_close(sqlite3_vtab_cursor *base);
int sql_scan_start(sqlite3_vtab_cursor *base, int plan_number, const char *description, int count,
                   sqlite3_value **arguments);
int sql_scan_next(sqlite3_vtab_cursor *base);
int sql_scan_is_over(sqlite3_vtab_cursor *base);
int sql_scan_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int number);
int sql_scan_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid);

/* Call it before a commit or a rollback, which may end Pawl's cursors. Each open cursor lists the
 * ids that it has left, and goes on by those. One that has no memory for that fails at its next
 * step. */
void sql_scan_detach_all(const SqlWorld *world);

#endif
