#include "recovery/loader.h"

#include "db/commands.h"

#include <inttypes.h>

pawl_status loader_open(loader *loading, pawl_db *db) {
    loading->db = db;
    loading->enabled = memory_zeroed(db->os, db->schema.archetype_count * sizeof(byte_buffer));
    return loading->enabled != NULL ? PAWL_OK : FAIL_MEMORY();
}

void loader_close(loader *loading) {
    for (uint32_t i = 0; loading->enabled != NULL && i < loading->db->schema.archetype_count; i++) {
        buffer_release(loading->db->os, &loading->enabled[i]);
    }
    if (loading->enabled != NULL) {
        memory_release(loading->db->os, loading->enabled);
    }
}

static pawl_status zero_extend(const os_table *os, byte_buffer *buffer, uint64_t size) {
    if (size > buffer->size) {
        const size_t more = size - buffer->size;
        uint8_t *added = buffer_extend(os, buffer, more);
        if (added == NULL) {
            return PAWL_NO_MEMORY;
        }
        memset(added, 0, more);
    }
    return PAWL_OK;
}

static pawl_status write_buffer(const os_table *os, byte_buffer *buffer, uint64_t offset,
                                const uint8_t *bytes, size_t size) {
    PAWL_TRY(zero_extend(os, buffer, offset + size));
    memcpy(buffer->data + offset, bytes, size);
    return PAWL_OK;
}

static uint64_t last_sequence(const pawl_db *db, const schema_archetype *archetype, uint32_t lane) {
    return min_u64(db->registers.values[REGISTER_SEQUENCES + archetype->number * LANE_COUNT + lane],
                   ID_MAX_SEQUENCE);
}

/* A spawn takes the lowest free slot and a new id, so rows cannot lie far past the number of ids.
 */
static pawl_status check_extent(const pawl_db *db, const schema_archetype *archetype, uint64_t end,
                                uint64_t row_bytes) {
    const uint64_t ids = last_sequence(db, archetype, LANE_TRANSACTIONS) +
                         last_sequence(db, archetype, LANE_COMMANDS);
    const uint64_t blocks = min_u64(2 * (ids / BLOCK_ROWS + 1), MAX_TABLE_BLOCKS);
    return end <= blocks * BLOCK_ROWS * row_bytes
               ? PAWL_OK
               : FAIL(PAWL_CORRUPT, "a record lies past the end of archetype \"%s\"",
                      archetype->name);
}

static pawl_status write_column(const pawl_db *db, table *rows, uint32_t column, uint64_t offset,
                                const uint8_t *bytes, size_t size) {
    const uint64_t page_bytes =
        (uint64_t)BLOCK_ROWS *
        (column == COLUMN_IDS ? sizeof(pawl_entity) : rows->archetype->columns[column].size);
    PAWL_TRY(check_extent(db, rows->archetype, offset + size, page_bytes / BLOCK_ROWS));
    while (size > 0) {
        const uint32_t number = (uint32_t)(offset / page_bytes);
        while (number >= table_block_count(rows)) {
            PAWL_TRY(table_add_block(rows));
        }
        block *in = table_block(rows, number);
        const size_t part = min_u64(size, page_bytes - offset % page_bytes);
        const page *written = column == COLUMN_IDS ? &in->identity : &in->pages[column];
        value_copy(written->data + offset % page_bytes, bytes, part);
        offset += part;
        bytes += part;
        size -= part;
    }
    return PAWL_OK;
}

pawl_status loader_write_registers(void *user, uint32_t stream, uint64_t offset,
                                   const uint8_t *bytes, size_t size) {
    const loader *loading = user;
    if (stream == STREAM_REGISTERS && offset + size <= REGISTER_BYTES) {
        memcpy((uint8_t *)loading->db->registers.values + offset, bytes, size);
    }
    return PAWL_OK;
}

pawl_status loader_write(void *user, uint32_t stream, uint64_t offset, const uint8_t *bytes,
                         size_t size) {
    loader *loading = user;
    pawl_db *db = loading->db;
    const uint32_t number = stream >> 8;
    const uint32_t column = stream & 0xff;
    if (size == 0) {
        return PAWL_OK;
    }
    if (number < db->schema.archetype_count) {
        const schema_archetype *archetype = &db->schema.archetypes[number];
        if (column == COLUMN_IDS ||
            (column < archetype->column_count && is_stored(archetype->columns[column].component))) {
            return write_column(db, &db->tables[number], column, offset, bytes, size);
        }
        if (column == COLUMN_ENABLED) {
            PAWL_TRY(check_extent(db, archetype, offset + size, enabled_bytes(archetype)));
            return write_buffer(db->os, &loading->enabled[number], offset, bytes, size);
        }
    } else if (stream == STREAM_COMMANDS) {
        /* What lies past the register's count was applied long ago. */
        const uint64_t end = min_u64(offset + size, db->registers.values[REGISTER_COMMAND_BYTES]);
        return offset < end ? write_buffer(db->os, &db->commands, offset, bytes, end - offset)
                            : PAWL_OK;
    } else if (stream == STREAM_REGISTERS && offset + size <= REGISTER_BYTES) {
        return PAWL_OK;
    }
    return FAIL(PAWL_CORRUPT, "stream %#x does not fit the schema", stream);
}

