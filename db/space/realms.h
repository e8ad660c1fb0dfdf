/* The realms that exist, each under a small number that lasts only until the database closes.
 * Changed under the database's mutex, and read by any open transaction. */
#ifndef PAWL_DB_SPACE_REALMS_H
#define PAWL_DB_SPACE_REALMS_H

#include "db/space/realm.h"
#include "db/storage/entity_map.h"

enum { REALM_CHUNK = 64, REALM_CHUNKS = (PAWL_MAX_REALMS + 1) / REALM_CHUNK };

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

/* Asserts that the counts and the list of changed realms agree with the entries. */
void realms_check_invariants(const realm_registry *realms);

#endif
