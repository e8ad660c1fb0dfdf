#include "db/space/spatial_index.h"

enum { WAKE_ENTRIES = 256 };

pawl_status spatial_open(db_storage *storage) {
    for (uint32_t i = 0; i < storage->schema->archetype_count; i++) {
        db_table *table = &storage->tables[i];
        ASSERT(table->made_count == 0);
        if (table->archetype->space.axis_count > 0) {
            table->location_bytes = sizeof(block_locations);
            table->grid = btree_create(storage->os, GRID_KEY_WORDS);
            if (table->grid == NULL) {
                return FAIL_MEMORY();
            }
        }
    }
    return PAWL_OK;
}

#define COORDINATE_CASE(code, Type, convert)   \
    case code: {                               \
        Type number;                           \
        memcpy(&number, bytes, sizeof number); \
        return (double)number;                 \
    }

/* Where the type is a constant, only its own case is left. */
SPECIALISED double coordinate_of(pawl_type type, const uint8_t *bytes) {
    switch (type) {
        NUMBER_TYPES(COORDINATE_CASE)
    default:
        return 0;
    }
}

void position_read(const space_layout *layout, const uint8_t *value, double *point) {
    point[2] = 0;
    for (uint32_t axis = 0; axis < layout->axis_count; axis++) {
        point[axis] = coordinate_of(layout->types[axis], value + layout->offsets[axis]);
    }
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
    atomic_store_explicit(&block->locations->outline_boxes[cluster],
                          (uint64_t)box.high << 32 | box.low, memory_order_relaxed);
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

#define READ_AXIS_CASE(code, Type, convert)                                  \
    case code:                                                               \
        for (uint32_t i = 0; i < count; i++) {                               \
            coordinates[i] = (float)coordinate_of(code, first + i * stride); \
        }                                                                    \
        break;

static void read_axis(pawl_type type, const uint8_t *first, size_t stride, uint32_t count,
                      float *coordinates) {
    switch (type) {
        NUMBER_TYPES(READ_AXIS_CASE)
    default:
        memset(coordinates, 0, count * sizeof *coordinates);
    }
}

static pawl_status change_cell(const realm_registry *realms, db_block *block, uint32_t row,
                               uint32_t cell) {
    uint64_t entry[GRID_ENTRY_WORDS];
    const location before = location_of(block, row);
    location_entry(realms, (location){before.realm, cell}, block_ids(block)[row], entry);
    const pawl_status status = btree_add(block->table->grid, entry, 1);
    if (status != PAWL_OK) {
        atomic_store(&block->table->has_stale_grid, true);
        return status;
    }
    entry[1] = before.cell;
    btree_drop(block->table->grid, entry, 1);
    spatial_set_location(realms, block, row, (location){before.realm, cell});
    return PAWL_OK;
}

/* Computes the `cells` of rows that are all in one realm, and sets a bit in `changed` for each
 * that differs from the known one. Returns false if none does. */
static bool find_cell_changes(const realm_registry *realms, row_selection rows,
                              const uint8_t *values, const uint32_t *known_cells, uint32_t *cells,
                              uint64_t *changed) {
    enum { STRETCH = 8 };
    const block_locations *known = rows.block->locations;
    const schema_archetype *archetype = rows.block->table->archetype;
    const space_layout *layout = &archetype->space;
    const grid_shape *shape = &realm_at(realms, known->realms[selected_row(&rows, 0)])->shape;
    float coordinates[BLOCK_ROWS + 4];
    memset(cells, 0, round_up(rows.count, 4) * sizeof *cells);
    memset(coordinates + rows.count, 0, 4 * sizeof *coordinates);
    for (uint32_t axis = 0; axis < AXES; axis++) {
        if (shape->axes[axis].mask != 0) {
            read_axis(layout->types[axis], values + layout->offsets[axis],
                      archetype->columns[layout->position_column].size, rows.count, coordinates);
            grid_add_axis(shape, axis, coordinates, rows.count, cells);
        }
    }
    bool has_any = false;
    for (uint32_t start = 0; start < rows.count; start += STRETCH) {
        const uint32_t end = (uint32_t)min_u64(start + STRETCH, rows.count);
        const bool is_same =
            rows.listed == NULL && end == start + STRETCH &&
            memcmp(cells + start, known_cells + rows.first + start, STRETCH * sizeof *cells) == 0;
        for (uint32_t i = start; !is_same && i < end; i++) {
            const bool has_changed = cells[i] != known_cells[selected_row(&rows, i)];
            changed[i / CLUSTER_ROWS] |= (uint64_t)has_changed << i % CLUSTER_ROWS;
            has_any |= has_changed;
        }
    }
    return has_any;
}

/* How many of the adjacent rows are in the first one's realm. */
static uint32_t count_alike(row_selection rows) {
    const uint16_t *realms = rows.block->locations->realms;
    const uint32_t end = rows.first + rows.count;
    uint32_t row = rows.first;
    while (row < end && realms[row] == realms[rows.first]) {
        const bool is_pure = outline_realm(rows.block, row / CLUSTER_ROWS) != MIXED_REALMS;
        row = is_pure ? (row / CLUSTER_ROWS + 1) * CLUSTER_ROWS : row + 1;
    }
    return (uint32_t)min_u64(row, end) - rows.first;
}

/* Takes the first rows that share a realm off `rows`, and moves `values` past theirs. */
static row_selection take_alike(row_selection *rows, const uint8_t **values) {
    const schema_archetype *archetype = rows->block->table->archetype;
    row_selection alike = *rows;
    alike.count = rows->listed != NULL ? rows->count : count_alike(*rows);
    *values += (size_t)alike.count * archetype->columns[archetype->space.position_column].size;
    rows->first += alike.count;
    rows->count -= alike.count;
    return alike;
}

pawl_status spatial_follow_write(const realm_registry *realms, db_block *block, uint32_t row,
                                 const uint8_t *value) {
    ASSERT_LOCKED(block->table->garbage->lock);
    uint32_t cells[BLOCK_ROWS];
    uint64_t changed[BLOCK_CLUSTERS] = {0};
    return find_cell_changes(realms, (row_selection){block, row, 1, NULL}, value,
                             block->locations->cells, cells, changed)
               ? change_cell(realms, block, row, cells[0])
               : PAWL_OK;
}

void spatial_find_strays(const realm_registry *realms, row_selection rows, const uint8_t *values,
                         const uint32_t *known_cells, uint64_t *strays) {
    while (rows.count > 0) {
        const uint8_t *first = values;
        const row_selection alike = take_alike(&rows, &values);
        uint32_t cells[BLOCK_ROWS];
        uint64_t found[BLOCK_CLUSTERS] = {0};
        const bool has_any = find_cell_changes(realms, alike, first, known_cells, cells, found);
        for (uint32_t i = 0; has_any && (i = row_bits_find(found, i, true)) < alike.count; i++) {
            bits_add(strays, selected_row(&alike, i));
        }
    }
}

void spatial_forget_row(realm_registry *realms, db_block *block, uint32_t row,
                        bool is_free_at_once) {
    ASSERT_LOCKED(block->table->garbage->lock);
    if (block->table->grid != NULL) {
        uint64_t entry[GRID_ENTRY_WORDS];
        location_entry(realms, location_of(block, row), block_ids(block)[row], entry);
        btree_drop(block->table->grid, entry, 1);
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
            count = btree_scan(table->grid, low, (uint64_t[]){low[0], UINT64_MAX, UINT64_MAX},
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
    ASSERT(btree_references(block->table->grid, entry) > 0);
    ASSERT(outline_realm(block, cluster) == MIXED_REALMS ||
           (outline_realm(block, cluster) == at.realm &&
            cell_boxes_meet(&realm->shape, outline_box(block, cluster),
                            (cell_box){at.cell, at.cell})));
    ASSERT(((atomic_load(&block->locations->awake[cluster]) & bit(row)) != 0) ==
           (realm->cadence > 0));
}
