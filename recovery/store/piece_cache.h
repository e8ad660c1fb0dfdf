/* The pieces that the log has changed since they were last written to the store. */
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
    size_t allocated;
    hash_map by_key; /* to the pieces in use; see find_piece */
    slab_pool slabs;
} piece_cache;

pawl_status piece_cache_open(piece_cache *cache, const os_table *os, store *of, size_t limit);
void piece_cache_close(piece_cache *cache);

/* Puts bytes into a stream's pieces, which are read from the store if need be. When the cache is
 * full it calls `drain`, which must write and clear it. */
pawl_status piece_cache_write(piece_cache *cache, uint32_t stream, uint64_t offset,
                              const uint8_t *bytes, size_t size, pawl_status (*drain)(void *user),
                              void *user);

/* Puts `pieces` in the order of their keys. */
void piece_cache_sort(piece_cache *cache);
void piece_cache_clear(piece_cache *cache);

#endif
