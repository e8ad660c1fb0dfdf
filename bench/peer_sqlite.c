#include "peer_sqlite.h"

enum { PAGE_BYTES = 4096 };

/* SQLite gets an exclusive lock, as Pawl has. That saves system calls in each transaction. */
static const char settings[] = "PRAGMA page_size = 4096;"
                               "PRAGMA locking_mode = EXCLUSIVE;"
                               "PRAGMA journal_mode = WAL;"
                               "PRAGMA synchronous = OFF;"
                               "PRAGMA temp_store = MEMORY;"
                               "PRAGMA cache_size = -524288;"; /* in KiB */

static _Noreturn void fail_in(sqlite3 *db) {
    fail("SQLite: %s", sqlite3_errmsg(db));
}

sqlite3 *sqlite_create(const char *path, const char *schema) {
    sqlite3 *db = NULL;
    check_sqlite(sqlite3_open_v2(
        path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL));
    sqlite_execute(db, settings);
    check_sqlite(sqlite3_wal_autocheckpoint(db, CHECKPOINT_BYTES / PAGE_BYTES));
    sqlite_execute(db, schema);
    return db;
}

void sqlite_make_durable(sqlite3 *db) {
    sqlite_execute(db, "PRAGMA synchronous = FULL");
}

void sqlite_close(sqlite3 *db) {
    for (sqlite3_stmt *statement; (statement = sqlite3_next_stmt(db, NULL)) != NULL;) {
        check_sqlite(sqlite3_finalize(statement));
    }
    check_sqlite(sqlite3_close(db));
}

void sqlite_execute(sqlite3 *db, const char *sql) {
    if (sqlite3_exec(db, sql, NULL, NULL, NULL) != SQLITE_OK) {
        fail_in(db);
    }
}

sqlite3_stmt *sqlite_prepare(sqlite3 *db, const char *sql) {
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v3(db, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL) != SQLITE_OK) {
        fail_in(db);
    }
    return statement;
}

bool sqlite_next(sqlite3_stmt *statement) {
    const int code = sqlite3_step(statement);
    if (code == SQLITE_ROW) {
        return true;
    }
    if (code != SQLITE_DONE || sqlite3_reset(statement) != SQLITE_OK) {
        fail_in(sqlite3_db_handle(statement));
    }
    return false;
}

void sqlite_run(sqlite3_stmt *statement) {
    while (sqlite_next(statement)) {
    }
}

void sqlite_load(sqlite3 *db, const char *insert, uint32_t count, sqlite_binder *bind,
                 const void *user) {
    sqlite3_stmt *statement = sqlite_prepare(db, insert);
    sqlite_execute(db, "BEGIN");
    for (uint32_t i = 0; i < count; i++) {
        bind(statement, i, user);
        sqlite_run(statement);
    }
    sqlite_execute(db, "COMMIT");
}

static uint64_t logged_bytes(sqlite3 *db) {
    int pages = 0;
    int unused = 0;
    check_sqlite(sqlite3_db_status(db, SQLITE_DBSTATUS_CACHE_WRITE, &pages, &unused, false));
    return (uint64_t)pages * PAGE_BYTES;
}

void sqlite_age(sqlite3 *db, step_function *step, void *state) {
    while (logged_bytes(db) < AGED_LOG_BYTES) {
        step(state);
    }
}
