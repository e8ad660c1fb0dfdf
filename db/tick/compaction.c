#include "db/tick/compaction.h"

#include "db/space/spatial_index.h"
#include "db/storage/carriers.h"
#include "db/tick/reorder.h"

enum {
    HOLES_SHARE = 1024,     /* one hole in so many rows is left: spawns soon fill it */
    REALM_HOLES_SHARE = 8,  /* where a spawn looks for a hole among the rows of its realm */
    MAX_DROPPED_BLOCKS = 16 /* of a table, in one fence */
};

static row_move *moves_of(const db_compactor *compactor, size_t *count) {
    *count = compactor->moves.size / sizeof(row_move);
    return (row_move *)compactor->moves.data;
}

static bool may_shrink(const db_table *table) {
    return bits_have(table->marks->may_shrink, table->archetype->number);
}

/* The first table from `number` on that may shrink or has a grid, or `end` if none is before that.
 */
static uint32_t next_table(const table_marks *marks, uint32_t number, uint32_t end) {
    for (; number < end; number = (number / 64 + 1) * 64) {
        uint64_t left =
            (marks->may_shrink[number / 64] | marks->has_grid[number / 64]) >> number % 64;
        if (left != 0) {
            return (uint32_t)min_u64(number + take_bit(&left), end);
        }
    }
    return end;
}

/* It leaves the holes that the next tick will fill, if that spawns as many as this one. */
static pawl_status close_holes(mover *moving, db_table *table) {
    const uint64_t share =
        table->archetype->space.realm_column != NO_COLUMN ? REALM_HOLES_SHARE : HOLES_SHARE;
    const uint64_t dense_end = table->live_count + table->live_count / share + table->tick_spawns +
                               moving->compactor->tolerated_holes;
    uint32_t from = table_block_count(table) * BLOCK_ROWS;
    while (mover_has_budget(moving) && table_lowest_free(table) < dense_end &&
           (from = moves_last_row(table, from)) != NO_SLOT && from >= dense_end) {
        const uint32_t to = table_lowest_free(table);
        if (to > from) {
            break;
        }
        PAWL_TRY(moves_add(moving, table, from, to));
    }
    return PAWL_OK;
}

/* How many empty blocks to remove from the table's end. One stays, or a population that hovers
 * at a block's edge would add and remove it all the time. */
static uint32_t blocks_to_drop(const db_table *table) {
    uint32_t empty = 0;
    while (empty <= MAX_DROPPED_BLOCKS && empty < table_block_count(table) &&
           table_block(table, table_block_count(table) - 1 - empty)->free_count == BLOCK_ROWS) {
        empty++;
    }
    return empty > 0 ? empty - 1 : 0;
}

static pawl_status prepare_table(mover *moving, db_table *table) {
    const db_world *world = moving->txn->world;
    reordering state = table->grid != NULL
                           ? reordering_of(&moving->compactor->committer->sealer.registers, table)
                           : (reordering){0};
    const bool was_sorting = state.gap_end > 0;
    if (table->grid != NULL) {
        PAWL_TRY(reorder_rows(moving, table, &state));
        memcpy(table->next_reordering, &state, sizeof state);
        moving->record_bytes += REORDERING_WORDS * (sizeof(record_header) + sizeof(uint64_t));
    }
    if (may_shrink(table) && !was_sorting) {
        PAWL_TRY(close_holes(moving, table));
    }
    const uint32_t dropped = blocks_to_drop(table);
    moving->record_bytes +=
        (size_t)dropped * (table->archetype->column_count + 2) * sizeof(record_header);
    const uint32_t number = table->archetype->number;
    /* A row with versions cannot move yet, though there may be a hole for it. */
    const bool may_go_on = dropped > 0 || was_sorting || table->tick_spawns > 0 ||
                           !mover_has_budget(moving) ||
                           (world->mvcc.versions.bytes > 0 && table_block_count(table) > 0 &&
                            (table_block_count(table) > 1 ||
                             atomic_load(&table_block(table, 0)->used_rows) > table->live_count));
    table->marks->may_shrink[number / 64] &= ~bit(number);
    table->marks->may_shrink[number / 64] |= may_go_on ? bit(number) : 0;

    return PAWL_OK;
}

