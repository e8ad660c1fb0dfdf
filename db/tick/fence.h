/* The beginning and the end of a tick. */
#ifndef PAWL_DB_TICK_FENCE_H
#define PAWL_DB_TICK_FENCE_H

#include "db/api/db.h"

typedef struct tick_clock {
    uint64_t tick;
    int64_t time_ns;
} tick_clock;

pawl_status tick_clock_advance(int64_t *time_ns, int64_t delta_ns);

/* Advances the clocks, which reach the log with the next seal. Under the mutex. */
pawl_status db_begin_tick(pawl_db *db, int64_t delta_ns, tick_clock *clock);

typedef struct fence_result {
    wal_point point; /* if it was logged */
    /* Since the database was opened. */
    uint64_t appended_bytes;
    uint64_t dropped_spawns;
} fence_result;

/* Waits until it owns everything, applies the queued commands and completes the tick that was
 * begun. If `logged`, the in-place writes and a seal then go to the log. Does not wait for the
 * disk. A `kept` request is granted before anyone else's, also after a failure, and the caller
 * releases it. */
pawl_status db_fence(pawl_db *db, bool logged, access_request *kept, fence_result *result);

#endif
