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

void write_set_drop_rows(write_set *set, size_t count) {
    for (; set->numbered > count; set->numbered--) {
        hash_map_remove(&set->numbers, set->rows[set->numbered - 1]->entity.id);
    }
    for (; set->clustered > count; set->clustered--) {
        const staged_row *row = set->rows[set->clustered - 1];
        if (row->spawned) {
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

OUT_OF_LINE staged_row *write_set_search(write_set *set, pawl_entity entity) {
    for (; set->numbered < set->count; set->numbered++) {
        uint64_t *number =
            hash_map_put(&set->numbers, set->os, set->rows[set->numbered]->entity.id);
        if (number == NULL) {
            break;
        }
        *number = set->numbered + 1;
    }
    /* Rows that the map had no memory for are searched one by one. */
    for (size_t i = set->numbered; i < set->count; i++) {
        if (set->rows[i]->entity.id == entity.id) {
            return set->rows[i];
        }
    }
    const uint64_t number = hash_map_get(&set->numbers, entity.id);
    return number != 0 ? set->rows[number - 1] : NULL;
}

static uint64_t cluster_key(const db_block *block, uint32_t cluster) {
    return (uintptr_t)block + cluster;
}

pawl_status write_set_map_clusters(write_set *set) {
    for (; set->clustered < set->count; set->clustered++) {
        const staged_row *row = set->rows[set->clustered];
        if (!hash_map_reserve(&set->clusters, set->os, set->clusters.count + 2)) {
            return FAIL_MEMORY();
        }
        if (row->spawned) {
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
