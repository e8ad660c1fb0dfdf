#include "db/txn/in_place.h"

#include "db/space/spatial_index.h"
#include "db/storage/watch.h"
#include "db/txn/realm_rules.h"

typedef enum entry_step { ADD_NEW, DROP_NEW, DROP_OLD } entry_step;

/* One step of moving a row's entry in an index on in-place data. */
static pawl_status move_entry(db_index *index, const row_ref *ref, const void *old_value,
                              const void *new_value, entry_step step) {
    uint64_t old_entry[BTREE_MAX_ENTRY_WORDS];
    uint64_t new_entry[BTREE_MAX_ENTRY_WORDS];
    index_entry(index, old_value, ref->entity, old_entry);
    index_entry(index, new_value, ref->entity, new_entry);
    if (key_compare(old_entry, new_entry, index->words) == 0) {
        return PAWL_OK;
    }
    index_count_edition(index);
    btree *tree = index->tree.present;
    if (step == ADD_NEW) {
        PAWL_TRY(split_tree_recall(&index->tree, old_entry));
        return btree_add(tree, new_entry, btree_references(tree, old_entry));
    }
    const uint64_t *dropped = step == DROP_NEW ? new_entry : old_entry;
    btree_drop(tree, dropped, btree_references(tree, dropped));
    return PAWL_OK;
}

/* Adds all the new entries before it drops an old one, since only adding can fail. */
static pawl_status move_entries(const db_world *world, const schema_component *component,
                                const row_ref *ref, const void *old_value, const void *new_value) {
    db_index *indexes = &world->storage.indexes[component->first_index];
    pawl_status status = PAWL_OK;
    uint32_t added = 0;
    while (added < component->index_count &&
           (status = move_entry(&indexes[added], ref, old_value, new_value, ADD_NEW)) == PAWL_OK) {
        added++;
    }
    for (uint32_t i = 0; i < added; i++) {
        (void)move_entry(&indexes[i], ref, old_value, new_value,
                         status == PAWL_OK ? DROP_OLD : DROP_NEW);
    }
    return status;
}

/* Gives the system the value that its side-transaction is about to overwrite in place. A system
 * does not note its reads, so its commit needs this to find the conflict. */
static void warn_parent(const pawl_txn *txn, const row_ref *ref, db_page *page,
                        const void *old_value) {
    read_set_add_value(
        &txn->parent->reads, &txn->world->storage,
        (value_read){.entity = ref->entity, .page = page, .row = ref->row, .is_undercut = true},
        old_value);
}

static pawl_status overwrite(pawl_txn *txn, row_ref ref, uint32_t column, const void *value) {
    db_world *world = txn->world;
    const schema_component *component = ref.table->archetype->columns[column].component;
    row_follow_move(&ref.block, &ref.row);
    db_page *page = &ref.block->pages[column];
    if (page->is_position) {
        PAWL_TRY(txn_check_may_relocate(txn, ref.table->archetype));
    }
    PAWL_TRY(txn_check_intact(txn));
    /* A sibling unit must not rebuild an index while this writes what that is built from. */
    for (uint32_t i = 0; i < component->index_count; i++) {
        PAWL_TRY(
            index_refresh(&world->storage, &world->storage.indexes[component->first_index + i]));
    }
    PAWL_TRY(txn_hold(txn, page));
    uint8_t *live = NULL;
    PAWL_TRY(page_open_latest(&world->storage, page, txn_image_keeper(txn), &live));
    live += (size_t)ref.row * page->size;
    if (txn_undercuts_parent(txn, component)) {
        warn_parent(txn, &ref, page, live);
    }

    if (page->is_position) {
        PAWL_TRY(spatial_follow_write(world->realms, ref.block, ref.row, value));
    }
    const pawl_status status = move_entries(world, component, &ref, live, value);
    if (UNLIKELY(status != PAWL_OK)) {
        if (page->is_position) {
            (void)spatial_follow_write(world->realms, ref.block, ref.row, live);
        }
        return status;
    }
    if (!bytes_equal(live, value, component->size)) {
        memmove(live, value, component->size);
        page_tell_watchers(&world->storage, page, ref.row / CLUSTER_ROWS, bit(ref.row), NULL);
        if (is_stored(component)) {
            page_set_dirty(page, &world->storage.dirty_pages, ref.row);
            page_note_written(page, 0);
            atomic_fetch_add(&world->storage.in_place_writes, 1);
        }
    }
    return PAWL_OK;
}

OUT_OF_LINE pawl_status row_write_in_place(pawl_txn *txn, const row_ref *ref, uint32_t column,
                                           const schema_component *component, const void *value) {
    db_world *world = txn->world;
    if (is_stored(component)) {
        PAWL_TRY(wal_health(world->log));
    }
    const bool locks =
        txn_needs_lock(txn, component) || component->index_count > 0 || is_stored(component);
    if (locks) {
        PAWL_TRY(txn_lock_component(txn, component, true));
    }
    const pawl_status status = overwrite(txn, *ref, column, value);
    if (locks) {
        mutex_unlock(&world->lock);
    }
    return status;
}
