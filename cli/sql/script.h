/* Gathers lines of input into whole statements and dot commands, and runs them. */
#ifndef CLI_SQL_SCRIPT_H
#define CLI_SQL_SCRIPT_H

#include "session.h"

#include <stdio.h>

/* Input that has been gathered and not yet run. A zeroed script is empty. */
typedef struct {
    char *text;
    size_t length;
} SqlScript;

/* Adds a line, and returns whether the script is now ready to run. Blank lines and comments before
 * a statement are dropped. */
bool sql_script_add_line(SqlScript *script, const char *line);

/* Both of these leave the script empty. */
Outcome sql_script_run(SqlScript *script, SqlSession *session);
void sql_script_clear(SqlScript *script);

/* Runs a whole file, up to its first failure. */
Outcome sql_script_run_file(SqlSession *session, FILE *file, bool numbers_lines);

#endif
