/* One realm, as the database and the runtime both see it. */
#ifndef PAWL_DB_SPACE_REALM_H
#define PAWL_DB_SPACE_REALM_H

#include "index/grid.h"
#include "os/base/hash_map.h"

#include <pawl/space.h>

enum { NULL_REALM = 0 }; /* the number of the realm that entities are in by default */

/* The tiers of a realm's cells; see tiers.h. A word holds two bits for each of 32 cells: the tier,
 * XORed with the base tier. */
typedef struct tier_map {
    bool is_set;         /* since the last reset */
    uint32_t dense_mask; /* the number of words in `dense`, less one */
    uint64_t *dense;     /* all words of a small realm, or null */
    cell_box touched;    /* covers the cells that were set */
    hash_map sparse;     /* without `dense`, the words that have been set */
} tier_map;

typedef struct realm_entry {
    /* What choosing a system's rows needs comes first, to share a cache line. */
    pawl_entity entity;
    uint32_t number;
    uint32_t cadence; /* it runs in every so many turns, or with 0 in none; fixed for a tick */
    tier_map tiers;   /* belongs to the systems that use tiers */
    grid_shape shape;
    pawl_realm_state state; /* fixed for a tick */

    /* As of the last commit. The commit lock guards these. */
    uint32_t divisor;
    bool pinned;
    bool closing;
    uint64_t observers; /* entities in it whose archetype observes */
    uint32_t clients;   /* bound to entities in it */
    bool has_changed;   /* and so is in the registry's list of those */
    struct realm_entry *next_changed;
    struct realm_entry *next_free;

    bool has_tiers; /* and so is in the tier board's list of those */
    struct realm_entry *next_with_tiers;
} realm_entry;

#endif
