#include "db/schema/reflection.h"

#include <stdlib.h>

static int compare_offsets(const void *a, const void *b) {
    const uint32_t left = ((const pawl_field *)a)->offset;
    const uint32_t right = ((const pawl_field *)b)->offset;
    return (left > right) - (left < right);
}

static void sort_fields(const pawl_field *fields, size_t count) {
    qsort((pawl_field *)fields, count, sizeof *fields, compare_offsets);
    for (size_t i = 0; i < count; i++) {
        if (fields[i].type == PAWL_STRUCT) {
            sort_fields(fields[i].shape->fields, fields[i].shape->field_count);
        }
    }
}

pawl_status reflection_open(db_reflection *opened, const os_table *os, const db_schema *schema) {
    PAWL_TRY(schema_encode(os, schema, &opened->bytes));
    PAWL_TRY(declaration_decode(os, opened->bytes.data, opened->bytes.size, &opened->declared));
    opened->components = memory_allocate(os, schema->component_count * sizeof *opened->components);
    if (opened->components == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < schema->component_count; i++) {
        opened->components[i] = opened->declared.options.components[i];
        sort_fields(opened->components[i].fields, opened->components[i].field_count);
        opened->components[i].fields = NULL;
    }
    return PAWL_OK;
}

void reflection_close(db_reflection *closed, const os_table *os) {
    memory_release(os, closed->components);
    declaration_release(os, &closed->declared);
    buffer_release(os, &closed->bytes);
}
