#include "fields.h"

#include "failure.h"

uint32_t type_bytes(uint64_t type) {
    static const uint8_t sizes[] = {
        [PAWL_I8] = 1,   [PAWL_I16] = 2,  [PAWL_I32] = 4,  [PAWL_I64] = 8,  [PAWL_U8] = 1,
        [PAWL_U16] = 2,  [PAWL_U32] = 4,  [PAWL_U64] = 8,  [PAWL_F32] = 4,  [PAWL_F64] = 8,
        [PAWL_BOOL] = 1, [PAWL_LINK] = 8, [PAWL_TEXT] = 1, [PAWL_BYTES] = 1};
    return type < sizeof sizes ? sizes[type] : 0;
}

static inline void sanitize_field(const pawl_field *field, uint8_t *value) {
    uint8_t *bytes = value + field->offset;
    if (is_unbounded(field)) {
        pawl_list member;
        memcpy(&member, bytes, sizeof member);
        memcpy(bytes, &(pawl_list){.count = member.count}, sizeof member);
    } else if (field->type == PAWL_TEXT) {
        const size_t length = strnlen((const char *)bytes, field->size - 1);
        memset(bytes + length, 0, field->size - length);
    } else if (field->type == PAWL_BOOL || field->type == PAWL_STRUCT) {
        sanitize_elements(field, bytes, field->size);
    }
}

void sanitize_value(const pawl_layout *layout, uint8_t *value) {
    for (size_t i = 0; i < layout->field_count; i++) {
        sanitize_field(layout->fields[i], value);
    }
}

void sanitize_elements(const pawl_field *field, uint8_t *elements, size_t size) {
    for (size_t at = 0; field->type == PAWL_BOOL && at < size; at++) {
        elements[at] = elements[at] != 0;
    }
    for (size_t at = 0; field->type == PAWL_STRUCT && at < size; at += field->shape->size) {
        for (size_t i = 0; i < field->shape->field_count; i++) {
            sanitize_field(&field->shape->fields[i], elements + at);
        }
    }
}

void copy_elements(const pawl_field *field, const uint8_t *from, size_t size, uint8_t *to) {
    if (field->type != PAWL_STRUCT) {
        const bool ends_early = field->type == PAWL_TEXT && !is_unbounded(field);
        memcpy(to, from, ends_early ? strnlen((const char *)from, size) : size);
        return;
    }
    for (size_t at = 0; at < size; at += field->shape->size) {
        for (size_t i = 0; i < field->shape->field_count; i++) {
            const pawl_field *member = &field->shape->fields[i];
            copy_elements(member, from + at + member->offset, member->size,
                          to + at + member->offset);
        }
    }
}

pawl_status find_layout(const pawl_layout *const *layouts, size_t count, const char *name,
                        size_t length, size_t *index) {
    for (*index = 0; *index < count; ++*index) {
        const char *candidate = layouts[*index]->name;
        if (strncmp(candidate, name, length) == 0 && candidate[length] == '\0') {
            return PAWL_OK;
        }
    }
    return FAIL(PAWL_INVALID, "the server describes no \"%s\" here", name);
}

pawl_status find_struct(const pawl_layout *const *layouts, size_t count, const char *name,
                        size_t size, size_t *index) {
    MUST_HAVE(name != NULL, "a struct's name");
    PAWL_TRY(find_layout(layouts, count, name, strlen(name), index));
    return layouts[*index]->size == size
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "\"%s\" has %u bytes on the server, and %zu here", name,
                      layouts[*index]->size, size);
}

pawl_status find_field(const pawl_layout *layout, const char *name, size_t *index) {
    MUST_HAVE(name != NULL, "a field's name");
    const size_t length = strlen(layout->name);
    const bool is_within = strncmp(name, layout->name, length) == 0 && name[length] == '.';
    for (*index = 0; is_within && *index < layout->field_count; ++*index) {
        if (strcmp(layout->fields[*index]->name, name + length + 1) == 0) {
            return PAWL_OK;
        }
    }
    return FAIL(PAWL_INVALID, "the server describes no field \"%s\" in \"%s\"", name, layout->name);
}

pawl_status find_unbounded(const pawl_layout *layout, const char *name, size_t element_size,
                           size_t *index) {
    PAWL_TRY(find_field(layout, name, index));
    const pawl_field *field = layout->fields[*index];
    return is_unbounded(field) && element_bytes(field) == element_size
               ? PAWL_OK
               : FAIL(PAWL_INVALID,
                      "on the server, \"%s\" is no unbounded field with elements of %zu bytes",
                      name, element_size);
}
