/* Carries events from their emitters to their consumers. */
#include "ecs/run/events.h"

#include "ecs/run/runner.h"

#include <inttypes.h>

static pawl_status check_use(context *running, const pawl_queue *queue, const char *type,
                             bool emitting) {
    const system_plan *plan = running->execution->plan;
    if (running->exposed.worker < 0) {
        return FAIL(PAWL_MISUSE, "a hook has no events");
    }
    if (queue == NULL) {
        return PAWL_OK;
    }
    if (queue->runner != running->execution->runner ||
        !bits_have(emitting ? plan->emits : plan->consumes, queue->number)) {
        return FAIL(PAWL_DENIED, "system \"%s\" did not declare queue \"%s\"; add it to `%s`",
                    plan->name, queue->name, emitting ? "emits" : "consumes");
    }
    if (strcmp(queue->type, name_of(type).text) != 0) {
        return FAIL(PAWL_INVALID, "queue \"%s\" carries %s, not %.200s", queue->name, queue->type,
                    name_of(type).text);
    }
    running->uses_queues = true;
    return PAWL_OK;
}

static pawl_status check_size(const pawl_queue *queue, const void *event, size_t size) {
    return event != NULL && size == queue->event_size
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "queue \"%s\" carries events of %u bytes, not %zu", queue->name,
                      queue->event_size, event != NULL ? size : 0);
}

pawl_status pawl_context_writer(pawl_context *exposed, pawl_queue *queue, const char *type,
                                pawl_writer **writer) {
    context *running = (context *)exposed;
    REQUIRE(writer);
    *writer = NULL;
    REQUIRE(exposed);
    PAWL_TRY(check_use(running, queue, type, true));
    if (queue != NULL) {
        *writer = &running->writers[queue->number];
        (*writer)->context = running;
        (*writer)->queue = queue;
    }
    return PAWL_OK;
}

static uint32_t lane_to_fill(const system_execution *emitter) {
    return emitter->part == PART_RUNS_AGAIN ? ECHO_LANE : MAIN_LANE;
}

/* Where a consumer of a lane will be once the emitter has committed, since that may be
 * a consumer too. */
static uint64_t position_after(const system_execution *emitter, const pawl_queue *queue,
                               uint32_t lane, uint32_t consumer) {
    const queue_reader *own = &emitter->readers[queue->number];
    const bool is_own =
        bits_have(emitter->plan->consumes, queue->number) && own->consumer == consumer;
    return queue->lanes[lane]->consumers[consumer].position + (is_own ? own->taken[lane] : 0);
}

/* Returns how many events will wait in the emitter's lane before its own, and gives the consumer
 * that they wait for, or null if there is none. */
static uint64_t count_waiting(const system_execution *emitter, const pawl_queue *queue,
                              const event_consumer **last) {
    const uint32_t lane = lane_to_fill(emitter);
    const event_queue *filled = queue->lanes[lane];
    uint64_t oldest = filled->end;
    *last = filled->consumer_count > 0 ? filled->consumers : NULL;
    for (uint32_t i = 0; i < filled->consumer_count; i++) {
        if (position_after(emitter, queue, lane, i) < oldest) {
            oldest = position_after(emitter, queue, lane, i);
            *last = &filled->consumers[i];
        }
    }
    return filled->end - oldest;
}

OUT_OF_LINE static pawl_status explain_full(system_execution *emitter, const pawl_queue *queue) {
    const event_consumer *last = NULL;
    const uint64_t waiting = count_waiting(emitter, queue, &last);
    atomic_store(&emitter->was_held_up, true);
    return FAIL(PAWL_LIMIT,
                "queue \"%s\" holds at most %u events, and %" PRIu64
                " were waiting for its consumer \"%s\" before this run; take them sooner, emit "
                "fewer, or give the queue a larger `capacity` or `drops_oldest`",
                queue->name, queue->limit, waiting, last != NULL ? last->name : "");
}

