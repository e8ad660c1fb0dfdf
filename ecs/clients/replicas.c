#include "ecs/clients/replicas.h"

#include "ecs/clients/encode.h"

#include <math.h>

/* Cells are a little wider than the radius, so that rounding never puts a visible entity two cells
 * away. That holds up to LAST_CELL, and the outermost cells take in all that lies beyond. */
#define CELL_SLACK 0x1p-20
enum { LAST_CELL = 1 << 30 };

enum { LARGE_BUCKET_MEMBERS = 1024, IDLE_TICKS = 600, MEMBERS_PER_HOLE = 16 };

pawl_status replicas_open(replica_set *opened, const pawl_db *db, hub_view *view) {
    *opened = (replica_set){.os = db_get_os(db),
                            .schema = db_get_schema(db),
                            .view = view,
                            .cell_size = view->radius * (1 + CELL_SLACK)};
    opened->scratch = memory_allocate(opened->os, view->value_bytes);
    return opened->scratch != NULL ? PAWL_OK : FAIL_MEMORY();
}

static void free_bucket(const os_table *os, bucket *freed) {
    memory_release(os, (void *)freed->touched.items);
    memory_release(os, (void *)freed->left.items);
    memory_release(os, (void *)freed->members.items);
    memory_release(os, freed);
}

void replicas_clear(replica_set *set) {
    for (size_t i = 0; i < set->by_entity.capacity; i++) {
        memory_release(set->os, set->by_entity.pairs[i].pointer);
    }
    for (size_t i = 0; i < set->buckets.capacity; i++) {
        for (bucket *rest = set->buckets.pairs[i].pointer; rest != NULL;) {
            bucket *freed = rest;
            rest = rest->next_in_chain;
            free_bucket(set->os, freed);
        }
    }
    hash_map_release(&set->by_entity, set->os);
    hash_map_release(&set->buckets, set->os);
    set->unfilled = set->idle = NULL;
    set->touched.count = 0;
}

void replicas_close(replica_set *closed) {
    if (closed->os != NULL) {
        replicas_clear(closed);
        memory_release(closed->os, (void *)closed->touched.items);
        memory_release(closed->os, closed->scratch);
    }
}

static inline pawl_status list_add(const os_table *os, replica_list *list, replica *added) {
    PAWL_TRY(MEMORY_RESERVE(os, list->items, list->capacity, list->count + 1));
    list->items[list->count++] = added;
    return PAWL_OK;
}

bucket_key replicas_cell_of(const replica_set *set, pawl_entity realm, const double *point) {
    bucket_key key = {.group = realm.id};
    for (uint32_t axis = 0; axis < set->schema->axis_count; axis++) {
        double cell = point[axis] / set->cell_size;
        cell = cell < -LAST_CELL ? -LAST_CELL : cell;
        cell = cell > LAST_CELL ? LAST_CELL : cell;
        key.cell[axis] = (int32_t)cell - ((int32_t)cell > cell);
    }
    return key;
}

static uint64_t hash_key(const bucket_key *key) {
    uint64_t hash = hash_word(key->group);
    for (uint32_t axis = 0; axis < AXES; axis++) {
        hash = hash_word(hash ^ (uint32_t)key->cell[axis]);
    }
    return hash | 1; /* a key of the map is never 0 */
}

static bucket *find_bucket(const replica_set *set, const bucket_key *key) {
    bucket *found = hash_map_get_pointer(&set->buckets, hash_key(key));
    while (found != NULL && memcmp(&found->key, key, sizeof *key) != 0) {
        found = found->next_in_chain;
    }
    return found;
}

static replica *find_replica(const replica_set *set, pawl_entity entity) {
    return hash_map_get_pointer(&set->by_entity, entity.id);
}

/* Returns zeroed memory, once the map has room for one more key. Null when memory runs out. */
static void *allocate_for(const os_table *os, hash_map *map, size_t size) {
    void *added = hash_map_reserve(map, os, map->count + 1) ? memory_allocate(os, size) : NULL;
    return added != NULL ? memset(added, 0, size) : NULL;
}

