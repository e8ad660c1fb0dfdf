/* A run's columns: the page itself where the transaction may use it as it is, and else a copy. */
#include "db/query/cursor_state.h"
#include "db/schema/values.h"
#include "db/txn/in_place.h"
#include "db/txn/write.h"

#include <inttypes.h>

enum { PREFETCH_CLUSTER_BYTES = 512 };

/* Row `number` of the run, which the transaction may have staged or destroyed since. */
static row_ref run_row(const pawl_cursor *cursor, uint32_t number) {
    row_ref ref;
    if (cursor->listed == NULL) {
        ASSERT(cursor->span.block != NULL);
        (void)row_locate_in(cursor->txn, cursor->span.block, selected_row(&cursor->span, number),
                            &ref);
        return ref;
    }
    ref = cursor->listed[number];
    ref.staged = ref.staged != NULL ? ref.staged : write_set_find(&cursor->txn->writes, ref.entity);
    return ref;
}

typedef struct patch {
    uint32_t row;
    const uint8_t *value;
} patch;

/* The span's rows whose value is not the page's. Finding them all first lets
 * their misses overlap. */
static pawl_status find_patches(const pawl_cursor *cursor, const db_page *values, bool single,
                                patch *patches, uint32_t *patch_count) {
    pawl_txn *txn = cursor->txn;
    const uint32_t end = cursor->span.first + cursor->count;
    uint32_t count = 0;
    for (uint32_t cluster = cursor->span.first / CLUSTER_ROWS; cluster * CLUSTER_ROWS < end;
         cluster++) {
        uint64_t rows = single ? 0 : versioned_rows(values, cluster);
        /* The copy that follows can be on its way meanwhile. */
        prefetch_bytes(page_value(values, cluster * CLUSTER_ROWS),
                       min_u64((size_t)values->size * CLUSTER_ROWS, PREFETCH_CLUSTER_BYTES));
        rows |= txn->writes.count > 0 ? write_set_cluster(&txn->writes, values->block, cluster) : 0;
        for (rows &= cluster_bits(cluster, cursor->span.first, end); rows != 0;) {
            const uint32_t row = cluster * CLUSTER_ROWS + take_bit(&rows);
            patches[count++].row = row;
            version_prefetch(values, row);
        }
    }
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t row = patches[i].row;
        const staged_row *staged = txn->writes.count > 0
                                       ? write_set_find(&txn->writes, block_ids(values->block)[row])
                                       : NULL;
        const uint8_t *value = staged != NULL ? staged_value(staged, values->column) : NULL;
        if (value == NULL) {
            PAWL_TRY(committed_value(txn, values->block, values->column, row, &value));
        }
        patches[kept] = (patch){row, value};
        kept += value != page_value(values, row);
    }
    *patch_count = kept;
    return PAWL_OK;
}

/* A patched row is never read from the page, where it may be being folded. */
static void copy_patched(const pawl_cursor *cursor, const db_page *values, const patch *patches,
                         uint32_t count, uint8_t *to) {
    uint32_t row = cursor->span.first;
    for (uint32_t i = 0; i <= count; i++) {
        const uint32_t end = i < count ? patches[i].row : cursor->span.first + cursor->count;
        memcpy(to, page_value(values, row), (size_t)(end - row) * values->size);
        to += (size_t)(end - row) * values->size;
        if (i < count) {
            bytes_copy(to, patches[i].value, values->size);
            to += values->size;
            row = end + 1;
        }
    }
}

static pawl_status observe_rows(const pawl_cursor *cursor, uint32_t column, const held_column *held,
                                size_t size) {
    for (uint32_t i = 0; i < cursor->count; i++) {
        row_ref ref = run_row(cursor, i);
        if (row_staged_value(&ref, column) == NULL) {
            PAWL_TRY(row_observe(cursor->txn, &ref, column, STAGED_READ, held->view + i * size));
        }
    }
    return PAWL_OK;
}

