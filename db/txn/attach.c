#include "db/txn/attach.h"

#include "db/schema/values.h"
#include "db/txn/contents.h"
#include "db/txn/write.h"

static void clear_members(const schema_component *component, uint8_t *value) {
    for (uint32_t i = 0; i < component->unbounded_count; i++) {
        memset(value + component->unbounded[i]->offset, 0, sizeof(value_handle));
    }
}

static pawl_status attach_new(pawl_txn *txn, const row_ref *host, db_table *side, const void *value,
                              row_ref *attached) {
    const schema_component *component = side->archetype->attached;
    staged_row *staged = NULL;
    PAWL_TRY(MEMORY_RESERVE(txn->world->os, txn->touched, txn->touched_capacity,
                            txn->touched_count + (component->index_count > 0)));
    PAWL_TRY(write_set_add(&txn->writes, side, host->entity, sizeof(staged_host) + component->size,
                           &staged));
    *(staged_host *)(staged + 1) = (staged_host){host->block, host->row};
    staged->spawned = true;
    staged->enabled = 1;
    staged->values = (uint8_t *)(staged + 1) + sizeof(staged_host);
    bytes_copy(staged->values, value, component->size);
    clear_members(component, staged->values);
    *attached = (row_ref){.entity = host->entity, .table = side, .staged = staged};
    return component->index_count > 0 ? txn_touch(txn, staged) : PAWL_OK;
}

/* The row that the transaction has detached comes back, with none of its contents. */
static pawl_status attach_again(pawl_txn *txn, staged_row *staged, const void *value,
                                row_ref *attached) {
    *attached = (row_ref){staged->entity, staged->table, staged->block, staged, NULL, staged->row};
    if (staged->block != NULL) {
        (void)row_resolve(attached, txn->snapshot);
    }
    PAWL_TRY(row_stage_value(txn, attached, 0, value));
    clear_members(staged->table->archetype->attached, staged_value(staged, 0));
    staged->destroyed = false;
    staged->enabled = 1;
    staged->disabled = 0;
    return PAWL_OK;
}

static pawl_status overwrite(pawl_txn *txn, const void *value, row_ref *attached) {
    const bool enables = !row_is_enabled(attached, 0);
    PAWL_TRY(row_note_undoable(txn, attached));
    const uint64_t disabled = attached->staged != NULL ? attached->staged->disabled : 0;
    if (enables) {
        PAWL_TRY(row_set_enabled(txn, attached, 0, true));
    }
    pawl_status status = PAWL_OK;
    if (attached->table->archetype->attached->is_tag) {
        status = row_note_read(txn, attached, 0);
    } else {
        /* The fence holds the commit lock, which a write in place would take. */
        status = (txn->role == TXN_ENGINE ? row_stage_value : row_write)(txn, attached, 0, value);
    }
    if (enables && status != PAWL_OK) {
        attached->staged->enabled = 0;
        attached->staged->disabled = disabled;
    }
    return status;
}

pawl_status row_attach(pawl_txn *txn, const row_ref *host, const schema_component *component,
                       const void *value, row_ref *attached) {
    static const uint8_t zeroes[PAWL_MAX_COMPONENT_BYTES];
    db_table *side = side_table(&txn->world->storage, component);
    staged_row *staged = write_set_find_side(&txn->writes, side, host->entity);
    value = value != NULL ? value : zeroes;
    txn->changes++;
    txn->has_attached = true;
    if (staged != NULL && staged->destroyed) {
        return attach_again(txn, staged, value, attached);
    }
    if (staged != NULL ? row_locate_staged(txn, staged, attached)
                       : side_locate_committed(side, host->entity, txn->snapshot, attached)) {
        return overwrite(txn, value, attached);
    }
    /* The new row shows that there was none, and a rollback would leave no trace of that. */
    if (UNLIKELY(txn->undo.depth > 0)) {
        PAWL_TRY(reads_note_attached(txn, side, host->entity));
    }
    PAWL_TRY(attach_new(txn, host, side, value, attached));
    txn->has_changes = true;
    return PAWL_OK;
}

pawl_status row_detach(pawl_txn *txn, pawl_entity entity, const schema_component *component) {
    db_table *side = side_table(&txn->world->storage, component);
    row_ref ref;
    const bool is_attached = side_locate(txn, side, entity, &ref);
    /* Neither a row that is not there nor one that the transaction has added tells its commit that
     * the entity must still lack the component. */
    if (!is_attached || ref.block == NULL) {
        PAWL_TRY(reads_note_entity(txn, entity, 0));
        PAWL_TRY(reads_note_attached(txn, side, entity));
    }
    if (!is_attached) {
        return PAWL_OK;
    }
    PAWL_TRY(row_note_undoable(txn, &ref));
    PAWL_TRY(row_stage(txn, &ref));
    ref.staged->destroyed = txn->has_attached = txn->has_changes = true;
    txn->changes++;
    return PAWL_OK;
}

pawl_status attach_check_component(const db_schema *schema, const schema_archetype *archetype,
                                   const schema_component *component) {
    if (UNLIKELY(!component->is_attachable)) {
        return FAIL(PAWL_INVALID,
                    "component \"%s\" is not declared `attachable`; enable or disable it instead",
                    component->name);
    }
    return archetype != NULL ? archetype_check_component(schema, archetype, component) : PAWL_OK;
}

pawl_status attach_check_value(const schema_component *component, const void *value, size_t size) {
    if (component->is_tag && size == 0) {
        return PAWL_OK;
    }
    PAWL_TRY(value_check_size(component, size));
    REQUIRE(value);
    return value_check(component, value);
}

/* A detach touches no value, and nor does the attach of a tag, so a parallel chunk may do those to
 * any row. */
static inline pawl_status find_host(pawl_txn *txn, pawl_entity entity, const char *name,
                                    bool has_value, const schema_component **component,
                                    row_ref *host) {
    PAWL_TRY(txn_find_component(txn, name, component));
    PAWL_TRY(txn_check_writable(txn));
    if (txn->grant != NULL) {
        PAWL_TRY(grant_check_component(txn->grant, *component, true, !has_value));
    }
    PAWL_TRY(attach_check_component(&txn->world->schema,
                                    schema_archetype_of(&txn->world->schema, entity), *component));
    return row_locate(txn, entity, host) ? row_note_undoable(txn, host)
                                         : row_report_missing(txn, entity);
}

HOT_PATH static pawl_status attach(pawl_txn *txn, pawl_entity entity, const char *name,
                                   const void *value, size_t size) {
    const schema_component *component = NULL;
    row_ref host;
    row_ref attached;
    PAWL_TRY(find_host(txn, entity, name, size > 0, &component, &host));
    PAWL_TRY(attach_check_value(component, value, size));
    if (UNLIKELY(component->unbounded_count > 0)) {
        PAWL_TRY(contents_check_members(component, entity, value));
    }
    return row_attach(txn, &host, component, size > 0 ? value : NULL, &attached);
}

pawl_status pawl_txn_attach(pawl_txn *txn, pawl_entity entity, const char *component,
                            const void *value, size_t size) {
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, attach(txn, entity, component, value, size));
}

HOT_PATH static pawl_status detach(pawl_txn *txn, pawl_entity entity, const char *name) {
    const schema_component *component = NULL;
    row_ref host;
    PAWL_TRY(find_host(txn, entity, name, false, &component, &host));
    return row_detach(txn, entity, component);
}

pawl_status pawl_txn_detach(pawl_txn *txn, pawl_entity entity, const char *component) {
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, detach(txn, entity, component));
}
