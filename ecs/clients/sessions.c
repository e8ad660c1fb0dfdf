/* The transport's side of a hub: joining, the inbox and the outbox. */
#include "ecs/clients/hub.h"

#include <math.h>

/* In a longer inbox, refusals that follow each other share the first one's reason. */
enum { SHORT_INBOX_BYTES = 64 * sizeof(letter) };

void session_release_buffers(const os_table *os, session *emptied) {
    buffer_release(os, &emptied->inbox);
    buffer_release(os, &emptied->outbox);
    buffer_release(os, &emptied->here.replies.bytes);
    buffer_release(os, &emptied->here.goodbye.bytes);
}

void hub_free_session(pawl_hub *hub, session *freed) {
    session_release_buffers(hub->os, freed);
    mutex_lock(&hub->mutex);
    freed->next = hub->free_sessions;
    hub->free_sessions = freed;
    mutex_unlock(&hub->mutex);
}

/* Under the hub's mutex. */
static pawl_status find_seat(pawl_hub *hub, session **found) {
    if (hub->free_sessions != NULL) {
        *found = hub->free_sessions;
        hub->free_sessions = (*found)->next;
        return PAWL_OK;
    }
    if (hub->session_count == hub->options.max_clients) {
        return FAIL(PAWL_LIMIT, "the server is full, with %u clients", hub->session_count);
    }
    const size_t bytes = sizeof(session) + hub->options.view_count * sizeof(subscription);
    session *made = memory_zeroed(hub->os, bytes + hub->options.request_count * sizeof(int64_t));
    if (made == NULL) {
        return FAIL_MEMORY();
    }
    mutex_init(&made->mutex);
    made->id = hub->session_count;
    made->rested_ns = (int64_t *)((uint8_t *)made + bytes);
    atomic_store_explicit(&hub->sessions[hub->session_count++], made, memory_order_release);
    *found = made;
    return PAWL_OK;
}

pawl_status pawl_hub_join(pawl_hub *hub, const void *credentials, size_t size,
                          pawl_client *client) {
    REQUIRE(client);
    client->id = 0;
    REQUIRE(hub);
    if (size > PAWL_MAX_CREDENTIAL_BYTES || (credentials == NULL && size > 0)) {
        return FAIL(PAWL_INVALID, "credentials are up to %d bytes", PAWL_MAX_CREDENTIAL_BYTES);
    }
    uint64_t account = 0;
    const pawl_role role =
        hub->options.admit != NULL
            ? hub->options.admit(hub->options.user, size > 0 ? credentials : "", size, &account)
            : PAWL_NOBODY;
    if (role != PAWL_PLAYER && role != PAWL_SPECTATOR) {
        return FAIL(PAWL_DENIED, "the game does not admit this client");
    }
    session *taken = NULL;
    mutex_lock(&hub->mutex);
    const pawl_status status = find_seat(hub, &taken);
    mutex_unlock(&hub->mutex);
    PAWL_TRY(status);

    mutex_lock(&taken->mutex);
    client->id = taken->id += PAWL_MAX_CLIENTS;
    taken->role = role;
    taken->account = account;
    taken->is_connected = true;
    taken->is_departed = taken->is_welcomed = taken->is_kicked = false;
    taken->flow = FLOWING;
    taken->last_sequence = taken->request_bytes = taken->outbox_start = 0;
    memset(taken->rested_ns, 0, hub->options.request_count * sizeof *taken->rested_ns);
    mutex_unlock(&taken->mutex);

    mutex_lock(&hub->mutex);
    taken->next = NULL;
    *(hub->first_arriving != NULL ? &hub->last_arriving->next : &hub->first_arriving) = taken;
    hub->last_arriving = taken;
    mutex_unlock(&hub->mutex);
    event_raise(hub->event);
    return PAWL_OK;
}

static pawl_status lock_seat(const pawl_hub *hub, pawl_client client, session **locked) {
    REQUIRE(hub);
    session *found = hub_session(hub, client);
    if (found != NULL) {
        mutex_lock(&found->mutex);
        if (found->id == client.id && found->is_connected) {
            *locked = found;
            return PAWL_OK;
        }
        mutex_unlock(&found->mutex);
    }
    return FAIL(PAWL_NOT_FOUND, "there is no such client, or it has left");
}

static pawl_status unlock_seat(session *locked, pawl_status status) {
    mutex_unlock(&locked->mutex);
    return status;
}

pawl_status pawl_hub_leave(pawl_hub *hub, pawl_client client) {
    session *left = NULL;
    PAWL_TRY(lock_seat(hub, client, &left));
    left->is_connected = false;
    const bool is_free = left->is_departed;
    mutex_unlock(&left->mutex);
    if (is_free) {
        hub_free_session(hub, left);
    }
    return PAWL_OK;
}

