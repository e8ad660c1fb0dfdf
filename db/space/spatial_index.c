#include "db/space/spatial_index.h"

#include "os/base/memory.h"

enum { WAKE_ENTRIES = 256 };

pawl_status spatial_open(db_storage *storage) {
    for (uint32_t i = 0; i < storage->schema->archetype_count; i++) {
        db_table *table = &storage->tables[i];
        ASSERT(table->made_count == 0);
        if (table->archetype->space.axis_count > 0) {
            table->location_bytes = sizeof(block_locations);
            table->grid = memory_zeroed(storage->os, sizeof *table->grid);
            PAWL_TRY(table->grid != NULL ? split_tree_open(table->grid, storage->os, GRID_KEY_WORDS)
                                         : FAIL_MEMORY());
            bits_add(storage->marks.has_grid, i);
        }
    }
    return PAWL_OK;
}

pawl_entity realm_link_read(const space_layout *layout, const uint8_t *value) {
    pawl_entity realm;
    memcpy(&realm, value + layout->realm_offset, sizeof realm);
    return realm;
}

location location_at(const realm_registry *realms, const space_layout *layout, pawl_entity realm,
                     const uint8_t *position) {
    const realm_entry *found = realm_find(realms, realm);
    const uint32_t number = found != NULL ? found->number : NULL_REALM;
    double point[AXES];
    position_read(layout, position, point);
    return (location){number, grid_cell_at(&realm_at(realms, number)->shape, point)};
}

static void set_awake(db_block *block, uint32_t row, bool is_awake) {
    _Atomic uint64_t *word = &block->locations->awake[row / CLUSTER_ROWS];
    const uint64_t others = atomic_load_explicit(word, memory_order_relaxed) & ~bit(row);
    atomic_store_explicit(word, is_awake ? others | bit(row) : others, memory_order_relaxed);
}

static void set_outline(db_block *block, uint32_t cluster, uint32_t realm, cell_box box) {
    atomic_store_explicit(&block->locations->outline_realms[cluster], realm, memory_order_relaxed);
    atomic_store_explicit(&block->locations->outline_boxes[cluster][0], box.low,
                          memory_order_relaxed);
    atomic_store_explicit(&block->locations->outline_boxes[cluster][1], box.high,
                          memory_order_relaxed);
}

/* Widening is quick. An outline is drawn afresh only when its last row is set, which suits rows
 * that are spawned or reordered in order. */
void spatial_set_location(const realm_registry *realms, db_block *block, uint32_t row,
                          location at) {
    ASSERT_LOCKED(block->table->garbage->lock);
    const realm_entry *realm = realm_at(realms, at.realm);
    const uint32_t cluster = row / CLUSTER_ROWS;
    uint64_t others = ~block->free[cluster] & ~bit(row);
    cell_box box = {at.cell, at.cell};
    bool is_mixed = false;
    /* Systems without access to the position read the realm meanwhile, so an equal one is not
     * stored. */
    if (block->locations->realms[row] != at.realm) {
        block->locations->realms[row] = (uint16_t)at.realm;
    }
    block->locations->cells[row] = at.cell;
    set_awake(block, row, realm->cadence > 0);
    if (others != 0 && row % CLUSTER_ROWS < CLUSTER_ROWS - 1) {
        is_mixed = outline_realm(block, cluster) != at.realm;
        box = cell_box_join(&realm->shape, box, outline_box(block, cluster));
        others = 0;
    }
    while (others != 0 && !is_mixed) {
        const location other = location_of(block, cluster * CLUSTER_ROWS + take_bit(&others));
        is_mixed = other.realm != at.realm;
        box = cell_box_join(&realm->shape, box, (cell_box){other.cell, other.cell});
    }
    set_outline(block, cluster, is_mixed ? MIXED_REALMS : at.realm, box);
}

