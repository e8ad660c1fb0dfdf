/* A session's outbox: the stepping thread posts messages, and the transport takes them. */
#include "ecs/clients/hub.h"

static size_t message_size(const uint8_t *message) {
    uint32_t size = 0;
    memcpy(&size, message, sizeof size);
    return size;
}

static uint64_t frame_tick(const uint8_t *frame) {
    uint64_t tick = 0;
    memcpy(&tick, frame + PAWL_MESSAGE_HEADER_BYTES, sizeof tick);
    return tick;
}

/* Forgets the replies of the frames up to a tick's, which can no longer be dropped. */
static void forget_replies(const os_table *os, session_state *state, uint64_t tick) {
    const reply_end *ends = (const reply_end *)state->reply_ends.data;
    byte_buffer *replies = &state->replies.bytes;
    size_t count = 0;
    size_t bytes = 0;
    for (; count < state->reply_ends.size / sizeof *ends && ends[count].tick <= tick; count++) {
        bytes += ends[count].bytes;
    }
    if (count == 0) {
        return;
    }
    state->reply_ends.size -= count * sizeof *ends;
    memmove(state->reply_ends.data, ends + count, state->reply_ends.size);
    state->posted_replies -= bytes;
    replies->size -= bytes;
    memmove(replies->data, replies->data + bytes, replies->size);
    if (replies->size == 0) {
        buffer_clear(os, replies);
    }
}

/* Appends a message. A frame has all the replies that were in none before. */
static bool append_message(const os_table *os, session *to, const byte_buffer *message,
                           bool is_frame) {
    session_state *state = &to->state;
    const size_t bytes = is_frame ? state->replies.bytes.size - state->posted_replies : 0;
    const size_t ends_before = state->reply_ends.size;
    if ((bytes > 0 &&
         buffer_append(os, &state->reply_ends, &(reply_end){frame_tick(message->data), bytes},
                       sizeof(reply_end)) != PAWL_OK) ||
        buffer_append(os, &to->outbox, message->data, message->size) != PAWL_OK) {
        state->reply_ends.size = ends_before;
        return false;
    }
    state->posted_replies += bytes;
    return true;
}

static size_t waiting_bytes(const session *of) {
    return of->outbox.size - of->outbox_start;
}

static size_t bytes_behind_oldest(const session *of) {
    const size_t waiting = waiting_bytes(of);
    return waiting > 0 ? waiting - message_size(of->outbox.data + of->outbox_start) : 0;
}

static void count_held_bytes(session *of) {
    ASSERT_LOCKED(&of->mutex);
    of->state.held_bytes = of->outbox.capacity + of->taken_bytes + of->inbox.capacity +
                           of->state.replies.bytes.capacity + of->state.reply_ends.capacity;
}

static void move_to_front(session *of) {
    of->outbox.size = waiting_bytes(of);
    memmove(of->outbox.data, of->outbox.data + of->outbox_start, of->outbox.size);
    of->outbox_start = 0;
}

/* Forgets the replies of the oldest waiting frame, and of all that were taken. */
static void forget_safe_replies(const os_table *os, session *of) {
    forget_replies(os, &of->state,
                   waiting_bytes(of) > 0 ? frame_tick(of->outbox.data + of->outbox_start)
                                         : UINT64_MAX);
}

/* Drops all frames but the oldest, after forget_safe_replies. Their replies wait for the resync. */
static void drop_later_frames(session *of) {
    of->outbox.size -= bytes_behind_oldest(of);
    of->state.posted_replies = of->state.reply_ends.size = of->part_end = of->largest_end = 0;
    of->flow = STALLED;
}

bool session_post(const pawl_hub *hub, session *to, const byte_buffer *message, bool is_goodbye) {
    ASSERT_UNLOCKED(&hub->mutex);
    mutex_lock(&to->mutex);
    if (to->outbox_start > waiting_bytes(to)) {
        move_to_front(to);
    }
    /* One value can be larger than the whole queue, and no resync would make it smaller. */
    const size_t largest = to->largest_end > 0 ? to->largest_bytes : 0;
    const size_t spared = hub->sends_contents ? max_u64(largest, message->size) : 0;
    const bool fits = is_goodbye || waiting_bytes(to) == 0 ||
                      bytes_behind_oldest(to) + message->size <= hub->options.queue_bytes + spared;
    if (!to->is_kicked) {
        forget_safe_replies(hub->os, to);
    }
    const bool is_posted =
        fits && message->size > 0 && append_message(hub->os, to, message, !is_goodbye);
    if (!fits) {
        drop_later_frames(to);
    }
    if (is_posted && message->size >= largest) {
        to->largest_bytes = message->size;
        to->largest_end = bytes_behind_oldest(to) > 0 ? waiting_bytes(to) : 0;
    }
    to->flow = is_posted ? FLOWING : STALLED;
    to->is_kicked |= is_goodbye;
    count_held_bytes(to);
    mutex_unlock(&to->mutex);
    return is_posted;
}

