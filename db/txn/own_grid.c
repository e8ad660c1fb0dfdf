#include "db/txn/own_grid.h"

#include "db/txn/loans.h"
#include "db/txn/realm_rules.h"

/* In the place of a realm, these head the lists of invariant 3. The table's number follows. */
#define WAITING_ROWS UINT64_MAX
#define LIVE_ROWS (UINT64_MAX - 1)

own_realm own_grid_realm(const pawl_txn *txn, pawl_entity realm) {
    const realm_registry *realms = txn->world->realms;
    row_ref ref;
    const realm_entry *found =
        realm.id == 0 || row_locate_committed(&txn->world->storage, realm, txn->snapshot, &ref)
            ? realm_find(realms, realm)
            : NULL;
    /* No realm has an id of 2^63 or more, so a link to one may share a key with anything. */
    return found != NULL ? (own_realm){realm.id, &found->shape}
                         : (own_realm){min_u64(realm.id | bit(63), LIVE_ROWS - 1),
                                       &realm_at(realms, NULL_REALM)->shape};
}

pawl_status own_grid_entry(pawl_txn *txn, const row_ref *ref, uint64_t *entry) {
    pawl_entity link;
    double point[AXES];
    PAWL_TRY(row_realm_link(txn, ref, &link));
    PAWL_TRY(row_position(txn, ref, point));
    own_realm realm = own_grid_realm(txn, link);
    /* A migration can leave a link that names no realm, which counts as null. */
    if (realm.key != link.id &&
        row_staged_value(ref, ref->table->archetype->space.realm_column) == NULL &&
        realm_find(txn->world->realms, link) == NULL) {
        realm = own_grid_realm(txn, (pawl_entity){0});
    }
    entry[0] = realm.key;
    entry[1] = grid_cell_at(realm.shape, point);
    entry[2] = ref->entity.id;
    return PAWL_OK;
}

static bool depends_on_live_value(const pawl_txn *txn, const row_ref *ref) {
    for (uint64_t columns = ref->block != NULL ? locating_columns(ref->table) : 0; columns != 0;) {
        const db_page *page = &ref->block->pages[take_bit(&columns)];
        if (page->is_single && row_staged_value(ref, page->column) == NULL &&
            txn_draft(txn, page, ref->row) == NULL) {
            return true;
        }
    }
    return false;
}

static bool locate_own(pawl_txn *txn, pawl_entity entity, row_ref *ref) {
    return txn->world->storage.tables[id_archetype(entity)].grid != NULL &&
           row_locate(txn, entity, ref) && own_grid_has_row(txn, ref);
}

static pawl_status place(pawl_txn *txn, const row_ref *ref) {
    uint64_t entry[GRID_ENTRY_WORDS];
    PAWL_TRY(own_grid_entry(txn, ref, entry));
    return btree_add(txn->own_grid.tree.present, entry, 1);
}

static pawl_status add(pawl_txn *txn, pawl_entity entity) {
    own_grid *grid = &txn->own_grid;
    row_ref ref;
    if (!locate_own(txn, entity, &ref)) {
        return PAWL_OK;
    }
    if (grid->tree.present == NULL) {
        PAWL_TRY(split_tree_open(&grid->tree, txn->world->os, GRID_KEY_WORDS));
    }
    uint64_t *stamp = hash_map_put(&grid->tables, txn->world->os, id_archetype(entity) + 1);
    if (stamp == NULL) {
        return FAIL_MEMORY();
    }
    *stamp = max_u64(*stamp, 1);
    return depends_on_live_value(txn, &ref)
               ? btree_add(grid->tree.present,
                           (uint64_t[]){WAITING_ROWS, id_archetype(entity), entity.id}, 1)
               : place(txn, &ref);
}

OUT_OF_LINE void own_grid_follow(pawl_txn *txn, pawl_entity entity) {
    if (txn->own_grid.is_mapped && add(txn, entity) != PAWL_OK) {
        own_grid_forget(txn);
    }
}

static pawl_status add_stray(pawl_txn *txn, const page_draft *draft, uint32_t row,
                             const void *user) {
    (void)user;
    return add(txn, block_ids(draft->page->block)[row]);
}

OUT_OF_LINE static pawl_status fill(pawl_txn *txn) {
    txn->own_grid.is_mapped = true;
    for (size_t i = 0; i < txn->writes.count; i++) {
        PAWL_TRY(add(txn, txn->writes.rows[i]->entity));
    }
    return drafts_visit(txn, NULL, add_stray, NULL);
}

/* Places the rows of one of a table's two lists. Those that waited go to the other. */
static pawl_status place_listed(pawl_txn *txn, uint64_t list, uint32_t table) {
    btree *tree = txn->own_grid.tree.present;
    const uint64_t high[] = {list, table, UINT64_MAX};
    uint64_t entry[GRID_ENTRY_WORDS];
    for (uint64_t low[] = {list, table, 0}; btree_scan(tree, low, high, false, entry, 1) == 1;
         low[2] = entry[2] + 1) {
        row_ref ref;
        if (locate_own(txn, (pawl_entity){entry[2]}, &ref)) {
            PAWL_TRY(place(txn, &ref));
        }
        if (list == WAITING_ROWS) {
            PAWL_TRY(btree_add(tree, (uint64_t[]){LIVE_ROWS, table, entry[2]}, 1));
            btree_drop(tree, entry, UINT32_MAX);
        }
    }
    return PAWL_OK;
}

/* Grows whenever one of the table's live positions or links is written, and is never 0. */
static uint64_t live_stamp(const db_table *table) {
    uint64_t stamp = 1;
    for (uint64_t columns = locating_columns(table); columns != 0;) {
        const uint32_t column = take_bit(&columns);
        stamp += is_single(table->archetype->columns[column].component)
                     ? atomic_load(&table->changes[column].written)
                     : 0;
    }
    return stamp;
}

static pawl_status prepare(pawl_txn *txn, const db_table *table, const split_tree **tree) {
    own_grid *grid = &txn->own_grid;
    const uint32_t number = table->archetype->number;
    loans_follow(txn);
    if (!grid->is_mapped) {
        PAWL_TRY(fill(txn));
    }
    const uint64_t stamp = hash_map_get(&grid->tables, number + 1);
    if (stamp == 0) {
        return PAWL_OK;
    }
    if (stamp != live_stamp(table)) {
        hash_map_claim(&grid->tables, number + 1)->value = live_stamp(table);
        PAWL_TRY(place_listed(txn, LIVE_ROWS, number));
    }
    *tree = &grid->tree;
    return place_listed(txn, WAITING_ROWS, number);
}

pawl_status own_grid_prepare(pawl_txn *txn, const db_table *table, const split_tree **tree) {
    *tree = NULL;
    const pawl_status status =
        txn->writes.count > 0 || txn->sees_drafts ? prepare(txn, table, tree) : PAWL_OK;
    if (UNLIKELY(status != PAWL_OK)) {
        own_grid_forget(txn);
    }
    return status;
}

OUT_OF_LINE void own_grid_forget(pawl_txn *txn) {
    split_tree_close(&txn->own_grid.tree);
    hash_map_release(&txn->own_grid.tables, txn->world->os);
    txn->own_grid.is_mapped = false;
}
