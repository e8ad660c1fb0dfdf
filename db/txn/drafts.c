#include "db/txn/drafts.h"

#include "db/mvcc/visibility.h"
#include "db/space/spatial_index.h"
#include "db/space/strays.h"
#include "db/txn/overlay.h"
#include "db/txn/own_grid.h"

enum {
    /* Staging and committing a row costs about as much as copying and comparing so many bytes. */
    ROW_COST_BYTES = 1024,
    MIN_STAGED_ROWS = 8,
    /* A page that is larger is drafted only for a run with one in WIDE_SHARE of its rows. */
    WIDE_PAGE_BYTES = 256 << 10,
    WIDE_SHARE = 8
};

void drafts_begin_unit(pawl_txn *txn, const cluster_range *range) {
    ASSERT(txn->role == TXN_SYSTEM &&
           range->first % BLOCK_CLUSTERS + range->count <= BLOCK_CLUSTERS);
    txn->draft_scope = DRAFTS_UNIT;
    txn->unit_block =
        table_block(&txn->world->storage.tables[range->archetype], range->first / BLOCK_CLUSTERS);
    txn->unit_clusters = (uint32_t)low_bits(range->count) << range->first % BLOCK_CLUSTERS;
    txn->sees_drafts = true;
}

/* Copies a Versioned page as the snapshot sees it. A row with versions is not read from the page,
 * where it may be being folded, unless the snapshot sees none of them. */
static void copy_with_versions(const db_page *page, uint64_t snapshot, uint8_t *to) {
    const size_t size = page->size;
    uint64_t versioned[BLOCK_CLUSTERS];
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        versioned[cluster] = versioned_rows(page, cluster);
    }
    const page_image *plain = page_image_at(page, snapshot);
    const uint32_t rows = (uint32_t)min_u64(
        atomic_load_explicit(&page->block->used_rows, memory_order_relaxed), plain->rows);
    for (uint32_t row = 0; row < rows;) {
        const uint32_t end = (uint32_t)min_u64(row_bits_find(versioned, row, true), rows);
        memcpy(to + row * size, plain->bytes + row * size, (end - row) * size);
        if (end < rows) {
            bytes_copy(to + end * size, value_at(page, end, snapshot), size);
        }
        row = end + 1;
    }
}

static pawl_status open_draft(pawl_txn *txn, db_page *page, page_draft **draft) {
    PAWL_TRY(txn_hold(txn, page));
    page_image *before = NULL;
    uint64_t edition = 0;
    if (!page->is_single && page_has_versions(page)) {
        if ((before = page_pool_take(page_pool_of(page), page_latest(page)->rows)) == NULL) {
            return FAIL_MEMORY();
        }
        copy_with_versions(page, txn->snapshot, before->bytes);
    } else {
        before = image_share(page_latest(page));
        edition = atomic_load_explicit(&page->edition, memory_order_relaxed);
    }
    PAWL_TRY(page_draft_open(&txn->world->storage, page, before, edition, draft));
    (*draft)->next = txn->drafts;
    txn->drafts = *draft;
    txn->sees_drafts = true;
    return PAWL_OK;
}

/* A side-transaction of another unit may change a row's cell, so a unit compares with a copy. See
 * txn_check_may_relocate for where it may not. */
static pawl_status copy_cells(const pawl_txn *txn, page_draft *draft) {
    const block_locations *locations = draft->page->block->locations;
    if (draft->cells == NULL &&
        (draft->cells = memory_allocate(txn->world->os, sizeof locations->cells)) != NULL) {
        memcpy(draft->cells, locations->cells, sizeof locations->cells);
    }
    return draft->cells != NULL ? PAWL_OK : FAIL_MEMORY();
}

/* Units share drafts, so they open them under the commit lock. Each fills its own clusters without
 * it. */
static pawl_status open_shared(pawl_txn *txn, db_page *page, bool writes, page_draft **draft) {
    PAWL_TRY(txn_hold(txn, page));
    mutex_lock(&txn->world->lock);
    *draft = atomic_load(&page->draft);
    pawl_status status = *draft == NULL ? open_draft(txn, page, draft) : PAWL_OK;
    if (status == PAWL_OK && writes) {
        status = draft_allocate(*draft);
    }
    if (status == PAWL_OK && writes && page->is_position &&
        !bits_have(txn->grant->chooses_by_location, page->block->table->archetype->number)) {
        status = copy_cells(txn, *draft);
    }
    mutex_unlock(&txn->world->lock);
    return status;
}

pawl_status drafts_pin(pawl_txn *txn, db_page *page) {
    ASSERT(txn->draft_scope == DRAFTS_UNIT && page->block == txn->unit_block);
    page_draft *draft = atomic_load_explicit(&page->draft, memory_order_acquire);
    return draft == NULL ? open_shared(txn, page, false, &draft) : PAWL_OK;
}

