/* Hands out a run's columns: the page's image or the system's draft, where the transaction may use
 * that as it lies, and else a copy. */
#include "db/query/cursor_state.h"
#include "db/schema/values.h"

enum { PREFETCH_CLUSTER_BYTES = 512 };

void run_number_rows(pawl_cursor *cursor) {
    uint32_t count = 0;
    FOR_EACH_CLUSTER (cluster, &cursor->span) {
        for (uint64_t rows = cursor->span.bits[cluster]; rows != 0;) {
            cursor->row_numbers[count++] = (uint16_t)(cluster * CLUSTER_ROWS + take_bit(&rows));
        }
    }
    cursor->has_row_numbers = true;
}

row_ref run_row(pawl_cursor *cursor, uint32_t number) {
    const row_selection *span = &cursor->span;
    row_ref ref;
    if (cursor->listed == NULL) {
        ASSERT(span->block != NULL);
        if (span->bits != NULL && !cursor->has_row_numbers) {
            run_number_rows(cursor);
        }
        (void)row_locate_in(cursor->txn, span->block,
                            span->bits != NULL ? cursor->row_numbers[number] : span->first + number,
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

/* Finds the span's rows whose values may not be those of the page's image: the staged ones, and if
 * `has_versions` those with versions. Finding them all first lets their cache misses overlap. */
static pawl_status find_patches(const pawl_cursor *cursor, const db_page *page, bool has_versions,
                                patch *patches, uint32_t *patch_count) {
    pawl_txn *txn = cursor->txn;
    uint32_t count = 0;
    PAWL_TRY(write_set_map_clusters(&txn->writes));
    FOR_EACH_CLUSTER (cluster, &cursor->span) {
        uint64_t rows = has_versions ? versioned_rows(page, cluster) : 0;
        /* The copy that follows can be on its way meanwhile. */
        prefetch_bytes(page_value(page, cluster * CLUSTER_ROWS),
                       min_u64((size_t)page->size * CLUSTER_ROWS, PREFETCH_CLUSTER_BYTES));
        rows |= txn->writes.count > 0 ? write_set_cluster(&txn->writes, page->block, cluster) : 0;
        for (rows &= selected_in(&cursor->span, cluster); rows != 0;) {
            const uint32_t row = cluster * CLUSTER_ROWS + take_bit(&rows);
            patches[count++].row = row;
            version_prefetch(page, row);
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t row = patches[i].row;
        const staged_row *staged = txn->writes.count > 0
                                       ? write_set_find(&txn->writes, block_ids(page->block)[row])
                                       : NULL;
        const uint8_t *value = staged != NULL ? staged_value(staged, page->column) : NULL;
        patches[i].value = value != NULL ? value : resident_value(txn, page, row);
    }
    *patch_count = count;
    return PAWL_OK;
}

/* Drops the patches that are the image's own values, and returns how many are left. */
static uint32_t keep_patches(patch *patches, uint32_t count, const uint8_t *image, size_t size) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        patches[kept] = patches[i];
        kept += patches[i].value != image + patches[i].row * size;
    }
    return kept;
}

/* Copies the selected rows from `first` to before `end`, and returns the end of the copy. */
static uint8_t *copy_part(const row_selection *rows, uint32_t first, uint32_t end,
                          const uint8_t *image, size_t size, uint8_t *to) {
    if (rows->bits == NULL) {
        memcpy(to, image + first * size, (end - first) * size);
        return to + (end - first) * size;
    }
    for (uint32_t cluster = first / CLUSTER_ROWS; first < end && cluster * CLUSTER_ROWS < end;
         cluster++) {
        const uint64_t word = rows->bits[cluster] & cluster_bits(cluster, first, end);
        to = pack_rows(to, image + (size_t)cluster * CLUSTER_ROWS * size, size, &word, 1);
    }
    return to;
}

/* A patched row is never read from the image, where it may be being folded. */
static void copy_patched(const row_selection *rows, const uint8_t *image, size_t size,
                         const patch *patches, uint32_t count, uint8_t *to) {

    uint32_t row = rows->first;
    for (uint32_t i = 0; i < count; i++) {
        to = copy_part(rows, row, patches[i].row, image, size, to);
        bytes_copy(to, patches[i].value, size);
        to += size;
        row = patches[i].row + 1;
    }
    (void)copy_part(rows, row, rows->end, image, size, to);
}

/* Notes the live values of a copy, unless the commit checks their whole column. */
static void note_values(pawl_cursor *cursor, uint32_t term) {
    pawl_txn *txn = cursor->txn;
    const schema_component *component = cursor->query->terms[term].component;
    const uint8_t *values = cursor->columns[term].view;
    const uint8_t *has = (cursor->query->terms[term].flags & TERM_OPTIONAL) != 0
                             ? cursor->columns[term].has.data
                             : NULL;
    if (!txn_validates_reads(txn, component) || (cursor->is_noted_whole && txn->is_serializable)) {
        return;
    }
    for (size_t i = 0; i < cursor->count; i++) {
        const row_ref ref = run_row(cursor, (uint32_t)i);
        row_ref room;
        const row_ref *holder = row_holder(txn, &ref, component, &room);
        const uint32_t column = holder != NULL ? row_column(holder, component) : NO_COLUMN;
        if (holder != NULL && (has == NULL || has[i]) && row_staged_value(holder, column) == NULL) {
            reads_note_value(txn, holder, column, values + i * component->size);
        }
    }
}

/* Keeps a view that lies in a page valid. An application's snapshot may expire meanwhile. */
static void keep_view(const pawl_txn *txn, held_column *held, db_page *page, page_image *image) {
    if (txn->grant == NULL) {
        ASSERT(held->shared == NULL && image != NULL);
        held->shared = image_share(image);
    } else if (UNLIKELY(page->is_paged) && held->pinned == NULL) {
        atomic_fetch_add(&page->pins, 1);
        held->pinned = page;
    }
}

void column_forget(held_column *held) {
    if (UNLIKELY(held->pinned != NULL)) {
        atomic_fetch_sub(&held->pinned->pins, 1);
        held->pinned = NULL;
    }
    if (held->shared != NULL) {
        image_release(held->shared);
        held->shared = NULL;
    }
    held->view = NULL;
    held->draft = NULL;
    held->is_written = held->has_before = false;
}

/* Whether one image of the page holds the unstaged values of all the run's rows. */
static bool has_one_image(const pawl_cursor *cursor, const db_page *page) {
    const pawl_txn *txn = cursor->txn;
    if (txn->grant == NULL) {
        /* Since the snapshot, a fence may have moved live values to other pages. */
        return !page->is_single || !page_has_versions(&page->block->identity);
    }
    return txn->draft_scope != DRAFTS_UNIT || cursor->is_unit || page->block != txn->unit_block;
}

static bool has_row_versions(const pawl_cursor *cursor, const db_page *page) {
    return !page->is_single && page_has_versions(page) &&
           txn_draft(cursor->txn, page, cursor->span.first) == NULL;
}

/* Whether a column's values must be those of the moment when its run was chosen; see noting_admit.
 */
static bool is_admitted_by_run(const pawl_cursor *cursor, const schema_component *component) {
    return cursor->reads_live && cursor->txn->reads.is_kept &&
           component->storage == PAWL_COMMIT_ONLY;
}

/* Whether only the transaction itself can change what it sees of the page, and has staged none of
 * it. */
static bool may_keep_source(const pawl_cursor *cursor, const db_page *page) {
    const pawl_txn *txn = cursor->txn;
    return txn->role == TXN_SYSTEM && txn->writes.count == 0 && !txn->was_overtaken &&
           !page->is_paged && !cursor->locks && !cursor->reads_live;
}

void columns_forget_sources(pawl_cursor *cursor) {
    for (uint32_t i = 0; cursor->has_sources && i < cursor->query->term_count; i++) {
        cursor->columns[i].source_page = NULL;
    }
    cursor->has_sources = false;
}

/* Gives a term's column a view. A system's column that the query may write is fetched from a draft
 * even for reading, so that both of its pointers show the same values. */
HOT_PATH OUT_OF_LINE static pawl_status fetch(pawl_cursor *cursor, uint32_t term, bool write) {
    pawl_txn *txn = cursor->txn;
    const schema_component *component = cursor->query->terms[term].component;
    const size_t size = component->size;
    const bool is_optional = (cursor->query->terms[term].flags & TERM_OPTIONAL) != 0;
    held_column *held = &cursor->columns[term];
    db_page *page = run_page(cursor, term);
    page = page != NULL && has_one_image(cursor, page) ? page : NULL;
    if (UNLIKELY(is_optional)) {
        bool is_whole = false;
        PAWL_TRY(column_prepare_optional(cursor, term, page, &is_whole));
        page = is_whole ? page : NULL;
    }
    if (page != NULL && (cursor->query->terms[term].flags & TERM_WRITTEN) != 0) {
        PAWL_TRY(drafts_take(txn, page, cursor->span.first, cursor->count, &held->draft));
    }

    patch patches[BLOCK_ROWS];
    uint32_t patch_count = 0;
    const uint8_t *image = NULL;
    if (page != NULL) {
        PAWL_TRY(txn_hold(txn, page));
        const bool has_versions = has_row_versions(cursor, page);
        if (has_versions || txn->writes.count > 0) {
            PAWL_TRY(find_patches(cursor, page, has_versions, patches, &patch_count));
        }
        const page_draft *draft = txn_draft(txn, page, cursor->span.first);
        page_image *seen = draft == NULL ? page_image_at(page, txn->snapshot) : NULL;
        image = draft == NULL ? seen->bytes : draft_bytes(draft, cursor->span.first);
        patch_count = keep_patches(patches, patch_count, image, size);
        /* A column for reading shows no later write, whether that is staged or drafted. */
        const bool is_changeable =
            held->draft == NULL && drafts_taken(txn, page, cursor->span.first) != NULL;
        if (!has_versions && !is_changeable && !is_optional && may_keep_source(cursor, page) &&
            (held->draft != NULL) == ((cursor->query->terms[term].flags & TERM_WRITTEN) != 0)) {
            held->source_page = page;
            held->source = image;
            held->source_draft = held->draft;
            cursor->has_sources = true;
        }
        if (patch_count == 0 && cursor->span.bits == NULL && !is_changeable &&
            (!write || held->draft != NULL || may_write_in_page(component)) &&
            !(cursor->locks && txn_needs_lock(txn, component)) &&
            !txn_validates_reads(txn, component) && !is_admitted_by_run(cursor, component)) {
            held->view = (uint8_t *)image + cursor->span.first * size;
            held->is_copy = false;
            keep_view(txn, held, page, seen);
            return PAWL_OK;
        }
    }
    PAWL_TRY(MEMORY_RESERVE(txn->world->os, held->copy.data, held->copy.capacity,
                            (cursor->span.bits != NULL ? 3 : 2) * size * cursor->count));
    held->view = held->copy.data;
    held->is_copy = true;
    held->is_patched = image == NULL || patch_count > 0;
    if (image != NULL && patch_count == 0 && cursor->span.bits != NULL) {
        run_pack(cursor, held->view, image, size);
    } else if (image != NULL) {
        copy_patched(&cursor->span, image, size, patches, patch_count, held->view);
    } else {
        PAWL_TRY(column_gather(cursor, term, held->view));
    }
    note_values(cursor, term);
    return PAWL_OK;
}

/* Does what fetch does, if the column's source serves this run too. */
static inline bool fetch_from_source(pawl_cursor *cursor, held_column *held, size_t size) {
    const pawl_txn *txn = cursor->txn;
    const row_selection *rows = &cursor->span;
    if (held->source_page == NULL || cursor->listed != NULL ||
        held->source_page->block != rows->block || cursor->changes != txn->changes ||
        txn->was_overtaken ||
        (rows->bits != NULL && held->copy.capacity < 3 * size * rows->count)) {
        return false;
    }
    held->draft = held->source_draft;
    held->is_patched = false;
    held->is_copy = rows->bits != NULL;
    held->view = held->is_copy ? held->copy.data : (uint8_t *)held->source + rows->first * size;
    if (held->is_copy) {
        run_pack(cursor, held->view, held->source, size);
    }
    return true;
}

pawl_status columns_refresh(pawl_cursor *cursor) {
    for (uint32_t i = 0; cursor->count > 0 && i < cursor->query->term_count; i++) {
        const schema_component *component = cursor->query->terms[i].component;
        const size_t bytes = (size_t)cursor->count * component->size;
        const held_column *held = &cursor->columns[i];
        if (held->view != NULL && held->is_copy) {
            PAWL_TRY(column_gather(cursor, i, held->view));
            memcpy(held->view + bytes, held->view, bytes);
            cursor->columns[i].is_patched = true;
            note_values(cursor, i);
        }
    }
    return PAWL_OK;
}

bool column_is_early(const pawl_cursor *cursor, const query_term *term) {
    const pawl_txn *txn = cursor->txn;
    const bool is_admitted = is_admitted_by_run(cursor, term->component);
    if (cursor->is_unit && !term->component->is_attachable) {
        return false;
    }
    return ((term->flags & TERM_COLUMN) != 0 &&
            (is_admitted || txn_needs_lock(txn, term->component))) ||
           ((term->flags & TERM_COMPARED) != 0 && txn_validates_reads(txn, term->component));
}

pawl_status columns_fetch_early(pawl_cursor *cursor) {
    for (uint32_t i = 0; i < cursor->query->term_count; i++) {
        if (column_is_early(cursor, &cursor->query->terms[i])) {
            PAWL_TRY(fetch(cursor, i, false));
        }
    }
    return PAWL_OK;
}

static pawl_status take_for_writing(pawl_cursor *cursor, uint32_t term) {
    pawl_txn *txn = cursor->txn;
    const schema_component *component = cursor->query->terms[term].component;
    const size_t bytes = (size_t)cursor->count * component->size;
    held_column *held = &cursor->columns[term];
    PAWL_TRY(txn_check_writable(txn));
    if (held->view == NULL || (!held->is_copy && held->draft == NULL)) {
        PAWL_TRY(fetch(cursor, term, true));
    }
    if (held->is_copy) {
        memcpy(held->view + bytes, held->view, bytes);
    } else if (held->draft != NULL) {
        if (UNLIKELY(txn->undo.depth > 0)) {
            PAWL_TRY(undo_keep_drafted(txn, held->draft, cursor->span.first, cursor->count));
        }
        drafts_touch(held->draft, &cursor->span);
    } else if (page_watchers(run_page(cursor, term)) != 0) {
        PAWL_TRY(MEMORY_RESERVE(txn->world->os, held->copy.data, held->copy.capacity, bytes));
        memcpy(held->copy.data, held->view, bytes);
        held->has_before = true;
    }
    held->is_written = true;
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

HOT_PATH OUT_OF_LINE static void *hand_out(pawl_run *run, const char *name, size_t size,
                                           bool write) {
    pawl_cursor *cursor = (pawl_cursor *)run;
    if (run == NULL || txn_check_thread(cursor->txn) != PAWL_OK) {
        return NULL;
    }
    uint32_t term = 0;
    pawl_status status = cursor->count > 0 ? find_term(cursor, name, size, write, &term)
                                           : FAIL(PAWL_MISUSE, "the run was let go already");
    held_column *held = &cursor->columns[term];
    if (status == PAWL_OK && held->view == NULL) {
        (void)fetch_from_source(cursor, held, size);
    }
    if (status == PAWL_OK && (write ? !held->is_written : held->view == NULL)) {
        status = txn_enter(cursor->txn);
        if (status == PAWL_OK) {
            status = txn_leave(cursor->txn,
                               write ? take_for_writing(cursor, term) : fetch(cursor, term, false));
        }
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

void columns_trim(pawl_cursor *cursor, size_t keep_bytes) {
    columns_forget_sources(cursor);
    for (uint32_t i = 0; i < cursor->query->term_count; i++) {
        held_column *held = &cursor->columns[i];
        column_forget(held);
        if (held->copy.capacity > keep_bytes) {
            buffer_release(cursor->txn->world->os, &held->copy);
        }
    }
}

static pawl_status find_optional(const pawl_cursor *cursor, const char *name, uint32_t *found) {
    for (*found = 0; *found < cursor->query->term_count; ++*found) {
        const query_term *term = &cursor->query->terms[*found];
        if ((term->flags & TERM_OPTIONAL) != 0 &&
            name_equals(name_of(name), term->component->name)) {
            return PAWL_OK;
        }
    }
    *found = 0;
    return FAIL(PAWL_DENIED, "the query does not list component \"%.200s\" in its `optional`",
                name_of(name).text);
}

const bool *pawl_run_has(pawl_run *run, const char *component) {
    pawl_cursor *cursor = (pawl_cursor *)run;
    if (run == NULL || txn_check_thread(cursor->txn) != PAWL_OK) {
        return NULL;
    }
    uint32_t term = 0;
    pawl_status status = cursor->count > 0 ? find_optional(cursor, component, &term)
                                           : FAIL(PAWL_MISUSE, "the run was let go already");
    if (status == PAWL_OK && cursor->columns[term].view == NULL &&
        (status = txn_enter(cursor->txn)) == PAWL_OK) {
        status = txn_leave(cursor->txn, fetch(cursor, term, false));
    }
    if (status != PAWL_OK) {
        cursor_fail(cursor, status);
        return NULL;
    }
    return (const bool *)cursor->columns[term].has.data;
}
