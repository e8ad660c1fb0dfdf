/* The methods of a world's tables. The module's data is the SqlWorld, and a table's one argument
 * its number in the catalog. */
#ifndef CLI_SQL_TABLES_MODULE_H
#define CLI_SQL_TABLES_MODULE_H

#include <sqlite3.h>

extern const sqlite3_module sql_module;

#endif
