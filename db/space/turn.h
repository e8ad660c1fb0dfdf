/* Which realms and cells are due in one turn of a system.
 *
 * A realm with cadence R takes every Rth turn. If the system amortises over N, a cell takes every
 * Nth of its realm's turns. All of it follows from the turn's number, so a
 * restart changes nothing. */
#ifndef PAWL_DB_SPACE_TURN_H
#define PAWL_DB_SPACE_TURN_H

#include "db/space/tiers.h"

/* Tells a number's multiples without a division: they have none of the mask's bits, and their
 * product with the inverse of its odd part, modulo 2^32, is no more than `most`. */
typedef struct multiples {
    uint32_t even_mask;
    uint32_t inverse;
    uint32_t most;
} multiples;

typedef struct system_turn {
    uint64_t number; /* the runtime sets it before each turn */
    const tier_board *board;
    uint32_t tiers; /* the system takes only cells of these; 0: of any */
    uint32_t amortize;
    multiples amortize_multiples;
    bool takes_all_realms; /* in every turn, whatever their cadence */
} system_turn;

void turn_open(system_turn *turn, const tier_board *board, uint32_t tiers, uint32_t amortize,
               bool takes_all_realms);

/* Whether a row's cell decides if it is due, and not only its realm. */
static inline bool turn_looks_at_cells(const system_turn *turn) {
    return turn->tiers != 0 || turn->amortize > 1;
}

/* The system takes the realm once in so many turns, or with 0 never. */
static inline uint32_t turn_cadence(const system_turn *turn, const realm_entry *realm) {
    return turn->takes_all_realms ? 1 : realm->cadence;
}

/* The turn's number for one realm. Realms start at different numbers, so that no tick
 * has them all. */
static inline uint64_t turn_in_realm(const system_turn *turn, const realm_entry *realm) {
    return turn->number + (hash_word(realm->entity.id) >> 48);
}

static inline bool turn_reaches(const system_turn *turn, const realm_entry *realm) {
    const uint32_t cadence = turn_cadence(turn, realm);
    return cadence == 1 || (cadence > 1 && turn_in_realm(turn, realm) % cadence == 0);
}

#endif
