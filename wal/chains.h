/* The open chains of codec.h, each under its unit's stream and offset. The log's writer has one
 * set, and the checkpointer another that follows it. One thread at a time uses a set. A zeroed one
 * with its `os` set is empty. */
#ifndef PAWL_WAL_CHAINS_H
#define PAWL_WAL_CHAINS_H

#include "os/base/hash_map.h"
#include "wal/codec.h"

typedef struct chain_set {
    const os_table *os;
    hash_map by_unit;
    uint64_t open_bytes; /* the size of the open chains' units */
    uint64_t memory_bytes;
} chain_set;

/* Spreads a unit's stream and offset over a key for a hash map. Units whose keys collide take the
 * next that chain_next_key gives. */
static inline uint64_t chain_key(uint32_t stream, uint64_t offset) {
    return ((uint64_t)stream << 44 ^ offset) | bit(63);
}

static inline uint64_t chain_next_key(uint64_t key) {
    return (key + 1) | bit(63);
}

/* Returns the unit's chain, with room for `words`, and counts that size as open. Its own `words` is
 * 0 if it was not open. Returns null when memory runs out, or if `open_bytes` would pass
 * `limit_bytes`. */
codec_chain *chains_find(chain_set *chains, uint32_t stream, uint64_t offset, uint32_t words,
                         uint64_t limit_bytes);

/* Ends every chain. The memory of those that were open is kept for their units' next chains. */
void chains_end_all(chain_set *chains);

void chains_release(chain_set *chains);

#endif
