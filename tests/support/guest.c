#include "guest.h"

#include <stdlib.h>
#include <string.h>

typedef struct reading {
    const uint8_t *at;
    size_t left;
    bool is_short;
} reading;

static pawl_role admit_as_asked(void *user, const void *credentials, size_t size,
                                uint64_t *account) {
    (void)user;
    const uint8_t role = size == 1 ? *(const uint8_t *)credentials : PAWL_NOBODY;
    *account = 100U + role;
    return (pawl_role)role;
}

pawl_hub *open_hub(fixture *test, pawl_hub_options options) {
    pawl_hub *hub = NULL;
    options.admit = options.admit != NULL ? options.admit : admit_as_asked;
    if (test->runtime == NULL) {
        start_runtime(test, (pawl_runtime_options){0});
    }
    assert_ok(pawl_runtime_open_hub(test->runtime, &options, &hub));
    return hub;
}

pawl_hub_stats hub_stats_of(pawl_hub *hub) {
    pawl_hub_stats stats;
    assert_ok(pawl_hub_get_stats(hub, &stats));
    return stats;
}

pawl_status guest_join(guest *joining, pawl_hub *hub, pawl_role role) {
    memset(joining, 0, sizeof *joining);
    joining->hub = hub;
    return pawl_hub_join(hub, &(uint8_t){(uint8_t)role}, 1, &joining->client);
}

pawl_status guest_leave(guest *leaving) {
    for (uint32_t i = 0; i < GUEST_VIEWS; i++) {
        free(leaving->views[i].known);
        leaving->views[i] = (guest_view){0};
    }
    return pawl_hub_leave(leaving->hub, leaving->client);
}

/* Keeps as many of the bytes as fit. */
static void read_bytes(reading *from, size_t size, void *kept, size_t capacity) {
    memset(kept, 0, capacity);
    from->is_short |= size > from->left;
    if (!from->is_short) {
        memcpy(kept, from->at, size < capacity ? size : capacity);
        from->at += size;
        from->left -= size;
    }
}

static uint64_t read_number(reading *from, size_t size) {
    uint64_t number = 0;
    read_bytes(from, size, &number, sizeof number);
    return number;
}

static void read_name(reading *from, char *name) {
    read_bytes(from, read_number(from, 1), name, PAWL_MAX_NAME_BYTES);
}

static pawl_status read_struct(reading *from, char *name, uint32_t *size) {
    read_name(from, name);
    *size = (uint32_t)read_number(from, 4);
    for (uint64_t fields = read_number(from, 2); fields > 0; fields--) {
        guest_name field = "";
        read_name(from, field);
        const uint64_t type = read_number(from, 1);
        const uint64_t offset = read_number(from, 4);
        EXPECT(field[0] != 0 && type >= PAWL_I8 && type <= PAWL_BYTES);
        EXPECT(offset + read_number(from, 4) <= *size);
        EXPECT(read_number(from, 1) == 0 && read_number(from, 2) == 0);
    }
    return PAWL_OK;
}

static pawl_status read_view_layout(reading *from, guest_view *view) {
    read_name(from, view->name);
    view->public_count = (uint32_t)read_number(from, 1);
    view->part_count = (uint32_t)read_number(from, 1);
    EXPECT(view->public_count <= view->part_count && view->part_count <= GUEST_PARTS);
    for (uint32_t i = 0; i < view->part_count; i++) {
        PAWL_TRY(read_struct(from, view->parts[i], &view->sizes[i]));
    }
    return PAWL_OK;
}

static pawl_status read_welcome(guest *to, reading *from) {
    EXPECT(to->role == PAWL_NOBODY && read_number(from, 4) == PAWL_WIRE_VERSION);
    EXPECT(read_number(from, 8) == to->client.id);
    to->role = (pawl_role)read_number(from, 1);
    to->request_count = (uint32_t)read_number(from, 2);
    for (uint32_t i = 0; i < to->request_count; i++) {
        guest_name name = "";
        PAWL_TRY(read_struct(from, name, &(uint32_t){0}));
        EXPECT(read_number(from, 4) == 0);
    }
    to->answer_count = (uint32_t)read_number(from, 2);
    for (uint32_t i = 0; i < to->answer_count; i++) {
        guest_name name = "";
        PAWL_TRY(read_struct(from, name, &(uint32_t){0}));
    }
    to->view_count = (uint32_t)read_number(from, 2);
    EXPECT(to->view_count <= GUEST_VIEWS);
    for (uint32_t i = 0; i < to->view_count; i++) {
        PAWL_TRY(read_view_layout(from, &to->views[i]));
    }
    for (uint64_t count = read_number(from, 2); count > 0; count--) {
        const uint64_t number = read_number(from, 2);
        EXPECT(number < PAWL_COUNT(to->archetypes));
        read_name(from, to->archetypes[number]);
    }
    return PAWL_OK;
}

