/* The newest frames, kept in memory. Frames are built here and written from here, and the
 * checkpointer reads them here, so that in the steady state the log is never read from the disk. */
#ifndef PAWL_WAL_MIRROR_H
#define PAWL_WAL_MIRROR_H

#include "os/base/buffer.h"
#include "os/thread.h"
#include "wal/format.h"

typedef struct wal_mirror {
    os_mutex mutex; /* guards `start`, and the bytes from there to the durable position */
    uint8_t *ring;  /* two segments, so that no frame wraps */
    uint64_t size;
    uint64_t start;
} wal_mirror;

pawl_status wal_mirror_open(wal_mirror *mirror, const wal_file *log, uint64_t position);
void wal_mirror_close(wal_mirror *mirror, const os_table *os);

/* Room for the frame at `position`, at the cost of the oldest. */
uint8_t *wal_mirror_claim(wal_mirror *mirror, uint64_t position, uint64_t bytes);

/* Appends the payload of the durable frame at `position`, if it is still `held`. */
pawl_status wal_mirror_read(wal_mirror *mirror, const os_table *os, uint64_t position,
                            wal_frame_header *header, byte_buffer *payload, bool *held);

#endif
