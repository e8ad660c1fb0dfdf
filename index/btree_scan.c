/* The B+tree's readers.
 *
 * A scan visits one leaf at a time, each from the root, and keeps a cursor that only moves forward:
 * from the end of one leaf's range to the next. A visit counts only if no version changed under it,
 * so it sees one range as it was at one moment, and the ranges of a scan neither overlap nor leave
 * a gap, however the tree is reshaped between visits. */
#include "index/btree_node.h"

#include "os/base/error.h"
#include "os/thread.h"

#include <string.h>

/* How many retries of one visit may fail before a reader asks the writer to pause. */
enum { PATIENT_VISITS = 16 };

typedef enum visit_result { VISIT_OVERTAKEN, VISIT_MORE, VISIT_DONE } visit_result;

typedef struct scan {
    const uint64_t *low;
    const uint64_t *high;
    uint64_t *found;
    size_t count;
    size_t capacity;
    uint64_t cursor[BTREE_MAX_ENTRY_WORDS]; /* replaces `low` or `high` after the first leaf */
} scan;

/* A leaf as it was at one version. `edge` is the boundary of its range in the scan's direction; the
 * last leaf in that direction has none. */
typedef struct leaf_view {
    btree_node *node;
    uint64_t version;
    bool has_edge;
    uint64_t edge[BTREE_MAX_ENTRY_WORDS];
} leaf_view;

static bool unchanged(const btree_node *node, uint64_t version) {
    return LOAD(&node->version) == version;
}

/* Descends to the leaf whose range holds `target`. Returns false if the writer changed a node on
 * the way. */
SPECIALISED bool find_leaf(const btree *tree, const uint64_t *target, leaf_view *leaf,
                           bool descending, size_t words) {
    btree_node *node = tree->root;
    uint64_t version = LOAD(&node->version);
    leaf->has_edge = false;
    while (version % 2 == 0 && LOAD(&node->height) > 0) {
        const uint32_t position = node_route(node, target, words);
        const uint32_t edge_position = descending ? position : position + 1;
        if (edge_position < LOAD(&node->count)) {
            entry_load(leaf->edge, node_entry(node, edge_position, words), words);
            leaf->has_edge = true;
        }
        const uint32_t number = LOAD(&node_values(tree, node)[position]);
        /* The first test shows that the number names a node; the second, that it was still this
         * child when its version was read. */
        if (UNLIKELY(!unchanged(node, version))) {
            return false;
        }
        btree_node *child = node_at(tree, number);
        node_prefetch(child);
        const uint64_t child_version = LOAD(&child->version);
        if (UNLIKELY(!unchanged(node, version))) {
            return false;
        }
        node = child;
        version = child_version;
    }
    leaf->node = node;
    leaf->version = version;
    return version % 2 == 0;
}

/* Moves the cursor to the first entry that could lie beyond the leaf. Returns VISIT_DONE instead if
 * the scan's range ends within the leaf. */
SPECIALISED visit_result advance(scan *scan, const leaf_view *leaf, bool descending, size_t words) {
    if (!leaf->has_edge || (descending ? !entry_less(scan->low, leaf->edge, words)
                                       : entry_less(scan->high, leaf->edge, words))) {
        return VISIT_DONE;
    }
    memcpy(scan->cursor, leaf->edge, words * sizeof(uint64_t));
    if (descending) {
        /* A range includes its start, so subtract one, with a borrow. */
        for (size_t word = words; word-- > 0 && scan->cursor[word]-- == 0;) {
        }
        scan->high = scan->cursor;
    } else {
        scan->low = scan->cursor;
    }
    return VISIT_MORE;
}

/* Copies the wanted entries of one leaf. Returns VISIT_OVERTAKEN, with the scan where it was, if
 * the writer changed the leaf or the way to it meanwhile. */
SPECIALISED visit_result visit_leaf(const btree *tree, scan *scan, bool descending, size_t words) {
    const uint64_t *start = descending ? scan->high : scan->low;
    const uint64_t *stop = descending ? scan->low : scan->high;
    leaf_view leaf;
    if (!find_leaf(tree, start, &leaf, descending, words)) {
        return VISIT_OVERTAKEN;
    }
    const uint32_t count = LOAD(&leaf.node->count);
    const uint32_t rank = node_rank(leaf.node, count, start, descending, words);
    const size_t ahead = descending ? rank : count - rank;
    const size_t room = scan->capacity - scan->count;
    const size_t most = min_u64(ahead, room);
    uint64_t *found = scan->found + scan->count * words;
    size_t taken = 0;
    for (; taken < most; taken++) {
        const size_t position = descending ? rank - 1 - taken : rank + taken;
        uint64_t *entry = found + taken * words;
        entry_load(entry, node_entry(leaf.node, position, words), words);
        if (descending ? entry_less(entry, stop, words) : entry_less(stop, entry, words)) {
            break;
        }
    }
    if (UNLIKELY(!unchanged(leaf.node, leaf.version))) {
        return VISIT_OVERTAKEN;
    }
    scan->count += taken;
    ASSERT(scan->count <= scan->capacity);
    return taken < ahead || taken == room ? VISIT_DONE : advance(scan, &leaf, descending, words);
}

static visit_result visit(const btree *tree, scan *scan, bool descending) {
    if (tree->words == NARROW_WORDS) {
        return descending ? visit_leaf(tree, scan, true, NARROW_WORDS)
                          : visit_leaf(tree, scan, false, NARROW_WORDS);
    }
    if (tree->words == GRID_WORDS && !descending) {
        return visit_leaf(tree, scan, false, GRID_WORDS);
    }
    return visit_leaf(tree, scan, descending, tree->words);
}

/* Repeats a visit until it succeeds. A writer that keeps changing one leaf could spoil every
 * attempt, so in the end the reader asks it to pause. That request is all that a reader ever writes
 * to the tree. */
static visit_result visit_again(const btree *tree, scan *scan, bool descending) {
    visit_result result = VISIT_OVERTAKEN;
    for (uint32_t i = 0; i < PATIENT_VISITS && result == VISIT_OVERTAKEN; i++) {
        result = visit(tree, scan, descending);
    }
    if (result == VISIT_OVERTAKEN) {
        _Atomic uint32_t *starving_readers = &((btree *)tree)->starving_readers;
        atomic_fetch_add(starving_readers, 1);
        while ((result = visit(tree, scan, descending)) == VISIT_OVERTAKEN) {
            /* The writer may have been descheduled in the middle of a change. */
            thread_yield();
        }
        atomic_fetch_sub(starving_readers, 1);
    }
    return result;
}

size_t btree_scan(const btree *tree, const uint64_t *low, const uint64_t *high, bool descending,
                  uint64_t *found, size_t capacity) {
    /* No initialiser, which would clear the whole cursor for every lookup. */
    scan scan;
    scan.low = low;
    scan.high = high;
    scan.found = found;
    scan.count = 0;
    scan.capacity = capacity;
    for (visit_result result = capacity > 0 ? VISIT_MORE : VISIT_DONE; result == VISIT_MORE;) {
        result = visit(tree, &scan, descending);
        if (UNLIKELY(result == VISIT_OVERTAKEN)) {
            result = visit_again(tree, &scan, descending);
        }
    }
    return scan.count;
}
