#include "db/query/area.h"

#include "db/txn/realm_rules.h"

#include "db/txn/own_grid.h"
#include <math.h>

enum { FIRST_ENTRIES = 16, BATCH_ENTRIES = 128, CROWD_ENTRIES = 64, REACH_GROWTH = 4 };

bool area_can_search(const db_world *world, const db_query *query) {
    if (!query->uses_grid) {
        return false;
    }
    FOR_EACH_TAKEN (number, query) {
        if (atomic_load_explicit(&world->storage.tables[number].has_stale_grid,
                                 memory_order_relaxed)) {
            return false;
        }
    }
    return true;
}

typedef struct search {
    pawl_txn *txn;
    const db_query *query;
    const grid_shape *shape; /* of the realm, or null if none is committed */
    const hash_map *passed;
    uint64_t wanted;
    double reach;         /* the distance whose cells are searched */
    double bound_squared; /* no row that is farther is wanted */
    bool is_full;         /* the bound is that of the nearest `wanted` so far */
    row_list *found;
} search;

/* Where a table's rows are filed: in its grid, or in the transaction's own. */
typedef struct grid_source {
    const db_table *table;
    const split_tree *tree;
    uint64_t realm;
    const grid_shape *shape;
} grid_source;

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

static bool bound_cells(const search *searching, const grid_shape *shape, uint32_t axis_count,
                        cell_box *box) {
    return area_cells(&searching->query->area, shape, searching->reach, axis_count, box);
}

/* Tells whether a grid entry is the one that stands for the row in this snapshot. A live position
 * has one entry, which says its realm. A Versioned one may have others, for other snapshots. */
static pawl_status check_entry(const search *searching, const row_ref *ref, const uint64_t *entry,
                               const double *point, bool *is_own) {
    const space_layout *layout = &ref->table->archetype->space;
    const pawl_entity realm = searching->query->area.realm;
    const bool is_live = ref->block->pages[layout->position_column].is_single;
    *is_own = is_live || grid_cell_at(searching->shape, point) == entry[1];
    return *is_own && (!is_live || realm.id == 0)
               ? row_is_in_realm(searching->txn, ref, realm, is_own)
               : PAWL_OK;
}

/* Adds the matching rows of a batch of grid entries to `found`. It takes several passes, so that
 * the cache misses overlap and no branch waits for one. */
