/* Holds changed pieces until they are written to the store. The checkpointer and a draft each
 * have one. One thread at a time may use it.
 *
 * 1. `count` is at most `allocated`, and at most `limit`.
 * 2. `by_key` leads to each piece in use and to nothing else, so no two of them share a key. */
#ifndef PAWL_RECOVERY_STORE_PIECE_CACHE_H
#define PAWL_RECOVERY_STORE_PIECE_CACHE_H

#include "os/base/hash_map.h"
#include "os/base/slab.h"
#include "recovery/store/store.h"

typedef struct piece_cache {
    const os_table *os;
    store *store;
    size_t limit;   /* of pieces */
    piece **pieces; /* the first `count` are in use, and up to `allocated` are spare */
    size_t count;
    size_t new_count; /* of those, the ones that the store lacks */
    bool keeps_new;   /* those do not make it drain before `limit` */
    size_t allocated;
    hash_map by_key; /* to the pieces in use; see find_piece */
    slab_pool slabs;
} piece_cache;

/* Opens an empty cache for at most `limit` pieces. The caller closes it even after a failure. */
pawl_status piece_cache_open(piece_cache *cache, const os_table *os, store *backing, size_t limit);
void piece_cache_close(piece_cache *cache);

/* Copies bytes into a stream's pieces, and first reads from the store any piece that it lacks.
 * Null `bytes` stands for zeroes. When the cache is full it calls `drain`, which must write and
 * clear it. */
pawl_status piece_cache_write(piece_cache *cache, uint32_t stream, uint64_t offset,
                              const uint8_t *bytes, size_t size, pawl_status (*drain)(void *user),
                              void *user);

/* Puts `pieces` in the order of their keys. */
void piece_cache_sort(piece_cache *cache);

/* Forgets every piece, and keeps their memory for reuse. */
void piece_cache_clear(piece_cache *cache);

/* Asserts invariants 1 and 2. */
void piece_cache_check_invariants(const piece_cache *cache);

#endif