/* Keeps the newer half of a writer's events, once it has twice as many as its queue can hold. */
OUT_OF_LINE static void drop_older_half(pawl_writer *writer) {
    const size_t bytes = (size_t)writer->queue->limit * writer->queue->event_size;
    memmove(writer->events.data, writer->events.data + writer->events.size - bytes, bytes);
    writer->dropped += (writer->events.size - bytes) / writer->queue->event_size;
    writer->events.size = bytes;
}

/* A writer refuses what could not fit even in an empty queue. events_prepare checks the rest. */
static pawl_status push(pawl_writer *writer, const void *event, size_t size) {
    const pawl_queue *queue = writer->queue;
    const uint64_t limit_bytes = (uint64_t)queue->limit * size;
    PAWL_TRY(check_size(queue, event, size));
    if (UNLIKELY(writer->events.size >= limit_bytes)) {
        if (!queue->drops_oldest) {
            return explain_full(writer->context->execution, queue);
        }
        /* A savepoint knows the writer by its size. */
        if (writer->events.size >= 2 * limit_bytes && !writer->context->has_savepoints) {
            drop_older_half(writer);
        }
    }
    return buffer_append(queue->runner->os, &writer->events, event, size);
}

void pawl_writer_push(pawl_writer *writer, const void *event, size_t size) {
    if (writer != NULL && LIKELY(writer->context->misuse.status == PAWL_OK)) {
        error_save(&writer->context->misuse, push(writer, event, size));
    }
}

static event_consumer *consumer_in(const system_execution *consumer, const pawl_queue *queue,
                                   uint32_t lane) {
    return &queue->lanes[lane]->consumers[consumer->readers[queue->number].consumer];
}

static uint64_t count_unread(const system_execution *consumer, const pawl_queue *queue,
                             uint32_t lane) {
    const bool runs_again = consumer->part == PART_RUNS_AGAIN;
    const bool reads = lane == MAIN_LANE ? !runs_again : runs_again || !queue->is_stored;
    if (!reads || queue->lanes[lane] == NULL) {
        return 0;
    }
    return queue->lanes[lane]->end - consumer_in(consumer, queue, lane)->position -
           consumer->readers[queue->number].taken[lane];
}

/* Copies out a lane's unread events, and returns their end. */
static uint8_t *take_unread(system_execution *consumer, const pawl_queue *queue, uint32_t lane,
                            uint8_t *events) {
    const uint64_t count = count_unread(consumer, queue, lane);
    if (count > 0) {
        const event_queue *source = queue->lanes[lane];
        memcpy(events, event_queue_at(source, source->end - count), count * queue->event_size);
        consumer->readers[queue->number].taken[lane] += count;
    }
    return events + count * queue->event_size;
}

static pawl_status check_consumer(context *running, const pawl_queue *queue, const char *type) {
    return running->grant->is_parallel
               ? FAIL(PAWL_MISUSE, "chunks cannot drain a queue; do it in the prepare step")
               : check_use(running, queue, type, false);
}

pawl_status pawl_context_drain(pawl_context *exposed, pawl_queue *queue, const char *type,
                               void *events, size_t size, size_t capacity, size_t *count) {
    context *running = (context *)exposed;
    REQUIRE(count);
    *count = 0;
    REQUIRE(exposed);
    PAWL_TRY(check_consumer(running, queue, type));
    if (queue == NULL) {
        return PAWL_OK;
    }
    system_execution *consumer = running->execution;
    *count = count_unread(consumer, queue, ECHO_LANE) + count_unread(consumer, queue, MAIN_LANE);
    if (*count > capacity) {
        return FAIL(PAWL_LIMIT, "queue \"%s\" has %zu events, and the buffer holds %zu",
                    queue->name, *count, capacity);
    }
    if (capacity > 0) {
        PAWL_TRY(check_size(queue, events, size));
        uint8_t *rest = take_unread(consumer, queue, ECHO_LANE, events);
        (void)take_unread(consumer, queue, MAIN_LANE, rest);
    }
    return PAWL_OK;
}

