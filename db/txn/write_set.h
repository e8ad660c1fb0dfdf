/* What a transaction has staged. Its memory is kept for the next, so small
 * ones allocate nothing. */
#ifndef PAWL_DB_TXN_WRITE_SET_H
#define PAWL_DB_TXN_WRITE_SET_H

#include "db/storage/table.h"
#include "os/base/hash_map.h"

typedef struct staged_column {
    struct staged_column *next;
    uint32_t column;
    _Alignas(uint64_t) uint8_t value[];
} staged_column;

typedef struct staged_row {
    pawl_entity entity;
    db_table *table;
    db_block *block; /* null for a spawn until it commits */
    uint16_t row;
    bool spawned;
    bool destroyed;
    bool guarded;
    bool is_foreign; /* a parallel unit has written it, and it is not that unit's own */
    /* It is a row of a side table, where a spawn is an attach and a destroy is a detach. The commit
     * turns an attach into one that `revives` if the entity still has a dead row there. */
    bool is_side;
    bool revives;
    uint64_t written; /* columns, as are the next two */
    uint64_t enabled;
    uint64_t disabled;
    staged_column *columns; /* of a spawn, only those that have been lent */
    uint8_t *values;        /* a spawn's: a whole row */
} staged_row;

/* What follows the staged row of an attach: where its entity is, or null for the transaction's
 * spawn. */
typedef struct staged_host {
    db_block *block;
    uint32_t row;
} staged_host;

typedef struct arena_chunk {
    struct arena_chunk *next;
    size_t capacity;
    _Alignas(max_align_t) uint8_t data[];
} arena_chunk;

typedef struct write_set {
    const os_table *os;
    uint64_t room_bytes; /* below the transaction's limit */
    uint64_t chunk_bytes;
    arena_chunk *chunks; /* the newest first */
    uint8_t *free_start;
    size_t free_bytes;

    staged_row **rows;
    size_t count;
    size_t capacity;
    /* No row has a higher id, outside the side tables and in them. So a transaction that goes
     * through entities in the order of their ids needs no map. */
    uint64_t highest_ids[2];
    /* These two maps cover the first `numbered` and `clustered` rows, and catch up when they are
     * needed. */
    hash_map numbers; /* from an id to its position in `rows`, + 1 */
    size_t numbered;
    /* From a cluster to its staged rows. It also chains each table's spawns: from the table to the
     * position + 1 of its last, and from each spawn to that of the one before. A side table's chain
     * has the attaches to spawns. */
    hash_map clusters;
    size_t clustered;
} write_set;

/* Drops the rows, and leaves their memory alone. */
void write_set_forget(write_set *set);
/* Makes the memory of forgotten rows free for use again. */
void write_set_reset(write_set *set);
void write_set_release(write_set *set);

/* How far a write set has been filled. */
typedef struct write_set_extent {
    size_t count;
    arena_chunk *chunk;
    uint8_t *free_start;
    size_t free_bytes;
} write_set_extent;

static inline write_set_extent write_set_get_extent(const write_set *set) {
    return (write_set_extent){set->count, set->chunks, set->free_start, set->free_bytes};
}

/* Drops the rows from `count` on, and leaves their memory alone. */
void write_set_drop_rows(write_set *set, size_t count);
/* Makes the memory that was taken since an earlier extent free for use again. */
void write_set_rewind(write_set *set, const write_set_extent *extent);

/* Counts memory against the transaction's limit. PAWL_LIMIT if it does not fit. */
pawl_status write_set_charge(write_set *set, uint64_t bytes);
/* The slow part of write_set_allocate: adds a chunk with at least `bytes` free. */
pawl_status write_set_grow(write_set *set, size_t bytes);

/* Gives memory that lasts until the transaction ends. */
static inline pawl_status write_set_allocate(write_set *set, size_t bytes, void **memory) {
    bytes = round_up(bytes, sizeof(uint64_t));
    if (UNLIKELY(bytes > set->free_bytes)) {
        PAWL_TRY(write_set_grow(set, bytes));
    }
    *memory = set->free_start;
    set->free_start += bytes;
    set->free_bytes -= bytes;
    return PAWL_OK;
}

/* The alignment that suits any struct of this size, up to a cache line. */
static inline size_t alignment_for(size_t size) {
    return min_u64(size & (~size + 1), CACHE_LINE_BYTES);
}

/* Gives memory for a header, whose size is a multiple of 8, and an aligned value after it. */
static inline pawl_status write_set_allocate_value(write_set *set, size_t header_bytes, size_t size,
                                                   void **memory) {
    if (LIKELY(alignment_for(size) <= sizeof(uint64_t))) {
        return write_set_allocate(set, header_bytes + size, memory);
    }
    const size_t alignment = alignment_for(size);
    PAWL_TRY(write_set_allocate(set, header_bytes + size + alignment - sizeof(uint64_t), memory));
    *memory = (uint8_t *)*memory + ((~((uintptr_t)*memory + header_bytes) + 1) & (alignment - 1));
    return PAWL_OK;
}

