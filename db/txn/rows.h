/* One row as a transaction sees it: the snapshot, under what it has staged. */
#ifndef PAWL_DB_TXN_ROWS_H
#define PAWL_DB_TXN_ROWS_H

#include "db/txn/txn.h"

/* Completes a reference whose entity, block and row are set. False if the row is not alive. */
static inline bool row_resolve(row_ref *ref, uint64_t snapshot) {
    const row_version *state = version_visible(&ref->block->identity, ref->row, snapshot);
    ref->state = state != NULL ? version_state(state) : NULL;
    return state != NULL ? ref->state->live : page_is_enabled(&ref->block->identity, ref->row);
}

/* The rows of a cluster that are alive in a snapshot. */
uint64_t cluster_alive_rows(const db_block *block, uint32_t cluster, uint64_t snapshot);

/* For a reference that did not resolve: whether it does where the row was before a later move. */
bool row_resolve_before_move(row_ref *ref, uint64_t snapshot);

/* Moves on to where the row is now. A row has no second move while a snapshot sees its first slot.
 */
static inline void row_follow_move(db_block **in, uint32_t *row) {
    const row_version *last = version_newest(&(*in)->identity, *row);
    if (UNLIKELY(last != NULL) && version_state(last)->moved && !version_state(last)->live) {
        *in = table_block((*in)->table, version_state(last)->other_slot / BLOCK_ROWS);
        *row = version_state(last)->other_slot % BLOCK_ROWS;
    }
}

/* Whether the entity is alive in a snapshot, whatever a transaction has staged. */
static inline bool row_locate_committed(const pawl_db *db, pawl_entity entity, uint64_t snapshot,
                                        row_ref *ref) {
    const uint32_t slot = entity_map_find(&db->entities, entity);
    if (slot == NO_SLOT) {
        return false;
    }
    db_table *table = &db->tables[id_archetype(entity)];
    *ref = (row_ref){entity, table, table_block(table, slot / BLOCK_ROWS),
                     NULL,   NULL,  slot % BLOCK_ROWS};
    return LIKELY(row_resolve(ref, snapshot)) || row_resolve_before_move(ref, snapshot);
}

static inline bool row_locate_staged(const pawl_txn *txn, staged_row *staged, row_ref *ref) {
    *ref = (row_ref){staged->entity, staged->table, NULL, staged, NULL, staged->row};
    if (staged->destroyed || staged->spawned) {
        return !staged->destroyed;
    }
    ref->block = staged->block;
    return row_resolve(ref, txn->snapshot);
}

static inline bool row_locate(pawl_txn *txn, pawl_entity entity, row_ref *ref) {
    staged_row *staged = write_set_find(&txn->writes, entity);
    if (staged != NULL) {
        return row_locate_staged(txn, staged, ref);
    }
    if (txn->last_found.entity.id == entity.id && entity.id != 0) {
        *ref = txn->last_found;
        return true;
    }
    const bool is_alive = row_locate_committed(txn->db, entity, txn->snapshot, ref);
    if (is_alive) {
        txn->last_found = *ref;
    }
    return is_alive;
}

/* For a row of a block that may be dead. */
static inline bool row_locate_in(pawl_txn *txn, db_block *block, uint32_t row, row_ref *ref) {
    *ref = (row_ref){.table = block->table, .block = block, .row = row};
    if (!row_resolve(ref, txn->snapshot)) {
        return false;
    }
    ref->entity = block_ids(block)[row];
    ref->staged = write_set_find(&txn->writes, ref->entity);
    return ref->staged == NULL || !ref->staged->destroyed;
}

static inline bool row_was_enabled(const row_ref *ref, uint32_t column) {
    if (ref->state != NULL) {
        return (ref->state->enabled & bit(column)) != 0;
    }
    return ref->block != NULL && page_is_enabled(&ref->block->pages[column], ref->row);
}

static inline bool row_is_enabled(const row_ref *ref, uint32_t column) {
    const staged_row *staged = ref->staged;
    if (staged != NULL && ((staged->enabled | staged->disabled) & bit(column)) != 0) {
        return (staged->enabled & bit(column)) != 0;
    }
    return row_was_enabled(ref, column);
}

