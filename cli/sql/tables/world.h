/* An open world, shared by all of its tables, and the one state of it that a statement sees.
 *
 * SQLite tells a table nothing of where a statement begins, but it keeps a statement's cursors open
 * to the end. So the state moves on only when no cursor is open and no transaction has pinned it.
 * A world that is open for writing serves one statement at a time. */
#ifndef CLI_SQL_TABLES_WORLD_H
#define CLI_SQL_TABLES_WORLD_H

#include "catalog.h"
#include "journal.h"

#include <sqlite3.h>

typedef struct {
    sqlite3 *connection;
    const char *schema; /* of SQLite, where the tables are */
    pawl_db *db;
    SqlCatalog catalog;
    bool is_writable;
    bool refreshes_itself; /* or else its owner calls sql_world_refresh */
    bool is_outdated;      /* the schema has changed since the catalog was read */
    bool is_pinned;
    bool is_pinning;
    size_t cursor_count;
    pawl_txn *reading;      /* open while a cursor is, unless there is a journal */
    SqlJournal *journal;    /* from a transaction's first write to its end */
    size_t statement_start; /* in the journal: a statement does not see its own spawns */
} SqlWorld;

/* Moves on to the latest durable state, unless the present one is in use. PAWL_SCHEMA_MISMATCH
 * means that the world has to be attached again. */
pawl_status sql_world_refresh(SqlWorld *world);

/* Call these when a cursor on `table` opens and when it closes. */
pawl_status sql_world_enter(SqlWorld *world, const SqlTable *table);
void sql_world_leave(SqlWorld *world);
pawl_txn *sql_world_txn(const SqlWorld *world);

/* PAWL_DENIED if the world is read-only. A second call changes nothing. */
pawl_status sql_world_begin_writing(SqlWorld *world);
pawl_status sql_world_commit(SqlWorld *world);
/* Rolls back whatever is not committed, and lets the world be refreshed again. */
void sql_world_end_transaction(SqlWorld *world);

/* Closes the database before the connection does, so that a failure can be reported. No statement
 * may follow. */
pawl_status sql_world_close(SqlWorld *world);

#endif
