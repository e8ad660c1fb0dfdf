#include "db/commit/reclaim.h"

#include "db/space/spatial_index.h"
#include "db/storage/images.h"

#include <inttypes.h>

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
    if (state->live) {
        return;
    }
    if (!state->moved) {
        spatial_forget_row(world->realms, block, row, !world->has_runtime);

        entity_map_remove(&world->storage.entities, block_ids(block)[row]);
    }
    /* Under a runtime, when this happens depends on which systems overlapped. */
    if (world->has_runtime) {
        block_vacate_slot(block, row);
    } else {
        block_free_slot(block, row);
    }
}

OUT_OF_LINE static void fold_drop(db_world *world, const row_version *folded) {
    if (folded->kind == VERSION_DROP_LOCATION) {
        btree_drop(folded->page->block->table->grid, folded->data, 1);
        return;
    }
    const index_drop *drop = (const index_drop *)folded->data;
    const db_index *index = &world->storage.indexes[drop->index];
    if (folded->kind == VERSION_DROP_KEY) {
        btree_drop(index->tree, drop->entry, 1);
        return;
    }
    uint64_t entry[BTREE_MAX_ENTRY_WORDS];
    index_entry(index, page_value(folded->page, folded->row),
                block_ids(folded->page->block)[folded->row], entry);
    btree_drop(index->tree, entry, 1);
}

/* Returns false if the page's image is shared, and there is no memory for a copy. */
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
    } else if (folded->kind != VERSION_STAMP) {
        fold_drop(world, folded);
    }
    return true;
}

OUT_OF_LINE static void expire(db_reclaimer *reclaimer, uint64_t snapshot) {
    db_world *world = reclaimer->world;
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
        reclaimer->undone_bytes = min_u64(reclaimer->undone_bytes, world->storage.garbage.bytes);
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
