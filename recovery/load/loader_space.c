/* Builds the realms, the rows' locations and the grids of a world whose rows are loaded. */
#include "db/space/spatial_index.h"
#include "recovery/load/loader.h"

static pawl_status load_realms(world_source *source, db_world *world, const db_page *page,
                               byte_buffer *spare) {
    const uint8_t *values = NULL;
    PAWL_TRY(load_view(source, page, spare, &values));
    for (size_t row = 0; row < BLOCK_ROWS; row++) {
        if (page_is_enabled(&page->block->identity, (uint32_t)row)) {
            const pawl_entity entity = block_ids(page->block)[row];
            pawl_realm value = {0};
            memcpy(&value, values + row * sizeof value, offsetof(pawl_realm, pinned));
            value.pinned = values[row * sizeof value + offsetof(pawl_realm, pinned)] != 0;
            value.closing = values[row * sizeof value + offsetof(pawl_realm, closing)] != 0;
            PAWL_TRY(realms_add(world->realms, entity, &value));
            realm_update(world->realms, realm_find(world->realms, entity), &value);
        }
    }
    return PAWL_OK;
}

static pawl_status load_locations(world_source *source, db_world *world, db_block *block,
                                  byte_buffer *spares, uint64_t **end) {
    const space_layout *layout = &block->table->archetype->space;
    const db_page *positions = &block->pages[layout->position_column];
    const db_page *links =
        layout->realm_column != NO_COLUMN ? &block->pages[layout->realm_column] : NULL;
    const uint8_t *position_values = NULL;
    const uint8_t *link_values = NULL;
    PAWL_TRY(load_view(source, positions, &spares[0], &position_values));
    if (links != NULL) {
        PAWL_TRY(load_view(source, links, &spares[1], &link_values));
    }
    for (uint32_t row = 0; row < BLOCK_ROWS; row++) {
        if (page_is_enabled(&block->identity, row)) {
            const pawl_entity realm =
                links != NULL ? realm_link_read(layout, link_values + (size_t)row * links->size)
                              : (pawl_entity){0};
            const location row_location = location_at(
                world->realms, layout, realm, position_values + (size_t)row * positions->size);
            spatial_set_location(world->realms, block, row, row_location);
            realm_at(world->realms, row_location.realm)->observers += layout->observes;
            location_entry(world->realms, row_location, block_ids(block)[row], *end);
            *end += GRID_ENTRY_WORDS;
        }
    }
    return PAWL_OK;
}

static pawl_status load_grid(world_source *source, db_world *world, const db_table *table,
                             byte_buffer *spares) {
    const size_t bytes = table->live_count * GRID_ENTRY_WORDS * sizeof(uint64_t);
    uint64_t *entries = memory_allocate_large(world->os, bytes);
    uint64_t *end = entries;
    if (entries == NULL) {
        return FAIL_MEMORY();
    }
    pawl_status status = PAWL_OK;
    for (uint32_t number = 0; number < table_block_count(table) && status == PAWL_OK; number++) {
        status = load_locations(source, world, table_block(table, number), spares, &end);
    }
    if (status == PAWL_OK) {
        status = btree_build(table->grid->present, entries, table->live_count);
    }
    memory_release_large(world->os, entries, bytes);
    return status;
}

static pawl_status load_realms_and_grids(world_source *source, db_world *world,
                                         byte_buffer *spares) {
    const db_table *end = world->storage.tables + world->schema.archetype_count;
    for (const db_table *table = world->storage.tables; table < end; table++) {
        const uint32_t column = table->archetype->own_realm_column;
        for (uint32_t number = 0; column != NO_COLUMN && number < table_block_count(table);
             number++) {
            PAWL_TRY(
                load_realms(source, world, &table_block(table, number)->pages[column], spares));
        }
    }
    for (const db_table *table = world->storage.tables; table < end; table++) {
        if (table->grid != NULL) {
            PAWL_TRY(load_grid(source, world, table, spares));
        }
    }
    return PAWL_OK;
}

pawl_status load_space(world_source *source, db_world *world) {
    ASSERT_LOCKED(&world->lock);
    byte_buffer spares[2] = {0};
    const pawl_status status = load_realms_and_grids(source, world, spares);
    buffer_release(world->os, &spares[0]);
    buffer_release(world->os, &spares[1]);
    return status;
}
