/* The tick runtime. In each tick it runs the game's systems on the stored columns, and then a fence
 * (db.h).
 *
 * A system is a function, its body, with a declaration of what it may touch. Systems run in the
 * order of their tracks, which are the phases of a tick. Within a track, a DAG is a group of
 * systems that `after` and `before` put in order. A parallel system's work is cut into units, which
 * run on several threads: a unit is some adjacent rows of a query, or one chunk of a callback.
 *
 * One thread at a time may call a runtime, apart from pawl_runtime_stop and the calls of
 * profile.h. */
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
typedef struct pawl_request pawl_request; /* see clients.h */

/* What a timer's expiry is compared with. */
typedef enum pawl_clock {
    PAWL_GAME_TIME = 0,   /* pawl_context.time_ns */
    PAWL_TICK_NUMBER = 1, /* pawl_context.tick */
    PAWL_WALL_TIME = 2    /* pawl_context.wall_ns */
} pawl_clock;

/* A timer is any entity with an indexed int64_t expiry field: spawn one to schedule it, and destroy
 * it to cancel it. A timer system fires those with expiry <= now, in order of expiry and then id.
 *
 * Each firing is one commit, which holds the handler's effects and either the timer's destruction
 * or its next expiry. If the handler destroys the timer or writes its expiry, that stands. So a
 * timer without a period lives on if its handler writes the component at all, even with the same
 * expiry. A repeating timer whose expiry is the same goes on by its period. A timer that a handler
 * sets fires in the next tick at the earliest, unless it was written with PAWL_TICK_FENCE.
 *
 * A firing that fails is rolled back, and holds up no other timer. It is tried again after 1 tick,
 * then after 2, 4 and so on up to 1,024, or as soon as the timer has another expiry. */
typedef struct pawl_timers {
    const char *expiry; /* "Component.field" */
    /* An int64_t field of the same component, or null. A positive period repeats the timer, with
     * firing N due at the first expiry + N x period. */
    const char *period;
    const char *archetype; /* null: every archetype that has the component */
    pawl_clock clock;
    /* The most firings in a tick, failed ones included; the other timers wait for the next. 0:
     * 65,536. */
    uint32_t max_per_tick;
    bool skip_missed; /* fire once for all missed periods, rather than once for each */
    /* A timer that is over has its component disabled, and its entity lives on. An attachable
     * component needs no such word: it is always detached. Only another expiry keeps such a timer.
     * With this word, the system may have no `fire`. */
    bool ends_component;
} pawl_timers;

/* Passed to a timer's handler, and valid until that returns. */
typedef struct pawl_firing {
    pawl_entity timer;
    int64_t due;      /* when this firing was due, by the timers' clock */
    uint64_t skipped; /* with `skip_missed`: the further periods that this firing stands for */
} pawl_firing;

/* What happens to a system under overload (pawl_load). A system that reads clients' joins,
 * departures or requests is never throttled or shed, whatever its priority. Of the systems that are
 * ready at once, critical ones start first. */
typedef enum pawl_priority {
    PAWL_NORMAL = 0,   /* never throttled or shed */
    PAWL_CRITICAL = 1, /* the same, and starts first */
    PAWL_LOW = 2,      /* throttled, and then shed */
    PAWL_ELASTIC = 3   /* throttled, and never shed */
} pawl_priority;

/* One stage of a pipeline: a pure function of a packed batch of rows. It fetches the batch's
 * columns as from any run. `user` is the system's. */
typedef void pawl_kernel(pawl_run *batch, float dt, void *user);

/* Describes a system. Give exactly one of `run`, `each`, `kernels`, `fire` and `handle`.
 *
 * A system's run is one commit. Its writes in any storage mode but Transient, its commands, the
 * events that it emitted and took, and the time up to which it has stepped count together or not at
 * all, after a failure as after a crash. So if a body fails, the system gets the same events again,
 * and that tick's time is added to its next `dt`. The systems ordered after it in its DAG are
 * skipped, and get that time later too. Bad data skips fewer; see pawl_runtime_run. */
