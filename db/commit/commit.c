#include "db/commit/commit.h"

#include "db/commit/invariants.h"
#include "db/commit/steps.h"
#include "db/query/cursor.h"
#include "db/storage/marks.h"
#include "db/txn/overlay.h"

#include <pawl/runtime.h>

/* Beyond its own versions, a commit folds this much of what others left. */
enum { RECLAIM_EXTRA_BYTES = 128 << 10 };

pawl_status committer_open(db_committer *committer, db_world *world, notifier notices) {
    committer->world = world;
    committer->reclaimer = (db_reclaimer){.world = world, .notices = notices};
    committer->full_queue_bytes = PAWL_DEFAULT_QUEUE_BYTES;
    committer->sealer.world = world;
    committer->sealer.agenda.os = world->os;
    page_coder_open(&committer->coder, world->os, world->storage.pager.budget_bytes);
    return registers_open(&committer->sealer.registers, world->os, &world->lock);
}

void committer_close(db_committer *committer) {
    db_world *world = committer->world;
    if (world == NULL) {
        return;
    }
    mutex_lock(&world->lock);
    (void)reclaim_versions(&committer->reclaimer, UINT64_MAX);
    mutex_unlock(&world->lock);
    buffer_release(world->os, &committer->index_changes);
    buffer_release(world->os, &committer->location_changes);
    buffer_release(world->os, &committer->content_changes);
    buffer_release(world->os, &committer->transition);
    buffer_release(world->os, &committer->sealer.commands);
    command_index_release(&committer->sealer.queued, world->os);
    agenda_release(&committer->sealer.agenda);
    page_coder_close(&committer->coder);
    registers_close(&committer->sealer.registers, world->os);
}

/* Adds a commit's commands to the queue, where its constraints find them. */
static pawl_status append_commands(db_sealer *sealer, const queued_commands *commands) {
    for (size_t i = 0; i < commands->part_count; i++) {
        PAWL_TRY(buffer_append(sealer->world->os, &sealer->commands, commands->parts[i].data,
                               commands->parts[i].size));
    }
    return PAWL_OK;
}

/* A Deferred commit seals in mid-tick only to keep what waits for a seal within its limit. */
static wal_urgency urgency_of(const db_committer *committer, const pawl_txn *txn) {
    if (txn->role >= TXN_SYSTEM ||
        (txn->durability == PAWL_DEFERRED && committer->sealer.phase == IN_TICK &&
         !wal_wants_seal(committer->world->log))) {
        return WAL_UNSEALED;
    }
    /* An Immediate committer writes the log itself, and wakes nobody. */
    return txn->durability == PAWL_GROUP ? WAL_SOON : WAL_LAZY;
}

/* Refuses the commit while versions take twice their limit because of an expired snapshot. Such a
 * snapshot keeps its versions for as long as it is inside a call, such as a query's predicate. */
static pawl_status check_version_room(db_committer *committer, const pawl_txn *txn) {
    const db_mvcc *mvcc = &committer->world->mvcc;
    if (LIKELY(mvcc->versions.bytes / 2 <= mvcc->version_limit_bytes) || txn->role == TXN_ENGINE) {
        return PAWL_OK;
    }
    while (reclaim_versions(&committer->reclaimer, UINT64_MAX)) {
    }
    if (mvcc->versions.bytes / 2 <= mvcc->version_limit_bytes ||
        !snapshots_have_expired(&mvcc->snapshots, true)) {
        return PAWL_OK;
    }
    return FAIL(PAWL_LIMIT, "an expired transaction that is inside a call holds back twice "
                            "version_limit_bytes; that must return before more can be committed");
}

