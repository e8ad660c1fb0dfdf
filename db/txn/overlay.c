#include "db/txn/overlay.h"

#include "db/txn/modes.h"

pawl_status overlay_entry_of(pawl_txn *txn, const db_index *index, const row_ref *ref,
                             uint64_t *entry, bool *has_one) {
    const uint8_t *value = NULL;
    PAWL_TRY(row_enabled_value(txn, ref, index->component, &value));
    *has_one = value != NULL;
    if (*has_one) {
        index_entry(index, value, ref->entity, entry);
    }
    return PAWL_OK;
}

static bool has_live_key(const pawl_txn *txn, const db_index *index, const row_ref *ref) {
    const uint32_t column = row_column(ref, index->component);
    return is_single(index->component) && column != NO_COLUMN && ref->block != NULL &&
           row_staged_value(ref, column) == NULL &&
           txn_draft(txn, &ref->block->pages[column], ref->row) == NULL;
}

static pawl_status add_row(pawl_txn *txn, const db_index *index, const row_ref *ref) {
    uint64_t entry[BTREE_MAX_ENTRY_WORDS];
    bool has_entry = false;
    PAWL_TRY(overlay_entry_of(txn, index, ref, entry, &has_entry));
    return has_entry ? btree_add(txn->overlays[index->field->index].own.present, entry, 1)
                     : PAWL_OK;
}

static pawl_status add_drafted(pawl_txn *txn, const page_draft *draft, uint32_t row,
                               const void *index) {
    row_ref ref;
    return draft_has_changed(draft, row) && row_locate_in(txn, draft->page->block, row, &ref)
               ? add_row(txn, index, &ref)
               : PAWL_OK;
}

static void forget_blind(index_overlay *overlay) {
    btree_destroy(overlay->blind_ends);
    overlay->blind_ends = NULL;
    overlay->blind_starts.size = 0;
}

static pawl_status update(pawl_txn *txn, const db_index *index, index_overlay *overlay) {
    const uint64_t edition = atomic_load_explicit(&index->edition, memory_order_relaxed);
    if (overlay->own.present == NULL) {
        PAWL_TRY(split_tree_open(&overlay->own, txn->world->os, index->words));
        PAWL_TRY(drafts_visit(txn, index->component, add_drafted, index));
    } else if (overlay->edition != edition) {
        forget_blind(overlay);
        overlay->touched = overlay->has_live_keys ? 0 : overlay->touched;
    }
    overlay->edition = edition;
    for (; overlay->touched < txn->touched_count; overlay->touched++) {
        staged_row *staged = txn->touched[overlay->touched];
        row_ref ref;
        if (staged->table->column_of[index->component->number] == NO_COLUMN ||
            !row_locate_staged(txn, staged, &ref)) {
            continue;
        }
        if (!has_live_key(txn, index, &ref)) {
            PAWL_TRY(add_row(txn, index, &ref));
        } else if ((staged->enabled & bit(row_column(&ref, index->component))) != 0) {
            overlay->has_live_keys = true;
            PAWL_TRY(add_row(txn, index, &ref));
        }
    }
    return PAWL_OK;
}

pawl_status overlay_update(pawl_txn *txn, const db_index *index, index_overlay **overlay) {
    const db_world *world = txn->world;
    if (txn->overlays == NULL &&
        (txn->overlays =
             memory_zeroed(world->os, world->schema.index_count * sizeof *txn->overlays)) == NULL) {
        return FAIL_MEMORY();
    }
    *overlay = &txn->overlays[index->field->index];
    const pawl_status status = update(txn, index, *overlay);
    if (UNLIKELY(status != PAWL_OK)) {
        overlays_forget(txn);
    }
    return status;
}

/* A live key cannot be read without access. The next seek has that, and looks at all rows again. */
static pawl_status follow(pawl_txn *txn, const db_index *index, index_overlay *overlay,
                          const row_ref *ref) {
    if (!has_live_key(txn, index, ref) || !txn_needs_lock(txn, index->component)) {
        overlay->has_live_keys |= has_live_key(txn, index, ref);
        return add_row(txn, index, ref);
    }
    forget_blind(overlay);
    if (ref->staged != NULL &&
        (ref->staged->enabled & bit(row_column(ref, index->component))) != 0) {
        overlay->touched = 0;
    }
    return PAWL_OK;
}

