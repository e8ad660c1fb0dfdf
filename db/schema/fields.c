/* Checks the fields of a struct: their types, flags and layout. The members of a single struct
 * within it become fields of their own, with a dot in their names. */
#include "db/schema/schema.h"
#include "os/base/error.h"

#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *name;
    uint32_t size;
} types[] = {
    [PAWL_I8] = {"i8", 1},     [PAWL_I16] = {"i16", 2},     [PAWL_I32] = {"i32", 4},
    [PAWL_I64] = {"i64", 8},   [PAWL_U8] = {"u8", 1},       [PAWL_U16] = {"u16", 2},
    [PAWL_U32] = {"u32", 4},   [PAWL_U64] = {"u64", 8},     [PAWL_F32] = {"f32", 4},
    [PAWL_F64] = {"f64", 8},   [PAWL_BOOL] = {"bool", 1},   [PAWL_LINK] = {"link", 8},
    [PAWL_TEXT] = {"text", 1}, [PAWL_BYTES] = {"bytes", 1}, [PAWL_STRUCT] = {"struct", 1},
};

uint32_t type_size(pawl_type type) {
    return types[type].size;
}

const char *type_name(pawl_type type) {
    return types[type].name;
}

enum { INDEX_FLAGS = PAWL_INDEXED | PAWL_UNIQUE | PAWL_CASCADE, FOLDING_GROWTH = 3 };

typedef struct field_builder {
    const os_table *os;
    uint32_t fields_left; /* of PAWL_MAX_COMPONENT_FIELDS */
} field_builder;

/* One struct among those of a component. */
typedef struct struct_level {
    const pawl_shape *shape;
    schema_component *into; /* the component, or an element */
    size_t *capacity;       /* of its fields */
    const char *prefix;     /* the name of the field that holds the struct, or null */
    uint32_t offset;        /* in `into` */
    uint32_t depth;
    bool is_in_element;
} struct_level;

static bool is_unbounded(const pawl_field *field) {
    return (field->flags & PAWL_UNBOUNDED) != 0;
}

static bool is_single_struct(const pawl_field *field) {
    return field->type == PAWL_STRUCT && !is_unbounded(field) && field->size == field->shape->size;
}

static uint32_t element_size_of(const pawl_field *field) {
    return field->type == PAWL_STRUCT ? field->shape->size : type_size(field->type);
}

static const char *shape_fault(const pawl_field *field) {
    const pawl_shape *shape = field->shape;
    if (field->type < PAWL_I8 || field->type > PAWL_STRUCT) {
        return "has no valid type";
    }
    if (field->type == PAWL_STRUCT) {
        return shape == NULL || shape->size == 0 || shape->size > PAWL_MAX_COMPONENT_BYTES ||
                       shape->field_count == 0 || shape->fields == NULL
                   ? "is a struct, and needs a shape with fields and a size that a component could "
                     "have"
                   : NULL;
    }
    return shape != NULL &&
                   (field->type > PAWL_U64 || shape->value_count == 0 || shape->values == NULL)
               ? "has a shape, and is neither a struct nor an integer with named values"
               : NULL;
}

static const char *size_fault(const struct_level *level, const pawl_field *field) {
    if (is_unbounded(field) && field->size != sizeof(pawl_string)) {
        return "is unbounded, so its member must be one pawl_string, pawl_bytes or pawl_list";
    }
    if (!is_unbounded(field) && (field->size == 0 || field->size % element_size_of(field) != 0)) {
        return "has a size that is no multiple of its type's";
    }
    return (uint64_t)field->offset + field->size > level->shape->size
               ? "reaches past the end of the struct"
               : NULL;
}

