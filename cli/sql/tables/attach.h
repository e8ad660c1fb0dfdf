/* Makes a world's tables appear in an SQLite connection. */
#ifndef CLI_SQL_TABLES_ATTACH_H
#define CLI_SQL_TABLES_ATTACH_H

#include "world.h"

/* Stores SQLite's table of functions. It has the signature of an extension's entry point, and must
 * run before anything else in this folder. */
int sql_bind_api(sqlite3 *connection, char **error, const sqlite3_api_routines *api);

/* Opens `path` and creates its tables, with `prefix` before each name, in place of an earlier
 * world's with that prefix. The connection owns the world, until it closes or attaches another.
 * From then on, double quotes in the connection's queries always mean a name. */
pawl_status sql_attach(sqlite3 *connection, const char *path, const char *prefix,
                       const pawl_options *options, SqlWorld **attached);

#endif
