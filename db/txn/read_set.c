#include "db/txn/read_set.h"

static uint64_t used_bytes(const read_set *set) {
    return set->values.size + set->ranges.size + set->attached.size +
           2 * sizeof(hash_pair) *
               (set->entities.count + set->scanned.count + set->last_values.count);
}

/* Returns `has_memory` if there is room too, and otherwise makes the set incomplete. */
static bool check_room(read_set *set, const db_storage *storage, bool has_memory) {
    set->is_in_use = true;
    if (!set->is_incomplete && (!has_memory || used_bytes(set) > set->limit_bytes)) {
        set->is_incomplete = true;
        set->lacks_memory = !has_memory;
        set->in_place_writes = atomic_load(&storage->in_place_writes);
    }
    return !set->is_incomplete;
}

/* Returns null if the set is incomplete. A key that is new has the value 0. */
static uint64_t *put(read_set *set, const db_storage *storage, hash_map *map, uint64_t key) {
    uint64_t *value = set->is_incomplete ? NULL : hash_map_put(map, storage->os, key);
    return check_room(set, storage, value != NULL) ? value : NULL;
}

static void *extend(read_set *set, const db_storage *storage, byte_buffer *buffer, size_t bytes) {
    uint8_t *added =
        check_room(set, storage, true) ? buffer_extend(storage->os, buffer, bytes) : NULL;
    if (added == NULL) {
        (void)check_room(set, storage, false);
    }
    return added;
}

OUT_OF_LINE void read_set_flush(read_set *set, const db_storage *storage) {
    for (uint32_t i = 0; i < set->recent_count; i++) {
        hash_map_prefetch(&set->entities, set->recent[i].entity.id);
    }
    for (uint32_t i = 0; i < set->recent_count && !set->is_incomplete; i++) {
        uint64_t *columns = put(set, storage, &set->entities, set->recent[i].entity.id);
        if (columns != NULL) {
            *columns |= set->recent[i].columns;
        }
    }
    set->recent_count = 0;
}

void read_set_add_scanned(read_set *set, const db_storage *storage, uint64_t key,
                          uint64_t highest) {
    const size_t count = set->scanned.count;
    uint64_t *noted = put(set, storage, &set->scanned, key);
    if (noted != NULL && set->scanned.count > count) {
        *noted = highest;
    }
}

void read_set_add_value(read_set *set, const db_storage *storage, value_read read,
                        const void *bytes) {
    uint64_t *last = put(set, storage, &set->last_values, read.entity.id);
    if (last == NULL) {
        return;
    }
    for (size_t at = *last; at != 0;) {
        const value_read *earlier = (const value_read *)(set->values.data + at - 1);
        if (earlier->page == read.page && earlier->is_undercut == read.is_undercut) {
            set->has_changed |= !read.is_undercut && !bytes_equal((const uint8_t *)(earlier + 1),
                                                                  bytes, read.page->size);
            return;
        }
        at = earlier->earlier;
    }
    const size_t offset = set->values.size;
    value_read *added = extend(set, storage, &set->values, value_read_bytes(read.page));
    if (added != NULL) {
        *added = read;
        added->earlier = *last;
        bytes_copy(added + 1, bytes, read.page->size);
        *last = offset + 1;
    }
}

void read_set_add_attached(read_set *set, const db_storage *storage, entity_read read) {
    const size_t size = set->attached.size;
    if (size > 0 && memcmp(set->attached.data + size - sizeof read, &read, sizeof read) == 0) {
        return;
    }
    entity_read *added = extend(set, storage, &set->attached, sizeof read);
    if (added != NULL) {
        *added = read;
    }
}

range_read *read_set_add_range(read_set *set, const db_storage *storage, size_t bytes) {
    ASSERT(bytes % sizeof(uint64_t) == 0);
    return extend(set, storage, &set->ranges, bytes);
}

void read_set_adopt(read_set *set, const db_storage *storage, const read_set *from) {
    for (size_t at = 0; at < from->values.size;) {
        const value_read *read = (const value_read *)(from->values.data + at);
        read_set_add_value(set, storage, *read, read + 1);
        at += value_read_bytes(read->page);
    }
    if (from->is_incomplete) {
        (void)check_room(set, storage, false);
        set->lacks_memory = from->lacks_memory;
        set->in_place_writes = min_u64(set->in_place_writes, from->in_place_writes);
    }
}

OUT_OF_LINE void read_set_empty(read_set *set, const os_table *os) {
    hash_map_clear(&set->entities, os);
    hash_map_clear(&set->scanned, os);
    hash_map_clear(&set->last_values, os);
    buffer_clear(os, &set->values);
    buffer_clear(os, &set->ranges);
    buffer_clear(os, &set->attached);
    set->is_in_use = set->is_incomplete = set->has_changed = false;
}

void read_set_forget_searches(read_set *set, const os_table *os) {
    hash_map_clear(&set->entities, os);
    hash_map_clear(&set->scanned, os);
    buffer_clear(os, &set->ranges);
    buffer_clear(os, &set->attached);
    set->is_kept = set->is_behind = false;
    set->recent_count = 0;
    set->caught_up_to = 0;
}

void read_set_release(read_set *set, const os_table *os) {
    hash_map_release(&set->entities, os);
    hash_map_release(&set->scanned, os);
    hash_map_release(&set->last_values, os);
    buffer_release(os, &set->values);
    buffer_release(os, &set->ranges);
    buffer_release(os, &set->attached);
}
