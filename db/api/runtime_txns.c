/* The runtime's calls that begin, join and end transactions. */
#include "db/api/db.h"
#include "db/api/runtime.h"
#include "db/query/changes.h"
#include "db/txn/drafts.h"
#include "db/txn/merge.h"

pawl_status db_begin_system(pawl_db *db, const access_grant *grant, turn_record *turn,
                            const pawl_txn *lead, pawl_txn **txn) {
    PAWL_TRY(txn_begin(&db->world, TXN_SYSTEM, grant, &(pawl_txn_options){0}, txn));
    (*txn)->turn = turn;
    (*txn)->draft_scope = grant->is_parallel || grant->has_chunks ? DRAFTS_NONE : DRAFTS_ALL;
    if (lead != NULL) {
        txn_set_snapshot(*txn, lead->snapshot);
    }
    return PAWL_OK;
}

pawl_status db_begin_side(pawl_txn *parent, const pawl_txn_options *options, pawl_txn **list,
                          pawl_txn **txn) {
    ASSERT(parent->role == TXN_SYSTEM);
    PAWL_TRY(txn_begin(parent->world, TXN_SIDE, parent->grant, options, txn));
    txn_enlist(*txn, parent, list);
    return PAWL_OK;
}

pawl_status db_begin_reader(pawl_db *db, const access_grant *grant, pawl_txn **txn) {
    return txn_begin(&db->world, TXN_ENGINE, grant, &(pawl_txn_options){.read_only = true}, txn);
}

void db_accompany(pawl_txn *txn, const txn_companion *companion, void *user) {
    ASSERT(txn->role == TXN_SYSTEM);
    txn->companion = companion;
    txn->companion_user = user;
}

void db_end_savepoints(pawl_txn *txn) {
    undo_pop(&txn->undo, txn->world->os, 0);
}

pawl_status db_close_cursors(pawl_txn *txn) {
    return txn_close_cursors(txn);
}

void db_take_over(pawl_txn *txn) {
    txn_take_over(txn);
}

pawl_status db_end_unit(pawl_txn *txn, byte_buffer *aside) {
    const pawl_status status = txn_close_cursors(txn);
    if (UNLIKELY(txn->reads.is_kept)) {
        read_set_forget_searches(&txn->reads, txn->world->os);
    }

    if (status != PAWL_OK) {
        txn_forget_rows(txn);
        return status;
    }
    return txn_set_rows_aside(txn, aside);
}

pawl_status db_adopt_units(pawl_txn *lead, pawl_txn *slice, const byte_buffer *aside) {
    drafts_adopt(lead, slice);
    read_set_adopt(&lead->reads, &lead->world->storage, &slice->reads);

    return aside->size > 0 ? txn_adopt_rows(lead, slice, aside) : PAWL_OK;
}

pawl_status db_commit_system(pawl_db *db, pawl_txn *txn, const queued_commands *commands,
                             const run_effects *effects) {
    if (txn == NULL) {
        ASSERT(commands == NULL);
        commit_effects(&db->world, effects);
        return PAWL_OK;
    }
    ASSERT(txn->role == TXN_SYSTEM);
    wal_point point;
    PAWL_TRY(db_admit_write(txn));
    return commit_txn(&db->committer, txn, commands, effects, &point);
}

void db_end(pawl_txn *txn) {
    if (UNLIKELY(txn->cursors != NULL)) {
        txn_abandon_cursors(txn);
    }
    txn_end(txn);
}

pawl_status db_has_changes(pawl_txn *txn, const db_query *query, bool *has_changes) {
    return changes_exist(txn, query, has_changes);
}

pawl_status db_forget_changes(pawl_txn *txn, byte_buffer *seen) {
    return changes_forget(txn, seen);
}

void db_restore_changes(const byte_buffer *seen) {
    changes_restore(seen);
}
