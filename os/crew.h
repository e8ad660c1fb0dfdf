/* A crew: threads that share some numbered tasks, and end when those are done. The thread that
 * starts it is member 0. Where no thread can start, that one does all the work. */
#ifndef PAWL_OS_CREW_H
#define PAWL_OS_CREW_H

#include "os/base/memory.h"
#include "os/thread.h"

enum { MAX_CREW = 32 };

typedef pawl_status crew_task(void *user, size_t task, uint32_t member);

typedef struct crew_member {
    struct crew *crew;
    pthread_t thread;
} crew_member;

typedef struct crew {
    crew_task *work;
    void *user;
    size_t task_count;
    _Atomic size_t next_task;
    uint32_t size;
    crew_member members[MAX_CREW];

    os_mutex mutex; /* guards the next two */
    size_t failed_task;
    saved_error failure;
} crew;

/* How many members are worth having: one for each processor that the thread may use. */
uint32_t crew_best_size(void);

/* Starts up to `size` - 1 threads, which begin with the tasks at once. */
void crew_start(crew *started, const os_table *os, uint32_t size, size_t task_count,
                crew_task *work, void *user);

/* Joins in the work, unless `status` is a failure, and ends the threads. No task starts after one
 * has failed. Returns `status`, or else the failure of the lowest task. */
pawl_status crew_finish(crew *finished, pawl_status status);

/* Does what sort_entries does, on all processors if there are many entries. */
pawl_status crew_sort(const os_table *os, uint64_t *entries, size_t count, uint32_t key_words);

#endif
