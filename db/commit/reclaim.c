#include "db/commit/reclaim.h"

#include "db/space/spatial_index.h"
#include "db/storage/images.h"

#include "db/storage/carriers.h"
#include <inttypes.h>

enum { RETIRE_LAG_BYTES = 32 << 10 };

/* Tells the carriers' bits of the rows for which the version is the last word. Returns whether its
 * first row is one of those. */
static bool settle_carriers(db_world *world, const row_version *folded) {
    const db_block *block = folded->page->block;
    const row_state *state = version_state(folded);
    for (uint32_t row = folded->row;
         (state->live || !state->moved) && row < (uint32_t)folded->row + folded->rows; row++) {
        if (version_newest(folded->page, row) == folded) {
            carriers_settle(&world->storage, block->table, block_ids(block)[row], state->live,
                            state->enabled != 0);
        }
    }
    return version_newest(folded->page, folded->row) == folded;
}

OUT_OF_LINE static void fold_state(db_world *world, const row_version *folded) {
    db_block *block = folded->page->block;
    const uint32_t row = folded->row;
    const row_state *state = version_state(folded);
    uint64_t columns = (state->moved ? UINT64_MAX : state->changed) &
                       low_bits(block->table->archetype->column_count);
    while (columns != 0) {
        const uint32_t column = take_bit(&columns);
        page_set_enabled(&block->pages[column], row / CLUSTER_ROWS, version_rows(folded),
                         (state->enabled & bit(column)) != 0);
    }
    page_set_enabled(&block->identity, row / CLUSTER_ROWS, version_rows(folded), state->live);
    const bool is_side = block->table->is_side;
    if ((is_side && !settle_carriers(world, folded)) || state->live) {
        return;
    }
    if (UNLIKELY(block->carriers != NULL)) {
        carriers_forget_row(&world->storage, block, row);
    }
    if (!state->moved && !(is_side && world->has_runtime)) {
        spatial_forget_row(world->realms, block, row, !world->has_runtime);
        entity_map_remove(block->table->map, block_ids(block)[row]);
    }
    /* Under a runtime, when this happens depends on which systems overlapped. */
    if (world->has_runtime) {
        block_vacate_slot(block, row);
    } else {
        block_free_slot(block, row);
    }
}

/* Gives the entry that a version will drop when it is folded, and its tree; or else a null tree. */
static pawl_status find_dropped(db_world *world, const row_version *version, split_tree **tree,
                                uint64_t *entry) {
    const db_block *block = version->page->block;
    const index_drop *drop = (const index_drop *)version->data;
    *tree = NULL;
    if (version->kind == VERSION_DROP_LOCATION) {
        *tree = block->table->grid;
        memcpy(entry, version->data, GRID_ENTRY_WORDS * sizeof *entry);
    } else if (version->kind == VERSION_DROP_KEY || version->kind == VERSION_DROP_LIVE) {
        db_index *index = &world->storage.indexes[drop->index];
        PAWL_TRY(index_refresh(&world->storage, index));
        *tree = &index->tree;
        if (version->kind == VERSION_DROP_KEY) {
            memcpy(entry, drop->entry, (index->words + 1) * sizeof *entry);
        } else {
            index_entry(index, page_value(version->page, version->row),
                        block_ids(block)[version->row], entry);
        }
    } else if (version->kind == VERSION_STATE && block->table->grid != NULL &&
               !version_state(version)->live && !version_state(version)->moved) {
        *tree = block->table->grid;
        spatial_row_entry(world->realms, block, version->row, entry);
    }
    return PAWL_OK;
}

OUT_OF_LINE static bool fold_drop(db_world *world, const row_version *folded) {
    split_tree *tree = NULL;
    uint64_t entry[BTREE_MAX_ENTRY_WORDS];
    if (find_dropped(world, folded, &tree, entry) != PAWL_OK) {
        return false;
    }
    split_tree_drop(tree, entry);
    return true;
}

/* A snapshot is left behind once RETIRE_LAG_BYTES of versions have come after it. Entries are then
 * retired as soon as the other snapshots have no use for them. */
