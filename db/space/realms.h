/* The registry of the realms that exist, each under a small number that is not stored. It
 * changes under the commit lock, and any open transaction reads it without a lock.
 *
 * 1. An entry never moves, and `number` is its position. Entry 0 is the null realm.
 * 2. `closing_count` is the number of entries that are closing.
 * 3. An entry is in the list `changed` exactly if it has `has_changed` set. */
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

/* Creates a registry with only the null realm. On failure, too, the caller destroys it, after
 * the garbage is collected. */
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

/* PAWL_INVALID or PAWL_LIMIT unless a realm may change from `before` to `value`. For a new
 * realm, `before` is null. */
pawl_status realm_check(const pawl_realm *before, const pawl_realm *value);

/* Adds a dormant realm with the bounds of `value`. The caller of this and of the rest holds the
 * commit lock. */
pawl_status realms_add(realm_registry *realms, pawl_entity realm, const pawl_realm *value);
/* Removes a realm. Its number is free at once, or else after realms_free_vacated. */
void realms_remove(realm_registry *realms, pawl_entity realm, bool is_free_at_once);
void realms_free_vacated(realm_registry *realms);

/* Takes the divisor and the flags from a committed value. They count from the next tick. */
void realm_update(realm_registry *realms, realm_entry *changed, const pawl_realm *value);
/* Lists the realm, so that the next tick works out its state again. */
void realm_note_change(realm_registry *realms, realm_entry *changed);

/* Asserts that the counts and the list of changed realms agree with the entries. */
void realms_check_invariants(const realm_registry *realms);

#endif
