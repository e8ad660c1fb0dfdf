#include "db/query/area.h"

#include "db/txn/realm_rules.h"

#include <math.h>

enum { BATCH_ENTRIES = 128 };

bool area_can_search(const db_world *world, const db_query *query) {
    bool can = query->uses_grid;
    for (uint32_t i = 0; can && i < world->schema.archetype_count; i++) {
        can = !atomic_load_explicit(&world->storage.tables[i].has_stale_grid, memory_order_relaxed);
    }
    return can;
}

typedef struct search {
    pawl_txn *txn;
    const db_query *query;
    const grid_shape *shape;
    double reach; /* a distance */
    row_list *found;
} search;

bool area_cells(const query_area *area, const grid_shape *shape, double reach, uint32_t axis_count,
                cell_box *box) {
    const double radius = area->kind == PAWL_IN_RADIUS ? fmin(area->radius, reach) : reach;
    double low[AXES] = {0};
    double high[AXES] = {0};
    for (uint32_t axis = 0; axis < axis_count; axis++) {
        /* With room for the rounding of a distance, whose square may even vanish or overflow. */
        const double margin =
            isinf(radius * radius)
                ? INFINITY
                : radius * (1 + 0x1p-40) + fabs(area->center[axis]) * 0x1p-40 + 0x1p-500;
        low[axis] = area->center[axis] - margin;
        high[axis] = area->center[axis] + margin;
        if (area->kind == PAWL_IN_BOX) {
            low[axis] = fmax(low[axis], area->low[axis]);
            high[axis] = fmin(high[axis], area->high[axis]);
        }
        if (low[axis] > high[axis]) {
            return false;
        }
    }
    *box = (cell_box){grid_cell_at(shape, low), grid_cell_at(shape, high)};
    return true;
}

static bool bound_cells(const search *searching, uint32_t axis_count, cell_box *box) {
    return area_cells(&searching->query->area, searching->shape, searching->reach, axis_count, box);
}

/* Tells whether a grid entry is the one that stands for the row in this snapshot. A live position
 * has one entry, which says its realm. A Versioned one may have others, for other snapshots. */
static pawl_status check_entry(const search *searching, const row_ref *ref, const uint64_t *entry,
                               const double *point, bool *is_own) {
    const space_layout *layout = &ref->table->archetype->space;
    const pawl_entity realm = searching->query->area.realm;
    const db_page *page = &ref->block->pages[layout->position_column];
    const bool is_live = page->is_single && !drafts_have_stray(searching->txn, page, ref->row);
    *is_own = is_live || grid_cell_at(searching->shape, point) == entry[1];
    return *is_own && (!is_live || realm.id == 0)
               ? row_is_in_realm(searching->txn, ref, realm, is_own)
               : PAWL_OK;
}

/* Adds the matching rows of a batch of grid entries to `found`. It takes several passes, so that
 * the cache misses overlap and no branch waits for one. */
HOT_PATH OUT_OF_LINE static pawl_status take_batch(const search *searching, const db_table *table,
                                                   const uint64_t *entries, size_t count,
                                                   bool are_strays) {
    pawl_txn *txn = searching->txn;
    row_list *found = searching->found;
    const space_layout *layout = &table->archetype->space;
    const uint32_t column = layout->position_column;
    PAWL_TRY(row_list_reserve(found, count));
    row_ref *refs = &found->refs[found->count];
    for (size_t i = 0; i < count; i++) {
        entity_map_prefetch(&txn->world->storage.entities,
                            (pawl_entity){entries[i * GRID_ENTRY_WORDS + 2]});
    }
    for (size_t i = 0; i < count; i++) {
        const pawl_entity entity = {entries[i * GRID_ENTRY_WORDS + 2]};
        if ((txn->writes.count > 0 && write_set_find(&txn->writes, entity) != NULL) ||
            !row_locate_committed(&txn->world->storage, entity, txn->snapshot, &refs[i]) ||
            (txn->sees_drafts &&
             (refs[i].table != table ||
              drafts_have_stray(txn, &refs[i].block->pages[column], refs[i].row) != are_strays))) {
            refs[i].table = NULL;
        } else if (!table->is_paged) {
            __builtin_prefetch(page_value(&refs[i].block->pages[column], refs[i].row));
        }
    }
    double points[BATCH_ENTRIES][AXES];
    uint8_t inside[BATCH_ENTRIES] = {0};
    size_t inside_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (refs[i].table == NULL || !row_is_enabled(&refs[i], column)) {
            refs[i].table = NULL;
            continue;
        }
        PAWL_TRY(row_position(txn, &refs[i], points[i]));
    }
    for (size_t i = 0; i < count; i++) {
        inside[inside_count] = (uint8_t)i;
        inside_count +=
            refs[i].table != NULL &&
            area_holds_point(&searching->query->area, searching->reach * searching->reach,
                             points[i], layout->axis_count);
    }
    for (size_t k = 0; k < inside_count; k++) {
        const size_t i = inside[k];
        bool is_match = false;
        PAWL_TRY(
            check_entry(searching, &refs[i], &entries[i * GRID_ENTRY_WORDS], points[i], &is_match));
        if (is_match) {
            PAWL_TRY(query_matches_values(searching->query, txn, &refs[i], &is_match));
        }
        if (is_match) {
            found->refs[found->count++] = refs[i];
        }
    }
    return PAWL_OK;
}

