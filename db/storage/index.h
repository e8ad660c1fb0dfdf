/* An index on a field or a compound, over all tables that have its component.
 *
 * 1. An index holds an entry for each value that some open snapshot may see, so a reader checks
 *    every entry against its row. An entry has a reference for each stretch of commits that it
 *    stands for.
 * 2. An index on live values has one entry for each row, with the key of the live value. Only those
 *    with access to the component read it.
 * 3. Such an index is stale from a commit that changed many of its keys until somebody needs it. It
 *    then has the right ids and references, under any keys. Entries may be added meanwhile. */
#ifndef PAWL_DB_STORAGE_INDEX_H
#define PAWL_DB_STORAGE_INDEX_H

#include "db/schema/keys.h"
#include "index/split_tree.h"
#include "os/thread.h"

typedef struct db_index {
    split_tree tree;
    const db_heap *heap;
    const schema_component *component;
    const schema_field *field;
    uint32_t words; /* of the key */
    atomic_bool is_stale;
    _Atomic uint64_t edition; /* counts the changes of live keys */
    os_mutex refreshing;      /* no other mutex is taken while it is held */
    char name[(1 + PAWL_MAX_INDEX_FIELDS) * NAME_BYTES];
} db_index;

/* Opens an empty index in zeroed memory. On failure, too, the caller closes it. */
pawl_status index_open(db_index *index, const db_heap *heap, const schema_component *component,
                       const schema_field *field);
void index_close(db_index *index);

/* Writes the index's entry for an entity whose component has `value`. */
static inline void index_entry(const db_index *index, const void *value, pawl_entity entity,
                               uint64_t *entry) {
    key_of(index->heap, index->field, value, entry);
    entry[index->words] = entity.id;
}

static inline bool index_is_stale(const db_index *index) {
    return atomic_load_explicit(&index->is_stale, memory_order_acquire);
}

/* Notes that a live key changes. The caller holds the commit lock. */
static inline void index_count_edition(db_index *index) {
    atomic_store_explicit(&index->edition,
                          atomic_load_explicit(&index->edition, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

struct db_storage;

/* The slow part of index_refresh. */
pawl_status index_rebuild(struct db_storage *storage, uint32_t number);

/* Call it before searching an index, or dropping an entry by its key. The caller holds the commit
 * lock, or has a snapshot and access to the component. */
static inline pawl_status index_refresh(struct db_storage *storage, const db_index *index) {
    return UNLIKELY(index_is_stale(index)) ? index_rebuild(storage, index->field->index) : PAWL_OK;
}

#endif
