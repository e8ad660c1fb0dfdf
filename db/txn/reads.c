#include "db/txn/reads.h"

#include "db/mvcc/visibility.h"
#include "db/space/spatial_index.h"
#include "db/txn/digest.h"
#include "db/txn/drafts.h"

#include "db/storage/carriers.h"
#include <inttypes.h>

static uint64_t last_commit(const pawl_txn *txn) {
    return atomic_load_explicit(&txn->world->mvcc.tsn, memory_order_acquire);
}

/* The commit as of which the transaction has read Commit-only values. */
static uint64_t live_moment(const pawl_txn *txn) {
    return max_u64(txn->snapshot, txn->reads.caught_up_to);
}

static pawl_status explain_entity(pawl_entity entity) {
    return FAIL(PAWL_CONFLICT,
                "another commit has changed what was read of entity %" PRIu64
                "; run the transaction again",
                entity.id);
}

static bool was_stamped_after(const row_ref *ref, uint32_t column, uint64_t tsn) {
    db_block *block = ref->block;
    uint32_t row = ref->row;
    row_follow_move(&block, &row);
    const row_version *before_move = version_newest(&ref->block->pages[column], ref->row);
    const row_version *latest = version_newest(&block->pages[column], row);
    return (before_move != NULL && before_move->tsn > tsn) || (latest != NULL && latest->tsn > tsn);
}

/* Compares what the snapshot has of an entity with what a later moment has. */
static pawl_status compare_entity(pawl_txn *txn, entity_read read, uint64_t moment) {
    uint64_t before = 0;
    uint64_t after = 0;
    PAWL_TRY(entity_digest(txn, read, txn->snapshot, &before));
    PAWL_TRY(entity_digest(txn, read, moment, &after));
    return before == after ? PAWL_OK : explain_entity(read.entity);
}

static pawl_status check_entity(pawl_txn *txn, entity_read read, uint64_t moment) {
    if (LIKELY(!entity_may_have_changed(txn, read))) {
        return PAWL_OK;
    }
    row_ref ref;
    if (entity_read_locate(txn, read, txn->snapshot, &ref)) {
        for (uint64_t columns = read.columns; columns != 0;) {
            const uint32_t column = take_bit(&columns);
            if (ref.block->pages[column].is_commit_only &&
                was_stamped_after(&ref, column, live_moment(txn))) {
                return explain_entity(read.entity);
            }
        }
    }
    return compare_entity(txn, read, moment);
}

static pawl_status check_scanned(const pawl_txn *txn, uint64_t key, uint64_t highest) {
    const db_storage *storage = &txn->world->storage;
    if (atomic_load_explicit(scan_key_word(storage, key), memory_order_relaxed) <= highest) {
        return PAWL_OK;
    }
    return FAIL(PAWL_CONFLICT,
                "another commit has changed entities of archetype \"%s\", which a query has "
                "scanned; run the transaction again, or give the query an index",
                storage->tables[(key >> 8) - 1].archetype->name);
}

static pawl_status check_range(pawl_txn *txn, const range_read *range, uint64_t moment) {
    uint64_t before = range->digest;
    uint64_t after = 0;
    if (!range->has_digest && moment == txn->snapshot) {
        return PAWL_OK;
    }
    if (!range->has_digest) {
        PAWL_TRY(range_digest(txn, range, txn->snapshot, &before));
    }
    PAWL_TRY(range_digest(txn, range, moment, &after));
    if (before == after) {
        return PAWL_OK;
    }
    return range->index != NULL ? FAIL(PAWL_CONFLICT,
                                       "another commit has changed what was found through index "
                                       "\"%s\"; run the transaction again",
                                       range->index->name)
                                : FAIL(PAWL_CONFLICT,
                                       "another commit has changed entities of archetype \"%s\" in "
                                       "an area that was searched; run the transaction again",
                                       range->archetype->name);
}

static pawl_status check_complete(const pawl_txn *txn, uint64_t moment) {
    const read_set *set = &txn->reads;
    if (set->is_incomplete &&
        (moment != txn->snapshot ||
         set->in_place_writes != atomic_load(&txn->world->storage.in_place_writes))) {
        return set->lacks_memory ? FAIL_MEMORY()
                                 : FAIL(PAWL_CONFLICT,
                                        "the transaction has read too much to tell whether another "
                                        "commit has changed any of it; run it again, or split it");
    }
    return PAWL_OK;
}

