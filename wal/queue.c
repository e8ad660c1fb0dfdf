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

/* The most recently used first: it is the likeliest to be in the cache. If none fits, they are too
 * small for the present load, and are freed. */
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
        /* With room for the small commits that follow a fence. */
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
    return PAWL_OK;
}

const uint8_t *wal_queue_take(wal_queue *queue, const os_table *os, size_t *size) {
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
    return bytes;
}

void wal_queue_release(wal_queue *queue, const os_table *os) {
    release_chunks(os, queue->head);
    release_chunks(os, queue->spares);
}
