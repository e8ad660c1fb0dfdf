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

#include "db/space/realms.h"
#include "db/storage/storage.h"

#define MIXED_REALMS UINT32_MAX

typedef struct location {
    uint32_t realm; /* its number */
    uint32_t cell;
} location;

typedef struct block_locations {
    _Atomic uint64_t awake[BLOCK_CLUSTERS];          /* the rows of realms whose cadence is not 0 */
    _Atomic uint32_t outline_realms[BLOCK_CLUSTERS]; /* or MIXED_REALMS, and then there is no box */
    _Atomic uint64_t outline_boxes[BLOCK_CLUSTERS];
    uint16_t realms[BLOCK_ROWS];
    uint32_t cells[BLOCK_ROWS];
} block_locations;

static inline location location_of(const db_block *block, uint32_t row) {
    return (location){block->locations->realms[row], block->locations->cells[row]};
}

static inline cell_box outline_box(const db_block *block, uint32_t cluster) {
    const uint64_t word =
        atomic_load_explicit(&block->locations->outline_boxes[cluster], memory_order_relaxed);
    return (cell_box){(uint32_t)word, (uint32_t)(word >> 32)};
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

/* Reads three coordinates from the position component's value. With two axes, z is 0. */
void position_read(const space_layout *layout, const uint8_t *value, double *point);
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

/* Sets a row's bit in `strays` if its position in `values` lies outside its cell in `known_cells`,
 * which has one for each row of the block. It changes nothing else, and takes no lock. */
void spatial_find_strays(const realm_registry *realms, row_selection rows, const uint8_t *values,
                         const uint32_t *known_cells, uint64_t *strays);

#endif