/* Does all that can fail. `space` gets the room that it reserves in the log. */
static pawl_status prepare(db_committer *committer, pawl_txn *txn, const queued_commands *commands,
                           uint64_t tsn, uint8_t **space) {
    db_world *world = committer->world;
    const uint64_t began = txn->snapshot;
    const bool seals = urgency_of(committer, txn) != WAL_UNSEALED;
    size_t log_bytes = 2 * (size_t)MAX_MARK_BYTES;
    txn_set_snapshot(txn, tsn - 1);
    if (UNLIKELY(txn->overlays != NULL)) {
        overlays_forget_blind(txn);
    }
    if (UNLIKELY(world->schema.attachable_count > 0)) {
        PAWL_TRY(commit_prepare_attached(txn));
    }
    if (UNLIKELY(world->storage.has_unbounded)) {
        PAWL_TRY(commit_prepare_contents(committer, txn, tsn, &log_bytes));
    }
    if (txn->drafts != NULL) {
        PAWL_TRY(commit_prepare_drafts(committer, txn, tsn));
        PAWL_TRY(commit_index_drafts(committer, txn, tsn));
    }
    PAWL_TRY(commit_prepare_rows(committer, txn, tsn, &log_bytes));
    if (UNLIKELY(txn->has_attached)) {
        PAWL_TRY(commit_mark_carriers(txn));
    }
    if (UNLIKELY(world->realms != NULL)) {
        PAWL_TRY(commit_prepare_space(committer, txn, tsn));
    }
    const bool has_keys = commands != NULL && commands->has_keys;
    const size_t own_commands = has_keys ? committer->sealer.commands.size : SIZE_MAX;
    if (commands != NULL) {
        ASSERT(!seals);
        PAWL_TRY(append_commands(&committer->sealer, commands));
    }
    if (committer->index_changes.size > 0 || world->storage.has_cascade || has_keys) {
        PAWL_TRY(commit_check_constraints(committer, txn, own_commands, began));
    }
    if (UNLIKELY(world->storage.has_transitions)) {
        PAWL_TRY(commit_report_transitions(committer, txn, commands));
    }
    if (UNLIKELY(tsn == 1)) {
        register_set(&committer->sealer.registers, REGISTER_STILL_NEW, 1);
    }
    log_bytes += seals ? seal_prepare(&committer->sealer) : 0;
    return wal_reserve(world->log, log_bytes, txn->role != TXN_SYSTEM, space);
}

/* `command_bytes` is the size that the queue of commands had before. */
OUT_OF_LINE static void undo(db_committer *committer, const pawl_txn *txn, size_t command_bytes) {
    db_world *world = committer->world;
    db_sealer *sealer = &committer->sealer;
    command_index_cut(&sealer->queued, &world->schema, &sealer->commands, command_bytes);
    sealer->commands.size = command_bytes;

    const uint64_t garbage_before = world->storage.garbage.bytes;
    versions_discard(&world->mvcc.versions);
    commit_finish_indexes(committer, false);
    commit_finish_space(committer, false);
    commit_undo_contents(committer);
    commit_finish_transitions(committer, false);
    commit_undo_spawns(txn);
    committer->reclaimer.undone_bytes += world->storage.garbage.bytes - garbage_before;
    snapshot_ignore(txn->entry);
    (void)reclaim_versions(&committer->reclaimer, RECLAIM_EXTRA_BYTES);
}

static author_kind author_of(const pawl_txn *txn) {
    static const author_kind kinds[] = {[TXN_APPLICATION] = AUTHOR_APPLICATION,
                                        [TXN_SIDE] = AUTHOR_SIDE,
                                        [TXN_SYSTEM] = AUTHOR_SYSTEM,
                                        [TXN_ENGINE] = AUTHOR_ENGINE};
    return kinds[txn->role];
}

/* Notes what later seals must know of a commit. */
static void note_commit(db_sealer *sealer, const pawl_txn *txn, uint64_t tsn) {
    sealer->has_news = true;
    sealer->outside_tsn = txn->role <= TXN_SIDE ? tsn : sealer->outside_tsn;
    if (UNLIKELY(txn->parent != NULL) && txn->parent->turn != NULL) {
        turn_record_set(txn->parent->turn, sealer->registers.values[REGISTER_TICKS_BEGUN] - 1,
                        TURN_SIDE_COMMITTED);
    }
}

/* Whether a reader could see one Commit-only value of the commit, and miss another of its changes.
 * Its drafts have been narrowed to the rows that they change. */