static pawl_status follow_row(pawl_txn *txn, const row_ref *ref) {
    const schema_archetype *archetype = ref->table->archetype;
    for (uint64_t columns = archetype->indexed_columns; columns != 0;) {
        const schema_component *component = archetype->columns[take_bit(&columns)].component;
        for (uint32_t i = 0; i < component->index_count; i++) {
            const db_index *index = &txn->world->storage.indexes[component->first_index + i];
            index_overlay *overlay = overlay_of(txn, index);
            if (overlay != NULL) {
                PAWL_TRY(follow(txn, index, overlay, ref));
            }
        }
    }
    return PAWL_OK;
}

OUT_OF_LINE void overlays_follow(pawl_txn *txn, pawl_entity entity) {
    const db_schema *schema = &txn->world->schema;
    row_ref ref;
    if (txn->overlays == NULL || !row_locate(txn, entity, &ref)) {
        return;
    }
    pawl_status status = follow_row(txn, &ref);
    for (uint32_t i = 0; status == PAWL_OK && i < schema->attachable_count; i++) {
        const schema_component *component = schema->attachables[i];
        if (component->index_count > 0 &&
            side_locate(txn, side_table(&txn->world->storage, component), entity, &ref)) {
            status = follow_row(txn, &ref);
        }
    }
    if (status != PAWL_OK) {
        overlays_forget(txn);
    }
}

/* Finds the first blind range that does not end before `entry`. Returns its first entry, or null.
 */
static uint64_t *find_blind(const index_overlay *overlay, const uint64_t *entry, uint64_t *end) {
    const size_t words = overlay->own.key_words + 1;
    uint64_t highest[BTREE_MAX_ENTRY_WORDS];
    memset(highest, 0xff, words * sizeof *highest);
    if (overlay->blind_ends == NULL ||
        btree_scan(overlay->blind_ends, entry, highest, false, end, 1) == 0) {
        return NULL;
    }
    return (uint64_t *)overlay->blind_starts.data +
           (btree_references(overlay->blind_ends, end) - 1) * words;
}

bool overlay_skip_blind(const index_overlay *overlay, uint64_t *entry, bool descending) {
    const uint32_t words = overlay->own.key_words + 1;
    uint64_t end[BTREE_MAX_ENTRY_WORDS];
    const uint64_t *start = find_blind(overlay, entry, end);
    if (start == NULL || key_compare(start, entry, words) > 0) {
        return false;
    }
    memcpy(entry, descending ? start : end, words * sizeof *entry);
    return true;
}

void overlay_add_blind(index_overlay *overlay, const uint64_t *low, const uint64_t *high) {
    const uint32_t words = overlay->own.key_words + 1;
    const size_t bytes = words * sizeof *low;
    const os_table *os = overlay->own.os;
    uint64_t first[BTREE_MAX_ENTRY_WORDS];
    uint64_t last[BTREE_MAX_ENTRY_WORDS];
    uint64_t end[BTREE_MAX_ENTRY_WORDS];
    uint64_t *place = NULL;
    memcpy(first, low, bytes);
    memcpy(last, high, bytes);
    for (uint64_t *start = NULL;
         (start = find_blind(overlay, low, end)) != NULL && key_compare(start, high, words) <= 0;) {
        if (key_compare(start, first, words) < 0) {
            memcpy(first, start, bytes);
        }
        memcpy(last, key_compare(end, high, words) > 0 ? end : high, bytes);
        btree_drop(overlay->blind_ends, end, UINT32_MAX);
        place = start;
    }
    if (overlay->blind_ends == NULL) {
        overlay->blind_ends = btree_create(os, words - 1);
    }
    place = place != NULL ? place : (uint64_t *)buffer_extend(os, &overlay->blind_starts, bytes);
    if (overlay->blind_ends != NULL && place != NULL) {
        memcpy(place, first, bytes);
        (void)btree_add(
            overlay->blind_ends, last,
            (uint32_t)((size_t)((uint8_t *)place - overlay->blind_starts.data) / bytes + 1));
    }
}

OUT_OF_LINE void overlays_forget_blind(pawl_txn *txn) {
    for (uint32_t i = 0; i < txn->world->schema.index_count; i++) {
        forget_blind(&txn->overlays[i]);
    }
}

OUT_OF_LINE void overlays_forget(pawl_txn *txn) {
    for (uint32_t i = 0; txn->overlays != NULL && i < txn->world->schema.index_count; i++) {
        forget_blind(&txn->overlays[i]);
        split_tree_close(&txn->overlays[i].own);
        buffer_release(txn->world->os, &txn->overlays[i].blind_starts);
    }
    memory_release(txn->world->os, txn->overlays);
    txn->overlays = NULL;
}
