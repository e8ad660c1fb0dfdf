/* The public calls that read or change one entity's components by name. */
#include "db/txn/by_id.h"

#include "db/schema/values.h"
#include "db/txn/write.h"

#include <pawl/tools.h>

#include "db/txn/loans.h"
#include <inttypes.h>

/* The null entity stands for a singleton's, which is the one row of its table. */
OUT_OF_LINE static pawl_status find_singleton(pawl_txn *txn, pawl_entity entity,
                                              const schema_component *component, row_ref *ref) {
    return entity.id == 0 && component->is_singleton &&
                   row_locate_in(txn, table_block(&txn->world->storage.tables[component->table], 0),
                                 0, ref)
               ? PAWL_OK
               : row_report_missing(txn, entity);
}

/* Replaces an entity's row by the one that it has in a side table. */
OUT_OF_LINE static pawl_status find_attached(pawl_txn *txn, const schema_component *component,
                                             row_ref *ref) {
    const pawl_entity entity = ref->entity;
    if (!component->is_attachable) {
        return FAIL(PAWL_INVALID, "entity %" PRIu64 " is a \"%s\", which has no component \"%s\"",
                    entity.id, ref->table->archetype->name, component->name);
    }
    db_table *side = side_table(&txn->world->storage, component);
    PAWL_TRY(archetype_check_component(&txn->world->schema, ref->table->archetype, component));
    if (side_locate(txn, side, entity, ref)) {
        return PAWL_OK;
    }
    PAWL_TRY(reads_note_entity(txn, entity, 0));
    PAWL_TRY(reads_note_attached(txn, side, entity));
    return FAIL(PAWL_DISABLED,
                "component \"%s\" is not attached to entity %" PRIu64
                "; call pawl_txn_attach, or ask pawl_txn_has first",
                component->name, entity.id);
}

static inline pawl_status find_column(pawl_txn *txn, pawl_entity entity,
                                      const schema_component *component, row_ref *ref,
                                      uint32_t *column) {
    if (UNLIKELY(!row_locate(txn, entity, ref))) {
        PAWL_TRY(find_singleton(txn, entity, component, ref));
    }
    *column = ref->table->column_of[component->number];
    if (UNLIKELY(*column == NO_COLUMN)) {
        *column = 0;
        return find_attached(txn, component, ref);
    }
    return PAWL_OK;
}

pawl_status by_id_find(pawl_txn *txn, pawl_entity entity, const schema_component *component,
                       row_ref *ref, uint32_t *column) {
    return find_column(txn, entity, component, ref, column);
}

/* The checks that reading and writing a value share. */
static inline pawl_status find_value(pawl_txn *txn, pawl_entity entity,
                                     const schema_component *component, size_t size, bool write,
                                     row_ref *ref, uint32_t *column) {
    PAWL_TRY(value_check_size(component, size));
    PAWL_TRY(txn_check_access(txn, component, write));
    return find_column(txn, entity, component, ref, column);
}

OUT_OF_LINE static pawl_status report_disabled(pawl_txn *txn, const row_ref *ref, uint32_t column) {
    PAWL_TRY(row_note_read(txn, ref, column));
    return FAIL(PAWL_DISABLED,
                "component \"%s\" of entity %" PRIu64
                " is disabled; give it a value at its spawn or a default in a migration, or "
                "call pawl_txn_enable",
                ref->table->archetype->columns[column].component->name, ref->entity.id);
}

static inline pawl_status check_enabled(pawl_txn *txn, const row_ref *ref, uint32_t column) {
    return LIKELY(row_is_enabled(ref, column)) ? PAWL_OK : report_disabled(txn, ref, column);
}

static pawl_status copy_live(pawl_txn *txn, const row_ref *ref, uint32_t column,
                             const schema_component *component, void *value) {
    const uint8_t *live = NULL;
    if (component->storage == PAWL_COMMIT_ONLY) {
        PAWL_TRY(reads_admit_row(txn, ref, column));
    }
    PAWL_TRY(row_note_read(txn, ref, column));
    PAWL_TRY(unstaged_value(txn, ref->block, column, ref->row, &live));
    bytes_copy(value, live, component->size);
    if (txn->role <= TXN_SIDE && is_stored(component)) {
        reads_note_live(txn);
        reads_note_value(txn, ref, column, value);
    }
    return PAWL_OK;
}

OUT_OF_LINE static pawl_status read_live(pawl_txn *txn, const row_ref *ref, uint32_t column,
                                         const schema_component *component, void *value) {
    const bool locks = txn_needs_lock(txn, component);
    if (locks) {
        PAWL_TRY(txn_lock_component(txn, component, false));
    }
    const pawl_status status = copy_live(txn, ref, column, component, value);
    if (locks) {
        mutex_unlock(&txn->world->lock);
    }
    return status;
}

