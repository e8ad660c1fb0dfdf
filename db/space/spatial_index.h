/* The spatial index of an archetype with a position. Each row has a location, which is its realm
 * and its cell, and the table's grid maps locations to ids. Each cluster has an outline, which
 * is the realm and the box of cells that its rows are in. All of it is built at open, and
 * changes under the commit lock.
 *
 * 1. A row's location follows from its latest values, enabled or not. A link that names no realm
 *    counts as null.
 * 2. The grid has an entry for that location for as long as any snapshot sees the row. With a
 *    Versioned position it also keeps those of earlier values that some snapshot sees.
 * 3. A cluster's outline covers all its rows, and perhaps some that have died. */
#ifndef PAWL_DB_SPACE_SPATIAL_INDEX_H
#define PAWL_DB_SPACE_SPATIAL_INDEX_H

#include "db/schema/keys.h"
#include "db/space/realms.h"
#include "db/storage/storage.h"

#define MIXED_REALMS UINT32_MAX

typedef struct location {
    uint32_t realm; /* its number */
    grid_cell cell;
} location;

typedef struct block_locations {
    _Atomic uint64_t awake[BLOCK_CLUSTERS];          /* the rows of realms whose cadence is not 0 */
    _Atomic uint32_t outline_realms[BLOCK_CLUSTERS]; /* or MIXED_REALMS, and then there is no box */
    _Atomic grid_cell outline_boxes[BLOCK_CLUSTERS][2];
    uint16_t realms[BLOCK_ROWS];
    grid_cell cells[BLOCK_ROWS];
} block_locations;

static inline location location_of(const db_block *block, uint32_t row) {
    return (location){block->locations->realms[row], block->locations->cells[row]};
}

static inline cell_box outline_box(const db_block *block, uint32_t cluster) {
    const _Atomic grid_cell *corners = block->locations->outline_boxes[cluster];
    return (cell_box){atomic_load_explicit(&corners[0], memory_order_relaxed),
                      atomic_load_explicit(&corners[1], memory_order_relaxed)};
}

static inline uint32_t outline_realm(const db_block *block, uint32_t cluster) {
    return atomic_load_explicit(&block->locations->outline_realms[cluster], memory_order_relaxed);
}

/* Writes the grid's entry for an entity: the realm's id, the cell, and the entity's id. */
static inline void location_entry(const realm_registry *realms, location at, pawl_entity entity,
                                  uint64_t *entry) {
    entry[0] = realm_at(realms, at.realm)->entity.id;
    entry[1] = at.cell;
    entry[2] = entity.id;
}

#define COORDINATE_CASE(code, Type, convert)   \
    case code: {                               \
        Type number;                           \
        memcpy(&number, bytes, sizeof number); \
        return (double)number;                 \
    }

static inline double coordinate_of(pawl_type type, const uint8_t *bytes) {
    if (LIKELY(type == PAWL_F32)) {
        float number;
        memcpy(&number, bytes, sizeof number);
        return number;
    }
    switch (type) {
        NUMBER_TYPES(COORDINATE_CASE)
    default:
        return 0;
    }
}

/* Reads three coordinates from the position component's value. With two axes, z is 0. */
static inline void position_read(const space_layout *layout, const uint8_t *value, double *point) {
    point[0] = coordinate_of(layout->types[0], value + layout->offsets[0]);
    point[1] = coordinate_of(layout->types[1], value + layout->offsets[1]);
    point[2] = layout->axis_count == AXES
                   ? coordinate_of(layout->types[2], value + layout->offsets[2])
                   : 0;
}

pawl_entity realm_link_read(const space_layout *layout, const uint8_t *value);
/* The location of a position component's value in a realm. */
location location_at(const realm_registry *realms, const space_layout *layout, pawl_entity realm,
                     const uint8_t *position);

/* Sets a row's location, its awake bit and its cluster's outline, but not its entry in the grid.
 * The caller holds the commit lock. */
void spatial_set_location(const realm_registry *realms, db_block *block, uint32_t row, location at);

/* Creates a grid for each table whose archetype has a position. The tables must be empty. */
pawl_status spatial_open(db_storage *storage);

/* Updates the location of a row whose position is being set to `value` in place. The caller holds
 * the commit lock. If memory runs out, searches do without the table's grid from then on. */
pawl_status spatial_follow_write(const realm_registry *realms, db_block *block, uint32_t row,
                                 const uint8_t *value);

/* Writes the grid's entry for a row's location. */
static inline void spatial_row_entry(const realm_registry *realms, const db_block *block,
                                     uint32_t row, uint64_t *entry) {
    location_entry(realms, location_of(block, row), block_ids(block)[row], entry);
}

/* Takes a row out of the grid, or a realm out of the registry, once every snapshot sees its death.
 * The realm's number is free at once, or else at the next fence. The caller holds
 * the commit lock. */
void spatial_forget_row(realm_registry *realms, db_block *block, uint32_t row,
                        bool is_free_at_once);

/* Fixes the state and cadence of each realm for the coming tick, and with them which rows are
 * awake. The caller holds the commit lock, and no system is running. */
void spatial_begin_tick(realm_registry *realms, const db_storage *storage);

/* Asserts that a living row's location is in the grid and in its cluster's outline, and that the
 * row is awake exactly if its realm is. */
void spatial_check_row(const realm_registry *realms, const db_block *block, uint32_t row);

#endif
