#include "db/space/realms.h"

#include <string.h>

static pawl_status take_number(realm_registry *realms, realm_entry **taken) {
    if (realms->free != NULL) {
        *taken = realms->free;
        realms->free = realms->free->next_free;
        return PAWL_OK;
    }
    if (realms->count > PAWL_MAX_REALMS) {
        return FAIL(PAWL_LIMIT, "a world has at most %d realms at once", PAWL_MAX_REALMS);
    }
    realm_entry **chunk = &realms->chunks[realms->count / REALM_CHUNK];
    if (realms->count % REALM_CHUNK == 0) { /* from then on, other threads read the pointer */
        *chunk = memory_zeroed(realms->numbers.garbage->os, REALM_CHUNK * sizeof **chunk);
    }
    if (*chunk == NULL) {
        return FAIL_MEMORY();
    }
    *taken = realm_at(realms, realms->count);
    (*taken)->number = realms->count++;
    return PAWL_OK;
}

pawl_status realms_create(garbage_queue *queue, uint32_t axis_count, double cell_size,
                          realm_registry **created) {
    realm_registry *realms = *created = memory_zeroed(queue->os, sizeof *realms);
    if (realms == NULL) {
        return FAIL_MEMORY();
    }
    realm_entry *null = NULL;
    PAWL_TRY(entity_map_open(&realms->numbers, queue));
    PAWL_TRY(take_number(realms, &null));
    null->pinned = true;
    null->state = PAWL_ACTIVE;
    null->cadence = 1;
    return grid_shape_around(&null->shape, axis_count, cell_size != 0 ? cell_size : 32)
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "cell_size must be positive, and fit a float; it is %g",
                      (double)cell_size);
}

static void release_tiers(tier_map *released, const os_table *os) {
    hash_map_release(&released->sparse, os);
    memory_release(os, released->dense);
    *released = (tier_map){0};
}

void realms_destroy(const os_table *os, realm_registry *destroyed) {
    if (destroyed == NULL) {
        return;
    }
    for (uint32_t i = 0; i < destroyed->count; i++) {
        release_tiers(&realm_at(destroyed, i)->tiers, os);
    }
    for (uint32_t i = 0; i < REALM_CHUNKS; i++) {
        memory_release(os, destroyed->chunks[i]);
    }
    entity_map_close(&destroyed->numbers);
    memory_release(os, destroyed);
}

pawl_status realm_check(const pawl_realm *before, const pawl_realm *value) {
    grid_shape shape;
    if (before != NULL &&
        (memcmp((const uint8_t *)before, value, offsetof(pawl_realm, divisor)) != 0 ||
         before->closing > value->closing)) {
        return FAIL(PAWL_INVALID,
                    "a realm keeps its bounds and its cell_size, and cannot stop closing");
    }
    if (before == NULL && !grid_shape_within(&shape, value->low, value->high, value->cell_size)) {
        return FAIL(
            PAWL_INVALID,
            "a realm needs a positive cell_size, and bounds from low to high that hold at most "
            "2^32 cells, with each axis rounded up to a power of two and none over 2^24; its "
            "cell_size is %g, and its bounds are (%g, %g, %g) and (%g, %g, %g)",
            (double)value->cell_size, (double)value->low[0], (double)value->low[1],
            (double)value->low[2], (double)value->high[0], (double)value->high[1],
            (double)value->high[2]);
    }
    return value->divisor <= PAWL_MAX_STRIDE
               ? PAWL_OK
               : FAIL(PAWL_LIMIT, "a realm's divisor is at most %d, not %u", PAWL_MAX_STRIDE,
                      (unsigned)value->divisor);
}

static void put_back(realm_entry **list, realm_entry *unused) {
    unused->next_free = *list;
    *list = unused;
}

pawl_status realms_add(realm_registry *realms, pawl_entity realm, const pawl_realm *value) {
    ASSERT_LOCKED(realms->numbers.garbage->lock);
    realm_entry *added = NULL;
    PAWL_TRY(take_number(realms, &added));
    (void)grid_shape_within(&added->shape, value->low, value->high, value->cell_size);
    added->entity = realm;
    added->state = PAWL_DORMANT;
    added->cadence = added->clients = 0;
    const pawl_status status = entity_map_insert(&realms->numbers, realm, added->number);
    if (status != PAWL_OK) {
        put_back(&realms->free, added);
    }
    return status;
}

void realms_remove(realm_registry *realms, pawl_entity realm, bool is_free_at_once) {
    ASSERT_LOCKED(realms->numbers.garbage->lock);
    realm_entry *removed = realm_find(realms, realm);
    realm_update(realms, removed, &(pawl_realm){0});
    entity_map_remove(&realms->numbers, realm);
    if (is_free_at_once) {
        release_tiers(&removed->tiers, realms->numbers.garbage->os);
    }
    put_back(is_free_at_once ? &realms->free : &realms->vacated, removed);
}

void realms_free_vacated(realm_registry *realms) {
    ASSERT_LOCKED(realms->numbers.garbage->lock);
    while (realms->vacated != NULL) {
        realm_entry *freed = realms->vacated;
        realms->vacated = freed->next_free;
        /* The tiers are freed at the fence, when no system can be resetting them. */
        release_tiers(&freed->tiers, realms->numbers.garbage->os);
        put_back(&realms->free, freed);
    }
}

void realm_update(realm_registry *realms, realm_entry *changed, const pawl_realm *value) {
    ASSERT_LOCKED(realms->numbers.garbage->lock);
    realms->closing_count += (uint32_t)value->closing - changed->closing;
    changed->divisor = (uint32_t)min_u64(value->divisor, PAWL_MAX_STRIDE);
    changed->pinned = value->pinned;
    changed->closing = value->closing;
    realm_note_change(realms, changed);
}

void realm_note_change(realm_registry *realms, realm_entry *changed) {
    ASSERT_LOCKED(realms->numbers.garbage->lock);
    if (!changed->has_changed) {
        changed->has_changed = true;
        changed->next_changed = realms->changed;
        realms->changed = changed;
    }
}

void realms_check_invariants(const realm_registry *realms) {
    entity_map_check_invariants(&realms->numbers);
    uint32_t closing_count = 0;
    uint32_t changed_count = 0;
    for (uint32_t number = 0; number < realms->count; number++) {
        const realm_entry *realm = realm_at(realms, number);
        ASSERT(realm->number == number);
        ASSERT(!realm->closing || realm_find(realms, realm->entity) == realm);
        closing_count += realm->closing;
        changed_count += realm->has_changed;
    }
    for (const realm_entry *realm = realms->changed; realm != NULL; realm = realm->next_changed) {
        ASSERT(realm->has_changed && changed_count > 0);
        changed_count--;
    }
    ASSERT(closing_count == realms->closing_count && changed_count == 0);
}
