/* The B+tree's nodes. Private to index/btree*.c.
 *
 * Leaves and inner nodes have one layout. A node is 1 KiB, which holds 50 entries of one key word,
 * or the least power of two that holds 15 wider ones.
 *
 *   offset   size                  field
 *   0        8                     version: odd while the writer changes the node
 *   8        2                     count of entries
 *   10       2                     height: 0 for a leaf
 *   12       4                     the next free node, while this one is free
 *   16       8 * words * capacity  entries
 *   then     4 * capacity          a value per entry: a leaf's reference count, or a child's number
 *
 * Invariants. btree_check tests 1 to 8. The writer asserts 9 when it inserts or moves entries.
 *   1. The root is node 1. A child's height is its parent's less one.
 *   2. A node holds at most `capacity` entries and at least `minimum`. The root may hold fewer, but
 *      an inner root holds two.
 *   3. A node's entries ascend strictly.
 *   4. A node covers a range, and its entries lie within it. The root covers everything. Child i
 *      covers from its parent's entry i up to, but without, entry i + 1 or the parent's own end.
 *   5. An inner node's first entry is the start of its range, so that entries move between inner
 *      nodes exactly as they do between leaves.
 *   6. Every entry of a leaf has a reference, and `count` is the number of those entries.
 *   7. Every node that the pool has issued is either in the tree or on the free list.
 *   8. Between changes, every version is even.
 *   9. A node's version advances whenever its entries, children or range change, and when it is
 *      freed. If its range changes or it is freed, its parent's version is odd throughout.
 *  10. A node stays mapped, stays a node and keeps its version until the tree is destroyed. So a
 *      reader that races with the writer reads stale words at worst, and sees from the version
 *      that it must not use them.
 *
 * The writer stores with release and readers load with acquire. A reader that sees any store of a
 * change therefore also sees the odd version before it, and needs no fence. */
#ifndef PAWL_INDEX_BTREE_NODE_H
#define PAWL_INDEX_BTREE_NODE_H

#include "index/btree.h"
#include "os/base/error.h"
#include "os/base/memory.h"

#include <stdatomic.h>

enum {
    GRID_WORDS = 3, /* the length of a grid's entry */
    NARROW_NODE_BYTES = 1024,
    GROUP_ENTRIES = 7, /* about the square root of a narrow node's capacity */
    NO_NODE = 0,
    ROOT_NODE = 1,
    SLAB_COUNT = 32,
    /* Inner nodes have five children or more, and there are fewer than 2^32 nodes. */
    MAX_LEVELS = 16
};

/* SPECIALISED functions take `words`, the length of an entry. Their callers test it once against
 * NARROW_WORDS and GRID_WORDS and pass the constant, which gives those their own unrolled code. */

#define LOAD(object) atomic_load_explicit(object, memory_order_acquire)
#define STORE(object, value) atomic_store_explicit(object, value, memory_order_release)

typedef _Atomic uint64_t shared_word;
typedef _Atomic uint32_t shared_value;

typedef struct btree_node {
    _Atomic uint64_t version;
    _Atomic uint16_t count;
    _Atomic uint16_t height;
    uint32_t next_free;
    shared_word entries[];
} btree_node;

struct btree {
    const os_table *os;
    btree_node *root;
    uint32_t words; /* in an entry, with the id */
    uint32_t capacity;
    uint32_t minimum;
    uint32_t slack; /* the least room in a node that is worth moving entries for */
    uint32_t node_bytes;
    uint32_t values_offset;
    /* Slab i holds the 2^i nodes from number 2^i on. */
    uint8_t *slabs[SLAB_COUNT];

    /* How many readers have had to retry too often. The writer pauses while there are any. */
    _Alignas(CACHE_LINE_BYTES) _Atomic uint32_t starving_readers;

    /* Only the writer uses the rest, so it is kept off the cache lines that readers need. */
    _Alignas(CACHE_LINE_BYTES) uint64_t count;
    uint32_t slab_count;
    uint32_t issued;      /* nodes 1 to `issued` are in the tree or on the free list */
    uint32_t most_issued; /* the highest that `issued` has been */
    uint32_t first_free;
};

/* Allocates slabs until the pool can issue `count` nodes beyond those on the free list. */
pawl_status btree_pool_reserve(btree *tree, uint64_t count);
/* Returns the number of a free or reserved node, of which there must be one. The node's contents
 * are stale. */
uint32_t btree_pool_take(btree *tree);
/* Puts a node on the free list. Readers may still be inside it. */
void btree_pool_give(btree *tree, uint32_t number);
void btree_pool_destroy(btree *tree);

static inline btree_node *node_at(const btree *tree, uint32_t number) {
    const uint32_t slab = 31 - (uint32_t)__builtin_clz(number);
    const size_t index = number - (UINT32_C(1) << slab);
    return (btree_node *)(tree->slabs[slab] + index * tree->node_bytes);
}

