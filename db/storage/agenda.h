/* The agenda: what the runtime has left to do, and a restart must not lose. That is the turns of a
 * tick that was cut, the events that wait in stored queues, and the notes. It outlasts the runtime,
 * and the commit lock guards it.
 *
 * 1. Of the queues that are not set aside, no two have the same name and event size, unless
 *    they hold transitions.
 * 2. At most MAX_SET_ASIDE queues are set aside. */
#ifndef PAWL_DB_STORAGE_AGENDA_H
#define PAWL_DB_STORAGE_AGENDA_H

#include "db/storage/event_queue.h"
#include "db/storage/notes.h"
#include "db/storage/turn_record.h"
#include "os/notify.h"

enum { MAX_SET_ASIDE = 64, MAX_AGENDA_QUEUES = 4096 };

typedef struct db_agenda {
    const os_table *os;
    turn_record *turns; /* one for each system of the schedule */
    uint32_t turn_count;
    event_queue **queues;
    size_t queue_count;
    size_t queue_capacity;
    event_queue *reporting; /* the list of those that commits fill; see transitions.h */
    note_list notes;

    /* What the journal lacks; see journal.h. */
    bool has_new_events; /* or consumers have moved on */
    bool must_rewrite;   /* the list of queues has changed */
    bool has_logged_turns;
    uint64_t journal_bytes;
} db_agenda;

void agenda_release(db_agenda *agenda);

/* Replaces the schedule, and takes over the array. */
void agenda_set_turns(db_agenda *agenda, turn_record *turns, uint32_t count);

/* Returns null if the schedule has no such system. */
turn_record *agenda_find_turn(const db_agenda *agenda, const char *name);

/* Adds a queue, and takes it over, also after a failure. */
pawl_status agenda_add_queue(db_agenda *agenda, event_queue *queue);

/* Takes over a runtime's new, empty queues, and gives each the events that were stored under its
 * name and event size. A consumer goes on where the one of its name was. New consumers take the
 * place of those that are gone. Events that no consumer will get stay stored, and are reported and
 * added to `unclaimed`. Each entry of `queues` is null once the agenda has it. */
pawl_status agenda_adopt_queues(db_agenda *agenda, event_queue **queues, size_t count,
                                notifier notices, uint64_t *unclaimed);

/* Moves the events before `end` that wait for one consumer to a queue that is set aside. */
pawl_status agenda_set_aside(db_agenda *agenda, event_queue *queue, event_consumer *consumer,
                             uint64_t end, notifier notices);

/* Sets a queue of one consumer aside as it is, or removes it if nothing waits in it. Other queues
 * that are set aside may go too. */
void agenda_give_up_queue(db_agenda *agenda, event_queue *queue, notifier notices);

#endif
