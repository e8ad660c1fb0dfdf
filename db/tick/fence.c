#include "db/tick/fence.h"

#include "db/commit/invariants.h"
#include "db/tick/closing.h"
#include "db/tick/commands.h"

/* Beyond its tick's own versions, a fence folds this much of what a long snapshot left. */
enum { RECLAIM_EXTRA_BYTES = 1 << 20 };

void ticker_open(db_ticker *ticker, db_committer *committer, const pawl_options *options) {
    *ticker = (db_ticker){.committer = committer,
                          .closing_budget = options->closing_budget,
                          .compactor = {.committer = committer,
                                        .budget_bytes = options->move_budget_bytes,
                                        .tolerated_holes = CLUSTER_ROWS / 2}};
}

void ticker_close(db_ticker *ticker, const os_table *os) {
    buffer_release(os, &ticker->compactor.moves);
}

pawl_status tick_begin(db_ticker *ticker, int64_t delta_ns, tick_clock *clock) {
    ASSERT_LOCKED(&ticker->committer->world->lock);
    db_registers *registers = &ticker->committer->sealer.registers;
    PAWL_TRY(wal_health(ticker->committer->world->log));
    *clock = clock_read(registers);
    PAWL_TRY(clock_advance(&clock->time_ns, delta_ns));
    clock_write(registers, (tick_clock){clock->tick + 1, clock->time_ns});
    return PAWL_OK;
}

void fence_enter(db_world *world, fence_hold *hold) {
    access_clear(&hold->everything, &world->schema);
    access_add_all(&hold->everything, true);
    hold->request = (access_request){.wanted = &hold->everything, .from_runtime = true};
    ASSERT_UNLOCKED(&world->lock);
    wal_wait_for_room(world->log);
    pager_wait_for_room(&world->storage.pager);
    mutex_lock(&world->lock);
    access_acquire(&world->access, &hold->request);
}

void fence_leave(db_world *world, fence_hold *hold, access_request *kept) {
    if (kept != NULL) {
        access_hand_on(&hold->request, kept);
    }
    access_release(&world->access, &hold->request);
    mutex_unlock(&world->lock);
}

static size_t page_record_bytes(const db_page *dirty) {
    size_t bytes = 0;
    for (uint32_t end = 0, row = 0; (row = row_bits_find(dirty->dirty, end, true)) < BLOCK_ROWS;) {
        end = row_bits_find(dirty->dirty, row, false);
        bytes += sizeof(record_header) + (size_t)(end - row) * dirty->size;
    }
    return bytes;
}

static uint8_t *put_page(const wal *log, uint8_t *at, db_page *dirty) {
    const uint32_t stream = stream_of(dirty->block->table->archetype, dirty->column);
    const uint64_t first_slot = dirty->first_slot;
    for (uint32_t end = 0, row = 0; (row = row_bits_find(dirty->dirty, end, true)) < BLOCK_ROWS;) {
        end = row_bits_find(dirty->dirty, row, false);
        at = record_put(at, stream, first_slot + row, end - row, dirty->size,
                        page_value(dirty, row));
    }
    memset(dirty->dirty, 0, sizeof dirty->dirty);
    if (dirty->is_paged) {
        pager_note_write(dirty, wal_appended_bytes(log));
    }
    atomic_store_explicit(&dirty->listed, false, memory_order_release);
    return at;
}

static void fold_and_free(db_committer *committer) {
    db_world *world = committer->world;
    db_reclaimer *reclaimer = &committer->reclaimer;
    (void)reclaim_versions(reclaimer, reclaimer->bytes_since_fence + RECLAIM_EXTRA_BYTES);
    reclaimer->bytes_since_fence = 0;
    for (uint32_t i = 0; i < world->schema.archetype_count; i++) {
        table_free_vacated(&world->storage.tables[i]);
    }
    if (world->realms != NULL) {
        realms_free_vacated(world->realms);
    }
}

/* Moving rows is an optimisation, so the fence does without the moves if they
 * cannot be prepared. */
