#include "recovery/load/loader.h"

#include "db/commit/invariants.h"
#include "db/storage/carriers.h"
#include "db/storage/transitions.h"
#include "db/tick/commands.h"

#include "recovery/load/page_reads.h"
#include <inttypes.h>

enum { MAX_READ_BYTES = 1 << 20 };

typedef struct loader {
    world_source *source;
    progress *meter;
    db_world *world;
    byte_buffer spare;
    byte_buffer reads; /* that are planned, as page_read */
} loader;

static db_page *page_of(const db_table *table, uint32_t number, uint32_t column) {
    db_block *block = table_block(table, number);
    return column == COLUMN_IDS ? &block->identity : &block->pages[column];
}

/* Plans the reads of a column's pages. Pages that are adjacent in memory are filled by one read. */
static pawl_status plan_column(loader *loading, const db_table *table, uint32_t column) {
    const size_t row_bytes = stream_row_bytes(table->archetype, column);
    const size_t bytes = BLOCK_ROWS * row_bytes;
    for (uint32_t first = 0, count = 1; bytes > 0 && first < table_block_count(table);
         first += count) {
        uint8_t *data = page_value(page_of(table, first, column), 0);
        for (count = 1;
             first + count < table_block_count(table) && count * bytes < MAX_READ_BYTES &&
             page_value(page_of(table, first + count, column), 0) == data + count * bytes;
             count++) {
        }
        const page_read read = {stream_of(table->archetype, column), first * bytes, data,
                                count * row_bytes * table_block(table, first)->capacity,
                                column != COLUMN_IDS ? count * bytes : 0};
        PAWL_TRY(buffer_append(loading->world->os, &loading->reads, &read, sizeof read));
    }
    return PAWL_OK;
}

/* Reads those pages of a paged column that the log's tail changes, because a writer later
 * fetches pages from the store alone. A read-only database fetches from the image, and needs
 * none now. */
static pawl_status read_patched_pages(const loader *loading, const db_table *table,
                                      uint32_t column) {
    db_pager *pager = &loading->world->storage.pager;
    for (uint32_t number = 0; number < table_block_count(table); number++) {
        db_page *loaded = page_of(table, number, column);
        if (!loading->world->read_only &&
            image_is_patched(&loading->source->image, stream_of(table->archetype, column),
                             (uint64_t)number * page_bytes(loaded), page_bytes(loaded))) {
            PAWL_TRY(pager_adopt(pager, loaded));
            PAWL_TRY(source_read_blocks(loading->source, table->archetype, column, number, 1,
                                        page_value(loaded, 0)));
        }
        PAWL_TRY(progress_add(loading->meter, page_bytes(loaded)));
    }
    return PAWL_OK;
}

pawl_status load_view(world_source *source, const db_page *page, byte_buffer *spare,
                      const uint8_t **values) {
    if (!page->is_paged || atomic_load(&page->is_resident)) {
        *values = page_value(page, 0);
        return PAWL_OK;
    }
    PAWL_TRY(MEMORY_RESERVE(source->image.os, spare->data, spare->capacity, page_bytes(page)));
    *values = spare->data;
    return source_read_blocks(source, page->block->table->archetype, page->column,
                              page->block->number, 1, spare->data);
}

/* The ids of a side table are checked against their hosts later. */
static bool id_is_possible(const db_table *table, pawl_entity entity) {
    if (table->is_side) {
        return id_sequence(entity) != 0 && id_sequence(entity) <= ID_MAX_SEQUENCE;
    }
    return id_archetype(entity) == table->archetype->number && id_sequence(entity) != 0 &&
           id_sequence(entity) <= atomic_load_explicit(&table->last_sequence[id_lane_of(entity)],
                                                       memory_order_relaxed);
}

static pawl_status map_row(entity_map *entities, db_block *block, uint32_t row) {
    const schema_archetype *archetype = block->table->archetype;
    const pawl_entity entity = block_ids(block)[row];
    if (!id_is_possible(block->table, entity)) {
        return FAIL(PAWL_CORRUPT, "archetype \"%s\" holds the impossible id %" PRIu64,
                    archetype->name, entity.id);
    }
    if (entity_map_find(entities, entity) != NO_SLOT) {
        return FAIL(PAWL_CORRUPT, "archetype \"%s\" holds the id %" PRIu64 " twice",
                    archetype->name, entity.id);
    }
    return entity_map_insert(entities, entity, block->number * BLOCK_ROWS + row);
}

