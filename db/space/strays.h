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

/* Returns the strays among some rows of a cluster. It may read all of that cluster, changes
 * nothing, and takes no lock. */
uint64_t strays_among(const written_positions *page, uint32_t cluster, uint64_t rows);

#endif
