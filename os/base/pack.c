/* The vector paths take rows of one to four 32-bit lanes, and compress or expand the lanes. Other
 * rows, and words with few of them, are copied one by one. */
#include "os/base/pack.h"

#include "os/base/bits.h"
#include "os/base/bytes.h"
#include "os/base/vector.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { LANE_BYTES = 4, MAX_LANES = 4, FEW_ROWS = 12 };

typedef enum direction { PACKING, UNPACKING } direction;

/* Each of the move_word functions moves the rows of one word, and returns the new end of `dense`.
 */
SPECIALISED uint8_t *move_word(uint8_t *dense, uint8_t *array, uint64_t rows, size_t size,
                               direction way) {
    for (; rows != 0; dense += size) {
        uint8_t *row = array + take_bit(&rows) * size;
        bytes_copy(way == PACKING ? dense : row, way == PACKING ? row : dense, size);
    }
    return dense;
}

#ifdef __x86_64__
/* Repeats each of 16 bits `lanes` times. */
SPECIALISED uint64_t spread(uint64_t rows, uint32_t lanes) {
    const uint32_t gap = lanes - 1;
    uint64_t bits = rows & 0xffff;
    if (lanes == 2) {
        bits = (bits | bits << 8) & 0x00ff00ff;
        bits = (bits | bits << 4) & 0x0f0f0f0f;
        bits = (bits | bits << 2) & 0x33333333;
        bits = (bits | bits << 1) & 0x55555555;
    } else if (lanes > 2) {
        bits = (bits | bits << 8 * gap) & (lanes == 3 ? 0xff0000ff : 0xff000000ff);
        bits = (bits | bits << 4 * gap) & (lanes == 3 ? 0xf00f00f00f : 0xf000f000f000f);
        bits = (bits | bits << 2 * gap) & (lanes == 3 ? 0xc30c30c30c3 : 0x303030303030303);
        bits = (bits | bits << gap) & (lanes == 3 ? 0x249249249249 : 0x1111111111111111);
    }
    return bits * low_bits(lanes);
}

WITH_AVX512 SPECIALISED uint8_t *move_word_avx512(uint8_t *dense, uint8_t *array, uint64_t rows,
                                                  uint32_t lanes, direction way) {
    for (uint32_t quarter = 0; quarter < 4; quarter++) {
        const uint64_t bits = spread(rows >> 16 * quarter, lanes);
        for (uint32_t i = 0; i < lanes; i++, array += sizeof(__m512i)) {
            const __mmask16 chosen = (__mmask16)(bits >> 16 * i);
            const uint32_t count = (uint32_t)__builtin_popcount(chosen);
            const __mmask16 first = (__mmask16)((1U << count) - 1);
            /* The forms that compress to memory are far slower on some processors. */
            if (way == PACKING) {
                const __m512i read = _mm512_maskz_loadu_epi32(chosen, array);
                _mm512_mask_storeu_epi32(dense, first,
                                         _mm512_mask_compress_epi32(read, chosen, read));
            } else {
                const __m512i read = _mm512_maskz_loadu_epi32(first, dense);
                _mm512_mask_storeu_epi32(array, chosen,
                                         _mm512_mask_expand_epi32(read, chosen, read));
            }
            dense += count * LANE_BYTES;
        }
    }
    return dense;
}

/* For each choice among eight lanes, four bits for each lane: where it takes its value from. */
#define BELOW(m, i) (uint32_t) __builtin_popcount((m) & ((1 << (i)) - 1))
#define PACKED(m, i) ((uint32_t)((m) >> (i)&1) * (i) << 4 * BELOW(m, i))
#define UNPACKED(m, i) (BELOW(m, i) << 4 * (i))
#define ORDER(F, m) (F(m, 1) | F(m, 2) | F(m, 3) | F(m, 4) | F(m, 5) | F(m, 6) | F(m, 7))
#define FOUR(F, m) ORDER(F, m), ORDER(F, (m) + 1), ORDER(F, (m) + 2), ORDER(F, (m) + 3)
#define SIXTEEN(F, m) FOUR(F, m), FOUR(F, (m) + 4), FOUR(F, (m) + 8), FOUR(F, (m) + 12)
#define QUARTER(F, m) \
    SIXTEEN(F, m), SIXTEEN(F, (m) + 16), SIXTEEN(F, (m) + 32), SIXTEEN(F, (m) + 48)
#define ORDERS(F) \
    { QUARTER(F, 0), QUARTER(F, 64), QUARTER(F, 128), QUARTER(F, 192) }
static const uint32_t orders[][256] = {[PACKING] = ORDERS(PACKED), [UNPACKING] = ORDERS(UNPACKED)};