typedef struct pawl_system {
    const char *name;
    void *user; /* becomes pawl_context.user */

    /* A callback system: called once a tick. */
    pawl_status (*run)(pawl_context *context);
    /* With either of these two the callback is chunked: `run` is called for each chunk, in
     * parallel. `chunks` is a fixed number; `prepare` is called first in each tick, and sets the
     * number. */
    uint32_t chunks;
    pawl_status (*prepare)(pawl_context *context, uint32_t *chunks);

    /* A query system: called once for each run (query.h) of `query`. */
    pawl_status (*each)(pawl_context *context, pawl_run *run);
    /* A pipeline: the kernels are called in turn on each batch of `query`. */
    pawl_kernel *const *kernels;
    size_t kernel_count;
    const pawl_query *query;
    /* A list of components. The query then takes only entities that have them, and that were added,
     * or had one of them written or enabled by others, since the system last ran. If there is no
     * such entity, the system is skipped. After an open, every entity counts as added. */
    const char *changed;
    /* Cuts the query, which must have no order or limit, into units that run on all workers. */
    bool parallel;
    /* Takes only entities on the grid (space.h), and only those in the cells of these tiers, such
     * as PAWL_TIER(0) | PAWL_TIER(1). */
    uint32_t tiers;
    /* With N, takes only entities on the grid, in one Nth of the cells each time that the system
     * runs. N is at most PAWL_MAX_STRIDE. It multiplies with the system's divisor and the realm's,
     * and `dt` is the time of that whole cycle. */
    uint32_t amortize;
    /* Takes dormant, simulated and closing realms as if they were active. A system with `changed`
     * always does. */
    bool all_realms;

    /* A timer system: called once for each due timer. A handler's failure skips no other system. */
    pawl_status (*fire)(pawl_context *context, const pawl_firing *firing);
    const pawl_timers *timers;

    /* The system's access set: what it may touch beyond its query or timers, as lists of names.
     * While it runs, the system owns what it declared, and anything else is PAWL_DENIED. A system
     * that has no query and declares nothing here runs alone, and may touch everything. Without a
     * database, `reads` and `writes` take any names, and only order the systems. */
    const char *reads;    /* components */
    const char *writes;   /* components, to read, write, enable and disable */
    const char *spawns;   /* archetypes */
    const char *destroys; /* archetypes */
    const char *emits;    /* queues */
    const char *consumes; /* queues */
    bool reads_tiers;     /* may call pawl_grid_tier */
    bool sets_tiers;      /* may change the cells' tiers */

    /* Tracks run one after another, and the DAGs of a track side by side. Two systems whose access
     * sets collide never overlap: unless these members order them, they run as they were added. */
    const char *track;  /* one of the runtime's `tracks`; null: the first */
    const char *dag;    /* any name; null: the track's unnamed one */
    const char *after;  /* systems of the same DAG, or of an earlier track */
    const char *before; /* systems of the same DAG, or of a later track */

    pawl_priority priority;
    uint32_t divisor; /* runs only on ticks whose number is a multiple of this; 0: 1 */
    /* A gate: asked once in each tick in which the system is due, before any other of its
     * functions. If it returns false, the system is skipped, and that tick's time is not added to
     * its next `dt`. The systems after it run either way. */
    bool (*should_run)(pawl_context *context);

    /* For the system's own commit; the default is Deferred. Any other seals the log in mid-tick, so
     * that a crash can cut the tick; see pawl_runtime_step. */
    pawl_durability durability;
    pawl_discipline discipline; /* has no effect: a system's writes always count with its commit */

    /* A request system: called once for each of the tick's requests of one type (clients.h), which
     * no other request system may have. PAWL_HANDLER fills in the three members.
     *
     * Each request is one commit, whose unique keys and links are checked when the handler returns.
     * If the handler or the commit fails, that request alone is undone and refused, and the system
     * does not fail. The client gets the message of pawl_fail(PAWL_ABORTED, ...), and for any other
     * failure a fixed text. No reply leaves before its tick is durable, so the system needs no
     * `durability`. */
    pawl_status (*handle)(pawl_context *context, const pawl_request *request);
    const char *request;   /* the type's name */
    uint32_t request_size; /* of its struct */

    /* For a callback system: a list of components whose arrivals and departures it gets, through
     * pawl_context_transitions. It may read them. Each transition goes to exactly one run that asks
     * for it and commits, whoever made it, across restarts too. When a system first names a
     * component, all that have it then arrive.
     *
     * They wait as stored events do (pawl_queue_options), under the system's name. They are set
     * aside if it fails three times in a row, or if a schedule is built without it. While
     * PAWL_DEFAULT_QUEUE_BYTES of them wait, a commit that would add more, itself or by its
     * commands, is PAWL_LIMIT, and its system has found a queue full. One commit can take them to
     * 1 GiB at most. What a fence makes beyond that is lost, and reported to pawl_options.on_log.
     */
    const char *transitions;
} pawl_system;

