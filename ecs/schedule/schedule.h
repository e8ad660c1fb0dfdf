/* The order of the systems. Tracks run one after another, and each is a graph without cycles.
 *
 * 1. `order` lists every system once, track by track.
 * 2. An edge joins two systems of one track, and points forward in `order`.
 * 3. Of two systems in a track that collide, one leads to the other.
 * 4. A node's `successors` are the members of `next`, which are in `later` too, and its
 *    `predecessor_count` is the number of edges that point to it. */
#ifndef PAWL_ECS_SCHEDULE_SCHEDULE_H
#define PAWL_ECS_SCHEDULE_SCHEDULE_H

#include "ecs/schedule/system.h"

enum { SYSTEM_WORDS = PAWL_MAX_SYSTEMS / 64 };

/* A bit for each system, by number. */
typedef struct system_set {
    uint64_t words[SYSTEM_WORDS];
} system_set;

typedef struct schedule_node {
    system_set next;            /* its direct successors */
    system_set later;           /* all that it leads to */
    system_set dependents;      /* those of them that `after` and `before` alone put there */
    const uint32_t *successors; /* `next` as a list */
    uint32_t successor_count;
    uint32_t predecessor_count;
} schedule_node;

typedef struct system_schedule {
    schedule_node *nodes;
    uint32_t *order;     /* a legal order for one worker, track by track */
    uint32_t *edges;     /* the memory of all `successors` */
    system_set critical; /* the systems with PAWL_CRITICAL priority */
} system_schedule;

/* Orders the systems by their `after` and `before`, and then by their collisions. Returns
 * PAWL_INVALID for a dependency that cannot be met. `built` must be zeroed, and the caller
 * releases it after a failure too. */
pawl_status schedule_build(const os_table *os, system_plan *const *plans, uint32_t count,
                           system_schedule *built);
void schedule_release(const os_table *os, system_schedule *released);

/* Returns the lowest member that is at least `from`, or PAWL_MAX_SYSTEMS if there is none. */
static inline uint32_t system_set_next(const system_set *set, uint32_t from) {
    for (; from < PAWL_MAX_SYSTEMS; from = (from / 64 + 1) * 64) {
        uint64_t rest = set->words[from / 64] >> from % 64;
        if (rest != 0) {
            return from + take_bit(&rest);
        }
    }
    return PAWL_MAX_SYSTEMS;
}

#define FOR_EACH_SYSTEM(number, set)                                             \
    for (uint32_t number = system_set_next(set, 0); (number) < PAWL_MAX_SYSTEMS; \
         (number) = system_set_next(set, (number) + 1))

/* Removes and returns the member of `ready` to start next: the lowest critical one, or else the
 * lowest. Returns PAWL_MAX_SYSTEMS if the set is empty. */
uint32_t schedule_take(const system_schedule *schedule, system_set *ready);

/* Whether two systems are in the same DAG of the same track. */
bool systems_share_dag(const system_plan *a, const system_plan *b);

#endif
