#include "db/query/select.h"

/* What the pages' own bits say about the clusters [first, end). */
static inline void select_by_bits(table_scan *scan, uint32_t first, uint32_t end) {
    const db_block *block = scan->block;
    uint64_t columns = scan->enabled_columns;
    /* A dead row has nothing enabled, so any enabled column stands in for being alive. */
    const db_page *base = columns != 0 ? &block->pages[take_bit(&columns)] : &block->identity;
    for (uint32_t cluster = first; cluster < end; cluster++) {
        scan->selected[cluster] = page_enabled_word(base, cluster);
    }
    while (columns != 0) {
        const db_page *enabled = &block->pages[take_bit(&columns)];
        for (uint32_t cluster = first; cluster < end; cluster++) {
            scan->selected[cluster] &= page_enabled_word(enabled, cluster);
        }
    }
    for (columns = scan->disabled_columns; columns != 0;) {
        const db_page *disabled = &block->pages[take_bit(&columns)];
        for (uint32_t cluster = first; cluster < end; cluster++) {
            scan->selected[cluster] &= ~page_enabled_word(disabled, cluster);
        }
    }
}

/* Keeps those of some clusters' selected rows whose carriers' bits allow a match. Those of which
 * that is not certain go from `selected` to `doubtful`. */
static void select_by_carriers(table_scan *scan, uint32_t first, uint32_t end, uint64_t *doubtful) {
    static const carrier_bits nobody;
    const db_query *query = scan->query;
    const uint64_t trusted = scan->txn->has_attached ? 0 : UINT64_MAX;
    for (const query_term *term = query->terms; term < query->terms + query->term_count; term++) {
        if (!term->component->is_attachable ||
            (term->flags & (TERM_ENABLED | TERM_DISABLED | TERM_WITHOUT)) == 0) {
            continue;
        }
        const carrier_bits *bits =
            carriers_of(side_table(&scan->txn->world->storage, term->component), scan->table,
                        scan->block->number);
        const uint64_t may_lack = is_needed_attachable(term) ? 0 : UINT64_MAX;
        const uint64_t refuses_enabled = (term->flags & TERM_ENABLED) == 0 ? UINT64_MAX : 0;
        bits = bits != NULL ? bits : &nobody;
        for (uint32_t cluster = first; cluster < end; cluster++) {
            const uint64_t any = atomic_load_explicit(&bits->any[cluster], memory_order_acquire);
            const uint64_t sure =
                atomic_load_explicit(&bits->sure[cluster], memory_order_acquire) & any & trusted;
            scan->selected[cluster] &= (any | may_lack) & ~(sure & refuses_enabled);
            doubtful[cluster - first] |= any & ~sure;
        }
    }
    for (uint32_t cluster = first; cluster < end; cluster++) {
        doubtful[cluster - first] &= scan->selected[cluster];
        scan->selected[cluster] &= ~doubtful[cluster - first];
    }
}

static uint64_t unseen_rows(const table_scan *scan, uint32_t cluster) {
    if (scan->watchers == NULL) {
        return UINT64_MAX;
    }
    const watch_bits *changed =
        &scan->block->changed[scan->watchers[scan->table->archetype->number]];
    return atomic_load_explicit(&changed->words[cluster], memory_order_relaxed);
}

/* The bound comes after the query's filters. */
static const query_filter *filter_at(const table_scan *scan, uint32_t number) {
    return number < scan->query->filter_count ? &scan->query->filters[number] : scan->bound;
}

static db_page *filtered_page(const table_scan *scan, const query_filter *filter) {
    return &scan->block->pages[scan->table->column_of[filter->component->number]];
}

static uint64_t filter_rows(const query_filter *filter, const uint8_t *values, uint64_t rows) {
    const size_t size = filter->component->size;
    if (filter->text == NULL) {
        const uint64_t inside = key_range_select(filter->field, filter->keys, values, size, rows);
        return filter->comparison == PAWL_NE ? rows & ~inside : inside;
    }
    for (uint64_t left = rows; left != 0;) {
        const uint32_t row = take_bit(&left);
        rows &= filter_holds(filter, values + row * size) ? UINT64_MAX : ~bit(row);
    }
    return rows;
}

/* A filter goes by vectors only for a whole cluster. That needs room for all its rows, and nobody
 * who could spawn there meanwhile. */
static bool may_read_dead_rows(const table_scan *scan, uint32_t start) {
    const pawl_txn *txn = scan->txn;
    return txn->role == TXN_SYSTEM && !txn->was_overtaken &&
           (!txn->grant->is_parallel ||
            bits_have(txn->grant->chooses_by_location, scan->table->archetype->number)) &&
           start + CLUSTER_ROWS <= scan->block->capacity;
}

