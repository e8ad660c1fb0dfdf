#include "db/txn/loans.h"

#include "db/schema/values.h"
#include "db/storage/watch.h"
#include "db/txn/modes.h"
#include "db/txn/overlay.h"
#include "db/txn/own_grid.h"
#include "db/txn/write.h"

typedef struct loan {
    pawl_entity entity;
    const schema_component *component;
    const uint8_t *value;
    page_draft *draft; /* or null */
    uint32_t row;
} loan;

static pawl_status lend_in_place(pawl_txn *txn, const row_ref *ref, uint32_t column, void **value) {
    db_page *page = &ref->block->pages[column];
    const schema_component *component = page_component(page);
    if (is_stored(component) || txn->role != TXN_SYSTEM || page->is_indexed ||
        component->has_text) {
        return FAIL(
            PAWL_INVALID,
            "this transaction writes component \"%s\" in place, with a lock or a check, so it "
            "cannot be lent; use pawl_txn_write",
            component->name);
    }
    page_tell_watchers(&txn->world->storage, page, ref->row / CLUSTER_ROWS, bit(ref->row), NULL);
    *value = page_value(page, ref->row);
    return PAWL_OK;
}

/* A spawn's row is packed, so a value that is lent moves out of it. */
static pawl_status lend_staged(pawl_txn *txn, row_ref *ref, uint32_t column, const void *current,
                               void **value) {
    if (ref->block == NULL && (ref->staged->written & bit(column)) == 0) {
        PAWL_TRY(row_stage(txn, ref));
        PAWL_TRY(staged_add_column(&txn->writes, ref->staged, column, current));
    }
    PAWL_TRY(row_stage_value(txn, ref, column, current));
    *value = staged_value(ref->staged, column);
    return PAWL_OK;
}

pawl_status loan_take(pawl_txn *txn, row_ref *ref, uint32_t column, const void *current,
                      void **value) {
    const schema_component *component = ref->table->archetype->columns[column].component;
    const bool is_listed =
        component->index_count > 0 || component->has_text || component->has_bool ||
        (ref->table->grid != NULL && (locating_columns(ref->table) & bit(column)) != 0);
    page_draft *draft = NULL;
    if (component->unbounded_count > 0) {
        return FAIL(PAWL_INVALID,
                    "component \"%s\" has an unbounded field, so it cannot be lent for writing; "
                    "use pawl_txn_write",
                    component->name);
    }
    txn->changes++;
    if (ref->block != NULL && row_staged_value(ref, column) == NULL) {
        if (txn_writes_in_place(txn, component)) {
            return lend_in_place(txn, ref, column, value);
        }
        if (txn->draft_scope != DRAFTS_NONE) {
            PAWL_TRY(drafts_take_for_row(txn, &ref->block->pages[column], ref->row, &draft));
        }
    }
    if (is_listed) {
        PAWL_TRY(MEMORY_RESERVE(txn->world->os, txn->loans.data, txn->loans.capacity,
                                txn->loans.size + sizeof(loan)));
        PAWL_TRY(write_set_charge(&txn->writes, sizeof(loan)));
    }
    if (draft == NULL) {
        PAWL_TRY(lend_staged(txn, ref, column, current, value));
    } else {
        if (UNLIKELY(txn->undo.depth > 0)) {
            PAWL_TRY(undo_keep_drafted(txn, draft, ref->row, 1));
        }
        bits_add(draft->touched, ref->row);
        *value = draft->after->bytes + (size_t)ref->row * component->size;
    }
    if (is_listed) {
        *(loan *)(txn->loans.data + txn->loans.size) =
            (loan){ref->entity, component, *value, draft, ref->row};
        txn->loans.size += sizeof(loan);
    }
    return PAWL_OK;
}

OUT_OF_LINE void loans_follow_new(pawl_txn *txn) {
    for (; txn->loans_taken < txn->loans.size; txn->loans_taken += sizeof(loan)) {
        const loan *lent = (const loan *)(txn->loans.data + txn->loans_taken);
        if (lent->draft != NULL) {
            drafts_follow_row(txn, lent->draft, lent->row);
        } else {
            overlays_follow(txn, lent->entity);
            own_grid_follow(txn, lent->entity);
        }
    }
}

OUT_OF_LINE void loans_end(pawl_txn *txn) {
    txn->loans_taken = 0;
    loans_follow(txn);
    for (size_t at = 0; at < txn->loans.size; at += sizeof(loan)) {
        const loan *lent = (const loan *)(txn->loans.data + at);
        /* A system may have left any byte in a bool of a SingleVersion column. */
        if (lent->component->has_text || is_checked(lent->component)) {
            error_save(&txn->failure, value_check(lent->component, lent->value));
        }
    }
    txn->loans.size = txn->loans_taken = 0;
}
