/* A ranking holds the first entities of one bucket of a view that has an order, as ascending keys.
 * A key has the words of the order's fields and then the id, each inverted where the order
 * descends.
 *
 * 1. It has at most the view's `limit` of keys.
 * 2. If it has fewer, it has every entity that belongs in the bucket. Otherwise all the others come
 *    after its last. */
#ifndef PAWL_ECS_CLIENTS_RANKING_H
#define PAWL_ECS_CLIENTS_RANKING_H

#include "ecs/clients/view.h"

enum { MAX_RANKING_WORDS = PAWL_MAX_ORDER_FIELDS * (PAWL_MAX_KEY_BYTES / 8) + 1 };

typedef struct ranking {
    byte_buffer keys;
    byte_buffer ids;       /* in their order, as of the last ranking_publish */
    uint64_t reordered_in; /* the number of the last refresh that changed `ids` */
} ranking;

/* Writes the key of a row that matches the view's query. */
pawl_status ranking_key(const hub_view *view, pawl_txn *txn, const row_ref *ref, uint64_t *key);

static inline size_t ranking_count(const ranking *counted, const hub_view *view) {
    return counted->keys.size / (view->key_words * sizeof(uint64_t));
}

pawl_entity ranking_entity(const ranking *read, const hub_view *view, size_t position);

bool ranking_has(const ranking *searched, const hub_view *view, const uint64_t *key);

/* Adds a key, unless it is there or comes too late. `displaced` gets the entity that had to make
 * room, or null. */
pawl_status ranking_offer(const os_table *os, ranking *changed, const hub_view *view,
                          const uint64_t *key, pawl_entity *displaced);

/* Removes an entity's key, if it has one, and puts `successor` in its stead, which may be null.
 * Returns false if invariant 2 may no longer hold, so that the ranking must be made anew. */
bool ranking_replace(ranking *changed, const hub_view *view, pawl_entity entity,
                     const uint64_t *successor);

/* Brings `ids` up to date with the keys. */
pawl_status ranking_publish(const os_table *os, ranking *changed, const hub_view *view,
                            uint64_t refresh);

void ranking_release(const os_table *os, ranking *released);

#endif
