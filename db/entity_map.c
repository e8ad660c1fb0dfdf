#include "db/entity_map.h"

#include "os/error.h"

#include <string.h>

enum { DENSE_FROM = 256, SPARSE_BELOW = 128, MIN_SPARSE_CAPACITY = 4, MIN_ROOT_CAPACITY = 16 };

static uint32_t load_cell(const _Atomic uint32_t *cell) {
    return atomic_load_explicit(cell, memory_order_acquire);
}

static void store_cell(_Atomic uint32_t *cell, uint32_t value) {
    atomic_store_explicit(cell, value, memory_order_release);
}

/* The pair for `place`, or the empty one where it would go. */
static _Atomic uint32_t *sparse_pair(map_leaf *leaf, uint32_t place, bool *found) {
    for (size_t at = hash_word(place) >> 40;; at++) {
        _Atomic uint32_t *pair = &leaf->cells[(at & (leaf->capacity - 1)) * 2];
        const uint32_t held = load_cell(pair);
        if (held == place + 1 || held == 0) {
            *found = held != 0;
            return pair;
        }
    }
}

_Atomic uint32_t *map_sparse_cell(map_leaf *leaf, uint32_t place) {
    bool found = false;
    _Atomic uint32_t *pair = sparse_pair(leaf, place, &found);
    return found ? pair + 1 : NULL;
}

static void leaf_put(map_leaf *leaf, uint32_t place, uint32_t cell) {
    leaf->count++;
    if (leaf->capacity == 0) {
        store_cell(&leaf->cells[place], cell);
        return;
    }
    bool found = false;
    _Atomic uint32_t *pair = sparse_pair(leaf, place, &found);
    leaf->used += !found;
    store_cell(pair + 1, cell);
    store_cell(pair, place + 1);
}

static map_leaf *leaf_of(const map_root_entry *entry) {
    uint8_t *tagged = atomic_load_explicit(&entry->leaf, memory_order_relaxed);
    return tagged != NULL ? (map_leaf *)(tagged - ((uintptr_t)tagged & 1)) : NULL;
}

static map_leaf *new_leaf(entity_map *map, uint32_t count) {
    const os_table *os = map->garbage->os;
    if (count >= DENSE_FROM) {
        const size_t bytes = sizeof(map_leaf) + LEAF_IDS * sizeof(uint32_t);
        void *spare = spare_take(&map->dense_spares);
        return spare != NULL ? memset(spare, 0, bytes) : slab_take(&map->dense_slabs, os, bytes);
    }
    uint32_t capacity = MIN_SPARSE_CAPACITY;
    while (capacity < count * 3) {
        capacity *= 2;
    }
    map_leaf *leaf = memory_zeroed(os, sizeof *leaf + 2 * sizeof(uint32_t) * capacity);
    if (leaf != NULL) {
        leaf->capacity = capacity;
    }
    return leaf;
}

static void replace_leaf(entity_map *map, map_root_entry *entry, map_leaf *leaf) {
    map_leaf *old = leaf_of(entry);
    uint8_t *tagged = leaf != NULL ? (uint8_t *)leaf + (leaf->capacity > 0) : NULL;
    atomic_store_explicit(&entry->leaf, tagged, memory_order_release);
    if (old != NULL) {
        garbage_retire(map->garbage, &old->garbage, old->capacity == 0 ? &map->dense_spares : NULL);
    }
}

/* Gives the entry a leaf with its ids, and room for one more. */
static bool rebuild_leaf(entity_map *map, map_root_entry *entry) {
    map_leaf *old = leaf_of(entry);
    map_leaf *leaf = new_leaf(map, old != NULL ? old->count + 1 : 1);
    if (leaf == NULL) {
        return false;
    }
    for (uint32_t i = 0; old != NULL && i < (old->capacity > 0 ? old->capacity : LEAF_IDS); i++) {
        const size_t pair = 2 * (size_t)i;
        const uint32_t cell = load_cell(&old->cells[old->capacity > 0 ? pair + 1 : i]);
        if (cell != 0) {
            leaf_put(leaf, old->capacity > 0 ? load_cell(&old->cells[pair]) - 1 : i, cell);
        }
    }
    replace_leaf(map, entry, leaf);
    return true;
}