static pawl_status revive_row(pawl_db *db, block *in, uint32_t row, const uint8_t *enabled) {
    table *rows = in->table;
    const schema_archetype *archetype = rows->archetype;
    const pawl_entity entity = block_ids(in)[row];
    if (id_archetype(entity) != archetype->number || id_sequence(entity) == 0 ||
        id_sequence(entity) > atomic_load(&rows->last_sequence[id_lane_of(entity)]) ||
        entity_map_find(&db->entities, entity) != NO_SLOT) {
        return FAIL(PAWL_CORRUPT, "archetype \"%s\" holds the impossible id %" PRIu64,
                    archetype->name, entity.id);
    }
    PAWL_TRY(entity_map_insert(&db->entities, entity, in->number * BLOCK_ROWS + row));
    block_take_slot(in, row);
    page_set_enabled(&in->identity, row / CLUSTER_ROWS, bit(row), true);
    for (uint32_t column = 0; column < archetype->column_count; column++) {
        page_set_enabled(&in->pages[column], row / CLUSTER_ROWS, bit(row),
                         (enabled[column / 8] >> column % 8 & 1) != 0);
    }
    rows->live_count++;
    return PAWL_OK;
}

static pawl_status revive_table(pawl_db *db, table *rows, byte_buffer *enabled) {
    const size_t stride = enabled_bytes(rows->archetype);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++) {
        atomic_store(&rows->last_sequence[lane], last_sequence(db, rows->archetype, lane));
    }

    PAWL_TRY(zero_extend(db->os, enabled, stride * table_block_count(rows) * BLOCK_ROWS));
    for (uint32_t number = 0; number < table_block_count(rows); number++) {
        block *in = table_block(rows, number);
        for (uint32_t row = 0; row < BLOCK_ROWS; row++) {
            if (block_ids(in)[row].id != 0) {
                PAWL_TRY(revive_row(db, in, row,
                                    enabled->data + stride * ((size_t)number * BLOCK_ROWS + row)));
            }
        }
        garbage_collect(&db->garbage, NO_SNAPSHOT);
    }
    return PAWL_OK;
}

static uint64_t *gather_entries(const db_index *index, const table *rows, uint64_t *at) {
    const uint32_t column = rows->column_of[index->component->number];
    for (uint32_t number = 0; column != NO_COLUMN && number < table_block_count(rows); number++) {
        const block *in = table_block(rows, number);
        for (uint32_t row = 0; row < BLOCK_ROWS; row++) {
            if (page_is_enabled(&in->pages[column], row)) {
                index_entry(index, page_value(&in->pages[column], row), block_ids(in)[row], at);
                at += index->words + 1;
            }
        }
    }
    return at;
}

static pawl_status build_index(const pawl_db *db, const db_index *index) {
    size_t most = 0;
    for (uint32_t i = 0; i < db->schema.archetype_count; i++) {
        const table *rows = &db->tables[i];
        most += rows->column_of[index->component->number] != NO_COLUMN ? rows->live_count : 0;
    }
    uint64_t *entries = memory_allocate(db->os, most * (index->words + 1) * sizeof *entries);
    if (entries == NULL) {
        return FAIL_MEMORY();
    }
    uint64_t *end = entries;
    for (uint32_t i = 0; i < db->schema.archetype_count; i++) {
        end = gather_entries(index, &db->tables[i], end);
    }
    const pawl_status status =
        btree_build(index->tree, entries, (size_t)(end - entries) / (index->words + 1));
    memory_release(db->os, entries);
    return status;
}

pawl_status loader_finish(loader *loading) {
    pawl_db *db = loading->db;
    const uint64_t *registers = db->registers.values;
    if (registers[REGISTER_TICKS_FENCED] > registers[REGISTER_TICKS_BEGUN] ||
        registers[REGISTER_TICKS_BEGUN] >= bit(62) || registers[REGISTER_GAME_TIME] > INT64_MAX ||
        registers[REGISTER_COMMAND_BYTES] > db->commands.size + sizeof(pawl_entity)) {
        return FAIL(PAWL_CORRUPT, "the registers are impossible");
    }
    for (uint32_t i = 0; i < db->schema.archetype_count; i++) {
        PAWL_TRY(revive_table(db, &db->tables[i], &loading->enabled[i]));
        buffer_release(db->os, &loading->enabled[i]);
    }
    for (uint32_t i = 0; i < db->schema.index_count; i++) {
        PAWL_TRY(build_index(db, &db->indexes[i]));
    }
    db->ticks = db->recovery.ticks_begun = registers[REGISTER_TICKS_BEGUN];
    db->logged_ticks = db->recovery.ticks_fenced = registers[REGISTER_TICKS_FENCED];
    /* The store drops the zeroes that end the last id. */
    PAWL_TRY(zero_extend(db->os, &db->commands, registers[REGISTER_COMMAND_BYTES]));
    db->commands.size = db->logged_command_bytes = registers[REGISTER_COMMAND_BYTES];
    return commands_check(db, &db->recovery.commands_applied);
}