const uint8_t *paged_value(const pawl_txn *txn, const db_page *page, uint32_t row);

/* Without what the transaction staged. The caller has the right to in-place data. Like the results
 * of all that call this, it is valid until the transaction holds another page. */
static inline const uint8_t *committed_value(const pawl_txn *txn, db_block *block, uint32_t column,
                                             uint32_t row) {
    const db_page *page = &block->pages[column];
    if (page->is_single) {
        row_follow_move(&block, &row);
        page = &block->pages[column];
    } else {
        const row_version *visible = version_visible(page, row, txn->snapshot);
        if (visible != NULL) {
            return (const uint8_t *)visible->data;
        }
    }
    return UNLIKELY(page->is_paged) ? paged_value(txn, page, row) : page_value(page, row);
}

static inline const uint8_t *row_staged_value(const row_ref *ref, uint32_t column) {
    return ref->staged != NULL ? staged_value(ref->staged, column) : NULL;
}

static inline const uint8_t *row_value(const pawl_txn *txn, const row_ref *ref, uint32_t column) {
    const uint8_t *staged = row_staged_value(ref, column);
    return staged != NULL || ref->block == NULL
               ? staged
               : committed_value(txn, ref->block, column, ref->row);
}

/* Gives the row a place in the write set, if it has none. */
static inline pawl_status row_stage(pawl_txn *txn, row_ref *ref) {
    if (ref->staged == NULL) {
        PAWL_TRY(write_set_add(&txn->writes, ref->table, ref->entity, 0, &ref->staged));
        ref->staged->block = ref->block;
        ref->staged->row = (uint16_t)ref->row;
    }
    return PAWL_OK;
}

/* Notes that a staged row may have new index entries. */
static inline pawl_status txn_touch(pawl_txn *txn, staged_row *row) {
    PAWL_TRY(
        MEMORY_RESERVE(txn->db->os, txn->touched, txn->touched_capacity, txn->touched_count + 1));
    txn->touched[txn->touched_count++] = row;
    return PAWL_OK;
}

/* Remembers a SingleVersion value that was read, for the commit to check. */
pawl_status row_observe(pawl_txn *txn, row_ref *ref, uint32_t column, staged_kind kind,
                        const void *value);

/* PAWL_CONFLICT if a system would write in place over its own side-transaction's commit. */
pawl_status row_check_not_overtaken(const pawl_txn *txn, const db_page *written, uint32_t row);

/* Stages a value, or writes it in place, for a caller that has checked the access. */
pawl_status row_write(pawl_txn *txn, row_ref *ref, uint32_t column, const void *value);

/* Stages it in any case, for a caller that has also checked the value and counted the change. */
pawl_status row_stage_value(pawl_txn *txn, row_ref *ref, uint32_t column, const void *value);

/* Destroys the row and all that cascades from it, or nothing. A realm only begins to close. */
pawl_status row_destroy(pawl_txn *txn, row_ref *ref);
/* The same for a realm too. */
pawl_status row_destroy_now(pawl_txn *txn, row_ref *ref);

pawl_status row_explain_missing(pawl_entity entity);

/* Checks a spawn's values. `sources` gets each column's array, or null; `enabled` the given
 * columns. */
pawl_status spawn_check_values(const db_schema *schema, const schema_archetype *archetype,
                               const pawl_initial *values, size_t value_count, size_t count,
                               const uint8_t **sources, uint64_t *enabled);
/* Its two steps for one component, of which the first checks `count` values. */
pawl_status spawn_check_initial(const db_schema *schema, const schema_archetype *archetype,
                                const pawl_initial *initial, size_t count, uint32_t *column);
pawl_status spawn_take_initial(const pawl_initial *initial, uint32_t column,
                               const uint8_t **sources, uint64_t *enabled);
/* Lays out the whole row of entity `number`. */
void spawn_fill_row(const schema_archetype *archetype, const uint8_t *const *sources, size_t number,
                    uint8_t *row);
/* Stages a spawn. With null `values` it gets room for a row, which the caller fills. */
pawl_status spawn_stage(pawl_txn *txn, db_table *table, pawl_entity entity, uint64_t enabled,
                        uint8_t *values, staged_row **staged);

#endif
