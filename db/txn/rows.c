#include "db/txn/rows.h"

#include "os/base/deferred_error.h"

#include <inttypes.h>

typedef struct absence {
    pawl_entity entity;
    char archetype[NAME_BYTES]; /* empty if the id is of none */
} absence;

static void describe_absence(const void *facts) {
    absence absent;
    memcpy(&absent, facts, sizeof absent);
    if (absent.entity.id == 0) {
        error_set("the entity is null");
    } else if (absent.archetype[0] == '\0') {
        error_set("entity %" PRIu64 " is not alive: its id is of no archetype of this world",
                  absent.entity.id);
    } else {
        error_set("entity %" PRIu64 " of archetype \"%s\" is not alive in this snapshot",
                  absent.entity.id, absent.archetype);
    }
}

OUT_OF_LINE void row_describe_missing(const db_schema *schema, pawl_entity entity) {
    const schema_archetype *archetype = schema_archetype_of(schema, entity);
    absence absent = {.entity = entity};
    if (archetype != NULL) {
        memcpy(absent.archetype, archetype->name, sizeof absent.archetype);
    }
    error_defer(describe_absence, &absent, sizeof absent);
}

HOT_PATH OUT_OF_LINE const row_ref *row_holder_if_attached(pawl_txn *txn, const row_ref *ref,
                                                           const schema_component *component,
                                                           row_ref *room) {
    return component->is_attachable &&
                   side_locate(txn, side_table(&txn->world->storage, component), ref->entity, room)
               ? room
               : NULL;
}
