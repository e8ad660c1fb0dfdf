/* The messages that a mirror encodes for the server. */
#include "failure.h"
#include "frame.h"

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

/* A request, as the client gives it. */
typedef struct given_request {
    const pawl_layout *layout;
    const uint8_t *value;
    const pawl_contents *contents;
    size_t contents_count;
} given_request;

/* Returns the first contents that are given for a field, or null. They have all been checked to
 * name a field. */
static const pawl_contents *find_given(const given_request *request, const pawl_field *field) {
    for (size_t i = 0; i < request->contents_count; i++) {
        if (strcmp(request->contents[i].field + strlen(request->layout->name) + 1, field->name) ==
            0) {
            return &request->contents[i];
        }
    }
    return NULL;
}

static size_t size_of_given(const pawl_contents *given) {
    return given->size == PAWL_TERMINATED ? strlen(given->data) : given->size;
}

static pawl_status check_given(const given_request *request, const pawl_contents *given) {
    size_t number = 0;
    PAWL_TRY(find_field(request->layout, given->field, &number));
    const pawl_field *field = request->layout->fields[number];
    MUST_HAVE(given->data != NULL || given->size == 0, "the `data` of contents");
    if (!is_unbounded(field) || find_given(request, field) != given) {
        return FAIL(PAWL_INVALID, "field \"%s\" is not unbounded, or is given twice", given->field);
    }
    const bool suits =
        given->size == PAWL_TERMINATED
            ? field->type == PAWL_TEXT
            : given->size % element_bytes(field) == 0 &&
                  (given->element_size == 0 || given->element_size == element_bytes(field));
    return suits
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "field \"%s\" takes whole elements of %u bytes%s", given->field,
                      element_bytes(field), field->type == PAWL_TEXT ? "" : ", and no text");
}

/* Checks the contents, and gives their size in all. */
static pawl_status check_contents(const given_request *request, size_t *size) {
    const pawl_layout *layout = request->layout;
    *size = 0;
    for (size_t i = 0; i < request->contents_count; i++) {
        PAWL_TRY(check_given(request, &request->contents[i]));
        if (size_of_given(&request->contents[i]) > layout->contents_bytes - *size) {
            return FAIL(PAWL_LIMIT,
                        "the server takes at most %u bytes in the unbounded fields of \"%s\"",
                        layout->contents_bytes, layout->name);
        }
        *size += size_of_given(&request->contents[i]);
    }
    for (size_t i = 0; i < layout->field_count; i++) {
        const pawl_field *field = layout->fields[i];
        if (is_unbounded(field) && contents_bytes(field, request->value) > 0 &&
            find_given(request, field) == NULL) {
            return FAIL(PAWL_INVALID,
                        "the member \"%s.%s\" cannot be sent; give its contents with "
                        "PAWL_SEND_WITH, or leave it as zeroes",
                        layout->name, field->name);
        }
    }
    return PAWL_OK;
}

/* Writes a packed struct over zeroes. Of two fields with one name, which no hub describes, the
 * first gets the contents. */
static void pack(const given_request *request, uint8_t *packed) {
    const pawl_layout *layout = request->layout;
    uint8_t *to = packed + layout->size;
    for (size_t i = 0, number = 0; i < layout->field_count; i++) {
        const pawl_field *field = layout->fields[i];
        const pawl_contents *given = is_unbounded(field) ? find_given(request, field) : NULL;
        if (!is_unbounded(field)) {
            copy_elements(field, request->value + field->offset, field->size,
                          packed + field->offset);
        } else if (given != NULL && given->size > 0 &&
                   find_field(layout, given->field, &number) == PAWL_OK && number == i) {
            const size_t size = size_of_given(given);
            const pawl_list member = {.count = (uint32_t)(size / element_bytes(field))};
            memcpy(packed + field->offset, &member, sizeof member);
            copy_elements(field, given->data, size, to);
            to += size;
        }
    }
}

pawl_status pawl_mirror_request_with(pawl_mirror *mirror, const char *type, const void *value,
                                     size_t size, const pawl_contents *contents,
                                     size_t contents_count, const pawl_outgoing **request) {
    MUST_HAVE(mirror != NULL && value != NULL && request != NULL,
              "`mirror`, `value` and `request`");
    MUST_HAVE(contents != NULL || contents_count == 0, "`contents`");
    if (mirror->state.client == 0) {
        return FAIL(PAWL_MISUSE, "a request must wait for the server's welcome");
    }
    size_t number = 0;
    size_t more = 0;
    PAWL_TRY(find_struct(mirror->state.requests, mirror->state.request_count, type, size, &number));
    const given_request given = {mirror->state.requests[number], value, contents, contents_count};
    PAWL_TRY(check_contents(&given, &more));
    uint8_t *at = begin_outgoing(mirror, PAWL_MESSAGE_REQUEST, REQUEST_HEAD_BYTES + size + more);
    if (at == NULL) {
        return NO_MEMORY();
    }
    mirror->outgoing.sequence = ++mirror->sequence;
    pack(&given, put_number(put_number(at, number, 2), mirror->sequence, 8));
    *request = &mirror->outgoing;
    return PAWL_OK;
}

pawl_status pawl_mirror_request(pawl_mirror *mirror, const char *type, const void *value,
                                size_t size, const pawl_outgoing **request) {
    return pawl_mirror_request_with(mirror, type, value, size, NULL, 0, request);
}
