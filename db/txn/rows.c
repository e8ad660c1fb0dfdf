/* Reading and changing one entity's components. */
#include "db/txn/rows.h"

#include "db/space/spatial_index.h"

#include <pawl/tools.h>

#include <inttypes.h>

OUT_OF_LINE pawl_status row_explain_missing(pawl_entity entity) {
    return entity.id == 0 ? FAIL(PAWL_NOT_FOUND, "the entity is null")
                          : FAIL(PAWL_NOT_FOUND, "entity %" PRIu64 " is not alive in this snapshot",
                                 entity.id);
}

OUT_OF_LINE const uint8_t *paged_value(const pawl_txn *txn, const db_page *page, uint32_t row) {
    static uint8_t zeroes[PAWL_MAX_COMPONENT_BYTES];
    return txn_hold_paged(txn, page) == PAWL_OK ? page_value(page, row) : zeroes;
}

OUT_OF_LINE bool row_resolve_before_move(row_ref *ref, uint64_t snapshot) {
    for (const row_version *later = version_newest(&ref->block->identity, ref->row);
         later != NULL && later->tsn > snapshot; later = version_older(later)) {
        const row_state *state = version_state(later);
        if (state->moved && state->live) {
            ref->block = table_block(ref->table, state->other_slot / BLOCK_ROWS);
            ref->row = state->other_slot % BLOCK_ROWS;
            /* The entity may have died, and another taken its slot, since the map was asked. */
            return row_resolve(ref, snapshot) &&
                   block_ids(ref->block)[ref->row].id == ref->entity.id;
        }
    }
    return false;
}

uint64_t cluster_alive_rows(const db_block *block, uint32_t cluster, uint64_t snapshot) {
    uint64_t decided = 0;
    uint64_t alive = 0;
    for (uint64_t rows = versioned_rows(&block->identity, cluster); rows != 0;) {
        const uint32_t row = cluster * CLUSTER_ROWS + take_bit(&rows);
        const row_version *state = version_visible(&block->identity, row, snapshot);
        decided |= state != NULL ? bit(row) : 0;
        alive |= state != NULL && version_state(state)->live ? bit(row) : 0;
    }
    return alive | (page_enabled_word(&block->identity, cluster) & ~decided);
}

static inline pawl_status find_column(pawl_txn *txn, pawl_entity entity,
                                      const schema_component *component, row_ref *ref,
                                      uint32_t *column) {
    if (UNLIKELY(!row_locate(txn, entity, ref))) {
        return row_explain_missing(entity);
    }
    *column = ref->table->column_of[component->number];
    if (UNLIKELY(*column == NO_COLUMN)) {
        return FAIL(PAWL_INVALID, "entity %" PRIu64 " is a \"%s\", which has no component \"%s\"",
                    entity.id, ref->table->archetype->name, component->name);
    }
    return PAWL_OK;
}

/* The checks that reading and writing a value share. */
static inline pawl_status find_value(pawl_txn *txn, pawl_entity entity,
                                     const schema_component *component, size_t size, bool write,
                                     row_ref *ref, uint32_t *column) {
    if (UNLIKELY(size != component->size)) {
        return FAIL(PAWL_INVALID, "component \"%s\" has %u bytes, not %zu", component->name,
                    component->size, size);
    }
    PAWL_TRY(txn_check_access(txn, component, write));
    return find_column(txn, entity, component, ref, column);
}

static inline pawl_status check_enabled(const row_ref *ref, uint32_t column,
                                        const schema_component *component) {
    return LIKELY(row_is_enabled(ref, column))
               ? PAWL_OK
               : FAIL(PAWL_DISABLED,
                      "component \"%s\" of entity %" PRIu64
                      " is disabled; give it a value at its spawn or a default in a migration, or "
                      "call pawl_txn_enable",
                      component->name, ref->entity.id);
}

