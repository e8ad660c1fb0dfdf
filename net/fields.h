/* Working on a value by the fields that the server has described. */
#ifndef PAWL_NET_FIELDS_H
#define PAWL_NET_FIELDS_H

#include "bytes.h"

#include <pawl/net/mirror.h>

/* The size of one element of a type that is no struct, or 0 if `type` is not a valid one. */
uint32_t type_bytes(uint64_t type);

static inline bool is_unbounded(const pawl_field *field) {
    return (field->flags & PAWL_UNBOUNDED) != 0;
}

static inline uint32_t element_bytes(const pawl_field *field) {
    return field->type == PAWL_STRUCT ? field->shape->size : type_bytes(field->type);
}

/* The size of an unbounded field's contents, by its member in a value. */
static inline uint64_t contents_bytes(const pawl_field *field, const uint8_t *value) {
    pawl_list member;
    memcpy(&member, value + field->offset, sizeof member);
    return (uint64_t)member.count * element_bytes(field);
}

/* Terminates a value's texts, makes its bools 0 or 1, and leaves only the count in the member of an
 * unbounded field, so that it is safe to use as a struct. */
void sanitize_value(const pawl_layout *layout, uint8_t *value);

/* Does the same for the bools or structs among `size` bytes of a field's elements. */
void sanitize_elements(const pawl_field *field, uint8_t *elements, size_t size);

/* Copies `size` bytes of a field's elements over zeroes, without padding or what follows a text. */
void copy_elements(const pawl_field *field, const uint8_t *from, size_t size, uint8_t *to);

/* Finds the layout of a name and a size. */
pawl_status find_struct(const pawl_layout *const *layouts, size_t count, const char *name,
                        size_t size, size_t *index);

/* Finds the layout whose name is the first `length` bytes of `name`. */
pawl_status find_layout(const pawl_layout *const *layouts, size_t count, const char *name,
                        size_t length, size_t *index);

/* Finds the field that "Struct.field" names in a layout. */
pawl_status find_field(const pawl_layout *layout, const char *name, size_t *index);

/* Does the same, and fails unless it is unbounded, with elements of this size. */
pawl_status find_unbounded(const pawl_layout *layout, const char *name, size_t element_size,
                           size_t *index);

#endif
