/* One system's run in one tick (an execution), and the contexts that its bodies are given. A body
 * is any function of the application that a system calls.
 *
 * A parallel system's work is cut into units, which follow from the stored data alone. Whatever a
 * body can observe or produce (ids, own writes, its command limit, the order of its events) belongs
 * to the unit. Workers take slices, which are ranges of adjacent units, so the number of slices
 * changes no result. Each slice has a context. So has the lead: all that runs on one thread.
 *
 * 1. A slice has a transaction only while the lead has one, whose snapshot it shares.
 * 2. No side-transaction outlives the body that began it.
 * 3. Once a run has ended, none of its contexts has a transaction or a queued command. */
#ifndef PAWL_ECS_RUN_CONTEXT_H
#define PAWL_ECS_RUN_CONTEXT_H

#include "ecs/run/timer_waits.h"
#include "ecs/schedule/system.h"
#include "ecs/space/cadence.h"

#include <pawl/clients.h>

typedef struct system_runner system_runner; /* see runner.h */

/* The ids that a context hands out for spawns in one archetype; see commands.c. */
typedef struct id_supply {
    const schema_archetype *archetype;
    uint64_t base;
    uint64_t taken;    /* by the current unit */
    uint64_t reserved; /* a unit may take this many without telling the database */
} id_supply;

struct pawl_commands {
    struct context *context;
    own_commands own;
    byte_buffer scratch; /* the row of a spawn that is being checked */

    const schema_archetype *last_archetype; /* spares most spawns a search */
    id_supply *supplies;
    size_t supply_count;
    size_t supply_capacity;
    uint32_t unit;
    uint64_t pending; /* commands of the current unit */
    uint64_t bytes;   /* what its commands of this tick count against the transaction's limit */
    /* Those two after a serial system's last commit, to which a failed handler sets them back. */
    uint64_t committed_pending;
    uint64_t committed_bytes;
    uint64_t accepted;
    uint64_t refused;
    bool has_destroys;
    bool has_keys;
};

struct pawl_writer {
    struct context *context;
    pawl_queue *queue; /* null until it is asked for */
    byte_buffer events;
    uint64_t dropped; /* older ones, for a queue with `drops_oldest` */
};

struct pawl_grid {
    struct context *context;
};

enum { JOINS, DEPARTURES, CLIENT_LISTS };

struct pawl_clients {
    struct context *context;
    byte_buffer effects;    /* of this tick */
    size_t committed_bytes; /* how much of `effects` has been committed */
    /* These are since the last commit. */
    bool is_used;
    bool has_asked[CLIENT_LISTS];
    uint64_t read_types[PAWL_MAX_REQUEST_TYPES / 64]; /* a bit for each type of request */
};

typedef struct context {
    _Alignas(CACHE_LINE_BYTES) pawl_context exposed; /* first, so that a body can pass it back */
    struct system_execution *execution;
    const access_grant *grant;
    pawl_txn *txn;   /* begun when it is first needed */
    pawl_txn *sides; /* the list of open side-transactions */
    bool takes_commands;
    bool uses_queues;
    bool has_savepoints; /* the current body has set one */

    uint64_t entities;
    uint64_t tier_entities[PAWL_TIERS];
    pawl_grid grid;
    pawl_clients clients;
    pawl_commands commands;
    pawl_writer *writers; /* by queue */

    /* Of a slice: what its finished units have staged, and when it ran. */
    byte_buffer staged;
    int64_t start_ns;
    int64_t end_ns;

    saved_error misuse; /* by the current body, in a call that returns no status */
    saved_error failure;
} context;

/* The units of one archetype. */
typedef struct unit_group {
    uint32_t archetype;
    uint32_t clusters;
    uint32_t end_unit;
} unit_group;

/* A queue has a second lane while a cut tick is finished; see events.h. */
enum { MAIN_LANE, ECHO_LANE, QUEUE_LANES };

/* A system's place in a queue that it consumes. */
typedef struct queue_reader {
    uint32_t consumer;           /* its number among the queue's consumers */
    uint64_t taken[QUEUE_LANES]; /* the events that it has drained since its last commit */
    uint64_t set_aside;          /* in this tick */
    byte_buffer joined;          /* the events of both lanes, when they are borrowed together */
} queue_reader;

/* What a system does in the finish of a cut tick. In any other tick it has PART_RUNS. */
typedef enum finish_part {
    PART_RUNS,
    PART_RUNS_AGAIN, /* its turn was over, but it can change nothing stored */
    PART_OVER,       /* its turn was over, or the cut tick's schedule did not have it */
    PART_PASSED,     /* it had been passed over */
    PART_FAILED,     /* it had failed */
    PART_FAILED_ON_DATA,
    PART_INTERRUPTED /* it was running, and one of its side-transactions survived */
} finish_part;

/* Which systems of its DAG a system's failure skips. */
typedef enum failure_reach {
    SKIPS_NOBODY,
    SKIPS_DEPENDENTS, /* those that `after` and `before` put after it, since bad data must not stop
                         the game */
    SKIPS_ALL_LATER
} failure_reach;

