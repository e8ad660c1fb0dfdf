#include "dice.h"

#include <stdlib.h>

uint64_t dice_seed(void) {
    const char *text = getenv("PAWL_TEST_SEED");
    return text != NULL ? strtoull(text, NULL, 10) : 1;
}

/* A Weyl sequence through a multiplicative mixer, so that neighbouring seeds are unrelated. */
uint64_t dice_roll(dice *random) {
    random->state += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t bits = random->state;
    for (int round = 0; round < 2; round++) {
        bits = (bits ^ (bits >> 32)) * UINT64_C(0xd6e8feb86659fd93);
    }
    return bits ^ (bits >> 32);
}

uint32_t dice_below(dice *random, size_t bound) {
    return bound == 0 ? 0 : (uint32_t)(dice_roll(random) % bound);
}

bool dice_one_in(dice *random, size_t odds) {
    return dice_below(random, odds) == 0;
}
