#include "recovery/store/piece_cache.h"

#include "db/schema/ids.h"
#include "db/schema/values.h"
#include "os/base/error.h"

#include <stdlib.h>
#include <string.h>

pawl_status piece_cache_open(piece_cache *cache, const os_table *os, store *of, size_t limit) {
    size_t capacity = 16;
    while (capacity < 2 * limit) {
        capacity *= 2;
    }
    *cache = (piece_cache){.os = os, .store = of, .limit = limit, .table_mask = capacity - 1};
    cache->pieces = memory_allocate(os, limit * sizeof(piece *));
    cache->table = memory_zeroed(os, capacity * sizeof *cache->table);
    return cache->pieces != NULL && cache->table != NULL ? PAWL_OK : FAIL_MEMORY();
}

void piece_cache_close(piece_cache *cache) {
    if (cache->os != NULL) {
        slab_release_all(&cache->slabs, cache->os);
        memory_release(cache->os, (void *)cache->pieces);
        memory_release(cache->os, cache->table);
    }
}

/* Null if that needs room that the cache does not have. */
static pawl_status get_piece(piece_cache *cache, piece_key key, piece **found) {
    /* Neighbouring pieces get neighbouring entries, four to a group. */
    size_t at = (hash_word((uint64_t)key.stream << 32 ^ key.number / 4) >> 32) * 4 + key.number % 4;
    cached_piece *entry = NULL;
    while ((entry = &cache->table[at & cache->table_mask])->piece != NULL &&
           (entry->key.number != key.number || entry->key.stream != key.stream)) {
        at++;
    }
    *found = entry->piece;
    if (*found != NULL || cache->count == cache->limit) {
        return PAWL_OK;
    }
    if (cache->count == cache->allocated) {
        cache->pieces[cache->count] = slab_take(&cache->slabs, cache->os, sizeof(piece));
        if (cache->pieces[cache->count] == NULL) {
            return FAIL_MEMORY();
        }
        cache->allocated++;
    }
    piece *read = cache->pieces[cache->count];
    read->key = key;
    PAWL_TRY(store_read(cache->store, read));
    cache->count++;
    *entry = (cached_piece){key, read};
    *found = read;
    return PAWL_OK;
}

pawl_status piece_cache_write(piece_cache *cache, uint32_t stream, uint64_t offset,
                              const uint8_t *bytes, size_t size, pawl_status (*drain)(void *user),
                              void *user) {
    while (size > 0) {
        piece *changed = NULL;
        PAWL_TRY(get_piece(cache, (piece_key){stream, offset / PIECE_BYTES}, &changed));
        if (changed == NULL) {
            PAWL_TRY(drain(user));
            continue;
        }
        const size_t part = min_u64(size, PIECE_BYTES - offset % PIECE_BYTES);
        if (bytes != NULL) {
            bytes_copy(changed->bytes + offset % PIECE_BYTES, bytes, part);
            bytes += part;
        } else {
            memset(changed->bytes + offset % PIECE_BYTES, 0, part);
        }
        offset += part;
        size -= part;
    }
    return PAWL_OK;
}

static int compare_pieces(const void *a, const void *b) {
    const piece_key left = (*(piece *const *)a)->key;
    const piece_key right = (*(piece *const *)b)->key;
    if (left.stream != right.stream) {
        return left.stream < right.stream ? -1 : 1;
    }
    return (left.number > right.number) - (left.number < right.number);
}

void piece_cache_sort(piece_cache *cache) {
    qsort((void *)cache->pieces, cache->count, sizeof(piece *), compare_pieces);
}

void piece_cache_clear(piece_cache *cache) {
    memset(cache->table, 0, (cache->table_mask + 1) * sizeof *cache->table);
    cache->count = 0;
}
