#include "db/schema/reflection.h"

#include <stdlib.h>

static int compare_offsets(const void *a, const void *b) {
    const uint32_t left = ((const pawl_field *)a)->offset;
    const uint32_t right = ((const pawl_field *)b)->offset;
    return (left > right) - (left < right);
}

static reflected_component reflect_component(const schema_component *component,
                                             pawl_field *fields) {
    for (uint32_t i = 0; i < component->field_count; i++) {
        const schema_field *field = &component->fields[i];
        fields[i] = (pawl_field){.name = field->name,
                                 .type = field->type,
                                 .offset = field->offset,
                                 .size = field->size,
                                 .flags = field->flags};
    }
    qsort(fields, component->field_count, sizeof *fields, compare_offsets);
    return (reflected_component){{.name = component->name,
                                  .field_count = component->field_count,
                                  .size = component->size,
                                  .storage = component->storage},
                                 fields};
}

pawl_status reflection_open(db_reflection *opened, const os_table *os, const db_schema *schema) {
    size_t field_count = 0;
    for (uint32_t i = 0; i < schema->component_count; i++) {
        field_count += schema->components[i].field_count;
    }
    opened->components = memory_allocate(os, schema->component_count * sizeof *opened->components);
    opened->archetypes = memory_allocate(os, schema->name_count * sizeof *opened->archetypes);
    opened->fields = memory_allocate(os, field_count * sizeof *opened->fields);
    if (opened->components == NULL || opened->archetypes == NULL || opened->fields == NULL) {
        return FAIL_MEMORY();
    }
    pawl_field *fields = opened->fields;
    for (uint32_t i = 0; i < schema->component_count; i++) {
        opened->components[i] = reflect_component(&schema->components[i], fields);
        fields += schema->components[i].field_count;
    }
    for (uint32_t i = 0; i < schema->name_count; i++) {
        PAWL_TRY(
            archetype_put_list(os, &schema->archetypes[schema->names[i].number], &opened->lists));
    }
    const char *list = (const char *)opened->lists.data;
    for (uint32_t i = 0; i < schema->name_count; i++, list += strlen(list) + 1) {
        const space_layout *layout = &schema->archetypes[schema->names[i].number].space;
        opened->archetypes[i] = (pawl_archetype){schema->names[i].text, list, layout->position,
                                                 layout->realm, layout->observes};
    }
    return PAWL_OK;
}

void reflection_close(db_reflection *closed, const os_table *os) {
    memory_release(os, closed->components);
    memory_release(os, closed->archetypes);
    memory_release(os, closed->fields);
    buffer_release(os, &closed->lists);
}
