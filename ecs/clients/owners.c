#include "ecs/clients/owners.h"

pawl_status owners_follow(const hub_view *view, pawl_txn *txn, uint64_t *owner) {
    for (uint32_t links = 1; links <= view->owner_depth; links++) {
        row_ref holder;
        uint64_t next = *owner;
        if (db_find_row(txn, (pawl_entity){*owner}, &holder)) {
            PAWL_TRY(owners_read_link(view, txn, &holder, &next));
        }
        if (next == *owner) {
            return PAWL_OK;
        }
        *owner = next;
    }
    *owner = NO_OWNER;
    return PAWL_OK;
}

pawl_status entity_set_add(const os_table *os, entity_set *set, pawl_entity entity) {
    if (entity.id == 0 || hash_map_get(&set->listed, entity.id) != 0) {
        return PAWL_OK;
    }
    PAWL_TRY(MEMORY_RESERVE(os, set->entities, set->capacity, set->count + 1));
    uint64_t *is_listed = hash_map_put(&set->listed, os, entity.id);
    if (is_listed == NULL) {
        return FAIL_MEMORY();
    }
    *is_listed = 1;
    set->entities[set->count++] = entity;
    return PAWL_OK;
}

void entity_set_clear(const os_table *os, entity_set *set) {
    if (set->capacity > HASH_MAP_KEPT_CAPACITY) {
        entity_set_release(os, set);
    } else if (set->count > 0) {
        hash_map_clear(&set->listed, os);
        set->count = 0;
    }
}

void entity_set_release(const os_table *os, entity_set *set) {
    memory_release(os, set->entities);
    hash_map_release(&set->listed, os);
    *set = (entity_set){0};
}

static pawl_status add_held_by(const os_table *os, hub_view *view, pawl_txn *txn,
                               pawl_entity holder, entity_set *set) {
    view->holding.filters[0].keys = (key_range){holder.id, holder.id};
    pawl_cursor *cursor = NULL;
    PAWL_TRY(cursor_open(txn, &view->holding, (cursor_scope){0}, &cursor));
    pawl_status status = PAWL_OK;
    for (const pawl_run *run = NULL; status == PAWL_OK && (run = cursor_next(cursor)) != NULL;) {
        for (uint32_t i = 0; status == PAWL_OK && i < run->count; i++) {
            status = entity_set_add(os, set, run->entities[i]);
        }
    }
    const pawl_status closed = cursor_close(cursor);
    return status != PAWL_OK ? status : closed;
}

/* It goes a level at a time, so each entity is first reached by its shortest way. */
pawl_status owners_add_held(const os_table *os, hub_view *view, pawl_txn *txn, entity_set *set) {
    size_t next = 0;
    for (uint32_t level = 0; view->owner_component != NULL && level < view->owner_depth; level++) {
        for (const size_t end = set->count; next < end; next++) {
            PAWL_TRY(add_held_by(os, view, txn, set->entities[next], set));
        }
    }
    return PAWL_OK;
}
