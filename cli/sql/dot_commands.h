/* The shell's commands that are not SQL: .tables, .schema and the like. */
#ifndef CLI_SQL_DOT_COMMANDS_H
#define CLI_SQL_DOT_COMMANDS_H

#include "session.h"

/* `line` starts with the dot. */
Outcome dot_command_run(SqlSession *session, const char *line);

/* Returns a command's name with its dot, or null past the last one. */
const char *dot_command_name(size_t number);

#endif
