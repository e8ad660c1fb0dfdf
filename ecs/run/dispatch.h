/* Hands a tick's systems and slices to the workers. The stepping thread is worker 0. */
#ifndef PAWL_ECS_RUN_DISPATCH_H
#define PAWL_ECS_RUN_DISPATCH_H

#include "ecs/run/context.h"
#include "ecs/schedule/schedule.h"

typedef struct worker_thread {
    pawl_runtime *runtime;
    pthread_t thread;
    int32_t slot;
} worker_thread;

typedef struct dispatcher {
    worker_thread *workers; /* the other threads */
    uint32_t thread_count;

    os_mutex mutex; /* guards all below, where there are other threads */
    pthread_cond_t work;
    pthread_cond_t stepper;
    system_set ready;
    system_set sliced; /* those with slices that nobody has taken */
    system_set doomed; /* a system before them has failed */
    uint32_t opened;   /* of the schedule's order, how many are in tracks that have begun */
    uint32_t done;
    uint32_t sleeping; /* of the other threads */
    int64_t latest_end_ns;
    bool stepper_sleeps;
    bool is_ticking;
    bool cancelled;
    bool closing;
} dispatcher;

void dispatcher_init(dispatcher *opened);
pawl_status dispatcher_start(pawl_runtime *runtime);
void dispatcher_close(pawl_runtime *runtime);

/* Returns once every system has run or been skipped. */
void dispatcher_run_tick(pawl_runtime *runtime);

#endif
