/* A commit's work on attached components. Their rows in the side tables go the way of any row. */
#include "db/commit/steps.h"

#include <inttypes.h>

static bool is_attach(const staged_row *row) {
    return row->is_side && row->spawned && !row->destroyed;
}

static pawl_status validate_attach(pawl_txn *txn, const staged_row *row) {
    const uint64_t last = atomic_load_explicit(&txn->world->mvcc.tsn, memory_order_relaxed);
    const bool is_own_spawn = ((const staged_host *)(row + 1))->block == NULL;
    row_ref ref;
    const bool is_gone =
        !is_own_spawn && !row_locate_committed(&txn->world->storage, row->entity, last, &ref);
    if (is_gone || side_locate_committed(row->table, row->entity, last, &ref)) {
        return FAIL(PAWL_CONFLICT,
                    "component \"%s\" cannot be attached to entity %" PRIu64
                    ": another commit has %s; run the transaction again",
                    row->table->archetype->name, row->entity.id,
                    is_gone ? "destroyed it" : "done so");
    }
    return PAWL_OK;
}

/* A system guards only what it has declared, or it could lose a conflict to another thread. */
static pawl_status validate_carrier(pawl_txn *txn, const staged_row *row) {
    for (const carrier_bits *bits = row->block->carriers; bits != NULL; bits = bits->next) {
        if (carriers_have(bits, row->row) &&
            (row->destroyed || txn->role != TXN_SYSTEM ||
             bits_have(txn->grant->declared.read, bits->side->archetype->attached->number))) {
            PAWL_TRY(reads_check_attached(txn, bits->side, row->entity));
        }
    }
    return PAWL_OK;
}

OUT_OF_LINE pawl_status commit_validate_attached(pawl_txn *txn) {
    for (size_t i = 0; i < txn->writes.count; i++) {
        const staged_row *row = txn->writes.rows[i];
        if (is_attach(row)) {
            PAWL_TRY(validate_attach(txn, row));
        } else if (!row->is_side && !row->spawned && (row->destroyed || row->guarded)) {
            PAWL_TRY(validate_carrier(txn, row));
        }
    }
    return PAWL_OK;
}

static pawl_status detach_all(pawl_txn *txn, const staged_row *destroyed) {
    for (const carrier_bits *bits = destroyed->block->carriers; bits != NULL; bits = bits->next) {
        row_ref ref;
        if (carriers_have(bits, destroyed->row) &&
            side_locate(txn, bits->side, destroyed->entity, &ref)) {
            PAWL_TRY(row_stage(txn, &ref));
            ref.staged->destroyed = txn->has_attached = true;
        }
    }
    return PAWL_OK;
}

/* A snapshot may still see the dead row, so the attach becomes a write and an enable of that. */
static pawl_status revive_if_mapped(pawl_txn *txn, staged_row *row) {
    const uint32_t slot = entity_map_find(row->table->map, row->entity);
    if (slot == NO_SLOT) {
        return PAWL_OK;
    }
    if (row->columns == NULL) {
        PAWL_TRY(staged_add_column(&txn->writes, row, 0, row->values));
    }
    row->block = table_block(row->table, slot / BLOCK_ROWS);
    row->row = slot % BLOCK_ROWS;
    row->spawned = false;
    row->revives = true;
    return PAWL_OK;
}

OUT_OF_LINE pawl_status commit_prepare_attached(pawl_txn *txn) {
    const size_t count = txn->writes.count;
    bool has_deaths = false;
    /* Nothing goes back to a savepoint any more. */
    undo_pop(&txn->undo, txn->world->os, 0);
    for (size_t i = 0; i < count; i++) {
        const staged_row *row = txn->writes.rows[i];
        has_deaths |= row->destroyed && !row->is_side;
        if (row->destroyed && !row->is_side && !row->spawned) {
            PAWL_TRY(detach_all(txn, row));
        }
    }
    for (size_t i = 0; txn->has_attached && i < count; i++) {
        staged_row *row = txn->writes.rows[i];
        row_ref host;
        if (is_attach(row) && has_deaths && !row_locate(txn, row->entity, &host)) {
            row->destroyed = true;
        } else if (is_attach(row)) {
            PAWL_TRY(revive_if_mapped(txn, row));
        }
    }
    return PAWL_OK;
}

HOT_PATH OUT_OF_LINE pawl_status commit_mark_carriers(const pawl_txn *txn) {
    db_storage *storage = &txn->world->storage;
    for (size_t i = 0; i < txn->writes.count; i++) {
        const staged_row *row = txn->writes.rows[i];
        if (is_attach(row) || row->revives) {
            PAWL_TRY(carriers_add(storage, row->table, row->entity));
        } else if (row->is_side && !row->spawned && (row->destroyed || row->disabled != 0)) {
            carriers_doubt(storage, row->table, row->entity);
        }
    }
    return PAWL_OK;
}
