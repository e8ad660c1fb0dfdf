#include "db/query/partition.h"

/* A run of its own costs about as much as copying this many rows. */
enum { LONG_STRETCH_ROWS = 24 };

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
        state->position = first;
        fill_group(state, block, left, first);
        return true;
    }
    return false;
}

/* The first row from `row` on that may start a long stretch: one with eight rows in its cluster, or
 * with all up to the end of it. So scattered rows are passed over a word at a time. */
static uint32_t find_stretch(const uint64_t *group, uint32_t row) {
    for (; row < BLOCK_ROWS; row = (row / CLUSTER_ROWS + 1) * CLUSTER_ROWS) {
        uint64_t gaps = ~group[row / CLUSTER_ROWS];
        gaps |= gaps >> 1;
        gaps |= gaps >> 2;
        gaps |= gaps >> 4;
        uint64_t starts = ~gaps >> row % CLUSTER_ROWS;
        if (starts != 0) {
            return row + take_bit(&starts);
        }
    }
    return BLOCK_ROWS;
}

static row_selection take_run(block_partition *state, db_block *block) {
    for (uint32_t first = 0; (first = find_stretch(state->group, state->position)) < BLOCK_ROWS;) {
        const uint32_t end = state->position = row_bits_find(state->group, first, false);
        if (end - first >= LONG_STRETCH_ROWS) {
            for (uint32_t cluster = first / CLUSTER_ROWS; cluster * CLUSTER_ROWS < end; cluster++) {
                state->group[cluster] &= ~cluster_bits(cluster, first, end);
            }
            return (row_selection){block, first, end - first, NULL};
        }
    }
    /* A small group's clusters are found without a branch that would be guessed wrong. */
    uint64_t clusters = 0;
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        clusters |= (uint64_t)(state->group[cluster] != 0) << cluster;
    }
    uint32_t count = 0;
    while (clusters != 0) {
        const uint32_t cluster = take_bit(&clusters);
        for (uint64_t rows = state->group[cluster]; rows != 0;) {
            state->listed[count++] = (uint16_t)(cluster * CLUSTER_ROWS + take_bit(&rows));
        }
        state->group[cluster] = 0;
    }
    const bool is_adjacent =
        count == 0 || state->listed[count - 1] + 1U == state->listed[0] + count;
    return (row_selection){block, count > 0 ? state->listed[0] : 0, count,
                           is_adjacent ? NULL : state->listed};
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
    while (state->has_block) {
        *run = take_run(state, scan->block);
        if (run->count > 0) {
            return PAWL_OK;
        }
        state->has_block = take_group(state, scan->block);
    }
    scan_leave_block(scan);
    *run = (row_selection){0};
    return PAWL_OK;
}
