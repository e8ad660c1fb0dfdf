#include "ecs/run/execute.h"
#include "ecs/run/state.h"

static pawl_skip reason_to_skip(const dispatcher *in, uint32_t number) {
    if (bits_have(in->doomed.words, number)) {
        return PAWL_SKIP_DEPENDENCY_FAILED;
    }
    return in->cancelled ? PAWL_SKIP_CANCELLED : PAWL_RAN;
}

static void note_failure(pawl_runtime *runtime, uint32_t number) {
    const system_plan *failed = runtime->plans[number];
    runtime->dispatcher.cancelled |= runtime->options.strict;
    FOR_EACH_SYSTEM (later, &runtime->schedule.nodes[number].later) {
        if (failed->declared.fire == NULL && systems_share_dag(failed, runtime->plans[later])) {
            bits_add(runtime->dispatcher.doomed.words, later);
        }
    }
}

static void run_inline(pawl_runtime *runtime) {
    int64_t track_start_ns = 0;
    int64_t last_end_ns = 0;
    uint32_t track = 0;
    for (size_t i = 0; i < runtime->system_count; i++) {
        const uint32_t number = runtime->schedule.order[i];
        execution *running = &runtime->executions[number];
        track_start_ns = running->plan->track != track ? last_end_ns : track_start_ns;
        track = running->plan->track;
        running->row->ready_ns = runtime->schedule.nodes[number].predecessor_count == 0
                                     ? track_start_ns
                                     : running->row->ready_ns;
        if (execution_start(running, reason_to_skip(&runtime->dispatcher, number), 0)) {
            execution_run_slice(running, 0, 0);
            execution_finish(running);
        }
        if (UNLIKELY(running->row->status != PAWL_OK)) {
            note_failure(runtime, number);
        }
        last_end_ns = running->row->end_ns;
        const schedule_node *node = &runtime->schedule.nodes[number];
        for (uint32_t k = 0; k < node->successor_count; k++) {
            runtime->executions[node->successors[k]].row->ready_ns = last_end_ns;
        }
    }
}

static void make_ready(pawl_runtime *runtime, uint32_t number, int64_t ready_ns) {
    runtime->executions[number].row->ready_ns = ready_ns;
    bits_add(runtime->dispatcher.ready.words, number);
}

static void open_track(pawl_runtime *runtime, int64_t ready_ns) {
    dispatcher *in = &runtime->dispatcher;
    const uint32_t *order = runtime->schedule.order;
    const uint32_t track = runtime->plans[order[in->opened]]->track;
    for (; in->opened < runtime->system_count && runtime->plans[order[in->opened]]->track == track;
         in->opened++) {
        const uint32_t number = order[in->opened];
        runtime->executions[number].waiting_for = runtime->schedule.nodes[number].predecessor_count;
        if (runtime->executions[number].waiting_for == 0) {
            make_ready(runtime, number, ready_ns);
        }
    }
}

static void complete(pawl_runtime *runtime, uint32_t number) {
    dispatcher *in = &runtime->dispatcher;
    const pawl_system_profile *row = runtime->executions[number].row;
    const schedule_node *node = &runtime->schedule.nodes[number];
    if (row->status != PAWL_OK) {
        note_failure(runtime, number);
    }
    in->latest_end_ns = row->end_ns > in->latest_end_ns ? row->end_ns : in->latest_end_ns;
    for (uint32_t i = 0; i < node->successor_count; i++) {
        if (--runtime->executions[node->successors[i]].waiting_for == 0) {
            make_ready(runtime, node->successors[i], in->latest_end_ns);
        }
    }
    if (++in->done == runtime->system_count) {
        in->is_ticking = false;
        pthread_cond_signal(&in->stepper);
    } else if (in->done == in->opened) {
        open_track(runtime, in->latest_end_ns);
    }
}

/* Each worker that takes a task wakes one more while tasks are left, so a chain wakes nobody. */
static void unlock_and_share(dispatcher *in) {
    const bool has_more = system_set_next(&in->ready, 0) < PAWL_MAX_SYSTEMS ||
                          system_set_next(&in->sliced, 0) < PAWL_MAX_SYSTEMS;
    pthread_cond_t *sleeper = NULL;
    if (has_more && in->stepper_sleeps) {
        in->stepper_sleeps = false;
        sleeper = &in->stepper;
    } else if (has_more && in->sleeping > 0) {
        sleeper = &in->work;
    }
    mutex_unlock(&in->mutex);
    if (sleeper != NULL) {
        pthread_cond_signal(sleeper);
    }
}

