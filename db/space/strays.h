/* Finds strays: rows whose new positions lie outside the cells under which the grid has them. */
#ifndef PAWL_DB_SPACE_STRAYS_H
#define PAWL_DB_SPACE_STRAYS_H

#include "db/space/spatial_index.h"

/* A page of positions as a system has written it. */
typedef struct written_positions {
    const realm_registry *realms;
    const db_block *block;
    const uint8_t *values;
    uint32_t rows;          /* how many of the values may be read */
    const grid_cell *cells; /* those that the rows had */
} written_positions;

/* The cell of a row's new position. Its realm is the one that it had. */
static inline grid_cell written_cell(const written_positions *page, uint32_t row) {
    const schema_archetype *archetype = page->block->table->archetype;
    const space_layout *layout = &archetype->space;
    const grid_shape *shape = &realm_at(page->realms, page->block->locations->realms[row])->shape;
    const uint8_t *value =
        page->values + (size_t)row * archetype->columns[layout->position_column].size;
    grid_cell cell = 0;
    /* A flat position has a z of 0, which need not be the lowest cell's. */
    for (uint32_t axis = 0; axis < (shape->axes[2].mask != 0 ? AXES : 2); axis++) {
        const double coordinate =
            axis < layout->axis_count
                ? coordinate_of(layout->types[axis], value + layout->offsets[axis])
                : 0;
        cell |= grid_axis_part(&shape->axes[axis], shape->cell_size, (float)coordinate);
    }
    return cell;
}

static inline bool is_stray(const written_positions *page, uint32_t row) {
    return written_cell(page, row) != page->cells[row];
}

/* Returns the strays among some rows of a cluster. It may read all of that cluster, changes
 * nothing, and takes no lock. */
uint64_t strays_among(const written_positions *page, uint32_t cluster, uint64_t rows);

#endif