/* Returns whether a cluster is full, and its ids are consecutive and possible. */
static bool is_one_run(const db_table *table, const pawl_entity *ids) {
    uint64_t differing = 0;
    for (uint64_t i = 0; i < CLUSTER_ROWS; i++) {
        differing |= ids[i].id ^ (ids[0].id + (i << ID_SEQUENCE_SHIFT));
    }
    return differing == 0 && id_is_possible(table, ids[0]) &&
           id_is_possible(table, ids[CLUSTER_ROWS - 1]);
}

static pawl_status map_cluster(entity_map *entities, db_block *block, uint32_t cluster,
                               uint64_t *alive) {
    const pawl_entity *ids = block_ids(block);
    const uint32_t first = cluster * CLUSTER_ROWS;
    const uint32_t end = (uint32_t)min_u64(first + CLUSTER_ROWS, block->capacity);
    const bool is_run = end == first + CLUSTER_ROWS && is_one_run(block->table, ids + first);
    *alive = is_run ? UINT64_MAX : 0;
    for (uint32_t row = first; row < end;) {
        const uint32_t mapped =
            is_run
                ? entity_map_extend(entities, ids[row], block->number * BLOCK_ROWS + row, end - row)
                : 0;
        if (mapped == 0 && ids[row].id != 0) {
            PAWL_TRY(map_row(entities, block, row));
            *alive |= bit(row);
        }
        row += mapped > 0 ? mapped : 1;
    }
    block_take_slots(block, cluster, *alive);
    return PAWL_OK;
}

static bool all_enabled(const schema_archetype *archetype, const uint8_t *enabled,
                        uint32_t cluster) {
    const size_t size = enabled_bytes(archetype);
    const uint8_t *first = enabled + size * cluster * CLUSTER_ROWS;
    return enabled_at(archetype, first, 0) == low_bits(archetype->column_count) &&
           memcmp(first, first + size, size * (CLUSTER_ROWS - 1)) == 0;
}

HOT_PATH static pawl_status load_cluster(entity_map *entities, db_block *block, uint32_t cluster,
                                         const uint8_t *enabled) {
    const schema_archetype *archetype = block->table->archetype;
    const uint64_t all_columns = low_bits(archetype->column_count);
    uint64_t disabled_rows[PAWL_MAX_ARCHETYPE_COMPONENTS];
    memset(disabled_rows, 0, archetype->column_count * sizeof *disabled_rows);
    uint64_t alive = 0;
    PAWL_TRY(map_cluster(entities, block, cluster, &alive));
    for (uint64_t rows = all_enabled(archetype, enabled, cluster) ? 0 : alive; rows != 0;) {
        const uint32_t row = cluster * CLUSTER_ROWS + take_bit(&rows);
        for (uint64_t columns = all_columns & ~enabled_at(archetype, enabled, row); columns != 0;) {
            disabled_rows[take_bit(&columns)] |= bit(row);
        }
    }
    page_set_enabled(&block->identity, cluster, alive, true);
    for (uint32_t column = 0; column < archetype->column_count; column++) {
        page_set_enabled(&block->pages[column], cluster, alive & ~disabled_rows[column], true);
    }
    block->table->live_count += count_bits(alive);
    return PAWL_OK;
}

/* A table of one block gets room up to its last living row. */
static pawl_status add_blocks(world_source *source, db_table *table) {
    const uint32_t count = source->block_counts[table->archetype->number];
    uint32_t rows = BLOCK_ROWS;
    if (count == 1) {
        pawl_entity ids[BLOCK_ROWS];
        PAWL_TRY(source_read_blocks(source, table->archetype, COLUMN_IDS, 0, 1, ids));
        while (rows > 1 && ids[rows - 1].id == 0) {
            rows--;
        }
    }
    while (table_block_count(table) < count) {
        PAWL_TRY(table_add_block(table, rows));
    }
    return PAWL_OK;
}

static pawl_status open_table(loader *loading, db_table *table) {
    for (id_lane lane = 0; lane < LANE_COUNT; lane++) {
        atomic_store(
            &table->last_sequence[lane],
            min_u64(loading->source->registers[sequence_register(table->archetype->number, lane)],
                    ID_MAX_SEQUENCE));
    }
    PAWL_TRY(add_blocks(loading->source, table));
    return plan_column(loading, table, COLUMN_IDS);
}

static pawl_status plan_values(loader *loading, const db_table *table) {
    for (uint32_t column = 0; column < table->archetype->column_count; column++) {
        const bool is_paged =
            table->is_paged && is_stored(table->archetype->columns[column].component);
        PAWL_TRY(is_paged ? read_patched_pages(loading, table, column)
                          : plan_column(loading, table, column));
    }
    return PAWL_OK;
}

