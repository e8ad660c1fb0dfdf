/* What the application has declared to a runtime: its systems, and the names that they may use.
 * The catalog grows until the schedule is built. After that any thread may read it without a lock.
 *
 * 1. A system's number is its position in `plans`, and a queue's is its position in `queue_names`.
 * 2. No two systems have the same name. */
#ifndef PAWL_ECS_SCHEDULE_CATALOG_H
#define PAWL_ECS_SCHEDULE_CATALOG_H

#include "ecs/schedule/system.h"

typedef struct resource_name {
    char text[NAME_BYTES];
} resource_name;

typedef struct system_catalog {
    const os_table *os;
    const db_schema *schema; /* null without a database */
    const char *tracks;      /* a list of names, in the order of running; borrowed */
    system_plan **plans;
    size_t system_count;
    size_t plan_capacity;
    const char *queue_names[PAWL_MAX_QUEUES]; /* borrowed from the queues */
    uint32_t queue_count;
    resource_name *resources; /* what systems declare instead of components, without a schema */
    size_t resource_count;
    size_t resource_capacity;
} system_catalog;

/* Checks a system's declaration, and adds its plan. */
pawl_status catalog_add_system(system_catalog *catalog, const pawl_system *declared);

/* Returns the number of the named queue, or `queue_count` if there is none. */
static inline uint32_t catalog_find_queue(const system_catalog *catalog, name_view name) {
    uint32_t number = 0;
    while (number < catalog->queue_count && !name_equals(name, catalog->queue_names[number])) {
        number++;
    }
    return number;
}

void catalog_release(system_catalog *catalog);

#endif
