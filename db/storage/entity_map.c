#include "db/storage/entity_map.h"

#include <string.h>

enum {
    DENSE_FROM = 256,
    DENSE_UNTIL = 128,
    LINEAR_FROM = 24,
    LINEAR_UNTIL = 8,
    MIN_SPARSE_CAPACITY = 4,
    MIN_ROOT_CAPACITY = 16
};

static uint32_t load_word(const _Atomic uint32_t *word) {
    return atomic_load_explicit(word, memory_order_acquire);
}

static void store_word(_Atomic uint32_t *word, uint32_t value) {
    atomic_store_explicit(word, value, memory_order_release);
}

/* The pair for `offset`, or the empty one where it would go. */
static _Atomic uint32_t *sparse_pair(map_leaf *leaf, uint32_t offset, bool *found) {
    for (size_t at = hash_word(offset) >> 40;; at++) {
        _Atomic uint32_t *pair = &leaf->words[(at & (leaf->capacity - 1)) * 2];
        const uint32_t held = load_word(pair);
        if (held == offset + 1 || held == 0) {
            *found = held != 0;
            return pair;
        }
    }
}

OUT_OF_LINE uint32_t map_sparse_find(map_leaf *leaf, uint32_t offset) {
    bool found = false;
    const _Atomic uint32_t *pair = sparse_pair(leaf, offset, &found);
    return found ? load_word(pair + 1) - 1 : NO_SLOT;
}

/* Adds the id at `offset` to the leaf or, if `slot` is NO_SLOT, removes it. */
static void leaf_set(map_leaf *leaf, uint32_t offset, uint32_t slot) {
    leaf->count += slot != NO_SLOT ? 1 : UINT32_MAX;
    if (leaf->form == LEAF_LINEAR) {
        store_word(&leaf->words[offset / 32],
                   load_word(&leaf->words[offset / 32]) ^ 1U << offset % 32);
        atomic_store_explicit(&leaf->is_full, leaf->count == LEAF_IDS, memory_order_release);
    } else if (leaf->form == LEAF_DENSE) {
        store_word(&leaf->words[offset], slot + 1);
    } else {
        bool found = false;
        _Atomic uint32_t *pair = sparse_pair(leaf, offset, &found);
        leaf->used += !found;
        store_word(pair + 1, slot + 1);
        store_word(pair, offset + 1);
    }
}

/* Visits the leaf's ids, with `*at` starting at 0. False after the last, or for a null leaf. */
static bool leaf_next(map_leaf *leaf, uint32_t *at, uint32_t *offset, uint32_t *slot) {
    while (leaf != NULL && *at < (leaf->form == LEAF_SPARSE ? leaf->capacity : LEAF_IDS)) {
        const size_t number = (*at)++;
        const bool is_sparse = leaf->form == LEAF_SPARSE;
        *offset = is_sparse ? load_word(&leaf->words[2 * number]) - 1 : (uint32_t)number;
        *slot = is_sparse ? load_word(&leaf->words[2 * number + 1]) - 1
                          : map_leaf_find(leaf, leaf->form, *offset);
        if (*slot != NO_SLOT) {
            return true;
        }
    }
    return false;
}

static map_leaf *leaf_of(const map_root_entry *entry) {
    uint8_t *tagged = atomic_load_explicit(&entry->leaf, memory_order_relaxed);
    return tagged != NULL ? (map_leaf *)(tagged - ((uintptr_t)tagged & LEAF_FORM_MASK)) : NULL;
}

static size_t leaf_bytes(leaf_form form, uint32_t capacity) {
    const size_t words[] = {[LEAF_DENSE] = LEAF_IDS,
                            [LEAF_SPARSE] = 2 * (size_t)capacity,
                            [LEAF_LINEAR] = LEAF_IDS / 32};
    return sizeof(map_leaf) + words[form] * sizeof(uint32_t);
}

