#include "db/storage/draft.h"

static void make_warm(db_storage *storage, db_page *page) {
    page->was_drafted = true;
    if (!atomic_load_explicit(&page->is_warm, memory_order_relaxed)) {
        atomic_store(&page->is_warm, true);
        /* Only a sweep reads the list, once no system is running. */
        page->next_warm =
            atomic_exchange_explicit(&storage->warm_pages, page, memory_order_relaxed);
    }
}

pawl_status page_draft_open(db_storage *storage, db_page *page, page_image *before,
                            uint64_t edition, page_draft **opened) {
    ASSERT(atomic_load(&page->draft) == NULL);
    page_draft *draft = atomic_exchange_explicit(&page->spare, NULL, memory_order_acquire);
    if (draft == NULL && (draft = memory_zeroed(storage->os, sizeof *draft)) == NULL) {
        image_release(before);
        return FAIL_MEMORY();
    }
    make_warm(storage, page);
    if (page->is_paged) {
        atomic_fetch_add(&page->pins, 1);
    }
    draft->page = page;
    draft->before = before;
    if (draft->after != NULL && draft->after->rows != before->rows) {
        image_release(draft->after);
        draft->after = NULL;
    }
    draft->is_prefilled = draft->after != NULL && edition != 0 && draft->edition == edition;
    draft->edition = edition;
    draft->has_records = false;
    draft->rows = (uint32_t)min_u64(
        atomic_load_explicit(&page->block->used_rows, memory_order_relaxed), before->rows);
    atomic_store_explicit(&draft->filled, 0, memory_order_relaxed);
    memset(draft->touched, 0, sizeof draft->touched);
    if (page->is_position) {
        memset(draft->strays, 0, sizeof draft->strays);
    }
    atomic_store_explicit(&page->draft, draft, memory_order_release);
    *opened = draft;
    return PAWL_OK;
}

pawl_status draft_allocate(page_draft *draft) {
    if (draft->after == NULL) {
        ASSERT(!draft->is_prefilled);
        draft->after = page_pool_take(page_pool_of(draft->page), draft->before->rows);
    }
    return draft->after != NULL ? PAWL_OK : FAIL_MEMORY();
}

pawl_status draft_make_room(page_draft *draft) {
    const uint32_t rows = draft->page->block->capacity;
    if (LIKELY(draft->after->rows >= rows)) {
        return PAWL_OK;
    }
    page_image *before = image_copy(draft->before, rows, draft->rows);
    page_image *after = image_copy(draft->after, rows, draft->rows);
    if (before == NULL || after == NULL) {
        image_release(before);
        image_release(after);
        return FAIL_MEMORY();
    }
    image_release(draft->before);
    image_release(draft->after);
    draft->before = before;
    draft->after = after;
    return PAWL_OK;
}

void draft_fill(page_draft *draft, uint32_t clusters) {
    const size_t size = draft->page->size;
    const uint32_t missing = clusters & ~atomic_load_explicit(&draft->filled, memory_order_relaxed);
    for (uint64_t left = draft->is_prefilled ? 0 : missing; left != 0;) {
        const uint32_t first = (uint32_t)__builtin_ctzll(left);
        const uint32_t end = first + (uint32_t)__builtin_ctzll(~(left >> first));
        const size_t from = min_u64(first * CLUSTER_ROWS, draft->rows) * size;
        memcpy(draft->after->bytes + from, draft->before->bytes + from,
               min_u64(end * CLUSTER_ROWS, draft->rows) * size - from);
        left &= UINT64_MAX << end;
    }
    if (missing != 0) {
        atomic_fetch_or_explicit(&draft->filled, missing, memory_order_relaxed);
    }
}

bool draft_has_changed(const page_draft *draft, uint32_t row) {
    const size_t size = draft->page->size;
    return bits_have(draft->touched, row) &&
           !bytes_equal(draft->after->bytes + row * size, draft->before->bytes + row * size, size);
}

