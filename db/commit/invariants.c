#include "db/commit/invariants.h"

#include "db/mvcc/visibility.h"
#include "db/space/spatial_index.h"
#include "db/storage/carriers.h"

/* The rows that a commit, and a fence, pays for checking. */
enum { COMMIT_CREDIT = 8, FENCE_CREDIT = 256 };

/* The value of a column after the last commit. Its page must not be paged. */
static const uint8_t *latest_value(const db_page *page, uint32_t row) {
    return page->is_single ? page_value(page, row) : value_at(page, row, NO_SNAPSHOT);
}

static void check_index_entries(const db_storage *storage, const db_page *page, uint32_t row) {
    const schema_component *component =
        page->block->table->archetype->columns[page->column].component;
    for (uint32_t i = 0; i < component->index_count; i++) {
        const db_index *index = &storage->indexes[component->first_index + i];
        uint64_t entry[BTREE_MAX_ENTRY_WORDS];
        index_entry(index, latest_value(page, row), block_ids(page->block)[row], entry);
        ASSERT(index_is_stale(index) || btree_references(index->tree.present, entry) > 0);
    }
}

static void check_location(const db_world *world, const db_block *block, uint32_t row) {
    const space_layout *layout = &block->table->archetype->space;
    const location known = location_of(block, row);
    if (!block->table->is_paged) {
        /* A migration can leave a link to an id that only later becomes a realm. Such a row stays
         * in the null realm until a commit writes its link or its position. */
        const pawl_entity realm =
            layout->realm_column != NO_COLUMN && known.realm != NULL_REALM
                ? realm_link_read(layout, latest_value(&block->pages[layout->realm_column], row))
                : (pawl_entity){0};
        const location at = location_at(world->realms, layout, realm,
                                        latest_value(&block->pages[layout->position_column], row));
        ASSERT(at.realm == known.realm && at.cell == known.cell);
    }
    spatial_check_row(world->realms, block, row);
}

static void check_carrier(const db_storage *storage, const db_table *side, pawl_entity entity) {
    row_ref host;
    const bool is_alive = row_locate_committed(storage, entity, NO_SNAPSHOT, &host);
    const carrier_bits *bits = is_alive ? carriers_of(side, host.table, host.block->number) : NULL;
    ASSERT(bits != NULL && carriers_have(bits, host.row));
}

static void check_carried(const db_block *block, uint32_t row, pawl_entity entity) {
    for (const carrier_bits *bits = block->carriers; bits != NULL; bits = bits->next) {
        row_ref attached;
        ASSERT((atomic_load(&bits->sure[row / CLUSTER_ROWS]) & bit(row)) == 0 ||
               (side_locate_committed(bits->side, entity, NO_SNAPSHOT, &attached) &&
                row_was_enabled(&attached, 0)));
    }
}

static void check_contents(const db_storage *storage, const db_block *block, uint32_t row) {
    for (uint64_t columns = block->table->is_paged ? 0 : block->table->archetype->unbounded_columns;
         columns != 0;) {
        const db_page *page = &block->pages[take_bit(&columns)];
        for (uint32_t i = 0; i < page_component(page)->unbounded_count; i++) {
            const schema_field *field = page_component(page)->unbounded[i];
            const value_handle handle = handle_at(latest_value(page, row) + field->offset);
            ASSERT(heap_handle_is_possible(handle, (uint64_t)handle.count * field->element_size));
            ASSERT(handle.count == 0 ||
                   atomic_load(heap_chain(&storage->heap, handle.place))->edition ==
                       place_edition(handle.place));
        }
    }
}

