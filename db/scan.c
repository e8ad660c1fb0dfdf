#include "db/scan.h"

static void enter_table(scan *rows, table *entered) {
    rows->table = entered;
    rows->block = NULL;
    rows->slot = 0;
    rows->end_slot = table_block_count(entered) * BLOCK_ROWS;
    rows->enabled_columns = rows->disabled_columns = 0;
    for (uint32_t i = 0; i < rows->query->term_count; i++) {
        const query_term *term = &rows->query->terms[i];
        const uint32_t column = entered->column_of[term->component->number];
        if (column != NO_COLUMN) {
            rows->enabled_columns |= (term->flags & TERM_ENABLED) != 0 ? bit(column) : 0;
            rows->disabled_columns |=
                (term->flags & (TERM_DISABLED | TERM_WITHOUT)) != 0 ? bit(column) : 0;
        }
    }
}

void scan_open(scan *rows, const query *compiled, pawl_txn *txn, const cluster_range *range,
               const uint8_t *watchers) {
    rows->query = compiled;
    rows->txn = txn;
    rows->watchers = watchers;
    rows->slot = rows->end_slot = 0;
    rows->next_archetype = compiled->archetype != NULL ? compiled->archetype->number : 0;
    rows->end_archetype =
        compiled->archetype != NULL ? rows->next_archetype + 1 : txn->db->schema.archetype_count;
    if (range != NULL) {
        enter_table(rows, &txn->db->tables[range->archetype]);
        rows->next_archetype = rows->end_archetype;
        rows->slot = range->first * CLUSTER_ROWS;
        rows->end_slot =
            (uint32_t)min_u64(rows->end_slot, rows->slot + range->count * CLUSTER_ROWS);
    }
}

/* What the pages' own bits say about the clusters [first, end). */
static inline void select_by_bits(scan *rows, uint32_t first, uint32_t end) {
    const block *in = rows->block;
    uint64_t columns = rows->enabled_columns;
    /* A dead row has nothing enabled, so any enabled column stands in for being alive. */
    const page *base = columns != 0 ? &in->pages[take_bit(&columns)] : &in->identity;
    for (uint32_t cluster = first; cluster < end; cluster++) {
        rows->selected[cluster] = page_enabled_word(base, cluster);
    }
    while (columns != 0) {
        const page *enabled = &in->pages[take_bit(&columns)];
        for (uint32_t cluster = first; cluster < end; cluster++) {
            rows->selected[cluster] &= page_enabled_word(enabled, cluster);
        }
    }
    for (columns = rows->disabled_columns; columns != 0;) {
        const page *disabled = &in->pages[take_bit(&columns)];
        for (uint32_t cluster = first; cluster < end; cluster++) {
            rows->selected[cluster] &= ~page_enabled_word(disabled, cluster);
        }
    }
}

static uint64_t unseen_rows(const scan *rows, uint32_t cluster) {
    if (rows->watchers == NULL) {
        return UINT64_MAX;
    }
    const watch_bits *changed =
        &rows->block->changed[rows->watchers[rows->table->archetype->number]];
    return atomic_load_explicit(&changed->words[cluster], memory_order_relaxed);
}

static const page *filtered_page(const scan *rows, const query_filter *filter) {
    return &rows->block->pages[rows->table->column_of[filter->component->number]];
}

static uint64_t filter_rows(const query_filter *filter, const page *values, uint32_t start,
                            uint64_t rows) {
    if (filter->text == NULL) {
        const uint64_t inside = key_range_select(filter->field, filter->keys,
                                                 page_value(values, start), values->size, rows);
        return filter->comparison == PAWL_NE ? rows & ~inside : inside;
    }
    for (uint64_t left = rows; left != 0;) {
        const uint32_t row = take_bit(&left);
        rows &= filter_holds(filter, page_value(values, start + row)) ? UINT64_MAX : ~bit(row);
    }
    return rows;
}

/* Rows with versions or staged changes are asked one by one. The others cannot change meanwhile, so
 * which they are must be known before their bits and bytes are read. */
static void select_cluster(scan *rows, uint32_t cluster) {
    const query *compiled = rows->query;
    const uint32_t start = cluster * CLUSTER_ROWS;
    uint64_t special = compiled->area.kind != PAWL_ANYWHERE
                           ? UINT64_MAX
                           : versioned_rows(&rows->block->identity, cluster) |
                                 write_set_cluster(&rows->txn->writes, rows->block, cluster);
    for (uint32_t i = 0; i < compiled->filter_count; i++) {
        special |= versioned_rows(filtered_page(rows, &compiled->filters[i]), cluster);
    }
    select_by_bits(rows, cluster, cluster + 1);
    const uint64_t ahead =
        cluster_bits(cluster, rows->slot % BLOCK_ROWS, BLOCK_ROWS) & unseen_rows(rows, cluster);
    uint64_t selected = rows->selected[cluster] & ~special & ahead;
    for (uint32_t i = 0; i < compiled->filter_count && selected != 0; i++) {
        const page *values = filtered_page(rows, &compiled->filters[i]);
        selected = txn_hold(rows->txn, values) == PAWL_OK
                       ? filter_rows(&compiled->filters[i], values, start, selected)
                       : 0;
    }
    for (special &= ahead; special != 0;) {
        const uint32_t row = take_bit(&special);
        row_ref ref;
        if (row_locate_in(rows->txn, rows->block, start + row, &ref) &&
            query_matches(compiled, rows->txn, &ref)) {
            selected |= bit(row);
        }
    }
    rows->selected[cluster] = selected;
    rows->selected_clusters |= 1U << cluster;
}

