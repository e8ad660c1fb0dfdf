#include "task.h"

#include "check.h"

#include <stdio.h>
#include <time.h>

static void *run_task(void *argument) {
    task *work = argument;
    work->status = work->body(work->user);
    (void)snprintf(work->message, sizeof work->message, "%s", pawl_last_error());
    work->done = true;
    return NULL;
}

void start_task(task *work, task_body *body, void *user) {
    *work = (task){.body = body, .user = user};
    assert_int_equal(pthread_create(&work->thread, NULL, run_task, work), 0);
}

pawl_status join_task(task *work) {
    assert_int_equal(pthread_join(work->thread, NULL), 0);
    return work->status == PAWL_OK ? PAWL_OK : pawl_fail(work->status, "%s", work->message);
}

pawl_status join_tasks(task *tasks, size_t count) {
    pawl_status result = PAWL_OK;
    for (size_t i = 0; i < count; i++) {
        const pawl_status status = join_task(&tasks[i]);
        result = status != PAWL_OK ? status : result;
    }
    return result;
}

pawl_status run_on_another_thread(task_body *body, void *user) {
    task work;
    start_task(&work, body, user);
    return join_task(&work);
}

void sleep_ms(int64_t milliseconds) {
    const struct timespec pause = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    nanosleep(&pause, NULL);
}

bool await_flag(const atomic_bool *flag, int64_t timeout_ms) {
    for (int64_t waited = 0; waited < timeout_ms && !*flag; waited++) {
        sleep_ms(1);
    }
    return *flag;
}
