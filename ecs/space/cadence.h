/* A system's turns, and the game time that they span.
 *
 * A system has a turn in each tick whose number its divisor divides. db/space/turn.h says which
 * realms and cells are due in a turn. A step's time follows from the stored times of the last
 * ticks, so a restart changes nothing. A turn that is passed over, by throttling or a failure, does
 * not count, so the cycles stretch and nobody loses time.
 *
 * Each word of the ring `passed` that has had a bit is stored in a note of the kind
 * NOTE_PASSED_TURNS: the system's key, the last turn that was passed over in that word, the word up
 * to that turn, and `passed_count` then. */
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
    uint64_t passed_count; /* of turns, in the world's life */
    uint64_t last_passed;
    uint64_t passed[MAX_TIMES / 64]; /* a ring, with a bit for each turn */
    uint32_t notes[MAX_TIMES / 64];  /* for each word, its slot + 1 */
    bool lacks_note;                 /* for `last_passed` */
} system_cadence;

/* Sets up the cadence of a system that has had no turn yet. `db` may be null. */
void cadence_open(system_cadence *cadence, const pawl_db *db, const tier_board *board,
                  const pawl_system *declared);

/* Starts the system's turn in this tick. Call it also for a turn that is passed over. */
void cadence_begin_turn(system_cadence *cadence, uint64_t tick);

/* Makes the turn that has begun not count. */
void cadence_pass_turn(system_cadence *cadence);

/* Stores a turn that was passed over, before the fence. */
pawl_status cadence_store(system_cadence *cadence, pawl_db *db, uint64_t key);

/* Takes in one of the system's notes, before the tick `tick`. Returns false if it is not needed. */
bool cadence_resume(system_cadence *cadence, uint64_t tick, uint32_t slot, const agenda_note *note);

/* Returns the game time, in seconds, that the last `turns` turns span, this one included. */
float cadence_dt(const system_cadence *cadence, uint64_t turns);

#endif
