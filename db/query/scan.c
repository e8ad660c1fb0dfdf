#include "db/query/scan.h"

#include "db/query/look_ahead.h"

static void enter_table(table_scan *scan, db_table *table) {
    scan->table = table;
    scan->block = NULL;
    scan->slot = 0;
    /* The snapshot was taken before, so it sees no row that is added later. */
    const uint32_t blocks = table_block_count(table);
    scan->end_slot =
        blocks != 1 ? blocks * BLOCK_ROWS
                    : (uint32_t)round_up(atomic_load_explicit(&table_block(table, 0)->used_rows,
                                                              memory_order_relaxed),
                                         CLUSTER_ROWS);
    scan->enabled_columns = scan->disabled_columns = 0;
    for (uint32_t i = 0; i < scan->query->term_count; i++) {
        const query_term *term = &scan->query->terms[i];
        const uint32_t column = table->column_of[term->component->number];
        if (column != NO_COLUMN) {
            scan->enabled_columns |= (term->flags & TERM_ENABLED) != 0 ? bit(column) : 0;
            scan->disabled_columns |=
                (term->flags & (TERM_DISABLED | TERM_WITHOUT)) != 0 ? bit(column) : 0;
        }
    }
}

static bool is_needed_attachable(const query_term *term) {
    return term->component->is_attachable && (term->flags & (TERM_ENABLED | TERM_DISABLED)) != 0;
}

OUT_OF_LINE static void find_needed_side(table_scan *scan) {
    const db_query *query = scan->query;
    scan->needs_only_side = scan->watchers == NULL;
    for (const query_term *term = query->terms; term < query->terms + query->term_count; term++) {
        if (term->component->is_attachable) {
            scan->needs_only_side &=
                (term->flags & (TERM_DISABLED | TERM_WITHOUT)) == 0 &&
                ((term->flags & TERM_ENABLED) == 0 || scan->needed_side == NULL);
        }
        if (is_needed_attachable(term)) {
            scan->needed_side = side_table(&scan->txn->world->storage, term->component);
        }
    }
}

void scan_open(table_scan *scan, const db_query *query, pawl_txn *txn, const cluster_range *range,
               const uint8_t *watchers) {
    scan->query = query;
    scan->txn = txn;
    scan->watchers = watchers;
    scan->bound = NULL;
    scan->row_cost = 0;
    scan->needed_side = NULL;
    if (UNLIKELY(query->has_attached)) {
        find_needed_side(scan);
    }
    scan->slot = scan->end_slot = scan->next_archetype = 0;
    if (range != NULL) {
        enter_table(scan, &txn->world->storage.tables[range->archetype]);
        scan->next_archetype = query->schema->archetype_count;
        scan->slot = range->first * CLUSTER_ROWS;
        scan->end_slot =
            (uint32_t)min_u64(scan->end_slot, scan->slot + range->count * CLUSTER_ROWS);
    }
}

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

/* Computes a cluster's word of `selected`. Rows with versions or staged changes are tested one
 * by one. The others cannot change meanwhile, so they must be known before their bits and bytes
 * are read. */
