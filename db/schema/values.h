/* Checks that a component's value may be stored. */
#ifndef PAWL_DB_SCHEMA_VALUES_H
#define PAWL_DB_SCHEMA_VALUES_H

#include "db/schema/schema.h"

/* The slow part of value_check, for a component that has text or bools. */
pawl_status value_check_fields(const schema_component *component, const void *value);

/* PAWL_INVALID unless each text is UTF-8 with a terminator, and each bool is 0 or 1. */
static inline pawl_status value_check(const schema_component *component, const void *value) {
    return component->has_text || component->has_bool ? value_check_fields(component, value)
                                                      : PAWL_OK;
}

/* PAWL_INVALID unless the caller's struct has the component's size. */
static inline pawl_status value_check_size(const schema_component *component, size_t size) {
    return LIKELY(size == component->size)
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "component \"%s\" has %u bytes, not %zu", component->name,
                      component->size, size);
}

#endif
