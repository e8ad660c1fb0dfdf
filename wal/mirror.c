/* The ring of the log's newest frames. mirror.h has the invariants. */
#include "wal/mirror.h"

#include "os/base/error.h"
#include "os/thread.h"

#include <string.h>

pawl_status wal_mirror_open(wal_mirror *mirror, const wal_file *log, uint64_t position) {
    mirror->size = 2 * log->segment_bytes;
    mirror->start = position;
    mirror->ring = log->os->map(log->os, mirror->size, true);
    if (mirror->ring == NULL) {
        return FAIL_MEMORY();
    }
    mutex_init(&mirror->mutex);
    return PAWL_OK;
}

void wal_mirror_close(wal_mirror *mirror, const os_table *os) {
    if (mirror->ring != NULL) {
        os->unmap(os, mirror->ring, mirror->size, true);
        mutex_destroy(&mirror->mutex);
    }
}

uint8_t *wal_mirror_claim(wal_mirror *mirror, uint64_t position, uint64_t bytes) {
    ASSERT_UNLOCKED(&mirror->mutex);
    ASSERT(position >= mirror->start);
    ASSERT(bytes <= mirror->size / 2 && position % mirror->size + bytes <= mirror->size);
    /* Only this thread changes `start`, so it may read it without the mutex. It evicts an extra
     * eighth of the ring, so that small frames seldom have to wait for a reader. */
    if (position + bytes > mirror->start + mirror->size) {
        mutex_lock(&mirror->mutex);
        mirror->start = position + bytes - mirror->size + mirror->size / 8;
        mutex_unlock(&mirror->mutex);
    }
    return mirror->ring + position % mirror->size;
}

pawl_status wal_mirror_read(wal_mirror *mirror, const os_table *os, uint64_t position,
                            wal_frame_header *header, byte_buffer *payload, bool *held) {
    pawl_status status = PAWL_OK;
    mutex_lock(&mirror->mutex);
    *held = position >= mirror->start;
    if (*held) {
        const uint8_t *frame = mirror->ring + position % mirror->size;
        memcpy(header, frame, sizeof *header);
        status = buffer_append(os, payload, frame + sizeof *header, header->payload_bytes);
    }
    mutex_unlock(&mirror->mutex);
    return status;
}

void wal_mirror_check_invariants(const wal_mirror *mirror, uint64_t first, uint64_t end) {
    ASSERT(mirror->start % OS_SECTOR_BYTES == 0);
    ASSERT(mirror->start <= end && end - mirror->start <= mirror->size);
    if (first < mirror->start) {
        return; /* the span is longer than the ring, and has evicted its own first frame */
    }
    for (uint64_t position = first; position != end;) {
        wal_frame_header header;
        memcpy(&header, mirror->ring + position % mirror->size, sizeof header);
        ASSERT(header.magic == WAL_FRAME_MAGIC && header.position == position);
        position += wal_frame_bytes(header.payload_bytes);
        ASSERT(position <= end);
    }
}
