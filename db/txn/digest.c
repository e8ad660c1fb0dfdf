#include "db/txn/digest.h"

#include "db/mvcc/visibility.h"

#include "db/storage/carriers.h"
#include <xxhash.h>

enum { BATCH_WORDS = 252 };

static bool has_newer_version(const db_page *page, uint32_t row, uint64_t snapshot) {
    const row_version *version = version_newest(page, row);
    const page_image *image = atomic_load_explicit(&page->newest, memory_order_acquire);
    return (version != NULL && version->tsn > snapshot) || (image != NULL && image->tsn > snapshot);
}

/* A row that has moved or was spawned since the snapshot has a newer state in its present slot. */
bool entity_read_locate(const pawl_txn *txn, entity_read read, uint64_t moment, row_ref *ref) {
    return read.side != NULL ? side_locate_committed(read.side, read.entity, moment, ref)
                             : row_locate_committed(&txn->world->storage, read.entity, moment, ref);
}

bool entity_may_have_changed(const pawl_txn *txn, entity_read read) {
    const db_storage *storage = &txn->world->storage;
    const uint32_t slot =
        entity_map_find(read.side != NULL ? read.side->map : &storage->entities, read.entity);
    if (slot == NO_SLOT) {
        return false;
    }
    const db_block *block =
        table_block(read.side != NULL ? read.side : &storage->tables[id_archetype(read.entity)],
                    slot / BLOCK_ROWS);
    bool may = has_newer_version(&block->identity, slot % BLOCK_ROWS, txn->snapshot);
    while (!may && read.columns != 0) {
        may = has_newer_version(&block->pages[take_bit(&read.columns)], slot % BLOCK_ROWS,
                                txn->snapshot);
    }
    return may;
}

/* The pointer is valid until the transaction holds another page. */
static pawl_status committed_value(pawl_txn *txn, row_ref ref, uint32_t column, uint64_t moment,
                                   const uint8_t **value) {
    if (ref.block->pages[column].is_single) {
        row_follow_move(&ref.block, &ref.row);
    }
    db_page *page = &ref.block->pages[column];
    PAWL_TRY(txn_hold(txn, page));
    *value = page->is_single ? page_value(page, ref.row) : value_at(page, ref.row, moment);
    return PAWL_OK;
}

/* Changes `*ref` to the row that holds a component at a moment, and returns its column; or
 * NO_COLUMN. */
static uint32_t find_holder(const pawl_txn *txn, const row_ref **ref,
                            const schema_component *component, uint64_t moment, row_ref *room) {
    if (component->is_attachable && !(*ref)->table->is_side &&
        side_locate_committed(side_table(&txn->world->storage, component), (*ref)->entity, moment,
                              room)) {
        *ref = room;
    }
    return (*ref)->table->column_of[component->number];
}

static pawl_status add_term(pawl_txn *txn, const row_ref *ref, read_term term, uint64_t moment,
                            uint64_t *digest) {
    row_ref room;
    const uint32_t column = find_holder(txn, &ref, term.component, moment, &room);
    if (column == NO_COLUMN) {
        *digest = XXH3_64bits_withSeed(NULL, 0, *digest);
        return PAWL_OK;
    }
    const bool is_enabled = row_was_enabled(ref, column);
    *digest = XXH3_64bits_withSeed(&is_enabled, sizeof is_enabled, *digest);
    if (term.size > 0) {
        const uint8_t *value = NULL;
        PAWL_TRY(committed_value(txn, *ref, column, moment, &value));
        *digest = XXH3_64bits_withSeed(value + term.offset, term.size, *digest);
    }
    return PAWL_OK;
}

static uint64_t digest_of_id(pawl_entity entity) {
    return XXH3_64bits(&entity, sizeof entity);
}

pawl_status entity_digest(pawl_txn *txn, entity_read read, uint64_t moment, uint64_t *digest) {
    row_ref ref;
    *digest = 0;
    if (!entity_read_locate(txn, read, moment, &ref)) {
        return PAWL_OK;
    }
    *digest = digest_of_id(read.entity);
    while (read.columns != 0) {
        const schema_component *component =
            ref.table->archetype->columns[take_bit(&read.columns)].component;
        PAWL_TRY(add_term(txn, &ref,
                          (read_term){component, 0, is_single(component) ? 0 : component->size},
                          moment, digest));
    }
    return PAWL_OK;
}

