/* The client's decoder. The input is messages, each after a u16 with its size less the u32. */
#include "fuzz/harness.h"

#include <pawl/net/mirror.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PATH_BYTES = 2 * 256 };

static size_t element_size_of(const pawl_field *field) {
    static const uint8_t sizes[] = {0, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 1, 8, 1, 1};
    return field->type == PAWL_STRUCT ? field->shape->size : sizes[field->type];
}

/* Checks the first and the last of some elements, and returns their digest. */
static uint64_t digest_of_elements(const pawl_field *field, const uint8_t *elements, size_t size) {
    if (size == 0) {
        return 0;
    }
    uint64_t digest = elements[0] * 31U + elements[size - 1];
    CHECK(field->type != PAWL_BOOL || (elements[0] <= 1 && elements[size - 1] <= 1));
    CHECK(field->type != PAWL_TEXT || field->flags != 0 || elements[size - 1] == 0);
    for (size_t i = 0; field->type == PAWL_STRUCT && i < field->shape->field_count; i++) {
        const pawl_field *member = &field->shape->fields[i];
        digest = digest * 31 + digest_of_elements(member, elements + member->offset, member->size);
        digest = digest * 31 +
                 digest_of_elements(member, elements + size - field->shape->size + member->offset,
                                    member->size);
    }
    return digest;
}

/* Checks a value of an entity or, if that is null, of a reply. */
static uint64_t digest_of_value(const pawl_layout *layout, const uint8_t *value,
                                const pawl_mirrored *seen, const pawl_reply *reply) {
    uint64_t digest = 0;
    for (size_t i = 0; i < layout->field_count; i++) {
        const pawl_field *field = layout->fields[i];
        if (field->flags != PAWL_UNBOUNDED) {
            digest = digest * 31 + digest_of_elements(field, value + field->offset, field->size);
            continue;
        }
        pawl_list member;
        memcpy(&member, value + field->offset, sizeof member);
        CHECK(member.place_ == 0 && member.owner_ == 0);
        char name[PATH_BYTES];
        snprintf(name, sizeof name, "%s.%s", layout->name, field->name);
        const size_t size = element_size_of(field);
        size_t count = 0;
        const uint8_t *contents = seen != NULL ? pawl_mirrored_contents(seen, name, size, &count)
                                               : pawl_reply_contents(reply, name, size, &count);
        CHECK(contents == NULL || (contents[count * size] == 0 && (uintptr_t)contents % 8 == 0));
        /* A name may be given twice, or have a dot in the wrong place. Then it finds another field.
         */
        const pawl_field *named = NULL;
        if (seen != NULL && pawl_mirrored_field(seen, name, &named) != NULL && named == field) {
            CHECK(contents != NULL && count == member.count);
            digest = digest * 31 + count + digest_of_elements(field, contents, count * size);
        }
    }
    return digest;
}

/* Of two components with one name, only the first can be reached. */
static bool is_first_of_its_name(const pawl_view_layout *view, size_t number) {
    size_t first = 0;
    while (strcmp(view->components[first]->name, view->components[number]->name) != 0) {
        first++;
    }
    return first == number;
}

static uint64_t digest_of_entity(const pawl_mirrored *seen) {
    uint64_t digest = seen->entity.id + seen->present + strlen(seen->archetype);
    for (size_t i = 0; i < seen->view->component_count; i++) {
        const pawl_layout *layout = seen->view->components[i];
        const uint8_t *value = pawl_mirrored_component(seen, layout->name, layout->size);
        if (value != NULL && is_first_of_its_name(seen->view, i)) {
            digest = digest * 31 + digest_of_value(layout, value, seen, NULL);
        }
    }
    return digest;
}

static uint64_t digest_of(const pawl_mirror *mirror, size_t *count) {
    const pawl_mirror_state *state = pawl_mirror_get_state(mirror);
    uint64_t digest = state->client + state->frames + state->tick + state->settled;
    *count = 0;
    for (size_t view = 0; view < state->view_count; view++) {
        const char *name = state->views[view]->name;
        const pawl_mirrored *seen = NULL;
        for (size_t i = 0; (seen = pawl_mirror_at(mirror, name, i)) != NULL; i++, ++*count) {
            CHECK(pawl_mirror_find(mirror, name, seen->entity) == seen);
            digest = digest * 33 + digest_of_entity(seen);
        }
    }
    return digest;
}

/* Returns what `count` becomes by the updates. */
static size_t check_lists(const pawl_mirror *mirror, size_t count) {
    const pawl_update *update = NULL;
    for (size_t i = 0; (update = pawl_mirror_update(mirror, i)) != NULL; i++) {
        const bool is_gone = pawl_mirror_find(mirror, update->view->name, update->entity) == NULL;
        CHECK(is_gone == (update->kind == PAWL_LEFT));
        count = count + (update->kind == PAWL_ENTERED) - is_gone;
    }
    const pawl_reply *reply = NULL;
    for (size_t i = 0; (reply = pawl_mirror_reply(mirror, i)) != NULL; i++) {
        CHECK(((const char *)reply->bytes)[reply->size] == '\0');
        if (reply->type != NULL) {
            CHECK(reply->size == reply->type->size);
            (void)digest_of_value(reply->type, reply->bytes, NULL, reply);
        }
    }
    return count;
}

/* Encodes a request without contents, and then one with an element for each unbounded field in
 * turn. */
static void send_request(pawl_mirror *mirror, const pawl_layout *layout, bool is_first) {
    static const uint8_t zeroes[PAWL_MAX_COMPONENT_BYTES];
    const pawl_outgoing *request = NULL;
    CHECK(pawl_mirror_request(mirror, layout->name, zeroes, layout->size, &request) == PAWL_OK ||
          !is_first);
    const size_t bare_size = is_first ? request->size : 0;
    for (size_t i = 0; is_first && i < layout->field_count; i++) {
        char name[PATH_BYTES];
        snprintf(name, sizeof name, "%s.%s", layout->name, layout->fields[i]->name);
        const pawl_contents given = {name, zeroes, element_size_of(layout->fields[i])};
        if (pawl_mirror_request_with(mirror, layout->name, zeroes, layout->size, &given, 1,
                                     &request) == PAWL_OK) {
            CHECK(given.size <= layout->contents_bytes && request->size == bare_size + given.size);
        }
    }
}

void fuzz_one(input *from) {
    pawl_mirror *mirror = NULL;
    CHECK_OK(pawl_mirror_create(&(pawl_mirror_options){1 << 20}, &mirror));
    size_t count = 0;
    for (uint64_t digest = digest_of(mirror, &count); from->left > 0;) {
        uint16_t length = 0;
        take_bytes(from, &length, sizeof length);
        const uint32_t size = 4 + (uint32_t)(length < from->left ? length : from->left);
        uint8_t *message = malloc(size);
        CHECK(message != NULL);
        memcpy(message, &size, 4);
        take_bytes(from, message + 4, size - 4);
        const pawl_status status = pawl_mirror_apply(mirror, message, size);
        free(message);

        const size_t expected = check_lists(mirror, count);
        const uint64_t before = digest;
        digest = digest_of(mirror, &count);
        CHECK(count == expected && (status == PAWL_OK || digest == before));
    }
    const pawl_mirror_state *state = pawl_mirror_get_state(mirror);
    for (size_t i = 0; i < state->request_count; i++) {
        send_request(mirror, state->requests[i], i == 0);
    }
    pawl_mirror_destroy(mirror);
}
