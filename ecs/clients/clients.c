/* The systems' side of a hub. What they do is noted in their contexts, and applied in the order of
 * the schedule once all have run. */
#include "ecs/clients/hub.h"
#include "ecs/run/runner.h"

typedef enum effect_kind { EFFECT_REPLY, EFFECT_BIND, EFFECT_SHOW, EFFECT_KICK } effect_kind;

/* Something that a system did to a client. Its `size` bytes follow, padded to a multiple of 8. */
typedef struct effect {
    session_state *target;
    effect_kind kind;
    uint32_t detail; /* the kind of reply, or whether the view is shown */
    uint64_t number; /* the sequence, the entity, or the view */
    size_t size;
} effect;

static pawl_hub *hub_of(const pawl_clients *clients) {
    return clients->context->execution->runner->hub;
}

pawl_clients *pawl_context_clients(pawl_context *exposed) {
    context *running = (context *)exposed;
    return running != NULL && exposed->worker >= 0 && hub_of(&running->clients) != NULL
               ? &running->clients
               : NULL;
}

/* Returns the hub for a system that reads joins, departures or requests. These last one tick, so
 * the system is from now on never skipped for load. A system with a divisor gets null, and
 * fails. */
static const pawl_hub *hub_for_listener(pawl_clients *clients) {
    if (clients == NULL) {
        return NULL;
    }
    system_execution *running = clients->context->execution;
    if (running->plan->declared.divisor > 1) {
        error_save(&clients->context->misuse,
                   FAIL(PAWL_MISUSE, "a system with a divisor would miss joins, departures and "
                                     "requests; read them in one that runs in every tick"));
        return NULL;
    }
    if (!atomic_load_explicit(&running->hears_clients, memory_order_relaxed)) {
        atomic_store_explicit(&running->hears_clients, true, memory_order_relaxed);
    }
    return hub_of(clients);
}

static size_t hand_out(const pawl_client *list, size_t count, const pawl_client **handed) {
    if (handed != NULL) {
        *handed = list;
    }
    return count;
}

size_t pawl_clients_joined(pawl_clients *clients, const pawl_client **joined) {
    const pawl_hub *hub = hub_for_listener(clients);
    return hub != NULL ? hand_out(hub->joined, hub->joined_count, joined)
                       : hand_out(NULL, 0, joined);
}

size_t pawl_clients_left(pawl_clients *clients, const pawl_client **left) {
    const pawl_hub *hub = hub_for_listener(clients);
    return hub != NULL ? hand_out(hub->left, hub->left_count, left) : hand_out(NULL, 0, left);
}

static pawl_status find(const pawl_clients *clients, pawl_client client, session **found) {
    *found = clients != NULL ? hub_session(hub_of(clients), client) : NULL;
    return *found != NULL && (*found)->state.client.id == client.id
               ? PAWL_OK
               : FAIL(PAWL_NOT_FOUND, "there is no such client in this tick");
}

pawl_status pawl_clients_info(const pawl_clients *clients, pawl_client client,
                              pawl_client_info *info) {
    REQUIRE(info);
    session *found = NULL;
    PAWL_TRY(find(clients, client, &found));
    *info = (pawl_client_info){found->role, found->account, found->state.entity};
    return PAWL_OK;
}

const pawl_requests *pawl_clients_requests(pawl_clients *clients, const char *type, size_t size) {
    static const pawl_requests none = {0};
    const pawl_hub *hub = hub_for_listener(clients);
    if (hub == NULL) {
        return &none;
    }
    for (size_t i = 0; i < hub->options.request_count; i++) {
        const request_kind *kind = &hub->kinds[i];
        if (name_equals(name_of(type), kind->layout.name) && kind->layout.size == size) {
            return &kind->batch;
        }
    }
    error_save(&clients->context->misuse,
               FAIL(PAWL_INVALID, "the hub has no request type \"%.200s\" of %zu bytes",
                    name_of(type).text, size));
    return &none;
}

