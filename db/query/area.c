#include "db/query/area.h"

#include "db/space/spatial_index.h"

#include <math.h>

enum { BATCH_ENTRIES = 128 };

pawl_status area_read(const pawl_query *declared, query_area *area) {
    *area = (query_area){.kind = declared->area,
                         .nearest_first = declared->nearest_first,
                         .realm = declared->realm,
                         .radius = declared->radius};
    memcpy(area->low, declared->low, sizeof area->low);
    memcpy(area->high, declared->high, sizeof area->high);
    memcpy(area->center, declared->center, sizeof area->center);
    if (area->kind < PAWL_IN_REALM || area->kind > PAWL_IN_RADIUS) {
        return FAIL(PAWL_INVALID,
                    "`realm` and `nearest_first` need an `area`, such as PAWL_IN_REALM");
    }
    if (area->nearest_first && declared->order_by != NULL) {
        return FAIL(PAWL_INVALID, "a query has `nearest_first` or `order_by`, and not both");
    }
    bool is_sound = area->radius >= 0;
    for (uint32_t axis = 0; axis < AXES; axis++) {
        is_sound &=
            isfinite(area->center[axis]) && !isnan(area->low[axis]) && !isnan(area->high[axis]);
    }
    return is_sound ? PAWL_OK
                    : FAIL(PAWL_INVALID, "an area needs a finite center, a radius of 0 or more, "
                                         "and corners that are numbers");
}

static double distance_squared(const query_area *area, const double *point, uint32_t axis_count) {
    const double x = point[0] - area->center[0];
    const double y = point[1] - area->center[1];
    const double z = axis_count == AXES ? point[2] - area->center[2] : 0;
    return x * x + y * y + z * z;
}

/* `reach` is the square of a further limit on the distance, for the nearest first. */
static bool holds_point(const query_area *area, double reach, const double *point,
                        uint32_t axis_count) {
    bool holds = true;
    for (uint32_t axis = 0; area->kind == PAWL_IN_BOX && axis < axis_count; axis++) {
        holds &= point[axis] >= area->low[axis] && point[axis] <= area->high[axis];
    }
    if (area->kind == PAWL_IN_RADIUS && area->radius * area->radius < reach) {
        reach = area->radius * area->radius;
    }
    return holds && ((area->kind != PAWL_IN_RADIUS && !area->nearest_first) ||
                     distance_squared(area, point, axis_count) <= reach);
}

static bool is_in_realm(const pawl_txn *txn, const row_ref *ref, pawl_entity realm) {
    const space_layout *layout = &ref->table->archetype->space;
    const pawl_entity link =
        layout->realm_column != NO_COLUMN
            ? realm_link_read(layout, row_value(txn, ref, layout->realm_column))
            : (pawl_entity){0};
    if (link.id == 0 || (link.id != realm.id && realm.id != 0)) {
        return link.id == realm.id;
    }
    /* A migration can leave a link that names no realm, which counts as null. A staged one may name
     * a realm that is staged too. */
    const bool names_realm = realm_find(txn->db->realms, link) != NULL ||
                             row_staged_value(ref, layout->realm_column) != NULL;
    return names_realm == (realm.id != 0);
}

static bool holds_position(const query_area *area, double reach, const pawl_txn *txn,
                           const row_ref *ref, double *point) {
    const space_layout *layout = &ref->table->archetype->space;
    if (layout->axis_count == 0 || !row_is_enabled(ref, layout->position_column)) {
        return false;
    }
    position_read(layout, row_value(txn, ref, layout->position_column), point);
    return holds_point(area, reach, point, layout->axis_count);
}

bool area_holds(const query_area *area, const pawl_txn *txn, const row_ref *ref) {
    double point[AXES];
    return is_in_realm(txn, ref, area->realm) && holds_position(area, INFINITY, txn, ref, point);
}

