/* Space: realms, their grids, and the tiers of their cells.
 *
 *     static const pawl_archetype archetypes[] = {
 *         {"Map", "pawl_realm, Terrain"},
 *         {"Monster", "Place, Position, Health", .position = "Position.at", .realm = "Place.map"}};
 *
 * A realm is a space of its own: an entity with the built-in component pawl_realm. Spawn one to
 * create it, and write it to change its pace. Destroying it closes it: its other components are
 * disabled, each fence destroys some of the entities in it, and the last destroys it too.
 *
 * The null realm has no bounds, is always active, and holds the entities whose archetype names no
 * realm or whose link is null. pawl_query says how to search an area. */
#ifndef PAWL_SPACE_H
#define PAWL_SPACE_H

#include <pawl/context.h>

enum { PAWL_MAX_REALMS = 65535, PAWL_MAX_STRIDE = 1024, PAWL_TIERS = 4 };

typedef struct pawl_realm {
    /* These three never change. The bounds hold both ends, and at most 2^32 cells, with each axis
     * rounded up to a power of two and none over 2^24. A flat realm leaves z at 0. An entity cannot
     * enter outside them. One that strays out counts to the nearest cell, and NaN to the first. */
    double low[3];
    double high[3];
    double cell_size;
    /* While it is not active it is simulated at this divisor, up to PAWL_MAX_STRIDE; 0: dormant. */
    uint32_t divisor;
    bool pinned;  /* active even while nobody observes it */
    bool closing; /* set by its destruction, and never cleared */
    uint8_t reserved[18];
} pawl_realm;

/* Takes an entity to a realm, with a new value of its position's component. Both are staged,
 * whatever the discipline, so they are atomic with the commit. PAWL_NOT_FOUND for a realm that is
 * gone or closing, and PAWL_INVALID outside its bounds. The commit asks that again, as it does for
 * a spawn. */
PAWL_API pawl_status pawl_txn_teleport(pawl_txn *txn, pawl_entity entity, pawl_entity realm,
                                       const void *position, size_t size);

/* Query systems reach the entities of active realms in every run, and of simulated ones in every
 * divisor-th. A new realm is dormant until the next tick. */
typedef enum pawl_realm_state {
    PAWL_DORMANT = 0,
    PAWL_SIMULATED = 1,
    PAWL_ACTIVE =
        2, /* pinned, or observed: by an entity whose archetype `observes`, or by a client */
    PAWL_CLOSING = 3
} pawl_realm_state;

/* Fixed for a tick. */
typedef struct pawl_realm_pace {
    pawl_realm_state state;
    uint32_t divisor; /* 1 if it is active; 0 if it is dormant or closing */
    bool is_due;      /* it is its turn in this run of the system */
    float dt;         /* what the system would step it by, without amortising; 0 unless it is due */
} pawl_realm_pace;

/* PAWL_NOT_FOUND for an entity that is no realm. */
PAWL_API pawl_status pawl_context_realm(pawl_context *context, pawl_entity realm,
                                        pawl_realm_pace *pace);

/* The grids of all realms, as a system sees them. On a null handle every call is PAWL_INVALID; and
 * PAWL_NOT_FOUND where the entity is no realm. */
typedef struct pawl_grid pawl_grid;

/* Null if no archetype has a position. */
PAWL_API pawl_grid *pawl_context_grid(pawl_context *context);

/* Counted from the realm's low corner, and in the null realm from the origin. */
typedef struct pawl_cell {
    int32_t at[3];
} pawl_cell;

PAWL_API pawl_status pawl_grid_cell(pawl_grid *grid, pawl_entity realm, const double point[3],
                                    pawl_cell *cell);
/* The corners of a cell, which like all those below must lie in the grid. */
PAWL_API pawl_status pawl_grid_corners(pawl_grid *grid, pawl_entity realm, pawl_cell cell,
                                       double low[3], double high[3]);

/* Each cell has a tier, from 0, the nearest to the players, to 3. Tiers last until they are
 * changed, and like Transient data they are 0 after an open. Only a hook, or a system that declares
 * `sets_tiers`, changes them, and not from parallel chunks; later systems see that at once.
 * PAWL_LIMIT if over 2^27 cells would have been changed since the last reset. */
PAWL_API pawl_status pawl_grid_reset_tiers(pawl_grid *grid, uint32_t tier);
PAWL_API pawl_status pawl_grid_set_tier(pawl_grid *grid, pawl_entity realm, pawl_cell cell,
                                        uint32_t tier);
/* These two leave a cell alone that has a nearer tier, so several observers combine. The second
 * takes all the cells that a box touches. */
PAWL_API pawl_status pawl_grid_promote(pawl_grid *grid, pawl_entity realm, pawl_cell cell,
                                       uint32_t tier);
PAWL_API pawl_status pawl_grid_promote_box(pawl_grid *grid, pawl_entity realm, const double low[3],
                                           const double high[3], uint32_t tier);
/* For a system that selects, reads or sets tiers. */
PAWL_API pawl_status pawl_grid_tier(pawl_grid *grid, pawl_entity realm, pawl_cell cell,
                                    uint32_t *tier);

/* For pawl_system.tiers: PAWL_TIER(0) | PAWL_TIER(1). */
#define PAWL_TIER(tier) (1U << (tier))

/* The previous tick, over the systems that select tiers; zeroes in a runtime's first. Its times are
 * measured, so a game that steers by them gives up determinism. */
typedef struct pawl_tier_costs {
    uint64_t entities[PAWL_TIERS]; /* handed to those systems, once for each */
    int64_t cost_ns[PAWL_TIERS];   /* their time, shared out by those counts */
    int64_t budget_ns;             /* the loop's period, or else the tick's game time */
    int64_t used_ns;               /* all the systems and the fence */
} pawl_tier_costs;

PAWL_API pawl_status pawl_context_tier_costs(const pawl_context *context, pawl_tier_costs *costs);

#endif
