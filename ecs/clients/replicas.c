#include "ecs/clients/replicas.h"

#include "db/query/cursor.h"
#include "db/space/spatial_index.h"
#include "ecs/clients/encode.h"

#include <math.h>

/* Cells are a little wider than the radius, so that rounding never puts what is in sight two cells
 * away. That holds up to this coordinate, whose cells take in all beyond. */
#define CELL_SLACK 0x1p-20
enum { LAST_CELL = 1 << 30 };

pawl_status replicas_open(replica_set *opened, const pawl_db *db, view *of) {
    *opened = (replica_set){.db = db, .view = of, .cell_size = of->radius * (1 + CELL_SLACK)};
    opened->scratch = memory_allocate(db->os, of->value_bytes);
    return opened->scratch != NULL ? PAWL_OK : FAIL_MEMORY();
}

static void free_bucket(const os_table *os, bucket *freed) {
    memory_release(os, (void *)freed->touched.items);
    memory_release(os, (void *)freed->members.items);
    memory_release(os, freed);
}

void replicas_clear(replica_set *all) {
    const os_table *os = all->db->os;
    for (chained *rest = chains_take_all(&all->by_entity, os); rest != NULL;) {
        chained *freed = rest;
        rest = rest->next;
        memory_release(os, freed);
    }
    for (chained *rest = chains_take_all(&all->buckets, os); rest != NULL;) {
        bucket *freed = (bucket *)rest;
        rest = rest->next;
        free_bucket(os, freed);
    }
    all->unfilled = NULL;
    all->touched.count = 0;
}

void replicas_close(replica_set *closed) {
    if (closed->db != NULL) {
        replicas_clear(closed);
        memory_release(closed->db->os, (void *)closed->touched.items);
        memory_release(closed->db->os, closed->scratch);
    }
}

static inline pawl_status list_add(const os_table *os, replica_list *list, replica *added) {
    PAWL_TRY(MEMORY_RESERVE(os, list->items, list->capacity, list->count + 1));
    list->items[list->count++] = added;
    return PAWL_OK;
}

