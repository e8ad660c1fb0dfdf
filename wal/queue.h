/* The queue of bytes that were appended to the log and are not yet in a frame. It is a list of
 * chunks. The appender fills the last chunk, and the thread that is writing drains the first.
 *
 *     head                            tail
 *     [ taken | waiting ] -> ... ->   [ waiting | free ]
 *             ^ head_taken                      ^ free_start
 *
 * The caller of every function here holds the log's mutex, or is closing the log. The mutex guards
 * all but `free_start`, `free_end` and the free bytes between them, which belong to the appender. A
 * zeroed queue is empty.
 *
 * 1. `tail` is the last chunk of the list from `head`. Both are null until the first chunk is
 *    added.
 * 2. Every chunk before `tail` has `size` set, at most to its capacity. `head_taken` lies within
 *    the bytes that `head` holds.
 * 3. `spare_bytes` is the capacity of the spare chunks, and is at most 64 MiB. `bytes` is the
 *    capacity of all chunks, spare or not. */
#ifndef PAWL_WAL_QUEUE_H
#define PAWL_WAL_QUEUE_H

#include "os/base/memory.h"

typedef struct wal_chunk {
    struct wal_chunk *next;
    size_t capacity;
    size_t size; /* the bytes appended to it; valid once `next` is set */
    _Alignas(CACHE_LINE_BYTES) uint8_t data[];
} wal_chunk;

typedef struct wal_queue {
    uint8_t *free_start;
    uint8_t *free_end;
    wal_chunk *tail;
    wal_chunk *head;
    size_t head_taken;
    wal_chunk *spares; /* drained chunks kept for reuse, the most recent first */
    size_t spare_bytes;
    size_t bytes;
} wal_queue;

/* Starts a new last chunk with at least `size` free bytes. Only the appender may call it. Fails
 * only for lack of memory. */
pawl_status wal_queue_extend(wal_queue *queue, const os_table *os, size_t size);

/* Removes up to `*size` contiguous bytes from the front and returns them, and lowers `*size` to
 * their number. The queue must hold at least `*size` bytes. The result is valid until the next
 * call. */
const uint8_t *wal_queue_take(wal_queue *queue, const os_table *os, size_t *size);

void wal_queue_release(wal_queue *queue, const os_table *os);

/* Asserts invariants 1 to 3. */
void wal_queue_check_invariants(const wal_queue *queue);

#endif
