/* The client's decoder. The input is messages, each after a u16 with its size less the u32. */
#include "fuzz/harness.h"

#include <pawl/net/mirror.h>

#include <stdlib.h>
#include <string.h>

static uint64_t digest_of_entity(const pawl_mirrored *seen) {
    uint64_t digest = seen->entity.id + seen->present + strlen(seen->archetype);
    for (size_t i = 0; i < seen->view->component_count; i++) {
        const pawl_layout *layout = seen->view->components[i];
        const uint8_t *value = pawl_mirrored_component(seen, layout->name, layout->size);
        for (size_t k = 0; value != NULL && k < layout->field_count; k++) {
            const pawl_field *field = layout->fields[k];
            const uint8_t last = value[field->offset + field->size - 1];
            digest = (digest * 31 + value[field->offset]) * 31 + last;
            /* With two components of one name, the value may be the other's. */
            CHECK(i > 0 || field->type != PAWL_TEXT || last == 0);
            CHECK(i > 0 || field->type != PAWL_BOOL || last <= 1);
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
    }
    return count;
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
        static const uint8_t zeroes[PAWL_MAX_REQUEST_BYTES];
        const pawl_outgoing *request = NULL;
        const pawl_status status = pawl_mirror_request(mirror, state->requests[i]->name, zeroes,
                                                       state->requests[i]->size, &request);
        CHECK(status == PAWL_OK || i > 0);
    }
    pawl_mirror_destroy(mirror);
}
