/* The runtime's calls that read and change rows. */
#include "db/api/runtime.h"
#include "db/query/match.h"
#include "db/space/spatial_index.h"
#include "db/txn/destroy.h"
#include "db/txn/realm_rules.h"
#include "db/txn/write.h"

#include "db/txn/attach.h"
#include "db/txn/contents.h"
#include <math.h>

pawl_status db_explain_missing(const db_schema *schema, pawl_entity entity) {
    return row_explain_missing(schema, entity);
}

realm_entry *db_find_realm(const pawl_txn *txn, pawl_entity realm) {
    return txn->world->realms != NULL ? realm_find(txn->world->realms, realm) : NULL;
}

static db_table *table_of(const pawl_txn *txn, const schema_archetype *archetype) {
    return &txn->world->storage.tables[archetype->number];
}

uint32_t db_block_count(const pawl_txn *txn, const schema_archetype *archetype) {
    return table_block_count(table_of(txn, archetype));
}

/* Empty blocks at the table's end do not count, because a restart may change their number. */
uint32_t db_clusters_in_use(const pawl_txn *txn, const schema_archetype *archetype) {
    const db_table *table = table_of(txn, archetype);
    uint32_t count = table_block_count(table) * BLOCK_CLUSTERS;
    while (count > 0 && cluster_alive_rows(table_block(table, (count - 1) / BLOCK_CLUSTERS),
                                           (count - 1) % BLOCK_CLUSTERS, txn->snapshot) == 0) {
        count--;
    }
    return count;
}

bool db_find_row(pawl_txn *txn, pawl_entity entity, row_ref *ref) {
    return row_locate(txn, entity, ref);
}

pawl_status db_row_value(pawl_txn *txn, const row_ref *ref, const schema_component *component,
                         const uint8_t **value) {
    return row_enabled_value(txn, ref, component, value);
}

pawl_status db_contents(pawl_txn *txn, const schema_field *field, const uint8_t *value,
                        const uint8_t **contents) {
    return contents_read(txn, field, value, contents);
}

pawl_status db_row_location(pawl_txn *txn, const row_ref *ref, pawl_entity *realm, double *point,
                            bool *has_point) {
    const space_layout *layout = &ref->table->archetype->space;
    realm->id = 0;
    *has_point = false;
    if (layout->axis_count == 0) {
        return PAWL_OK;
    }
    PAWL_TRY(row_realm_link(txn, ref, realm));
    /* A migration can leave a link that names no realm, which counts as null. */
    if (realm_find(txn->world->realms, *realm) == NULL) {
        realm->id = 0;
    }
    PAWL_TRY(row_position(txn, ref, point));
    *has_point = row_is_enabled(ref, layout->position_column) && isfinite(point[0]) &&
                 isfinite(point[1]) && isfinite(point[2]);
    return PAWL_OK;
}

pawl_status db_row_matches(pawl_txn *txn, const row_ref *ref, const db_query *query,
                           bool *is_match) {
    return query_matches(query, txn, ref, is_match);
}

pawl_status db_row_replaced_value(pawl_txn *txn, const row_ref *ref,
                                  const schema_component *component, const uint8_t **value) {
    row_ref room;
    const row_ref *holder = row_holder(txn, ref, component, &room);
    const uint32_t column = row_column(holder, component);
    *value = NULL;
    return holder->block != NULL && row_staged_value(holder, column) != NULL
               ? unstaged_value(txn, holder->block, column, holder->row, value)
               : PAWL_OK;
}

static pawl_status visit_if_new(pawl_txn *txn, const db_index *index, const row_ref *ref,
                                new_key_visitor *visit, void *user) {
    const uint32_t column = row_column(ref, index->component);
    if (column == NO_COLUMN || !row_is_enabled(ref, column) ||
        (ref->block != NULL && (staged_changed_columns(ref->staged) & bit(column)) == 0)) {
        return PAWL_OK;
    }
    const uint8_t *value = NULL;
    PAWL_TRY(row_value(txn, ref, column, &value));
    const uint64_t key = key_of_number(index->field, value);
    if (row_was_enabled(ref, column)) {
        PAWL_TRY(unstaged_value(txn, ref->block, column, ref->row, &value));
        if (key_of_number(index->field, value) == key) {
            return PAWL_OK;
        }
    }
    return visit(user, ref, key);
}

pawl_status db_visit_new_keys(pawl_txn *txn, const schema_field *field, new_key_visitor *visit,
                              void *user) {
    for (size_t i = 0; i < txn->touched_count; i++) {
        row_ref ref;
        if (row_locate_staged(txn, txn->touched[i], &ref)) {
            PAWL_TRY(
                visit_if_new(txn, storage_index(&txn->world->storage, field), &ref, visit, user));
        }
    }
    return PAWL_OK;
}