pawl_status spatial_follow_write(const realm_registry *realms, db_block *block, uint32_t row,
                                 const uint8_t *value) {
    ASSERT_LOCKED(block->table->garbage->lock);
    split_tree *grid = block->table->grid;
    const location before = location_of(block, row);
    double point[AXES];
    position_read(&block->table->archetype->space, value, point);
    const location after = {before.realm,
                            grid_cell_at(&realm_at(realms, before.realm)->shape, point)};
    if (after.cell == before.cell) {
        return PAWL_OK;
    }
    uint64_t entry[GRID_ENTRY_WORDS];
    location_entry(realms, after, block_ids(block)[row], entry);
    const pawl_status status = btree_add(grid->present, entry, 1);
    if (status != PAWL_OK) {
        atomic_store(&block->table->has_stale_grid, true);
        return status;
    }
    entry[1] = before.cell;
    split_tree_drop(grid, entry);
    spatial_set_location(realms, block, row, after);
    return PAWL_OK;
}

void spatial_forget_row(realm_registry *realms, db_block *block, uint32_t row,
                        bool is_free_at_once) {
    ASSERT_LOCKED(block->table->garbage->lock);
    if (block->table->grid != NULL) {
        uint64_t entry[GRID_ENTRY_WORDS];
        spatial_row_entry(realms, block, row, entry);
        split_tree_drop(block->table->grid, entry);
    } else if (block->table->archetype->own_realm_column != NO_COLUMN) {
        realms_remove(realms, block_ids(block)[row], is_free_at_once);
    }
}

/* Sets the rows of a realm awake or not, as its cadence now says. */
static void wake_rows(const db_storage *storage, const realm_entry *changed) {
    for (const db_table *table = storage->tables;
         table < storage->tables + storage->schema->archetype_count; table++) {
        uint64_t entries[WAKE_ENTRIES * GRID_ENTRY_WORDS];
        uint64_t low[GRID_ENTRY_WORDS] = {changed->entity.id};
        for (size_t count = WAKE_ENTRIES;
             table->archetype->space.realm_column != NO_COLUMN && count == WAKE_ENTRIES; low[2]++) {
            count =
                btree_scan(table->grid->present, low, (uint64_t[]){low[0], UINT64_MAX, UINT64_MAX},
                           false, entries, WAKE_ENTRIES);
            for (size_t i = 0; i < count; i++) {
                memcpy(low, entries + i * GRID_ENTRY_WORDS, sizeof low);
                const uint32_t slot = entity_map_find(&storage->entities, (pawl_entity){low[2]});
                db_block *block = slot != NO_SLOT ? table_block(table, slot / BLOCK_ROWS) : NULL;
                if (block != NULL &&
                    block->locations->realms[slot % BLOCK_ROWS] == changed->number) {
                    set_awake(block, slot % BLOCK_ROWS, changed->cadence > 0);
                }
            }
        }
    }
}

static pawl_realm_state state_of(const realm_entry *realm) {
    if (realm->closing) {
        return PAWL_CLOSING;
    }
    if (realm->pinned || realm->observers > 0 || realm->clients > 0) {
        return PAWL_ACTIVE;
    }
    return realm->divisor > 0 ? PAWL_SIMULATED : PAWL_DORMANT;
}

void spatial_begin_tick(realm_registry *realms, const db_storage *storage) {
    ASSERT_LOCKED(storage->garbage.lock);
    while (realms->changed != NULL) {
        realm_entry *realm = realms->changed;
        const bool was_awake = realm->cadence > 0;
        realms->changed = realm->next_changed;
        realm->has_changed = false;
        realm->state = state_of(realm);
        realm->cadence =
            realm->state == PAWL_SIMULATED ? realm->divisor : realm->state == PAWL_ACTIVE;
        if (was_awake != (realm->cadence > 0)) {
            wake_rows(storage, realm);
        }
    }
}

void spatial_check_row(const realm_registry *realms, const db_block *block, uint32_t row) {
    const location at = location_of(block, row);
    const realm_entry *realm = realm_at(realms, at.realm);
    const uint32_t cluster = row / CLUSTER_ROWS;
    uint64_t entry[GRID_ENTRY_WORDS];
    location_entry(realms, at, block_ids(block)[row], entry);
    ASSERT(btree_references(block->table->grid->present, entry) > 0);
    ASSERT(outline_realm(block, cluster) == MIXED_REALMS ||
           (outline_realm(block, cluster) == at.realm &&
            cell_boxes_meet(&realm->shape, outline_box(block, cluster),
                            (cell_box){at.cell, at.cell})));
    ASSERT(((atomic_load(&block->locations->awake[cluster]) & bit(row)) != 0) ==
           (realm->cadence > 0));
}