static void pin(held_column *held, db_page *values) {
    if (UNLIKELY(values->is_paged) && held->pinned == NULL) {
        atomic_fetch_add(&values->pins, 1);
        held->pinned = values;
    }
}

static void forget(held_column *held) {
    if (UNLIKELY(held->pinned != NULL)) {
        atomic_fetch_sub(&held->pinned->pins, 1);
        held->pinned = NULL;
    }
    held->view = NULL;
    held->is_written = false;
}

/* Indexes and text need each write looked at, so theirs go through a copy. */
static bool may_write_page(pawl_txn *txn, const schema_component *component) {
    return txn_writes_in_place(txn, component) && component->index_count == 0 &&
           !component->has_text && !txn_undercuts_parent(txn, component);
}

/* The page of a scanned run whose rows are not adjacent, if it holds them all as they are seen. */
static db_page *plain_page(const pawl_cursor *cursor, uint32_t column) {
    db_page *values = cursor->listed == NULL && cursor->span.listed != NULL
                          ? &cursor->span.block->pages[column]
                          : NULL;
    return values != NULL && cursor->txn->writes.count == 0 && !page_has_versions(values) ? values
                                                                                          : NULL;
}

static pawl_status copy_rows(const pawl_cursor *cursor, uint32_t column, size_t size, uint8_t *to) {
    db_page *values = plain_page(cursor, column);
    if (values == NULL) {
        for (uint32_t i = 0; i < cursor->count; i++) {
            const row_ref ref = run_row(cursor, i);
            const uint8_t *value = NULL;
            PAWL_TRY(row_value(cursor->txn, &ref, column, &value));
            bytes_copy(to + i * size, value, size);
        }
        return txn_check_intact(cursor->txn);
    }
    PAWL_TRY(txn_hold(cursor->txn, values));
    const uint8_t *first = page_value(values, 0);
    for (uint32_t i = 0; i < cursor->count; i++) {
        bytes_copy(to + i * size, first + cursor->span.listed[i] * size, size);
    }
    return PAWL_OK;
}

HOT_PATH OUT_OF_LINE static pawl_status fetch(pawl_cursor *cursor, uint32_t term, bool write) {
    pawl_txn *txn = cursor->txn;
    const schema_component *component = cursor->query->terms[term].component;
    const uint32_t column = cursor->table->column_of[component->number];
    const size_t size = component->size;
    held_column *held = &cursor->columns[term];
    db_page *values = cursor->listed == NULL && cursor->span.listed == NULL
                          ? &cursor->span.block->pages[column]
                          : NULL;
    /* Since another thread's snapshot, a fence may have moved live values to other pages. */
    if (values != NULL && values->is_single && txn->grant == NULL &&
        page_has_versions(&values->block->identity)) {
        values = NULL;
    }
    patch patches[BLOCK_ROWS];
    uint32_t patch_count = 0;
    if (values != NULL) {
        PAWL_TRY(txn_hold(txn, values));
        if (txn->writes.count > 0 || (!is_single(component) && page_has_versions(values))) {
            PAWL_TRY(write_set_map_clusters(&txn->writes));
            PAWL_TRY(find_patches(cursor, values, is_single(component), patches, &patch_count));
        }
        if (patch_count == 0 && (!write || may_write_page(txn, component)) &&
            !txn_needs_lock(txn, component) && !txn_validates_reads(txn, component)) {
            held->view = page_value(values, cursor->span.first);
            held->is_copy = false;
            pin(held, values);
            return PAWL_OK;
        }
    }
    PAWL_TRY(MEMORY_RESERVE(txn->world->os, held->copy.data, held->copy.capacity,
                            2 * size * cursor->count));
    held->view = held->copy.data;
    held->is_copy = true;
    if (values != NULL) {
        copy_patched(cursor, values, patches, patch_count, held->view);
    } else {
        PAWL_TRY(copy_rows(cursor, column, size, held->view));
    }
    return txn_validates_reads(txn, component) ? observe_rows(cursor, column, held, size) : PAWL_OK;
}