pawl_status db_row_write_field(pawl_txn *txn, row_ref *ref, const schema_component *component,
                               const schema_field *field, const void *bytes) {
    row_ref room;
    ref = row_holder(txn, ref, component, &room) == ref ? ref : &room;
    const uint32_t column = row_column(ref, component);
    const uint8_t *before = NULL;
    void *value = NULL;
    PAWL_TRY(row_value(txn, ref, column, &before));
    PAWL_TRY(write_set_allocate(&txn->writes, component->size, &value));
    bytes_copy(value, before, component->size);
    bytes_copy((uint8_t *)value + field->offset, bytes, field->size);
    return row_write(txn, ref, column, value);
}

pawl_status db_row_end_component(pawl_txn *txn, row_ref *ref, const schema_component *component) {
    return component->is_attachable ? row_detach(txn, ref->entity, component)
                                    : row_set_enabled(txn, ref, row_column(ref, component), false);
}

pawl_status db_row_destroy(pawl_txn *txn, row_ref *ref) {
    return row_destroy(txn, ref);
}

static pawl_status is_in_archetype(const void *archetype, const row_ref *ref, bool *is_accepted) {
    *is_accepted = ref->table->archetype == archetype;
    return PAWL_OK;
}

static pawl_status step_walk(pawl_txn *txn, index_walk *walk, row_ref *ref) {
    index_seek seek;
    seek_open(&seek, storage_index(&txn->world->storage, walk->field));
    ASSERT(seek.index->words == 1);
    memcpy(seek.low, walk->next, sizeof walk->next);
    seek.high[0] = walk->last_key;
    seek.accepts = walk->archetype != NULL ? is_in_archetype : NULL;
    seek.user = walk->archetype;
    row_list found;
    row_list_open(&found, txn->world->os);
    const pawl_status status = seek_collect(txn, &seek, 1, &found);
    *ref = status == PAWL_OK && found.count > 0 ? found.refs[0] : (row_ref){0};
    row_list_close(&found);
    memcpy(walk->next, seek.low, sizeof walk->next);
    return status;
}

/* Moves a walk past the entries that it skips, without looking at their rows. */
static void pass_skipped(const split_tree *tree, uint64_t snapshot, index_walk *walk) {
    enum { MOST = 64 };
    const uint64_t high[] = {walk->last_key, UINT64_MAX};
    uint64_t entries[2 * MOST];
    for (size_t wanted = 1;; wanted = min_u64(2 * wanted, MOST)) {
        const size_t count =
            split_tree_scan(tree, snapshot, walk->next, high, false, entries, wanted);
        for (size_t i = 0; i < count; i++) {
            if (!walk->skips(walk->user, &entries[2 * i])) {
                return;
            }
            walk->next[0] = entries[2 * i];
            walk->next[1] = entries[2 * i + 1] + 1;
        }
        if (count < wanted) {
            return;
        }
    }
}

pawl_status db_walk_index(pawl_txn *txn, index_walk *walk, row_ref *ref) {

    const db_index *index = storage_index(&txn->world->storage, walk->field);
    PAWL_TRY(index_refresh(&txn->world->storage, index));
    do {
        if (walk->skips != NULL) {
            pass_skipped(&index->tree, txn->snapshot, walk);
        }
        PAWL_TRY(step_walk(txn, walk, ref));
    } while (ref->entity.id != 0 && walk->skips != NULL &&
             walk->skips(walk->user, (const uint64_t[]){walk->next[0], ref->entity.id}));
    return PAWL_OK;
}

uint32_t db_take_unseen(pawl_txn *txn, const schema_archetype *archetype, uint32_t block_number,
                        uint8_t watcher, row_ref *refs) {
    db_block *block = table_block(table_of(txn, archetype), block_number);
    _Atomic uint64_t *unseen = block->changed[watcher].words;
    uint32_t count = 0;
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        uint64_t rows = atomic_load_explicit(&unseen[cluster], memory_order_relaxed);
        if (rows != 0) {
            atomic_store_explicit(&unseen[cluster], 0, memory_order_relaxed);
        }
        while (refs != NULL && rows != 0) {
            count +=
                row_locate_in(txn, block, cluster * CLUSTER_ROWS + take_bit(&rows), &refs[count]);
        }
    }
    return count;
}

void db_prefetch_values(const row_ref *refs, uint32_t count, const schema_component *component) {
    const uint32_t column = count > 0 ? row_column(&refs[0], component) : NO_COLUMN;
    for (uint32_t i = 0; column != NO_COLUMN && !refs[0].table->is_paged && i < count; i++) {
        __builtin_prefetch(page_value(&refs[i].block->pages[column], refs[i].row));
    }
}
