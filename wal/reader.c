#include "wal/reader.h"

#include "os/error.h"

#include <inttypes.h>
#include <string.h>

enum { READ_AHEAD_BYTES = 512 << 10, SPAN_KEEP_BYTES = 16 << 20 };

static size_t window_capacity(const wal_file *log) {
    return min_u64(log->segment_bytes, WAL_MAX_FRAME_BYTES);
}

/* No history counts this far, and what is added to a smaller number cannot overflow. */
static bool cursor_is_possible(const wal_cursor *cursor) {
    return (cursor->position | cursor->sequence) >> 62 == 0 &&
           cursor->position % OS_SECTOR_BYTES == 0 && cursor->slot <= UINT32_MAX;
}

pawl_status wal_reader_open(wal_reader *reader, const wal_file *log, wal_mirror *mirror,
                            const wal_cursor *from) {
    *reader = (wal_reader){.log = *log, .mirror = mirror, .cursor = *from, .broken = *from};
    if (!cursor_is_possible(from)) {
        return FAIL(PAWL_CORRUPT, "%s: the store names an impossible place in it", log->path);
    }
    reader->window = log->os->map(log->os, window_capacity(log), true);
    return reader->window != NULL ? PAWL_OK : FAIL_MEMORY();
}

void wal_reader_close(wal_reader *reader) {
    if (reader->window != NULL) {
        const os_table *os = reader->log.os;
        os->unmap(os, reader->window, window_capacity(&reader->log));
        buffer_release(os, &reader->span);
        memory_release(os, reader->slot_ends);
        *reader = (wal_reader){0};
    }
}

static pawl_status read_file(wal_reader *reader, uint64_t offset, uint64_t bytes) {
    const wal_file *log = &reader->log;
    reader->window_bytes = 0;
    const int code = log->os->read(log->os, log->file, reader->window, bytes, offset);
    if (code == ENODATA) {
        return FAIL(PAWL_CORRUPT, "%s is cut short: it must reach byte %" PRIu64, log->path,
                    offset + bytes);
    }
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot read the log", log->path);
}

static pawl_status view(wal_reader *reader, const wal_cursor *at, uint64_t bytes, uint64_t limit,
                        const uint8_t **data) {
    if (at->position < reader->window_position ||
        at->position + bytes > reader->window_position + reader->window_bytes) {
        const uint64_t rest =
            min_u64(wal_segment_rest(&reader->log, at->position), limit - at->position);
        const uint64_t wanted = max_u64(bytes, min_u64(rest, READ_AHEAD_BYTES));
        PAWL_TRY(read_file(reader, wal_cursor_offset(&reader->log, at), wanted));
        reader->window_position = at->position;
        reader->window_bytes = wanted;
    }
    *data = reader->window + (at->position - reader->window_position);
    return PAWL_OK;
}

static bool header_holds(const wal_file *log, const wal_frame_header *header) {
    const uint64_t bytes = wal_frame_bytes(header->payload_bytes);
    return header->magic == WAL_FRAME_MAGIC &&
           header->checksum == wal_header_checksum(log, header) && header->codec == 0 &&
           bytes <= WAL_MAX_FRAME_BYTES && bytes <= wal_segment_rest(log, header->position);
}

static pawl_status read_frame(wal_reader *reader, const wal_cursor *at, uint64_t limit,
                              wal_frame_header *header, bool *valid) {
    const os_table *os = reader->log.os;
    *valid = false;
    if (reader->mirror != NULL) {
        PAWL_TRY(wal_mirror_read(reader->mirror, os, at->position, header, &reader->span, valid));
        if (*valid) {
            return PAWL_OK;
        }
    }
    const uint8_t *frame = NULL;
    PAWL_TRY(view(reader, at, OS_SECTOR_BYTES, limit, &frame));
    memcpy(header, frame, sizeof *header);
    if (header->position != at->position || !header_holds(&reader->log, header)) {
        return PAWL_OK;
    }
    PAWL_TRY(view(reader, at, wal_frame_bytes(header->payload_bytes), limit, &frame));
    const uint8_t *payload = frame + sizeof *header;
    *valid =
        header->payload_checksum == wal_payload_checksum(payload, header->payload_bytes, at->chain);
    return *valid ? buffer_append(os, &reader->span, payload, header->payload_bytes) : PAWL_OK;
}

