#include "db/query/scan.h"

#include "db/query/look_ahead.h"
#include "db/query/select.h"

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
    if (selection_is_plain_and_fresh(scan)) {
        look_ahead_at_blocks(scan, scan->block->number);
        if (selection_is_whole_block(scan)) {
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
    if (!selection_is_plain_and_fresh(scan) || !select_sure_carriers(scan)) {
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
    if (selection_is_plain_and_fresh(scan)) {
        if (selection_is_whole_block(scan)) {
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
