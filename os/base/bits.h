/* Arithmetic on words, and on arrays of bits. */
#ifndef PAWL_OS_BASE_BITS_H
#define PAWL_OS_BASE_BITS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline size_t round_up(size_t size, size_t unit) {
    return (size + unit - 1) / unit * unit;
}

static inline uint64_t min_u64(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

/* Returns `value`, or `usual` if it is 0: in a descriptor, zero means the default. */
static inline uint64_t or_default(uint64_t value, uint64_t usual) {
    return value != 0 ? value : usual;
}

/* Returns the word in which only bit `number` modulo 64 is set. */
static inline uint64_t bit(uint32_t number) {
    return UINT64_C(1) << (number % 64);
}

/* Clears the lowest set bit of a word, which must not be 0, and returns that bit's number. */
static inline uint32_t take_bit(uint64_t *word) {
    const uint32_t number = (uint32_t)__builtin_ctzll(*word);
    *word &= *word - 1;
    return number;
}

/* Returns the word whose lowest `count` bits are set, for a count from 1 to 64. */
static inline uint64_t low_bits(uint32_t count) {
    return UINT64_MAX >> (64 - count) % 64;
}

/* Returns the number of set bits. Without an instruction for it, the builtin would be a call. */
static inline uint32_t count_bits(uint64_t word) {
    word -= word >> 1 & UINT64_C(0x5555555555555555);
    word = (word & UINT64_C(0x3333333333333333)) + (word >> 2 & UINT64_C(0x3333333333333333));
    word = (word + (word >> 4)) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    return (uint32_t)(word * UINT64_C(0x0101010101010101) >> 56);
}

/* Returns a bit for each of 64 flags, which are 0 or 1. */
/* Returns a bit for each of 64 flags, which are 0 or 1. */
static inline uint64_t bits_of_flags(const uint8_t *flags) {
    uint64_t bits = 0;
#ifdef __SSE2__
    typedef char sixteen_bytes __attribute__((vector_size(16)));
    for (uint32_t i = 0; i < 64; i += 16) {
        sixteen_bytes some;
        __builtin_memcpy(&some, flags + i, sizeof some);
        bits |= (uint64_t)(uint32_t)__builtin_ia32_pmovmskb128(-some) << i;
    }
#else
    for (uint32_t i = 0; i < 64; i += 8) {
        uint64_t word = 0;
        __builtin_memcpy(&word, flags + i, sizeof word);
        bits |= (word * UINT64_C(0x0102040810204080) >> 56) << i;
    }
#endif
    return bits;
}

static inline bool bits_have(const uint64_t *words, uint32_t number) {
    return (words[number / 64] & bit(number)) != 0;
}

static inline void bits_add(uint64_t *words, uint32_t number) {
    words[number / 64] |= bit(number);
}

/* Spreads a key over the top bits of a word. The shift brings an entity id's sequence, which is
 * the part that varies, down to the low bits first. */
static inline uint64_t hash_word(uint64_t key) {
    return (key ^ key >> 12) * UINT64_C(0x9e3779b97f4a7c15);
}

#endif
