#include "recovery/replay.h"

#include "db/records.h"
#include "os/error.h"

pawl_status replay_span(const uint8_t *span, size_t size, stream_sink *sink, void *user) {
    while (size > 0) {
        record_header header = {.bytes = UINT32_MAX};
        if (size >= sizeof header) {
            memcpy(&header, span, sizeof header);
        }
        const size_t bytes = sizeof header + header.bytes;
        if (bytes > size || header.stream >= STREAM_SCHEMA || header.offset >= STREAM_LIMIT_BYTES) {
            return FAIL(PAWL_CORRUPT, "a record is malformed");
        }
        PAWL_TRY(sink(user, header.stream, header.offset, span + sizeof header, header.bytes));
        span += bytes;
        size -= bytes;
    }
    return PAWL_OK;
}
