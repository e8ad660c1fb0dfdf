/* A commit's work on a system's drafts. */
#include "db/commit/steps.h"

#include <inttypes.h>

static pawl_status explain_clash(const db_page *page, uint32_t row, const char *who) {
    return FAIL(PAWL_CONFLICT, "%s component \"%s\" of entity %" PRIu64, who,
                page_component(page)->name, block_ids(page->block)[row].id);
}

pawl_status commit_check_units(const pawl_txn *txn) {
    for (size_t i = 0; txn->drafts != NULL && i < txn->writes.count; i++) {
        const staged_row *row = txn->writes.rows[i];
        for (uint64_t columns = row->is_foreign ? row->written : 0; columns != 0;) {
            const db_page *page = &row->block->pages[take_bit(&columns)];
            const page_draft *draft = txn_draft(txn, page, row->row);
            if (draft != NULL && draft_has_changed(draft, row->row)) {
                return explain_clash(page, row->row, "two parts of one parallel system changed");
            }
        }
    }
    return PAWL_OK;
}

static bool has_newer_version(const db_page *page, uint32_t row, uint64_t snapshot) {
    const row_version *newest = version_newest(page, row);
    return newest != NULL && newest->tsn > snapshot;
}

/* Whether a commit since the snapshot wrote the row's value, destroyed the row, enabled or disabled
 * the component, or took a position to another realm. */
static bool was_committed_since(const db_page *page, uint32_t row, uint64_t snapshot) {
    const db_block *block = page->block;
    const uint32_t realm_column = block->table->archetype->space.realm_column;
    for (const row_version *newer = version_newest(&block->identity, row);
         newer != NULL && newer->tsn > snapshot; newer = version_older(newer)) {
        if ((version_state(newer)->changed & bit(page->column)) != 0) {
            return true;
        }
    }
    return has_newer_version(page, row, snapshot) ||
           (page->is_position && realm_column != NO_COLUMN &&
            has_newer_version(&block->pages[realm_column], row, snapshot));
}

/* Takes in what others have put in the page since the draft was opened. */
static pawl_status merge(const pawl_txn *txn, page_draft *draft) {
    const db_page *page = draft->page;
    const size_t size = page->size;
    const uint32_t rows = atomic_load(&page->block->used_rows);
    const bool is_same = draft->edition == atomic_load(&page->edition);
    if (is_same && !page_has_versions(page) && !page_has_versions(&page->block->identity) &&
        !page->is_position) {
        return PAWL_OK;
    }
    for (uint32_t row = 0; row < rows; row++) {
        const uint8_t *latest =
            page->is_single ? page_value(page, row) : value_at(page, row, NO_SNAPSHOT);
        const bool differs =
            row >= draft->rows || !bytes_equal(latest, draft->before->bytes + row * size, size);
        if (draft_has_changed(draft, row)) {
            if (differs || was_committed_since(page, row, txn->snapshot)) {
                return explain_clash(page, row, "the system and its side-transaction both wrote");
            }
        } else if (differs) {
            bytes_copy(draft->after->bytes + row * size, latest, size);
            bits_add(draft->merged, row);
            draft->has_records = true;
            draft->touched[row / CLUSTER_ROWS] &= ~bit(row);
        }
    }
    draft->rows = rows;
    return PAWL_OK;
}

OUT_OF_LINE pawl_status commit_merge_drafts(const pawl_txn *txn) {
    for (page_draft *draft = txn->drafts; draft != NULL; draft = draft->next) {
        memset(draft->merged, 0, sizeof draft->merged);
        PAWL_TRY(draft_make_room(draft));
        PAWL_TRY(merge(txn, draft));
    }
    return PAWL_OK;
}

/* A Commit-only value that a system changes conflicts with other writers of it, as a staged one
 * does. */
static pawl_status add_stamps(db_world *world, page_draft *draft, uint64_t tsn) {
    draft_narrow(draft);
    for (uint32_t row = 0; (row = row_bits_find(draft->touched, row, true)) < BLOCK_ROWS; row++) {
        if (versions_add(&world->mvcc.versions, VERSION_STAMP, tsn, draft->page, row, 0) == NULL) {
            return FAIL_MEMORY();
        }
    }
    return PAWL_OK;
}

OUT_OF_LINE pawl_status commit_prepare_drafts(db_committer *committer, const pawl_txn *txn,
                                              uint64_t tsn) {
    db_world *world = committer->world;
    PAWL_TRY(page_coder_prepare(&committer->coder));
    for (page_draft *draft = txn->drafts; draft != NULL; draft = draft->next) {
        db_page *page = draft->page;
        PAWL_TRY(draft_make_room(draft));
        if (page->is_paged) {
            pager_note_write(page, wal_appended_bytes(world->log));
        }
        if (!page->is_single) {
            row_version *added =
                versions_add(&world->mvcc.versions, VERSION_PAGE, tsn, page, 0, sizeof(uint64_t));
            if (added == NULL) {
                return FAIL_MEMORY();
            }
            added->data[0] = image_bytes(draft->after);
        } else if (page->is_commit_only) {
            PAWL_TRY(add_stamps(world, draft, tsn));
        }
    }
    return PAWL_OK;
}

