/* A commit's work on the indexes. New entries go in before the commit is certain: readers check
 * each entry against its row, so one too many does no harm. */
#include "db/commit/steps.h"

/* Moving an entry costs about as much as sorting REBUILD_SHARE of them. */
enum { REBUILD_SHARE = 10, MIN_REBUILD_ROWS = 32 };

static size_t change_bytes(const db_index *index) {
    return sizeof(index_change) + (index->words + 1) * sizeof(uint64_t);
}

static pawl_status note_change(db_committer *committer, const db_index *index,
                               const uint64_t *entry, uint32_t references, bool adding) {
    index_change *change = (index_change *)buffer_extend(
        committer->world->os, &committer->index_changes, change_bytes(index));
    if (change == NULL) {
        return PAWL_NO_MEMORY;
    }
    *change = (index_change){index->field->index, references, adding};
    memcpy(change->entry, entry, (index->words + 1) * sizeof *entry);
    const pawl_status status = adding ? btree_add(index->tree.present, entry, references) : PAWL_OK;
    if (status != PAWL_OK) {
        committer->index_changes.size -= change_bytes(index);
    }
    return status;
}

const index_change *commit_next_index_change(const db_committer *committer, size_t *offset) {
    if (*offset == committer->index_changes.size) {
        return NULL;
    }
    const index_change *change = (const index_change *)(committer->index_changes.data + *offset);
    *offset += change_bytes(&committer->world->storage.indexes[change->index]);
    return change;
}

static pawl_status drop_later(db_world *world, const db_index *index, const row_ref *ref,
                              uint32_t column, const uint64_t *entry, uint64_t tsn) {
    const bool live = is_single(index->component);
    const size_t entry_bytes = live ? 0 : (index->words + 1) * sizeof *entry;
    row_version *added =
        versions_add(&world->mvcc.versions, live ? VERSION_DROP_LIVE : VERSION_DROP_KEY, tsn,
                     &ref->block->pages[column], ref->row, sizeof(index_drop) + entry_bytes);
    if (added == NULL) {
        return FAIL_MEMORY();
    }
    index_drop *drop = (index_drop *)added->data;
    drop->index = index->field->index;
    memcpy(drop->entry, entry, entry_bytes);
    return PAWL_OK;
}

/* Every snapshot sees a new live value, so its entry moves with all its references. */
static pawl_status move_live_entry(db_committer *committer, db_index *index,
                                   const uint64_t *old_entry, const uint64_t *new_entry) {
    index_count_edition(index);
    if (index_is_stale(index)) {
        return PAWL_OK;
    }
    PAWL_TRY(split_tree_recall(&index->tree, old_entry));
    const uint32_t references = btree_references(index->tree.present, old_entry);
    PAWL_TRY(note_change(committer, index, new_entry, references, true));
    return note_change(committer, index, old_entry, references, false);
}

static pawl_status update_index(db_committer *committer, pawl_txn *txn, db_index *index,
                                const row_ref *ref, uint32_t column, uint64_t tsn) {
    db_world *world = txn->world;
    const bool destroyed = ref->staged->destroyed;
    const bool was = row_was_enabled(ref, column);
    const bool is = !destroyed && row_is_enabled(ref, column);
    uint64_t new_entry[BTREE_MAX_ENTRY_WORDS];
    const uint8_t *value = NULL;
    PAWL_TRY(row_value(txn, ref, column, &value));
    index_entry(index, value, ref->entity, new_entry);
    /* The contents of a dead row are gone, and it has no entry that a newer snapshot needs. */
    if (ref->block == NULL || (ref->staged->revives && !is_single(index->component))) {
        return is ? note_change(committer, index, new_entry, 1, true) : PAWL_OK;
    }
    uint64_t old_entry[BTREE_MAX_ENTRY_WORDS];
    PAWL_TRY(unstaged_value(txn, ref->block, column, ref->row, &value));
    index_entry(index, value, ref->entity, old_entry);
    bool rekeyed = !destroyed && key_compare(old_entry, new_entry, index->words) != 0;
    if (rekeyed && is_single(index->component)) {
        PAWL_TRY(move_live_entry(committer, index, old_entry, new_entry));
        rekeyed = false;
    }
    if (is && (!was || rekeyed)) {
        PAWL_TRY(note_change(committer, index, new_entry, 1, true));
    }
    return was && (!is || rekeyed) ? drop_later(world, index, ref, column, old_entry, tsn)
                                   : PAWL_OK;
}

OUT_OF_LINE pawl_status commit_index_row(db_committer *committer, pawl_txn *txn, const row_ref *ref,
                                         uint64_t tsn) {
    ASSERT_LOCKED(&txn->world->lock);
    const schema_archetype *archetype = ref->table->archetype;
    uint64_t columns = archetype->indexed_columns;
    columns &= ref->staged->destroyed ? UINT64_MAX : staged_changed_columns(ref->staged);
    while (columns != 0) {
        const uint32_t column = take_bit(&columns);
        const schema_component *component = archetype->columns[column].component;
        for (uint32_t i = 0; i < component->index_count; i++) {
            /* A sibling unit must not rebuild an index while a side-transaction changes it. */
            if (UNLIKELY(txn->parent != NULL)) {
                PAWL_TRY(index_refresh(&txn->world->storage,
                                       &txn->world->storage.indexes[component->first_index + i]));
            }
            PAWL_TRY(update_index(committer, txn,
                                  &txn->world->storage.indexes[component->first_index + i], ref,
                                  column, tsn));
        }
    }
    return PAWL_OK;
}

