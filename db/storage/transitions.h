/* Transitions: the arrivals and departures of a component, as they wait for one system. They are
 * the events of a stored queue that has the component's name, the type TRANSITION_TYPE, and that
 * system as its only consumer. Commits fill the queue, with or without a runtime.
 *
 * A transition takes some events of PACKED_UNIT bytes: a transition_header and, for a departure,
 * the lost value, padded to that unit and packed as in db/schema/packed.h.
 *
 * 1. The consumer's position is at the start of a transition.
 * 2. The queues that are not set aside are in the agenda's `reporting`, and their components'
 * columns in the tables' `reported_columns`. */
#ifndef PAWL_DB_STORAGE_TRANSITIONS_H
#define PAWL_DB_STORAGE_TRANSITIONS_H

#include "db/schema/packed.h"
#include "db/storage/agenda.h"

typedef struct transition_header {
    pawl_entity entity;
    uint32_t units; /* with this header */
    uint32_t is_departure;
} transition_header;

_Static_assert(sizeof(transition_header) == PACKED_UNIT, "a header is one event");

static inline transition_header transition_at(const uint8_t *start) {
    transition_header header;
    memcpy(&header, start, sizeof header);
    return header;
}

/* Appends an arrival. */
pawl_status transition_put_arrival(const os_table *os, pawl_entity entity, byte_buffer *bytes);

/* Appends a departure with a copy of `value`, or with zeroes if that is null. Gives where the copy
 * lies, and where the caller packs its contents. */
pawl_status transition_put_departure(const os_table *os, const schema_component *component,
                                     pawl_entity entity, const uint8_t *value, byte_buffer *bytes,
                                     uint8_t **copy, uint8_t **contents);

/* Appends whole transitions to a queue, and makes room for them first. */
pawl_status transitions_append(const os_table *os, event_queue *queue, const byte_buffer *bytes);

/* Gives the component of a queue from the disk. PAWL_CORRUPT unless what waits in it is well
 * formed. */
pawl_status transitions_check(const db_schema *schema, const event_queue *queue,
                              const schema_component **component);

struct db_storage;

/* Establishes invariant 2, after the agenda has gained or lost such a queue. The caller holds the
 * commit lock. */
void transitions_connect(struct db_storage *storage, db_agenda *agenda);

#endif
