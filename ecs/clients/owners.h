/* Who owns an entity in a view, and which entities a link can bear on. */
#ifndef PAWL_ECS_CLIENTS_OWNERS_H
#define PAWL_ECS_CLIENTS_OWNERS_H

#include "ecs/clients/view.h"

/* The owner of an entity whose links do not end within the view's depth. No viewpoint has it. */
#define NO_OWNER UINT64_MAX

/* Gives the id that a row's `owner` link names, or its own if it has no such link. */
static inline pawl_status owners_read_link(const hub_view *view, pawl_txn *txn, const row_ref *ref,
                                           uint64_t *named) {
    *named = ref->entity.id;
    if (view->owner_component != NULL) {
        const uint8_t *value = NULL;
        PAWL_TRY(db_row_value(txn, ref, view->owner_component, &value));
        const uint64_t link = value != NULL ? key_of_number(view->owner_field, value) : 0;
        *named = link != 0 ? link : *named;
    }
    return PAWL_OK;
}

/* Moves `owner`, which an entity's own link names, on to where the links end. They also end at an
 * entity that is not alive. */
pawl_status owners_follow(const hub_view *view, pawl_txn *txn, uint64_t *owner);

/* A list of entities, each of which comes once. A zeroed one is empty. */
typedef struct entity_set {
    pawl_entity *entities;
    size_t count;
    size_t capacity;
    hash_map listed;
} entity_set;

/* A null entity is ignored. */
pawl_status entity_set_add(const os_table *os, entity_set *set, pawl_entity entity);
void entity_set_clear(const os_table *os, entity_set *set);
void entity_set_release(const os_table *os, entity_set *set);

/* Adds to a set all the entities whose links reach one in it within the view's depth. */
pawl_status owners_add_held(const os_table *os, hub_view *view, pawl_txn *txn, entity_set *set);

#endif