bool draft_has_changes(const page_draft *draft) {
    const size_t size = draft->page->size;
    for (uint32_t end = 0, row = 0;
         (row = row_bits_find(draft->touched, end, true)) < BLOCK_ROWS;) {
        /* A changed page seldom needs more than a look at its first rows. */
        end = row_bits_find(draft->touched, row, false);
        if (bytes_find_difference(draft->after->bytes, draft->before->bytes, row * size,
                                  end * size) < end * size) {
            return true;
        }
    }
    return false;
}

void draft_narrow(page_draft *draft) {
    for (uint32_t cluster = 0; cluster * CLUSTER_ROWS < draft->rows; cluster++) {
        const size_t start = (size_t)cluster * CLUSTER_ROWS * draft->page->size;
        draft->touched[cluster] =
            cluster_changed_rows(draft->after->bytes + start, draft->before->bytes + start,
                                 draft->page->size, draft->touched[cluster]);
    }
}

void page_draft_close(page_draft *draft) {
    db_page *page = draft->page;
    ASSERT(atomic_load(&page->draft) == draft);
    atomic_store_explicit(&page->draft, NULL, memory_order_relaxed);
    if (page->is_paged) {
        atomic_fetch_sub(&page->pins, 1);
    }
    if (draft->cells != NULL) {
        memory_release(page_pool_of(page)->os, draft->cells);
        draft->cells = NULL;
    }
}

void draft_make_spare(page_draft *draft, uint64_t edition) {
    ASSERT(draft->before == NULL);
    draft->edition = draft->after != NULL ? edition : 0;
    if (draft->after != NULL) {
        atomic_store_explicit(&draft->page->spare_image, draft->after, memory_order_relaxed);
        atomic_store_explicit(&draft->page->spare_bytes, draft->after->bytes, memory_order_relaxed);
    }
    /* A spare would count against no budget. */
    draft_free(draft->page->is_paged
                   ? draft
                   : atomic_exchange_explicit(&draft->page->spare, draft, memory_order_acq_rel));
}

void draft_free(page_draft *draft) {
    if (draft != NULL) {
        image_release(draft->before);
        image_release(draft->after);
        memory_release(page_pool_of(draft->page)->os, draft);
    }
}

/* A paged page's base may be dropped at any moment, so its references cannot be asked. The log
 * is done with it once the store has it. */
static bool may_cool(const db_storage *storage, const db_page *page) {
    if (page->was_drafted || atomic_load(&page->newest) != NULL) {
        return false;
    }
    if (page->is_paged) {
        return atomic_load(&page->stored_at) <= atomic_load(&storage->pager.stored);
    }
    const page_image *base = atomic_load(&page->base);
    return base == NULL || !image_is_shared(base);
}

void drafts_sweep(db_storage *storage, bool all) {
    ASSERT_LOCKED(storage->garbage.lock);
    db_page *warm = NULL;
    for (db_page *page = atomic_load(&storage->warm_pages), *next = NULL; page != NULL;
         page = next) {
        next = page->next_warm;
        page_pool_of(page)->awaits_trim = true;
        if (all || may_cool(storage, page)) {
            page->is_busy = false;
            draft_free(atomic_exchange(&page->spare, NULL));
            atomic_fetch_add(&page->edition, 1);
            atomic_store(&page->is_warm, false);
        } else {
            page->was_drafted = false;
            page->next_warm = warm;
            warm = page;
        }
    }
    atomic_store(&storage->warm_pages, warm);
    for (uint32_t i = 0; storage->tables != NULL && i < storage->schema->archetype_count; i++) {
        const db_table *table = &storage->tables[i];
        for (uint32_t column = 0; table->made_count > 0 && column < table->archetype->column_count;
             column++) {
            page_pool *pool = &table->pools[column];
            if (pool->awaits_trim) {
                pool->awaits_trim = page_pool_trim(pool, false);
            }
        }
    }
}