void session_await_part(session *to) {
    mutex_lock(&to->mutex);
    to->part_end = waiting_bytes(to);
    to->is_part_pending = true;
    mutex_unlock(&to->mutex);
}

void session_survey(const pawl_hub *hub, session *surveyed) {
    session_state *state = &surveyed->state;
    state->flow = surveyed->flow;
    state->has_views &= state->flow == FLOWING;
    state->quiet_ticks = surveyed->untaken_ticks;
    surveyed->untaken_ticks += surveyed->untaken_ticks < UINT32_MAX;
    count_held_bytes(surveyed);

    /* A part leaves half of the queue's room to the changes that go with it and follow it. */
    const size_t queue_bytes = hub->options.queue_bytes;
    const size_t room = queue_bytes - min_u64(bytes_behind_oldest(surveyed), queue_bytes);
    state->part_room = waiting_bytes(surveyed) > 0 ? room / 2 : PART_BYTES;
    if (surveyed->is_part_pending) {
        state->part_room = 0;
    }
}

/* Moves a buffer into memory of its own size. If there is none, it stays as it is. */
static void fit_buffer(const os_table *os, byte_buffer *buffer) {
    if (buffer->size == 0) {
        buffer_release(os, buffer);
        return;
    }
    const size_t size = buffer->size;
    uint8_t *data = buffer->capacity > size + size / 4 ? memory_allocate(os, size) : NULL;
    if (data != NULL) {
        memcpy(data, buffer->data, size);
        buffer_release(os, buffer);
        *buffer = (byte_buffer){.data = data, .size = size, .capacity = size};
    }
}

void session_shrink(const pawl_hub *hub, session *shrunk, session_cut cut) {
    session_state *state = &shrunk->state;
    mutex_lock(&shrunk->mutex);
    ASSERT(!shrunk->is_kicked);
    forget_safe_replies(hub->os, shrunk);
    if (cut != CUT_SPARE_ROOM && bytes_behind_oldest(shrunk) > 0) {
        drop_later_frames(shrunk);
    }
    if (cut == CUT_EVERYTHING) {
        shrunk->outbox.size = shrunk->outbox_start = shrunk->taken_bytes = 0;
        state->replies.bytes.size = state->posted_replies = state->reply_ends.size = 0;
    }
    if (shrunk->outbox_start > 0) {
        move_to_front(shrunk);
    }
    fit_buffer(hub->os, &shrunk->outbox);
    fit_buffer(hub->os, &shrunk->inbox);
    fit_buffer(hub->os, &state->replies.bytes);
    fit_buffer(hub->os, &state->reply_ends);
    count_held_bytes(shrunk);
    mutex_unlock(&shrunk->mutex);
}

/* Whether a message may go out. A frame waits until its tick is durable, unless the
 * hub sends early. */
static bool may_send(pawl_hub *hub, const uint8_t *message) {
    if (hub->options.sends_early || message[PAWL_MESSAGE_HEADER_BYTES - 1] != PAWL_MESSAGE_FRAME) {
        return true;
    }
    const uint64_t tick = frame_tick(message);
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

/* Copies out the whole messages that fit and may be sent. The caller holds the session's mutex. */
static pawl_status take(pawl_hub *hub, session *from, uint8_t *messages, size_t capacity,
                        size_t *size) {
    ASSERT_LOCKED(&from->mutex);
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
        if (!may_send(hub, next)) {
            return PAWL_OK;
        }
        if (message_size(next) > capacity - *size) {
            return *size > 0 ? PAWL_OK : too_small(message_size(next), size);
        }
        memcpy(messages + *size, next, message_size(next));
        *size += message_size(next);
        from->outbox_start += message_size(next);
        from->part_end -= min_u64(from->part_end, message_size(next));
        from->largest_end -= min_u64(from->largest_end, message_size(next));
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
    PAWL_TRY(session_lock(hub, client, &from));
    from->is_part_pending &= from->part_end > 0;
    const pawl_status status = messages != NULL ? take(hub, from, messages, capacity, size)
                                                : take(hub, from, no_room, 0, size);
    from->taken_bytes = status == PAWL_OK ? *size : 0;
    from->untaken_ticks = 0;
    mutex_unlock(&from->mutex);
    return status;
}
