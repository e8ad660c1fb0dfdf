#include "db/query/partition.h"

static uint64_t awake_rows(const system_turn *turn, const db_block *block, uint32_t cluster) {
    return turn->takes_all_realms
               ? UINT64_MAX
               : atomic_load_explicit(&block->locations->awake[cluster], memory_order_relaxed);
}

bool partition_takes(const system_turn *turn, const realm_registry *realms, const row_ref *ref,
                     run_kind *kind) {
    *kind = (run_kind){0};
    if (!partition_is_needed(turn, ref->table)) {
        return true;
    }
    const uint32_t cluster = ref->row / CLUSTER_ROWS;
    if (ref->block == NULL || (awake_rows(turn, ref->block, cluster) & bit(ref->row)) == 0) {
        return false;
    }
    uint64_t rows[BLOCK_CLUSTERS] = {0};
    tiered_rows due = {0};
    rows[cluster] = bit(ref->row);
    due_rows_sort(turn, realms, ref->block, rows, &due);
    kind->realm = ref->block->locations->realms[ref->row];
    while (kind->tier < PAWL_TIERS && due.words[kind->tier][cluster] == 0) {
        kind->tier++;
    }
    return kind->tier < PAWL_TIERS;
}

/* Prefetches the locations of later blocks. Most blocks are skipped after one look at those, and
 * they have left the cache since the last tick. */
static void look_ahead(const db_table *table, uint32_t number) {
    enum { DISTANCE = 4 };
    if (number + 2 * DISTANCE < table_block_count(table)) {
        __builtin_prefetch(table_block(table, number + 2 * DISTANCE));
        prefetch_bytes(table_block(table, number + DISTANCE)->locations,
                       offsetof(block_locations, realms));
    }
}

static void chain_rows(block_partition *state, const db_block *block) {
    state->chained_clusters = 0;
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        uint64_t rows = 0;
        for (uint32_t tier = 0; tier < PAWL_TIERS; tier++) {
            rows |= state->left.words[tier][cluster];
        }
        if (rows == 0 || outline_realm(block, cluster) != MIXED_REALMS) {
            continue;
        }
        if (state->chained_clusters == 0) {
            memset(state->heads, 0, sizeof state->heads);
        }
        state->chained_clusters |= 1U << cluster;
        while (rows != 0) {
            const uint32_t row = cluster * CLUSTER_ROWS + take_bit(&rows);
            uint16_t *head = &state->heads[block->locations->realms[row] % REALM_CHAINS];
            state->links[row] = *head;
            *head = (uint16_t)(row + 1);
        }
    }
}

/* Moves those rows of the kind's realm from `left` to the group, which holds `first` at least. */
static void fill_group(block_partition *state, const db_block *block, uint64_t *left,
                       uint32_t first) {
    const uint32_t realm = state->kind.realm;
    for (uint32_t cluster = first / CLUSTER_ROWS; cluster < BLOCK_CLUSTERS; cluster++) {
        state->group[cluster] = outline_realm(block, cluster) == realm ? left[cluster] : 0;
    }
    state->group[first / CLUSTER_ROWS] |= bit(first);
    for (uint32_t link = state->chained_clusters != 0 ? state->heads[realm % REALM_CHAINS] : 0;
         link != 0; link = state->links[link - 1]) {
        const uint32_t row = link - 1;
        state->group[row / CLUSTER_ROWS] |=
            block->locations->realms[row] == realm ? left[row / CLUSTER_ROWS] & bit(row) : 0;
    }
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        left[cluster] &= ~state->group[cluster];
    }
}

static bool take_group(block_partition *state, const db_block *block) {
    for (; state->kind.tier < PAWL_TIERS; state->kind.tier++) {
        uint64_t *left = state->left.words[state->kind.tier];
        const uint32_t first = row_bits_find(left, 0, true);
        if (first == BLOCK_ROWS) {
            continue;
        }
        state->kind.realm = block->locations->realms[first];
        state->goes_by_stretches = false;
        fill_group(state, block, left, first);
        return true;
    }
    return false;
}

/* The first row from `row` on that may start a long stretch: one with eight rows in its cluster, or
 * with all up to the end of it. So scattered rows are passed over a word at a time. */
static row_selection take_run(block_partition *state, const table_scan *scan) {
    if (!state->goes_by_stretches) {
        uint32_t stretches = 0;
        memcpy(state->packed, state->group, sizeof state->packed);
        const row_selection rows = select_rows(scan->block, state->packed, &stretches);
        if (stretches <= 1 || scan_should_pack(scan, rows.count, stretches)) {
            memset(state->group, 0, sizeof state->group);
            return rows;
        }
        state->goes_by_stretches = true;
    }
    const uint32_t first = row_bits_find(state->group, 0, true);
    const uint32_t end = row_bits_find(state->group, first, false);
    for (uint32_t cluster = first / CLUSTER_ROWS; cluster * CLUSTER_ROWS < end; cluster++) {
        state->group[cluster] &= ~cluster_bits(cluster, first, end);
    }
    return adjacent_rows(scan->block, first, end - first);
}

/* Keeps the rows that still match. Clears `has_block` if none were left to ask about. */
static pawl_status keep_matches(block_partition *state, table_scan *scan) {
    uint64_t matches[BLOCK_CLUSTERS];
    uint64_t any = 0;
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        matches[cluster] = state->group[cluster];
        for (uint32_t tier = 0; tier < PAWL_TIERS; tier++) {
            matches[cluster] |= state->left.words[tier][cluster];
        }
        any |= matches[cluster];
    }
    state->has_block = any != 0;
    if (!state->has_block) {
        return PAWL_OK;
    }
    PAWL_TRY(scan_select(scan, matches));
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        state->group[cluster] &= matches[cluster];
        for (uint32_t tier = 0; tier < PAWL_TIERS; tier++) {
            state->left.words[tier][cluster] &= matches[cluster];
        }
    }
    return PAWL_OK;
}

/* Sets `has_block` if the next block has rows that are due. */
static pawl_status enter_block(block_partition *state, const system_turn *turn, table_scan *scan) {
    uint64_t awake[BLOCK_CLUSTERS];
    uint64_t any = 0;
    scan_enter_block(scan, awake);
    look_ahead(scan->table, scan->block->number);
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        any |= awake[cluster] &= awake_rows(turn, scan->block, cluster);
    }
    if (any == 0) {
        return PAWL_OK;
    }
    state->kind.tier = 0;
    state->left = (tiered_rows){0};
    memset(state->group, 0, sizeof state->group);
    due_rows_sort(turn, scan->txn->world->realms, scan->block, awake, &state->left);
    PAWL_TRY(keep_matches(state, scan));
    if (state->has_block) {
        chain_rows(state, scan->block);
    }
    return PAWL_OK;
}

pawl_status partition_next(block_partition *state, const system_turn *turn, table_scan *scan,
                           bool is_stale, row_selection *run) {
    if (!state->has_block) {
        PAWL_TRY(enter_block(state, turn, scan));
    } else if (is_stale) {
        PAWL_TRY(keep_matches(state, scan));
    }
    if (state->has_block &&
        (row_bits_find(state->group, 0, true) < BLOCK_ROWS || take_group(state, scan->block))) {
        *run = take_run(state, scan);
        return PAWL_OK;
    }
    state->has_block = false;
    scan_leave_block(scan);
    *run = (row_selection){0};
    return PAWL_OK;
}
