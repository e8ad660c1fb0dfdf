/* The general hash map: from a word that is not 0 to a word, for one thread at a time. A zeroed one
 * is empty.
 *
 * It is all in this header, and knows nothing of a database, so that the client library and the
 * `pawl` command can use it too. They pass a null `os`, which stands for malloc and free. Without
 * PAWL_ASSERTIONS it needs nothing linked but the C library.
 *
 * The map is one array of pairs, searched by linear probing from the key's home.
 *
 * 1. The capacity is 0 or a power of two, and at most half of the pairs are in use.
 * 2. No empty pair lies between a key's home and its pair. Removing a key closes the gap.
 * 3. An empty pair is all zeroes, and `count` is the number of the others. */
#ifndef PAWL_OS_BASE_HASH_MAP_H
#define PAWL_OS_BASE_HASH_MAP_H

#include "os/base/bits.h"
#include "os/base/invariant.h"
#include "os/base/os.h"

#include <stdlib.h>
#include <string.h>

enum { HASH_MAP_MIN_CAPACITY = 16, HASH_MAP_KEPT_CAPACITY = 1 << 16 };

typedef struct hash_pair {
    uint64_t key; /* 0: the pair is empty */
    union {
        uint64_t value;
        void *pointer;
    };
} hash_pair;

typedef struct hash_map {
    hash_pair *pairs; /* to visit every key, go through all `capacity` of them */
    size_t capacity;
    size_t count;
} hash_map;

/* Returns the index at which the search for a key starts. The capacity must not be 0. */
static inline size_t hash_map_home(const hash_map *map, uint64_t key) {
    return hash_word(key) >> __builtin_clzll(map->capacity - 1);
}

/* Returns the key's pair, or the empty one where it would go. The capacity must not be 0. */
static inline hash_pair *hash_map_probe(const hash_map *map, uint64_t key) {
    size_t at = hash_map_home(map, key);
    while (map->pairs[at].key != key && map->pairs[at].key != 0) {
        at = (at + 1) & (map->capacity - 1);
    }
    return &map->pairs[at];
}

/* Asserts invariants 1 to 3. */
static inline void hash_map_check_invariants(const hash_map *map) {
    ASSERT((map->capacity & (map->capacity - 1)) == 0 && map->count <= map->capacity / 2);
    size_t count = 0;
    for (size_t i = 0; i < map->capacity; i++) {
        const hash_pair *pair = &map->pairs[i];
        ASSERT(pair->key != 0 ? hash_map_probe(map, pair->key) == pair : pair->value == 0);
        count += pair->key != 0;
    }
    ASSERT(count == map->count);
}

/* Returns the key's value, or 0 if it is absent. */
static inline uint64_t hash_map_get(const hash_map *map, uint64_t key) {
    return map->count > 0 ? hash_map_probe(map, key)->value : 0;
}

/* Returns the key's pointer, or null if it is absent. */
static inline void *hash_map_get_pointer(const hash_map *map, uint64_t key) {
    return map->count > 0 ? hash_map_probe(map, key)->pointer : NULL;
}

static inline void hash_map_prefetch(const hash_map *map, uint64_t key) {
    if (map->count > 0) {
        __builtin_prefetch(&map->pairs[hash_map_home(map, key)]);
    }
}

/* Frees the map's memory, and leaves it empty. */
static inline void hash_map_release(hash_map *map, const os_table *os) {
    if (os == NULL) {
        free(map->pairs);
    } else if (map->pairs != NULL) {
        os->release(os, map->pairs);
    }
    *map = (hash_map){0};
}

/* The slow path of hash_map_reserve. */
__attribute__((unused)) OUT_OF_LINE static bool hash_map_grow(hash_map *map, const os_table *os,
                                                              size_t count) {
    if (HAS_ASSERTIONS) {
        hash_map_check_invariants(map);
    }
    hash_map grown = {NULL, HASH_MAP_MIN_CAPACITY, map->count};
    while (grown.capacity < 2 * count) {
        grown.capacity *= 2;
    }
    const size_t bytes = grown.capacity * sizeof(hash_pair);
    grown.pairs = os != NULL ? os->allocate(os, bytes, CACHE_LINE_BYTES) : malloc(bytes);
    if (grown.pairs == NULL) {
        return false;
    }
    memset(grown.pairs, 0, bytes);
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->pairs[i].key != 0) {
            *hash_map_probe(&grown, map->pairs[i].key) = map->pairs[i];
        }
    }
    hash_map_release(map, os);
    *map = grown;
    return true;
}

/* Makes room for `count` keys in total. Returns false, with the map unchanged, if memory runs
 * out. */
static inline bool hash_map_reserve(hash_map *map, const os_table *os, size_t count) {
    return LIKELY(count <= map->capacity / 2) || hash_map_grow(map, os, count);
}

/* Returns the key's pair, and adds it with the value 0 if the key is new. There must be room for a
 * new key. The pair is valid until the map next changes. */
static inline hash_pair *hash_map_claim(hash_map *map, uint64_t key) {
    ASSERT(key != 0 && map->capacity > 0);
    hash_pair *pair = hash_map_probe(map, key);
    map->count += pair->key == 0;
    pair->key = key;
    ASSERT(map->count <= map->capacity / 2);
    return pair;
}

/* Makes room for one more key, and returns a pointer to the value of hash_map_claim's pair. Returns
 * null if memory runs out. */
static inline uint64_t *hash_map_put(hash_map *map, const os_table *os, uint64_t key) {
    return hash_map_reserve(map, os, map->count + 1) ? &hash_map_claim(map, key)->value : NULL;
}

/* Removes a key that is in the map. */
static inline void hash_map_remove(hash_map *map, uint64_t key) {
    ASSERT(key != 0 && map->count > 0 && hash_map_probe(map, key)->key == key);
    const size_t mask = map->capacity - 1;
    size_t gap = (size_t)(hash_map_probe(map, key) - map->pairs);
    for (size_t at = (gap + 1) & mask; map->pairs[at].key != 0; at = (at + 1) & mask) {
        const size_t from_home = (at - hash_map_home(map, map->pairs[at].key)) & mask;
        if (from_home >= ((at - gap) & mask)) {
            map->pairs[gap] = map->pairs[at];
            gap = at;
        }
    }
    map->pairs[gap] = (hash_pair){0};
    map->count--;
}

/* Removes every key, and keeps the memory. */
static inline void hash_map_empty(hash_map *map) {
    if (HAS_ASSERTIONS) {
        hash_map_check_invariants(map);
    }
    if (map->count > 0) {
        memset(map->pairs, 0, map->capacity * sizeof(hash_pair));
        map->count = 0;
    }
}

/* Removes every key. The map keeps its memory, unless that is large or far more than it used. */
static inline void hash_map_clear(hash_map *map, const os_table *os) {
    if (map->capacity > HASH_MAP_KEPT_CAPACITY || map->capacity > 16 * (map->count + 4)) {
        hash_map_release(map, os);
    } else {
        hash_map_empty(map);
    }
}

#endif
