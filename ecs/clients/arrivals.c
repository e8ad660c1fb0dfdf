/* The start of a hub's tick: who has come and gone, and what they ask. */
#include "ecs/clients/hub.h"

void presence_reply(presence *to, uint64_t first, uint64_t last, pawl_reply_kind kind,
                    const void *bytes, size_t size) {
    encode_number(&to->replies, PAWL_ITEM_REPLY, 1);
    encode_number(&to->replies, first, 8);
    encode_number(&to->replies, last, 8);
    encode_number(&to->replies, kind, 1);
    encode_number(&to->replies, size, 4);
    encode_bytes(&to->replies, bytes, size);
}

static void seat_arrivals(pawl_hub *hub) {
    session **seated = &hub->present[hub->present_count];
    mutex_lock(&hub->mutex);
    for (hub->joined_count = 0;
         hub->first_arriving != NULL && hub->joined_count < hub->options.joins_per_tick;
         hub->first_arriving = hub->first_arriving->next) {
        seated[hub->joined_count++] = hub->first_arriving;
    }
    mutex_unlock(&hub->mutex);
    for (size_t place = 0; place < hub->joined_count; place++) {
        session *taken = seated[place];
        presence *here = &taken->here;
        *here = (presence){.client = {taken->id}, .replies.os = hub->os, .goodbye.os = hub->os};
        for (size_t i = 0; i < hub->options.view_count; i++) {
            const hub_view *offered = &hub->views[i];
            here->shown |= (uint32_t)(!offered->starts_hidden && (offered->roles & taken->role))
                           << i;
        }
        hub->joined[place] = here->client;
    }
    hub->present_count += hub->joined_count;
}

/* False, with nothing changed, when memory runs out. */
static bool file_request(const os_table *os, request_kind *kind, const presence *from,
                         const letter *sent) {
    size_t count = kind->shown.count;
    const pawl_ticket *tickets = (const pawl_ticket *)kind->tickets.data;
    count -= kind->keeps_latest && count > 0 && tickets[count - 1].client.id == from->client.id;
    const pawl_ticket ticket = {from->client, sent->sequence};
    kind->values.size = count * sent->size;
    kind->tickets.size = count * sizeof ticket;
    kind->entities.size = count * sizeof from->entity;
    const bool is_filed =
        buffer_append(os, &kind->values, sent + 1, sent->size) == PAWL_OK &&
        buffer_append(os, &kind->tickets, &ticket, sizeof ticket) == PAWL_OK &&
        buffer_append(os, &kind->entities, &from->entity, sizeof from->entity) == PAWL_OK;
    kind->shown = (pawl_requests){count + is_filed, kind->values.data,
                                  (const pawl_ticket *)kind->tickets.data,
                                  (const pawl_entity *)kind->entities.data};
    return is_filed;
}

static const char *reason_to_drop(uint32_t type) {
    if (type == REFUSED_ROLE) {
        return "not for your role";
    }
    return type == REFUSED_RATE ? "sent too often" : "no room for it";
}

static void read_inbox(pawl_hub *hub, session *of) {
    presence *here = &of->here;
    for (size_t at = 0; at < of->inbox.size && !here->is_kicked;) {
        const letter *sent = (const letter *)(of->inbox.data + at);
        at += sizeof *sent + round_up(sent->size, 8);
        here->settled = sent->last_sequence;
        if (sent->type >= REFUSED_ROLE ||
            !file_request(hub->os, &hub->kinds[sent->type], here, sent)) {
            const char *reason = reason_to_drop(sent->type);
            presence_reply(here, sent->sequence, sent->last_sequence, PAWL_REPLY_DROPPED, reason,
                           strlen(reason));
        }
    }
    of->inbox.size = of->request_bytes = 0;
}

void hub_begin_tick(pawl_hub *hub) {
    seat_arrivals(hub);
    for (size_t i = 0; i < hub->options.request_count; i++) {
        hub->kinds[i].shown.count = 0;
    }
    hub->left_count = 0;
    for (size_t i = 0; i < hub->present_count; i++) {
        session *taken = hub->present[i];
        presence *here = &taken->here;
        here->settled_before = here->settled;
        mutex_lock(&taken->mutex);
        read_inbox(hub, taken);
        here->is_leaving = !taken->is_connected || here->is_kicked;
        here->flow = taken->flow;
        mutex_unlock(&taken->mutex);
        if (here->is_leaving) {
            hub->left[hub->left_count++] = here->client;
        }
    }
}