/* Builds the entity map and the enabled bits, which need the ids and none of the values. */
static pawl_status map_rows(void *user) {
    const loader *loading = user;
    db_storage *storage = &loading->world->storage;
    for (const db_table *table = storage->tables;
         table < storage->tables + storage->schema->archetype_count; table++) {
        for (uint32_t number = 0; number < table_block_count(table); number++) {
            db_block *block = table_block(table, number);
            uint8_t enabled[BLOCK_ROWS * sizeof(uint64_t)];
            PAWL_TRY(source_read_blocks(loading->source, table->archetype, COLUMN_ENABLED, number,
                                        1, enabled));
            for (uint32_t cluster = 0; cluster * CLUSTER_ROWS < block->capacity; cluster++) {
                PAWL_TRY(load_cluster(table->map, block, cluster, enabled));
            }
            garbage_collect(&storage->garbage, NO_SNAPSHOT);
        }
    }
    return PAWL_OK;
}

static pawl_status mark_carriers(db_storage *storage, db_table *side, const db_block *block) {
    const schema_component *component = side->archetype->attached;
    for (uint32_t row = 0; row < block->capacity; row++) {
        const pawl_entity entity = block_ids(block)[row];
        const schema_archetype *host = schema_archetype_of(storage->schema, entity);
        if (entity.id == 0) {
            continue;
        }
        if (host == NULL || !archetype_may_have(storage->schema, host, component) ||
            entity_map_find(&storage->entities, entity) == NO_SLOT) {
            return FAIL(PAWL_CORRUPT,
                        "component \"%s\" is attached to %" PRIu64 ", which cannot carry it",
                        component->name, entity.id);
        }
        PAWL_TRY(carriers_add(storage, side, entity));
        carriers_settle(storage, side, entity, true, page_is_enabled(&block->pages[0], row));
    }
    return PAWL_OK;
}

/* Checks and connects what a side table or a singleton's holds, once all rows are mapped. */
static pawl_status settle_table(db_storage *storage, db_table *table) {
    for (uint32_t number = 0; table->is_side && number < table_block_count(table); number++) {
        PAWL_TRY(mark_carriers(storage, table, table_block(table, number)));
    }
    return !table->archetype->is_singleton ||
                   (table->live_count == 1 && page_is_enabled(&table_block(table, 0)->pages[0], 0))
               ? PAWL_OK
               : FAIL(PAWL_CORRUPT, "singleton \"%s\" is not there exactly once",
                      table->archetype->name);
}

static pawl_status load_tables(loader *loading) {
    db_world *world = loading->world;
    image *contents = &loading->source->image;
    for (uint32_t i = 0; i < world->schema.archetype_count; i++) {
        PAWL_TRY(open_table(loading, &world->storage.tables[i]));
    }
    PAWL_TRY(page_reads_run(contents, &loading->reads, loading->meter, NULL, NULL));
    loading->reads.size = 0;
    for (uint32_t i = 0; i < world->schema.archetype_count; i++) {
        PAWL_TRY(plan_values(loading, &world->storage.tables[i]));
    }
    return page_reads_run(contents, &loading->reads, loading->meter, map_rows, loading);
}

HOT_PATH static pawl_status gather_entries(loader *loading, const db_index *index,
                                           const db_table *table, uint64_t **end) {
    const uint32_t column = table->column_of[index->component->number];
    for (uint32_t number = 0; column != NO_COLUMN && number < table_block_count(table); number++) {
        const db_page *page = page_of(table, number, column);
        const uint8_t *values = NULL;
        PAWL_TRY(load_view(loading->source, page, &loading->spare, &values));
        for (uint32_t row = 0; row < BLOCK_ROWS; row++) {
            if (page_is_enabled(page, row)) {
                index_entry(index, values + (size_t)row * page->size, block_ids(page->block)[row],
                            *end);
                *end += index->words + 1;
            }
        }
    }
    return PAWL_OK;
}

static pawl_status build_index(loader *loading, const db_index *index) {
    const db_storage *storage = &loading->world->storage;
    size_t most = 0;
    for (uint32_t i = 0; i < storage->schema->archetype_count; i++) {
        const db_table *table = &storage->tables[i];
        most += table->column_of[index->component->number] != NO_COLUMN ? table->live_count : 0;
    }
    const size_t bytes = most * (index->words + 1) * sizeof(uint64_t);
    uint64_t *entries = memory_allocate_large(storage->os, bytes);
    if (entries == NULL) {
        return FAIL_MEMORY();
    }
    uint64_t *end = entries;
    pawl_status status = PAWL_OK;
    for (uint32_t i = 0; i < storage->schema->archetype_count && status == PAWL_OK; i++) {
        status = gather_entries(loading, index, &storage->tables[i], &end);
    }
    if (status == PAWL_OK) {
        status =
            btree_build(index->tree.present, entries, (size_t)(end - entries) / (index->words + 1));
    }
    memory_release_large(storage->os, entries, bytes);
    return status;
}

