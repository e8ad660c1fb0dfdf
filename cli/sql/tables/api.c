#include "api.h"

#include "attach.h"

#include <stdio.h>
#include <string.h>

SQLITE_EXTENSION_INIT1

/* The first version of SQLite that has sqlite3_vtab_in. */
enum { OLDEST_SQLITE = 3038000 };
_Static_assert(SQLITE_VERSION_NUMBER >= OLDEST_SQLITE, "Pawl's tables need SQLite 3.38 or later");

int sql_bind_api(sqlite3 *connection, char **error, const sqlite3_api_routines *api) {
    (void)connection;
    SQLITE_EXTENSION_INIT2(api)
    if (sqlite3_libversion_number() < OLDEST_SQLITE) {
        *error = sqlite3_mprintf("Pawl's tables need SQLite 3.38 or later, and this is %s",
                                 sqlite3_libversion());
        return SQLITE_ERROR;
    }
    return SQLITE_OK;
}

void *sql_allocate(size_t count, size_t size) {
    const size_t bytes = count > 0 ? count * size : 1;
    void *memory = sqlite3_malloc64(bytes);
    return memory != NULL ? memset(memory, 0, bytes) : NULL;
}

pawl_status sql_reserve(void **items, size_t *capacity, size_t count, size_t item_size) {
    if (count <= *capacity) {
        return PAWL_OK;
    }
    const size_t room = count + count / 2 + 8;
    void *grown = sqlite3_realloc64(*items, room * item_size);
    if (grown == NULL) {
        return SQL_FAIL_MEMORY();
    }
    *items = grown;
    *capacity = room;
    return PAWL_OK;
}

int sql_compare_entities(const void *left, const void *right) {
    const uint64_t first = ((const pawl_entity *)left)->id;
    const uint64_t second = ((const pawl_entity *)right)->id;
    return first < second ? -1 : first > second;
}

static pawl_status status_of(sqlite3 *connection, int code) {
    return code == SQLITE_OK ? PAWL_OK : pawl_fail(PAWL_ABORTED, "%s", sqlite3_errmsg(connection));
}

static bool is_query_only(sqlite3 *connection) {
    sqlite3_stmt *statement = NULL;
    const bool is_on =
        sqlite3_prepare_v2(connection, "PRAGMA query_only", -1, &statement, NULL) == SQLITE_OK &&
        sqlite3_step(statement) == SQLITE_ROW && sqlite3_column_int(statement, 0) != 0;
    sqlite3_finalize(statement);
    return is_on;
}

/* This pragma takes effect when it is compiled. Running it too would abort the host's statement
 * that is under way. */
static pawl_status set_query_only(sqlite3 *connection, bool is_on) {
    sqlite3_stmt *statement = NULL;
    const char *pragma = is_on ? "PRAGMA query_only = 1" : "PRAGMA query_only = 0";
    const pawl_status status =
        status_of(connection, sqlite3_prepare_v2(connection, pragma, -1, &statement, NULL));
    sqlite3_finalize(statement);
    return status;
}

static pawl_status execute(sqlite3 *connection, const char *text) {
    const int code = sqlite3_exec(connection, text, NULL, NULL, NULL);
    pawl_status status = status_of(connection, code);
    if (code == SQLITE_READONLY && is_query_only(connection)) {
        PAWL_TRY(set_query_only(connection, false));
        status = status_of(connection, sqlite3_exec(connection, text, NULL, NULL, NULL));
        PAWL_TRY(set_query_only(connection, true));
    }
    return status;
}

pawl_status sql_execute(sqlite3 *connection, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    if (text == NULL) {
        return SQL_FAIL_MEMORY();
    }
    const pawl_status status = execute(connection, text);
    sqlite3_free(text);
    return status;
}

int sql_result_code(sqlite3_vtab *table, pawl_status status) {
    if (status == PAWL_OK) {
        return SQLITE_OK;
    }
    sqlite3_free(table->zErrMsg);
    table->zErrMsg = sqlite3_mprintf("%s", pawl_last_error());
    switch (status) {
    case PAWL_NO_MEMORY:
        return SQLITE_NOMEM;
    case PAWL_DENIED:
        return SQLITE_READONLY;
    case PAWL_DUPLICATE:
        return SQLITE_CONSTRAINT;
    default:
        return SQLITE_ERROR;
    }
}
