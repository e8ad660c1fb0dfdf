/* Waiting and waking. None of it touches the disk, so it is not in the table. */
#ifndef PAWL_OS_THREAD_H
#define PAWL_OS_THREAD_H

#include "os/os.h"

#include <stdatomic.h>

#define NO_DEADLINE INT64_MAX

/* Spins briefly before it sleeps, because Pawl's locks are held for less than a wake-up takes. */
void mutex_init(pthread_mutex_t *mutex);

void condition_init(pthread_cond_t *condition);

/* Waits for a signal, or until the table's monotonic clock passes `deadline_ns`. */
void condition_wait_until(const os_table *os, pthread_cond_t *condition, pthread_mutex_t *mutex,
                          int64_t deadline_ns);

/* A thread that works, and waits on its owner's condition, until `is_stopping`. */
typedef struct background {
    pthread_t thread;
    bool is_running;
    bool is_stopping; /* under the owner's mutex */
} background;

/* Starts none where the table has no threads. */
pawl_status background_start(background *started, const os_table *os, const char *name,
                             void *(*body)(void *), void *argument);
/* Waits for its end, if it runs. */
void background_stop(background *stopped, pthread_mutex_t *mutex, pthread_cond_t *work);

static inline uintptr_t thread_identity(void) {
    return (uintptr_t)__builtin_thread_pointer();
}

void thread_yield(void);

/* A memory barrier in every thread of the process, so that a rare writer can pay for the ordering
 * that frequent readers need. Returns false where the kernel has none. */
bool process_barrier_prepare(void);
void process_barrier(void);

/* A descriptor that poll() finds readable after each raise. */
int event_open(os_file *event);
void event_raise(os_file event);
void event_close(os_file event);

#endif
