/* A ring that keeps the log's newest frames in memory. Frames are built in it and
 * written from it. The checkpointer reads them from it, so that in the steady state the log is
 * never read from the disk.
 *
 * 1. The byte at a position is at `ring[position % size]`. The ring is two segments long, and no
 *    frame crosses a segment's end, so no frame wraps.
 * 2. `start` is on a sector. The ring holds every byte from there to the end of the newest frame,
 *    which is at most `size` bytes.
 * 3. Only the thread that is writing a span changes `start` or the ring. It moves `start` past old
 *    frames, with the mutex held, before it overwrites them. */
#ifndef PAWL_WAL_RING_H
#define PAWL_WAL_RING_H

#include "os/base/buffer.h"
#include "os/thread.h"
#include "wal/format.h"

typedef struct wal_ring {
    os_mutex mutex; /* guards `start`, and the bytes from there to the durable position */
    uint8_t *ring;  /* mapped for direct I/O */
    uint64_t size;
    uint64_t start; /* the oldest position that is still held */
} wal_ring;

/* Makes an empty ring whose first frame will be at `position`. */
pawl_status wal_ring_open(wal_ring *ring, const wal_file *log, uint64_t position);
/* Frees the ring. Does nothing to a zeroed ring, or to one that failed to open. */
void wal_ring_close(wal_ring *ring, const os_table *os);

/* Returns the memory in which to build the frame at `position`, and evicts the oldest frames if the
 * ring is full. Only the thread that is writing may call it, without the ring's mutex. */
uint8_t *wal_ring_claim(wal_ring *ring, uint64_t position, uint64_t bytes);

/* Sets `*held` to whether the ring still holds the frame at `position`, which must be durable. If
 * so, copies its header and appends its payload to `payload`. Takes the ring's mutex, and fails
 * only for lack of memory. */
pawl_status wal_ring_read(wal_ring *ring, const os_table *os, uint64_t position,
                          wal_frame_header *header, byte_buffer *payload, bool *held);

/* Asserts invariants 1 and 2 after the frames from position `first` up to `end` were written. Only
 * the thread that wrote them may call it. */
void wal_ring_check_invariants(const wal_ring *ring, uint64_t first, uint64_t end);

#endif
