/* One row as a transaction sees it: what it has staged, over its snapshot. */
#ifndef PAWL_DB_TXN_ROWS_H
#define PAWL_DB_TXN_ROWS_H

#include "db/mvcc/visibility.h"
#include "db/storage/carriers.h"
#include "db/txn/drafts.h"
#include "db/txn/reads.h"

/* Each of the row_locate functions fills `ref`, and returns whether the row is alive. */
static inline bool row_locate_staged(const pawl_txn *txn, staged_row *staged, row_ref *ref) {
    *ref = (row_ref){staged->entity, staged->table, NULL, staged, NULL, staged->row};
    if (staged->destroyed || staged->spawned) {
        return !staged->destroyed;
    }
    ref->block = staged->block;
    return row_resolve(ref, txn->snapshot) || staged->revives;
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
    const bool is_alive = row_locate_committed(&txn->world->storage, entity, txn->snapshot, ref);
    if (is_alive) {
        txn->last_found = *ref;
    }
    return is_alive;
}

/* Locates the row in a given slot, which may be dead or free. */
static inline bool row_locate_in(pawl_txn *txn, db_block *block, uint32_t row, row_ref *ref) {
    *ref = (row_ref){.table = block->table, .block = block, .row = row};
    if (!row_resolve(ref, txn->snapshot)) {
        return false;
    }
    ref->entity = block_ids(block)[row];
    ref->staged = write_set_find_in(&txn->writes, block->table, ref->entity);
    return ref->staged == NULL || !ref->staged->destroyed;
}

static inline bool row_is_enabled(const row_ref *ref, uint32_t column) {
    const staged_row *staged = ref->staged;
    if (staged != NULL && ((staged->enabled | staged->disabled) & bit(column)) != 0) {
        return (staged->enabled & bit(column)) != 0;
    }
    return row_was_enabled(ref, column);
}

/* Does what unstaged_value does, for a row's present slot in a page that is resident. */
static inline const uint8_t *resident_value(const pawl_txn *txn, const db_page *page,
                                            uint32_t row) {
    const page_draft *draft = txn_draft(txn, page, row);
    if (draft != NULL) {
        return draft_bytes(draft, row) + (size_t)row * page->size;
    }
    return page->is_single ? page_value(page, row) : value_at(page, row, txn->snapshot);
}

/* Gives a column's value without what the transaction staged. That is its draft's if it has one.
 * Otherwise a Versioned value is as of its snapshot, and any other as it is now, which the caller
 * must have access to. The pointer is valid until the transaction holds another page. It fails only
 * if a page cannot be read back. */
static inline pawl_status unstaged_value(pawl_txn *txn, db_block *block, uint32_t column,
                                         uint32_t row, const uint8_t **value) {
    ASSERT(block != NULL);
    if (block->pages[column].is_single) {
        row_follow_move(&block, &row);
    }
    db_page *page = &block->pages[column];
    PAWL_TRY(txn_hold(txn, page));
    *value = resident_value(txn, page, row);
    return PAWL_OK;
}

/* The value that the transaction has staged for a column, or null. */
static inline const uint8_t *row_staged_value(const row_ref *ref, uint32_t column) {
    return ref->staged != NULL ? staged_value(ref->staged, column) : NULL;
}

/* Gives the staged value if there is one, and otherwise does what unstaged_value does. */
static inline pawl_status row_value(pawl_txn *txn, const row_ref *ref, uint32_t column,
                                    const uint8_t **value) {
    *value = row_staged_value(ref, column);
    ASSERT(*value != NULL || ref->block != NULL);
    return *value != NULL || ref->block == NULL
               ? PAWL_OK
               : unstaged_value(txn, ref->block, column, ref->row, value);
}

/* The column that a component has in the row's archetype, or NO_COLUMN. */
static inline uint32_t row_column(const row_ref *ref, const schema_component *component) {
    return ref->table->column_of[component->number];
}

/* Locates a living entity's row in a side table. The rows of an entity that the transaction has
 * destroyed stay there until the commit. */
