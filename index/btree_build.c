/* Fills a B+tree from sorted entries, level by level from the leaves up. */
#include "index/btree_node.h"

#include "os/base/error.h"
#include "os/base/memory.h"
#include "os/crew.h"

/* What the nodes of one level will hold: the caller's `entries` if they are leaves, and otherwise
 * the consecutive nodes from `first_child` on. */
typedef struct level {
    uint16_t height;
    size_t count;
    const uint64_t *entries;
    uint32_t first_child;
} level;

/* Returns how many nodes `count` entries are spread over. Each keeps some room, or the first
 * additions after an open would each split a node. */
static size_t nodes_for(const btree *tree, size_t count) {
    const size_t fill = tree->capacity - tree->slack;
    return count <= tree->capacity ? 1 : (count + fill - 1) / fill;
}

static void fill_node(const btree *tree, btree_node *node, const level *level, size_t first,
                      size_t count) {
    ASSERT(count <= tree->capacity);
    const size_t words = tree->words;
    shared_value *values = node_values(tree, node);
    STORE(&node->height, level->height);
    STORE(&node->count, (uint16_t)count);
    if (level->height == 0) {
        entry_store(node->entries, level->entries + first * words, count * words);
        for (size_t position = 0; position < count; position++) {
            STORE(&values[position], 1);
        }
        return;
    }
    for (size_t position = 0; position < count; position++) {
        const uint32_t child = level->first_child + (uint32_t)(first + position);
        /* A level's first node covers everything from zero. */
        uint64_t start[BTREE_MAX_ENTRY_WORDS] = {0};
        if (first + position > 0) {
            entry_load(start, node_at(tree, child)->entries, words);
        }
        entry_store(node_entry(node, position, words), start, words);
        STORE(&values[position], child);
    }
}

/* Spreads a level evenly over new nodes, so that the last is not left short. Returns the level
 * above. */
static level fill_level(btree *tree, const level *below) {
    const level above = {.height = (uint16_t)(below->height + 1),
                         .count = nodes_for(tree, below->count),
                         .first_child = tree->issued + 1};
    size_t first = 0;
    for (size_t i = 0; i < above.count; i++) {
        const size_t count = (below->count - first) / (above.count - i);
        fill_node(tree, node_at(tree, btree_pool_take(tree)), below, first, count);
        first += count;
    }
    return above;
}

static bool all_distinct(const uint64_t *sorted, size_t count, size_t words) {
    for (size_t i = 1; i < count; i++) {
        if (!entry_less(sorted + (i - 1) * words, sorted + i * words, words)) {
            return false;
        }
    }
    return true;
}

/* Replaces the tree's entries by sorted ones that are distinct. A failure changes nothing. */
static pawl_status fill(btree *tree, const uint64_t *entries, size_t count) {
    uint64_t needed = ROOT_NODE;
    for (size_t nodes = nodes_for(tree, count); nodes > 1; nodes = nodes_for(tree, nodes)) {
        needed += nodes;
    }
    PAWL_TRY(btree_pool_reserve(tree, needed - min_u64(needed, tree->issued)));
    /* Starting the pool afresh gives the nodes consecutive numbers. */
    tree->issued = ROOT_NODE;
    tree->first_free = NO_NODE;
    level level = {.count = count, .entries = entries};
    while (level.count > tree->capacity) {
        level = fill_level(tree, &level);
    }
    if (count > 0) {
        fill_node(tree, tree->root, &level, 0, level.count);
    }
    tree->count = count;
    ASSERT(btree_check(tree) == NULL);
    return PAWL_OK;
}

pawl_status btree_build(btree *tree, uint64_t *entries, size_t count) {
    if (tree->count != 0) {
        return FAIL(PAWL_MISUSE, "an index can be bulk-built only while it is empty");
    }
    PAWL_TRY(crew_sort(tree->os, entries, count, tree->words - 1));
    if (!all_distinct(entries, count, tree->words)) {
        return FAIL(PAWL_INVALID, "an index was given the same key and id twice");
    }
    return fill(tree, entries, count);
}

/* Returns the number of references below a node. Unless `to` is null, it gets an entry for each. */
static size_t list_references(const btree *tree, btree_node *node, uint64_t *to) {
    const size_t words = tree->words;
    const uint32_t count = LOAD(&node->count);
    const bool is_leaf = LOAD(&node->height) == 0;
    size_t listed = 0;
    for (uint32_t i = 0; i < count && !is_leaf; i++) {
        listed += list_references(tree, node_child(tree, node, i),
                                  to != NULL ? to + listed * words : NULL);
    }
    for (uint32_t i = 0; i < count && is_leaf; i++) {
        const uint32_t references = LOAD(&node_values(tree, node)[i]);
        for (uint32_t k = 0; to != NULL && k < references; k++) {
            to[(listed + k + 1) * words - 1] = LOAD(&node_entry(node, i, words)[words - 1]);
        }
        listed += references;
    }
    return listed;
}

/* Moves the repeats among sorted entries to the end, and returns how many entries come before. */
static size_t set_repeats_aside(uint64_t *entries, size_t count, size_t words) {
    size_t kept = count > 0;
    for (size_t i = 1; i < count; i++) {
        uint64_t *next = entries + i * words;
        if (next[words - 1] == entries[kept * words - 1]) {
            continue;
        }
        for (size_t word = 0; kept < i && word < words; word++) {
            const uint64_t repeat = entries[kept * words + word];
            entries[kept * words + word] = next[word];
            next[word] = repeat;
        }
        kept++;
    }
    return kept;
}

pawl_status btree_rekey(btree *tree, void (*rekey)(void *user, uint64_t *entries, size_t count),
                        void *user) {
    const size_t count = list_references(tree, tree->root, NULL);
    const size_t bytes = count * tree->words * sizeof(uint64_t);
    uint64_t *entries = count > 0 ? memory_allocate(tree->os, bytes) : NULL;
    if (entries == NULL) {
        return count > 0 ? FAIL_MEMORY() : PAWL_OK;
    }
    (void)list_references(tree, tree->root, entries);
    rekey(user, entries, count);
    pawl_status status = sort_entries(tree->os, entries, count, tree->words - 1);
    const size_t distinct = status == PAWL_OK ? set_repeats_aside(entries, count, tree->words) : 0;
    if (status == PAWL_OK) {
        status = fill(tree, entries, distinct);
    }
    for (size_t i = distinct; status == PAWL_OK && i < count; i++) {
        (void)btree_add(tree, entries + i * tree->words, 1); /* it is there, so this cannot fail */
    }
    memory_release(tree->os, entries);
    return status;
}