pawl_status commit_open_rows(pawl_txn *txn, db_page *page, uint32_t row, uint32_t count,
                             uint8_t **value) {
    ASSERT(row % CLUSTER_ROWS + count <= CLUSTER_ROWS);
    page_draft *draft = txn_draft(txn, page, row);
    uint8_t *bytes = NULL;
    if (draft == NULL) {
        PAWL_TRY(page_open_latest(&txn->world->storage, page, txn_image_keeper(txn), &bytes));
    } else {
        PAWL_TRY(draft_make_room(draft));
        bytes = draft->after->bytes;
        draft->touched[row / CLUSTER_ROWS] |= low_bits(count) << row % CLUSTER_ROWS;
        draft->has_records = true;
        draft->rows = (uint32_t)max_u64(draft->rows, row + count);
    }
    *value = bytes + (size_t)row * page->size;
    return PAWL_OK;
}

pawl_status commit_put_id(pawl_txn *txn, db_block *block, uint32_t row, pawl_entity entity) {
    uint8_t *ids = NULL;
    PAWL_TRY(page_open_latest(&txn->world->storage, &block->identity, NULL, &ids));
    ((pawl_entity *)ids)[row] = entity;
    return PAWL_OK;
}

static void tell_watchers(const pawl_txn *txn, page_draft *draft) {
    const db_page *page = draft->page;
    const db_table *table = page->block->table;
    const uint64_t watchers =
        page_watchers(page) & ~watcher_bit(commit_own_watchers(txn), table->archetype->number);
    for (uint32_t cluster = 0; watchers != 0 && cluster * CLUSTER_ROWS < draft->rows; cluster++) {
        const size_t start = (size_t)cluster * CLUSTER_ROWS * page->size;
        const uint64_t changed =
            cluster_changed_rows(draft->after->bytes + start, draft->before->bytes + start,
                                 page->size, draft->touched[cluster]);
        if (changed != 0) {
            page_tell_watchers(&txn->world->storage, page, cluster, changed,
                               commit_own_watchers(txn));
        }
    }
}

/* Whether row versions of what the draft changed would take less than half as much as its page. */
static bool is_sparse(page_draft *draft) {
    draft_narrow(draft);
    size_t changed = 0;
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        changed += count_bits(draft->touched[cluster]);
    }
    return 2 * changed * (sizeof(row_version) + draft->page->size) < image_bytes(draft->after);
}

/* A page that is written again before a seal is logged once, with what both drafts touched. */
static void absorb_unsealed(wal *log, page_draft *draft) {
    page_draft *earlier = draft->page->unsealed;
    wal_detach(log, &earlier->attachment);
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        draft->touched[cluster] |= earlier->touched[cluster];
    }
    /* If any record came after the earlier's old image, that no longer tells what has changed. */
    const bool follows_on =
        earlier->after == draft->before && !earlier->has_records && !draft->has_records;
    image_release(draft->before);
    draft->before = follows_on ? earlier->before : NULL;
    if (follows_on) {
        earlier->before = NULL;
    }
    draft_free(earlier);
}

OUT_OF_LINE void commit_publish_drafts(pawl_txn *txn, uint64_t tsn, size_t log_offset) {
    wal *log = txn->world->log;
    while (txn->drafts != NULL) {
        page_draft *draft = txn->drafts;
        db_page *page = draft->page;
        txn->drafts = draft->next;
        tell_watchers(txn, draft);
        page->is_sparse = page->oldest != NULL && is_sparse(draft);
        for (uint32_t cluster = 0; txn->was_overtaken && cluster < BLOCK_CLUSTERS; cluster++) {
            draft->touched[cluster] |= draft->merged[cluster];
        }
        page_publish(page, image_share(draft->after), tsn);
        page_note_written(page, tsn);
        draft->edition = atomic_load_explicit(&page->edition, memory_order_relaxed);
        page_draft_close(draft);

        if (!wal_has_sealed(log, page->unsealed_at)) {
            absorb_unsealed(log, draft);
        }
        draft->coded_bytes = 0;
        draft->attachment.weight = page_coder_weight(draft);
        wal_attach(log, &draft->attachment, log_offset);
        page->unsealed = draft;
        page->unsealed_at = draft->attachment.at;
    }
}
