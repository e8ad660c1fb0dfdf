/* Builds a schema from a declaration, numbers its archetypes, and finds its parts by name. */
#include "db/schema/schema.h"

#include "os/base/error.h"

#include "os/base/bits.h"
#include <stdlib.h>

static void number_component(db_schema *built, uint32_t number) {
    schema_component *component = &built->components[number];
    component->number = number;
    component->first_index = built->index_count;
    for (uint32_t i = 0; i < component->field_count; i++) {
        schema_field *field = &component->fields[i];

        component->has_unique |= (field->flags & PAWL_UNIQUE) != 0;
        component->has_cascade |= (field->flags & PAWL_CASCADE) != 0;
        if (field->flags != 0) {
            field->index = built->index_count++;
            component->index_count++;
        }
    }
}

static pawl_status start_columns(const os_table *os, const db_schema *built,
                                 schema_archetype *archetype) {
    archetype->column_of = memory_allocate(os, built->component_count);
    if (archetype->column_of == NULL) {
        return FAIL_MEMORY();
    }
    memset(archetype->column_of, NO_COLUMN, built->component_count);
    archetype->space.realm_column = archetype->own_realm_column = NO_COLUMN;
    return PAWL_OK;
}

static pawl_status choose_columns(const db_schema *built, const char *list,
                                  schema_archetype *archetype) {
    for (name_view name; name_list_next(&list, &name);) {
        const schema_component *component = NULL;
        if (schema_find_component(built, name, &component) != PAWL_OK) {
            return FAIL(PAWL_INVALID, "archetype \"%s\": %s", archetype->name, pawl_last_error());
        }
        if (archetype->column_of[component->number] != NO_COLUMN) {
            return FAIL(PAWL_INVALID, "archetype \"%s\" lists component \"%s\" twice",
                        archetype->name, component->name);
        }
        if (++archetype->column_count > PAWL_MAX_ARCHETYPE_COMPONENTS) {
            return FAIL(PAWL_LIMIT, "archetype \"%s\" has over %d components", archetype->name,
                        PAWL_MAX_ARCHETYPE_COMPONENTS);
        }
        archetype->column_of[component->number] = 0;
    }
    return archetype->column_count > 0
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "archetype \"%s\" needs a component", archetype->name);
}

static void assign_offsets(schema_archetype *archetype, bool stored) {
    for (uint32_t i = 0; i < archetype->column_count; i++) {
        schema_column *column = &archetype->columns[i];
        if (is_stored(column->component) == stored) {
            column->offset = archetype->row_bytes;
            archetype->row_bytes += column->size;
        }
    }
}

static pawl_status build_archetype(const os_table *os, db_schema *built,
                                   const pawl_archetype *declared, schema_archetype *archetype) {
    PAWL_TRY(name_adopt(archetype->name, declared->name, "archetype"));
    PAWL_TRY(start_columns(os, built, archetype));
    PAWL_TRY(choose_columns(built, declared->components, archetype));
    archetype->columns = memory_zeroed(os, archetype->column_count * sizeof(schema_column));
    if (archetype->columns == NULL) {
        return FAIL_MEMORY();
    }
    uint8_t column = 0;
    for (uint32_t i = 0; i < built->component_count; i++) {
        const schema_component *component = &built->components[i];
        if (archetype->column_of[i] != NO_COLUMN) {
            archetype->columns[column] = (schema_column){component, component->size, 0};
            archetype->indexed_columns |= component->index_count > 0 ? bit(column) : 0;
            archetype->column_of[i] = column++;
        }
    }
    assign_offsets(archetype, true);
    archetype->stored_row_bytes = archetype->row_bytes;
    assign_offsets(archetype, false);
    return schema_build_space_layout(os, built, declared, archetype);
}

