/* Reads what has changed in the world into a view's replicas.
 *
 * Most views observe a changed row at once. In a view with an order, whether a row belongs depends
 * on the others. So each is first ranked, and those that this bears on wait until all have been. */
#include "ecs/clients/replicas.h"

/* ---- Observing ---- */

/* Works out a row's state, except for `present`, and regardless of any ranking. Leaves the bucket
 * null if no client needs the row. */
SPECIALISED pawl_status find_state(const replica_set *set, pawl_txn *txn, const row_ref *ref,
                                   const replica *known, replica_state *found, bool is_plain) {
    const hub_view *view = set->view;
    PAWL_TRY(owners_read_link(view, txn, ref, &found->owner));
    if (!is_plain && view->owner_depth > 1) {
        PAWL_TRY(owners_follow(view, txn, &found->owner));
    }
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
    bucket *home = stays ? known->now.bucket : replicas_find_bucket(set, &key);
    bool is_match = false;
    if (home != NULL) {
        PAWL_TRY(db_row_matches(txn, ref, &view->matching, &is_match));
    }
    found->bucket = is_match ? home : NULL;
    return PAWL_OK;
}

/* Brings the copies of a component's contents up to date with its value, or empties them if that is
 * null. */
OUT_OF_LINE static pawl_status copy_contents(replica_set *set, pawl_txn *txn, uint32_t number,
                                             const uint8_t *value, replica *copy) {
    const view_component *part = &set->view->components[number];
    bool has_changed = false;
    for (uint32_t i = part->first_unbounded;
         i < part->first_unbounded + part->component->unbounded_count; i++) {
        contents_copy *contents = &replica_contents(set->view, copy)[i];
        if (value == NULL) {
            contents_release(set->os, contents);
        } else {
            PAWL_TRY(contents_refresh(set->os, &set->editor, txn, set->view->unbounded[i], value,
                                      contents, &has_changed));
        }
    }
    copy->changed |= (uint32_t)has_changed << number;
    return PAWL_OK;
}

/* Brings the copies up to date, and gives a bit for each component that is present. */
SPECIALISED pawl_status copy_values(replica_set *set, pawl_txn *txn, const row_ref *ref,
                                    replica *copy, uint32_t *present, bool is_plain) {
    const view_component *part = set->view->components;
    *present = 0;
    for (uint32_t i = 0, count = set->view->component_count; i < count; i++, part++) {
        const uint8_t *value = NULL;
        PAWL_TRY(db_row_value(txn, ref, part->component, &value));
        if (!is_plain && part->component->unbounded_count > 0) {
            PAWL_TRY(copy_contents(set, txn, i, value, copy));
        }
        if (value == NULL) {
            continue;
        }
        *present |= 1U << i;
        if (!part->is_always_clean) {
            value_clean(part->component, value, set->scratch);
            value = set->scratch;
        }
        if (!bytes_equal(copy->values + part->offset, value, part->size)) {
            bytes_copy(copy->values + part->offset, value, part->size);
            copy->changed |= 1U << i;
        }
    }
    copy->changed |= *present & ~copy->before.present;
    return PAWL_OK;
}

/* Takes a row's state out of its bucket unless it is in that bucket's ranking. */
OUT_OF_LINE static pawl_status apply_limit(const hub_view *view, pawl_txn *txn, const row_ref *ref,
                                           replica_state *state) {
    uint64_t key[MAX_RANKING_WORDS];
    PAWL_TRY(ranking_key(view, txn, ref, key));
    state->bucket = ranking_has(&state->bucket->first, view, key) ? state->bucket : NULL;
    return PAWL_OK;
}

/* Compares a row with its replica `known`, which may be null, and touches the replica if they
 * differ. */
SPECIALISED pawl_status observe_as(replica_set *set, pawl_txn *txn, const row_ref *ref,
                                   replica *known, bool is_plain) {
    replica_state now = {0};
    PAWL_TRY(find_state(set, txn, ref, known, &now, is_plain));
    if (!is_plain && set->view->limit > 0 && now.bucket != NULL) {
        PAWL_TRY(apply_limit(set->view, txn, ref, &now));
    }
    if (now.bucket == NULL) {
        return known != NULL ? replicas_touch(set, known, &now) : PAWL_OK;
    }
    if (known == NULL && (known = replicas_add(set, ref->entity)) == NULL) {
        return FAIL_MEMORY();
    }
    PAWL_TRY(copy_values(set, txn, ref, known, &now.present, is_plain));
    const replica_state *before = &known->before;
    const bool is_same = known->changed == 0 && now.bucket == before->bucket &&
                         now.owner == before->owner && now.present == before->present &&
                         now.point[0] == before->point[0] && now.point[1] == before->point[1] &&
                         now.point[2] == before->point[2];
    return is_same ? PAWL_OK : replicas_touch(set, known, &now);
}

