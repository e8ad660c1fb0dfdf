/* Maps an entity's id to its slot. It changes under the commit lock, and any open transaction
 * reads it without a lock.
 *
 * A leaf covers 4,096 consecutive ids of one lane, in the smallest of three forms, so memory
 * follows the entities and not the ids ever issued. An id's offset is its position in its leaf.
 * Leaves are found through the root, a hash table that is small enough to stay in the cache.
 *
 * 1. A leaf holds at least one id, except within a call that changes the map.
 * 2. The root and every sparse leaf have an empty entry, so a search always ends.
 * 3. A root or a leaf that is replaced goes to the garbage queue, because a reader may be in it. */
#ifndef PAWL_DB_STORAGE_ENTITY_MAP_H
#define PAWL_DB_STORAGE_ENTITY_MAP_H

#include "db/schema/ids.h"
#include "db/storage/garbage.h"
#include "os/base/error.h"

#define NO_SLOT UINT32_MAX

enum { LEAF_IDS = 4096 };

typedef enum leaf_form {
    LEAF_DENSE,  /* slot + 1 for each id */
    LEAF_SPARSE, /* a hash table of pairs: the id's offset + 1, and slot + 1 */
    /* A bit for each id, whose slot is `base` + its offset. This fits entities that were spawned
     * one after another, and finding them costs no cache miss. */
    LEAF_LINEAR,
    LEAF_FORM_MASK
} leaf_form;

typedef struct map_leaf {
    garbage garbage;
    leaf_form form;
    uint32_t count;
    uint32_t used;     /* sparse: pairs that are not empty, those of removed ids included */
    uint32_t capacity; /* sparse: of pairs */
    uint32_t base;
    atomic_bool is_full; /* linear: every bit is set */
    _Atomic uint32_t words[];
} map_leaf;

typedef struct map_root_entry {
    _Atomic uint64_t key;
    /* The leaf's address plus its form, so that a dense lookup need not read the leaf's header. */
    _Atomic(uint8_t *) leaf;
} map_root_entry;

typedef struct map_root {
    garbage garbage;
    uint32_t shift;
    size_t mask;
    size_t used;
    map_root_entry entries[];
} map_root;

typedef struct entity_map {
    _Atomic(map_root *) root;
    garbage_queue *garbage;
    slab_pool dense_slabs;
    spare_list dense_spares;
    uint64_t small_bytes; /* of the other leaves */
} entity_map;

pawl_status entity_map_open(entity_map *map, garbage_queue *queue);
/* The garbage must have been collected. */
void entity_map_close(entity_map *map);

/* Adds an id that is not in the map. The caller of this and of the other changes holds the
 * commit lock. */
pawl_status entity_map_insert(entity_map *map, pawl_entity entity, uint32_t slot);
/* Inserts some of `count` consecutive ids in consecutive slots, where that is quick and they are
 * not in the map. Returns how many. */
uint32_t entity_map_extend(entity_map *map, pawl_entity first, uint32_t slot, uint32_t count);
void entity_map_remove(entity_map *map, pawl_entity entity);

/* Gives an id another slot, in two steps, of which the second cannot fail. No id may be inserted or
 * removed between them. */
pawl_status entity_map_prepare_move(entity_map *map, pawl_entity entity, uint32_t slot);
void entity_map_move(entity_map *map, pawl_entity entity, uint32_t slot);

uint64_t entity_map_bytes(const entity_map *map);

static inline uint32_t map_offset(pawl_entity entity) {
    return (uint32_t)(id_sequence(entity) % LEAF_IDS);
}

/* The key of an id's leaf in the root. It is never 0, which stands for an empty entry. */
static inline uint64_t map_key(pawl_entity entity) {
    return entity.id | (uint64_t)(LEAF_IDS - 1) << ID_SEQUENCE_SHIFT;
}

/* The entry with the key, or the empty one where it would go. */
static inline map_root_entry *map_root_find(map_root *root, uint64_t key, bool *found) {
    for (size_t at = hash_word(key) >> root->shift;; at = (at + 1) & root->mask) {
        const uint64_t held = atomic_load_explicit(&root->entries[at].key, memory_order_acquire);
        if (held == key || held == 0) {
            *found = held == key;
            return &root->entries[at];
        }
    }
}

/* This and map_leaf_find return the slot of the id at `offset`, or NO_SLOT. */
uint32_t map_sparse_find(map_leaf *leaf, uint32_t offset);

static inline uint32_t map_leaf_find(map_leaf *leaf, leaf_form form, uint32_t offset) {
    if (form == LEAF_LINEAR) {
        const bool is_there =
            atomic_load_explicit(&leaf->is_full, memory_order_acquire) ||
            (atomic_load_explicit(&leaf->words[offset / 32], memory_order_acquire) >> offset % 32 &
             1) != 0;
        return LIKELY(is_there) ? leaf->base + offset : NO_SLOT;
    }
    return form == LEAF_DENSE ? atomic_load_explicit(&leaf->words[offset], memory_order_acquire) - 1
                              : map_sparse_find(leaf, offset);
}

/* Returns the `leaf` of the id's root entry, or null. */
static inline uint8_t *map_tagged_leaf(const entity_map *map, pawl_entity entity) {
    bool found = false;
    map_root_entry *entry = map_root_find(atomic_load_explicit(&map->root, memory_order_acquire),
                                          map_key(entity), &found);
    return found ? atomic_load_explicit(&entry->leaf, memory_order_acquire) : NULL;
}

static inline void entity_map_prefetch(const entity_map *map, pawl_entity entity) {
    const uint8_t *tagged = map_tagged_leaf(map, entity);
    if (tagged != NULL && ((uintptr_t)tagged & LEAF_FORM_MASK) == LEAF_DENSE) {
        __builtin_prefetch(&((const map_leaf *)tagged)->words[map_offset(entity)]);
    }
}

/* Returns the id's slot, or NO_SLOT. Takes no lock. */
static inline uint32_t entity_map_find(const entity_map *map, pawl_entity entity) {
    uint8_t *tagged = map_tagged_leaf(map, entity);
    const leaf_form form = (leaf_form)((uintptr_t)tagged & LEAF_FORM_MASK);
    return tagged != NULL ? map_leaf_find((map_leaf *)(tagged - form), form, map_offset(entity))
                          : NO_SLOT;
}

/* Asserts that every id in a leaf can be found, and that the counts are right. The caller holds the
 * commit lock. */
void entity_map_check_invariants(const entity_map *map);

#endif