static bool prepare_moves(db_ticker *ticker, size_t *bytes) {
    if (compaction_prepare(&ticker->compactor, ticker->ticks, bytes) == PAWL_OK) {
        return true;
    }
    compaction_undo(&ticker->compactor);
    return false;
}

/* Logs the dirty pages, the moves and a seal, as one append. A move carries in-place values with
 * it, so it must not reach the log without all the others. */
static pawl_status log_fence(db_ticker *ticker, bool may_move) {
    db_world *world = ticker->committer->world;
    db_sealer *sealer = &ticker->committer->sealer;
    db_page *first = atomic_load_explicit(&world->storage.dirty_pages, memory_order_relaxed);
    /* With room for the register below, which must not change unless the fence goes in. */
    size_t bytes = seal_prepare(sealer) + sizeof(record_header) + sizeof(uint64_t);
    for (const db_page *dirty = first; dirty != NULL; dirty = dirty->next_dirty) {
        bytes += page_record_bytes(dirty);
    }
    const bool moves = may_move && prepare_moves(ticker, &bytes);
    uint8_t *space = NULL;
    const pawl_status reserved = wal_reserve(world->log, bytes, true, &space);
    if (reserved != PAWL_OK) {
        compaction_undo(&ticker->compactor);
        return reserved;
    }

    uint8_t *at = space;
    for (db_page *dirty = first; dirty != NULL; dirty = dirty->next_dirty) {
        at = put_page(world->log, at, dirty);
    }
    atomic_store_explicit(&world->storage.dirty_pages, NULL, memory_order_relaxed);
    uint64_t tsn = atomic_load(&world->mvcc.tsn);
    if (moves) {
        at = compaction_apply(&ticker->compactor, at, &tsn);
    }
    register_set(&sealer->registers, REGISTER_TICKS_FENCED, ticker->ticks);
    sealer->logged_ticks = ticker->ticks;
    at = seal_put(sealer, at);
    ASSERT((size_t)(at - space) <= bytes);
    (void)wal_append(world->log, (size_t)(at - space), tsn, ticker->ticks, WAL_NOW);
    if (tsn > atomic_load(&world->mvcc.tsn)) {
        atomic_store(&world->mvcc.tsn, tsn);
        fold_and_free(ticker->committer);
    }
    return PAWL_OK;
}

pawl_status fence_run(db_ticker *ticker, bool logged) {
    db_committer *committer = ticker->committer;
    db_world *world = committer->world;
    ASSERT_LOCKED(&world->lock);
    const uint64_t begun = clock_read(&committer->sealer.registers).tick;
    /* The fence of a close ends no tick, and a restart must not change where rows go. */
    const bool ends_tick = ticker->ticks < begun;
    ticker->ticks = begun;
    const pawl_status applied = commands_apply(committer, &ticker->dropped_spawns);
    /* Other threads must not wait for ever for a fence that failed. */
    access_end_lingering(&world->access, &world->schema);
    PAWL_TRY(applied);
    if (ends_tick) {
        PAWL_TRY(closing_proceed(committer, ticker->closing_budget));
    }
    fold_and_free(committer);
    if (logged) {
        PAWL_TRY(log_fence(ticker, ends_tick));
    }
    if (HAS_ASSERTIONS) {
        invariants_check_sometimes(committer, true);
    }
    return PAWL_OK;
}

pawl_status fence_whole_tick(db_ticker *ticker, int64_t elapsed_ns) {
    ASSERT_LOCKED(&ticker->committer->world->lock);
    db_registers *registers = &ticker->committer->sealer.registers;
    if (ticker->committer->world->has_runtime) {
        return FAIL(PAWL_MISUSE, "the attached runtime fences; use pawl_runtime_step");
    }
    const tick_clock before = clock_read(registers);
    tick_clock clock;
    PAWL_TRY(tick_begin(ticker, elapsed_ns, &clock));
    const pawl_status status = fence_run(ticker, true);
    if (status != PAWL_OK) {
        ticker->ticks = before.tick;
        clock_write(registers, before);
    }
    return status;
}
