/* A full-screen terminal, by ANSI escapes. */
#ifndef ARENA_TERMINAL_H
#define ARENA_TERMINAL_H

#include <stdbool.h>

/* False unless standard input and output are terminals. */
bool terminal_enter(void);
void terminal_leave(void);

void terminal_size(int *columns, int *rows);

/* Prints what the server may have chosen: whatever is not a visible character becomes '?'. */
void terminal_print_harmless(const char *text);

#endif
