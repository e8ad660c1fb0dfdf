#include "catalog.h"

#include "api.h"

#include <stdio.h>
#include <string.h>

static void sign_field(sqlite3_str *text, const pawl_field *field) {
    sqlite3_str_appendf(text, ",%s %d %u %u %u", field->name, (int)field->type, field->offset,
                        field->size, field->flags);
    const pawl_shape *shape = field->shape;
    if (shape == NULL) {
        return;
    }
    sqlite3_str_appendf(text, "{%u", shape->size);
    for (size_t i = 0; i < shape->field_count; i++) {
        sign_field(text, &shape->fields[i]);
    }
    for (size_t i = 0; i < shape->value_count; i++) {
        sqlite3_str_appendf(text, ",%s=%lld", shape->values[i].name,
                            (long long)shape->values[i].value);
    }
    sqlite3_str_appendall(text, "}");
}

static char *signature_of(const pawl_db *db) {
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendall(text, "schema");
    const pawl_component *component = NULL;
    for (size_t i = 0; (component = pawl_db_component(db, i)) != NULL; i++) {
        sqlite3_str_appendf(text, ";%s %u %d %d %d (%s)", component->name, component->size,
                            (int)component->storage, component->singleton, component->attachable,
                            component->attaches_to != NULL ? component->attaches_to : "");
        for (size_t j = 0; j < component->field_count; j++) {
            sign_field(text, pawl_db_field(db, component->name, j));
        }
        for (size_t j = 0; j < component->index_count; j++) {
            sqlite3_str_appendf(text, "(%s) %d", component->indexes[j].fields,
                                component->indexes[j].unique);
        }
    }
    const pawl_archetype *archetype = NULL;
    for (size_t i = 0; (archetype = pawl_db_archetype(db, i)) != NULL; i++) {
        sqlite3_str_appendf(text, ";%s=%s", archetype->name, archetype->components);
    }
    return sqlite3_str_finish(text);
}

pawl_status sql_catalog_check(const SqlCatalog *catalog, const pawl_db *db) {
    char *signature = signature_of(db);
    if (signature == NULL) {
        return SQL_FAIL_MEMORY();
    }
    const bool is_same = strcmp(signature, catalog->signature) == 0;
    sqlite3_free(signature);
    return is_same ? PAWL_OK
                   : pawl_fail(PAWL_SCHEMA_MISMATCH,
                               "the world's schema has changed; call pawl_attach again");
}

/* An array of structs that each begin with a name of SQL_NAME_SIZE bytes. */
typedef struct {
    char *first;
    size_t count;
    size_t stride;
} Names;

/* Whether one of the first `count` names equals `name`. As in SQL, letter case does not count. */
static bool is_taken(Names names, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++) {
        if (sqlite3_stricmp(names.first + i * names.stride, name) == 0) {
            return true;
        }
    }
    return false;
}

/* Makes the names unique. The first of equal names stays, and each later one gets the lowest suffix
 * (_2, _3, ...) that gives a name which nothing else has. */
static void number_repeats(Names names) {
    for (size_t i = 1; i < names.count; i++) {
        char *name = names.first + i * names.stride;
        if (!is_taken(names, i, name)) {
            continue;
        }
        char numbered[SQL_NAME_SIZE];
        int number = 2;
        do {
            sqlite3_snprintf(sizeof numbered, numbered, "%s_%d", name, number++);
        } while (is_taken(names, names.count, numbered));
        memcpy(name, numbered, strlen(numbered) + 1);
    }
}

static void name_tables(SqlCatalog *catalog, size_t archetype_count, const char *prefix) {
    const Names names = {(char *)catalog->tables, catalog->table_count, sizeof(SqlTable)};
    char name[SQL_NAME_SIZE];
    for (size_t i = 0; i < names.count; i++) {
        SqlTable *table = &catalog->tables[i];
        sqlite3_snprintf(sizeof name, name, "%s%s", prefix, table->source);
        const bool is_reserved = sqlite3_strnicmp(name, "sqlite_", 7) == 0;
        sqlite3_snprintf(sizeof table->name, table->name, "%s%s", is_reserved ? "_" : "", name);
    }
    for (size_t i = archetype_count; i < names.count; i++) {
        SqlTable *table = &catalog->tables[i];
        if (is_taken(names, archetype_count, table->name)) {
            sqlite3_snprintf(sizeof name, name, "%s_component", table->name);
            memcpy(table->name, name, strlen(name) + 1);
        }
    }
    number_repeats(names);
}

/* Copying the schema */

/* Allocates zeroed memory that lives as long as the catalog. */
static pawl_status allocate(SqlCatalog *catalog, size_t count, size_t size, void **memory) {
    PAWL_TRY(SQL_RESERVE(catalog->blocks, catalog->block_capacity, catalog->block_count + 1));
    *memory = catalog->blocks[catalog->block_count++] = sql_allocate(count, size);
    return *memory != NULL ? PAWL_OK : SQL_FAIL_MEMORY();
}

#define ALLOCATE(catalog, count, items) allocate(catalog, count, sizeof *(items), (void **)&(items))

