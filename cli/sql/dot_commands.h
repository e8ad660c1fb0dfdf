/* The commands that are no SQL: .tables, .schema and the like. */
#ifndef CLI_SQL_DOT_COMMANDS_H
#define CLI_SQL_DOT_COMMANDS_H

#include "session.h"

/* `line` starts with the dot. */
Outcome dot_command_run(SqlSession *session, const char *line);

/* With its dot; null past the last. */
const char *dot_command_name(size_t number);

#endif
