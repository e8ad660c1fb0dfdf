#include "recovery/store/replay.h"

#include "os/base/error.h"

/* The longest run of zeroes that a record may hold: a page of the largest component. */
enum { MAX_ZERO_BYTES = 64 << 20 };

static bool is_well_formed(const record *next, size_t room) {
    return record_bytes(next) <= room && stream_is_possible(next->stream) &&
           next->stream < STREAM_SCHEMA && next->offset < STREAM_LIMIT_BYTES &&
           (next->bytes != NULL || next->size <= MAX_ZERO_BYTES);
}

pawl_status replay_span(const uint8_t *span, size_t size, stream_sink *sink, void *user) {
    while (size > 0) {
        const record next = size >= sizeof(record_header) ? record_at(span) : (record){0};
        if (!is_well_formed(&next, size)) {
            return FAIL(PAWL_CORRUPT, "a record is malformed");
        }
        PAWL_TRY(sink(user, next.stream, next.offset, next.bytes, next.size));
        span += record_bytes(&next);
        size -= record_bytes(&next);
    }
    return PAWL_OK;
}
