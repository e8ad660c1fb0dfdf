/* Follows the chain of frames, and then searches the rest of the file for signs of damage. */
#include "wal/reader.h"

#include "os/base/error.h"

#include <inttypes.h>
#include <string.h>

enum { READ_AHEAD_BYTES = 512 << 10, SPAN_KEEP_BYTES = 16 << 20 };

static size_t window_capacity(const wal_file *log) {
    return min_u64(log->segment_bytes, WAL_MAX_FRAME_BYTES);
}

/* No real log counts to 2^62, and sums of smaller numbers cannot overflow. */
bool wal_cursor_is_possible(const wal_cursor *cursor) {
    return (cursor->position | cursor->sequence) >> 62 == 0 &&
           cursor->position % OS_SECTOR_BYTES == 0 && cursor->extent <= UINT32_MAX;
}

pawl_status wal_reader_open(wal_reader *reader, const wal_file *log, wal_ring *ring,
                            const wal_cursor *from) {
    *reader = (wal_reader){
        .log = *log, .ring = ring, .start = from->position, .cursor = *from, .broken = *from};
    reader->window = log->os->map(log->os, window_capacity(log), true);
    return reader->window != NULL ? PAWL_OK : FAIL_MEMORY();
}

void wal_reader_close(wal_reader *reader) {
    if (reader->window != NULL) {
        const os_table *os = reader->log.os;
        os->unmap(os, reader->window, window_capacity(&reader->log), true);
        buffer_release(os, &reader->span);
        memory_release(os, reader->extent_ends);
        *reader = (wal_reader){0};
    }
}

/* Reads into `window`, and sets `window_bytes` to 0. Bytes past the file's end read as zeroes, so
 * that the frames before a truncation can still be recovered. */
static pawl_status read_file(wal_reader *reader, uint64_t offset, uint64_t bytes) {
    ASSERT(bytes <= window_capacity(&reader->log));
    const wal_file *log = &reader->log;
    const os_table *os = log->os;
    reader->window_bytes = 0;
    int code = os->read(os, log->file, reader->window, bytes, offset);
    if (code == ENODATA) {
        uint64_t size = 0;
        memset(reader->window, 0, bytes);
        code = os->size(os, log->file, &size);
        if (code == 0 && size > offset) {
            code = os->read(os, log->file, reader->window, min_u64(bytes, size - offset), offset);
        }
    }
    if (code == EIO && reader->skips_bad_sectors) {
        for (uint64_t at = 0; at < bytes; at += OS_SECTOR_BYTES) {
            if (os->read(os, log->file, reader->window + at, OS_SECTOR_BYTES, offset + at) != 0) {
                memset(reader->window + at, 0, OS_SECTOR_BYTES);
            }
        }
        reader->met_bad_sector = true;
        return PAWL_OK;
    }
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot read the log", log->path);
}

/* Points `*data` to `bytes` of the log at `at`, which are valid until the next read. Reads ahead,
 * but not past the position `limit`. */
