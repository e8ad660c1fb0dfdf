/* Event queues. The schedule keeps an emitter apart from all other users of its queue, so there is
 * no lock. A context gathers its own events, and they join the queue when its system commits. */
#ifndef PAWL_ECS_RUN_EVENTS_H
#define PAWL_ECS_RUN_EVENTS_H

#include "ecs/run/context.h"

struct pawl_queue {
    char name[NAME_BYTES];
    char type[NAME_BYTES];
    const pawl_runtime *runtime;
    uint32_t number;
    uint32_t event_size;
    uint32_t capacity;
    uint32_t count;
    uint64_t first; /* how many events came before those that it holds */
    uint64_t overflowed;
    uint8_t *events;
};

pawl_queue *queue_named(const pawl_runtime *runtime, name_view name);

/* Delivers or drops a context's events, and keeps or undoes its draining. */
void events_settle(context *part, bool committed);

/* Between ticks: forgets the events that every consumer has had. */
void events_trim(pawl_runtime *runtime);

#endif
