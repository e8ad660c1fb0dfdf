/* Finds a spawn a slot among the rows of its realm, so that a realm's rows stay together. The
 * choice follows from the stored state alone. */
#include "db/commit/steps.h"
#include "db/space/spatial_index.h"

enum { REACH_CLUSTERS = 4, BATCH_ENTRIES = 4 };

/* The slot of the first living row that the grid has from `low` to the end of its realm, or
 * NO_SLOT. */
static uint32_t find_neighbour(const pawl_txn *txn, const db_table *table, uint64_t *low) {
    const uint64_t high[] = {low[0], UINT64_MAX, UINT64_MAX};
    uint64_t entries[BATCH_ENTRIES * GRID_ENTRY_WORDS];
    for (size_t count = BATCH_ENTRIES; count == BATCH_ENTRIES; low[2]++) {
        count = btree_scan(table->grid->present, low, high, false, entries, BATCH_ENTRIES);
        for (size_t i = 0; i < count; i++) {
            uint64_t own[GRID_ENTRY_WORDS];
            row_ref ref;
            memcpy(low, entries + i * GRID_ENTRY_WORDS, sizeof own);
            if (!row_locate_committed(&txn->world->storage, (pawl_entity){low[2]}, txn->snapshot,
                                      &ref)) {
                continue;
            }
            spatial_row_entry(txn->world->realms, ref.block, ref.row, own);
            if (memcmp(own, low, sizeof own) == 0) {
                return ref.block->identity.first_slot + ref.row;
            }
        }
    }
    return NO_SLOT;
}

/* A free slot in the cluster that is so far from a slot's, and as near to that as can be; or
 * NO_SLOT. */
static uint32_t find_hole(const db_table *table, uint32_t slot, int32_t distance) {
    const int64_t cluster = (int64_t)(slot / CLUSTER_ROWS) + distance;
    if (cluster < 0 || cluster >= (int64_t)table_block_count(table) * BLOCK_CLUSTERS) {
        return NO_SLOT;
    }
    const db_block *block = table_block(table, (uint32_t)(cluster / BLOCK_CLUSTERS));
    const uint64_t holes = block->free[cluster % BLOCK_CLUSTERS];
    /* An empty block may be gone after a restart. */
    if (holes == 0 || block->free_count == BLOCK_ROWS) {
        return NO_SLOT;
    }
    return (uint32_t)cluster * CLUSTER_ROWS +
           (uint32_t)(distance < 0 ? 63 - __builtin_clzll(holes) : __builtin_ctzll(holes));
}

OUT_OF_LINE uint32_t commit_place_in_realm(const pawl_txn *txn, const staged_row *spawn) {
    const space_layout *layout = &spawn->table->archetype->space;
    const realm_registry *realms = txn->world->realms;
    if (table_lowest_free(spawn->table) >= spawn->table->live_count) {
        return NO_SLOT;
    }
    const location at = location_at(
        realms, layout, realm_link_read(layout, staged_value(spawn, layout->realm_column)),
        staged_value(spawn, layout->position_column));
    const uint64_t realm = realm_at(realms, at.realm)->entity.id;
    uint32_t neighbour = find_neighbour(txn, spawn->table, (uint64_t[]){realm, at.cell, 0});
    if (neighbour == NO_SLOT) {
        neighbour = find_neighbour(txn, spawn->table, (uint64_t[]){realm, 0, 0});
    }
    uint32_t slot = NO_SLOT;
    for (int32_t step = 0; neighbour != NO_SLOT && slot == NO_SLOT && step <= 2 * REACH_CLUSTERS;
         step++) {
        slot = find_hole(spawn->table, neighbour, step % 2 == 0 ? step / 2 : -(step + 1) / 2);
    }
    return slot;
}
