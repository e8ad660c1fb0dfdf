/* Runs a tick's systems, on one thread or on several. dispatch.h has the invariants. */
#include "ecs/run/dispatch.h"

#include "ecs/run/execute.h"

static pawl_skip reason_to_skip(const tick_dispatcher *dispatcher, uint32_t number) {
    if (bits_have(dispatcher->doomed.words, number)) {
        return PAWL_SKIP_DEPENDENCY_FAILED;
    }
    return dispatcher->cancelled ? PAWL_SKIP_CANCELLED : PAWL_RAN;
}

/* Dooms the systems of the failed one's DAG that its failure reaches. A strict runtime
 * also cancels the rest of the tick. */
static void note_failure(tick_dispatcher *dispatcher, uint32_t number) {
    ASSERT(dispatcher->thread_count == 0 || MUTEX_IS_MINE(&dispatcher->mutex));
    const system_runner *runner = dispatcher->runner;
    const system_plan *failed = runner->catalog.plans[number];
    dispatcher->cancelled |= runner->options.strict;
    const schedule_node *node = &runner->schedule.nodes[number];
    const failure_reach reach = runner->executions[number].reach;
    FOR_EACH_SYSTEM (later, reach == SKIPS_ALL_LATER ? &node->later : &node->dependents) {
        if (reach != SKIPS_NOBODY &&

            systems_share_dag(failed, runner->catalog.plans[later])) {
            bits_add(dispatcher->doomed.words, later);
        }
    }
}

/* Runs the whole tick on the calling thread, without the mutex. */
static void run_inline(tick_dispatcher *dispatcher) {
    const system_runner *runner = dispatcher->runner;
    int64_t track_start_ns = 0;
    int64_t last_end_ns = 0;
    uint32_t track = 0;
    for (size_t i = 0; i < runner->catalog.system_count; i++) {
        const uint32_t number = runner->schedule.order[i];
        system_execution *running = &runner->executions[number];
        track_start_ns = running->plan->track != track ? last_end_ns : track_start_ns;
        track = running->plan->track;
        running->row->ready_ns = runner->schedule.nodes[number].predecessor_count == 0
                                     ? track_start_ns
                                     : running->row->ready_ns;
        if (execution_start(running, reason_to_skip(dispatcher, number), 0, last_end_ns)) {
            execution_run_slice(running, 0, 0);
            execution_finish(running);
        }
        if (UNLIKELY(running->has_failed)) {
            note_failure(dispatcher, number);
        }
        last_end_ns = running->row->end_ns;
        const schedule_node *node = &runner->schedule.nodes[number];
        for (uint32_t k = 0; k < node->successor_count; k++) {
            runner->executions[node->successors[k]].row->ready_ns = last_end_ns;
        }
    }
}

static void make_ready(tick_dispatcher *dispatcher, uint32_t number, int64_t ready_ns) {
    ASSERT_LOCKED(&dispatcher->mutex);
    const system_runner *runner = dispatcher->runner;
    runner->executions[number].row->ready_ns = ready_ns;
    bits_add(dispatcher->ready.words, number);
}

/* Makes the next track's first systems ready. The caller holds the mutex. */
static void open_track(tick_dispatcher *dispatcher, int64_t ready_ns) {
    ASSERT_LOCKED(&dispatcher->mutex);
    ASSERT(dispatcher->done == dispatcher->opened);
    const system_runner *runner = dispatcher->runner;
    const uint32_t *order = runner->schedule.order;
    const uint32_t track = runner->catalog.plans[order[dispatcher->opened]]->track;
    for (; dispatcher->opened < runner->catalog.system_count &&
           runner->catalog.plans[order[dispatcher->opened]]->track == track;
         dispatcher->opened++) {
        const uint32_t number = order[dispatcher->opened];
        runner->executions[number].waiting_for = runner->schedule.nodes[number].predecessor_count;
        if (runner->executions[number].waiting_for == 0) {
            make_ready(dispatcher, number, ready_ns);
        }
    }
}

