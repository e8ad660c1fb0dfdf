#include "db/txn/seek.h"

enum { BATCH_WORDS = 256, OVERLAY_FROM_ROWS = 32 };

void seek_open(index_seek *seek, const db_index *index) {
    seek->index = index;
    seek->descending = false;
    seek->exhausted = false;
    seek->accepts = NULL;
    seek->user = NULL;
    seek->noted = NULL;
    for (uint32_t i = 0; i <= index->words; i++) {
        seek->low[i] = 0;
        seek->high[i] = UINT64_MAX;
    }
}

/* An id is never 0 or all ones, so nothing carries into the key. */
void seek_pass(index_seek *seek, const uint64_t *entry) {
    const uint32_t words = seek->index->words;
    uint64_t *bound = seek->descending ? seek->high : seek->low;
    memcpy(bound, entry, words * sizeof *entry);
    bound[words] = seek->descending ? entry[words] - 1 : entry[words] + 1;
}

/* Writes the row's entry. It has none if its archetype lacks the component, or that is disabled. */
static pawl_status entry_of(pawl_txn *txn, const db_index *index, const row_ref *ref,
                            uint64_t *entry, bool *has_one) {
    const uint32_t column = row_column(ref, index->component);
    *has_one = column != NO_COLUMN && row_is_enabled(ref, column);
    if (*has_one) {
        const uint8_t *value = NULL;
        PAWL_TRY(row_value(txn, ref, column, &value));
        index_entry(index, value, ref->entity, entry);
    }
    return PAWL_OK;
}

static pawl_status compare_with_entry(pawl_txn *txn, const db_index *index, const row_ref *ref,
                                      const uint64_t *entry, bool *is_same) {
    const uint32_t column = row_column(ref, index->component);
    *is_same = false;
    if (!row_is_enabled(ref, column)) {
        return PAWL_OK;
    }
    const uint8_t *value = NULL;
    PAWL_TRY(row_value(txn, ref, column, &value));
    if (index->field->type != PAWL_TEXT) {
        *is_same = key_of_number(index->field, value) == entry[0];
        return PAWL_OK;
    }
    uint64_t key[BTREE_MAX_KEY_WORDS];
    key_of(index->field, value, key);
    *is_same = key_compare(key, entry, index->words) == 0;
    return PAWL_OK;
}

pawl_status seek_verify(pawl_txn *txn, const db_index *index, const uint64_t *entry,
                        bool *is_seen) {
    row_ref ref;
    *is_seen = row_locate(txn, (pawl_entity){entry[index->words]}, &ref);
    return *is_seen ? compare_with_entry(txn, index, &ref, entry, is_seen) : PAWL_OK;
}

/* Clears `*is_match` if the seek's own condition refuses the row. */
static pawl_status ask_condition(const index_seek *seek, const row_ref *ref, bool *is_match) {
    return *is_match && seek->accepts != NULL ? seek->accepts(seek->user, ref, is_match) : PAWL_OK;
}

/* Appends the rows that the transaction sees with their entry's key, and that the seek accepts.
 * It takes two passes, so that the cache misses of a batch overlap. */
