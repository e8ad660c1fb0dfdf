/* The shell's keys and signals. libedit's own handlers pass a signal on to the whole process group,
 * where it could end a game that the same script started. */
#ifndef CLI_SQL_TERMINAL_H
#define CLI_SQL_TERMINAL_H

#include <histedit.h>

/* Installs the handlers. Ctrl-C then sets sql_is_cancelled, and a signal that ends or suspends the
 * program first restores the terminal's present mode. */
void terminal_catch_signals(void);

/* Reads a key, as libedit's EL_GETCFN. It fails after Ctrl-C, and redraws the line after a resize
 * or a resume. */
int terminal_read_key(EditLine *editor, wchar_t *key);

#endif
