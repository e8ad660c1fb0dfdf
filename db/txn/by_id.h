/* Finding and reading one entity's value, for the calls by name and for accessors. */
#ifndef PAWL_DB_TXN_BY_ID_H
#define PAWL_DB_TXN_BY_ID_H

#include "db/txn/rows.h"

/* The short way to a value. Returns its page if the entity is alive, has the component enabled, and
 * has nothing staged and no state versions. Otherwise it returns null, and the long way tells. */
static inline db_page *by_id_plain_page(pawl_txn *txn, pawl_entity entity,
                                        const schema_component *component, uint32_t *row) {
    const db_storage *storage = &txn->world->storage;
    const uint32_t slot = entity_map_find(&storage->entities, entity);
    if (UNLIKELY(slot == NO_SLOT) ||
        (txn->writes.count > 0 && write_set_find(&txn->writes, entity) != NULL)) {
        return NULL;
    }
    const db_table *table = &storage->tables[id_archetype(entity)];
    const uint32_t column = table->column_of[component->number];
    db_block *block = table_block(table, slot / BLOCK_ROWS);
    *row = slot % BLOCK_ROWS;
    return LIKELY(column != NO_COLUMN && version_newest(&block->identity, *row) == NULL &&
                  page_is_enabled(&block->pages[column], *row))
               ? &block->pages[column]
               : NULL;
}

/* Does what by_id_plain_page does for an attachable component, of an entity that is known to be
 * alive. */
static inline db_page *side_plain_page(pawl_txn *txn, const db_table *side, pawl_entity entity,
                                       uint32_t *row) {
    const uint32_t slot = entity_map_find(side->map, entity);
    if (UNLIKELY(slot == NO_SLOT) || write_set_find_side(&txn->writes, side, entity) != NULL) {
        return NULL;
    }
    db_block *block = table_block(side, slot / BLOCK_ROWS);
    *row = slot % BLOCK_ROWS;
    return LIKELY(version_newest(&block->identity, *row) == NULL &&
                  page_is_enabled(&block->pages[0], *row))
               ? &block->pages[0]
               : NULL;
}

/* Finds the row that holds a value, enabled or not, or fails as pawl_txn_peek does. */
pawl_status by_id_find(pawl_txn *txn, pawl_entity entity, const schema_component *component,
                       row_ref *ref, uint32_t *column);

/* Finds an enabled value, or fails as pawl_txn_read does. */
pawl_status by_id_find_enabled(pawl_txn *txn, pawl_entity entity, const schema_component *component,
                               row_ref *ref, uint32_t *column);

/* Copies a value as the transaction sees it, and notes the read. It takes the lock if need be. */
pawl_status by_id_copy(pawl_txn *txn, const row_ref *ref, uint32_t column, void *value);

#endif
