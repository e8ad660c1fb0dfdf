/* Finds the rows of a block that are due in a system's turn. */
#ifndef PAWL_DB_SPACE_DUE_ROWS_H
#define PAWL_DB_SPACE_DUE_ROWS_H

#include "db/space/spatial_index.h"
#include "db/space/turn.h"

/* A bit for each row of a block, by tier. */
typedef struct tiered_rows {
    uint64_t words[PAWL_TIERS][BLOCK_CLUSTERS];
} tiered_rows;

/* Adds those of `rows`, a bit for each, that are due to their tiers in `due`. Some of them may be
 * dead. The caller has access to the rows' positions and realms, as far as the turn needs them. */
void due_rows_sort(const system_turn *turn, const realm_registry *realms, const db_block *block,
                   const uint64_t *rows, tiered_rows *due);

#endif
