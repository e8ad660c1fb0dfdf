#include "attach.h"

#include "api.h"
#include "module.h"

#include <string.h>

enum { MAX_PREFIX_BYTES = 32 };

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"

static void free_world(void *user) {
    SqlWorld *world = user;
    (void)sql_world_close(world);
    sql_catalog_release(&world->catalog);
    sqlite3_free(world);
}

/* Runs `query` and frees it. `answer` gets the first value of the result, or "". */
static pawl_status ask(sqlite3 *connection, char *query, char answer[SQL_NAME_SIZE]) {
    if (query == NULL) {
        return SQL_FAIL_MEMORY();
    }
    sqlite3_stmt *statement = NULL;
    int code = sqlite3_prepare_v2(connection, query, -1, &statement, NULL);
    code = code == SQLITE_OK ? sqlite3_step(statement) : code;
    sqlite3_snprintf(SQL_NAME_SIZE, answer, "%s",
                     code == SQLITE_ROW ? (const char *)sqlite3_column_text(statement, 0) : "");
    const pawl_status status = code == SQLITE_ROW || code == SQLITE_DONE
                                   ? PAWL_OK
                                   : pawl_fail(PAWL_ABORTED, "%s", sqlite3_errmsg(connection));
    sqlite3_finalize(statement);
    sqlite3_free(query);
    return status;
}

static pawl_status check_request(sqlite3 *connection, const char *prefix) {
    const size_t length = strlen(prefix);
    if (length > MAX_PREFIX_BYTES || strspn(prefix, LETTERS "0123456789") < length ||
        (length > 0 && strspn(prefix, LETTERS) == 0)) {
        return pawl_fail(PAWL_INVALID,
                         "a prefix has up to %d letters, digits and '_', and no digit "
                         "first",
                         MAX_PREFIX_BYTES);
    }
    if (!sqlite3_get_autocommit(connection)) {
        return pawl_fail(PAWL_MISUSE, "a world cannot be attached inside a transaction");
    }
    /* In UTF-16, SQLite would order text otherwise than an index does. */
    char encoding[SQL_NAME_SIZE];
    PAWL_TRY(ask(connection, sqlite3_mprintf("PRAGMA encoding"), encoding));
    return strcmp(encoding, "UTF-8") == 0
               ? PAWL_OK
               : pawl_fail(PAWL_INVALID, "Pawl's tables need a UTF-8 database, not %s", encoding);
}

static pawl_status drop_tables(const SqlWorld *world, const char *module) {
    for (;;) {
        char name[SQL_NAME_SIZE];
        PAWL_TRY(ask(world->connection,
                     sqlite3_mprintf("SELECT name FROM %s.sqlite_master WHERE type = 'table' AND "
                                     "rootpage = 0 AND instr(lower(sql), lower(' USING %s('))",
                                     world->schema, module),
                     name));
        if (name[0] == '\0') {
            return PAWL_OK;
        }
        PAWL_TRY(sql_execute(world->connection, "DROP TABLE %s.\"%w\"", world->schema, name));
    }
}

static pawl_status create_tables(const SqlWorld *world, const char *module) {
    for (size_t i = 0; i < world->catalog.table_count; i++) {
        const pawl_status status =
            sql_execute(world->connection, "CREATE VIRTUAL TABLE %s.\"%w\" USING %s(%d)",
                        world->schema, world->catalog.tables[i].name, module, (int)i);
        if (status != PAWL_OK) {
            (void)drop_tables(world, module);
            return status;
        }
    }
    return PAWL_OK;
}

static pawl_status open_world(SqlWorld *world, const char *path, const char *prefix,
                              const pawl_options *options) {
    /* A database in a file must not be left with tables that only this connection can read. */
    const char *file = sqlite3_db_filename(world->connection, "main");
    world->schema = file != NULL && file[0] != '\0' ? "temp" : "main";
    world->is_writable = !options->read_only;
    PAWL_TRY(pawl_db_open(path, options, &world->db));
    return sql_catalog_read(&world->catalog, world->db, prefix,
                            (size_t)sqlite3_limit(world->connection, SQLITE_LIMIT_COLUMN, -1));
}

pawl_status sql_attach(sqlite3 *connection, const char *path, const char *prefix,
                       const pawl_options *options, SqlWorld **attached) {
    PAWL_TRY(check_request(connection, prefix));
    char module[SQL_NAME_SIZE];
    sqlite3_snprintf(sizeof module, module, "pawl%s%s", prefix[0] != '\0' ? "_" : "", prefix);
    SqlWorld *world = sql_allocate(1, sizeof *world);
    if (world == NULL) {
        return SQL_FAIL_MEMORY();
    }
    world->connection = connection;
    pawl_status status = open_world(world, path, prefix, options);
    status = status != PAWL_OK ? status : drop_tables(world, module);
    if (status != PAWL_OK) {
        free_world(world);
        return status;
    }
    /* Registering the module frees the world that was attached before. If it fails, it frees the
     * new one. */
    *attached = NULL;
    if (sqlite3_create_module_v2(connection, module, &sql_module, world, free_world) != SQLITE_OK) {
        return SQL_FAIL_MEMORY();
    }
    PAWL_TRY(create_tables(world, module));
    /* By default SQLite takes an unknown name in double quotes for text, which sums to 0.0. */
    (void)sqlite3_db_config(connection, SQLITE_DBCONFIG_DQS_DML, 0, (int *)NULL);
    *attached = world;
    return PAWL_OK;
}
