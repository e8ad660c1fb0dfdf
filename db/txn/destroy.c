#include "db/txn/destroy.h"

#include "db/txn/companion.h"
#include "db/txn/overlay.h"
#include "db/txn/seek.h"
#include "db/txn/write.h"

/* Flags as destroyed the holders of cascading links to the doomed rows, which then are doomed too.
 * A flagged row is no longer found, so a cycle ends. `*flagged` says how many of the list to
 * restore on failure. */
static pawl_status doom_holders(pawl_txn *txn, row_list *doomed, size_t *flagged) {
    const db_world *world = txn->world;
    for (size_t next = 0; next < doomed->count; next++) {
        for (uint32_t i = 0; i < world->schema.index_count; i++) {
            if ((world->storage.indexes[i].field->flags & PAWL_CASCADE) == 0) {
                continue;
            }
            const uint64_t key = doomed->refs[next].entity.id;
            PAWL_TRY(seek_equal(txn, &world->storage.indexes[i], &key, UINT64_MAX, doomed));
            for (; *flagged < doomed->count; (*flagged)++) {
                PAWL_TRY(row_stage(txn, &doomed->refs[*flagged]));
                doomed->refs[*flagged].staged->destroyed = true;
            }
        }
    }
    return PAWL_OK;
}

static pawl_status cascade(pawl_txn *txn, const row_ref *first) {
    row_list doomed;
    row_list_open(&doomed, txn->world->os);
    size_t flagged = 1;
    pawl_status status = row_list_add(&doomed, first);
    if (status == PAWL_OK) {
        status = doom_holders(txn, &doomed, &flagged);
    }
    for (size_t i = 0; status != PAWL_OK && i < min_u64(flagged, doomed.count); i++) {
        doomed.refs[i].staged->destroyed = false;
    }
    if (status != PAWL_OK) {
        overlays_forget(txn); /* they may have taken those rows for gone */
    }
    row_list_close(&doomed);
    return status;
}

pawl_status row_destroy_now(pawl_txn *txn, row_ref *ref) {
    PAWL_TRY(row_stage(txn, ref));
    ref->staged->destroyed = true;
    if (txn->world->storage.has_cascade) {
        PAWL_TRY(cascade(txn, ref));
    }
    txn->has_changes = true;
    txn->changes++;
    return PAWL_OK;
}

/* Stages the rows of what an entity has attached and, with `disables`, disables them too. That
 * cannot fail once it has been called without. What the entity lacks counts as read. */
static pawl_status stage_attached(pawl_txn *txn, pawl_entity entity, bool disables) {
    const db_schema *schema = &txn->world->schema;
    for (uint32_t i = 0; i < schema->attachable_count; i++) {
        row_ref ref;
        db_table *side = side_table(&txn->world->storage, schema->attachables[i]);
        if (!side_locate(txn, side, entity, &ref)) {
            PAWL_TRY(disables ? PAWL_OK : reads_note_attached(txn, side, entity));
        } else if (disables) {
            ref.staged->enabled = 0;
            ref.staged->disabled = 1;
            txn->has_attached = true;
        } else {
            PAWL_TRY(row_stage(txn, &ref));
        }
    }
    return PAWL_OK;
}

/* Sets a realm closing. Its other components are disabled at once, which ends their timers and
 * frees their unique keys. */
static pawl_status close_realm(pawl_txn *txn, row_ref *ref) {
    const schema_archetype *archetype = ref->table->archetype;
    pawl_realm value;
    const uint8_t *seen = NULL;
    PAWL_TRY(row_value(txn, ref, archetype->own_realm_column, &seen));
    memcpy(&value, seen, sizeof value);
    value.closing = true;
    PAWL_TRY(stage_attached(txn, ref->entity, false));
    PAWL_TRY(row_write(txn, ref, archetype->own_realm_column, &value));
    const uint64_t others = low_bits(archetype->column_count) & ~bit(archetype->own_realm_column);
    ref->staged->enabled &= ~others;
    ref->staged->disabled |= others;
    return stage_attached(txn, ref->entity, true);
}

pawl_status row_destroy(pawl_txn *txn, row_ref *ref) {
    return ref->table->archetype->own_realm_column != NO_COLUMN ? close_realm(txn, ref)
                                                                : row_destroy_now(txn, ref);
}

static pawl_status destroy(pawl_txn *txn, pawl_entity entity) {
    const schema_archetype *archetype = schema_archetype_of(&txn->world->schema, entity);
    if (archetype != NULL) {
        PAWL_TRY(txn_check_lifetime(txn, archetype, false));
    }
    const pawl_txn *system = txn->parent != NULL ? txn->parent : txn;
    if (system->companion != NULL) {
        PAWL_TRY(system->companion->allow_destroy(system->companion_user, entity));
    }
    row_ref ref;
    PAWL_TRY(reads_note_entity(txn, entity, 0));
    return row_locate(txn, entity, &ref) ? row_destroy(txn, &ref)
                                         : row_explain_missing(&txn->world->schema, entity);
}

pawl_status pawl_txn_destroy(pawl_txn *txn, pawl_entity entity) {
    PAWL_TRY(txn_enter(txn));
    return txn_leave(txn, destroy(txn, entity));
}