static pawl_status note_slot(wal_reader *reader, const wal_cursor *at) {
    const size_t before = reader->slot_capacity;
    PAWL_TRY(
        MEMORY_RESERVE(reader->log.os, reader->slot_ends, reader->slot_capacity, at->slot + 1));
    for (size_t slot = before; slot < reader->slot_capacity; slot++) {
        reader->slot_ends[slot] = 0;
    }
    reader->slot_ends[at->slot] = at->position + wal_segment_rest(&reader->log, at->position);
    return PAWL_OK;
}

pawl_status wal_reader_next(wal_reader *reader, uint64_t limit, bool *found) {
    if (reader->span.capacity > SPAN_KEEP_BYTES) {
        buffer_release(reader->log.os, &reader->span);
    }
    reader->span.size = 0;
    *found = false;
    wal_cursor at = reader->cursor;
    while (!*found && at.position < limit) {
        wal_frame_header header;
        bool valid = false;
        PAWL_TRY(read_frame(reader, &at, limit, &header, &valid));
        if (!valid) {
            break;
        }
        PAWL_TRY(note_slot(reader, &at));
        const wal_cursor before = at;
        wal_cursor_advance(&at, &header);
        const bool ends_segment = at.position % reader->log.segment_bytes == 0;
        if (!cursor_is_possible(&at) || ends_segment == (at.slot == before.slot)) {
            return FAIL(PAWL_CORRUPT, "%s: the frame at byte %" PRIu64 " is impossible",
                        reader->log.path, wal_cursor_offset(&reader->log, &before));
        }
        *found = (header.flags & WAL_SEALED) != 0;
    }
    reader->broken = at;
    if (*found) {
        reader->cursor = at;
    }
    return PAWL_OK;
}

/* Looks at every sector of a slot from `from` on, because damage hides where frames start. */
static pawl_status search_slot(wal_reader *reader, uint64_t slot, uint64_t from, uint64_t *tail) {
    const wal_file *log = &reader->log;
    const uint64_t end = reader->cursor.position;
    while (from < log->segment_bytes) {
        const uint64_t bytes = min_u64(log->segment_bytes - from, window_capacity(log));
        PAWL_TRY(read_file(reader, wal_slot_offset(log, slot) + from, bytes));
        for (uint64_t at = 0; at < bytes; at += OS_SECTOR_BYTES) {
            wal_frame_header header;
            memcpy(&header, reader->window + at, sizeof header);
            if (!header_holds(log, &header)) {
                const bool was_next = header.position == end || header.durable == end;
                *tail =
                    was_next && header.nonce != 0 ? max_u64(*tail, end + OS_SECTOR_BYTES) : *tail;
            } else if (header.durable > end) {
                return FAIL(PAWL_CORRUPT,
                            "%s is damaged at byte %" PRIu64 ", or is not the log that follows "
                            "the store: later records show that it was durable past there",
                            log->path, wal_cursor_offset(log, &reader->broken));
            } else if (header.durable == end) {
                *tail = max_u64(*tail, header.position + wal_frame_bytes(header.payload_bytes));
            }
        }
        from += bytes;
    }
    return PAWL_OK;
}

pawl_status wal_reader_check_end(wal_reader *reader, uint64_t *discarded_bytes) {
    const wal_file *log = &reader->log;
    const wal_cursor *broken = &reader->broken;
    uint64_t tail = broken->position;
    uint64_t slots = 0;
    PAWL_TRY(wal_file_slots(log, &slots));
    PAWL_TRY(search_slot(reader, broken->slot, broken->position % log->segment_bytes, &tail));
    for (uint64_t slot = 0; slot < slots; slot++) {
        wal_frame_header first;
        PAWL_TRY(read_file(reader, wal_slot_offset(log, slot), OS_SECTOR_BYTES));
        memcpy(&first, reader->window, sizeof first);
        if (slot != broken->slot &&
            (!header_holds(log, &first) || first.position > broken->position)) {
            PAWL_TRY(search_slot(reader, slot, 0, &tail));
        }
    }
    *discarded_bytes = tail - reader->cursor.position;
    return PAWL_OK;
}
