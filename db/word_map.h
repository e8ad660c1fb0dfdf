/* A private hash table from a word that is not 0 to a word. */
#ifndef PAWL_DB_WORD_MAP_H
#define PAWL_DB_WORD_MAP_H

#include "os/memory.h"

typedef struct word_pair {
    uint64_t key;
    uint64_t value;
} word_pair;

typedef struct word_map {
    word_pair *pairs;
    size_t capacity;
    size_t count;
} word_map;

/* 0 for an absent key. */
uint64_t word_map_get(const word_map *map, uint64_t key);
/* The key's value, which starts as 0. Null when memory runs out. */
uint64_t *word_map_put(word_map *map, const os_table *os, uint64_t key);
/* Keeps the memory, unless it is far more than was used. */
void word_map_clear(word_map *map, const os_table *os);
void word_map_release(word_map *map, const os_table *os);

#endif
