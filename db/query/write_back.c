/* Lets a run go: takes in what was written to its columns. */
#include "db/query/cursor_state.h"
#include "db/schema/values.h"
#include "db/txn/write.h"

#include <inttypes.h>

/* Writing a copy back must not undo what the transaction, or its system's side-transaction, wrote
 * to the row since the copy was made. In-place data that it does not own promises no conflicts. */
static pawl_status check_copy_is_current(pawl_txn *txn, const row_ref *ref, uint32_t column,
                                         const schema_component *component, const void *before) {
    const uint8_t *current = row_staged_value(ref, column);
    if (current == NULL && txn->grant != NULL &&
        (txn_draft(txn, &ref->block->pages[column], ref->row) != NULL ||
         (txn_writes_in_place(txn, component) && !txn_needs_lock(txn, component)))) {
        PAWL_TRY(row_value(txn, ref, column, &current));
    }
    if (current == NULL || value_equals_bounded(component, current, before)) {
        return PAWL_OK;
    }
    return FAIL(PAWL_CONFLICT,
                "component \"%s\" of entity %" PRIu64 " was changed both in a run's column and "
                "by another call; change a row in one way while its run is held",
                component->name, ref->entity.id);
}

/* Nothing checks the bools that a system writes to a SingleVersion column, so any byte is right
 * there. */
static bool needs_check(const schema_component *component) {
    return component->has_text || (component->has_bool && is_checked(component));
}

/* Tells the watchers of a Transient page which rows of the run differ between two dense arrays. */
static void tell_changes(const pawl_cursor *cursor, const db_page *page, const uint8_t *now,
                         const uint8_t *before) {
    size_t at = 0;
    FOR_EACH_CLUSTER (cluster, &cursor->span) {
        uint64_t changed = 0;
        for (uint64_t rows = selected_in(&cursor->span, cluster); rows != 0; at += page->size) {
            const uint32_t row = take_bit(&rows);
            changed |= bytes_equal(now + at, before + at, page->size) ? 0 : bit(row);
        }
        if (changed != 0) {
            block_tell_watchers(page->block, page_watchers(page), cluster, changed);
        }
    }
}

/* Whether nothing but the cursor's own columns can have been written since its run was chosen. */
static bool is_undisturbed(const pawl_cursor *cursor) {
    const pawl_txn *txn = cursor->txn;
    return cursor->changes == txn->changes && txn->role == TXN_SYSTEM && !txn->was_overtaken &&
           txn->accessors == NULL && txn->cursors == cursor && cursor->next == NULL;
}

static bool has_staged_value(const pawl_cursor *cursor, const db_page *page) {
    write_set *writes = &cursor->txn->writes;
    if (writes->count == 0 || write_set_map_clusters(writes) != PAWL_OK) {
        return writes->count > 0;
    }
    FOR_EACH_CLUSTER (cluster, &cursor->span) {
        for (uint64_t rows =
                 write_set_cluster(writes, page->block, cluster) & cursor->span.bits[cluster];
             rows != 0;) {
            const staged_row *staged = write_set_find(
                writes, block_ids(page->block)[cluster * CLUSTER_ROWS + take_bit(&rows)]);
            if (staged != NULL && staged_value(staged, page->column) != NULL) {
                return true;
            }
        }
    }
    return false;
}

/* Writes a packed column back at once, if its rows need no more than their bytes in a draft or a
 * Transient page, and are there as they were when they were copied. */
static void scatter_changes(const pawl_cursor *cursor, const held_column *held) {
    page_draft *draft = held->draft;
    const size_t size = draft->page->size;
    for (size_t i = 0; i < cursor->count; i++) {
        const uint32_t row = cursor->row_numbers[i];
        uint8_t *drafted = draft->after->bytes + row * size;
        if (!bytes_equal(drafted, held->view + i * size, size)) {
            bytes_copy(drafted, held->view + i * size, size);
            bits_add(draft->touched, row);
            drafts_follow_row(cursor->txn, draft, row);
        }
    }
}

static bool unpack(const pawl_cursor *cursor, uint32_t term) {
    const held_column *held = &cursor->columns[term];
    const schema_component *component = cursor->query->terms[term].component;
    const row_selection *rows = &cursor->span;
    pawl_txn *txn = cursor->txn;
    if (cursor->listed != NULL || rows->bits == NULL || held->is_patched || txn->undo.depth > 0 ||
        (held->draft != NULL ? needs_check(component)
                             : !may_write_in_page(component) || txn_needs_lock(txn, component))) {
        return false;
    }
    db_page *page = run_page(cursor, term);
    const size_t bytes = (size_t)page->size * rows->count;
    uint8_t *image = held->draft != NULL ? held->draft->after->bytes : page_value(page, 0);
    if (!is_undisturbed(cursor)) {
        run_pack(cursor, held->view + 2 * bytes, image, page->size);
        if (memcmp(held->view + 2 * bytes, held->view + bytes, bytes) != 0 ||
            has_staged_value(cursor, page)) {
            return false;
        }
    }
    if (run_is_short(cursor) && held->draft != NULL) {
        scatter_changes(cursor, held);
        return true;
    }
    const uint32_t first = rows->first / CLUSTER_ROWS;
    unpack_rows(image + (size_t)first * CLUSTER_ROWS * page->size, held->view, page->size,
                rows->bits + first, (rows->end - 1) / CLUSTER_ROWS + 1 - first);
    if (held->draft != NULL) {
        drafts_touch(held->draft, rows);
        drafts_follow(txn, held->draft, rows);
    } else if (page_watchers(page) != 0) {
        tell_changes(cursor, page, held->view, held->view + bytes);
    }
    return true;
}