bool column_is_early(const pawl_txn *txn, const query_term *term) {
    return ((term->flags & TERM_COLUMN) != 0 && txn_needs_lock(txn, term->component)) ||
           ((term->flags & TERM_COMPARED) != 0 && txn_validates_reads(txn, term->component));
}

pawl_status columns_fetch_early(pawl_cursor *cursor) {
    for (uint32_t i = 0; i < cursor->query->term_count; i++) {
        if (column_is_early(cursor->txn, &cursor->query->terms[i])) {
            PAWL_TRY(fetch(cursor, i, false));
        }
    }
    return PAWL_OK;
}

static pawl_status take_for_writing(pawl_cursor *cursor, uint32_t term) {
    pawl_txn *txn = cursor->txn;
    const schema_component *component = cursor->query->terms[term].component;
    held_column *held = &cursor->columns[term];
    PAWL_TRY(txn_check_writable(txn));
    if (held->view == NULL || !held->is_copy) {
        PAWL_TRY(fetch(cursor, term, true));
    }
    held->is_written = true;
    if (held->is_copy) {
        const size_t bytes = (size_t)cursor->count * component->size;
        memcpy(held->view + bytes, held->view, bytes);
        return PAWL_OK;
    }
    page_dirty_span(&cursor->span.block->pages[cursor->table->column_of[component->number]],
                    &txn->world->storage.dirty_pages, cursor->span.first,
                    cursor->span.first + cursor->count);
    return PAWL_OK;
}

static pawl_status find_term(const pawl_cursor *cursor, const char *name, size_t size, bool write,
                             uint32_t *found) {
    for (uint32_t i = 0; name != NULL && i < cursor->query->term_count; i++) {
        const query_term *term = &cursor->query->terms[i];
        if (term->component->name[0] != name[0] || strcmp(term->component->name, name) != 0 ||
            (term->flags & (write ? TERM_WRITTEN : TERM_COLUMN)) == 0) {
            continue;
        }
        *found = i;
        return value_check_size(term->component, size);
    }
    return FAIL(PAWL_DENIED, "the query does not list component \"%.200s\"; add it to its `%s`",
                name_of(name).text, write ? "writes" : "reads");
}

static void *hand_out(pawl_run *run, const char *name, size_t size, bool write) {
    pawl_cursor *cursor = (pawl_cursor *)run;
    if (run == NULL || txn_check_thread(cursor->txn) != PAWL_OK) {
        return NULL;
    }
    uint32_t term = 0;
    pawl_status status = cursor->count > 0 ? find_term(cursor, name, size, write, &term)
                                           : FAIL(PAWL_MISUSE, "the run was let go already");
    const held_column *held = &cursor->columns[term];
    if (status == PAWL_OK && write && !held->is_written) {
        status = take_for_writing(cursor, term);
    } else if (status == PAWL_OK && held->view == NULL) {
        status = fetch(cursor, term, false);
    }
    if (UNLIKELY(status != PAWL_OK)) {
        cursor_fail(cursor, status);
        return NULL;
    }
    return held->view;
}

const void *pawl_run_column(pawl_run *run, const char *component, size_t size) {
    return hand_out(run, component, size, false);
}

void *pawl_run_column_mut(pawl_run *run, const char *component, size_t size) {
    return hand_out(run, component, size, true);
}

/* Writing a copy back must not undo what the transaction, or its system's side-transaction, wrote
 * to the row since the copy was made. In-place data that it does not own promises no conflicts. */
