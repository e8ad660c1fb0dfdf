#include "ecs/clients/packing.h"

#include <math.h>
#include <stdlib.h>

static int compare_values(const void *left, const void *right) {
    const int64_t a = ((const enum_value *)left)->value;
    const int64_t b = ((const enum_value *)right)->value;
    return (a > b) - (a < b);
}

void request_prepare(schema_component *layout) {
    for (schema_field *field = layout->fields; field < layout->fields + layout->field_count;
         field++) {
        if (field->element != NULL) {
            request_prepare(field->element);
        } else if (field->value_count > 0) {
            qsort(field->values, field->value_count, sizeof *field->values, compare_values);
        }
    }
}

static bool is_finite(pawl_type type, const uint8_t *bytes) {
    float narrow = 0;
    double wide = 0;
    memcpy(type == PAWL_F32 ? (void *)&narrow : (void *)&wide, bytes, type_size(type));
    return isfinite(narrow) && isfinite(wide);
}

static bool is_named(const schema_field *field, const uint8_t *bytes) {
    const uint64_t key = key_of_bytes(field->type, bytes);
    enum_value wanted;
    wanted.value = field->type >= PAWL_U8 ? (int64_t)key : key_to_signed(key);
    return bsearch(&wanted, field->values, field->value_count, sizeof wanted, compare_values) !=
           NULL;
}

static pawl_status refuse(const schema_component *layout, const schema_field *field,
                          const char *fault) {
    return FAIL(PAWL_INVALID, "request \"%s\": field \"%s\" %s", layout->name, field->name, fault);
}

/* Checks the floats and enums among some elements of a field. */
static pawl_status check_numbers(const schema_component *layout, const schema_field *field,
                                 const uint8_t *elements, size_t size) {
    const bool is_float = field->type == PAWL_F32 || field->type == PAWL_F64;
    if (!is_float && field->value_count == 0 && field->element == NULL) {
        return PAWL_OK;
    }
    for (const uint8_t *at = elements; at < elements + size; at += field->element_size) {
        if (is_float && !is_finite(field->type, at)) {
            return refuse(layout, field, "is not a finite number");
        }
        if (field->value_count > 0 && !is_named(field, at)) {
            return refuse(layout, field, "is an enum, and has a value without a name");
        }
        for (uint32_t i = 0; field->element != NULL && i < field->element->field_count; i++) {
            const schema_field *member = &field->element->fields[i];
            PAWL_TRY(check_numbers(layout, member, at + member->offset, member->size));
        }
    }
    return PAWL_OK;
}

static pawl_status check_size(const schema_component *layout, size_t most_contents_bytes,
                              const uint8_t *packed, size_t size) {
    uint64_t contents_bytes = 0;
    for (uint32_t i = 0; size >= layout->size && i < layout->unbounded_count; i++) {
        const schema_field *field = layout->unbounded[i];
        const value_handle handle = handle_at(packed + field->offset);
        if (handle.place != 0 || handle.owner != 0) {
            return refuse(layout, field, "is unbounded, and its member may hold only a count");
        }
        contents_bytes += contents_size(field, packed);
    }
    if (contents_bytes > most_contents_bytes) {
        return FAIL(
            PAWL_INVALID,
            "request \"%s\" has more than its `contents_bytes`, %zu, in its unbounded fields",
            layout->name, most_contents_bytes);
    }
    return size == layout->size + contents_bytes
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "request \"%s\" has %zu bytes, not %zu", layout->name,
                      (size_t)(layout->size + contents_bytes), size);
}

pawl_status request_check(const schema_component *layout, size_t most_contents_bytes,
                          const uint8_t *packed, size_t size) {
    PAWL_TRY(check_size(layout, most_contents_bytes, packed, size));
    if (value_check(layout, packed) != PAWL_OK) {
        return PAWL_INVALID;
    }
    const uint8_t *contents = packed + layout->size;
    for (const schema_field *field = layout->fields; field < layout->fields + layout->field_count;
         field++) {
        if (!field->is_unbounded) {
            PAWL_TRY(check_numbers(layout, field, packed + field->offset, field->size));
            continue;
        }
        const size_t bytes = contents_size(field, packed);
        PAWL_TRY(contents_check_part(layout, field, contents, bytes));
        PAWL_TRY(check_numbers(layout, field, contents, bytes));
        contents += bytes;
    }
    return PAWL_OK;
}