/* An index also has the entries of other moments. */
static pawl_status is_own_entry(pawl_txn *txn, const db_index *index, const row_ref *ref,
                                const uint64_t *entry, uint64_t moment, bool *is_own) {
    row_ref room;
    const uint32_t column = find_holder(txn, &ref, index->component, moment, &room);
    *is_own = column != NO_COLUMN && row_was_enabled(ref, column);
    if (*is_own) {
        const uint8_t *value = NULL;
        uint64_t key[BTREE_MAX_KEY_WORDS];
        PAWL_TRY(committed_value(txn, *ref, column, moment, &value));
        key_of(index->heap, index->field, value, key);
        *is_own = key_compare(key, entry, index->words) == 0;
    }
    return PAWL_OK;
}

/* Adds the row of an entry whose key has so many words. The sum does not depend on the order of the
 * rows. */
static pawl_status add_entry(pawl_txn *txn, const range_read *range, const uint64_t *entry,
                             uint32_t words, uint64_t moment, uint64_t *sum) {
    const read_term *terms = (const read_term *)(range + 1);
    const pawl_entity entity = {entry[words]};
    row_ref ref;
    bool counts = row_locate_committed(&txn->world->storage, entity, moment, &ref) &&
                  (range->archetype == NULL || range->archetype == ref.table->archetype);
    if (counts && range->index != NULL) {
        PAWL_TRY(is_own_entry(txn, range->index, &ref, entry, moment, &counts));
    }
    if (!counts) {
        return PAWL_OK;
    }
    uint64_t digest = XXH3_64bits(entry, (words + 1) * sizeof *entry);
    for (uint32_t i = 0; i < range->term_count; i++) {
        PAWL_TRY(add_term(txn, &ref, terms[i], moment, &digest));
    }
    *sum += digest;
    return PAWL_OK;
}

static pawl_status add_keys(pawl_txn *txn, const range_read *range, const uint64_t *bounds,
                            uint64_t moment, uint64_t *sum) {
    const uint32_t words = range->index->words;
    const size_t capacity = BATCH_WORDS / (words + 1);
    uint64_t entries[BATCH_WORDS];
    uint64_t low[BTREE_MAX_ENTRY_WORDS];
    PAWL_TRY(index_refresh(&txn->world->storage, range->index));
    memcpy(low, bounds, (words + 1) * sizeof *low);
    for (size_t count = capacity; count == capacity;) {
        count = split_tree_scan(&range->index->tree, moment, low, bounds + words + 1, false,
                                entries, capacity);
        for (size_t i = 0; i < count; i++) {
            PAWL_TRY(add_entry(txn, range, &entries[i * (words + 1)], words, moment, sum));
        }
        if (count > 0) {
            memcpy(low, &entries[(count - 1) * (words + 1)], (words + 1) * sizeof *low);
            low[words]++;
        }
    }
    return PAWL_OK;
}

static pawl_status add_cells(pawl_txn *txn, const range_read *range, const searched_cells *cells,
                             uint64_t moment, uint64_t *sum) {
    const db_table *table = &txn->world->storage.tables[range->archetype->number];
    uint64_t entries[BATCH_WORDS];
    for (grid_walk walk =
             grid_walk_box(table->grid, moment, cells->realm.id, &cells->shape, cells->box);
         !walk.is_done;) {
        const size_t count = grid_walk_next(&walk, entries, BATCH_WORDS / GRID_ENTRY_WORDS);
        for (size_t i = 0; i < count; i++) {
            PAWL_TRY(
                add_entry(txn, range, &entries[i * GRID_ENTRY_WORDS], GRID_KEY_WORDS, moment, sum));
        }
    }
    /* A grid that has gone stale may lack a row that has come. */
    *sum += atomic_load(&table->has_stale_grid) ? moment : 0;
    return PAWL_OK;
}

pawl_status range_digest(pawl_txn *txn, const range_read *range, uint64_t moment,
                         uint64_t *digest) {
    const void *bounds = (const read_term *)(range + 1) + range->term_count;
    *digest = 0;
    return range->index != NULL ? add_keys(txn, range, bounds, moment, digest)
                                : add_cells(txn, range, bounds, moment, digest);
}
