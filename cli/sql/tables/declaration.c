#include "declaration.h"

#include "api.h"
#include "values.h"

static void append_name(sqlite3_str *text, const char *name) {
    sqlite3_str_appendf(text, sqlite3_keyword_check(name, (int)strlen(name)) ? "\"%w\"" : "%s",
                        name);
}

static void append_type(sqlite3_str *text, const pawl_field *field) {
    const bool is_list = field_is_unbounded(field) && !is_byte_string(field->type);
    sqlite3_str_appendf(text, "%s%s", is_list ? "list of " : "", type_words[field->type]);
    if (!field_is_scalar(field) && !field_is_unbounded(field)) {
        sqlite3_str_appendf(text, "[%u]", element_count(field));
    }
    const pawl_shape *shape = field->shape;
    for (size_t i = 0; shape != NULL && i < shape->field_count; i++) {
        sqlite3_str_appendf(text, "%s%s: ", i == 0 ? " {" : ", ", shape->fields[i].name);
        append_type(text, &shape->fields[i]);
    }
    for (size_t i = 0; shape != NULL && i < shape->value_count; i++) {
        sqlite3_str_appendf(text, "%s%s = %lld", i == 0 ? " {" : ", ", shape->values[i].name,
                            (long long)shape->values[i].value);
    }
    sqlite3_str_appendall(text, shape != NULL ? "}" : "");
}

static void append_remark(sqlite3_str *text, const pawl_field *field) {
    const uint32_t flags = field->flags;
    sqlite3_str_appendf(text, " -- %s: ", field->name);
    append_type(text, field);
    const char *index = (flags & PAWL_UNIQUE) != 0 ? ", unique" : ", indexed";
    sqlite3_str_appendf(text, "%s%s%s", (flags & PAWL_INDEXED) != 0 ? index : "",
                        (flags & PAWL_CASCADE) != 0 ? ", cascades" : "",
                        (flags & PAWL_CASELESS) != 0 ? ", caseless" : "");
}

static void append_column(sqlite3_str *text, const SqlTable *table, size_t number) {
    const SqlColumn *column = &table->columns[number];
    const char *type = number == ID_COLUMN || column->kind == COLUMN_TAG ? "INTEGER" : "TEXT";
    type = column->field != NULL ? sql_column_type(column->field) : type;
    sqlite3_str_appendall(text, "  ");
    append_name(text, column->name);
    sqlite3_str_appendf(text, "%s%s%s%s", type[0] != '\0' ? " " : "", type,
                        column->kind == COLUMN_NUMBER ? " HIDDEN" : "",
                        number + 1 < table->column_count ? "," : "");
    if (column->field != NULL) {
        append_remark(text, column->field);
    }
    sqlite3_str_appendall(text, column->kind == COLUMN_TAG ? " -- a tag: 1 or 0\n" : "\n");
}

char *sql_table_declaration(const SqlTable *table) {
    const pawl_component *first = table->parts[0].component;
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendall(text, "CREATE TABLE ");
    append_name(text, table->name);
    sqlite3_str_appendf(text, " ( -- %s %s%s", sql_table_kind(table), table->source,
                        table->is_too_wide ? ": too wide for SQLite; join its components" : "");
    if (first->attaches_to != NULL) {
        sqlite3_str_appendf(text, ", for %s", first->attaches_to);
    }
    sqlite3_str_appendall(text, "\n");
    for (size_t i = 0; i < table->column_count; i++) {
        append_column(text, table, i);
    }
    for (size_t part = 0; part < table->part_count; part++) {
        const pawl_component *component = table->parts[part].component;
        for (size_t i = 0; i < component->index_count; i++) {
            sqlite3_str_appendf(text, "  -- %s %s.%s\n",
                                component->indexes[i].unique ? "unique index" : "index",
                                component->name, component->indexes[i].fields);
        }
    }
    sqlite3_str_appendall(text, ")");
    return sqlite3_str_finish(text);
}
