/* What the log's payloads and the store hold: streams, each an endless row of bytes that
 * start as zero.
 *
 *     stream                    holds, for slot 0, 1, 2...
 *     archetype << 8 | column   the component's value; columns count in the order of their names
 *     archetype << 8 | 64       the entity's id as a u64, or 0 for a dead row
 *     archetype << 8 | 65       a bit for each enabled column, in (columns + 7) / 8 bytes
 *     0xffffff00                the registers, a u64 each
 *     0xffffff01                the queued commands; see commands.h
 *     0xffffff02                the agenda's journal; see journal.h
 *     0xffffff10 + class        the slots of one class of the heap; see db/heap/heap.h
 *
 * A record is a record_header and then a body. It puts bytes at `offset` of `stream`, so replay
 * needs no schema. The top two bits of `bytes` give its form, and the rest a size:
 *
 *     RECORD_PLAIN       the body is so many bytes
 *     RECORD_OF_ZEROES   so many zeroes, with no body
 *     RECORD_OF_PARTS    a body of that size, made of parts in ascending order. Each is a
 *                        part_header and its bytes, which end at most CODEC_UNIT_BYTES after
 *                        `offset`.
 *     RECORD_CODED       a body of that size, which is a unit as wal/codec.h codes it
 *
 * 1. No record depends on what the stream holds, so applying one twice is harmless.
 * 2. A coded record of order 1 or 2 continues the chain of the coded records that have its stream
 *    and offset. No other record takes part in a chain.
 * 3. Every chain ends at a MARK_RESTART. The units of the open chains add up to
 *    MAX_CHAIN_BYTES at most.
 *
 * A record whose `stream` is from FIRST_MARK to LAST_MARK is a mark: see marks.h. Format 1 has only
 * the first two forms, no marks, and no agenda. */
#ifndef PAWL_DB_STORAGE_RECORDS_H
#define PAWL_DB_STORAGE_RECORDS_H

#include "db/schema/schema.h"

enum { COLUMN_IDS = 64, COLUMN_ENABLED = 65 };

#define STREAM_REGISTERS UINT32_C(0xffffff00)
#define STREAM_COMMANDS UINT32_C(0xffffff01)
#define STREAM_AGENDA UINT32_C(0xffffff02)
#define STREAM_HEAP UINT32_C(0xffffff10)
#define FIRST_MARK UINT32_C(0xffffff80)
#define LAST_MARK UINT32_C(0xffffffbf)

#define RECORD_PLAIN UINT32_C(0)
#define RECORD_OF_PARTS UINT32_C(0x40000000)
#define RECORD_OF_ZEROES UINT32_C(0x80000000)
#define RECORD_CODED UINT32_C(0xc0000000)
#define RECORD_FORM_MASK UINT32_C(0xc0000000)

enum {
    MAX_CHAIN_BYTES = 256 << 20,
    MAX_ZERO_BYTES = 64 << 20 /* in one record: a page of the largest component */
};

enum {
    REGISTER_TICKS_FENCED = 0,
    REGISTER_TICKS_BEGUN = 1,
    REGISTER_GAME_TIME = 2,
    REGISTER_COMMAND_BYTES = 3,
    REGISTER_GENERATION = 4,  /* of the store that these records were written for */
    REGISTER_TIMES_FROM = 5,  /* the ticks from this one, */
    REGISTER_TIMES_UNTIL = 6, /* and before this one, have been noted in REGISTER_TIMES */
    REGISTER_AGENDA_BYTES = 7,
    /* A seal in the middle of a runtime's tick sets the first to REGISTER_TICKS_BEGUN. That tick is
     * cut for as long as REGISTER_TICKS_FENCED is lower. */
    REGISTER_CUT_TICKS = 8,
    REGISTER_CUT_DELTA = 9,
    REGISTER_CUT_WALL = 10,
    /* 1 from a world's first commit until its first-tick hook has committed. It counts only before
       the first tick. */
    REGISTER_STILL_NEW = 11,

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

typedef struct part_header {
    uint16_t offset; /* from the record's */
    uint16_t bytes;
} part_header;

/* What a part adds to the work of replay, beyond its size, in the unit of codec_work. */
enum { PART_WORK = 24 };

static inline bool registers_hold_cut_tick(const uint64_t *registers) {
    return registers[REGISTER_CUT_TICKS] == registers[REGISTER_TICKS_BEGUN] &&
           registers[REGISTER_TICKS_FENCED] + 1 == registers[REGISTER_TICKS_BEGUN];
}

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
