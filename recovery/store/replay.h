/* Parses the records of a span of the log. Recovery and checkpoints differ only in the sink. */
#ifndef PAWL_RECOVERY_STORE_REPLAY_H
#define PAWL_RECOVERY_STORE_REPLAY_H

#include "recovery/store/pieces.h"

typedef struct record {
    uint32_t stream;
    uint32_t size;
    uint64_t offset;
    const uint8_t *bytes; /* null for zeroes */
} record;

/* Decodes the record at `start` without checking it. */
static inline record record_at(const uint8_t *start) {
    record_header header;
    memcpy(&header, start, sizeof header);
    return (record){header.stream, header.bytes & ~RECORD_OF_ZEROES, header.offset,
                    (header.bytes & RECORD_OF_ZEROES) != 0 ? NULL : start + sizeof header};
}

/* Returns the record's size in the log, with its header. */
static inline size_t record_bytes(const record *parsed) {
    return sizeof(record_header) + (parsed->bytes != NULL ? parsed->size : 0);
}

/* Passes each record to `sink` in order. Stops at a malformed record with PAWL_CORRUPT, or at
 * the first failure of the sink. */
pawl_status replay_span(const uint8_t *span, size_t size, stream_sink *sink, void *user);

#endif