OUT_OF_LINE pawl_status row_observe(pawl_txn *txn, row_ref *ref, uint32_t column, staged_kind kind,
                                    const void *value) {
    PAWL_TRY(row_stage(txn, ref));
    txn->has_observed = true;
    return staged_column_of(ref->staged, column, kind) != NULL
               ? PAWL_OK
               : staged_add_column(&txn->writes, ref->staged, column, kind, value);
}

OUT_OF_LINE static pawl_status read_live(pawl_txn *txn, row_ref *ref, uint32_t column,
                                         const schema_component *component, void *value) {
    const bool locks = txn_needs_lock(txn, component);
    if (locks) {
        PAWL_TRY(txn_lock_component(txn, component, false));
    }
    bytes_copy(value, committed_value(txn, ref->block, column, ref->row), component->size);
    if (locks) {
        db_unlock(txn->db);
    }
    return txn_validates_reads(txn, component) ? row_observe(txn, ref, column, STAGED_READ, value)
                                               : PAWL_OK;
}

/* With a null `enabled`, a disabled component is a failure. */
static inline pawl_status read_value(pawl_txn *txn, pawl_entity entity, const char *name,
                                     void *value, size_t size, bool *enabled) {
    REQUIRE(value);
    const schema_component *component = NULL;
    row_ref ref;
    uint32_t column = 0;
    PAWL_TRY(txn_find_component(txn, name, &component));
    PAWL_TRY(find_value(txn, entity, component, size, false, &ref, &column));
    if (enabled != NULL) {
        *enabled = row_is_enabled(&ref, column);
    } else {
        PAWL_TRY(check_enabled(&ref, column, component));
    }
    if (is_single(component) && row_staged_value(&ref, column) == NULL) {
        return read_live(txn, &ref, column, component, value);
    }
    bytes_copy(value, row_value(txn, &ref, column), size);
    return PAWL_OK;
}

HOT_PATH pawl_status pawl_txn_read(pawl_txn *txn, pawl_entity entity, const char *component,
                                   void *value, size_t size) {
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, read_value(txn, entity, component, value, size, NULL));
}

pawl_status pawl_txn_peek(pawl_txn *txn, pawl_entity entity, const char *component, void *value,
                          size_t size, bool *enabled) {
    REQUIRE(enabled);
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, read_value(txn, entity, component, value, size, enabled));
}

typedef enum entry_step { ADD_NEW, DROP_NEW, DROP_OLD } entry_step;

/* One step of moving a row's entry in an index on in-place data. */
static pawl_status move_entry(const db_index *index, const row_ref *ref, const void *old_value,
                              const void *new_value, entry_step step) {
    uint64_t old_entry[BTREE_MAX_ENTRY_WORDS];
    uint64_t new_entry[BTREE_MAX_ENTRY_WORDS];
    index_entry(index, old_value, ref->entity, old_entry);
    index_entry(index, new_value, ref->entity, new_entry);
    if (key_compare(old_entry, new_entry, index->words) == 0) {
        return PAWL_OK;
    }
    if (step == ADD_NEW) {
        return btree_add(index->tree, new_entry, btree_references(index->tree, old_entry));
    }
    const uint64_t *dropped = step == DROP_NEW ? new_entry : old_entry;
    btree_drop(index->tree, dropped, btree_references(index->tree, dropped));
    return PAWL_OK;
}

/* Adds all the new entries before it drops an old one, since only adding can fail. */
static pawl_status move_entries(const pawl_db *db, const schema_component *component,
                                const row_ref *ref, const void *old_value, const void *new_value) {
    const db_index *indexes = &db->indexes[component->first_index];
    pawl_status status = PAWL_OK;
    uint32_t added = 0;
    while (added < component->index_count &&
           (status = move_entry(&indexes[added], ref, old_value, new_value, ADD_NEW)) == PAWL_OK) {
        added++;
    }
    for (uint32_t i = 0; i < added; i++) {
        (void)move_entry(&indexes[i], ref, old_value, new_value,
                         status == PAWL_OK ? DROP_OLD : DROP_NEW);
    }
    return status;
}