bucket_key replicas_cell_of(const replica_set *all, pawl_entity realm, const double *point) {
    bucket_key key = {.group = realm.id};
    for (uint32_t axis = 0; axis < all->db->schema.axis_count; axis++) {
        double cell = point[axis] / all->cell_size;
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
    return hash;
}

static bucket *find_bucket(const replica_set *all, const bucket_key *key) {
    chained *at = chains_first(&all->buckets, hash_key(key));
    while (at != NULL && memcmp(&((bucket *)at)->key, key, sizeof *key) != 0) {
        at = at->next;
    }
    return (bucket *)at;
}

static replica *find_replica(const replica_set *all, pawl_entity entity) {
    chained *at = chains_first(&all->by_entity, hash_word(entity.id));
    while (at != NULL && ((replica *)at)->entity.id != entity.id) {
        at = at->next;
    }
    return (replica *)at;
}

/* Zeroed, and in the table. */
static void *add_chained(const os_table *os, chains *table, uint64_t hash, size_t size) {
    chained *added = memory_allocate(os, size);
    if (added == NULL) {
        return NULL;
    }
    memset(added, 0, size);
    added->hash = hash;
    if (chains_add(table, os, added) != PAWL_OK) {
        memory_release(os, added);
        return NULL;
    }
    return added;
}

pawl_status replicas_hold(replica_set *all, const bucket_key *key, bucket **held) {
    bucket *found = find_bucket(all, key);
    if (found == NULL) {
        found = add_chained(all->db->os, &all->buckets, hash_key(key), sizeof *found);
        if (found == NULL) {
            return FAIL_MEMORY();
        }
        found->key = *key;
        found->next_unfilled = all->unfilled;
        all->unfilled = found;
    }
    found->holders++;
    *held = found;
    return PAWL_OK;
}

static void drop_replica(replica_set *all, replica *dropped) {
    chains_remove(&all->by_entity, &dropped->link);
    memory_release(all->db->os, dropped);
}

void replicas_let_go(replica_set *all, bucket *held) {
    if (--held->holders > 0) {
        return;
    }
    for (size_t i = 0; i < held->members.count; i++) {
        drop_replica(all, held->members.items[i]);
    }
    chains_remove(&all->buckets, &held->link);
    free_bucket(all->db->os, held);
}

/* Gives a shadow its new standing, once in a tick. */
static pawl_status touch(replica_set *all, replica *touched, const standing *now) {
    const os_table *os = all->db->os;
    bucket *from = touched->now.bucket;
    bucket *to = now->bucket;
    touched->is_touched = true;
    touched->now = *now;
    PAWL_TRY(list_add(os, &all->touched, touched));
    if (from != NULL) {
        PAWL_TRY(list_add(os, &from->touched, touched));
    }
    if (from != to && from != NULL) {
        replica *last = from->members.items[--from->members.count];
        from->members.items[touched->member] = last;
        last->member = touched->member;
    }
    if (from != to && to != NULL) {
        touched->member = (uint32_t)to->members.count;
        PAWL_TRY(list_add(os, &to->members, touched));
        PAWL_TRY(list_add(os, &to->touched, touched));
    }
    return PAWL_OK;
}

void replicas_settle(replica_set *all) {
    for (size_t i = 0; i < all->touched.count; i++) {
        replica *settled = all->touched.items[i];
        if (settled->before.bucket != NULL) {
            settled->before.bucket->touched.count = 0;
        }
        if (settled->now.bucket == NULL) {
            drop_replica(all, settled);
            continue;
        }
        settled->now.bucket->touched.count = 0;
        settled->before = settled->now;
        settled->changed = 0;
        settled->is_touched = false;
    }
    all->touched.count = 0;
}

pawl_status replicas_bury(replica_set *all, pawl_txn *txn, const byte_buffer *deaths) {
    for (size_t at = 0; deaths != NULL && at < deaths->size; at += sizeof(pawl_entity)) {
        replica *dead = find_replica(all, *(const pawl_entity *)(deaths->data + at));
        if (dead != NULL) {
            PAWL_TRY(touch(all, dead, &(standing){0}));
        }
    }
    for (size_t i = 0; deaths == NULL && i < all->by_entity.capacity; i++) {
        for (chained *at = all->by_entity.heads[i]; at != NULL; at = at->next) {
            row_ref ref;
            if (!row_locate(txn, ((replica *)at)->entity, &ref)) {
                PAWL_TRY(touch(all, (replica *)at, &(standing){0}));
            }
        }
    }
    return PAWL_OK;
}

bool row_whereabouts(const pawl_txn *txn, const row_ref *ref, pawl_entity *realm, double *point) {
    const space_layout *layout = &ref->table->archetype->space;
    realm->id = 0;
    if (layout->axis_count == 0) {
        return false;
    }
    if (layout->realm_column != NO_COLUMN) {
        *realm = realm_link_read(layout, row_value(txn, ref, layout->realm_column));
        /* A migration can leave a link that names no realm, which counts as null. */
        realm->id = realm_find(txn->db->realms, *realm) != NULL ? realm->id : 0;
    }
    position_read(layout, row_value(txn, ref, layout->position_column), point);
    return row_is_enabled(ref, layout->position_column) && isfinite(point[0]) &&
           isfinite(point[1]) && isfinite(point[2]);
}

static uint64_t owner_of(const view *in, const pawl_txn *txn, const row_ref *ref) {
    const uint32_t column = in->owner_component != NULL
                                ? ref->table->column_of[in->owner_component->number]
                                : NO_COLUMN;
    const uint64_t named = column != NO_COLUMN && row_is_enabled(ref, column)
                               ? key_of_number(in->owner_field, row_value(txn, ref, column))
                               : 0;
    return named != 0 ? named : ref->entity.id;
}

/* All but `present`. */
static void find_standing(const replica_set *all, const pawl_txn *txn, const row_ref *ref,
                          const replica *known, standing *found) {
    const view *in = all->view;
    found->owner = owner_of(in, txn, ref);
    bucket_key key = {.group = in->grouping == GROUP_BY_OWNER ? found->owner : 0};
    if (in->grouping == GROUP_BY_CELL) {
        pawl_entity realm;
        if (!row_whereabouts(txn, ref, &realm, found->point)) {
            return;
        }
        key = replicas_cell_of(all, realm, found->point);
    }
    const bool stays = known != NULL && memcmp(&known->now.bucket->key, &key, sizeof key) == 0;
    bucket *home = stays ? known->now.bucket : find_bucket(all, &key);
    found->bucket = home != NULL && query_matches(&in->matching, txn, ref) ? home : NULL;
}

/* Brings the copies up to date, and returns which components are present. */
static uint32_t copy_values(const replica_set *all, const pawl_txn *txn, const row_ref *ref,
                            replica *copy) {
    uint32_t present = 0;
    for (uint32_t i = 0; i < all->view->component_count; i++) {
        const published *part = &all->view->components[i];
        const uint32_t column = ref->table->column_of[part->component->number];
        if (column == NO_COLUMN || !row_is_enabled(ref, column)) {
            continue;
        }
        present |= 1U << i;
        const uint8_t *value = row_value(txn, ref, column);
        if (!part->is_always_clean) {
            value_clean(part->component, value, all->scratch);
            value = all->scratch;
        }
        if (!bytes_equal(copy->values + part->offset, value, part->component->size)) {
            bytes_copy(copy->values + part->offset, value, part->component->size);
            copy->changed |= 1U << i;
        }
    }
    copy->changed |= present & ~copy->before.present;
    return present;
}

HOT_PATH static pawl_status observe(replica_set *all, const pawl_txn *txn, const row_ref *ref,
                                    replica *known) {
    standing now = {0};
    find_standing(all, txn, ref, known, &now);
    if (now.bucket == NULL) {
        return known != NULL ? touch(all, known, &now) : PAWL_OK;
    }
    if (known == NULL) {
        known = add_chained(all->db->os, &all->by_entity, hash_word(ref->entity.id),
                            sizeof *known + all->view->value_bytes);
        if (known == NULL) {
            return FAIL_MEMORY();
        }
        known->entity = ref->entity;
    }
    now.present = copy_values(all, txn, ref, known);
    const standing *before = &known->before;
    const bool is_same = known->changed == 0 && now.bucket == before->bucket &&
                         now.owner == before->owner && now.present == before->present &&
                         now.point[0] == before->point[0] && now.point[1] == before->point[1] &&
                         now.point[2] == before->point[2];
    return is_same ? PAWL_OK : touch(all, known, &now);
}

/* Shadows lie all over memory, so a block's are fetched together before any is used. Each pass
 * follows the pointers that the one before has brought in. */
static void fetch_rows(const replica_set *all, const db_block *block, const uint16_t *rows,
                       uint32_t count) {
    if (all->by_entity.count == 0) {
        return;
    }
    const pawl_entity *ids = block_ids(block);
    for (uint32_t i = 0; i < count; i++) {
        __builtin_prefetch(chains_head(&all->by_entity, hash_word(ids[rows[i]].id)));
    }
    for (uint32_t i = 0; i < count; i++) {
        const chained *first = chains_first(&all->by_entity, hash_word(ids[rows[i]].id));
        if (first != NULL) {
            prefetch_bytes(first, sizeof(replica) + CACHE_LINE_BYTES);
        }
    }
    for (uint32_t k = 0; !block->table->is_paged && k < all->view->component_count; k++) {
        const uint32_t column = block->table->column_of[all->view->components[k].component->number];
        for (uint32_t i = 0; column != NO_COLUMN && i < count; i++) {
            __builtin_prefetch(page_value(&block->pages[column], rows[i]));
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        const replica *known = find_replica(all, ids[rows[i]]);
        if (known != NULL && known->now.bucket != NULL) {
            prefetch_bytes(known->now.bucket, sizeof(bucket));
        }
    }
}

static pawl_status observe_block(replica_set *all, pawl_txn *txn, db_block *block,
                                 watch_bits *unseen) {
    uint16_t rows[BLOCK_ROWS];
    uint32_t count = 0;
    for (uint32_t cluster = 0; cluster < BLOCK_CLUSTERS; cluster++) {
        uint64_t word = atomic_load_explicit(&unseen->words[cluster], memory_order_relaxed);
        if (word == 0) {
            continue;
        }
        atomic_store_explicit(&unseen->words[cluster], 0, memory_order_relaxed);
        word &= all->buckets.count > 0 ? cluster_alive_rows(block, cluster, txn->snapshot) : 0;
        while (word != 0) {
            rows[count++] = (uint16_t)(cluster * CLUSTER_ROWS + take_bit(&word));
        }
    }
    fetch_rows(all, block, rows, count);
    for (uint32_t i = 0; i < count; i++) {
        row_ref ref;
        if (row_locate_in(txn, block, rows[i], &ref)) {
            PAWL_TRY(observe(all, txn, &ref, find_replica(all, ref.entity)));
        }
    }
    return PAWL_OK;
}

static pawl_status observe_if_new(replica_set *all, pawl_txn *txn, pawl_entity entity) {
    row_ref ref;
    return find_replica(all, entity) == NULL && row_locate(txn, entity, &ref) &&
                   all->view->watched[id_archetype(entity)] != 0
               ? observe(all, txn, &ref, NULL)
               : PAWL_OK;
}

static void aim_at_cell(const replica_set *all, const bucket_key *key, query_area *area) {
    area->realm.id = key->group;
    for (uint32_t axis = 0; axis < AXES; axis++) {
        const int32_t cell = key->cell[axis];
        area->low[axis] = cell > -LAST_CELL ? (cell - CELL_SLACK) * all->cell_size : -INFINITY;
        area->high[axis] = cell < LAST_CELL ? (cell + 1 + CELL_SLACK) * all->cell_size : INFINITY;
    }
}

static pawl_status fill(replica_set *all, pawl_txn *txn, const bucket_key *key) {
    view *in = all->view;
    if (in->grouping == GROUP_BY_CELL) {
        aim_at_cell(all, key, &in->finding.area);
    } else if (in->grouping == GROUP_BY_OWNER) {
        PAWL_TRY(observe_if_new(all, txn, (pawl_entity){key->group}));
        if (in->owner_component == NULL) {
            return PAWL_OK;
        }
        in->finding.filters[0].keys = (key_range){key->group, key->group};
    }
    pawl_cursor *cursor = NULL;
    PAWL_TRY(cursor_open(txn, &in->finding, (cursor_scope){0}, &cursor));
    pawl_status status = PAWL_OK;
    for (const pawl_run *run = NULL; status == PAWL_OK && (run = cursor_next(cursor)) != NULL;) {
        for (uint32_t i = 0; status == PAWL_OK && i < run->count; i++) {
            status = observe_if_new(all, txn, run->entities[i]);
        }
    }
    const pawl_status closed = cursor_close(cursor);
    return status != PAWL_OK ? status : closed;
}

pawl_status replicas_refresh(replica_set *all, pawl_txn *txn) {
    for (uint32_t i = 0; i < all->db->schema.archetype_count; i++) {
        const db_table *table = &all->db->tables[i];
        for (uint32_t k = 0; all->view->watched[i] != 0 && k < table_block_count(table); k++) {
            db_block *block = table_block(table, k);
            PAWL_TRY(observe_block(all, txn, block, &block->changed[all->view->watchers[i]]));
        }
    }
    for (; all->unfilled != NULL; all->unfilled = all->unfilled->next_unfilled) {
        PAWL_TRY(fill(all, txn, &all->unfilled->key));
    }
    return txn_unless_lost(txn, PAWL_OK);
}