static inline shared_word *node_entry(btree_node *node, size_t position, size_t words) {
    return node->entries + position * words;
}

static inline shared_value *node_values(const btree *tree, btree_node *node) {
    return (shared_value *)((uint8_t *)node + tree->values_offset);
}

static inline btree_node *node_child(const btree *tree, btree_node *node, uint32_t position) {
    return node_at(tree, LOAD(&node_values(tree, node)[position]));
}

SPECIALISED void entry_load(uint64_t *to, const shared_word *from, size_t words) {
    for (size_t word = 0; word < words; word++) {
        to[word] = LOAD(&from[word]);
    }
}

SPECIALISED void entry_store(shared_word *to, const uint64_t *from, size_t words) {
    for (size_t word = 0; word < words; word++) {
        STORE(&to[word], from[word]);
    }
}

/* Returns whether `entry` is below `target`, or with `or_equal`, whether it is not above it. */
SPECIALISED bool entry_precedes(const shared_word *entry, const uint64_t *target, bool or_equal,
                                size_t words) {
    if (words == NARROW_WORDS) {
        const __uint128_t stored = word_pair(LOAD(&entry[0]), LOAD(&entry[1]));
        const __uint128_t wanted = word_pair(target[0], target[1]);
        return or_equal ? stored <= wanted : stored < wanted;
    }
    if (words == GRID_WORDS) {
        /* Compares as a subtraction would: the two low words only decide the borrow. */
        const __uint128_t stored = word_pair(LOAD(&entry[1]), LOAD(&entry[2]));
        const __uint128_t wanted = word_pair(target[1], target[2]);
        return word_pair(LOAD(&entry[0]), 0) <
               word_pair(target[0], or_equal ? stored <= wanted : stored < wanted);
    }
    for (size_t word = 0; word < words; word++) {
        const uint64_t stored = LOAD(&entry[word]);
        if (stored != target[word]) {
            return stored < target[word];
        }
    }
    return or_equal;
}

/* Starts all of a narrow node's cache misses at once, instead of one after another. */
static inline void node_prefetch(const btree_node *node) {
#pragma GCC unroll 16
    for (size_t offset = 0; offset < NARROW_NODE_BYTES; offset += CACHE_LINE_BYTES) {
        __builtin_prefetch((const uint8_t *)node + offset);
    }
}

/* Computes node_rank by counting whole groups of entries, and then entries within one group. That
 * is twice the comparisons of a binary search, but in two rounds instead of six, and it measures
 * faster. AVX2 in either round measures no faster. */
SPECIALISED size_t rank_by_groups(btree_node *node, size_t count, const uint64_t *target,
                                  bool or_equal, size_t words) {
    /* A copy can stay in registers across the atomic loads. */
    const uint64_t wanted[GRID_WORDS] = {target[0], target[1], target[words - 1]};
    size_t groups = 0;
    for (size_t last = GROUP_ENTRIES - 1; last < count; last += GROUP_ENTRIES) {
        groups += entry_precedes(node_entry(node, last, words), wanted, or_equal, words);
    }
    size_t rank = min_u64(groups * GROUP_ENTRIES, count - (GROUP_ENTRIES - 1));
    const shared_word *group = node_entry(node, rank, words);
#pragma GCC unroll 8
    for (size_t i = 0; i < GROUP_ENTRIES - 1; i++) {
        rank += entry_precedes(group + i * words, wanted, or_equal, words);
    }
    return rank;
}

/* Returns how many of the node's first `count` entries precede `target`. The result is at most
 * `count` even if the node is being changed. */
SPECIALISED uint32_t node_rank(btree_node *node, uint32_t count, const uint64_t *target,
                               bool or_equal, size_t words) {
    if (words <= GRID_WORDS && words >= NARROW_WORDS && count >= GROUP_ENTRIES) {
        return (uint32_t)rank_by_groups(node, count, target, or_equal, words);
    }
    if (count == 0) {
        return 0;
    }
    uint32_t first = 0;
    for (uint32_t length = count; length > 1; length -= length / 2) {
        const shared_word *middle = node_entry(node, first + length / 2, words);
        /* A mask, because a branch here would be mispredicted every other time. */
        first += length / 2 & -(uint32_t)entry_precedes(middle, target, or_equal, words);
    }
    return first + entry_precedes(node_entry(node, first, words), target, or_equal, words);
}

/* Returns the position of the child whose range holds `target`. The result is within the node even
 * if the node is being changed. */
SPECIALISED uint32_t node_route(btree_node *node, const uint64_t *target, size_t words) {
    const uint32_t rank = node_rank(node, LOAD(&node->count), target, true, words);
    return rank - (rank > 0);
}

#endif
