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
    if (current == NULL || memcmp(current, before, component->size) == 0) {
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

static void tell_watchers(const db_page *page, const uint64_t *changed) {
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        if (changed[cluster] != 0) {
            block_tell_watchers(page->block, page_watchers(page), cluster, changed[cluster]);
        }
    }
}

/* Does what write_back does, for scattered rows that need no more than their bytes in a draft or a
 * Transient page. It stops at a row that has changed meanwhile, and leaves that to be reported. */
static pawl_status scatter(const pawl_cursor *cursor, const held_column *held, db_page *page,
                           uint32_t *done) {
    const size_t size = page->size;
    const uint8_t *values = held->view;
    const uint8_t *before = values + size * cursor->count;
    uint8_t *image = held->draft != NULL ? held->draft->after->bytes : page_value(page, 0);
    uint64_t changed[BLOCK_CLUSTERS] = {0};
    row_selection scattered = cursor->span;
    for (scattered.count = 0; scattered.count < cursor->count; scattered.count++) {
        const size_t at = scattered.count * size;
        const uint32_t row = scattered.listed[scattered.count];
        if (!bytes_equal(image + row * size, before + at, size)) {
            break;
        }
        changed[row / CLUSTER_ROWS] |= bytes_equal(values + at, before + at, size) ? 0 : bit(row);
        bytes_copy(image + row * size, values + at, size);
    }
    *done = scattered.count;
    if (held->draft == NULL) {
        tell_watchers(page, changed);
        return PAWL_OK;
    }
    drafts_touch_rows(held->draft, changed);
    return drafts_follow(cursor->txn, held->draft, scattered, values);
}

static bool may_scatter(const pawl_cursor *cursor, const held_column *held,
                        const schema_component *component) {
    const pawl_txn *txn = cursor->txn;
    return cursor->listed == NULL && cursor->span.listed != NULL && txn->writes.count == 0 &&
           txn->undo.depth == 0 &&
           (held->draft != NULL ? !needs_check(component) : may_write_in_page(component));
}

/* Writes the rows of a copy that have changed, one by one. */
static pawl_status write_back(const pawl_cursor *cursor, uint32_t term) {
    const held_column *held = &cursor->columns[term];
    const schema_component *component = cursor->query->terms[term].component;
    const uint32_t column = cursor->table->column_of[component->number];
    const size_t size = component->size;
    const uint8_t *values = held->view;
    const uint8_t *before = values + size * cursor->count;
    uint32_t done = 0;
    if (may_scatter(cursor, held, component)) {
        PAWL_TRY(scatter(cursor, held, run_page(cursor, term), &done));
    }
    for (uint32_t i = done; i < cursor->count; i++) {
        if (bytes_equal(values + i * size, before + i * size, size)) {
            continue;
        }
        row_ref ref = run_row(cursor, i);
        if (ref.staged == NULL || !ref.staged->destroyed) {
            PAWL_TRY(
                check_copy_is_current(cursor->txn, &ref, column, component, before + i * size));
            PAWL_TRY(row_write(cursor->txn, &ref, column, values + i * size));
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
    return drafts_follow(cursor->txn, held->draft, run_rows(cursor), held->view);
}

static void let_go_of_transient(const pawl_cursor *cursor, const held_column *held,
                                const db_page *page) {
    if (held->has_before) {
        uint64_t changed[BLOCK_CLUSTERS] = {0};
        for (size_t i = 0; i < cursor->count; i++) {
            if (!bytes_equal(held->view + i * page->size, held->copy.data + i * page->size,
                             page->size)) {
                bits_add(changed, cursor->span.first + (uint32_t)i);
            }
        }
        tell_watchers(page, changed);
    }
}

static pawl_status let_go(const pawl_cursor *cursor, uint32_t term) {
    const held_column *held = &cursor->columns[term];
    if (held->is_copy) {
        return write_back(cursor, term);
    }
    if (held->draft != NULL) {
        return let_go_of_draft(cursor, held, cursor->query->terms[term].component);
    }
    let_go_of_transient(cursor, held, run_page(cursor, term));
    return PAWL_OK;
}

/* Takes in a column that was handed out for writing. */
static void take_in(pawl_cursor *cursor, uint32_t term) {
    cursor->txn->changes++;
    const pawl_status status = let_go(cursor, term);
    if (UNLIKELY(status != PAWL_OK)) {
        cursor_fail(cursor, status);
        error_save(&cursor->txn->failure, status);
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
        }
    }
}

void columns_let_go(pawl_cursor *cursor) {
    const pawl_txn *txn = cursor->txn;
    /* What it writes lies behind it, so only other cursors must look again. */
    const bool was_current = cursor->changes == txn->changes;
    for (uint32_t i = 0; cursor->count > 0 && i < cursor->query->term_count; i++) {
        if (cursor->columns[i].is_written) {
            take_in(cursor, i);
        }
        column_forget(&cursor->columns[i]);
    }
    cursor->changes = was_current ? txn->changes : cursor->changes;
    cursor->count = cursor->run.count = 0;
}