static pawl_status select_cluster(table_scan *scan, uint32_t cluster) {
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

/* Brings a cluster's word of `selected` up to date. */
static inline pawl_status update_cluster(table_scan *scan, uint32_t cluster) {
    return UNLIKELY((scan->selected_clusters >> cluster & 1) == 0) ? select_cluster(scan, cluster)
                                                                   : PAWL_OK;
}

/* Finds the first row in [row, end) that is selected, or that is not. Gives `end` if
 * there is none. */
static inline pawl_status find_row(table_scan *scan, uint32_t row, uint32_t end, bool selected,
                                   uint32_t *found) {
    for (; row < end; row = (row / CLUSTER_ROWS + 1) * CLUSTER_ROWS) {
        PAWL_TRY(update_cluster(scan, row / CLUSTER_ROWS));
        const uint64_t word = scan->selected[row / CLUSTER_ROWS];
        uint64_t rest = (selected ? word : ~word) >> row % CLUSTER_ROWS;
        if (rest != 0) {
            *found = (uint32_t)min_u64(row + take_bit(&rest), end);
            return PAWL_OK;
        }
    }
    *found = end;
    return PAWL_OK;
}

static bool next_table(table_scan *scan) {
    const db_query *query = scan->query;
    for (uint32_t number = 0; (number = query_next_archetype(query, scan->next_archetype)) <
                              query->schema->archetype_count;) {
        db_table *next = &scan->txn->world->storage.tables[number];
        scan->next_archetype = number + 1;
        enter_table(scan, next);
        look_ahead_at_tables(scan);
        if (scan->end_slot > 0) {
            return true;
        }
    }
    return false;
}

static bool selects_whole_block(const table_scan *scan) {
    bool is_whole = scan->disabled_columns == 0 && scan->watchers == NULL &&
                    !scan->query->has_attached && page_is_full(&scan->block->identity);
    for (uint64_t columns = scan->enabled_columns; is_whole && columns != 0;) {
        is_whole = page_is_full(&scan->block->pages[take_bit(&columns)]);
    }
    return is_whole;
}

/* The first slot of the next block in which a row may carry a side table's component, unless that
 * is the scan's own block, or the table ends before. */
static uint32_t next_carrier_slot(const table_scan *scan, const db_table *side) {
    uint32_t number = scan->slot / BLOCK_ROWS;
    const uint64_t end = min_u64(
        (uint64_t)carriers_next_block(side, scan->table, number) * BLOCK_ROWS, scan->end_slot);
    for (; scan->txn->has_attached && (uint64_t)number * BLOCK_ROWS < end; number++) {
        if (write_set_attaches_in(&scan->txn->writes, side, table_block(scan->table, number))) {
            return (uint32_t)max_u64(scan->slot, (uint64_t)number * BLOCK_ROWS);
        }
    }
    return (uint32_t)max_u64(scan->slot, end);
}

/* Between blocks, passes those in which nobody carries a component that the query needs. */
OUT_OF_LINE static void skip_to_carriers(table_scan *scan) {
    const db_query *query = scan->query;
    if (scan->block != NULL && scan->block->number == scan->slot / BLOCK_ROWS) {
        return;
    }
    for (const query_term *term = query->terms; term < query->terms + query->term_count; term++) {
        if (is_needed_attachable(term)) {
            scan->slot =
                next_carrier_slot(scan, side_table(&scan->txn->world->storage, term->component));
        }
    }
}

bool scan_has_more_in_table(table_scan *scan) {
    if (UNLIKELY(scan->query->has_attached) && scan->slot < scan->end_slot) {
        skip_to_carriers(scan);
    }
    return scan->slot < scan->end_slot;
}

bool scan_has_more(table_scan *scan) {
    while (!scan_has_more_in_table(scan)) {
        if (!next_table(scan)) {
            return false;
        }
    }
    return true;
}

/* Whether the pages' enabled bits alone decide the block's matches, and none has been read yet. */
static bool has_staged_rows(const table_scan *scan) {
    uint64_t any = 0;
    for (uint32_t cluster = 0; scan->txn->writes.count > 0 && cluster < BLOCK_CLUSTERS; cluster++) {
        any |= write_set_cluster(&scan->txn->writes, scan->block, cluster);
    }
    return any != 0;
}

static bool is_plain_and_fresh(const table_scan *scan) {
    return scan->selected_clusters == 0 && scan->query->filter_count == 0 && scan->bound == NULL &&
           scan->query->area.kind == PAWL_ANYWHERE && !page_has_versions(&scan->block->identity) &&
           !has_staged_rows(scan);
}

static void select_plainly(table_scan *scan) {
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

void scan_enter_block(table_scan *scan, uint64_t *words) {
    const uint32_t start = scan->slot / BLOCK_ROWS * BLOCK_ROWS;
    scan->block = table_block(scan->table, start / BLOCK_ROWS);
    scan->selected_clusters = 0;
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        const uint32_t slot = start + cluster * CLUSTER_ROWS;
        words[cluster] = slot >= scan->slot && slot < scan->end_slot ? UINT64_MAX : 0;
    }
}

pawl_status scan_select(table_scan *scan, uint64_t *words, uint64_t clusters) {
    if (is_plain_and_fresh(scan)) {
        look_ahead_at_blocks(scan, scan->block->number);
        if (selects_whole_block(scan)) {
            memset(scan->selected, 0xff, sizeof scan->selected);
            scan->selected_clusters = ALL_CLUSTERS;
        } else {
            select_plainly(scan);
        }
    }
    while (clusters != 0) {
        const uint32_t cluster = take_bit(&clusters);
        if (words[cluster] != 0) {
            PAWL_TRY(update_cluster(scan, cluster));
            words[cluster] &= scan->selected[cluster];
        }
    }
    return PAWL_OK;
}

/* Takes all rows of [row, end) at once, or sets `goes_by_stretches`. */
static pawl_status take_rest(table_scan *scan, uint32_t row, uint32_t end, row_selection *rows) {
    memset(scan->packed, 0, sizeof scan->packed);
    for (uint32_t cluster = row / CLUSTER_ROWS; cluster * CLUSTER_ROWS < end; cluster++) {
        PAWL_TRY(update_cluster(scan, cluster));
        scan->packed[cluster] = scan->selected[cluster] & cluster_bits(cluster, row, end);
    }
    uint32_t stretches = 0;
    *rows =
        select_rows(scan->block, scan->packed, low_bits((end - 1) / CLUSTER_ROWS + 1), &stretches);

    /* A sparse block is one run in a table of one block too: a restart may drop an empty second. */
    const bool is_sparse = scan->needed_side != NULL && rows->count <= SPARSE_BLOCK_ROWS;
    scan->goes_by_stretches =
        stretches > 1 && !is_sparse && !scan_should_pack(scan, rows->count, stretches);
    return PAWL_OK;
}

/* Makes `block` the one with the next slot, and returns its number. */
static inline uint32_t reach_block(table_scan *scan) {
    ASSERT(scan->slot < scan->end_slot);
    const uint32_t number = scan->slot / BLOCK_ROWS;
    if (scan->block == NULL || scan->block->number != number) {
        scan->block = table_block(scan->table, number);
        look_ahead_at_blocks(scan, number);
        scan->selected_clusters = 0;
        scan->goes_by_stretches = false;
    }
    return number;
}

static void keep_enabled(table_scan *scan, const db_page *page) {
    for (uint32_t cluster = page_is_full(page) ? BLOCK_CLUSTERS : 0; cluster < BLOCK_CLUSTERS;
         cluster++) {
        scan->selected[cluster] &= page_enabled_word(page, cluster);
    }
}

/* Does what select_plainly does for the whole block in one pass, and returns true, if all its
 * carriers are certain and nothing but their bits can rule a row out. */
static bool select_sure_carriers(table_scan *scan) {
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

/* Lists the slots of a block's selected rows, up to one more than `most`. A branch for each row or
 * cluster would be mispredicted, so it has none. */
static uint32_t list_selected(const table_scan *scan, uint32_t most, uint32_t *slots) {
    uint64_t words[BLOCK_CLUSTERS];
    uint32_t firsts[BLOCK_CLUSTERS];
    uint32_t word_count = 0;
    uint32_t count = 0;
#pragma GCC unroll 16
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        words[word_count] = scan->selected[cluster];
        firsts[word_count] = cluster * CLUSTER_ROWS;
        word_count += scan->selected[cluster] != 0;
    }
    /* The rows' ids and one column can be on their way while the next blocks are looked at. */
    const db_page *page = scan->enabled_columns != 0 && !scan->table->is_paged
                              ? &scan->block->pages[__builtin_ctzll(scan->enabled_columns)]
                              : &scan->block->identity;
    const uint8_t *values = atomic_load_explicit(&page->data, memory_order_relaxed);
    const pawl_entity *ids = block_ids(scan->block);
    const size_t size = page->size;
    const uint32_t start = scan->slot;
    for (uint32_t i = 0; i < word_count && count <= most; i += words[i] == 0) {
        const uint32_t row = firsts[i] + take_bit(&words[i]);
        __builtin_prefetch(&ids[row]);
        __builtin_prefetch(values + row * size);
        slots[count++] = start + row;
    }
    return count;
}

HOT_PATH OUT_OF_LINE pawl_status scan_take_sparse_block(table_scan *scan, uint32_t *slots,
                                                        uint32_t *count) {
    const uint32_t start = reach_block(scan) * BLOCK_ROWS;
    *count = NO_SLOT;
    if (scan->slot != start || scan->end_slot - start < BLOCK_ROWS) {
        return PAWL_OK;
    }
    if (!is_plain_and_fresh(scan) || !select_sure_carriers(scan)) {
        uint64_t words[BLOCK_CLUSTERS];
        memset(words, 0xff, sizeof words);
        PAWL_TRY(scan_select(scan, words, ALL_CLUSTERS));
    }
    const uint32_t found = list_selected(scan, SPARSE_BLOCK_ROWS, slots);
    if (found <= SPARSE_BLOCK_ROWS) {
        scan->slot += BLOCK_ROWS;
        *count = found;
    }
    return PAWL_OK;
}

pawl_status scan_step(table_scan *scan, uint64_t max_rows, row_selection *rows) {
    const uint32_t number = reach_block(scan);
    const uint32_t start = number * BLOCK_ROWS;
    const uint32_t row = scan->slot - start;
    const uint32_t end = (uint32_t)min_u64(scan->end_slot - start, BLOCK_ROWS);
    if (is_plain_and_fresh(scan)) {
        if (selects_whole_block(scan)) {
            *rows = adjacent_rows(scan->block, row, (uint32_t)min_u64(end - row, max_rows));
            scan->slot += rows->count;
            return PAWL_OK;
        }
        select_plainly(scan);
    }
    if (max_rows >= BLOCK_ROWS && !scan->goes_by_stretches) {
        PAWL_TRY(take_rest(scan, row, end, rows));
        if (!scan->goes_by_stretches) {
            scan->slot = start + end;
            return PAWL_OK;
        }
    }
    uint32_t first = 0;
    uint32_t last = 0;
    PAWL_TRY(find_row(scan, row, end, true, &first));
    PAWL_TRY(find_row(scan, first, first + (uint32_t)min_u64(end - first, max_rows), false, &last));
    *rows = adjacent_rows(scan->block, first, last - first);
    scan->slot = start + last;
    return PAWL_OK;
}
