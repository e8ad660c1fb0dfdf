/* A world as a plain array, the changes that can happen to it, and reading one from a database. */
#ifndef PAWL_TESTS_CRASH_WORLD_H
#define PAWL_TESTS_CRASH_WORLD_H

#include "kinds.h"

/* A growing array. Zeroed, it is empty. */
#define LIST(Type)       \
    struct {             \
        Type *items;     \
        size_t count;    \
        size_t capacity; \
    }
#define LIST_RESIZE(list, size)                                                          \
    ((list)->items = list_grow((list)->items, &(list)->capacity, (list)->count = (size), \
                               sizeof *(list)->items))
#define LIST_ADD(list) (LIST_RESIZE(list, (list)->count + 1), &(list)->items[(list)->count - 1])

void *list_grow(void *items, size_t *capacity, size_t count, size_t item_size);

typedef LIST(thing) world; /* in the order of ids */

typedef enum change_kind { SPAWN, DESTROY, WRITE, TOGGLE } change_kind;

typedef struct change {
    change_kind kind;
    part part;     /* that is written or toggled */
    thing subject; /* all of it for a spawn; otherwise its id, and the number written */
} change;

typedef LIST(change) change_list;

void world_copy(world *to, const world *from);
thing *world_find(const world *in, pawl_entity entity);
/* A destroy takes a player's items along, only closes a map, and does nothing to what is dead. */
void world_apply(world *in, const change *made);
void world_drop_orphans(world *in);
/* A fence's work on the closing maps, in the order of ids. A walker whose position is disabled
 * only leaves its map. Returns how many it destroyed or made leave. */
uint32_t world_close_maps(world *in, uint32_t budget);
void changes_append(change_list *to, const change_list *more);

/* Null if they are equal; otherwise the first difference, until the next call. */
const char *world_difference(const world *expected, const world *found);

/* Scans the database, checks that every index agrees, and returns a hash of the scan's order. */
uint64_t world_observe(pawl_db *db, world *found);

#endif
