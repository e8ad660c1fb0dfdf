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

static bool is_like(const staged_row *row, const staged_row *spawn) {
    return row->spawned && !row->destroyed && row->table == spawn->table &&
           row->enabled == spawn->enabled;
}

/* Chooses the slot of the first of `*count` staged rows, which is a spawn. Lowers `*count` to the
 * spawns that follow it into the same cluster: the slot after the lowest free one is the lowest
 * then, if it is free. */
static pawl_status place_spawns(const pawl_txn *txn, staged_row *const *rows, size_t *count,
                                db_block **block, uint32_t *first) {
    db_table *table = rows[0]->table;
    const bool has_realm = table->archetype->space.realm_column != NO_COLUMN;
    const uint32_t near = has_realm ? commit_place_in_realm(txn, rows[0]) : NO_SLOT;
    if (near != NO_SLOT) {
        *block = table_block(table, near / BLOCK_ROWS);
        *first = near % BLOCK_ROWS;
        *count = 1;
        return PAWL_OK;
    }
    PAWL_TRY(table_find_slot(table, block, first));
    /* The next spawn looks for its realm if a slot among the living rows is free. */
    const size_t most =
        has_realm && (*block)->identity.first_slot + *first < table->live_count ? 1 : *count;
    uint64_t free = (*block)->free[*first / CLUSTER_ROWS] >> *first % CLUSTER_ROWS;
    for (*count = 1; *count < most && ((free >>= 1) & 1) != 0 && is_like(rows[*count], rows[0]);) {
        ++*count;
    }
    return PAWL_OK;
}

/* Gives spawns their slots. A spawn has a block exactly if it has a slot and is in the map. */
static pawl_status take_slots(pawl_txn *txn, staged_row *const *rows, uint32_t count,
                              db_block *block, uint32_t first) {
    uint8_t *ids = NULL;
    PAWL_TRY(page_open_latest(&txn->world->storage, &block->identity, NULL, &ids));
    const uint32_t slot = block->identity.first_slot + first;
    entity_map *map = block->table->map;
    pawl_status status = PAWL_OK;
    uint32_t taken = 0;
    for (; taken < count; taken++) {
        ((pawl_entity *)ids)[first + taken] = rows[taken]->entity;
        if ((status = entity_map_insert(map, rows[taken]->entity, slot + taken)) != PAWL_OK) {
            break;
        }
        rows[taken]->block = block;
        rows[taken]->row = (uint16_t)(first + taken);
    }
    block_take_slots(block, first / CLUSTER_ROWS,
                     taken > 0 ? low_bits(taken) << first % CLUSTER_ROWS : 0);
    return status;
}

static pawl_status fill_column(pawl_txn *txn, staged_row *const *spawns, uint32_t count,
                               uint32_t number) {
    const schema_column *column = &spawns[0]->table->archetype->columns[number];
    db_page *page = &spawns[0]->block->pages[number];
    uint8_t *values = NULL;
    PAWL_TRY(txn_hold_for_commit(txn, page));
    PAWL_TRY(commit_open_rows(txn, page, spawns[0]->row, count, &values));
    const size_t size = column->size;
    const size_t offset = column->offset;
    for (uint32_t i = 0; i < count; i++) {
        bytes_copy(values + i * size,
                   LIKELY(spawns[i]->written == 0) ? spawns[i]->values + offset
                                                   : staged_value(spawns[i], number),
                   size);
    }
    for (uint32_t i = 0; UNLIKELY(column->component->unbounded_count > 0) && i < count; i++) {
        commit_store_handles(column->component, values + i * size);
    }
    return PAWL_OK;
}

/* Prepares the spawns that place_spawns takes of `*count` staged rows. They share one version,
 * which is `*born`, that of the spawns before, if they follow those. */
static pawl_status prepare_spawns(db_committer *committer, pawl_txn *txn, staged_row *const *rows,
                                  size_t *count, uint64_t tsn, row_version **born) {
    db_table *table = rows[0]->table;
    db_block *block = NULL;
    uint32_t first = 0;
    PAWL_TRY(place_spawns(txn, rows, count, &block, &first));
    const uint32_t taken = (uint32_t)*count;
    for (uint32_t i = 0; table->archetype->indexed_columns != 0 && i < taken; i++) {
        PAWL_TRY(commit_index_row(committer, txn,
                                  &(row_ref){rows[i]->entity, table, NULL, rows[i], NULL, 0}, tsn));
    }
    PAWL_TRY(
        block_make_room(&txn->world->storage, block, first + taken - 1, txn_image_keeper(txn)));
    PAWL_TRY(take_slots(txn, rows, taken, block, first));
    for (uint32_t i = 0; i < table->archetype->column_count; i++) {
        PAWL_TRY(fill_column(txn, rows, taken, i));
    }
    row_version *last = *born;
    if (last != NULL && last->page == &block->identity &&
        (uint32_t)last->row + last->rows == first && first % CLUSTER_ROWS != 0 &&
        version_state(last)->enabled == rows[0]->enabled) {
        last->rows = (uint8_t)(last->rows + taken);
        return PAWL_OK;
    }
    *born = commit_add_state(
        txn->world, rows[0], tsn,
        (row_state){.enabled = rows[0]->enabled, .changed = UINT64_MAX, .live = true});
    if (*born == NULL) {
        return FAIL_MEMORY();
    }
    (*born)->rows = (uint8_t)taken;
    return PAWL_OK;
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
            PAWL_TRY(commit_open_rows(txn, written, row->row, 1, &value));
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
    for (size_t i = 0, count = 1; i < txn->writes.count; i += count) {
        staged_row *row = txn->writes.rows[i];
        count = 1;
        if (row->spawned ? row->destroyed : !row->destroyed && staged_changed_columns(row) == 0) {
            continue;
        }
        if (row->spawned) {
            count = txn->writes.count - i;
            PAWL_TRY(prepare_spawns(committer, txn, &txn->writes.rows[i], &count, tsn, &born));
            *log_bytes += count * commit_record_bound(row);
            continue;
        }
        const bool has_indexes = row->table->archetype->indexed_columns != 0;
        row_ref ref = {row->entity, row->table, row->block, row, NULL, row->row};
        if (has_indexes || (row->enabled | row->disabled) != 0) {
            (void)row_resolve(&ref, txn->snapshot); /* validation showed that it lives */
        }
        /* An entry that waits to be dropped needs its row, so it goes before a destroy. */
        if (has_indexes) {
            PAWL_TRY(commit_index_row(committer, txn, &ref, tsn));
        }
        PAWL_TRY(prepare_change(txn, &ref, tsn));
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
        if (page->is_single && commit_open_rows(txn, page, row->row, 1, &value) == PAWL_OK) {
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
