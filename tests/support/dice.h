/* Seeded random numbers. PAWL_TEST_SEED=N replaces the seed of every seeded test. */
#ifndef PAWL_TESTS_SUPPORT_DICE_H
#define PAWL_TESTS_SUPPORT_DICE_H

#include <pawl/base.h>

typedef struct dice {
    uint64_t state;
} dice;

#define DICE_PICK(random, array) ((array)[dice_below(random, PAWL_COUNT(array))])

/* PAWL_TEST_SEED, or 1. */
uint64_t dice_seed(void);
uint64_t dice_roll(dice *random);
uint32_t dice_below(dice *random, size_t bound);
bool dice_one_in(dice *random, size_t odds);

#endif
