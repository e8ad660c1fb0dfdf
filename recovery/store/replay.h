/* Parses the records of the log, and replays spans in order. */
#ifndef PAWL_RECOVERY_STORE_REPLAY_H
#define PAWL_RECOVERY_STORE_REPLAY_H

#include "db/storage/marks.h"
#include "recovery/store/pieces.h"
#include "wal/chains.h"

typedef struct record {
    uint32_t stream;
    uint32_t form;
    uint32_t size; /* of the body, or of the zeroes */
    uint64_t offset;
    const uint8_t *body; /* null for zeroes */
} record;

/* Decodes the record at `start` without checking it. */
static inline record record_at(const uint8_t *start) {
    record_header header;
    memcpy(&header, start, sizeof header);
    const uint32_t form = header.bytes & RECORD_FORM_MASK;
    return (record){header.stream, form, header.bytes & ~RECORD_FORM_MASK, header.offset,
                    form == RECORD_OF_ZEROES ? NULL : start + sizeof header};
}

/* Returns the record's size in the log, with its header. */
static inline size_t record_bytes(const record *parsed) {
    return sizeof(record_header) + (parsed->body != NULL ? parsed->size : 0);
}

static inline bool record_is_mark(const record *parsed) {
    return parsed->stream >= FIRST_MARK && parsed->stream <= LAST_MARK;
}

/* Returns the header of the part at `*at` in a checked record's body, and moves on to the next.
 * The part's bytes end at the new `*at`. */
static inline part_header record_next_part(const record *parts, size_t *at) {
    part_header part;
    memcpy(&part, parts->body + *at, sizeof part);
    *at += sizeof part + part.bytes;
    return part;
}

/* Returns the header of a checked coded record's unit. */
static inline codec_header record_unit(const record *coded) {
    codec_header header;
    memcpy(&header, coded->body, sizeof header);
    return header;
}

/* Decodes the record at `start`, which has `room` bytes that cannot be trusted, and gives its
 * record_reach. Returns PAWL_CORRUPT if it is malformed. Of a coded unit it checks only the header.
 */
pawl_status record_parse(const uint8_t *start, size_t room, record *parsed, uint32_t *reach);

/* Returns how far after its `offset` the last byte that a checked record changes ends. */
uint32_t record_reach(const record *parsed);

/* Decodes a checked coded record as the chain's next version, or returns PAWL_CORRUPT. */
pawl_status record_decode(const record *coded, codec_chain *chain, codec_scratch *scratch);

/* Returns PAWL_CORRUPT, with the message for chains that pass MAX_CHAIN_BYTES. */
pawl_status replay_refuse_chains(void);

/* Follows the log from a restart point on, and decodes every record as it comes. One thread at a
 * time may use it. A zeroed one whose `chains.os` is set is ready. */
typedef struct replayer {
    chain_set chains;
    struct replay_memory *memory; /* null until a coded record comes */
    uint64_t work;                /* the sum of codec_work and PART_WORK so far */
    /* Of the records so far that were appended as they are, and not made by the log's coder. */
    uint64_t appended_bytes;
} replayer;

/* Passes the bytes that each record puts to `sink`, in order. Stops at a malformed record with
 * PAWL_CORRUPT, or at the first failure of the sink. */
pawl_status replay_span(replayer *replay, const byte_buffer *span, stream_sink *sink, void *user);

/* Returns whether the span's first record is a MARK_RESTART. */
bool span_restarts(const byte_buffer *span);

void replayer_release(replayer *replay);

#endif
