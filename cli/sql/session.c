#include "session.h"

#include "cli/figures.h"
#include "tables/attach.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

enum { STEPS_BETWEEN_LOOKS = 500 };

volatile sig_atomic_t sql_is_cancelled;

static pawl_status on_loading(void *user, const pawl_progress *progress) {
    (void)user;
    progress_show(progress->stage, progress->done, progress->total);
    return sql_is_cancelled ? pawl_fail(PAWL_ABORTED, "interrupted") : PAWL_OK;
}

static int on_steps(void *user) {
    progress_show("running; rows so far:", ((const SqlSession *)user)->rows, 0);
    return sql_is_cancelled;
}

/* Forbids DROP TABLE on a world's table. That would only hide the table, but would look as if it
 * had deleted the data. */
static int authorize(void *user, int action, const char *table, const char *module,
                     const char *schema, const char *trigger) {
    (void)user, (void)table, (void)schema, (void)trigger;
    return action == SQLITE_DROP_VTABLE && sqlite3_stricmp(module, "pawl") == 0 ? SQLITE_DENY
                                                                                : SQLITE_OK;
}

static Outcome attach(SqlSession *session) {
    const pawl_options options = {.read_only = !session->writes, .on_progress = on_loading};
    sqlite3_set_authorizer(session->connection, NULL, NULL);
    sqlite3_progress_handler(session->connection, 0, NULL, NULL);
    const pawl_status status =
        sql_attach(session->connection, session->path, "", &options, &session->world);
    sqlite3_progress_handler(session->connection, STEPS_BETWEEN_LOOKS, on_steps, session);
    sqlite3_set_authorizer(session->connection, authorize, NULL);
    progress_end();
    session->is_over |= session->world == NULL;
    if (status == PAWL_LOCKED && session->writes) {
        return report_failure("%s; without --write it can be read all the same", pawl_last_error());
    }
    return status == PAWL_OK ? OUTCOME_DONE : report_last_error();
}

Outcome sql_session_open(SqlSession *session) {
    int code = sqlite3_auto_extension((void (*)(void))sql_bind_api);
    code = code == SQLITE_OK ? sqlite3_open(":memory:", &session->connection) : code;
    if (code != SQLITE_OK) {
        return report_failure("cannot start SQLite: %s", sqlite3_errstr(code));
    }
    /* Double quotes always mean a name: here for definitions, and in sql_attach for queries. */
    (void)sqlite3_db_config(session->connection, SQLITE_DBCONFIG_DQS_DDL, 0, (int *)NULL);
    return attach(session);
}

Outcome sql_session_close(SqlSession *session) {
    Outcome outcome = OUTCOME_DONE;
    if (session->world != NULL) {
        if (session->world->has_changes) {
            outcome = report_failure("the open transaction was rolled back: it had no COMMIT");
        }
        outcome = sql_world_close(session->world) == PAWL_OK ? outcome : report_last_error();
    }
    sqlite3_close(session->connection);
    sqlite3_reset_auto_extension();
    return outcome;
}

static pawl_status refresh_if_idle(SqlSession *session) {
    const bool stays = session->is_fresh || !sqlite3_get_autocommit(session->connection);
    session->is_fresh = false;
    return stays ? PAWL_OK : sql_world_refresh(session->world);
}

/* Handles the status of refresh_if_idle: after a change of schema, it attaches the world again. */
static Outcome finish_refresh(SqlSession *session, pawl_status status) {
    progress_end();
    if (status == PAWL_SCHEMA_MISMATCH) {
        return attach(session);
    }
    return status == PAWL_OK ? OUTCOME_DONE : report_last_error();
}

Outcome sql_session_refresh(SqlSession *session) {
    return finish_refresh(session, refresh_if_idle(session));
}

static Outcome report_sql_error(const SqlSession *session, bool was_in_transaction) {
    const int code = sqlite3_errcode(session->connection);
    const char *message = sqlite3_errmsg(session->connection);
    const char *advice = strncmp(message, "no such table", strlen("no such table")) == 0
                             ? "; .tables lists them"
                             : "";
    if (was_in_transaction && sqlite3_get_autocommit(session->connection)) {
        advice = "; the transaction was rolled back";
    }
    char location[32] = "";
    if (session->line > 0) {
        snprintf(location, sizeof location, "line %" PRIu64 ": ", session->line);
    }
    return report_failure("%s%s%s", location,
                          code == SQLITE_AUTH ? "SQL cannot change a world's schema" : message,
                          advice);
}

/* Compiles the next statement. The world is refreshed only if there is one, and not just a comment.
 * If the schema has changed, the statement is compiled again, even if it failed the first time. */
static Outcome prepare(SqlSession *session, const char **text, sqlite3_stmt **statement) {
    const char *start = *text;
    int code = sqlite3_prepare_v2(session->connection, start, -1, statement, text);
    if (code == SQLITE_OK && *statement == NULL) {
        return OUTCOME_DONE;
    }
    const pawl_status status = refresh_if_idle(session);
    if (status != PAWL_OK) {
        sqlite3_finalize(*statement);
        *statement = NULL;
        if (finish_refresh(session, status) != OUTCOME_DONE) {
            return OUTCOME_FAILED;
        }
        code = sqlite3_prepare_v2(session->connection, start, -1, statement, text);
    }
    return code == SQLITE_OK ? OUTCOME_DONE : report_sql_error(session, false);
}

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static Outcome execute(SqlSession *session, sqlite3_stmt *statement, double begun_ns) {
    const bool was_in_transaction = !sqlite3_get_autocommit(session->connection);
    const sqlite3_int64 changes_before = sqlite3_total_changes64(session->connection);
    const double prepared_ns = now_ns();
    session->rows = 0;
    const int code = print_results(statement, session->style, &session->rows);
    progress_end();
    if (code == SQLITE_ROW || fflush(stdout) != 0 || ferror(stdout) != 0) {
        return report_failure("cannot write to standard output: %s", strerror(errno));
    }
    if (code != SQLITE_DONE) {
        return report_sql_error(session, was_in_transaction);
    }
    const sqlite3_int64 changes = sqlite3_total_changes64(session->connection) - changes_before;
    if (session->is_interactive && changes > 0) {
        fprintf(stderr, "%s changed\n", counted((uint64_t)changes, "row", "rows").text);
    }
    if (session->shows_time) {
        fprintf(stderr, "%s in %s, after %s to prepare and refresh\n",
                counted(session->rows, "row", "rows").text,
                time_figure(now_ns() - prepared_ns).text, time_figure(prepared_ns - begun_ns).text);
    }
    return OUTCOME_DONE;
}

Outcome sql_session_run(SqlSession *session, const char *text) {
    Outcome outcome = OUTCOME_DONE;
    while (outcome == OUTCOME_DONE && *text != '\0') {
        if (sql_is_cancelled && text[strspn(text, " \t\r\n")] != '\0') {
            return report_failure("interrupted");
        }
        const double begun_ns = now_ns();
        sqlite3_stmt *statement = NULL;
        outcome = prepare(session, &text, &statement);
        if (statement != NULL) {
            outcome = execute(session, statement, begun_ns);
            sqlite3_finalize(statement);
        }
    }
    return outcome;
}