/* C only: (pawl_system){.name = "buy", PAWL_HANDLER(Buy, buy), .writes = "Wallet"}. */
#define PAWL_HANDLER(Struct, handler) \
    .handle = (handler), .request = #Struct, .request_size = sizeof(Struct)

enum { PAWL_DEFAULT_QUEUE_BYTES = 256 << 20 };

/* Describes a queue of events (context.h). PAWL_QUEUE and PAWL_TRANSIENT_QUEUE fill it in.
 *
 * Events that wait for a consumer are stored under the queue's and the consumer's names, and
 * survive a crash and a clean stop. If the queue is gone after a restart, or its events have
 * another size, they stay stored, are not delivered, and are reported to pawl_options.on_log.
 *
 * When a consumer has failed three times in a row while stored events were waiting for it, restarts
 * included, those events are set aside and reported in the same way. It never gets them. */
typedef struct pawl_queue_options {
    const char *name;
    const char *type; /* the name of the events' struct, which each use must repeat */
    uint32_t event_size;
    /* The most events that may wait for a consumer. The queue grows as they come; 0: as many as fit
     * in PAWL_DEFAULT_QUEUE_BYTES. */
    uint32_t capacity;

    /* The events are never stored, and a restart loses them. A queue whose events hold pointers
     * must set this. */
    bool transient;
    /* When the queue is full, a consumer that is behind loses its oldest events, and the emitter
     * does not fail. The losses are counted in pawl_runtime_stats. */
    bool drops_oldest;
} pawl_queue_options;

