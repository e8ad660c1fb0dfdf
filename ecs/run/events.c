/* Creates queues, and carries events from their emitters to their consumers. */
#include "ecs/run/events.h"

#include "ecs/run/runner.h"

enum { DEFAULT_CAPACITY = 1 << 16, MAX_QUEUE_BYTES = 1 << 30 };

static pawl_status describe_queue(const system_runner *runner, const pawl_queue_options *options,
                                  pawl_queue *queue) {
    PAWL_TRY(name_adopt(queue->name, options->name, "queue"));
    const name_view type = name_of(options->type);
    if (type.length == 0 || type.length > PAWL_MAX_NAME_BYTES || options->event_size == 0) {
        return FAIL(PAWL_INVALID, "queue \"%s\" needs a type's name and size", queue->name);
    }
    if (catalog_find_queue(&runner->catalog, name_of(queue->name)) < runner->catalog.queue_count) {
        return FAIL(PAWL_INVALID, "queue \"%s\" is added twice", queue->name);
    }
    memcpy(queue->type, type.text, type.length);
    queue->runner = runner;
    queue->number = runner->catalog.queue_count;
    queue->event_size = options->event_size;
    queue->capacity = options->capacity > 0 ? options->capacity : DEFAULT_CAPACITY;
    if (queue->number == PAWL_MAX_QUEUES ||
        (uint64_t)queue->capacity * queue->event_size > MAX_QUEUE_BYTES) {
        return FAIL(PAWL_LIMIT, "queue \"%s\": a runtime has at most %d queues, of 1 GiB each",
                    queue->name, PAWL_MAX_QUEUES);
    }
    return PAWL_OK;
}

pawl_status events_add_queue(system_runner *runner, const pawl_queue_options *options,
                             pawl_queue **queue) {
    const pawl_queue_options chosen = options != NULL ? *options : (pawl_queue_options){0};
    pawl_queue described = {0};
    PAWL_TRY(describe_queue(runner, &chosen, &described));
    /* The whole capacity is allocated now, so that delivering after a commit cannot fail. */
    pawl_queue *added = memory_allocate(runner->os, sizeof *added + (size_t)described.capacity *
                                                                        described.event_size);
    if (added == NULL) {
        return FAIL_MEMORY();
    }
    *added = described;
    added->events = (uint8_t *)(added + 1);
    runner->catalog.queue_names[added->number] = added->name;
    *queue = runner->queues[runner->catalog.queue_count++] = added;
    return PAWL_OK;
}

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

void pawl_writer_push(pawl_writer *writer, const void *event, size_t size) {
    if (writer == NULL) {
        return;
    }
    const pawl_queue *queue = writer->queue;
    pawl_status status = check_size(queue, event, size);
    if (status == PAWL_OK &&
        writer->events.size >= (size_t)(queue->capacity - queue->count) * size) {
        writer->overflowed++;
    } else if (status == PAWL_OK) {
        status = buffer_append(queue->runner->os, &writer->events, event, size);
    }
    error_save(&writer->context->misuse, status);
}

pawl_status pawl_context_drain(pawl_context *exposed, pawl_queue *queue, const char *type,
                               void *events, size_t size, size_t capacity, size_t *count) {
    context *running = (context *)exposed;
    REQUIRE(count);
    *count = 0;
    REQUIRE(exposed);
    if (running->grant->is_parallel) {
        return FAIL(PAWL_MISUSE, "chunks cannot drain a queue; do it in the prepare step");
    }
    PAWL_TRY(check_use(running, queue, type, false));
    if (queue == NULL) {
        return PAWL_OK;
    }
    uint64_t *consuming = &running->execution->consuming[queue->number];
    *count = queue->first + queue->count - *consuming;
    if (*count > capacity) {
        return FAIL(PAWL_LIMIT, "queue \"%s\" has %zu events, and the buffer holds %zu",
                    queue->name, *count, capacity);
    }
    if (capacity > 0) {
        PAWL_TRY(check_size(queue, events, size));
        memcpy(events, queue->events + (*consuming - queue->first) * size, *count * size);
        *consuming += *count;
    }
    return PAWL_OK;
}

static void deliver(const pawl_writer *writer) {
    pawl_queue *queue = writer->queue;
    const size_t offered = writer->events.size / queue->event_size;
    const size_t taken = min_u64(offered, queue->capacity - queue->count);
    if (taken > 0) {
        memcpy(queue->events + (size_t)queue->count * queue->event_size, writer->events.data,
               taken * queue->event_size);
    }
    queue->count += (uint32_t)taken;
    queue->overflowed += writer->overflowed + offered - taken;
}

void events_settle(context *part, bool committed) {
    system_execution *execution = part->execution;
    for (uint32_t i = 0; i < execution->runner->catalog.queue_count; i++) {
        pawl_writer *writer = &part->writers[i];
        if (committed && writer->queue != NULL) {
            deliver(writer);
        }
        writer->events.size = writer->overflowed = 0;
        execution->consumed[i] = execution->consuming[i] =
            committed ? execution->consuming[i] : execution->consumed[i];
    }
    part->uses_queues = false;
}

void events_trim(system_runner *runner) {
    runner->stats.events_overflowed = 0;
    for (uint32_t i = 0; i < runner->catalog.queue_count; i++) {
        pawl_queue *queue = runner->queues[i];
        uint64_t slowest = queue->first + queue->count;
        for (size_t k = 0; queue->count > 0 && k < runner->catalog.system_count; k++) {
            if (bits_have(runner->catalog.plans[k]->consumes, i)) {
                slowest = min_u64(slowest, runner->executions[k].consumed[i]);
            }
        }
        const size_t dropped = slowest - queue->first;
        queue->first = slowest;
        queue->count -= (uint32_t)dropped;
        memmove(queue->events, queue->events + dropped * queue->event_size,
                (size_t)queue->count * queue->event_size);
        runner->stats.events_overflowed += queue->overflowed;
    }
}

void events_check_invariants(const system_runner *runner) {
    for (uint32_t i = 0; i < runner->catalog.queue_count; i++) {
        const pawl_queue *queue = runner->queues[i];
        ASSERT(queue->number == i && runner->catalog.queue_names[i] == queue->name);
        ASSERT(queue->count <= queue->capacity);
        for (size_t k = 0; k < runner->catalog.system_count; k++) {
            const system_execution *consumer = &runner->executions[k];
            if (bits_have(consumer->plan->consumes, i)) {
                const uint64_t consumed = consumer->consumed[i];
                ASSERT(consumed >= queue->first && consumed <= queue->first + queue->count);
                ASSERT(consumer->consuming[i] == consumed);
            }
        }
    }
}
