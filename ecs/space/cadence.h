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

/* Sets up the cadence of a system that has had no turn yet. `db` may be null. */
void cadence_open(system_cadence *cadence, const pawl_db *db, const tier_board *board,
                  const pawl_system *declared);

/* Starts the system's turn in this tick. Call it for every turn, also for one that throttling
 * passes over. */
void cadence_begin_turn(system_cadence *cadence, uint64_t tick, bool is_passed_over);

/* Returns the game time, in seconds, that the last `turns` turns span, this one included. */
float cadence_dt(const system_cadence *cadence, uint64_t turns);

#endif
