/* The B+tree's writer. btree_node.h has the layout and the invariants.
 *
 * The shape changes in steps that each touch one parent and two children, and leave a tree that
 * holds the same entries. So readers are never held up for long, and a failed allocation has
 * nothing to undo. */
#include "index/btree_node.h"

#include "os/base/error.h"
#include "os/thread.h"

enum {
    LEAST_CAPACITY = 15,
    /* How long the writer pauses for starving readers. It is ample for one that is running, and one
     * that has been descheduled must not stop the writer. */
    PAUSE_YIELDS = 256
};

/* The nodes from the root to the leaf where an entry is or belongs, and the position taken in each.
 * Both arrays are indexed by height. */
typedef struct tree_path {
    btree_node *nodes[MAX_LEVELS];
    uint32_t positions[MAX_LEVELS];
} tree_path;

btree *btree_create(const os_table *os, uint32_t key_words) {
    if (key_words > BTREE_MAX_KEY_WORDS) {
        return NULL;
    }
    btree *tree = memory_zeroed(os, sizeof *tree);
    if (tree == NULL) {
        return NULL;
    }
    tree->os = os;
    tree->words = key_words + 1;
    const size_t entry_bytes = tree->words * sizeof(shared_word);
    const size_t bytes_per_entry = entry_bytes + sizeof(shared_value);
    tree->node_bytes = NARROW_NODE_BYTES;
    while (tree->node_bytes < sizeof(btree_node) + LEAST_CAPACITY * bytes_per_entry) {
        tree->node_bytes *= 2;
    }
    tree->capacity = (uint32_t)((tree->node_bytes - sizeof(btree_node)) / bytes_per_entry);
    tree->minimum = tree->capacity / 3;
    tree->slack = (uint32_t)max_u64(tree->capacity / 12, 2);
    tree->values_offset = (uint32_t)(sizeof(btree_node) + tree->capacity * entry_bytes);
    if (btree_pool_reserve(tree, 1) != PAWL_OK) {
        btree_destroy(tree);
        return NULL;
    }
    tree->root = node_at(tree, btree_pool_take(tree));
    return tree;
}

void btree_destroy(btree *tree) {
    if (tree != NULL) {
        ASSERT(tree->root == NULL || btree_check(tree) == NULL);
        btree_pool_destroy(tree);
        memory_release(tree->os, tree);
    }
}

uint64_t btree_count(const btree *tree) {
    return tree->count;
}

/* ---- Within nodes ---- */

static bool is_changing(const btree_node *node) {
    return LOAD(&node->version) % 2 != 0;
}

/* Makes the node's version odd until end_change, so that readers discard what they read of it. */
static void begin_change(btree_node *node) {
    ASSERT(!is_changing(node));
    STORE(&node->version, LOAD(&node->version) + 1);
}

static void end_change(btree_node *node) {
    ASSERT(is_changing(node));
    STORE(&node->version, LOAD(&node->version) + 1);
}

static void set_count(btree_node *node, uint32_t count) {
    STORE(&node->count, (uint16_t)count);
}

SPECIALISED void move_entry(shared_word *to, shared_value *to_value, const shared_word *from,
                            const shared_value *from_value, size_t words) {
    for (size_t word = 0; word < words; word++) {
        STORE(&to[word], LOAD(&from[word]));
    }
    STORE(to_value, LOAD(from_value));
}

SPECIALISED void move_entries_of(const btree *tree, btree_node *to, size_t to_position,
                                 btree_node *from, size_t from_position, size_t count,
                                 size_t words) {
    shared_word *target = node_entry(to, to_position, words);
    const shared_word *source = node_entry(from, from_position, words);
    shared_value *target_values = node_values(tree, to) + to_position;
    const shared_value *source_values = node_values(tree, from) + from_position;
    if (to_position > from_position) {
        for (size_t i = count; i-- > 0;) {
            move_entry(target + i * words, target_values + i, source + i * words, source_values + i,
                       words);
        }
    } else {
        for (size_t i = 0; i < count; i++) {
            move_entry(target + i * words, target_values + i, source + i * words, source_values + i,
                       words);
        }
    }
}