pawl_status pawl_context_borrow(pawl_context *exposed, pawl_queue *queue, const char *type,
                                size_t size, const void **events, size_t *count) {
    context *running = (context *)exposed;
    REQUIRE(events);
    REQUIRE(count);
    *events = NULL;
    *count = 0;
    REQUIRE(exposed);
    PAWL_TRY(check_consumer(running, queue, type));
    if (queue == NULL) {
        return PAWL_OK;
    }
    PAWL_TRY(check_size(queue, events, size));
    system_execution *consumer = running->execution;
    queue_reader *reader = &consumer->readers[queue->number];
    const uint64_t echoed = count_unread(consumer, queue, ECHO_LANE);
    const uint64_t unread = echoed + count_unread(consumer, queue, MAIN_LANE);
    if (echoed > 0) {
        PAWL_TRY(MEMORY_RESERVE(queue->runner->os, reader->joined.data, reader->joined.capacity,
                                unread * size));
        (void)take_unread(consumer, queue, MAIN_LANE,
                          take_unread(consumer, queue, ECHO_LANE, reader->joined.data));
        *events = reader->joined.data;
    } else if (unread > 0) {
        *events = event_queue_at(queue->lanes[MAIN_LANE], queue->lanes[MAIN_LANE]->end - unread);
        reader->taken[MAIN_LANE] += unread;
    }
    *count = unread;
    return PAWL_OK;
}

static uint64_t count_emitted(system_execution *emitter, const pawl_queue *queue) {
    uint64_t bytes = 0;
    for (uint32_t k = 0; k <= emitter->slice_count; k++) {
        bytes += context_at(emitter, k)->writers[queue->number].events.size;
    }
    return bytes > 0 ? bytes / queue->event_size : 0;
}

static pawl_status make_room(system_execution *emitter, pawl_queue *queue, uint64_t emitted) {
    const uint32_t lane = lane_to_fill(emitter);
    const event_queue *filled = queue->lanes[lane];
    const event_consumer *last = NULL;
    uint64_t needed = count_waiting(emitter, queue, &last) + emitted;
    if (needed > queue->limit && !queue->drops_oldest) {
        return explain_full(emitter, queue);
    }
    needed = min_u64(needed, queue->limit);
    queue->peak = max_u64(queue->peak, needed);
    /* With twice the room that is needed, appending seldom moves the events that wait. */
    return needed + needed / 2 <= filled->capacity
               ? PAWL_OK
               : queue_resize(queue, lane,
                              max_u64(2 * needed, filled->end - event_queue_oldest(filled)));
}

pawl_status events_prepare(system_execution *running) {
    for (uint32_t i = 0; i < running->runner->catalog.queue_count; i++) {
        pawl_queue *queue = running->runner->queues[i];
        const uint64_t emitted =
            bits_have(running->plan->emits, i) ? count_emitted(running, queue) : 0;
        if (emitted > 0) {
            PAWL_TRY(make_room(running, queue, emitted));
        }
    }
    return PAWL_OK;
}

/* The system's place in a stored queue, or null if its run takes nothing from that. */
static event_consumer *stored_consumer(const system_execution *running, const pawl_queue *queue) {
    return queue->is_stored && running->part == PART_RUNS &&
                   bits_have(running->plan->consumes, queue->number)
               ? consumer_in(running, queue, MAIN_LANE)
               : NULL;
}

bool events_change_stored(system_execution *running) {
    for (uint32_t i = 0; running->part == PART_RUNS && i < running->runner->catalog.queue_count;
         i++) {
        const pawl_queue *queue = running->runner->queues[i];
        const event_consumer *consumer = stored_consumer(running, queue);
        if (consumer != NULL &&
            (running->readers[i].taken[MAIN_LANE] > 0 || consumer->failures > 0)) {
            return true;
        }
        for (uint32_t k = 0; queue->is_stored && k <= running->slice_count; k++) {
            if (context_at(running, k)->writers[i].events.size > 0) {
                return true;
            }
        }
    }
    return false;
}

