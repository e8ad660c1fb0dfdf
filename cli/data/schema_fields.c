/* Reads the fields of a component or a struct from a schema's JSON form, and lays them out. */
#include "cli/data/schema_words.h"

#include <inttypes.h>

static uint32_t align_up(uint32_t offset, uint32_t alignment) {
    return (offset + alignment - 1) / alignment * alignment;
}

static uint32_t widest_alignment(const pawl_field *fields, size_t count) {
    uint32_t widest = 1;
    for (size_t i = 0; i < count; i++) {
        const pawl_field *field = &fields[i];
        uint32_t alignment = element_size(field->type);
        if (field_is_unbounded(field)) {
            alignment = _Alignof(pawl_list);
        } else if (field->type == PAWL_STRUCT) {
            alignment = widest_alignment(field->shape->fields, field->shape->field_count);
        }
        widest = alignment > widest ? alignment : widest;
    }
    return widest;
}

uint32_t natural_offset(const pawl_field *fields, size_t number) {
    return number == 0 ? 0
                       : align_up(fields[number - 1].offset + fields[number - 1].size,
                                  widest_alignment(&fields[number], 1));
}

static uint32_t end_of(const pawl_field *fields, size_t count) {
    uint32_t end = 0;
    for (size_t i = 0; i < count; i++) {
        end = fields[i].offset + fields[i].size > end ? fields[i].offset + fields[i].size : end;
    }
    return end;
}

uint32_t natural_size(const pawl_field *fields, size_t count) {
    return align_up(end_of(fields, count), widest_alignment(fields, count));
}

enum { NAME, TYPE, SIZE, COUNT, LIST, INDEX, CASCADE, CASELESS, VALUES, FIELDS, OFFSET, KEYS };
static const char *const keys[KEYS] = {"name",    "type",     "size",   "count",  "list",  "index",
                                       "cascade", "caseless", "values", "fields", "offset"};

/* Returns what is wrong with the keys that a field has for its type, or null. */
static const char *key_fault(pawl_type type, const Node *const *members, bool is_list) {
    if (is_byte_string(type) && (members[COUNT] != NULL || is_list)) {
        return "text and bytes take no \"count\" or \"list\"; give them a \"size\" in bytes, or "
               "none for any length";
    }
    if (type < PAWL_TEXT && members[SIZE] != NULL) {
        return "only text, bytes and structs have a \"size\"; an array has a \"count\"";
    }
    if (is_list && members[COUNT] != NULL) {
        return "a \"list\" has any length, and so no \"count\"";
    }
    if ((type == PAWL_STRUCT) != (members[FIELDS] != NULL)) {
        return "a struct needs \"fields\", and no other type has them";
    }
    return type > PAWL_U64 && members[VALUES] != NULL ? "only an integer has named \"values\""
                                                      : NULL;
}

/* Returns what is wrong with a field's flags, or null. The library checks this too, but its
 * messages use the C names and give no line. */
static const char *flags_fault(const pawl_field *field, pawl_storage storage) {
    const uint32_t flags = field->flags;
    if ((flags & PAWL_CASCADE) != 0 && field->type != PAWL_LINK) {
        return "only a link can cascade";
    }
    if ((flags & PAWL_CASELESS) != 0 && field->type != PAWL_TEXT) {
        return "only text can be caseless";
    }
    if ((flags & (PAWL_INDEXED | PAWL_UNIQUE | PAWL_CASCADE)) != 0 && field->type != PAWL_TEXT &&
        !field_is_scalar(field)) {
        return "an array, a list, a struct or bytes cannot have an index";
    }
    if (storage == PAWL_VERSIONED) {
        return NULL;
    }
    if (field_is_unbounded(field)) {
        return "a list, or text or bytes without a \"size\", needs a component whose mode is "
               "\"versioned\"";
    }
    return (flags & (PAWL_UNIQUE | PAWL_CASCADE | PAWL_CASELESS)) != 0
               ? "a unique index, a cascade or caseless text needs a component whose mode is "
                 "\"versioned\""
               : NULL;
}

static pawl_status read_flags(const SchemaReader *reader, const Node *const *members,
                              uint32_t *flags) {
    uint32_t index = 0;
    bool cascades = false;
    bool is_caseless = false;
    PAWL_TRY(
        schema_read_word(reader, members[INDEX], index_words, PAWL_COUNT(index_words), &index));
    PAWL_TRY(schema_read_switch(reader, members[CASCADE], &cascades));
    PAWL_TRY(schema_read_switch(reader, members[CASELESS], &is_caseless));
    *flags |= index | (cascades ? PAWL_CASCADE : 0) | (is_caseless ? PAWL_CASELESS : 0);
    return PAWL_OK;
}

