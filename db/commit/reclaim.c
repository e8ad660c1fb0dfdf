/* Folds versions into their pages once every snapshot sees them. */
#include "db/space/spatial_index.h"

#include <inttypes.h>

OUT_OF_LINE static void fold_state(pawl_db *db, const row_version *folded) {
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
        spatial_forget_row(db, block, row);

        entity_map_remove(&db->entities, block_ids(block)[row]);
    }
    /* Under a runtime, when this happens depends on which systems overlapped. */
    if (db->has_runtime) {
        block_vacate_slot(block, row);
    } else {
        block_free_slot(block, row);
    }
}

OUT_OF_LINE static void fold_drop(pawl_db *db, const row_version *folded) {
    if (folded->kind == VERSION_DROP_LOCATION) {
        btree_drop(folded->page->block->table->grid, folded->data, 1);
        return;
    }
    const index_drop *drop = (const index_drop *)folded->data;
    const db_index *index = &db->indexes[drop->index];
    if (folded->kind == VERSION_DROP_KEY) {
        btree_drop(index->tree, drop->entry, 1);
        return;
    }
    uint64_t entry[BTREE_MAX_ENTRY_WORDS];
    index_entry(index, page_value(folded->page, folded->row),
                block_ids(folded->page->block)[folded->row], entry);
    btree_drop(index->tree, entry, 1);
}

static void fold(pawl_db *db, const row_version *folded) {
    if (folded->kind == VERSION_VALUE) {
        bytes_copy(page_value(folded->page, folded->row), folded->data, folded->page->size);
    } else if (folded->kind == VERSION_STATE) {
        fold_state(db, folded);
    } else if (folded->kind != VERSION_STAMP) {
        fold_drop(db, folded);
    }
}

OUT_OF_LINE static void expire(pawl_db *db, uint64_t snapshot) {
    const uint32_t count = snapshots_expire(&db->snapshots, snapshot);
    db->expired_snapshots += count;
    if (count > 0) {
        notify(db->notices, PAWL_WARNING,
               "the snapshot at TSN %" PRIu64 " held back over version_limit_bytes, and was ended",
               snapshot);
    }
}

HOT_PATH OUT_OF_LINE bool db_reclaim_after_commit(pawl_db *db, uint64_t budget_bytes) {
    const uint64_t oldest = snapshots_oldest(&db->snapshots);
    if (db->garbage.first != NULL) {
        garbage_collect(&db->garbage, oldest);
        db->undone_bytes = min_u64(db->undone_bytes, db->garbage.bytes);
    }

    row_version *next = NULL;
    while ((next = versions_oldest(&db->versions)) != NULL && next->tsn <= oldest) {
        if (next->bytes > budget_bytes) {
            return true;
        }
        budget_bytes -= next->bytes;
        fold(db, next);
        versions_pop(&db->versions, next);
    }
    if (UNLIKELY(db->undone_bytes + (next != NULL ? db->versions.bytes : 0) >
                 db->version_limit_bytes)) {
        expire(db, oldest);
        return snapshots_oldest(&db->snapshots) > oldest;
    }
    return false;
}

OUT_OF_LINE bool db_reclaim(pawl_db *db, uint64_t budget_bytes) {
    atomic_fetch_add(&db->tsn, 0);
    return db_reclaim_after_commit(db, budget_bytes);
}