OUT_OF_LINE static bool is_divisible(const pawl_txn *txn) {
    uint64_t live = 0;
    uint64_t others = 0;
    for (size_t i = 0; i < txn->writes.count; i++) {
        const staged_row *row = txn->writes.rows[i];
        others += row->spawned || row->destroyed || (row->enabled | row->disabled) != 0;
        for (uint64_t columns = row->spawned ? 0 : row->written; columns != 0;) {
            const db_page *page = &row->block->pages[take_bit(&columns)];
            live += page->is_commit_only;
            others += !page->is_single;
        }
    }
    for (const page_draft *draft = txn->drafts; draft != NULL; draft = draft->next) {
        others += !draft->page->is_single;
        for (uint32_t cluster = 0; draft->page->is_commit_only && cluster < BLOCK_CLUSTERS;
             cluster++) {
            live += count_bits(draft->touched[cluster]);
        }
    }
    return live > 0 && live + others > 1;
}

static void apply(db_committer *committer, pawl_txn *txn, const queued_commands *commands,
                  uint64_t tsn, uint8_t *space, wal_point *point) {
    db_world *world = committer->world;
    db_sealer *sealer = &committer->sealer;
    const int64_t wall_ns = world->os->wall_ns(world->os);
    const uint64_t version_bytes = versions_link(&world->mvcc.versions);
    if (world->storage.has_commit_only && is_divisible(txn)) {
        atomic_store_explicit(&world->mvcc.divisible_tsn, tsn, memory_order_relaxed);
    }
    uint8_t *records = mark_put_commit(space, tsn, wall_ns, author_of(txn),
                                       txn->grant != NULL ? txn->grant->name : NULL);
    uint8_t *end = UNLIKELY(committer->content_changes.size > 0)
                       ? commit_apply_contents(committer, records)
                       : records;
    end = commit_put_records(txn, txn->writes.rows, txn->writes.count, end);
    commit_apply_rows(txn, tsn);
    if (txn->drafts != NULL) {
        commit_publish_drafts(txn, tsn, (size_t)(records - space));
    }
    if (committer->index_changes.size > 0) {
        commit_finish_indexes(committer, true);
    }
    if (committer->location_changes.size > 0) {
        commit_finish_space(committer, true);
    }
    if (UNLIKELY(committer->has_reported)) {
        commit_finish_transitions(committer, true);
    }
    if (commands != NULL && commands->lingering != NULL) {
        access_linger(&world->access, commands->lingering);
    }
    note_commit(sealer, txn, tsn);

    const wal_urgency urgency = urgency_of(committer, txn);
    if (urgency == WAL_UNSEALED) {
        *point = wal_append(world->log, (size_t)(end - space), tsn, sealer->logged_ticks, urgency);
    } else {
        end = seal_put(sealer, end);
        if (txn->durability != PAWL_DEFERRED) {
            end = mark_put_seal(end, tsn, wall_ns, sealer->phase != BETWEEN_TICKS);
        }
        *point = seal_append(sealer, (size_t)(end - space), tsn, urgency);
    }

    committer->commits++;
    committer->reclaimer.bytes_since_fence += version_bytes;
    snapshot_ignore(txn->entry);
    atomic_store(&world->mvcc.tsn, tsn);
    storage_page_out_contents(&world->storage);
    (void)reclaim_after_commit(&committer->reclaimer, 2 * version_bytes + RECLAIM_EXTRA_BYTES);
}