/* Counts a system as done, and makes ready what waited for it. The caller holds the mutex. */
static void complete(tick_dispatcher *dispatcher, uint32_t number) {
    ASSERT_LOCKED(&dispatcher->mutex);
    ASSERT(dispatcher->done < dispatcher->opened);
    const system_runner *runner = dispatcher->runner;
    const pawl_system_profile *row = runner->executions[number].row;
    const schedule_node *node = &runner->schedule.nodes[number];
    if (runner->executions[number].has_failed) {
        note_failure(dispatcher, number);
    }
    dispatcher->latest_end_ns =
        row->end_ns > dispatcher->latest_end_ns ? row->end_ns : dispatcher->latest_end_ns;
    for (uint32_t i = 0; i < node->successor_count; i++) {
        if (--runner->executions[node->successors[i]].waiting_for == 0) {
            make_ready(dispatcher, node->successors[i], dispatcher->latest_end_ns);
        }
    }
    if (++dispatcher->done == runner->catalog.system_count) {
        dispatcher->is_ticking = false;
        pthread_cond_signal(&dispatcher->stepper);
    } else if (dispatcher->done == dispatcher->opened) {
        open_track(dispatcher, dispatcher->latest_end_ns);
    }
}

/* Releases the mutex, and wakes one worker if tasks are left. That worker wakes the next in
 * turn, so systems that only follow each other wake nobody. */
static void unlock_and_share(tick_dispatcher *dispatcher) {
    const bool has_more = system_set_next(&dispatcher->ready, 0) < PAWL_MAX_SYSTEMS ||
                          system_set_next(&dispatcher->sliced, 0) < PAWL_MAX_SYSTEMS;
    pthread_cond_t *sleeper = NULL;
    if (has_more && dispatcher->stepper_sleeps) {
        dispatcher->stepper_sleeps = false;
        sleeper = &dispatcher->stepper;
    } else if (has_more && dispatcher->sleeping > 0) {
        sleeper = &dispatcher->work;
    }
    mutex_unlock(&dispatcher->mutex);
    if (sleeper != NULL) {
        pthread_cond_signal(sleeper);
    }
}

/* Runs the system's next slice, and finishes the system if no other is outstanding. The caller
 * holds the mutex, which is released meanwhile. */
static void run_slice(tick_dispatcher *dispatcher, uint32_t number, int32_t worker) {
    ASSERT_LOCKED(&dispatcher->mutex);
    const system_runner *runner = dispatcher->runner;
    system_execution *running = &runner->executions[number];
    const uint32_t slice = running->slices_taken++;
    if (running->slices_taken < running->slice_count) {
        bits_add(dispatcher->sliced.words, number);
    } else {
        dispatcher->sliced.words[number / 64] &= ~bit(number);
    }
    unlock_and_share(dispatcher);
    ASSERT_UNLOCKED(&dispatcher->mutex);
    execution_run_slice(running, slice, worker);
    mutex_lock(&dispatcher->mutex);
    if (++running->slices_done == running->slice_count) {
        unlock_and_share(dispatcher);
        ASSERT_UNLOCKED(&dispatcher->mutex);
        execution_finish(running);
        mutex_lock(&dispatcher->mutex);
        complete(dispatcher, number);
    }
}

/* Starts a system, and runs its slices until all are taken. The caller holds the mutex, which is
 * released meanwhile. The worker must not start another system first: that one could wait for
 * access behind a thread that waits for this one, and all workers might end up waiting so. */
static void start_system(tick_dispatcher *dispatcher, uint32_t number, int32_t worker) {
    ASSERT_LOCKED(&dispatcher->mutex);
    ASSERT(dispatcher->runner->executions[number].waiting_for == 0);
    const system_runner *runner = dispatcher->runner;
    system_execution *running = &runner->executions[number];
    const pawl_skip skip = reason_to_skip(dispatcher, number);
    unlock_and_share(dispatcher);
    ASSERT_UNLOCKED(&dispatcher->mutex);
    const bool has_slices = execution_start(running, skip, worker, 0);
    mutex_lock(&dispatcher->mutex);
    if (!has_slices) {
        complete(dispatcher, number);
        return;
    }
    running->slices_taken = running->slices_done = 0;
    do {
        run_slice(dispatcher, number, worker);
    } while (bits_have(dispatcher->sliced.words, number));
}

/* Starts a ready system, or else runs a slice; returns false if there is neither. Systems come
 * first, because a serial one cannot be shared out later. The caller holds the mutex, which is
 * released meanwhile. */
static bool do_one_task(tick_dispatcher *dispatcher, int32_t worker) {
    ASSERT_LOCKED(&dispatcher->mutex);
    const system_runner *runner = dispatcher->runner;
    uint32_t number = schedule_take(&runner->schedule, &dispatcher->ready);
    if (number < PAWL_MAX_SYSTEMS) {
        start_system(dispatcher, number, worker);
        return true;
    }
    number = schedule_take(&runner->schedule, &dispatcher->sliced);
    if (number < PAWL_MAX_SYSTEMS) {
        run_slice(dispatcher, number, worker);
    }
    return number < PAWL_MAX_SYSTEMS;
}