static void remove_bucket(replica_set *set, const bucket *removed) {
    const uint64_t hash = hash_key(&removed->key);
    hash_pair *pair = hash_map_probe(&set->buckets, hash);
    bucket *before = pair->pointer;
    if (before != removed) {
        while (before->next_in_chain != removed) {
            before = before->next_in_chain;
        }
        before->next_in_chain = removed->next_in_chain;
    } else if (removed->next_in_chain != NULL) {
        pair->pointer = removed->next_in_chain;
    } else {
        hash_map_remove(&set->buckets, hash);
    }
}

pawl_status replicas_hold(replica_set *set, const bucket_key *key, bucket **held) {
    bucket *found = find_bucket(set, key);
    if (found == NULL) {
        found = allocate_for(set->os, &set->buckets, sizeof *found);
        if (found == NULL) {
            return FAIL_MEMORY();
        }
        hash_pair *pair = hash_map_claim(&set->buckets, hash_key(key));
        found->next_in_chain = pair->pointer;
        pair->pointer = found;
        found->key = *key;
        found->next_unfilled = set->unfilled;
        set->unfilled = found;
    }
    found->holders++;
    *held = found;
    return PAWL_OK;
}

static void drop_replica(replica_set *set, replica *dropped) {
    hash_map_remove(&set->by_entity, dropped->entity.id);
    memory_release(set->os, dropped);
}

static void drop_bucket(replica_set *set, bucket *dropped) {
    for (size_t i = 0; i < dropped->members.count; i++) {
        if (dropped->members.items[i] != NULL) {
            drop_replica(set, dropped->members.items[i]);
        }
    }
    remove_bucket(set, dropped);
    free_bucket(set->os, dropped);
}

void replicas_unhold(replica_set *set, bucket *held) {
    ASSERT(held->holders > 0 && held->touched.count == 0 && held->idle_ticks == 0);
    if (--held->holders > 0) {
        return;
    }
    if (held->members.count < LARGE_BUCKET_MEMBERS) {
        drop_bucket(set, held);
        return;
    }
    held->idle_ticks = IDLE_TICKS;
    held->next_idle = set->idle;
    set->idle = held;
}

size_t bucket_seek(const bucket *searched, uint64_t rank) {
    replica *const *members = searched->members.items;
    size_t found = searched->members.count;
    for (size_t low = 0, high = found; low < high;) {
        const size_t middle = low + (high - low) / 2;
        size_t at = middle;
        while (at < high && members[at] == NULL) {
            at++;
        }
        if (at < high && members[at]->rank < rank) {
            low = at + 1;
        } else {
            found = at < high ? at : found;
            high = middle;
        }
    }
    return found;
}

/* Gives a replica its new state, and moves it to that state's bucket. */
static pawl_status touch(replica_set *set, replica *touched, const replica_state *now) {
    ASSERT(!touched->now.is_touched);
    const os_table *os = set->os;
    bucket *from = touched->now.bucket;
    bucket *to = now->bucket;
    touched->now = *now;
    touched->now.is_touched = true;
    PAWL_TRY(list_add(os, &set->touched, touched));
    if (from != NULL) {
        PAWL_TRY(list_add(os, from == to ? &from->touched : &from->left, touched));
    }
    if (from != to && from != NULL) {
        from->members.items[touched->member] = NULL;
        from->holes++;
    }
    if (from != to && to != NULL) {
        touched->member = (uint32_t)to->members.count;
        touched->rank = set->next_rank++;
        PAWL_TRY(list_add(os, &to->members, touched));
        PAWL_TRY(list_add(os, &to->touched, touched));
    }
    return PAWL_OK;
}

static void settle_former_bucket(bucket *former) {
    former->touched.count = former->left.count = 0;
    if ((size_t)former->holes * MEMBERS_PER_HOLE <= former->members.count) {
        return;
    }
    uint32_t kept = 0;
    for (size_t i = 0; i < former->members.count; i++) {
        replica *member = former->members.items[i];
        if (member != NULL) {
            member->member = kept;
            former->members.items[kept++] = member;
        }
    }
    former->members.count = kept;
    former->holes = 0;
}

