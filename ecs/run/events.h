/* Event queues. A context gathers its own events, and they join the queue with its system's commit.
 * The schedule keeps an emitter apart from all other users of its queue. So only seals need a
 * lock: a stored queue belongs to the database, and changes under the commit lock.
 *
 * A system that runs again in the finish of a cut tick has emitted and taken its events before, so
 * it uses only the queue's echo, which lasts for the finish. The echo of a Transient queue also
 * reaches the other systems that run then, because the crash has lost the first events.
 *
 * 1. No run makes more than `limit` events wait for a consumer.
 * 2. Between runs, no reader has `taken` anything. */
#ifndef PAWL_ECS_RUN_EVENTS_H
#define PAWL_ECS_RUN_EVENTS_H

#include "ecs/run/context.h"

/* A consumer's waiting events are set aside once it has failed so often in a row. */
enum { MAX_CONSUMER_FAILURES = 3 };

struct pawl_queue {
    char name[NAME_BYTES];
    char type[NAME_BYTES];
    const system_runner *runner;
    uint32_t number;
    uint32_t event_size;
    uint32_t limit; /* of the events that wait */

    bool is_stored;
    bool drops_oldest;
    uint64_t peak; /* the most events that have waited since its size was last looked at */

    uint64_t overflowed;
    event_queue *lanes[QUEUE_LANES]; /* null until the schedule is built; the echo mostly is */
};

/* The queues' lives; see queues.c. */

/* Creates a queue, before the schedule is built. The runner owns it. `options` may be null. */
pawl_status queues_add(system_runner *runner, const pawl_queue_options *options,
                       pawl_queue **queue);

/* Gives each queue its memory and consumers, and the stored ones the events that wait for them. */
pawl_status queues_open(system_runner *runner);

/* Gives an echo to each queue that a system which runs again may emit to. */
pawl_status queues_open_echoes(system_runner *runner);
void queues_close_echoes(system_runner *runner);

/* Between ticks: counts the events that were dropped, and frees room that has not been needed. */

void queues_trim(system_runner *runner);

/* Gives a lane of a queue room for exactly so many events. */
pawl_status queue_resize(const pawl_queue *queue, uint32_t lane, uint64_t capacity);

/* Frees the queues. The events of the stored ones stay with the database. */
void queues_release(system_runner *runner);

/* Asserts the invariants above for every queue, while no system runs. */
void queues_check_invariants(const system_runner *runner);

/* A run's events; see events.c. */

/* Makes room for what the run's contexts emitted. PAWL_LIMIT if a queue is full. */
pawl_status events_prepare(system_execution *running);

/* Whether events_commit could change a stored queue, and so needs the commit lock. */
bool events_change_stored(system_execution *running);

/* Delivers what the run's contexts emitted, and counts what it drained as had. `ends_run` says
 * that the system has run to its end, which clears its failures. */
void events_commit(system_execution *running, bool ends_run);

/* Forgets what a context has emitted and drained. */
void events_clear(context *part);

/* Whether events wait for the system in a stored queue. */
bool events_are_stored_for(const system_execution *consumer);

/* Counts a failure against each stored queue in which events wait for the system, and sets them
 * aside after too many. The caller holds the commit lock. */
void events_count_failure(system_execution *failed);

#endif
