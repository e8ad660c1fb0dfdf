#include "db/storage/agenda.h"

#include <inttypes.h>

void agenda_release(db_agenda *agenda) {
    for (size_t i = 0; i < agenda->queue_count; i++) {
        event_queue_destroy(agenda->os, agenda->queues[i]);
    }
    memory_release(agenda->os, (void *)agenda->queues);
    memory_release(agenda->os, agenda->turns);
    notes_release(&agenda->notes, agenda->os);
    *agenda = (db_agenda){.os = agenda->os};
}

void agenda_set_turns(db_agenda *agenda, turn_record *turns, uint32_t count) {
    memory_release(agenda->os, agenda->turns);
    agenda->turns = turns;
    agenda->turn_count = count;
    agenda->has_logged_turns = false;
}

turn_record *agenda_find_turn(const db_agenda *agenda, const char *name) {
    for (uint32_t i = 0; i < agenda->turn_count; i++) {
        if (strcmp(agenda->turns[i].name, name) == 0) {
            return &agenda->turns[i];
        }
    }
    return NULL;
}

pawl_status agenda_add_queue(db_agenda *agenda, event_queue *queue) {
    pawl_status status = queue != NULL
                             ? MEMORY_RESERVE(agenda->os, agenda->queues, agenda->queue_capacity,
                                              agenda->queue_count + 1)
                             : FAIL_MEMORY();
    if (status == PAWL_OK && agenda->queue_count == MAX_AGENDA_QUEUES) {
        status = FAIL(PAWL_LIMIT, "a world stores at most %d queues of events", MAX_AGENDA_QUEUES);
    }
    if (status != PAWL_OK) {
        event_queue_destroy(agenda->os, queue);
        return status;
    }
    agenda->queues[agenda->queue_count++] = queue;
    agenda->must_rewrite = true;
    return PAWL_OK;
}

static void remove_queue(db_agenda *agenda, size_t number) {
    event_queue_destroy(agenda->os, agenda->queues[number]);
    memmove((void *)&agenda->queues[number], (const void *)&agenda->queues[number + 1],
            (--agenda->queue_count - number) * sizeof(event_queue *));
    agenda->must_rewrite = true;
}

static void limit_set_aside(db_agenda *agenda, notifier notices) {
    size_t count = 0;
    for (size_t i = agenda->queue_count; i > 0; i--) {
        const event_queue *queue = agenda->queues[i - 1];
        if (queue->is_set_aside && ++count > MAX_SET_ASIDE) {
            notify(notices, PAWL_WARNING,
                   "%" PRIu64 " events that were set aside from queue \"%s\" are now deleted: only "
                   "the last %d batches are kept",
                   queue->end - queue->first, queue->name, MAX_SET_ASIDE);
            remove_queue(agenda, i - 1);
        }
    }
}

/* Adds a queue with a copy of the events from the consumer's position to before `end`. */
static pawl_status copy_aside(db_agenda *agenda, const event_queue *queue,
                              const event_consumer *consumer, uint64_t end) {
    event_queue *aside =
        event_queue_create(agenda->os, queue->name, queue->type, queue->event_size, 1);
    if (aside == NULL ||
        event_queue_reserve(agenda->os, aside, end - consumer->position) != PAWL_OK) {
        event_queue_destroy(agenda->os, aside);
        return FAIL_MEMORY();
    }
    aside->is_set_aside = true;
    memcpy(aside->consumers[0].name, consumer->name, NAME_BYTES);
    event_queue_append(aside, event_queue_at(queue, consumer->position), end - consumer->position);
    return agenda_add_queue(agenda, aside);
}

pawl_status agenda_set_aside(db_agenda *agenda, event_queue *queue, event_consumer *consumer,
                             uint64_t end, notifier notices) {
    PAWL_TRY(copy_aside(agenda, queue, consumer, end));
    consumer->position = end;
    limit_set_aside(agenda, notices);
    return PAWL_OK;
}

static const event_consumer *find_consumer(const event_queue *queue, const char *name) {
    for (uint32_t i = 0; i < queue->consumer_count; i++) {
        if (strcmp(queue->consumers[i].name, name) == 0) {
            return &queue->consumers[i];
        }
    }
    return NULL;
}

/* Where a new consumer starts: at the furthest of those that are gone, so that one which was only
 * renamed gets no event twice. */
static uint64_t find_inheritance(const event_queue *fresh, const event_queue *stored) {
    bool has_heir = false;
    for (uint32_t i = 0; i < fresh->consumer_count; i++) {
        has_heir |= find_consumer(stored, fresh->consumers[i].name) == NULL;
    }
    uint64_t furthest = 0;
    bool has_any = false;
    for (uint32_t i = 0; has_heir && i < stored->consumer_count; i++) {
        if (find_consumer(fresh, stored->consumers[i].name) == NULL) {
            furthest = max_u64(furthest, stored->consumers[i].position);
            has_any = true;
        }
    }
    return has_any ? furthest : stored->end;
}