static const char *flag_fault(const struct_level *level, const pawl_field *field) {
    const uint32_t flags = field->flags;
    const bool is_key =
        field->type == PAWL_TEXT ||
        (field->type < PAWL_TEXT && !is_unbounded(field) && field->size == type_size(field->type));
    if ((flags & ~(uint32_t)(INDEX_FLAGS | PAWL_CASELESS | PAWL_UNBOUNDED)) != 0) {
        return "has an unknown flag";
    }
    if (flags != 0 && level->is_in_element) {
        return "lies in an array or a list, and so cannot be indexed, caseless or unbounded";
    }
    if ((flags & INDEX_FLAGS) != 0 && !is_key) {
        return "is an array or bytes, a list or a struct, which cannot be indexed";
    }
    if ((flags & PAWL_CASCADE) != 0 && field->type != PAWL_LINK) {
        return "cascades, which only a link can";
    }
    if ((flags & PAWL_CASELESS) != 0 && field->type != PAWL_TEXT) {
        return "is caseless, which only text can be";
    }
    if ((flags & (PAWL_UNIQUE | PAWL_CASCADE)) != 0 && is_single(level->into)) {
        return "is unique or cascades, which needs PAWL_VERSIONED storage";
    }
    return (flags & (PAWL_CASELESS | PAWL_UNBOUNDED)) != 0 && is_single(level->into)
               ? "is unbounded or caseless, which needs PAWL_VERSIONED storage"
               : NULL;
}

/* Checks a field's name, each of whose dotted parts is a name, and puts the level's prefix before
 * it. */
static pawl_status adopt_path(const struct_level *level, const char *name, char path[NAME_BYTES]) {
    char part[NAME_BYTES + 1];
    for (const char *at = name_of(name).text;; at += strlen(part) + 1) {
        (void)snprintf(part, sizeof part, "%.*s", (int)min_u64(strcspn(at, "."), NAME_BYTES), at);
        PAWL_TRY(name_adopt(path, part, "field"));
        if (at[strlen(part)] == '\0') {
            break;
        }
    }
    memset(path, 0, NAME_BYTES);
    return snprintf(path, NAME_BYTES, "%s%s%s", name_of(level->prefix).text,
                    level->prefix != NULL ? "." : "", name) < NAME_BYTES
               ? PAWL_OK
               : FAIL(PAWL_LIMIT,
                      "field \"%s...\": a name has at most %d bytes, with those of the structs "
                      "round it",
                      path, PAWL_MAX_NAME_BYTES);
}

static pawl_status check_field(const struct_level *level, const pawl_field *field) {
    char path[NAME_BYTES];
    PAWL_TRY(adopt_path(level, field->name, path));
    const char *fault = shape_fault(field);
    fault = fault != NULL ? fault : size_fault(level, field);
    fault = fault != NULL ? fault : flag_fault(level, field);
    if (fault != NULL) {
        return FAIL(PAWL_INVALID, "field \"%s\" %s", path, fault);
    }
    return (field->flags & INDEX_FLAGS) == 0 || field->size <= PAWL_MAX_KEY_BYTES
               ? PAWL_OK
               : FAIL(PAWL_LIMIT, "indexed field \"%s\" has over %d bytes", path,
                      PAWL_MAX_KEY_BYTES);
}

static int compare_offsets(const void *a, const void *b) {
    const uint32_t left = ((const pawl_field *)a)->offset;
    const uint32_t right = ((const pawl_field *)b)->offset;
    return (left > right) - (left < right);
}

static pawl_status forgotten(const struct_level *level, uint32_t from, uint32_t to) {
    return FAIL(PAWL_INVALID,
                "no field describes bytes %u to %u%s%s; add the forgotten field, or describe them "
                "with PAWL_BYTES_FIELD",
                from, to - 1, level->prefix != NULL ? " of " : "", name_of(level->prefix).text);
}

/* Bytes and structs may hide a member of any alignment, so this assumes the widest that their
 * offset and size allow. */
static uint32_t field_alignment(const pawl_field *field) {
    const uint32_t both = field->offset | field->size | CACHE_LINE_BYTES;
    if (is_unbounded(field)) {
        return _Alignof(pawl_string);
    }
    if (field->type == PAWL_BYTES) {
        return (uint32_t)min_u64(both & (~both + 1), 16);
    }
    return field->type == PAWL_STRUCT ? both & (~both + 1) : type_size(field->type);
}

static uint32_t narrower(uint32_t alignment, uint32_t known) {
    return known != 0 && known < alignment ? known : alignment;
}