static pawl_status build_components(const os_table *os, const pawl_options *options,
                                    db_schema *built) {
    const pawl_component *realm = schema_missing_realm(options);
    const size_t count = options->component_count + (realm != NULL);
    if (count > PAWL_MAX_COMPONENTS) {
        return FAIL(PAWL_LIMIT, "a schema has at most %d components, with pawl_realm",
                    PAWL_MAX_COMPONENTS);
    }
    built->components = memory_zeroed(os, count * sizeof(schema_component));
    if (built->components == NULL) {
        return FAIL_MEMORY();
    }
    built->component_count = (uint32_t)count;
    if (realm != NULL) {
        PAWL_TRY(schema_build_component(os, realm, &built->components[count - 1]));
    }
    for (uint32_t i = 0; i < options->component_count; i++) {
        PAWL_TRY(schema_build_component(os, &options->components[i], &built->components[i]));
    }
    const char *twice =
        name_sort(built->components, built->component_count, sizeof(schema_component));
    if (twice != NULL) {
        return FAIL(PAWL_INVALID, "component \"%s\" is declared twice", twice);
    }
    for (uint32_t i = 0; i < built->component_count; i++) {
        number_component(built, i);
    }
    return schema_find_realm(built);
}

static pawl_status map_holders(const os_table *os, db_schema *built) {
    memory_release(os, built->holders);
    built->holders = memory_zeroed(os, (built->component_count + 2) * sizeof *built->holders *
                                           archetype_words(built));
    if (built->holders == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < built->archetype_count; i++) {
        const schema_archetype *archetype = &built->archetypes[i];
        for (uint32_t column = 0; column < archetype->column_count; column++) {
            bits_add(schema_holders(built, archetype->columns[column].component->number), i);
            bits_add(archetypes_in_use(built), i);
        }
        if (archetype->space.axis_count > 0) {
            bits_add(archetypes_with_position(built), i);
        }
    }
    return PAWL_OK;
}

pawl_status schema_build(const os_table *os, const pawl_options *options, db_schema *built) {
    *built = (db_schema){0};
    if (options->components == NULL || options->component_count == 0 ||
        options->archetypes == NULL || options->archetype_count == 0) {
        return FAIL(PAWL_INVALID, "a schema needs components and archetypes, with their counts");
    }
    if (options->component_count > PAWL_MAX_COMPONENTS ||
        options->archetype_count > PAWL_MAX_ARCHETYPES) {
        return FAIL(PAWL_LIMIT, "a schema has at most %d components and %d archetypes",
                    PAWL_MAX_COMPONENTS, PAWL_MAX_ARCHETYPES);
    }
    PAWL_TRY(build_components(os, options, built));
    built->archetypes = memory_zeroed(os, options->archetype_count * sizeof(schema_archetype));
    if (built->archetypes == NULL) {
        return FAIL_MEMORY();
    }
    built->archetype_count = (uint32_t)options->archetype_count;
    for (uint32_t i = 0; i < built->archetype_count; i++) {
        PAWL_TRY(build_archetype(os, built, &options->archetypes[i], &built->archetypes[i]));
    }
    const char *twice =
        name_sort(built->archetypes, built->archetype_count, sizeof(schema_archetype));
    if (twice != NULL) {
        return FAIL(PAWL_INVALID, "archetype \"%s\" is declared twice", twice);
    }
    built->names = memory_zeroed(os, built->archetype_count * sizeof *built->names);
    if (built->names == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < built->archetype_count; i++) {
        memcpy(built->names[i].text, built->archetypes[i].name, NAME_BYTES);
        built->archetypes[i].number = built->names[built->name_count++].number = i;
    }
    built->version = options->schema_version;
    PAWL_TRY(map_holders(os, built));
    return schema_sum_up(os, built);
}

static void release_archetypes(const os_table *os, db_schema *released) {
    for (uint32_t i = 0; i < released->archetype_count; i++) {
        memory_release(os, released->archetypes[i].columns);
        memory_release(os, released->archetypes[i].column_of);
        memory_release(os, released->archetypes[i].space.position);
        memory_release(os, released->archetypes[i].space.realm);
    }
    memory_release(os, released->archetypes);
}