HOT_PATH OUT_OF_LINE static pawl_status take_batch(const search *searching, const db_table *table,
                                                   const uint64_t *entries, size_t count) {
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
        const bool is_alive =
            txn->writes.count > 0
                ? row_locate(txn, entity, &refs[i])
                : row_locate_committed(&txn->world->storage, entity, txn->snapshot, &refs[i]);
        if (!is_alive || own_grid_has_row(txn, &refs[i]) ||
            hash_map_get(searching->passed, entity.id) != 0) {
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
        inside_count += refs[i].table != NULL &&
                        area_holds_point(&searching->query->area, searching->bound_squared,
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

/* Does the same for entries of the transaction's own grid, which has the rows of all tables. */
static pawl_status take_own_batch(const search *searching, const db_table *table,
                                  const uint64_t *entries, size_t count) {
    pawl_txn *txn = searching->txn;
    for (const uint64_t *entry = entries; entry < entries + count * GRID_ENTRY_WORDS;
         entry += GRID_ENTRY_WORDS) {
        const pawl_entity entity = {entry[2]};
        uint64_t present[GRID_ENTRY_WORDS];
        row_ref ref;
        if (id_archetype(entity) != table->archetype->number || !row_locate(txn, entity, &ref) ||
            !own_grid_has_row(txn, &ref) || hash_map_get(searching->passed, entity.id) != 0) {
            continue;
        }
        PAWL_TRY(own_grid_entry(txn, &ref, present));
        bool is_match = memcmp(present, entry, sizeof present) == 0;
        if (is_match) {
            PAWL_TRY(area_holds_row(&searching->query->area, searching->bound_squared, txn, &ref,
                                    &is_match));
        }
        if (is_match) {
            PAWL_TRY(query_matches_values(searching->query, txn, &ref, &is_match));
        }
        if (is_match) {
            PAWL_TRY(row_list_add(searching->found, &ref));
        }
    }
    return PAWL_OK;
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

pawl_status area_sort(pawl_txn *txn, const db_query *query, row_list *list, uint64_t limit) {
    return row_list_sort_by(txn, list, 0,
                            (row_order){distance_key, &query->area, 1, query->descending, limit});
}

/* Keeps the nearest `wanted`, of which there must be as many, and wants none that is farther. */
static pawl_status tighten(search *searching) {
    const query_area *area = &searching->query->area;
    row_list *found = searching->found;
    uint64_t key = 0;
    PAWL_TRY(area_sort(searching->txn, searching->query, found, searching->wanted));
    PAWL_TRY(distance_key(area, searching->txn, &found->refs[found->count - 1], &key));
    memcpy(&searching->bound_squared, &key, sizeof key);
    searching->is_full = true;
    return PAWL_OK;
}

static bool seeks_nearest(const search *searching) {
    return searching->query->area.nearest_first && searching->wanted < UINT64_MAX;
}

static pawl_status take(search *searching, const grid_source *source, const uint64_t *entries,
                        size_t count) {
    PAWL_TRY(source->tree == source->table->grid
                 ? take_batch(searching, source->table, entries, count)
                 : take_own_batch(searching, source->table, entries, count));
    return seeks_nearest(searching) &&
                   searching->found->count / (searching->is_full ? 2 : 1) >= searching->wanted
               ? tighten(searching)
               : PAWL_OK;
}

static grid_walk walk_box(const search *searching, const grid_source *source, cell_box box) {
    return grid_walk_box(source->tree, searching->txn->snapshot, source->realm, source->shape, box);
}

/* Takes the rows of a box in the order of their entries, until it has `most` or more. */
static pawl_status search_box(search *searching, const grid_source *source, cell_box box,
                              uint64_t most) {
    const size_t first = searching->found->count;
    grid_walk walk = walk_box(searching, source, box);
    for (size_t batch = min_u64(max_u64(most, FIRST_ENTRIES), BATCH_ENTRIES);
         !walk.is_done && (most == UINT64_MAX || searching->found->count - first < most);
         batch = BATCH_ENTRIES) {
        uint64_t entries[BATCH_ENTRIES * GRID_ENTRY_WORDS];
        PAWL_TRY(take(searching, source, entries, grid_walk_next(&walk, entries, batch)));
    }
    return PAWL_OK;
}

/* Halves a crowded box, and searches the nearer half first, which usually spares the other. */
static pawl_status search_nearest(search *searching, const grid_source *source, cell_box whole) {
    const double *center = searching->query->area.center;
    const uint32_t axis_count = source->table->archetype->space.axis_count;
    cell_box boxes[2 * 64]; /* a cell has 64 bits, and each halving leaves one box behind */
    size_t count = 0;
    for (boxes[count++] = whole; count > 0;) {
        const cell_box box = boxes[--count];
        if (cell_box_gap_squared(source->shape, box, center, axis_count) >
            searching->bound_squared) {
            continue;
        }
        if (box.low == box.high) {
            PAWL_TRY(search_box(searching, source, box, UINT64_MAX));
            continue;
        }
        uint64_t entries[CROWD_ENTRIES * GRID_ENTRY_WORDS];
        grid_walk walk = walk_box(searching, source, box);
        const size_t got = grid_walk_next(&walk, entries, CROWD_ENTRIES);
        if (got < CROWD_ENTRIES) {
            PAWL_TRY(take(searching, source, entries, got));
            continue;
        }
        cell_box halves[2];
        cell_box_split(source->shape, box, &halves[0], &halves[1]);
        const bool is_upper_nearer =
            cell_box_gap_squared(source->shape, halves[1], center, axis_count) <
            cell_box_gap_squared(source->shape, halves[0], center, axis_count);
        ASSERT(count + 2 <= PAWL_COUNT(boxes));
        boxes[count++] = halves[!is_upper_nearer];
        boxes[count++] = halves[is_upper_nearer];
    }
    return PAWL_OK;
}

static pawl_status search_source(search *searching, const grid_source *source) {
    cell_box box;
    if (!bound_cells(searching, source->shape, source->table->archetype->space.axis_count, &box)) {
        return PAWL_OK;
    }
    return seeks_nearest(searching) ? search_nearest(searching, source, box)
                                    : search_box(searching, source, box, searching->wanted);
}

static pawl_status cell_key(const void *shape, pawl_txn *txn, const row_ref *ref, uint64_t *key) {
    double point[AXES];
    PAWL_TRY(row_position(txn, ref, point));
    *key = grid_cell_at(shape, point);
    return PAWL_OK;
}

/* The rows that the transaction's drafts have moved to other cells are in a grid of its own. */
/* The order of the rows does not depend on which of them the transaction's own grid has. */
static pawl_status search_table(search *searching, const db_table *table) {
    const pawl_entity realm = searching->query->area.realm;
    row_list *found = searching->found;
    const size_t first = found->count;
    if (searching->shape != NULL && table_block_count(table) > 0) {
        PAWL_TRY(search_source(searching,
                               &(grid_source){table, table->grid, realm.id, searching->shape}));
    }
    const size_t first_own = found->count;
    const split_tree *tree = NULL;
    PAWL_TRY(own_grid_prepare(searching->txn, table, &tree));
    if (tree == NULL) {
        return PAWL_OK;
    }
    const own_realm own = own_grid_realm(searching->txn, realm);
    PAWL_TRY(search_source(searching, &(grid_source){table, tree, own.key, own.shape}));
    const bool is_sorted_later = searching->query->area.nearest_first || searching->query->sorts;
    return !is_sorted_later && found->count > first_own && first_own > first
               ? row_list_sort_by(searching->txn, found, first,
                                  (row_order){cell_key, own.shape, 1, false, 0})
               : PAWL_OK;
}

static pawl_status search_all(search *searching) {
    searching->found->count = 0;
    searching->bound_squared = searching->reach * searching->reach;
    FOR_EACH_TAKEN (number, searching->query) {
        if (!searching->query->area.nearest_first && searching->found->count >= searching->wanted) {
            break;
        }
        PAWL_TRY(search_table(searching, &searching->txn->world->storage.tables[number]));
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
    return !bound_cells(&unlimited, searching->shape, axis_count, &whole) ||
           (bound_cells(searching, searching->shape, axis_count, &near) && near.low == whole.low &&
            near.high == whole.high);
}

pawl_status area_search(pawl_txn *txn, const db_query *query, uint64_t wanted,
                        const hash_map *passed, row_list *found, double *reach) {
    *reach = INFINITY;
    if (txn->world->realms == NULL) {
        return PAWL_OK;
    }
    const realm_entry *realm = realm_find(txn->world->realms, query->area.realm);
    search searching = {.txn = txn,
                        .query = query,
                        .shape = realm != NULL ? &realm->shape : NULL,
                        .passed = passed,
                        .wanted = wanted,
                        .found = found};
    /* What is nearest is usually near, so the search starts small. */
    searching.reach =
        seeks_nearest(&searching) && realm != NULL ? realm->shape.cell_size : INFINITY;
    while (!isinf(searching.reach) && !searching.is_full && !reaches_all(&searching)) {
        PAWL_TRY(search_all(&searching));
        searching.reach *= REACH_GROWTH;
    }
    if (!searching.is_full) {
        searching.reach = INFINITY;
        PAWL_TRY(search_all(&searching));
    }
    *reach = searching.is_full ? sqrt(searching.bound_squared) : INFINITY;
    return PAWL_OK;
}
