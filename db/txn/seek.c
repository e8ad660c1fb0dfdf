#include "db/txn/seek.h"

enum { BATCH_WORDS = 256, OVERLAY_FROM_ROWS = 32 };

pawl_status row_list_reserve(row_list *list, size_t more) {
    if (list->count + more <= list->capacity) {
        return PAWL_OK;
    }
    const size_t capacity = max_u64(list->count + more, 2 * list->capacity);
    row_ref *refs = memory_allocate(list->os, capacity * sizeof *refs);
    if (refs == NULL) {
        return FAIL_MEMORY();
    }
    memcpy(refs, list->refs, list->count * sizeof *refs);
    if (list->refs != list->few) {
        memory_release(list->os, list->refs);
    }
    list->refs = refs;
    list->capacity = capacity;
    return PAWL_OK;
}

pawl_status row_list_sort_by(pawl_txn *txn, row_list *list, size_t first, row_order order) {
    const size_t count = list->count - first;
    const size_t stride = order.key_words + 1;
    if (count < 2) {
        return PAWL_OK;
    }
    uint64_t *entries = memory_allocate(list->os, count * stride * sizeof *entries);
    if (entries == NULL) {
        return FAIL_MEMORY();
    }
    for (size_t i = 0; i < count; i++) {
        const row_ref *ref = &list->refs[first + i];
        order.key_of(order.user, txn, ref, &entries[i * stride]);
        entries[i * stride + stride - 1] = ref->entity.id;
    }
    const pawl_status status = sort_entries(list->os, entries, count, order.key_words);
    list->count = first;
    for (size_t i = 0; status == PAWL_OK && i < count; i++) {
        const pawl_entity entity = {entries[(order.descending ? count - i : i + 1) * stride - 1]};
        if (list->count == first || list->refs[list->count - 1].entity.id != entity.id) {
            list->count += row_locate(txn, entity, &list->refs[list->count]);
        }
    }
    memory_release(list->os, entries);
    return status;
}

typedef struct sorted_field {
    const schema_component *component;
    const schema_field *field;
} sorted_field;

static void field_key(const void *user, const pawl_txn *txn, const row_ref *ref, uint64_t *key) {
    const sorted_field *sorted = user;
    key_of(sorted->field, row_value(txn, ref, ref->table->column_of[sorted->component->number]),
           key);
}

pawl_status row_list_sort(pawl_txn *txn, row_list *list, size_t first,
                          const schema_component *component, const schema_field *field,
                          bool descending) {
    return row_list_sort_by(
        txn, list, first,
        (row_order){field_key, &(sorted_field){component, field}, key_words(field), descending});
}

