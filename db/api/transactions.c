/* The public calls that begin and end a transaction. */
#include "db/api/db.h"
#include "db/query/cursor.h"
#include "db/txn/drafts.h"

enum { DEFAULT_ATTEMPTS = 100, RECLAIM_STEP_BYTES = 1 << 20 };

/* `txn` is null before one that writes in place. A hook's has access to everything already. */
static pawl_status apply_cut_commands(pawl_db *db, const pawl_txn *txn) {
    db_world *world = &db->world;
    if (txn != NULL && txn->grant != NULL) {
        mutex_lock(&world->lock);
        const pawl_status status = tick_apply_cut_commands(&db->ticker);
        mutex_unlock(&world->lock);
        return status;
    }
    fence_hold hold;
    fence_enter(world, &hold);
    const pawl_status status = tick_apply_cut_commands(&db->ticker);
    fence_leave(world, &hold, NULL);
    return status;
}

OUT_OF_LINE pawl_status db_apply_cut_commands(pawl_txn *txn) {
    PAWL_TRY(txn_close_cursors(txn));
    if (txn->drafts != NULL) {
        drafts_settle(txn);
    }
    if (!txn->has_changes) {
        return PAWL_OK;
    }
    txn->was_overtaken = txn->role == TXN_SYSTEM;
    return apply_cut_commands(db_of(txn->world), txn);
}

HOT_PATH pawl_status pawl_txn_begin(pawl_db *db, const pawl_txn_options *options, pawl_txn **txn) {
    REQUIRE(txn);
    *txn = NULL;
    REQUIRE(db);
    db_world *world = &db->world;
    pawl_txn_options chosen = options != NULL ? *options : (pawl_txn_options){0};
    PAWL_TRY(txn_check_options(&chosen));
    PAWL_TRY(access_check_not_ticking(&world->access));
    chosen.read_only |= world->read_only;
    if (UNLIKELY(chosen.discipline == PAWL_TICK_FENCE) && !chosen.read_only &&
        atomic_load(&db->ticker.has_cut_commands)) {
        PAWL_TRY(apply_cut_commands(db, NULL));
    }
    return txn_begin(world, TXN_APPLICATION, NULL, &chosen, txn);
}

static pawl_status check_may_end(pawl_txn *txn) {
    PAWL_TRY(txn_check_thread(txn));
    if (UNLIKELY(txn->role >= TXN_SYSTEM)) {
        return FAIL(PAWL_MISUSE, "the runtime ends a system's transaction; to roll it back, return "
                                 "a failure from the system");
    }
    return UNLIKELY(txn->is_calling_out)
               ? FAIL(PAWL_MISUSE, "a predicate or a retried body cannot end its transaction")
               : PAWL_OK;
}

/* Ends a transaction, and folds the versions that it held back, a step at a time. It leaves that
 * to another thread that holds the commit lock. */
static void end_and_reclaim(pawl_txn *txn) {
    if (UNLIKELY(txn->cursors != NULL)) {
        txn_abandon_cursors(txn);
    }
    db_world *world = txn->world;
    bool more = txn->snapshot < atomic_load_explicit(&world->mvcc.tsn, memory_order_relaxed);
    txn_end(txn);
    while (more && mutex_try_lock(&world->lock)) {
        more = reclaim_versions(&db_of(world)->committer.reclaimer, RECLAIM_STEP_BYTES);
        mutex_unlock(&world->lock);
        if (more) {
            thread_yield();
        }
    }
}

pawl_status pawl_txn_rollback(pawl_txn *txn) {
    if (txn == NULL) {
        return PAWL_OK;
    }
    PAWL_TRY(check_may_end(txn));
    end_and_reclaim(txn);
    return PAWL_OK;
}

/* Whether the caller may act on what the transaction has read, and so needs that to be durable. */
static bool vouches_for_reads(const pawl_txn *txn) {
    return txn->durability == PAWL_IMMEDIATE && !txn->read_only;
}

/* Waits until the commits up to `tsn` are on disk and, with `has_read_live`, all that has been
 * written so far. */
