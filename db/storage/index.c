#include "db/storage/index.h"

#include "db/storage/storage.h"

#include <stdio.h>

pawl_status index_open(db_index *index, const db_heap *heap, const schema_component *component,
                       const schema_field *field) {
    index->component = component;
    index->field = field;
    index->words = key_words(field);
    mutex_init(&index->refreshing);
    index->heap = heap;
    size_t used = (size_t)snprintf(index->name, sizeof index->name, "%s", component->name);
    for (uint32_t i = 0; i < key_part_count(field); i++) {
        used += (size_t)snprintf(index->name + used, sizeof index->name - used, "%c%s",
                                 i == 0 ? '.' : ',', key_part(field, i)->name);
    }
    return split_tree_open(&index->tree, heap->os, index->words);
}

void index_close(db_index *index) {
    if (index->field != NULL) {
        split_tree_close(&index->tree);
        mutex_destroy(&index->refreshing);
    }
}

typedef struct rekeying {
    const db_storage *storage;
    const db_index *index;
} rekeying;

/* An id stays in the entity map for as long as it has an entry. */
HOT_PATH static void write_live_keys(void *user, uint64_t *entries, size_t count) {
    const db_storage *storage = ((const rekeying *)user)->storage;
    const db_index *index = ((const rekeying *)user)->index;
    for (uint64_t *entry = entries; count-- > 0; entry += index->words + 1) {
        const pawl_entity entity = {entry[index->words]};
        const db_table *table =
            &storage->tables[index->component->is_attachable ? index->component->table
                                                             : id_archetype(entity)];
        const uint32_t slot = entity_map_find(table->map, entity);
        const db_page *page = &table_block(table, slot / BLOCK_ROWS)
                                   ->pages[table->column_of[index->component->number]];
        key_of(index->heap, index->field, page_value(page, slot % BLOCK_ROWS), entry);
    }
}

OUT_OF_LINE pawl_status index_rebuild(db_storage *storage, uint32_t number) {
    db_index *index = &storage->indexes[number];
    rekeying work = {storage, index};
    pawl_status status = PAWL_OK;
    ASSERT(is_single(index->component) && storage->pager.budget_bytes == 0);
    mutex_lock(&index->refreshing);
    if (index_is_stale(index)) {
        status = btree_rekey(index->tree.present, write_live_keys, &work);
        if (status == PAWL_OK && index->tree.past != NULL) {
            status = btree_rekey(index->tree.past, write_live_keys, &work);
        }
        atomic_store_explicit(&index->is_stale, status != PAWL_OK, memory_order_release);
    }
    mutex_unlock(&index->refreshing);
    return status;
}
