#include "db/query/partition.h"

#include "db/query/look_ahead.h"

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
    due_piece due = {0};
    rows[cluster] = bit(ref->row);
    const bool is_due = due_rows_sort(turn, realms, ref->block, rows, &due) > 0;
    *kind = (run_kind){due.realm, due.tier};
    return is_due;
}

/* Links each piece to the next of its kind, through a hash table of each kind's last. */
static void chain_pieces(block_partition *state) {
    uint16_t lasts[2 * BLOCK_ROWS];
    const uint32_t mask = 2 * capacity_for(state->piece_count) - 1;
    memset(lasts, 0, (mask + 1) * sizeof *lasts);
    for (uint32_t i = 0; i < state->piece_count; i++) {
        const due_piece *piece = &state->pieces[i];
        uint32_t at =
            ((uint32_t)piece->realm * PAWL_TIERS + piece->tier) * UINT32_C(0x9e3779b9) >> 21 & mask;
        for (; lasts[at] != 0; at = (at + 1) & mask) {
            due_piece *last = &state->pieces[lasts[at] - 1];
            if (last->realm == piece->realm && last->tier == piece->tier) {
                last->next = (uint16_t)i;
                break;
            }
        }
        lasts[at] = (uint16_t)(i + 1);
    }
}

/* A free slot keeps its last location, which must not decide the order of the runs. */
static pawl_status keep_matching_pieces(block_partition *state, table_scan *scan) {
    uint64_t matches[BLOCK_CLUSTERS] = {0};
    for (uint32_t i = 0; i < state->piece_count; i++) {
        matches[state->pieces[i].cluster] |= state->pieces[i].rows;
    }
    PAWL_TRY(scan_select(scan, matches, ALL_CLUSTERS));
    uint32_t count = 0;
    for (uint32_t i = 0; i < state->piece_count; i++) {
        due_piece piece = state->pieces[i];
        piece.rows &= matches[piece.cluster];
        /* Within a cluster, pieces go by their first rows. */
        uint32_t at = count;
        for (; piece.rows != 0 && at > 0 && state->pieces[at - 1].cluster == piece.cluster &&
               __builtin_ctzll(state->pieces[at - 1].rows) > __builtin_ctzll(piece.rows);
             at--) {
            state->pieces[at] = state->pieces[at - 1];
        }
        state->pieces[at] = piece;
        count += piece.rows != 0;
    }
    state->piece_count = count;
    return PAWL_OK;
}

static pawl_status enter_block(block_partition *state, const system_turn *turn, table_scan *scan) {
    uint64_t awake[BLOCK_CLUSTERS];
    uint64_t any = 0;
    scan_enter_block(scan, awake);
    look_ahead_at_locations(scan->table, scan->block->number);
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        any |= awake[cluster] &= awake_rows(turn, scan->block, cluster);
    }
    /* Cells often rule a block out before its pages are touched. Realms alone never do. */
    if (any != 0 && !turn_looks_at_cells(turn)) {
        PAWL_TRY(scan_select(scan, awake, ALL_CLUSTERS));
    }
    state->has_block = true;
    state->goes_by_stretches = false;
    state->next_piece = 0;
    state->piece_count =
        any != 0 ? due_rows_sort(turn, scan->txn->world->realms, scan->block, awake, state->pieces)
                 : 0;
    if (state->piece_count > 1 && turn_looks_at_cells(turn)) {
        PAWL_TRY(keep_matching_pieces(state, scan));
        look_ahead_at_due_rows(scan, state->pieces, state->piece_count);
    }
    if (state->piece_count > 1) {
        chain_pieces(state);
    }
    return PAWL_OK;
}

/* Makes the next kind's rows the group. Returns false if there is none. */
static bool take_group(block_partition *state) {
    while (state->next_piece < state->piece_count && state->pieces[state->next_piece].rows == 0) {
        state->next_piece++;
    }
    if (state->next_piece == state->piece_count) {
        return false;
    }
    due_piece *piece = &state->pieces[state->next_piece];
    state->kind = (run_kind){piece->realm, piece->tier};
    state->group_clusters = 0;
    memset(state->group, 0, sizeof state->group);
    for (; piece->rows != 0; piece = &state->pieces[piece->next]) {
        state->group[piece->cluster] = piece->rows;
        state->group_clusters |= 1U << piece->cluster;
        piece->rows = 0;
    }
    return true;
}

static row_selection take_stretch(block_partition *state, db_block *block) {
    const uint32_t first = row_bits_find(state->group, 0, true);
    const uint32_t end = row_bits_find(state->group, first, false);
    for (uint32_t cluster = first / CLUSTER_ROWS; cluster * CLUSTER_ROWS < end; cluster++) {
        state->group[cluster] &= ~cluster_bits(cluster, first, end);
    }
    state->goes_by_stretches = first < end;
    return adjacent_rows(block, first, end - first);
}

pawl_status partition_next(block_partition *state, const system_turn *turn, table_scan *scan,
                           row_selection *run) {
    if (!state->has_block) {
        PAWL_TRY(enter_block(state, turn, scan));
    }
    if (!state->goes_by_stretches && !take_group(state)) {
        state->has_block = false;
        scan_leave_block(scan);
        *run = (row_selection){0};
        return PAWL_OK;
    }
    PAWL_TRY(scan_select(scan, state->group, state->group_clusters));
    if (!state->goes_by_stretches) {
        uint32_t stretches = 0;
        *run = select_rows(scan->block, state->group, state->group_clusters, &stretches);
        if (stretches <= 1 || scan_should_pack(scan, run->count, stretches)) {
            return PAWL_OK;
        }
    }
    *run = take_stretch(state, scan->block);
    return PAWL_OK;
}