static pawl_status write_row(pawl_cursor *cursor, uint32_t term, uint32_t number,
                             const uint8_t *value, const uint8_t *before) {
    const query_term *written = &cursor->query->terms[term];
    const schema_component *component = written->component;
    row_ref ref = run_row(cursor, number);
    if ((written->flags & TERM_OPTIONAL) != 0 && !cursor->columns[term].has.data[number]) {
        return FAIL(PAWL_DISABLED,
                    "optional component \"%s\" was written for entity %" PRIu64
                    ", which lacks it; ask pawl_run_has first",
                    component->name, ref.entity.id);
    }
    if ((ref.staged != NULL && ref.staged->destroyed) ||
        (component->is_attachable &&
         !side_locate(cursor->txn, side_table(&cursor->txn->world->storage, component), ref.entity,
                      &ref))) {
        return PAWL_OK;
    }
    PAWL_TRY(
        check_copy_is_current(cursor->txn, &ref, row_column(&ref, component), component, before));
    return row_write(cursor->txn, &ref, row_column(&ref, component), value);
}

/* Writes the rows of a copy that have changed, one by one. */
static pawl_status write_back(pawl_cursor *cursor, uint32_t term) {
    const size_t size = cursor->query->terms[term].component->size;
    const uint8_t *values = cursor->columns[term].view;
    const uint8_t *before = values + size * cursor->count;
    for (uint32_t i = 0; i < cursor->count; i++) {
        if (!bytes_equal(values + i * size, before + i * size, size)) {
            PAWL_TRY(write_row(cursor, term, i, values + i * size, before + i * size));
        }
    }
    return PAWL_OK;
}

static pawl_status let_go_of_draft(const pawl_cursor *cursor, const held_column *held,
                                   const schema_component *component) {
    for (uint32_t i = 0; needs_check(component) && i < cursor->count; i++) {
        if (draft_has_changed(held->draft, cursor->span.first + i)) {
            PAWL_TRY(value_check(component, held->view + (size_t)i * component->size));
        }
    }
    drafts_follow(cursor->txn, held->draft, &cursor->span);
    return PAWL_OK;
}

static pawl_status let_go(pawl_cursor *cursor, uint32_t term) {
    const held_column *held = &cursor->columns[term];
    if (held->is_copy) {
        return unpack(cursor, term) ? PAWL_OK : write_back(cursor, term);
    }
    if (held->draft != NULL) {
        return let_go_of_draft(cursor, held, cursor->query->terms[term].component);
    }
    if (held->has_before) {
        tell_changes(cursor, run_page(cursor, term), held->view, held->copy.data);
    }
    return PAWL_OK;
}

/* Takes in a column that was handed out for writing. What it writes lies behind the cursor, so only
 * other cursors must look again. */
static void take_in(pawl_cursor *cursor, uint32_t term) {
    pawl_txn *txn = cursor->txn;
    const bool was_current = cursor->changes == txn->changes;
    pawl_status status = PAWL_OK;
    if (LIKELY(snapshot_enter(&txn->world->mvcc.snapshots, txn->entry))) {
        status = txn_leave(txn, let_go(cursor, term));
    } else {
        status = txn_explain_expiry(txn);
    }
    txn->changes++;
    cursor->changes = was_current ? txn->changes : cursor->changes;
    if (UNLIKELY(status != PAWL_OK)) {
        cursor_fail(cursor, status);
        error_save(&txn->failure, status);
    }
}

void columns_flush(pawl_cursor *cursor) {
    for (uint32_t i = 0; cursor->count > 0 && i < cursor->query->term_count; i++) {
        const held_column *held = &cursor->columns[i];
        const size_t bytes = (size_t)cursor->count * cursor->query->terms[i].component->size;
        if (held->is_written) {
            take_in(cursor, i);
        }
        if (held->is_written && held->is_copy) {
            memcpy(held->view + bytes, held->view, bytes);
            cursor->columns[i].is_patched = true; /* some of it may be staged now */
        }
    }
}

void columns_let_go(pawl_cursor *cursor) {
    for (uint32_t i = 0; cursor->count > 0 && i < cursor->query->term_count; i++) {
        if (cursor->columns[i].is_written) {
            take_in(cursor, i);
        }
        column_forget(&cursor->columns[i]);
    }
    if (cursor->shared_ids != NULL) {
        image_release(cursor->shared_ids);
        cursor->shared_ids = NULL;
    }
    cursor->count = cursor->run.count = 0;
}
