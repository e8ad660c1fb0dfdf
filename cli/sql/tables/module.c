#include "module.h"

#include "api.h"
#include "plan.h"
#include "scan.h"
#include "update.h"

#include "declaration.h"
#include <stdlib.h>

static int connect_table(sqlite3 *connection, void *user, int count, const char *const *arguments,
                         sqlite3_vtab **connected, char **error) {
    SqlWorld *world = user;
    char *end = NULL;
    const size_t number = count == 4 ? strtoul(arguments[3], &end, 10) : SIZE_MAX;
    if (number >= world->catalog.table_count || *end != '\0') {
        *error = sqlite3_mprintf("Pawl's tables are created by pawl_attach");
        return SQLITE_ERROR;
    }
    const SqlTable *table = &world->catalog.tables[number];
    char *declaration = sql_table_declaration(table);
    const int code =
        declaration != NULL ? sqlite3_declare_vtab(connection, declaration) : SQLITE_NOMEM;
    sqlite3_free(declaration);
    if (code != SQLITE_OK) {
        *error = sqlite3_mprintf("table %s: %s", table->name, sqlite3_errmsg(connection));
        return code;
    }
    /* Views and triggers may use the table even where the schema is not trusted. It reaches only
     * the world that the connection's owner has attached. */
    (void)sqlite3_vtab_config(connection, SQLITE_VTAB_INNOCUOUS);
    SqlVirtualTable *virtual = sqlite3_malloc64(sizeof *virtual);
    if (virtual == NULL) {
        return SQLITE_NOMEM;
    }
    *virtual = (SqlVirtualTable){.world = world, .table = table};
    *connected = &virtual->base;
    return SQLITE_OK;
}

/* xCreate must differ from xConnect, or SQLite would offer the module itself as a table. */
static int create_table(sqlite3 *connection, void *user, int count, const char *const *arguments,
                        sqlite3_vtab **created, char **error) {
    return connect_table(connection, user, count, arguments, created, error);
}

static int disconnect_table(sqlite3_vtab *base) {
    sqlite3_free(((SqlVirtualTable *)base)->plans);
    sqlite3_free(base);
    return SQLITE_OK;
}

static SqlWorld *world_of(sqlite3_vtab *base) {
    return ((SqlVirtualTable *)base)->world;
}

static int begin(sqlite3_vtab *base) {
    return sql_result_code(base, sql_world_begin_writing(world_of(base)));
}

/* SQLite ignores a failure of xCommit, so the commit happens here. */
static int sync_changes(sqlite3_vtab *base) {
    sql_scan_detach_all(world_of(base));
    return sql_result_code(base, sql_world_commit(world_of(base)));
}

static int end_transaction(sqlite3_vtab *base) {
    sql_scan_detach_all(world_of(base));
    sql_world_end_transaction(world_of(base));
    return SQLITE_OK;
}

static int save(sqlite3_vtab *base, int level) {
    return sql_result_code(base, sql_world_save(world_of(base), level));
}

static int release(sqlite3_vtab *base, int level) {
    return sql_result_code(base, sql_world_release(world_of(base), level));
}

static int return_to(sqlite3_vtab *base, int level) {
    sql_scan_detach_all(world_of(base));
    return sql_result_code(base, sql_world_return_to(world_of(base), level));
}

static int refuse_rename(sqlite3_vtab *base, const char *name) {
    (void)name;
    return sql_result_code(base, pawl_fail(PAWL_INVALID, "SQL cannot change a world's schema"));
}

const sqlite3_module sql_module = {
    .iVersion = 2,
    .xCreate = create_table,
    .xConnect = connect_table,
    .xBestIndex = sql_plan_choose,
    .xDisconnect = disconnect_table,
    .xDestroy = disconnect_table,
    .xOpen = sql_scan_open,
    .xClose = sql_scan_close,
    .xFilter = sql_scan_start,
    .xNext = sql_scan_next,
    .xEof = sql_scan_is_over,
    .xColumn = sql_scan_column,
    .xRowid = sql_scan_rowid,
    .xUpdate = sql_update_row,
    .xBegin = begin,
    .xSync = sync_changes,
    .xCommit = end_transaction,
    .xRollback = end_transaction,
    .xRename = refuse_rename,
    .xSavepoint = save,
    .xRelease = release,
    .xRollbackTo = return_to,
};
