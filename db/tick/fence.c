#include "db/tick/fence.h"

#include "db/commit/invariants.h"
#include "db/storage/marks.h"
#include "db/tick/closing.h"
#include "db/tick/commands.h"

/* Beyond its tick's own versions, a fence folds this much of what a long snapshot left. */
enum { RECLAIM_EXTRA_BYTES = 1 << 20 };

/* A page keeps its spare for at least so many ticks after its last draft. */
enum { SWEEP_TICKS = 128 };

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
    register_set(registers, REGISTER_TICKS_FENCED, clock->tick);
    ticker->ticks = clock->tick;
    compaction_begin_tick(&ticker->compactor);
    ticker->committer->sealer.phase = IN_TICK;
    atomic_store(&ticker->has_cut_commands, false);
    return PAWL_OK;
}

tick_start tick_cut(const db_ticker *ticker) {
    const db_registers *registers = &ticker->committer->sealer.registers;
    ASSERT(ticker->committer->sealer.phase == CUT_TICK);
    return (tick_start){{ticker->ticks, clock_read(registers).time_ns},
                        (int64_t)registers->values[REGISTER_CUT_DELTA],
                        (int64_t)registers->values[REGISTER_CUT_WALL]};
}

pawl_status tick_resume(db_ticker *ticker) {
    db_world *world = ticker->committer->world;
    db_sealer *sealer = &ticker->committer->sealer;
    PAWL_TRY(wal_health(world->log));
    const tick_start cut = tick_cut(ticker);
    sealer->phase = IN_TICK;
    sealer->delta_ns = cut.delta_ns;
    sealer->wall_ns = cut.wall_ns;
    atomic_store(&ticker->has_cut_commands, false);
    if (sealer->commands.size > 0) {
        /* Other threads must not undercut the commands before the fence applies them. */
        access_set everything;
        access_clear(&everything, &world->schema);
        access_add_all(&everything, true);
        access_linger(&world->access, &everything);
    }
    return PAWL_OK;
}

pawl_status tick_apply_cut_commands(db_ticker *ticker) {
    if (atomic_load(&ticker->has_cut_commands)) {
        PAWL_TRY(commands_apply(ticker->committer, &ticker->dropped_spawns));
        atomic_store(&ticker->has_cut_commands, false);
    }
    return PAWL_OK;
}

uint64_t ticks_worth_waiting_for(const db_ticker *ticker, uint64_t ticks) {
    for (uint64_t back = 1; back <= min_u64(ticker->busy_count, BUSY_FENCES); back++) {
        const uint64_t busy = ticker->busy_fences[(ticker->busy_count - back) % BUSY_FENCES];
        if (busy <= ticks) {
            return busy;
        }
    }
    return ticker->busy_count > BUSY_FENCES ? ticks : 0;
}

void fence_enter(db_world *world, fence_hold *hold) {
    access_clear(&hold->everything, &world->schema);
    access_add_all(&hold->everything, true);
    hold->request = (access_request){.wanted = &hold->everything, .from_runtime = true};
    world_wait_for_room(world, true);
    mutex_lock(&world->lock);
    access_acquire(&world->access, &hold->request);
}

void fence_leave(db_world *world, fence_hold *hold, access_request *kept) {
    if (kept != NULL) {
        access_hand_on(&hold->request, kept);
    }
    access_release_and_serve(&world->access, &hold->request);
    mutex_unlock(&world->lock);
}