#define PAWL_QUEUE(name, Struct, capacity) \
    { name, #Struct, sizeof(Struct), capacity, false, false }
#define PAWL_TRANSIENT_QUEUE(name, Struct, capacity) \
    { name, #Struct, sizeof(Struct), capacity, true, false }

/* Passed to `on_failure`. It and its strings are valid until that returns. */
typedef struct pawl_failure {
    uint64_t tick;
    const char *system;
    const char *message;
    pawl_status status;
} pawl_failure;

/* The levels by which pawl_runtime_run answers overload. Each includes the ones before it. Waiting
 * for the disk is no load. */
typedef enum pawl_load {
    PAWL_LOAD_NORMAL = 0,
    PAWL_LOAD_THROTTLED = 1, /* low and elastic systems run half as often, with a longer dt */
    PAWL_LOAD_SHEDDING = 2,  /* low-priority systems do not run */
    PAWL_LOAD_SLOWED = 3     /* ticks come half as often, so game time runs at half speed */
} pawl_load;

/* Every callback here runs on the thread that steps or destroys the runtime. */
typedef struct pawl_runtime_options {
    void *user; /* passed to the callbacks; in a hook it is pawl_context.user */
    /* The threads that run systems, counting the one that steps the runtime. 0 means 1, which
     * starts no worker thread. */
    uint32_t workers;
    const char *tracks; /* a list of names, in the order they run; null: a single track */

    /* The two hooks. Each runs alone, and has a transaction as a system does.
     *
     * `on_first_tick` runs once per open, before its first tick. A world is new until this hook has
     * committed or a tick has run, whatever else was committed. If the hook fails, so does the
     * step, and the next step calls it again. After a crash that cut a tick, a conflict with that
     * tick's commands makes it run once more.
     *
     * `on_shutdown` runs in pawl_runtime_destroy, if a tick has run. */
    pawl_status (*on_first_tick)(pawl_context *context, bool world_is_new);
    pawl_status (*on_shutdown)(pawl_context *context);

    /* The next three callbacks come after the tick's fence, and may use the database as any thread
     * does. `after_tick` gets the number of ticks completed in the world's life. If it fails, so
     * does the step. */
    pawl_status (*after_tick)(void *user, uint64_t ticks);
    /* Called for each system that failed. With this set, and without `strict`, the step then
     * succeeds. Of a system's failed firings, and of its requests that failed with another status
     * than PAWL_ABORTED, it gets the first in each tick. */
    void (*on_failure)(void *user, const pawl_failure *failure);
    void (*on_load)(void *user, pawl_load load); /* called when the level changes */
    bool strict; /* a failure cancels the systems that have not started, and fails the step */

    /* How many logged fences may be on their way to the disk while the next tick runs; 0: 1. A
     * crash can lose that many, and the tick in progress. Ticks that changed nothing but the clock
     * do not count: they are written with the next one that did, or within a second. */
    uint32_t fences_in_flight;
    /* Allows none in flight: each step returns once its own fence is on disk. */
    bool wait_for_fence;
    /* With N, logs only every Nth fence, to spare the disk. A crash can then take the world
     * back N times as far. */
    uint32_t fence_interval;

    /* The spawns and destroys that a serial system, or each unit or chunk of a parallel one, may
     * queue in a tick. Further ones are refused; 0: only `transaction_limit_bytes` limits them. */
    uint32_t command_limit;

    uint32_t profile_ticks; /* how many ticks pawl_runtime_profile keeps; 0: 256 */
    /* A file to stream the profile to, or null. An earlier trace there is replaced; see
     * pawl_trace_read. */
    const char *trace_path;
    uint64_t trace_limit_bytes; /* the trace ends at this size; 0: 256 MiB */
} pawl_runtime_options;

/* How pawl_runtime_run paces the ticks. */
typedef struct pawl_loop {
    uint64_t until_ticks; /* return once the world has done this many in its life; 0: never */
    int64_t delta_ns;     /* game time per tick; 0: one period of `hz` */
    double hz;            /* ticks per second; 0: 60 */
    /* A loop that is late makes up this many ticks at most, and gives up the rest; 0: 5. */
    uint32_t max_catch_up;
    /* The load goes up a level once the running average of the ticks' time has been over the period
     * for this many ticks. It goes down after four times as many under 45% of the period; 0: 30. */
    uint32_t overload_ticks;
    bool never_shed; /* stay at PAWL_LOAD_NORMAL, so that the results never depend on the load */
    bool flat_out;   /* never sleep, and never shed */
} pawl_loop;

/* Creates a runtime and attaches it to `db`. The caller destroys it before closing the database.
 * PAWL_MISUSE if `db` already has one. With a null `db`, the runtime only schedules callback
 * systems and their events. `options` may be null. On failure `*runtime` is null. */
PAWL_API pawl_status pawl_runtime_create(pawl_db *db, const pawl_runtime_options *options,
                                         pawl_runtime **runtime);

/* Runs the shutdown hook, logs a fence, ends the trace, and frees the runtime with its queues and
 * its hub. From inside a step it is PAWL_MISUSE; after any other status the runtime is gone. A null
 * `runtime` is ignored. */
PAWL_API pawl_status pawl_runtime_destroy(pawl_runtime *runtime);

/* Adds a queue, which the runtime owns. Call it before adding the systems that name the queue.
 * PAWL_MISUSE once the schedule is built, and PAWL_LIMIT past PAWL_MAX_QUEUES or for a queue of
 * over 1 GiB. */
PAWL_API pawl_status pawl_runtime_add_queue(pawl_runtime *runtime,
                                            const pawl_queue_options *options, pawl_queue **queue);

/* Adds a system, and copies its description, query and timers. PAWL_INVALID for a bad description
 * or a name that is taken, PAWL_LIMIT past PAWL_MAX_SYSTEMS, and PAWL_MISUSE once the schedule is
 * built. */
PAWL_API pawl_status pawl_runtime_add(pawl_runtime *runtime, const pawl_system *system);

/* Builds the schedule: orders the systems and starts the workers. The first step does this if the
 * caller has not. PAWL_INVALID, naming the systems, for an unknown dependency or a cycle. After a
 * failure the runtime can only be destroyed. */
PAWL_API pawl_status pawl_runtime_build(pawl_runtime *runtime);

/* Runs one tick of `delta_ns` game time and its fence, then waits until no more than
 * `fences_in_flight` are on their way to the disk. PAWL_SYSTEM_FAILED names the first system that
 * failed; the tick is fenced all the same. PAWL_MISUSE from inside a tick.
 *
 * A crash cuts a tick if the log was sealed in the middle of it. The first step then runs
 * `on_first_tick`, finishes the cut tick with its number, delta and wall time, and, unless that
 * fails, runs its own. The finish has the joins and departures of that tick, but no requests and no
 * frames. In it:
 *
 *   - The systems that the cut tick had, and whose turn was not over, run. A timer system goes on
 *     where it was. A system that had failed still skips its successors.
 *   - A system that may not spawn, destroy or write anything but Transient components runs again,
 *     unless it had failed. Its events reach only systems that run in the finish, and those of a
 *     stored queue only systems that run again: the others have them from before the crash.
 *   - A system that was running, and whose side-transaction survived, counts as failed. That goes
 *     to `on_failure`, or else to pawl_options.on_log, and does not fail the step. Its successors
 *     run, and the tick's time is not added to its next `dt`. */
PAWL_API pawl_status pawl_runtime_step(pawl_runtime *runtime, int64_t delta_ns);

/* Steps at a fixed rate, without drift, until `until_ticks`, pawl_runtime_stop, or a step that
 * fails, whose status it returns. `loop` may be null. The finish of a cut tick counts towards
 * `until_ticks`. With a hub, it returns only once the last logged fence is on disk, so that its
 * frames can leave.
 *
 * With a database and without `strict`, the loop outlives bad data. These failures do not end it,
 * and go to `on_failure`, or else to pawl_options.on_log:
 *
 *   - A timer's handler has failed, or a system has found a queue full.
 *   - A system has failed with PAWL_DUPLICATE, PAWL_NOT_FOUND or PAWL_DISABLED, as it does when its
 *     commit breaks a unique key or a link.
 *   - A system has failed after it read requests, joins or departures, or while stored events were
 *     waiting for it.
 *
 * In any step, a failure of the first kind skips no other system. The others skip only the systems
 * that `after` and `before` put after the failed one. */
PAWL_API pawl_status pawl_runtime_run(pawl_runtime *runtime, const pawl_loop *loop);

/* Makes pawl_runtime_run return after the current tick. If it is not running, its next call returns
 * at once. Safe on any thread and in a signal handler. */
PAWL_API void pawl_runtime_stop(pawl_runtime *runtime);

#endif
