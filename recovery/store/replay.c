#include "recovery/store/replay.h"

#include "os/base/error.h"

typedef struct replay_memory {
    codec_scratch scratch;
    /* The chain of a CODEC_LONE unit. */
    uint32_t values[CODEC_UNIT_WORDS];
    uint32_t steps[CODEC_UNIT_WORDS];
} replay_memory;

static bool parts_are_well_formed(const record *parts, uint32_t *reach) {
    size_t at = 0;
    uint32_t end = 0;
    bool are_in_order = true;
    while (at + sizeof(part_header) <= parts->size) {
        const part_header part = record_next_part(parts, &at);
        are_in_order &= part.offset >= end && part.bytes > 0;
        end = (uint32_t)part.offset + part.bytes;
    }
    *reach = end;
    return are_in_order && at == parts->size && end <= CODEC_UNIT_BYTES;
}

static bool is_well_formed(const record *next, uint32_t *reach) {
    if (record_is_mark(next)) {
        return next->form == RECORD_PLAIN;
    }
    if (!stream_is_possible(next->stream) || next->stream >= STREAM_SCHEMA ||
        next->offset >= STREAM_LIMIT_BYTES) {
        return false;
    }
    codec_header unit;
    switch (next->form) {
    case RECORD_OF_ZEROES:
        return next->size <= MAX_ZERO_BYTES;
    case RECORD_OF_PARTS:
        return parts_are_well_formed(next, reach);
    case RECORD_CODED: /* only the pages of archetypes are coded */
        return next->stream < STREAM_REGISTERS && codec_read_header(next->body, next->size, &unit);
    default:
        return true;
    }
}

pawl_status record_parse(const uint8_t *start, size_t room, record *parsed, uint32_t *reach) {
    *parsed = room >= sizeof(record_header) ? record_at(start) : (record){0};
    if (record_bytes(parsed) > room || !is_well_formed(parsed, reach)) {
        return FAIL(PAWL_CORRUPT, "a record is malformed");
    }
    if (parsed->form != RECORD_OF_PARTS) {
        *reach = record_reach(parsed);
    }
    return PAWL_OK;
}

uint32_t record_reach(const record *parsed) {
    if (parsed->form == RECORD_CODED) {
        return record_unit(parsed).words * (uint32_t)sizeof(uint32_t);
    }
    if (parsed->form != RECORD_OF_PARTS) {
        return record_is_mark(parsed) ? 0 : parsed->size;
    }
    part_header last = {0};
    for (size_t at = 0; at < parsed->size;) {
        last = record_next_part(parsed, &at);
    }
    return (uint32_t)last.offset + last.bytes;
}

pawl_status record_decode(const record *coded, codec_chain *chain, codec_scratch *scratch) {
    return codec_decode(chain, coded->body, coded->size, scratch)
               ? PAWL_OK
               : FAIL(PAWL_CORRUPT, "a coded record is malformed");
}

pawl_status replay_refuse_chains(void) {
    return FAIL(PAWL_CORRUPT, "coded records depend on more than %d bytes of earlier ones",
                MAX_CHAIN_BYTES);
}

static pawl_status replay_parts(replayer *replay, const record *parts, stream_sink *sink,
                                void *user) {
    for (size_t at = 0; at < parts->size;) {
        replay->work += PART_WORK;
        const part_header part = record_next_part(parts, &at);
        PAWL_TRY(sink(user, parts->stream, parts->offset + part.offset,
                      parts->body + at - part.bytes, part.bytes));
    }
    return PAWL_OK;
}

static pawl_status replay_coded(replayer *replay, const record *coded, stream_sink *sink,
                                void *user) {
    if (replay->memory == NULL &&
        (replay->memory = memory_allocate(replay->chains.os, sizeof *replay->memory)) == NULL) {
        return FAIL_MEMORY();
    }
    const codec_header unit = record_unit(coded);
    const size_t bytes = unit.words * sizeof(uint32_t);
    codec_chain lone = {0, replay->memory->values, replay->memory->steps};
    codec_chain *chain = (unit.flags & CODEC_LONE) != 0
                             ? &lone
                             : chains_find(&replay->chains, coded->stream, coded->offset,
                                           unit.words, MAX_CHAIN_BYTES);
    if (chain == NULL) {
        return replay->chains.open_bytes + bytes > MAX_CHAIN_BYTES ? replay_refuse_chains()
                                                                   : FAIL_MEMORY();
    }
    PAWL_TRY(record_decode(coded, chain, &replay->memory->scratch));
    replay->work += codec_work(&unit);
    return sink(user, coded->stream, coded->offset, (const uint8_t *)chain->values, bytes);
}

static pawl_status replay_record(replayer *replay, const record *next, stream_sink *sink,
                                 void *user) {
    if (next->form == RECORD_CODED) {
        return replay_coded(replay, next, sink, user);
    }
    if (next->form == RECORD_OF_PARTS) {
        return replay_parts(replay, next, sink, user);
    }
    if (next->stream == MARK_RESTART) {
        chains_end_all(&replay->chains);
        return PAWL_OK;
    }
    replay->appended_bytes += record_bytes(next);
    return record_is_mark(next) ? PAWL_OK
                                : sink(user, next->stream, next->offset, next->body, next->size);
}

pawl_status replay_span(replayer *replay, const byte_buffer *span, stream_sink *sink, void *user) {
    for (size_t at = 0; at < span->size;) {
        record next;
        PAWL_TRY(record_parse(span->data + at, span->size - at, &next, &(uint32_t){0}));
        PAWL_TRY(replay_record(replay, &next, sink, user));
        at += record_bytes(&next);
    }
    return PAWL_OK;
}

bool span_restarts(const byte_buffer *span) {
    return span->size >= sizeof(record_header) && record_at(span->data).stream == MARK_RESTART;
}

void replayer_release(replayer *replay) {
    chains_release(&replay->chains);
    memory_release(replay->chains.os, replay->memory);
    replay->memory = NULL;
}
