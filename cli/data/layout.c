#include "cli/data/layout.h"

#include "cli/table/cell.h"

#include <stdlib.h>
#include <string.h>

void *layout_allocate(Layout *layout, size_t count, size_t element_size) {
    void **blocks = reserve_elements(layout->blocks, &layout->block_capacity,
                                     layout->block_count + 1, sizeof *blocks);
    if (blocks == NULL) {
        return NULL;
    }
    layout->blocks = blocks;
    return blocks[layout->block_count++] = calloc(count > 0 ? count : 1, element_size);
}

void layout_free(Layout *layout) {
    for (size_t i = 0; i < layout->block_count; i++) {
        free(layout->blocks[i]);
    }
    free(layout->blocks);
    *layout = (Layout){0};
}

static pawl_status add_fields(Layout *layout, const pawl_db *db, pawl_component *component) {
    component->field_count = 0;
    while (pawl_db_field(db, component->name, component->field_count) != NULL) {
        component->field_count++;
    }
    pawl_field *fields = layout_allocate(layout, component->field_count, sizeof *fields);
    if (fields == NULL) {
        return OUT_OF_MEMORY();
    }
    for (size_t i = 0; i < component->field_count; i++) {
        fields[i] = *pawl_db_field(db, component->name, i);
    }
    component->fields = fields;
    return PAWL_OK;
}

pawl_status layout_of_world(Layout *layout, const pawl_db *db) {
    layout->components = layout_allocate(layout, PAWL_MAX_COMPONENTS, sizeof(pawl_component));
    layout->archetypes = layout_allocate(layout, PAWL_MAX_ARCHETYPES, sizeof(pawl_archetype));
    if (layout->components == NULL || layout->archetypes == NULL) {
        return OUT_OF_MEMORY();
    }
    for (const pawl_component *next; (next = pawl_db_component(db, layout->component_count));) {
        layout->components[layout->component_count] = *next;
        PAWL_TRY(add_fields(layout, db, &layout->components[layout->component_count++]));
    }
    for (const pawl_archetype *next; (next = pawl_db_archetype(db, layout->archetype_count));) {
        layout->archetypes[layout->archetype_count++] = *next;
    }
    pawl_recovery recovery;
    PAWL_TRY(pawl_db_recovery(db, &recovery));
    layout->version = recovery.schema_version;
    return PAWL_OK;
}

pawl_options layout_options(const Layout *layout, const pawl_options *base) {
    pawl_options options = *base;
    options.components = layout->components;
    options.component_count = layout->component_count;
    options.archetypes = layout->archetypes;
    options.archetype_count = layout->archetype_count;
    options.schema_version = layout->version;
    return options;
}

const pawl_component *layout_find_component(const Layout *layout, const char *name, size_t length) {
    for (size_t i = 0; i < layout->component_count; i++) {
        const pawl_component *component = &layout->components[i];
        if (strncmp(component->name, name, length) == 0 && component->name[length] == '\0') {
            return component;
        }
    }
    return NULL;
}

pawl_status layout_find_archetype(const Layout *layout, const char *name, size_t *number) {
    for (*number = 0; *number < layout->archetype_count; ++*number) {
        if (strcmp(layout->archetypes[*number].name, name) == 0) {
            return PAWL_OK;
        }
    }
    Cause known = {""};
    for (size_t i = 0; i < layout->archetype_count; i++) {
        cause_list(&known, layout->archetypes[i].name);
    }
    return FAILURE(PAWL_INVALID, "the schema has no archetype %s; it has %s",
                   cell_excerpt(name).text, known.text);
}
