/* The world in memory. */
#ifndef PAWL_DB_API_DB_H
#define PAWL_DB_API_DB_H

#include "db/access/access_set.h"
#include "db/mvcc/snapshots.h"
#include "db/mvcc/versions.h"
#include "db/schema/reflection.h"
#include "db/space/realms.h"
#include "db/storage/pager.h"
#include "db/storage/records.h"
#include "index/btree.h"
#include "os/base/error.h"
#include "wal/wal.h"

/* An index holds an entry for each value that some open snapshot may see, so readers check every
 * entry against the row. An entry's references count the stretches of time that it stands for. An
 * index on in-place data has one entry per row, with the live value's key. */
typedef struct db_index {
    btree *tree;
    const schema_component *component;
    const schema_field *field;
    uint32_t words; /* of the key */
    char name[2 * NAME_BYTES];
} db_index;

typedef struct db_registers {
    uint64_t *values;
    uint64_t dirty[(REGISTER_COUNT + 63) / 64]; /* not yet in the log */
    uint32_t dirty_count;
} db_registers;

/* What recovery does for the layers below it. */
typedef struct db_storage {
    void (*measure)(const pawl_db *db, pawl_db_stats *stats);
    /* Reads bytes that have not changed since the last checkpoint. Under the pager's mutex. */
    pawl_status (*read)(pawl_db *db, uint32_t stream, uint64_t offset, uint8_t *bytes, size_t size);
    /* Of what is sealed. A failure stops the log, which is how writers learn of it. */
    void (*checkpoint)(pawl_db *db, bool waits);
} db_storage;

struct pawl_db {
    /* Fixed once it is open. */
    const os_table *os;
    db_schema schema;
    db_table *tables; /* by archetype number */
    db_index *indexes;
    bool has_cascade;
    bool has_unique;
    bool read_only;
    wal *log;
    uint64_t transaction_limit_bytes;
    uint64_t version_limit_bytes;
    uint64_t move_budget_bytes;
    uint32_t closing_budget;
    uint32_t tolerated_holes; /* in a table, beyond its share */
    notifier notices;
    pawl_recovery recovery;
    struct db_files *files; /* recovery's */
    const db_storage *storage;
    snapshot_set snapshots;
    entity_map entities;
    db_reflection reflection;
    realm_registry *realms; /* null in a world without positions and realms */

    _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t tsn; /* the last commit's */

    _Alignas(CACHE_LINE_BYTES) _Atomic(db_page *) dirty_pages;
    atomic_bool sequences_changed; /* an id was handed out since the last seal */
    _Atomic uint64_t checkpoints;

    _Alignas(CACHE_LINE_BYTES) db_pager pager;

    /* The commit lock. It guards all below, and every change to tables, versions and indexes. */
    _Alignas(CACHE_LINE_BYTES) os_mutex mutex;
    bool has_runtime;
    bool has_ticked; /* under a runtime, since it was opened */
    uint64_t ticks;  /* completed */
    uint64_t logged_ticks;
    uint64_t commits;
    uint64_t conflicts;
    uint64_t expired_snapshots;
    uint64_t dropped_spawns;
    uint64_t rows_moved;
    uint64_t version_bytes_since_fence;
    uint64_t undone_bytes; /* of the garbage, what failed commits left */
    garbage_queue garbage;
    version_queue versions;
    byte_buffer index_changes;    /* of the commit in progress */
    byte_buffer location_changes; /* likewise */
    byte_buffer moves;            /* of the fence in progress */
    byte_buffer commands;         /* committed, for the next fence */
    byte_buffer deaths;           /* see watch.h */
    bool has_lost_deaths;
    size_t logged_command_bytes;
    db_registers registers;
    access_queue access;
};

/* An empty world without a log, which takes over the schema. */
pawl_status db_create(const os_table *os, db_schema *adopted, const pawl_options *options,
                      pawl_db **db);
/* Frees it. The log must be closed. */
void db_destroy(pawl_db *db);

static inline void db_lock(pawl_db *db) {
    mutex_lock(&db->mutex);
}

static inline void db_unlock(pawl_db *db) {
    mutex_unlock(&db->mutex);
}

static inline pawl_status db_check_writable(const pawl_db *db) {
    return db->read_only ? FAIL(PAWL_MISUSE, "the database was opened read-only") : PAWL_OK;
}

/* Null for an id that no archetype could have issued. */
static inline db_table *db_table_of(const pawl_db *db, pawl_entity entity) {
    const uint32_t number = id_archetype(entity);
    return number < db->schema.archetype_count && db->schema.archetypes[number].column_count > 0
               ? &db->tables[number]
               : NULL;
}

static inline void index_entry(const db_index *index, const void *value, pawl_entity entity,
                               uint64_t *entry) {
    key_of(index->field, value, entry);
    entry[index->words] = entity.id;
}

/* Under the mutex. */
uint64_t db_entity_count(const pawl_db *db);

/* Hands out `count` ids, and gives the sequence of the first. Needs no lock. */
pawl_status db_take_sequences(pawl_db *db, db_table *table, id_lane lane, uint64_t count,
                              uint64_t *first);

/* Hands out every sequence up to `last`. */
pawl_status db_raise_sequence(pawl_db *db, db_table *table, id_lane lane, uint64_t last);

/* Folds up to `budget_bytes` of the versions that every snapshot sees, frees what no reader can
 * hold, and expires snapshots past the limit. Returns whether the budget ran out. Under the mutex,
 * and after a sequentially consistent write to `tsn`, which db_reclaim makes itself. */
bool db_reclaim_after_commit(pawl_db *db, uint64_t budget_bytes);
bool db_reclaim(pawl_db *db, uint64_t budget_bytes);

#endif