static void *work(void *argument) {
    const worker_thread *self = argument;
    tick_dispatcher *dispatcher = self->dispatcher;
    const system_runner *runner = dispatcher->runner;
    (void)db_set_ticking(runner->db);
    mutex_lock(&dispatcher->mutex);
    while (!dispatcher->closing) {
        if (!do_one_task(dispatcher, self->number)) {
            dispatcher->sleeping++;
            condition_wait(&dispatcher->work, &dispatcher->mutex);
            dispatcher->sleeping--;
        }
    }
    mutex_unlock(&dispatcher->mutex);
    return NULL;
}

/* Asserts what holds at the end of a tick that several workers ran. The caller holds the mutex. */
static void dispatcher_check_invariants(const tick_dispatcher *dispatcher) {
    ASSERT_LOCKED(&dispatcher->mutex);
    const system_runner *runner = dispatcher->runner;
    ASSERT(dispatcher->done == runner->catalog.system_count &&
           dispatcher->opened == dispatcher->done);
    ASSERT(system_set_next(&dispatcher->ready, 0) == PAWL_MAX_SYSTEMS);
    ASSERT(system_set_next(&dispatcher->sliced, 0) == PAWL_MAX_SYSTEMS);
    ASSERT(dispatcher->sleeping <= dispatcher->thread_count);
    for (size_t i = 0; i < runner->catalog.system_count; i++) {
        const system_execution *ran = &runner->executions[i];
        ASSERT(ran->waiting_for == 0 && ran->slices_done == ran->slices_taken);
        ASSERT(ran->slice_count == 0 || ran->slices_done == ran->slice_count);
    }
}

void dispatcher_run_tick(tick_dispatcher *dispatcher) {
    const system_runner *runner = dispatcher->runner;
    if (dispatcher->thread_count == 0 || runner->catalog.system_count == 0) {
        dispatcher->doomed = (system_set){{0}};
        dispatcher->cancelled = false;
        run_inline(dispatcher);
        return;
    }
    mutex_lock(&dispatcher->mutex);
    dispatcher->doomed = (system_set){{0}};
    dispatcher->cancelled = false;
    dispatcher->opened = dispatcher->done = 0;
    dispatcher->latest_end_ns = 0;
    dispatcher->is_ticking = true;
    open_track(dispatcher, 0);
    while (dispatcher->is_ticking) {
        if (!do_one_task(dispatcher, 0)) {
            dispatcher->stepper_sleeps = true;
            condition_wait(&dispatcher->stepper, &dispatcher->mutex);
            dispatcher->stepper_sleeps = false;
        }
    }
    if (HAS_ASSERTIONS) {
        dispatcher_check_invariants(dispatcher);
    }
    mutex_unlock(&dispatcher->mutex);
}

void dispatcher_init(tick_dispatcher *opened, const system_runner *runner) {
    opened->runner = runner;
    mutex_init(&opened->mutex);
    condition_init(&opened->work);
    condition_init(&opened->stepper);
}

pawl_status dispatcher_start(tick_dispatcher *dispatcher) {
    const system_runner *runner = dispatcher->runner;
    const os_table *os = runner->os;
    const uint32_t threads = runner->options.workers - 1;
    dispatcher->workers = memory_zeroed(os, threads * sizeof *dispatcher->workers);
    if (dispatcher->workers == NULL) {
        return FAIL_MEMORY();
    }
    for (; dispatcher->thread_count < threads; dispatcher->thread_count++) {
        worker_thread *started = &dispatcher->workers[dispatcher->thread_count];
        *started = (worker_thread){.dispatcher = dispatcher,
                                   .number = (int32_t)dispatcher->thread_count + 1};
        const int code = os->start_thread(os, &started->thread, "pawl-worker", work, started);
        if (code != 0) {
            return FAIL_OS(code, "cannot start a worker");
        }
    }
    return PAWL_OK;
}

void dispatcher_close(tick_dispatcher *dispatcher) {
    const system_runner *runner = dispatcher->runner;
    mutex_lock(&dispatcher->mutex);
    dispatcher->closing = true;
    pthread_cond_broadcast(&dispatcher->work);
    mutex_unlock(&dispatcher->mutex);
    for (uint32_t i = 0; i < dispatcher->thread_count; i++) {
        pthread_join(dispatcher->workers[i].thread, NULL);
    }
    memory_release(runner->os, dispatcher->workers);
    pthread_cond_destroy(&dispatcher->stepper);
    pthread_cond_destroy(&dispatcher->work);
    mutex_destroy(&dispatcher->mutex);
}
