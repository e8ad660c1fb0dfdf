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
    sqlite3_value **values;   /* by column */
    uint8_t *parts;           /* zeroed room for every part */
    uint8_t *old_parts;       /* the same again, for what they were */
    SqlGiven *given;          /* by column */
    SqlContents old_contents; /* room for those of one field */
} Row;

/* What the columns of one component ask for. */
typedef struct {
    bool has_value;
    bool is_changed;
    const pawl_field *cleared; /* a field that had a value, and is set to NULL */
} Assignment;

static bool is_null(sqlite3_value *value) {
    return sqlite3_value_type(value) == SQLITE_NULL;
}

static pawl_status check_storable(const pawl_component *component, const uint8_t *value) {
    for (size_t i = 0; component->storage == PAWL_TRANSIENT && i < component->size; i++) {
        if (value[i] != 0) {
            return pawl_fail(PAWL_INVALID, "%s is transient: it is never stored, so it stays zero",
                             component->name);
        }
    }
    return PAWL_OK;
}

static SqlChange change_of(const Row *row, size_t part, bool is_enabled) {
    const SqlPart *described = &row->table->parts[part];
    return (SqlChange){described->component, is_enabled ? row->parts + described->offset : NULL,
                       row->given + described->first_column};
}

/* Tells whether a column of the entity reads as its new value already. */
static pawl_status compare_column(Row *row, pawl_entity entity, size_t number, bool *is_same) {
    const SqlColumn *column = &row->table->columns[number];
    const pawl_field *field = column->field;
    const uint8_t *old = row->old_parts + row->table->parts[column->part].offset;
    if (!field_is_unbounded(field)) {
        *is_same = sql_field_equals(field, old + field->offset, field->size, row->values[number]);
        return PAWL_OK;
    }
    PAWL_TRY(sql_contents_peek(&row->old_contents, row->world->writing, entity, field, old));
    *is_same = sql_field_equals(field, row->old_contents.bytes, row->old_contents.size,
                                row->values[number]);
    return PAWL_OK;
}

static pawl_status assign_column(const Row *row, size_t number) {
    const SqlColumn *column = &row->table->columns[number];
    const SqlPart *part = &row->table->parts[column->part];
    const pawl_field *field = column->field;
    uint8_t *bytes = row->parts + part->offset;
    SqlGiven *given = &row->given[part->first_column + column->field_number];
    if (given->is_given) { /* by an enum's name, and now by its number */
        return sql_field_equals(field, bytes + field->offset, field->size, row->values[number])
                   ? PAWL_OK
                   : pawl_fail(PAWL_INVALID, "%s was given a name, and another value's number",
                               field->name);
    }
    given->is_given = true;
    return sql_field_assign(row->world->connection, field, bytes, &given->contents,
                            row->values[number]);
}

/* Assigns one component's columns. `holder` is the entity that has it enabled, or the null one. An
 * UPDATE passes every column, so those whose SQL value is unchanged are skipped. Otherwise changing
 * one field would turn a NaN or a rounded u64 beside it into something else. */
static pawl_status assign_part(Row *row, size_t part, pawl_entity holder, Assignment *assignment) {
    const SqlPart *described = &row->table->parts[part];
    *assignment = (Assignment){0};
    for (size_t i = described->first_column; i < described->first_column + described->column_count;
         i++) {
        const SqlColumn *column = &row->table->columns[i];
        bool is_same = false;
        PAWL_TRY(holder.id != 0 ? compare_column(row, holder, i, &is_same) : PAWL_OK);
        assignment->has_value |=
            !is_null(row->values[i]) && (column->kind == COLUMN_FIELD || !is_same);
        if (!is_same && !is_null(row->values[i])) {
            PAWL_TRY(assign_column(row, i));
            assignment->is_changed = true;
        } else if (!is_same && holder.id != 0) {
            assignment->cleared = column->field;
        }
    }
    return check_storable(described->component, row->parts + described->offset);
}

static bool is_tag_column(const Row *row, size_t part) {
    const SqlPart *described = &row->table->parts[part];
    return described->column_count > 0 && component_is_tag(described->component);
}

/* NULL counts as 0, so that an INSERT can leave a tag out. */
static pawl_status read_tag(const Row *row, size_t part, bool *is_enabled) {
    const SqlPart *described = &row->table->parts[part];
    const pawl_field as_bool = {.name = described->component->name, .type = PAWL_BOOL, .size = 1};
    sqlite3_value *value = row->values[described->first_column];
    uint8_t given = 0;
    PAWL_TRY(is_null(value)
                 ? PAWL_OK
                 : sql_field_assign(row->world->connection, &as_bool, &given, NULL, value));
    *is_enabled = given != 0;
    return PAWL_OK;
}

