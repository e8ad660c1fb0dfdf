/* A mirror's life, the messages that it gets, and reading it by name. */
#include "failure.h"
#include "frame.h"

#include <stdlib.h>

pawl_status pawl_mirror_create(const pawl_mirror_options *options, pawl_mirror **mirror) {
    MUST_HAVE(mirror != NULL, "`mirror`");
    *mirror = calloc(1, sizeof **mirror);
    if (*mirror == NULL) {
        return NO_MEMORY();
    }
    (*mirror)->limit_bytes = OR_DEFAULT(options != NULL ? options->limit_bytes : 0, 256 << 20);
    return PAWL_OK;
}

void pawl_mirror_destroy(pawl_mirror *mirror) {
    if (mirror != NULL) {
        welcome_release(&mirror->described);
        buffer_free(&mirror->steps);
        buffer_free(&mirror->replies);
        buffer_free(&mirror->reply_bytes);
        buffer_free(&mirror->outgoing_bytes);
        free((char *)mirror->state.goodbye);
        free(mirror);
    }
}

/* ---- From the server ---- */

static pawl_status apply_welcome(pawl_mirror *mirror, reader *from) {
    pawl_mirror_state state = {0};
    const pawl_status status = welcome_decode(from, &mirror->described, &state);
    if (status == PAWL_OK) {
        mirror->state = state;
    } else {
        welcome_release(&mirror->described);
    }
    return status;
}

static pawl_status apply_goodbye(pawl_mirror *mirror, const reader *from) {
    mirror->state.goodbye = strndup((const char *)from->at, from->left);
    return mirror->state.goodbye != NULL
               ? FAIL(PAWL_ABORTED, "the server said goodbye: %s", mirror->state.goodbye)
               : NO_MEMORY();
}

pawl_status pawl_mirror_apply(pawl_mirror *mirror, const void *message, size_t size) {
    MUST_HAVE(mirror != NULL && message != NULL, "`mirror` and `message`");
    frame_clear_lists(mirror);
    reader from = {message, size, false};
    const uint64_t stated_size = read_number(&from, 4);
    const uint64_t kind = read_number(&from, 1);
    WELL_FORMED(!from.ran_out && stated_size == size && size <= PAWL_MAX_MESSAGE_BYTES,
                "a message of the wrong size");
    WELL_FORMED(mirror->state.goodbye == NULL, "a message after its goodbye");
    if (kind == PAWL_MESSAGE_GOODBYE) {
        return apply_goodbye(mirror, &from);
    }
    if (mirror->state.client == 0) {
        WELL_FORMED(kind == PAWL_MESSAGE_WELCOME, "no welcome");
        return apply_welcome(mirror, &from);
    }
    if (kind == PAWL_MESSAGE_HEARTBEAT && from.left == 0) {
        return PAWL_OK;
    }
    WELL_FORMED(kind == PAWL_MESSAGE_FRAME, "another message where a frame belongs");
    return frame_apply(mirror, &from);
}

/* ---- Reading ---- */

const pawl_mirror_state *pawl_mirror_get_state(const pawl_mirror *mirror) {
    static const pawl_mirror_state empty;
    return mirror != NULL ? &mirror->state : &empty;
}

static const rows *rows_of(const pawl_mirror *mirror, const char *view) {
    static const rows none;
    for (size_t i = 0; mirror != NULL && view != NULL && i < mirror->described.view_count; i++) {
        if (strcmp(mirror->described.views[i].layout.name, view) == 0) {
            return &mirror->described.views[i].entities;
        }
    }
    return &none;
}

size_t pawl_mirror_count(const pawl_mirror *mirror, const char *view) {
    return rows_of(mirror, view)->count;
}

const pawl_mirrored *pawl_mirror_at(const pawl_mirror *mirror, const char *view, size_t index) {
    const rows *entities = rows_of(mirror, view);
    return index < entities->count ? &rows_at(entities, index)->shown : NULL;
}

const pawl_mirrored *pawl_mirror_find(const pawl_mirror *mirror, const char *view,
                                      pawl_entity entity) {
    return (const pawl_mirrored *)rows_find(rows_of(mirror, view), entity);
}

static const uint8_t *value_of(const pawl_mirrored *entity, size_t number, size_t offset) {
    const mirrored_view *view = (const mirrored_view *)entity->view;
    const bool is_present = entity->present >> number & 1;
    return is_present ? (const uint8_t *)entity + view->offsets[number] + offset : NULL;
}

const void *pawl_mirrored_component(const pawl_mirrored *entity, const char *component,
                                    size_t size) {
    size_t number = 0;
    if (entity == NULL || find_struct(entity->view->components, entity->view->component_count,
                                      component, size, &number) != PAWL_OK) {
        return NULL;
    }
    return value_of(entity, number, 0);
}

/* Finds the component with which a name such as "Component.field" starts. */
static bool find_component(const pawl_mirrored *entity, const char *name, size_t *number) {
    return entity != NULL && name != NULL &&
           find_layout(entity->view->components, entity->view->component_count, name,
                       strcspn(name, "."), number) == PAWL_OK;
}

const void *pawl_mirrored_field(const pawl_mirrored *entity, const char *name,
                                const pawl_field **field) {
    size_t number = 0;
    size_t index = 0;
    if (!find_component(entity, name, &number) ||
        find_field(entity->view->components[number], name, &index) != PAWL_OK) {
        return NULL;
    }
    const pawl_field *found = entity->view->components[number]->fields[index];
    if (field != NULL) {
        *field = found;
    }
    return value_of(entity, number, found->offset);
}

bool pawl_mirrored_has(const pawl_mirrored *entity, const char *component) {
    size_t number = 0;
    return find_component(entity, component, &number) && strchr(component, '.') == NULL &&
           (entity->present >> number & 1) != 0;
}

static const void *lend(const void *contents, size_t elements, size_t *count) {
    if (count != NULL) {
        *count = elements;
    }
    return contents;
}

const void *pawl_mirrored_contents(const pawl_mirrored *entity, const char *field,
                                   size_t element_size, size_t *count) {
    static const uint64_t nothing;
    size_t number = 0;
    size_t index = 0;
    if (!find_component(entity, field, &number) ||
        find_unbounded(entity->view->components[number], field, element_size, &index) != PAWL_OK ||
        (entity->present >> number & 1) == 0) {
        return lend(NULL, 0, count);
    }
    const mirrored_view *view = (const mirrored_view *)entity->view;
    const held_contents *held =
        &row_contents(&view->entities, (const row *)entity)[view->first_unbounded[number]];
    for (size_t i = 0; i < index; i++) {
        held += is_unbounded(entity->view->components[number]->fields[i]);
    }
    return lend(held->size > 0 ? (const void *)held->bytes : &nothing, held->size / element_size,
                count);
}

const void *pawl_reply_contents(const pawl_reply *reply, const char *field, size_t element_size,
                                size_t *count) {
    size_t index = 0;
    if (reply == NULL || reply->type == NULL) {
        set_failure("the reply is not one of the server's types of answer");
        return lend(NULL, 0, count);
    }
    if (find_unbounded(reply->type, field, element_size, &index) != PAWL_OK) {
        return lend(NULL, 0, count);
    }
    return lend((const uint8_t *)reply->bytes + reply_bytes_before(reply, index),
                contents_bytes(reply->type->fields[index], reply->bytes) / element_size, count);
}