void seek_open(index_seek *seek, const db_index *index) {
    seek->index = index;
    seek->descending = false;
    seek->exhausted = false;
    seek->accepts = NULL;
    seek->user = NULL;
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

/* The row's entry, if it has one. */
static bool entry_of(const pawl_txn *txn, const db_index *index, const row_ref *ref,
                     uint64_t *entry) {
    const uint32_t column = ref->table->column_of[index->component->number];
    if (column == NO_COLUMN || !row_is_enabled(ref, column)) {
        return false;
    }
    index_entry(index, row_value(txn, ref, column), ref->entity, entry);
    return true;
}

static bool has_entry(const pawl_txn *txn, const db_index *index, const row_ref *ref,
                      const uint64_t *entry) {
    const uint32_t column = ref->table->column_of[index->component->number];
    if (!row_is_enabled(ref, column)) {
        return false;
    }
    if (index->field->type != PAWL_TEXT) {
        return key_of_number(index->field, row_value(txn, ref, column)) == entry[0];
    }
    uint64_t key[BTREE_MAX_KEY_WORDS];
    key_of(index->field, row_value(txn, ref, column), key);
    return key_compare(key, entry, index->words) == 0;
}

bool seek_verify(pawl_txn *txn, const db_index *index, const uint64_t *entry, row_ref *ref) {
    return row_locate(txn, (pawl_entity){entry[index->words]}, ref) &&
           has_entry(txn, index, ref, entry);
}

static bool accepted(const index_seek *seek, const row_ref *ref) {
    return seek->accepts == NULL || seek->accepts(seek->user, ref);
}

/* In two passes, so that the cache misses of a batch overlap. */
HOT_PATH OUT_OF_LINE static pawl_status verify_batch(pawl_txn *txn, const index_seek *seek,
                                                     const uint64_t *entries, size_t count,
                                                     row_list *found) {
    const db_index *index = seek->index;
    const size_t stride = index->words + 1;
    PAWL_TRY(row_list_reserve(found, count));
    row_ref *refs = &found->refs[found->count];
    for (size_t i = 0; i < count; i++) {
        row_ref *ref = &refs[i];
        const pawl_entity entity = {entries[i * stride + index->words]};
        if (count > 1 && txn->writes.count == 0
                ? !row_locate_committed(txn->db, entity, txn->snapshot, ref)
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
        if (refs[i].table != NULL && has_entry(txn, index, &refs[i], &entries[i * stride]) &&
            accepted(seek, &refs[i])) {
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
    const size_t stride = seek->index->words + 1;
    const size_t first = found->count;
    uint64_t entries[BATCH_WORDS];
    while (!seek->exhausted && found->count - first < limit) {
        const size_t wanted = min_u64(BATCH_WORDS / stride, limit - (found->count - first));
        const size_t count =
            btree_scan(tree, seek->low, seek->high, seek->descending, entries, wanted);
        PAWL_TRY(verify_batch(txn, seek, entries, count, found));
        seek->exhausted = count < wanted;
        if (count > 0) {
            seek_pass(seek, &entries[(count - 1) * stride]);
        }
    }
    return PAWL_OK;
}

static pawl_status update_overlay(pawl_txn *txn, const db_index *index, const btree **tree) {
    const pawl_db *db = txn->db;
    if (txn->overlays == NULL) {
        txn->overlays = memory_zeroed(db->os, db->schema.index_count * sizeof *txn->overlays);
    }
    index_overlay *overlay = txn->overlays != NULL ? &txn->overlays[index->field->index] : NULL;
    if (overlay != NULL && overlay->tree == NULL) {
        overlay->tree = btree_create(db->os, index->words);
    }
    if (overlay == NULL || overlay->tree == NULL) {
        return FAIL_MEMORY();
    }
    for (; overlay->touched < txn->touched_count; overlay->touched++) {
        staged_row *staged = txn->touched[overlay->touched];
        /* A destroy may yet be undone by its own failure, so the row counts all the same. */
        row_ref ref;
        (void)row_locate_staged(txn, staged, &ref);
        ref.block = staged->block;
        uint64_t entry[BTREE_MAX_ENTRY_WORDS];
        if ((ref.block == NULL || row_resolve(&ref, txn->snapshot)) &&
            entry_of(txn, index, &ref, entry)) {
            PAWL_TRY(btree_add(overlay->tree, entry, 1));
        }
    }
    *tree = overlay->tree;
    return PAWL_OK;
}

/* The transaction's own rows in the range, in any order and perhaps with repeats. */
static pawl_status collect_staged(pawl_txn *txn, const index_seek *seek, uint64_t limit,
                                  row_list *found) {
    const db_index *index = seek->index;
    /* An in-place key can change without the transaction, so no tree of its own would stay right.
     */
    if (txn->touched_count >= OVERLAY_FROM_ROWS && !is_single(index->component)) {
        const btree *tree = NULL;
        index_seek own = *seek;
        PAWL_TRY(update_overlay(txn, index, &tree));
        return collect_tree(txn, tree, &own, limit, found);
    }
    for (size_t i = 0; i < txn->touched_count; i++) {
        row_ref ref;
        uint64_t entry[BTREE_MAX_ENTRY_WORDS];
        if (row_locate_staged(txn, txn->touched[i], &ref) && entry_of(txn, index, &ref, entry) &&
            key_compare(entry, seek->low, index->words + 1) >= 0 &&
            key_compare(entry, seek->high, index->words + 1) <= 0 && accepted(seek, &ref)) {
            PAWL_TRY(row_list_add(found, &ref));
        }
    }
    return PAWL_OK;
}

pawl_status seek_collect(pawl_txn *txn, index_seek *seek, uint64_t limit, row_list *found) {
    const db_index *index = seek->index;
    const size_t first = found->count;
    if (txn->touched_count > 0 && !seek->exhausted) {
        PAWL_TRY(collect_staged(txn, seek, limit, found));
    }
    const bool has_staged = found->count > first;
    PAWL_TRY(collect_tree(txn, index->tree, seek, limit, found));
    if (has_staged) {
        PAWL_TRY(
            row_list_sort(txn, found, first, index->component, index->field, seek->descending));
        found->count = first + min_u64(found->count - first, limit);
    }
    return PAWL_OK;
}

pawl_status seek_equal(pawl_txn *txn, const db_index *index, const uint64_t *key, uint64_t limit,
                       row_list *found) {
    index_seek seek;
    seek_open(&seek, index);
    for (uint32_t i = 0; i < index->words; i++) {
        seek.low[i] = seek.high[i] = key[i];
    }
    return seek_collect(txn, &seek, limit, found);
}