static map_leaf *new_leaf(entity_map *map, leaf_form form, uint32_t count) {
    const os_table *os = map->garbage->os;
    uint32_t capacity = MIN_SPARSE_CAPACITY;
    while (capacity < count * 3) {
        capacity *= 2;
    }
    const size_t bytes = leaf_bytes(form, capacity);
    map_leaf *leaf = form == LEAF_DENSE ? spare_take(&map->dense_spares) : NULL;
    if (leaf != NULL) {
        memset(leaf, 0, bytes);
    } else {
        leaf =
            form == LEAF_DENSE ? slab_take(&map->dense_slabs, os, bytes) : memory_zeroed(os, bytes);
    }
    if (leaf != NULL) {
        leaf->form = form;
        leaf->capacity = capacity;
    }
    return leaf;
}

static uint64_t small_bytes(const map_leaf *leaf) {
    return leaf != NULL && leaf->form != LEAF_DENSE ? leaf_bytes(leaf->form, leaf->capacity) : 0;
}

static void replace_leaf(entity_map *map, map_root_entry *entry, map_leaf *leaf) {
    map_leaf *old = leaf_of(entry);
    atomic_store_explicit(&entry->leaf, leaf != NULL ? (uint8_t *)leaf + leaf->form : NULL,
                          memory_order_release);
    map->small_bytes += small_bytes(leaf) - small_bytes(old);
    if (old != NULL) {
        garbage_retire(map->garbage, &old->garbage, leaf_bytes(old->form, old->capacity),
                       old->form == LEAF_DENSE ? &map->dense_spares : NULL);
    }
}

/* Replaces the entry's leaf by one with the same ids and room for one more, whose slot is `base`
 * + its offset. Returns false when memory runs out. */
OUT_OF_LINE static bool rebuild_leaf(entity_map *map, map_root_entry *entry, uint32_t base) {
    map_leaf *old = leaf_of(entry);
    const uint32_t count = old != NULL ? old->count + 1 : 1;
    uint32_t offset = 0;
    uint32_t slot = 0;
    bool is_linear = count >= LINEAR_FROM;
    for (uint32_t at = 0; is_linear && leaf_next(old, &at, &offset, &slot);) {
        is_linear = slot == base + offset;
    }
    const leaf_form otherwise = count >= DENSE_FROM ? LEAF_DENSE : LEAF_SPARSE;
    map_leaf *leaf = new_leaf(map, is_linear ? LEAF_LINEAR : otherwise, count);
    if (leaf == NULL) {
        return false;
    }
    leaf->base = base;
    for (uint32_t at = 0; leaf_next(old, &at, &offset, &slot);) {
        leaf_set(leaf, offset, slot);
    }
    replace_leaf(map, entry, leaf);
    return true;
}

