/* The shell's keys and signals. libedit's own handlers pass a signal on to the whole process group,
 * where it could end a game that the same script started. */
#ifndef CLI_SQL_TERMINAL_H
#define CLI_SQL_TERMINAL_H

#include <histedit.h>

/* From now on Ctrl-C sets sql_is_cancelled, and a signal that ends or suspends the program first
 * puts the terminal back as it is. */
void terminal_catch_signals(void);

/* For EL_GETCFN. Ctrl-C fails it; after a resize or a resume it draws the line again. */
int terminal_read_key(EditLine *editor, wchar_t *key);

#endif
