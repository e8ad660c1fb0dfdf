/* The queue in which threads wait for access to components and archetypes.
 *
 * A system holds its access while it runs. Another thread holds the commit lock instead, from the
 * moment that nothing earlier in the queue collides with it until its one call ends.
 *
 * 1. No two granted requests collide.
 * 2. A request is not granted before an earlier one that collides with it, unless that one is
 * waiting for the fence. */
#ifndef PAWL_DB_ACCESS_QUEUE_H
#define PAWL_DB_ACCESS_QUEUE_H

#include "db/access/access_set.h"
#include "os/thread.h"

/* Guarded by `mutex`. */
typedef struct access_queue {
    os_mutex *mutex;
    access_request *first;
    uint32_t waiting;
    bool has_lingering;
    pthread_cond_t changed;
    access_set lingering; /* behind queued destroys: held against other threads until the fence */
} access_queue;

static inline bool access_queue_is_idle(const access_queue *queue) {
    return queue->first == NULL && !queue->has_lingering;
}

/* These are called with the mutex held, and may let it go while they wait. */
void access_acquire(access_queue *queue, access_request *request);
void access_release(access_queue *queue, access_request *request);
/* Grants a request for part of what `holder` has, which must be released next. */
void access_hand_on(access_request *holder, access_request *heir);
/* For another thread, which has the rights for as long as it then keeps the mutex. */
pawl_status access_await(access_queue *queue, const access_set *wanted);
void access_linger(access_queue *queue, const access_set *held);
void access_end_lingering(access_queue *queue, const db_schema *schema);

/* Marks the calling thread as running a tick of this queue's database, or with null as not. Such a
 * thread would wait for itself. Returns the mark it had. */
access_queue *access_set_ticking(access_queue *queue);
pawl_status access_check_not_ticking(const access_queue *queue);

void access_queue_open(access_queue *queue, os_mutex *lock, const db_schema *schema);
void access_queue_close(access_queue *queue);

/* Asserts that no two granted requests collide. The caller holds the commit lock. */
void access_check_invariants(const access_queue *queue);

#endif