/* An idle bucket is not kept past as many changes as it has members, which cost as much as filling
 * it again. */
static void charge_idle_buckets(const replica_set *set) {
    for (bucket *idle = set->idle; idle != NULL; idle = idle->next_idle) {
        const uint64_t ticks = IDLE_TICKS * idle->touched.count / max_u64(idle->members.count, 1);
        idle->idle_ticks -= (uint32_t)min_u64(ticks, idle->idle_ticks - 1);
    }
}

static void age_idle_buckets(replica_set *set) {
    for (bucket **link = &set->idle; *link != NULL;) {
        bucket *aged = *link;
        aged->idle_ticks = aged->holders > 0 ? 0 : aged->idle_ticks - 1;
        if (aged->idle_ticks > 0) {
            link = &aged->next_idle;
            continue;
        }
        *link = aged->next_idle;
        if (aged->holders == 0) {
            drop_bucket(set, aged);
        }
    }
}

void replicas_settle(replica_set *set) {
    charge_idle_buckets(set);
    for (size_t i = 0; i < set->touched.count; i++) {
        replica *settled = set->touched.items[i];
        if (settled->before.bucket != NULL) {
            settle_former_bucket(settled->before.bucket);
        }
        if (settled->now.bucket == NULL) {
            drop_replica(set, settled);
            continue;
        }
        settled->now.bucket->touched.count = 0;
        settled->now.is_touched = false;
        settled->before = settled->now;
        settled->rank_before = settled->rank;
        settled->changed = 0;
    }
    set->touched.count = 0;
    age_idle_buckets(set);
}

pawl_status replicas_note_deaths(replica_set *set, pawl_txn *txn, const byte_buffer *deaths) {
    for (size_t at = 0; deaths != NULL && at < deaths->size; at += sizeof(pawl_entity)) {
        replica *dead = find_replica(set, *(const pawl_entity *)(deaths->data + at));
        if (dead != NULL) {
            PAWL_TRY(touch(set, dead, &(replica_state){0}));
        }
    }
    for (size_t i = 0; deaths == NULL && i < set->by_entity.capacity; i++) {
        replica *known = set->by_entity.pairs[i].pointer;
        row_ref ref;
        if (known != NULL && !db_find_row(txn, known->entity, &ref)) {
            PAWL_TRY(touch(set, known, &(replica_state){0}));
        }
    }
    return PAWL_OK;
}

static pawl_status find_owner(const hub_view *view, pawl_txn *txn, const row_ref *ref,
                              uint64_t *owner) {
    const uint8_t *value = NULL;
    if (view->owner_component != NULL) {
        PAWL_TRY(db_row_value(txn, ref, view->owner_component, &value));
    }
    const uint64_t named = value != NULL ? key_of_number(view->owner_field, value) : 0;
    *owner = named != 0 ? named : ref->entity.id;
    return PAWL_OK;
}

/* Works out a row's state, except for `present`. Leaves the bucket null if no client
 * needs the row. */
static pawl_status find_state(const replica_set *set, pawl_txn *txn, const row_ref *ref,
                              const replica *known, replica_state *found) {
    const hub_view *view = set->view;
    PAWL_TRY(find_owner(view, txn, ref, &found->owner));
    bucket_key key = {.group = view->grouping == GROUP_BY_OWNER ? found->owner : 0};
    if (view->grouping == GROUP_BY_CELL) {
        pawl_entity realm;
        bool has_point = false;
        PAWL_TRY(db_row_location(txn, ref, &realm, found->point, &has_point));
        if (!has_point) {
            return PAWL_OK;
        }
        key = replicas_cell_of(set, realm, found->point);
    }
    const bool stays = known != NULL && memcmp(&known->now.bucket->key, &key, sizeof key) == 0;
    bucket *home = stays ? known->now.bucket : find_bucket(set, &key);
    bool is_match = false;
    if (home != NULL) {
        PAWL_TRY(db_row_matches(txn, ref, &view->matching, &is_match));
    }
    found->bucket = is_match ? home : NULL;
    return PAWL_OK;
}

