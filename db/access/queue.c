#include "db/access/queue.h"

static _Thread_local access_queue *ticking;

typedef struct access_waiter {
    pthread_cond_t woken;
    bool is_woken;
    bool is_served;    /* another thread has done its work, and taken its request from the queue */
    access_work *work; /* or null */
    void *user;
    saved_error outcome;
} access_waiter;

void access_queue_open(access_queue *queue, os_mutex *lock, const db_schema *schema) {
    queue->lock = lock;

    access_clear(&queue->lingering, schema);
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
        if (!(request->is_passing && other->is_passing) &&
            (other->granted || (earlier && !waits_for_fence(queue, other))) &&
            access_collides(request->wanted, other->wanted)) {
            return true;
        }
    }
    return waits_for_fence(queue, request);
}

static void wake(access_waiter *waiter) {
    waiter->is_woken = true;
    pthread_cond_signal(&waiter->woken);
}

/* `all` is false when a passing request has left, which no other of its kind waited for. */
static void wake_waiters(access_queue *queue, bool all) {
    for (access_request *request = queue->waiting > 0 ? queue->first : NULL; request != NULL;
         request = request->next) {
        if (request->waiter != NULL && !request->waiter->is_woken &&
            (all || !request->is_passing) && !is_blocked(queue, request)) {
            wake(request->waiter);
        }
    }
}

static void enqueue(access_queue *queue, access_request *request) {
    access_request **end = &queue->first;
    while (*end != NULL) {
        end = &(*end)->next;
    }
    request->next = NULL;
    request->waiter = NULL;
    request->granted = false;
    *end = request;
}

static void dequeue(access_queue *queue, const access_request *request) {
    access_request **link = &queue->first;
    while (*link != NULL && *link != request) {
        link = &(*link)->next;
    }
    ASSERT(*link == request);
    *link = request->next;
}

/* Waits until a queued request is no longer blocked, or has been served. */
static void wait_in_line(access_queue *queue, access_request *request, access_waiter *waiter) {
    condition_init(&waiter->woken);
    request->waiter = waiter;
    queue->waiting++;
    do {
        waiter->is_woken = false;
        condition_wait(&waiter->woken, queue->lock);
    } while (!waiter->is_served && is_blocked(queue, request));
    queue->waiting--;
    request->waiter = NULL;
    pthread_cond_destroy(&waiter->woken);
}

void access_acquire(access_queue *queue, access_request *request) {
    ASSERT_LOCKED(queue->lock);
    enqueue(queue, request);
    if (UNLIKELY(is_blocked(queue, request))) {
        wait_in_line(queue, request, &(access_waiter){0});
    }
    request->granted = true;
    if (HAS_ASSERTIONS) {
        access_check_invariants(queue);
    }
}

void access_release(access_queue *queue, access_request *request) {
    ASSERT_LOCKED(queue->lock);
    ASSERT(request->granted);
    dequeue(queue, request);
    wake_waiters(queue, true);
}

OUT_OF_LINE static void serve_waiters(access_queue *queue) {
    saved_error own = {0};
    error_save(&own, PAWL_ABORTED);
    for (access_request **link = &queue->first; *link != NULL;) {
        access_request *request = *link;
        access_waiter *waiter = request->waiter;
        if (waiter == NULL || waiter->work == NULL || is_blocked(queue, request)) {
            link = &request->next;
            continue;
        }
        *link = request->next;
        error_save(&waiter->outcome, waiter->work(waiter->user));
        waiter->is_served = true;
        wake(waiter);
    }
    (void)error_restore(&own);
    wake_waiters(queue, true);
}

void access_release_and_serve(access_queue *queue, access_request *request) {
    ASSERT_LOCKED(queue->lock);
    ASSERT(request->granted);
    dequeue(queue, request);
    if (UNLIKELY(queue->waiting > 0)) {
        serve_waiters(queue);
    }
}

void access_hand_on(access_request *holder, access_request *heir) {
    ASSERT(holder->granted);
    heir->next = holder->next;
    heir->waiter = NULL;
    heir->granted = true;
    holder->next = heir;
}

pawl_status access_perform(access_queue *queue, const access_set *wanted, access_work *work,
                           void *user) {
    ASSERT_LOCKED(queue->lock);
    PAWL_TRY(access_check_not_ticking(queue));
    access_request request = {.wanted = wanted, .is_passing = true};
    if (is_blocked(queue, &request)) {
        access_waiter waiter = {.work = work, .user = user};
        enqueue(queue, &request);
        wait_in_line(queue, &request, &waiter);
        if (waiter.is_served) {
            return error_restore(&waiter.outcome);
        }
        dequeue(queue, &request);
        wake_waiters(queue, false);
    }
    return work != NULL ? work(user) : PAWL_OK;
}

pawl_status access_await(access_queue *queue, const access_set *wanted) {
    return access_perform(queue, wanted, NULL, NULL);
}

void access_linger(access_queue *queue, const access_set *held) {
    ASSERT_LOCKED(queue->lock);
    access_merge(&queue->lingering, held);
    queue->has_lingering = true;
    wake_waiters(queue, true);
}

void access_end_lingering(access_queue *queue, const db_schema *schema) {
    ASSERT_LOCKED(queue->lock);
    access_clear(&queue->lingering, schema);
    queue->has_lingering = false;
    wake_waiters(queue, true);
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