/* Replaces a text by the catalog's own copy, with "PREFIX." before it unless `prefix` is null. */
static pawl_status keep_text(SqlCatalog *catalog, const char *prefix, const char **text) {
    char *copy = NULL;
    PAWL_TRY(ALLOCATE(catalog, strlen(*text) + (prefix != NULL ? strlen(prefix) + 2 : 1), copy));
    stpcpy(prefix != NULL ? stpcpy(stpcpy(copy, prefix), ".") : copy, *text);
    *text = copy;
    return PAWL_OK;
}

/* Makes a field point to the catalog's own copies of its name and shape. */
static pawl_status keep_field(SqlCatalog *catalog, const char *prefix, pawl_field *field) {
    PAWL_TRY(keep_text(catalog, prefix, &field->name));
    const pawl_shape *stored = field->shape;
    if (stored == NULL) {
        return PAWL_OK;
    }
    pawl_shape *shape = NULL;
    pawl_field *members = NULL;
    pawl_enum_value *values = NULL;
    PAWL_TRY(ALLOCATE(catalog, 1, shape));
    PAWL_TRY(ALLOCATE(catalog, stored->field_count, members));
    PAWL_TRY(ALLOCATE(catalog, stored->value_count, values));
    *shape = *stored;
    shape->fields = members;
    shape->values = values;
    field->shape = shape;
    for (size_t i = 0; i < stored->field_count; i++) {
        members[i] = stored->fields[i];
        PAWL_TRY(keep_field(catalog, NULL, &members[i]));
    }
    for (size_t i = 0; i < stored->value_count; i++) {
        values[i] = stored->values[i];
        PAWL_TRY(keep_text(catalog, NULL, &values[i].name));
    }
    return PAWL_OK;
}

static pawl_status read_component(SqlCatalog *catalog, const pawl_db *db, size_t number) {
    const pawl_component *stored = pawl_db_component(db, number);
    pawl_component *component = &catalog->components[number];
    pawl_field *fields = NULL;
    pawl_index *indexes = NULL;
    PAWL_TRY(ALLOCATE(catalog, stored->field_count, fields));
    PAWL_TRY(ALLOCATE(catalog, stored->index_count, indexes));
    *component = *stored;
    component->fields = fields;
    component->indexes = indexes;
    PAWL_TRY(keep_text(catalog, NULL, &component->name));
    for (size_t i = 0; i < stored->field_count; i++) {
        fields[i] = *pawl_db_field(db, stored->name, i);
        PAWL_TRY(keep_field(catalog, stored->name, &fields[i]));
    }
    for (size_t i = 0; i < stored->index_count; i++) {
        indexes[i] = stored->indexes[i];
        PAWL_TRY(keep_text(catalog, NULL, &indexes[i].fields));
    }
    return component->attaches_to != NULL ? keep_text(catalog, NULL, &component->attaches_to)
                                          : PAWL_OK;
}

/* Tables */

static const pawl_component *find_component(const SqlCatalog *catalog, const char *name,
                                            size_t length) {
    for (size_t i = 0; i < catalog->component_count; i++) {
        const pawl_component *component = &catalog->components[i];
        if (strncmp(component->name, name, length) == 0 && component->name[length] == '\0') {
            return component;
        }
    }
    return NULL;
}

static bool has_number_column(const pawl_field *field) {
    return field_is_enum(field) && field_is_scalar(field);
}

static void add_field_column(SqlTable *table, size_t part, size_t number, SqlColumnKind kind,
                             const pawl_field *field) {
    const pawl_component *component = table->parts[part].component;
    const char *short_name = field->name + strlen(component->name) + 1;
    SqlColumn *column = &table->columns[table->column_count++];
    *column = (SqlColumn){.kind = kind,
                          .field = field,
                          .field_number = number,
                          .part = part,
                          .leads_index = (field->flags & PAWL_INDEXED) != 0};
    for (size_t i = 0; i < component->index_count; i++) {
        column->leads_index |= list_find_name(component->indexes[i].fields, short_name) == 0;
    }
    (void)snprintf(column->name, sizeof column->name, "%s%s",
                   table->is_archetype ? field->name : short_name,
                   kind == COLUMN_NUMBER ? "_number" : "");
    for (char *dot = column->name; (dot = strchr(dot, '.')) != NULL;) {
        *dot = '_';
    }
}

static pawl_status add_columns(SqlCatalog *catalog, SqlTable *table, size_t part,
                               bool with_numbers) {
    const pawl_component *component = table->parts[part].component;
    table->parts[part].first_column = table->column_count;
    if (table->is_archetype && component_is_tag(component)) {
        SqlColumn *column = &table->columns[table->column_count++];
        *column = (SqlColumn){.kind = COLUMN_TAG, .part = part};
        (void)snprintf(column->name, sizeof column->name, "%s", component->name);
    }
    for (size_t i = 0; i < component->field_count; i++) {
        add_field_column(table, part, i, COLUMN_FIELD, &component->fields[i]);
    }
    for (size_t i = 0; with_numbers && i < component->field_count; i++) {
        if (has_number_column(&component->fields[i])) {
            pawl_field *plain = NULL;
            PAWL_TRY(ALLOCATE(catalog, 1, plain));
            *plain = component->fields[i];
            plain->shape = NULL;
            add_field_column(table, part, i, COLUMN_NUMBER, plain);
        }
    }
    table->parts[part].column_count = table->column_count - table->parts[part].first_column;
    return PAWL_OK;
}