/* Checks the entities, scans and ranges. */
static pawl_status check_searches(pawl_txn *txn, uint64_t moment) {
    const read_set *set = &txn->reads;
    const bool has_commits = moment != txn->snapshot;
    for (uint32_t i = 0; has_commits && i < set->recent_count; i++) {
        PAWL_TRY(check_entity(txn, set->recent[i], moment));
    }
    if (LIKELY(!set->is_in_use)) {
        return PAWL_OK;
    }
    for (size_t i = 0; has_commits && set->entities.count > 0 && i < set->entities.capacity; i++) {
        const hash_pair *pair = &set->entities.pairs[i];
        if (pair->key != 0) {
            PAWL_TRY(check_entity(txn, (entity_read){{pair->key}, pair->value, NULL}, moment));
        }
    }
    for (size_t at = 0; has_commits && at < set->attached.size; at += sizeof(entity_read)) {
        PAWL_TRY(check_entity(txn, *(const entity_read *)(set->attached.data + at), moment));
    }
    for (size_t i = 0; set->scanned.count > 0 && i < set->scanned.capacity; i++) {
        if (set->scanned.pairs[i].key != 0) {
            PAWL_TRY(check_scanned(txn, set->scanned.pairs[i].key, set->scanned.pairs[i].value));
        }
    }
    for (size_t at = 0; at < set->ranges.size;) {
        const range_read *range = (const range_read *)(set->ranges.data + at);
        PAWL_TRY(check_range(txn, range, moment));
        at += range->bytes;
    }
    return PAWL_OK;
}

/* Whether a system changes or guards a value that its side-transaction has overwritten. */
static bool is_contested(pawl_txn *txn, const value_read *read) {
    const staged_row *staged =
        write_set_find_in(&txn->writes, read->page->block->table, read->entity);
    const page_draft *draft = txn_draft(txn, read->page, read->row);
    return (staged != NULL && (staged->guarded || staged->destroyed ||
                               (staged->written & bit(read->page->column)) != 0)) ||
           (draft != NULL && draft_has_changed(draft, read->row));
}

static pawl_status check_value(pawl_txn *txn, const value_read *read) {
    if (read->is_undercut && !is_contested(txn, read)) {
        return PAWL_OK;
    }
    db_block *block = read->page->block;
    uint32_t row = read->row;
    row_follow_move(&block, &row);
    db_page *live = &block->pages[read->page->column];
    PAWL_TRY(txn_hold(txn, live));
    return bytes_equal((const uint8_t *)(read + 1), page_value(live, row), live->size)
               ? PAWL_OK
               : FAIL(PAWL_CONFLICT,
                      "component \"%s\" of entity %" PRIu64
                      " has changed since it was read; run the transaction again",
                      page_component(live)->name, read->entity.id);
}

OUT_OF_LINE static pawl_status check_values(pawl_txn *txn, uint64_t moment) {
    const read_set *set = &txn->reads;
    if (txn->role == TXN_SYSTEM) {
        PAWL_TRY(txn->was_overtaken ? check_complete(txn, txn->snapshot) : PAWL_OK);
    } else if (txn->is_serializable || set->has_read_live) {
        PAWL_TRY(check_complete(txn, moment));
    }
    for (size_t at = 0; at < set->values.size;) {
        const value_read *read = (const value_read *)(set->values.data + at);
        PAWL_TRY(check_value(txn, read));
        at += value_read_bytes(read->page);
    }
    return set->has_changed
               ? FAIL(PAWL_CONFLICT,
                      "a value has changed between two reads of it; run the transaction again")
               : PAWL_OK;
}

static bool holds_key(const range_read *range, const uint64_t *bounds, const command *spawn) {
    const db_index *index = range->index;
    const uint32_t column = spawn->archetype->column_of[index->component->number];
    if (column == NO_COLUMN || (spawn->header.enabled & bit(column)) == 0) {
        return false;
    }
    uint64_t key[BTREE_MAX_KEY_WORDS];
    key_of(NULL, index->field, spawn->row + spawn->archetype->columns[column].offset, key);
    return key_compare(bounds, key, index->words) <= 0 &&
           key_compare(key, bounds + index->words + 1, index->words) <= 0;
}

