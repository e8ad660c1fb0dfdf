#include "ecs/clients/chains.h"

#include "os/base/error.h"

enum { MIN_CAPACITY = 64 };

static void push(chained **list, chained *added) {
    added->next = *list;
    *list = added;
}

chained *chains_take_all(chains *table, const os_table *os) {
    chained *all = NULL;
    for (size_t i = 0; i < table->capacity; i++) {
        while (table->heads[i] != NULL) {
            chained *taken = table->heads[i];
            table->heads[i] = taken->next;
            push(&all, taken);
        }
    }
    memory_release(os, (void *)table->heads);
    *table = (chains){0};
    return all;
}

pawl_status chains_add(chains *table, const os_table *os, chained *added) {
    if (table->count >= table->capacity / 2) {
        chains grown = {NULL, max_u64(table->capacity * 2, MIN_CAPACITY), table->count};
        grown.heads = (chained **)memory_zeroed(os, grown.capacity * sizeof(chained *));
        if (grown.heads == NULL) {
            return FAIL_MEMORY();
        }
        for (chained *rest = chains_take_all(table, os); rest != NULL;) {
            chained *moved = rest;
            rest = rest->next;
            push(chains_head(&grown, moved->hash), moved);
        }
        *table = grown;
    }
    push(chains_head(table, added->hash), added);
    table->count++;
    return PAWL_OK;
}

void chains_remove(chains *table, const chained *removed) {
    chained **link = chains_head(table, removed->hash);
    while (*link != removed) {
        link = &(*link)->next;
    }
    *link = removed->next;
    table->count--;
}
