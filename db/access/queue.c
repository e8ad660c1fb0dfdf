#include "db/access/queue.h"

static _Thread_local access_queue *ticking;

void access_queue_open(access_queue *queue, os_mutex *lock, const db_schema *schema) {
    queue->lock = lock;
    condition_init(&queue->changed);
    access_clear(&queue->lingering, schema);
}

void access_queue_close(access_queue *queue) {
    pthread_cond_destroy(&queue->changed);
}

void access_check_invariants(const access_queue *queue) {
    ASSERT_LOCKED(queue->lock);
    for (const access_request *request = queue->first; request != NULL; request = request->next) {
        for (const access_request *later = request->next; request->granted && later != NULL;
             later = later->next) {
            ASSERT(!later->granted || !access_collides(request->wanted, later->wanted));
        }
    }
}

static bool waits_for_fence(const access_queue *queue, const access_request *request) {
    return queue->has_lingering && !request->from_runtime && !request->granted &&
           access_collides(request->wanted, &queue->lingering);
}

/* Requests that wait for the fence are passed over, or the tick could never reach it. When the
 * fence comes they are first again, but behind whoever was granted meanwhile. */
static bool is_blocked(const access_queue *queue, const access_request *request) {
    bool earlier = true;
    for (const access_request *other = queue->first; other != NULL; other = other->next) {
        earlier = earlier && other != request;
        if ((other->granted || (earlier && !waits_for_fence(queue, other))) &&
            access_collides(request->wanted, other->wanted)) {
            return true;
        }
    }
    return waits_for_fence(queue, request);
}

static void wake_waiters(access_queue *queue) {
    if (queue->waiting > 0) {
        pthread_cond_broadcast(&queue->changed);
    }
}

void access_acquire(access_queue *queue, access_request *request) {
    ASSERT_LOCKED(queue->lock);
    access_request **end = &queue->first;
    while (*end != NULL) {
        end = &(*end)->next;
    }
    request->next = NULL;
    request->granted = false;
    *end = request;
    while (is_blocked(queue, request)) {
        queue->waiting++;
        condition_wait(&queue->changed, queue->lock);
        queue->waiting--;
    }
    request->granted = true;
    if (HAS_ASSERTIONS) {
        access_check_invariants(queue);
    }
}

void access_release(access_queue *queue, access_request *request) {
    ASSERT_LOCKED(queue->lock);
    access_request **link = &queue->first;
    while (*link != NULL && *link != request) {
        link = &(*link)->next;
    }
    ASSERT(*link == request && request->granted);
    *link = request->next;
    wake_waiters(queue);
}

void access_hand_on(access_request *holder, access_request *heir) {
    ASSERT(holder->granted);
    heir->next = holder->next;
    heir->granted = true;
    holder->next = heir;
}

pawl_status access_await(access_queue *queue, const access_set *wanted) {
    PAWL_TRY(access_check_not_ticking(queue));
    access_request request = {.wanted = wanted};
    access_acquire(queue, &request);
    access_release(queue, &request);
    return PAWL_OK;
}

void access_linger(access_queue *queue, const access_set *held) {
    ASSERT_LOCKED(queue->lock);
    access_merge(&queue->lingering, held);
    queue->has_lingering = true;
    wake_waiters(queue);
}

void access_end_lingering(access_queue *queue, const db_schema *schema) {
    ASSERT_LOCKED(queue->lock);
    access_clear(&queue->lingering, schema);
    queue->has_lingering = false;
    wake_waiters(queue);
}

access_queue *access_set_ticking(access_queue *queue) {
    access_queue *before = ticking;
    ticking = queue;
    return before;
}

bool access_is_ticking(const access_queue *queue) {
    return ticking == queue;
}

pawl_status access_check_not_ticking(const access_queue *queue) {
    return ticking != queue
               ? PAWL_OK
               : FAIL(PAWL_MISUSE, "this call would wait for the system that makes it; use "
                                   "pawl_context_txn or pawl_context_begin_side");
}
