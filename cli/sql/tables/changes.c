#include "changes.h"

#include "api.h"

#include <inttypes.h>
#include <string.h>

/* Refuses a cascading link that names no entity. The commit would refuse it too, but that would
 * cost the whole transaction, and not just the statement. */
static pawl_status check_links(pawl_txn *txn, const SqlComponent *component, const uint8_t *value) {
    for (size_t i = 0; i < component->field_count; i++) {
        const SqlField *field = &component->fields[i];
        pawl_entity target = {0};
        if ((field->flags & PAWL_CASCADE) != 0) {
            memcpy(&target, value + field->offset, sizeof target);
        }
        if (target.id == 0) {
            continue;
        }
        const char *archetype = NULL;
        PAWL_TRY(pawl_txn_archetype(txn, target, &archetype));
        if (archetype == NULL) {
            return pawl_fail(PAWL_NOT_FOUND, "%s cascades, and there is no entity %" PRIu64,
                             field->path, target.id);
        }
    }
    return PAWL_OK;
}

pawl_status sql_change_spawn(SqlWorld *world, const char *archetype, const SqlTable *table,
                             const uint8_t *const *values, pawl_entity *entity) {
    pawl_initial initials[PAWL_MAX_ARCHETYPE_COMPONENTS];
    size_t count = 0;
    for (size_t i = 0; i < table->part_count; i++) {
        const SqlComponent *component = table->parts[i].component;
        if (values[i] != NULL) {
            PAWL_TRY(check_links(world->writing, component, values[i]));
            initials[count++] = (pawl_initial){component->name, values[i], component->size};
        }
    }
    PAWL_TRY(pawl_txn_spawn(world->writing, archetype, initials, count, 1, entity));
    world->has_changes = true;
    return sql_world_note_spawn(world, *entity);
}

/* `current` has room for the component. Pawl can write only an enabled component, so a disabled one
 * is enabled first. */
static pawl_status set(pawl_txn *txn, pawl_entity entity, const SqlComponent *component,
                       const uint8_t *value, uint8_t *current) {
    bool is_enabled = false;
    PAWL_TRY(pawl_txn_peek(txn, entity, component->name, current, component->size, &is_enabled));
    if (value == NULL) {
        return is_enabled ? pawl_txn_disable(txn, entity, component->name) : PAWL_OK;
    }
    PAWL_TRY(check_links(txn, component, value));
    if (!is_enabled) {
        PAWL_TRY(pawl_txn_enable(txn, entity, component->name));
    }
    return memcmp(current, value, component->size) != 0
               ? pawl_txn_write(txn, entity, component->name, value, component->size)
               : PAWL_OK;
}

pawl_status sql_change_set(SqlWorld *world, pawl_entity entity, const SqlComponent *component,
                           const uint8_t *value) {
    uint8_t *current = sql_allocate((size_t)component->size + 1, 1); /* the size may be 0 */
    if (current == NULL) {
        return SQL_FAIL_MEMORY();
    }
    world->has_changes = true;
    const pawl_status status = set(world->writing, entity, component, value, current);
    sqlite3_free(current);
    return status;
}

pawl_status sql_change_destroy(SqlWorld *world, pawl_entity entity) {
    world->has_changes = world->has_destroyed = true;
    const pawl_status status = pawl_txn_destroy(world->writing, entity);
    return status == PAWL_NOT_FOUND ? PAWL_OK : status;
}
