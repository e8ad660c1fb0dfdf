/* The events of one queue that wait for its consumers. Events are numbered in the order
 * of their delivery.
 *
 * 1. It holds the events from `first` to before `end`, and has room for `capacity`.
 * 2. Each consumer's `position`, the number of its next event, lies from `first` to `end`. */
#ifndef PAWL_DB_STORAGE_EVENT_QUEUE_H
#define PAWL_DB_STORAGE_EVENT_QUEUE_H

#include "db/schema/names.h"
#include "os/base/memory.h"

enum { MAX_QUEUE_BYTES = (1 << 30) - 64 };

typedef struct event_consumer {
    char name[NAME_BYTES];
    uint64_t position;
    uint32_t failures; /* in a row, while events were waiting for it */
    /* The same two as the journal has them. */
    uint32_t logged_failures;
    uint64_t logged_position;
} event_consumer;

typedef struct event_queue {
    char name[NAME_BYTES];
    char type[NAME_BYTES];
    uint32_t event_size;
    bool is_set_aside; /* no consumer will get these events */
    uint64_t first;
    uint64_t end;
    uint64_t capacity;
    uint8_t *events;
    uint64_t logged_end;  /* the journal has the waiting events before this one */
    bool is_logged_empty; /* by the journal, nothing waits and nobody has failed */
    /* For a queue of transitions; see transitions.h. */
    const struct schema_component *component;
    struct event_queue *next_reporting;
    uint64_t committed_end; /* before the commit in progress */
    uint64_t overflowed;    /* the transitions of that commit that found no room */

    uint32_t consumer_count;
    event_consumer consumers[];
} event_queue;

#define TRANSITION_TYPE "pawl_transition"
enum { TRANSITION_EVENT_BYTES = 16 };

static inline bool queue_has_transitions(const event_queue *queue) {
    return queue->event_size == TRANSITION_EVENT_BYTES && queue->consumer_count == 1 &&
           strcmp(queue->type, TRANSITION_TYPE) == 0;
}

/* Returns an empty queue whose consumers have no names yet, or null when memory runs out. The two
 * names must fit. */
event_queue *event_queue_create(const os_table *os, const char *name, const char *type,
                                uint32_t event_size, uint32_t consumer_count);

/* `queue` may be null. */
void event_queue_destroy(const os_table *os, event_queue *queue);

/* Gives the queue room for exactly `capacity` events, which must hold those that wait. */
pawl_status event_queue_resize(const os_table *os, event_queue *queue, uint64_t capacity);

/* Makes room for at least `capacity` events in all. */
pawl_status event_queue_reserve(const os_table *os, event_queue *queue, uint64_t capacity);

/* The number of the oldest event that waits, or `end` if none does. */
uint64_t event_queue_oldest(const event_queue *queue);

static inline const uint8_t *event_queue_at(const event_queue *queue, uint64_t number) {
    ASSERT(queue->first <= number && number <= queue->end);
    return queue->events != NULL ? queue->events + (number - queue->first) * queue->event_size
                                 : NULL;
}

/* Appends events. There must be room for them beside those that wait. */
void event_queue_append(event_queue *queue, const void *events, uint64_t count);

void event_queue_check_invariants(const event_queue *queue);

#endif
