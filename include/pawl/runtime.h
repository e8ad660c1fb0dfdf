/* The tick runtime: systems that run on the stored columns, and a fence after each tick.
 * One thread at a time may call a runtime, pawl_runtime_stop aside. */
#ifndef PAWL_RUNTIME_H
#define PAWL_RUNTIME_H

#include <pawl/query.h>
#include <pawl/txn.h>

typedef struct pawl_runtime pawl_runtime;

/* What a system is told. Pawl owns it, and it is valid until the body returns. */
typedef struct pawl_context {
    void *user;       /* the system's */
    uint64_t tick;    /* from 0, over the world's whole life */
    int64_t delta_ns; /* this tick's game time; 0 on the world's first tick */
    int64_t time_ns;  /* game time so far, this tick's included; still while the server is down */
    int64_t wall_ns;  /* since 1970, read when the tick began */
    float dt;         /* the seconds to step the rows in hand by */
} pawl_context;

typedef enum pawl_clock {
    PAWL_GAME_TIME = 0,   /* pawl_context.time_ns */
    PAWL_TICK_NUMBER = 1, /* pawl_context.tick */
    PAWL_WALL_TIME = 2    /* pawl_context.wall_ns */
} pawl_clock;

/* A timer is any entity with an indexed int64_t expiry field: spawn one to schedule it, destroy it
 * to cancel it. A timer system fires those with expiry <= now, in order of expiry and then id.
 *
 * Each firing is one commit under PAWL_COMMIT: the handler's effects, and the timer's destruction
 * or its next expiry. A handler that destroys the timer or sets its expiry itself is obeyed. One
 * that fails is rolled back and tried again next tick, and holds up no other timer. */
typedef struct pawl_timers {
    const char *expiry; /* "Component.field" */
    /* An int64_t field of the same component, or null. A positive period repeats the timer, with
     * firing N due at the first expiry + N x period. */
    const char *period;
    const char *archetype; /* null: all that have the component */
    pawl_clock clock;
    uint32_t max_per_tick; /* successful firings; 0: 65,536 */
    bool skip_missed;      /* fire once for all missed periods, rather than once for each */
} pawl_timers;

typedef struct pawl_firing {
    pawl_entity timer;
    int64_t due;
    uint64_t skipped; /* further periods that this firing stands for */
} pawl_firing;

/* Give exactly one body. A body that fails has its transaction rolled back. */
typedef struct pawl_system {
    const char *name;
    void *user;

    /* A callback system: once a tick. */
    pawl_status (*run)(pawl_context *context);
    /* A query system: once for each run of `query`. */
    pawl_status (*each)(pawl_context *context, pawl_run *run);
    const pawl_query *query;
    /* A timer system: once for each due timer. */
    pawl_status (*fire)(pawl_context *context, const pawl_firing *firing);
    const pawl_timers *timers;

    /* Access beyond the query's or the timers' own, as lists of names. While it runs the system
     * owns what it declared, and anything else is PAWL_DENIED. A callback or timer system that
     * declares nothing here may touch everything. */
    const char *reads;    /* components */
    const char *writes;   /* components, to read, write, enable and disable */
    const char *spawns;   /* archetypes */
    const char *destroys; /* archetypes */

    /* Of the system's own transaction. Anything but Deferred seals the log in mid-tick, and so
     * gives up recovery to an exact tick boundary. */
    pawl_durability durability;
    pawl_discipline discipline;
} pawl_system;

typedef struct pawl_runtime_options {
    void *user;
    /* Called on the stepping thread after each tick's fence, with the number of ticks completed in
     * the world's life. It may use the database as any thread does. A failure is the step's. */
    pawl_status (*after_tick)(void *user, uint64_t ticks);
} pawl_runtime_options;

typedef struct pawl_loop {
    uint64_t until_ticks; /* return once the world has done this many in all; 0: never */
    int64_t delta_ns;     /* game time per tick; 0: one period of `hz` */
    double hz;            /* ticks per second; 0: 60 */
    bool flat_out;        /* never sleep */
} pawl_loop;

/* Attaches a runtime, of which a database has at most one. `options` may be null. */
PAWL_API pawl_status pawl_runtime_create_sized(pawl_db *db, const pawl_runtime_options *options,
                                               pawl_runtime **runtime, size_t options_size);
static inline pawl_status pawl_runtime_create(pawl_db *db, const pawl_runtime_options *options,
                                              pawl_runtime **runtime) {
    return pawl_runtime_create_sized(db, options, runtime, sizeof(pawl_runtime_options));
}

/* Not from inside a tick. A null `runtime` is ignored. */
PAWL_API pawl_status pawl_runtime_destroy(pawl_runtime *runtime);

/* Before the first step. Systems that collide run in the order they were added. */
PAWL_API pawl_status pawl_runtime_add_sized(pawl_runtime *runtime, const pawl_system *system,
                                            size_t system_size, size_t query_size,
                                            size_t filter_size, size_t timers_size);
static inline pawl_status pawl_runtime_add(pawl_runtime *runtime, const pawl_system *system) {
    return pawl_runtime_add_sized(runtime, system, sizeof(pawl_system), sizeof(pawl_query),
                                  sizeof(pawl_filter), sizeof(pawl_timers));
}

/* Runs one tick and its fence, then waits for the fence before it to be on disk.
 * PAWL_SYSTEM_FAILED names the first system that failed; the tick is fenced all the same. */
PAWL_API pawl_status pawl_runtime_step(pawl_runtime *runtime, int64_t delta_ns);

/* Steps at a rate, without drift, until `until_ticks`, a stop or a failure. `loop` may be null. */
PAWL_API pawl_status pawl_runtime_run_sized(pawl_runtime *runtime, const pawl_loop *loop,
                                            size_t loop_size);
static inline pawl_status pawl_runtime_run(pawl_runtime *runtime, const pawl_loop *loop) {
    return pawl_runtime_run_sized(runtime, loop, sizeof(pawl_loop));
}

/* Makes pawl_runtime_run return after the current tick. Safe in any thread and in a signal handler.
 */
PAWL_API void pawl_runtime_stop(pawl_runtime *runtime);

/* The system's own transaction. The runtime commits it, and the system cannot end it. Its commit
 * survives a crash only once a seal follows: a fence, a flush, or a commit by the application or a
 * side-transaction. */
PAWL_API pawl_txn *pawl_context_txn(pawl_context *context);

/* Begins a transaction with the system's rights that commits on its own, by default Immediate and
 * under PAWL_COMMIT. It survives the system's failure, and the system's snapshot does not see it.
 * One left open when the body returns is rolled back, and fails the system. */
PAWL_API pawl_status pawl_context_begin_side_sized(pawl_context *context,
                                                   const pawl_txn_options *options, pawl_txn **txn,
                                                   size_t options_size);
static inline pawl_status pawl_context_begin_side(pawl_context *context,
                                                  const pawl_txn_options *options, pawl_txn **txn) {
    return pawl_context_begin_side_sized(context, options, txn, sizeof(pawl_txn_options));
}

#endif