static pawl_status search_grid(const search *sought, const db_table *table, const btree *grid,
                               cell_box box) {
    grid_walk walk = grid_walk_box(grid, sought->query->area.realm.id, sought->shape, box);
    while (!walk.is_done) {
        uint64_t entries[BATCH_ENTRIES * GRID_ENTRY_WORDS];
        PAWL_TRY(take_batch(sought, table, entries, grid_walk_next(&walk, entries, BATCH_ENTRIES),
                            grid != table->grid));
    }
    return PAWL_OK;
}

/* The rows that the transaction's drafts have moved to other cells are in a grid of its own. */
static pawl_status search_table(const search *sought, const db_table *table) {
    cell_box box;
    if (!bound_cells(sought, table->archetype->space.axis_count, &box)) {
        return PAWL_OK;
    }
    PAWL_TRY(search_grid(sought, table, table->grid, box));
    PAWL_TRY(drafts_map_strays(sought->txn));
    return sought->txn->stray_grid != NULL
               ? search_grid(sought, table, sought->txn->stray_grid, box)
               : PAWL_OK;
}

static pawl_status search_all(const search *searching) {
    pawl_txn *txn = searching->txn;
    const db_query *query = searching->query;
    searching->found->count = 0;
    for (const db_table *table = txn->world->storage.tables;
         searching->shape != NULL &&
         table < txn->world->storage.tables + txn->world->schema.archetype_count;
         table++) {
        if (table->grid != NULL && table_block_count(table) > 0 &&
            query_takes(query, table->archetype)) {
            PAWL_TRY(search_table(searching, table));
        }
    }
    for (size_t i = 0; i < txn->writes.count; i++) {
        row_ref ref;
        bool is_match = false;
        if (txn->writes.rows[i]->table->grid != NULL &&
            row_locate_staged(txn, txn->writes.rows[i], &ref)) {
            PAWL_TRY(area_holds_row(&query->area, searching->reach * searching->reach, txn, &ref,
                                    &is_match));
        }
        if (is_match) {
            PAWL_TRY(query_matches_values(query, txn, &ref, &is_match));
        }
        if (is_match) {
            PAWL_TRY(row_list_add(searching->found, &ref));
        }
    }
    return PAWL_OK;
}

/* Whether a wider reach would add no cell. */
static bool reaches_all(const search *searching) {
    search unlimited = *searching;
    cell_box near = {0};
    cell_box whole = {0};
    unlimited.reach = INFINITY;
    const uint32_t axis_count = searching->txn->world->schema.axis_count;
    return !bound_cells(&unlimited, axis_count, &whole) ||
           (bound_cells(searching, axis_count, &near) && near.low == whole.low &&
            near.high == whole.high);
}

pawl_status area_search(pawl_txn *txn, const db_query *query, uint64_t wanted, row_list *found,
                        double *reach) {
    *reach = INFINITY;
    if (txn->world->realms == NULL) {
        return PAWL_OK;
    }
    const realm_entry *realm = realm_find(txn->world->realms, query->area.realm);
    search searching = {txn, query, realm != NULL ? &realm->shape : NULL, INFINITY, found};
    if (query->area.nearest_first && wanted < UINT64_MAX && realm != NULL) {
        searching.reach = realm->shape.cell_size;
        while (!reaches_all(&searching)) {
            PAWL_TRY(search_all(&searching));
            if (found->count >= wanted) {
                *reach = searching.reach;

                return PAWL_OK;
            }
            searching.reach *= 2;
        }
        searching.reach = INFINITY;
    }
    return search_all(&searching);
}

/* The bits of a double that is not negative are in the same order as its value. */
static pawl_status distance_key(const void *area, pawl_txn *txn, const row_ref *ref,
                                uint64_t *key) {
    double point[AXES];
    PAWL_TRY(row_position(txn, ref, point));
    const double distance =
        area_distance_squared(area, point, ref->table->archetype->space.axis_count);
    memcpy(key, &distance, sizeof distance);
    return PAWL_OK;
}

pawl_status area_sort(pawl_txn *txn, const query_area *area, row_list *list) {
    return row_list_sort_by(txn, list, 0, (row_order){distance_key, area, 1, false});
}