pawl_status by_id_find_enabled(pawl_txn *txn, pawl_entity entity, const schema_component *component,
                               row_ref *ref, uint32_t *column) {
    PAWL_TRY(find_column(txn, entity, component, ref, column));
    return check_enabled(txn, ref, *column);
}

pawl_status by_id_copy(pawl_txn *txn, const row_ref *ref, uint32_t column, void *value) {
    const schema_component *component = ref->table->archetype->columns[column].component;
    const uint8_t *seen = row_staged_value(ref, column);
    if (seen == NULL && is_single(component)) {
        return read_live(txn, ref, column, component, value);
    }
    if (seen == NULL) {
        PAWL_TRY(row_note_read(txn, ref, column));
        PAWL_TRY(row_value(txn, ref, column, &seen));
    }
    bytes_copy(value, seen, component->size);
    return PAWL_OK;
}

/* This touches no value, so a parallel chunk may ask it of any row. */
static pawl_status peek_tag(pawl_txn *txn, pawl_entity entity, const schema_component *component,
                            bool *enabled) {
    row_ref ref;
    uint32_t column = 0;
    if (txn->grant != NULL) {
        PAWL_TRY(grant_check_component(txn->grant, component, false, true));
    }
    PAWL_TRY(find_column(txn, entity, component, &ref, &column));
    *enabled = row_is_enabled(&ref, column);
    return row_note_read(txn, &ref, column);
}

/* With a null `enabled`, a disabled component is a failure. */
static inline pawl_status read_value(pawl_txn *txn, pawl_entity entity, const char *name,
                                     void *value, size_t size, bool *enabled) {
    const schema_component *component = NULL;
    row_ref ref;
    uint32_t column = 0;
    PAWL_TRY(txn_find_component(txn, name, &component));
    if (UNLIKELY(component->is_tag) && enabled != NULL && size == 0) {
        return peek_tag(txn, entity, component, enabled);
    }
    PAWL_TRY(value_check_size(component, size));
    REQUIRE(value);
    PAWL_TRY(find_value(txn, entity, component, size, false, &ref, &column));
    if (enabled != NULL) {
        *enabled = row_is_enabled(&ref, column);
    } else {
        PAWL_TRY(check_enabled(txn, &ref, column));
    }
    return by_id_copy(txn, &ref, column, value);
}

/* The short way to a Versioned value of an application, which needs no right and no lock. */
static inline db_page *find_plainly(pawl_txn *txn, pawl_entity entity, const char *name,
                                    size_t size, uint32_t *row) {
    const schema_component *component = txn_recent_component(txn, name);
    if (txn->grant != NULL || component == NULL || component->size != size ||
        is_single(component) || component->is_tag) {
        return NULL;
    }
    db_page *page = by_id_plain_page(txn, entity, component, row);
    return page != NULL && !page->is_paged ? page : NULL;
}

HOT_PATH OUT_OF_LINE static pawl_status read_slowly(pawl_txn *txn, pawl_entity entity,
                                                    const char *name, void *value, size_t size) {
    return read_value(txn, entity, name, value, size, NULL);
}

HOT_PATH pawl_status pawl_txn_read(pawl_txn *txn, pawl_entity entity, const char *component,
                                   void *value, size_t size) {
    PAWL_TRY(txn_enter(txn));
    uint32_t row = 0;
    const db_page *page = value != NULL ? find_plainly(txn, entity, component, size, &row) : NULL;
    if (page == NULL) {
        return txn_leave(txn, read_slowly(txn, entity, component, value, size));
    }
    const pawl_status status = reads_note_entity(txn, entity, bit(page->column));
    if (status == PAWL_OK) {
        bytes_copy(value, value_at(page, row, txn->snapshot), size);
    }
    return txn_leave(txn, status);
}

pawl_status pawl_txn_peek(pawl_txn *txn, pawl_entity entity, const char *component, void *value,
                          size_t size, bool *enabled) {
    REQUIRE(enabled);
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, read_value(txn, entity, component, value, size, enabled));
}

HOT_PATH OUT_OF_LINE static pawl_status
write_value(pawl_txn *txn, pawl_entity entity, const char *name, const void *value, size_t size) {
    REQUIRE(value);
    const schema_component *component = NULL;
    row_ref ref;
    uint32_t column = 0;
    PAWL_TRY(txn_find_component(txn, name, &component));
    PAWL_TRY(find_value(txn, entity, component, size, true, &ref, &column));
    PAWL_TRY(check_enabled(txn, &ref, column));
    /* As row_note_undoable, but the write's success also tells that the component is enabled. */
    if (UNLIKELY(txn->undo.depth > 0)) {
        PAWL_TRY(row_note_read(txn, &ref, column));
    }
    return row_write(txn, &ref, column, value);
}

