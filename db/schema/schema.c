/* Builds a schema from a declaration, numbers its archetypes, and finds its parts by name. */
#include "db/schema/schema.h"

#include "os/base/error.h"

#include "os/base/bits.h"
#include <stdlib.h>

static void number_component(db_schema *built, uint32_t number) {
    schema_component *component = &built->components[number];
    component->number = number;
    component->first_index = built->index_count;
    for (uint32_t i = 0; i < component->index_count; i++) {
        ((schema_field *)component->indexes[i])->index = built->index_count++;
    }
    if (component->is_attachable) {
        component->attachable = built->attachable_count;
        built->attachables[built->attachable_count++] = component;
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
        if (archetype->attached == NULL &&
            (component->is_attachable || (component->is_singleton && !archetype->is_singleton))) {
            return FAIL(
                PAWL_INVALID,
                "archetype \"%s\" lists component \"%s\", which is %s, and so belongs to none",
                archetype->name, component->name,
                component->is_attachable ? "attachable" : "a singleton");
        }
        if (archetype->is_singleton && strcmp(archetype->name, component->name) != 0) {
            return FAIL(PAWL_INVALID,
                        "archetype \"%s\" has the name of a singleton; give it another",
                        archetype->name);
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
    const schema_component *namesake = name_search(name_of(archetype->name), built->components,
                                                   built->component_count, sizeof *namesake);
    archetype->is_singleton = namesake != NULL && namesake->is_singleton;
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
            archetype->unbounded_columns |= component->unbounded_count > 0 ? bit(column) : 0;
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
    built->attachables = memory_zeroed(os, count * sizeof(schema_component *));
    if (built->components == NULL || built->attachables == NULL) {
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

static pawl_status map_carriers(db_schema *built, const schema_component *component) {
    uint64_t *holders = schema_holders(built, component->number);
    const char *list = component->attaches_to;
    if (list == NULL) {
        memcpy(holders, archetypes_in_use(built), archetype_words(built) * sizeof *holders);
        return PAWL_OK;
    }
    bool is_empty = true;
    for (name_view name; name_list_next(&list, &name); is_empty = false) {
        const schema_archetype *archetype = NULL;
        if (schema_find_archetype(built, name, &archetype) != PAWL_OK || archetype->is_singleton) {
            return FAIL(PAWL_INVALID,
                        "component \"%s\" attaches to \"%.*s\", which is no declared archetype",
                        component->name, NAME_ARGUMENTS(name));
        }
        bits_add(holders, archetype->number);
    }
    return is_empty ? FAIL(PAWL_INVALID,
                           "component \"%s\" attaches to no archetype; null stands for all",
                           component->name)
                    : PAWL_OK;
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
        if (archetype->attached != NULL || archetype->is_singleton) {
            built->components[archetype->columns[0].component->number].table = i;
        } else if (archetype->column_count > 0) {
            bits_add(archetypes_in_use(built), i);
        }
        for (uint32_t column = 0; archetype->attached == NULL && column < archetype->column_count;
             column++) {
            bits_add(schema_holders(built, archetype->columns[column].component->number), i);
        }
        if (archetype->space.axis_count > 0) {
            bits_add(archetypes_with_position(built), i);
        }
    }
    for (uint32_t i = 0; i < built->attachable_count; i++) {
        PAWL_TRY(map_carriers(built, built->attachables[i]));
    }
    return PAWL_OK;
}

static bool lacks_archetype(const pawl_options *options, const schema_component *component) {
    for (size_t i = 0; component->is_singleton && i < options->archetype_count; i++) {
        if (name_equals(name_of(options->archetypes[i].name), component->name)) {
            return false;
        }
    }
    return component->is_singleton;
}

/* Adds the archetype of a singleton, or a side table. */
static pawl_status add_own_archetype(const os_table *os, db_schema *built,
                                     const schema_component *component) {
    schema_archetype *archetype = &built->archetypes[built->archetype_count];
    archetype->number = built->archetype_count++;
    archetype->attached = component->is_attachable ? component : NULL;
    return build_archetype(
        os, built, &(pawl_archetype){.name = component->name, .components = component->name},
        archetype);
}

static pawl_status build_archetypes(const os_table *os, const pawl_options *options,
                                    db_schema *built) {
    size_t count = options->archetype_count + built->attachable_count;
    for (uint32_t i = 0; i < built->component_count; i++) {
        count += lacks_archetype(options, &built->components[i]);
    }
    if (count > PAWL_MAX_ARCHETYPES) {
        return FAIL(
            PAWL_LIMIT,
            "a schema has at most %d archetypes, attachable components and singletons together",
            PAWL_MAX_ARCHETYPES);
    }
    built->archetypes = memory_zeroed(os, count * sizeof *built->archetypes);
    built->names = memory_zeroed(os, count * sizeof *built->names);
    if (built->archetypes == NULL || built->names == NULL) {
        return FAIL_MEMORY();
    }
    for (size_t i = 0; i < options->archetype_count; i++) {
        PAWL_TRY(build_archetype(os, built, &options->archetypes[i],
                                 &built->archetypes[built->archetype_count++]));
    }
    for (uint32_t i = 0; i < built->component_count; i++) {
        if (lacks_archetype(options, &built->components[i])) {
            PAWL_TRY(add_own_archetype(os, built, &built->components[i]));
        }
    }
    const char *twice =
        name_sort(built->archetypes, built->archetype_count, sizeof(schema_archetype));
    if (twice != NULL) {
        return FAIL(PAWL_INVALID, "archetype \"%s\" is declared twice", twice);
    }
    for (uint32_t i = 0; i < built->archetype_count; i++) {
        memcpy(built->names[i].text, built->archetypes[i].name, NAME_BYTES);
        built->archetypes[i].number = built->names[built->name_count++].number = i;
    }
    for (uint32_t i = 0; i < built->attachable_count; i++) {
        PAWL_TRY(add_own_archetype(os, built, built->attachables[i]));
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
    PAWL_TRY(build_archetypes(os, options, built));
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

/* The archetype that an entry of schema_renumber's `numbers` is for. */
static schema_archetype *numbered_at(const db_schema *schema, uint32_t position) {
    return &schema->archetypes[position < schema->name_count
                                   ? schema->names[position].number
                                   : schema->attachables[position - schema->name_count]->table];
}

static pawl_status settle_numbers(const db_schema *schema, uint32_t *numbers, bool *is_taken,
                                  uint32_t *count) {
    const uint32_t total = schema->name_count + schema->attachable_count;
    for (uint32_t i = 0; i < total; i++) {
        if (numbers[i] == ANY_NUMBER) {
            continue;
        }
        if (numbers[i] >= PAWL_MAX_ARCHETYPES || is_taken[numbers[i]]) {
            return FAIL(PAWL_INVALID, "archetype \"%s\" has no number of its own",
                        numbered_at(schema, i)->name);
        }
        is_taken[numbers[i]] = true;
    }
    for (uint32_t i = 0, lowest = 0; i < total; i++) {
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
    for (uint32_t i = 0; i < changed->name_count + changed->attachable_count; i++) {
        schema_archetype *moved = numbered_at(changed, i);
        archetypes[numbers[i]] = *moved;
        *moved = (schema_archetype){0};
        if (i < changed->name_count) {
            changed->names[i].number = numbers[i];
        }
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
        schema_release_component(os, &released->components[i]);
    }
    release_archetypes(os, released);
    memory_release(os, released->components);
    memory_release(os, released->names);
    memory_release(os, (void *)released->attachables);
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

pawl_status schema_find_field(const db_schema *schema, name_view name,
                              const schema_component **component, const schema_field **field) {
    const char *dot = memchr(name.text, '.', name.length);
    if (dot == NULL) {
        return FAIL(PAWL_INVALID, "\"%.*s\" names no field; write \"Component.field\"",
                    NAME_ARGUMENTS(name));
    }
    const name_view rest = {dot + 1, name.length - (size_t)(dot + 1 - name.text)};
    PAWL_TRY(schema_find_component(schema, (name_view){name.text, (size_t)(dot - name.text)},
                                   component));
    *field = component_field(*component, rest);
    return *field != NULL ? PAWL_OK
                          : FAIL(PAWL_INVALID, "component \"%s\" has no field \"%.*s\"",
                                 (*component)->name, NAME_ARGUMENTS(rest));
}

pawl_status archetype_check_component(const db_schema *schema, const schema_archetype *archetype,
                                      const schema_component *component) {
    if (archetype_may_have(schema, archetype, component)) {
        return PAWL_OK;
    }
    return component->is_attachable
               ? FAIL(PAWL_INVALID,
                      "component \"%s\" does not attach to archetype \"%s\"; see its `attaches_to`",
                      component->name, archetype->name)
               : FAIL(PAWL_INVALID, "archetype \"%s\" has no component \"%s\"", archetype->name,
                      component->name);
}

pawl_status archetype_check_mortal(const schema_archetype *archetype) {
    return UNLIKELY(archetype->is_singleton) ? FAIL(PAWL_INVALID,
                                                    "\"%s\" is a singleton, which is always there; "
                                                    "it cannot be spawned, destroyed or disabled",
                                                    archetype->name)
                                             : PAWL_OK;
}
