/* SQLite as a baseline. Every function fails the run on an error. */
#ifndef PAWL_BENCH_PEER_SQLITE_H
#define PAWL_BENCH_PEER_SQLITE_H

#include "harness.h"

#include <sqlite3.h>

static inline void check_sqlite(int code) {
    if (code != SQLITE_OK) {
        fail("SQLite: %s", sqlite3_errstr(code));
    }
}

/* Creates a database in WAL mode, with a cache that holds the data. It does not sync until
 * sqlite_make_durable. */
sqlite3 *sqlite_create(const char *path, const char *schema);

/* Makes each later commit wait until it is on disk. */
void sqlite_make_durable(sqlite3 *db);

/* Finalizes the database's statements, and closes it. */
void sqlite_close(sqlite3 *db);

void sqlite_execute(sqlite3 *db, const char *sql);
sqlite3_stmt *sqlite_prepare(sqlite3 *db, const char *sql);

/* Steps to the next row. After the last it resets the statement, and returns false. */
bool sqlite_next(sqlite3_stmt *statement);

/* Runs a statement to its end. */
void sqlite_run(sqlite3_stmt *statement);

/* Runs `insert` for `count` rows in one transaction. `bind` sets the parameters of each. */
typedef void sqlite_binder(sqlite3_stmt *insert, uint32_t index, const void *user);
void sqlite_load(sqlite3 *db, const char *insert, uint32_t count, sqlite_binder *bind,
                 const void *user);

/* Steps until the log is in its steady state. */
void sqlite_age(sqlite3 *db, step_function *step, void *state);

#endif
