/* How far one system has come in a tick. A seal in mid-tick stores that, so that the tick can be
 * finished after a crash. */
#ifndef PAWL_DB_STORAGE_TURN_RECORD_H
#define PAWL_DB_STORAGE_TURN_RECORD_H

#include "db/schema/names.h"

#include <stdatomic.h>

typedef enum turn_state {
    TURN_PENDING,
    TURN_FIRING,         /* it has committed some firings, or some requests */
    TURN_SIDE_COMMITTED, /* it is running, and one of its side-transactions has committed */
    /* With these its turn is over. */
    TURN_PASSED, /* it was throttled, or held up by another system, so its clock has not moved */
    TURN_SKIPPED,
    TURN_FAILED,
    TURN_RAN,
    TURN_FAILED_ON_DATA, /* which skips only the systems that are declared to follow it */

    TURN_STATES
} turn_state;

/* Where a timer system's walk over its index stands. */
typedef struct firing_progress {
    uint64_t fired;
    uint64_t next[2]; /* the key and the id to go on from */
} firing_progress;

/* A state that comes with a commit, or with a change to a queue, is set under the commit lock
 * together with that. Any other is set without the lock. */
typedef struct turn_record {
    _Atomic uint64_t word;    /* the ticks begun, times 256, and then the state in that last tick */
    firing_progress progress; /* under the commit lock */
    uint64_t seen_word;       /* by the last seal */
    uint64_t logged_word;
    uint64_t logged_fired;
    char name[NAME_BYTES];
} turn_record;

static inline void turn_record_set(turn_record *turn, uint64_t tick, turn_state state) {
    atomic_store_explicit(&turn->word, (tick + 1) << 8 | state, memory_order_release);
}

static inline turn_state turn_record_state(const turn_record *turn, uint64_t tick) {
    const uint64_t word = atomic_load_explicit(&turn->word, memory_order_acquire);
    return word >> 8 == ((tick + 1) << 8) >> 8 ? (turn_state)(word & 0xff) : TURN_PENDING;
}

/* What a run does outside its transaction, and that must count exactly if its commit does. */
typedef struct run_effects {
    void (*apply)(void *user); /* cannot fail; called before any seal can follow the commit */
    void *user;
    bool needs_lock; /* it changes what the commit lock guards, so it needs that even without a
                        commit */
} run_effects;

#endif
