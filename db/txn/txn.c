/* Beginning and ending transactions. */
#include "db/txn/txn.h"

#include "db/commit/commit.h"
#include "db/query/cursor.h"

#include <inttypes.h>

enum { DEFAULT_ATTEMPTS = 100, RECLAIM_STEP_BYTES = 1 << 20, KEEP_TOUCHED = 1 << 16 };

pawl_status txn_explain_misuse(const pawl_txn *txn) {
    if (txn == NULL) {
        return FAIL(PAWL_INVALID, "the transaction is null");
    }
    return FAIL(PAWL_MISUSE, "the transaction %s",
                atomic_load_explicit(&txn->thread, memory_order_relaxed) == 0
                    ? "has ended"
                    : "belongs to another thread");
}

pawl_status txn_explain_expiry(const pawl_txn *txn) {
    return FAIL(PAWL_EXPIRED,
                "the snapshot at TSN %" PRIu64 " held back over %" PRIu64 " bytes of versions and "
                "was ended; roll back, and use shorter transactions or raise version_limit_bytes",
                txn->snapshot, txn->db->version_limit_bytes);
}

pawl_status txn_check_options(const pawl_txn_options *options) {
    return (uint32_t)options->durability <= PAWL_DEFERRED &&
                   (uint32_t)options->discipline <= PAWL_TICK_FENCE
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "the durability or the discipline is not a valid one");
}

pawl_status txn_begin(pawl_db *db, txn_role role, const access_grant *grant,
                      const pawl_txn_options *options, pawl_txn **txn) {
    uint64_t snapshot = 0;
    snapshot_entry *entry = snapshot_take(&db->snapshots, &db->tsn, grant != NULL, &snapshot);
    if (UNLIKELY(entry == NULL)) {
        return FAIL(PAWL_LIMIT, "%d transactions are open already", PAWL_MAX_TRANSACTIONS);
    }
    if (UNLIKELY(entry->txn == NULL)) {
        entry->txn = memory_zeroed(db->os, sizeof(pawl_txn));
        if (entry->txn == NULL) {
            snapshot_release(entry);
            return FAIL_MEMORY();
        }
        entry->txn->db = db;
        entry->txn->entry = entry;
        entry->txn->writes.os = db->os;
        entry->user = (uint16_t)(hash_word((uintptr_t)entry) >> 48);
    }
    pawl_txn *begun = entry->txn;
    const bool is_own = role >= TXN_SYSTEM;
    const pawl_durability usual = is_own ? PAWL_DEFERRED : PAWL_IMMEDIATE;
    txn_set_snapshot(begun, snapshot);
    begun->grant = grant;
    entry->user++;
    begun->role = role;
    begun->durability =
        options->durability != PAWL_DEFAULT_DURABILITY ? options->durability : usual;
    begun->in_place =
        is_own ? options->discipline != PAWL_COMMIT : options->discipline == PAWL_TICK_FENCE;
    begun->read_only = options->read_only;
    const uint64_t limit = role == TXN_ENGINE ? UINT64_MAX : db->transaction_limit_bytes;
    begun->writes.room_bytes = limit - min_u64(limit, begun->writes.chunk_bytes);
    txn_take_over(begun);
    *txn = begun;
    return PAWL_OK;
}

void txn_enlist(pawl_txn *txn, pawl_txn *parent, pawl_txn **list) {
    txn->parent = parent;
    txn->sibling_link = list;
    txn->next_sibling = *list;
    if (*list != NULL) {
        (*list)->sibling_link = &txn->next_sibling;
    }
    *list = txn;
}

OUT_OF_LINE static void drop_overlays(pawl_txn *txn) {
    for (uint32_t i = 0; i < txn->db->schema.index_count; i++) {
        if (txn->overlays[i].tree != NULL) {
            btree_destroy(txn->overlays[i].tree);
        }
    }
    memory_release(txn->db->os, txn->overlays);
    txn->overlays = NULL;
}

pawl_status txn_close_cursors(pawl_txn *txn) {
    while (txn->cursors != NULL) {
        error_save(&txn->lost_write, cursor_close(txn->cursors));
    }
    return error_restore(&txn->lost_write);
}

void txn_abandon_cursors(pawl_txn *txn) {
    saved_error before = {0};
    error_save(&before, PAWL_ABORTED);
    (void)txn_close_cursors(txn);
    (void)error_restore(&before);
}

