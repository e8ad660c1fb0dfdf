/* The systems' side of a hub. What they do is noted in their contexts, and applied in the order of
 * the schedule once all have run. */
#include "ecs/clients/hub.h"
#include "ecs/run/runner.h"

typedef enum effect_kind {
    EFFECT_REPLY,
    EFFECT_ANSWER,
    EFFECT_BIND,
    EFFECT_SHOW,
    EFFECT_KICK
} effect_kind;

/* Something that a system did to a client. Its `size` bytes follow, padded to a multiple of 8. */
typedef struct effect {
    visit *target;

    effect_kind kind;
    uint32_t detail; /* the kind of reply, the type of answer, or whether the view is shown */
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

/* Returns the hub for a system that reads joins, departures or requests. Requests last one tick, so
 * the system is from now on never skipped for load. One with a divisor gets null, and fails. */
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
    clients->is_used = true;
    return hub_of(clients);
}

static void note_heard(const pawl_clients *clients, size_t count) {
    if (count > 0) {
        atomic_store_explicit(&clients->context->execution->has_heard_clients, true,
                              memory_order_relaxed);
    }
}

static size_t hand_out(pawl_clients *clients, size_t which, const pawl_client **handed) {
    const pawl_hub *hub = hub_for_listener(clients);
    const pawl_client *list = NULL;
    size_t count = 0;
    if (hub != NULL) {
        clients->has_asked[which] = true;
        count = listener_list(&hub->roster, clients->context->execution, which, &list);
        note_heard(clients, count);
    }
    if (handed != NULL) {
        *handed = list;
    }
    return count;
}

size_t pawl_clients_joined(pawl_clients *clients, const pawl_client **joined) {
    return hand_out(clients, JOINS, joined);
}

size_t pawl_clients_left(pawl_clients *clients, const pawl_client **left) {
    return hand_out(clients, DEPARTURES, left);
}

/* Finds a client that is in this tick, or whose join or departure the system has yet to hear of. */
static pawl_status find(const pawl_clients *clients, pawl_client client, visit **found) {
    *found = clients != NULL ? roster_find(&hub_of(clients)->roster, client) : NULL;
    for (size_t i = 0; *found != NULL && i < CLIENT_LISTS; i++) {
        if ((*found)->moments[i] >= min_u64(listener_first_moment(clients->context->execution, i),
                                            first_moment_of(clients->context->exposed.tick))) {
            return PAWL_OK;
        }
    }
    return FAIL(PAWL_NOT_FOUND, "there is no such client in this tick");
}

pawl_status pawl_clients_info(const pawl_clients *clients, pawl_client client,
                              pawl_client_info *info) {
    REQUIRE(info);
    visit *found = NULL;
    PAWL_TRY(find(clients, client, &found));
    *info = found->info;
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
            bits_add(clients->read_types, (uint32_t)i);
            note_heard(clients, kind->batch.count);
            return &kind->batch;
        }
    }
    error_save(&clients->context->misuse,
               FAIL(PAWL_INVALID, "the hub has no request type \"%.200s\" of %zu bytes",
                    name_of(type).text, size));
    return &none;
}

/* Returns the request type in whose batch a struct lies, or null. */
static const request_kind *kind_of_struct(const pawl_hub *hub, const void *request) {
    for (size_t i = 0; i < hub->options.request_count; i++) {
        const request_kind *kind = &hub->kinds[i];
        const uintptr_t offset = (uintptr_t)request - (uintptr_t)kind->values.data;
        if (offset < kind->batch.count * kind->layout.size && offset % kind->layout.size == 0) {
            return kind;
        }
    }
    return NULL;
}

