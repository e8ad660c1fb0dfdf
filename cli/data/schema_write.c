/* Writes a schema's JSON form. Names need no escapes. */
#include "cli/data/schema_words.h"
#include "cli/data/values.h"

#include <inttypes.h>
#include <stdlib.h>

static void begin_element(FILE *file, size_t number, bool one_line, int indent) {
    fputs(number > 0 ? "," : "", file);
    if (!one_line) {
        fprintf(file, "\n%*s", indent, "");
    }
}

static void write_names(FILE *file, const char *before, const char *list) {
    const char *name = NULL;
    const char *separator = "[";
    fputs(before, file);
    for (size_t length; (length = list_take_name(&list, &name)) > 0; separator = ",") {
        fprintf(file, "%s\"%.*s\"", separator, (int)length, name);
    }
    putc(']', file);
}

static void write_switch(FILE *file, const char *key, bool is_on) {
    if (is_on) {
        fprintf(file, ",\"%s\":true", key);
    }
}

static int compare_values(const void *a, const void *b) {
    const pawl_enum_value *left = *(const pawl_enum_value *const *)a;
    const pawl_enum_value *right = *(const pawl_enum_value *const *)b;
    return left->value != right->value ? (left->value > right->value) - (left->value < right->value)
                                       : strcmp(left->name, right->name);
}

/* The stored values are in the order of their names, and people read them in that of their numbers.
 */
static void write_enum(FILE *file, const pawl_shape *shape) {
    const pawl_enum_value *sorted[PAWL_MAX_ENUM_VALUES];
    for (size_t i = 0; i < shape->value_count; i++) {
        sorted[i] = &shape->values[i];
    }
    qsort((void *)sorted, shape->value_count, sizeof(const pawl_enum_value *), compare_values);
    static const pawl_field number = {.type = PAWL_I64, .size = sizeof(int64_t)};
    for (size_t i = 0; i < shape->value_count; i++) {
        fprintf(file, "%s\"%s\":", i == 0 ? ",\"values\":{" : ",", sorted[i]->name);
        value_write(file, &number, (const uint8_t *)&sorted[i]->value, number.size);
    }
    putc('}', file);
}

static void write_struct(FILE *file, const pawl_shape *shape, bool one_line, int indent);

static void write_field(FILE *file, const pawl_field *fields, size_t number, bool one_line,
                        int indent) {
    const pawl_field *field = &fields[number];
    fprintf(file, "{\"name\":\"%s\",\"type\":\"%s\"", field->name, type_words[field->type]);
    if (field_is_unbounded(field)) {
        write_switch(file, "list", !is_byte_string(field->type));
    } else if (is_byte_string(field->type)) {
        fprintf(file, ",\"size\":%" PRIu32, field->size);
    } else if (element_count(field) > 1) {
        fprintf(file, ",\"count\":%" PRIu32, element_count(field));
    }
    const bool is_unique = (field->flags & PAWL_UNIQUE) != 0;
    if (is_unique || (field->flags & (PAWL_INDEXED | PAWL_CASCADE)) == PAWL_INDEXED) {
        fprintf(file, ",\"index\":\"%s\"", index_words[is_unique ? PAWL_UNIQUE : PAWL_INDEXED]);
    }
    write_switch(file, "cascade", (field->flags & PAWL_CASCADE) != 0);
    write_switch(file, "caseless", (field->flags & PAWL_CASELESS) != 0);
    if (field->offset != natural_offset(fields, number)) {
        fprintf(file, ",\"offset\":%" PRIu32, field->offset);
    }
    if (field_is_enum(field)) {
        write_enum(file, field->shape);
    } else if (field->type == PAWL_STRUCT) {
        write_struct(file, field->shape, one_line, indent + 2);
    }
    putc('}', file);
}

static void write_struct(FILE *file, const pawl_shape *shape, bool one_line, int indent) {
    if (shape->size != natural_size(shape->fields, shape->field_count)) {
        fprintf(file, ",\"size\":%" PRIu32, shape->size);
    }
    fputs(",\"fields\":[", file);
    for (size_t i = 0; i < shape->field_count; i++) {
        begin_element(file, i, one_line, indent);
        write_field(file, shape->fields, i, one_line, indent);
    }
    putc(']', file);
}

static void write_component(FILE *file, const pawl_component *component, bool one_line) {
    fprintf(file, "{\"name\":\"%s\",\"mode\":\"%s\"", component->name,
            mode_words[component->storage]);
    write_switch(file, "singleton", component->singleton);
    write_switch(file, "attachable", component->attachable);
    if (component->attaches_to != NULL) {
        write_names(file, ",\"attaches_to\":", component->attaches_to);
    }
    write_struct(file,
                 &(pawl_shape){.fields = component->fields,
                               .field_count = component->field_count,
                               .size = component->size},
                 one_line, 4);
    for (size_t i = 0; i < component->index_count; i++) {
        fputs(i == 0 ? ",\"indexes\":[" : "", file);
        begin_element(file, i, one_line, 4);
        write_names(file, "{\"fields\":", component->indexes[i].fields);
        write_switch(file, "unique", component->indexes[i].unique);
        putc('}', file);
    }
    fputs(component->index_count > 0 ? "]}" : "}", file);
}

static void write_archetype(FILE *file, const pawl_archetype *archetype) {
    fprintf(file, "{\"name\":\"%s\"", archetype->name);
    write_names(file, ",\"components\":", archetype->components);
    if (archetype->position != NULL) {
        write_names(file, ",\"position\":", archetype->position);
    }
    if (archetype->realm != NULL) {
        fprintf(file, ",\"realm\":\"%s\"", archetype->realm);
    }
    fputs(archetype->observes ? ",\"observes\":true}" : "}", file);
}

void schema_form_write(FILE *file, const Layout *layout, bool one_line) {
    putc('{', file);
    if (layout->version > 0) {
        fprintf(file, "\"schema_version\":%" PRIu32 ",%s", layout->version, one_line ? "" : "\n ");
    }
    fputs("\"components\":[", file);
    for (size_t i = 0; i < layout->component_count; i++) {
        begin_element(file, i, one_line, 2);
        write_component(file, &layout->components[i], one_line);
    }
    fputs(one_line ? "],\"archetypes\":[" : "],\n \"archetypes\":[", file);
    for (size_t i = 0, written = 0; i < layout->archetype_count; i++) {
        const pawl_archetype *archetype = &layout->archetypes[i];
        const pawl_component *namesake =
            layout_find_component(layout, archetype->name, strlen(archetype->name));
        if (namesake == NULL || !namesake->singleton) {
            begin_element(file, written++, one_line, 2);
            write_archetype(file, archetype);
        }
    }
    fputs("]}", file);
}