bool pawl_hub_is_kicked(pawl_hub *hub, pawl_client client) {
    session *asked = NULL;
    if (lock_seat(hub, client, &asked) != PAWL_OK) {
        return true;
    }
    const bool is_kicked = asked->is_kicked;
    mutex_unlock(&asked->mutex);
    return is_kicked;
}

static pawl_status check_finite(const schema_component *layout, const uint8_t *value) {
    for (uint32_t i = 0; i < layout->field_count; i++) {
        const schema_field *field = &layout->fields[i];
        const bool is_float = field->type == PAWL_F32 || field->type == PAWL_F64;
        for (uint32_t at = 0; is_float && at < field->size; at += type_size(field->type)) {
            float narrow = 0;
            double wide = 0;
            memcpy(field->type == PAWL_F32 ? (void *)&narrow : (void *)&wide,
                   value + field->offset + at, type_size(field->type));
            if (!isfinite(narrow) || !isfinite(wide)) {
                return FAIL(PAWL_INVALID, "request \"%s\": field \"%s\" is not a finite number",
                            layout->name, field->name);
            }
        }
    }
    return PAWL_OK;
}

static pawl_status check_request(const pawl_hub *hub, uint32_t type, const void *request,
                                 size_t size, uint8_t *clean) {
    if (type >= hub->options.request_count) {
        return FAIL(PAWL_INVALID, "there is no request type %u", type);
    }
    const request_kind *kind = &hub->kinds[type];
    if (request == NULL || size != kind->layout.size) {
        return FAIL(PAWL_INVALID, "request \"%s\" has %u bytes, not %zu", kind->layout.name,
                    kind->layout.size, request != NULL ? size : 0);
    }
    PAWL_TRY(value_check(&kind->layout, request));
    PAWL_TRY(check_finite(&kind->layout, request));
    value_clean(&kind->layout, request, clean);
    return kind->is_valid == NULL || kind->is_valid(hub->options.user, clean)
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "request \"%s\" is not valid", kind->layout.name);
}

static pawl_status add_letter(const pawl_hub *hub, session *from, letter added, const void *value) {
    uint8_t *at = buffer_extend(hub->os, &from->inbox, sizeof added + round_up(added.size, 8));
    if (at == NULL) {
        return FAIL_MEMORY();
    }
    from->last_letter = (size_t)(at - from->inbox.data);
    memcpy(at, &added, sizeof added);
    memcpy(at + sizeof added, value, added.size);
    from->last_sequence = added.sequence;
    return PAWL_OK;
}

static pawl_status refuse(pawl_hub *hub, session *from, uint32_t why, uint64_t sequence) {
    letter *last = from->inbox.size > 0 ? (letter *)(from->inbox.data + from->last_letter) : NULL;
    if (last != NULL && last->type >= REFUSED_ROLE &&
        (last->type == why || from->inbox.size > SHORT_INBOX_BYTES)) {
        from->last_sequence = last->last_sequence = sequence;
    } else {
        PAWL_TRY(add_letter(hub, from, (letter){sequence, sequence, why, 0}, ""));
    }
    atomic_fetch_add_explicit(&hub->requests_refused, 1, memory_order_relaxed);
    if (why == REFUSED_ROLE) {
        return FAIL(PAWL_DENIED, "the client's role may not send this request");
    }
    return FAIL(PAWL_LIMIT, why == REFUSED_RATE ? "the client sends this request too often"
                                                : "the client's inbox is full");
}

static pawl_status accept(pawl_hub *hub, session *from, letter sent, const uint8_t *value) {
    const request_kind *kind = &hub->kinds[sent.type];
    if (from->is_kicked) {
        return FAIL(PAWL_NOT_FOUND, "the client was kicked");
    }
    if (sent.sequence <= from->last_sequence) {
        return FAIL(PAWL_INVALID, "a request's sequence must be higher than the last, and than 0");
    }
    if ((kind->roles & from->role) == 0) {
        return refuse(hub, from, REFUSED_ROLE, sent.sequence);
    }
    const int64_t now_ns = hub->os->monotonic_ns(hub->os);
    int64_t *rested_ns = &from->rested_ns[sent.type];
    const int64_t owed_ns = (*rested_ns > now_ns ? *rested_ns - now_ns : 0) + kind->interval_ns;
    if (owed_ns > kind->burst_ns) {
        return refuse(hub, from, REFUSED_RATE, sent.sequence);
    }
    /* The smallest requests count for their bookkeeping, and the first always fits. */
    const size_t bytes = from->request_bytes + max_u64(sent.size, 8);
    if (bytes > hub->options.inbox_bytes && from->request_bytes > 0) {
        return refuse(hub, from, REFUSED_ROOM, sent.sequence);
    }
    PAWL_TRY(add_letter(hub, from, sent, value));
    from->request_bytes = bytes;
    *rested_ns = now_ns + owed_ns;
    atomic_fetch_add_explicit(&hub->requests, 1, memory_order_relaxed);
    return PAWL_OK;
}

