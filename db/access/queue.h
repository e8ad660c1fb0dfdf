/* The queue in which threads wait for access to components and archetypes.
 *
 * A system holds its access while it runs. Another thread holds the commit lock instead, from the
 * moment that nothing earlier in the queue collides with it until its one call ends.
 *
 * 1. No two granted requests collide.
 * 2. A request is not granted before an earlier one that collides with it, unless that one is
 *    waiting for the fence.
 * 3. Passing requests do not wait for each other, since the commit lock keeps them apart.
 * 4. A waiter is woken only when it can go on, or when its work has been done for it. */
#ifndef PAWL_DB_ACCESS_QUEUE_H
#define PAWL_DB_ACCESS_QUEUE_H

#include "db/access/access_set.h"
#include "os/thread.h"

/* `lock` is the commit lock, and guards all of it. */
typedef struct access_queue {
    os_mutex *lock;
    access_request *first;
    uint32_t waiting;
    bool has_lingering;

    access_set lingering; /* behind queued destroys: held against other threads until the fence */
} access_queue;

static inline bool access_queue_is_idle(const access_queue *queue) {
    return queue->first == NULL && !queue->has_lingering;
}

/* Queues a request, and waits until it is granted. The caller of this and of the functions down
 * to access_end_lingering holds the commit lock, which a wait releases meanwhile. */
void access_acquire(access_queue *queue, access_request *request);
void access_release(access_queue *queue, access_request *request);

/* Releases a request, and first does the work of those who have waited for it in access_perform.
 * The next system then need not wait until their threads wake. The caller is about to unlock. */
void access_release_and_serve(access_queue *queue, access_request *request);
/* Grants a request for part of what `holder` has, which must be released next. */
void access_hand_on(access_request *holder, access_request *heir);
/* Waits until `wanted` could be granted, for a thread that runs no system. That thread has the
 * access for as long as it keeps the commit lock. PAWL_MISUSE if it is running a tick. */
pawl_status access_await(access_queue *queue, const access_set *wanted);

/* Does what access_await does, then calls `work` and returns its status and message. Another
 * thread may make that call. */
typedef pawl_status access_work(void *user);
pawl_status access_perform(access_queue *queue, const access_set *wanted, access_work *work,
                           void *user);
/* Keeps an access set held against other threads, until the fence calls access_end_lingering. */
void access_linger(access_queue *queue, const access_set *held);
void access_end_lingering(access_queue *queue, const db_schema *schema);

/* Records that the calling thread is running a tick of this queue's database, or with null that
 * it is not. Returns what was recorded before. */
access_queue *access_set_ticking(access_queue *queue);
bool access_is_ticking(const access_queue *queue);
/* PAWL_MISUSE if the calling thread is running a tick of this database, and so would wait for
 * itself. */
pawl_status access_check_not_ticking(const access_queue *queue);

void access_queue_open(access_queue *queue, os_mutex *lock, const db_schema *schema);

/* Asserts that no two granted requests collide. The caller holds the commit lock. */
void access_check_invariants(const access_queue *queue);

#endif
