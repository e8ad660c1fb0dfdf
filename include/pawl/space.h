/* Space: realms, their grids, and the tiers of their cells.
 *
 *     static const pawl_archetype archetypes[] = {
 *         {"Map", "pawl_realm, Terrain"},
 *         {"Monster", "Place, Position, Health", .position = "Position.at", .realm = "Place.map"}};
 *
 * A realm is a space of its own, such as a map. It is an entity with the built-in component
 * pawl_realm: spawn one to create it, and write that component to change how often it is simulated.
 * Destroying a realm only closes it: its other components are disabled, each fence destroys some of
 * the entities in it, and the fence that destroys the last also destroys the realm. An entity whose
 * position is disabled, such as an offline player, survives that, and its link to the realm becomes
 * null.
 *
 * The null realm has no bounds and is always active. It holds the entities whose archetype names no
 * realm, or whose link is null.
 *
 * Each realm has a grid of cells, which indexes its entities by position; pawl_query says how to
 * search an area. A cell's tier says how near it is to the players, so that systems can spend the
 * tick there. Calls that take a context or a grid follow the rules of context.h. */
#ifndef PAWL_SPACE_H
#define PAWL_SPACE_H

#include <pawl/context.h>

enum { PAWL_MAX_REALMS = 65535, PAWL_MAX_STRIDE = 1024, PAWL_TIERS = 4 };

typedef struct pawl_realm {
    /* The bounds and the cell size, which never change. The bounds include both ends. They may span
     * at most 2^32 cells, with each axis rounded up to a power of two, and none over 2^24. A flat
     * realm leaves z at 0.
     *
     * An entity cannot enter a realm outside its bounds. One that later strays out belongs to the
     * nearest cell, and a NaN coordinate to the first. */
    double low[3];
    double high[3];
    double cell_size;
    /* With N, the realm is simulated at every Nth turn while it is not active. N is at most
     * PAWL_MAX_STRIDE; 0: the realm is dormant while it is not active. */
    uint32_t divisor;
    bool pinned;  /* active even while nobody observes it */
    bool closing; /* set when the realm is destroyed, and never cleared */
    uint8_t reserved[18];
} pawl_realm;

/* Moves an entity to a realm. `position` is the new value of the whole component that holds its
 * position. Both changes are staged, whatever the discipline, so they are atomic with the commit. A
 * position that is disabled stays so.
 *
 * PAWL_NOT_FOUND for an entity that is missing, or a realm that is gone or closing, and
 * PAWL_INVALID for a position outside its bounds. The commit checks the realm again, as it does for
 * a spawn. */
PAWL_API pawl_status pawl_txn_teleport(pawl_txn *txn, pawl_entity entity, pawl_entity realm,
                                       const void *position, size_t size);

/* A query system reaches the entities of an active realm each time that it runs, those of a
 * simulated realm every `divisor`-th time, and those of the others never. A new realm is dormant
 * until the next tick. */
typedef enum pawl_realm_state {
    PAWL_DORMANT = 0,
    PAWL_SIMULATED = 1,
    /* Pinned, or observed: by a client, or by an entity whose archetype has `observes`. */
    PAWL_ACTIVE = 2,
    PAWL_CLOSING = 3
} pawl_realm_state;

/* How often a realm is simulated. It is fixed for a tick. */
typedef struct pawl_realm_pace {
    pawl_realm_state state;
    uint32_t divisor; /* 1 if it is active; 0 if it is dormant or closing */
    bool is_due;      /* the calling system reaches the realm in this tick */
    /* The seconds by which the system would advance the realm, leaving `amortize` aside; 0 unless
     * it is due. */
    float dt;
} pawl_realm_pace;

/* Copies out a realm's pace, as the calling system has it. PAWL_NOT_FOUND if the entity is not a
 * realm. */
PAWL_API pawl_status pawl_context_realm(pawl_context *context, pawl_entity realm,
                                        pawl_realm_pace *pace);

/* The grids of all realms, as a system sees them. Every call returns PAWL_INVALID for a null handle
 * or a cell that lies outside the grid, and PAWL_NOT_FOUND if `realm` is not a realm. */
typedef struct pawl_grid pawl_grid;

/* The handle for the calls below. Null if no archetype has a position. */
PAWL_API pawl_grid *pawl_context_grid(pawl_context *context);

/* A cell's coordinates, counted from the realm's low corner, or in the null realm from the
 * origin. */
typedef struct pawl_cell {
    int32_t at[3];
} pawl_cell;

/* Finds the cell that a point belongs to. */
PAWL_API pawl_status pawl_grid_cell(pawl_grid *grid, pawl_entity realm, const double point[3],
                                    pawl_cell *cell);
/* Gives the low and the high corner of a cell. */
PAWL_API pawl_status pawl_grid_corners(pawl_grid *grid, pawl_entity realm, pawl_cell cell,
                                       double low[3], double high[3]);

/* Each cell has a tier, from 0, the nearest to the players, to 3. Tiers last until they are
 * changed, and like Transient data they are 0 after an open. pawl_grid_reset_tiers sets the tier of
 * every cell of every realm, and pawl_grid_set_tier that of one.
 *
 * Only a hook, a system that declares `sets_tiers`, or one that may touch everything can change
 * tiers, and not from parallel chunks; others get PAWL_DENIED. Later systems see a change at once.
 * PAWL_LIMIT if over 2^27 cells would have been changed since the last reset. */
PAWL_API pawl_status pawl_grid_reset_tiers(pawl_grid *grid, uint32_t tier);
PAWL_API pawl_status pawl_grid_set_tier(pawl_grid *grid, pawl_entity realm, pawl_cell cell,
                                        uint32_t tier);
/* Set a tier as above, but leave alone a cell that already has a nearer one, so that several
 * observers combine. The second takes all the cells that a box touches. */
PAWL_API pawl_status pawl_grid_promote(pawl_grid *grid, pawl_entity realm, pawl_cell cell,
                                       uint32_t tier);
PAWL_API pawl_status pawl_grid_promote_box(pawl_grid *grid, pawl_entity realm, const double low[3],
                                           const double high[3], uint32_t tier);
/* Reads a cell's tier. PAWL_DENIED unless the system has `tiers`, `reads_tiers` or `sets_tiers`, or
 * may touch everything. */
PAWL_API pawl_status pawl_grid_tier(pawl_grid *grid, pawl_entity realm, pawl_cell cell,
                                    uint32_t *tier);

/* For pawl_system.tiers: PAWL_TIER(0) | PAWL_TIER(1). */
#define PAWL_TIER(tier) (1U << (tier))

/* What each tier cost in the previous tick, summed over the systems that select tiers. It is all
 * zeroes in a runtime's first tick. The times are measured, so a game that steers by them gives up
 * determinism. */
typedef struct pawl_tier_costs {
    uint64_t entities[PAWL_TIERS]; /* handed to those systems, counted once for each system */
    int64_t cost_ns[PAWL_TIERS];   /* those systems' time, divided in proportion to `entities` */
    int64_t budget_ns;             /* the loop's period, or else the tick's game time */
    int64_t used_ns;               /* the time of all the systems and the fence */
} pawl_tier_costs;

/* Copies out the previous tick's costs. */
PAWL_API pawl_status pawl_context_tier_costs(const pawl_context *context, pawl_tier_costs *costs);

#endif