/* The caller holds the commit lock, and has the access that the transaction's changes need. */
HOT_PATH OUT_OF_LINE static pawl_status commit_locked(db_committer *committer, pawl_txn *txn,
                                                      const queued_commands *commands,
                                                      wal_point *point) {
    ASSERT_LOCKED(&committer->world->lock);
    ASSERT(txn->cursors == NULL && txn->failure.status == PAWL_OK);
    pawl_status status = commit_validate(txn);
    if (status == PAWL_OK && UNLIKELY(txn->reads.is_in_use)) {
        status = commit_check_queued_spawns(&committer->sealer, txn);
    }
    if (status == PAWL_OK && UNLIKELY(txn->was_overtaken)) {
        status = commit_merge_drafts(txn);
    }
    if (status == PAWL_OK && (txn->has_changes || commands != NULL)) {
        PAWL_TRY(check_version_room(committer, txn));
        const uint64_t tsn =
            atomic_load_explicit(&committer->world->mvcc.tsn, memory_order_relaxed) + 1;
        const size_t command_bytes = committer->sealer.commands.size;
        uint8_t *space = NULL;
        status = prepare(committer, txn, commands, tsn, &space);
        if (status == PAWL_OK) {
            apply(committer, txn, commands, tsn, space, point);
        } else {
            undo(committer, txn, command_bytes);
        }
        if (HAS_ASSERTIONS) {
            invariants_check_sometimes(committer, false);
        }
    }
    committer->conflicts += status == PAWL_CONFLICT;
    return status;
}

typedef struct waiting_commit {
    db_committer *committer;
    pawl_txn *txn;
    wal_point *point;
} waiting_commit;

static pawl_status commit_waiting(void *user) {
    const waiting_commit *waiting = user;
    return commit_locked(waiting->committer, waiting->txn, NULL, waiting->point);
}

/* Commits an application's transaction once no system collides with it. */
OUT_OF_LINE static pawl_status commit_in_turn(db_committer *committer, pawl_txn *txn,
                                              wal_point *point) {
    access_set wanted;
    commit_access(txn, &wanted);
    return access_perform(&txn->world->access, &wanted, commit_waiting,
                          &(waiting_commit){committer, txn, point});
}

void commit_effects(db_world *world, const run_effects *effects) {
    if (effects == NULL) {
        return;
    }
    if (effects->needs_lock) {
        mutex_lock(&world->lock);
    }
    effects->apply(effects->user);
    if (effects->needs_lock) {
        mutex_unlock(&world->lock);
    }
}

pawl_status commit_txn(db_committer *committer, pawl_txn *txn, const queued_commands *commands,
                       const run_effects *effects, wal_point *point) {
    db_world *world = txn->world;
    PAWL_TRY(txn_close_cursors(txn));
    if (txn->drafts != NULL) {
        drafts_settle(txn);
        PAWL_TRY(commit_check_units(txn));
    }
    /* A transaction that only read has its place in the serial order at its snapshot, unless it
     * read live values after that. */
    if (!txn->has_changes && !txn->has_guards && commands == NULL &&
        !(txn->is_serializable && txn->reads.has_read_later)) {
        commit_effects(world, effects);
        return PAWL_OK;
    }
    /* A system would hold its access while it waited here, so its fence waits for room instead. */
    ASSERT_UNLOCKED(&world->lock);
    if (txn->role <= TXN_SIDE && txn->has_changes) {
        world_wait_for_room(world, txn->role == TXN_APPLICATION);
    }
    ASSERT(txn->grant != NULL || commands == NULL);
    mutex_lock(&world->lock);
    const pawl_status status = txn->grant == NULL && UNLIKELY(!access_queue_is_idle(&world->access))
                                   ? commit_in_turn(committer, txn, point)
                                   : commit_locked(committer, txn, commands, point);
    if (status == PAWL_OK && effects != NULL) {
        effects->apply(effects->user);
    }
    mutex_unlock(&world->lock);
    return status;
}

pawl_status commit_begin_for_fence(db_world *world, pawl_txn **txn) {
    static const access_grant fence = {.name = "the fence"};
    ASSERT_LOCKED(&world->lock);
    return txn_begin(world, TXN_ENGINE, &fence, &(pawl_txn_options){0}, txn);
}

pawl_status commit_for_fence(db_committer *committer,
                             pawl_status (*stage)(pawl_txn *txn, void *user), void *user) {
    pawl_txn *txn = NULL;
    wal_point point;
    PAWL_TRY(commit_begin_for_fence(committer->world, &txn));
    pawl_status status = stage(txn, user);
    if (status == PAWL_OK) {
        status = commit_locked(committer, txn, NULL, &point);
    }
    txn_end(txn);
    return status;
}
