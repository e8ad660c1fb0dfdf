/* An in-memory B+tree of entries. An entry is `key_words` 64-bit words of key followed by one word
 * of id, ordered word by word as unsigned numbers, and it has a reference count.
 *
 * One thread at a time may change a tree. Any number may read beside it, without locks. */
#ifndef PAWL_INDEX_BTREE_H
#define PAWL_INDEX_BTREE_H

#include "os/base/sort.h"

enum { BTREE_MAX_KEY_WORDS = MAX_ENTRY_WORDS - 1, BTREE_MAX_ENTRY_WORDS = MAX_ENTRY_WORDS };

typedef struct btree btree;

/* Null when memory runs out. A small tree takes little memory. */
btree *btree_create(const os_table *os, uint32_t key_words);
void btree_destroy(btree *tree);

/* Fills an empty tree that has no readers yet with distinct entries, each with one reference. Sorts
 * `entries` in place. */
pawl_status btree_build(btree *tree, uint64_t *entries, size_t count);

/* Adds references, and the entry if it is new. On failure the tree holds what it held. */
pawl_status btree_add(btree *tree, const uint64_t *entry, uint32_t references);

/* Takes references away, and the entry with the last. Never allocates, and never fails. */
void btree_drop(btree *tree, const uint64_t *entry, uint32_t references);

/* 0 for an absent entry. For the thread that may change the tree. */
uint32_t btree_references(const btree *tree, const uint64_t *entry);

/* Copies up to `capacity` entries within [low, high] to `found`, in order from `low`, or from
 * `high` if `descending`, and returns how many: fewer than `capacity` only when the range is
 * exhausted. An entry that is in the tree throughout the call is never missed or repeated. */
size_t btree_scan(const btree *tree, const uint64_t *low, const uint64_t *high, bool descending,
                  uint64_t *found, size_t capacity);

/* For the thread that may change the tree. */
uint64_t btree_count(const btree *tree);
uint64_t btree_bytes(const btree *tree);

/* Null if every invariant holds, or else the text of the one that does not. */
const char *btree_check(const btree *tree);

#endif