static void fold_and_free(db_committer *committer) {
    db_world *world = committer->world;
    db_reclaimer *reclaimer = &committer->reclaimer;
    storage_page_out_contents(&world->storage);
    (void)reclaim_versions(reclaimer, reclaimer->bytes_since_fence + RECLAIM_EXTRA_BYTES);
    reclaimer->bytes_since_fence = 0;
    for (uint32_t word = 0; word * 64 < world->schema.archetype_count; word++) {
        for (uint64_t *left = &world->storage.marks.has_vacated[word]; *left != 0;) {
            table_free_vacated(&world->storage.tables[word * 64 + take_bit(left)]);
        }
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

static uint8_t *put_tick_mark(const db_ticker *ticker, uint8_t *at, uint64_t tsn) {
    const os_table *os = ticker->committer->world->os;
    return mark_put_tick(at, tsn, os->wall_ns(os), ticker->ticks,
                         ticker->committer->sealer.registers.values[REGISTER_GAME_TIME]);
}

static pawl_status mark_unlogged_tick(const db_ticker *ticker) {
    db_world *world = ticker->committer->world;
    const uint64_t tsn = atomic_load(&world->mvcc.tsn);
    uint8_t *space = NULL;
    PAWL_TRY(wal_reserve(world->log, MAX_MARK_BYTES, true, &space));
    (void)wal_append(world->log, (size_t)(put_tick_mark(ticker, space, tsn) - space), tsn,
                     ticker->committer->sealer.logged_ticks, WAL_UNSEALED);
    return PAWL_OK;
}

/* Logs the moves and a seal, as one append. */
static pawl_status log_fence(db_ticker *ticker, bool ends_tick, bool is_urgent) {
    db_world *world = ticker->committer->world;
    db_sealer *sealer = &ticker->committer->sealer;
    size_t bytes = seal_prepare(sealer) + MAX_MARK_BYTES;
    const bool moves = ends_tick && prepare_moves(ticker, &bytes);
    uint8_t *space = NULL;
    const pawl_status reserved = wal_reserve(world->log, bytes, true, &space);
    if (reserved != PAWL_OK) {
        compaction_undo(&ticker->compactor);
        return reserved;
    }

    /* An in-place write is logged for the slot that its row had then, and so before the moves. */
    uint8_t *at = seal_put_dirty(sealer, space);
    uint64_t tsn = atomic_load(&world->mvcc.tsn);
    if (moves) {
        const uint8_t *start = at;
        at = compaction_apply(&ticker->compactor, at, &tsn);
        sealer->has_news |= at > start;
    }
    at = seal_put(sealer, ends_tick ? put_tick_mark(ticker, at, tsn) : at);
    ASSERT((size_t)(at - space) <= bytes);
    const bool is_busy = sealer->has_news || is_urgent;
    (void)seal_append(sealer, (size_t)(at - space), tsn, is_busy ? WAL_NOW : WAL_IDLE);
    sealer->has_news = false;
    if (is_busy) {
        ticker->busy_fences[ticker->busy_count++ % BUSY_FENCES] = ticker->ticks;
    }
    if (tsn > atomic_load(&world->mvcc.tsn)) {
        atomic_store(&world->mvcc.tsn, tsn);
        fold_and_free(ticker->committer);
    }
    return PAWL_OK;
}

pawl_status fence_run(db_ticker *ticker, fence_mode mode) {
    db_committer *committer = ticker->committer;
    db_world *world = committer->world;
    db_sealer *sealer = &committer->sealer;
    ASSERT_LOCKED(&world->lock);
    /* The fence of a close ends no tick, and a restart must not change where rows go. */
    const bool ends_tick = sealer->phase == IN_TICK;
    if (sealer->phase != CUT_TICK) {
        sealer->phase = BETWEEN_TICKS;
        ticker->ticks = clock_read(&sealer->registers).tick;
        register_set(&sealer->registers, REGISTER_TICKS_FENCED, ticker->ticks);
        const pawl_status applied = commands_apply(committer, &ticker->dropped_spawns);
        /* Other threads must not wait for ever for a fence that failed. */
        access_end_lingering(&world->access, &world->schema);
        PAWL_TRY(applied);
    }
    if (ends_tick) {
        PAWL_TRY(closing_proceed(committer, ticker->closing_budget));
    }
    fold_and_free(committer);
    if (ends_tick && ticker->ticks % SWEEP_TICKS == 0) {
        drafts_sweep(&world->storage, false);
    }
    PAWL_TRY(mode == FENCE_UNLOGGED ? mark_unlogged_tick(ticker)
                                    : log_fence(ticker, ends_tick, mode == FENCE_URGENT));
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
    const pawl_status status = fence_run(ticker, FENCE_LOGGED);
    if (status != PAWL_OK) {
        ticker->ticks = before.tick;
        register_set(registers, REGISTER_TICKS_FENCED, before.tick);
        clock_write(registers, before);
    }
    return status;
}
