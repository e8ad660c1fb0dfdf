/* A hash table of things that hold their own link, and compare their own keys. */
#ifndef PAWL_ECS_CLIENTS_CHAINS_H
#define PAWL_ECS_CLIENTS_CHAINS_H

#include "os/base/memory.h"

typedef struct chained {
    struct chained *next;
    uint64_t hash; /* its top bits choose the chain */
} chained;

typedef struct chains {
    chained **heads;
    size_t capacity;
    size_t count;
} chains;

static inline chained **chains_head(const chains *table, uint64_t hash) {
    return &table->heads[hash >> __builtin_clzll(table->capacity - 1)];
}

/* The first of a chain that has all with this hash. */
static inline chained *chains_first(const chains *table, uint64_t hash) {
    return table->count > 0 ? *chains_head(table, hash) : NULL;
}

pawl_status chains_add(chains *table, const os_table *os, chained *added);
void chains_remove(chains *table, const chained *removed);
/* Empties the table, frees its memory, and returns all that it held as one chain. */
chained *chains_take_all(chains *table, const os_table *os);

#endif
