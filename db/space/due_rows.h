/* Finds the rows of a block that are due in a system's turn. */
#ifndef PAWL_DB_SPACE_DUE_ROWS_H
#define PAWL_DB_SPACE_DUE_ROWS_H

#include "db/space/spatial_index.h"
#include "db/space/turn.h"

/* Some due rows of one cluster, which have the same realm and tier. */
typedef struct due_piece {
    uint64_t rows;
    uint16_t realm; /* its number */
    uint8_t tier;
    uint8_t cluster;
    uint16_t next; /* 0; the caller may chain pieces */
} due_piece;

/* Lists those of `rows`, a bit for each, that are due. Returns the number of pieces, which are in
 * the order of their clusters, and are no more than the rows. Some rows may be dead. The caller has
 * access to the rows' positions and realms, as far as the turn needs them, so nobody spawns. */
uint32_t due_rows_sort(const system_turn *turn, const realm_registry *realms, const db_block *block,
                       const uint64_t *rows, due_piece *pieces);

#endif