pawl_status pawl_clients_get(const pawl_clients *clients, const void *request, const char *name,
                             size_t element_size, const void **elements, size_t *count) {
    static const _Alignas(PACKED_UNIT) uint8_t nothing[1];
    REQUIRE(elements);
    const request_kind *kind = clients != NULL ? kind_of_struct(hub_of(clients), request) : NULL;
    if (kind == NULL) {
        return FAIL(
            PAWL_INVALID,
            "that is no request of this tick; pass its struct where Pawl gave it, and not a copy");
    }
    const schema_field *field = find_unbounded(&kind->layout, name);
    if (field == NULL || field->element_size != element_size) {
        return FAIL(PAWL_INVALID,
                    "request \"%s\" has no unbounded field \"%.200s\" with elements of %zu bytes",
                    kind->layout.name, name_of(name).text, element_size);
    }
    const value_handle handle = handle_at((const uint8_t *)request + field->offset);
    ASSERT(handle.place + packed_room(handle.count * element_size) <= kind->contents.size);
    *elements = handle.count > 0 ? kind->contents.data + handle.place : nothing;
    if (count != NULL) {
        *count = handle.count;
    }
    return PAWL_OK;
}

pawl_status pawl_clients_get_text(const pawl_clients *clients, const void *request,
                                  const char *name, const char **text) {
    REQUIRE(text);
    const void *elements = NULL;
    PAWL_TRY(pawl_clients_get(clients, request, name, 1, &elements, NULL));
    if (find_unbounded(&kind_of_struct(hub_of(clients), request)->layout, name)->type !=
        PAWL_TEXT) {
        return FAIL(PAWL_INVALID, "field \"%s\" is not text; use pawl_clients_get", name);
    }
    *text = elements;
    return PAWL_OK;
}

/* Notes an effect, and gives the room for its bytes. */
static pawl_status begin_effect(pawl_clients *clients, effect added, uint8_t **room) {
    uint8_t *at = buffer_extend(hub_of(clients)->os, &clients->effects,
                                sizeof added + round_up(added.size, 8));
    if (at == NULL) {
        return FAIL_MEMORY();
    }
    clients->is_used = true;
    memcpy(at, &added, sizeof added);
    *room = at + sizeof added;
    return PAWL_OK;
}

static pawl_status add_effect(pawl_clients *clients, effect added, const void *bytes) {
    if (added.size > PAWL_MAX_REPLY_BYTES) {
        return FAIL(PAWL_LIMIT, "an answer or a reason has at most %d bytes", PAWL_MAX_REPLY_BYTES);
    }
    uint8_t *room = NULL;
    PAWL_TRY(begin_effect(clients, added, &room));
    if (added.size > 0) {
        memcpy(room, bytes, added.size);
    }
    return PAWL_OK;
}

/* Finds the sender of a request of this tick. */
static pawl_status find_sender(const pawl_clients *clients, pawl_ticket ticket, visit **sender) {
    PAWL_TRY(find(clients, ticket.client, sender));
    const session_state *state = (*sender)->state;
    return state != NULL && ticket.sequence > state->settled_before &&
                   ticket.sequence <= state->settled
               ? PAWL_OK
               : FAIL(PAWL_INVALID, "a request is answered or refused in the tick that has it");
}

static pawl_status reply(pawl_clients *clients, pawl_ticket ticket, pawl_reply_kind kind,
                         const void *bytes, size_t size) {
    visit *to = NULL;
    PAWL_TRY(find_sender(clients, ticket, &to));
    return add_effect(clients, (effect){to, EFFECT_REPLY, kind, ticket.sequence, size}, bytes);
}

pawl_status pawl_clients_answer(pawl_clients *clients, pawl_ticket ticket, const void *answer,
                                size_t size) {
    if (size > 0) {
        REQUIRE(answer);
    }
    return reply(clients, ticket, PAWL_REPLY_ANSWER, answer, size);
}

