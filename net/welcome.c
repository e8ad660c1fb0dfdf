#include "welcome.h"

#include "failure.h"

#include <stdlib.h>

/* Returns zeroed memory that welcome_release frees, or null. */
static void *allocate(welcome *decoded, size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (memory != NULL && !buffer_add(&decoded->allocations, &memory, sizeof memory)) {
        free(memory);
        return NULL;
    }
    return memory;
}

#define ALLOCATE(decoded, array, count, Element)                \
    Element *array = allocate(decoded, count, sizeof(Element)); \
    PAWL_TRY(array != NULL ? PAWL_OK : NO_MEMORY())

void welcome_release(welcome *decoded) {
    for (size_t i = 0; i < decoded->view_count; i++) {
        rows_release(&decoded->views[i].entities);
    }
    for (size_t at = 0; at < decoded->allocations.end; at += sizeof(void *)) {
        free(*(void **)(decoded->allocations.bytes + at));
    }
    buffer_free(&decoded->allocations);
    *decoded = (welcome){0};
}

static pawl_status read_name(reader *from, welcome *decoded, const char **name) {
    const size_t length = read_number(from, 1);
    const uint8_t *bytes = read_bytes(from, length);
    WELL_FORMED(bytes != NULL && length > 0 && memchr(bytes, 0, length) == NULL,
                "a welcome with a bad name");
    ALLOCATE(decoded, text, length, char);
    *name = memcpy(text, bytes, length);
    return PAWL_OK;
}

/* One struct among those of a layout. */
typedef struct struct_level {
    uint32_t max_bytes;
    uint32_t depth;
    size_t *fields_left; /* of PAWL_MAX_COMPONENT_FIELDS, in the whole layout */
} struct_level;

static pawl_status read_members(reader *from, welcome *decoded, struct_level level,
                                pawl_shape *shape);

static pawl_status read_element(reader *from, welcome *decoded, struct_level level,
                                pawl_field *field) {
    WELL_FORMED(level.depth < PAWL_MAX_NESTING, "a welcome with structs that nest too deep");
    ALLOCATE(decoded, shape, 1, pawl_shape);
    field->shape = shape;
    return read_members(
        from, decoded, (struct_level){PAWL_MAX_COMPONENT_BYTES, level.depth + 1, level.fields_left},
        shape);
}

static pawl_status read_enum(reader *from, welcome *decoded, pawl_field *field) {
    const size_t count = read_number(from, 2);
    if (count == 0) {
        return PAWL_OK;
    }
    WELL_FORMED(count <= PAWL_MAX_ENUM_VALUES && field->type <= PAWL_U64,
                "a welcome with a bad enum");
    ALLOCATE(decoded, shape, 1, pawl_shape);
    ALLOCATE(decoded, values, count, pawl_enum_value);
    *shape = (pawl_shape){.values = values, .value_count = count};
    field->shape = shape;
    for (size_t i = 0; i < count; i++) {
        PAWL_TRY(read_name(from, decoded, &values[i].name));
        values[i].value = (int64_t)read_number(from, 8);
    }
    return PAWL_OK;
}

static pawl_status read_field(reader *from, welcome *decoded, struct_level level,
                              pawl_field *field) {
    PAWL_TRY(read_name(from, decoded, &field->name));
    const uint64_t type = read_number(from, 1);
    field->offset = (uint32_t)read_number(from, 4);
    field->size = (uint32_t)read_number(from, 4);
    field->flags = (uint32_t)read_number(from, 1);
    WELL_FORMED(type == PAWL_STRUCT || type_bytes(type) != 0, "a welcome with a field of no type");
    WELL_FORMED(field->flags == 0 || (field->flags == PAWL_UNBOUNDED && level.depth == 0),
                "a welcome with a bad flag");
    field->type = (pawl_type)type;
    PAWL_TRY(type == PAWL_STRUCT ? read_element(from, decoded, level, field)
                                 : read_enum(from, decoded, field));
    const uint32_t element = element_bytes(field);
    WELL_FORMED(element != 0 &&
                    (is_unbounded(field) ? field->size == sizeof(pawl_list)
                                         : field->size != 0 && field->size % element == 0),
                "a welcome with a field of the wrong size");
    return PAWL_OK;
}

