#include "ecs/clients/replicas.h"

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
    opened->scratch = memory_allocate(opened->os, max_u64(view->value_bytes, 1));
    return opened->scratch != NULL ? PAWL_OK : FAIL_MEMORY();
}

static void free_bucket(const os_table *os, bucket *freed) {
    memory_release(os, (void *)freed->touched.items);
    memory_release(os, (void *)freed->left.items);
    memory_release(os, (void *)freed->members.items);
    ranking_release(os, &freed->first);
    memory_release(os, freed);
}

/* `freed` may be null. */
static void free_replica(const replica_set *set, replica *freed) {
    for (uint32_t i = 0; freed != NULL && i < set->view->unbounded_count; i++) {
        contents_release(set->os, &replica_contents(set->view, freed)[i]);
    }
    memory_release(set->os, freed);
}

void replicas_clear(replica_set *set) {
    for (size_t i = 0; i < set->by_entity.capacity; i++) {
        free_replica(set, set->by_entity.pairs[i].pointer);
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
    buffer_release(set->os, &set->editor.patches);
    buffer_release(set->os, &set->editor.cleaned);
    entity_set_release(set->os, &set->reached);
    entity_set_release(set->os, &set->waiting);
    set->unfilled = set->idle = set->reranked = NULL;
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

bucket *replicas_find_bucket(const replica_set *set, const bucket_key *key) {
    bucket *found = hash_map_get_pointer(&set->buckets, hash_key(key));
    while (found != NULL && memcmp(&found->key, key, sizeof *key) != 0) {
        found = found->next_in_chain;
    }
    return found;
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

void replicas_ask_to_fill(replica_set *set, bucket *lacking) {
    if (!lacking->is_unfilled) {
        lacking->is_unfilled = true;
        lacking->next_unfilled = set->unfilled;
        set->unfilled = lacking;
    }
}

pawl_status replicas_hold(replica_set *set, const bucket_key *key, bucket **held) {
    bucket *found = replicas_find_bucket(set, key);
    if (found == NULL) {
        found = allocate_for(set->os, &set->buckets, sizeof *found);
        if (found == NULL) {
            return FAIL_MEMORY();
        }
        hash_pair *pair = hash_map_claim(&set->buckets, hash_key(key));
        found->next_in_chain = pair->pointer;
        pair->pointer = found;
        found->key = *key;
        replicas_ask_to_fill(set, found);
    }
    found->holders++;
    *held = found;
    return PAWL_OK;
}

replica *replicas_add(replica_set *set, pawl_entity entity) {
    const size_t size = sizeof(replica) +
                        round_up(set->view->value_bytes, _Alignof(contents_copy)) +
                        set->view->unbounded_count * sizeof(contents_copy);
    replica *added = allocate_for(set->os, &set->by_entity, size);
    if (added != NULL) {
        added->entity = entity;
        hash_map_claim(&set->by_entity, entity.id)->pointer = added;
    }
    return added;
}

static void drop_replica(replica_set *set, replica *dropped) {
    hash_map_remove(&set->by_entity, dropped->entity.id);
    free_replica(set, dropped);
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

pawl_status replicas_touch(replica_set *set, replica *touched, const replica_state *now) {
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
    buffer_clear(set->os, &set->editor.patches);
    buffer_clear(set->os, &set->editor.cleaned);
    age_idle_buckets(set);
}

void replicas_aim_at_cell(const replica_set *set, const bucket_key *key, query_area *area) {
    area->realm.id = key->group;
    for (uint32_t axis = 0; axis < AXES; axis++) {
        const int32_t cell = key->cell[axis];
        area->low[axis] = cell > -LAST_CELL ? (cell - CELL_SLACK) * set->cell_size : -INFINITY;
        area->high[axis] = cell < LAST_CELL ? (cell + 1 + CELL_SLACK) * set->cell_size : INFINITY;
    }
}

static void bucket_check_invariants(const replica_set *set, const bucket *checked) {
    ASSERT((checked->holders > 0 || checked->idle_ticks > 0) && checked->touched.count == 0);
    ASSERT(checked->left.count == 0 && replicas_find_bucket(set, &checked->key) == checked);
    ASSERT(set->view->limit == 0 ||
           ranking_count(&checked->first, set->view) == checked->members.count - checked->holes);
    const replica *previous = NULL;
    for (size_t i = 0; i < checked->members.count; i++) {
        const replica *member = checked->members.items[i];
        if (member == NULL) {
            continue;
        }
        ASSERT(previous == NULL || previous->rank < member->rank);
        previous = member;
        ASSERT(member->member == i && replicas_find(set, member->entity) == member);
        ASSERT(member->now.bucket == checked && member->before.bucket == checked);
        ASSERT(!member->now.is_touched && member->changed == 0 &&
               member->rank_before == member->rank);
    }
}

void replicas_check_invariants(const replica_set *set, size_t holds) {
    ASSERT(set->touched.count == 0 && set->unfilled == NULL && set->reranked == NULL);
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
