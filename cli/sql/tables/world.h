/* An open world, shared by all of its tables, and the one state of it that a statement sees.
 *
 * SQLite tells a table nothing of where a statement begins, but it keeps a statement's cursors open
 * to the end. So the state moves on only when no cursor is open and no transaction has pinned it.
 * A world that is open for writing has one Pawl transaction for each of SQLite's, and one Pawl
 * savepoint for each of SQLite's. */
#ifndef CLI_SQL_TABLES_WORLD_H
#define CLI_SQL_TABLES_WORLD_H

#include "catalog.h"

#include <sqlite3.h>

typedef struct {
    pawl_savepoint point;
    bool had_changes;
} SqlSavepoint;

/* Entities of one archetype, in the order of their spawns, and so of their ids. */
typedef struct {
    const char *archetype;
    pawl_entity *entities;
    size_t count, capacity;
} SqlSpawns;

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
    struct Scan *scans; /* the open cursors; see scan.c */
    pawl_txn *reading;  /* open only while a cursor is */

    pawl_txn *writing; /* from a transaction's first write to its end */
    bool has_changes;
    bool undo_failed;
    SqlSavepoint *savepoints; /* by SQLite's level */
    size_t savepoint_count, savepoint_capacity;

    /* What has happened since a cursor opened while no other was open. */
    SqlSpawns *spawns;
    size_t spawns_count, spawns_capacity;
    bool has_destroyed;
} SqlWorld;

/* Moves on to the latest durable state, unless the present one is in use. PAWL_SCHEMA_MISMATCH
 * means that the world has to be attached again. */
pawl_status sql_world_refresh(SqlWorld *world);

/* Call these when a cursor on `table` opens and when it closes. */
pawl_status sql_world_enter(SqlWorld *world, const SqlTable *table);
void sql_world_leave(SqlWorld *world);
/* The transaction that a cursor reads through. */
pawl_status sql_world_txn(SqlWorld *world, pawl_txn **txn);

/* A statement does not see its own spawns. Note each one, and ask about each row. */
pawl_status sql_world_note_spawn(SqlWorld *world, pawl_entity entity);
bool sql_world_hides(const SqlWorld *world, const char *archetype, pawl_entity entity);

/* PAWL_DENIED if the world is read-only. A second call changes nothing. */
pawl_status sql_world_begin_writing(SqlWorld *world);
pawl_status sql_world_commit(SqlWorld *world);
/* Rolls back whatever is not committed, and lets the world be refreshed again. */
void sql_world_end_transaction(SqlWorld *world);

/* Set a savepoint, and go back to it. If going back fails, so will the commit. */
pawl_status sql_world_mark(SqlWorld *world, SqlSavepoint *savepoint);
pawl_status sql_world_undo(SqlWorld *world, SqlSavepoint savepoint);

/* SQLite's savepoints, counted from 0; -1 is the start of the transaction. Every table that takes
 * part reports each of them, so repeats change nothing. */
pawl_status sql_world_save(SqlWorld *world, int level);
pawl_status sql_world_release(SqlWorld *world, int level);
pawl_status sql_world_return_to(SqlWorld *world, int level);

/* Closes the database before the connection does, so that a failure can be reported. No statement
 * may follow. */
pawl_status sql_world_close(SqlWorld *world);

#endif
