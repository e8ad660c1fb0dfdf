#include "world.h"

#include "api.h"

pawl_status sql_world_refresh(SqlWorld *world) {
    if (world->is_writable || world->is_pinned || world->cursor_count > 0) {
        return PAWL_OK;
    }
    const uintptr_t before = (uintptr_t)world->db;
    PAWL_TRY(pawl_db_refresh(&world->db));
    if ((uintptr_t)world->db == before && !world->is_outdated) {
        return PAWL_OK;
    }
    const pawl_status status = sql_catalog_check(&world->catalog, world->db);
    world->is_outdated = status != PAWL_OK;
    return status;
}

/* Keeps the world's present state until SQLite's transaction ends. SQLite reports that end only to
 * tables that were written to, so this runs a DELETE that matches no row. */
static pawl_status pin(SqlWorld *world, const SqlTable *table) {
    world->is_pinned = world->is_pinning = true;
    const pawl_status status =
        sql_execute(world->connection, "DELETE FROM %s.\"%w\" WHERE 0", world->schema, table->name);
    world->is_pinning = false;
    world->is_pinned = status == PAWL_OK;
    return status == PAWL_OK ? PAWL_OK
                             : pawl_fail(status, "cannot keep one state for this transaction: %s",
                                         pawl_last_error());
}

pawl_status sql_world_enter(SqlWorld *world, const SqlTable *table) {
    if (world->refreshes_itself && !world->is_pinned) {
        PAWL_TRY(sql_world_refresh(world));
        /* A statement that writes can have triggers, whose cursors come and go. */
        if (!sqlite3_get_autocommit(world->connection) ||
            sqlite3_txn_state(world->connection, NULL) == SQLITE_TXN_WRITE) {
            PAWL_TRY(pin(world, table));
        }
    }
    if (world->journal == NULL && world->reading == NULL) {
        PAWL_TRY(
            pawl_txn_begin(world->db, &(pawl_txn_options){.read_only = true}, &world->reading));
    }
    if (world->cursor_count++ == 0) {
        world->statement_start = world->journal != NULL ? sql_journal_position(world->journal) : 0;
    }
    return PAWL_OK;
}

void sql_world_leave(SqlWorld *world) {
    if (--world->cursor_count == 0) {
        (void)pawl_txn_rollback(world->reading);
        world->reading = NULL;
    }
}

pawl_txn *sql_world_txn(const SqlWorld *world) {
    return world->journal != NULL ? sql_journal_txn(world->journal) : world->reading;
}

pawl_status sql_world_begin_writing(SqlWorld *world) {
    if (world->is_pinning || world->journal != NULL) {
        return PAWL_OK;
    }
    return world->is_writable
               ? sql_journal_begin(world->db, &world->catalog, &world->journal)
               : pawl_fail(PAWL_DENIED,
                           "the world is open read-only; to change it, use pawl sql --write");
}

pawl_status sql_world_commit(SqlWorld *world) {
    SqlJournal *journal = world->journal;
    world->journal = NULL;
    return journal != NULL ? sql_journal_commit(journal) : PAWL_OK;
}

void sql_world_end_transaction(SqlWorld *world) {
    sql_journal_drop(world->journal);
    world->journal = NULL;
    world->is_pinned = false;
}

pawl_status sql_world_close(SqlWorld *world) {
    sql_world_end_transaction(world);
    pawl_db *db = world->db;
    world->db = NULL;
    return pawl_db_close(db);
}
