/* A mirror's messages in both directions, and reading it by name. */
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

/* ---- To the server ---- */

/* Returns the zeroed body, or null. */
static uint8_t *begin_outgoing(pawl_mirror *mirror, pawl_message_kind kind, size_t size) {
    uint8_t *bytes = buffer_room(&mirror->outgoing_bytes, size);
    mirror->outgoing = (pawl_outgoing){bytes, size, 0};
    return bytes != NULL ? put_header(memset(bytes, 0, size), size, kind) : NULL;
}

pawl_status pawl_mirror_hello(pawl_mirror *mirror, const void *credentials, size_t size,
                              const pawl_outgoing **hello) {
    MUST_HAVE(mirror != NULL && hello != NULL && (credentials != NULL || size == 0),
              "`mirror`, `credentials` and `hello`");
    if (size > PAWL_MAX_CREDENTIAL_BYTES) {
        return FAIL(PAWL_INVALID, "credentials of %zu bytes are over the limit of %d", size,
                    PAWL_MAX_CREDENTIAL_BYTES);
    }
    uint8_t *at = begin_outgoing(mirror, PAWL_MESSAGE_HELLO, HELLO_HEAD_BYTES + size);
    if (at == NULL) {
        return NO_MEMORY();
    }
    at = put_number(put_number(at, PAWL_WIRE_MAGIC, 4), PAWL_WIRE_VERSION, 4);
    if (size > 0) {
        memcpy(at, credentials, size);
    }
    *hello = &mirror->outgoing;
    return PAWL_OK;
}

pawl_status pawl_mirror_heartbeat(pawl_mirror *mirror, const pawl_outgoing **heartbeat) {
    MUST_HAVE(mirror != NULL && heartbeat != NULL, "`mirror` and `heartbeat`");
    if (begin_outgoing(mirror, PAWL_MESSAGE_HEARTBEAT, PAWL_MESSAGE_HEADER_BYTES) == NULL) {
        return NO_MEMORY();
    }
    *heartbeat = &mirror->outgoing;
    return PAWL_OK;
}

/* The index of the layout whose name is the first `length` bytes of `name`. */
static pawl_status find_layout(const pawl_layout *const *layouts, size_t count, const char *name,
                               size_t length, size_t *index) {
    for (*index = 0; *index < count; ++*index) {
        const char *candidate = layouts[*index]->name;
        if (strncmp(candidate, name, length) == 0 && candidate[length] == '\0') {
            return PAWL_OK;
        }
    }
    return FAIL(PAWL_INVALID, "the server describes no \"%s\" here", name);
}

static pawl_status find_struct(const pawl_layout *const *layouts, size_t count, const char *name,
                               size_t size, size_t *index) {
    MUST_HAVE(name != NULL, "a struct's name");
    PAWL_TRY(find_layout(layouts, count, name, strlen(name), index));
    return layouts[*index]->size == size
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "\"%s\" has %u bytes on the server, and %zu here", name,
                      layouts[*index]->size, size);
}

pawl_status pawl_mirror_request(pawl_mirror *mirror, const char *type, const void *value,
                                size_t size, const pawl_outgoing **request) {
    MUST_HAVE(mirror != NULL && value != NULL && request != NULL,
              "`mirror`, `value` and `request`");
    if (mirror->state.client == 0) {
        return FAIL(PAWL_MISUSE, "a request must wait for the server's welcome");
    }
    size_t number = 0;
    PAWL_TRY(find_struct(mirror->state.requests, mirror->state.request_count, type, size, &number));
    uint8_t *at = begin_outgoing(mirror, PAWL_MESSAGE_REQUEST, REQUEST_HEAD_BYTES + size);
    if (at == NULL) {
        return NO_MEMORY();
    }
    mirror->outgoing.sequence = ++mirror->sequence;
    at = put_number(put_number(at, number, 2), mirror->sequence, 8);
    const pawl_layout *layout = mirror->state.requests[number];
    for (size_t i = 0; i < layout->field_count; i++) {
        const pawl_field *field = layout->fields[i];
        const char *bytes = (const char *)value + field->offset;
        memcpy(at + field->offset, bytes,
               field->type == PAWL_TEXT ? strnlen(bytes, field->size) : field->size);
    }
    *request = &mirror->outgoing;
    return PAWL_OK;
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

const void *pawl_mirrored_field(const pawl_mirrored *entity, const char *name,
                                const pawl_field **field) {
    if (entity == NULL || name == NULL) {
        return NULL;
    }
    const size_t length = strcspn(name, ".");
    size_t number = 0;
    if (find_layout(entity->view->components, entity->view->component_count, name, length,
                    &number) != PAWL_OK) {
        return NULL;
    }
    const pawl_layout *layout = entity->view->components[number];
    for (size_t i = 0; name[length] == '.' && i < layout->field_count; i++) {
        if (strcmp(layout->fields[i]->name, name + length + 1) == 0) {
            if (field != NULL) {
                *field = layout->fields[i];
            }
            return value_of(entity, number, layout->fields[i]->offset);
        }
    }
    set_failure("the server describes no field \"%s\"", name);
    return NULL;
}