static pawl_status merge_row(staged_row *into, staged_row *from) {
    uint64_t both = staged_changed_columns(into) & staged_changed_columns(from);
    if (both != 0 || into->destroyed || into->spawned) {
        return FAIL(
            PAWL_CONFLICT,
            "two parts of one parallel system changed component \"%s\" of entity %" PRIu64,
            into->table->archetype->columns[both != 0 ? take_bit(&both) : 0].component->name,
            into->entity.id);
    }
    into->guarded |= from->guarded;
    into->written |= from->written;
    into->enabled |= from->enabled;
    into->disabled |= from->disabled;
    staged_column **end = &from->columns;
    while (*end != NULL) {
        end = &(*end)->next;
    }
    *end = into->columns;
    into->columns = from->columns;
    return PAWL_OK;
}

pawl_status txn_adopt_rows(pawl_txn *txn, const pawl_txn *from, staged_row *const *rows,
                           size_t count) {
    write_set *set = &txn->writes;
    PAWL_TRY(write_set_charge(set, from->writes.chunk_bytes));
    PAWL_TRY(MEMORY_RESERVE(set->os, set->rows, set->capacity, set->count + count));
    for (size_t i = 0; i < count; i++) {
        txn->has_changes |= staged_changed_columns(rows[i]) != 0;
        txn->has_guards |= rows[i]->guarded;
        txn->has_observed |= rows[i]->columns != NULL;
        staged_row *same = write_set_find(set, rows[i]->entity);
        if (same != NULL) {
            PAWL_TRY(merge_row(same, rows[i]));
        } else {
            set->rows[set->count++] = rows[i];
        }
    }
    return PAWL_OK;
}

void txn_forget_rows(pawl_txn *txn) {
    if (UNLIKELY(txn->overlays != NULL)) {
        drop_overlays(txn);
    }
    if (UNLIKELY(txn->touched_capacity > KEEP_TOUCHED)) {
        memory_release(txn->db->os, (void *)txn->touched);
        txn->touched = NULL;
        txn->touched_capacity = 0;
    }
    write_set_forget(&txn->writes);
    txn->touched_count = 0;
    txn->has_changes = false;
    txn->has_guards = false;
    txn->has_observed = false;
    txn->lost_a_page = false;
    txn->lost_write.status = PAWL_OK;
    txn->changes++;
}

HOT_PATH OUT_OF_LINE void txn_end(pawl_txn *txn) {
    while (txn->cursors != NULL) {
        cursor_discard(txn->cursors);
    }
    if (txn->sibling_link != NULL) {
        *txn->sibling_link = txn->next_sibling;
        if (txn->next_sibling != NULL) {
            txn->next_sibling->sibling_link = txn->sibling_link;
        }
        txn->sibling_link = NULL;
        txn->parent = NULL;
    }
    txn_forget_rows(txn);
    write_set_reset(&txn->writes);
    atomic_store_explicit(&txn->thread, 0, memory_order_relaxed);
    snapshot_release(txn->entry);
}

void txn_free(pawl_txn *txn) {
    if (txn == NULL) {
        return;
    }
    cursor_free_spares(txn);
    write_set_release(&txn->writes);
    memory_release(txn->db->os, (void *)txn->touched);
    memory_release(txn->db->os, txn);
}

OUT_OF_LINE pawl_status grant_check_component(const access_grant *grant,
                                              const schema_component *component, bool write,
                                              bool own_rows) {
    if (!bits_have(write ? grant->declared.write : grant->declared.read, component->number)) {
        return FAIL(PAWL_DENIED, "system \"%s\" did not declare component \"%s\"; add it to `%s`",
                    grant->name, component->name, write ? "writes" : "reads");
    }
    if (UNLIKELY(grant->is_parallel) && !own_rows &&
        bits_have(grant->implied.write, component->number) &&
        (component->storage == PAWL_TRANSIENT ||
         (component->storage == PAWL_SINGLE_VERSION && grant->writes_in_place))) {
        return FAIL(
            PAWL_DENIED,
            "parallel system \"%s\" writes component \"%s\" in place, so a chunk reaches it "
            "only through the columns of its own runs",
            grant->name, component->name);
    }
    return PAWL_OK;
}

pawl_status grant_check_archetype(const access_grant *grant, const db_schema *schema,
                                  const schema_archetype *archetype) {
    return bits_have(grant->declared.read, archetype_resource(schema, archetype))
               ? PAWL_OK
               : FAIL(PAWL_DENIED,
                      "system \"%s\" declared nothing of archetype \"%s\"; add one of its "
                      "components to `reads`",
                      grant->name, archetype->name);
}

pawl_status grant_check_lifetime(const access_grant *grant, const schema_archetype *archetype,
                                 bool spawning) {
    return bits_have(spawning ? grant->spawns : grant->destroys, archetype->number)
               ? PAWL_OK
               : FAIL(PAWL_DENIED, "system \"%s\" did not declare archetype \"%s\"; add it to `%s`",
                      grant->name, archetype->name, spawning ? "spawns" : "destroys");
}

