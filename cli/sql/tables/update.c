#include "update.h"

#include "api.h"
#include "assign.h"
#include "changes.h"
#include "filters.h"
#include "plan.h"
#include "values.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    SqlWorld *world;
    const SqlTable *table;
    sqlite3_value **values; /* by column */
    uint8_t *parts;         /* zeroed room for every part */
} Row;

/* What the columns of one component ask for. */
typedef struct {
    bool has_value;
    bool is_changed;
    const SqlField *cleared; /* a field that had a value, and is set to NULL */
} Assignment;

static bool is_null(sqlite3_value *value) {
    return sqlite3_value_type(value) == SQLITE_NULL;
}

static pawl_status check_storable(const SqlComponent *component, const uint8_t *value) {
    for (size_t i = 0; component->is_transient && i < component->size; i++) {
        if (value[i] != 0) {
            return pawl_fail(PAWL_INVALID, "%s is transient: it is never stored, so it stays zero",
                             component->name);
        }
    }
    return PAWL_OK;
}

/* Assigns one component's columns. An UPDATE passes every column, so those whose SQL value is
 * unchanged are skipped. Otherwise changing one field would turn a NaN or a rounded u64 beside it
 * into something else. */
static pawl_status assign_part(const Row *row, size_t part, bool was_enabled,
                               Assignment *assignment) {
    const SqlPart *described = &row->table->parts[part];
    uint8_t *bytes = row->parts + described->offset;
    *assignment = (Assignment){0};
    for (size_t i = 0; i < described->component->field_count && !row->table->is_too_wide; i++) {
        const SqlField *field = &described->component->fields[i];
        sqlite3_value *value = row->values[described->first_column + i];
        assignment->has_value |= !is_null(value);
        if (was_enabled && sql_field_equals(field, bytes, value)) {
            continue;
        }
        if (!is_null(value)) {
            PAWL_TRY(sql_field_assign(field, bytes, value));
            assignment->is_changed = true;
        } else if (was_enabled) {
            assignment->cleared = field;
        }
    }
    return check_storable(described->component, bytes);
}

static pawl_status update_part(const Row *row, pawl_entity entity, size_t part) {
    const SqlComponent *component = row->table->parts[part].component;
    uint8_t *bytes = row->parts + row->table->parts[part].offset;
    bool was_enabled = false;
    Assignment assignment;
    PAWL_TRY(pawl_txn_peek(row->world->writing, entity, component->name, bytes, component->size,
                           &was_enabled));
    PAWL_TRY(assign_part(row, part, was_enabled, &assignment));
    if (assignment.cleared == NULL) {
        return assignment.is_changed ? sql_change_set(row->world, entity, component, bytes)
                                     : PAWL_OK;
    }
    if (row->table->is_archetype && !assignment.has_value) {
        return sql_change_set(row->world, entity, component, NULL);
    }
    return pawl_fail(PAWL_INVALID, "%s cannot be NULL; to disable %s, %s", assignment.cleared->path,
                     component->name,
                     row->table->is_archetype ? "set all of its columns to NULL"
                                              : "delete the row");
}

/* `*archetype` is null if there is no such entity. */
static pawl_status find_archetype(const Row *row, pawl_entity entity, const char **archetype) {
    *archetype = NULL;
    return entity.id == 0 ? PAWL_OK : pawl_txn_archetype(row->world->writing, entity, archetype);
}

static bool names_archetype(const Row *row, const char *archetype) {
    const char *given = (const char *)sqlite3_value_text(row->values[ARCHETYPE_COLUMN]);
    return given != NULL && strcmp(given, archetype) == 0;
}

static pawl_status update(const Row *row, pawl_entity entity, sqlite3_value *new_rowid) {
    const pawl_entity as_id = sql_value_entity(row->values[ID_COLUMN]);
    const pawl_entity as_rowid = sql_value_entity(new_rowid);
    const char *archetype = NULL;
    PAWL_TRY(find_archetype(row, entity, &archetype));
    if (archetype == NULL) {
        return PAWL_OK;
    }
    if (as_id.id != entity.id || as_rowid.id != entity.id ||
        (!row->table->is_archetype && !names_archetype(row, archetype))) {
        return pawl_fail(PAWL_INVALID, "an entity keeps its id and its archetype for life");
    }
    for (size_t i = 0; i < row->table->part_count; i++) {
        PAWL_TRY(update_part(row, entity, i));
    }
    return PAWL_OK;
}

