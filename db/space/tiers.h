/* The tiers of cells. Every cell has the board's base tier until it is given another, and memory
 * follows the cells that have been set, not a realm's size. No lock guards them: they belong to
 * the systems that use tiers. */
#ifndef PAWL_DB_SPACE_TIERS_H
#define PAWL_DB_SPACE_TIERS_H

#include "db/space/realm.h"
#include "os/base/error.h"

enum { WORD_CELLS = 32, ALL_TIERS = (1 << PAWL_TIERS) - 1 };

typedef struct tier_board {
    uint32_t base;
    uint64_t word_count;  /* of sparse maps, added since the last reset */
    realm_entry *touched; /* the realms that have any */
} tier_board;

/* Two bits for each of the cells that share a word with this one. */
static inline uint64_t tiers_word(const realm_entry *realm, grid_cell cell) {
    const tier_map *map = &realm->tiers;
    return map->dense != NULL ? map->dense[cell / WORD_CELLS & map->dense_mask]
                              : hash_map_get(&map->sparse, cell / WORD_CELLS + 1);
}

static inline uint32_t tier_in_word(const tier_board *board, uint64_t word, grid_cell cell) {
    return (uint32_t)(word >> cell % WORD_CELLS * 2 & 3) ^ board->base;
}

/* Gives every cell of every realm the tier. */
void tiers_reset(tier_board *board, const os_table *os, uint32_t tier);

/* Gives the box's cells the tier, or if it `promotes` only those that have a further one. */
pawl_status tiers_set(tier_board *board, const os_table *os, realm_entry *realm, cell_box box,
                      uint32_t tier, bool promotes);

/* Returns PAWL_TIER of the one tier that the box's cells have. Returns ALL_TIERS if they have
 * several, or if finding out would take long. */
uint32_t tiers_within(const tier_board *board, const realm_entry *realm, cell_box box);

/* Does what tiers_within does, for the whole realm. */
static inline uint32_t tiers_anywhere(const tier_board *board, const realm_entry *realm) {
    return realm->tiers.is_set ? ALL_TIERS : PAWL_TIER(board->base);
}

#endif