static pawl_status view_bytes(wal_reader *reader, const wal_cursor *at, uint64_t bytes,
                              uint64_t limit, const uint8_t **data) {
    ASSERT(at->position < limit && bytes <= wal_segment_rest(&reader->log, at->position));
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

/* Checks all that a header shows by itself: neither where it was found, nor its payload. */
static bool header_is_valid(const wal_file *log, const wal_frame_header *header) {
    const uint64_t bytes = wal_frame_bytes(header->payload_bytes);
    return header->magic == WAL_FRAME_MAGIC &&
           header->checksum == wal_header_checksum(log, header) && header->codec == 0 &&
           header->durable <= header->position && bytes <= WAL_MAX_FRAME_BYTES &&
           bytes <= wal_segment_rest(log, header->position);
}

/* Sets `*valid` to whether a valid frame follows `at`. If so, appends its payload to the span. */
static pawl_status read_frame(wal_reader *reader, const wal_cursor *at, uint64_t limit,
                              wal_frame_header *header, bool *valid) {
    const os_table *os = reader->log.os;
    *valid = false;
    if (reader->ring != NULL) {
        PAWL_TRY(wal_ring_read(reader->ring, os, at->position, header, &reader->span, valid));
        if (*valid) {
            return PAWL_OK;
        }
    }
    const uint8_t *frame = NULL;
    PAWL_TRY(view_bytes(reader, at, OS_SECTOR_BYTES, limit, &frame));
    memcpy(header, frame, sizeof *header);
    if (header->position != at->position || !header_is_valid(&reader->log, header)) {
        return PAWL_OK;
    }
    PAWL_TRY(view_bytes(reader, at, wal_frame_bytes(header->payload_bytes), limit, &frame));
    const uint8_t *payload = frame + sizeof *header;
    *valid =
        header->payload_checksum == wal_payload_checksum(payload, header->payload_bytes, at->chain);
    return *valid ? buffer_append(os, &reader->span, payload, header->payload_bytes) : PAWL_OK;
}

/* Records in `extent_ends` that the extent of `at` holds the segment of `at`. */
static pawl_status record_extent(wal_reader *reader, const wal_cursor *at) {
    const size_t before = reader->extent_capacity;
    PAWL_TRY(MEMORY_RESERVE(reader->log.os, reader->extent_ends, reader->extent_capacity,
                            at->extent + 1));
    for (size_t extent = before; extent < reader->extent_capacity; extent++) {
        reader->extent_ends[extent] = 0;
    }
    const uint64_t end = at->position + wal_segment_rest(&reader->log, at->position);
    reader->extent_reused |=
        reader->extent_ends[at->extent] != 0 && reader->extent_ends[at->extent] != end;
    reader->extent_ends[at->extent] = end;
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
        PAWL_TRY(record_extent(reader, &at));
        const wal_cursor before = at;
        wal_cursor_advance(&at, &header);
        const bool ends_segment = at.position % reader->log.segment_bytes == 0;
        if (!wal_cursor_is_possible(&at) || ends_segment == (at.extent == before.extent)) {
            return FAIL(PAWL_CORRUPT, "%s: the frame at byte %" PRIu64 " is impossible",
                        reader->log.path, wal_cursor_offset(&reader->log, &before));
        }
        *found = (header.flags & WAL_SEALED) != 0;
    }
    ASSERT(reader->start <= reader->cursor.position && reader->cursor.position <= at.position);
    reader->broken = at;
    if (*found) {
        reader->cursor = at;
    }
    return PAWL_OK;
}

static pawl_status read_first_header(wal_reader *reader, uint64_t extent, wal_frame_header *first) {
    PAWL_TRY(read_file(reader, wal_extent_offset(&reader->log, extent), OS_SECTOR_BYTES));
    memcpy(first, reader->window, sizeof *first);
    return PAWL_OK;
}

pawl_status wal_reader_newest_end(wal_reader *reader, uint64_t *position) {
    uint64_t extents = 0;
    PAWL_TRY(wal_file_extents(&reader->log, &extents));
    *position = reader->start + wal_segment_rest(&reader->log, reader->start);
    for (uint64_t extent = 0; extent <= extents;
         extent++) { /* a truncated file has part of one more */
        wal_frame_header first;
        PAWL_TRY(read_first_header(reader, extent, &first));
        *position = header_is_valid(&reader->log, &first)
                        ? max_u64(*position, first.position + reader->log.segment_bytes)
                        : *position;
    }
    return PAWL_OK;
}

void wal_reader_drop_cache(wal_reader *reader) {
    reader->window_bytes = 0;
    reader->log.os->drop_cache(reader->log.os, reader->log.file);
}

/* What a search of the file finds apart from the chain of valid frames. */
typedef struct findings {
    uint64_t tail;             /* the position that the frames past the end reach */
    bool was_durable_past_end; /* a later span was begun: see rule 3 of format.h */
    bool reached_start;        /* the frame before `start` was found, or a span after it */
} findings;

