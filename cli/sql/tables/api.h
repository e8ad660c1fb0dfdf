/* What every file of the virtual tables starts from. They reach SQLite through the table of
 * functions that an extension is given, so one build of them serves the command and any host. */
#ifndef CLI_SQL_TABLES_API_H
#define CLI_SQL_TABLES_API_H

#include <pawl/pawl.h>

#include <sqlite3ext.h>

SQLITE_EXTENSION_INIT3

#define SQL_FAIL_MEMORY() (pawl_fail(PAWL_NO_MEMORY, "out of memory"), PAWL_NO_MEMORY)

/* Returns zeroed memory for sqlite3_free, or null. */
void *sql_allocate(size_t count, size_t size);

/* Makes room in a growing array. */
pawl_status sql_reserve(void **items, size_t *capacity, size_t count, size_t item_size);
#define SQL_RESERVE(items, capacity, count) \
    sql_reserve((void **)&(items), &(capacity), count, sizeof *(items))

/* Orders two pawl_entity by id, for qsort and bsearch. */
int sql_compare_entities(const void *left, const void *right);

/* Runs one statement, formatted as by sqlite3_mprintf, even under PRAGMA query_only. It must
 * concern only Pawl's tables, and change no data of the world or the host. */
pawl_status sql_execute(sqlite3 *connection, const char *format, ...);

/* Converts a status to SQLite's result code. For a failure it sets the table's error message. */
int sql_result_code(sqlite3_vtab *table, pawl_status status);

#endif
