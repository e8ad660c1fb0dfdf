/* The tick runtime: systems that run on the stored columns, and a fence after each tick.
 * One thread at a time may call a runtime, apart from pawl_runtime_stop and profile.h. */
#ifndef PAWL_RUNTIME_H
#define PAWL_RUNTIME_H

#include <pawl/context.h>
#include <pawl/query.h>

enum {
    PAWL_MAX_SYSTEMS = 1024,
    PAWL_MAX_QUEUES = 256,
    PAWL_MAX_WORKERS = 256,
    PAWL_MAX_CHUNKS = 65536
};

typedef struct pawl_runtime pawl_runtime;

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

/* Of systems that are ready at once, critical ones start first. */
typedef enum pawl_priority {
    PAWL_NORMAL = 0,   /* throttled under overload */
    PAWL_CRITICAL = 1, /* never throttled or shed; nor is one that reads clients */
    PAWL_LOW = 2       /* throttled, and then shed */
} pawl_priority;

/* A pure function of a packed batch, whose columns it fetches as from any run. */
typedef void pawl_kernel(pawl_run *batch, float dt, void *user);

/* Give exactly one of `run`, `each`, `kernels` and `fire`. A body that fails has its transaction
 * rolled back and its commands and events dropped, and the systems ordered after it in its DAG are
 * skipped. */
typedef struct pawl_system {
    const char *name;
    void *user;

    /* A callback system: once a tick. */
    pawl_status (*run)(pawl_context *context);
    /* With one of these it is chunked: `run` is called for each chunk, in parallel. */
    uint32_t chunks;
    pawl_status (*prepare)(pawl_context *context, uint32_t *chunks);

    /* A query system: once for each run of `query`. */
    pawl_status (*each)(pawl_context *context, pawl_run *run);
    /* A pipeline: the kernels in turn, on each batch of `query`. */
    pawl_kernel *const *kernels;
    size_t kernel_count;
    const pawl_query *query;
    /* Only entities that have these components, and were added or had one written or enabled by
     * others since the system last ran. With none, the system is skipped. After an open, all count
     * as added. */
    const char *changed;
    /* Splits the query, which can have no order or limit, into units that run on all workers. */
    bool parallel;
    /* Only entities on the grid, in cells of these tiers: PAWL_TIER(0) | PAWL_TIER(1). */
    uint32_t tiers;
    /* Only entities on the grid, in one Nth of the cells at each turn, up to PAWL_MAX_STRIDE. This,
     * the system's divisor and a realm's multiply, and `dt` is the time of the whole cycle. */
    uint32_t amortize;
    /* Takes dormant, simulated and closing realms as if they were active, as `changed` always does.
     */
    bool all_realms;

    /* A timer system: once for each due timer. A handler's failure skips no other system. */
    pawl_status (*fire)(pawl_context *context, const pawl_firing *firing);
    const pawl_timers *timers;

    /* Access beyond the query's or the timers' own, as lists of names. While it runs the system
     * owns what it declared, and anything else is PAWL_DENIED. One without a query that declares
     * nothing here runs alone, and may touch everything. Without a database, `reads` and `writes`
     * take any names, and only order the systems. */
    const char *reads;    /* components */
    const char *writes;   /* components, to read, write, enable and disable */
    const char *spawns;   /* archetypes */
    const char *destroys; /* archetypes */
    const char *emits;    /* queues */
    const char *consumes; /* queues */
    bool reads_tiers;
    bool sets_tiers;

    /* Tracks run one after another, and the DAGs of a track side by side. Systems whose access
     * collides never overlap: without an order from here, they run as they were added. */
    const char *track;  /* one of the runtime's; null: the first */
    const char *dag;    /* any name; null: the track's unnamed one */
    const char *after;  /* systems of the same DAG, or of an earlier track */
    const char *before; /* systems of the same DAG, or of a later track */

    pawl_priority priority;
    uint32_t divisor; /* runs on the ticks that are a multiple of this; 0: 1 */
    /* Asked once in a tick where the system is due, before anything else of it. Its successors run
     * either way. */
    bool (*should_run)(pawl_context *context);

    /* Of the system's own transaction. Anything but Deferred seals the log in mid-tick, and so
     * gives up recovery to an exact tick boundary. */
    pawl_durability durability;
    pawl_discipline discipline;
} pawl_system;

typedef struct pawl_queue_options {
    const char *name;
    const char *type;
    uint32_t event_size;
    uint32_t capacity; /* events that some consumer has not had yet; 0: 65,536 */
} pawl_queue_options;