/* Moves each of eight bits to the top of its lane. */
WITH_AVX2 SPECIALISED __m256i lane_mask(uint32_t bits) {
    return _mm256_sllv_epi32(_mm256_set1_epi32((int)bits),
                             _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24));
}

WITH_AVX2 SPECIALISED uint8_t *move_word_avx2(uint8_t *dense, uint8_t *array, uint64_t rows,
                                              uint32_t lanes, direction way) {
    for (uint32_t quarter = 0; quarter < 4; quarter++) {
        const uint64_t bits = spread(rows >> 16 * quarter, lanes);
        for (uint32_t i = 0; i < 2 * lanes; i++, array += sizeof(__m256i)) {
            const uint32_t chosen = bits >> 8 * i & 0xff;
            const uint32_t count = (uint32_t)__builtin_popcount(chosen);
            const uint32_t first = (1U << count) - 1;
            const __m256i order = _mm256_srlv_epi32(_mm256_set1_epi32((int)orders[way][chosen]),
                                                    _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
            const __m256i read =
                _mm256_maskload_epi32((const int *)(way == PACKING ? array : dense),
                                      lane_mask(way == PACKING ? chosen : first));
            _mm256_maskstore_epi32((int *)(way == PACKING ? dense : array),
                                   lane_mask(way == PACKING ? first : chosen),
                                   _mm256_permutevar8x32_epi32(read, order));
            dense += count * LANE_BYTES;
        }
    }
    return dense;
}
#endif

#define MOVE_WORDS(move_many, size)                                                          \
    for (uint32_t i = 0; i < words; i++, array += 64 * (size)) {                             \
        dense = rows[i] != 0 && __builtin_popcountll(rows[i]) >= FEW_ROWS                    \
                    ? move_many(dense, array, rows[i], (uint32_t)((size) / LANE_BYTES), way) \
                    : move_word(dense, array, rows[i], size, way);                           \
    }                                                                                        \
    return dense

/* Defines the two functions for one level. Each size of the vector paths gets its own loop. */
#define DEFINE_MOVES(attributes, level)                                                       \
    attributes SPECIALISED uint8_t *move_##level(uint8_t *dense, uint8_t *array, size_t size, \
                                                 const uint64_t *rows, uint32_t words,        \
                                                 direction way) {                             \
        switch (size / LANE_BYTES) {                                                          \
        case 1:                                                                               \
            MOVE_WORDS(move_word_##level, (size_t)4);                                         \
        case 2:                                                                               \
            MOVE_WORDS(move_word_##level, (size_t)8);                                         \
        case 3:                                                                               \
            MOVE_WORDS(move_word_##level, (size_t)12);                                        \
        default:                                                                              \
            MOVE_WORDS(move_word_##level, (size_t)16);                                        \
        }                                                                                     \
    }                                                                                         \
    attributes static uint8_t *either_##level(uint8_t *dense, uint8_t *array, size_t size,    \
                                              const uint64_t *rows, uint32_t words,           \
                                              direction way) {                                \
        return way == PACKING ? move_##level(dense, array, size, rows, words, PACKING)        \
                              : move_##level(dense, array, size, rows, words, UNPACKING);     \
    }

#ifdef __x86_64__
DEFINE_MOVES(WITH_AVX512, avx512)
DEFINE_MOVES(WITH_AVX2, avx2)
#endif

SPECIALISED uint8_t *move(uint8_t *dense, uint8_t *array, size_t size, const uint64_t *rows,
                          uint32_t words, direction way) {
#ifdef __x86_64__
    const vector_level level = vector_level_now();
    if (level != VECTOR_PORTABLE && size % LANE_BYTES == 0 && size / LANE_BYTES <= MAX_LANES) {
        return level == VECTOR_AVX512 ? either_avx512(dense, array, size, rows, words, way)
                                      : either_avx2(dense, array, size, rows, words, way);
    }
#endif
    for (uint32_t i = 0; i < words; i++) {
        dense = move_word(dense, array + 64 * size * i, rows[i], size, way);
    }
    return dense;
}

OUT_OF_LINE uint8_t *pack_rows(uint8_t *dense, const uint8_t *array, size_t size,
                               const uint64_t *rows, uint32_t words) {
    return move(dense, (uint8_t *)array, size, rows, words, PACKING);
}

OUT_OF_LINE void unpack_rows(uint8_t *array, const uint8_t *dense, size_t size,
                             const uint64_t *rows, uint32_t words) {
    (void)move((uint8_t *)dense, array, size, rows, words, UNPACKING);
}
