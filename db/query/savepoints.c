/* The public calls for savepoints. db/txn/undo.h undoes what the transaction has taken in, and this
 * adds the runs in hand, whose columns the caller can write at any moment. */
#include "db/query/noting.h"
#include "db/txn/loans.h"

/* Keeps the values of the columns that the caller writes straight into a draft. */
static pawl_status keep_lent_columns(pawl_txn *txn) {
    for (const pawl_cursor *cursor = txn->cursors; cursor != NULL; cursor = cursor->next) {
        for (uint32_t i = 0; cursor->count > 0 && i < cursor->query->term_count; i++) {
            const held_column *held = &cursor->columns[i];
            if (held->is_written && !held->is_copy && held->draft != NULL) {
                PAWL_TRY(undo_keep_drafted(txn, held->draft, cursor->span.first, cursor->count));
            }
        }
    }
    return PAWL_OK;
}

static pawl_status check_moment(const pawl_txn *txn) {
    return txn->in_predicate ? FAIL(PAWL_MISUSE, "a predicate cannot use savepoints") : PAWL_OK;
}

static pawl_status set_savepoint(pawl_txn *txn, pawl_savepoint *savepoint) {
    PAWL_TRY(check_moment(txn));
    for (pawl_cursor *cursor = txn->cursors; cursor != NULL; cursor = cursor->next) {
        columns_flush(cursor);
    }
    loans_end(txn);
    PAWL_TRY(error_restore(&txn->failure));
    pawl_savepoint added;
    PAWL_TRY(undo_push(txn, &added));
    const pawl_status status = keep_lent_columns(txn);
    if (status != PAWL_OK) {
        undo_pop(&txn->undo, txn->world->os, txn->undo.depth - 1);
        return status;
    }
    *savepoint = added;
    return PAWL_OK;
}

pawl_status pawl_txn_savepoint(pawl_txn *txn, pawl_savepoint *savepoint) {
    REQUIRE(savepoint);
    savepoint->id = 0;
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, set_savepoint(txn, savepoint));
}

/* Takes in what the runs in hand have written, so that the writes in place stay and the others are
 * undone. A write that is refused is one more to undo, so it leaves no failure behind. */
static void settle_cursor(pawl_cursor *cursor, pawl_savepoint savepoint) {
    const bool had_failed = cursor->failure.status != PAWL_OK;
    const uint32_t count = cursor->run.count;
    cursor->is_undone |=
        cursor->opened_after >= savepoint.id - savepoint.id % PAWL_MAX_TRANSACTIONS;
    if (cursor->is_undone) {
        columns_let_go(cursor);
    } else {
        columns_flush(cursor);
        cursor->run.count = count;
    }
    if (cursor->is_undone || !had_failed) {
        cursor->failure.status = PAWL_OK;
    }
}

static pawl_status refresh_cursor(pawl_cursor *cursor) {
    if (cursor->count == 0) {
        return PAWL_OK;
    }
    for (uint32_t i = 0; cursor->listed != NULL && i < cursor->count; i++) {
        cursor->listed[i].staged = write_set_find(&cursor->txn->writes, cursor->listed[i].entity);
    }
    PAWL_TRY(cursor_lock(cursor));
    const pawl_status status = noting_admit(cursor);
    return cursor_unlock(cursor, status == PAWL_OK ? columns_refresh(cursor) : status);
}

static pawl_status roll_back_to(pawl_txn *txn, pawl_savepoint savepoint) {
    size_t position = 0;
    PAWL_TRY(check_moment(txn));
    PAWL_TRY(undo_find(&txn->undo, savepoint, &position));
    for (pawl_cursor *cursor = txn->cursors; cursor != NULL; cursor = cursor->next) {
        settle_cursor(cursor, savepoint);
    }
    PAWL_TRY(txn_check_intact(txn));
    /* There was no failure when the savepoint was set. */
    txn->failure.status = PAWL_OK;
    undo_to(txn, position);
    for (pawl_cursor *cursor = txn->cursors; cursor != NULL; cursor = cursor->next) {
        error_save(&txn->failure, refresh_cursor(cursor));
    }
    error_save(&txn->failure, keep_lent_columns(txn));
    if (txn->failure.status != PAWL_OK) {
        undo_pop(&txn->undo, txn->world->os, 0);
    }
    return error_restore(&txn->failure);
}

pawl_status pawl_txn_rollback_to(pawl_txn *txn, pawl_savepoint savepoint) {
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, roll_back_to(txn, savepoint));
}

pawl_status pawl_txn_release(pawl_txn *txn, pawl_savepoint savepoint) {
    size_t position = 0;
    PAWL_TRY(txn_check_thread(txn));
    PAWL_TRY(check_moment(txn));
    PAWL_TRY(undo_find(&txn->undo, savepoint, &position));
    undo_pop(&txn->undo, txn->world->os, position);
    return PAWL_OK;
}