static bool holds_point(const searched_cells *cells, const command *spawn) {
    const schema_column *columns = spawn->archetype->columns;
    const space_layout *layout = &spawn->archetype->space;
    const pawl_entity realm =
        layout->realm_column != NO_COLUMN
            ? realm_link_read(layout, spawn->row + columns[layout->realm_column].offset)
            : (pawl_entity){0};
    double point[AXES];
    position_read(layout, spawn->row + columns[layout->position_column].offset, point);
    const grid_cell cell = grid_cell_at(&cells->shape, point);
    return realm.id == cells->realm.id &&
           cell_boxes_meet(&cells->shape, cells->box, (cell_box){cell, cell});
}

bool reads_would_find(const pawl_txn *txn, const command *spawn) {
    const read_set *set = &txn->reads;
    const db_table *table = &txn->world->storage.tables[spawn->archetype->number];
    const uint64_t key = scan_key(table, spawn->archetype->column_count, false);
    bool finds = set->is_incomplete ||
                 (set->scanned.count > 0 && hash_map_probe(&set->scanned, key)->key == key);
    for (size_t at = 0; !finds && at < set->ranges.size;) {
        const range_read *range = (const range_read *)(set->ranges.data + at);
        const void *bounds = (const read_term *)(range + 1) + range->term_count;
        if (range->archetype == NULL || range->archetype == spawn->archetype ||
            (table->is_side && range->index != NULL)) {
            finds =
                range->index != NULL ? holds_key(range, bounds, spawn) : holds_point(bounds, spawn);
        }
        at += range->bytes;
    }
    return finds;
}

pawl_status reads_validate(pawl_txn *txn) {
    ASSERT_LOCKED(&txn->world->lock);
    const uint64_t moment = last_commit(txn);
    if (UNLIKELY(txn->reads.is_in_use)) {
        PAWL_TRY(check_values(txn, moment));
    }
    if (!txn->is_serializable) {
        return PAWL_OK;
    }
    PAWL_TRY(check_searches(txn, moment));
    return UNLIKELY(txn->reads.is_behind)
               ? FAIL(PAWL_CONFLICT,
                      "another commit came between the transaction's reads; run it again")
               : PAWL_OK;
}

static bool has_divisible_commit_after(const pawl_txn *txn, uint64_t tsn) {
    return atomic_load_explicit(&txn->world->mvcc.divisible_tsn, memory_order_relaxed) > tsn;
}

/* Whether what the transaction reads from its snapshot must be the same at the commit that it has
 * caught up with. */
static bool must_agree(const pawl_txn *txn) {
    return txn->reads.caught_up_to != 0 && has_divisible_commit_after(txn, txn->snapshot);
}

/* A transaction that cannot catch up may still read on, as long as there is no commit that it could
 * see by half. It cannot commit serializably any more. */
OUT_OF_LINE static pawl_status catch_up(pawl_txn *txn) {
    const uint64_t moment = last_commit(txn);
    const bool may_lag = !has_divisible_commit_after(txn, live_moment(txn));
    if (may_lag && txn->reads.is_behind) {
        return PAWL_OK;
    }
    pawl_status status = check_complete(txn, moment);
    if (status == PAWL_OK) {
        status = check_searches(txn, moment);
    }
    if (status == PAWL_CONFLICT && may_lag) {
        txn->reads.is_behind = true;
        return PAWL_OK;
    }
    txn->reads.caught_up_to = status == PAWL_OK ? moment : txn->reads.caught_up_to;
    return status;
}

pawl_status reads_admit_row(pawl_txn *txn, const row_ref *ref, uint32_t column) {
    txn->reads.is_kept |= txn->role == TXN_SYSTEM;
    return txn->reads.is_kept && was_stamped_after(ref, column, live_moment(txn)) ? catch_up(txn)
                                                                                  : PAWL_OK;
}

pawl_status reads_admit_table(pawl_txn *txn, const db_table *table, uint32_t column) {
    return atomic_load_explicit(&table->changes[column].written, memory_order_relaxed) >
                   live_moment(txn)
               ? catch_up(txn)
               : PAWL_OK;
}

OUT_OF_LINE pawl_status reads_note_entity_slowly(pawl_txn *txn, entity_read read) {
    read_set *set = &txn->reads;
    if (set->recent_count == RECENT_READS) {
        read_set_flush(set, &txn->world->storage);
    }
    set->recent[set->recent_count++] = read;
    return must_agree(txn) && entity_may_have_changed(txn, read)
               ? compare_entity(txn, read, set->caught_up_to)
               : PAWL_OK;
}

