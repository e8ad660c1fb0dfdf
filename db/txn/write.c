#include "db/txn/write.h"

#include "db/schema/values.h"
#include "db/txn/contents.h"
#include "db/txn/in_place.h"
#include "db/txn/own_grid.h"

pawl_status row_write(pawl_txn *txn, row_ref *ref, uint32_t column, const void *value) {
    const schema_component *component = ref->table->archetype->columns[column].component;
    PAWL_TRY(value_check(component, value));
    txn->changes++;
    /* A teleport stages even an in-place value. Later writes must be staged too, or the commit
     * would overwrite them with the older value. */
    if (ref->block != NULL && txn_writes_in_place(txn, component) &&
        row_staged_value(ref, column) == NULL) {
        return row_write_in_place(txn, ref, column, component, value);
    }
    if (txn->draft_scope != DRAFTS_NONE && ref->block != NULL &&
        row_staged_value(ref, column) == NULL) {
        page_draft *draft = NULL;
        PAWL_TRY(drafts_take_for_row(txn, &ref->block->pages[column], ref->row, &draft));
        if (draft != NULL) {
            return drafts_write_row(txn, draft, ref->row, value);
        }
    }
    return row_stage_value(txn, ref, column, value);
}

pawl_status row_stage_value(pawl_txn *txn, row_ref *ref, uint32_t column, const void *value) {
    const schema_component *component = ref->table->archetype->columns[column].component;
    const uint8_t *before = value;
    if (UNLIKELY(component->unbounded_count > 0)) {
        PAWL_TRY(contents_check_members(component, ref->entity, value));
        PAWL_TRY(row_value(txn, ref, column, &before));
    }
    PAWL_TRY(row_stage(txn, ref));
    if (component->index_count > 0) {
        PAWL_TRY(txn_touch(txn, ref->staged));
    }
    uint8_t *staged = staged_value(ref->staged, column);
    if (staged != NULL) {
        if (UNLIKELY(txn->undo.depth > 0)) {
            PAWL_TRY(undo_keep_value(txn, staged, component->size));
        }
        memmove(staged, before, component->size); /* it may have been lent, and be `value` */
    } else {
        PAWL_TRY(staged_add_column(&txn->writes, ref->staged, column, before));
    }
    if (UNLIKELY(before != value)) {
        value_copy_bounded(component, staged_value(ref->staged, column), value);
    }
    if (txn->role == TXN_SYSTEM && ref->block != NULL) {
        ref->staged->is_foreign |= !txn_owns_row(txn, ref->block, ref->row);
    }
    if (UNLIKELY(txn->own_grid.is_mapped)) {
        own_grid_follow(txn, ref->entity);
    }
    txn->has_changes = true;
    return PAWL_OK;
}

pawl_status row_set_enabled(pawl_txn *txn, row_ref *ref, uint32_t column, bool enabled) {
    PAWL_TRY(row_stage(txn, ref));
    if (enabled && ref->table->archetype->columns[column].component->index_count > 0) {
        PAWL_TRY(txn_touch(txn, ref->staged));
    }
    *(enabled ? &ref->staged->enabled : &ref->staged->disabled) |= bit(column);
    *(enabled ? &ref->staged->disabled : &ref->staged->enabled) &= ~bit(column);
    txn->has_attached |= ref->table->is_side;
    txn->has_changes = true;
    txn->changes++;
    return PAWL_OK;
}
