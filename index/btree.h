/* An in-memory B+tree of entries. An entry is `key_words` 64-bit words of key followed by one word
 * of id. Entries are ordered word by word as unsigned numbers, and each has a reference count.
 * btree_node.h has the layout and the invariants.
 *
 * One thread at a time may change a tree; it is called the writer, and the caller provides that
 * exclusion. Any number of threads may call btree_scan meanwhile, without a lock. The other
 * functions are for the writer alone. */
#ifndef PAWL_INDEX_BTREE_H
#define PAWL_INDEX_BTREE_H

#include "os/base/sort.h"

enum { BTREE_MAX_KEY_WORDS = MAX_ENTRY_WORDS - 1, BTREE_MAX_ENTRY_WORDS = MAX_ENTRY_WORDS };

typedef struct btree btree;

/* Returns an empty tree of one node, or null if memory runs out or `key_words` is over
 * BTREE_MAX_KEY_WORDS. */
btree *btree_create(const os_table *os, uint32_t key_words);
/* Frees a tree that has no readers. Ignores null. */
void btree_destroy(btree *tree);

/* Fills an empty tree that has no readers yet, and gives each entry one reference. Sorts `entries`
 * in place. Returns PAWL_INVALID if two of them are equal. */
pawl_status btree_build(btree *tree, uint64_t *entries, size_t count);

/* Gives every entry of a tree that has no readers another key. `rekey` gets entries with only
 * their ids, and writes the one key of each id. A failure changes nothing. */
pawl_status btree_rekey(btree *tree, void (*rekey)(void *user, uint64_t *entries, size_t count),
                        void *user);

/* Adds references to an entry, and inserts the entry if it is new. Adding 0 references does
 * nothing. After a failure the tree holds the same entries as before. */
pawl_status btree_add(btree *tree, const uint64_t *entry, uint32_t references);

/* Takes references from an entry, and removes the entry if none is left. Does nothing if the entry
 * is absent. Never allocates, and never fails. */
void btree_drop(btree *tree, const uint64_t *entry, uint32_t references);

/* Returns the entry's reference count, or 0 if it is absent. */
uint32_t btree_references(const btree *tree, const uint64_t *entry);

/* Copies up to `capacity` entries within [low, high] to `found`, in order from `low`, or from
 * `high` if `descending`, and returns how many: fewer than `capacity` only when the range is
 * exhausted. An entry that is in the tree throughout the call is never missed or repeated. */
size_t btree_scan(const btree *tree, const uint64_t *low, const uint64_t *high, bool descending,
                  uint64_t *found, size_t capacity);

/* Returns the number of entries. */
uint64_t btree_count(const btree *tree);
/* Returns the memory that the tree has touched, which never falls. */
uint64_t btree_bytes(const btree *tree);

/* Walks the whole tree. Returns null if every invariant holds, and otherwise a description of the
 * first that does not. */
const char *btree_check(const btree *tree);

#endif
