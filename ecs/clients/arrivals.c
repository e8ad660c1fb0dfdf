/* The start of a hub's tick: who has come and gone, and what they ask. */
#include "ecs/clients/hub.h"

static void encode_reply(encoder *out, uint64_t first, uint64_t last, pawl_reply_kind kind,
                         uint32_t type, const void *bytes, size_t size) {
    encode_number(out, PAWL_ITEM_REPLY, 1);
    encode_number(out, first, 8);
    encode_number(out, last, 8);
    encode_number(out, kind, 1);
    encode_number(out, type, 2);
    encode_number(out, size, 4);
    encode_bytes(out, bytes, size);
}

void session_reply(session_state *to, uint64_t first, uint64_t last, pawl_reply_kind kind,
                   const void *bytes, size_t size) {
    encode_reply(&to->replies, first, last, kind, 0, bytes, size);
}

void session_answer(session_state *to, uint64_t sequence, uint32_t type, const void *bytes,
                    size_t size) {
    encode_reply(&to->replies, sequence, sequence, PAWL_REPLY_ANSWER, type, bytes, size);
}

static pawl_status admit(pawl_hub *hub, session *taken) {
    const pawl_client client = {taken->id};
    session_state *state = &taken->state;
    visit *joined = NULL;
    PAWL_TRY(roster_join(&hub->roster, client, (pawl_client_info){taken->role, taken->account, {0}},
                         &joined));
    joined->state = state;
    *state = (session_state){
        .client = client, .visit = joined, .replies.os = hub->os, .goodbye.os = hub->os};
    for (size_t i = 0; i < hub->options.view_count; i++) {
        const hub_view *offered = &hub->views[i];
        state->shown_views |= (uint32_t)(!offered->starts_hidden && (offered->roles & taken->role))
                              << i;
    }
    hub->active[hub->active_count++] = taken;
    return PAWL_OK;
}

/* A client for which there is no memory stays first in the line. */
static void admit_arrivals(pawl_hub *hub) {
    mutex_lock(&hub->mutex);
    for (uint32_t count = 0; hub->first_arriving != NULL && count < hub->options.joins_per_tick;
         count++) {
        session *taken = hub->first_arriving;
        mutex_unlock(&hub->mutex);
        if (admit(hub, taken) != PAWL_OK) {
            return;
        }
        mutex_lock(&hub->mutex);
        hub->first_arriving = taken->next;
    }
    mutex_unlock(&hub->mutex);
}

/* Adds a request to this tick's batch of its type. With `keeps_latest` it replaces the client's
 * earlier one. Returns false if memory runs out. */
static bool add_to_batch(const os_table *os, request_kind *kind, const session_state *from,
                         const inbox_entry *sent) {
    size_t count = kind->batch.count;
    const pawl_ticket *tickets = (const pawl_ticket *)kind->tickets.data;
    count -= kind->keeps_latest && count > 0 && tickets[count - 1].client.id == from->client.id;
    const pawl_ticket ticket = {from->client, sent->sequence};
    const uint8_t *packed = (const uint8_t *)(sent + 1);
    const size_t size = kind->layout.size;
    kind->values.size = count * size;
    kind->tickets.size = count * sizeof ticket;
    kind->entities.size = count * sizeof from->entity;
    const bool is_added =
        buffer_append(os, &kind->values, packed, size) == PAWL_OK &&
        request_unpack(os, &kind->layout, packed, kind->values.data + count * size,
                       &kind->contents) == PAWL_OK &&
        buffer_append(os, &kind->tickets, &ticket, sizeof ticket) == PAWL_OK &&
        buffer_append(os, &kind->entities, &from->entity, sizeof from->entity) == PAWL_OK;
    kind->batch = (pawl_requests){count + is_added, kind->values.data,
                                  (const pawl_ticket *)kind->tickets.data,
                                  (const pawl_entity *)kind->entities.data};
    return is_added;
}

static const char *reason_to_drop(uint32_t type) {
    if (type == REFUSED_ROLE) {
        return "not for your role";
    }
    return type == REFUSED_RATE ? "sent too often" : "no room for it";
}

/* Empties an inbox into the batches, and replies to its refusals. The caller holds
 * the session's mutex. */
static void read_inbox(pawl_hub *hub, session *sender) {
    ASSERT_LOCKED(&sender->mutex);
    ASSERT_UNLOCKED(&hub->mutex);
    session_state *state = &sender->state;
    for (size_t at = 0; at < sender->inbox.size && !state->is_kicked;) {
        const inbox_entry *sent = (const inbox_entry *)(sender->inbox.data + at);
        at += sizeof *sent + round_up(sent->size, 8);
        state->settled = sent->last_sequence;
        if (sent->type >= REFUSED_ROLE ||
            !add_to_batch(hub->os, &hub->kinds[sent->type], state, sent)) {
            const char *reason = reason_to_drop(sent->type);
            session_reply(state, sent->sequence, sent->last_sequence, PAWL_REPLY_DROPPED, reason,
                          strlen(reason));
        }
    }
    buffer_clear(hub->os, &sender->inbox);
    sender->request_bytes = 0;
}

/* Whether so many replies wait for a client that does not read that it gets no more for now. */
static bool has_enough_replies(const pawl_hub *hub, const session_state *state) {
    return state->replies.bytes.size - state->posted_replies >
           min_u64(hub->options.queue_bytes, PAWL_MAX_MESSAGE_BYTES / 4);
}

void hub_begin_tick(const system_runner *runner) {
    pawl_hub *hub = runner->hub;
    const uint64_t tick = runner->tick.tick;
    hub_renew_serials(hub, tick);
    roster_begin_tick(&hub->roster, tick);
    admit_arrivals(hub);
    for (size_t i = 0; i < hub->options.request_count; i++) {
        hub->kinds[i].batch.count = 0;
        buffer_clear(hub->os, &hub->kinds[i].contents);
        atomic_store_explicit(&hub->kinds[i].served, 0, memory_order_relaxed);
    }

    for (size_t i = 0; i < hub->active_count; i++) {
        session *taken = hub->active[i];
        session_state *state = &taken->state;
        state->settled_before = state->settled;
        mutex_lock(&taken->mutex);
        if (!taken->is_connected || !has_enough_replies(hub, state)) {
            read_inbox(hub, taken);
        }

        state->is_leaving = !taken->is_connected || state->is_kicked;
        session_survey(hub, taken);
        mutex_unlock(&taken->mutex);
        if (state->is_leaving) {
            roster_leave(&hub->roster, state->visit);
        }
    }
}
