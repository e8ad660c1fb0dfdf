#include "db/commit/commit.h"

#include "db/commit/seal.h"
#include "db/query/cursor.h"
#include "db/storage/watch.h"

/* Beyond its own versions, a commit folds this much of what others left. */
enum { RECLAIM_EXTRA_BYTES = 128 << 10 };

row_version *commit_add_state(pawl_db *db, const staged_row *row, uint64_t tsn, row_state state) {
    row_version *added = versions_add(&db->versions, VERSION_STATE, tsn, &row->block->identity,
                                      row->row, sizeof state);
    if (added != NULL) {
        *(row_state *)added->data = state;
    }
    return added;
}

/* `*born` is the version of the commit's last spawn, which this one shares if it can. */
static pawl_status prepare_spawn(const pawl_txn *txn, staged_row *row, uint64_t tsn,
                                 row_version **born) {
    pawl_db *db = txn->db;
    const schema_archetype *archetype = row->table->archetype;
    row_version *last = *born;
    db_block *block = last != NULL ? last->page->block : NULL;
    uint32_t place = last != NULL ? (uint32_t)last->row + last->rows : 0;
    /* The slot after the lowest free one is the lowest now, if it is free. */
    const bool follows = place % CLUSTER_ROWS != 0 && block->table == row->table &&
                         (block->free[place / CLUSTER_ROWS] & bit(place)) != 0;
    if (follows) {
        block_take_slot(block, place);
    } else {
        PAWL_TRY(table_take_slot(row->table, &block, &place));
    }
    const pawl_status mapped =
        entity_map_insert(&db->entities, row->entity, block->number * BLOCK_ROWS + place);
    if (mapped != PAWL_OK) {
        block_free_slot(block, place);
        return mapped;
    }
    row->block = block;
    row->row = (uint16_t)place;
    block_ids(block)[place] = row->entity;
    /* The pages of the spawn before are kept already. */
    for (uint32_t i = 0; !follows && i < archetype->column_count; i++) {
        PAWL_TRY(txn_hold_for_commit(txn, &block->pages[i]));
    }
    for (uint32_t i = 0; i < archetype->column_count; i++) {
        const schema_column *column = &archetype->columns[i];
        bytes_copy(page_value(&block->pages[i], place), row->values + column->offset, column->size);
    }
    if (follows && version_state(last)->enabled == row->enabled) {
        last->rows++;
        return PAWL_OK;
    }
    *born = commit_add_state(
        db, row, tsn, (row_state){.enabled = row->enabled, .changed = UINT64_MAX, .live = true});
    return *born != NULL ? PAWL_OK : FAIL_MEMORY();
}

static pawl_status prepare_change(const pawl_txn *txn, const row_ref *ref, uint64_t tsn) {
    pawl_db *db = txn->db;
    const staged_row *row = ref->staged;
    const schema_archetype *archetype = row->table->archetype;
    if (row->destroyed) {
        return commit_add_state(db, row, tsn, (row_state){.changed = UINT64_MAX}) != NULL
                   ? PAWL_OK
                   : FAIL_MEMORY();
    }
    for (const staged_column *staged = row->columns; staged != NULL; staged = staged->next) {
        if (staged->kind != STAGED_WRITE) {
            continue;
        }
        db_page *written = &row->block->pages[staged->column];
        const bool single = written->is_single;
        PAWL_TRY(txn_hold_for_commit(txn, written));
        row_version *added = versions_add(&db->versions, single ? VERSION_STAMP : VERSION_VALUE,
                                          tsn, written, row->row, single ? 0 : written->size);
        if (added == NULL) {
            return FAIL_MEMORY();
        }
        if (!single) {
            bytes_copy(added->data, staged->value, written->size);
        }
    }
    if ((row->enabled | row->disabled) == 0) {
        return PAWL_OK;
    }
    row_state state = {.changed = row->enabled | row->disabled, .live = true};
    for (uint32_t column = 0; column < archetype->column_count; column++) {
        state.enabled |= row_is_enabled(ref, column) ? bit(column) : 0;
    }
    return commit_add_state(db, row, tsn, state) != NULL ? PAWL_OK : FAIL_MEMORY();
}

