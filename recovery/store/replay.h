/* Applies a span of the log. Recovery and checkpoints differ only in the sink. */
#ifndef PAWL_RECOVERY_STORE_REPLAY_H
#define PAWL_RECOVERY_STORE_REPLAY_H

#include "recovery/store/pieces.h"

typedef struct record {
    uint32_t stream;
    uint32_t size;
    uint64_t offset;
    const uint8_t *bytes; /* null for zeroes */
} record;

/* For a record that replay_span has accepted. */
static inline record record_at(const uint8_t *start) {
    record_header header;
    memcpy(&header, start, sizeof header);
    return (record){header.stream, header.bytes & ~RECORD_OF_ZEROES, header.offset,
                    (header.bytes & RECORD_OF_ZEROES) != 0 ? NULL : start + sizeof header};
}

static inline size_t record_bytes(const record *of) {
    return sizeof(record_header) + (of->bytes != NULL ? of->size : 0);
}

pawl_status replay_span(const uint8_t *span, size_t size, stream_sink *sink, void *user);

#endif
