#include "db/txn/txn.h"

#include "db/txn/accessor.h"
#include "db/txn/drafts.h"
#include "db/txn/overlay.h"
#include "db/txn/own_grid.h"

#include "db/txn/contents.h"
#include <inttypes.h>

enum {
    KEEP_TOUCHED = 1 << 16,
    READ_ONLY_NOTE_BYTES = 1 << 20 /* the most that a read-only transaction notes of its reads */
};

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
                txn->snapshot, txn->world->mvcc.version_limit_bytes);
}

pawl_status txn_begin(db_world *world, txn_role role, const access_grant *grant,
                      const pawl_txn_options *options, pawl_txn **txn) {
    uint64_t snapshot = 0;
    snapshot_entry *entry =
        snapshot_take(&world->mvcc.snapshots, &world->mvcc.tsn, grant != NULL, &snapshot);
    if (UNLIKELY(entry == NULL)) {
        return FAIL(PAWL_LIMIT, "%d transactions are open already", PAWL_MAX_TRANSACTIONS);
    }
    if (UNLIKELY(entry->txn == NULL)) {
        entry->txn = memory_zeroed(world->os, sizeof(pawl_txn));
        if (entry->txn == NULL) {
            snapshot_release(entry);
            return FAIL_MEMORY();
        }
        entry->txn->world = world;
        entry->txn->entry = entry;
        entry->txn->writes.os = world->os;
        pager_add_holder(&world->storage.pager, &entry->txn->holder);
    }
    pawl_txn *begun = entry->txn;
    ASSERT((grant == NULL) == (role == TXN_APPLICATION));
    ASSERT(begun->writes.count == 0 && begun->cursors == NULL && begun->parent == NULL);
    const bool is_own = role >= TXN_SYSTEM;
    const pawl_durability usual = is_own ? PAWL_DEFERRED : PAWL_IMMEDIATE;
    txn_set_snapshot(begun, snapshot);
    begun->grant = grant;
    begun->holder.user++;
    begun->role = role;
    begun->durability =
        options->durability != PAWL_DEFAULT_DURABILITY ? options->durability : usual;
    begun->in_place = !is_own && options->discipline == PAWL_TICK_FENCE;
    begun->read_only = options->read_only;
    const uint64_t limit = role == TXN_ENGINE ? UINT64_MAX : world->transaction_limit_bytes;
    begun->is_serializable =
        !is_own && !options->read_only && options->isolation == PAWL_SERIALIZABLE;
    begun->reads.is_kept =
        begun->is_serializable || (!is_own && world->storage.has_commit_only && !world->read_only);
    begun->reads.limit_bytes = options->read_only ? READ_ONLY_NOTE_BYTES : limit;
    begun->writes.room_bytes = limit - min_u64(limit, begun->writes.chunk_bytes);
    txn_take_over(begun);
    *txn = begun;
    return PAWL_OK;
}

void txn_enlist(pawl_txn *txn, pawl_txn *parent, pawl_txn **list) {
    txn->parent = parent;
    parent->was_overtaken = true;
    txn->sibling_link = list;
    txn->next_sibling = *list;
    if (*list != NULL) {
        (*list)->sibling_link = &txn->next_sibling;
    }
    *list = txn;
}

void txn_forget_rows(pawl_txn *txn) {
    if (UNLIKELY(txn->own_grid.is_mapped)) {
        own_grid_forget(txn);
    }
    if (UNLIKELY(txn->overlays != NULL)) {
        overlays_forget(txn);
    }
    if (UNLIKELY(txn->accessors != NULL)) {
        accessors_close(txn);
    }
    txn->has_indexed_drafts = false;
    if (UNLIKELY(txn->touched_capacity > KEEP_TOUCHED)) {
        memory_release(txn->world->os, (void *)txn->touched);
        txn->touched = NULL;
        txn->touched_capacity = 0;
    }
    write_set_forget(&txn->writes);
    txn->touched_count = 0;
    txn->has_changes = false;
    txn->has_guards = false;
    if (UNLIKELY(txn->undo.depth > 0)) {
        undo_pop(&txn->undo, txn->world->os, 0);
    }
    txn->lost_a_page = false;
    txn->failure.status = PAWL_OK;
    txn->changes++;
}

HOT_PATH OUT_OF_LINE void txn_end(pawl_txn *txn) {
    ASSERT(txn->cursors == NULL);
    if (txn->sibling_link != NULL) {
        *txn->sibling_link = txn->next_sibling;
        if (txn->next_sibling != NULL) {
            txn->next_sibling->sibling_link = txn->sibling_link;
        }
        txn->sibling_link = NULL;
        txn->parent = NULL;
    }
    txn_forget_rows(txn);
    if (txn->role == TXN_SYSTEM) {
        drafts_end(txn);
        txn->companion = NULL;
    }
    if (UNLIKELY(txn->uses_contents)) {
        contents_end(txn);
    }
    txn->has_attached = false;
    read_set_clear(&txn->reads, txn->world->os);
    write_set_reset(&txn->writes);
    atomic_store_explicit(&txn->thread, 0, memory_order_relaxed);
    pager_let_go(&txn->holder);
    snapshot_release(txn->entry);
}

void txn_free(pawl_txn *txn) {
    ASSERT(txn->spare_cursors == NULL);
    write_set_release(&txn->writes);
    read_set_release(&txn->reads, txn->world->os);
    undo_release(&txn->undo, txn->world->os);
    accessors_free(txn);
    hash_map_release(&txn->borrowed, txn->world->os);
    buffer_release(txn->world->os, &txn->read_back);
    memory_release(txn->world->os, (void *)txn->touched);
    memory_release(txn->world->os, txn);
}

OUT_OF_LINE pawl_status txn_hold_paged(pawl_txn *txn, db_page *page) {
    const pawl_status status = pager_hold(&txn->world->storage.pager, &txn->holder, page);
    if (UNLIKELY(status != PAWL_OK)) {
        txn->failure.status = PAWL_OK;
        error_save(&txn->failure, status);
        txn->lost_a_page = true;
    }
    return status;
}
