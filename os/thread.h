/* Mutexes, condition variables, background threads and wake-up descriptors. None of them touches
 * the disk, so they are not in the os_table that tests replace. */
#ifndef PAWL_OS_THREAD_H
#define PAWL_OS_THREAD_H

#include "os/base/invariant.h"
#include "os/base/os.h"

#include <stdatomic.h>

#define NO_DEADLINE INT64_MAX

/* Returns a number that no other running thread has, and that is never 0. */
static inline uintptr_t thread_identity(void) {
    /* The builtin saves a call, but older compilers lack it on x86-64. */
#if defined(__aarch64__) || (defined(__x86_64__) && (__GNUC__ >= 11 || __clang_major__ >= 14))
    return (uintptr_t)__builtin_thread_pointer();
#else
    return (uintptr_t)pthread_self();
#endif
}

/* A mutex that spins briefly before it sleeps, because Pawl holds its locks for less time than a
 * wake-up takes. With assertions it knows which thread holds it. */
typedef struct os_mutex {
    pthread_mutex_t native;
#ifdef PAWL_ASSERTIONS
    _Atomic uintptr_t holder;
#endif
} os_mutex;

#ifdef PAWL_ASSERTIONS
#define MUTEX_IS_MINE(mutex) \
    (atomic_load_explicit(&(mutex)->holder, memory_order_relaxed) == thread_identity())
#define MUTEX_SET_HOLDER(mutex, thread) \
    atomic_store_explicit(&(mutex)->holder, thread, memory_order_relaxed)
#else
#define MUTEX_IS_MINE(mutex) (sizeof(*(mutex)) > 0)
#define MUTEX_SET_HOLDER(mutex, thread) ((void)0)
#endif

/* Asserts that the calling thread holds a mutex, or that it does not. */
#define ASSERT_LOCKED(mutex) ASSERT(MUTEX_IS_MINE(mutex))
#define ASSERT_UNLOCKED(mutex) ASSERT(!MUTEX_IS_MINE(mutex))

void mutex_init(os_mutex *mutex);
void mutex_destroy(os_mutex *mutex);

static inline void mutex_lock(os_mutex *mutex) {
    ASSERT_UNLOCKED(mutex);
    pthread_mutex_lock(&mutex->native);
    MUTEX_SET_HOLDER(mutex, thread_identity());
}

/* Takes the mutex only if it is free, and returns whether it did. */
static inline bool mutex_try_lock(os_mutex *mutex) {
    if (pthread_mutex_trylock(&mutex->native) != 0) {
        return false;
    }
    MUTEX_SET_HOLDER(mutex, thread_identity());
    return true;
}

static inline void mutex_unlock(os_mutex *mutex) {
    ASSERT_LOCKED(mutex);
    MUTEX_SET_HOLDER(mutex, 0);
    pthread_mutex_unlock(&mutex->native);
}

/* Initialises a condition variable whose timed waits use the monotonic clock. */
void condition_init(pthread_cond_t *condition);

/* Waits for a signal. The caller holds `mutex`, which is released meanwhile. May return early. */
void condition_wait(pthread_cond_t *condition, os_mutex *mutex);

/* Waits as condition_wait does, but only until the monotonic clock of `os` passes `deadline_ns`,
 * which may be NO_DEADLINE. */
void condition_wait_until(const os_table *os, pthread_cond_t *condition, os_mutex *mutex,
                          int64_t deadline_ns);

/* A background thread. Its body works, or waits on a condition variable of its owner, until
 * `is_stopping` is set. */
typedef struct background {
    pthread_t thread;
    bool is_running;
    bool is_stopping; /* guarded by the owner's mutex */
} background;

/* Starts the thread. If `os` has no threads it returns PAWL_OK, and `is_running` stays false. */
pawl_status background_start(background *started, const os_table *os, const char *name,
                             void *(*body)(void *), void *argument);
/* Sets `is_stopping`, signals `work`, and joins the thread, if it is running. The caller must not
 * hold `mutex`. */
void background_stop(background *stopped, os_mutex *mutex, pthread_cond_t *work);

void thread_yield(void);

/* Returns a number that differs in a forked child. */
int64_t process_identity(void);

/* Registers the process for process_barrier. Returns false if the kernel does not offer it. */
bool process_barrier_prepare(void);
/* Runs a memory barrier in every thread of the process, so that a rare writer can pay for the
 * ordering that frequent readers need. Returns false if the kernel refuses, which a seccomp filter
 * can make it do at any time. */
__attribute__((warn_unused_result)) bool process_barrier(void);
/* A slow substitute for one process_barrier: waits until the stores that other threads have already
 * made are visible. */
void process_await_stores(void);

/* Opens a descriptor that poll() finds readable after event_raise, until it is read. Returns 0 or
 * an errno value. */
int event_open(os_file *event);
void event_raise(os_file event);
void event_close(os_file event);

#endif