static pawl_status inherit(db_agenda *agenda, event_queue *fresh, event_queue *stored,
                           notifier notices, uint64_t *unclaimed) {
    const uint64_t inherited = find_inheritance(fresh, stored);
    const uint64_t oldest = event_queue_oldest(stored);
    PAWL_TRY(event_queue_reserve(agenda->os, fresh, stored->end - oldest));
    fresh->first = fresh->end = oldest;
    for (uint32_t i = 0; i < fresh->consumer_count; i++) {
        fresh->consumers[i].position = oldest;
    }
    event_queue_append(fresh, event_queue_at(stored, oldest), stored->end - oldest);
    for (uint32_t i = 0; i < fresh->consumer_count; i++) {
        const event_consumer *same = find_consumer(stored, fresh->consumers[i].name);
        fresh->consumers[i].position = same != NULL ? same->position : inherited;
        fresh->consumers[i].failures = same != NULL ? same->failures : 0;
    }
    for (event_consumer *gone = stored->consumers;
         gone < stored->consumers + stored->consumer_count; gone++) {
        if (gone->position < inherited && find_consumer(fresh, gone->name) == NULL) {
            PAWL_TRY(copy_aside(agenda, stored, gone, inherited));
            notify(notices, PAWL_WARNING,
                   "%" PRIu64
                   " events of queue \"%s\" are set aside: their consumer \"%s\" is gone",
                   inherited - gone->position, stored->name, gone->name);
            *unclaimed += inherited - gone->position;
            gone->position = inherited;
        }
    }
    return PAWL_OK;
}

static size_t find_stored(const db_agenda *agenda, const event_queue *fresh) {
    size_t number = 0;
    while (number < agenda->queue_count &&
           (agenda->queues[number]->is_set_aside || queue_has_transitions(agenda->queues[number]) ||
            agenda->queues[number]->event_size != fresh->event_size ||
            strcmp(agenda->queues[number]->name, fresh->name) != 0)) {
        number++;
    }
    return number;
}

/* Reports the queues that the runtime lacks, or forgets them if nothing waits in them. */
static void report_orphans(db_agenda *agenda, event_queue *const *queues, size_t count,
                           notifier notices, uint64_t *unclaimed) {
    for (size_t i = agenda->queue_count; i > 0; i--) {
        const event_queue *stored = agenda->queues[i - 1];
        const event_queue *namesake = NULL;
        for (size_t k = 0; k < count; k++) {
            namesake = strcmp(queues[k]->name, stored->name) == 0 ? queues[k] : namesake;
        }
        const uint64_t waiting = stored->end - event_queue_oldest(stored);
        if (stored->is_set_aside || queue_has_transitions(stored) ||
            (namesake != NULL && namesake->event_size == stored->event_size)) {
            continue;
        }
        *unclaimed += waiting;
        if (waiting == 0) {
            remove_queue(agenda, i - 1);
        } else if (namesake != NULL) {
            notify(notices, PAWL_WARNING,
                   "%" PRIu64
                   " stored events of queue \"%s\" are not delivered: they have %u bytes, and %s "
                   "now has %u; they stay stored, and pawl dump shows them",
                   waiting, stored->name, stored->event_size, namesake->type, namesake->event_size);
        } else {
            notify(notices, PAWL_WARNING,
                   "%" PRIu64 " stored events of queue \"%s\" are not delivered: the runtime has "
                   "no such stored queue; they stay stored, and pawl dump shows them",
                   waiting, stored->name);
        }
    }
}

pawl_status agenda_adopt_queues(db_agenda *agenda, event_queue **queues, size_t count,
                                notifier notices, uint64_t *unclaimed) {
    report_orphans(agenda, queues, count, notices, unclaimed);
    for (size_t i = 0; i < count; i++) {
        const size_t number = find_stored(agenda, queues[i]);
        if (number == agenda->queue_count) {
            event_queue *added = queues[i];
            queues[i] = NULL;
            PAWL_TRY(agenda_add_queue(agenda, added));
            continue;
        }
        PAWL_TRY(inherit(agenda, queues[i], agenda->queues[number], notices, unclaimed));
        event_queue_destroy(agenda->os, agenda->queues[number]);
        agenda->queues[number] = queues[i];
        agenda->must_rewrite = true;
        queues[i] = NULL;
    }
    limit_set_aside(agenda, notices);
    return PAWL_OK;
}

void agenda_give_up_queue(db_agenda *agenda, event_queue *queue, notifier notices) {
    size_t number = 0;
    while (agenda->queues[number] != queue) {
        number++;
    }
    if (event_queue_oldest(queue) == queue->end) {
        remove_queue(agenda, number);
        return;
    }
    /* The batch goes last, as the newest. */
    memmove((void *)&agenda->queues[number], (const void *)&agenda->queues[number + 1],
            (agenda->queue_count - number - 1) * sizeof(event_queue *));
    agenda->queues[agenda->queue_count - 1] = queue;
    queue->is_set_aside = agenda->must_rewrite = true;
    limit_set_aside(agenda, notices);
}
