#include "recovery/store/piece_cache.h"

#include "os/base/error.h"

#include <stdlib.h>
#include <string.h>

pawl_status piece_cache_open(piece_cache *cache, const os_table *os, store *backing, size_t limit) {
    ASSERT(limit > 0);
    *cache = (piece_cache){.os = os, .store = backing, .limit = limit};
    cache->pieces = memory_allocate(os, limit * sizeof(piece *));
    return cache->pieces != NULL && hash_map_reserve(&cache->by_key, os, limit) ? PAWL_OK
                                                                                : FAIL_MEMORY();
}

void piece_cache_close(piece_cache *cache) {
    if (cache->os != NULL) {
        slab_release_all(&cache->slabs, cache->os);
        memory_release(cache->os, (void *)cache->pieces);
        hash_map_release(&cache->by_key, cache->os);
    }
}

/* Returns the cached piece with this key, or null and in `*word` the hash key to add it under. A
 * piece's key is wider than a word, so two may fold into the same one. The later then takes the
 * next free word. */
static piece *find_piece(const piece_cache *cache, piece_key key, uint64_t *word) {
    for (*word = ((uint64_t)key.stream << 32 ^ key.number) | bit(63);;
         *word = (*word + 1) | bit(63)) {
        piece *found = hash_map_get_pointer(&cache->by_key, *word);
        if (found == NULL || (found->key.number == key.number && found->key.stream == key.stream)) {
            return found;
        }
    }
}

/* The cache is there for pieces that change again and again. While a world grows, nearly all are
 * new and are written once, so holding more of them would only take memory. */
static bool is_full(const piece_cache *cache) {
    enum { MOST_NEW_PIECES = 2048, OLD_SHARE = 8 };
    return cache->count == cache->limit ||
           (!cache->keeps_new && cache->new_count >= MOST_NEW_PIECES &&
            cache->count - cache->new_count <= cache->count / OLD_SHARE);
}

/* Finds a piece, or reads it from the store. Gives null if it is absent and the cache is full. */
static pawl_status get_piece(piece_cache *cache, piece_key key, piece **found) {
    uint64_t word = 0;
    *found = find_piece(cache, key, &word);
    if (*found != NULL || is_full(cache)) {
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
    cache->new_count += piece_trim(read->bytes, PIECE_BYTES) == 0;
    hash_map_claim(&cache->by_key, word)->pointer = read;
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
            ASSERT(cache->count == 0);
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
    if (HAS_ASSERTIONS) {
        piece_cache_check_invariants(cache);
    }
}

void piece_cache_clear(piece_cache *cache) {
    hash_map_empty(&cache->by_key);
    cache->count = cache->new_count = 0;
}

void piece_cache_check_invariants(const piece_cache *cache) {
    ASSERT(cache->count <= cache->allocated && cache->count <= cache->limit);
    ASSERT(cache->by_key.count == cache->count);
    for (size_t i = 0; i < cache->count; i++) {
        uint64_t word = 0;
        const piece *found = find_piece(cache, cache->pieces[i]->key, &word);
        ASSERT(found == cache->pieces[i]);
    }
}