HOT_PATH OUT_OF_LINE static pawl_status verify_batch(pawl_txn *txn, const index_seek *seek,
                                                     const uint64_t *entries, size_t count,
                                                     row_list *found) {
    const db_index *index = seek->index;
    const size_t entry_words = index->words + 1;
    PAWL_TRY(row_list_reserve(found, count));
    row_ref *refs = &found->refs[found->count];
    for (size_t i = 0; i < count; i++) {
        row_ref *ref = &refs[i];
        const pawl_entity entity = {entries[i * entry_words + index->words]};
        if (count > 1 && txn->writes.count == 0
                ? !row_locate_committed(&txn->world->storage, entity, txn->snapshot, ref)
                : !row_locate(txn, entity, ref)) {
            ref->table = NULL;
        } else if (ref->block != NULL) {
            const uint32_t column = ref->table->column_of[index->component->number];
            if (!ref->block->pages[column].is_paged) {
                __builtin_prefetch(page_value(&ref->block->pages[column], ref->row));
            }
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (refs[i].table == NULL) {
            continue;
        }
        bool is_match = false;
        PAWL_TRY(compare_with_entry(txn, index, &refs[i], &entries[i * entry_words], &is_match));
        PAWL_TRY(ask_condition(seek, &refs[i], &is_match));
        if (is_match) {
            if (&found->refs[found->count] != &refs[i]) {
                found->refs[found->count] = refs[i];
            }
            found->count++;
        }
    }
    return PAWL_OK;
}

static pawl_status collect_tree(pawl_txn *txn, const btree *tree, index_seek *seek, uint64_t limit,
                                row_list *found) {
    const size_t entry_words = seek->index->words + 1;
    const size_t first = found->count;
    uint64_t entries[BATCH_WORDS];
    while (!seek->exhausted && found->count - first < limit) {
        const size_t wanted = min_u64(BATCH_WORDS / entry_words, limit - (found->count - first));
        const size_t count =
            btree_scan(tree, seek->low, seek->high, seek->descending, entries, wanted);
        PAWL_TRY(verify_batch(txn, seek, entries, count, found));
        seek->exhausted = count < wanted;
        if (count > 0) {
            seek_pass(seek, &entries[(count - 1) * entry_words]);
        }
    }
    return PAWL_OK;
}

static pawl_status add_to_overlay(pawl_txn *txn, const db_index *index, staged_row *staged) {
    /* A destroy may yet be undone, so the row counts all the same. */
    row_ref ref;
    (void)row_locate_staged(txn, staged, &ref);
    ref.block = staged->block;
    uint64_t entry[BTREE_MAX_ENTRY_WORDS];
    bool has_entry = false;
    if (ref.block == NULL || row_resolve(&ref, txn->snapshot)) {
        PAWL_TRY(entry_of(txn, index, &ref, entry, &has_entry));
    }
    return has_entry ? btree_add(txn->overlays[index->field->index].tree, entry, 1) : PAWL_OK;
}

pawl_status seek_follow_row(pawl_txn *txn, staged_row *staged) {
    for (uint32_t i = 0; txn->overlays != NULL && i < txn->world->schema.index_count; i++) {
        if (txn->overlays[i].tree != NULL) {
            PAWL_TRY(add_to_overlay(txn, &txn->world->storage.indexes[i], staged));
        }
    }
    return PAWL_OK;
}

static pawl_status update_overlay(pawl_txn *txn, const db_index *index, const btree **tree) {
    const db_world *world = txn->world;
    if (txn->overlays == NULL) {
        txn->overlays = memory_zeroed(world->os, world->schema.index_count * sizeof *txn->overlays);
    }
    index_overlay *overlay = txn->overlays != NULL ? &txn->overlays[index->field->index] : NULL;
    if (overlay != NULL && overlay->tree == NULL) {
        overlay->tree = btree_create(world->os, index->words);
    }
    if (overlay == NULL || overlay->tree == NULL) {
        return FAIL_MEMORY();
    }
    for (; overlay->touched < txn->touched_count; overlay->touched++) {
        PAWL_TRY(add_to_overlay(txn, index, txn->touched[overlay->touched]));
    }
    *tree = overlay->tree;
    return PAWL_OK;
}

/* The transaction's own rows in the range, in any order and perhaps with repeats. */
static pawl_status collect_staged(pawl_txn *txn, const index_seek *seek, uint64_t limit,
                                  row_list *found) {
    const db_index *index = seek->index;
    /* An in-place key can change without the transaction, so no tree of its own
     * would stay right. */
    if (txn->touched_count >= OVERLAY_FROM_ROWS &&
        (!is_single(index->component) ||
         (txn->role == TXN_SYSTEM && is_stored(index->component) && !txn->was_overtaken))) {
        const btree *tree = NULL;
        index_seek own = *seek;
        PAWL_TRY(update_overlay(txn, index, &tree));
        return collect_tree(txn, tree, &own, limit, found);
    }
    for (size_t i = 0; i < txn->touched_count; i++) {
        row_ref ref;
        uint64_t entry[BTREE_MAX_ENTRY_WORDS];
        bool is_match = false;
        if (row_locate_staged(txn, txn->touched[i], &ref)) {
            PAWL_TRY(entry_of(txn, index, &ref, entry, &is_match));
        }
        is_match = is_match && key_compare(entry, seek->low, index->words + 1) >= 0 &&
                   key_compare(entry, seek->high, index->words + 1) <= 0;
        PAWL_TRY(ask_condition(seek, &ref, &is_match));
        if (is_match) {
            PAWL_TRY(row_list_add(found, &ref));
        }
    }
    return PAWL_OK;
}

/* Does what collect_tree does for the index's own tree, and notes the entries that it passed. */
OUT_OF_LINE static pawl_status collect_and_note(pawl_txn *txn, index_seek *seek, uint64_t limit,
                                                row_list *found) {
    const uint32_t words = seek->index->words;
    const size_t bytes = (words + 1) * sizeof(uint64_t);
    uint64_t low[BTREE_MAX_ENTRY_WORDS];
    uint64_t high[BTREE_MAX_ENTRY_WORDS];
    memcpy(low, seek->low, bytes);
    memcpy(high, seek->high, bytes);
    PAWL_TRY(collect_tree(txn, seek->index->tree, seek, limit, found));
    if (!seek->exhausted && seek->descending) {
        memcpy(low, seek->high, bytes);
        low[words]++;
    } else if (!seek->exhausted) {
        memcpy(high, seek->low, bytes);
        high[words]--;
    }
    return reads_note_keys(txn, seek->index, low, high, seek->noted);
}

pawl_status seek_collect(pawl_txn *txn, index_seek *seek, uint64_t limit, row_list *found) {
    const db_index *index = seek->index;
    const size_t first = found->count;
    if (txn->touched_count > 0 && !seek->exhausted) {
        PAWL_TRY(collect_staged(txn, seek, limit, found));
    }
    const bool has_staged = found->count > first;
    PAWL_TRY(seek->noted != NULL && !seek->exhausted && limit > 0
                 ? collect_and_note(txn, seek, limit, found)
                 : collect_tree(txn, index->tree, seek, limit, found));
    if (has_staged) {
        PAWL_TRY(
            row_list_sort(txn, found, first, index->component, index->field, seek->descending));
        found->count = first + min_u64(found->count - first, limit);
    }
    return PAWL_OK;
}

void seek_only(index_seek *seek, const uint64_t *key) {
    for (uint32_t i = 0; i < seek->index->words; i++) {
        seek->low[i] = seek->high[i] = key[i];
    }
}

pawl_status seek_equal(pawl_txn *txn, const db_index *index, const uint64_t *key, uint64_t limit,
                       row_list *found) {
    index_seek seek;
    seek_open(&seek, index);
    seek_only(&seek, key);
    return seek_collect(txn, &seek, limit, found);
}

pawl_status seek_holder(pawl_txn *txn, const schema_field *field, const uint64_t *key,
                        pawl_entity *holder) {
    row_list found;
    row_list_open(&found, txn->world->os);
    const pawl_status status =
        seek_equal(txn, storage_index(&txn->world->storage, field), key, 1, &found);
    *holder = found.count > 0 ? found.refs[0].entity : (pawl_entity){0};
    row_list_close(&found);
    return status;
}