static size_t place_of_id(const guest_view *in, uint64_t id) {
    size_t low = 0;
    for (size_t high = in->known_count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (in->known[middle].id < id) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

const guest_entity *guest_find(const guest *of, uint32_t view, pawl_entity entity) {
    const guest_view *in = &of->views[view];
    const size_t at = place_of_id(in, entity.id);
    return at < in->known_count && in->known[at].id == entity.id && in->known[at].is_there
               ? &in->known[at]
               : NULL;
}

static guest_entity *find_or_add(guest_view *in, uint64_t id) {
    const size_t at = place_of_id(in, id);
    if (at == in->known_count || in->known[at].id != id) {
        if ((in->known_count & (in->known_count - 1)) == 0) {
            guest_entity *grown = realloc(in->known, (2 * in->known_count + 1) * sizeof *grown);
            if (grown == NULL) {
                abort();
            }
            in->known = grown;
        }
        memmove(&in->known[at + 1], &in->known[at], (in->known_count++ - at) * sizeof *in->known);
        in->known[at] = (guest_entity){.id = id};
    }
    return &in->known[at];
}

static void empty_view(guest_view *emptied) {
    for (size_t i = 0; i < emptied->known_count; i++) {
        emptied->known[i].is_there = false;
    }
    emptied->count = 0;
}

static pawl_status read_entity(guest *to, guest_view *in, uint64_t kind, reading *from) {
    guest_entity *named = find_or_add(in, read_number(from, 8));
    EXPECT(named->named_in < to->frames && (named->is_there || kind == PAWL_ITEM_ENTER));
    named->named_in = to->frames;
    in->count -= named->is_there;
    named->is_there = kind != PAWL_ITEM_LEAVE;
    in->count += named->is_there;
    if (kind == PAWL_ITEM_LEAVE) {
        return PAWL_OK;
    }
    if (kind == PAWL_ITEM_ENTER) {
        named->archetype = (uint16_t)read_number(from, 2);
        EXPECT(named->archetype < PAWL_COUNT(to->archetypes));
        EXPECT(to->archetypes[named->archetype][0] != 0);
    }
    const uint32_t before = kind == PAWL_ITEM_ENTER ? 0 : named->present;
    named->present = (uint32_t)read_number(from, 4);
    const uint32_t sent = kind == PAWL_ITEM_ENTER ? named->present : (uint32_t)read_number(from, 4);
    EXPECT(named->present >> in->part_count == 0 && (sent & ~named->present) == 0);
    EXPECT((named->present & ~before & ~sent) == 0);
    /* An item that says nothing new would betray a change to what the client may not see. */
    bool is_news = kind == PAWL_ITEM_ENTER || named->present != before;
    for (uint32_t i = 0; i < in->part_count; i++) {
        if ((sent >> i & 1) != 0) {
            uint8_t value[GUEST_PART_BYTES];
            read_bytes(from, in->sizes[i], value, sizeof value);
            is_news |=
                in->sizes[i] > sizeof value || memcmp(value, named->values[i], sizeof value) != 0;
            memcpy(named->values[i], value, sizeof value);
        }
    }
    EXPECT(is_news);
    return PAWL_OK;
}

static pawl_status read_reply(guest *to, uint64_t settled_before, reading *from) {
    guest_reply reply = {.first = read_number(from, 8)};
    reply.last = read_number(from, 8);
    reply.kind = (pawl_reply_kind)read_number(from, 1);
    EXPECT(read_number(from, 2) <= (reply.kind == PAWL_REPLY_ANSWER ? to->answer_count : 0));
    read_bytes(from, read_number(from, 4), reply.text, sizeof reply.text - 1);
    EXPECT(settled_before < reply.first && reply.first <= reply.last && reply.last <= to->settled);
    EXPECT(reply.kind >= PAWL_REPLY_ANSWER && reply.kind <= PAWL_REPLY_DROPPED);
    if (to->items[PAWL_ITEM_REPLY] < GUEST_REPLIES) {
        to->replies[to->items[PAWL_ITEM_REPLY]] = reply;
    }
    return to->on_reply != NULL ? to->on_reply(to, &reply) : PAWL_OK;
}

static pawl_status read_items(guest *to, uint64_t settled_before, reading *from) {
    guest_view *in = NULL;
    while (from->left > 0 && !from->is_short) {
        const uint64_t kind = read_number(from, 1);
        EXPECT(kind >= PAWL_ITEM_VIEW && kind <= PAWL_ITEM_REPLY);
        if (kind == PAWL_ITEM_VIEW) {
            const uint64_t number = read_number(from, 2);
            EXPECT(number < to->view_count);
            in = &to->views[number];
        } else if (kind == PAWL_ITEM_REPLY) {
            PAWL_TRY(read_reply(to, settled_before, from));
        } else if (in == NULL) {
            return pawl_fail(PAWL_CORRUPT, "an item is of no view");
        } else if (kind == PAWL_ITEM_RESET) {
            empty_view(in);
        } else {
            PAWL_TRY(read_entity(to, in, kind, from));
        }
        to->items[kind]++;
    }
    return PAWL_OK;
}

static pawl_status read_frame(guest *to, reading *from) {
    const uint64_t tick_before = to->tick;
    const uint64_t settled_before = to->settled;
    to->tick = read_number(from, 8);
    to->time_ns = (int64_t)read_number(from, 8);
    to->settled = read_number(from, 8);
    to->entity.id = read_number(from, 8);
    const uint64_t flags = read_number(from, 1);
    const bool is_resync = (flags & PAWL_FRAME_RESYNC) != 0;
    to->is_partial = (flags & PAWL_FRAME_PARTIAL) != 0;
    EXPECT(flags <= (PAWL_FRAME_RESYNC | PAWL_FRAME_PARTIAL) && to->settled >= settled_before);
    EXPECT(to->frames == 0 || (is_resync ? to->tick > tick_before : to->tick == tick_before + 1));
    for (uint32_t i = 0; is_resync && i < to->view_count; i++) {
        empty_view(&to->views[i]);
    }
    to->frames++;
    to->resyncs += is_resync;
    PAWL_TRY(read_items(to, settled_before, from));
    return to->on_frame != NULL ? to->on_frame(to) : PAWL_OK;
}

static pawl_status read_messages(guest *to, const uint8_t *bytes, size_t size) {
    while (size > 0) {
        reading message = {bytes, size, false};
        const uint64_t length = read_number(&message, 4);
        const uint64_t kind = read_number(&message, 1);
        EXPECT(length >= PAWL_MESSAGE_HEADER_BYTES && length <= size && !to->has_goodbye);
        EXPECT((kind == PAWL_MESSAGE_WELCOME) == (to->role == PAWL_NOBODY));
        message.left = length - PAWL_MESSAGE_HEADER_BYTES;
        if (kind == PAWL_MESSAGE_WELCOME) {
            PAWL_TRY(read_welcome(to, &message));
        } else if (kind == PAWL_MESSAGE_FRAME) {
            PAWL_TRY(read_frame(to, &message));
        } else {
            EXPECT(kind == PAWL_MESSAGE_GOODBYE);
            read_bytes(&message, message.left, to->goodbye, sizeof to->goodbye - 1);
            to->has_goodbye = true;
        }
        EXPECT(message.left == 0 && !message.is_short);
        bytes += length;
        size -= length;
    }
    return PAWL_OK;
}

/* It starts with little room, so that messages often do not fit. */
pawl_status guest_receive(guest *receiving) {
    pawl_status status = PAWL_OK;
    for (size_t capacity = 200, size = 1; status == PAWL_OK && size > 0;) {
        uint8_t *bytes = malloc(capacity);
        status = pawl_hub_take(receiving->hub, receiving->client, bytes, capacity, &size);
        if (status == PAWL_OK) {
            status = read_messages(receiving, bytes, size);
        } else if (status == PAWL_LIMIT && size > capacity) {
            capacity = size;
            status = PAWL_OK;
        }
        free(bytes);
    }
    receiving->is_over = status == PAWL_NOT_FOUND;
    return receiving->is_over ? PAWL_OK : status;
}
