#include "catalog.h"

#include "api.h"
#include "values.h"

#include <stdio.h>
#include <string.h>

static char *signature_of(const pawl_db *db) {
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendall(text, "schema");
    const pawl_component *component = NULL;
    for (size_t i = 0; (component = pawl_db_component(db, i)) != NULL; i++) {
        sqlite3_str_appendf(text, ";%s %u %d", component->name, component->size,
                            (int)component->storage);
        const pawl_field *field = NULL;
        for (size_t j = 0; (field = pawl_db_field(db, component->name, j)) != NULL; j++) {
            sqlite3_str_appendf(text, ",%s %d %u %u %u", field->name, (int)field->type,
                                field->offset, field->size, field->flags);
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

static pawl_status read_component(const pawl_db *db, const pawl_component *stored,
                                  SqlComponent *component) {
    (void)snprintf(component->name, sizeof component->name, "%s", stored->name);
    component->size = stored->size;
    component->is_transient = stored->storage == PAWL_TRANSIENT;
    component->field_count = stored->field_count;
    component->fields = sql_allocate(stored->field_count, sizeof(SqlField));
    if (component->fields == NULL) {
        return SQL_FAIL_MEMORY();
    }
    for (size_t i = 0; i < stored->field_count; i++) {
        const pawl_field *from = pawl_db_field(db, stored->name, i);
        SqlField *field = &component->fields[i];
        *field = (SqlField){"", from->type, from->offset, from->size, from->flags};
        (void)snprintf(field->path, sizeof field->path, "%s.%s", stored->name, from->name);
    }
    return PAWL_OK;
}

static void name_columns(SqlTable *table) {
    (void)snprintf(table->columns[ID_COLUMN].name, SQL_NAME_SIZE, "id");
    if (!table->is_archetype) {
        (void)snprintf(table->columns[ARCHETYPE_COLUMN].name, SQL_NAME_SIZE, "archetype");
    }
    for (size_t i = 0; i < table->part_count && !table->is_too_wide; i++) {
        const SqlComponent *component = table->parts[i].component;
        const size_t dot = strlen(component->name);
        for (size_t j = 0; j < component->field_count; j++) {
            SqlColumn *column = &table->columns[table->parts[i].first_column + j];
            column->field = &component->fields[j];
            column->part = i;
            (void)snprintf(column->name, sizeof column->name, "%s",
                           column->field->path + (table->is_archetype ? 0 : dot + 1));
            if (table->is_archetype) {
                column->name[dot] = '_';
            }
        }
    }
    number_repeats((Names){(char *)table->columns, table->column_count, sizeof(SqlColumn)});
}

static void add_part(SqlTable *table, const SqlCatalog *catalog, const char *name, size_t length) {
    for (size_t i = 0; i < catalog->component_count; i++) {
        const SqlComponent *component = &catalog->components[i];
        if (strncmp(component->name, name, length) == 0 && component->name[length] == '\0') {
            table->parts[table->part_count++] =
                (SqlPart){component, table->column_count, table->row_bytes};
            table->column_count += component->field_count;
            table->row_bytes += component->size;
        }
    }
}

/* `list` names its components, with commas between them. */
static pawl_status build_table(SqlTable *table, const SqlCatalog *catalog, const char *source,
                               const char *list, size_t column_limit) {
    (void)snprintf(table->source, sizeof table->source, "%s", source);
    table->column_count = table->is_archetype ? 1 : 2;
    table->parts =
        sql_allocate(table->is_archetype ? PAWL_MAX_ARCHETYPE_COMPONENTS : 1, sizeof(SqlPart));
    if (table->parts == NULL) {
        return SQL_FAIL_MEMORY();
    }
    while (*list != '\0') {
        const size_t length = strcspn(list, ",");
        add_part(table, catalog, list, length);
        list += length + (list[length] == ',');
    }
    if (table->is_archetype && table->column_count > column_limit) {
        table->is_too_wide = true;
        table->column_count = 1;
    }
    table->columns = sql_allocate(table->column_count, sizeof(SqlColumn));
    if (table->columns == NULL) {
        return SQL_FAIL_MEMORY();
    }
    name_columns(table);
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
    catalog->components = sql_allocate(components, sizeof(SqlComponent));
    catalog->tables = sql_allocate(archetypes + components, sizeof(SqlTable));
    if (catalog->signature == NULL || catalog->components == NULL || catalog->tables == NULL) {
        return SQL_FAIL_MEMORY();
    }
    catalog->component_count = components;
    catalog->table_count = archetypes + components;
    for (size_t i = 0; i < components; i++) {
        PAWL_TRY(read_component(db, pawl_db_component(db, i), &catalog->components[i]));
    }
    for (size_t i = 0; i < archetypes; i++) {
        const pawl_archetype *archetype = pawl_db_archetype(db, i);
        catalog->tables[i].is_archetype = true;
        PAWL_TRY(build_table(&catalog->tables[i], catalog, archetype->name, archetype->components,
                             column_limit));
    }
    for (size_t i = 0; i < components; i++) {
        const char *name = catalog->components[i].name;
        PAWL_TRY(build_table(&catalog->tables[archetypes + i], catalog, name, name, column_limit));
    }
    name_tables(catalog, archetypes, prefix);
    return PAWL_OK;
}

void sql_catalog_release(SqlCatalog *catalog) {
    for (size_t i = 0; i < catalog->component_count; i++) {
        sqlite3_free(catalog->components[i].fields);
    }
    for (size_t i = 0; i < catalog->table_count; i++) {
        sqlite3_free(catalog->tables[i].parts);
        sqlite3_free(catalog->tables[i].columns);
    }
    sqlite3_free(catalog->components);
    sqlite3_free(catalog->tables);
    sqlite3_free(catalog->signature);
}

bool sql_catalog_has_part(const SqlCatalog *catalog, const char *archetype,
                          const SqlComponent *component) {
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
    }
    return false;
}

static void append_name(sqlite3_str *text, const char *name) {
    sqlite3_str_appendf(text, sqlite3_keyword_check(name, (int)strlen(name)) ? "\"%w\"" : "%s",
                        name);
}

static void append_remark(sqlite3_str *text, const SqlField *field) {
    sqlite3_str_appendf(text, " -- %s: %s", field->path, sql_type_name(field));
    if (!sql_field_is_number(field)) {
        sqlite3_str_appendf(text, "[%u]", sql_field_length(field));
    }
    const char *index = (field->flags & PAWL_UNIQUE) != 0 ? ", unique" : ", indexed";
    sqlite3_str_appendf(text, "%s%s", field->flags != 0 ? index : "",
                        (field->flags & PAWL_CASCADE) != 0 ? ", cascades" : "");
}

char *sql_table_declaration(const SqlTable *table) {
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendall(text, "CREATE TABLE ");
    append_name(text, table->name);
    sqlite3_str_appendf(text, " ( -- %s %s%s\n", table->is_archetype ? "archetype" : "component",
                        table->source,
                        table->is_too_wide ? ": too wide for SQLite; join its components" : "");
    for (size_t i = 0; i < table->column_count; i++) {
        const SqlField *field = table->columns[i].field;
        const char *own_type = i == ID_COLUMN ? "INTEGER" : "TEXT";
        sqlite3_str_appendall(text, "  ");
        append_name(text, table->columns[i].name);
        sqlite3_str_appendf(text, " %s%s", field != NULL ? sql_column_type(field) : own_type,
                            i + 1 < table->column_count ? "," : "");
        if (field != NULL) {
            append_remark(text, field);
        }
        sqlite3_str_appendall(text, "\n");
    }
    sqlite3_str_appendall(text, ")");
    return sqlite3_str_finish(text);
}