static inline uint64_t selected_word(scan *rows, uint32_t cluster) {
    if (UNLIKELY((rows->selected_clusters >> cluster & 1) == 0)) {
        select_cluster(rows, cluster);
    }
    return rows->selected[cluster];
}

/* The first row in [row, end) that is selected, or that is not; `end` if there is none. */
static inline uint32_t find_row(scan *rows, uint32_t row, uint32_t end, bool selected) {
    for (; row < end; row = (row / CLUSTER_ROWS + 1) * CLUSTER_ROWS) {
        const uint64_t word = selected_word(rows, row / CLUSTER_ROWS);
        uint64_t rest = (selected ? word : ~word) >> row % CLUSTER_ROWS;
        if (rest != 0) {
            return (uint32_t)min_u64(row + take_bit(&rest), end);
        }
    }
    return end;
}

static bool next_table(scan *rows) {
    while (rows->next_archetype < rows->end_archetype) {
        table *next = &rows->txn->db->tables[rows->next_archetype++];
        if (table_block_count(next) > 0 && query_takes(rows->query, next->archetype)) {
            enter_table(rows, next);
            return true;
        }
    }
    return false;
}

/* A block's bookkeeping is cold by the next tick, and each step to a version is another miss. So
 * while one block is in use, the three after it are each brought one step closer. */
static void look_ahead(const scan *rows, uint32_t number) {
    const uint32_t count = table_block_count(rows->table);
    for (uint32_t ahead = 1; ahead <= 3 && number + ahead < count; ahead++) {
        const block *next = table_block(rows->table, number + ahead);
        if (ahead == 3) {
            __builtin_prefetch(next);
            __builtin_prefetch(&next->identity);
        }
        for (uint64_t columns = rows->enabled_columns; columns != 0;) {
            const page *values = &next->pages[take_bit(&columns)];
            if (ahead == 3) {
                __builtin_prefetch(values);
                prefetch_bytes(values->dirty, sizeof values->dirty);
                continue;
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

static bool selects_whole_block(const scan *rows) {
    bool is_whole = rows->disabled_columns == 0 && rows->watchers == NULL &&
                    page_is_full(&rows->block->identity);
    for (uint64_t columns = rows->enabled_columns; is_whole && columns != 0;) {
        is_whole = page_is_full(&rows->block->pages[take_bit(&columns)]);
    }
    return is_whole;
}

bool scan_has_more(scan *rows) {
    return rows->slot < rows->end_slot || next_table(rows);
}

/* Whether the pages' own bits are all that must be asked, and have not been yet. */
static bool is_plain_and_fresh(const scan *rows) {
    return rows->selected_clusters == 0 && rows->query->filter_count == 0 &&
           rows->query->area.kind == PAWL_ANYWHERE && rows->txn->writes.count == 0 &&
           !page_has_versions(&rows->block->identity);
}

static void select_plainly(scan *rows) {
    select_by_bits(rows, 0, BLOCK_CLUSTERS);
    for (uint32_t cluster = 0; rows->watchers != NULL && cluster < BLOCK_CLUSTERS; cluster++) {
        rows->selected[cluster] &= unseen_rows(rows, cluster);
    }
    rows->selected_clusters = ALL_CLUSTERS;
}

void scan_enter_block(scan *rows, uint64_t *words) {
    const uint32_t start = rows->slot / BLOCK_ROWS * BLOCK_ROWS;
    rows->block = table_block(rows->table, start / BLOCK_ROWS);
    rows->selected_clusters = 0;
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        const uint32_t slot = start + cluster * CLUSTER_ROWS;
        words[cluster] = slot >= rows->slot && slot < rows->end_slot ? UINT64_MAX : 0;
    }
}

void scan_select(scan *rows, uint64_t *words) {
    if (is_plain_and_fresh(rows)) {
        look_ahead(rows, rows->block->number);
        if (selects_whole_block(rows)) {
            return;
        }
        select_plainly(rows);
    }
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        words[cluster] &= words[cluster] != 0 ? selected_word(rows, cluster) : 0;
    }
}

bool scan_step(scan *rows, uint64_t max_rows, row_span *span) {
    if (!scan_has_more(rows)) {
        return false;
    }
    const uint32_t number = rows->slot / BLOCK_ROWS;
    if (rows->block == NULL || rows->block->number != number) {
        rows->block = table_block(rows->table, number);
        look_ahead(rows, number);
        rows->selected_clusters = 0;
    }
    const uint32_t start = number * BLOCK_ROWS;
    const uint32_t end = (uint32_t)min_u64(rows->end_slot - start, BLOCK_ROWS);
    if (is_plain_and_fresh(rows)) {
        if (selects_whole_block(rows)) {
            *span = (row_span){rows->block, rows->slot - start,
                               (uint32_t)min_u64(start + end - rows->slot, max_rows)};
            rows->slot += span->count;
            return true;
        }
        select_plainly(rows);
    }
    const uint32_t first = find_row(rows, rows->slot - start, end, true);
    const uint32_t last =
        find_row(rows, first, first + (uint32_t)min_u64(end - first, max_rows), false);
    *span = (row_span){rows->block, first, last - first};
    rows->slot = start + last;
    return true;
}
