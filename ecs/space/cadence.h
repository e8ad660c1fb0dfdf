/* Whose turn it is: the realms' states, and for each system the rows that are due and their time.
 *
 * A system's turns are its ticks divided by its divisor. A realm takes every Rth of those, and a
 * cell every Nth of the realm's. All of it follows from the tick's number, and a step's time from
 * the stored times of the last ticks, so a restart changes nothing. A turn that throttling passes
 * over does not count, so the cycles stretch and nobody loses time. */
#ifndef PAWL_ECS_SPACE_CADENCE_H
#define PAWL_ECS_SPACE_CADENCE_H

#include "db/query/partition.h"
#include "db/space/tiers.h"

#include <pawl/runtime.h>

/* Tells a number's multiples without a division: they have none of the mask's bits, and their
 * product with the inverse of its odd part, modulo 2^32, is no more than `most`. */
typedef struct multiples {
    uint32_t even_mask;
    uint32_t inverse;
    uint32_t most;
} multiples;

/* One system's. */
typedef struct cadence {
    row_picker picker; /* first, so that it leads back here */
    const pawl_db *db;
    const tier_board *board;
    uint64_t tick;
    uint64_t turn; /* as if none had been passed over */
    uint32_t divisor;
    uint32_t tiers; /* 0: it selects none */
    uint32_t amortize;
    multiples of_amortize;
    float turn_dt;
    uint64_t passed_count; /* since the runtime was built */
    uint64_t last_passed;
    uint64_t passed[MAX_TIMES / 64]; /* a ring, with a bit for each turn */
} cadence;

void cadence_open(cadence *opened, const pawl_db *db, const tier_board *board,
                  const pawl_system *declared);

/* For each tick that is a multiple of the system's divisor. */
void cadence_begin_turn(cadence *of, uint64_t tick, bool is_passed_over);

/* Every how many turns the system takes the realm; 0: never. */
uint32_t strides_of_realm(const cadence *of, const realm_entry *realm);
bool strides_reach(const cadence *of, const realm_entry *realm);

/* The time of so many turns, up to this one. */
float cadence_dt(const cadence *of, uint64_t turns);

/* Fixes the realms' states, and if wanted notes the tick's time. Under the database's mutex. */
void strides_begin_tick(pawl_db *db, uint64_t tick, int64_t time_ns, bool notes_time);

#endif
