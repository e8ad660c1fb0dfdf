/* Hands a tick's systems and slices to the workers. The thread that steps the runtime is worker 0.
 * If it is the only worker, it follows the schedule's order and takes no lock. Otherwise:
 *
 * 1. A system starts only when all its predecessors are done.
 * 2. A track opens only when all systems of the earlier tracks are done, so `done` <= `opened`.
 * 3. Between ticks no system is ready, and every slice has been taken and finished.
 * 4. No worker holds the mutex while it runs a system. */
#ifndef PAWL_ECS_RUN_DISPATCH_H
#define PAWL_ECS_RUN_DISPATCH_H

#include "ecs/run/runner.h"

typedef struct worker_thread {
    struct tick_dispatcher *dispatcher;
    pthread_t thread;
    int32_t number; /* from 1 */
} worker_thread;

typedef struct tick_dispatcher {
    const system_runner *runner;
    worker_thread *workers; /* all but the stepping thread */
    uint32_t thread_count;

    os_mutex mutex;         /* guards all below, unless `thread_count` is 0 */
    pthread_cond_t work;    /* wakes one of `workers` */
    pthread_cond_t stepper; /* wakes the stepping thread */
    system_set ready;       /* systems that may start */
    system_set sliced;      /* systems with slices that no worker has taken */
    system_set doomed;      /* systems to skip, because one before them in their DAG has failed */
    uint32_t opened;        /* how many systems are in tracks that have begun */
    uint32_t done;          /* how many systems have run or been skipped */
    uint32_t sleeping;      /* how many of `workers` wait for work */
    int64_t latest_end_ns;
    bool stepper_sleeps;
    bool is_ticking;
    bool cancelled; /* a system of a strict runtime has failed in this tick */
    bool closing;
} tick_dispatcher;

/* Prepares a zeroed dispatcher. From then on it must be closed. */
void dispatcher_init(tick_dispatcher *opened, const system_runner *runner);

/* Starts the workers' threads. */
pawl_status dispatcher_start(tick_dispatcher *dispatcher);

/* Stops and joins the threads that were started. */
void dispatcher_close(tick_dispatcher *dispatcher);

/* Returns once every system has run or been skipped. */
void dispatcher_run_tick(tick_dispatcher *dispatcher);

#endif
