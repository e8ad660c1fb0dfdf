/* Which rows a snapshot sees, and where. Nothing here takes a lock. */
#ifndef PAWL_DB_MVCC_VISIBILITY_H
#define PAWL_DB_MVCC_VISIBILITY_H

#include "db/mvcc/row_ref.h"
#include "db/mvcc/versions.h"
#include "db/storage/images.h"

/* Completes a reference whose entity, block and row are set. False if the row is not alive. */
static inline bool row_resolve(row_ref *ref, uint64_t snapshot) {
    const row_version *state = version_visible(&ref->block->identity, ref->row, snapshot);
    ref->state = state != NULL ? version_state(state) : NULL;
    return state != NULL ? ref->state->live : page_is_enabled(&ref->block->identity, ref->row);
}

/* The rows of a cluster that are alive in a snapshot. */
uint64_t cluster_alive_rows(const db_block *block, uint32_t cluster, uint64_t snapshot);

/* For a reference that did not resolve: if a move after the snapshot brought the row to its
 * slot, resolves the reference in the slot that it came from. Returns whether the row is alive
 * there. */
bool row_resolve_before_move(row_ref *ref, uint64_t snapshot);

/* Changes `block` and `row` to the row's new slot, if it has moved. One step is enough, because
 * a row does not move again while a snapshot sees its first slot. */
static inline void row_follow_move(db_block **block, uint32_t *row) {
    const row_version *last = version_newest(&(*block)->identity, *row);
    if (UNLIKELY(last != NULL) && version_state(last)->moved && !version_state(last)->live) {
        *block = table_block((*block)->table, version_state(last)->other_slot / BLOCK_ROWS);
        *row = version_state(last)->other_slot % BLOCK_ROWS;
    }
}

/* Whether the entity is alive in a snapshot, whatever a transaction has staged. */
static inline bool row_locate_committed(const db_storage *storage, pawl_entity entity,
                                        uint64_t snapshot, row_ref *ref) {
    const uint32_t slot = entity_map_find(&storage->entities, entity);
    if (slot == NO_SLOT) {
        return false;
    }
    db_table *table = &storage->tables[id_archetype(entity)];
    *ref = (row_ref){entity, table, table_block(table, slot / BLOCK_ROWS),
                     NULL,   NULL,  slot % BLOCK_ROWS};
    return LIKELY(row_resolve(ref, snapshot)) || row_resolve_before_move(ref, snapshot);
}

/* Does the same for its row in a side table. */
static inline bool side_locate_committed(db_table *side, pawl_entity entity, uint64_t snapshot,
                                         row_ref *ref) {
    const uint32_t slot = entity_map_find(side->map, entity);
    if (slot == NO_SLOT) {
        return false;
    }
    *ref = (row_ref){entity, side, table_block(side, slot / BLOCK_ROWS),
                     NULL,   NULL, slot % BLOCK_ROWS};
    return LIKELY(row_resolve(ref, snapshot)) || row_resolve_before_move(ref, snapshot);
}

/* Whether a column is enabled in the snapshot, whatever the transaction has staged. */
static inline bool row_was_enabled(const row_ref *ref, uint32_t column) {
    if (ref->state != NULL) {
        return (ref->state->enabled & bit(column)) != 0;
    }
    return ref->block != NULL && page_is_enabled(&ref->block->pages[column], ref->row);
}

/* A row's value in a Versioned page, as of a snapshot. If the page is paged, the caller
 * holds it. */
static inline const uint8_t *value_at(const db_page *page, uint32_t row, uint64_t snapshot) {
    const row_version *version = version_visible(page, row, snapshot);
    const page_image *image = page_version_at(page, snapshot);
    /* A newer page version may have been folded in between, but only after the row's
     * version was. */
    if (version != NULL && (image != NULL ? version->tsn >= image->tsn
                                          : version_visible(page, row, snapshot) != NULL)) {
        return (const uint8_t *)version->data;
    }
    return image != NULL ? image->bytes + (size_t)row * page->size : page_value(page, row);
}

#endif
