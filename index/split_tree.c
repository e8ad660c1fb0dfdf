#include "index/split_tree.h"

#include "os/base/error.h"
#include "os/base/invariant.h"

#include <string.h>

pawl_status split_tree_open(split_tree *tree, const os_table *os, uint32_t key_words) {
    *tree = (split_tree){.present = btree_create(os, key_words), .os = os, .key_words = key_words};
    return tree->present != NULL ? PAWL_OK : FAIL_MEMORY();
}

void split_tree_close(split_tree *tree) {
    btree_destroy(tree->present);
    btree_destroy(tree->past);
    *tree = (split_tree){0};
}

pawl_status split_tree_retire(split_tree *tree, const uint64_t *entry, uint64_t moment) {
    ASSERT(moment >= atomic_load(&tree->past_until));
    if (tree->past == NULL && (tree->past = btree_create(tree->os, tree->key_words)) == NULL) {
        return FAIL_MEMORY();
    }
    PAWL_TRY(btree_add(tree->past, entry, 1));
    atomic_store_explicit(&tree->past_until, moment, memory_order_release);
    btree_drop(tree->present, entry, 1);
    return PAWL_OK;
}

static uint32_t past_references(const split_tree *tree, const uint64_t *entry) {
    return tree->past != NULL && btree_count(tree->past) > 0 ? btree_references(tree->past, entry)
                                                             : 0;
}

pawl_status split_tree_recall(split_tree *tree, const uint64_t *entry) {
    const uint32_t references = past_references(tree, entry);
    if (UNLIKELY(references > 0)) {
        PAWL_TRY(btree_add(tree->present, entry, references));
        btree_drop(tree->past, entry, references);
    }
    return PAWL_OK;
}

void split_tree_drop(split_tree *tree, const uint64_t *entry) {
    btree_drop(past_references(tree, entry) > 0 ? tree->past : tree->present, entry, 1);
}

OUT_OF_LINE size_t split_tree_add_past(const split_tree *tree, const uint64_t *low,
                                       const uint64_t *high, bool descending, uint64_t *found,
                                       size_t count, size_t capacity) {
    const uint32_t words = tree->key_words + 1;
    uint64_t present[SPLIT_TREE_SCAN_WORDS];
    uint64_t past[SPLIT_TREE_SCAN_WORDS];
    ASSERT(capacity * words <= SPLIT_TREE_SCAN_WORDS);
    memcpy(present, found, count * words * sizeof *found);
    const uint64_t *left = present;
    const uint64_t *right = past;
    const uint64_t *left_end = left + count * words;
    const uint64_t *right_end =
        right + btree_scan(tree->past, low, high, descending, past, capacity) * words;
    for (count = 0; count < capacity && (left < left_end || right < right_end); count++) {
        int order = left < left_end ? -1 : 1;
        if (left < left_end && right < right_end) {
            order = key_compare(left, right, words) * (descending ? -1 : 1);
        }
        memcpy(found + count * words, order <= 0 ? left : right, words * sizeof *found);
        left += order <= 0 ? words : 0;
        right += order >= 0 ? words : 0;
    }
    return count;
}

uint64_t split_tree_bytes(const split_tree *tree) {
    return btree_bytes(tree->present) + (tree->past != NULL ? btree_bytes(tree->past) : 0);
}

const char *split_tree_check(const split_tree *tree) {
    const char *fault = btree_check(tree->present);
    return fault == NULL && tree->past != NULL ? btree_check(tree->past) : fault;
}