/* Moves entries and their values as memmove would, but with the atomic stores that readers need. */
static void move_entries(const btree *tree, btree_node *to, uint32_t to_position, btree_node *from,
                         uint32_t from_position, uint32_t count) {
    ASSERT(to_position + count <= tree->capacity && from_position + count <= tree->capacity);
    if (tree->words == NARROW_WORDS) {
        move_entries_of(tree, to, to_position, from, from_position, count, NARROW_WORDS);
    } else if (tree->words == GRID_WORDS) {
        move_entries_of(tree, to, to_position, from, from_position, count, GRID_WORDS);
    } else {
        move_entries_of(tree, to, to_position, from, from_position, count, tree->words);
    }
}

static void insert_entry(const btree *tree, btree_node *node, uint32_t position,
                         const uint64_t *entry, uint32_t value) {
    ASSERT(is_changing(node) && position <= LOAD(&node->count));
    const uint32_t count = LOAD(&node->count);
    move_entries(tree, node, position + 1, node, position, count - position);
    entry_store(node_entry(node, position, tree->words), entry, tree->words);
    STORE(&node_values(tree, node)[position], value);
    set_count(node, count + 1);
}

static void remove_entry(const btree *tree, btree_node *node, uint32_t position) {
    ASSERT(is_changing(node) && position < LOAD(&node->count));
    const uint32_t count = LOAD(&node->count);
    move_entries(tree, node, position, node, position + 1, count - position - 1);
    set_count(node, count - 1);
}

/* ---- Between nodes ---- */

/* Moves entries across the boundary of two neighbours until `left` has `wanted`. */
static void move_boundary(const btree *tree, btree_node *left, btree_node *right, uint32_t wanted) {
    ASSERT(is_changing(left) && wanted <= (uint32_t)LOAD(&left->count) + LOAD(&right->count));
    const uint32_t left_count = LOAD(&left->count);
    const uint32_t right_count = LOAD(&right->count);
    if (wanted > left_count) {
        const uint32_t moved = wanted - left_count;
        move_entries(tree, left, left_count, right, 0, moved);
        move_entries(tree, right, 0, right, moved, right_count - moved);
    } else {
        const uint32_t moved = left_count - wanted;
        move_entries(tree, right, moved, right, 0, right_count);
        move_entries(tree, right, 0, left, wanted, moved);
    }
    set_count(left, wanted);
    set_count(right, left_count + right_count - wanted);
}

static void copy_node(const btree *tree, btree_node *to, btree_node *from) {
    move_entries(tree, to, 0, from, 0, LOAD(&from->count));
    set_count(to, LOAD(&from->count));
    STORE(&to->height, LOAD(&from->height));
}

/* Shares the entries of children `position` and `position` + 1 equally between them. */
static void even_out(const btree *tree, btree_node *parent, uint32_t position) {
    btree_node *left = node_child(tree, parent, position);
    btree_node *right = node_child(tree, parent, position + 1);
    begin_change(parent);
    begin_change(left);
    begin_change(right);
    move_boundary(tree, left, right, ((uint32_t)LOAD(&left->count) + LOAD(&right->count)) / 2);
    uint64_t boundary[BTREE_MAX_ENTRY_WORDS];
    const size_t words = tree->words;
    entry_load(boundary, right->entries, words);
    entry_store(node_entry(parent, position + 1, words), boundary, words);
    end_change(right);
    end_change(left);
    end_change(parent);
}

/* Moves the upper half of child `position` to a new node, which no reader can reach until the
 * parent's change ends. The caller has begun that change, and has reserved a node. */