/* Adds a row, for which `rows` has room. */
static inline void write_set_push(write_set *set, staged_row *row) {
    set->highest_ids[row->is_side] = max_u64(set->highest_ids[row->is_side], row->entity.id);
    set->rows[set->count++] = row;
}

/* Adds a row with nothing staged yet, and `extra_bytes` after it. */
static inline pawl_status write_set_add(write_set *set, db_table *table, pawl_entity entity,
                                        size_t extra_bytes, staged_row **added) {
    void *memory = NULL;
    PAWL_TRY(MEMORY_RESERVE(set->os, set->rows, set->capacity, set->count + 1));
    PAWL_TRY(write_set_allocate(set, sizeof(staged_row) + extra_bytes, &memory));
    *added = memory;
    **added = (staged_row){.entity = entity, .table = table, .is_side = table->is_side};
    write_set_push(set, *added);
    return PAWL_OK;
}

/* The slow part of write_set_find. */
staged_row *write_set_search(write_set *set, pawl_entity entity);

/* Returns the entity's staged row, or null. */
static inline staged_row *write_set_find(write_set *set, pawl_entity entity) {
    if (set->count > 8) {
        return entity.id <= set->highest_ids[0] ? write_set_search(set, entity) : NULL;
    }
    for (size_t i = 0; i < set->count; i++) {
        if (set->rows[i]->entity.id == entity.id && !set->rows[i]->is_side) {
            return set->rows[i];
        }
    }
    return NULL;
}

/* The slow part of write_set_find_side. */
staged_row *write_set_search_side(write_set *set, const db_table *side, pawl_entity entity);

/* Returns the entity's staged row in a side table, or null. */
static inline staged_row *write_set_find_side(write_set *set, const db_table *side,
                                              pawl_entity entity) {
    return entity.id <= set->highest_ids[1] ? write_set_search_side(set, side, entity) : NULL;
}

static inline staged_row *write_set_find_in(write_set *set, const db_table *table,
                                            pawl_entity entity) {
    return UNLIKELY(table->is_side) ? write_set_find_side(set, table, entity)
                                    : write_set_find(set, entity);
}

/* Brings the map that write_set_cluster reads up to date. */
pawl_status write_set_map_clusters(write_set *set);
/* A bit for each row of the cluster that was staged or had something attached at the last
 * write_set_map_clusters, and perhaps for some that were dropped. */
uint64_t write_set_cluster(const write_set *set, const db_block *block, uint32_t cluster);

/* Whether a side table's component may have been attached to a row of a block. */
bool write_set_attaches_in(const write_set *set, const db_table *side, const db_block *host);

/* The position + 1 of a table's last spawn, or of the one before a spawn; or 0. The clusters must
 * be mapped. */
static inline size_t write_set_spawn_before(const write_set *set, const void *table_or_spawn) {
    return hash_map_get(&set->clusters, (uintptr_t)table_or_spawn);
}

static inline staged_column *staged_column_of(const staged_row *row, uint32_t column) {
    staged_column *staged = row->columns;
    while (staged != NULL && staged->column != column) {
        staged = staged->next;
    }
    return staged;
}

/* The value that the transaction gave a column, or null. */
static inline uint8_t *staged_value(const staged_row *row, uint32_t column) {
    staged_column *staged =
        (row->written & bit(column)) != 0 ? staged_column_of(row, column) : NULL;
    if (staged != NULL) {
        return staged->value;
    }
    return row->spawned ? row->values + row->table->archetype->columns[column].offset : NULL;
}

static inline pawl_status staged_add_column(write_set *set, staged_row *row, uint32_t column,
                                            const void *value) {
    const uint32_t size = row->table->archetype->columns[column].size;
    void *memory = NULL;
    PAWL_TRY(write_set_allocate_value(set, sizeof(staged_column), size, &memory));
    staged_column *staged = memory;
    *staged = (staged_column){row->columns, column};
    bytes_copy(staged->value, value, size);
    row->columns = staged;
    row->written |= bit(column);
    return PAWL_OK;
}

static inline uint32_t slot_of(const staged_row *row) {
    return row->block->identity.first_slot + row->row;
}

static inline uint64_t staged_changed_columns(const staged_row *row) {
    return row->written | row->enabled | row->disabled;
}

/* The columns from which a row's location follows. Its table must have a grid. */
static inline uint64_t locating_columns(const db_table *table) {
    const space_layout *layout = &table->archetype->space;
    return bit(layout->position_column) |
           (layout->realm_column != NO_COLUMN ? bit(layout->realm_column) : 0);
}

#endif
