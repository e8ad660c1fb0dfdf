/* A declared view, with its names resolved. */
#ifndef PAWL_ECS_CLIENTS_VIEW_H
#define PAWL_ECS_CLIENTS_VIEW_H

#include "db/api/runtime.h"

#include <pawl/clients.h>

typedef struct published {
    const schema_component *component;
    uint32_t offset; /* in a copy of them all */
    bool is_always_clean;
} published;

/* How a view's entities are sorted into buckets, of which each client looks at a few. */
typedef enum view_grouping { GROUP_ALL, GROUP_BY_CELL, GROUP_BY_OWNER } view_grouping;

typedef struct hub_view {
    char name[NAME_BYTES];
    uint32_t roles;
    bool starts_hidden;
    double radius;
    view_grouping grouping;

    published components[PAWL_MAX_VIEW_COMPONENTS];
    uint32_t component_count;
    uint32_t public_count;
    uint32_t value_bytes;
    const schema_component *owner_component; /* or null */
    const schema_field *owner_field;

    db_query matching;
    db_query finding;  /* at least the entities of a bucket, once its area or filter is set */
    uint64_t *watched; /* by archetype: 0 for one that it does not take; see watch.h */
    uint8_t *watchers;
} hub_view;

/* Into zeroed memory. On failure, too, the caller releases it. */
pawl_status view_build(const pawl_db *db, const pawl_view *declared, hub_view *built);
void view_release(const os_table *os, hub_view *released);

/* Adds all that it reads. */
void view_add_access(const hub_view *of, const db_schema *schema, access_set *set);

/* PAWL_INVALID unless it is a set of pawl_role. */
pawl_status roles_check(uint32_t roles);

#endif
