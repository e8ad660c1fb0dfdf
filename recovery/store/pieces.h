/* The store's format: the streams of records.h as of the last checkpoint, and the schema, in LMDB.
 *
 * A key is 12 bytes: the stream as a u32 and the piece's number as a u64, both big-endian. A value
 * is an XXH3 checksum of the rest, seeded with the identity and the key, and then the piece's
 * PIECE_BYTES without their trailing zeroes. So it fits one LMDB page, and a piece of zeroes is
 * absent. The stream STREAM_SCHEMA holds the encoded schema, and piece 0 of STREAM_HEAD a
 * store_head.
 *
 * 1. The head's digest is the sum of all other checksums, so a lost or stale piece shows.
 * 2. Every piece holds the log up to `replay_from`, and perhaps some more, but never past
 *    `must_reach`. Replaying the log at least that far therefore makes them one state.
 * 3. A migration gives the store the next generation, and the first seal after it
 *    logs that number. So a store from before cannot pass for one that the log continues. */
#ifndef PAWL_RECOVERY_STORE_PIECES_H
#define PAWL_RECOVERY_STORE_PIECES_H

#include "db/storage/records.h"
#include "wal/format.h"

enum { PIECE_BYTES = 4064, CHECKSUM_BYTES = 8, STORE_KEY_BYTES = 12, PIECE_NUMBER_BITS = 40 };

#define STREAM_LIMIT_BYTES (UINT64_C(1) << 50)
#define STREAM_SCHEMA UINT32_C(0xfffffffe)
#define STREAM_HEAD UINT32_C(0xffffffff)

typedef struct store_head {
    uint32_t version;
    uint32_t closed; /* 1 if the log ended at `replay_from` when the database was closed */
    uint64_t identity;
    wal_cursor replay_from;
    uint64_t must_reach;
    uint64_t digest;
    uint64_t schema_bytes;
    uint64_t generation;
} store_head;

typedef struct piece_key {
    uint32_t stream;
    uint64_t number;
} piece_key;

typedef struct piece {
    piece_key key;
    uint8_t bytes[PIECE_BYTES];
} piece;

typedef struct stored_key {
    uint8_t bytes[STORE_KEY_BYTES];
} stored_key;

/* Receives `size` bytes for a stream. Null `bytes` stands for zeroes. */
typedef pawl_status stream_sink(void *user, uint32_t stream, uint64_t offset, const uint8_t *bytes,
                                size_t size);

static inline bool stream_is_possible(uint32_t stream) {
    return stream < PAWL_MAX_ARCHETYPES << 8 || stream >= STREAM_REGISTERS;
}

/* Packs a key into one word that sorts as the key does. The stream must be possible, and the
 * number must fit PIECE_NUMBER_BITS. */
static inline uint64_t piece_word(piece_key key) {
    return (uint64_t)key.stream << PIECE_NUMBER_BITS | key.number;
}

static inline piece_key piece_of_word(uint64_t word) {
    return (piece_key){(uint32_t)((int64_t)word >> PIECE_NUMBER_BITS),
                       word & low_bits(PIECE_NUMBER_BITS)};
}

/* Convert between a key and its STORE_KEY_BYTES in LMDB. */
stored_key piece_encode_key(piece_key key);
piece_key piece_decode_key(const uint8_t *bytes);

/* Returns the size of the bytes without their trailing zeroes. */
size_t piece_trim(const uint8_t *bytes, size_t size);

/* Returns the checksum that is stored before a piece's trimmed bytes. */
uint64_t piece_checksum(uint64_t identity, piece_key key, const uint8_t *bytes, size_t size);

/* Verifies a stored value, and fills PIECE_BYTES of `bytes` from it. A wrong size or checksum
 * gives PAWL_CORRUPT, with a message that names `path`. */
pawl_status piece_unwrap(const char *path, uint64_t identity, piece_key key, const uint8_t *value,
                         size_t value_bytes, uint8_t *bytes);

#endif
