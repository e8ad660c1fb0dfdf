/* What a stored schema's descriptions mean, for the commands and for the SQL tables. */
#ifndef CLI_FIELDS_H
#define CLI_FIELDS_H

#include <pawl/schema.h>

#include <string.h>

enum { FIELD_PATH_SIZE = 2 * (PAWL_MAX_NAME_BYTES + 1) }; /* of "Component.field" */

static const char *const type_words[] = {
    [PAWL_I8] = "i8",     [PAWL_I16] = "i16",     [PAWL_I32] = "i32",      [PAWL_I64] = "i64",
    [PAWL_U8] = "u8",     [PAWL_U16] = "u16",     [PAWL_U32] = "u32",      [PAWL_U64] = "u64",
    [PAWL_F32] = "f32",   [PAWL_F64] = "f64",     [PAWL_BOOL] = "bool",    [PAWL_LINK] = "link",
    [PAWL_TEXT] = "text", [PAWL_BYTES] = "bytes", [PAWL_STRUCT] = "struct"};

/* The size of a number, a bool or a link. Text and bytes have elements of one byte. */
static inline uint32_t element_size(pawl_type type) {
    switch (type) {
    case PAWL_I16:
    case PAWL_U16:
        return 2;
    case PAWL_I32:
    case PAWL_U32:
    case PAWL_F32:
        return 4;
    case PAWL_I64:
    case PAWL_U64:
    case PAWL_F64:
    case PAWL_LINK:
        return 8;
    default:
        return 1;
    }
}

static inline bool is_byte_string(pawl_type type) {
    return type == PAWL_TEXT || type == PAWL_BYTES;
}

static inline bool field_is_unbounded(const pawl_field *field) {
    return (field->flags & PAWL_UNBOUNDED) != 0;
}

static inline bool field_is_real(const pawl_field *field) {
    return field->type == PAWL_F32 || field->type == PAWL_F64;
}

/* Whether the field's elements have named values. */
static inline bool field_is_enum(const pawl_field *field) {
    return field->shape != NULL && field->type != PAWL_STRUCT;
}

/* Whether the field is a single number, enum, bool or link. */
static inline bool field_is_scalar(const pawl_field *field) {
    return field->type < PAWL_TEXT && !field_is_unbounded(field) &&
           field->size == element_size(field->type);
}

/* The distance from one of the field's elements to the next. */
static inline uint32_t field_stride(const pawl_field *field) {
    return field->type == PAWL_STRUCT ? field->shape->size : element_size(field->type);
}

/* The number of elements of a field that has a fixed size. */
static inline uint32_t element_count(const pawl_field *field) {
    return field->size / field_stride(field);
}

/* The size in bytes of what an unbounded field holds, from the value of its component. */
static inline size_t field_contents_size(const pawl_field *field, const uint8_t *component) {
    pawl_list member;
    memcpy(&member, component + field->offset, sizeof member);
    return (size_t)member.count * field_stride(field);
}

/* The first name that the field has for a number, or null. */
static inline const char *enum_name_of(const pawl_field *field, int64_t number) {
    const bool may_have_name = field_is_enum(field) && (number >= 0 || field->type <= PAWL_I64);
    for (size_t i = 0; may_have_name && i < field->shape->value_count; i++) {
        if (field->shape->values[i].value == number) {
            return field->shape->values[i].name;
        }
    }
    return NULL;
}

/* The value of an enum that has exactly this name, or null. */
static inline const pawl_enum_value *enum_value_of(const pawl_field *field, const char *name) {
    for (size_t i = 0; i < field->shape->value_count; i++) {
        if (strcmp(field->shape->values[i].name, name) == 0) {
            return &field->shape->values[i];
        }
    }
    return NULL;
}

static inline bool component_is_tag(const pawl_component *component) {
    return component->field_count == 0;
}

/* Moves to the next name of a list, and returns its length; 0 at the end. */
static inline size_t list_take_name(const char **list, const char **name) {
    static const char separators[] = ", \t\r\n";
    *name = *list + strspn(*list, separators);
    const size_t length = strcspn(*name, separators);
    *list = *name + length;
    return length;
}

/* Returns the position of a name in a list, from 0, or -1 if it is not there. */
static inline int list_find_name(const char *list, const char *wanted) {
    const char *name = NULL;
    int position = 0;
    for (size_t length; (length = list_take_name(&list, &name)) > 0; position++) {
        if (strncmp(name, wanted, length) == 0 && wanted[length] == '\0') {
            return position;
        }
    }
    return -1;
}

/* Whether the component can be attached to entities of an archetype that is not a singleton's. */
static inline bool component_attaches_to(const pawl_component *component, const char *archetype) {
    return component->attachable && (component->attaches_to == NULL ||
                                     list_find_name(component->attaches_to, archetype) >= 0);
}

#endif