/* The first row from `row` on whose key a draft has changed, or BLOCK_ROWS. */
static uint32_t next_rekeyed(const page_draft *draft, const schema_field *field, uint32_t row) {
    for (; (row = row_bits_find(draft->touched, row, true)) < draft->rows; row++) {
        const size_t at = (size_t)row * draft->page->size + field->offset;
        if (!bytes_equal(draft->after->bytes + at, draft->before->bytes + at, field->size)) {
            return row;
        }
    }
    return BLOCK_ROWS;
}

/* Whether sorting all entries afresh costs less than moving those that the drafts have changed. */
static bool is_worth_rebuilding(const pawl_txn *txn, const db_index *index) {
    uint64_t left = max_u64(btree_count(index->tree.present) / REBUILD_SHARE, MIN_REBUILD_ROWS);
    for (const page_draft *draft = txn->drafts; draft != NULL && left > 0; draft = draft->next) {
        for (uint32_t row = 0; page_component(draft->page) == index->component && left > 0 &&
                               (row = next_rekeyed(draft, index->field, row)) < BLOCK_ROWS;
             row++) {
            left--;
        }
    }
    return left == 0;
}

static pawl_status index_draft(db_committer *committer, const pawl_txn *txn, db_index *index,
                               const page_draft *draft, uint64_t tsn) {
    const db_page *page = draft->page;
    for (uint32_t row = 0; (row = next_rekeyed(draft, index->field, row)) < BLOCK_ROWS; row++) {
        row_ref ref = {block_ids(page->block)[row], page->block->table, page->block, .row = row};
        uint64_t old_entry[BTREE_MAX_ENTRY_WORDS];
        uint64_t new_entry[BTREE_MAX_ENTRY_WORDS];
        index_entry(index, draft->before->bytes + (size_t)row * page->size, ref.entity, old_entry);
        index_entry(index, draft->after->bytes + (size_t)row * page->size, ref.entity, new_entry);
        if (key_compare(old_entry, new_entry, index->words) == 0) {
            continue;
        }
        if (page->is_single) {
            PAWL_TRY(move_live_entry(committer, index, old_entry, new_entry));
        } else if (row_resolve(&ref, txn->snapshot) && row_was_enabled(&ref, page->column)) {
            PAWL_TRY(note_change(committer, index, new_entry, 1, true));
            PAWL_TRY(drop_later(txn->world, index, &ref, page->column, old_entry, tsn));
        }
    }
    return PAWL_OK;
}

static pawl_status index_drafts(db_committer *committer, const pawl_txn *txn, db_index *index,
                                uint64_t tsn) {
    /* A rebuild reads all live values, so they must be in memory. */
    if (is_single(index->component) && txn->world->storage.pager.budget_bytes == 0 &&
        (index_is_stale(index) || is_worth_rebuilding(txn, index))) {
        index_count_edition(index);
        atomic_store_explicit(&index->is_stale, true, memory_order_relaxed);
        return PAWL_OK;
    }
    for (const page_draft *draft = txn->drafts; draft != NULL; draft = draft->next) {
        if (page_component(draft->page) == index->component) {
            PAWL_TRY(index_draft(committer, txn, index, draft, tsn));
        }
    }
    return PAWL_OK;
}

OUT_OF_LINE pawl_status commit_index_drafts(db_committer *committer, pawl_txn *txn, uint64_t tsn) {
    uint64_t done[PAWL_MAX_COMPONENTS / 64] = {0};
    for (const page_draft *draft = txn->drafts; draft != NULL; draft = draft->next) {
        const schema_component *component =
            draft->page->is_indexed ? page_component(draft->page) : NULL;
        if (component == NULL || bits_have(done, component->number)) {
            continue;
        }
        bits_add(done, component->number);
        for (uint32_t i = 0; i < component->index_count; i++) {
            PAWL_TRY(index_drafts(committer, txn,
                                  &txn->world->storage.indexes[component->first_index + i], tsn));
        }
    }
    return PAWL_OK;
}

OUT_OF_LINE void commit_finish_indexes(db_committer *committer, bool committed) {
    ASSERT_LOCKED(&committer->world->lock);
    size_t offset = 0;
    for (const index_change *change = NULL;
         (change = commit_next_index_change(committer, &offset)) != NULL;) {
        if ((change->was_added != 0) != committed) {
            btree_drop(committer->world->storage.indexes[change->index].tree.present, change->entry,
                       change->references);
        }
    }
    buffer_clear(committer->world->os, &committer->index_changes);
}
