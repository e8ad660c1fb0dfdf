/* One system's run in one tick, and the contexts that its bodies are given.
 *
 * A parallel system's work is cut into units, which follow from the stored data alone. Whatever a
 * body can observe or produce (ids, own writes, its command limit, the order of its events) belongs
 * to the unit. Workers take slices, which are rows of adjacent units, and how many there are
 * changes nothing. */
#ifndef PAWL_ECS_RUN_CONTEXT_H
#define PAWL_ECS_RUN_CONTEXT_H

#include "ecs/schedule/system.h"
#include "ecs/space/cadence.h"

#include <pawl/clients.h>

typedef struct system_runner system_runner; /* see runner.h */

/* A context's ids in one archetype. */
typedef struct id_supply {
    const schema_archetype *archetype;
    uint64_t base;
    uint64_t taken;    /* by the unit in hand */
    uint64_t reserved; /* a unit may take this many without telling the database */
} id_supply;

struct pawl_commands {
    struct context *context;
    byte_buffer queued;
    const schema_archetype *last_archetype; /* spares most spawns a search */
    id_supply *supplies;
    size_t supply_count;
    size_t supply_capacity;
    uint32_t unit;
    uint32_t pending; /* of the unit in hand */
    uint64_t accepted;
    uint64_t refused;
    bool has_destroys;
};

struct pawl_writer {
    struct context *context;
    pawl_queue *queue; /* null until it is asked for */
    byte_buffer events;
    uint64_t overflowed;
};

struct pawl_grid {
    struct context *context;
};

struct pawl_clients {
    struct context *context;
    byte_buffer effects; /* of this tick */
    size_t committed_bytes;
};

typedef struct context {
    _Alignas(CACHE_LINE_BYTES) pawl_context shown; /* first, so that it leads back here */
    struct system_execution *execution;
    const access_grant *grant;
    pawl_txn *txn; /* begun when it is first needed */
    pawl_txn *sides;
    bool takes_commands;
    bool uses_queues;
    uint64_t entities;
    uint64_t tier_entities[PAWL_TIERS];
    pawl_grid grid;
    pawl_clients clients;
    pawl_commands commands;
    pawl_writer *writers; /* by queue */

    /* A slice's: what its finished units staged, and how it went. */
    byte_buffer staged;
    int64_t start_ns;
    int64_t end_ns;

    saved_error misuse; /* by the body in hand, in a call that returns no status */
    saved_error failure;
} context;

/* The units of one archetype. */
typedef struct unit_group {
    uint32_t archetype;
    uint32_t clusters;
    uint32_t end_unit;
} unit_group;

typedef struct system_execution {
    system_runner *runner;
    pawl_db *db;
    const system_plan *plan;
    pawl_system_profile *row;
    access_request request;
    system_clock *clock; /* one of the runtime's stored clocks, or else the next member */
    system_clock own_clock;
    atomic_bool hears_clients;
    system_cadence cadence;

    uint32_t unit_count;
    uint32_t unit_clusters;
    uint32_t slice_count;
    int64_t cost_ns; /* the recent average of its cpu_ns */
    context *slices;
    unit_group *groups;
    byte_buffer *command_parts;
    uint64_t *id_bases; /* by archetype, from before any unit ran */

    /* By queue: how many of its events this system has had, and will have had if it commits. */
    uint64_t *consumed;
    uint64_t *consuming;

    /* The dispatcher's, under its mutex. */
    uint32_t waiting_for;
    uint32_t slices_taken;
    uint32_t slices_done;

    /* Totals that the stepping thread collects. */
    uint64_t commands_queued;
    uint64_t commands_refused;

    context lead; /* of a serial system, or the parts of a parallel one that run on one thread */
} system_execution;

pawl_status context_open(context *opened, system_execution *of, const access_grant *grant);
void context_close(context *closed);

pawl_status context_begin(context *running);

/* Calls a body, in two halves. The second turns what the body left behind into its failure. */
static inline void context_before_body(void) {
    error_clear();
}
pawl_status context_after_body(context *running, pawl_status returned);

/* If `status` is PAWL_OK, commits the work of the lead and the slices as one. Either way they are
 * then ready for more. */
pawl_status execution_commit(system_execution *running, pawl_status status);

/* Starts a unit's own count of commands and ids. */
void commands_begin_unit(pawl_commands *commands, uint32_t unit);

/* Fires the system's due timers. */
pawl_status timers_fire(context *running);

#endif
