/* Which rows of an archetype carry an attachable component, so that a scan or a destroy need not
 * ask the side tables about every entity. The archetype's table is the host.
 *
 * 1. A row has its bit in `any` if some open snapshot sees the component attached to it. It may
 * have it otherwise too.
 * 2. A row has its bit in `sure` only if every open snapshot sees the component attached and
 * enabled.
 * 3. A block has bits only for the components that some of its rows may carry.
 *
 * Readers take no lock. All changes need the commit lock. */
#ifndef PAWL_DB_STORAGE_CARRIERS_H
#define PAWL_DB_STORAGE_CARRIERS_H

#include "db/storage/storage.h"

typedef struct carrier_bits {
    garbage garbage;
    db_table *side;
    struct carrier_bits *next; /* of the block; only for holders of the commit lock */
    _Atomic uint64_t any[BLOCK_CLUSTERS];
    _Atomic uint64_t sure[BLOCK_CLUSTERS];
} carrier_bits;

typedef struct carrier_directory {
    garbage garbage;
    uint32_t capacity;
    _Atomic(carrier_bits *) blocks[];
} carrier_directory;

/* What a side table keeps for one archetype. */
typedef struct side_host {
    _Atomic(carrier_directory *) directory;
    uint64_t watchers; /* those of the host's table that watch the component */
} side_host;

static inline db_table *side_table(const db_storage *storage, const schema_component *attachable) {
    ASSERT(attachable->is_attachable);
    return &storage->tables[attachable->table];
}

/* The bits of a host's block, or null if none of its rows carries the component. */
static inline carrier_bits *carriers_of(const db_table *side, const db_table *host,
                                        uint32_t block_number) {
    carrier_directory *directory =
        atomic_load_explicit(&side->hosts[host->archetype->number].directory, memory_order_acquire);
    return directory != NULL && block_number < directory->capacity
               ? atomic_load_explicit(&directory->blocks[block_number], memory_order_acquire)
               : NULL;
}

static inline bool carriers_have(const carrier_bits *bits, uint32_t row) {
    return (atomic_load_explicit(&bits->any[row / CLUSTER_ROWS], memory_order_relaxed) &
            bit(row)) != 0;
}

/* The first block from this one on that has bits, or MAX_TABLE_BLOCKS. */
uint32_t carriers_next_block(const db_table *side, const db_table *host, uint32_t block_number);

/* Gives a side table its map and its hosts. On failure, too, the caller closes it. */
pawl_status side_open(db_table *side, const db_schema *schema);
void side_close(db_table *side, const db_schema *schema);
uint64_t side_bytes(const db_table *side, const db_schema *schema);

/* Call it before a commit attaches the component to an entity that has a slot. */
pawl_status carriers_add(db_storage *storage, db_table *side, pawl_entity entity);

/* Call it before a commit detaches or disables it. */
void carriers_doubt(db_storage *storage, const db_table *side, pawl_entity entity);

/* Call it once every snapshot sees the last such change. */
void carriers_settle(db_storage *storage, const db_table *side, pawl_entity entity,
                     bool is_attached, bool is_enabled);

/* Gives a free slot the bits of the row that is about to move there. */
pawl_status carriers_copy_row(db_storage *storage, const db_block *from, uint32_t from_row,
                              db_block *to, uint32_t to_row);

/* Clears the bits of a slot in which no snapshot sees an entity. */
void carriers_forget_row(db_storage *storage, db_block *block, uint32_t row);

/* Tells the hosts' watchers that some rows of a side table have changed. `own_watchers`, by
 * archetype, are left out; it may be null. Needs no lock. */
void carriers_tell_watchers(const db_storage *storage, const db_block *side_block, uint32_t cluster,
                            uint64_t rows, const uint8_t *own_watchers);

#endif
