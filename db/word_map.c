#include "db/word_map.h"

#include "db/ids.h"

#include "os/error.h"

#include <string.h>

enum { MIN_CAPACITY = 64, KEEP_CAPACITY = 1 << 16 };

static word_pair *find(const word_map *map, uint64_t key) {
    const size_t mask = map->capacity - 1;
    size_t at = hash_word(key) >> __builtin_clzll(mask);
    while (map->pairs[at].key != key && map->pairs[at].key != 0) {
        at = (at + 1) & mask;
    }
    return &map->pairs[at];
}

uint64_t word_map_get(const word_map *map, uint64_t key) {
    return map->count > 0 ? find(map, key)->value : 0;
}

OUT_OF_LINE uint64_t *word_map_put(word_map *map, const os_table *os, uint64_t key) {
    if (map->count >= map->capacity / 2) {
        word_map grown = {NULL, max_u64(map->capacity * 2, MIN_CAPACITY), map->count};
        grown.pairs = memory_zeroed(os, grown.capacity * sizeof(word_pair));
        if (grown.pairs == NULL) {
            return NULL;
        }
        for (size_t i = 0; i < map->capacity; i++) {
            if (map->pairs[i].key != 0) {
                *find(&grown, map->pairs[i].key) = map->pairs[i];
            }
        }
        memory_release(os, map->pairs);
        *map = grown;
    }
    word_pair *pair = find(map, key);
    map->count += pair->key == 0;
    pair->key = key;
    return &pair->value;
}

OUT_OF_LINE void word_map_clear(word_map *map, const os_table *os) {
    if (map->capacity > KEEP_CAPACITY || map->capacity > 16 * map->count + MIN_CAPACITY) {
        word_map_release(map, os);
    } else if (map->count > 0) {
        memset(map->pairs, 0, map->capacity * sizeof(word_pair));
        map->count = 0;
    }
}

void word_map_release(word_map *map, const os_table *os) {
    memory_release(os, map->pairs);
    *map = (word_map){0};
}