HOT_PATH OUT_OF_LINE static pawl_status observe_plain(replica_set *set, pawl_txn *txn,
                                                      const row_ref *ref, replica *known) {
    return observe_as(set, txn, ref, known, true);
}

OUT_OF_LINE static pawl_status observe_any(replica_set *set, pawl_txn *txn, const row_ref *ref,
                                           replica *known) {
    return observe_as(set, txn, ref, known, false);
}

static pawl_status observe(replica_set *set, pawl_txn *txn, const row_ref *ref, replica *known) {
    return set->view->is_plain ? observe_plain(set, txn, ref, known)
                               : observe_any(set, txn, ref, known);
}

/* Returns false unless the entity is alive, and of an archetype that the view takes. */
static bool find_row(const replica_set *set, pawl_txn *txn, pawl_entity entity, row_ref *ref) {
    return db_find_row(txn, entity, ref) &&
           bits_have(set->view->matching.archetypes, id_archetype(entity));
}

static pawl_status observe_entity(replica_set *set, pawl_txn *txn, pawl_entity entity) {
    replica *known = replicas_find(set, entity);
    row_ref ref;
    return (known == NULL || !known->now.is_touched) && find_row(set, txn, entity, &ref)
               ? observe(set, txn, &ref, known)
               : PAWL_OK;
}

/* ---- Ranking ---- */

static void note_reranked(replica_set *set, bucket *changed) {
    if (!changed->is_reranked) {
        changed->is_reranked = true;
        changed->next_reranked = set->reranked;
        set->reranked = changed;
    }
}

/* Gives a replica a new key in its bucket's ranking, or with null takes it out. */
static void rerank(replica_set *set, const replica *known, const uint64_t *key) {
    bucket *home = known->now.bucket;
    ASSERT(home != NULL && !known->now.is_touched);
    note_reranked(set, home);
    if (!home->is_unfilled && !ranking_replace(&home->first, set->view, known->entity, key)) {
        replicas_ask_to_fill(set, home);
    }
}

/* Gives the bucket in which a row could be ranked, or null, and then its key. */
static pawl_status find_key(const replica_set *set, pawl_txn *txn, const row_ref *ref,
                            bucket **home, uint64_t *key) {
    replica_state now = {0};
    PAWL_TRY(find_state(set, txn, ref, NULL, &now, false));
    *home = now.bucket;
    return *home != NULL ? ranking_key(set->view, txn, ref, key) : PAWL_OK;
}

OUT_OF_LINE static pawl_status rank(replica_set *set, pawl_txn *txn, const row_ref *ref) {
    const replica *known = replicas_find(set, ref->entity);
    bucket *home = NULL;
    uint64_t key[MAX_RANKING_WORDS];
    PAWL_TRY(find_key(set, txn, ref, &home, key));
    if (known != NULL) {
        rerank(set, known, home != NULL && home == known->now.bucket ? key : NULL);
        PAWL_TRY(entity_set_add(set->os, &set->waiting, ref->entity));
    }
    if (home == NULL || home->is_unfilled) {
        return PAWL_OK;
    }
    pawl_entity displaced;
    PAWL_TRY(ranking_offer(set->os, &home->first, set->view, key, &displaced));
    if (!ranking_has(&home->first, set->view, key)) {
        return PAWL_OK;
    }
    note_reranked(set, home);
    PAWL_TRY(entity_set_add(set->os, &set->waiting, displaced));
    return entity_set_add(set->os, &set->waiting, ref->entity);
}

/* Lets the members of a bucket that has been ranked anew wait, and those who are to be. */
static pawl_status await_ranked(replica_set *set, bucket *filled) {
    note_reranked(set, filled);
    for (size_t i = 0; i < filled->members.count; i++) {
        if (filled->members.items[i] != NULL) {
            PAWL_TRY(entity_set_add(set->os, &set->waiting, filled->members.items[i]->entity));
        }
    }
    for (size_t i = 0; i < ranking_count(&filled->first, set->view); i++) {
        PAWL_TRY(
            entity_set_add(set->os, &set->waiting, ranking_entity(&filled->first, set->view, i)));
    }
    return PAWL_OK;
}

static pawl_status observe_waiting(replica_set *set, pawl_txn *txn) {
    for (; set->reranked != NULL; set->reranked = set->reranked->next_reranked) {
        set->reranked->is_reranked = false;
        PAWL_TRY(ranking_publish(set->os, &set->reranked->first, set->view, set->refreshes));
    }
    for (size_t i = 0; i < set->waiting.count; i++) {
        PAWL_TRY(observe_entity(set, txn, set->waiting.entities[i]));
    }
    entity_set_clear(set->os, &set->waiting);
    return PAWL_OK;
}