/* Reads {"LOW":1,"HIGH":5}, or ["LOW","HIGH"], which counts from 0. */
static pawl_status read_enum(const SchemaReader *reader, const Node *node, pawl_type type,
                             pawl_shape *shape) {
    const size_t count = json_object_size(node->value) + json_array_size(node->value);
    if (count == 0 || count > PAWL_MAX_ENUM_VALUES) {
        return REFUSE_AT(
            reader->documents, node->text,
            "\"values\" needs 1 to %d names: in an array, or in an object with their numbers",
            PAWL_MAX_ENUM_VALUES);
    }
    pawl_enum_value *values = layout_allocate(reader->layout, count, sizeof *values);
    if (values == NULL) {
        return OUT_OF_MEMORY();
    }
    shape->values = values;
    const bool is_signed = type <= PAWL_I64;
    const uint64_t most =
        UINT64_MAX >> (64 - 8 * element_size(type) + (is_signed || type == PAWL_U64));
    FOR_EACH_CHILD(element, node) {
        uint64_t number = shape->value_count;
        pawl_enum_value *value = &values[shape->value_count++];
        if (element->key == NULL) {
            PAWL_TRY(schema_read_name(reader, element, false, &value->name));
        } else {
            PAWL_TRY(schema_copy_name(reader, element->key, element->name, false, &value->name));
            PAWL_TRY(documents_integer(reader->documents, element,
                                       is_signed ? -(int64_t)most - 1 : 0, most, &number));
        }
        value->value = (int64_t)number;
    }
    return PAWL_OK;
}

static pawl_status read_shape(const SchemaReader *reader, const Node *const *members,
                              pawl_storage storage, uint32_t depth, pawl_field *field) {
    if (field->type != PAWL_STRUCT && members[VALUES] == NULL) {
        return PAWL_OK;
    }
    pawl_shape *shape = layout_allocate(reader->layout, 1, sizeof *shape);
    if (shape == NULL) {
        return OUT_OF_MEMORY();
    }
    field->shape = shape;
    return field->type == PAWL_STRUCT ? schema_read_struct(reader, members[FIELDS], members[SIZE],
                                                           storage, depth + 1, shape)
                                      : read_enum(reader, members[VALUES], field->type, shape);
}

static pawl_status read_field(const SchemaReader *reader, const Node *object, pawl_storage storage,
                              uint32_t depth, pawl_field *fields, size_t number) {
    const Documents *documents = reader->documents;
    const Node *members[KEYS];
    pawl_field *field = &fields[number];
    uint32_t type = 0;
    bool is_list = false;
    PAWL_TRY(documents_members(documents, object, "a field", keys, KEYS, SIZE, members));
    PAWL_TRY(schema_read_name(reader, members[NAME], true, &field->name));
    PAWL_TRY(schema_read_word(reader, members[TYPE], type_words, PAWL_COUNT(type_words), &type));
    PAWL_TRY(schema_read_switch(reader, members[LIST], &is_list));
    field->type = (pawl_type)type;
    const char *fault = key_fault(field->type, members, is_list);
    if (fault != NULL) {
        return REFUSE_AT(documents, object->text, "field \"%s\": %s", field->name, fault);
    }
    PAWL_TRY(read_shape(reader, members, storage, depth, field));

    const Node *length = members[is_byte_string(field->type) ? SIZE : COUNT];
    uint32_t count = 1;
    PAWL_TRY(schema_read_number(reader, length, 1, &count));
    if (field->type == PAWL_STRUCT &&
        (uint64_t)count * field_stride(field) > PAWL_MAX_COMPONENT_BYTES) {
        return REFUSE_AT(documents, object->text,
                         "field \"%s\" has over %d bytes, which is the limit of a component",
                         field->name, PAWL_MAX_COMPONENT_BYTES);
    }
    field->flags = is_list || (is_byte_string(field->type) && length == NULL) ? PAWL_UNBOUNDED : 0;
    field->size =
        field_is_unbounded(field) ? (uint32_t)sizeof(pawl_list) : count * field_stride(field);
    field->offset = natural_offset(fields, number);
    PAWL_TRY(schema_read_number(reader, members[OFFSET], 0, &field->offset));
    PAWL_TRY(read_flags(reader, members, &field->flags));
    fault = flags_fault(field, storage);
    return fault == NULL
               ? PAWL_OK
               : REFUSE_AT(documents, object->text, "field \"%s\": %s", field->name, fault);
}

pawl_status schema_read_struct(const SchemaReader *reader, const Node *fields, const Node *size,
                               pawl_storage storage, uint32_t depth, pawl_shape *shape) {
    if (fields != NULL && depth > PAWL_MAX_NESTING) {
        return REFUSE_AT(reader->documents, fields->name, "structs nest %d deep at most",
                         PAWL_MAX_NESTING);
    }
    if (fields != NULL) {
        void *elements = NULL;
        PAWL_TRY(schema_begin_list(reader, fields, depth > 0, PAWL_MAX_COMPONENT_FIELDS,
                                   sizeof(pawl_field), &elements));
        shape->fields = elements;
        FOR_EACH_CHILD(field, fields) {
            PAWL_TRY(read_field(reader, field, storage, depth, elements, shape->field_count++));
        }
    }
    shape->size = natural_size(shape->fields, shape->field_count);
    PAWL_TRY(schema_read_number(reader, size, 1, &shape->size));
    const uint32_t end = end_of(shape->fields, shape->field_count);
    return size == NULL || end <= shape->size
               ? PAWL_OK
               : REFUSE_AT(reader->documents, size->text,
                           "\"size\" is too small: the fields take %" PRIu32 " bytes", end);
}
