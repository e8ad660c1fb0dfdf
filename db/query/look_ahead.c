#include "db/query/look_ahead.h"

#include "db/storage/carriers.h"

enum { TABLES_AHEAD = 4, SMALL_PAGE_BYTES = 1024 };

/* Asks for a page's first bytes, and for what a draft of it needs. The pointers may be stale, so
 * they are only ever prefetched. */
static void approach_page(const db_page *page, bool is_written) {
    const size_t bytes = min_u64(
        (size_t)page->size * atomic_load_explicit(&page->block->used_rows, memory_order_relaxed),
        SMALL_PAGE_BYTES);
    prefetch_bytes(atomic_load_explicit(&page->data, memory_order_relaxed), is_written ? 1 : bytes);
    const page_draft *spare =
        is_written ? atomic_load_explicit(&page->spare, memory_order_relaxed) : NULL;
    if (spare != NULL) {
        prefetch_bytes(spare, offsetof(page_draft, strays));
        __builtin_prefetch(atomic_load_explicit(&page->base, memory_order_relaxed), 1);
        __builtin_prefetch(atomic_load_explicit(&page->spare_image, memory_order_relaxed), 1);
        prefetch_bytes(atomic_load_explicit(&page->spare_bytes, memory_order_relaxed), bytes);
    }
}

/* Asks for the next step towards the rows of a table that is so many ahead. */
static void approach_table(const table_scan *scan, const db_table *table, uint32_t distance) {
    if (distance == TABLES_AHEAD - 1) {
        __builtin_prefetch(table);
        return;
    }
    if (distance == TABLES_AHEAD - 2 || table_block_count(table) == 0) {
        __builtin_prefetch(table->archetype);
        __builtin_prefetch(table->column_of);
        __builtin_prefetch(atomic_load_explicit(&table->directory, memory_order_relaxed));
        __builtin_prefetch(table->watchers_of);
        __builtin_prefetch(table->changes);
        return;
    }
    const db_block *block = table_block(table, 0);
    if (distance == 1) {
        __builtin_prefetch(block);
        __builtin_prefetch(&block->identity);
    }
    for (uint32_t i = 0; i < scan->query->term_count; i++) {
        const uint32_t column = table->column_of[scan->query->terms[i].component->number];
        if (column != NO_COLUMN && distance == 1) {
            prefetch_bytes(&block->pages[column], offsetof(db_page, dirty));
        } else if (column != NO_COLUMN) {
            approach_page(&block->pages[column], (scan->query->terms[i].flags & TERM_WRITTEN) != 0);
        }
    }
}

/* With many small tables, finding the rows takes longer than the work on them. */
void look_ahead_at_tables(const table_scan *scan) {
    const db_query *query = scan->query;
    uint32_t number = scan->next_archetype;
    for (uint32_t distance = 0;
         distance < TABLES_AHEAD &&
         (number = query_next_archetype(query, number)) < query->schema->archetype_count;
         distance++) {
        approach_table(scan, &scan->txn->world->storage.tables[number++], distance);
    }
}

/* A block's bookkeeping is cold by the next tick, and each step to a version is another miss. So
 * while one block is in use, the three after it are each brought one step closer. */
void look_ahead_at_blocks(const table_scan *scan, uint32_t number) {
    const uint32_t count = table_block_count(scan->table);
    if (UNLIKELY(scan->needed_side != NULL)) {
        prefetch_bytes(carriers_of(scan->needed_side, scan->table, number + 3),
                       sizeof(carrier_bits));
    }
    for (uint32_t ahead = 1; ahead <= 3 && number + ahead < count; ahead++) {
        const db_block *next = table_block(scan->table, number + ahead);
        if (ahead == 3) {
            __builtin_prefetch(next);
            __builtin_prefetch(&next->identity);
        }
        for (uint64_t columns = scan->enabled_columns; columns != 0;) {
            const db_page *values = &next->pages[take_bit(&columns)];
            if (ahead == 3) {
                __builtin_prefetch(values);
                __builtin_prefetch(&values->base);
                continue;
            }
            if (scan->txn->drafts != NULL &&
                atomic_load_explicit(&values->is_warm, memory_order_relaxed)) {
                /* The pointers may be stale, so they are only ever prefetched. */
                prefetch_bytes(atomic_load_explicit(&values->spare, memory_order_relaxed),
                               offsetof(page_draft, strays));
                __builtin_prefetch(atomic_load_explicit(&values->base, memory_order_relaxed));
            }
            const version_heads *heads = atomic_load_explicit(&values->heads, memory_order_acquire);
            if (heads != NULL && ahead == 2) {
                prefetch_bytes(heads, offsetof(version_heads, newest));
            }
            for (uint32_t cluster = 0; heads != NULL && ahead == 1 && cluster < BLOCK_CLUSTERS;
                 cluster++) {
                for (uint64_t left =
                         atomic_load_explicit(&heads->rows[cluster], memory_order_relaxed);
                     left != 0;) {
                    __builtin_prefetch(&heads->newest[cluster * CLUSTER_ROWS + take_bit(&left)]);
                }
            }
        }
    }
}

/* Prefetches the locations of later blocks. Most blocks are skipped after one look at those, and
 * they have left the cache since the last tick. */
void look_ahead_at_locations(const db_table *table, uint32_t number) {
    enum { DISTANCE = 4 };
    if (number + 2 * DISTANCE < table_block_count(table)) {
        __builtin_prefetch(table_block(table, number + 2 * DISTANCE));
        prefetch_bytes(table_block(table, number + DISTANCE)->locations,
                       offsetof(block_locations, realms));
    }
}

/* Scattered rows would miss the cache run by run, so this asks for all of a block's at once. */
void look_ahead_at_due_rows(const table_scan *scan, const due_piece *pieces, uint32_t piece_count) {
    enum { MOST_ROWS = 256 };
    uint16_t rows[MOST_ROWS];
    uint32_t count = 0;
    for (const due_piece *piece = pieces; piece < pieces + piece_count; piece++) {
        if (count + count_bits(piece->rows) > MOST_ROWS) {
            return;
        }
        for (uint64_t left = piece->rows; left != 0;) {
            rows[count++] = (uint16_t)(piece->cluster * CLUSTER_ROWS + take_bit(&left));
        }
    }
    for (uint32_t i = 0; i <= scan->query->term_count; i++) {
        const query_term *term = i < scan->query->term_count ? &scan->query->terms[i] : NULL;
        if (term != NULL && ((term->flags & TERM_COLUMN) == 0 ||
                             scan->table->column_of[term->component->number] == NO_COLUMN)) {
            continue;
        }
        const db_page *page =
            term != NULL ? &scan->block->pages[scan->table->column_of[term->component->number]]
                         : &scan->block->identity;
        const bool takes_spare =
            term != NULL && (term->flags & TERM_WRITTEN) != 0 && !page->is_transient;
        const uint8_t *bytes = atomic_load_explicit(takes_spare ? &page->spare_bytes : &page->data,
                                                    memory_order_relaxed);
        for (uint32_t k = 0; bytes != NULL && k < count; k++) {
            __builtin_prefetch(bytes + (size_t)rows[k] * page->size, 0, 2);
        }
    }
}