OUT_OF_LINE static void retire(db_reclaimer *reclaimer, uint64_t budget_bytes) {
    db_world *world = reclaimer->world;
    version_queue *versions = &world->mvcc.versions;
    const uint64_t oldest = snapshots_oldest_from(&world->mvcc.snapshots, reclaimer->retired_tsn);
    for (const row_version *next = NULL;
         (next = versions_next_to_pass(versions)) != NULL && next->bytes <= budget_bytes &&
         (next->tsn <= oldest ||
          versions->linked_bytes - versions->passed_bytes > RETIRE_LAG_BYTES);) {
        split_tree *tree = NULL;
        uint64_t entry[BTREE_MAX_ENTRY_WORDS];
        if (find_dropped(world, next, &tree, entry) != PAWL_OK ||
            (tree != NULL && split_tree_retire(tree, entry, next->tsn) != PAWL_OK)) {
            return;
        }
        budget_bytes -= next->bytes;
        reclaimer->retired_tsn = next->tsn;
        versions_pass(versions, next);
    }
}

/* Returns false if there is no memory to copy a shared image, or to rebuild a stale index. */
static bool fold(db_world *world, const row_version *folded) {
    if (folded->kind == VERSION_VALUE) {
        if (UNLIKELY(!page_open_base(&world->storage, folded->page))) {
            return false;
        }
        bytes_copy(page_value(folded->page, folded->row), folded->data, folded->page->size);
    } else if (folded->kind == VERSION_STATE) {
        fold_state(world, folded);
    } else if (folded->kind == VERSION_PAGE) {
        page_fold_version(folded->page);
    } else if (folded->kind == VERSION_DROP_CONTENTS) {
        heap_drop(&world->storage, (const contents_drop *)folded->data);
    } else if (folded->kind != VERSION_STAMP) {
        return fold_drop(world, folded);
    }
    return true;
}

OUT_OF_LINE static void expire(db_reclaimer *reclaimer, uint64_t snapshot) {
    db_world *world = reclaimer->world;
    world->storage.has_expired_readers = true;
    const uint32_t count = snapshots_expire(&world->mvcc.snapshots, snapshot);
    reclaimer->expired_snapshots += count;
    if (count > 0) {
        notify(reclaimer->notices, PAWL_WARNING,
               "the snapshot at TSN %" PRIu64 " held back over version_limit_bytes, and was ended",
               snapshot);
    }
}

HOT_PATH OUT_OF_LINE bool reclaim_after_commit(db_reclaimer *reclaimer, uint64_t budget_bytes) {
    db_world *world = reclaimer->world;
    ASSERT_LOCKED(&world->lock);
    const uint64_t oldest = snapshots_oldest(&world->mvcc.snapshots);
    if (world->storage.garbage.first != NULL) {
        garbage_collect(&world->storage.garbage, oldest);
        images_release_retired(&world->storage);
        heap_release_retired(&world->storage);
        reclaimer->undone_bytes = min_u64(reclaimer->undone_bytes, world->storage.garbage.bytes);
    }

    if (UNLIKELY(world->storage.has_expired_readers)) {
        world->storage.has_expired_readers = snapshots_have_expired(&world->mvcc.snapshots, false);
    }
    row_version *next = NULL;
    while ((next = versions_oldest(&world->mvcc.versions)) != NULL && next->tsn <= oldest) {
        if (next->bytes > budget_bytes) {
            return true;
        }
        budget_bytes -= next->bytes;
        if (!fold(world, next)) {
            return false;
        }
        versions_pop(&world->mvcc.versions, next);
    }
    if (next != NULL && (world->schema.index_count > 0 || world->storage.has_grid)) {
        retire(reclaimer, budget_bytes);
    }
    if (UNLIKELY(reclaimer->undone_bytes + (next != NULL ? world->mvcc.versions.bytes : 0) >
                 world->mvcc.version_limit_bytes)) {
        expire(reclaimer, oldest);
        return snapshots_oldest(&world->mvcc.snapshots) > oldest;
    }
    return false;
}

OUT_OF_LINE bool reclaim_versions(db_reclaimer *reclaimer, uint64_t budget_bytes) {
    /* A reader that this thread then misses will see the last TSN; see snapshots.h. */
    atomic_fetch_add(&reclaimer->world->mvcc.tsn, 0);
    return reclaim_after_commit(reclaimer, budget_bytes);
}
