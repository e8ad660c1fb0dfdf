#include "db/schema/initial.h"

#include "db/schema/values.h"

pawl_status initial_check(const db_schema *schema, const schema_archetype *archetype,
                          const pawl_initial *initial, size_t count, uint32_t *column) {
    const char *name = initial->component != NULL ? initial->component : "";
    const schema_component *component = NULL;
    for (*column = 0; *column < archetype->column_count; ++*column) {
        component = archetype->columns[*column].component;
        if (component->name[0] == name[0] && strcmp(component->name, name) == 0) {
            break;
        }
    }
    if (*column == archetype->column_count) {
        PAWL_TRY(schema_find_component(schema, name_of(name), &component));
        return FAIL(PAWL_INVALID, "archetype \"%s\" has no component \"%s\"", archetype->name,
                    name);
    }
    if (initial->size != component->size || initial->data == NULL) {
        return FAIL(PAWL_INVALID, "component \"%s\" needs values of %u bytes, and got %zu",
                    component->name, component->size, initial->data != NULL ? initial->size : 0);
    }
    for (size_t i = 0; i < count && (component->has_text || component->has_bool); i++) {
        PAWL_TRY(value_check(component, (const uint8_t *)initial->data + i * component->size));
    }
    return PAWL_OK;
}

pawl_status initial_take(const pawl_initial *initial, uint32_t column, const uint8_t **sources,
                         uint64_t *enabled) {
    if ((*enabled & bit(column)) != 0) {
        return FAIL(PAWL_INVALID, "component \"%s\" is given twice", initial->component);
    }
    sources[column] = initial->data;
    *enabled |= bit(column);
    return PAWL_OK;
}

pawl_status initial_take_all(const db_schema *schema, const schema_archetype *archetype,
                             const pawl_initial *values, size_t value_count, size_t count,
                             const uint8_t **sources, uint64_t *enabled) {
    if (value_count > 0) {
        REQUIRE(values);
    }
    *enabled = 0;
    for (uint32_t i = 0; i < archetype->column_count; i++) {
        sources[i] = NULL;
    }
    for (size_t i = 0; i < value_count; i++) {
        uint32_t column = 0;
        PAWL_TRY(initial_check(schema, archetype, &values[i], count, &column));
        PAWL_TRY(initial_take(&values[i], column, sources, enabled));
    }
    return PAWL_OK;
}

void initial_fill_row(const schema_archetype *archetype, const uint8_t *const *sources,
                      size_t number, uint8_t *row) {
    for (uint32_t i = 0; i < archetype->column_count; i++) {
        const schema_column *column = &archetype->columns[i];
        if (sources[i] != NULL) {
            bytes_copy(row + column->offset, sources[i] + number * column->size, column->size);
        } else {
            memset(row + column->offset, 0, column->size);
        }
    }
}