static pawl_status read_members(reader *from, welcome *decoded, struct_level level,
                                pawl_shape *shape) {
    shape->size = (uint32_t)read_number(from, 4);
    shape->field_count = read_number(from, 2);
    WELL_FORMED(shape->size <= level.max_bytes && shape->field_count <= *level.fields_left,
                "a welcome with too large a struct");
    *level.fields_left -= shape->field_count;
    ALLOCATE(decoded, fields, shape->field_count, pawl_field);
    shape->fields = fields;
    for (pawl_field *field = fields; field < fields + shape->field_count; field++) {
        PAWL_TRY(read_field(from, decoded, level, field));
        WELL_FORMED((uint64_t)field->offset + field->size <= shape->size,
                    "a welcome with a field outside its struct");
        for (const pawl_field *other = fields; other < field; other++) {
            WELL_FORMED(other->offset + other->size <= field->offset ||
                            field->offset + field->size <= other->offset,
                        "a welcome with fields that overlap");
        }
    }
    return PAWL_OK;
}

static pawl_status read_layout(reader *from, welcome *decoded, uint32_t max_bytes,
                               pawl_layout *layout) {
    pawl_shape shape = {0};
    size_t fields_left = PAWL_MAX_COMPONENT_FIELDS;
    PAWL_TRY(read_name(from, decoded, &layout->name));
    PAWL_TRY(read_members(from, decoded, (struct_level){max_bytes, 0, &fields_left}, &shape));
    ALLOCATE(decoded, list, shape.field_count, const pawl_field *);
    *layout = (pawl_layout){layout->name, list, shape.field_count, shape.size, 0};
    for (size_t i = 0; i < shape.field_count; i++) {
        list[i] = &shape.fields[i];
    }
    return PAWL_OK;
}

typedef enum layout_kind { OF_COMPONENT, OF_REQUEST, OF_ANSWER } layout_kind;

static pawl_status read_layouts(reader *from, welcome *decoded, size_t count, layout_kind kind,
                                const pawl_layout *const **result) {
    static const uint32_t max_bytes[] = {[OF_COMPONENT] = PAWL_MAX_COMPONENT_BYTES,
                                         [OF_REQUEST] = PAWL_MAX_REQUEST_BYTES,
                                         [OF_ANSWER] = PAWL_MAX_REPLY_BYTES};
    ALLOCATE(decoded, layouts, count, pawl_layout);
    ALLOCATE(decoded, list, count, const pawl_layout *);
    *result = list;
    for (size_t i = 0; i < count; i++) {
        list[i] = &layouts[i];
        PAWL_TRY(read_layout(from, decoded, max_bytes[kind], &layouts[i]));
        layouts[i].contents_bytes = kind == OF_REQUEST ? (uint32_t)read_number(from, 4) : 0;
        WELL_FORMED(layouts[i].contents_bytes <= PAWL_MAX_VALUE_BYTES,
                    "a welcome with too large a request");
    }
    return PAWL_OK;
}

static pawl_status list_unbounded(welcome *decoded, mirrored_view *view) {
    const pawl_view_layout *layout = &view->layout;
    size_t field_count = 0;
    for (size_t i = 0; i < layout->component_count; i++) {
        field_count += layout->components[i]->field_count;
    }
    ALLOCATE(decoded, list, field_count, const pawl_field *);
    view->unbounded = list;
    uint32_t count = 0;
    for (size_t i = 0; i < layout->component_count; i++) {
        for (size_t k = 0; k < layout->components[i]->field_count; k++) {
            if (is_unbounded(layout->components[i]->fields[k])) {
                list[count++] = layout->components[i]->fields[k];
                view->unbounded_parts |= 1U << i;
            }
        }
        view->first_unbounded[i + 1] = count;
    }
    view->entities.unbounded_count = count;
    return PAWL_OK;
}

