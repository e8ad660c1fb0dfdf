/* A system, with its names resolved. */
#ifndef PAWL_ECS_SYSTEM_H
#define PAWL_ECS_SYSTEM_H

#include "db/query.h"

#include <pawl/runtime.h>

typedef struct timer_plan {
    const db_index *index;
    const schema_field *period;        /* or null */
    const schema_archetype *archetype; /* or null */
    pawl_clock clock;
    uint32_t max_per_tick;
    bool skip_missed;
} timer_plan;

typedef struct system_plan {
    char name[NAME_BYTES];
    pawl_system declared; /* its strings and descriptors are gone */
    pawl_txn_options txn_options;
    query *query;
    timer_plan timers;
    owner owner;
} system_plan;

typedef struct system_sizes {
    size_t system;
    size_t query;
    size_t filter;
    size_t timers;
} system_sizes;

pawl_status system_create(const os_table *os, const pawl_db *db, const pawl_system *declared,
                          system_sizes sizes, system_plan **created);
void system_destroy(const os_table *os, system_plan *destroyed);

#endif