/* ---- Finding what has changed ---- */

static pawl_status bury(replica_set *set, replica *dead) {
    if (set->view->limit > 0) {
        rerank(set, dead, NULL);
    }
    return replicas_touch(set, dead, &(replica_state){0});
}

static pawl_status note_deaths(replica_set *set, pawl_txn *txn, const byte_buffer *deaths) {
    for (size_t at = 0; deaths != NULL && at < deaths->size; at += sizeof(pawl_entity)) {
        replica *dead = replicas_find(set, *(const pawl_entity *)(deaths->data + at));
        if (dead != NULL) {
            PAWL_TRY(bury(set, dead));
        }
    }
    for (size_t i = 0; deaths == NULL && i < set->by_entity.capacity; i++) {
        replica *known = set->by_entity.pairs[i].pointer;
        row_ref ref;
        if (known != NULL && !db_find_row(txn, known->entity, &ref)) {
            PAWL_TRY(bury(set, known));
        }
    }
    return PAWL_OK;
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
        const replica *known = replicas_find(set, refs[i].entity);
        if (known != NULL) {
            prefetch_bytes(known, sizeof(replica) + CACHE_LINE_BYTES);
        }
    }
    for (uint32_t k = 0; k < set->view->component_count; k++) {
        db_prefetch_values(refs, count, set->view->components[k].component);
    }
    for (uint32_t i = 0; i < count; i++) {
        const replica *known = replicas_find(set, refs[i].entity);
        if (known != NULL && known->now.bucket != NULL) {
            prefetch_bytes(known->now.bucket, sizeof(bucket));
        }
    }
}

/* Counts a block's rows as seen. Gives those that were not, unless no client needs any. */
static uint32_t take_unseen(const replica_set *set, pawl_txn *txn, const view_watch *watch,
                            const schema_archetype *archetype, uint32_t number, row_ref *refs) {
    const uint8_t watcher = watch->watchers[archetype->number];
    if (set->buckets.count == 0) {
        (void)db_take_unseen(txn, archetype, number, watcher, NULL);
        return 0;
    }
    return db_take_unseen(txn, archetype, number, watcher, refs);
}

OUT_OF_LINE static pawl_status note_rows(replica_set *set, pawl_txn *txn, const row_ref *refs,
                                         uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        PAWL_TRY(set->view->limit > 0
                     ? rank(set, txn, &refs[i])
                     : observe_any(set, txn, &refs[i], replicas_find(set, refs[i].entity)));
    }
    return PAWL_OK;
}

static pawl_status note_changed_rows(replica_set *set, pawl_txn *txn,
                                     const schema_archetype *archetype) {
    const hub_view *view = set->view;
    row_ref refs[BLOCK_ROWS];
    for (uint32_t number = 0; number < db_block_count(txn, archetype); number++) {
        const uint32_t count = take_unseen(set, txn, &view->rows, archetype, number, refs);
        prefetch_rows(set, refs, count);
        if (!view->is_plain) {
            PAWL_TRY(note_rows(set, txn, refs, count));
            continue;
        }
        for (uint32_t i = 0; i < count; i++) {
            PAWL_TRY(observe_plain(set, txn, &refs[i], replicas_find(set, refs[i].entity)));
        }
    }
    return PAWL_OK;
}

static pawl_status reach_changed_links(replica_set *set, pawl_txn *txn,
                                       const schema_archetype *archetype) {
    row_ref refs[BLOCK_ROWS];
    for (uint32_t number = 0; number < db_block_count(txn, archetype); number++) {
        const uint32_t count = take_unseen(set, txn, &set->view->links, archetype, number, refs);
        for (uint32_t i = 0; i < count; i++) {
            PAWL_TRY(entity_set_add(set->os, &set->reached, refs[i].entity));
        }
    }
    return PAWL_OK;
}

/* A link that is gone with its entity may have been on the way of any other. */
static pawl_status doubt_all_owners(replica_set *set) {
    for (size_t i = 0; i < set->by_entity.capacity; i++) {
        PAWL_TRY(
            entity_set_add(set->os, &set->reached, (pawl_entity){set->by_entity.pairs[i].key}));
    }
    for (size_t i = 0; set->view->grouping == GROUP_BY_OWNER && i < set->buckets.capacity; i++) {
        for (bucket *next = set->buckets.pairs[i].pointer; next != NULL;
             next = next->next_in_chain) {
            replicas_ask_to_fill(set, next);
        }
    }
    return PAWL_OK;
}