static pawl_status read_view(reader *from, welcome *decoded, mirrored_view *view) {
    pawl_view_layout *layout = &view->layout;
    PAWL_TRY(read_name(from, decoded, &layout->name));
    layout->public_count = read_number(from, 1);
    const size_t count = layout->component_count = read_number(from, 1);
    WELL_FORMED(layout->public_count <= count && count <= PAWL_MAX_VIEW_COMPONENTS,
                "a welcome with too many components in a view");
    PAWL_TRY(read_layouts(from, decoded, count, OF_COMPONENT, &layout->components));
    PAWL_TRY(list_unbounded(decoded, view));
    size_t end = aligned_size(sizeof(row));
    for (size_t i = 0; i < count; i++) {
        view->offsets[i] = (uint32_t)end;
        end += aligned_size(layout->components[i]->size);
    }
    view->entities.row_bytes = end + view->entities.unbounded_count * sizeof(held_contents);
    return PAWL_OK;
}

static pawl_status read_views(reader *from, welcome *decoded, pawl_mirror_state *state) {
    const size_t count = read_number(from, 2);
    WELL_FORMED(count <= PAWL_MAX_VIEWS, "a welcome with too many views");
    ALLOCATE(decoded, views, count, mirrored_view);
    ALLOCATE(decoded, list, count, const pawl_view_layout *);
    decoded->views = views;
    state->views = list;
    state->view_count = decoded->view_count = count;
    for (size_t i = 0; i < count; i++) {
        list[i] = &views[i].layout;
        PAWL_TRY(read_view(from, decoded, &views[i]));
        for (size_t other = 0; other < i; other++) {
            WELL_FORMED(strcmp(list[other]->name, list[i]->name) != 0, "two views of one name");
        }
    }
    return PAWL_OK;
}

static pawl_status read_archetypes(reader *from, welcome *decoded) {
    const size_t count = read_number(from, 2);
    reader ahead = *from;
    for (size_t i = 0; i < count && !ahead.ran_out; i++) {
        const size_t bound = read_number(&ahead, 2) + 1;
        decoded->archetype_bound =
            bound > decoded->archetype_bound ? bound : decoded->archetype_bound;
        read_bytes(&ahead, read_number(&ahead, 1));
    }
    ALLOCATE(decoded, names, decoded->archetype_bound, const char *);
    decoded->archetypes = names;
    for (size_t i = 0; i < count; i++) {
        const size_t number = read_number(from, 2);
        WELL_FORMED(names[number] == NULL, "two archetypes of one number");
        PAWL_TRY(read_name(from, decoded, &names[number]));
    }
    return PAWL_OK;
}

pawl_status welcome_decode(reader *from, welcome *decoded, pawl_mirror_state *state) {
    const uint32_t version = (uint32_t)read_number(from, 4);
    if (version != PAWL_WIRE_VERSION && !from->ran_out) {
        return FAIL(PAWL_FOREIGN,
                    "the server speaks version %u of the protocol, and this client %d", version,
                    PAWL_WIRE_VERSION);
    }
    state->client = read_number(from, 8);
    const uint64_t role = read_number(from, 1);
    state->request_count = read_number(from, 2);
    WELL_FORMED(state->client != 0 && (role == PAWL_PLAYER || role == PAWL_SPECTATOR),
                "a welcome for nobody");
    WELL_FORMED(state->request_count <= PAWL_MAX_REQUEST_TYPES, "too many types of request");
    state->role = (pawl_role)role;
    PAWL_TRY(read_layouts(from, decoded, state->request_count, OF_REQUEST, &state->requests));
    state->answer_count = read_number(from, 2);
    WELL_FORMED(state->answer_count <= PAWL_MAX_REQUEST_TYPES, "too many types of answer");
    PAWL_TRY(read_layouts(from, decoded, state->answer_count, OF_ANSWER, &state->answers));
    PAWL_TRY(read_views(from, decoded, state));
    PAWL_TRY(read_archetypes(from, decoded));
    WELL_FORMED(!from->ran_out && from->left == 0, "a welcome of the wrong size");
    return PAWL_OK;
}
