#include "world.h"

#include "api.h"

#include <stdlib.h>
#include <string.h>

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
    world->cursor_count++;
    return PAWL_OK;
}

static void end_reading(SqlWorld *world) {
    (void)pawl_txn_rollback(world->reading);
    world->reading = NULL;
}

void sql_world_leave(SqlWorld *world) {
    if (--world->cursor_count > 0) {
        return;
    }
    end_reading(world);
    for (size_t i = 0; i < world->spawns_count; i++) {
        sqlite3_free(world->spawns[i].entities);
    }
    sqlite3_free(world->spawns);
    world->spawns = NULL;
    world->spawns_count = world->spawns_capacity = 0;
    world->has_destroyed = false;
}

pawl_status sql_world_txn(SqlWorld *world, pawl_txn **txn) {
    if (world->writing == NULL && world->reading == NULL) {
        PAWL_TRY(
            pawl_txn_begin(world->db, &(pawl_txn_options){.read_only = true}, &world->reading));
    }
    *txn = world->writing != NULL ? world->writing : world->reading;
    return PAWL_OK;
}

/* ---- A statement's own spawns ---- */

static SqlSpawns *find_spawns(const SqlWorld *world, const char *archetype) {
    for (size_t i = 0; i < world->spawns_count; i++) {
        if (strcmp(world->spawns[i].archetype, archetype) == 0) {
            return &world->spawns[i];
        }
    }
    return NULL;
}

pawl_status sql_world_note_spawn(SqlWorld *world, pawl_entity entity) {
    if (world->cursor_count == 0) {
        return PAWL_OK;
    }
    const char *archetype = NULL;
    PAWL_TRY(pawl_txn_archetype(world->writing, entity, &archetype));
    SqlSpawns *spawns = find_spawns(world, archetype);
    if (spawns == NULL) {
        PAWL_TRY(SQL_RESERVE(world->spawns, world->spawns_capacity, world->spawns_count + 1));
        spawns = &world->spawns[world->spawns_count++];
        *spawns = (SqlSpawns){.archetype = archetype};
    }
    PAWL_TRY(SQL_RESERVE(spawns->entities, spawns->capacity, spawns->count + 1));
    spawns->entities[spawns->count++] = entity;
    return PAWL_OK;
}

bool sql_world_hides(const SqlWorld *world, const char *archetype, pawl_entity entity) {
    const SqlSpawns *spawns = find_spawns(world, archetype);
    return spawns != NULL && spawns->count > 0 &&
           bsearch(&entity, spawns->entities, spawns->count, sizeof entity, sql_compare_entities) !=
               NULL;
}

/* ---- Writing ---- */

pawl_status sql_world_begin_writing(SqlWorld *world) {
    if (world->is_pinning || world->writing != NULL) {
        return PAWL_OK;
    }
    if (!world->is_writable) {
        return pawl_fail(PAWL_DENIED,
                         "the world is open read-only; to change it, use pawl sql --write");
    }
    /* Nobody else can commit, so the transaction need not keep a list of what it reads. */
    return pawl_txn_begin(world->db, &(pawl_txn_options){.isolation = PAWL_SNAPSHOT_ISOLATION},
                          &world->writing);
}

/* Rolls back the write transaction, if it is still open, and forgets it. */
static void end_writing(SqlWorld *world) {
    (void)pawl_txn_rollback(world->writing);
    world->writing = NULL;
    world->has_changes = world->undo_failed = false;
    sqlite3_free(world->savepoints);
    world->savepoints = NULL;
    world->savepoint_count = world->savepoint_capacity = 0;
}

pawl_status sql_world_commit(SqlWorld *world) {
    pawl_status status = PAWL_OK;
    if (world->undo_failed) {
        status = pawl_fail(PAWL_ABORTED, "a change could not be undone, so nothing was committed");
    } else if (world->has_changes) {
        end_reading(world); /* its snapshot would lack this commit */
        status = pawl_txn_commit(world->writing, NULL);
        world->writing = NULL;
    }
    end_writing(world);
    return status;
}

void sql_world_end_transaction(SqlWorld *world) {
    end_writing(world);
    world->is_pinned = false;
}

pawl_status sql_world_mark(SqlWorld *world, SqlSavepoint *savepoint) {
    savepoint->had_changes = world->has_changes;
    return pawl_txn_savepoint(world->writing, &savepoint->point);
}

pawl_status sql_world_undo(SqlWorld *world, SqlSavepoint savepoint) {
    const pawl_status status = pawl_txn_rollback_to(world->writing, savepoint.point);
    if (status == PAWL_OK) {
        world->has_changes = savepoint.had_changes;
    } else {
        world->undo_failed = true;
    }
    return status;
}

pawl_status sql_world_save(SqlWorld *world, int level) {
    if (!world->is_writable) {
        return PAWL_OK;
    }
    const size_t count = (size_t)level + 1;
    PAWL_TRY(sql_world_begin_writing(world));
    PAWL_TRY(SQL_RESERVE(world->savepoints, world->savepoint_capacity, count));
    for (; world->savepoint_count < count; world->savepoint_count++) {
        PAWL_TRY(sql_world_mark(world, &world->savepoints[world->savepoint_count]));
    }
    return PAWL_OK;
}

pawl_status sql_world_release(SqlWorld *world, int level) {
    const size_t kept = level > 0 ? (size_t)level : 0;
    if (kept >= world->savepoint_count) {
        return PAWL_OK;
    }
    world->savepoint_count = kept;
    return pawl_txn_release(world->writing, world->savepoints[kept].point);
}

pawl_status sql_world_return_to(SqlWorld *world, int level) {
    if (level < 0) {
        end_writing(world); /* the next write or savepoint begins a transaction again */
        return PAWL_OK;
    }
    if ((size_t)level >= world->savepoint_count) {
        return PAWL_OK;
    }
    world->savepoint_count = (size_t)level + 1;
    return sql_world_undo(world, world->savepoints[level]);
}

pawl_status sql_world_close(SqlWorld *world) {
    sql_world_end_transaction(world);
    pawl_db *db = world->db;
    world->db = NULL;
    return pawl_db_close(db);
}