/* How far a system has heard of joins and departures; see ecs/clients/listeners.h. */
typedef struct client_listener {
    bool exists;             /* it has asked for them in some run */
    bool asks[CLIENT_LISTS]; /* and for which */
    uint32_t note;
    uint32_t failures;           /* in a row, while some were waiting */
    uint64_t next[CLIENT_LISTS]; /* it has heard of those before this moment */
    uint64_t until;              /* in this tick it gets those before this moment */
    size_t most;                 /* if not 0, it gets at most so many in a tick */
} client_listener;

typedef struct system_execution {
    system_runner *runner;
    pawl_db *db;
    const system_plan *plan;
    pawl_system_profile *row; /* its part of this tick's profile */
    access_request request;
    int64_t stepped_ns; /* the game time up to which it has been stepped */
    /* Where seals find how far it has come in this tick. Null without a database, in a hook, and
     * in a finish unless its part is PART_RUNS. */
    turn_record *turn;
    finish_part part;
    firing_progress firings; /* what the commit of the current firing records */
                             /* These six are about this tick. */
    bool has_failed;

    failure_reach reach;           /* of its failure */
    bool failed_on_data;           /* so that the loop goes on */
    atomic_bool has_heard_clients; /* it was given requests, joins or departures */
    atomic_bool was_held_up;       /* by a full queue */

    bool failed_on_events; /* it failed while stored events were waiting for it */
    /* Set once it has read joins, departures or requests. Load then never skips it. */
    atomic_bool hears_clients;
    client_listener listener;
    uint32_t request_type; /* of a request system */

    system_cadence cadence;
    timer_waits waits;
    bool has_seen_all_timers; /* that are due in this tick */

    struct system_execution *next_with_timers;
    byte_buffer seen_changes; /* by its change filter, in this run */

    uint32_t unit_count;
    uint32_t unit_clusters;
    uint32_t slice_count;
    int64_t cost_ns;  /* the recent average of its cpu_ns */
    context **slices; /* opened when a run first needs them */
    uint32_t opened_slices;
    unit_group *groups;
    byte_buffer *command_parts;
    uint64_t *id_bases; /* by archetype, from before any unit ran */

    queue_reader *readers;                 /* by queue */
    struct transition_reader *transitions; /* one for each of the plan's */

    /* Guarded by the dispatcher's mutex. */
    uint32_t waiting_for; /* predecessors that are not done */
    uint32_t slices_taken;
    uint32_t slices_done;

    /* Totals that the stepping thread collects. */
    uint64_t commands_queued;
    uint64_t commands_refused;
    uint64_t transitions_set_aside;
    uint64_t timer_failures;
    uint64_t requests_failed;
    /* The first in this tick that is worth a report. It is no failure of the system. */
    saved_error request_failure;

    context lead; /* of a serial system, or the parts of a parallel one that run on one thread */
} system_execution;

/* The lead is number 0, and the slices follow it up to `slice_count`. */
static inline context *context_at(system_execution *running, uint32_t number) {
    return number == 0 ? &running->lead : running->slices[number - 1];
}

static inline void execution_set_turn(const system_execution *running, turn_state state) {
    if (running->turn != NULL) {
        turn_record_set(running->turn, running->lead.exposed.tick, state);
    }
}

/* Prepares a zeroed context. context_close takes it in any state, even if it was never opened. */
pawl_status context_open(context *opened, system_execution *execution, const access_grant *grant);
void context_close(context *closed);

/* Begins the context's transaction, unless it has one. PAWL_MISUSE without a database. */
pawl_status context_begin(context *running);

/* Call this before each body, so that an old message is not taken for the body's. */
static inline void context_before_body(void) {
    error_clear();
}

/* Call this after each body. Returns the body's status, or the failure that it left behind: a
 * misuse, or an open side-transaction, which is rolled back. */
pawl_status context_after_body(context *running, pawl_status returned);

/* If `status` is PAWL_OK, commits the work of the lead and the slices as one, together with their
 * events and the turn's new state. Otherwise it drops the work. Either way their transactions end.
 * Returns `status`, or the commit's failure. */
pawl_status execution_commit(system_execution *running, pawl_status status, turn_state reached);

/* Records that the run has failed, in its turn and against the stored events that wait for it. */
void execution_record_failure(system_execution *failed, pawl_status status);

/* Starts a unit's own count of commands and ids. */
void commands_begin_unit(pawl_commands *commands, uint32_t unit);

/* Takes back the commands from an offset in the context's buffer on. */
void commands_cut(pawl_commands *commands, size_t offset);

/* PAWL_LIMIT if commands of so many bytes are more than a system may queue. */
pawl_status commands_check_bytes(const system_execution *running, uint64_t bytes);

/* Lets savepoints cover a context's commands, events and effects on clients. Its `user`
 * is the context. */
extern const txn_companion context_companion;

/* Makes the timers that a handler's transaction has set wait for the next tick. */
pawl_status timers_defer(const context *handler, pawl_txn *txn);

/* Fires the system's due timers, each in a commit of its own. Returns the first failure. */
pawl_status timers_fire(context *running);

/* Asserts that a run has left nothing open in its contexts, while no system runs. */
void execution_check_invariants(const system_execution *ran);

#endif