OUT_OF_LINE static pawl_status await_reads(db_world *world, uint64_t tsn, bool has_read_live) {
    wal_point point = {.sequence = tsn};
    pawl_status status = PAWL_OK;
    if (has_read_live || tsn > wal_get_stats(world->log).sealed.sequence) {
        mutex_lock(&world->lock);
        const wal_point sealed = wal_get_stats(world->log).sealed;
        point.sequence = has_read_live ? atomic_load(&world->mvcc.tsn) : tsn;
        if (point.sequence > sealed.sequence ||
            (has_read_live && world->storage.dirty_pages != NULL)) {
            status = seal_now(&db_of(world)->committer.sealer, WAL_LAZY, &point);
        } else if (has_read_live) {
            point.bytes = db_of(world)->committer.sealer.in_place_end;
        }
        mutex_unlock(&world->lock);
    }
    return status == PAWL_OK ? world_wait_until_durable(world, point, NO_DEADLINE) : status;
}

/* Ends a transaction that has logged nothing, and returns `status` with its message. With `awaits`,
 * it first waits until what the transaction has read is durable, and returns the failure of that
 * instead. */
static pawl_status end_unlogged(pawl_txn *txn, pawl_status status, bool awaits) {
    db_world *world = txn->world;
    const uint64_t snapshot = txn->snapshot;
    const bool has_read_live = txn->reads.has_read_live;
    awaits = awaits && vouches_for_reads(txn);
    end_and_reclaim(txn);
    if (awaits && await_reads(world, snapshot, has_read_live) != PAWL_OK) {
        return FAIL(PAWL_IO, "what the transaction has read may not survive: %s",
                    pawl_last_error());
    }
    return status;
}

static pawl_status publish(pawl_txn *txn, wal_point *point) {
    const pawl_txn *parent = txn->parent;
    if (UNLIKELY(parent != NULL) && parent->companion != NULL) {
        PAWL_TRY(txn_close_cursors(txn));
        PAWL_TRY(parent->companion->inspect_side(parent->companion_user, txn));
    }
    PAWL_TRY(db_admit_write(txn));
    return commit_txn(&db_of(txn->world)->committer, txn, NULL, NULL, point);
}

pawl_status pawl_txn_commit(pawl_txn *txn, pawl_tsn *tsn) {
    PAWL_TRY(check_may_end(txn));
    db_world *world = txn->world;
    if (txn->grant == NULL) {
        PAWL_TRY(access_check_not_ticking(&world->access));
    }
    wal_point point = {.sequence = txn->snapshot};
    pawl_status status = txn_enter(txn);
    if (status == PAWL_OK) {
        status = txn_leave(txn, publish(txn, &point));
    }
    const bool is_logged = point.bytes > 0;
    const bool waits = is_logged && txn->durability == PAWL_IMMEDIATE;
    if (is_logged) {
        txn_end(txn);
    } else {
        /* A key or a link was checked against the last commit, which by now is the snapshot. */
        status = end_unlogged(
            txn, status, status == PAWL_OK || status == PAWL_DUPLICATE || status == PAWL_NOT_FOUND);
    }
    if (tsn != NULL) {
        tsn->number = status == PAWL_OK ? point.sequence : 0;
    }
    if (waits) {
        return world_wait_until_durable(world, point, NO_DEADLINE);
    }
    /* A cursor's misuse must not read as "the transaction is still open". */
    return status == PAWL_MISUSE ? PAWL_INVALID : status;
}

/* A thread that keeps losing waits for a random, growing time, to get out of step
 * with the winner. */
static void back_off(const os_table *os, uint32_t attempt) {
    const uint64_t window_ns = UINT64_C(1000) << min_u64(attempt, 10);
    os->sleep_until(os, os->monotonic_ns(os) + (int64_t)(os->random(os) % window_ns));
}

pawl_status pawl_txn_retry(pawl_db *db, const pawl_txn_options *options, uint32_t attempts,
                           pawl_txn_body *body, void *user, pawl_tsn *tsn) {
    REQUIRE(body);
    pawl_status status = PAWL_CONFLICT;
    attempts = attempts > 0 ? attempts : DEFAULT_ATTEMPTS;
    for (uint32_t attempt = 0; status == PAWL_CONFLICT && attempt < attempts; attempt++) {
        if (attempt > 2) {
            back_off(db->world.os, attempt);
        }
        pawl_txn *txn = NULL;
        PAWL_TRY(pawl_txn_begin(db, options, &txn));
        txn->is_calling_out = true;
        error_clear();
        status = body(txn, user);
        txn->is_calling_out = false;
        if (status != PAWL_OK && pawl_last_error()[0] == '\0') {
            error_set("the transaction's body returned \"%s\"", pawl_status_name(status));
        }
        if (status == PAWL_OK) {
            status = pawl_txn_commit(txn, tsn);
        } else {
            status = end_unlogged(txn, status, status != PAWL_CONFLICT);
        }
    }
    return status;
}
