/* A set of entries in two B+trees, so that a reader of the present does not have to pass those that
 * only readers of earlier moments need. A moment is any number that grows.
 *
 * 1. An entry's references are those in `present` and in `past` together.
 * 2. No reader of `past_until` or a later moment needs a reference that is in `past`.
 * 3. A reference that moves is in `past`, and `past_until` is raised, before it leaves `present`.
 *    So a reader that looks in the opposite order cannot miss it.
 *
 * Entries are added to `present` directly. The rules for threads are those of btree.h. */
#ifndef PAWL_INDEX_SPLIT_TREE_H
#define PAWL_INDEX_SPLIT_TREE_H

#include "index/btree.h"

#include <stdatomic.h>

#define PRESENT_MOMENT UINT64_MAX

typedef struct split_tree {
    btree *present;
    _Atomic uint64_t past_until; /* 0 until there is a `past` */
    btree *past;
    const os_table *os;
    uint32_t key_words;
} split_tree;

pawl_status split_tree_open(split_tree *tree, const os_table *os, uint32_t key_words);

/* Frees both trees, and zeroes `tree`. It may be zeroed already. */
void split_tree_close(split_tree *tree);

/* Moves one of an entry's references to the past, because `moment` has no use for it. */
pawl_status split_tree_retire(split_tree *tree, const uint64_t *entry, uint64_t moment);

/* Brings all of an entry's references back to the present. No reader may be in the tree. */
pawl_status split_tree_recall(split_tree *tree, const uint64_t *entry);

/* Drops an entry's oldest reference, which is one of the past if it has any there. */
void split_tree_drop(split_tree *tree, const uint64_t *entry);

/* The slow part of split_tree_scan, which merges the past into its `count` entries. */
size_t split_tree_add_past(const split_tree *tree, const uint64_t *low, const uint64_t *high,
                           bool descending, uint64_t *found, size_t count, size_t capacity);

enum { SPLIT_TREE_SCAN_WORDS = 1024 }; /* the most that one scan may ask for */

/* Does what btree_scan does, with at least the entries that a reader of `moment` needs. */
static inline size_t split_tree_scan(const split_tree *tree, uint64_t moment, const uint64_t *low,
                                     const uint64_t *high, bool descending, uint64_t *found,
                                     size_t capacity) {
    const size_t count = btree_scan(tree->present, low, high, descending, found, capacity);
    return UNLIKELY(moment < atomic_load_explicit(&tree->past_until, memory_order_acquire))
               ? split_tree_add_past(tree, low, high, descending, found, count, capacity)
               : count;
}

uint64_t split_tree_bytes(const split_tree *tree);

/* Does what btree_check does, for both trees. */
const char *split_tree_check(const split_tree *tree);

#endif