static void run_slice(pawl_runtime *runtime, uint32_t number, int32_t slot) {
    dispatcher *in = &runtime->dispatcher;
    execution *running = &runtime->executions[number];
    const uint32_t slice = running->slices_taken++;
    if (running->slices_taken < running->slice_count) {
        bits_add(in->sliced.words, number);
    } else {
        in->sliced.words[number / 64] &= ~bit(number);
    }
    unlock_and_share(in);
    execution_run_slice(running, slice, slot);
    mutex_lock(&in->mutex);
    if (++running->slices_done == running->slice_count) {
        unlock_and_share(in);
        execution_finish(running);
        mutex_lock(&in->mutex);
        complete(runtime, number);
    }
}

/* A worker stays with the system that it started until every slice is taken. Starting another could
 * mean waiting behind some thread that waits for this one, and all the workers might do so. */
static void start_system(pawl_runtime *runtime, uint32_t number, int32_t slot) {
    dispatcher *in = &runtime->dispatcher;
    execution *running = &runtime->executions[number];
    const pawl_skip skip = reason_to_skip(in, number);
    unlock_and_share(in);
    const bool has_slices = execution_start(running, skip, slot);
    mutex_lock(&in->mutex);
    if (!has_slices) {
        complete(runtime, number);
        return;
    }
    running->slices_taken = running->slices_done = 0;
    do {
        run_slice(runtime, number, slot);
    } while (bits_have(in->sliced.words, number));
}

/* Starting a system comes first, since a serial one cannot be shared out later. Called with the
 * mutex held, and lets it go meanwhile. */
static bool do_one_task(pawl_runtime *runtime, int32_t slot) {
    dispatcher *in = &runtime->dispatcher;
    uint32_t number = schedule_take(&runtime->schedule, &in->ready);
    if (number < PAWL_MAX_SYSTEMS) {
        start_system(runtime, number, slot);
        return true;
    }
    number = schedule_take(&runtime->schedule, &in->sliced);
    if (number < PAWL_MAX_SYSTEMS) {
        run_slice(runtime, number, slot);
    }
    return number < PAWL_MAX_SYSTEMS;
}

static void *work(void *argument) {
    const worker_thread *self = argument;
    pawl_runtime *runtime = self->runtime;
    dispatcher *in = &runtime->dispatcher;
    (void)db_set_ticking(runtime->db);
    mutex_lock(&in->mutex);
    while (!in->closing) {
        if (!do_one_task(runtime, self->slot)) {
            in->sleeping++;
            condition_wait(&in->work, &in->mutex);
            in->sleeping--;
        }
    }
    mutex_unlock(&in->mutex);
    return NULL;
}

void dispatcher_run_tick(pawl_runtime *runtime) {
    dispatcher *in = &runtime->dispatcher;
    if (in->thread_count == 0 || runtime->system_count == 0) {
        in->doomed = (system_set){{0}};
        in->cancelled = false;
        run_inline(runtime);
        return;
    }
    mutex_lock(&in->mutex);
    in->doomed = (system_set){{0}};
    in->cancelled = false;
    in->opened = in->done = 0;
    in->latest_end_ns = 0;
    in->is_ticking = true;
    open_track(runtime, 0);
    while (in->is_ticking) {
        if (!do_one_task(runtime, 0)) {
            in->stepper_sleeps = true;
            condition_wait(&in->stepper, &in->mutex);
            in->stepper_sleeps = false;
        }
    }
    mutex_unlock(&in->mutex);
}

void dispatcher_init(dispatcher *opened) {
    mutex_init(&opened->mutex);
    condition_init(&opened->work);
    condition_init(&opened->stepper);
}

pawl_status dispatcher_start(pawl_runtime *runtime) {
    const os_table *os = runtime->os;
    dispatcher *in = &runtime->dispatcher;
    const uint32_t threads = runtime->options.workers - 1;
    in->workers = memory_zeroed(os, threads * sizeof *in->workers);
    if (in->workers == NULL) {
        return FAIL_MEMORY();
    }
    for (; in->thread_count < threads; in->thread_count++) {
        worker_thread *started = &in->workers[in->thread_count];
        *started = (worker_thread){.runtime = runtime, .slot = (int32_t)in->thread_count + 1};
        const int code = os->start_thread(os, &started->thread, "pawl-worker", work, started);
        if (code != 0) {
            return FAIL_OS(code, "cannot start a worker");
        }
    }
    return PAWL_OK;
}

void dispatcher_close(pawl_runtime *runtime) {
    dispatcher *in = &runtime->dispatcher;
    mutex_lock(&in->mutex);
    in->closing = true;
    pthread_cond_broadcast(&in->work);
    mutex_unlock(&in->mutex);
    for (uint32_t i = 0; i < in->thread_count; i++) {
        pthread_join(in->workers[i].thread, NULL);
    }
    memory_release(runtime->os, in->workers);
    pthread_cond_destroy(&in->stepper);
    pthread_cond_destroy(&in->work);
    mutex_destroy(&in->mutex);
}
