/* A commit's work on the realms and the spatial index. As with the indexes, new entries go in
 * before the commit is certain. */
#include "db/commit/steps.h"
#include "db/space/spatial_index.h"
#include "db/space/strays.h"
#include "db/txn/realm_rules.h"

/* An entry of the committer's `location_changes`: a row that arrives, leaves or moves, or else a
 * realm. */
typedef struct location_change {
    const staged_row *row;
    location to;
    bool is_added; /* to the grid, or to the registry */
} location_change;

static pawl_status note(db_committer *committer, const staged_row *row, location_change **change) {
    *change = (location_change *)buffer_extend(committer->world->os, &committer->location_changes,
                                               sizeof **change);
    if (*change == NULL) {
        return PAWL_NO_MEMORY;
    }
    **change = (location_change){.row = row};
    return PAWL_OK;
}

static pawl_status prepare_realm(db_committer *committer, pawl_txn *txn, const staged_row *row) {
    const uint32_t column = row->table->archetype->own_realm_column;
    if (row->destroyed) {
        return PAWL_OK;
    }
    if (((row->spawned ? ~row->enabled : row->disabled) & bit(column)) != 0) {
        return FAIL(PAWL_INVALID,
                    "a \"%s\" is a realm, so its pawl_realm must be given and stay enabled",
                    row->table->archetype->name);
    }
    if (staged_value(row, column) == NULL) {
        return PAWL_OK;
    }
    pawl_realm value;
    pawl_realm before;
    location_change *change = NULL;
    memcpy(&value, staged_value(row, column), sizeof value);
    if (!row->spawned) {
        const uint8_t *committed = NULL;
        PAWL_TRY(unstaged_value(txn, row->block, column, row->row, &committed));
        memcpy(&before, committed, sizeof before);
    }
    PAWL_TRY(realm_check(row->spawned ? NULL : &before, &value));
    PAWL_TRY(note(committer, row, &change));
    if (row->spawned) {
        PAWL_TRY(realms_add(txn->world->realms, row->entity, &value));
    }
    change->is_added = row->spawned;
    return PAWL_OK;
}

static pawl_status drop_later(db_world *world, const staged_row *row, uint64_t tsn) {
    row_version *added =
        versions_add(&world->mvcc.versions, VERSION_DROP_LOCATION, tsn, &row->block->identity,
                     row->row, GRID_ENTRY_WORDS * sizeof(uint64_t));
    if (added == NULL) {
        return FAIL_MEMORY();
    }
    location_entry(world->realms, location_of(row->block, row->row), row->entity, added->data);
    return PAWL_OK;
}

static bool has_live_position(const db_table *table) {
    return is_single(table->archetype->columns[table->archetype->space.position_column].component);
}

/* Gives the row's new location, and checks that a realm which it enters lets it in. */
static pawl_status find_location(pawl_txn *txn, staged_row *row, location *to) {
    const space_layout *layout = &row->table->archetype->space;
    row_ref ref;
    pawl_entity realm;
    (void)row_locate_staged(txn, row, &ref);
    PAWL_TRY(row_realm_link(txn, &ref, &realm));
    bool enters = row->spawned;
    if (!enters && layout->realm_column != NO_COLUMN) {
        const uint8_t *before = NULL;
        PAWL_TRY(unstaged_value(txn, row->block, layout->realm_column, row->row, &before));
        enters = realm.id != realm_link_read(layout, before).id;
    }
    const uint8_t *position = NULL;
    PAWL_TRY(row_value(txn, &ref, layout->position_column, &position));
    *to = location_at(txn->world->realms, layout, realm, position);
    /* What the fence spawns was let in when it was queued. */
    if (!enters || txn->role == TXN_ENGINE) {
        return PAWL_OK;
    }
    return realm_check_entering(txn, row->table->archetype, realm,
                                row_is_enabled(&ref, layout->position_column) ? position : NULL);
}

/* Gives a row an entry for its location, if that is new. */
static pawl_status relocate(db_committer *committer, pawl_txn *txn, staged_row *row, location to,
                            uint64_t tsn) {
    db_world *world = txn->world;
    location_change *change = NULL;

    if (!row->spawned && to.realm == location_of(row->block, row->row).realm &&
        to.cell == location_of(row->block, row->row).cell) {
        return PAWL_OK;
    }
    uint64_t entry[GRID_ENTRY_WORDS];
    location_entry(world->realms, to, row->entity, entry);
    PAWL_TRY(note(committer, row, &change));
    PAWL_TRY(btree_add(row->table->grid->present, entry, 1));
    *change = (location_change){row, to, true};
    return row->spawned || has_live_position(row->table) ? PAWL_OK : drop_later(world, row, tsn);
}