/* The transaction's snapshot is the latest by now, so it sees the world as it will be. */
static pawl_status prepare_rows(pawl_txn *txn, uint64_t tsn, size_t *log_bytes) {
    row_version *born = NULL;
    for (size_t i = 0; i < txn->writes.count; i++) {
        staged_row *row = txn->writes.rows[i];
        if (row->spawned ? row->destroyed : !row->destroyed && staged_changed_columns(row) == 0) {
            continue;
        }
        const bool has_indexes = row->table->archetype->indexed_columns != 0;
        row_ref ref = {row->entity, row->table, row->block, row, NULL, row->row};
        if (!row->spawned && (has_indexes || (row->enabled | row->disabled) != 0)) {
            (void)row_resolve(&ref, txn->snapshot); /* validation showed that it lives */
        }
        /* An entry that waits to be dropped needs its row, so it goes before a destroy. */
        if (has_indexes) {
            PAWL_TRY(commit_index_row(txn, &ref, tsn));
        }
        PAWL_TRY(row->spawned ? prepare_spawn(txn, row, tsn, &born)
                              : prepare_change(txn, &ref, tsn));
        *log_bytes += commit_record_bound(row);
    }
    return PAWL_OK;
}

OUT_OF_LINE static void undo(pawl_txn *txn) {
    pawl_db *db = txn->db;
    const uint64_t garbage_before = db->garbage.bytes;
    versions_discard(&db->versions);
    commit_finish_indexes(db, false);
    commit_finish_space(db, false);
    for (size_t i = 0; i < txn->writes.count; i++) {
        staged_row *row = txn->writes.rows[i];
        if (row->spawned && row->block != NULL) {
            entity_map_remove(&db->entities, row->entity);
            block_free_slot(row->block, row->row);
            row->block = NULL;
        }
    }
    db->undone_bytes += db->garbage.bytes - garbage_before;
}

static void apply_row(pawl_db *db, const staged_row *row, const access_grant *grant) {
    db_table *table = row->table;
    if (row->destroyed) {
        table->live_count -= !row->spawned;
        if (UNLIKELY(table->reports_deaths)) {
            watch_note_death(db, row->entity);
        }
        return;
    }
    table->live_count += row->spawned;
    for (const staged_column *staged = row->spawned ? NULL : row->columns; staged != NULL;
         staged = staged->next) {
        const db_page *written = &row->block->pages[staged->column];
        if (staged->kind == STAGED_WRITE && written->is_single) {
            bytes_copy(page_value(written, row->row), staged->value, written->size);
        }
    }
    if (UNLIKELY(table->watcher_count > 0)) {
        uint64_t watchers = 0;
        for (uint64_t columns = staged_changed_columns(row); columns != 0;) {
            watchers |= table->watchers_of[take_bit(&columns)];
        }
        const uint32_t number = table->archetype->number;
        if (row->spawned) {
            watchers = low_bits(table->watcher_count);
        } else if (grant != NULL && grant->watched != NULL && grant->watched[number] != 0) {
            watchers &= ~bit(grant->watchers[number]); /* a system's own writes are no news to it */
        }
        block_tell_watchers(row->block, watchers, row->row / CLUSTER_ROWS, bit(row->row));
    }
}

static pawl_status reserve_commands(pawl_db *db, const queued_commands *commands) {
    size_t size = db->commands.size + 1;
    for (size_t i = 0; i < commands->part_count; i++) {
        size += commands->parts[i].size;
    }
    return MEMORY_RESERVE(db->os, db->commands.data, db->commands.capacity, size);
}

static void apply_commands(pawl_db *db, const queued_commands *commands) {
    for (size_t i = 0; i < commands->part_count; i++) {
        (void)buffer_append(db->os, &db->commands, commands->parts[i].data,
                            commands->parts[i].size);
    }
    if (commands->lingering != NULL) {
        access_linger(&db->access, commands->lingering);
    }
}

static wal_urgency urgency_of(const pawl_txn *txn) {
    if (txn->role >= TXN_SYSTEM) {
        return WAL_UNSEALED;
    }
    /* An Immediate committer writes the log itself, and wakes nobody. */
    return txn->durability == PAWL_GROUP ? WAL_SOON : WAL_LAZY;
}

/* A snapshot with a cursor open cannot be expired at once, and the limit must hold all the same. */
static pawl_status check_version_room(pawl_txn *txn) {
    pawl_db *db = txn->db;
    if (LIKELY(db->versions.bytes / 2 <= db->version_limit_bytes) || txn->role == TXN_ENGINE) {
        return PAWL_OK;
    }
    while (db_reclaim(db, UINT64_MAX)) {
    }
    if (db->versions.bytes / 2 <= db->version_limit_bytes ||
        !snapshots_have_expired(&db->snapshots)) {
        return PAWL_OK;
    }
    return FAIL(PAWL_LIMIT, "an expired transaction with an open cursor holds back twice "
                            "version_limit_bytes; it must end before more can be committed");
}