static pawl_status add_effect(pawl_clients *clients, effect added, const void *bytes) {
    if (added.size > PAWL_MAX_REPLY_BYTES) {
        return FAIL(PAWL_LIMIT, "an answer or a reason has at most %d bytes", PAWL_MAX_REPLY_BYTES);
    }
    uint8_t *at = buffer_extend(hub_of(clients)->os, &clients->effects,
                                sizeof added + round_up(added.size, 8));
    if (at == NULL) {
        return FAIL_MEMORY();
    }
    memcpy(at, &added, sizeof added);
    if (added.size > 0) {
        memcpy(at + sizeof added, bytes, added.size);
    }
    return PAWL_OK;
}

static pawl_status reply(pawl_clients *clients, pawl_ticket ticket, pawl_reply_kind kind,
                         const void *bytes, size_t size) {
    session *to = NULL;
    PAWL_TRY(find(clients, ticket.client, &to));
    if (ticket.sequence <= to->state.settled_before || ticket.sequence > to->state.settled) {
        return FAIL(PAWL_INVALID, "a request is answered or refused in the tick that has it");
    }
    return add_effect(clients, (effect){&to->state, EFFECT_REPLY, kind, ticket.sequence, size},
                      bytes);
}

pawl_status pawl_clients_answer(pawl_clients *clients, pawl_ticket ticket, const void *answer,
                                size_t size) {
    if (size > 0) {
        REQUIRE(answer);
    }
    return reply(clients, ticket, PAWL_REPLY_ANSWER, answer, size);
}

pawl_status pawl_clients_refuse(pawl_clients *clients, pawl_ticket ticket, const char *reason) {
    return reply(clients, ticket, PAWL_REPLY_REFUSAL, reason, name_of(reason).length);
}

pawl_status pawl_clients_bind(pawl_clients *clients, pawl_client client, pawl_entity entity) {
    session *bound = NULL;
    PAWL_TRY(find(clients, client, &bound));
    return add_effect(clients, (effect){&bound->state, EFFECT_BIND, 0, entity.id, 0}, NULL);
}

pawl_status pawl_clients_show(pawl_clients *clients, pawl_client client, const char *name,
                              bool is_shown) {
    session *viewer = NULL;
    PAWL_TRY(find(clients, client, &viewer));
    const pawl_hub *hub = hub_of(clients);
    for (size_t i = 0; i < hub->options.view_count; i++) {
        if (name_equals(name_of(name), hub->views[i].name)) {
            return (hub->views[i].roles & viewer->role) != 0
                       ? add_effect(clients, (effect){&viewer->state, EFFECT_SHOW, is_shown, i, 0},
                                    NULL)
                       : FAIL(PAWL_DENIED, "view \"%s\" is not for the client's role", name);
        }
    }
    return FAIL(PAWL_INVALID, "the hub has no view \"%.200s\"", name_of(name).text);
}

pawl_status pawl_clients_kick(pawl_clients *clients, pawl_client client, const char *reason) {
    session *kicked = NULL;
    PAWL_TRY(find(clients, client, &kicked));
    return add_effect(clients, (effect){&kicked->state, EFFECT_KICK, 0, 0, name_of(reason).length},
                      reason);
}

static void apply(const effect *added) {
    session_state *target = added->target;
    switch (added->kind) {
    case EFFECT_REPLY:
        session_reply(target, added->number, added->number, (pawl_reply_kind)added->detail,
                      added + 1, added->size);
        break;
    case EFFECT_BIND:
        target->entity.id = added->number;
        break;
    case EFFECT_SHOW:
        target->shown_views = (target->shown_views & ~(1U << added->number)) | added->detail
                                                                                   << added->number;
        break;
    case EFFECT_KICK:
        session_kick(target, added + 1, added->size);
        break;
    }
}

static void apply_all(pawl_clients *clients) {
    for (size_t at = 0; at < clients->committed_bytes;) {
        const effect *added = (const effect *)(clients->effects.data + at);
        apply(added);
        at += sizeof *added + round_up(added->size, 8);
    }
    clients->effects.size = clients->committed_bytes = 0;
}

void hub_apply_effects(system_runner *runner) {
    for (size_t i = 0; i < runner->catalog.system_count; i++) {
        system_execution *ran = &runner->executions[runner->schedule.order[i]];
        apply_all(&ran->lead.clients);
        for (uint32_t k = 0; k < ran->slice_count; k++) {
            apply_all(&ran->slices[k].clients);
        }
    }
}