pawl_status select_cluster(table_scan *scan, uint32_t cluster) {
    const db_query *query = scan->query;
    const uint32_t start = cluster * CLUSTER_ROWS;
    uint64_t special = query->area.kind != PAWL_ANYWHERE
                           ? UINT64_MAX
                           : versioned_rows(&scan->block->identity, cluster) |
                                 write_set_cluster(&scan->txn->writes, scan->block, cluster);
    const uint32_t filter_count = query->filter_count + (scan->bound != NULL);
    for (uint32_t i = 0; i < filter_count; i++) {
        special |= filter_reads_page(filter_at(scan, i))
                       ? versioned_rows(filtered_page(scan, filter_at(scan, i)), cluster)
                       : 0;
    }
    select_by_bits(scan, cluster, cluster + 1);
    if (UNLIKELY(query->has_attached)) {
        uint64_t doubtful = 0;
        select_by_carriers(scan, cluster, cluster + 1, &doubtful);
        special |= doubtful;
    }
    const uint64_t ahead =
        cluster_bits(cluster, scan->slot % BLOCK_ROWS, BLOCK_ROWS) & unseen_rows(scan, cluster);
    uint64_t selected = scan->selected[cluster] & ~special & ahead;
    for (uint32_t i = 0; i < filter_count && selected != 0; i++) {
        if (!filter_reads_page(filter_at(scan, i))) {
            continue;
        }
        db_page *page = filtered_page(scan, filter_at(scan, i));
        const uint8_t *values = NULL;
        PAWL_TRY(txn_page_bytes(scan->txn, page, start, &values));
        const bool tests_all =
            special == 0 && filter_at(scan, i)->text == NULL && may_read_dead_rows(scan, start);
        selected &= filter_rows(filter_at(scan, i), values + (size_t)start * page->size,
                                tests_all ? UINT64_MAX : selected);
    }
    if (UNLIKELY(query->tests_rows)) {
        special |= selected;
        selected = 0;
    }
    for (special &= ahead; special != 0;) {
        const uint32_t row = take_bit(&special);
        row_ref ref;
        bool is_match = false;
        if (row_locate_in(scan->txn, scan->block, start + row, &ref)) {
            PAWL_TRY(query_matches(query, scan->txn, &ref, &is_match));
        }
        selected |= is_match ? bit(row) : 0;
    }
    scan->selected[cluster] = selected;
    scan->selected_clusters |= 1U << cluster;
    return PAWL_OK;
}

bool selection_is_whole_block(const table_scan *scan) {
    bool is_whole = scan->disabled_columns == 0 && scan->watchers == NULL &&
                    !scan->query->has_attached && page_is_full(&scan->block->identity);
    for (uint64_t columns = scan->enabled_columns; is_whole && columns != 0;) {
        is_whole = page_is_full(&scan->block->pages[take_bit(&columns)]);
    }
    return is_whole;
}

static bool has_staged_rows(const table_scan *scan) {
    uint64_t any = 0;
    for (uint32_t cluster = 0; scan->txn->writes.count > 0 && cluster < BLOCK_CLUSTERS; cluster++) {
        any |= write_set_cluster(&scan->txn->writes, scan->block, cluster);
    }
    return any != 0;
}

bool selection_is_plain_and_fresh(const table_scan *scan) {
    return scan->selected_clusters == 0 && scan->query->filter_count == 0 && scan->bound == NULL &&
           scan->query->area.kind == PAWL_ANYWHERE && !page_has_versions(&scan->block->identity) &&
           !has_staged_rows(scan);
}

void select_plainly(table_scan *scan) {
    const uint32_t end = (uint32_t)min_u64(
        scan->end_slot / CLUSTER_ROWS - scan->block->number * BLOCK_CLUSTERS, BLOCK_CLUSTERS);
    select_by_bits(scan, 0, end);
    for (uint32_t cluster = 0; scan->watchers != NULL && cluster < end; cluster++) {
        scan->selected[cluster] &= unseen_rows(scan, cluster);
    }
    scan->selected_clusters = ALL_CLUSTERS;
    if (UNLIKELY(scan->query->has_attached)) {
        uint64_t doubtful[BLOCK_CLUSTERS] = {0};
        select_by_carriers(scan, 0, end, doubtful);
        for (uint32_t cluster = 0; cluster < end; cluster++) {
            scan->selected_clusters &= ~((uint32_t)(doubtful[cluster] != 0) << cluster);
        }
    }
}

static void keep_enabled(table_scan *scan, const db_page *page) {
    for (uint32_t cluster = page_is_full(page) ? BLOCK_CLUSTERS : 0; cluster < BLOCK_CLUSTERS;
         cluster++) {
        scan->selected[cluster] &= page_enabled_word(page, cluster);
    }
}

bool select_sure_carriers(table_scan *scan) {
    const carrier_bits *bits = carriers_of(scan->needed_side, scan->table, scan->block->number);
    if (bits == NULL || !scan->needs_only_side || scan->disabled_columns != 0) {
        return false;
    }
    uint64_t doubtful = 0;
#pragma GCC unroll 16
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        const uint64_t any = atomic_load_explicit(&bits->any[cluster], memory_order_acquire);
        doubtful |= any & ~atomic_load_explicit(&bits->sure[cluster], memory_order_acquire);
        scan->selected[cluster] = any;
    }
    keep_enabled(scan, &scan->block->identity);
    for (uint64_t columns = scan->enabled_columns; columns != 0;) {
        keep_enabled(scan, &scan->block->pages[take_bit(&columns)]);
    }
    return doubtful == 0 && !scan->txn->has_attached;
}
