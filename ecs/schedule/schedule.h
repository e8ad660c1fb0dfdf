/* The order of the systems. Within a track it is a graph in which any two that collide are ordered.
 */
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
    const uint32_t *successors; /* `next` as a list */
    uint32_t successor_count;
    uint32_t predecessor_count;
} schedule_node;

typedef struct system_schedule {
    schedule_node *nodes;
    uint32_t *order; /* a legal order for one worker, track by track */
    uint32_t *edges;
    system_set critical;
} system_schedule;

pawl_status schedule_build(const os_table *os, system_plan *const *plans, uint32_t count,
                           system_schedule *built);
void schedule_release(const os_table *os, system_schedule *released);

/* The lowest member from `from` on, or PAWL_MAX_SYSTEMS. */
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

/* Takes out the member to start next: the first critical one, or else the first. PAWL_MAX_SYSTEMS
 * if there is none. */
uint32_t schedule_take(const system_schedule *in, system_set *ready);

bool systems_share_dag(const system_plan *a, const system_plan *b);

#endif
