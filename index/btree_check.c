/* Tests the invariants that btree_node.h numbers. */
#include "index/btree_node.h"

typedef struct census {
    uint64_t nodes;
    uint64_t entries;
} census;

static bool is_issued_child(const btree *tree, uint32_t number) {
    return number > ROOT_NODE && number <= tree->issued;
}

/* The node's range is from `start` up to `end`, or has no end if that is null. */
static const char *check_entries(const btree *tree, btree_node *node, const uint64_t *start,
                                 const uint64_t *end) {
    const size_t words = tree->words;
    const uint32_t count = LOAD(&node->count);
    const bool inner = LOAD(&node->height) > 0;
    const uint32_t root_minimum = inner ? 2 : 0;
    if (count > tree->capacity || count < (node == tree->root ? root_minimum : tree->minimum)) {
        return "2: a node holds too few or too many entries";
    }
    if (count == 0) {
        return NULL;
    }
    for (uint32_t position = 1; position < count; position++) {
        uint64_t entry[BTREE_MAX_ENTRY_WORDS];
        entry_load(entry, node_entry(node, position, words), words);
        if (!entry_precedes(node_entry(node, position - 1, words), entry, false, words)) {
            return "3: a node's entries do not ascend";
        }
    }
    if (entry_precedes(node->entries, start, false, words) ||
        (end != NULL && !entry_precedes(node_entry(node, count - 1, words), end, false, words))) {
        return "4: an entry lies outside its node's range";
    }
    if (inner && !entry_precedes(node->entries, start, true, words)) {
        return "5: an inner node's first entry is not the start of its range";
    }
    return NULL;
}

static const char *check_subtree(const btree *tree, btree_node *node, const uint64_t *start,
                                 const uint64_t *end, census *census) {
    census->nodes++;
    if (LOAD(&node->version) % 2 != 0) {
        return "8: a change to a node never ended";
    }
    const char *fault = check_entries(tree, node, start, end);
    const size_t words = tree->words;
    const uint32_t count = LOAD(&node->count);
    const uint32_t height = LOAD(&node->height);
    for (uint32_t position = 0; position < count && fault == NULL; position++) {
        const uint32_t value = LOAD(&node_values(tree, node)[position]);
        if (height == 0) {
            census->entries++;
            fault = value == 0 ? "6: an entry has no references" : NULL;
        } else if (!is_issued_child(tree, value)) {
            fault = "7: a child is not a node that the pool has issued";
        } else if (LOAD(&node_at(tree, value)->height) != height - 1) {
            fault = "1: a child's height is not its parent's less one";
        } else {
            const bool last = position + 1 == count;
            uint64_t bounds[2 * BTREE_MAX_ENTRY_WORDS];
            entry_load(bounds, node_entry(node, position, words), last ? words : 2 * words);
            fault = check_subtree(tree, node_at(tree, value), bounds, last ? end : bounds + words,
                                  census);
        }
    }
    return fault;
}

const char *btree_check(const btree *tree) {
    static const uint64_t lowest[BTREE_MAX_ENTRY_WORDS] = {0};
    if (tree->root != node_at(tree, ROOT_NODE)) {
        return "1: the root is not node 1";
    }
    census census = {0};
    const char *fault = check_subtree(tree, tree->root, lowest, NULL, &census);
    if (fault != NULL) {
        return fault;
    }
    if (census.entries != tree->count) {
        return "6: the count is not the number of entries in the leaves";
    }
    uint32_t number = tree->first_free;
    for (; is_issued_child(tree, number) && census.nodes < tree->issued; census.nodes++) {
        number = node_at(tree, number)->next_free;
    }
    if (number != NO_NODE || census.nodes != tree->issued) {
        return "7: the tree and the free list do not add up to the nodes issued";
    }
    return NULL;
}