page_draft *drafts_taken(const pawl_txn *txn, const db_page *page, uint32_t row) {
    page_draft *draft = txn_draft(txn, page, row);
    return draft != NULL && (atomic_load_explicit(&draft->filled, memory_order_relaxed) >>
                                 row / CLUSTER_ROWS &
                             1) != 0
               ? draft
               : NULL;
}

static pawl_status take(pawl_txn *txn, db_page *page, page_draft **taken) {
    page_draft *draft = NULL;
    if (txn->draft_scope == DRAFTS_UNIT) {
        PAWL_TRY(open_shared(txn, page, true, &draft));
        draft_fill(draft, txn->unit_clusters);
    } else {
        if ((draft = atomic_load_explicit(&page->draft, memory_order_relaxed)) == NULL) {
            PAWL_TRY(open_draft(txn, page, &draft));
        }
        PAWL_TRY(draft_allocate(draft));
        draft_fill(draft, ALL_CLUSTERS);
    }
    txn->page_epoch++;
    *taken = draft;
    return PAWL_OK;
}

static uint64_t used_rows(const db_page *page) {
    return atomic_load_explicit(&page->block->used_rows, memory_order_relaxed);
}

/* While an old snapshot retains page versions, few changes take less memory as row versions. A
 * handler stages its keys, because the runtime looks among them for timers that it has set. */
static bool is_draftable(const pawl_txn *txn, const db_page *page) {
    return page->is_draftable &&
           !(page->is_indexed && (txn->grant == NULL || txn->grant->has_handler)) &&
           (atomic_load_explicit(&page->newest, memory_order_relaxed) == NULL || !page->is_sparse);
}

pawl_status drafts_take(pawl_txn *txn, db_page *page, uint32_t row, uint32_t count,
                        page_draft **draft) {
    *draft = drafts_taken(txn, page, row);
    if (*draft != NULL || !is_draftable(txn, page) || !txn_owns_row(txn, page->block, row)) {
        return PAWL_OK;
    }
    const bool is_worth_it = page_bytes(page) <= WIDE_PAGE_BYTES ||
                             used_rows(page) * page->size <= WIDE_PAGE_BYTES ||
                             (uint64_t)count * WIDE_SHARE >= used_rows(page);
    return is_worth_it ? take(txn, page, draft) : PAWL_OK;
}

static bool is_worth_a_draft(const db_page *page, uint64_t written_rows) {
    return written_rows >= MIN_STAGED_ROWS &&
           written_rows * (ROW_COST_BYTES + 2 * (uint64_t)page->size) >=
               used_rows(page) * page->size;
}

pawl_status drafts_take_for_row(pawl_txn *txn, db_page *page, uint32_t row, page_draft **draft) {
    *draft = drafts_taken(txn, page, row);
    if (*draft != NULL || !is_draftable(txn, page) || txn->draft_scope != DRAFTS_ALL) {
        return PAWL_OK;
    }
    const bool counts_on = page->staged_at == (uint32_t)txn->snapshot;
    page->staged_at = (uint32_t)txn->snapshot;
    page->staged_rows = counts_on ? (uint16_t)min_u64(page->staged_rows + 1U, BLOCK_ROWS) : 1;
    page->is_busy |= is_worth_a_draft(page, page->staged_rows);
    return page->is_busy ? take(txn, page, draft) : PAWL_OK;
}

/* The log copies touched rows stretch by stretch, so short gaps count as touched too. */
void drafts_touch(page_draft *draft, const row_selection *rows) {
    if (rows->bits == NULL || 2 * rows->count >= rows->end - rows->first) {
        row_bits_add_span(draft->touched, rows->first, rows->end);
        return;
    }
    FOR_EACH_CLUSTER (cluster, rows) {
        draft->touched[cluster] |= rows->bits[cluster];
    }
}

static written_positions positions_of(const pawl_txn *txn, const page_draft *draft) {
    const db_block *block = draft->page->block;
    return (written_positions){txn->world->realms, block, draft->after->bytes, draft->rows,
                               draft->cells != NULL ? draft->cells : block->locations->cells};
}

/* A row that strayed before may have gone on, or come back. One whose link is staged may be
 * anywhere. */
static void tell_searches(pawl_txn *txn, const page_draft *draft, uint32_t cluster,
                          uint64_t written) {
    const db_page *page = draft->page;
    const pawl_entity *ids = block_ids(page->block) + (size_t)cluster * CLUSTER_ROWS;
    txn->has_indexed_drafts |= page->is_indexed;
    for (uint64_t left =
             page->is_position && txn->own_grid.is_mapped
                 ? (txn->writes.count > 0 ? UINT64_MAX : draft->strays[cluster]) & written
                 : 0;
         left != 0;) {
        own_grid_follow(txn, ids[take_bit(&left)]);
    }
    while (page->is_indexed && txn->overlays != NULL && written != 0) {
        overlays_follow(txn, ids[take_bit(&written)]);
    }
}

