#include "db/tick/compaction.h"

#include "db/commit/commit.h"
#include "db/commit/seal.h"
#include "db/space/spatial_index.h"
#include "db/tick/reorder.h"

enum {
    ROW_COST_BYTES = 64,
    MIN_BLOCKS_READ = 4,     /* that a budget pays for, however wide the rows */
    HOLES_SHARE = 1024,      /* spawns soon fill so few, and they hardly shorten runs */
    MAX_DROPPED_BLOCKS = 16, /* of a table, in one fence */
};

typedef struct move {
    staged_row from;
    staged_row to;
} move;

static move *moves_of(const pawl_db *db, size_t *count) {
    *count = db->moves.size / sizeof(move);
    return (move *)db->moves.data;
}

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

static pawl_status fill_slot(const pawl_txn *txn, move *planned) {
    const staged_row *from = &planned->from;
    staged_row *to = &planned->to;
    for (uint32_t column = 0; column < from->table->archetype->column_count; column++) {
        db_page *written = &to->block->pages[column];
        PAWL_TRY(txn_hold_for_commit(txn, written));
        bytes_copy(page_value(written, to->row),
                   committed_value(txn, from->block, column, from->row), written->size);
        to->enabled |= page_is_enabled(&from->block->pages[column], from->row) ? bit(column) : 0;
    }
    block_ids(to->block)[to->row] = to->entity;
    PAWL_TRY(
        txn_unless_lost(txn, entity_map_prepare_move(&txn->db->entities, to->entity, slot_of(to))));
    const row_state left = {.moved = true, .other_slot = slot_of(to)};
    const row_state born = {
        .enabled = to->enabled, .live = true, .moved = true, .other_slot = slot_of(from)};
    return commit_add_state(txn->db, from, txn->snapshot + 1, left) != NULL &&
                   commit_add_state(txn->db, to, txn->snapshot + 1, born) != NULL
               ? PAWL_OK
               : FAIL_MEMORY();
}

pawl_status moves_add(mover *moving, db_table *table, uint32_t from, uint32_t to) {
    pawl_db *db = moving->txn->db;
    const bool is_first = db->moves.size == 0;
    move *planned = (move *)buffer_extend(db->os, &db->moves, sizeof *planned);
    if (planned == NULL) {
        return PAWL_NO_MEMORY;
    }
    db_block *left = table_block(table, from / BLOCK_ROWS);
    db_block *entered = table_block(table, to / BLOCK_ROWS);
    const pawl_entity entity = block_ids(left)[from % BLOCK_ROWS];
    *planned = (move){{.entity = entity,
                       .table = table,
                       .block = left,
                       .row = from % BLOCK_ROWS,
                       .destroyed = true},
                      {.entity = entity,
                       .table = table,
                       .block = entered,
                       .row = to % BLOCK_ROWS,
                       .spawned = true}};
    block_take_slot(entered, to % BLOCK_ROWS);
    moving->record_bytes += commit_record_bound(&planned->from) + commit_record_bound(&planned->to);
    /* The next block may have to be read back. Whether it must is no part of the stored state. */
    const bool reads = table->is_paged && (is_first || planned[-1].to.block != entered ||
                                           planned[-1].from.block != left);
    const uint64_t read_bytes = min_u64((uint64_t)table->archetype->row_bytes * BLOCK_ROWS,
                                        db->move_budget_bytes / MIN_BLOCKS_READ);
    moving->spent_bytes += ROW_COST_BYTES + table->archetype->row_bytes + (reads ? read_bytes : 0);
    return fill_slot(moving->txn, planned);
}

static pawl_status close_holes(mover *moving, db_table *table) {
    const pawl_db *db = moving->txn->db;
    const uint64_t dense_end =
        table->live_count + table->live_count / HOLES_SHARE + db->tolerated_holes;
    uint32_t from = table_block_count(table) * BLOCK_ROWS;
    while (moving->spent_bytes < db->move_budget_bytes &&
           (from = moves_last_row(table, from)) != NO_SLOT && from >= dense_end) {
        const uint32_t to = table_lowest_free(table);
        if (to > from) {
            break;
        }
        PAWL_TRY(moves_add(moving, table, from, to));
    }
    return PAWL_OK;
}

/* One is left, or a population that hovers at a block's edge would take and give it all the time.
 */
static uint32_t blocks_to_drop(const db_table *table) {
    uint32_t empty = 0;
    while (empty <= MAX_DROPPED_BLOCKS && empty < table_block_count(table) &&
           table_block(table, table_block_count(table) - 1 - empty)->free_count == BLOCK_ROWS) {
        empty++;
    }
    return empty > 0 ? empty - 1 : 0;
}