#define PAWL_QUEUE(name, Struct, capacity) \
    { name, #Struct, sizeof(Struct), capacity }

typedef struct pawl_failure {
    uint64_t tick;
    const char *system;
    const char *message;
    pawl_status status;
} pawl_failure;

typedef enum pawl_load {
    PAWL_LOAD_NORMAL = 0,
    PAWL_LOAD_THROTTLED = 1, /* systems run half as often, with a longer dt; see pawl_priority */
    PAWL_LOAD_SHEDDING = 2,  /* and low ones not at all */
    PAWL_LOAD_SLOWED = 3     /* and ticks come half as often, so game time runs at half speed */
} pawl_load;

/* Every callback here runs on the thread that steps or destroys the runtime. */
typedef struct pawl_runtime_options {
    void *user;
    uint32_t workers;   /* the stepping thread included; 0: 1, which runs everything inline */
    const char *tracks; /* names, in order; null: a single track */

    /* Hooks run alone, and have a transaction as a system does. The first runs once per open,
     * before its first tick; a world is new until it has a commit or a tick. If it fails, so
     * does the step, and the next step calls it again. The second runs in pawl_runtime_destroy, if
     * a tick has run. */
    pawl_status (*on_first_tick)(pawl_context *context, bool world_is_new);
    pawl_status (*on_shutdown)(pawl_context *context);

    /* These three come after the tick's fence, and may use the database as any thread does. */
    /* With the number of ticks completed in the world's life. A failure is the step's. */
    pawl_status (*after_tick)(void *user, uint64_t ticks);
    /* For each system that failed. With this set, and without `strict`, the step succeeds. */
    void (*on_failure)(void *user, const pawl_failure *failure);
    void (*on_load)(void *user, pawl_load load);
    bool strict; /* a failure cancels the systems that have not started, and fails the step */

    /* How many logged fences may be on their way to the disk while the next tick runs; 0: 1. A
     * crash can lose that many, and the tick in progress. */
    uint32_t fences_in_flight;
    bool wait_for_fence; /* none: each step returns once its own fence is on disk */
    /* Logs only every Nth fence, to spare the disk. A crash can take in-place data back N times as
     * far. */
    uint32_t fence_interval;

    /* The spawns and destroys that a serial system, or each unit or chunk of a parallel one, may
     * queue in a tick; 0: 65,536. */
    uint32_t command_limit;

    uint32_t profile_ticks;     /* how many stay readable; 0: 256 */
    const char *trace_path;     /* a file to replace and stream the profile to, or null */
    uint64_t trace_limit_bytes; /* where the trace ends; 0: 256 MiB */
} pawl_runtime_options;

typedef struct pawl_loop {
    uint64_t until_ticks; /* return once the world has done this many in all; 0: never */
    int64_t delta_ns;     /* game time per tick; 0: one period of `hz` */
    double hz;            /* ticks per second; 0: 60 */
    /* A loop that is late makes up this many ticks at most, and gives up the rest; 0: 5. */
    uint32_t max_catch_up;
    /* The load goes up a level after this many ticks over the period, on average, and down after
     * four times as many under 45% of it; 0: 30. */
    uint32_t overload_ticks;
    bool never_shed; /* stay at PAWL_LOAD_NORMAL, so that the results never depend on the load */
    bool flat_out;   /* never sleep, and never shed */
} pawl_loop;

/* Attaches a runtime, of which a database has at most one. With a null `db` it only schedules
 * callback systems and their events. `options` may be null. */
PAWL_API pawl_status pawl_runtime_create(pawl_db *db, const pawl_runtime_options *options,
                                         pawl_runtime **runtime);

/* Runs the shutdown hook, logs a fence and ends the trace. From inside a step it is PAWL_MISUSE;
 * after any other status the runtime is gone. A null `runtime` is ignored. */
PAWL_API pawl_status pawl_runtime_destroy(pawl_runtime *runtime);

/* Before the systems that name it. The runtime owns the queue. */
PAWL_API pawl_status pawl_runtime_add_queue(pawl_runtime *runtime,
                                            const pawl_queue_options *options, pawl_queue **queue);

/* Before the schedule is built. */
PAWL_API pawl_status pawl_runtime_add(pawl_runtime *runtime, const pawl_system *system);

/* Orders the systems and starts the workers; the first step does so otherwise. PAWL_INVALID, naming
 * the systems, for an unknown dependency or a cycle. After a failure the runtime can only be
 * destroyed. */
PAWL_API pawl_status pawl_runtime_build(pawl_runtime *runtime);

/* Runs one tick and its fence, and waits until no more fences are in flight than may be.
 * PAWL_SYSTEM_FAILED names the first system that failed; the tick is fenced all the same. */
PAWL_API pawl_status pawl_runtime_step(pawl_runtime *runtime, int64_t delta_ns);

/* Steps at a rate, without drift, until `until_ticks`, a stop or a failure. `loop` may be null. */
PAWL_API pawl_status pawl_runtime_run(pawl_runtime *runtime, const pawl_loop *loop);

/* Makes pawl_runtime_run return after the current tick, or the next call of it at once. Safe in any
 * thread and in a signal handler. */
PAWL_API void pawl_runtime_stop(pawl_runtime *runtime);

#endif
