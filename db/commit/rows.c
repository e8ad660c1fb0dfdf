/* A commit's work on the tables: slots for its spawns, and versions for its changes. */
#include "db/commit/steps.h"
#include "db/storage/watch.h"

row_version *commit_add_state(db_world *world, const staged_row *row, uint64_t tsn,
                              row_state state) {
    row_version *added = versions_add(&world->mvcc.versions, VERSION_STATE, tsn,
                                      &row->block->identity, row->row, sizeof state);
    if (added != NULL) {
        *(row_state *)added->data = state;
    }
    return added;
}

/* `*born` is the version of the commit's last spawn, which this one shares if it can. */
static pawl_status prepare_spawn(pawl_txn *txn, staged_row *row, uint64_t tsn, row_version **born) {
    db_world *world = txn->world;
    const schema_archetype *archetype = row->table->archetype;
    row_version *last = *born;
    db_block *block = last != NULL ? last->page->block : NULL;
    uint32_t number = last != NULL ? (uint32_t)last->row + last->rows : 0;
    const uint32_t near =
        archetype->space.realm_column != NO_COLUMN ? commit_place_in_realm(txn, row) : NO_SLOT;
    /* The slot after the lowest free one is the lowest now, if it is free. */
    const bool follows = near == NO_SLOT && number % CLUSTER_ROWS != 0 &&
                         block->table == row->table &&
                         (block->free[number / CLUSTER_ROWS] & bit(number)) != 0;
    if (near != NO_SLOT) {
        block = table_block(row->table, near / BLOCK_ROWS);
        number = near % BLOCK_ROWS;
    } else if (!follows) {
        PAWL_TRY(table_find_slot(row->table, &block, &number));
    }
    PAWL_TRY(block_make_room(&world->storage, block, number, txn_image_keeper(txn)));
    PAWL_TRY(commit_put_id(txn, block, number, row->entity));
    block_take_slot(block, number);
    const pawl_status mapped =
        entity_map_insert(row->table->map, row->entity, block->number * BLOCK_ROWS + number);
    if (mapped != PAWL_OK) {
        block_free_slot(block, number);
        return mapped;
    }
    row->block = block;
    row->row = (uint16_t)number;
    /* The pages of the spawn before are kept already. */
    for (uint32_t i = 0; !follows && i < archetype->column_count; i++) {
        PAWL_TRY(txn_hold_for_commit(txn, &block->pages[i]));
    }
    for (uint32_t i = 0; i < archetype->column_count; i++) {
        const schema_column *column = &archetype->columns[i];
        uint8_t *value = NULL;
        PAWL_TRY(commit_open_row(txn, &block->pages[i], number, &value));
        bytes_copy(value,
                   LIKELY(row->written == 0) ? row->values + column->offset : staged_value(row, i),
                   column->size);
        if (UNLIKELY((archetype->unbounded_columns & bit(i)) != 0)) {
            commit_store_handles(column->component, value);
        }
    }
    if (follows && version_state(last)->enabled == row->enabled) {
        last->rows++;
        return PAWL_OK;
    }
    *born = commit_add_state(
        world, row, tsn, (row_state){.enabled = row->enabled, .changed = UINT64_MAX, .live = true});
    return *born != NULL ? PAWL_OK : FAIL_MEMORY();
}

static pawl_status prepare_change(pawl_txn *txn, const row_ref *ref, uint64_t tsn) {
    db_world *world = txn->world;
    const staged_row *row = ref->staged;
    const schema_archetype *archetype = row->table->archetype;
    if (row->destroyed) {
        return commit_add_state(world, row, tsn, (row_state){.changed = UINT64_MAX}) != NULL
                   ? PAWL_OK
                   : FAIL_MEMORY();
    }
    for (const staged_column *staged = row->columns; staged != NULL; staged = staged->next) {

        db_page *written = &row->block->pages[staged->column];
        const bool single = written->is_single;
        PAWL_TRY(txn_hold_for_commit(txn, written));
        row_version *added =
            versions_add(&world->mvcc.versions, single ? VERSION_STAMP : VERSION_VALUE, tsn,
                         written, row->row, single ? 0 : written->size);
        if (added == NULL) {
            return FAIL_MEMORY();
        }
        if (single) {
            uint8_t *value = NULL;
            PAWL_TRY(commit_open_row(txn, written, row->row, &value));
        } else {
            bytes_copy(added->data, staged->value, written->size);
            if (UNLIKELY((archetype->unbounded_columns & bit(staged->column)) != 0)) {
                commit_store_handles(page_component(written), (uint8_t *)added->data);
            }
        }
    }
    if ((row->enabled | row->disabled) == 0) {
        return PAWL_OK;
    }
    row_state state = {.changed = row->enabled | row->disabled, .live = true};
    for (uint32_t column = 0; column < archetype->column_count; column++) {
        state.enabled |= row_is_enabled(ref, column) ? bit(column) : 0;
    }
    return commit_add_state(world, row, tsn, state) != NULL ? PAWL_OK : FAIL_MEMORY();
}

