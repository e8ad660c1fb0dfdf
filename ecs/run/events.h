/* Event queues. The schedule keeps an emitter apart from all other users of its queue, so there is
 * no lock. A context gathers its own events, and they join the queue when its system commits.
 *
 * 1. A queue holds the `count` events that are numbered from `first`, and at most `capacity`.
 * 2. Each consumer's `consumed` lies from `first` to `first + count`.
 * 3. Between runs, a consumer's `consuming` equals its `consumed`. */
#ifndef PAWL_ECS_RUN_EVENTS_H
#define PAWL_ECS_RUN_EVENTS_H

#include "ecs/run/context.h"

struct pawl_queue {
    char name[NAME_BYTES];
    char type[NAME_BYTES];
    const system_runner *runner;
    uint32_t number;
    uint32_t event_size;
    uint32_t capacity;
    uint32_t count;
    uint64_t first; /* how many events came before those that it holds */
    uint64_t overflowed;
    uint8_t *events;
};

/* Creates a queue, before the schedule is built. The runner owns it. `options` may be null. */
pawl_status events_add_queue(system_runner *runner, const pawl_queue_options *options,
                             pawl_queue **queue);

/* Delivers or drops a context's events, and keeps or undoes its draining. */
void events_settle(context *part, bool committed);

/* Between ticks: forgets the events that every consumer has had. */
void events_trim(system_runner *runner);

/* Asserts the invariants above for every queue, while no system runs. */
void events_check_invariants(const system_runner *runner);

#endif