/* Adds a table for the components that `list` names. */
static pawl_status add_table(SqlCatalog *catalog, const char *source, bool is_archetype,
                             const char *list, size_t column_limit) {
    SqlTable *table = &catalog->tables[catalog->table_count++];
    (void)snprintf(table->source, sizeof table->source, "%s", source);
    table->is_archetype = is_archetype;
    table->column_count = is_archetype ? 1 : 2;
    PAWL_TRY(ALLOCATE(catalog, is_archetype ? PAWL_MAX_ARCHETYPE_COMPONENTS : 1, table->parts));
    size_t shown = table->column_count;
    size_t hidden = 0;
    const char *name = NULL;
    for (size_t length; (length = list_take_name(&list, &name)) > 0;) {
        const pawl_component *component = find_component(catalog, name, length);
        if (component == NULL) {
            return pawl_fail(PAWL_CORRUPT, "archetype \"%s\" has an unknown component", source);
        }
        table->parts[table->part_count++] =
            (SqlPart){.component = component, .offset = table->row_bytes};
        table->row_bytes += component->size;
        shown += component->field_count + (is_archetype && component_is_tag(component));
        for (size_t i = 0; i < component->field_count; i++) {
            hidden += has_number_column(&component->fields[i]);
        }
    }
    table->is_too_wide = is_archetype && shown > column_limit;
    PAWL_TRY(ALLOCATE(catalog, table->is_too_wide ? 1 : shown + hidden, table->columns));
    (void)snprintf(table->columns[ID_COLUMN].name, SQL_NAME_SIZE, "id");
    if (!is_archetype) {
        (void)snprintf(table->columns[ARCHETYPE_COLUMN].name, SQL_NAME_SIZE, "archetype");
    }
    for (size_t i = 0; i < table->part_count && !table->is_too_wide; i++) {
        PAWL_TRY(add_columns(catalog, table, i, shown + hidden <= column_limit));
    }
    number_repeats((Names){(char *)table->columns, table->column_count, sizeof(SqlColumn)});
    return PAWL_OK;
}

pawl_status sql_catalog_read(SqlCatalog *catalog, const pawl_db *db, const char *prefix,
                             size_t column_limit) {
    size_t components = 0;
    size_t archetypes = 0;
    while (pawl_db_component(db, components) != NULL) {
        components++;
    }
    while (pawl_db_archetype(db, archetypes) != NULL) {
        archetypes++;
    }
    catalog->signature = signature_of(db);
    if (catalog->signature == NULL) {
        return SQL_FAIL_MEMORY();
    }
    PAWL_TRY(ALLOCATE(catalog, components, catalog->components));
    PAWL_TRY(ALLOCATE(catalog, archetypes + components, catalog->tables));
    for (; catalog->component_count < components; catalog->component_count++) {
        PAWL_TRY(read_component(catalog, db, catalog->component_count));
    }
    for (size_t i = 0; i < archetypes; i++) {
        const pawl_archetype *archetype = pawl_db_archetype(db, i);
        const pawl_component *namesake =
            find_component(catalog, archetype->name, strlen(archetype->name));
        if (namesake == NULL || !namesake->singleton) {
            PAWL_TRY(
                add_table(catalog, archetype->name, true, archetype->components, column_limit));
        }
    }
    const size_t archetype_tables = catalog->table_count;
    for (size_t i = 0; i < components; i++) {
        const char *name = catalog->components[i].name;
        PAWL_TRY(add_table(catalog, name, false, name, column_limit));
    }
    name_tables(catalog, archetype_tables, prefix);
    return PAWL_OK;
}

void sql_catalog_release(SqlCatalog *catalog) {
    for (size_t i = 0; i < catalog->block_count; i++) {
        sqlite3_free(catalog->blocks[i]);
    }
    sqlite3_free((void *)catalog->blocks);
    sqlite3_free(catalog->signature);
}

bool sql_catalog_has_part(const SqlCatalog *catalog, const char *archetype,
                          const pawl_component *component) {
    for (size_t i = 0; i < catalog->table_count && catalog->tables[i].is_archetype; i++) {
        const SqlTable *table = &catalog->tables[i];
        if (strcmp(table->source, archetype) != 0) {
            continue;
        }
        for (size_t j = 0; j < table->part_count; j++) {
            if (table->parts[j].component == component) {
                return true;
            }
        }
        return component_attaches_to(component, archetype);
    }
    return component->singleton && strcmp(component->name, archetype) == 0;
}

const char *sql_table_kind(const SqlTable *table) {
    const pawl_component *component = table->parts[0].component;
    if (table->is_archetype || component->singleton) {
        return table->is_archetype ? "archetype" : "singleton";
    }
    if (component_is_tag(component)) {
        return component->attachable ? "attachable tag" : "tag";
    }
    return component->attachable ? "attachable component" : "component";
}