static void split_child(btree *tree, btree_node *parent, uint32_t position) {
    ASSERT(is_changing(parent) && LOAD(&parent->count) < tree->capacity);
    btree_node *left = node_child(tree, parent, position);
    const uint32_t number = btree_pool_take(tree);
    btree_node *right = node_at(tree, number);
    set_count(right, 0);
    STORE(&right->height, LOAD(&left->height));
    begin_change(left);
    move_boundary(tree, left, right, LOAD(&left->count) / 2U);
    end_change(left);
    uint64_t boundary[BTREE_MAX_ENTRY_WORDS];
    entry_load(boundary, right->entries, tree->words);
    insert_entry(tree, parent, position + 1, boundary, number);
}

/* Moves the root's entries down into two new children. The caller has reserved two nodes. */
static void split_root(btree *tree) {
    ASSERT(LOAD(&tree->root->height) + 1 < MAX_LEVELS);
    static const uint64_t lowest[BTREE_MAX_ENTRY_WORDS] = {0};
    btree_node *root = tree->root;
    const uint32_t number = btree_pool_take(tree);
    copy_node(tree, node_at(tree, number), root);
    begin_change(root);
    set_count(root, 0);
    STORE(&root->height, (uint16_t)(LOAD(&root->height) + 1));
    insert_entry(tree, root, 0, lowest, number);
    split_child(tree, root, 0);
    end_change(root);
}

/* Moves all entries of child `position` + 1 into child `position`. If that leaves the root with one
 * child, the root takes over the child's entries and the tree loses a level. */
static void merge_children(btree *tree, btree_node *parent, uint32_t position) {
    const uint32_t left_number = LOAD(&node_values(tree, parent)[position]);
    const uint32_t right_number = LOAD(&node_values(tree, parent)[position + 1]);
    btree_node *left = node_at(tree, left_number);
    btree_node *right = node_at(tree, right_number);
    begin_change(parent);
    begin_change(left);
    begin_change(right);
    move_boundary(tree, left, right, (uint32_t)LOAD(&left->count) + LOAD(&right->count));
    remove_entry(tree, parent, position + 1);
    btree_pool_give(tree, right_number);
    if (parent == tree->root && LOAD(&parent->count) == 1) {
        copy_node(tree, parent, left);
        btree_pool_give(tree, left_number);
    }
    end_change(right);
    end_change(left);
    end_change(parent);
}

static uint32_t child_room(const btree *tree, btree_node *parent, uint32_t position) {
    return tree->capacity - LOAD(&node_child(tree, parent, position)->count);
}

/* Makes sure that the next `count` calls of btree_pool_take have a node to return. */
static pawl_status require_nodes(btree *tree, uint32_t count) {
    for (uint32_t free = tree->first_free; free != NO_NODE && count > 0; count--) {
        free = node_at(tree, free)->next_free;
    }
    return btree_pool_reserve(tree, count);
}

/* Takes one step towards making room in the path's full leaf, after which the path is stale. It
 * tries a node's neighbours before it splits the node, so that ascending or descending insertions
 * leave full nodes behind. */
static pawl_status make_room(btree *tree, const tree_path *path) {
    for (uint32_t height = 0; path->nodes[height] != tree->root; height++) {
        btree_node *parent = path->nodes[height + 1];
        const uint32_t position = path->positions[height + 1];
        const uint32_t children = LOAD(&parent->count);
        if (position > 0 && child_room(tree, parent, position - 1) >= tree->slack) {
            even_out(tree, parent, position - 1);
            return PAWL_OK;
        }
        if (position + 1 < children && child_room(tree, parent, position + 1) >= tree->slack) {
            even_out(tree, parent, position);
            return PAWL_OK;
        }
        if (children < tree->capacity) {
            PAWL_TRY(require_nodes(tree, 1));
            begin_change(parent);
            split_child(tree, parent, position);
            end_change(parent);
            return PAWL_OK;
        }
    }
    PAWL_TRY(require_nodes(tree, 2));
    split_root(tree);
    return PAWL_OK;
}