static pawl_status spawn(const Row *row, pawl_entity *entity) {
    const SqlTable *table = row->table;
    const char *archetype = table->is_archetype
                                ? table->source
                                : (const char *)sqlite3_value_text(row->values[ARCHETYPE_COLUMN]);
    if (archetype == NULL) {
        return pawl_fail(PAWL_INVALID,
                         "a new row of %s needs an id, to enable it on that entity, "
                         "or an archetype, to spawn one",
                         table->source);
    }
    const uint8_t *values[PAWL_MAX_ARCHETYPE_COMPONENTS];
    for (size_t i = 0; i < table->part_count; i++) {
        Assignment assignment;
        PAWL_TRY(assign_part(row, i, false, &assignment));
        values[i] = assignment.has_value || !table->is_archetype
                        ? row->parts + table->parts[i].offset
                        : NULL;
    }
    return sql_change_spawn(row->world, archetype, table, values, entity);
}

static pawl_status enable(const Row *row, pawl_entity entity) {
    const SqlComponent *component = row->table->parts[0].component;
    const char *archetype = NULL;
    PAWL_TRY(find_archetype(row, entity, &archetype));
    if (archetype == NULL) {
        return pawl_fail(PAWL_NOT_FOUND, "no entity has the id %" PRIu64, entity.id);
    }
    if (!is_null(row->values[ARCHETYPE_COLUMN]) && !names_archetype(row, archetype)) {
        return pawl_fail(PAWL_INVALID, "the archetype of entity %" PRIu64 " is %s", entity.id,
                         archetype);
    }
    bool is_enabled = false;
    PAWL_TRY(pawl_txn_peek(row->world->writing, entity, component->name, row->parts,
                           component->size, &is_enabled));
    if (is_enabled) {
        return pawl_fail(PAWL_DUPLICATE, "entity %" PRIu64 " has %s enabled already; use UPDATE",
                         entity.id, component->name);
    }
    Assignment assignment;
    memset(row->parts, 0, component->size);
    PAWL_TRY(assign_part(row, 0, false, &assignment));
    return sql_change_set(row->world, entity, component, row->parts);
}

static pawl_status insert(const Row *row, sqlite3_value *rowid, pawl_entity *entity) {
    sqlite3_value *id = is_null(row->values[ID_COLUMN]) ? rowid : row->values[ID_COLUMN];
    if (is_null(id)) {
        return spawn(row, entity);
    }
    if (row->table->is_archetype) {
        return pawl_fail(PAWL_INVALID, "Pawl chooses a new entity's id; leave it out or make it "
                                       "NULL, and read it from last_insert_rowid()");
    }
    *entity = sql_value_entity(id);
    return enable(row, *entity);
}

static pawl_status change(Row *row, int count, sqlite3_value **arguments, pawl_entity *entity) {
    const SqlTable *table = row->table;
    entity->id = (uint64_t)sqlite3_value_int64(arguments[0]);
    if (count == 1) {
        return table->is_archetype
                   ? sql_change_destroy(row->world, *entity)
                   : sql_change_set(row->world, *entity, table->parts[0].component, NULL);
    }
    row->values = arguments + 2;
    row->parts = sql_allocate(table->row_bytes, 1);
    if (row->parts == NULL) {
        return SQL_FAIL_MEMORY();
    }
    const pawl_status status = is_null(arguments[0]) ? insert(row, arguments[1], entity)
                                                     : update(row, *entity, arguments[1]);
    sqlite3_free(row->parts);
    return status;
}

int sql_update_row(sqlite3_vtab *base, int count, sqlite3_value **arguments, sqlite3_int64 *rowid) {
    const SqlVirtualTable *virtual = (const SqlVirtualTable *)base;
    SqlWorld *world = virtual->world;
    pawl_status status = sql_world_begin_writing(world);
    if (status == PAWL_OK && count > 1 &&
        sqlite3_vtab_on_conflict(world->connection) != SQLITE_ABORT) {
        status = pawl_fail(PAWL_INVALID, "Pawl checks unique keys at the commit, so it has no OR "
                                         "IGNORE, OR REPLACE, OR FAIL or OR ROLLBACK");
    }
    /* SQLite sets no savepoint for a statement that changes one row, which can still fail halfway.
     */
    SqlSavepoint before = {0};
    if (status == PAWL_OK) {
        status = sql_world_mark(world, &before);
    }
    if (status != PAWL_OK) {
        return sql_result_code(base, status);
    }
    Row row = {.world = world, .table = virtual->table};
    pawl_entity entity = {0};
    const int code = sql_result_code(base, change(&row, count, arguments, &entity));
    if (code != SQLITE_OK) {
        (void)sql_world_undo(world, before);
    }
    (void)pawl_txn_release(world->writing, before.point);
    *rowid = (sqlite3_int64)entity.id;
    return code;
}