/* Brings the copies up to date, and gives a bit for each component that is present. */
static pawl_status copy_values(const replica_set *set, pawl_txn *txn, const row_ref *ref,
                               replica *copy, uint32_t *present) {
    *present = 0;
    for (uint32_t i = 0; i < set->view->component_count; i++) {
        const view_component *part = &set->view->components[i];
        const uint8_t *value = NULL;
        PAWL_TRY(db_row_value(txn, ref, part->component, &value));
        if (value == NULL) {
            continue;
        }
        *present |= 1U << i;
        if (!part->is_always_clean) {
            value_clean(part->component, value, set->scratch);
            value = set->scratch;
        }
        if (!bytes_equal(copy->values + part->offset, value, part->component->size)) {
            bytes_copy(copy->values + part->offset, value, part->component->size);
            copy->changed |= 1U << i;
        }
    }
    copy->changed |= *present & ~copy->before.present;
    return PAWL_OK;
}

/* Compares a row with its replica `known`, which may be null, and touches the replica
 * if they differ. */
HOT_PATH static pawl_status observe(replica_set *set, pawl_txn *txn, const row_ref *ref,
                                    replica *known) {
    replica_state now = {0};
    PAWL_TRY(find_state(set, txn, ref, known, &now));
    if (now.bucket == NULL) {
        return known != NULL ? touch(set, known, &now) : PAWL_OK;
    }
    if (known == NULL) {
        known = allocate_for(set->os, &set->by_entity, sizeof *known + set->view->value_bytes);
        if (known == NULL) {
            return FAIL_MEMORY();
        }
        known->entity = ref->entity;
        hash_map_claim(&set->by_entity, ref->entity.id)->pointer = known;
    }
    PAWL_TRY(copy_values(set, txn, ref, known, &now.present));
    const replica_state *before = &known->before;
    const bool is_same = known->changed == 0 && now.bucket == before->bucket &&
                         now.owner == before->owner && now.present == before->present &&
                         now.point[0] == before->point[0] && now.point[1] == before->point[1] &&
                         now.point[2] == before->point[2];
    return is_same ? PAWL_OK : touch(set, known, &now);
}

/* Replicas lie all over memory, so a block's are fetched together before any is used. Each pass
 * follows the pointers that the one before has brought in. */
static void prefetch_rows(const replica_set *set, const row_ref *refs, uint32_t count) {
    if (set->by_entity.count == 0) {
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        hash_map_prefetch(&set->by_entity, refs[i].entity.id);
    }
    for (uint32_t i = 0; i < count; i++) {
        const replica *known = find_replica(set, refs[i].entity);
        if (known != NULL) {
            prefetch_bytes(known, sizeof(replica) + CACHE_LINE_BYTES);
        }
    }
    for (uint32_t k = 0; k < set->view->component_count; k++) {
        db_prefetch_values(refs, count, set->view->components[k].component);
    }
    for (uint32_t i = 0; i < count; i++) {
        const replica *known = find_replica(set, refs[i].entity);
        if (known != NULL && known->now.bucket != NULL) {
            prefetch_bytes(known->now.bucket, sizeof(bucket));
        }
    }
}

static pawl_status observe_block(replica_set *set, pawl_txn *txn, const schema_archetype *archetype,
                                 uint32_t number) {
    const uint8_t watcher = set->view->watchers[archetype->number];
    if (set->buckets.count == 0) {
        (void)db_take_unseen(txn, archetype, number, watcher, NULL);
        return PAWL_OK;
    }
    row_ref refs[BLOCK_ROWS];
    const uint32_t count = db_take_unseen(txn, archetype, number, watcher, refs);
    prefetch_rows(set, refs, count);
    for (uint32_t i = 0; i < count; i++) {
        PAWL_TRY(observe(set, txn, &refs[i], find_replica(set, refs[i].entity)));
    }
    return PAWL_OK;
}