pawl_status reads_note_attached(pawl_txn *txn, db_table *side, pawl_entity entity) {
    const entity_read read = {entity, 1, side};
    if (!txn->reads.is_kept) {
        return PAWL_OK;
    }
    read_set_add_attached(&txn->reads, &txn->world->storage, read);
    return must_agree(txn) && entity_may_have_changed(txn, read)
               ? compare_entity(txn, read, txn->reads.caught_up_to)
               : PAWL_OK;
}

pawl_status reads_check_attached(pawl_txn *txn, db_table *side, pawl_entity entity) {
    const entity_read read = {entity, 1, side};
    row_ref ref;
    if (entity_read_locate(txn, read, txn->snapshot, &ref) &&
        was_stamped_after(&ref, 0, txn->snapshot)) {
        return explain_entity(entity);
    }
    return check_entity(txn, read, last_commit(txn));
}

static pawl_status note_scanned(pawl_txn *txn, uint64_t key, bool is_live) {
    const db_storage *storage = &txn->world->storage;
    const uint64_t highest =
        is_live ? atomic_load_explicit(scan_key_word(storage, key), memory_order_relaxed)
                : txn->snapshot;
    read_set_add_scanned(&txn->reads, storage, key, highest);
    return must_agree(txn) && !is_live ? check_scanned(txn, key, highest) : PAWL_OK;
}

static pawl_status note_rows(pawl_txn *txn, const db_table *table) {
    return note_scanned(txn, scan_key(table, table->archetype->column_count, false), false);
}

pawl_status reads_note_scan(pawl_txn *txn, const db_table *table, const read_terms *terms) {
    PAWL_TRY(note_rows(txn, table));
    for (const read_term *term = terms->terms; term < terms->terms + terms->count; term++) {
        const db_table *holder = term->component->is_attachable
                                     ? side_table(&txn->world->storage, term->component)
                                     : table;
        const uint32_t column = holder->column_of[term->component->number];
        if (holder != table) {
            PAWL_TRY(note_rows(txn, holder));
        }
        if (column != NO_COLUMN) {
            PAWL_TRY(note_scanned(txn, scan_key(holder, column, false), false));
        }
        if (column != NO_COLUMN && term->size > 0) {
            PAWL_TRY(note_scanned(txn, scan_key(holder, column, true), is_single(term->component)));
        }
    }
    return PAWL_OK;
}

/* `range` has its index and archetype. */
static pawl_status note_range(pawl_txn *txn, range_read range, const read_terms *terms,
                              const void *bounds, size_t bounds_bytes) {
    const size_t term_bytes = terms->count * sizeof(read_term);
    range.bytes = (uint32_t)round_up(sizeof range + term_bytes + bounds_bytes, sizeof(uint64_t));
    range.term_count = (uint16_t)terms->count;
    range.has_digest = range.index != NULL && is_single(range.index->component);
    range_read *added = read_set_add_range(&txn->reads, &txn->world->storage, range.bytes);
    if (added == NULL) {
        return must_agree(txn) ? check_complete(txn, txn->reads.caught_up_to) : PAWL_OK;
    }
    read_term *copies = (read_term *)(added + 1);
    for (uint32_t i = 0; i < terms->count; i++) {
        copies[i] = terms->terms[i];
        range.has_digest |= copies[i].size > 0 && is_single(copies[i].component);
    }
    *added = range;
    memcpy(copies + terms->count, bounds, bounds_bytes);
    if (range.has_digest) {
        PAWL_TRY(range_digest(txn, added, txn->snapshot, &added->digest));
    }
    return must_agree(txn) ? check_range(txn, added, txn->reads.caught_up_to) : PAWL_OK;
}

pawl_status reads_note_keys(pawl_txn *txn, const db_index *index, const uint64_t *low,
                            const uint64_t *high, const read_terms *terms) {
    const size_t words = index->words + 1;
    uint64_t bounds[2 * BTREE_MAX_ENTRY_WORDS];
    memcpy(bounds, low, words * sizeof *low);
    memcpy(bounds + words, high, words * sizeof *high);
    return note_range(txn, (range_read){.index = index, .archetype = terms->archetype}, terms,
                      bounds, 2 * words * sizeof *bounds);
}

pawl_status reads_note_cells(pawl_txn *txn, const db_table *table, const searched_cells *cells,
                             const read_terms *terms) {
    return note_range(txn, (range_read){.archetype = table->archetype}, terms, cells,
                      sizeof *cells);
}
