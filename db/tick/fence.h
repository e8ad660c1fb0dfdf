/* The beginning of a tick, and its end, which is the fence. With access to everything, the fence
 * applies the queued commands, empties closing realms, frees the slots of the dead, moves rows, and
 * logs the in-place writes with a seal. */
#ifndef PAWL_DB_TICK_FENCE_H
#define PAWL_DB_TICK_FENCE_H

#include "db/tick/clock.h"
#include "db/tick/compaction.h"

/* The commit lock guards all of it. */
typedef struct db_ticker {
    db_committer *committer;
    uint32_t closing_budget; /* of entities for each fence */
    bool has_ticked;         /* under a runtime, since the database was opened */
    uint64_t ticks;          /* completed */
    uint64_t dropped_spawns;
    db_compactor compactor;
} db_ticker;

void ticker_open(db_ticker *ticker, db_committer *committer, const pawl_options *options);
void ticker_close(db_ticker *ticker, const os_table *os);

/* Advances the clocks, and gives the new tick's number and time. The caller holds
 * the commit lock. */
pawl_status tick_begin(db_ticker *ticker, int64_t delta_ns, tick_clock *clock);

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

/* Completes the tick that was begun, if there is one. If `logged`, the in-place writes and a seal
 * go to the log. It does not wait for the disk. */
pawl_status fence_run(db_ticker *ticker, bool logged);

/* Begins a tick and fences it, for an application without a runtime. If it fails, no time has
 * passed. */
pawl_status fence_whole_tick(db_ticker *ticker, int64_t elapsed_ns);

#endif
