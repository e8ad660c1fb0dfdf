#include "changes.h"

#include "api.h"

#include <inttypes.h>
#include <string.h>

/* Refuses a cascading link that names no entity. The commit would refuse it too, but that would
 * cost the whole transaction, and not just the statement. */
static pawl_status check_links(pawl_txn *txn, const pawl_component *component,
                               const uint8_t *value) {
    for (size_t i = 0; i < component->field_count; i++) {
        const pawl_field *field = &component->fields[i];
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
                             field->name, target.id);
        }
    }
    return PAWL_OK;
}

static bool gives_contents(const SqlChange *change, size_t field) {
    return field_is_unbounded(&change->component->fields[field]) && change->given[field].is_given;
}

/* `initials` has room for every component and every field. */
static pawl_status spawn(pawl_txn *txn, const char *archetype, const SqlChange *changes,
                         size_t change_count, pawl_initial *initials, pawl_entity *entity) {
    size_t count = 0;
    for (const SqlChange *change = changes; change < changes + change_count; change++) {
        const pawl_component *component = change->component;
        if (change->value == NULL) {
            continue;
        }
        PAWL_TRY(check_links(txn, component, change->value));
        initials[count++] = (pawl_initial){component->name, change->value, component->size, 0};
        for (size_t i = 0; i < component->field_count; i++) {
            if (gives_contents(change, i)) {
                const SqlContents *contents = &change->given[i].contents;
                initials[count++] =
                    (pawl_initial){component->fields[i].name, contents->bytes, contents->size, 0};
            }
        }
    }
    return pawl_txn_spawn(txn, archetype, initials, count, 1, entity);
}

pawl_status sql_change_spawn(SqlWorld *world, const char *archetype, const SqlChange *changes,
                             size_t count, pawl_entity *entity) {
    size_t most = count;
    for (size_t i = 0; i < count; i++) {
        most += changes[i].component->field_count;
    }
    pawl_initial *initials = sql_allocate(most, sizeof *initials);
    if (initials == NULL) {
        return SQL_FAIL_MEMORY();
    }
    const pawl_status status = spawn(world->writing, archetype, changes, count, initials, entity);
    sqlite3_free(initials);
    PAWL_TRY(status);
    world->has_changes = true;
    return sql_world_note_spawn(world, *entity);
}

/* `current` has room for the component. Pawl can write only an enabled component, so a disabled one
 * is enabled first. */
static pawl_status set(pawl_txn *txn, pawl_entity entity, const SqlChange *change,
                       uint8_t *current) {
    const pawl_component *component = change->component;
    bool is_enabled = false;
    PAWL_TRY(sql_component_peek(txn, entity, component, current, &is_enabled));
    if (change->value == NULL) {
        return is_enabled ? (component->attachable ? pawl_txn_detach
                                                   : pawl_txn_disable)(txn, entity, component->name)
                          : PAWL_OK;
    }
    PAWL_TRY(check_links(txn, component, change->value));
    if (!is_enabled && component->attachable) {
        PAWL_TRY(pawl_txn_attach(txn, entity, component->name, change->value, component->size));
    } else {
        PAWL_TRY(is_enabled ? PAWL_OK : pawl_txn_enable(txn, entity, component->name));
        if (memcmp(current, change->value, component->size) != 0) {
            PAWL_TRY(pawl_txn_write(txn, entity, component->name, change->value, component->size));
        }
    }
    for (size_t i = 0; i < component->field_count; i++) {
        if (gives_contents(change, i)) {
            const SqlContents *contents = &change->given[i].contents;
            const size_t stride = field_stride(&component->fields[i]);
            PAWL_TRY(pawl_txn_set(txn, entity, component->fields[i].name, stride, contents->bytes,
                                  contents->size / stride));
        }
    }
    return PAWL_OK;
}

pawl_status sql_change_set(SqlWorld *world, pawl_entity entity, SqlChange change) {
    uint8_t *current = sql_allocate((size_t)change.component->size + 1, 1); /* the size may be 0 */
    if (current == NULL) {
        return SQL_FAIL_MEMORY();
    }
    world->has_changes = true;
    const pawl_status status = set(world->writing, entity, &change, current);
    sqlite3_free(current);
    return status;
}

pawl_status sql_change_destroy(SqlWorld *world, pawl_entity entity) {
    world->has_changes = world->has_destroyed = true;
    const pawl_status status = pawl_txn_destroy(world->writing, entity);
    return status == PAWL_NOT_FOUND ? PAWL_OK : status;
}
