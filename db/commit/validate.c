/* The first committer wins. A version newer than a snapshot cannot be folded while that is open, so
 * the chains alone tell who came first. */
#include "db/commit/steps.h"

#include <inttypes.h>

static pawl_status conflict(const staged_row *row, uint32_t column, const char *how) {
    return FAIL(PAWL_CONFLICT,
                "component \"%s\" of entity %" PRIu64 " %s; run the transaction again",
                row->table->archetype->columns[column].component->name, row->entity.id, how);
}

/* The columns in which another commit's change is a conflict. */
static uint64_t contested_columns(const staged_row *row) {
    return row->destroyed || row->guarded ? low_bits(row->table->archetype->column_count)
                                          : staged_changed_columns(row);
}

static pawl_status validate_slot(const staged_row *row, uint64_t snapshot) {
    uint64_t columns = contested_columns(row);
    for (const row_version *newer = version_newest(&row->block->identity, row->row);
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
        const row_version *newest = version_newest(&row->block->pages[column], row->row);
        if (newest != NULL && newest->tsn > snapshot) {
            return conflict(row, column, "was written by another commit");
        }
    }
    return PAWL_OK;
}

static bool has_newer_page(const db_page *page, uint64_t snapshot) {
    const page_image *newest = atomic_load_explicit(&page->newest, memory_order_relaxed);
    return UNLIKELY(newest != NULL) && newest->tsn > snapshot;
}

/* A page version holds every row, so only its bytes tell whether it changed this one. The snapshot
 * sees the row at `seen_row` of `seen_in`, from where a fence may have moved it. */
static pawl_status validate_pages(pawl_txn *txn, const staged_row *row, db_block *seen_in,
                                  uint32_t seen_row) {
    for (uint64_t columns = contested_columns(row); columns != 0;) {
        const uint32_t column = take_bit(&columns);
        db_page *seen = &seen_in->pages[column];
        db_page *latest = &row->block->pages[column];
        if (!has_newer_page(seen, txn->snapshot) && !has_newer_page(latest, txn->snapshot)) {
            continue;
        }
        /* One of the two has a page version, which keeps it resident. */
        PAWL_TRY(txn_hold(txn, has_newer_page(seen, txn->snapshot) ? latest : seen));
        if (!bytes_equal(value_at(seen, seen_row, txn->snapshot),
                         value_at(latest, row->row, NO_SNAPSHOT), seen->size)) {
            return conflict(row, column, "was written by another commit");
        }
    }
    return PAWL_OK;
}

/* A move changes nothing, so it is no conflict. The commit goes on in the row's new slot. */
static pawl_status validate_row(pawl_txn *txn, staged_row *row) {
    db_block *seen_in = row->block;
    const uint32_t seen_row = row->row;
    uint32_t moved_row = seen_row;
    PAWL_TRY(validate_slot(row, txn->snapshot));
    row_follow_move(&row->block, &moved_row);
    if (UNLIKELY(row->block != seen_in || moved_row != seen_row)) {
        row->row = (uint16_t)moved_row;
        PAWL_TRY(validate_slot(row, txn->snapshot));
    }
    return validate_pages(txn, row, seen_in, seen_row);
}

pawl_status commit_validate(pawl_txn *txn) {
    ASSERT_LOCKED(&txn->world->lock);
    const bool is_latest =
        txn->snapshot == atomic_load_explicit(&txn->world->mvcc.tsn, memory_order_relaxed);
    for (size_t i = 0; !is_latest && i < txn->writes.count; i++) {
        if (!txn->writes.rows[i]->spawned) {
            PAWL_TRY(validate_row(txn, txn->writes.rows[i]));
        }
    }
    if (!is_latest && UNLIKELY(txn->world->schema.attachable_count > 0)) {
        PAWL_TRY(commit_validate_attached(txn));
    }
    return is_latest && !txn->reads.is_in_use ? PAWL_OK : reads_validate(txn);
}

OUT_OF_LINE pawl_status commit_check_queued_spawns(const db_sealer *sealer, const pawl_txn *txn) {
    const read_set *reads = &txn->reads;
    if (sealer->phase != IN_TICK || txn->role != TXN_APPLICATION || !txn->is_serializable ||
        !txn->has_changes ||
        (reads->scanned.count + reads->ranges.size == 0 && !reads->is_incomplete)) {
        return PAWL_OK;
    }
    for (size_t offset = 0; offset < sealer->commands.size;) {
        const command next = command_at(&txn->world->schema, &sealer->commands, offset);
        if (command_has_row(&next.header) && reads_would_find(txn, &next)) {
            return FAIL(PAWL_CONFLICT,
                        "a query has missed a \"%s\" that is queued for the end of this "
                        "tick; run the transaction again",
                        next.archetype->name);
        }
        offset += next.bytes;
    }
    return PAWL_OK;
}

void commit_access(const pawl_txn *txn, access_set *wanted) {
    const db_schema *schema = &txn->world->schema;
    uint32_t last_destroyed = PAWL_MAX_ARCHETYPES;
    access_clear(wanted, schema);
    for (size_t i = 0; i < txn->writes.count; i++) {
        const staged_row *row = txn->writes.rows[i];
        const schema_archetype *archetype = row->table->archetype;
        if (row->is_side) {
            access_add(wanted, archetype->attached->number, true);
            access_add(wanted,
                       archetype_resource(schema, &schema->archetypes[id_archetype(row->entity)]),
                       false);
            continue;
        }
        if (row->spawned) {
            access_add_spawn(wanted, schema, archetype);
            continue;
        }
        if (row->destroyed && archetype->number != last_destroyed) {
            access_add_destroy(wanted, schema, archetype);
            last_destroyed = archetype->number;
        }
        access_add(wanted, archetype_resource(schema, archetype), false);
        for (uint64_t columns = staged_changed_columns(row); columns != 0;) {
            access_add(wanted, archetype->columns[take_bit(&columns)].component->number, true);
        }
        /* The row's new location follows from its link and its position, so no system may be
         * writing the position in place. */
        const space_layout *layout = &archetype->space;
        if (layout->realm_column != NO_COLUMN && (row->written & bit(layout->realm_column)) != 0) {
            access_add(wanted, archetype->columns[layout->position_column].component->number, true);
        }
    }
}