/* The transaction's snapshot is the latest by now, so it sees the world as it will be. */
pawl_status commit_prepare_rows(db_committer *committer, pawl_txn *txn, uint64_t tsn,
                                size_t *log_bytes) {
    ASSERT_LOCKED(&txn->world->lock);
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
            PAWL_TRY(commit_index_row(committer, txn, &ref, tsn));
        }
        PAWL_TRY(row->spawned ? prepare_spawn(txn, row, tsn, &born)
                              : prepare_change(txn, &ref, tsn));
        *log_bytes += commit_record_bound(row);
    }
    return PAWL_OK;
}

/* The columns in which a row that was there before is not what it was. */
static uint64_t changed_columns(const pawl_txn *txn, const staged_row *row) {
    uint64_t columns = row->enabled | row->disabled;
    for (const staged_column *staged = row->columns; staged != NULL; staged = staged->next) {
        const db_page *page = &row->block->pages[staged->column];
        if (!bytes_equal(staged->value, resident_value(txn, page, row->row), page->size)) {
            columns |= bit(staged->column);
        }
    }
    return columns;
}

OUT_OF_LINE static void tell_watchers(const pawl_txn *txn, const staged_row *row) {
    const db_table *table = row->table;
    uint64_t watchers = row->spawned ? low_bits(table->watcher_count) : 0;
    for (uint64_t columns = row->spawned ? 0 : changed_columns(txn, row); columns != 0;) {
        watchers |= table->watchers_of[take_bit(&columns)] &
                    ~watcher_bit(commit_own_watchers(txn), table->archetype->number);
    }
    block_tell_watchers(row->block, watchers, row->row / CLUSTER_ROWS, bit(row->row));
}

OUT_OF_LINE static void tell_hosts(const pawl_txn *txn, const staged_row *row) {
    if (row->block != NULL && (row->spawned || row->destroyed || changed_columns(txn, row) != 0)) {
        page_tell_watchers(&txn->world->storage, &row->block->pages[0], row->row / CLUSTER_ROWS,
                           bit(row->row), commit_own_watchers(txn));
    }
}

static void note_toggled(const staged_row *row, uint64_t tsn) {
    column_changes *changes = row->table->changes;
    if (row->spawned != row->destroyed) {
        atomic_store_explicit(&changes[row->table->archetype->column_count].toggled, tsn,
                              memory_order_relaxed);
    }
    for (uint64_t columns = row->spawned ? 0 : row->enabled | row->disabled; columns != 0;) {
        atomic_store_explicit(&changes[take_bit(&columns)].toggled, tsn, memory_order_relaxed);
    }
}

static void apply_row(pawl_txn *txn, const staged_row *row, uint64_t tsn) {
    db_table *table = row->table;
    note_toggled(row, tsn);
    if (UNLIKELY(row->is_side) && table->watchers_of[0] != 0) {
        tell_hosts(txn, row);
    }
    if (UNLIKELY(row->revives)) {
        table->live_count++;
        row->block->vacated[row->row / CLUSTER_ROWS] &= ~bit(row->row);
    }
    if (row->destroyed) {
        table->live_count -= !row->spawned;
        if (UNLIKELY(table->reports_deaths)) {
            watch_note_death(&txn->world->storage, row->entity);
        }
        return;
    }
    if (row->spawned) {
        table->live_count++;
        table->tick_spawns += txn->role >= TXN_SYSTEM;
        bits_add(table->marks->may_shrink, table->archetype->number);
    }
    if (UNLIKELY(table->watcher_count > 0)) {
        tell_watchers(txn, row);
    }
    for (const staged_column *staged = row->spawned ? NULL : row->columns; staged != NULL;
         staged = staged->next) {
        db_page *page = &row->block->pages[staged->column];
        uint8_t *value = NULL;
        page_note_written(page, tsn);
        if (page->is_single && commit_open_row(txn, page, row->row, &value) == PAWL_OK) {
            bytes_copy(value, staged->value, page->size);
        }
    }
}

void commit_apply_rows(pawl_txn *txn, uint64_t tsn) {
    ASSERT_LOCKED(&txn->world->lock);
    for (size_t i = 0; i < txn->writes.count; i++) {
        apply_row(txn, txn->writes.rows[i], tsn);
    }
}

OUT_OF_LINE void commit_undo_spawns(const pawl_txn *txn) {
    ASSERT_LOCKED(&txn->world->lock);
    for (size_t i = 0; i < txn->writes.count; i++) {
        staged_row *row = txn->writes.rows[i];
        if (row->spawned && row->block != NULL) {
            entity_map_remove(row->table->map, row->entity);
            carriers_forget_row(&txn->world->storage, row->block, row->row);
            block_free_slot(row->block, row->row);
            row->block = NULL;
        }
    }
}