bool area_can_search(const pawl_db *db, const db_query *query) {
    bool can = query->uses_grid;
    for (uint32_t i = 0; can && i < db->schema.archetype_count; i++) {
        can = !atomic_load_explicit(&db->tables[i].has_stale_grid, memory_order_relaxed);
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

/* The cells of the area within the reach. False if there are none. */
static bool bound_cells(const search *sought, uint32_t axis_count, cell_box *box) {
    const query_area *area = &sought->query->area;
    const double radius =
        area->kind == PAWL_IN_RADIUS ? fmin(area->radius, sought->reach) : sought->reach;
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
    *box = (cell_box){grid_cell_at(sought->shape, low), grid_cell_at(sought->shape, high)};
    return true;
}

/* A live position has one entry, which says its realm. Other entries may be another snapshot's. */
static bool is_own_entry(const search *sought, const row_ref *ref, const uint64_t *entry,
                         const double *point) {
    const space_layout *layout = &ref->table->archetype->space;
    const pawl_entity realm = sought->query->area.realm;
    if (ref->block->pages[layout->position_column].is_single) {
        return realm.id != 0 || is_in_realm(sought->txn, ref, realm);
    }
    return grid_cell_at(sought->shape, point) == entry[1] && is_in_realm(sought->txn, ref, realm);
}

/* In several passes, so that the cache misses of a batch overlap, and no branch waits for one. */
HOT_PATH OUT_OF_LINE static pawl_status take_batch(const search *sought, const db_table *table,
                                                   const uint64_t *entries, size_t count) {
    pawl_txn *txn = sought->txn;
    row_list *found = sought->found;
    const space_layout *layout = &table->archetype->space;
    const uint32_t column = layout->position_column;
    PAWL_TRY(row_list_reserve(found, count));
    row_ref *refs = &found->refs[found->count];
    for (size_t i = 0; i < count; i++) {
        entity_map_prefetch(&txn->db->entities, (pawl_entity){entries[i * GRID_ENTRY_WORDS + 2]});
    }
    for (size_t i = 0; i < count; i++) {
        const pawl_entity entity = {entries[i * GRID_ENTRY_WORDS + 2]};
        if ((txn->writes.count > 0 && write_set_find(&txn->writes, entity) != NULL) ||
            !row_locate_committed(txn->db, entity, txn->snapshot, &refs[i])) {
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
        position_read(layout, row_value(txn, &refs[i], column), points[i]);
    }
    for (size_t i = 0; i < count; i++) {
        inside[inside_count] = (uint8_t)i;
        inside_count += refs[i].table != NULL &&
                        holds_point(&sought->query->area, sought->reach * sought->reach, points[i],
                                    layout->axis_count);
    }
    for (size_t k = 0; k < inside_count; k++) {
        const size_t i = inside[k];
        if (is_own_entry(sought, &refs[i], &entries[i * GRID_ENTRY_WORDS], points[i]) &&
            query_matches_values(sought->query, txn, &refs[i])) {
            found->refs[found->count++] = refs[i];
        }
    }
    return PAWL_OK;
}

static pawl_status search_table(const search *sought, const db_table *table) {
    cell_box box;
    if (!bound_cells(sought, table->archetype->space.axis_count, &box)) {
        return PAWL_OK;
    }
    grid_walk walk = grid_walk_box(table->grid, sought->query->area.realm.id, sought->shape, box);
    while (!walk.is_done) {
        uint64_t entries[BATCH_ENTRIES * GRID_ENTRY_WORDS];
        PAWL_TRY(take_batch(sought, table, entries, grid_walk_next(&walk, entries, BATCH_ENTRIES)));
    }
    return PAWL_OK;
}

static pawl_status search_all(const search *sought) {
    pawl_txn *txn = sought->txn;
    const db_query *query = sought->query;
    sought->found->count = 0;
    for (const db_table *table = txn->db->tables;
         sought->shape != NULL && table < txn->db->tables + txn->db->schema.archetype_count;
         table++) {
        if (table->grid != NULL && table_block_count(table) > 0 &&
            query_takes(query, table->archetype)) {
            PAWL_TRY(search_table(sought, table));
        }
    }
    for (size_t i = 0; i < txn->writes.count; i++) {
        row_ref ref;
        double point[AXES];
        if (txn->writes.rows[i]->table->grid != NULL &&
            row_locate_staged(txn, txn->writes.rows[i], &ref) &&
            is_in_realm(txn, &ref, query->area.realm) &&
            holds_position(&query->area, sought->reach * sought->reach, txn, &ref, point) &&
            query_matches_values(query, txn, &ref)) {
            PAWL_TRY(row_list_add(sought->found, &ref));
        }
    }
    return PAWL_OK;
}

/* Whether a wider reach would add no cell. */
static bool reaches_all(const search *sought) {
    search unlimited = *sought;
    cell_box near = {0};
    cell_box all = {0};
    unlimited.reach = INFINITY;
    const uint32_t axis_count = sought->txn->db->schema.axis_count;
    return !bound_cells(&unlimited, axis_count, &all) ||
           (bound_cells(sought, axis_count, &near) && near.low == all.low && near.high == all.high);
}

pawl_status area_search(pawl_txn *txn, const db_query *query, uint64_t wanted, row_list *found) {
    if (txn->db->realms == NULL) {
        return PAWL_OK;
    }
    const realm_entry *realm = realm_find(txn->db->realms, query->area.realm);
    search sought = {txn, query, realm != NULL ? &realm->shape : NULL, INFINITY, found};
    if (query->area.nearest_first && wanted < UINT64_MAX && realm != NULL) {
        sought.reach = realm->shape.cell_size;
        while (!reaches_all(&sought)) {
            PAWL_TRY(search_all(&sought));
            if (found->count >= wanted) {
                return PAWL_OK;
            }
            sought.reach *= 2;
        }
        sought.reach = INFINITY;
    }
    return search_all(&sought);
}

/* The bits of a double that is not negative order as it does. */
static void distance_key(const void *area, const pawl_txn *txn, const row_ref *ref, uint64_t *key) {
    const space_layout *layout = &ref->table->archetype->space;
    double point[AXES];
    position_read(layout, row_value(txn, ref, layout->position_column), point);
    const double distance = distance_squared(area, point, layout->axis_count);
    memcpy(key, &distance, sizeof distance);
}

pawl_status area_sort(pawl_txn *txn, const query_area *area, row_list *list) {
    return row_list_sort_by(txn, list, 0, (row_order){distance_key, area, 1, false});
}
