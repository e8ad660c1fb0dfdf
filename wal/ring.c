/* The ring of the log's newest frames. ring.h has the invariants. */
#include "wal/ring.h"

#include "os/base/error.h"
#include "os/thread.h"

#include <string.h>

pawl_status wal_ring_open(wal_ring *ring, const wal_file *log, uint64_t position) {
    ring->size = 2 * log->segment_bytes;
    ring->start = position;
    ring->ring = log->os->map(log->os, ring->size, true);
    if (ring->ring == NULL) {
        return FAIL_MEMORY();
    }
    mutex_init(&ring->mutex);
    return PAWL_OK;
}

void wal_ring_close(wal_ring *ring, const os_table *os) {
    if (ring->ring != NULL) {
        os->unmap(os, ring->ring, ring->size, true);
        mutex_destroy(&ring->mutex);
    }
}

uint8_t *wal_ring_claim(wal_ring *ring, uint64_t position, uint64_t bytes) {
    ASSERT_UNLOCKED(&ring->mutex);
    ASSERT(position >= ring->start);
    ASSERT(bytes <= ring->size / 2 && position % ring->size + bytes <= ring->size);
    /* Only this thread changes `start`, so it may read it without the mutex. It evicts an extra
     * eighth of the ring, so that small frames seldom have to wait for a reader. */
    if (position + bytes > ring->start + ring->size) {
        mutex_lock(&ring->mutex);
        ring->start = position + bytes - ring->size + ring->size / 8;
        mutex_unlock(&ring->mutex);
    }
    return ring->ring + position % ring->size;
}

pawl_status wal_ring_read(wal_ring *ring, const os_table *os, uint64_t position,
                          wal_frame_header *header, byte_buffer *payload, bool *held) {
    pawl_status status = PAWL_OK;
    mutex_lock(&ring->mutex);
    *held = position >= ring->start;
    if (*held) {
        const uint8_t *frame = ring->ring + position % ring->size;
        memcpy(header, frame, sizeof *header);
        status = buffer_append(os, payload, frame + sizeof *header, header->payload_bytes);
    }
    mutex_unlock(&ring->mutex);
    return status;
}

void wal_ring_check_invariants(const wal_ring *ring, uint64_t first, uint64_t end) {
    ASSERT(ring->start % OS_SECTOR_BYTES == 0);
    ASSERT(ring->start <= end && end - ring->start <= ring->size);
    if (first < ring->start) {
        return; /* the span is longer than the ring, and has evicted its own first frame */
    }
    for (uint64_t position = first; position != end;) {
        wal_frame_header header;
        memcpy(&header, ring->ring + position % ring->size, sizeof header);
        ASSERT(header.magic == WAL_FRAME_MAGIC && header.position == position);
        position += wal_frame_bytes(header.payload_bytes);
        ASSERT(position <= end);
    }
}