pawl_status pawl_clients_answer_with(pawl_clients *clients, pawl_ticket ticket, const char *type,
                                     const void *answer, size_t size, const pawl_contents *contents,
                                     size_t contents_count) {
    REQUIRE(answer);
    visit *to = NULL;
    PAWL_TRY(find_sender(clients, ticket, &to));
    const pawl_hub *hub = hub_of(clients);
    for (uint32_t i = 0; i < hub->options.answer_count; i++) {
        if (name_equals(name_of(type), hub->answers[i].name) && hub->answers[i].size == size) {
            const given_answer given = {&hub->answers[i], answer, contents, contents_count};
            effect added = {to, EFFECT_ANSWER, i + 1, ticket.sequence, 0};
            uint8_t *room = NULL;
            PAWL_TRY(answer_check(&given, &added.size));
            PAWL_TRY(begin_effect(clients, added, &room));
            answer_pack(&given, room);
            return PAWL_OK;
        }
    }
    return FAIL(PAWL_INVALID,
                "the hub has no answer type \"%.200s\" of %zu bytes; add it to its `answers`",
                name_of(type).text, size);
}

pawl_status pawl_clients_answer_as(pawl_clients *clients, pawl_ticket ticket, const char *type,
                                   const void *answer, size_t size) {
    return pawl_clients_answer_with(clients, ticket, type, answer, size, NULL, 0);
}

pawl_status pawl_clients_refuse(pawl_clients *clients, pawl_ticket ticket, const char *reason) {
    return reply(clients, ticket, PAWL_REPLY_REFUSAL, reason, name_of(reason).length);
}

pawl_status pawl_clients_bind(pawl_clients *clients, pawl_client client, pawl_entity entity) {
    visit *bound = NULL;
    PAWL_TRY(find(clients, client, &bound));
    return add_effect(clients, (effect){bound, EFFECT_BIND, 0, entity.id, 0}, NULL);
}

pawl_status pawl_clients_show(pawl_clients *clients, pawl_client client, const char *name,
                              bool is_shown) {
    visit *viewer = NULL;
    PAWL_TRY(find(clients, client, &viewer));
    const pawl_hub *hub = hub_of(clients);
    for (size_t i = 0; i < hub->options.view_count; i++) {
        if (name_equals(name_of(name), hub->views[i].name)) {
            return (hub->views[i].roles & viewer->info.role) != 0
                       ? add_effect(clients, (effect){viewer, EFFECT_SHOW, is_shown, i, 0}, NULL)
                       : FAIL(PAWL_DENIED, "view \"%s\" is not for the client's role", name);
        }
    }
    return FAIL(PAWL_INVALID, "the hub has no view \"%.200s\"", name_of(name).text);
}

pawl_status pawl_clients_kick(pawl_clients *clients, pawl_client client, const char *reason) {
    visit *kicked = NULL;
    PAWL_TRY(find(clients, client, &kicked));
    return add_effect(clients, (effect){kicked, EFFECT_KICK, 0, 0, name_of(reason).length}, reason);
}

/* Returns the effect at `*offset`, and moves that past it. */
static const effect *next_effect(const pawl_clients *clients, size_t *offset) {
    const effect *next = (const effect *)(clients->effects.data + *offset);
    *offset += sizeof *next + round_up(next->size, 8);
    return next;
}

/* Tells which lists the run's contexts have asked for since the last commit, and returns whether
 * any. */
static bool find_asked(system_execution *running, bool asked[CLIENT_LISTS]) {
    asked[JOINS] = asked[DEPARTURES] = false;
    for (uint32_t i = 0; i <= running->slice_count; i++) {
        asked[JOINS] |= context_at(running, i)->clients.has_asked[JOINS];
        asked[DEPARTURES] |= context_at(running, i)->clients.has_asked[DEPARTURES];
    }
    return asked[JOINS] || asked[DEPARTURES];
}

static bool has_bound(const pawl_clients *clients) {
    for (size_t at = clients->committed_bytes; at < clients->effects.size;) {
        if (next_effect(clients, &at)->kind == EFFECT_BIND) {
            return true;
        }
    }
    return false;
}