static pawl_status prepare_table(mover *moving, db_table *table) {
    const pawl_db *db = moving->txn->db;
    reordering state = table->grid != NULL ? reordering_of(db, table) : (reordering){0};
    const bool was_sorting = state.gap_end > 0;
    if (table->grid != NULL) {
        PAWL_TRY(reorder_rows(moving, table, &state));
        memcpy(table->next_reordering, &state, sizeof state);
        moving->record_bytes += REORDERING_WORDS * (sizeof(record_header) + sizeof(uint64_t));
    }
    if (table->may_shrink && !was_sorting) {
        PAWL_TRY(close_holes(moving, table));
    }
    const uint32_t dropped = blocks_to_drop(table);
    moving->record_bytes +=
        (size_t)dropped * (table->archetype->column_count + 2) * sizeof(record_header);
    table->may_shrink = dropped > 0 || was_sorting ||
                        moving->spent_bytes >= db->move_budget_bytes || db->versions.bytes > 0;
    return PAWL_OK;
}

static pawl_status prepare_all(mover *moving, pawl_db *db) {
    /* Tables take turns to come first, so that none waits for ever for the budget. */
    for (uint32_t i = 0; i < db->schema.archetype_count; i++) {
        db_table *table = &db->tables[(db->ticks + i) % db->schema.archetype_count];
        if (table->may_shrink || table->grid != NULL) {
            PAWL_TRY(moving->txn != NULL ? PAWL_OK : txn_begin_for_fence(db, &moving->txn));
            PAWL_TRY(prepare_table(moving, table));
        }
    }
    return PAWL_OK;
}

pawl_status moves_prepare(pawl_db *db, size_t *record_bytes) {
    mover moving = {0};
    const pawl_status status = prepare_all(&moving, db);
    if (moving.txn != NULL) {
        txn_end(moving.txn);
    }
    *record_bytes += moving.record_bytes;
    return status;
}

void moves_undo(pawl_db *db) {
    size_t count = 0;
    const move *moves = moves_of(db, &count);
    versions_discard(&db->versions);
    for (size_t i = 0; i < count; i++) {
        block_free_slot(moves[i].to.block, moves[i].to.row);
    }
    db->moves.size = 0;
}

static void hand_on_changes(const move *done) {
    const uint64_t arrived = bit(done->to.row);
    for (uint32_t i = 0; i < done->from.table->watcher_count; i++) {
        const _Atomic uint64_t *from =
            &done->from.block->changed[i].words[done->from.row / CLUSTER_ROWS];
        _Atomic uint64_t *to = &done->to.block->changed[i].words[done->to.row / CLUSTER_ROWS];
        const bool is_unseen =
            (atomic_load_explicit(from, memory_order_relaxed) & bit(done->from.row)) != 0;
        atomic_store_explicit(to,
                              (atomic_load_explicit(to, memory_order_relaxed) & ~arrived) |
                                  (is_unseen ? arrived : 0),
                              memory_order_relaxed);
    }
}

/* So that the store lets go of the block too. */
static uint8_t *drop_block(db_table *table, uint8_t *at) {
    table_drop_block(table);
    for (uint32_t column = 0; column <= COLUMN_ENABLED; column++) {
        const uint64_t bytes = (uint64_t)BLOCK_ROWS * stream_row_bytes(table->archetype, column);
        if (bytes > 0) {
            at = record_begin(at, stream_of(table->archetype, column),
                              table_block_count(table) * bytes, bytes | RECORD_OF_ZEROES);
        }
    }
    return at;
}

uint8_t *moves_apply(pawl_db *db, uint8_t *at, uint64_t *tsn) {
    size_t count = 0;
    move *moves = moves_of(db, &count);
    db->version_bytes_since_fence += versions_link(&db->versions);
    for (size_t i = 0; i < count; i++) {
        entity_map_move(&db->entities, moves[i].to.entity, slot_of(&moves[i].to));
        hand_on_changes(&moves[i]);
        moves[i].to.table->last_move_tsn = *tsn + 1;
        if (moves[i].to.table->grid != NULL) {
            spatial_set_location(db, moves[i].to.block, moves[i].to.row,
                                 location_of(moves[i].from.block, moves[i].from.row));
        }
        at = commit_put_records((staged_row *const[]){&moves[i].from, &moves[i].to}, 2, at);
    }
    for (uint32_t i = 0; i < db->schema.archetype_count; i++) {
        for (uint32_t left = db->tables[i].may_shrink ? blocks_to_drop(&db->tables[i]) : 0;
             left > 0; left--) {
            at = drop_block(&db->tables[i], at);
        }
        for (uint32_t word = 0; db->tables[i].grid != NULL && word < REORDERING_WORDS; word++) {
            register_set(db, REGISTER_REORDERINGS + REORDERING_WORDS * i + word,
                         db->tables[i].next_reordering[word]);
        }
    }
    db->rows_moved += count;
    buffer_empty(db->os, &db->moves);
    *tsn += count > 0;
    return at;
}