/* A field that is given with a dot in its name may have the padding of its own struct round it. */
static bool is_member(const pawl_field *field) {
    return strchr(field->name, '.') != NULL;
}

/* `fields` is a copy of the level's. */
static pawl_status check_layout(const struct_level *level, pawl_field *fields) {
    const pawl_shape *shape = level->shape;
    qsort(fields, shape->field_count, sizeof *fields, compare_offsets);
    uint32_t end = 0;
    uint32_t widest = 1;
    for (const pawl_field *field = fields; field < fields + shape->field_count; field++) {
        if (field->offset < end) {
            return FAIL(PAWL_INVALID, "fields \"%s\" and \"%s\" overlap", field[-1].name,
                        field->name);
        }
        const bool is_by_struct = is_member(field) || (field > fields && is_member(field - 1));
        const uint32_t alignment =
            is_by_struct
                ? CACHE_LINE_BYTES
                : narrower(narrower(field_alignment(field), field->alignment), shape->alignment);
        if (field->offset > round_up(end, alignment)) {
            return forgotten(level, end, field->offset);
        }
        widest =
            (uint32_t)max_u64(widest, is_member(field) ? CACHE_LINE_BYTES : field_alignment(field));
        end = field->offset + field->size;
    }
    return shape->size > round_up(end, narrower(widest, shape->alignment))
               ? forgotten(level, end, shape->size)
               : PAWL_OK;
}

static pawl_status check_level(const os_table *os, const struct_level *level) {
    const pawl_shape *shape = level->shape;
    for (size_t i = 0; i < shape->field_count; i++) {
        PAWL_TRY(check_field(level, &shape->fields[i]));
    }
    pawl_field *sorted = memory_allocate(os, shape->field_count * sizeof *sorted);
    if (sorted == NULL) {
        return FAIL_MEMORY();
    }
    memcpy(sorted, shape->fields, shape->field_count * sizeof *sorted);
    const pawl_status status = check_layout(level, sorted);
    memory_release(os, sorted);
    return status;
}

static bool type_holds(pawl_type type, int64_t value) {
    const uint32_t bits = 8 * type_size(type);
    if (type >= PAWL_U8) {
        return value >= 0 && (uint64_t)value <= low_bits(bits);
    }
    return value >> (bits - 1) == 0 || value >> (bits - 1) == -1;
}

static pawl_status build_enum(const os_table *os, const pawl_shape *shape, schema_field *field) {
    if (shape->value_count > PAWL_MAX_ENUM_VALUES) {
        return FAIL(PAWL_LIMIT, "field \"%s\": an enum has at most %d values", field->name,
                    PAWL_MAX_ENUM_VALUES);
    }
    field->values = memory_allocate(os, shape->value_count * sizeof *field->values);
    if (field->values == NULL) {
        return FAIL_MEMORY();
    }
    field->value_count = (uint32_t)shape->value_count;
    for (uint32_t i = 0; i < field->value_count; i++) {
        PAWL_TRY(name_adopt(field->values[i].name, shape->values[i].name, "value of an enum"));
        field->values[i].value = shape->values[i].value;
        if (!type_holds(field->type, field->values[i].value)) {
            return FAIL(PAWL_INVALID, "field \"%s\" is %s, which cannot hold its value \"%s\"",
                        field->name, type_name(field->type), field->values[i].name);
        }
    }
    const char *twice = name_sort(field->values, field->value_count, sizeof *field->values);
    return twice == NULL
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "field \"%s\" has the value \"%s\" twice", field->name, twice);
}

static uint32_t key_words_of(const schema_field *field) {
    if (field->type != PAWL_TEXT) {
        return 1;
    }
    if (field->is_unbounded) {
        return PAWL_MAX_KEY_BYTES / 8;
    }
    return (uint32_t)((field->is_caseless
                           ? min_u64(FOLDING_GROWTH * field->size, PAWL_MAX_KEY_BYTES)
                           : field->size) +
                      7) /
           8;
}

static pawl_status build_struct(field_builder *building, struct_level level);