pawl_status row_check_not_overtaken(const pawl_txn *txn, const db_page *written, uint32_t row) {
    const row_version *mark = txn->role == TXN_SYSTEM ? version_newest(written, row) : NULL;
    if (mark == NULL || mark->tsn <= txn->snapshot) {
        return PAWL_OK;
    }
    return FAIL(
        PAWL_CONFLICT,
        "the system and its side-transaction both wrote component \"%s\" of entity %" PRIu64,
        written->block->table->archetype->columns[written->column].component->name,
        block_ids(written->block)[row].id);
}

/* A system under PAWL_COMMIT does not remember what it reads, so a side-transaction that writes in
 * place leaves it the old value to trip over. */
static pawl_status warn_parent(const pawl_txn *txn, const row_ref *ref, uint32_t column,
                               const void *old_value) {
    row_ref seen = *ref;
    seen.staged = write_set_find(&txn->parent->writes, ref->entity);
    return row_observe(txn->parent, &seen, column, STAGED_UNDERCUT, old_value);
}

static pawl_status overwrite(pawl_txn *txn, row_ref ref, uint32_t column, const void *value,
                             bool is_locked) {
    const schema_component *component = ref.table->archetype->columns[column].component;
    row_follow_move(&ref.block, &ref.row);
    db_page *written = &ref.block->pages[column];
    if (written->is_position) {
        PAWL_TRY(txn_check_may_relocate(txn, ref.table->archetype));
    }
    PAWL_TRY(txn_unless_lost(txn, txn_hold(txn, written)));
    uint8_t *live = page_value(written, ref.row);
    PAWL_TRY(row_check_not_overtaken(txn, written, ref.row));
    if (txn_undercuts_parent(txn, component)) {
        PAWL_TRY(warn_parent(txn, &ref, column, live));
    }
    const row_selection own = {ref.block, ref.row, 1, NULL};
    if (written->is_position) {
        PAWL_TRY(spatial_follow_writes(txn->db, own, value, is_locked));
    }
    const pawl_status status = move_entries(txn->db, component, &ref, live, value);
    if (UNLIKELY(status != PAWL_OK)) {
        (void)(written->is_position ? spatial_follow_writes(txn->db, own, live, is_locked)
                                    : PAWL_OK);
        return status;
    }
    memmove(live, value, component->size);
    page_dirty_span(written, &txn->db->dirty_pages, ref.row, ref.row + 1);
    return PAWL_OK;
}

OUT_OF_LINE static pawl_status write_in_place(pawl_txn *txn, const row_ref *ref, uint32_t column,
                                              const schema_component *component,
                                              const void *value) {
    pawl_db *db = txn->db;
    if (is_stored(component)) {
        PAWL_TRY(wal_health(db->log));
    }
    const bool locks = txn_needs_lock(txn, component) || component->index_count > 0;
    if (locks) {
        PAWL_TRY(txn_lock_component(txn, component, true));
    }
    const pawl_status status = overwrite(txn, *ref, column, value, locks);
    if (locks) {
        db_unlock(db);
    }
    return status;
}

pawl_status row_write(pawl_txn *txn, row_ref *ref, uint32_t column, const void *value) {
    const schema_component *component = ref->table->archetype->columns[column].component;
    PAWL_TRY(value_check(component, value));
    txn->changes++;
    /* A teleport stages a value that would go in place, and what follows must not slip under it. */
    if (ref->block != NULL && txn_writes_in_place(txn, component) &&
        row_staged_value(ref, column) == NULL) {
        return write_in_place(txn, ref, column, component, value);
    }
    return row_stage_value(txn, ref, column, value);
}

pawl_status row_stage_value(pawl_txn *txn, row_ref *ref, uint32_t column, const void *value) {
    const schema_component *component = ref->table->archetype->columns[column].component;
    PAWL_TRY(row_stage(txn, ref));
    if (component->index_count > 0) {
        PAWL_TRY(txn_touch(txn, ref->staged));
    }
    uint8_t *staged = staged_value(ref->staged, column);
    if (staged != NULL) {
        bytes_copy(staged, value, component->size);
    } else {
        PAWL_TRY(staged_add_column(&txn->writes, ref->staged, column, STAGED_WRITE, value));
    }
    txn->has_changes = true;
    return PAWL_OK;
}

