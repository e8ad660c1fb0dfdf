/* Creates and frees queues, and hands the stored ones to the database. */
#include "ecs/run/events.h"
#include "ecs/run/runner.h"

enum {
    MAX_DECLARED_BYTES = 1 << 30,
    KEPT_BYTES = 64 << 10, /* a queue never shrinks below this */
    SHRINK_TICKS = 256
};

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
    const uint64_t limit =
        or_default(options->capacity, max_u64(PAWL_DEFAULT_QUEUE_BYTES / queue->event_size, 1));
    queue->limit = (uint32_t)min_u64(limit, MAX_QUEUE_BYTES / queue->event_size);
    queue->drops_oldest = options->drops_oldest;

    queue->is_stored = runner->db != NULL && !options->transient;
    if (queue->number == PAWL_MAX_QUEUES || limit * queue->event_size > MAX_DECLARED_BYTES ||
        queue->limit == 0) {
        return FAIL(PAWL_LIMIT, "queue \"%s\": a runtime has at most %d queues, of 1 GiB each",
                    queue->name, PAWL_MAX_QUEUES);
    }
    return PAWL_OK;
}

pawl_status queues_add(system_runner *runner, const pawl_queue_options *options,
                       pawl_queue **queue) {
    const pawl_queue_options chosen = options != NULL ? *options : (pawl_queue_options){0};
    pawl_queue described = {0};
    PAWL_TRY(describe_queue(runner, &chosen, &described));
    if (strcmp(described.type, TRANSITION_TYPE) == 0) {
        return FAIL(PAWL_INVALID, "queue \"%s\": the type %s is Pawl's own; wrap it in a struct",
                    described.name, described.type);
    }
    pawl_queue *added = memory_allocate(runner->os, sizeof *added);
    if (added == NULL) {
        return FAIL_MEMORY();
    }
    *added = described;
    runner->catalog.queue_names[added->number] = added->name;
    *queue = runner->queues[runner->catalog.queue_count++] = added;
    return PAWL_OK;
}

static pawl_status open_lane(system_runner *runner, const pawl_queue *queue, event_queue **lane) {
    const system_catalog *catalog = &runner->catalog;
    uint32_t count = 0;
    for (size_t i = 0; i < catalog->system_count; i++) {
        if (bits_have(catalog->plans[i]->consumes, queue->number)) {
            runner->executions[i].readers[queue->number].consumer = count++;
        }
    }
    *lane = event_queue_create(runner->os, queue->name, queue->type, queue->event_size, count);
    if (*lane == NULL) {
        return FAIL_MEMORY();
    }
    event_consumer *consumer = (*lane)->consumers;
    for (size_t i = 0; i < catalog->system_count; i++) {
        if (bits_have(catalog->plans[i]->consumes, queue->number)) {
            memcpy((consumer++)->name, catalog->plans[i]->name, NAME_BYTES);
        }
    }
    return PAWL_OK;
}

pawl_status queues_open(system_runner *runner) {
    event_queue *stored[PAWL_MAX_QUEUES] = {0};
    size_t count = 0;
    pawl_status status = PAWL_OK;
    for (uint32_t i = 0; status == PAWL_OK && i < runner->catalog.queue_count; i++) {
        pawl_queue *queue = runner->queues[i];
        status = open_lane(runner, queue, &queue->lanes[MAIN_LANE]);
        if (queue->is_stored) {
            stored[count++] = queue->lanes[MAIN_LANE];
        }
    }
    if (status == PAWL_OK && runner->db != NULL) {
        status = db_adopt_queues(runner->db, stored, count, &runner->stats.events_unclaimed);
    }
    for (size_t i = 0; i < count; i++) {
        event_queue_destroy(runner->os, stored[i]); /* null if the database has taken it */
    }

    return status;
}

pawl_status queues_open_echoes(system_runner *runner) {
    for (size_t k = 0; k < runner->catalog.system_count; k++) {
        const system_execution *emitter = &runner->executions[k];
        for (uint32_t i = 0; emitter->part == PART_RUNS_AGAIN && i < runner->catalog.queue_count;
             i++) {
            pawl_queue *queue = runner->queues[i];
            if (bits_have(emitter->plan->emits, i) && queue->lanes[ECHO_LANE] == NULL) {
                PAWL_TRY(open_lane(runner, queue, &queue->lanes[ECHO_LANE]));
            }
        }
    }
    return PAWL_OK;
}

void queues_close_echoes(system_runner *runner) {
    for (uint32_t i = 0; i < runner->catalog.queue_count; i++) {
        event_queue_destroy(runner->os, runner->queues[i]->lanes[ECHO_LANE]);
        runner->queues[i]->lanes[ECHO_LANE] = NULL;
    }
}

pawl_status queue_resize(const pawl_queue *queue, uint32_t lane, uint64_t capacity) {
    const system_runner *runner = queue->runner;
    return queue->is_stored && lane == MAIN_LANE
               ? db_resize_queue(runner->db, queue->lanes[lane], capacity)
               : event_queue_resize(runner->os, queue->lanes[lane], capacity);
}

static void shrink(pawl_queue *queue) {
    const event_queue *lane = queue->lanes[MAIN_LANE];
    const uint64_t waiting = lane->end - event_queue_oldest(lane);
    const uint64_t needed =
        max_u64(max_u64(queue->peak, waiting), KEPT_BYTES / queue->event_size + 1);
    if (lane->capacity > 4 * needed) {
        (void)queue_resize(queue, MAIN_LANE, 2 * needed); /* it can stay as it is */
    }
    queue->peak = waiting;
}

void queues_trim(system_runner *runner) {
    runner->stats.events_overflowed = 0;
    for (uint32_t i = 0; i < runner->catalog.queue_count; i++) {
        runner->stats.events_overflowed += runner->queues[i]->overflowed;
        if (runner->stats.ticks % SHRINK_TICKS == 0) {
            shrink(runner->queues[i]);
        }
    }
}

void queues_release(system_runner *runner) {
    queues_close_echoes(runner);
    for (uint32_t i = 0; i < runner->catalog.queue_count; i++) {
        if (!runner->queues[i]->is_stored) {
            event_queue_destroy(runner->os, runner->queues[i]->lanes[MAIN_LANE]);
        }
        memory_release(runner->os, runner->queues[i]);
    }
}

void queues_check_invariants(const system_runner *runner) {
    for (uint32_t i = 0; i < runner->catalog.queue_count; i++) {
        const pawl_queue *queue = runner->queues[i];
        ASSERT(queue->number == i && runner->catalog.queue_names[i] == queue->name);
        event_queue_check_invariants(queue->lanes[MAIN_LANE]);

        for (size_t k = 0; k < runner->catalog.system_count; k++) {
            const queue_reader *reader = &runner->executions[k].readers[i];
            ASSERT(reader->taken[MAIN_LANE] == 0 && reader->taken[ECHO_LANE] == 0);
        }
    }
}
