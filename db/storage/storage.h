/* Everything that a world holds in memory: a table for each archetype, the map from ids to slots,
 * the heap and the indexes. Storage knows nothing of snapshots or transactions.
 *
 * Tables, the entity map and the indexes change only under the commit lock. Readers take no lock.
 */
#ifndef PAWL_DB_STORAGE_STORAGE_H
#define PAWL_DB_STORAGE_STORAGE_H

#include "db/schema/keys.h"
#include "db/storage/heap_pager.h"
#include "db/storage/index.h"
#include "db/storage/pager.h"

/* The entities that commits have destroyed in watched tables; see watch.h. */
typedef struct death_list {
    byte_buffer ids;
    bool is_incomplete;
} death_list;

typedef struct db_storage {
    /* These are fixed once it is open. */
    const os_table *os;
    const db_schema *schema;
    db_table *tables;  /* by archetype number */
    db_index *indexes; /* by the number in their field */
    bool has_cascade;
    bool has_unique;
    bool has_commit_only;
    bool has_grid;
    bool has_unbounded;
    entity_map entities;
    db_heap heap;

    /* Any thread changes these, without a lock. */
    _Alignas(CACHE_LINE_BYTES) _Atomic(db_page *) warm_pages; /* see draft.h */
    _Atomic uint64_t in_place_writes;                         /* of stored values */
    /* An id was handed out since the last seal: in any table, and a bit for each. */
    atomic_bool sequences_changed;
    _Atomic uint64_t new_sequences[TABLE_WORDS];

    _Alignas(CACHE_LINE_BYTES) db_pager pager;

    /* The commit lock guards these. */
    _Alignas(CACHE_LINE_BYTES) garbage_queue garbage;
    bool has_expired_readers; /* their runs must not change; see images.h */
    bool has_transitions;     /* some table has `reported_columns` */
    heap_pager heap_pager;
    table_marks marks;
    death_list deaths;
    db_page *dirty_pages;      /* written in place, and not logged */
    spare_list retired_images; /* that have left the garbage, and are to be released */
} db_storage;

/* Opens empty storage in zeroed memory. `tsn` is the last commit's, and `lock` the commit lock. On
 * failure, too, the caller closes it. */
pawl_status storage_open(db_storage *storage, const os_table *os, const db_schema *schema,
                         uint64_t page_budget_bytes, const _Atomic uint64_t *tsn,
                         const os_mutex *lock);

/* The garbage must have been collected. */
void storage_close(db_storage *storage);

static inline db_index *storage_index(const db_storage *storage, const schema_field *indexed) {
    ASSERT(indexed->flags != 0 && indexed->index < storage->schema->index_count);
    return &storage->indexes[indexed->index];
}

/* The number of living entities. The caller holds the commit lock. */
uint64_t storage_entity_count(const db_storage *storage);

/* Adds the memory in use, without the pager's, to `stats`. The caller holds the commit lock. */
void storage_measure(const db_storage *storage, pawl_db_stats *stats);

/* Hands out `count` ids, and gives the sequence of the first. Needs no lock. */
pawl_status storage_take_sequences(db_storage *storage, db_table *table, id_lane lane,
                                   uint64_t count, uint64_t *first);

/* Hands out every sequence up to `last`. Needs no lock. */
pawl_status storage_raise_sequence(db_storage *storage, db_table *table, id_lane lane,
                                   uint64_t last);

/* Call it after each commit and each fence, with the commit lock held. */
static inline void storage_page_out_contents(db_storage *storage) {
    if (UNLIKELY(storage->has_unbounded) && storage->pager.budget_bytes > 0) {
        heap_page_out(storage);
    }
}

#endif
