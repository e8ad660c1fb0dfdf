/* The queue of appended bytes. queue.h has the layout and the invariants. */
#include "wal/queue.h"

#include "os/base/error.h"

enum { MIN_CHUNK_BYTES = 256 << 10, MAX_SPARE_BYTES = 64 << 20 };

static void release_chunks(const os_table *os, wal_chunk *chunk) {
    while (chunk != NULL) {
        wal_chunk *next = chunk->next;
        memory_release(os, chunk);
        chunk = next;
    }
}

/* Returns the most recently used spare chunk that holds `size` bytes, which is the likeliest to be
 * in the cache. If none is large enough, they are all too small for the present load: frees them,
 * and returns null. */
static wal_chunk *take_spare(wal_queue *queue, const os_table *os, size_t size) {
    for (wal_chunk **link = &queue->spares; *link != NULL; link = &(*link)->next) {
        wal_chunk *chunk = *link;
        if (chunk->capacity >= size) {
            *link = chunk->next;
            queue->spare_bytes -= chunk->capacity;
            return chunk;
        }
    }
    release_chunks(os, queue->spares);
    queue->bytes -= queue->spare_bytes;
    queue->spares = NULL;
    queue->spare_bytes = 0;
    return NULL;
}

OUT_OF_LINE pawl_status wal_queue_extend(wal_queue *queue, const os_table *os, size_t size) {
    wal_chunk *chunk = take_spare(queue, os, size);
    if (chunk == NULL) {
        /* The extra eighth is for the small commits that follow a fence. */
        const size_t capacity = round_up(size + size / 8, MIN_CHUNK_BYTES);
        chunk = os->allocate(os, sizeof *chunk + capacity, CACHE_LINE_BYTES);
        if (chunk == NULL) {
            return FAIL_MEMORY();
        }
        chunk->capacity = capacity;
        queue->bytes += capacity;
    }
    chunk->next = NULL;
    if (queue->tail != NULL) {
        queue->tail->size = (size_t)(queue->free_start - queue->tail->data);
        queue->tail->next = chunk;
    } else {
        queue->head = chunk;
    }
    queue->tail = chunk;
    queue->free_start = chunk->data;
    queue->free_end = chunk->data + chunk->capacity;
    if (HAS_ASSERTIONS) {
        wal_queue_check_invariants(queue);
    }
    return PAWL_OK;
}

const uint8_t *wal_queue_take(wal_queue *queue, const os_table *os, size_t *size) {
    ASSERT(queue->head != NULL && *size > 0);
    while (queue->head->next != NULL && queue->head_taken == queue->head->size) {
        wal_chunk *used = queue->head;
        queue->head = used->next;
        queue->head_taken = 0;
        if (queue->spare_bytes + used->capacity <= MAX_SPARE_BYTES) {
            used->next = queue->spares;
            queue->spares = used;
            queue->spare_bytes += used->capacity;
        } else {
            queue->bytes -= used->capacity;
            memory_release(os, used);
        }
    }
    if (queue->head->next != NULL) {
        *size = min_u64(*size, queue->head->size - queue->head_taken);
    }
    const uint8_t *bytes = queue->head->data + queue->head_taken;
    queue->head_taken += *size;
    ASSERT(*size > 0 && queue->head_taken <= queue->head->capacity);
    return bytes;
}

void wal_queue_release(wal_queue *queue, const os_table *os) {
    release_chunks(os, queue->head);
    release_chunks(os, queue->spares);
}

void wal_queue_check_invariants(const wal_queue *queue) {
    size_t used_bytes = 0;
    const wal_chunk *last = NULL;
    for (const wal_chunk *chunk = queue->head; chunk != NULL; chunk = chunk->next) {
        const size_t held = chunk->next != NULL ? chunk->size : chunk->capacity;
        ASSERT(held <= chunk->capacity);
        ASSERT(chunk != queue->head || queue->head_taken <= held);
        used_bytes += chunk->capacity;
        last = chunk;
    }
    ASSERT(last == queue->tail);
    size_t spare_bytes = 0;
    for (const wal_chunk *chunk = queue->spares; chunk != NULL; chunk = chunk->next) {
        spare_bytes += chunk->capacity;
    }
    ASSERT(spare_bytes == queue->spare_bytes && spare_bytes <= MAX_SPARE_BYTES);
    ASSERT(used_bytes + spare_bytes == queue->bytes);
}
