/* The bytes that were appended to the log and are not yet in a frame. */
#ifndef PAWL_WAL_QUEUE_H
#define PAWL_WAL_QUEUE_H

#include "os/base/memory.h"

typedef struct wal_chunk {
    struct wal_chunk *next;
    size_t capacity;
    size_t size; /* known once `next` is set */
    _Alignas(CACHE_LINE_BYTES) uint8_t data[];
} wal_chunk;

/* The log's mutex guards everything but the appender's two pointers, and the bytes. */
typedef struct wal_queue {
    uint8_t *free_start;
    uint8_t *free_end;
    wal_chunk *tail;
    wal_chunk *head;
    size_t head_taken;
    wal_chunk *spares;
    size_t spare_bytes;
    size_t bytes; /* of all its chunks */
} wal_queue;

/* Starts a new chunk with at least `size` free bytes. */
pawl_status wal_queue_extend(wal_queue *queue, const os_table *os, size_t size);

/* Takes the next adjacent bytes, up to `*size`, of which the queue must hold as many. They are
 * valid until the next call. */
const uint8_t *wal_queue_take(wal_queue *queue, const os_table *os, size_t *size);

void wal_queue_release(wal_queue *queue, const os_table *os);

#endif
