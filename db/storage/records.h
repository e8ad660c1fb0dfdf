/* What the log's payloads and the store hold: streams, each an endless row of bytes that start as
 * zero.
 *
 * There is one kind of record: a record_header and then `bytes` bytes, to be put at `offset` of
 * `stream`. With RECORD_OF_ZEROES added to `bytes` they are zeroes, and are left out. A record is
 * blind, so applying it twice is harmless, and replay needs no schema.
 *
 *     stream                    holds, for slot 0, 1, 2...
 *     archetype << 8 | column   the component's value; columns count in the order of their names
 *     archetype << 8 | 64       the entity's id as a u64, or 0 for a dead row
 *     archetype << 8 | 65       a bit for each enabled column, in (columns + 7) / 8 bytes
 *     0xffffff00                the registers, a u64 each
 *     0xffffff01                the queued commands; see commands.h */
#ifndef PAWL_DB_STORAGE_RECORDS_H
#define PAWL_DB_STORAGE_RECORDS_H

#include "db/schema/schema.h"

enum { COLUMN_IDS = 64, COLUMN_ENABLED = 65 };

#define STREAM_REGISTERS UINT32_C(0xffffff00)
#define STREAM_COMMANDS UINT32_C(0xffffff01)
#define RECORD_OF_ZEROES UINT32_C(0x80000000)

enum {
    REGISTER_TICKS_FENCED = 0,
    REGISTER_TICKS_BEGUN = 1,
    REGISTER_GAME_TIME = 2,
    REGISTER_COMMAND_BYTES = 3,
    REGISTER_GENERATION = 4,  /* of the store that these records were written for */
    REGISTER_TIMES_FROM = 5,  /* the ticks from this one, */
    REGISTER_TIMES_UNTIL = 6, /* and before this one, have been noted in REGISTER_TIMES */
    /* The highest sequence handed out, at archetype * LANE_COUNT + lane. */
    REGISTER_SEQUENCES = 16,
    /* The system clocks of db/tick/clock.h: pairs of a key (0: unused) and a game time. */
    REGISTER_SYSTEM_CLOCKS = REGISTER_SEQUENCES + PAWL_MAX_ARCHETYPES * LANE_COUNT,
    MAX_SYSTEM_CLOCKS = 4096,
    /* The game time of recent ticks, at the tick's number modulo MAX_TIMES. */
    REGISTER_TIMES = REGISTER_SYSTEM_CLOCKS + 2 * MAX_SYSTEM_CLOCKS,
    MAX_TIMES = 4096,
    /* For each archetype, how far its rows have been reordered; see db/tick/reorder.h. */
    REGISTER_REORDERINGS = REGISTER_TIMES + MAX_TIMES,
    REORDERING_WORDS = 4,
    REGISTER_COUNT = REGISTER_REORDERINGS + REORDERING_WORDS * PAWL_MAX_ARCHETYPES
};

typedef struct record_header {
    uint32_t stream;
    uint32_t bytes;
    uint64_t offset;
} record_header;

static inline uint32_t stream_of(const schema_archetype *archetype, uint32_t column) {
    return archetype->number << 8 | column;
}

static inline uint32_t sequence_register(uint32_t archetype, id_lane lane) {
    return REGISTER_SEQUENCES + archetype * LANE_COUNT + lane;
}

static inline uint32_t enabled_bytes(const schema_archetype *archetype) {
    return (archetype->column_count + 7) / 8;
}

/* The bytes that a row has in a stream of the archetype; 0 if there is no such stream. */
static inline uint32_t stream_row_bytes(const schema_archetype *archetype, uint32_t column) {
    if (column < archetype->column_count) {
        return is_stored(archetype->columns[column].component) ? archetype->columns[column].size
                                                               : 0;
    }
    if (column == COLUMN_IDS && archetype->column_count > 0) {
        return sizeof(pawl_entity);
    }
    return column == COLUMN_ENABLED ? enabled_bytes(archetype) : 0;
}

/* Writes a header, and returns where its bytes go. */
static inline uint8_t *record_begin(uint8_t *at, uint32_t stream, uint64_t offset, size_t bytes) {
    const record_header header = {stream, (uint32_t)bytes, offset};
    memcpy(at, &header, sizeof header);
    return at + sizeof header;
}

/* Writes a record for `count` values from `slot` on, and returns its end. */
static inline uint8_t *record_put(uint8_t *at, uint32_t stream, uint64_t slot, size_t count,
                                  size_t size, const void *values) {
    at = record_begin(at, stream, slot * size, count * size);
    bytes_copy(at, values, count * size);
    return at + count * size;
}

#endif
