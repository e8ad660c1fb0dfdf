/* Writes spans to the log file: cuts them into frames, and hands those to the back end. */
#include "wal/state.h"

#include <string.h>

/* A limit on the file's size can cut every write of one sector short, so retries are counted. */
enum { MAX_PARTIAL_WRITES = 100 };

/* Writes all the bytes and returns once they are on disk. Returns 0 or an errno value. */
static int write_all(wal *log, const uint8_t *data, size_t size, uint64_t offset) {
    ASSERT_UNLOCKED(&log->mutex);
    ASSERT(offset % OS_SECTOR_BYTES == 0 && size % OS_SECTOR_BYTES == 0); /* rule 4 of format.h */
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
    uint8_t *zeroes = wal_ring_claim(&log->ring, end->position, OS_SECTOR_BYTES);
    const uint64_t offset = wal_cursor_offset(&log->log, end);
    log->stats.direct = os->set_direct(os, log->log.file, true) == 0;
    int code = write_all(log, zeroes, OS_SECTOR_BYTES, offset);
    if (code == EINVAL && log->stats.direct) {
        log->stats.direct = false;
        code = os->set_direct(os, log->log.file, false);
        if (code == 0) {
            code = write_all(log, zeroes, OS_SECTOR_BYTES, offset);
        }
    }
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot write the log", log->log.path);
}

pawl_status wal_disk_open(wal *log, const wal_reader *reader) {
    const os_table *os = log->log.os;
    log->nonce = os->random(os) | 1;
    PAWL_TRY(wal_adopt_extents(log, reader));
    PAWL_TRY(wal_ring_open(&log->ring, &log->log, reader->cursor.position));
    const int code = os->open(os, log->log.path, OS_OPEN_WRITE, &log->side.file);
    if (code != 0) {
        log->side.file = OS_NO_FILE;
        return FAIL_OS(code, "%s: cannot open the log", log->log.path);
    }
    PAWL_TRY(open_backend(log));
    PAWL_TRY(erase_tail(log));
    if (log->stats.direct) {
        (void)os->set_direct(os, log->side.file, true); /* if this fails, buffered I/O serves */
    }
    return wal_witness_open(log);
}

void wal_disk_close(wal *log) {
    const os_table *os = log->log.os;
    if (log->writer != NULL) {
        os->close_writer(os, log->writer);
    }
    if (log->side.file.handle >= 0) {
        os->close(os, log->side.file);
    }
    wal_witness_close(log);
    wal_ring_close(&log->ring, os);
    memory_release(os, log->extent_ends);
}

/* Reads a span's bytes in order: the queue's, with each attachment's at its position. */
typedef struct span_reader {
    wal *log;
    wal_span *span;
    uint64_t position; /* in the appended bytes */
    const uint8_t *ready;
    size_t ready_bytes; /* 0 only at the span's end */
} span_reader;

/* Holds the log's mutex to take bytes from the queue, but not while they are coded or copied. */
static void read_on(span_reader *reader) {
    wal *log = reader->log;
    const wal_coder *coder = &log->settings.coder;
    wal_attachment **next = &reader->span->attachments;
    while (reader->ready_bytes == 0 && *next != NULL && (*next)->at == reader->position) {
        wal_attachment *attachment = *next;
        reader->ready_bytes = coder->code(coder->context, attachment, &reader->ready);
        if (reader->ready_bytes == 0) {
            *next = attachment->next;
            coder->release(coder->context, attachment, true);
        }
    }
    const uint64_t end = *next != NULL ? (*next)->at : reader->span->end.bytes;
    if (reader->ready_bytes == 0 && reader->position < end) {
        reader->ready_bytes = end - reader->position;
        mutex_lock(&log->mutex);
        reader->ready = wal_queue_take(&log->queue, log->log.os, &reader->ready_bytes);
        mutex_unlock(&log->mutex);
        reader->position += reader->ready_bytes;
    }
}

/* Copies up to `room` of the span's next bytes, and returns their number. */
static uint32_t fill_payload(span_reader *reader, uint8_t *payload, uint64_t room) {
    size_t size = 0;
    while (size < room && reader->ready_bytes > 0) {
        const size_t part = min_u64(reader->ready_bytes, room - size);
        memcpy(payload + size, reader->ready, part);
        size += part;
        reader->ready += part;
        reader->ready_bytes -= part;
        read_on(reader);
    }
    return (uint32_t)size;
}

pawl_status wal_disk_write_span(wal *log, wal_span *span, wal_cursor *cursor) {
    ASSERT_UNLOCKED(&log->mutex);
    ASSERT(log->writing && span->start_bytes < span->end.bytes);
    ASSERT(cursor->position == log->stats.cursor.position); /* rule 3 of format.h */
    const uint64_t start = cursor->position;
    span_reader reader = {log, span, span->start_bytes, NULL, 0};
    if (span->restarts) {
        reader.ready_bytes =
            log->settings.coder.restart(log->settings.coder.context, &reader.ready);
    }
    uint64_t most_bytes =
        reader.ready_bytes + span->end.bytes - span->start_bytes + span->attached_bytes;
    for (read_on(&reader); reader.ready_bytes > 0;) {
        ASSERT(most_bytes >= reader.ready_bytes);
        const uint64_t rest = wal_segment_rest(&log->log, cursor->position);
        const uint64_t room =
            min_u64(most_bytes, min_u64(rest, WAL_MAX_FRAME_BYTES) - sizeof(wal_frame_header));
        uint8_t *frame = wal_ring_claim(&log->ring, cursor->position, wal_frame_bytes(room));
        uint8_t *payload = frame + sizeof(wal_frame_header);
        const uint32_t payload_bytes = fill_payload(&reader, payload, room);
        wal_frame_header header = {.magic = WAL_FRAME_MAGIC,
                                   .flags = reader.ready_bytes == 0 ? WAL_SEALED : 0,
                                   .payload_bytes = payload_bytes,
                                   .next_extent = (uint32_t)cursor->extent,
                                   .position = cursor->position,
                                   .durable = start,
                                   .sequence = span->end.sequence,
                                   .nonce = log->nonce};
        const uint64_t frame_bytes = wal_frame_bytes(payload_bytes);
        if (frame_bytes == rest) {
            PAWL_TRY(wal_claim_extent(log, cursor->position + rest, &header.next_extent));
        }
        memset(payload + payload_bytes, 0, frame_bytes - sizeof header - payload_bytes);
        header.payload_checksum = wal_payload_checksum(payload, payload_bytes, cursor->chain);
        header.checksum = wal_header_checksum(&log->log, &header);
        memcpy(frame, &header, sizeof header);

        const int code = write_all(log, frame, frame_bytes, wal_cursor_offset(&log->log, cursor));
        if (code != 0) {
            return FAIL_OS(code, "%s: cannot write the log", log->log.path);
        }
        span->last_frame = (wal_landmark){*cursor, header.checksum, true};
        wal_cursor_advance(cursor, &header);
        most_bytes -= payload_bytes;
    }
    ASSERT(span->attachments == NULL);
    if (HAS_ASSERTIONS) {
        wal_ring_check_invariants(&log->ring, start, cursor->position);
    }
    return PAWL_OK;
}
