/* pawl sql: its options, and where its statements come from. */
#include "script.h"
#include "shell.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { FLAG_FORMAT, FLAG_WRITE, FLAG_RAW };

static Outcome run_query(SqlSession *session, const char *query) {
    if (query[0] == '\0') {
        return OUTCOME_DONE;
    }
    FILE *file = fmemopen((void *)query, strlen(query), "r");
    if (file == NULL) {
        return report_failure("cannot read the query: %s", strerror(errno));
    }
    session->is_fresh = true;
    const Outcome outcome = sql_script_run_file(session, file, false);
    fclose(file);
    return outcome;
}

static Outcome run_input(SqlSession *session, const char *query) {
    if (query != NULL && strcmp(query, "-") != 0) {
        return run_query(session, query);
    }
    return isatty(STDIN_FILENO) ? sql_shell_run(session)
                                : sql_script_run_file(session, stdin, true);
}

static Outcome run_sql(const Arguments *arguments) {
    const char *format = arguments->flags[FLAG_FORMAT];
    SqlSession session = {.path = arguments->operands[0],
                          .writes = arguments->flags[FLAG_WRITE] != NULL,
                          .style.is_raw = arguments->flags[FLAG_RAW] != NULL};
    if (format != NULL && !result_format_parse(format, &session.style.format)) {
        return report_usage("--format takes table, csv or json, not \"%s\"", format);
    }
    Outcome outcome = sql_session_open(&session);
    outcome = outcome == OUTCOME_DONE ? run_input(&session, arguments->operands[1]) : outcome;
    return sql_session_close(&session) == OUTCOME_DONE ? outcome : OUTCOME_FAILED;
}

const Command sql_command = {
    .name = "sql",
    .operands = "DIR [QUERY]",
    .summary = "Query a world with SQL, also while its game runs",
    .details = "Each archetype is a table with id and a column <component>_<field> per field.\n"
               "Each component is a table with id, archetype and its fields. The SQL is that of\n"
               "SQLite; .tables and .schema show the names.\n"
               "\n"
               "Without QUERY it reads standard input up to the first failure, or on a terminal\n"
               "opens a shell. Each statement sees the latest durable state, unless it is inside\n"
               "BEGIN. Reading never holds up a game.",
    .example = "pawl sql world 'SELECT id, gold FROM Wallet ORDER BY gold DESC LIMIT 5'",
    .flags = {[FLAG_FORMAT] = {"format", "table|csv|json", "how rows are printed (default: table)"},
              [FLAG_WRITE] = {"write", NULL, "allow changes, to a world that no game has open"},
              [FLAG_RAW] = {"raw", NULL, "in CSV, put no apostrophe before text like a formula"}},
    .run = run_sql};
