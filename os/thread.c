/* The primitives of thread.h, on POSIX threads, membarrier and eventfd. */
#include "os/thread.h"

#include "os/base/error.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void mutex_init(os_mutex *mutex) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
#ifdef __GLIBC__
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ADAPTIVE_NP);
#endif
    pthread_mutex_init(&mutex->native, &attributes);
    pthread_mutexattr_destroy(&attributes);
    MUTEX_SET_HOLDER(mutex, 0);
}

void mutex_destroy(os_mutex *mutex) {
    ASSERT_UNLOCKED(mutex);
    pthread_mutex_destroy(&mutex->native);
}

void condition_init(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

void condition_wait(pthread_cond_t *condition, os_mutex *mutex) {
    ASSERT_LOCKED(mutex);
    MUTEX_SET_HOLDER(mutex, 0);
    pthread_cond_wait(condition, &mutex->native);
    MUTEX_SET_HOLDER(mutex, thread_identity());
}

void condition_wait_until(const os_table *os, pthread_cond_t *condition, os_mutex *mutex,
                          int64_t deadline_ns) {
    if (deadline_ns == NO_DEADLINE) {
        condition_wait(condition, mutex);
        return;
    }
    /* `os` may have a simulated clock, and the wait needs the real one. */
    const int64_t until_ns = os_linux.monotonic_ns(&os_linux) + deadline_ns - os->monotonic_ns(os);
    const struct timespec until = {until_ns / OS_SECOND_NS, until_ns % OS_SECOND_NS};
    ASSERT_LOCKED(mutex);
    MUTEX_SET_HOLDER(mutex, 0);
    pthread_cond_timedwait(condition, &mutex->native, &until);
    MUTEX_SET_HOLDER(mutex, thread_identity());
}

pawl_status background_start(background *started, const os_table *os, const char *name,
                             void *(*body)(void *), void *argument) {
    ASSERT(!started->is_running);
    if (os->start_thread == NULL) {
        return PAWL_OK;
    }
    const int code = os->start_thread(os, &started->thread, name, body, argument);
    started->is_running = code == 0;
    return code == 0 ? PAWL_OK : FAIL_OS(code, "cannot start the thread %s", name);
}

void background_stop(background *stopped, os_mutex *mutex, pthread_cond_t *work) {
    ASSERT_UNLOCKED(mutex);
    if (stopped->is_running) {
        mutex_lock(mutex);
        stopped->is_stopping = true;
        pthread_cond_signal(work);
        mutex_unlock(mutex);
        pthread_join(stopped->thread, NULL);
        stopped->is_running = false;
    }
}

void thread_yield(void) {
    sched_yield();
}

int64_t process_identity(void) {
    return getpid();
}

bool process_barrier_prepare(void) {
    return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

bool process_barrier(void) {
    return syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
}

/* A running processor empties its store buffer within microseconds, and a thread that is not
 * running passed a barrier when it stopped. The wait spans two of the slowest scheduler ticks. */
void process_await_stores(void) {
    const int64_t until_ns = os_linux.monotonic_ns(&os_linux) + OS_SECOND_NS / 50;
    while (os_linux.monotonic_ns(&os_linux) < until_ns) {
        nanosleep(&(struct timespec){.tv_nsec = OS_SECOND_NS / 1000}, NULL);
    }
}

int event_open(os_file *event) {
    event->handle = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return event->handle >= 0 ? 0 : errno;
}

void event_raise(os_file event) {
    eventfd_write(event.handle, 1);
}

void event_close(os_file event) {
    close(event.handle);
}