static pawl_status prepare_tables(mover *moving, uint32_t first, uint32_t end) {
    db_world *world = moving->compactor->committer->world;
    for (uint32_t i = first; (i = next_table(&world->storage.marks, i, end)) < end; i++) {
        if (moving->txn == NULL) {
            PAWL_TRY(commit_begin_for_fence(world, &moving->txn));
        }
        PAWL_TRY(prepare_table(moving, &world->storage.tables[i]));
    }
    return PAWL_OK;
}

/* Tables take turns to come first, so that none waits for ever for the budget. */
static pawl_status prepare_all(mover *moving, uint64_t ticks) {
    const uint32_t count = moving->compactor->committer->world->schema.archetype_count;
    const uint32_t first = count > 0 ? (uint32_t)(ticks % count) : 0;
    PAWL_TRY(prepare_tables(moving, first, count));
    return prepare_tables(moving, 0, first);
}

pawl_status compaction_prepare(db_compactor *compactor, uint64_t ticks, size_t *record_bytes) {
    ASSERT_LOCKED(&compactor->committer->world->lock);
    mover moving = {.compactor = compactor};
    const pawl_status status = prepare_all(&moving, ticks);
    if (moving.txn != NULL) {
        txn_end(moving.txn);
    }
    *record_bytes += moving.record_bytes;
    return status;
}

void compaction_undo(db_compactor *compactor) {
    ASSERT_LOCKED(&compactor->committer->world->lock);
    db_world *world = compactor->committer->world;
    size_t count = 0;
    const row_move *moves = moves_of(compactor, &count);
    versions_discard(&world->mvcc.versions);
    for (size_t i = 0; i < count; i++) {
        carriers_forget_row(&world->storage, moves[i].to.block, moves[i].to.row);
        block_free_slot(moves[i].to.block, moves[i].to.row);
    }
    compactor->moves.size = 0;
}

static void hand_on_changes(const row_move *done) {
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

/* Removes the last block, and writes records of zeroes so that the store frees it too. */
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

uint8_t *compaction_apply(db_compactor *compactor, uint8_t *at, uint64_t *tsn) {
    ASSERT_LOCKED(&compactor->committer->world->lock);
    db_world *world = compactor->committer->world;
    size_t count = 0;
    row_move *moves = moves_of(compactor, &count);
    compactor->committer->reclaimer.bytes_since_fence += versions_link(&world->mvcc.versions);
    for (size_t i = 0; i < count; i++) {
        entity_map_move(moves[i].to.table->map, moves[i].to.entity, slot_of(&moves[i].to));
        hand_on_changes(&moves[i]);
        moves[i].to.table->last_move_tsn = *tsn + 1;
        if (moves[i].to.table->grid != NULL) {
            spatial_set_location(world->realms, moves[i].to.block, moves[i].to.row,
                                 location_of(moves[i].from.block, moves[i].from.row));
        }
        at = commit_put_records(NULL, (staged_row *const[]){&moves[i].from, &moves[i].to}, 2, at);
    }
    const uint32_t end = world->schema.archetype_count;
    for (uint32_t i = 0; (i = next_table(&world->storage.marks, i, end)) < end; i++) {
        for (uint32_t left = may_shrink(&world->storage.tables[i])
                                 ? blocks_to_drop(&world->storage.tables[i])
                                 : 0;
             left > 0; left--) {
            at = drop_block(&world->storage.tables[i], at);
        }
        for (uint32_t word = 0; world->storage.tables[i].grid != NULL && word < REORDERING_WORDS;
             word++) {
            register_set(&compactor->committer->sealer.registers,
                         REGISTER_REORDERINGS + REORDERING_WORDS * i + word,
                         world->storage.tables[i].next_reordering[word]);
        }
    }
    compactor->rows_moved += count;
    buffer_clear(world->os, &compactor->moves);
    *tsn += count > 0;
    return at;
}

void compaction_begin_tick(const db_compactor *compactor) {
    db_storage *storage = &compactor->committer->world->storage;
    for (uint32_t word = 0; word < archetype_words(storage->schema); word++) {
        for (uint64_t left = storage->marks.may_shrink[word]; left != 0;) {
            storage->tables[word * 64 + take_bit(&left)].tick_spawns = 0;
        }
    }
}
