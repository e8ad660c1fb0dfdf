/* What the server and the client both ask of their process. */
#ifndef ARENA_PROCESS_H
#define ARENA_PROCESS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { NS_PER_SECOND = 1000000000 };

/* Set by SIGINT or SIGTERM, after catch_stop_signals. */
extern atomic_bool stop_requested;
void catch_stop_signals(void);

/* Raises the limit on open descriptors, which is usually 1,024. */
void allow_many_sockets(void);

int64_t now_ns(void);

/* Parses the value of the option `name`, and prints what is wrong with it. */
bool parse_number(const char *name, const char *text, uint64_t least, uint64_t most,
                  uint64_t *number);

#endif
