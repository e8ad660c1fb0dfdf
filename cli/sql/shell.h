/* The interactive shell. */
#ifndef CLI_SQL_SHELL_H
#define CLI_SQL_SHELL_H

#include "session.h"

/* Reads from the terminal until the user leaves. A statement that fails does not end it. */
Outcome sql_shell_run(SqlSession *session);

#endif
