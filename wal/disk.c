/* Puts spans into the file: frames, extents and the back end. */
#include "wal/state.h"

#include <string.h>

/* Above this a span's own size outweighs the file system's work on an extent that was never
 * written.
 */
enum { SMALL_SPAN_BYTES = 128 << 10 };

/* A limit on the file's size can cut the same sector short for ever. */
enum { MAX_PARTIAL_WRITES = 100 };

static int write_all(wal *log, const uint8_t *data, size_t size, uint64_t offset) {
    const os_table *os = log->log.os;
    for (size_t done = 0, partial = 0; done < size;) {
        size_t written = 0;
        const int code =
            os->write_synced(os, log->writer, data + done, size - done, offset + done, &written);
        if (code != 0) {
            return code;
        }
        partial = log->stats.direct && written < OS_SECTOR_BYTES ? partial + 1 : 0;
        if (partial == MAX_PARTIAL_WRITES) {
            return EIO;
        }
        /* Direct I/O can go on only from a whole sector. */
        done += written >= OS_SECTOR_BYTES || log->stats.direct
                    ? written / OS_SECTOR_BYTES * OS_SECTOR_BYTES
                    : written;
    }
    return 0;
}

static pawl_status open_backend(wal *log) {
    const os_table *os = log->log.os;
    const pawl_log_backend wanted = log->settings.backend;
    log->stats.backend = wanted == PAWL_LOG_AUTO ? PAWL_LOG_IO_URING : wanted;
    int code = os->open_writer(os, log->log.file, log->stats.backend, &log->writer);
    if (code != 0 && wanted == PAWL_LOG_AUTO) {
        notify(log->settings.notices, PAWL_NOTE,
               "io_uring is refused here (error %d), so the log uses pwrite", code);
        log->stats.backend = PAWL_LOG_PWRITE;
        code = os->open_writer(os, log->log.file, PAWL_LOG_PWRITE, &log->writer);
    }
    if (code != 0 && wanted == PAWL_LOG_IO_URING) {
        return FAIL_OS(code, "io_uring was asked for (PAWL_LOG_AUTO falls back), and is refused");
    }
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot start writing", log->log.path);
}

/* Zeroes the sector after the log's end, so that a later write cannot complete a dropped frame. The
 * same write shows whether direct I/O works here. */
static pawl_status erase_tail(wal *log) {
    const os_table *os = log->log.os;
    const wal_cursor *end = &log->stats.cursor;
    uint8_t *zeroes = wal_mirror_claim(&log->mirror, end->position, OS_SECTOR_BYTES);
    const uint64_t offset = wal_cursor_offset(&log->log, end);
    log->stats.direct = os->set_direct(os, log->log.file, true) == 0;
    int code = write_all(log, zeroes, OS_SECTOR_BYTES, offset);
    if (code == EINVAL && log->stats.direct) {
        log->stats.direct = false;
        code = os->set_direct(os, log->log.file, false);
        code = code != 0 ? code : write_all(log, zeroes, OS_SECTOR_BYTES, offset);
    }
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot write the log", log->log.path);
}

static pawl_status adopt_extents(wal *log, const wal_reader *reader) {
    const wal_cursor *end = &reader->cursor;
    uint64_t extents = 0;
    PAWL_TRY(wal_file_extents(&log->log, &extents));
    if (end->extent >= extents) {
        return FAIL(PAWL_CORRUPT, "%s is cut short", log->log.path);
    }
    PAWL_TRY(MEMORY_RESERVE(log->log.os, log->extent_ends, log->extent_capacity, extents));
    log->extent_count = extents;
    const uint64_t last_end = end->position + wal_segment_rest(&log->log, end->position);
    for (size_t extent = 0; extent < extents; extent++) {
        const uint64_t used = extent < reader->extent_capacity ? reader->extent_ends[extent] : 0;
        log->extent_ends[extent] = used < last_end ? used : 0;
    }
    log->extent_ends[end->extent] = last_end;
    return PAWL_OK;
}

pawl_status wal_disk_open(wal *log, const wal_reader *reader) {
    const os_table *os = log->log.os;
    log->nonce = os->random(os) | 1;
    PAWL_TRY(adopt_extents(log, reader));
    PAWL_TRY(wal_mirror_open(&log->mirror, &log->log, reader->cursor.position));
    const int code = os->open(os, log->log.path, OS_OPEN_WRITE, &log->side.file);
    if (code != 0) {
        log->side.file = OS_NO_FILE;
        return FAIL_OS(code, "%s: cannot open the log", log->log.path);
    }
    PAWL_TRY(open_backend(log));
    PAWL_TRY(erase_tail(log));
    if (log->stats.direct) {
        (void)os->set_direct(os, log->side.file, true); /* buffered works as well */
    }
    return PAWL_OK;
}

void wal_disk_close(wal *log) {
    const os_table *os = log->log.os;
    if (log->writer != NULL) {
        os->close_writer(os, log->writer);
    }
    if (log->side.file.handle >= 0) {
        os->close(os, log->side.file);
    }
    wal_mirror_close(&log->mirror, os);
    memory_release(os, log->extent_ends);
}

/* `extent_count` if none. The extent that ends at `before` is kept: see rule 6 of the format. */
static size_t free_extent(const wal *log, uint64_t before) {
    size_t extent = 0;
    while (extent < log->extent_count && log->extent_ends[extent] >= max_u64(before, 1)) {
        extent++;
    }
    return extent;
}

