/* A declared view, with its names resolved. */
#ifndef PAWL_ECS_CLIENTS_VIEW_H
#define PAWL_ECS_CLIENTS_VIEW_H

#include "db/api/runtime.h"

#include <pawl/clients.h>

typedef struct view_component {
    const schema_component *component;
    uint32_t offset; /* in a replica's `values` */
    bool is_always_clean;
} view_component;

/* How a view's entities are sorted into buckets, of which each client looks at a few. */
typedef enum view_grouping { GROUP_ALL, GROUP_BY_CELL, GROUP_BY_OWNER } view_grouping;

typedef struct hub_view {
    char name[NAME_BYTES];
    uint32_t roles;
    bool starts_hidden;
    double radius;
    view_grouping grouping;

    view_component components[PAWL_MAX_VIEW_COMPONENTS];
    uint32_t component_count;
    uint32_t public_count; /* the first so many are for all, and the rest for an entity's owner */
    uint32_t value_bytes;
    const schema_component *owner_component; /* or null */
    const schema_field *owner_field;

    db_query matching; /* decides whether an entity is in the view */
    db_query finding;  /* at least the entities of a bucket, once its area or filter is set */
    uint64_t *watched; /* by archetype: 0 for one that it does not take; see watch.h */
    uint8_t *watchers;
} hub_view;

/* Checks a declaration, and resolves it into `built`, which must be zeroed. The caller releases
 * it after a failure too. */
pawl_status view_build(const pawl_db *db, const pawl_view *declared, hub_view *built);
void view_release(const os_table *os, hub_view *released);

/* Adds all that the view reads to an access set. */
void view_add_access(const hub_view *view, const db_schema *schema, access_set *set);

/* Returns PAWL_INVALID unless `roles` is a set of pawl_role. */
pawl_status roles_check(uint32_t roles);

#endif
