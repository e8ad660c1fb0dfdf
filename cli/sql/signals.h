/* The shell's signals. libedit's own handlers pass a signal on to the whole process group, where
 * it could end a game that the same script started. */
#ifndef CLI_SQL_SIGNALS_H
#define CLI_SQL_SIGNALS_H

#include <stdbool.h>

/* From now on, a signal that ends or suspends the program first puts the terminal back as it is. */
void guard_terminal(void);

/* Ctrl-C sets sql_is_cancelled. It should end a wait for keys, but fail no other system call. */
void catch_interrupts(bool ends_waits);

#endif