pawl_status pawl_hub_submit(pawl_hub *hub, pawl_client client, uint32_t type, uint64_t sequence,
                            const void *request, size_t size) {
    REQUIRE(hub);
    _Alignas(max_align_t) uint8_t clean[PAWL_MAX_REQUEST_BYTES];
    session *from = NULL;
    PAWL_TRY(check_request(hub, type, request, size, clean));
    PAWL_TRY(lock_seat(hub, client, &from));
    return unlock_seat(
        from, accept(hub, from, (letter){sequence, sequence, type, (uint32_t)size}, clean));
}

static size_t message_size(const uint8_t *message) {
    uint32_t size = 0;
    memcpy(&size, message, sizeof size);
    return size;
}

bool session_post(const pawl_hub *hub, session *to, const byte_buffer *message, bool is_goodbye) {
    byte_buffer *outbox = &to->outbox;
    mutex_lock(&to->mutex);
    const size_t waiting = outbox->size - to->outbox_start;
    if (to->outbox_start > waiting) {
        memmove(outbox->data, outbox->data + to->outbox_start, waiting);
        outbox->size = waiting;
        to->outbox_start = 0;
    }
    const size_t oldest = waiting > 0 ? message_size(outbox->data + to->outbox_start) : 0;
    const bool fits =
        is_goodbye || waiting == 0 || waiting - oldest + message->size <= hub->options.queue_bytes;
    const bool is_posted = fits && message->size > 0 &&
                           buffer_append(hub->os, outbox, message->data, message->size) == PAWL_OK;
    outbox->size = fits ? outbox->size : to->outbox_start + oldest;
    to->flow = is_posted ? FLOWING : STALLED;
    to->is_kicked |= is_goodbye;
    mutex_unlock(&to->mutex);
    return is_posted;
}

static bool may_leave(pawl_hub *hub, const uint8_t *message) {
    if (hub->options.sends_early || message[PAWL_MESSAGE_HEADER_BYTES - 1] != PAWL_MESSAGE_FRAME) {
        return true;
    }
    uint64_t tick = 0;
    memcpy(&tick, message + PAWL_MESSAGE_HEADER_BYTES, sizeof tick);
    if (tick < atomic_load_explicit(&hub->durable_ticks, memory_order_relaxed)) {
        return true;
    }
    const uint64_t durable = db_durable_ticks(hub->db);
    atomic_store_explicit(&hub->durable_ticks, durable, memory_order_relaxed);
    return tick < durable;
}

static pawl_status too_small(size_t needed, size_t *size) {
    *size = needed;
    return FAIL(PAWL_LIMIT, "the next message has %zu bytes", needed);
}

static pawl_status take(pawl_hub *hub, session *from, uint8_t *messages, size_t capacity,
                        size_t *size) {
    const byte_buffer *welcome = &hub->welcome.bytes;
    if (!from->is_welcomed) {
        if (welcome->size > capacity) {
            return too_small(welcome->size, size);
        }
        memcpy(messages, welcome->data, welcome->size);
        (void)put_number(put_number(messages + WELCOME_CLIENT_OFFSET, from->id, 8), from->role, 1);
        from->is_welcomed = true;
        *size = welcome->size;
    }
    while (from->outbox_start < from->outbox.size) {
        const uint8_t *next = from->outbox.data + from->outbox_start;
        if (!may_leave(hub, next)) {
            return PAWL_OK;
        }
        if (message_size(next) > capacity - *size) {
            return *size > 0 ? PAWL_OK : too_small(message_size(next), size);
        }
        memcpy(messages + *size, next, message_size(next));
        *size += message_size(next);
        from->outbox_start += message_size(next);
    }
    buffer_clear(hub->os, &from->outbox);
    from->outbox_start = 0;
    from->flow = from->flow == STALLED ? RESUMING : from->flow;
    return *size > 0 || !from->is_kicked ? PAWL_OK : FAIL(PAWL_NOT_FOUND, "the client was kicked");
}

pawl_status pawl_hub_take(pawl_hub *hub, pawl_client client, void *messages, size_t capacity,
                          size_t *size) {
    REQUIRE(size);
    *size = 0;
    session *from = NULL;
    uint8_t no_room[1];
    PAWL_TRY(lock_seat(hub, client, &from));
    return unlock_seat(from, messages != NULL ? take(hub, from, messages, capacity, size)
                                              : take(hub, from, no_room, 0, size));
}
