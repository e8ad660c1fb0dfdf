/* How every thread of Pawl starts. It needs nothing linked, so the server uses it too. */
#ifndef PAWL_OS_BASE_SPAWN_H
#define PAWL_OS_BASE_SPAWN_H

#include <pthread.h>
#include <signal.h>

/* Starts a thread with signals blocked, so that they go to the host's own threads. The signals that
 * a thread's own instructions raise stay unblocked: the kernel would otherwise kill the process
 * without running the host's handler. Returns 0 or an errno value. */
static inline int spawn_thread(pthread_t *thread, void *(*body)(void *), void *argument) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        sigdelset(&blocked, faults[i]);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const int code = pthread_create(thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code;
}

#endif