static pawl_status check_copy_is_current(pawl_txn *txn, const row_ref *ref, uint32_t column,
                                         const schema_component *component, const void *before) {
    const uint8_t *current = row_staged_value(ref, column);
    if (current == NULL && txn->grant != NULL && txn_writes_in_place(txn, component)) {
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

/* What write_back does for rows that need no more than their bytes. It stops at one that has
 * changed meanwhile, and leaves that to be reported. */
static pawl_status scatter(const pawl_cursor *cursor, db_page *written, const uint8_t *values,
                           uint32_t *done) {
    const size_t size = written->size;
    const uint8_t *before = values + size * cursor->count;
    uint64_t changed[BLOCK_CLUSTERS] = {0};
    PAWL_TRY(txn_hold(cursor->txn, written));
    uint8_t *first = page_value(written, 0);
    row_selection scattered = cursor->span;
    for (scattered.count = 0; scattered.count < cursor->count; scattered.count++) {
        const size_t at = scattered.count * size;
        const uint32_t row = scattered.listed[scattered.count];
        if (!bytes_equal(first + row * size, before + at, size)) {
            break;
        }
        changed[row / CLUSTER_ROWS] |= bytes_equal(values + at, before + at, size) ? 0 : bit(row);
        bytes_copy(first + row * size, values + at, size);
    }
    *done = scattered.count;
    page_dirty_rows(written, &cursor->txn->world->storage.dirty_pages, changed);
    return written->is_position
               ? spatial_follow_writes(cursor->txn->world->realms, &cursor->txn->world->lock,
                                       scattered, values)
               : PAWL_OK;
}

static pawl_status write_back(const pawl_cursor *cursor, uint32_t term) {
    const schema_component *component = cursor->query->terms[term].component;
    const uint32_t column = cursor->table->column_of[component->number];
    const size_t size = component->size;
    const uint8_t *values = cursor->columns[term].view;
    const uint8_t *before = values + size * cursor->count;
    db_page *plain = may_write_page(cursor->txn, component) ? plain_page(cursor, column) : NULL;
    uint32_t done = 0;
    if (plain != NULL) {
        PAWL_TRY(scatter(cursor, plain, values, &done));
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

/* Taking the page for writing counts as writing each row of the run. */
static pawl_status let_go_of_page(const pawl_cursor *cursor, uint32_t term) {
    const db_page *written =
        &cursor->span.block
             ->pages[cursor->table->column_of[cursor->query->terms[term].component->number]];
    row_selection rows = cursor->span;
    rows.count = cursor->count;
    if (written->is_position) {
        PAWL_TRY(spatial_follow_writes(cursor->txn->world->realms, &cursor->txn->world->lock, rows,
                                       cursor->columns[term].view));
    }
    for (uint32_t i = 0; i < cursor->count && UNLIKELY(page_has_versions(written)); i++) {
        PAWL_TRY(row_check_not_overtaken(cursor->txn, written, cursor->span.first + i));
    }
    return PAWL_OK;
}

void columns_let_go(pawl_cursor *cursor) {
    pawl_txn *txn = cursor->txn;
    /* What it writes lies behind it, so only other cursors must look again. */
    const bool was_current = cursor->changes == txn->changes;
    for (uint32_t i = 0; cursor->count > 0 && i < cursor->query->term_count; i++) {
        held_column *held = &cursor->columns[i];
        txn->changes += held->is_written;
        pawl_status status = PAWL_OK;
        if (held->is_written) {
            status = held->is_copy ? write_back(cursor, i) : let_go_of_page(cursor, i);
        }
        if (UNLIKELY(status != PAWL_OK)) {
            cursor_fail(cursor, status);
            error_save(&txn->failure, status);
        }
        forget(held);
    }
    cursor->changes = was_current ? txn->changes : cursor->changes;
    cursor->count = cursor->run.count = 0;
}

void columns_trim(pawl_cursor *cursor, size_t keep_bytes) {
    for (uint32_t i = 0; i < cursor->query->term_count; i++) {
        held_column *held = &cursor->columns[i];
        forget(held);
        if (held->copy.capacity > keep_bytes) {
            buffer_release(cursor->txn->world->os, &held->copy);
        }
    }
}
