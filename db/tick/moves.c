#include "db/tick/moves.h"
#include "db/storage/carriers.h"

enum {
    ROW_COST_BYTES = 64,
    MIN_BLOCKS_READ = 4 /* that a budget pays for, however wide the rows are */
};

uint32_t moves_last_row(const db_table *table, uint32_t end) {
    for (; end > 0; end = (end - 1) / CLUSTER_ROWS * CLUSTER_ROWS) {
        const db_page *identity = &table_block(table, (end - 1) / BLOCK_ROWS)->identity;
        const uint32_t cluster = (end - 1) % BLOCK_ROWS / CLUSTER_ROWS;
        const uint64_t settled = page_enabled_word(identity, cluster) &
                                 ~versioned_rows(identity, cluster) &
                                 low_bits((end - 1) % CLUSTER_ROWS + 1);
        if (settled != 0) {
            return identity->first_slot + cluster * CLUSTER_ROWS + 63 -
                   (uint32_t)__builtin_clzll(settled);
        }
    }
    return NO_SLOT;
}

static pawl_status fill_slot(pawl_txn *txn, row_move *planned) {
    const staged_row *from = &planned->from;
    staged_row *to = &planned->to;
    for (uint32_t column = 0; column < from->table->archetype->column_count; column++) {
        db_page *written = &to->block->pages[column];
        PAWL_TRY(txn_hold_for_commit(txn, written));
        const uint8_t *value = NULL;
        PAWL_TRY(unstaged_value(txn, from->block, column, from->row, &value));
        uint8_t *moved = NULL;
        PAWL_TRY(commit_open_rows(txn, written, to->row, 1, &moved));
        bytes_copy(moved, value, written->size);
        to->enabled |= page_is_enabled(&from->block->pages[column], from->row) ? bit(column) : 0;
    }
    PAWL_TRY(commit_put_id(txn, to->block, to->row, to->entity));
    PAWL_TRY(carriers_copy_row(&txn->world->storage, from->block, from->row, to->block, to->row));
    PAWL_TRY(entity_map_prepare_move(to->table->map, to->entity, slot_of(to)));
    const row_state left = {.moved = true, .other_slot = slot_of(to)};
    const row_state born = {
        .enabled = to->enabled, .live = true, .moved = true, .other_slot = slot_of(from)};
    return commit_add_state(txn->world, from, txn->snapshot + 1, left) != NULL &&
                   commit_add_state(txn->world, to, txn->snapshot + 1, born) != NULL
               ? PAWL_OK
               : FAIL_MEMORY();
}

pawl_status moves_add(mover *moving, db_table *table, uint32_t from, uint32_t to) {
    db_compactor *compactor = moving->compactor;
    const bool is_first = compactor->moves.size == 0;
    PAWL_TRY(block_make_room(&moving->txn->world->storage, table_block(table, to / BLOCK_ROWS),
                             to % BLOCK_ROWS, NULL));
    row_move *planned =
        (row_move *)buffer_extend(moving->txn->world->os, &compactor->moves, sizeof *planned);
    if (planned == NULL) {
        return PAWL_NO_MEMORY;
    }
    db_block *left = table_block(table, from / BLOCK_ROWS);
    db_block *entered = table_block(table, to / BLOCK_ROWS);
    const pawl_entity entity = block_ids(left)[from % BLOCK_ROWS];
    *planned = (row_move){{.entity = entity,
                           .table = table,
                           .block = left,
                           .row = from % BLOCK_ROWS,
                           .destroyed = true},
                          {.entity = entity,
                           .table = table,
                           .block = entered,
                           .row = to % BLOCK_ROWS,
                           .spawned = true}};
    block_take_slots(entered, to % BLOCK_ROWS / CLUSTER_ROWS, bit(to));
    moving->record_bytes += commit_record_bound(&planned->from) + commit_record_bound(&planned->to);
    /* Another block may have to be read back. It is charged even if it is resident, because the
     * moves must follow from the stored state alone. */
    const bool reads = table->is_paged && (is_first || planned[-1].to.block != entered ||
                                           planned[-1].from.block != left);
    const uint64_t read_bytes = min_u64((uint64_t)table->archetype->row_bytes * BLOCK_ROWS,
                                        compactor->budget_bytes / MIN_BLOCKS_READ);
    moving->spent_bytes += ROW_COST_BYTES + table->archetype->row_bytes + (reads ? read_bytes : 0);
    return fill_slot(moving->txn, planned);
}