OUT_OF_LINE static pawl_status rebuild_root(entity_map *map) {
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
        garbage_retire(map->garbage, &old->garbage, (old->mask + 1) * sizeof(map_root_entry), NULL);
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
        if (leaf != NULL && leaf->form != LEAF_DENSE) {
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
    ASSERT_LOCKED(map->garbage->lock);
    ASSERT(slot != NO_SLOT && entity_map_find(map, entity) == NO_SLOT);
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
    const uint32_t base = slot - map_offset(entity);
    const map_leaf *leaf = leaf_of(entry);
    const bool fits =
        leaf != NULL && (leaf->form == LEAF_LINEAR
                             ? leaf->base == base
                             : leaf->form == LEAF_DENSE || leaf->used < leaf->capacity / 4 * 3);
    if (UNLIKELY(!fits) && !rebuild_leaf(map, entry, base)) {
        return FAIL_MEMORY();
    }
    leaf_set(leaf_of(entry), map_offset(entity), slot);
    return PAWL_OK;
}

uint32_t entity_map_extend(entity_map *map, pawl_entity first, uint32_t slot, uint32_t count) {
    ASSERT_LOCKED(map->garbage->lock);
    bool found = false;
    map_root_entry *entry = entry_of(map, first, &found);
    map_leaf *leaf = found ? leaf_of(entry) : NULL;
    const uint32_t offset = map_offset(first);
    if (leaf == NULL || leaf->form != LEAF_LINEAR || leaf->base != slot - offset) {
        return 0;
    }
    _Atomic uint32_t *word = &leaf->words[offset / 32];
    const uint32_t added = (uint32_t)min_u64(count, 32 - offset % 32);
    const uint32_t bits = UINT32_MAX >> (32 - added) << offset % 32;
    if ((load_word(word) & bits) != 0) {
        return 0;
    }
    store_word(word, load_word(word) | bits);
    leaf->count += added;
    atomic_store_explicit(&leaf->is_full, leaf->count == LEAF_IDS, memory_order_release);
    return added;
}

void entity_map_remove(entity_map *map, pawl_entity entity) {
    ASSERT_LOCKED(map->garbage->lock);
    ASSERT(entity_map_find(map, entity) != NO_SLOT);
    bool found = false;
    map_root_entry *entry = entry_of(map, entity, &found);
    map_leaf *leaf = leaf_of(entry);
    leaf_set(leaf, map_offset(entity), NO_SLOT);
    const uint32_t least[] = {[LEAF_DENSE] = DENSE_UNTIL,
                              [LEAF_SPARSE] = leaf->capacity / 16,
                              [LEAF_LINEAR] = LINEAR_UNTIL};
    if (leaf->count == 0) {
        replace_leaf(map, entry, NULL);
    } else if (leaf->count < least[leaf->form]) {
        (void)rebuild_leaf(map, entry, leaf->base); /* if this fails, the old leaf stays */
    }
}

pawl_status entity_map_prepare_move(entity_map *map, pawl_entity entity, uint32_t slot) {
    ASSERT_LOCKED(map->garbage->lock);
    ASSERT(entity_map_find(map, entity) != NO_SLOT);
    bool found = false;
    map_root_entry *entry = entry_of(map, entity, &found);
    return leaf_of(entry)->form != LEAF_LINEAR ||
                   rebuild_leaf(map, entry, slot - map_offset(entity))
               ? PAWL_OK
               : FAIL_MEMORY();
}

void entity_map_move(entity_map *map, pawl_entity entity, uint32_t slot) {
    ASSERT_LOCKED(map->garbage->lock);
    bool found = false;
    map_leaf *leaf = leaf_of(entry_of(map, entity, &found));
    leaf->count--;
    leaf_set(leaf, map_offset(entity), slot);
    ASSERT(entity_map_find(map, entity) == slot);
}

uint64_t entity_map_bytes(const entity_map *map) {
    return map->small_bytes + slab_used_bytes(&map->dense_slabs) +
           (atomic_load(&map->root)->mask + 1) * sizeof(map_root_entry);
}

static void check_leaf(map_leaf *leaf) {
    uint32_t count = 0;
    uint32_t offset = 0;
    uint32_t slot = 0;
    for (uint32_t at = 0; leaf_next(leaf, &at, &offset, &slot); count++) {
        ASSERT(map_leaf_find(leaf, leaf->form, offset) == slot);
    }
    ASSERT(count > 0 && count == leaf->count);
    ASSERT(leaf->form != LEAF_SPARSE || (count <= leaf->used && leaf->used < leaf->capacity));
}

void entity_map_check_invariants(const entity_map *map) {
    ASSERT_LOCKED(map->garbage->lock);
    const map_root *root = atomic_load(&map->root);
    size_t used = 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i <= root->mask; i++) {
        map_leaf *leaf = leaf_of(&root->entries[i]);
        used += atomic_load(&root->entries[i].key) != 0;
        if (leaf != NULL) {
            check_leaf(leaf);
            bytes += small_bytes(leaf);
        }
    }
    ASSERT(used == root->used && used <= root->mask && bytes == map->small_bytes);
}