static pawl_status build_element(field_builder *building, const struct_level *level,
                                 const pawl_shape *shape, schema_field *field) {
    schema_component *element = field->element = memory_zeroed(building->os, sizeof *element);
    if (element == NULL) {
        return FAIL_MEMORY();
    }
    memcpy(element->name, level->into->name, NAME_BYTES);
    element->size = shape->size;
    element->storage = level->into->storage;
    return build_struct(building, (struct_level){.shape = shape,
                                                 .into = element,
                                                 .prefix = field->name,
                                                 .depth = level->depth + 1,
                                                 .is_in_element = true});
}

static pawl_status add_field(field_builder *building, const struct_level *level,
                             const pawl_field *declared) {
    schema_component *into = level->into;
    if (building->fields_left-- == 0) {
        return FAIL(PAWL_LIMIT, "it has over %d fields, with those of its structs",
                    PAWL_MAX_COMPONENT_FIELDS);
    }
    PAWL_TRY(MEMORY_RESERVE(building->os, into->fields, *level->capacity, into->field_count + 1U));
    schema_field *field = &into->fields[into->field_count++];
    *field = (schema_field){.type = declared->type,
                            .offset = level->offset + declared->offset,
                            .size = declared->size,
                            .flags = (declared->flags & INDEX_FLAGS) != 0
                                         ? (declared->flags & INDEX_FLAGS) | PAWL_INDEXED
                                         : 0,
                            .element_size = element_size_of(declared),
                            .is_unbounded = is_unbounded(declared),
                            .is_caseless = (declared->flags & PAWL_CASELESS) != 0};
    field->is_keyed = field->flags != 0;
    field->key_words = key_words_of(field);
    PAWL_TRY(adopt_path(level, declared->name, field->name));
    if (declared->shape != NULL) {
        PAWL_TRY(field->type == PAWL_STRUCT ? build_element(building, level, declared->shape, field)
                                            : build_enum(building->os, declared->shape, field));
    }
    if (!field->is_unbounded) {
        into->has_text |=
            field->type == PAWL_TEXT || (field->element != NULL && field->element->has_text);
        into->has_bool |=
            field->type == PAWL_BOOL || (field->element != NULL && field->element->has_bool);
    }
    return PAWL_OK;
}

static pawl_status add_level(field_builder *building, const struct_level *level) {
    if (level->depth > PAWL_MAX_NESTING || level->shape->field_count > PAWL_MAX_COMPONENT_FIELDS) {
        return FAIL(PAWL_LIMIT, "structs nest %d deep at most, and have %d fields at most",
                    PAWL_MAX_NESTING, PAWL_MAX_COMPONENT_FIELDS);
    }
    PAWL_TRY(check_level(building->os, level));
    for (size_t i = 0; i < level->shape->field_count; i++) {
        const pawl_field *field = &level->shape->fields[i];
        if (!is_single_struct(field)) {
            PAWL_TRY(add_field(building, level, field));
            continue;
        }
        char path[NAME_BYTES];
        PAWL_TRY(adopt_path(level, field->name, path));
        PAWL_TRY(add_level(building, &(struct_level){field->shape, level->into, level->capacity,
                                                     path, level->offset + field->offset,
                                                     level->depth + 1, level->is_in_element}));
    }
    return PAWL_OK;
}

/* Fills a component or an element. A dot sorts first, so "cost.gold" would follow "cost". */
static pawl_status build_struct(field_builder *building, struct_level level) {
    size_t capacity = 0;
    level.capacity = &capacity;
    PAWL_TRY(add_level(building, &level));
    const schema_field *fields = level.into->fields;
    const char *twice = name_sort(level.into->fields, level.into->field_count, sizeof *fields);
    for (uint32_t i = 1; twice == NULL && i < level.into->field_count; i++) {
        twice = name_is_within(fields[i].name, fields[i - 1].name) ? fields[i - 1].name : NULL;
    }
    return twice == NULL ? PAWL_OK : FAIL(PAWL_INVALID, "field \"%s\" is declared twice", twice);
}

pawl_status schema_build_fields(const os_table *os, const pawl_shape *declared,
                                schema_component *component) {
    field_builder building = {os, PAWL_MAX_COMPONENT_FIELDS};
    return build_struct(&building, (struct_level){.shape = declared, .into = component});
}
