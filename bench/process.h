/* Child processes, resident memory, bytes written and the page cache. */
#ifndef PAWL_BENCH_PROCESS_H
#define PAWL_BENCH_PROCESS_H

#include "support.h"

/* Runs `body` in a new process, which is then killed with SIGKILL, whatever it has left open. The
 * caller must have no other thread. */
void run_and_kill(void (*body)(void *user), void *user);

/* Zeroed memory that later children share, and that is not counted as anonymous. */
void *shared_allocate(size_t bytes);
void shared_free(void *memory, size_t bytes);

uint64_t anonymous_resident_bytes(void);

/* The bytes that all threads of this process have sent to storage, as the kernel counts them. */
uint64_t storage_written_bytes(void);

/* Opens a file of a world for reading. */
int open_world_file(const char *folder, const char *name);

#define STORE_FILE "data.mdb"
#define LOG_FILE "pawl.log"

/* Takes the store and the log of a world that is not open out of the page cache. */
void evict_world_files(const char *folder);

#endif