/* Does what row_write does, for a row that is not staged yet and a value that needs no check. */
static inline pawl_status stage_plainly(pawl_txn *txn, pawl_entity entity, db_page *page,
                                        uint32_t row, const void *value) {
    staged_row *staged = NULL;
    PAWL_TRY(write_set_add(&txn->writes, page->block->table, entity, 0, &staged));
    staged->block = page->block;
    staged->row = (uint16_t)row;
    PAWL_TRY(staged_add_column(&txn->writes, staged, page->column, value));
    txn->has_changes = true;
    txn->changes++;
    return PAWL_OK;
}

HOT_PATH pawl_status pawl_txn_write(pawl_txn *txn, pawl_entity entity, const char *component,
                                    const void *value, size_t size) {
    PAWL_TRY(txn_enter(txn));
    uint32_t row = 0;
    db_page *page = value != NULL && !txn->read_only && !txn->in_predicate && txn->undo.depth == 0
                        ? find_plainly(txn, entity, component, size, &row)
                        : NULL;
    if (page == NULL || !page_is_plain(page, page_component(page)) || txn->own_grid.is_mapped) {
        return txn_leave(txn, write_value(txn, entity, component, value, size));
    }
    return txn_leave(txn, stage_plainly(txn, entity, page, row, value));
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
    const pawl_status found = find_column(txn, entity, component, &ref, &column);
    if (found != PAWL_OK) {
        return found == PAWL_DISABLED && !enabled ? PAWL_OK : found;
    }
    if (row_is_enabled(&ref, column) == enabled) {
        return row_note_read(txn, &ref, column);
    }
    PAWL_TRY(archetype_check_mortal(ref.table->archetype));
    PAWL_TRY(row_note_undoable(txn, &ref));
    return row_set_enabled(txn, &ref, column, enabled);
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
    const db_schema *schema = &txn->world->schema;
    const schema_archetype *archetype = schema_archetype_of(schema, entity);
    return txn->grant != NULL && archetype != NULL
               ? grant_check_archetype(txn->grant, schema, archetype)
               : PAWL_OK;
}

pawl_status pawl_txn_archetype(pawl_txn *txn, pawl_entity entity, const char **archetype) {
    REQUIRE(archetype);
    *archetype = NULL;
    PAWL_TRY(txn_enter(txn));
    pawl_status status = check_may_see(txn, entity);
    if (status == PAWL_OK) {
        status = reads_note_entity(txn, entity, 0);
    }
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
        return row_report_missing(txn, entity);
    }
    /* A system must have access to every component that it guards, or it could lose a conflict
     * to another thread. */
    for (uint32_t i = 0; txn->role == TXN_SYSTEM && i < ref.table->archetype->column_count; i++) {
        PAWL_TRY(grant_check_component(txn->grant, ref.table->archetype->columns[i].component,
                                       false, true));
    }
    PAWL_TRY(row_note_undoable(txn, &ref));
    PAWL_TRY(row_stage(txn, &ref));
    ref.staged->guarded = true;
    txn->has_guards = true;
    return PAWL_OK;
}

pawl_status pawl_txn_guard(pawl_txn *txn, pawl_entity entity) {
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, guard(txn, entity));
}

static pawl_status has_enabled(pawl_txn *txn, pawl_entity entity, const char *name, bool *has) {
    const schema_component *component = NULL;
    row_ref ref;
    row_ref room;
    PAWL_TRY(txn_find_component(txn, name, &component));
    if (txn->grant != NULL) {
        PAWL_TRY(grant_check_component(txn->grant, component, false, true));
    }
    const schema_archetype *archetype = schema_archetype_of(&txn->world->schema, entity);
    if (archetype != NULL && !archetype_may_have(&txn->world->schema, archetype, component)) {
        PAWL_TRY(check_may_see(txn, entity));
    }
    if (!row_locate(txn, entity, &ref)) {
        PAWL_TRY(find_singleton(txn, entity, component, &ref));
    }
    const row_ref *holder = row_holder(txn, &ref, component, &room);
    if (holder != NULL) {
        *has = row_is_enabled(holder, row_column(holder, component));
        return row_note_read(txn, holder, row_column(holder, component));
    }
    PAWL_TRY(reads_note_entity(txn, entity, 0));
    return component->is_attachable
               ? reads_note_attached(txn, side_table(&txn->world->storage, component), entity)
               : PAWL_OK;
}

pawl_status pawl_txn_has(pawl_txn *txn, pawl_entity entity, const char *component, bool *has) {
    REQUIRE(has);
    *has = false;
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, has_enabled(txn, entity, component, has));
}