/* An entity has another owner only if its way now leads through a link that has changed or died. */
OUT_OF_LINE static pawl_status note_changed_links(replica_set *set, pawl_txn *txn,
                                                  const byte_buffer *deaths) {
    hub_view *view = set->view;
    FOR_EACH_TAKEN (number, &view->holding) {
        PAWL_TRY(reach_changed_links(set, txn, &set->schema->archetypes[number]));
    }
    for (size_t at = 0; deaths != NULL && set->buckets.count > 0 && at < deaths->size;
         at += sizeof(pawl_entity)) {
        const pawl_entity dead = *(const pawl_entity *)(deaths->data + at);
        if (bits_have(view->holding.archetypes, id_archetype(dead))) {
            PAWL_TRY(entity_set_add(set->os, &set->reached, dead));
        }
    }
    PAWL_TRY(owners_add_held(set->os, view, txn, &set->reached));
    if (deaths == NULL) {
        PAWL_TRY(doubt_all_owners(set));
    }
    for (size_t i = 0; i < set->reached.count; i++) {
        row_ref ref;
        if (view->limit == 0) {
            PAWL_TRY(observe_entity(set, txn, set->reached.entities[i]));
        } else if (find_row(set, txn, set->reached.entities[i], &ref)) {
            PAWL_TRY(rank(set, txn, &ref));
        }
    }
    entity_set_clear(set->os, &set->reached);
    return PAWL_OK;
}

/* ---- Filling a bucket ---- */

/* Takes in an entity that may fall in the bucket. */
static pawl_status consider(replica_set *set, pawl_txn *txn, bucket *filled, pawl_entity entity) {
    row_ref ref;
    if (set->view->limit == 0) {
        return replicas_find(set, entity) == NULL && find_row(set, txn, entity, &ref)
                   ? observe(set, txn, &ref, NULL)
                   : PAWL_OK;
    }
    bucket *home = NULL;
    uint64_t key[MAX_RANKING_WORDS];
    if (find_row(set, txn, entity, &ref)) {
        PAWL_TRY(find_key(set, txn, &ref, &home, key));
    }
    return home == filled
               ? ranking_offer(set->os, &filled->first, set->view, key, &(pawl_entity){0})
               : PAWL_OK;
}

static pawl_status fill_by_owner(replica_set *set, pawl_txn *txn, bucket *filled) {
    PAWL_TRY(entity_set_add(set->os, &set->reached, (pawl_entity){filled->key.group}));
    PAWL_TRY(owners_add_held(set->os, set->view, txn, &set->reached));
    for (size_t i = 0; i < set->reached.count; i++) {
        PAWL_TRY(consider(set, txn, filled, set->reached.entities[i]));
    }
    entity_set_clear(set->os, &set->reached);
    return PAWL_OK;
}

static pawl_status fill_by_query(replica_set *set, pawl_txn *txn, bucket *filled) {
    if (set->view->grouping == GROUP_BY_CELL) {
        replicas_aim_at_cell(set, &filled->key, &set->view->finding.area);
    }
    pawl_cursor *cursor = NULL;
    PAWL_TRY(cursor_open(txn, &set->view->finding, (cursor_scope){0}, &cursor));
    pawl_status status = PAWL_OK;
    for (const pawl_run *run = NULL; status == PAWL_OK && (run = cursor_next(cursor)) != NULL;) {
        for (uint32_t i = 0; status == PAWL_OK && i < run->count; i++) {
            status = consider(set, txn, filled, run->entities[i]);
        }
    }
    const pawl_status closed = cursor_close(cursor);
    return status != PAWL_OK ? status : closed;
}

static pawl_status fill(replica_set *set, pawl_txn *txn, bucket *filled) {
    filled->is_unfilled = false;
    filled->first.keys.size = 0;
    PAWL_TRY(set->view->grouping == GROUP_BY_OWNER ? fill_by_owner(set, txn, filled)
                                                   : fill_by_query(set, txn, filled));
    return set->view->limit > 0 ? await_ranked(set, filled) : PAWL_OK;
}

pawl_status replicas_refresh(replica_set *set, pawl_txn *txn, const byte_buffer *deaths) {
    set->refreshes++;
    PAWL_TRY(note_deaths(set, txn, deaths));
    FOR_EACH_TAKEN (number, &set->view->matching) {
        PAWL_TRY(note_changed_rows(set, txn, &set->schema->archetypes[number]));
    }
    if (set->view->owner_depth > 1) {
        PAWL_TRY(note_changed_links(set, txn, deaths));
    }
    for (; set->unfilled != NULL; set->unfilled = set->unfilled->next_unfilled) {
        PAWL_TRY(fill(set, txn, set->unfilled));
    }
    return observe_waiting(set, txn);
}