pawl_status request_unpack(const os_table *os, const schema_component *layout,
                           const uint8_t *packed, uint8_t *value, byte_buffer *contents) {
    const uint8_t *from = packed + layout->size;
    for (uint32_t i = 0; layout->unbounded_count > 0 && i < layout->field_count; i++) {
        const schema_field *field = &layout->fields[i];
        const size_t size = field->is_unbounded ? contents_size(field, packed) : 0;
        if (size == 0) {
            continue;
        }
        handle_put(value + field->offset,
                   (value_handle){.place = contents->size,
                                  .count = (uint32_t)(size / field->element_size)});
        uint8_t *to = buffer_extend(os, contents, packed_room(size));
        if (to == NULL) {
            return PAWL_NO_MEMORY;
        }
        elements_clean(field, from, size, to);
        memset(to + size, 0, packed_room(size) - size);
        from += size;
    }
    return PAWL_OK;
}

const schema_field *find_unbounded(const schema_component *layout, const char *name) {
    const schema_field *field =
        name != NULL && name_is_within(name, layout->name)
            ? component_field(layout, name_of(name + strlen(layout->name) + 1))
            : NULL;
    return field != NULL && field->is_unbounded ? field : NULL;
}

/* Returns the first contents that are given for a field, or null. */
static const pawl_contents *find_given(const given_answer *answer, const schema_field *field) {
    for (size_t i = 0; i < answer->contents_count; i++) {
        if (find_unbounded(answer->layout, answer->contents[i].field) == field) {
            return &answer->contents[i];
        }
    }
    return NULL;
}

static size_t size_of_given(const pawl_contents *given) {
    return given->size == PAWL_TERMINATED && given->data != NULL
               ? strnlen(given->data, PAWL_MAX_VALUE_BYTES + 1)
               : given->size;
}

pawl_status answer_check(const given_answer *answer, size_t *size) {
    const schema_component *layout = answer->layout;
    PAWL_TRY(value_check(layout, answer->value));
    *size = layout->size;
    for (size_t i = 0; i < answer->contents_count; i++) {
        REQUIRE(answer->contents);
        const pawl_contents *given = &answer->contents[i];
        const schema_field *field = find_unbounded(layout, given->field);
        if (field == NULL || find_given(answer, field) != given) {
            return FAIL(PAWL_INVALID,
                        "answer \"%s\": \"%.200s\" is no unbounded field of it, or is given twice",
                        layout->name, name_of(given->field).text);
        }
        if (given->size == PAWL_TERMINATED && (field->type != PAWL_TEXT || given->data == NULL)) {
            return FAIL(PAWL_INVALID,
                        "answer \"%s\": field \"%s\" is not text, or its text is null",
                        layout->name, field->name);
        }
        if (given->element_size != 0) {
            PAWL_TRY(contents_check_element_size(layout, field, given->element_size));
        }
        PAWL_TRY(contents_check_part(layout, field, given->data, size_of_given(given)));
        *size += size_of_given(given);
    }
    for (uint32_t i = 0; i < layout->unbounded_count; i++) {
        const schema_field *field = layout->unbounded[i];
        if (!handle_is_zero(handle_at(answer->value + field->offset)) &&
            find_given(answer, field) == NULL) {
            return FAIL(PAWL_INVALID,
                        "answer \"%s\": the member \"%s\" cannot be sent; give its contents with "
                        "PAWL_ANSWER_WITH, or leave it as zeroes",
                        layout->name, field->name);
        }
    }
    return *size - layout->size <= PAWL_MAX_VALUE_BYTES
               ? PAWL_OK
               : FAIL(PAWL_LIMIT, "answer \"%s\" has over %d bytes in its unbounded fields",
                      layout->name, PAWL_MAX_VALUE_BYTES);
}

void answer_pack(const given_answer *answer, uint8_t *packed) {
    const schema_component *layout = answer->layout;
    value_clean(layout, answer->value, packed);
    uint8_t *to = packed + layout->size;
    for (uint32_t i = 0; answer->contents_count > 0 && i < layout->field_count; i++) {
        const schema_field *field = &layout->fields[i];
        const pawl_contents *given = field->is_unbounded ? find_given(answer, field) : NULL;
        if (given != NULL) {
            const size_t size = size_of_given(given);
            handle_put(packed + field->offset,
                       (value_handle){.count = (uint32_t)(size / field->element_size)});
            elements_clean(field, given->data, size, to);
            to += size;
        }
    }
}
