/* The realms that exist, each under a small number that lasts only until the database closes.
 * Changed under the database's mutex, and read by any open transaction. */
#ifndef PAWL_DB_SPACE_REALMS_H
#define PAWL_DB_SPACE_REALMS_H

#include "db/storage/entity_map.h"
#include "index/grid.h"
#include "os/base/hash_map.h"

#include <pawl/space.h>

enum { NULL_REALM = 0, REALM_CHUNK = 64, REALM_CHUNKS = (PAWL_MAX_REALMS + 1) / REALM_CHUNK };

/* The tiers of a realm's cells, in words of two bits for each of 32, XORed with the base tier. The
 * runtime's. */
typedef struct tier_map {
    bool is_set;         /* since the last reset */
    uint32_t dense_mask; /* the number of its words, less one */
    uint64_t *dense;     /* all words of a small realm; or null */
    cell_box touched;
    hash_map sparse; /* otherwise, the words that have been set */
} tier_map;

typedef struct realm_entry {
    /* What choosing rows needs comes first. */
    pawl_entity entity;
    uint32_t number;
    uint32_t stride; /* 0 unless it is awake; the runtime's, and fixed for a tick */
    tier_map tiers;
    grid_shape shape;

    /* As of the last commit. */
    uint32_t divisor;
    bool pinned;
    bool closing;
    uint64_t observers;
    uint32_t clients; /* bound to entities in it */
    bool has_changed; /* and is in the list of those */
    struct realm_entry *next_changed;
    struct realm_entry *next_free;

    /* The runtime's. */
    pawl_realm_state state; /* fixed for a tick */
    bool has_tiers;         /* and is in the runtime's list of those */
    struct realm_entry *next_with_tiers;
} realm_entry;

typedef struct realm_registry {
    entity_map numbers;
    realm_entry *chunks[REALM_CHUNKS];
    uint32_t count; /* of numbers ever used */
    uint32_t closing_count;
    realm_entry *changed;
    realm_entry *free;
    realm_entry *vacated; /* free at the next fence */
} realm_registry;

/* The caller destroys it in any case, after the garbage is collected. */
pawl_status realms_create(garbage_queue *queue, uint32_t axis_count, double cell_size,
                          realm_registry **created);
void realms_destroy(const os_table *os, realm_registry *destroyed);

static inline realm_entry *realm_at(const realm_registry *realms, uint32_t number) {
    return &realms->chunks[number / REALM_CHUNK][number % REALM_CHUNK];
}

/* Null for an entity that is no realm. */
static inline realm_entry *realm_find(const realm_registry *realms, pawl_entity realm) {
    const uint32_t number = realm.id != 0 ? entity_map_find(&realms->numbers, realm) : NULL_REALM;
    return number != NO_SLOT ? realm_at(realms, number) : NULL;
}

/* PAWL_INVALID unless a realm that was `before` (null: none) may be this. */
pawl_status realm_check(const pawl_realm *before, const pawl_realm *value);

pawl_status realms_add(realm_registry *realms, pawl_entity realm, const pawl_realm *value);
void realms_remove(realm_registry *realms, pawl_entity realm, bool is_free_at_once);
void realms_free_vacated(realm_registry *realms);

void realm_update(realm_registry *realms, realm_entry *changed, const pawl_realm *value);
/* Puts it on the list for the next tick. */
void realm_note_change(realm_registry *realms, realm_entry *changed);

#endif