static pawl_status update_part(Row *row, pawl_entity entity, size_t part) {
    const SqlPart *described = &row->table->parts[part];
    const pawl_component *component = described->component;
    bool was_enabled = false;
    PAWL_TRY(sql_component_peek(row->world->writing, entity, component,
                                row->old_parts + described->offset, &was_enabled));
    if (is_tag_column(row, part)) {
        bool is_enabled = false;
        PAWL_TRY(read_tag(row, part, &is_enabled));
        return is_enabled != was_enabled
                   ? sql_change_set(row->world, entity, change_of(row, part, is_enabled))
                   : PAWL_OK;
    }
    Assignment assignment;
    memcpy(row->parts + described->offset, row->old_parts + described->offset, component->size);
    PAWL_TRY(assign_part(row, part, was_enabled ? entity : (pawl_entity){0}, &assignment));
    if (assignment.cleared == NULL) {
        return assignment.is_changed
                   ? sql_change_set(row->world, entity, change_of(row, part, true))
                   : PAWL_OK;
    }
    if (row->table->is_archetype && !assignment.has_value) {
        return sql_change_set(row->world, entity, change_of(row, part, false));
    }
    if (component->singleton) {
        return pawl_fail(PAWL_INVALID, "%s cannot be NULL", assignment.cleared->name);
    }
    return pawl_fail(PAWL_INVALID, "%s cannot be NULL; to %s %s, %s", assignment.cleared->name,
                     component->attachable ? "detach" : "disable", component->name,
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

static pawl_status update(Row *row, pawl_entity entity, sqlite3_value *new_rowid) {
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

static pawl_status spawn(Row *row, pawl_entity *entity) {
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
    SqlChange changes[PAWL_MAX_ARCHETYPE_COMPONENTS];
    for (size_t i = 0; i < table->part_count; i++) {
        Assignment assignment = {0};
        PAWL_TRY(is_tag_column(row, i) ? read_tag(row, i, &assignment.has_value)
                                       : assign_part(row, i, (pawl_entity){0}, &assignment));
        changes[i] = change_of(row, i, assignment.has_value || !table->is_archetype);
    }
    return sql_change_spawn(row->world, archetype, changes, table->part_count, entity);
}

static pawl_status enable(Row *row, pawl_entity entity) {
    const pawl_component *component = row->table->parts[0].component;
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
    PAWL_TRY(
        sql_component_peek(row->world->writing, entity, component, row->old_parts, &is_enabled));
    if (is_enabled) {
        return pawl_fail(PAWL_DUPLICATE, "entity %" PRIu64 " has %s enabled already; use UPDATE",
                         entity.id, component->name);
    }
    Assignment assignment;
    PAWL_TRY(assign_part(row, 0, (pawl_entity){0}, &assignment));
    /* Contents that a disabled component has kept must go, as its other values do. */
    for (size_t i = 0; i < component->field_count; i++) {
        row->given[row->table->parts[0].first_column + i].is_given = true;
    }
    return sql_change_set(row->world, entity, change_of(row, 0, true));
}

static pawl_status insert(Row *row, sqlite3_value *rowid, pawl_entity *entity) {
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

static pawl_status write_row(Row *row, sqlite3_value **arguments, pawl_entity *entity) {
    row->values = arguments + 2;
    row->parts = sql_allocate(2 * row->table->row_bytes, 1);
    row->given = sql_allocate(row->table->column_count, sizeof *row->given);
    if (row->parts == NULL || row->given == NULL) {
        return SQL_FAIL_MEMORY();
    }
    row->old_parts = row->parts + row->table->row_bytes;
    return is_null(arguments[0]) ? insert(row, arguments[1], entity)
                                 : update(row, *entity, arguments[1]);
}

static pawl_status change(Row *row, int count, sqlite3_value **arguments, pawl_entity *entity) {
    const SqlTable *table = row->table;
    const pawl_component *first = table->parts[0].component;
    entity->id = (uint64_t)sqlite3_value_int64(arguments[0]);
    if (first->singleton && (count == 1 || is_null(arguments[0]))) {
        return pawl_fail(PAWL_INVALID, "%s is a singleton, and always has one row; use UPDATE",
                         first->name);
    }
    if (count == 1) {
        return table->is_archetype
                   ? sql_change_destroy(row->world, *entity)
                   : sql_change_set(row->world, *entity, (SqlChange){.component = first});
    }
    const pawl_status status = write_row(row, arguments, entity);
    for (size_t i = 0; row->given != NULL && i < table->column_count; i++) {
        sqlite3_free(row->given[i].contents.bytes);
    }
    sqlite3_free(row->old_contents.bytes);
    sqlite3_free(row->given);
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