OUT_OF_LINE void drafts_follow_keys(pawl_txn *txn, page_draft *draft, const row_selection *rows) {
    FOR_EACH_CLUSTER (cluster, rows) {
        const uint64_t written = selected_in(rows, cluster);
        if (draft->page->is_position && written != 0) {
            const written_positions positions = positions_of(txn, draft);
            draft->strays[cluster] |= strays_among(&positions, cluster, written);
        }
        tell_searches(txn, draft, cluster, written);
    }
}

void drafts_follow_row(pawl_txn *txn, page_draft *draft, uint32_t row) {
    if (draft->page->is_position) {
        const written_positions positions = positions_of(txn, draft);
        draft->strays[row / CLUSTER_ROWS] |= is_stray(&positions, row) ? bit(row) : 0;
    }
    if (draft->page->is_indexed || txn->own_grid.is_mapped) {
        tell_searches(txn, draft, row / CLUSTER_ROWS, bit(row));
    }
}

static pawl_status visit_draft(pawl_txn *txn, const page_draft *draft,
                               const schema_component *component, drafted_row_visitor *visit,
                               const void *user) {
    const db_page *page = draft->page;
    if (component != NULL ? page_component(page) != component : !page->is_position) {
        return PAWL_OK;
    }
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        const uint32_t start = cluster * CLUSTER_ROWS;
        const uint64_t *rows = component != NULL ? draft->touched : draft->strays;
        for (uint64_t left = txn_owns_row(txn, page->block, start) ? rows[cluster] : 0;
             left != 0;) {
            PAWL_TRY(visit(txn, draft, start + take_bit(&left), user));
        }
    }
    return PAWL_OK;
}

/* A unit's drafts are those of its block, whichever unit has opened them. */
pawl_status drafts_visit(pawl_txn *txn, const schema_component *component,
                         drafted_row_visitor *visit, const void *user) {
    const db_block *block = txn->draft_scope == DRAFTS_UNIT ? txn->unit_block : NULL;
    for (uint32_t i = 0; block != NULL && i < block->table->archetype->column_count; i++) {
        const page_draft *draft =
            atomic_load_explicit(&block->pages[i].draft, memory_order_acquire);
        if (draft != NULL) {
            PAWL_TRY(visit_draft(txn, draft, component, visit, user));
        }
    }
    for (const page_draft *draft = block == NULL ? txn->drafts : NULL; draft != NULL;
         draft = draft->next) {
        PAWL_TRY(visit_draft(txn, draft, component, visit, user));
    }
    return PAWL_OK;
}

pawl_status drafts_write_row(pawl_txn *txn, page_draft *draft, uint32_t row, const void *value) {
    const db_page *page = draft->page;
    if (UNLIKELY(txn->undo.depth > 0)) {
        PAWL_TRY(undo_keep_drafted(txn, draft, row, 1));
    }
    bits_add(draft->touched, row);
    memmove(draft->after->bytes + (size_t)row * page->size, value, page->size);
    drafts_follow_row(txn, draft, row);
    return PAWL_OK;
}

void drafts_adopt(pawl_txn *txn, pawl_txn *from) {
    txn->was_overtaken |= from->was_overtaken;
    while (from->drafts != NULL) {
        page_draft *draft = from->drafts;
        from->drafts = draft->next;
        draft->next = txn->drafts;
        txn->drafts = draft;
    }
}

/* `is_unchanged` says that `after` equals `before` in the clusters that are filled. */
static void drop(page_draft **link, bool is_unchanged) {
    page_draft *draft = *link;
    *link = draft->next;
    const bool is_copy =
        is_unchanged && (draft->is_prefilled || atomic_load(&draft->filled) == ALL_CLUSTERS);
    draft->page->is_busy = false;
    page_draft_close(draft);
    image_release(draft->before);
    draft->before = NULL;
    draft_make_spare(draft, is_copy ? draft->edition : 0);
}

void drafts_settle(pawl_txn *txn) {
    txn->draft_scope = DRAFTS_ALL;
    txn->sees_drafts = true;
    for (page_draft **link = &txn->drafts; *link != NULL;) {
        page_draft *draft = *link;
        if (atomic_load_explicit(&draft->filled, memory_order_relaxed) == 0 ||
            !draft_has_changes(draft)) {
            drop(link, true);
        } else {
            uint32_t touched = 0;
            for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
                touched += count_bits(draft->touched[cluster]);
            }
            /* A page that a query takes whole says nothing of the writes by id. */
            draft->page->is_busy = (touched < draft->rows || draft->page->is_busy) &&
                                   is_worth_a_draft(draft->page, touched);
            draft_fill(draft, ALL_CLUSTERS);
            link = &draft->next;
        }
    }
    txn->has_changes |= txn->drafts != NULL;
}

OUT_OF_LINE void drafts_end(pawl_txn *txn) {
    while (txn->drafts != NULL) {
        drop(&txn->drafts, false);
    }
    images_release_kept(&txn->kept_images);
    txn->draft_scope = DRAFTS_NONE;
    txn->sees_drafts = txn->was_overtaken = false;
    txn->turn = NULL;
}