OUT_OF_LINE pawl_status txn_hold_paged(const pawl_txn *txn, const db_page *wanted) {
    const pawl_status status =
        pager_hold(txn->db, txn->entry, &wanted->block->pages[wanted->column]);
    if (UNLIKELY(status != PAWL_OK)) {
        pawl_txn *loser = txn->entry->txn;
        loser->lost_write.status = PAWL_OK;
        error_save(&loser->lost_write, status);
        loser->lost_a_page = true;
    }
    return status;
}

pawl_status txn_lock(pawl_txn *txn, const access_set *wanted) {
    pawl_db *db = txn->db;
    db_lock(db);
    if (txn->grant != NULL || access_queue_is_idle(&db->access)) {
        return PAWL_OK;
    }
    const pawl_status status = access_await(&db->access, wanted);
    if (status != PAWL_OK) {
        db_unlock(db);
    }
    return status;
}

pawl_status txn_lock_component(pawl_txn *txn, const schema_component *component, bool write) {
    access_set wanted;
    access_clear(&wanted, &txn->db->schema);
    access_add(&wanted, component->number, write);
    return txn_lock(txn, &wanted);
}

HOT_PATH pawl_status pawl_txn_begin(pawl_db *db, const pawl_txn_options *options, pawl_txn **txn) {
    REQUIRE(txn);
    *txn = NULL;
    REQUIRE(db);
    pawl_txn_options chosen = options != NULL ? *options : (pawl_txn_options){0};
    PAWL_TRY(txn_check_options(&chosen));
    PAWL_TRY(access_check_not_ticking(&db->access));
    chosen.read_only |= db->read_only;
    return txn_begin(db, TXN_APPLICATION, NULL, &chosen, txn);
}

static pawl_status check_may_end(const pawl_txn *txn) {
    PAWL_TRY(txn_check_thread(txn));
    if (UNLIKELY(txn->role >= TXN_SYSTEM)) {
        return FAIL(PAWL_MISUSE, "the runtime ends a system's transaction; to roll it back, return "
                                 "a failure from the system");
    }
    return UNLIKELY(txn->is_calling_out)
               ? FAIL(PAWL_MISUSE, "a predicate or a retried body cannot end its transaction")
               : PAWL_OK;
}

/* Whoever held versions back folds them, a step at a time, unless a committer is at work anyway. */
static void end_and_reclaim(pawl_txn *txn) {
    if (UNLIKELY(txn->cursors != NULL)) {
        txn_abandon_cursors(txn);
    }
    pawl_db *db = txn->db;
    bool more = txn->snapshot < atomic_load_explicit(&db->tsn, memory_order_relaxed);
    txn_end(txn);
    while (more && mutex_try_lock(&db->mutex)) {
        more = db_reclaim(db, RECLAIM_STEP_BYTES);
        db_unlock(db);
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

pawl_status pawl_txn_commit(pawl_txn *txn, pawl_tsn *tsn) {
    PAWL_TRY(check_may_end(txn));
    pawl_db *db = txn->db;
    if (txn->grant == NULL) {
        PAWL_TRY(access_check_not_ticking(&db->access));
    }
    wal_point point = {.sequence = txn->snapshot};
    pawl_status status = txn_enter(txn);
    if (status == PAWL_OK) {
        status = txn_leave(txn, txn_commit(txn, NULL, &point));
    }
    const bool is_logged = point.bytes > 0;
    const bool waits = is_logged && txn->durability == PAWL_IMMEDIATE;
    if (is_logged) {
        txn_end(txn);
    } else {
        end_and_reclaim(txn);
    }
    if (tsn != NULL) {
        tsn->number = status == PAWL_OK ? point.sequence : 0;
    }
    if (waits) {
        return wal_wait(db->log, point, NO_DEADLINE);
    }
    /* A cursor's misuse must not read as "the transaction is still open". */
    return status == PAWL_MISUSE ? PAWL_INVALID : status;
}

pawl_status pawl_txn_retry(pawl_db *db, const pawl_txn_options *options, uint32_t attempts,
                           pawl_txn_body *body, void *user, pawl_tsn *tsn) {
    REQUIRE(body);
    pawl_status status = PAWL_CONFLICT;
    attempts = attempts > 0 ? attempts : DEFAULT_ATTEMPTS;
    for (uint32_t attempt = 0; status == PAWL_CONFLICT && attempt < attempts; attempt++) {
        /* A thread that keeps losing waits a random, growing while, to get out of step. */
        if (attempt > 2) {
            const uint64_t window_ns = UINT64_C(1000) << min_u64(attempt, 10);
            db->os->sleep_until(db->os, db->os->monotonic_ns(db->os) +
                                            (int64_t)(db->os->random(db->os) % window_ns));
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
            end_and_reclaim(txn);
        }
    }
    return status;
}
