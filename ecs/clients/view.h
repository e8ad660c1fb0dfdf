/* A declared view, with its names resolved. */
#ifndef PAWL_ECS_CLIENTS_VIEW_H
#define PAWL_ECS_CLIENTS_VIEW_H

#include "db/api/runtime.h"

#include <pawl/clients.h>

typedef struct view_component {
    const schema_component *component;
    uint32_t offset;          /* in a replica's `values` */
    uint32_t size;            /* 0 for a tag */
    uint32_t first_unbounded; /* the position of its first such field in the view's `unbounded` */
    bool is_always_clean;
} view_component;

/* How a view's entities are sorted into buckets, of which each client looks at a few. */
typedef enum view_grouping { GROUP_ALL, GROUP_BY_CELL, GROUP_BY_OWNER } view_grouping;

/* Two arrays by archetype; see db/storage/watch.h. */
typedef struct view_watch {
    uint64_t *watched;
    uint8_t *watchers;
} view_watch;

typedef struct hub_view {
    char name[NAME_BYTES];
    uint32_t roles;
    bool starts_hidden;
    double radius;
    view_grouping grouping;
    bool is_plain; /* it has no unbounded field and no order, and follows no links */

    view_component components[PAWL_MAX_VIEW_COMPONENTS];
    uint32_t component_count;
    uint32_t public_count; /* the first so many are for all, and the rest for an entity's owner */
    uint32_t value_bytes;
    uint32_t unbounded_parts; /* a bit for each component that has unbounded fields */
    uint32_t unbounded_count;
    const schema_field **unbounded; /* those fields, in the order of the wire */

    const schema_component *owner_component; /* or null */
    const schema_field *owner_field;
    uint32_t owner_depth; /* at least 1 */
    uint32_t limit;       /* 0 unless it has an order */
    uint32_t key_words;   /* of an entity's place in that order; see ranking.h */

    db_query matching; /* decides whether an entity is in the view */
    db_query finding;  /* at least the entities of a bucket, once its area is set; not by owner */
    db_query holding;  /* the entities whose `owner` link names one, once its filter is set */
    view_watch rows;   /* of all that the view depends on in its entities */
    view_watch links;  /* of the `owner` links of all entities, if those are followed */
} hub_view;

/* Checks a declaration, and resolves it into `built`, which must be zeroed. The caller releases
 * it after a failure too. */
pawl_status view_build(const pawl_db *db, const pawl_view *declared, hub_view *built);
void view_release(const os_table *os, hub_view *released);

/* Starts the view's watchers, before the first tick. */
pawl_status view_begin_watching(pawl_db *db, hub_view *view);

/* Adds all that the view reads to an access set. */
void view_add_access(const hub_view *view, const db_schema *schema, access_set *set);

/* Returns PAWL_INVALID unless `roles` is a set of pawl_role. */
pawl_status roles_check(uint32_t roles);

#endif
