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

/* The size of one element, or 0 if `type` is not a valid type. */
static uint32_t element_bytes(uint64_t type) {
    static const uint8_t sizes[] = {
        [PAWL_I8] = 1,   [PAWL_I16] = 2,  [PAWL_I32] = 4,  [PAWL_I64] = 8,  [PAWL_U8] = 1,
        [PAWL_U16] = 2,  [PAWL_U32] = 4,  [PAWL_U64] = 8,  [PAWL_F32] = 4,  [PAWL_F64] = 8,
        [PAWL_BOOL] = 1, [PAWL_LINK] = 8, [PAWL_TEXT] = 1, [PAWL_BYTES] = 1};
    return type < sizeof sizes ? sizes[type] : 0;
}

/* `covered` has a bit for each byte of the struct that an earlier field took. */
static pawl_status read_field(reader *from, welcome *decoded, uint32_t struct_bytes,
                              uint8_t *covered, pawl_field *field) {
    PAWL_TRY(read_name(from, decoded, &field->name));
    const uint64_t type = read_number(from, 1);
    field->offset = (uint32_t)read_number(from, 4);
    field->size = (uint32_t)read_number(from, 4);
    const uint32_t element = element_bytes(type);
    WELL_FORMED(element != 0 && field->size != 0 && field->size % element == 0 &&
                    (uint64_t)field->offset + field->size <= struct_bytes,
                "a welcome with a field of no type, or outside its struct");
    field->type = (pawl_type)type;
    for (uint32_t at = field->offset; at < field->offset + field->size; at++) {
        WELL_FORMED((covered[at / 8] >> (at % 8) & 1) == 0, "a welcome with fields that overlap");
        covered[at / 8] |= (uint8_t)(1U << (at % 8));
    }
    return PAWL_OK;
}

static pawl_status read_layout(reader *from, welcome *decoded, uint32_t max_bytes,
                               pawl_layout *layout) {
    PAWL_TRY(read_name(from, decoded, &layout->name));
    layout->size = (uint32_t)read_number(from, 4);
    layout->field_count = read_number(from, 2);
    WELL_FORMED(layout->size <= max_bytes && layout->field_count <= PAWL_MAX_COMPONENT_FIELDS,
                "a welcome with too large a struct");
    ALLOCATE(decoded, fields, layout->field_count, pawl_field);
    ALLOCATE(decoded, list, layout->field_count, const pawl_field *);
    layout->fields = list;
    uint8_t covered[PAWL_MAX_COMPONENT_BYTES / 8] = {0};
    for (size_t i = 0; i < layout->field_count; i++) {
        list[i] = &fields[i];
        PAWL_TRY(read_field(from, decoded, layout->size, covered, &fields[i]));
    }
    return PAWL_OK;
}

static pawl_status read_layouts(reader *from, welcome *decoded, size_t count, uint32_t max_bytes,
                                const pawl_layout *const **result) {
    ALLOCATE(decoded, layouts, count, pawl_layout);
    ALLOCATE(decoded, list, count, const pawl_layout *);
    *result = list;
    for (size_t i = 0; i < count; i++) {
        list[i] = &layouts[i];
        PAWL_TRY(read_layout(from, decoded, max_bytes, &layouts[i]));
    }
    return PAWL_OK;
}

static pawl_status read_view(reader *from, welcome *decoded, mirrored_view *view) {
    pawl_view_layout *layout = &view->layout;
    PAWL_TRY(read_name(from, decoded, &layout->name));
    layout->public_count = read_number(from, 1);
    const size_t count = layout->component_count = read_number(from, 1);
    WELL_FORMED(layout->public_count <= count && count <= PAWL_MAX_VIEW_COMPONENTS,
                "a welcome with too many components in a view");
    PAWL_TRY(read_layouts(from, decoded, count, PAWL_MAX_COMPONENT_BYTES, &layout->components));
    size_t end = aligned_size(sizeof(row));
    for (size_t i = 0; i < count; i++) {
        view->offsets[i] = (uint32_t)end;
        end += aligned_size(layout->components[i]->size);
    }
    view->entities.row_bytes = end;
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
    PAWL_TRY(read_layouts(from, decoded, state->request_count, PAWL_MAX_REQUEST_BYTES,
                          &state->requests));
    PAWL_TRY(read_views(from, decoded, state));
    PAWL_TRY(read_archetypes(from, decoded));
    WELL_FORMED(!from->ran_out && from->left == 0, "a welcome of the wrong size");
    return PAWL_OK;
}

void sanitize_value(const pawl_layout *layout, uint8_t *value) {
    for (size_t i = 0; i < layout->field_count; i++) {
        const pawl_field *field = layout->fields[i];
        uint8_t *bytes = value + field->offset;
        if (field->type == PAWL_TEXT) {
            const size_t length = strnlen((const char *)bytes, field->size - 1);
            memset(bytes + length, 0, field->size - length);
        }
        for (size_t at = 0; field->type == PAWL_BOOL && at < field->size; at++) {
            bytes[at] = bytes[at] != 0;
        }
    }
}