static pawl_status observe_if_new(replica_set *set, pawl_txn *txn, pawl_entity entity) {
    row_ref ref;
    return find_replica(set, entity) == NULL && db_find_row(txn, entity, &ref) &&
                   set->view->watched[id_archetype(entity)] != 0
               ? observe(set, txn, &ref, NULL)
               : PAWL_OK;
}

static void aim_at_cell(const replica_set *set, const bucket_key *key, query_area *area) {
    area->realm.id = key->group;
    for (uint32_t axis = 0; axis < AXES; axis++) {
        const int32_t cell = key->cell[axis];
        area->low[axis] = cell > -LAST_CELL ? (cell - CELL_SLACK) * set->cell_size : -INFINITY;
        area->high[axis] = cell < LAST_CELL ? (cell + 1 + CELL_SLACK) * set->cell_size : INFINITY;
    }
}

static pawl_status fill(replica_set *set, pawl_txn *txn, const bucket_key *key) {
    hub_view *view = set->view;
    if (view->grouping == GROUP_BY_CELL) {
        aim_at_cell(set, key, &view->finding.area);
    } else if (view->grouping == GROUP_BY_OWNER) {
        PAWL_TRY(observe_if_new(set, txn, (pawl_entity){key->group}));
        if (view->owner_component == NULL) {
            return PAWL_OK;
        }
        view->finding.filters[0].keys = (key_range){key->group, key->group};
    }
    pawl_cursor *cursor = NULL;
    PAWL_TRY(cursor_open(txn, &view->finding, (cursor_scope){0}, &cursor));
    pawl_status status = PAWL_OK;
    for (const pawl_run *run = NULL; status == PAWL_OK && (run = cursor_next(cursor)) != NULL;) {
        for (uint32_t i = 0; status == PAWL_OK && i < run->count; i++) {
            status = observe_if_new(set, txn, run->entities[i]);
        }
    }
    const pawl_status closed = cursor_close(cursor);
    return status != PAWL_OK ? status : closed;
}

pawl_status replicas_refresh(replica_set *set, pawl_txn *txn) {
    for (uint32_t i = 0; i < set->schema->archetype_count; i++) {
        const schema_archetype *archetype = &set->schema->archetypes[i];
        for (uint32_t k = 0; set->view->watched[i] != 0 && k < db_block_count(txn, archetype);
             k++) {
            PAWL_TRY(observe_block(set, txn, archetype, k));
        }
    }
    for (; set->unfilled != NULL; set->unfilled = set->unfilled->next_unfilled) {
        PAWL_TRY(fill(set, txn, &set->unfilled->key));
    }
    return PAWL_OK;
}

static void bucket_check_invariants(const replica_set *set, const bucket *checked) {
    ASSERT((checked->holders > 0 || checked->idle_ticks > 0) && checked->touched.count == 0);
    ASSERT(checked->left.count == 0 && find_bucket(set, &checked->key) == checked);
    const replica *previous = NULL;
    for (size_t i = 0; i < checked->members.count; i++) {
        const replica *member = checked->members.items[i];
        if (member == NULL) {
            continue;
        }
        ASSERT(previous == NULL || previous->rank < member->rank);
        previous = member;
        ASSERT(member->member == i && find_replica(set, member->entity) == member);
        ASSERT(member->now.bucket == checked && member->before.bucket == checked);
        ASSERT(!member->now.is_touched && member->changed == 0 &&
               member->rank_before == member->rank);
    }
}

void replicas_check_invariants(const replica_set *set, size_t holds) {
    ASSERT(set->touched.count == 0 && set->unfilled == NULL);
    size_t members = 0;
    size_t holders = 0;
    for (size_t i = 0; i < set->buckets.capacity; i++) {
        for (const bucket *next = set->buckets.pairs[i].pointer; next != NULL;
             next = next->next_in_chain) {
            bucket_check_invariants(set, next);
            members += next->members.count - next->holes;
            holders += next->holders;
        }
    }
    ASSERT(members == set->by_entity.count && holders == holds);
}
