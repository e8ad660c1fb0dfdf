#include "db/txn/realm_rules.h"

#include "db/space/spatial_index.h"

#include <inttypes.h>

/* Gives null if the transaction sees no such realm. */
static pawl_status read_realm(pawl_txn *txn, pawl_entity realm, const uint8_t **value) {
    row_ref ref;
    *value = NULL;
    if (!row_locate(txn, realm, &ref) || ref.table->archetype->own_realm_column == NO_COLUMN) {
        return PAWL_OK;
    }
    return row_value(txn, &ref, ref.table->archetype->own_realm_column, value);
}

pawl_status row_realm_link(pawl_txn *txn, const row_ref *ref, pawl_entity *link) {
    const space_layout *layout = &ref->table->archetype->space;
    link->id = 0;
    if (layout->realm_column != NO_COLUMN) {
        const uint8_t *value = NULL;
        PAWL_TRY(row_value(txn, ref, layout->realm_column, &value));
        *link = realm_link_read(layout, value);
    }
    return PAWL_OK;
}

pawl_status row_position(pawl_txn *txn, const row_ref *ref, double *point) {
    const space_layout *layout = &ref->table->archetype->space;
    const uint8_t *value = NULL;
    PAWL_TRY(row_value(txn, ref, layout->position_column, &value));
    position_read(layout, value, point);
    return PAWL_OK;
}

pawl_status realm_check_entering(pawl_txn *txn, const schema_archetype *archetype,
                                 pawl_entity realm, const uint8_t *position) {
    double point[AXES] = {0};
    pawl_realm value = {0};
    if (realm.id == 0) {
        return PAWL_OK;
    }
    if (position != NULL) {
        position_read(&archetype->space, position, point);
    }
    const uint8_t *seen = NULL;
    PAWL_TRY(read_realm(txn, realm, &seen));
    const bool exists = seen != NULL;
    if (exists) {
        memcpy(&value, seen, sizeof value);
    }
    if (!exists || value.closing) {
        return FAIL(PAWL_NOT_FOUND, "no \"%s\" can enter entity %" PRIu64 ", which is %s",
                    archetype->name, realm.id, exists ? "closing" : "no realm");
    }
    for (uint32_t axis = 0; position != NULL && axis < archetype->space.axis_count; axis++) {
        if (!(point[axis] >= value.low[axis] && point[axis] <= value.high[axis])) {
            return FAIL(PAWL_INVALID,
                        "no \"%s\" can enter realm %" PRIu64
                        " at %c = %g, outside its bounds of %g and %g",
                        archetype->name, realm.id, "xyz"[axis], point[axis], value.low[axis],
                        value.high[axis]);
        }
    }
    return PAWL_OK;
}

pawl_status txn_check_may_relocate(const pawl_txn *txn, const schema_archetype *archetype) {
    if (txn->role != TXN_SIDE || !txn->grant->is_parallel ||
        !bits_have(txn->grant->chooses_by_location, archetype->number)) {
        return PAWL_OK;
    }
    return FAIL(PAWL_DENIED,
                "parallel system \"%s\" chooses its rows by place, so its side-transaction cannot "
                "spawn or move a \"%s\"; use a command or pawl_context_txn",
                txn->grant->name, archetype->name);
}
