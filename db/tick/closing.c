#include "db/tick/closing.h"

#include "db/space/spatial_index.h"
#include "db/txn/destroy.h"
#include "db/txn/write.h"

/* Makes a row's link to its realm null. */
static pawl_status evict(pawl_txn *txn, row_ref *ref) {
    const space_layout *layout = &ref->table->archetype->space;
    const uint32_t size = ref->table->archetype->columns[layout->realm_column].size;
    const uint8_t *before = NULL;
    void *value = NULL;
    PAWL_TRY(write_set_allocate(&txn->writes, size, &value));
    PAWL_TRY(row_value(txn, ref, layout->realm_column, &before));
    memcpy(value, before, size);
    memset((uint8_t *)value + layout->realm_offset, 0, sizeof(pawl_entity));
    txn->changes++;
    return row_stage_value(txn, ref, layout->realm_column, value);
}

/* Destroys the realm's rows in the order of the grid, or evicts those whose position is disabled,
 * and tells whether that was all of them. */
static pawl_status empty_table(pawl_txn *txn, const db_table *table, const realm_entry *realm,
                               uint32_t *budget, bool *is_empty) {
    uint64_t entry[GRID_ENTRY_WORDS] = {realm->entity.id};
    const uint64_t high[GRID_ENTRY_WORDS] = {realm->entity.id, UINT64_MAX, UINT64_MAX};
    for (uint64_t found[GRID_ENTRY_WORDS];
         btree_scan(table->grid->present, entry, high, false, found, 1) == 1; entry[2]++) {
        row_ref ref;
        memcpy(entry, found, sizeof entry);
        if (!row_locate(txn, (pawl_entity){found[2]}, &ref) || ref.block == NULL ||
            location_of(ref.block, ref.row).realm != realm->number) {
            continue;
        }
        /* A Versioned position can have several entries. */
        if (ref.staged != NULL) {
            continue;
        }
        if (*budget == 0) {
            *is_empty = false;
            break;
        }
        --*budget;
        PAWL_TRY(row_is_enabled(&ref, table->archetype->space.position_column)
                     ? row_destroy_now(txn, &ref)
                     : evict(txn, &ref));
    }
    return PAWL_OK;
}

static pawl_status close_realm(pawl_txn *txn, const realm_entry *realm, uint32_t *budget) {
    const db_world *world = txn->world;
    row_ref ref;
    bool is_empty = true;
    if (!row_locate(txn, realm->entity, &ref)) {
        return PAWL_OK; /* an old snapshot is all that keeps it */
    }
    for (const db_table *table = world->storage.tables;
         table < world->storage.tables + world->schema.archetype_count && is_empty; table++) {
        if (table->archetype->space.realm_column != NO_COLUMN) {
            PAWL_TRY(empty_table(txn, table, realm, budget, &is_empty));
        }
    }
    if (!is_empty || *budget == 0) {
        return PAWL_OK;
    }
    --*budget;
    return row_destroy_now(txn, &ref);
}

/* Goes through the closing realms in the order of their ids, because their numbers differ after
 * a restart. */
static pawl_status close_all(pawl_txn *txn, void *user) {
    uint32_t *budget = user;
    const realm_registry *realms = txn->world->realms;
    void *room = NULL;
    size_t count = 0;
    PAWL_TRY(write_set_allocate(&txn->writes, (size_t)realms->closing_count * 2 * sizeof(uint64_t),
                                &room));
    uint64_t *order = room;
    for (uint32_t number = 0; number < realms->count; number++) {
        if (realm_at(realms, number)->closing) {
            order[2 * count] = realm_at(realms, number)->entity.id;
            order[2 * count++ + 1] = number;
        }
    }
    PAWL_TRY(sort_entries(txn->world->os, order, count, 1));

    for (size_t i = 0; i < count && *budget != 0; i++) {
        PAWL_TRY(close_realm(txn, realm_at(realms, (uint32_t)order[2 * i + 1]), budget));
    }
    return PAWL_OK;
}

pawl_status closing_proceed(db_committer *committer, uint32_t budget) {
    ASSERT_LOCKED(&committer->world->lock);
    const realm_registry *realms = committer->world->realms;
    return realms != NULL && realms->closing_count > 0
               ? commit_for_fence(committer, close_all, &budget)
               : PAWL_OK;
}