static void consume(const system_execution *running, const pawl_queue *queue, bool ends_run) {
    const uint64_t *taken = running->readers[queue->number].taken;
    for (uint32_t lane = 0; lane < QUEUE_LANES; lane++) {
        if (taken[lane] > 0) {
            consumer_in(running, queue, lane)->position += taken[lane];
        }
    }
    event_consumer *consumer = stored_consumer(running, queue);
    if (consumer != NULL && consumer->failures > 0 && (ends_run || taken[MAIN_LANE] > 0)) {
        consumer->failures = 0;
    }
}

/* Each consumer that would be too far behind loses its oldest events. */
static void deliver(const pawl_writer *writer, uint32_t lane) {
    pawl_queue *queue = writer->queue;
    event_queue *filled = queue->lanes[lane];
    const uint64_t offered = writer->events.size / queue->event_size;
    const uint64_t taken = min_u64(offered, queue->limit);
    for (uint32_t i = 0; queue->drops_oldest && i < filled->consumer_count; i++) {
        const uint64_t waiting = filled->end - filled->consumers[i].position + taken;
        const uint64_t lost = waiting - min_u64(waiting, queue->limit);
        filled->consumers[i].position += lost;
        queue->overflowed += lost + writer->dropped + offered - taken;
    }
    event_queue_append(filled, writer->events.data + (offered - taken) * queue->event_size, taken);
}

void events_commit(system_execution *running, bool ends_run) {
    for (uint32_t i = 0; i < running->runner->catalog.queue_count; i++) {
        consume(running, running->runner->queues[i], ends_run);
        for (uint32_t k = 0; k <= running->slice_count; k++) {
            const pawl_writer *writer = &context_at(running, k)->writers[i];
            if (writer->events.size > 0) {
                deliver(writer, lane_to_fill(running));
            }
        }
    }
}

void events_clear(context *part) {
    system_execution *execution = part->execution;
    for (uint32_t i = 0; i < execution->runner->catalog.queue_count; i++) {
        if (part->writers[i].events.size > 0) {
            buffer_clear(execution->runner->os, &part->writers[i].events);
        }
        part->writers[i].dropped = 0;
        memset(execution->readers[i].taken, 0, sizeof execution->readers[i].taken);
    }
    part->uses_queues = false;
}

static uint64_t count_stored(const system_execution *running, const pawl_queue *queue) {
    const event_consumer *consumer = stored_consumer(running, queue);
    return consumer != NULL ? queue->lanes[MAIN_LANE]->end - consumer->position : 0;
}

bool events_are_stored_for(const system_execution *consumer) {
    for (uint32_t i = 0; i < consumer->runner->catalog.queue_count; i++) {
        if (count_stored(consumer, consumer->runner->queues[i]) > 0) {
            return true;
        }
    }
    return false;
}

/* If the events cannot be set aside, they go on waiting, and the next failure tries again. */
void events_count_failure(system_execution *failed) {
    for (uint32_t i = 0; i < failed->runner->catalog.queue_count; i++) {
        const pawl_queue *queue = failed->runner->queues[i];
        const uint64_t waiting = count_stored(failed, queue);
        if (waiting == 0) {
            continue;
        }
        event_consumer *consumer = consumer_in(failed, queue, MAIN_LANE);
        consumer->failures =
            (uint32_t)min_u64((uint64_t)consumer->failures + 1, MAX_CONSUMER_FAILURES);
        if (consumer->failures == MAX_CONSUMER_FAILURES &&
            db_set_events_aside(failed->db, queue->lanes[MAIN_LANE], consumer,
                                queue->lanes[MAIN_LANE]->end) == PAWL_OK) {
            consumer->failures = 0;
            failed->readers[i].set_aside = waiting;
        }
    }
    db_note_events(failed->db);
}
