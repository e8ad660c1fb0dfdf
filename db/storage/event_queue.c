#include "db/storage/event_queue.h"

event_queue *event_queue_create(const os_table *os, const char *name, const char *type,
                                uint32_t event_size, uint32_t consumer_count) {
    ASSERT(strlen(name) < NAME_BYTES && strlen(type) < NAME_BYTES && event_size > 0);
    event_queue *queue = memory_zeroed(os, sizeof *queue + consumer_count * sizeof(event_consumer));
    if (queue != NULL) {
        memcpy(queue->name, name, strlen(name) + 1);
        memcpy(queue->type, type, strlen(type) + 1);
        queue->event_size = event_size;
        queue->consumer_count = consumer_count;
    }
    return queue;
}

void event_queue_destroy(const os_table *os, event_queue *queue) {
    if (queue != NULL) {
        memory_release(os, queue->events);
        memory_release(os, queue);
    }
}

pawl_status event_queue_resize(const os_table *os, event_queue *queue, uint64_t capacity) {
    const uint64_t oldest = event_queue_oldest(queue);
    ASSERT(capacity > 0 && queue->end - oldest <= capacity);
    uint8_t *events = os->allocate(os, capacity * queue->event_size, CACHE_LINE_BYTES);
    if (events == NULL) {
        return FAIL_MEMORY();
    }
    if (queue->end > oldest) {
        memcpy(events, event_queue_at(queue, oldest), (queue->end - oldest) * queue->event_size);
    }
    memory_release(os, queue->events);
    queue->events = events;
    queue->first = oldest;
    queue->capacity = capacity;
    return PAWL_OK;
}

pawl_status event_queue_reserve(const os_table *os, event_queue *queue, uint64_t capacity) {
    return capacity > queue->capacity ? event_queue_resize(os, queue, capacity) : PAWL_OK;
}

uint64_t event_queue_oldest(const event_queue *queue) {
    uint64_t oldest = queue->end;
    for (uint32_t i = 0; i < queue->consumer_count; i++) {
        oldest = min_u64(oldest, queue->consumers[i].position);
    }
    return oldest;
}

void event_queue_append(event_queue *queue, const void *events, uint64_t count) {
    if (count == 0) {
        return;
    }
    /* Waiting events are moved down only when that costs no more than those before them did. */
    const uint64_t oldest = event_queue_oldest(queue);
    if (queue->end - oldest <= oldest - queue->first ||
        queue->end - queue->first + count > queue->capacity) {
        memmove(queue->events, event_queue_at(queue, oldest),
                (queue->end - oldest) * queue->event_size);
        queue->first = oldest;
    }
    ASSERT(queue->end - queue->first + count <= queue->capacity);
    memcpy(queue->events + (queue->end - queue->first) * queue->event_size, events,
           count * queue->event_size);
    queue->end += count;
}

void event_queue_check_invariants(const event_queue *queue) {
    ASSERT(queue->first <= queue->end && queue->end - queue->first <= queue->capacity);
    for (uint32_t i = 0; i < queue->consumer_count; i++) {
        ASSERT(queue->first <= queue->consumers[i].position &&
               queue->consumers[i].position <= queue->end);
    }
}
