/* A function on another thread, whose status and message come back to the thread that joins it. */
#ifndef PAWL_TESTS_SUPPORT_TASK_H
#define PAWL_TESTS_SUPPORT_TASK_H

#include <pawl/base.h>

#include <pthread.h>
#include <stdatomic.h>

typedef pawl_status task_body(void *user);

typedef struct task {
    task_body *body;
    void *user;
    pthread_t thread;
    atomic_bool done;
    pawl_status status;
    char message[512];
} task;

void start_task(task *work, task_body *body, void *user);
pawl_status join_task(task *work);
/* Joins all of them, and returns the last failure. */
pawl_status join_tasks(task *tasks, size_t count);
pawl_status run_on_another_thread(task_body *body, void *user);

void sleep_ms(int64_t milliseconds);
/* False if the flag stays clear for `timeout_ms`. */
bool await_flag(const atomic_bool *flag, int64_t timeout_ms);

#endif
