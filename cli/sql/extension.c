/* The loadable extension: pawl_attach(DIR [, PREFIX]), for the sqlite3 shell and other hosts. */
#include "tables/api.h"
#include "tables/attach.h"

static void attach(sqlite3_context *context, int count, sqlite3_value **arguments) {
    const char *path = (const char *)sqlite3_value_text(arguments[0]);
    const char *prefix = count > 1 ? (const char *)sqlite3_value_text(arguments[1]) : "";
    if (path == NULL || prefix == NULL) {
        sqlite3_result_error(context, "pawl_attach takes a folder, and perhaps a prefix", -1);
        return;
    }
    SqlWorld *world = NULL;
    if (sql_attach(sqlite3_context_db_handle(context), path, prefix,
                   &(pawl_options){.read_only = true}, &world) != PAWL_OK) {
        sqlite3_result_error(context, pawl_last_error(), -1);
        return;
    }
    world->refreshes_itself = true;
    sqlite3_result_int64(context, (sqlite3_int64)world->catalog.table_count);
}

/* The entry point. SQLite derives its name from the name of the library's file. */
__attribute__((visibility("default"))) int
sqlite3_pawlsqlite_init(sqlite3 *connection, char **error, const sqlite3_api_routines *api) {
    int code = sql_bind_api(connection, error, api);
    /* SQLITE_DIRECTONLY keeps a view or trigger in someone else's file from opening folders. */
    for (int count = 1; code == SQLITE_OK && count <= 2; count++) {
        code = sqlite3_create_function(connection, "pawl_attach", count,
                                       SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL, attach, NULL, NULL);
    }
    return code;
}