pawl_status clients_prepare_commit(system_execution *running, turn_state reached,
                                   bool *needs_lock) {
    const client_roster *roster = &running->runner->hub->roster;
    bool asked[CLIENT_LISTS];
    if (find_asked(running, asked)) {
        PAWL_TRY(listener_add(roster, running, asked));
        *needs_lock |= reached != TURN_SKIPPED && listener_has_news(roster, running);
    }
    for (uint32_t i = 0; !*needs_lock && i <= running->slice_count; i++) {
        *needs_lock = has_bound(&context_at(running, i)->clients);
    }
    return PAWL_OK;
}

/* A type that has a request system is served by that alone. */
static void note_served(pawl_hub *hub, const pawl_clients *clients) {
    for (size_t word = 0; word < PAWL_COUNT(clients->read_types); word++) {
        for (uint64_t types = clients->read_types[word]; types != 0;) {
            request_kind *kind = &hub->kinds[word * 64 + take_bit(&types)];
            if (kind->handler == NULL) {
                atomic_store_explicit(&kind->served, kind->batch.count, memory_order_relaxed);
            }
        }
    }
}

void clients_commit(system_execution *running, turn_state reached) {
    pawl_hub *hub = running->runner->hub;
    for (uint32_t i = 0; i <= running->slice_count; i++) {
        const pawl_clients *clients = &context_at(running, i)->clients;
        for (size_t at = clients->committed_bytes; at < clients->effects.size;) {
            const effect *next = next_effect(clients, &at);
            if (next->kind == EFFECT_BIND) {
                roster_store_binding(&hub->roster, next->target, (pawl_entity){next->number});
            }
        }
        if (reached != TURN_SKIPPED) {
            note_served(hub, clients);
        }
    }
    /* A gate that shuts has only peeked. */
    bool asked[CLIENT_LISTS];
    if (reached != TURN_SKIPPED && find_asked(running, asked)) {
        listener_commit(&hub->roster, running, asked);
    }
}

/* The clients are not to blame if the system has not looked at them, or a full queue has held it
 * up. */
void clients_fail(system_execution *failed) {
    const client_roster *roster = &failed->runner->hub->roster;
    bool asked[CLIENT_LISTS];
    if (find_asked(failed, asked) && listener_add(roster, failed, asked) == PAWL_OK &&
        !atomic_load(&failed->was_held_up)) {
        listener_fail(roster, failed);
    }
}

static void apply(const client_roster *roster, const effect *added) {
    session_state *target = added->target->state;
    if (added->kind == EFFECT_BIND) {
        added->target->info.entity.id = added->number;
        roster_store(roster, added->target);
    }
    if (target == NULL) {
        return;
    }

    switch (added->kind) {
    case EFFECT_REPLY:
        session_reply(target, added->number, added->number, (pawl_reply_kind)added->detail,
                      added + 1, added->size);
        break;
    case EFFECT_ANSWER:
        session_answer(target, added->number, added->detail, added + 1, added->size);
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
        apply(&hub_of(clients)->roster, next_effect(clients, &at));
    }
    if (clients->effects.capacity > 0) {
        buffer_clear(hub_of(clients)->os, &clients->effects);
    }
    clients->committed_bytes = 0;
}

static void turn_away(visit *client) {
    static const char reason[] = "the game could not take you in";
    if (client->state != NULL) {
        session_kick(client->state, reason, sizeof reason - 1);
    }
}

void hub_apply_effects(system_runner *runner) {
    pawl_hub *hub = runner->hub;

    for (size_t i = 0; i < runner->catalog.system_count; i++) {
        system_execution *ran = &runner->executions[runner->schedule.order[i]];
        apply_all(&ran->lead.clients);
        for (uint32_t k = 0; k < ran->slice_count; k++) {
            apply_all(&ran->slices[k]->clients);
        }
    }
    runner->stats.requests_unhandled += hub_drop_unhandled(hub);
    for (size_t i = 0; i < hub->active_count; i++) {
        session_state *state = &hub->active[i]->state;
        if (state->is_leaving) {
            state->visit->state = NULL;
            state->visit = NULL;
        }
    }
    listeners_end_tick(&hub->roster, runner, turn_away);
}