/* Builds the tables, the indexes and the grids. The caller holds the commit lock. */
static pawl_status load_storage(loader *loading) {
    db_world *world = loading->world;
    ASSERT_LOCKED(&world->lock);
    PAWL_TRY(progress_begin(loading->meter, "loading", loading->source->page_bytes));
    PAWL_TRY(load_tables(loading));
    for (uint32_t i = 0; i < world->schema.archetype_count; i++) {
        PAWL_TRY(settle_table(&world->storage, &world->storage.tables[i]));
    }
    PAWL_TRY(load_heap(loading->source, world));
    for (uint32_t i = 0; i < world->schema.index_count; i++) {
        PAWL_TRY(build_index(loading, &world->storage.indexes[i]));
    }
    return load_space(loading->source, world);
}

static pawl_status load_agenda(world_source *source, db_world *world, db_agenda *agenda) {
    PAWL_TRY(source_read_agenda(source, agenda));
    for (size_t i = 0; i < agenda->queue_count; i++) {
        const schema_component *component = NULL;
        if (!agenda->queues[i]->is_set_aside && queue_has_transitions(agenda->queues[i])) {
            PAWL_TRY(transitions_check(&world->schema, agenda->queues[i], &component));
        }
    }
    transitions_connect(&world->storage, agenda);
    return PAWL_OK;
}

/* Fills an empty database. The caller holds the commit lock. */
static pawl_status load_parts(loader *loading, pawl_db *db) {
    world_source *source = loading->source;
    db_world *world = loading->world;
    db_sealer *sealer = &db->committer.sealer;
    ASSERT_LOCKED(&world->lock);
    memcpy(sealer->registers.values, source->registers, REGISTER_BYTES);
    atomic_store(&world->mvcc.tsn, source->image.reader.cursor.sequence);
    const bool is_cut = registers_hold_cut_tick(source->registers);
    db->ticker.ticks = source->registers[is_cut ? REGISTER_TICKS_FENCED : REGISTER_TICKS_BEGUN];
    sealer->phase = is_cut ? CUT_TICK : BETWEEN_TICKS;
    sealer->logged_ticks = source->registers[REGISTER_TICKS_FENCED];
    PAWL_TRY(load_storage(loading));
    PAWL_TRY(load_agenda(source, world, &sealer->agenda));
    PAWL_TRY(source_read_commands(source, &sealer->commands));
    sealer->logged_command_bytes = sealer->commands.size;
    PAWL_TRY(commands_check(world, &sealer->commands, &db->recovery.commands_applied));
    db->recovery.entities = storage_entity_count(&world->storage);
    return progress_end(loading->meter);
}

void load_describe_log(const image *found, pawl_recovery *recovery) {
    recovery->replayed_bytes = found->reader.cursor.position - found->head.replay_from.position;
    recovery->clean =
        found->head.closed && recovery->replayed_bytes == 0 && found->log_damage.status == PAWL_OK;
    /* After a clean close, any bytes past the log's end are a tail that an earlier open dropped. */
    recovery->discarded_bytes = recovery->clean ? 0 : found->discarded_bytes;
}

static void report(const image *found, pawl_db *db) {
    pawl_recovery *recovery = &db->recovery;
    recovery->tsn.number = found->reader.cursor.sequence;
    recovery->ticks_begun = db->committer.sealer.registers.values[REGISTER_TICKS_BEGUN];
    recovery->ticks_fenced = db->committer.sealer.logged_ticks;

    load_describe_log(found, recovery);
    recovery->format = found->head.version;
    recovery->schema_version = db->world.schema.version;
}

pawl_status load_world(world_source *source, const pawl_options *options, progress *meter,
                       pawl_db **db) {
    const os_table *os = source->image.os;
    db_schema own;
    pawl_status status =
        schema_decode(os, source->schema_bytes.data, source->schema_bytes.size, &own);
    if (status == PAWL_OK) {
        status = db_create(os, &own, options, db);
    }
    schema_release(os, &own);
    PAWL_TRY(status);
    loader loading = {source, meter, &(*db)->world, {0}, {0}};
    /* No other thread can reach the world yet, but its structures change only under the lock. */
    mutex_lock(&(*db)->world.lock);
    status = load_parts(&loading, *db);
    if (HAS_ASSERTIONS && status == PAWL_OK) {
        invariants_check(&(*db)->committer, true);
    }
    mutex_unlock(&(*db)->world.lock);
    buffer_release(os, &loading.spare);
    buffer_release(os, &loading.reads);
    PAWL_TRY(image_blame(&source->image, status));
    report(&source->image, *db);
    return PAWL_OK;
}
