/* A connection to SQLite with one world in it, and the running of statements there. */
#ifndef CLI_SQL_SESSION_H
#define CLI_SQL_SESSION_H

#include "cli/command.h"
#include "results.h"
#include "tables/world.h"

#include <signal.h>

typedef struct {
    const char *path;
    bool writes;
    ResultStyle style;
    bool is_interactive;
    bool shows_time;
    bool is_over;  /* it takes no more input */
    bool is_fresh; /* just opened, so the next statement needs no refresh */
    uint64_t line; /* of standard input, for messages; 0 if there is none */

    sqlite3 *connection;
    SqlWorld *world;
    uint64_t rows; /* of the running statement */
} SqlSession;

/* A signal handler sets it, to cancel the running statement. */
extern volatile sig_atomic_t sql_is_cancelled;

/* Every call reports its own failures. Close a session even if it failed to open. */
Outcome sql_session_open(SqlSession *session);
/* Closes the session, and fails if that drops changes that were never committed. */
Outcome sql_session_close(SqlSession *session);

/* Moves on to the world's latest state and schema, unless a transaction is open. */
Outcome sql_session_refresh(SqlSession *session);

/* Runs statements and prints their results, up to the first that fails. */
Outcome sql_session_run(SqlSession *session, const char *text);

#endif
