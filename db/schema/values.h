/* Checks that a component's value may be stored. */
#ifndef PAWL_DB_SCHEMA_VALUES_H
#define PAWL_DB_SCHEMA_VALUES_H

#include "db/heap/handle.h"
#include "db/schema/schema.h"

/* The slow part of value_check, for a component that has text or bools. */
pawl_status value_check_fields(const schema_component *component, const void *value);

/* PAWL_INVALID unless each text is UTF-8 with a terminator, and each bool is 0 or 1. */
static inline pawl_status value_check(const schema_component *component, const void *value) {
    return component->has_text || component->has_bool ? value_check_fields(component, value)
                                                      : PAWL_OK;
}

/* Does the same for a value of an entity that is new, whose unbounded members must be zeroes. */
pawl_status value_check_new(const schema_component *component, const void *value);

/* The failure of value_check_size. */
pawl_status value_explain_size(const schema_component *component, size_t size);

/* PAWL_INVALID unless the caller's struct has the component's size. A tag has no struct. */
static inline pawl_status value_check_size(const schema_component *component, size_t size) {
    return LIKELY(size == component->size && !component->is_tag)
               ? PAWL_OK
               : value_explain_size(component, size);
}

/* The size of the contents of an unbounded field. `value` is the whole component's. */
static inline size_t contents_size(const schema_field *field, const uint8_t *value) {
    return (size_t)handle_at(value + field->offset).count * field->element_size;
}

pawl_status contents_check_element_size(const schema_component *component,
                                        const schema_field *field, size_t size);

/* Checks some whole elements for an unbounded field, or whole characters for text. */
pawl_status contents_check_part(const schema_component *component, const schema_field *field,
                                const void *bytes, size_t size);

/* PAWL_LIMIT unless a text fits the field's keys, if it has any. */
pawl_status contents_check_key(const schema_component *component, const schema_field *field,
                               const void *text, size_t length);

/* Checks all the contents that an unbounded field is to have. */
pawl_status contents_check(const schema_component *component, const schema_field *field,
                           const void *bytes, size_t size);

/* The failure for contents of over PAWL_MAX_VALUE_BYTES. */
pawl_status contents_explain_limit(const schema_component *component, const schema_field *field);

/* Copies a value, apart from its unbounded members. The two may be the same. */
void value_copy_bounded(const schema_component *component, uint8_t *to, const uint8_t *from);

/* Compares two values, apart from their unbounded members. */
bool value_equals_bounded(const schema_component *component, const uint8_t *a, const uint8_t *b);

#endif