static pawl_status prepare_row(db_committer *committer, pawl_txn *txn, staged_row *row,
                               uint64_t tsn) {
    location_change *change = NULL;
    if (row->destroyed) {
        return row->table->archetype->space.observes && !row->spawned
                   ? note(committer, row, &change)
                   : PAWL_OK;
    }
    if (!row->spawned && (row->written & locating_columns(row->table)) == 0) {
        return PAWL_OK;
    }
    location to;
    PAWL_TRY(txn_check_may_relocate(txn, row->table->archetype));
    PAWL_TRY(find_location(txn, row, &to));
    return relocate(committer, txn, row, to, tsn);
}

/* Relocates the rows that a draft has moved to other cells, unless prepare_row has. Each gets a
 * staged row that is in no write set, and stages nothing. */
static pawl_status prepare_strays(db_committer *committer, pawl_txn *txn, const page_draft *draft,
                                  uint64_t tsn) {
    db_block *block = draft->page->block;
    for (uint32_t row = 0; (row = row_bits_find(draft->strays, row, true)) < BLOCK_ROWS; row++) {
        const staged_row *staged = write_set_find(&txn->writes, block_ids(block)[row]);
        if (!draft_has_changed(draft, row) ||
            (staged != NULL &&
             (staged->destroyed || (staged->written & locating_columns(block->table)) != 0))) {
            continue;
        }
        void *memory = NULL;
        PAWL_TRY(write_set_allocate(&txn->writes, sizeof(staged_row), &memory));
        staged_row *stray = memory;
        *stray = (staged_row){.entity = block_ids(block)[row],
                              .table = block->table,
                              .block = block,
                              .row = (uint16_t)row};
        const written_positions positions = {txn->world->realms, block, draft->after->bytes,
                                             draft->rows, NULL};
        PAWL_TRY(relocate(committer, txn, stray,
                          (location){location_of(block, row).realm, written_cell(&positions, row)},
                          tsn));
    }
    return PAWL_OK;
}

OUT_OF_LINE pawl_status commit_prepare_space(db_committer *committer, pawl_txn *txn, uint64_t tsn) {
    ASSERT_LOCKED(&txn->world->lock);
    staged_row *const *rows = txn->writes.rows;
    for (size_t i = 0; txn->world->schema.realm_component != NULL && i < txn->writes.count; i++) {
        if (rows[i]->table->archetype->own_realm_column != NO_COLUMN) {
            PAWL_TRY(prepare_realm(committer, txn, rows[i]));
        }
    }
    for (size_t i = 0; i < txn->writes.count; i++) {
        if (rows[i]->table->grid != NULL) {
            PAWL_TRY(prepare_row(committer, txn, rows[i], tsn));
        }
    }
    for (const page_draft *draft = txn->drafts; draft != NULL; draft = draft->next) {
        if (draft->page->is_position) {
            PAWL_TRY(prepare_strays(committer, txn, draft, tsn));
        }
    }
    return PAWL_OK;
}

static void count_observer(const db_world *world, const staged_row *row, uint32_t number,
                           uint64_t change) {
    if (row->table->archetype->space.observes) {
        realm_at(world->realms, number)->observers += change;
        realm_note_change(world->realms, realm_at(world->realms, number));
    }
}

static void apply(db_world *world, const location_change *change) {
    const staged_row *row = change->row;
    if (row->table->grid == NULL) {
        pawl_realm value;
        memcpy(&value, staged_value(row, row->table->archetype->own_realm_column), sizeof value);
        realm_update(world->realms, realm_find(world->realms, row->entity), &value);
        return;
    }
    if (!row->spawned) {
        uint64_t entry[GRID_ENTRY_WORDS];
        location_entry(world->realms, location_of(row->block, row->row), row->entity, entry);
        count_observer(world, row, location_of(row->block, row->row).realm, UINT64_MAX);
        if (!row->destroyed && has_live_position(row->table)) {
            btree_drop(row->table->grid->present, entry, 1);
        }
    }
    if (!row->destroyed) {
        spatial_set_location(world->realms, row->block, row->row, change->to);
        count_observer(world, row, change->to.realm, 1);
    }
}

static void undo(db_world *world, const location_change *change) {
    uint64_t entry[GRID_ENTRY_WORDS];
    if (change->row->table->grid == NULL) {
        realms_remove(world->realms, change->row->entity, !world->has_runtime);
        return;
    }
    location_entry(world->realms, change->to, change->row->entity, entry);
    btree_drop(change->row->table->grid->present, entry, 1);
}

OUT_OF_LINE void commit_finish_space(db_committer *committer, bool committed) {
    ASSERT_LOCKED(&committer->world->lock);
    const location_change *changes = (const location_change *)committer->location_changes.data;
    for (size_t i = 0; i < committer->location_changes.size / sizeof *changes; i++) {
        if (committed) {
            apply(committer->world, &changes[i]);
        } else if (changes[i].is_added) {
            undo(committer->world, &changes[i]);
        }
    }
    buffer_clear(committer->world->os, &committer->location_changes);
}
