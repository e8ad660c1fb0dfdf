/* Gathers lines of input into whole statements and dot commands, and runs them. */
#ifndef CLI_SQL_SCRIPT_H
#define CLI_SQL_SCRIPT_H

#include "session.h"

#include <stdio.h>

/* Zeroed, it is empty. */
typedef struct {
    char *text;
    size_t length;
} SqlScript;

/* Returns whether the script is now ready to run. Blank lines and comments start none. */
bool sql_script_add_line(SqlScript *script, const char *line);

/* Both leave it empty. */
Outcome sql_script_run(SqlScript *script, SqlSession *session);
void sql_script_clear(SqlScript *script);

/* Runs a whole file, up to its first failure. */
Outcome sql_script_run_file(SqlSession *session, FILE *file, bool numbers_lines);

#endif
