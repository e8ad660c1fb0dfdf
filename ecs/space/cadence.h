/* A system's turns, and the game time that they span.
 *
 * A system has a turn in each tick whose number its divisor divides. db/space/turn.h says which
 * realms and cells are due in a turn. A step's time follows from the stored times of the last
 * ticks, so a restart changes nothing. A turn that throttling passes over does not count, so the
 * cycles stretch and nobody loses time. */
#ifndef PAWL_ECS_SPACE_CADENCE_H
#define PAWL_ECS_SPACE_CADENCE_H

#include "db/api/runtime.h"

#include <pawl/runtime.h>

typedef struct system_cadence {
    system_turn due;
    const pawl_db *db;
    uint64_t tick;
    uint64_t turn; /* as if none had been passed over */
    uint32_t divisor;
    float turn_dt;         /* the time since the turn before */
    uint64_t passed_count; /* of turns, since the runtime was built */
    uint64_t last_passed;
    uint64_t passed[MAX_TIMES / 64]; /* a ring, with a bit for each turn */
} system_cadence;

void cadence_open(system_cadence *cadence, const pawl_db *db, const tier_board *board,
                  const pawl_system *declared);

/* Call it in each tick that has a turn. */
void cadence_begin_turn(system_cadence *cadence, uint64_t tick, bool is_passed_over);

/* The time of so many turns, up to this one, in seconds. */
float cadence_dt(const system_cadence *cadence, uint64_t turns);

#endif
