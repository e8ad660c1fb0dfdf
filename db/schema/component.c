/* Checks the declaration of one component: its fields' types, flags and layout. */
#include "db/schema/schema.h"

#include "os/base/error.h"

#include <stdlib.h>

static const struct {
    const char *name;
    uint32_t size;
} types[] = {
    [PAWL_I8] = {"i8", 1},     [PAWL_I16] = {"i16", 2},     [PAWL_I32] = {"i32", 4},
    [PAWL_I64] = {"i64", 8},   [PAWL_U8] = {"u8", 1},       [PAWL_U16] = {"u16", 2},
    [PAWL_U32] = {"u32", 4},   [PAWL_U64] = {"u64", 8},     [PAWL_F32] = {"f32", 4},
    [PAWL_F64] = {"f64", 8},   [PAWL_BOOL] = {"bool", 1},   [PAWL_LINK] = {"link", 8},
    [PAWL_TEXT] = {"text", 1}, [PAWL_BYTES] = {"bytes", 1},
};

uint32_t type_size(pawl_type type) {
    return types[type].size;
}

const char *type_name(pawl_type type) {
    return types[type].name;
}

static const char *field_fault(const schema_component *component, const schema_field *field) {
    const uint32_t flags = field->flags;
    if (field->type < PAWL_I8 || field->type > PAWL_BYTES) {
        return "has no valid type";
    }
    if (field->size == 0 || field->size % type_size(field->type) != 0) {
        return "has a size that is no multiple of its type's";
    }
    if ((uint64_t)field->offset + field->size > component->size) {
        return "reaches past the end of the struct";
    }
    if ((flags & ~(uint32_t)(PAWL_INDEXED | PAWL_UNIQUE | PAWL_CASCADE)) != 0) {
        return "has an unknown flag";
    }
    if (flags != 0 && !field_is_comparable(field)) {
        return "is an array or bytes, which cannot be indexed";
    }
    if ((flags & PAWL_CASCADE) != 0 && field->type != PAWL_LINK) {
        return "cascades, which only a link can";
    }
    if ((flags & (PAWL_UNIQUE | PAWL_CASCADE)) != 0 && is_single(component)) {
        return "is unique or cascades, which needs PAWL_VERSIONED storage";
    }
    return NULL;
}

static pawl_status build_field(const schema_component *component, const pawl_field *declared,
                               schema_field *field) {
    const pawl_status named = name_adopt(field->name, declared->name, "field");
    if (named != PAWL_OK) {
        return FAIL(named, "component \"%s\": %s", component->name, pawl_last_error());
    }
    field->type = declared->type;
    field->offset = declared->offset;
    field->size = declared->size;
    field->flags = declared->flags != 0 ? declared->flags | PAWL_INDEXED : 0;
    const char *fault = field_fault(component, field);
    if (fault != NULL) {
        return FAIL(PAWL_INVALID, "component \"%s\": field \"%s\" %s", component->name, field->name,
                    fault);
    }
    if (field->flags != 0 && field->size > PAWL_MAX_KEY_BYTES) {
        return FAIL(PAWL_LIMIT, "component \"%s\": indexed field \"%s\" has over %d bytes",
                    component->name, field->name, PAWL_MAX_KEY_BYTES);
    }
    return PAWL_OK;
}

static int compare_offsets(const void *a, const void *b) {
    const uint32_t left = ((const schema_field *)a)->offset;
    const uint32_t right = ((const schema_field *)b)->offset;
    return (left > right) - (left < right);
}

static pawl_status forgotten(const schema_component *component, uint32_t from, uint32_t to) {
    return FAIL(PAWL_INVALID,
                "component \"%s\": no field describes bytes %u to %u; add the forgotten field, or "
                "describe them with PAWL_BYTES_FIELD",
                component->name, from, to - 1);
}

/* A bytes field may hide a member of any alignment, so this assumes the widest alignment that
 * its offset and size allow. */
static uint32_t field_alignment(const schema_field *field) {
    const uint32_t both = field->offset | field->size | 16;
    return field->type == PAWL_BYTES ? both & (~both + 1) : type_size(field->type);
}

/* `known` is what the compiler has said, or 0. */
static uint32_t narrower(uint32_t alignment, uint32_t known) {
    return known != 0 && known < alignment ? known : alignment;
}

/* The most alignment that a field can need, for the declaration that has its offset. */
static uint32_t alignment_of(const schema_field *field, const pawl_component *declared) {
    const pawl_field *described = declared->fields;
    while (described->offset != field->offset) {
        described++;
    }
    return narrower(narrower(field_alignment(field), described->alignment), declared->alignment);
}

static pawl_status check_layout(const pawl_component *declared, schema_component *component) {
    qsort(component->fields, component->field_count, sizeof(schema_field), compare_offsets);
    uint32_t end = 0;
    uint32_t widest = 1;
    for (uint32_t i = 0; i < component->field_count; i++) {
        const schema_field *field = &component->fields[i];
        if (field->offset < end) {
            return FAIL(PAWL_INVALID, "component \"%s\": fields \"%s\" and \"%s\" overlap",
                        component->name, field[-1].name, field->name);
        }
        const uint32_t alignment = alignment_of(field, declared);
        if (field->offset > round_up(end, alignment)) {
            return forgotten(component, end, field->offset);
        }
        widest = (uint32_t)max_u64(widest, field_alignment(field));
        end = field->offset + field->size;
    }
    return component->size > round_up(end, narrower(widest, declared->alignment))
               ? forgotten(component, end, component->size)
               : PAWL_OK;
}

pawl_status schema_build_component(const os_table *os, const pawl_component *declared,
                                   schema_component *component) {
    PAWL_TRY(name_adopt(component->name, declared->name, "component"));
    if (declared->size > PAWL_MAX_COMPONENT_BYTES ||
        declared->field_count > PAWL_MAX_COMPONENT_FIELDS) {
        return FAIL(PAWL_LIMIT, "component \"%s\": the limits are %d bytes and %d fields",
                    component->name, PAWL_MAX_COMPONENT_BYTES, PAWL_MAX_COMPONENT_FIELDS);
    }
    if (declared->size == 0 || declared->field_count == 0 || declared->fields == NULL) {
        return FAIL(PAWL_INVALID, "component \"%s\" needs a size and a field", component->name);
    }
    if ((uint32_t)declared->storage > PAWL_COMMIT_ONLY) {
        return FAIL(PAWL_INVALID, "component \"%s\" has no valid storage mode", component->name);
    }
    component->size = declared->size;
    component->storage = declared->storage;
    component->field_count = (uint32_t)declared->field_count;
    component->fields = memory_zeroed(os, declared->field_count * sizeof(schema_field));
    if (component->fields == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < component->field_count; i++) {
        const pawl_field *field = &declared->fields[i];
        PAWL_TRY(build_field(component, field, &component->fields[i]));
        component->has_text |= field->type == PAWL_TEXT;
        component->has_bool |= field->type == PAWL_BOOL;
    }
    PAWL_TRY(check_layout(declared, component));
    const char *twice = name_sort(component->fields, component->field_count, sizeof(schema_field));
    return twice == NULL ? PAWL_OK
                         : FAIL(PAWL_INVALID, "component \"%s\": field \"%s\" is declared twice",
                                component->name, twice);
}
