/* Randomness without state. A roll is a pure function of the stored seed, its purpose, the tick and
 * its subject, so a resumed world rolls what the interrupted one would have, in any order and on
 * any thread. */
#ifndef ARENA_DICE_H
#define ARENA_DICE_H

#include <stdint.h>

typedef enum {
    DICE_GENERATE = 1,
    DICE_POPULATE,
    DICE_ROAM,
    DICE_KILL,
    DICE_RESPAWN,
    DICE_TRADE,
    DICE_JOIN,
    DICE_FIRE,
    DICE_NAME,
    DICE_POST
} DicePurpose;

/* A short sequence of rolls about one subject. It never outlives the tick. */
typedef struct {
    uint64_t key;
} Dice;

static inline uint64_t dice_mix(uint64_t key, uint64_t value) {
    uint64_t bits = key + (value + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

static inline Dice dice_for(uint64_t seed, DicePurpose purpose, uint64_t tick, uint64_t subject) {
    return (Dice){dice_mix(dice_mix(dice_mix(seed, purpose), tick), subject)};
}

/* Rolls 0 to `bound` - 1. Roll only once in a statement, because C does not define the order in
 * which operands are evaluated. */
static inline uint32_t dice_below(Dice *dice, uint32_t bound) {
    dice->key = dice_mix(dice->key, 0);
    return (uint32_t)((dice->key >> 32) * bound >> 32);
}

/* From `least` to `most`, both included. */
static inline int32_t dice_between(Dice *dice, int32_t least, int32_t most) {
    return least + (int32_t)dice_below(dice, (uint32_t)(most - least) + 1);
}

/* For loops over columns: 32-bit lanes vectorise where 64-bit multiplies do not. */
static inline uint32_t dice_scramble(uint32_t bits) {
    bits = (bits ^ bits >> 16) * 0x85EBCA6BU;
    bits = (bits ^ bits >> 13) * 0xC2B2AE35U;
    return bits ^ bits >> 16;
}

#endif