/* Returns whether the row lives after the last commit. */
static bool check_row(const db_world *world, const db_block *block, uint32_t row,
                      bool owns_values) {
    const row_version *newest = version_newest(&block->identity, row);
    const row_state *state = newest != NULL ? version_state(newest) : NULL;
    if (state != NULL ? !state->live : !page_is_enabled(&block->identity, row)) {
        return false;
    }
    const db_table *table = block->table;
    const pawl_entity entity = block_ids(block)[row];
    if (table->is_side) {
        check_carrier(&world->storage, table, entity);
    } else {
        ASSERT(id_archetype(entity) == table->archetype->number);
        ASSERT(id_sequence(entity) <= atomic_load(&table->last_sequence[id_lane_of(entity)]));
    }
    check_carried(block, row, entity);
    check_contents(&world->storage, block, row);
    ASSERT(entity_map_find(table->map, entity) == block->identity.first_slot + row);
    for (uint64_t columns = owns_values ? table->archetype->indexed_columns : 0; columns != 0;) {
        const db_page *page = &block->pages[take_bit(&columns)];
        if (!page->is_paged && (state != NULL ? (state->enabled & bit(page->column)) != 0
                                              : page_is_enabled(page, row))) {
            check_index_entries(&world->storage, page, row);
        }
    }
    if (owns_values && table->grid != NULL && !atomic_load(&table->has_stale_grid)) {
        check_location(world, block, row);
    }
    return true;
}

static void check_rows(const db_world *world, const db_table *table, bool owns_values) {
    uint64_t live_count = 0;
    for (uint32_t number = 0; number < table_block_count(table); number++) {
        const db_block *block = table_block(table, number);
        for (uint32_t column = 0; column < table->archetype->column_count; column++) {
            page_check_invariants(&block->pages[column]);
            ASSERT(!owns_values || atomic_load(&block->pages[column].draft) == NULL);
        }
        for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
            /* A slot is free only when no snapshot sees an entity in it. */
            ASSERT((block->free[cluster] & versioned_rows(&block->identity, cluster)) == 0);
            for (uint64_t rows = ~block->free[cluster]; rows != 0;) {
                live_count +=
                    check_row(world, block, cluster * CLUSTER_ROWS + take_bit(&rows), owns_values);
            }
        }
    }
    ASSERT(live_count == table->live_count);
}

void invariants_check(db_committer *committer, bool owns_values) {
    db_world *world = committer->world;
    db_storage *storage = &world->storage;
    ASSERT_LOCKED(&world->lock);
    ASSERT(committer->index_changes.size == 0 && committer->location_changes.size == 0);
    ASSERT(committer->sealer.logged_command_bytes <= committer->sealer.commands.size);
    for (uint32_t i = 0; i < world->schema.archetype_count; i++) {
        table_check_invariants(&storage->tables[i]);
        check_rows(world, &storage->tables[i], owns_values);
        ASSERT(storage->tables[i].grid == NULL ||
               split_tree_check(storage->tables[i].grid) == NULL);
    }
    for (uint32_t i = 0; i < world->schema.index_count; i++) {
        ASSERT(index_is_stale(&storage->indexes[i]) ||
               split_tree_check(&storage->indexes[i].tree) == NULL);
    }
    entity_map_check_invariants(&storage->entities);
    garbage_check_invariants(&storage->garbage);
    pager_check_invariants(&storage->pager);
    versions_check_invariants(&world->mvcc.versions);
    access_check_invariants(&world->access);
    for (size_t i = 0; i < committer->sealer.agenda.queue_count; i++) {
        event_queue_check_invariants(committer->sealer.agenda.queues[i]);
    }
    if (world->realms != NULL) {
        realms_check_invariants(world->realms);
    }
}

void invariants_check_sometimes(db_committer *committer, bool owns_values) {
    const db_world *world = committer->world;
    uint64_t *credit = &committer->check_credits[owns_values];
    *credit += owns_values ? FENCE_CREDIT : COMMIT_CREDIT;
    uint64_t cost = world->mvcc.versions.bytes / sizeof(row_version);
    for (uint32_t i = 0; i < world->schema.archetype_count && cost <= *credit; i++) {
        const db_table *table = &world->storage.tables[i];
        cost += table->live_count + (uint64_t)table_block_count(table) * BLOCK_CLUSTERS;
    }
    if (cost <= *credit) {
        *credit = 0;
        invariants_check(committer, owns_values);
    }
}
