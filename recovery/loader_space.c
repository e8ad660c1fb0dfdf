/* Builds the realms, the places and the grids of a world whose rows are loaded. */
#include "db/places.h"
#include "recovery/loader.h"

static pawl_status load_realms(world_source *from, pawl_db *db, const page *of,
                               byte_buffer *spare) {
    const uint8_t *values = NULL;
    PAWL_TRY(load_view(from, of, spare, &values));
    for (size_t row = 0; row < BLOCK_ROWS; row++) {
        if (page_is_enabled(&of->block->identity, (uint32_t)row)) {
            const pawl_entity entity = block_ids(of->block)[row];
            pawl_realm value = {0};
            memcpy(&value, values + row * sizeof value, offsetof(pawl_realm, pinned));
            value.pinned = values[row * sizeof value + offsetof(pawl_realm, pinned)] != 0;
            value.closing = values[row * sizeof value + offsetof(pawl_realm, closing)] != 0;
            PAWL_TRY(realms_add(db->realms, entity, &value));
            realm_update(db->realms, realm_find(db->realms, entity), &value);
        }
    }
    return PAWL_OK;
}

static pawl_status load_places(world_source *from, pawl_db *db, block *in, byte_buffer *spares,
                               uint64_t **end) {
    const schema_place *layout = &in->table->archetype->place;
    const page *positions = &in->pages[layout->position_column];
    const page *links = layout->realm_column != NO_COLUMN ? &in->pages[layout->realm_column] : NULL;
    const uint8_t *position_values = NULL;
    const uint8_t *link_values = NULL;
    PAWL_TRY(load_view(from, positions, &spares[0], &position_values));
    PAWL_TRY(links != NULL ? load_view(from, links, &spares[1], &link_values) : PAWL_OK);
    for (uint32_t row = 0; row < BLOCK_ROWS; row++) {
        if (page_is_enabled(&in->identity, row)) {
            const pawl_entity realm =
                links != NULL ? realm_link_read(layout, link_values + (size_t)row * links->size)
                              : (pawl_entity){0};
            const place at =
                place_at(db, layout, realm, position_values + (size_t)row * positions->size);
            place_set(db, in, row, at);
            realm_at(db->realms, at.realm)->observers += layout->observes;
            place_entry(db, at, block_ids(in)[row], *end);
            *end += GRID_ENTRY_WORDS;
        }
    }
    return PAWL_OK;
}

static pawl_status load_grid(world_source *from, pawl_db *db, const table *rows,
                             byte_buffer *spares) {
    const size_t bytes = rows->live_count * GRID_ENTRY_WORDS * sizeof(uint64_t);
    uint64_t *entries = btree_block_allocate(db->os, bytes);
    uint64_t *end = entries;
    if (entries == NULL) {
        return FAIL_MEMORY();
    }
    pawl_status status = PAWL_OK;
    for (uint32_t number = 0; number < table_block_count(rows) && status == PAWL_OK; number++) {
        status = load_places(from, db, table_block(rows, number), spares, &end);
    }
    status = status != PAWL_OK ? status : btree_build(rows->grid, entries, rows->live_count);
    btree_block_release(db->os, entries, bytes);
    return status;
}

static pawl_status load_all(world_source *from, pawl_db *db, byte_buffer *spares) {
    const table *end = db->tables + db->schema.archetype_count;
    for (const table *rows = db->tables; rows < end; rows++) {
        const uint32_t column = rows->archetype->own_realm_column;
        for (uint32_t number = 0; column != NO_COLUMN && number < table_block_count(rows);
             number++) {
            PAWL_TRY(load_realms(from, db, &table_block(rows, number)->pages[column], spares));
        }
    }
    for (const table *rows = db->tables; rows < end; rows++) {
        PAWL_TRY(rows->grid != NULL ? load_grid(from, db, rows, spares) : PAWL_OK);
    }
    return PAWL_OK;
}

pawl_status load_space(world_source *from, pawl_db *db) {
    byte_buffer spares[2] = {0};
    const pawl_status status = load_all(from, db, spares);
    buffer_release(db->os, &spares[0]);
    buffer_release(db->os, &spares[1]);
    return status;
}
