#include "db/schema/initial.h"

#include "db/schema/packed.h"
#include "os/base/bytes.h"
#include <pawl/values.h>

static pawl_status check_values(const schema_component *component, const pawl_initial *initial,
                                size_t count) {
    if (initial->size != declared_size(component) ||
        (initial->data == NULL && !component->is_tag)) {
        return FAIL(PAWL_INVALID, "component \"%s\" needs values of %u bytes, and got %zu",
                    component->name, declared_size(component),
                    initial->data != NULL ? initial->size : 0);
    }
    for (size_t i = 0; i < count && needs_inspection(component); i++) {
        PAWL_TRY(value_check_new(component, (const uint8_t *)initial->data + i * component->size));
    }
    return PAWL_OK;
}

static pawl_status explain_repeat(const pawl_initial *initial) {
    return FAIL(PAWL_INVALID, "component \"%s\" is given twice", initial->component);
}

/* Gives the component that a name stands for or starts with, and its field or null. */
static pawl_status resolve(const db_schema *schema, const char *name,
                           const schema_component **component, const schema_field **field) {
    *field = NULL;
    return strchr(name_of(name).text, '.') != NULL
               ? schema_find_field(schema, name_of(name), component, field)
               : schema_find_component(schema, name_of(name), component);
}

OUT_OF_LINE static pawl_status take_extra(const db_schema *schema,
                                          const schema_archetype *archetype,
                                          const pawl_initial *initial, size_t count,
                                          spawn_values *taken) {
    const schema_component *component = NULL;
    const schema_field *field = NULL;
    PAWL_TRY(resolve(schema, initial->component, &component, &field));
    PAWL_TRY(archetype_check_component(schema, archetype, component));
    if (field != NULL && !field->is_unbounded) {
        return FAIL(PAWL_INVALID, "field \"%s\" is not unbounded; give it with its component",
                    initial->component);
    }
    if (field != NULL && initial->element_size != 0) {
        PAWL_TRY(contents_check_element_size(component, field, initial->element_size));
    }
    if (initial_find(taken, component, field) != initial) {
        return explain_repeat(initial);
    }
    taken->has_extras = true;
    taken->enabled |= component->is_attachable ? 0 : bit(archetype->column_of[component->number]);
    return field != NULL ? contents_check(component, field, initial->data, initial->size)
                         : check_values(component, initial, count);
}

static uint32_t find_column(const schema_archetype *archetype, const char *name) {
    for (uint32_t column = 0; name != NULL && column < archetype->column_count; column++) {
        const schema_component *component = archetype->columns[column].component;
        if (component->name[0] == name[0] && strcmp(component->name, name) == 0) {
            return column;
        }
    }
    return NO_COLUMN;
}

pawl_status initial_take_all(const db_schema *schema, const schema_archetype *archetype,
                             const pawl_initial *values, size_t value_count, size_t count,
                             spawn_values *taken) {
    if (value_count > 0) {
        REQUIRE(values);
    }
    taken->given = values;
    taken->given_count = value_count;
    taken->enabled = 0;
    taken->has_extras = false;
    for (uint32_t i = 0; i < archetype->column_count; i++) {
        taken->sources[i] = NULL;
    }
    uint64_t given = 0;
    for (size_t i = 0; i < value_count; i++) {
        const uint32_t column = find_column(archetype, values[i].component);
        if (UNLIKELY(column == NO_COLUMN)) {
            PAWL_TRY(take_extra(schema, archetype, &values[i], count, taken));
            continue;
        }
        PAWL_TRY(check_values(archetype->columns[column].component, &values[i], count));
        if ((given & bit(column)) != 0) {
            return explain_repeat(&values[i]);
        }
        taken->sources[column] = values[i].size > 0 ? values[i].data : NULL;
        given |= bit(column);
    }
    taken->enabled |= given;
    return PAWL_OK;
}

const pawl_initial *initial_find(const spawn_values *taken, const schema_component *component,
                                 const schema_field *field) {
    for (size_t i = 0; i < taken->given_count; i++) {
        const char *name = name_of(taken->given[i].component).text;
        if (field == NULL ? strcmp(name, component->name) == 0
                          : name_is_within(name, component->name) &&
                                strcmp(name + strlen(component->name) + 1, field->name) == 0) {
            return &taken->given[i];
        }
    }
    return NULL;
}

const schema_component *initial_next_attached(const db_schema *schema, const spawn_values *taken,
                                              size_t *position) {
    while (taken->has_extras && schema->attachable_count > 0 && *position < taken->given_count) {
        const schema_component *component = NULL;
        const schema_field *field = NULL;
        bool is_new =
            resolve(schema, taken->given[*position].component, &component, &field) == PAWL_OK &&
            component->is_attachable;
        for (size_t i = 0; is_new && i < *position; i++) {
            is_new = strcmp(taken->given[i].component, component->name) != 0 &&
                     !name_is_within(taken->given[i].component, component->name);
        }
        ++*position;
        if (is_new) {
            return component;
        }
    }
    return NULL;
}

void initial_of_attached(const spawn_values *taken, const schema_component *component,
                         spawn_values *attached) {
    const pawl_initial *value = initial_find(taken, component, NULL);
    attached->given = taken->given;
    attached->given_count = taken->given_count;
    attached->enabled = 1;
    attached->has_extras = true;
    attached->sources[0] = value != NULL && value->size > 0 ? value->data : NULL;
}

void initial_fill_row(const schema_archetype *archetype, const spawn_values *taken, size_t number,
                      uint8_t *row) {
    for (uint32_t i = 0; i < archetype->column_count; i++) {
        const schema_column *column = &archetype->columns[i];
        if (taken->sources[i] != NULL) {
            bytes_copy(row + column->offset, taken->sources[i] + number * column->size,
                       column->size);
        } else {
            memset(row + column->offset, 0, column->size);
        }
    }
}

size_t initial_packed_room(const schema_archetype *archetype, const spawn_values *taken) {
    size_t room = 0;
    for (uint64_t columns = archetype->unbounded_columns; columns != 0;) {
        const schema_component *component = archetype->columns[take_bit(&columns)].component;
        for (uint32_t i = 0; i < component->unbounded_count; i++) {
            const pawl_initial *contents = initial_find(taken, component, component->unbounded[i]);
            room += contents != NULL ? packed_room(contents->size) : 0;
        }
    }
    return room;
}

void initial_pack(const schema_archetype *archetype, const spawn_values *taken, uint8_t *row,
                  uint8_t *at) {
    for (uint64_t columns = archetype->unbounded_columns; columns != 0;) {
        const schema_column *column = &archetype->columns[take_bit(&columns)];
        for (uint32_t i = 0; i < column->component->unbounded_count; i++) {
            const schema_field *field = column->component->unbounded[i];
            const pawl_initial *contents = initial_find(taken, column->component, field);
            at = packed_put(field, row + column->offset, contents != NULL ? contents->data : NULL,
                            contents != NULL ? contents->size : 0, at);
        }
    }
}

pawl_initial pawl_initial_text(const char *field, const char *text) {
    return (pawl_initial){field, text, text != NULL ? strnlen(text, PAWL_MAX_VALUE_BYTES + 1) : 1,
                          1};
}
