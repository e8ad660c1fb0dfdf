#include "db/space/turn.h"

static multiples multiples_of(uint32_t divisor) {
    const uint32_t odd = divisor >> __builtin_ctz(divisor);
    uint32_t inverse = odd;
    while (inverse * odd != 1) {
        inverse *= 2 - inverse * odd;
    }
    return (multiples){divisor / odd - 1, inverse, UINT32_MAX / odd};
}

void turn_open(system_turn *turn, const tier_board *board, uint32_t tiers, uint32_t amortize,
               bool takes_all_realms) {
    *turn = (system_turn){.board = board,
                          .tiers = tiers,
                          .amortize = amortize > 1 ? amortize : 1,
                          .takes_all_realms = takes_all_realms};
    turn->amortize_multiples = multiples_of(turn->amortize);
}