static pawl_status settle_numbers(const db_schema *schema, uint32_t *numbers, bool *is_taken,
                                  uint32_t *count) {
    for (uint32_t i = 0; i < schema->name_count; i++) {
        if (numbers[i] == ANY_NUMBER) {
            continue;
        }
        if (numbers[i] >= PAWL_MAX_ARCHETYPES || is_taken[numbers[i]]) {
            return FAIL(PAWL_INVALID, "archetype \"%s\" has no number of its own",
                        schema->names[i].text);
        }
        is_taken[numbers[i]] = true;
    }
    for (uint32_t i = 0, lowest = 0; i < schema->name_count; i++) {
        for (; numbers[i] == ANY_NUMBER; lowest++) {
            numbers[i] = is_taken[lowest] ? ANY_NUMBER : lowest;
            is_taken[lowest] = true;
        }
        *count = (uint32_t)max_u64(*count, numbers[i] + 1);
    }
    return PAWL_OK;
}

pawl_status schema_renumber(const os_table *os, db_schema *changed, uint32_t *numbers) {
    bool is_taken[PAWL_MAX_ARCHETYPES] = {false};
    uint32_t count = 0;
    PAWL_TRY(settle_numbers(changed, numbers, is_taken, &count));
    schema_archetype *archetypes = memory_zeroed(os, count * sizeof *archetypes);
    if (archetypes == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < changed->name_count; i++) {
        schema_archetype *moved = &changed->archetypes[changed->names[i].number];
        archetypes[numbers[i]] = *moved;
        *moved = (schema_archetype){0};
        changed->names[i].number = numbers[i];
    }
    release_archetypes(os, changed);
    changed->archetypes = archetypes;
    changed->archetype_count = count;
    for (uint32_t i = 0; i < count; i++) {
        archetypes[i].number = i;
        if (!is_taken[i]) {
            PAWL_TRY(start_columns(os, changed, &archetypes[i]));
        }
    }
    return map_holders(os, changed);
}

void schema_release(const os_table *os, db_schema *released) {
    for (uint32_t i = 0; i < released->component_count; i++) {
        memory_release(os, released->components[i].fields);
    }
    release_archetypes(os, released);
    memory_release(os, released->components);
    memory_release(os, released->names);
    memory_release(os, released->holders);
    *released = (db_schema){0};
}

OUT_OF_LINE pawl_status schema_find_component(const db_schema *schema, name_view name,
                                              const schema_component **component) {
    *component = name_search(name, schema->components, schema->component_count, sizeof **component);
    return *component != NULL
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "the schema has no component \"%.*s\"", NAME_ARGUMENTS(name));
}

OUT_OF_LINE pawl_status schema_find_archetype(const db_schema *schema, name_view name,
                                              const schema_archetype **archetype) {
    const archetype_name *found =
        name_search(name, schema->names, schema->name_count, sizeof *found);
    *archetype = found != NULL ? &schema->archetypes[found->number] : NULL;
    return *archetype != NULL
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "the schema has no archetype \"%.*s\"", NAME_ARGUMENTS(name));
}

pawl_status schema_find_field(const db_schema *schema, const char *name,
                              const schema_component **component, const schema_field **field) {
    const char *dot = name != NULL ? strchr(name, '.') : NULL;
    if (dot == NULL) {
        return FAIL(PAWL_INVALID, "\"%.200s\" names no field; write \"Component.field\"",
                    name_of(name).text);
    }
    PAWL_TRY(schema_find_component(schema, (name_view){name, (size_t)(dot - name)}, component));
    *field = name_search(name_of(dot + 1), (*component)->fields, (*component)->field_count,
                         sizeof **field);
    return *field != NULL ? PAWL_OK
                          : FAIL(PAWL_INVALID, "component \"%s\" has no field \"%.200s\"",
                                 (*component)->name, dot + 1);
}
