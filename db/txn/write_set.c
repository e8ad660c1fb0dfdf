#include "db/txn/write_set.h"

enum { MIN_CHUNK_BYTES = 2 << 10, MAX_CHUNK_BYTES = 1 << 20, KEEP_ROWS = 1 << 16 };

static void release_chunks(write_set *set, arena_chunk *chunk) {
    while (chunk != NULL) {
        arena_chunk *next = chunk->next;
        set->chunk_bytes -= chunk->capacity;
        memory_release(set->os, chunk);
        chunk = next;
    }
}

void write_set_forget(write_set *set) {
    if (UNLIKELY(set->numbered + set->clustered + set->clusters.count > 0)) {
        hash_map_clear(&set->numbers, set->os);
        hash_map_clear(&set->clusters, set->os);
        set->numbered = set->clustered = 0;
    }
    set->count = 0;
    set->highest_ids[0] = set->highest_ids[1] = 0;
}

void write_set_reset(write_set *set) {
    if (set->chunks != NULL) {
        release_chunks(set, set->chunks->next);
        set->chunks->next = NULL;
        set->free_start = set->chunks->data;
        set->free_bytes = set->chunks->capacity;
    }
    if (UNLIKELY(set->capacity > KEEP_ROWS || set->chunk_bytes > MAX_CHUNK_BYTES)) {
        write_set_release(set);
    }
}

static bool is_row_of(const staged_row *row, const db_table *side, pawl_entity entity) {
    return row->entity.id == entity.id && (side != NULL ? row->table == side : !row->is_side);
}

/* The key in `numbers` that a row of a side table has, or would get. No id has the top bit, and two
 * rows that meet take keys that follow each other. */
static uint64_t side_key(const write_set *set, const db_table *side, pawl_entity entity,
                         uint64_t *number) {
    uint64_t key = (entity.id + ((uint64_t)side->archetype->number << 52)) | bit(63);
    while ((*number = hash_map_get(&set->numbers, key)) != 0 &&
           !is_row_of(set->rows[*number - 1], side, entity)) {
        key = (key + 1) | bit(63);
    }
    return key;
}

static uint64_t key_of_row(const write_set *set, const staged_row *row) {
    uint64_t number = 0;
    return UNLIKELY(row->is_side) ? side_key(set, row->table, row->entity, &number)
                                  : row->entity.id;
}

/* Whether it is a spawn, or an attach to one. */
static bool is_chained(const staged_row *row) {
    return row->spawned && (!row->is_side || ((const staged_host *)(row + 1))->block == NULL);
}

void write_set_drop_rows(write_set *set, size_t count) {
    for (; set->numbered > count; set->numbered--) {
        hash_map_remove(&set->numbers, key_of_row(set, set->rows[set->numbered - 1]));
    }
    for (; set->clustered > count; set->clustered--) {
        const staged_row *row = set->rows[set->clustered - 1];
        if (is_chained(row)) {
            hash_map_claim(&set->clusters, (uintptr_t)row->table)->value =
                write_set_spawn_before(set, row);
            hash_map_remove(&set->clusters, (uintptr_t)row);
        }
    }
    set->count = count;
}

void write_set_rewind(write_set *set, const write_set_extent *extent) {
    while (set->chunks != extent->chunk) {
        arena_chunk *chunk = set->chunks;
        set->chunks = chunk->next;
        set->room_bytes += chunk->capacity;
        chunk->next = NULL;
        release_chunks(set, chunk);
    }
    set->free_start = extent->free_start;
    set->free_bytes = extent->free_bytes;
}

OUT_OF_LINE void write_set_release(write_set *set) {
    release_chunks(set, set->chunks);
    memory_release(set->os, (void *)set->rows);
    hash_map_release(&set->numbers, set->os);
    hash_map_release(&set->clusters, set->os);
    *set = (write_set){.os = set->os};
}

pawl_status write_set_charge(write_set *set, uint64_t bytes) {
    if (bytes > set->room_bytes) {
        return FAIL(PAWL_LIMIT, "the transaction would stage more than transaction_limit_bytes; "
                                "split it, or raise that");
    }
    set->room_bytes -= bytes;
    return PAWL_OK;
}

