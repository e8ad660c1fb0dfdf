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

pawl_status sql_execute(sqlite3 *connection, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    if (text == NULL) {
        return SQL_FAIL_MEMORY();
    }
    const int code = sqlite3_exec(connection, text, NULL, NULL, NULL);
    sqlite3_free(text);
    return code == SQLITE_OK ? PAWL_OK : pawl_fail(PAWL_ABORTED, "%s", sqlite3_errmsg(connection));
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
