#include "db/api/stored_queues.h"

#include "db/api/db.h"
#include "db/storage/journal.h"

#include <pawl/runtime.h>

static pawl_status visit_queue(const os_table *os, const event_queue *queue,
                               pawl_stored_queue_visitor *visit, void *user) {
    const uint64_t oldest = event_queue_oldest(queue);
    /* A queue of transitions says that its system has had all before, even if it is empty. */
    if (oldest == queue->end && !queue_has_transitions(queue)) {
        return PAWL_OK;
    }
    pawl_stored_consumer *consumers = memory_zeroed(os, queue->consumer_count * sizeof *consumers);
    if (consumers == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < queue->consumer_count; i++) {
        const event_consumer *consumer = &queue->consumers[i];
        consumers[i] =
            (pawl_stored_consumer){consumer->name, consumer->position - oldest, consumer->failures};
    }
    const pawl_status status =
        visit(user, &(pawl_stored_queue){.name = queue->name,
                                         .type = queue->type,
                                         .event_size = queue->event_size,
                                         .events = event_queue_at(queue, oldest),
                                         .event_count = queue->end - oldest,
                                         .consumers = consumers,
                                         .consumer_count = queue->consumer_count,
                                         .set_aside = queue->is_set_aside});
    memory_release(os, consumers);
    return status;
}

/* The journal serves as the copy, so that `visit` runs without the commit lock. */
static pawl_status copy_agenda(pawl_db *db, db_agenda *copy) {
    byte_buffer journal = {0};
    mutex_lock(&db->world.lock);
    pawl_status status = journal_encode(&db->committer.sealer.agenda, &journal);
    mutex_unlock(&db->world.lock);
    if (status == PAWL_OK) {
        status = journal_decode(copy, journal.data, journal.size);
    }
    buffer_release(copy->os, &journal);
    return status;
}

pawl_status pawl_db_stored_queues(pawl_db *db, pawl_stored_queue_visitor *visit, void *user) {
    REQUIRE(db);
    REQUIRE(visit);
    db_agenda copy = {.os = db->world.os};
    pawl_status status = copy_agenda(db, &copy);
    for (size_t i = 0; status == PAWL_OK && i < copy.queue_count; i++) {
        status = visit_queue(copy.os, copy.queues[i], visit, user);
    }
    agenda_release(&copy);
    return status;
}

static pawl_status check_shape(const pawl_stored_queue *queue) {
    if (queue->type == NULL || queue->type[0] == '\0' ||
        strnlen(queue->type, NAME_BYTES) == NAME_BYTES) {
        return FAIL(PAWL_INVALID, "queue \"%s\": its type needs a name of 1 to %d bytes",
                    queue->name, PAWL_MAX_NAME_BYTES);
    }
    if (queue->event_size == 0 ||
        (queue->event_count == 0 && strcmp(queue->type, TRANSITION_TYPE) != 0) ||
        queue->event_count > MAX_QUEUE_BYTES / queue->event_size) {
        return FAIL(PAWL_INVALID,
                    "queue \"%s\" has %zu events of %zu bytes; it must hold 1 to %d bytes",
                    queue->name, queue->event_count, queue->event_size, MAX_QUEUE_BYTES);
    }
    if (queue->consumer_count == 0 || queue->consumer_count > PAWL_MAX_SYSTEMS) {
        return FAIL(PAWL_INVALID, "queue \"%s\" has %zu consumers; it needs 1 to %d", queue->name,
                    queue->consumer_count, PAWL_MAX_SYSTEMS);
    }
    if (queue->event_count > 0) {
        REQUIRE(queue->events);
    }
    REQUIRE(queue->consumers);
    return PAWL_OK;
}

/* Checks that a queue would keep the agenda's invariants. */
static pawl_status check_room(const db_agenda *agenda, const pawl_stored_queue *queue) {
    size_t set_aside = 0;
    for (size_t i = 0; i < agenda->queue_count; i++) {
        const event_queue *other = agenda->queues[i];
        set_aside += other->is_set_aside;
        const bool has_transitions = strcmp(queue->type, TRANSITION_TYPE) == 0;
        if (!queue->set_aside && !other->is_set_aside && other->event_size == queue->event_size &&
            strcmp(other->name, queue->name) == 0 &&
            has_transitions == queue_has_transitions(other) &&
            (!has_transitions ||
             name_equals(name_of(queue->consumers[0].name), other->consumers[0].name))) {
            return FAIL(PAWL_INVALID, "queue \"%s\" comes twice", queue->name);
        }
    }
    if (queue->set_aside && set_aside == MAX_SET_ASIDE) {
        return FAIL(PAWL_INVALID,
                    "queue \"%s\": a world keeps at most %d batches that are set aside",
                    queue->name, MAX_SET_ASIDE);
    }
    return PAWL_OK;
}

static pawl_status fill_queue(const os_table *os, event_queue *copy,
                              const pawl_stored_queue *queue) {
    PAWL_TRY(event_queue_reserve(os, copy, queue->event_count));
    event_queue_append(copy, queue->events, queue->event_count);
    for (uint32_t i = 0; i < copy->consumer_count; i++) {
        const pawl_stored_consumer *given = &queue->consumers[i];
        PAWL_TRY(name_adopt(copy->consumers[i].name, given->name, "consumer"));
        for (uint32_t k = 0; k < i; k++) {
            if (strcmp(copy->consumers[k].name, given->name) == 0) {
                return FAIL(PAWL_INVALID, "queue \"%s\": consumer \"%s\" comes twice", copy->name,
                            given->name);
            }
        }
        if (given->taken > queue->event_count || given->failures > INT32_MAX) {
            return FAIL(PAWL_INVALID,
                        "queue \"%s\": consumer \"%s\" cannot have taken %zu of %zu events, and "
                        "failed %u times",
                        copy->name, given->name, given->taken, queue->event_count, given->failures);
        }
        copy->consumers[i].position = given->taken;
        copy->consumers[i].failures = given->failures;
    }
    copy->is_set_aside = queue->set_aside;
    return PAWL_OK;
}

pawl_status stored_queue_add(db_agenda *agenda, const pawl_stored_queue *queue) {
    REQUIRE(queue);
    char name[NAME_BYTES];
    PAWL_TRY(name_adopt(name, queue->name, "queue"));
    PAWL_TRY(check_shape(queue));
    PAWL_TRY(check_room(agenda, queue));
    event_queue *copy =
        event_queue_create(agenda->os, name, queue->type, (uint32_t)queue->event_size,
                           (uint32_t)queue->consumer_count);
    if (copy == NULL) {
        return FAIL_MEMORY();
    }
    const pawl_status status = fill_queue(agenda->os, copy, queue);
    if (status != PAWL_OK) {
        event_queue_destroy(agenda->os, copy);
        return status;
    }
    return agenda_add_queue(agenda, copy);
}