static pawl_status prepare(pawl_txn *txn, const queued_commands *commands, uint64_t tsn,
                           uint8_t **space) {
    pawl_db *db = txn->db;
    const uint64_t began = txn->snapshot;
    const bool seals = urgency_of(txn) != WAL_UNSEALED;
    size_t log_bytes = 0;
    txn_set_snapshot(txn, tsn - 1);
    PAWL_TRY(prepare_rows(txn, tsn, &log_bytes));
    if (UNLIKELY(db->realms != NULL)) {
        PAWL_TRY(commit_prepare_space(txn, tsn));
    }
    if (db->index_changes.size > 0 || db->has_cascade) {
        PAWL_TRY(commit_check_constraints(txn, commands, began));
    }
    if (commands != NULL) {
        PAWL_TRY(reserve_commands(db, commands));
    }
    log_bytes += seals ? seal_prepare(db) : 0;
    return wal_reserve(db->log, log_bytes + sizeof(record_header), seals || txn->role == TXN_ENGINE,
                       space);
}

static void apply(pawl_txn *txn, const queued_commands *commands, uint64_t tsn, uint8_t *space,
                  wal_point *point) {
    pawl_db *db = txn->db;
    const uint64_t version_bytes = versions_link(&db->versions);
    for (size_t i = 0; i < txn->writes.count; i++) {
        apply_row(db, txn->writes.rows[i], txn->grant);
    }
    if (db->index_changes.size > 0) {
        commit_finish_indexes(db, true);
    }
    if (db->location_changes.size > 0) {
        commit_finish_space(db, true);
    }
    const wal_urgency urgency = urgency_of(txn);
    uint8_t *end = commit_put_records(txn->writes.rows, txn->writes.count, space);
    end = urgency != WAL_UNSEALED ? seal_put(db, end) : end;
    /* Its TSN must reach the disk even if nothing else does. */
    end = end == space ? record_begin(end, STREAM_REGISTERS, 0, 0) : end;
    if (commands != NULL) {
        apply_commands(db, commands);
    }
    *point = wal_append(db->log, (size_t)(end - space), tsn, db->logged_ticks, urgency);
    db->commits++;
    db->version_bytes_since_fence += version_bytes;

    snapshot_ignore(txn->entry);
    atomic_store(&db->tsn, tsn);
    db_reclaim_after_commit(db, 2 * version_bytes + RECLAIM_EXTRA_BYTES);
}

HOT_PATH OUT_OF_LINE pawl_status txn_commit_locked(pawl_txn *txn, const queued_commands *commands,
                                                   wal_point *point) {
    pawl_db *db = txn->db;
    pawl_status status = txn_unless_lost(txn, commit_validate(txn));
    if (status == PAWL_OK && (txn->has_changes || commands != NULL)) {
        PAWL_TRY(check_version_room(txn));
        const uint64_t tsn = atomic_load_explicit(&db->tsn, memory_order_relaxed) + 1;
        uint8_t *space = NULL;
        status = txn_unless_lost(txn, prepare(txn, commands, tsn, &space));
        if (status == PAWL_OK) {
            apply(txn, commands, tsn, space, point);
        } else {
            undo(txn);
            snapshot_ignore(txn->entry);
            db_reclaim(db, RECLAIM_EXTRA_BYTES);
        }
    }
    db->conflicts += status == PAWL_CONFLICT;
    return status;
}

pawl_status txn_commit(pawl_txn *txn, const queued_commands *commands, wal_point *point) {
    pawl_db *db = txn->db;
    PAWL_TRY(txn_close_cursors(txn));
    if (!txn->has_changes && !txn->has_guards && commands == NULL) {
        return PAWL_OK;
    }
    /* A system's rights are not held across the disk for this: its fence waits for room. */
    if (txn->role <= TXN_SIDE) {
        wal_wait_for_room(db->log);
    }
    if (txn->role == TXN_APPLICATION) {
        pager_wait_for_room(db);
    }
    db_lock(db);
    pawl_status status = PAWL_OK;
    if (txn->grant == NULL && UNLIKELY(!access_queue_is_idle(&db->access))) {
        access_set wanted;
        commit_access(txn, &wanted);
        status = access_await(&db->access, &wanted);
    }
    if (status == PAWL_OK) {
        status = txn_commit_locked(txn, commands, point);
    }
    db_unlock(db);
    return status;
}

pawl_status txn_begin_for_fence(pawl_db *db, pawl_txn **txn) {
    static const access_grant fence = {.name = "the fence"};
    return txn_begin(db, TXN_ENGINE, &fence, &(pawl_txn_options){0}, txn);
}

pawl_status commit_for_fence(pawl_db *db, pawl_status (*stage)(pawl_txn *txn, void *user),
                             void *user) {
    pawl_txn *txn = NULL;
    wal_point point;
    PAWL_TRY(txn_begin_for_fence(db, &txn));
    pawl_status status = stage(txn, user);
    if (status == PAWL_OK) {
        status = txn_commit_locked(txn, NULL, &point);
    }
    txn_end(txn);
    return status;
}
