/* The beginning of a tick, and its end, which is the fence. With access to everything, the fence
 * applies the queued commands, empties closing realms, frees the slots of the dead, moves rows, and
 * seals the log. */
#ifndef PAWL_DB_TICK_FENCE_H
#define PAWL_DB_TICK_FENCE_H

#include "db/tick/clock.h"
#include "db/tick/compaction.h"

enum { BUSY_FENCES = 64 };

/* The commit lock guards all of it. */
typedef struct db_ticker {
    db_committer *committer;
    uint32_t closing_budget; /* of entities for each fence */
    bool has_ticked;         /* under a runtime, since the database was opened */
    uint64_t ticks;          /* completed */
    uint64_t dropped_spawns;
    db_compactor compactor;
    /* The ticks done at the last logged fences that had more than clocks to write, in a ring. */
    uint64_t busy_fences[BUSY_FENCES];
    uint64_t busy_count;
    atomic_bool has_cut_commands; /* they wait in a cut tick; may be read without the lock */
} db_ticker;

void ticker_open(db_ticker *ticker, db_committer *committer, const pawl_options *options);
void ticker_close(db_ticker *ticker, const os_table *os);

/* The caller of these holds the commit lock. */

/* Advances the clocks, and gives the new tick's number and time. A cut tick is given up. */
pawl_status tick_begin(db_ticker *ticker, int64_t delta_ns, tick_clock *clock);

/* The tick that was cut. */
tick_start tick_cut(const db_ticker *ticker);

/* Goes on with the tick that was cut. */
pawl_status tick_resume(db_ticker *ticker);

/* Applies the commands of a cut tick, as a write from outside must before it commits. The caller
 * has access to everything. */
pawl_status tick_apply_cut_commands(db_ticker *ticker);

/* Of the first `ticks` ticks, how many must be durable for nothing but clocks to be lost. */
uint64_t ticks_worth_waiting_for(const db_ticker *ticker, uint64_t ticks);

/* A fence lies between fence_enter and fence_leave. The first waits for room in the log, takes the
 * commit lock, and waits for access to everything. */
typedef struct fence_hold {
    access_set everything;
    access_request request;
} fence_hold;

void fence_enter(db_world *world, fence_hold *hold);

/* A `kept` request is granted before anyone else's, and the caller must release it. It
 * may be null. */
void fence_leave(db_world *world, fence_hold *hold, access_request *kept);

/* Completes the tick that is running, if there is one, and logs it as `mode` says. A cut tick stays
 * cut. It does not wait for the disk. */
pawl_status fence_run(db_ticker *ticker, fence_mode mode);

/* Begins a tick and fences it, for an application without a runtime. If it fails, no
 * time has passed. */
pawl_status fence_whole_tick(db_ticker *ticker, int64_t elapsed_ns);

#endif