/* Restores invariant 2 after the path's leaf has lost an entry. */
static void refill(btree *tree, const tree_path *path) {
    for (uint32_t height = 0; path->nodes[height] != tree->root; height++) {
        if (LOAD(&path->nodes[height]->count) >= tree->minimum) {
            return;
        }
        btree_node *parent = path->nodes[height + 1];
        const uint32_t left = path->positions[height + 1] - (path->positions[height + 1] > 0);
        if (child_room(tree, parent, left) + child_room(tree, parent, left + 1) >= tree->capacity) {
            merge_children(tree, parent, left);
        } else {
            even_out(tree, parent, left);
        }
    }
}

/* ---- Entries ---- */

SPECIALISED shared_value *locate_of(const btree *tree, const uint64_t *entry, tree_path *path,
                                    size_t words) {
    btree_node *node = tree->root;
    for (uint32_t height = LOAD(&node->height); height > 0; height--) {
        const uint32_t position = node_route(node, entry, words);
        path->nodes[height] = node;
        path->positions[height] = position;
        node = node_child(tree, node, position);
        node_prefetch(node);
    }
    const uint32_t count = LOAD(&node->count);
    const uint32_t position = node_rank(node, count, entry, false, words);
    path->nodes[0] = node;
    path->positions[0] = position;
    const bool found =
        position < count && entry_precedes(node_entry(node, position, words), entry, true, words);
    return found ? &node_values(tree, node)[position] : NULL;
}

/* Fills `path` with where `entry` is or belongs. Returns a pointer to its reference count, or null
 * if it is absent. */
static shared_value *locate(const btree *tree, const uint64_t *entry, tree_path *path) {
    if (tree->words == GRID_WORDS) {
        return locate_of(tree, entry, path, GRID_WORDS);
    }
    return tree->words == NARROW_WORDS ? locate_of(tree, entry, path, NARROW_WORDS)
                                       : locate_of(tree, entry, path, tree->words);
}

/* Yields for a bounded time while any reader is starving. No visit fails while the writer pauses,
 * so those readers finish and no others join them. */
static void pause_for_readers(const btree *tree) {
    for (uint32_t i = 0; UNLIKELY(LOAD(&tree->starving_readers) > 0) && i < PAUSE_YIELDS; i++) {
        thread_yield();
    }
}

pawl_status btree_add(btree *tree, const uint64_t *entry, uint32_t references) {
    if (references == 0) {
        return PAWL_OK;
    }
    tree_path path;
    shared_value *held = locate(tree, entry, &path);
    if (held != NULL) {
        if (references > UINT32_MAX - LOAD(held)) {
            return FAIL(PAWL_LIMIT, "an index entry cannot have 2^32 references or more");
        }
        STORE(held, LOAD(held) + references);
        return PAWL_OK;
    }
    pause_for_readers(tree);
    while (LOAD(&path.nodes[0]->count) == tree->capacity) {
        PAWL_TRY(make_room(tree, &path));
        locate(tree, entry, &path);
    }
    begin_change(path.nodes[0]);
    insert_entry(tree, path.nodes[0], path.positions[0], entry, references);
    end_change(path.nodes[0]);
    tree->count++;
    return PAWL_OK;
}

void btree_drop(btree *tree, const uint64_t *entry, uint32_t references) {
    tree_path path;
    shared_value *held = locate(tree, entry, &path);
    if (held == NULL) {
        return;
    }
    if (LOAD(held) > references) {
        STORE(held, LOAD(held) - references);
        return;
    }
    pause_for_readers(tree);
    begin_change(path.nodes[0]);
    remove_entry(tree, path.nodes[0], path.positions[0]);
    end_change(path.nodes[0]);
    tree->count--;
    refill(tree, &path);
}

uint32_t btree_references(const btree *tree, const uint64_t *entry) {
    tree_path path;
    const shared_value *held = locate(tree, entry, &path);
    return held != NULL ? LOAD(held) : 0;
}
