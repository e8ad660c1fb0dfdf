/* Codes a unit of bytes against its own earlier versions. It is lossless for any bytes, and works
 * best on numbers that change steadily.
 *
 * A unit is up to CODEC_UNIT_WORDS little-endian 32-bit words. Its successive versions form a
 * chain. With x a word of the new version, a its value in the version before, and d the step by
 * which it got there, the word's residual is, modulo 2^32:
 *
 *     order 0   x           starts a chain; d becomes 0
 *     order 1   x - a
 *     order 2   x - a - d
 *
 * A unit may grow within a chain. Its new words have a = d = 0.
 *
 * The coded form is a codec_header and then a body, which LZ4 has compressed if CODEC_LZ4 is set.
 * The body holds the zigzagged residuals as four planes: all their low bytes, then all their second
 * bytes, and so on. With CODEC_SPARSE it holds only the `count` residuals that are not 0, after two
 * planes that give the number of zeroes before each. The caller may add CODEC_LONE to a unit of
 * order 0, to say that it belongs to no chain. */
#ifndef PAWL_WAL_CODEC_H
#define PAWL_WAL_CODEC_H

#include "os/base/memory.h"

enum { CODEC_UNIT_WORDS = 4096, CODEC_UNIT_BYTES = 4 * CODEC_UNIT_WORDS };
enum { CODEC_SPARSE = 1, CODEC_LZ4 = 2, CODEC_LONE = 4 };

typedef struct codec_header {
    uint16_t words;
    uint16_t count; /* of the residuals in the body */
    uint8_t order;
    uint8_t flags;
    uint16_t reserved; /* 0 */
} codec_header;

enum { CODEC_MAX_BYTES = sizeof(codec_header) + CODEC_UNIT_BYTES };

/* What both sides remember of a chain. Both arrays have room for the unit that is coded next. */
typedef struct codec_chain {
    uint32_t words; /* of the last version; 0 before the first */
    uint32_t *values;
    uint32_t *steps;
} codec_chain;

/* Working memory, for one thread at a time. */
typedef struct codec_scratch {
    uint32_t residuals[CODEC_UNIT_WORDS];
    uint16_t gaps[CODEC_UNIT_WORDS];
    uint8_t body[CODEC_UNIT_BYTES];
} codec_scratch;

/* Codes the chain's next version, which must not be shorter than its last. `unit` is aligned as its
 * words need. Writes at most a header and 4 * `words` bytes to `coded`, and returns their number.
 */
size_t codec_encode(codec_chain *chain, const uint32_t *unit, uint32_t words,
                    codec_scratch *scratch, uint8_t *coded);

/* Reads a header from `size` bytes that cannot be trusted. Returns false if it is impossible. */
bool codec_read_header(const uint8_t *coded, size_t size, codec_header *header);

/* Decodes the chain's next version into its `values`. Returns false, and leaves the chain as it
 * was, if the bytes are malformed or do not continue the chain. */
bool codec_decode(codec_chain *chain, const uint8_t *coded, size_t size, codec_scratch *scratch);

/* About what decoding a unit costs, as the bytes of plain records that take as long to replay. */
static inline uint32_t codec_work(const codec_header *header) {
    return (header->flags & CODEC_SPARSE) != 0 ? header->words / 4U : header->words;
}

#endif