static bool at_file_limit(const wal *log) {
    return (log->extent_count + 1) * log->log.segment_bytes > log->settings.file_limit_bytes;
}

/* Called with the mutex held, and lets it go meanwhile. */
static pawl_status grow(wal *log, bool zeroed) {
    const os_table *os = log->log.os;
    const size_t extent = log->extent_count;
    PAWL_TRY(MEMORY_RESERVE(os, log->extent_ends, log->extent_capacity, extent + 1));
    log->growing = true;
    mutex_unlock(&log->mutex);
    int code = os->resize(os, log->side.file, wal_extent_offset(&log->log, extent + 1));
    code = code != 0 || !zeroed ? code : wal_file_zero_extent(&log->side, extent);
    const bool syncing = code == 0;
    code = syncing ? os->sync(os, log->side.file) : code;
    const pawl_status status =
        code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot grow the log", log->log.path);
    if (syncing && code != 0) {
        wal_fail(log, status); /* a second sync could succeed without the data */
    }
    mutex_lock(&log->mutex);
    log->growing = false;
    if (status == PAWL_OK) {
        log->extent_ends[log->extent_count++] = 0;
    }
    pthread_cond_broadcast(&log->changed);
    return status;
}

void wal_prepare_extent(wal *log) {
    mutex_lock(&log->mutex);
    const uint64_t rest = wal_segment_rest(&log->log, log->stats.cursor.position);
    if (!log->growing && !at_file_limit(log) && log->last_span_bytes < SMALL_SPAN_BYTES &&
        rest <= log->log.segment_bytes / 4 * 3 &&
        free_extent(log, log->released) == log->extent_count) {
        (void)grow(log, true); /* the writer tries again when it needs the extent */
    }
    mutex_unlock(&log->mutex);
}

/* Asks for a checkpoint, and waits for it. Called with the mutex held. */
static void await_release(wal *log) {
    const uint64_t reserve = log->reserve;
    const uint64_t position = log->stats.cursor.position;
    mutex_unlock(&log->mutex);
    log->settings.on_progress(log->settings.user, position, true);
    mutex_lock(&log->mutex);
    while (log->reserve == reserve && log->failure.status == PAWL_OK) {
        condition_wait(&log->changed, &log->mutex);
    }
}

/* Finds an extent for the segment that starts at `position`. The file passes its limit only for a
 * span that is too large for it, which no checkpoint can help. */
static pawl_status claim_extent(wal *log, uint64_t position, uint32_t *claimed) {
    pawl_status status = PAWL_OK;
    mutex_lock(&log->mutex);
    while (status == PAWL_OK) {
        const size_t extent = free_extent(log, at_file_limit(log) ? log->reserve : log->released);
        if (log->failure.status != PAWL_OK) {
            status = error_restore(&log->failure);
        } else if (extent < log->extent_count) {
            log->extent_ends[extent] = position + log->log.segment_bytes;
            *claimed = (uint32_t)extent;
            break;
        } else if (log->growing) {
            condition_wait(&log->changed, &log->mutex);
        } else if (at_file_limit(log) &&
                   free_extent(log, log->stats.cursor.position) < log->extent_count) {
            await_release(log);
        } else {
            status = grow(log, false);
        }
    }
    mutex_unlock(&log->mutex);
    return status;
}

static void copy_from_queue(wal *log, uint8_t *to, size_t size) {
    while (size > 0) {
        size_t part = size;
        mutex_lock(&log->mutex);
        const uint8_t *from = wal_queue_take(&log->queue, log->log.os, &part);
        mutex_unlock(&log->mutex);
        memcpy(to, from, part);
        to += part;
        size -= part;
    }
}

pawl_status wal_disk_write_span(wal *log, uint64_t bytes, uint64_t sequence, wal_cursor *cursor) {
    const uint64_t start = cursor->position;
    while (bytes > 0) {
        const uint64_t rest = wal_segment_rest(&log->log, cursor->position);
        const uint64_t room = min_u64(rest, WAL_MAX_FRAME_BYTES) - sizeof(wal_frame_header);
        wal_frame_header header = {.magic = WAL_FRAME_MAGIC,
                                   .flags = bytes <= room ? WAL_SEALED : 0,
                                   .payload_bytes = (uint32_t)min_u64(bytes, room),
                                   .next_extent = (uint32_t)cursor->extent,
                                   .position = cursor->position,
                                   .durable = start,
                                   .sequence = sequence,
                                   .nonce = log->nonce};
        const uint64_t frame_bytes = wal_frame_bytes(header.payload_bytes);
        if (frame_bytes == rest) {
            PAWL_TRY(claim_extent(log, cursor->position + rest, &header.next_extent));
        }
        uint8_t *frame = wal_mirror_claim(&log->mirror, cursor->position, frame_bytes);
        uint8_t *payload = frame + sizeof header;
        copy_from_queue(log, payload, header.payload_bytes);
        memset(payload + header.payload_bytes, 0,
               frame_bytes - sizeof header - header.payload_bytes);
        header.payload_checksum =
            wal_payload_checksum(payload, header.payload_bytes, cursor->chain);
        header.checksum = wal_header_checksum(&log->log, &header);
        memcpy(frame, &header, sizeof header);

        const int code = write_all(log, frame, frame_bytes, wal_cursor_offset(&log->log, cursor));
        if (code != 0) {
            return FAIL_OS(code, "%s: cannot write the log", log->log.path);
        }
        wal_cursor_advance(cursor, &header);
        bytes -= header.payload_bytes;
    }
    return PAWL_OK;
}