static inline bool side_locate(pawl_txn *txn, db_table *side, pawl_entity entity, row_ref *ref) {
    staged_row *staged = write_set_find_side(&txn->writes, side, entity);
    return staged != NULL ? row_locate_staged(txn, staged, ref)
                          : side_locate_committed(side, entity, txn->snapshot, ref);
}

/* The slow part of row_holder. */
const row_ref *row_holder_if_attached(pawl_txn *txn, const row_ref *ref,
                                      const schema_component *component, row_ref *room);

/* The row that holds a component of an entity: its own, or one of a side table, which is put in
 * `room`. Null if the entity lacks the component. */
static inline const row_ref *row_holder(pawl_txn *txn, const row_ref *ref,
                                        const schema_component *component, row_ref *room) {
    return LIKELY(row_column(ref, component) != NO_COLUMN)
               ? ref
               : row_holder_if_attached(txn, ref, component, room);
}

/* Does what row_value does for any component. Gives null if the entity lacks it, or has it
 * disabled. */
static inline pawl_status row_enabled_value(pawl_txn *txn, const row_ref *ref,
                                            const schema_component *component,
                                            const uint8_t **value) {
    row_ref room;
    const row_ref *holder = row_holder(txn, ref, component, &room);
    *value = NULL;
    return holder != NULL && row_is_enabled(holder, row_column(holder, component))
               ? row_value(txn, holder, row_column(holder, component), value)
               : PAWL_OK;
}

/* Sets the thread's message for row_explain_missing. */
void row_describe_missing(const db_schema *schema, pawl_entity entity);

/* The failure of a call that was given an entity which is not alive. */
static inline pawl_status row_explain_missing(const db_schema *schema, pawl_entity entity) {
    row_describe_missing(schema, entity);
    return PAWL_NOT_FOUND;
}

/* The same for a public call, whose caller learns from it that the entity is not alive. */
static inline pawl_status row_report_missing(pawl_txn *txn, pawl_entity entity) {
    PAWL_TRY(reads_note_entity(txn, entity, 0));
    return row_explain_missing(&txn->world->schema, entity);
}

/* Notes that the caller has learnt whether a column is enabled, or its value. */
static inline pawl_status row_note_read(pawl_txn *txn, const row_ref *ref, uint32_t column) {
    if (ref->block == NULL) {
        return PAWL_OK;
    }
    return UNLIKELY(ref->table->is_side) ? reads_note_attached(txn, ref->table, ref->entity)
                                         : reads_note_entity(txn, ref->entity, bit(column));
}

/* Call it before a change. Its success tells that the entity lives, and a rollback to a savepoint
 * would leave no other trace of that. */
static inline pawl_status row_note_undoable(pawl_txn *txn, const row_ref *ref) {
    if (LIKELY(txn->undo.depth == 0) || ref->block == NULL) {
        return PAWL_OK;
    }
    return ref->table->is_side ? row_note_read(txn, ref, 0)
                               : reads_note_entity(txn, ref->entity, 0);
}

/* Adds the row to the write set, if it is not there yet. Call it before each change to the staged
 * row. */
static inline pawl_status row_stage(pawl_txn *txn, row_ref *ref) {
    if (ref->staged == NULL) {
        PAWL_TRY(write_set_add(&txn->writes, ref->table, ref->entity, 0, &ref->staged));
        ref->staged->block = ref->block;
        ref->staged->row = (uint16_t)ref->row;
    } else if (UNLIKELY(txn->undo.depth > 0)) {
        return undo_keep_row(txn, ref->staged);
    }
    return PAWL_OK;
}

/* Notes that a staged row may have new index entries. */
static inline pawl_status txn_touch(pawl_txn *txn, staged_row *row) {
    PAWL_TRY(MEMORY_RESERVE(txn->world->os, txn->touched, txn->touched_capacity,
                            txn->touched_count + 1));
    txn->touched[txn->touched_count++] = row;
    return PAWL_OK;
}

#endif
