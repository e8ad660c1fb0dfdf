/* The first committer wins. A version newer than a snapshot cannot be folded while that is open, so
 * the chains alone tell who came first. */
#include "db/commit.h"

#include <inttypes.h>

static pawl_status conflict(const staged_row *row, uint32_t column, const char *how) {
    return FAIL(PAWL_CONFLICT,
                "component \"%s\" of entity %" PRIu64 " %s; run the transaction again",
                row->table->archetype->columns[column].component->name, row->entity.id, how);
}

static pawl_status validate_reads(const pawl_txn *txn, const staged_row *row) {
    for (const staged_cell *cell = row->cells; cell != NULL; cell = cell->next) {
        const page *live = &row->block->pages[cell->column];
        const bool matters =
            cell->kind == CELL_READ ||
            (cell->kind == CELL_UNDERCUT &&
             (row->guarded || row->destroyed || (row->written & bit(cell->column)) != 0));
        PAWL_TRY(matters ? txn_hold(txn, live) : PAWL_OK);
        if (matters && memcmp(cell->value, page_value(live, row->row), live->size) != 0) {
            return conflict(row, cell->column, "has changed since it was read");
        }
    }
    return PAWL_OK;
}

static pawl_status validate_slot(const staged_row *row, uint64_t snapshot) {
    uint64_t columns = row->destroyed || row->guarded
                           ? low_bits(row->table->archetype->column_count)
                           : staged_changed_columns(row);
    for (const version *newer = version_newest(&row->block->identity, row->row);
         newer != NULL && newer->tsn > snapshot; newer = version_older(newer)) {
        uint64_t both = version_state(newer)->changed & columns;
        if (both != 0) {
            return conflict(row, take_bit(&both),
                            version_state(newer)->live ? "was enabled or disabled by another commit"
                                                       : "is gone: another commit destroyed it");
        }
    }
    while (columns != 0) {
        const uint32_t column = take_bit(&columns);
        const version *newest = version_newest(&row->block->pages[column], row->row);
        if (newest != NULL && newest->tsn > snapshot) {
            return conflict(row, column, "was written by another commit");
        }
    }
    return PAWL_OK;
}

/* A move changes nothing, so it is no conflict. The commit goes on in the row's new slot. */
static pawl_status validate_row(const pawl_txn *txn, staged_row *row) {
    block *in = row->block;
    uint32_t place = row->row;
    PAWL_TRY(validate_slot(row, txn->snapshot));
    row_follow_move(&in, &place);
    if (UNLIKELY(in != row->block || place != row->row)) {
        row->block = in;
        row->row = (uint16_t)place;
        PAWL_TRY(validate_slot(row, txn->snapshot));
    }
    return validate_reads(txn, row);
}

pawl_status commit_validate(const pawl_txn *txn) {
    if (txn->snapshot == atomic_load_explicit(&txn->db->tsn, memory_order_relaxed) &&
        !txn->has_observed) {
        return PAWL_OK;
    }
    for (size_t i = 0; i < txn->writes.count; i++) {
        if (!txn->writes.rows[i]->spawned) {
            PAWL_TRY(validate_row(txn, txn->writes.rows[i]));
        }
    }
    return PAWL_OK;
}

void commit_rights(const pawl_txn *txn, rights *wanted) {
    const schema *in = &txn->db->schema;
    uint32_t last_destroyed = PAWL_MAX_ARCHETYPES;
    rights_clear(wanted, in);
    for (size_t i = 0; i < txn->writes.count; i++) {
        const staged_row *row = txn->writes.rows[i];
        const schema_archetype *archetype = row->table->archetype;
        if (row->spawned) {
            rights_add_spawn(wanted, in, archetype);
            continue;
        }
        if (row->destroyed && archetype->number != last_destroyed) {
            rights_add_destroy(wanted, in, archetype);
            last_destroyed = archetype->number;
        }
        rights_add(wanted, archetype_right(in, archetype), false);
        for (uint64_t columns = staged_changed_columns(row); columns != 0;) {
            rights_add(wanted, archetype->columns[take_bit(&columns)].component->number, true);
        }
        /* Its new place follows from both, so neither may be changing in place. */
        const schema_place *place = &archetype->place;
        if (place->realm_column != NO_COLUMN && (row->written & bit(place->realm_column)) != 0) {
            rights_add(wanted, archetype->columns[place->position_column].component->number, true);
        }
        for (const staged_cell *cell = row->cells; cell != NULL; cell = cell->next) {
            rights_add(wanted, archetype->columns[cell->column].component->number, false);
        }
    }
}