static inline pawl_status write_value(pawl_txn *txn, pawl_entity entity, const char *name,
                                      const void *value, size_t size) {
    REQUIRE(value);
    const schema_component *component = NULL;
    row_ref ref;
    uint32_t column = 0;
    PAWL_TRY(txn_find_component(txn, name, &component));
    PAWL_TRY(find_value(txn, entity, component, size, true, &ref, &column));
    PAWL_TRY(check_enabled(&ref, column, component));
    return row_write(txn, &ref, column, value);
}

HOT_PATH pawl_status pawl_txn_write(pawl_txn *txn, pawl_entity entity, const char *component,
                                    const void *value, size_t size) {
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, write_value(txn, entity, component, value, size));
}

static pawl_status set_enabled(pawl_txn *txn, pawl_entity entity, const char *name, bool enabled) {
    const schema_component *component = NULL;
    row_ref ref;
    uint32_t column = 0;
    PAWL_TRY(txn_find_component(txn, name, &component));
    PAWL_TRY(txn_check_writable(txn));
    /* This touches no value, so a parallel chunk may do it to any row. */
    if (txn->grant != NULL) {
        PAWL_TRY(grant_check_component(txn->grant, component, true, true));
    }
    PAWL_TRY(find_column(txn, entity, component, &ref, &column));
    if (row_is_enabled(&ref, column) == enabled) {
        return PAWL_OK;
    }
    PAWL_TRY(row_stage(txn, &ref));
    if (enabled && component->index_count > 0) {
        PAWL_TRY(txn_touch(txn, ref.staged));
    }
    *(enabled ? &ref.staged->enabled : &ref.staged->disabled) |= bit(column);
    *(enabled ? &ref.staged->disabled : &ref.staged->enabled) &= ~bit(column);
    txn->has_changes = true;
    txn->changes++;
    return PAWL_OK;
}

pawl_status pawl_txn_enable(pawl_txn *txn, pawl_entity entity, const char *component) {
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, set_enabled(txn, entity, component, true));
}

pawl_status pawl_txn_disable(pawl_txn *txn, pawl_entity entity, const char *component) {
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, set_enabled(txn, entity, component, false));
}

static pawl_status check_may_see(const pawl_txn *txn, pawl_entity entity) {
    const db_table *table = entity.id != 0 ? db_table_of(txn->db, entity) : NULL;
    return txn->grant != NULL && table != NULL
               ? grant_check_archetype(txn->grant, &txn->db->schema, table->archetype)
               : PAWL_OK;
}

pawl_status pawl_txn_archetype(pawl_txn *txn, pawl_entity entity, const char **archetype) {
    REQUIRE(archetype);
    *archetype = NULL;
    PAWL_TRY(txn_enter(txn));
    const pawl_status status = check_may_see(txn, entity);
    row_ref ref;
    if (status == PAWL_OK && row_locate(txn, entity, &ref)) {
        *archetype = ref.table->archetype->name;
    }
    return txn_leave(txn, status);
}

static pawl_status guard(pawl_txn *txn, pawl_entity entity) {
    row_ref ref;
    PAWL_TRY(check_may_see(txn, entity));
    if (!row_locate(txn, entity, &ref)) {
        return row_explain_missing(entity);
    }
    /* Or the system could lose a conflict to another thread. */
    for (uint32_t i = 0; txn->role == TXN_SYSTEM && i < ref.table->archetype->column_count; i++) {
        PAWL_TRY(grant_check_component(txn->grant, ref.table->archetype->columns[i].component,
                                       false, true));
    }
    PAWL_TRY(row_stage(txn, &ref));
    ref.staged->guarded = true;
    txn->has_guards = true;
    return PAWL_OK;
}

pawl_status pawl_txn_guard(pawl_txn *txn, pawl_entity entity) {
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, guard(txn, entity));
}
