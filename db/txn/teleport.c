/* Moves an entity to another realm and position, as one staged change. */
#include "db/schema/values.h"
#include "db/txn/realm_rules.h"
#include "db/txn/write.h"

#include <pawl/tools.h>

/* Gives `copy` the component that names the realm, with the new link. */
static pawl_status relink(pawl_txn *txn, const row_ref *ref, pawl_entity realm, uint8_t *copy) {
    const space_layout *layout = &ref->table->archetype->space;
    const schema_component *component =
        ref->table->archetype->columns[layout->realm_column].component;
    PAWL_TRY(txn_check_access(txn, component, true));
    bool is_enabled = false;
    PAWL_TRY(pawl_txn_peek(txn, ref->entity, component->name, copy, component->size, &is_enabled));
    memcpy(copy + layout->realm_offset, &realm, sizeof realm);
    return PAWL_OK;
}

/* A row of a draft may have been lent, so nothing must be staged over it. */
static pawl_status put_position(pawl_txn *txn, row_ref *ref, const void *position) {
    const uint32_t column = ref->table->archetype->space.position_column;
    page_draft *draft = ref->block != NULL && row_staged_value(ref, column) == NULL
                            ? drafts_taken(txn, &ref->block->pages[column], ref->row)
                            : NULL;
    return draft != NULL ? drafts_write_row(txn, draft, ref->row, position)
                         : row_stage_value(txn, ref, column, position);
}

static pawl_status stage_both(pawl_txn *txn, row_ref *ref, pawl_entity realm,
                              const void *position) {
    const schema_archetype *archetype = ref->table->archetype;
    const space_layout *layout = &archetype->space;
    if (layout->realm_column == NO_COLUMN) {
        return put_position(txn, ref, position);
    }
    void *copy = NULL;
    PAWL_TRY(
        write_set_allocate(&txn->writes, archetype->columns[layout->realm_column].size, &copy));
    PAWL_TRY(relink(txn, ref, realm, copy));

    if (layout->realm_column == layout->position_column) {
        memcpy(copy, position, archetype->columns[layout->realm_column].size);
        memcpy((uint8_t *)copy + layout->realm_offset, &realm, sizeof realm);
        return row_stage_value(txn, ref, layout->realm_column, copy);
    }
    PAWL_TRY(put_position(txn, ref, position));
    const pawl_status status = row_stage_value(txn, ref, layout->realm_column, copy);
    error_save(&txn->failure, status); /* half of it must not commit */
    return status;
}

/* Notes that the caller has learnt whether the entity is a realm that is open. */
static pawl_status note_realm(pawl_txn *txn, pawl_entity realm) {
    const schema_archetype *archetype = schema_archetype_of(&txn->world->schema, realm);
    const uint32_t column = archetype != NULL ? archetype->own_realm_column : NO_COLUMN;
    return reads_note_entity(txn, realm, column != NO_COLUMN ? bit(column) : 0);
}

static pawl_status teleport(pawl_txn *txn, pawl_entity entity, pawl_entity realm,
                            const void *position, size_t size) {
    REQUIRE(position);
    row_ref ref;
    if (!row_locate(txn, entity, &ref)) {
        return row_report_missing(txn, entity);
    }
    const schema_archetype *archetype = ref.table->archetype;
    if (archetype->space.axis_count == 0 ||
        (archetype->space.realm_column == NO_COLUMN && realm.id != 0)) {
        return FAIL(PAWL_INVALID, "archetype \"%s\" names no %s", archetype->name,
                    archetype->space.axis_count == 0 ? "position" : "realm");
    }
    const schema_component *component =
        archetype->columns[archetype->space.position_column].component;
    PAWL_TRY(value_check_size(component, size));
    PAWL_TRY(txn_check_access(txn, component, true));
    PAWL_TRY(value_check(component, position));
    const pawl_status entering = realm_check_entering(txn, archetype, realm, position);
    /* The commit checks the realm only for a teleport that it holds. */
    if (entering != PAWL_OK || UNLIKELY(txn->undo.depth > 0)) {
        PAWL_TRY(note_realm(txn, realm));
    }
    PAWL_TRY(entering);
    PAWL_TRY(row_note_undoable(txn, &ref));
    txn->changes++;
    return stage_both(txn, &ref, realm, position);
}

pawl_status pawl_txn_teleport(pawl_txn *txn, pawl_entity entity, pawl_entity realm,
                              const void *position, size_t size) {
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, teleport(txn, entity, realm, position, size));
}