/* Adds to `found` what the start of one sector shows, if it is or was a frame header. */
static pawl_status examine_header(wal_reader *reader, uint64_t extent,
                                  const wal_frame_header *header, findings *found) {
    const uint64_t end = reader->cursor.position;
    if (!header_is_valid(&reader->log, header)) {
        const bool was_next = header->position == end || header->durable == end;
        if (was_next && (end > 0 || header->nonce != 0)) {
            found->tail = max_u64(found->tail, end + OS_SECTOR_BYTES);
        }
    } else if (header->durable >= end) {
        found->was_durable_past_end |= header->durable > end;
        found->tail =
            max_u64(found->tail, header->position + wal_frame_bytes(header->payload_bytes));
        reader->last_sequence = max_u64(reader->last_sequence, header->sequence);
    } else if (!found->reached_start && header->checksum == reader->cursor.chain) {
        found->reached_start = true;
        return record_extent(reader, &(wal_cursor){.position = header->position, .extent = extent});
    }
    return PAWL_OK;
}

/* Examines every sector of an extent, because damage hides where frames start. */
static pawl_status search_extent(wal_reader *reader, uint64_t extent, findings *found) {
    const wal_file *log = &reader->log;
    const uint64_t bytes = window_capacity(log);
    for (uint64_t from = 0; from < log->segment_bytes; from += bytes) {
        PAWL_TRY(read_file(reader, wal_extent_offset(log, extent) + from, bytes));
        for (uint64_t at = 0; at < bytes; at += OS_SECTOR_BYTES) {
            wal_frame_header header;
            memcpy(&header, reader->window + at, sizeof header);
            PAWL_TRY(examine_header(reader, extent, &header, found));
        }
    }
    return PAWL_OK;
}

/* Searches the extents, except those whose first frame shows that they are too old to matter. */
static pawl_status search_extents(wal_reader *reader, uint64_t extents, findings *found) {
    const wal_file *log = &reader->log;
    for (uint64_t extent = 0; extent < extents; extent++) {
        wal_frame_header first;
        PAWL_TRY(read_first_header(reader, extent, &first));
        if (extent == reader->broken.extent || !header_is_valid(log, &first) ||
            first.position > reader->broken.position ||
            (!found->reached_start && first.position + log->segment_bytes >= reader->start)) {
            PAWL_TRY(search_extent(reader, extent, found));
        }
    }
    return PAWL_OK;
}

/* Returns whether the log refers to an extent beyond the `extents` that the file holds. */
static bool needs_more_extents(const wal_reader *reader, uint64_t extents) {
    bool needs = reader->broken.extent >= extents;
    for (uint64_t extent = extents; extent < reader->extent_capacity; extent++) {
        needs |= reader->extent_ends[extent] != 0;
    }
    return needs;
}

pawl_status wal_reader_check_end(wal_reader *reader, uint64_t *discarded_bytes) {
    const wal_file *log = &reader->log;
    findings found = {.tail = reader->broken.position,
                      .reached_start =
                          reader->start == 0 || reader->cursor.position > reader->start};
    uint64_t extents = 0;
    PAWL_TRY(wal_file_extents(log, &extents));
    PAWL_TRY(
        search_extents(reader, extents + 1, &found)); /* a truncated file has part of one more */
    *discarded_bytes = found.tail - reader->cursor.position;
    if (needs_more_extents(reader, extents)) {
        return FAIL(PAWL_CORRUPT, "%s is cut short", log->path);
    }
    if (found.was_durable_past_end) {
        return FAIL(PAWL_CORRUPT,
                    "%s is damaged at byte %" PRIu64
                    ", or data.mdb is damaged or an older copy: later "
                    "records show that the log was durable past there",
                    log->path, wal_cursor_offset(log, &reader->broken));
    }
    /* If the log's end shares an extent with an earlier span, the next writes would overwrite that
     * span before a checkpoint has stored it. */
    PAWL_TRY(record_extent(reader, &reader->broken));
    if (reader->extent_reused) {
        return FAIL(PAWL_CORRUPT,
                    "%s has recycled what the store needs: data.mdb is damaged or an older copy",
                    log->path);
    }
    return found.reached_start
               ? PAWL_OK
               : FAIL(PAWL_CORRUPT,
                      "%s is damaged, or is an older copy: it lacks the frame that the "
                      "store's checkpoint ends with",
                      log->path);
}
