/* A table as a CREATE TABLE statement, for SQLite and for people. */
#ifndef CLI_SQL_TABLES_DECLARATION_H
#define CLI_SQL_TABLES_DECLARATION_H

#include "catalog.h"

/* Returns the statement, with Pawl's types and indexes in comments, for sqlite3_free; or null. */
char *sql_table_declaration(const SqlTable *table);

#endif
