#include "db/txn/seek.h"

#include "db/txn/loans.h"
#include "db/txn/overlay.h"

enum {
    BATCH_WORDS = 256,
    OVERLAY_FROM_ROWS = 32, /* fewer are looked through one by one */
    BLIND_FROM_ENTRIES = 16 /* a shorter stretch of unseen entries is not worth keeping */
};

void seek_open(index_seek *seek, const db_index *index) {
    seek->index = index;
    seek->entry_words = index->words + 1;
    seek->descending = false;
    seek->exhausted = false;
    seek->accepts = NULL;
    seek->user = NULL;
    seek->noted = NULL;
    for (uint32_t i = 0; i < seek->entry_words; i++) {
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

static pawl_status compare_with_entry(pawl_txn *txn, const db_index *index, const row_ref *ref,
                                      const uint64_t *entry, bool *is_same) {
    const uint8_t *value = NULL;
    *is_same = false;
    PAWL_TRY(row_enabled_value(txn, ref, index->component, &value));
    if (value == NULL) {
        return PAWL_OK;
    }
    if (index->field->type != PAWL_TEXT && index->field->part_count == 0) {
        *is_same = key_of_number(index->field, value) == entry[0];
        return PAWL_OK;
    }
    uint64_t key[BTREE_MAX_KEY_WORDS];
    key_of(index->heap, index->field, value, key);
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

/* A seek's way through one tree. */
typedef struct tree_walk {
    index_seek *seek;
    row_list *found;
    uint64_t wanted;        /* rows that are still to be found */
    btree *own;             /* if it walks the overlay's tree, which it rids of unseen entries */
    index_overlay *overlay; /* if it walks the index's tree, and the transaction has one */
    bool is_widened;        /* what it notes as read must hold for every archetype */
    uint64_t unseen; /* the entries in a row that it has just passed, from `first_unseen` on */
    uint64_t first_unseen[BTREE_MAX_ENTRY_WORDS];
    uint64_t last_unseen[BTREE_MAX_ENTRY_WORDS];
} tree_walk;

OUT_OF_LINE static void pass_unseen(tree_walk *walk, const uint64_t *entry) {
    const size_t bytes = (walk->seek->entry_words) * sizeof *entry;
    if (walk->own != NULL) {
        btree_drop(walk->own, entry, UINT32_MAX);
        return;
    }
    if (walk->unseen++ == 0) {
        memcpy(walk->first_unseen, entry, bytes);
    }
    memcpy(walk->last_unseen, entry, bytes);
}

/* Keeps a long stretch of unseen entries as a blind range, unless it ought to be noted as read and
 * will not be. */
OUT_OF_LINE static pawl_status end_unseen(pawl_txn *txn, tree_walk *walk) {
    const index_seek *seek = walk->seek;
    const bool is_kept =
        walk->unseen >= BLIND_FROM_ENTRIES && (seek->noted != NULL || !txn->reads.is_kept);
    walk->unseen = 0;
    if (is_kept) {
        PAWL_TRY(overlay_update(txn, seek->index, &walk->overlay));
        overlay_add_blind(walk->overlay, seek->descending ? walk->last_unseen : walk->first_unseen,
                          seek->descending ? walk->first_unseen : walk->last_unseen);
        walk->is_widened = true;
    }
    return PAWL_OK;
}

/* Appends the rows that the transaction sees with their entry's key, and that the seek accepts.
 * It stops when it has enough, and sets `*count` to the entries that it has passed. It takes two
 * passes, so that the cache misses of a batch overlap. */
HOT_PATH OUT_OF_LINE static pawl_status verify_batch(pawl_txn *txn, tree_walk *walk,
                                                     const uint64_t *entries, size_t *count) {
    const db_index *index = walk->seek->index;
    const size_t entry_words = index->words + 1;
    const size_t offered = *count;
    row_list *found = walk->found;
    PAWL_TRY(row_list_reserve(found, offered));
    row_ref *refs = &found->refs[found->count];
    for (size_t i = 0; i < offered; i++) {
        row_ref *ref = &refs[i];
        const pawl_entity entity = {entries[i * entry_words + index->words]};
        if (offered > 1 && txn->writes.count == 0
                ? !row_locate_committed(&txn->world->storage, entity, txn->snapshot, ref)
                : !row_locate(txn, entity, ref)) {
            ref->table = NULL;
        } else if (ref->block != NULL) {
            const uint32_t column = ref->table->column_of[index->component->number];
            if (column != NO_COLUMN && !ref->block->pages[column].is_paged) {
                __builtin_prefetch(page_value(&ref->block->pages[column], ref->row));
            }
        }
    }
    size_t i = 0;
    for (; i < offered && walk->wanted > 0; i++) {
        bool is_match = false;
        if (refs[i].table != NULL) {
            PAWL_TRY(
                compare_with_entry(txn, index, &refs[i], &entries[i * entry_words], &is_match));
        }
        if (UNLIKELY(!is_match)) {
            pass_unseen(walk, &entries[i * entry_words]);
            continue;
        }
        if (UNLIKELY(walk->unseen > 0)) {
            PAWL_TRY(end_unseen(txn, walk));
        }
        PAWL_TRY(ask_condition(walk->seek, &refs[i], &is_match));
        if (is_match) {
            if (&found->refs[found->count] != &refs[i]) {
                found->refs[found->count] = refs[i];
            }
            found->count++;
            walk->wanted--;
        }
    }
    *count = i;
    return PAWL_OK;
}

/* Notes as read what the seek has passed since its near bound was `from`. */
OUT_OF_LINE static pawl_status note_passed(pawl_txn *txn, const tree_walk *walk,
                                           const uint64_t *from) {
    const index_seek *seek = walk->seek;
    const uint32_t words = seek->index->words;
    uint64_t to[BTREE_MAX_ENTRY_WORDS];
    memcpy(to, seek->descending == seek->exhausted ? seek->low : seek->high,
           (words + 1) * sizeof *to);
    if (!seek->exhausted) {
        to[words] += seek->descending ? 1 : UINT64_MAX;
    }
    read_terms terms = *seek->noted;
    terms.archetype = walk->is_widened ? NULL : terms.archetype;
    return reads_note_keys(txn, seek->index, seek->descending ? to : from,
                           seek->descending ? from : to, &terms);
}

/* Jumps over the blind range in which the last entry lies, if there is one. That was noted before.
 */
OUT_OF_LINE static pawl_status jump(pawl_txn *txn, tree_walk *walk, uint64_t *from) {
    index_seek *seek = walk->seek;
    if (!overlay_skip_blind(walk->overlay, walk->last_unseen, seek->descending)) {
        return PAWL_OK;
    }
    walk->unseen += BLIND_FROM_ENTRIES;
    walk->is_widened = true;
    if (seek->noted != NULL) {
        PAWL_TRY(note_passed(txn, walk, from));
    }
    seek_pass(seek, walk->last_unseen);
    memcpy(from, seek->descending ? seek->high : seek->low, (seek->entry_words) * sizeof *from);
    return PAWL_OK;
}

static pawl_status collect_tree(pawl_txn *txn, const split_tree *tree, tree_walk *walk) {
    index_seek *seek = walk->seek;
    const size_t entry_words = seek->entry_words;
    const bool notes = seek->noted != NULL && !seek->exhausted && walk->wanted > 0;
    uint64_t entries[BATCH_WORDS];
    uint64_t from[BTREE_MAX_ENTRY_WORDS];
    for (size_t i = 0; notes && i < entry_words; i++) {
        from[i] = seek->descending ? seek->high[i] : seek->low[i];
    }
    /* Batches grow while entries are passed in vain. */
    for (uint64_t least = 1; !seek->exhausted && walk->wanted > 0;
         least = min_u64(2 * least, BATCH_WORDS)) {
        const size_t asked = min_u64(BATCH_WORDS / entry_words, max_u64(walk->wanted, least));
        const size_t got = split_tree_scan(tree, txn->snapshot, seek->low, seek->high,
                                           seek->descending, entries, asked);
        size_t passed = got;
        PAWL_TRY(verify_batch(txn, walk, entries, &passed));
        seek->exhausted = got < asked && passed == got;
        if (passed > 0) {
            seek_pass(seek, &entries[(passed - 1) * entry_words]);
        }
        if (UNLIKELY(walk->unseen > 0) && walk->overlay != NULL && !seek->exhausted) {
            PAWL_TRY(jump(txn, walk, from));
        }
    }
    if (UNLIKELY(walk->unseen > 0)) {
        PAWL_TRY(end_unseen(txn, walk));
    }
    return notes ? note_passed(txn, walk, from) : PAWL_OK;
}

/* No initialiser, which would clear the two entries for every lookup. */
static void open_walk(tree_walk *walk, index_seek *seek, uint64_t wanted, row_list *found) {
    walk->seek = seek;
    walk->found = found;
    walk->wanted = wanted;
    walk->own = NULL;
    walk->overlay = NULL;
    walk->is_widened = false;
    walk->unseen = 0;
}

/* The transaction's own rows in the range, in any order and perhaps with repeats. */
OUT_OF_LINE static pawl_status collect_own(pawl_txn *txn, const index_seek *seek, uint64_t limit,
                                           row_list *found) {
    const db_index *index = seek->index;
    loans_follow(txn);
    if (txn->touched_count >= OVERLAY_FROM_ROWS || txn->has_indexed_drafts ||
        overlay_of(txn, index) != NULL) {
        index_overlay *overlay = NULL;
        index_seek own = *seek;
        tree_walk walk;
        PAWL_TRY(overlay_update(txn, index, &overlay));
        own.noted = NULL;
        open_walk(&walk, &own, limit, found);
        walk.own = overlay->own.present;
        return collect_tree(txn, &overlay->own, &walk);
    }
    for (size_t i = 0; i < txn->touched_count; i++) {
        row_ref ref;
        uint64_t entry[BTREE_MAX_ENTRY_WORDS];
        bool is_match = false;
        staged_row *touched = txn->touched[i];
        if (touched->table->column_of[index->component->number] != NO_COLUMN &&
            (touched->is_side ? row_locate(txn, touched->entity, &ref)
                              : row_locate_staged(txn, touched, &ref))) {
            PAWL_TRY(overlay_entry_of(txn, index, &ref, entry, &is_match));
        }
        is_match = is_match && key_compare(entry, seek->low, seek->entry_words) >= 0 &&
                   key_compare(entry, seek->high, seek->entry_words) <= 0;
        PAWL_TRY(ask_condition(seek, &ref, &is_match));
        if (is_match) {
            PAWL_TRY(row_list_add(found, &ref));
        }
    }
    return PAWL_OK;
}

pawl_status seek_collect(pawl_txn *txn, index_seek *seek, uint64_t limit, row_list *found) {
    const db_index *index = seek->index;
    const size_t first = found->count;
    PAWL_TRY(index_refresh(&txn->world->storage, index));
    if ((txn->touched_count > 0 || txn->has_indexed_drafts || txn->overlays != NULL ||
         txn->loans.size > 0) &&
        !seek->exhausted) {
        PAWL_TRY(collect_own(txn, seek, limit, found));
    }
    const bool has_staged = found->count > first;
    tree_walk walk;
    open_walk(&walk, seek, limit, found);
    walk.overlay = overlay_of(txn, index);
    PAWL_TRY(collect_tree(txn, &index->tree, &walk));
    if (has_staged) {
        PAWL_TRY(row_list_sort(txn, found, first,
                               &(order_term){index->component, index->field, false}, 1,
                               seek->descending, 0));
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
