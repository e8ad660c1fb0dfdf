#include "db/storage/storage.h"
#include "db/storage/carriers.h"

static pawl_status open_indexes(db_storage *storage) {
    storage->indexes =
        memory_zeroed(storage->os, storage->schema->index_count * sizeof *storage->indexes);
    if (storage->indexes == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < storage->schema->component_count; i++) {
        const schema_component *component = &storage->schema->components[i];
        storage->has_cascade |= component->has_cascade;
        storage->has_unique |= component->has_unique;
        storage->has_commit_only |= component->storage == PAWL_COMMIT_ONLY;
        storage->has_unbounded |= component->unbounded_count > 0;
        for (uint32_t k = 0; k < component->index_count; k++) {
            PAWL_TRY(index_open(&storage->indexes[component->first_index + k], &storage->heap,
                                component, component->indexes[k]));
        }
    }
    return PAWL_OK;
}

pawl_status storage_open(db_storage *storage, const os_table *os, const db_schema *schema,
                         uint64_t page_budget_bytes, const _Atomic uint64_t *tsn,
                         const os_mutex *lock) {
    storage->os = os;
    storage->schema = schema;
    storage->has_grid = schema->axis_count > 0;
    storage->garbage = (garbage_queue){.os = os, .tsn = tsn, .lock = lock};
    storage->retired_images.limit = storage->heap_pager.retired.limit = SIZE_MAX;
    storage->heap.os = os;
    pager_open(&storage->pager, page_budget_bytes);
    PAWL_TRY(entity_map_open(&storage->entities, &storage->garbage));
    storage->tables = memory_zeroed(os, schema->archetype_count * sizeof *storage->tables);
    if (storage->tables == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < schema->archetype_count; i++) {
        PAWL_TRY(table_open(&storage->tables[i], &schema->archetypes[i], &storage->garbage,
                            &storage->marks, page_budget_bytes > 0));
        storage->tables[i].map = storage->tables[i].is_side ? NULL : &storage->entities;
        if (storage->tables[i].is_side) {
            PAWL_TRY(side_open(&storage->tables[i], schema));
        }
    }
    return open_indexes(storage);
}

void storage_close(db_storage *storage) {
    ASSERT(storage->garbage.first == NULL);
    for (uint32_t i = 0; storage->indexes != NULL && i < storage->schema->index_count; i++) {
        index_close(&storage->indexes[i]);
    }
    pager_close(&storage->pager);
    for (uint32_t i = 0; storage->tables != NULL && i < storage->schema->archetype_count; i++) {
        if (storage->tables[i].is_side) {
            side_close(&storage->tables[i], storage->schema);
        }
        table_close(&storage->tables[i]);
    }
    heap_release_retired(storage);
    heap_close(&storage->heap);
    buffer_release(storage->os, &storage->heap_pager.freed);
    entity_map_close(&storage->entities);
    memory_release(storage->os, storage->indexes);
    memory_release(storage->os, storage->tables);
}

static pawl_status note_sequence(db_storage *storage, const db_table *table, uint64_t last) {
    const uint32_t number = table->archetype->number;
    if ((atomic_load(&storage->new_sequences[number / 64]) & bit(number)) == 0) {
        atomic_fetch_or(&storage->new_sequences[number / 64], bit(number));
    }
    if (!atomic_load(&storage->sequences_changed)) {
        atomic_store(&storage->sequences_changed, true);
    }
    return last <= ID_MAX_SEQUENCE
               ? PAWL_OK
               : FAIL(PAWL_LIMIT, "archetype \"%s\" has used its 2^51 ids", table->archetype->name);
}

pawl_status storage_take_sequences(db_storage *storage, db_table *table, id_lane lane,
                                   uint64_t count, uint64_t *first) {
    *first = atomic_fetch_add(&table->last_sequence[lane], count) + 1;
    return note_sequence(storage, table, *first + count - 1);
}

pawl_status storage_raise_sequence(db_storage *storage, db_table *table, id_lane lane,
                                   uint64_t last) {
    uint64_t seen = atomic_load(&table->last_sequence[lane]);
    while (seen < last && !atomic_compare_exchange_weak(&table->last_sequence[lane], &seen, last)) {
    }
    return note_sequence(storage, table, last);
}

uint64_t storage_entity_count(const db_storage *storage) {
    ASSERT_LOCKED(storage->garbage.lock);
    uint64_t count = 0;
    for (uint32_t i = 0; i < storage->schema->archetype_count; i++) {
        count += storage->tables[i].is_side ? 0 : storage->tables[i].live_count;
    }
    return count;
}

void storage_measure(const db_storage *storage, pawl_db_stats *stats) {
    ASSERT_LOCKED(storage->garbage.lock);
    for (uint32_t i = 0; i < storage->schema->archetype_count; i++) {
        table_measure(&storage->tables[i], stats);
        stats->entity_bytes +=
            storage->tables[i].is_side ? side_bytes(&storage->tables[i], storage->schema) : 0;
    }
    for (uint32_t i = 0; i < storage->schema->index_count; i++) {
        mutex_lock(&storage->indexes[i].refreshing);
        stats->index_bytes += split_tree_bytes(&storage->indexes[i].tree);
        mutex_unlock(&storage->indexes[i].refreshing);
    }
    stats->entity_bytes += entity_map_bytes(&storage->entities) + storage->heap.directory_bytes;
    stats->page_bytes += storage->heap.blob_bytes;
}
