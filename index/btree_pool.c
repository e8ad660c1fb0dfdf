/* Memory for the B+tree's nodes. Slabs double in size, so a small tree is small, a large one sits
 * on huge pages, and a node's number gives its address. Readers may still be inside a freed node,
 * so it is kept for reuse and no slab is given back before the tree is destroyed. */
#include "index/btree_node.h"

#include "os/base/error.h"

static size_t slab_bytes(const btree *tree, uint32_t slab) {
    return (size_t)tree->node_bytes << slab;
}

pawl_status btree_pool_reserve(btree *tree, uint64_t count) {
    const uint64_t last = tree->issued + count;
    if (last > UINT32_MAX) {
        return FAIL(PAWL_LIMIT, "an index cannot have 2^32 nodes or more");
    }
    while (last >> tree->slab_count != 0) {
        uint8_t *slab = memory_allocate_large(tree->os, slab_bytes(tree, tree->slab_count));
        if (slab == NULL) {
            return FAIL_MEMORY();
        }
        tree->slabs[tree->slab_count++] = slab;
    }
    return PAWL_OK;
}

uint32_t btree_pool_take(btree *tree) {
    const uint32_t number = tree->first_free;
    if (number != NO_NODE) {
        tree->first_free = node_at(tree, number)->next_free;
        return number;
    }
    tree->issued++;
    ASSERT((uint64_t)tree->issued >> tree->slab_count == 0);
    if (tree->issued > tree->most_issued) {
        tree->most_issued = tree->issued;
    }
    return tree->issued;
}

void btree_pool_give(btree *tree, uint32_t number) {
    ASSERT(number > ROOT_NODE && number <= tree->issued);
    node_at(tree, number)->next_free = tree->first_free;
    tree->first_free = number;
}

void btree_pool_destroy(btree *tree) {
    for (uint32_t slab = 0; slab < tree->slab_count; slab++) {
        memory_release_large(tree->os, tree->slabs[slab], slab_bytes(tree, slab));
    }
}

/* Leaves out the end of the last slab, which takes no memory until it is touched. */
uint64_t btree_bytes(const btree *tree) {
    return sizeof *tree + (uint64_t)tree->most_issued * tree->node_bytes;
}
