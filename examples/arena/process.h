/* What the server and the client both ask of their process. */
#ifndef ARENA_PROCESS_H
#define ARENA_PROCESS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { NS_PER_SECOND = 1000000000 };

/* By SIGINT or SIGTERM, once they are caught. */
extern atomic_bool stop_requested;
void catch_stop_signals(void);

/* The usual soft limit is 1,024 descriptors. */
void allow_many_sockets(void);

int64_t now_ns(void);

/* The value of the option `name`. Prints what is wrong itself. */
bool parse_number(const char *name, const char *text, uint64_t least, uint64_t most,
                  uint64_t *number);

#endif