static pawl_status rebuild_root(entity_map *map) {
    map_root *old = atomic_load_explicit(&map->root, memory_order_relaxed);
    size_t leaves = 1;
    for (size_t i = 0; old != NULL && i <= old->mask; i++) {
        leaves += leaf_of(&old->entries[i]) != NULL;
    }
    size_t capacity = MIN_ROOT_CAPACITY;
    while (capacity < leaves * 4) {
        capacity *= 2;
    }
    map_root *root =
        memory_zeroed(map->garbage->os, sizeof *root + capacity * sizeof(map_root_entry));
    if (root == NULL) {
        return FAIL_MEMORY();
    }
    root->mask = capacity - 1;
    root->shift = (uint32_t)__builtin_clzll(root->mask);
    for (size_t i = 0; old != NULL && i <= old->mask; i++) {
        uint8_t *leaf = atomic_load_explicit(&old->entries[i].leaf, memory_order_relaxed);
        if (leaf != NULL) {
            const uint64_t key = atomic_load_explicit(&old->entries[i].key, memory_order_relaxed);
            bool found = false;
            map_root_entry *entry = map_root_find(root, key, &found);
            atomic_init(&entry->key, key);
            atomic_init(&entry->leaf, leaf);
            root->used++;
        }
    }
    atomic_store_explicit(&map->root, root, memory_order_release);
    if (old != NULL) {
        garbage_retire(map->garbage, &old->garbage, NULL);
    }
    return PAWL_OK;
}

pawl_status entity_map_open(entity_map *map, garbage_queue *queue) {
    map->garbage = queue;
    map->dense_spares.limit = SIZE_MAX; /* they belong to the slabs */
    return rebuild_root(map);
}

void entity_map_close(entity_map *map) {
    map_root *root = atomic_load(&map->root);
    if (root == NULL) {
        return;
    }
    const os_table *os = map->garbage->os;
    for (size_t i = 0; i <= root->mask; i++) {
        map_leaf *leaf = leaf_of(&root->entries[i]);
        if (leaf != NULL && leaf->capacity > 0) {
            memory_release(os, leaf);
        }
    }
    memory_release(os, root);
    slab_release_all(&map->dense_slabs, os);
}

static map_root_entry *entry_of(entity_map *map, pawl_entity entity, bool *found) {
    return map_root_find(atomic_load_explicit(&map->root, memory_order_relaxed), map_key(entity),
                         found);
}

pawl_status entity_map_insert(entity_map *map, pawl_entity entity, uint32_t slot) {
    bool found = false;
    map_root_entry *entry = entry_of(map, entity, &found);
    if (UNLIKELY(!found)) {
        map_root *root = atomic_load_explicit(&map->root, memory_order_relaxed);
        if (root->used >= root->mask / 2) {
            PAWL_TRY(rebuild_root(map));
            root = atomic_load_explicit(&map->root, memory_order_relaxed);
            entry = entry_of(map, entity, &found);
        }
        root->used++;
        atomic_store_explicit(&entry->key, map_key(entity), memory_order_release);
    }
    map_leaf *leaf = leaf_of(entry);
    if (UNLIKELY(leaf == NULL || (leaf->capacity > 0 && leaf->used >= leaf->capacity / 4 * 3))) {
        if (!rebuild_leaf(map, entry)) {
            return FAIL_MEMORY();
        }
        leaf = leaf_of(entry);
    }
    leaf_put(leaf, map_place(entity), slot + 1);
    return PAWL_OK;
}

void entity_map_remove(entity_map *map, pawl_entity entity) {
    bool found = false;
    map_root_entry *entry = entry_of(map, entity, &found);
    map_leaf *leaf = leaf_of(entry);
    store_cell(entity_map_cell(map, entity), 0);
    leaf->count--;
    if (leaf->count == 0) {
        replace_leaf(map, entry, NULL);
    } else if (leaf->count < (leaf->capacity > 0 ? leaf->capacity / 16 : SPARSE_BELOW)) {
        (void)rebuild_leaf(map, entry); /* the larger leaf serves as well */
    }
}
