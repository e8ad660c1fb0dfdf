/* A system's plan: its declaration, checked and with its names resolved. A plan does not change
 * once the schedule is built. */
#ifndef PAWL_ECS_SCHEDULE_SYSTEM_H
#define PAWL_ECS_SCHEDULE_SYSTEM_H

#include "db/api/runtime.h"

#include <pawl/profile.h>
#include <pawl/space.h>

enum { QUEUE_WORDS = PAWL_MAX_QUEUES / 64 };

typedef struct timer_plan {
    const schema_component *component;
    const schema_field *expiry;
    const schema_field *period;        /* or null */
    const schema_archetype *archetype; /* or null */
    pawl_clock clock;
    uint32_t max_per_tick;
    bool skip_missed;
    bool ends_component;
} timer_plan;

typedef struct system_plan {
    char name[NAME_BYTES];
    char dag[NAME_BYTES];
    uint64_t key;             /* stands for the name in clocks and notes, and is never 0 */
    char request[NAME_BYTES]; /* the type that `handle` takes */
    uint32_t number;          /* in the order of adding */
    uint32_t track;
    pawl_system declared; /* of its pointers, only `user` and the functions are valid */
    char *after;
    char *before;
    pawl_kernel **kernels;
    bool is_parallel;
    bool runs_alone;     /* it declared nothing, and so collides with every system */
    bool is_partitioned; /* its query chooses rows by their realms or cells */
    db_query *query;
    timer_plan timers;
    const schema_component **transitions; /* whose arrivals and departures it gets */
    uint32_t transition_count;
    /* For a change filter, by archetype: the columns that it watches, and its watcher there. */
    uint64_t *watched;
    uint8_t *watchers;
    uint64_t emits[QUEUE_WORDS]; /* a bit for each queue */
    uint64_t consumes[QUEUE_WORDS];
    access_set destroy_access; /* what applying its queued destroys needs */
    access_grant grant;        /* of the parts that run on one thread */
    access_grant chunk_grant;  /* of a parallel system's chunks */
} system_plan;

/* Whether the system commits each firing or request on its own. */
static inline bool system_has_handler(const system_plan *plan) {
    return plan->declared.fire != NULL || plan->declared.handle != NULL;
}

/* Whether the system reads or sets tiers, or runs only in some. */
static inline bool system_uses_tiers(const system_plan *plan) {
    return plan->declared.tiers != 0 || plan->declared.reads_tiers || plan->declared.sets_tiers;
}

#endif