OUT_OF_LINE pawl_status write_set_grow(write_set *set, size_t bytes) {
    const uint64_t usual = min_u64(max_u64(2 * set->chunk_bytes, MIN_CHUNK_BYTES), MAX_CHUNK_BYTES);
    const size_t capacity = max_u64(bytes, min_u64(usual, set->room_bytes));
    PAWL_TRY(write_set_charge(set, capacity));
    arena_chunk *chunk = memory_allocate(set->os, sizeof *chunk + capacity);
    if (chunk == NULL) {
        return FAIL_MEMORY();
    }
    *chunk = (arena_chunk){set->chunks, capacity};
    set->chunks = chunk;
    set->chunk_bytes += capacity;
    set->free_start = chunk->data;
    set->free_bytes = capacity;
    return PAWL_OK;
}

/* `side` is null for the entity's own row. */
static inline staged_row *search(write_set *set, const db_table *side, pawl_entity entity) {
    for (; set->count > 8 && set->numbered < set->count; set->numbered++) {
        uint64_t *number =
            hash_map_put(&set->numbers, set->os, key_of_row(set, set->rows[set->numbered]));
        if (number == NULL) {
            break;
        }
        *number = set->numbered + 1;
    }
    /* Rows that the map had no memory for are searched one by one. */
    for (size_t i = set->numbered; i < set->count; i++) {
        if (is_row_of(set->rows[i], side, entity)) {
            return set->rows[i];
        }
    }
    uint64_t number = 0;
    if (side != NULL) {
        (void)side_key(set, side, entity, &number);
    } else if (entity.id < bit(63)) {
        number = hash_map_get(&set->numbers, entity.id);
    }
    return number != 0 ? set->rows[number - 1] : NULL;
}

OUT_OF_LINE staged_row *write_set_search(write_set *set, pawl_entity entity) {
    return search(set, NULL, entity);
}

OUT_OF_LINE staged_row *write_set_search_side(write_set *set, const db_table *side,
                                              pawl_entity entity) {
    return search(set, side, entity);
}

static uint64_t cluster_key(const db_block *block, uint32_t cluster) {
    return (uintptr_t)block + cluster;
}

/* No address has the top bit. Two keys that meet only make a scan look at a block in vain. */
static uint64_t attaches_key(const db_table *side, const db_block *host) {
    return ((uintptr_t)host + ((uint64_t)side->archetype->number << 48)) | bit(63);
}

pawl_status write_set_map_clusters(write_set *set) {
    for (; set->clustered < set->count; set->clustered++) {
        const staged_row *row = set->rows[set->clustered];
        if (!hash_map_reserve(&set->clusters, set->os, set->clusters.count + 2)) {
            return FAIL_MEMORY();
        }
        if (row->spawned && !is_chained(row)) {
            const staged_host *host = (const staged_host *)(row + 1);
            hash_map_claim(&set->clusters, cluster_key(host->block, host->row / CLUSTER_ROWS))
                ->value |= bit(host->row);
            hash_map_claim(&set->clusters, attaches_key(row->table, host->block))->value = 1;
        } else if (row->spawned) {
            hash_pair *last = hash_map_claim(&set->clusters, (uintptr_t)row->table);
            hash_map_claim(&set->clusters, (uintptr_t)row)->value = last->value;
            last->value = set->clustered + 1;
        } else {
            hash_map_claim(&set->clusters, cluster_key(row->block, row->row / CLUSTER_ROWS))
                ->value |= bit(row->row);
        }
    }
    return PAWL_OK;
}

uint64_t write_set_cluster(const write_set *set, const db_block *block, uint32_t cluster) {
    return hash_map_get(&set->clusters, cluster_key(block, cluster));
}

bool write_set_attaches_in(const write_set *set, const db_table *side, const db_block *host) {
    return set->clustered < set->count ||
           hash_map_get(&set->clusters, attaches_key(side, host)) != 0;
}
