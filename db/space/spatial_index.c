#include "db/space/spatial_index.h"

#include "db/txn/rows.h"

#include <inttypes.h>

enum { WAKE_ENTRIES = 256 };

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

location location_at(const pawl_db *db, const space_layout *layout, pawl_entity realm,
                     const uint8_t *position) {
    const realm_entry *found = realm_find(db->realms, realm);
    const uint32_t number = found != NULL ? found->number : NULL_REALM;
    double point[AXES];
    position_read(layout, position, point);
    return (location){number, grid_cell_at(&realm_at(db->realms, number)->shape, point)};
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
 * that are spawned or gathered in order. */
void spatial_set_location(const pawl_db *db, db_block *block, uint32_t row, location at) {
    const realm_entry *realm = realm_at(db->realms, at.realm);
    const uint32_t cluster = row / CLUSTER_ROWS;
    uint64_t others = ~block->free[cluster] & ~bit(row);
    cell_box box = {at.cell, at.cell};
    bool is_mixed = false;
    /* Systems without the right to the position read this while it moves. */
    if (block->locations->realms[row] != at.realm) {
        block->locations->realms[row] = (uint16_t)at.realm;
    }
    block->locations->cells[row] = at.cell;
    set_awake(block, row, realm->stride > 0);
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

#define GATHER_CASE(code, Type, convert)                                     \
    case code:                                                               \
        for (uint32_t i = 0; i < count; i++) {                               \
            coordinates[i] = (float)coordinate_of(code, first + i * stride); \
        }                                                                    \
        break;

static void gather_axis(pawl_type type, const uint8_t *first, size_t stride, uint32_t count,
                        float *coordinates) {
    switch (type) {
        NUMBER_TYPES(GATHER_CASE)
    default:
        memset(coordinates, 0, count * sizeof *coordinates);
    }
}

static pawl_status change_cell(pawl_db *db, db_block *block, uint32_t row, uint32_t cell) {
    uint64_t entry[GRID_ENTRY_WORDS];
    const location before = location_of(block, row);
    location_entry(db, (location){before.realm, cell}, block_ids(block)[row], entry);
    const pawl_status status = btree_add(block->table->grid, entry, 1);
    if (status != PAWL_OK) {
        atomic_store(&block->table->has_stale_grid, true);
        return status;
    }
    entry[1] = before.cell;
    btree_drop(block->table->grid, entry, 1);
    spatial_set_location(db, block, row, (location){before.realm, cell});
    return PAWL_OK;
}

/* Marks the rows, all of one realm, whose `cells` are not the known ones. False if there are none.
 */
static bool find_strays(const pawl_db *db, row_selection rows, const uint8_t *values,
                        uint32_t *cells, uint64_t *strays) {
    enum { STRETCH = 8 };
    const block_locations *known = rows.block->locations;
    const schema_archetype *archetype = rows.block->table->archetype;
    const space_layout *layout = &archetype->space;
    const grid_shape *shape = &realm_at(db->realms, known->realms[selected_row(&rows, 0)])->shape;
    float coordinates[BLOCK_ROWS + 4];
    memset(cells, 0, round_up(rows.count, 4) * sizeof *cells);
    memset(coordinates + rows.count, 0, 4 * sizeof *coordinates);
    for (uint32_t axis = 0; axis < AXES; axis++) {
        if (shape->axes[axis].mask != 0) {
            gather_axis(layout->types[axis], values + layout->offsets[axis],
                        archetype->columns[layout->position_column].size, rows.count, coordinates);
            grid_add_axis(shape, axis, coordinates, rows.count, cells);
        }
    }
    bool has_any = false;
    for (uint32_t start = 0; start < rows.count; start += STRETCH) {
        const uint32_t end = (uint32_t)min_u64(start + STRETCH, rows.count);
        const bool is_same =
            rows.listed == NULL && end == start + STRETCH &&
            memcmp(cells + start, known->cells + rows.first + start, STRETCH * sizeof *cells) == 0;
        for (uint32_t i = start; !is_same && i < end; i++) {
            const bool is_stray = cells[i] != known->cells[selected_row(&rows, i)];
            strays[i / CLUSTER_ROWS] |= (uint64_t)is_stray << i % CLUSTER_ROWS;
            has_any |= is_stray;
        }
    }
    return has_any;
}

static pawl_status follow_in_realm(pawl_db *db, row_selection rows, const uint8_t *values,
                                   bool is_locked) {
    uint32_t cells[BLOCK_ROWS];
    uint64_t strays[BLOCK_CLUSTERS] = {0};
    if (!find_strays(db, rows, values, cells, strays)) {
        return PAWL_OK;
    }
    pawl_status status = PAWL_OK;
    if (!is_locked) {
        db_lock(db);
    }
    for (uint32_t i = 0; status == PAWL_OK && (i = row_bits_find(strays, i, true)) < rows.count;
         i++) {
        status = change_cell(db, rows.block, selected_row(&rows, i), cells[i]);
    }
    if (!is_locked) {
        db_unlock(db);
    }
    return status;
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

pawl_status spatial_follow_writes(pawl_db *db, row_selection rows, const uint8_t *values,
                                  bool is_locked) {
    const schema_archetype *archetype = rows.block->table->archetype;
    while (rows.count > 0) {
        row_selection alike = rows;
        alike.count = rows.listed != NULL ? rows.count : count_alike(rows);
        PAWL_TRY(follow_in_realm(db, alike, values, is_locked));
        values += (size_t)alike.count * archetype->columns[archetype->space.position_column].size;
        rows.first += alike.count;
        rows.count -= alike.count;
    }
    return PAWL_OK;
}

void spatial_forget_row(pawl_db *db, db_block *block, uint32_t row) {
    if (block->table->grid != NULL) {
        uint64_t entry[GRID_ENTRY_WORDS];
        location_entry(db, location_of(block, row), block_ids(block)[row], entry);
        btree_drop(block->table->grid, entry, 1);
    } else if (block->table->archetype->own_realm_column != NO_COLUMN) {
        realms_remove(db->realms, block_ids(block)[row], !db->has_runtime);
    }
}

void spatial_wake_realm(const pawl_db *db, const realm_entry *changed) {
    for (const db_table *table = db->tables; table < db->tables + db->schema.archetype_count;
         table++) {
        uint64_t entries[WAKE_ENTRIES * GRID_ENTRY_WORDS];
        uint64_t low[GRID_ENTRY_WORDS] = {changed->entity.id};
        for (size_t count = WAKE_ENTRIES;
             table->archetype->space.realm_column != NO_COLUMN && count == WAKE_ENTRIES; low[2]++) {
            count = btree_scan(table->grid, low, (uint64_t[]){low[0], UINT64_MAX, UINT64_MAX},
                               false, entries, WAKE_ENTRIES);
            for (size_t i = 0; i < count; i++) {
                memcpy(low, entries + i * GRID_ENTRY_WORDS, sizeof low);
                const uint32_t slot = entity_map_find(&db->entities, (pawl_entity){low[2]});
                db_block *block = slot != NO_SLOT ? table_block(table, slot / BLOCK_ROWS) : NULL;
                if (block != NULL &&
                    block->locations->realms[slot % BLOCK_ROWS] == changed->number) {
                    set_awake(block, slot % BLOCK_ROWS, changed->stride > 0);
                }
            }
        }
    }
}

bool realm_read(pawl_txn *txn, pawl_entity realm, pawl_realm *value) {
    row_ref ref;
    if (!row_locate(txn, realm, &ref) || ref.table->archetype->own_realm_column == NO_COLUMN) {
        return false;
    }
    memcpy(value, row_value(txn, &ref, ref.table->archetype->own_realm_column), sizeof *value);
    return true;
}

pawl_status realm_check_entering(pawl_txn *txn, const schema_archetype *archetype,
                                 pawl_entity realm, const uint8_t *position) {
    double point[AXES] = {0};
    pawl_realm value;
    if (realm.id == 0) {
        return PAWL_OK;
    }
    if (position != NULL) {
        position_read(&archetype->space, position, point);
    }
    const bool exists = realm_read(txn, realm, &value);
    if (!exists || value.closing) {
        return FAIL(PAWL_NOT_FOUND, "no \"%s\" can enter entity %" PRIu64 ", which is %s",
                    archetype->name, realm.id, exists ? "closing" : "no realm");
    }
    for (uint32_t axis = 0; position != NULL && axis < archetype->space.axis_count; axis++) {
        if (!(point[axis] >= value.low[axis] && point[axis] <= value.high[axis])) {
            return FAIL(PAWL_INVALID,
                        "no \"%s\" can enter realm %" PRIu64
                        " at %c = %g, outside its bounds of %g and %g",
                        archetype->name, realm.id, "xyz"[axis], point[axis], value.low[axis],
                        value.high[axis]);
        }
    }
    return PAWL_OK;
}

pawl_status txn_check_may_relocate(const pawl_txn *txn, const schema_archetype *archetype) {
    if (txn->role != TXN_SIDE || !txn->grant->is_parallel ||
        !bits_have(txn->grant->picks, archetype->number)) {
        return PAWL_OK;
    }
    return FAIL(PAWL_DENIED,
                "parallel system \"%s\" chooses its rows by place, so its side-transaction cannot "
                "spawn or move a \"%s\"; use a command or pawl_context_txn",
                txn->grant->name, archetype->name);
}
